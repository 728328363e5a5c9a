"""Expands the matrix into cells, resolves a lock for each, and divides them among jobs."""
