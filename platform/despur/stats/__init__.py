"""Intervals, tests and distances on plain arrays."""
