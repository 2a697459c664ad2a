"""Reproduce the two papers, and measure the methods built on them."""
