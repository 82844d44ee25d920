# A bag through the live nodes. `ros2 launch focal_ros replay.launch.py` and `focal up replay` both
# read this file. A replay has no planner, and no file can give it one.
/**:
  ros__parameters:
    world_frame: odom
    pan_tilt: false

/**/player:
  ros__parameters:
    rate: 1.0

/**/frost:
  ros__parameters:
    hold_frames: 3

/**/focal:
  ros__parameters:
    click_starts_goal: true

/**/slots:
  ros__parameters:
    enabled: false
    max_rate_hz: 2.0
