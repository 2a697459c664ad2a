"""Scores the peer detector against nine alternatives, on simulated and recorded fleets."""
