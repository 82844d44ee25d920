# A camera on a pan-tilt head that stands still, under ros2_control. Not run on a head.
# Add output:=head to let it move.
/**:
  ros__parameters:
    drive: none
    pan_tilt: true
    world_frame: base_link
    pan_limit_deg: 90.0
    tilt_limit_deg: 45.0

/**/planner:
  ros__parameters:
    trajectory_topic: joint_trajectory_controller/joint_trajectory
    pan_joint: pan_joint
    tilt_joint: tilt_joint
    invert_tilt: false
