# A real robot. `ros2 launch focal_ros robot.launch.py` and `focal up robot` both read this file.
# Lay your own over it with config:=FILE; robots/ has examples, and docs/robot.md explains them.
/**:
  ros__parameters:
    world_frame: odom
    pan_tilt: false
    max_speed: 0.2
    max_acceleration: 0.4
    max_turn_rate: 0.8
    max_turn_acceleration: 1.5
    max_joint_speed: 1.0

/**/frost:
  ros__parameters:
    max_rate_hz: 10.0

/**/focal:
  ros__parameters:
    click_starts_goal: false

/**/planner:
  ros__parameters:
    output: none

/**/slots:
  ros__parameters:
    enabled: false
    max_rate_hz: 2.0
