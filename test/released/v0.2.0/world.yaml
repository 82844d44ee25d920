format_version: 1
objects:
  - path: wedge.obj
    label: door stop
    up: +z
    position: [1.2, 0.4, 0.5]
    rotation_deg: [0, 0, 90]
    scale: 1.5
start: [0, 0, 30]
target: door stop
