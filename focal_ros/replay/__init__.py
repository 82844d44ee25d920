"""Runs a bag through the models without ROS, and reports on it."""
