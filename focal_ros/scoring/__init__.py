"""Scores views with CLIP: the encoder, the prompts and the energy."""
