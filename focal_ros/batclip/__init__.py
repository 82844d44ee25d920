"""Adapts CLIP online to a lasting shift."""
