"""Interpreters, environments and the processes that run in a cell."""
