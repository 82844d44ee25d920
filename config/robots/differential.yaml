# A differential base with a laser and a RealSense (align_depth.enable:=true). Not run on a robot.
# Add output:=velocity or output:=nav2 to let it move.
/**:
  ros__parameters:
    image_topic: camera/camera/color/image_raw
    depth_topic: camera/camera/aligned_depth_to_color/image_raw
    world_frame: odom
    base_frame: base_link
    radius_m: 0.25  # Around the whole footprint.
    max_distance_m: 2.0

/**/planner:
  ros__parameters:
    cmd_vel_topic: cmd_vel  # Or an input of your mux.
    cmd_vel_stamped: false
    scan_topic: scan
    robot_height_m: 0.6
