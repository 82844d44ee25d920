"""Gets the robot to a viewpoint: obstacles, paths and control. It imports no network runtime."""
