"""Exports the matrix as the configuration of other tools."""
