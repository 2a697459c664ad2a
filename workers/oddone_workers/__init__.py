"""Scheduling, evaluation, alerts and their delivery."""
