"""Follows the camera's topics, and tells whether an input is still alive."""
