"""Poses, cameras, grids and the robot. `T_a_b` takes points from frame b to frame a."""
