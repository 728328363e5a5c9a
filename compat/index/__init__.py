"""Releases, files and the members of remote wheels. Knows no matrix."""
