"""FoCal on one frame: tries transforms, and keeps the one with the lowest energy."""
