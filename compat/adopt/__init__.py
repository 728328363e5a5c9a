"""Writes a first matrix.yaml from what a project already says about itself."""
