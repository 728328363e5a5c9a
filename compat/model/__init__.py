"""Packaging values, with no I/O: targets, torch backends, metadata and claims, files, locks and axes."""
