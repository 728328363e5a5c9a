"""Axes become cells, and each cell becomes a lock."""
