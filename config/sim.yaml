# The simulated robot. `ros2 launch focal_ros sim.launch.py` and `focal up sim` both read this file,
# and start the nodes that it names. docs/parameters.md lists every parameter.
/**:
  ros__parameters:
    use_sim_time: true
    world_frame: sim/map
    base_frame: sim/base_link
    # Wall-clock limits. The simulator stops its clock while it renders, so they are wider here.
    stale_s: 2.0
    max_rate_hz: 5.0
    max_distance_m: 100.0

/**/sim:
  ros__parameters:
    real_time_factor: 1.0

/**/frost:
  ros__parameters:
    hold_frames: 3

/**/focal:
  ros__parameters:
    click_starts_goal: true

/**/planner:
  ros__parameters:
    output: velocity
    min_returns: 0.0  # A scene may have no walls, and a simulated laser is never blinded.

/**/slots:
  ros__parameters:
    enabled: false
    max_rate_hz: 2.0
