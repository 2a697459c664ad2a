"""Statistics in pure NumPy and SciPy: arrays in, result objects out, no I/O."""
