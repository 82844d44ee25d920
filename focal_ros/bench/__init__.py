"""Benchmarks: one module each, run as `focal bench NAME`."""
