# A webcam and no robot: every frame is scored and classified.
/**/camera:
  ros__parameters:
    source: /dev/video0
    fov_deg: 65.0

/**/planner:
  ros__parameters:
    enabled: false
