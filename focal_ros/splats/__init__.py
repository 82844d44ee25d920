"""Gaussian splats: the data, file formats and renderers."""
