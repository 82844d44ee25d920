# A TurtleBot3 Waffle Pi with its camera. Add output:=velocity or output:=nav2 to let it move.
# Not run on the robot. It keeps its last velocity if the planner is killed outright.
/**:
  ros__parameters:
    image_topic: camera/image_raw
    camera_frame: camera_rgb_optical_frame  # Its driver stamps images `camera`, which TF lacks.
    transport: compressed  # For a computer on the robot's Wi-Fi.
    depth_topic: ""
    radius_m: 0.24  # Around the axle, which is ahead of the body's middle.
    max_speed: 0.2

/**/planner:
  ros__parameters:
    robot_height_m: 0.2
