"""Image messages and bags, without ROS."""
