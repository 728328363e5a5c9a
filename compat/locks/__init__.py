"""Resolves requirements for a target into a lock, through uv, without installing anything."""
