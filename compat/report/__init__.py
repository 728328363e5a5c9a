"""Renders evidence and verdicts, for the terminal and as files."""
