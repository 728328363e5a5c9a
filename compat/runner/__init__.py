"""Runs cells: the probe, then the suites."""
