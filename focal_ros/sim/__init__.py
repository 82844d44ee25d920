"""The simulator: worlds, the robot in them, its sensors, and image corruptions."""
