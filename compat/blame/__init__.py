"""Finds the dependency and the release that introduced a failure."""
