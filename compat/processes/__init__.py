"""Runs child processes: controls what they inherit, captures their output, and lets none outlive compat."""
