"""Finds the dependency and the release that brought a failure."""
