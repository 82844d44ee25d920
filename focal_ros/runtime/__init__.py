"""Runs a network fast on this device, with normalisation parameters that swap per call."""
