# A TurtleBot 4 on Jazzy. Add output:=nav2 or output:=velocity to let it move. Not run on the robot.
# With namespace:=NAME its TF lies in that namespace too, which the relative tf_topic follows.
/**:
  ros__parameters:
    image_topic: oakd/rgb/preview/image_raw
    depth_topic: ""  # The default camera pipeline has no depth.
    tf_topic: tf
    radius_m: 0.175
    max_speed: 0.2

/**/planner:
  ros__parameters:
    cmd_vel_stamped: true  # false on Humble.
    robot_height_m: 0.4
