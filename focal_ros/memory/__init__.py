"""A memory of things: what was seen, where and when."""
