"""Defaults that settings and help texts need without loading NumPy."""

DEFAULT_DELTA = 0.005
"""The smallest Hellinger distance from its peers at which a sensor is reported."""
