"""From crops to labels: a fast model steers by their energy, and a namer gives the answer."""
