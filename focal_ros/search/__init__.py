"""Active search: where to look next, and what the views add up to."""
