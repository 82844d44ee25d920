"""Finding a thing anywhere in a building."""
