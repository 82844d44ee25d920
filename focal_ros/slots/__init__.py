"""Splits a scene into objects with slot attention, and adapts to it by reconstruction."""
