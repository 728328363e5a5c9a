"""The `contents` family: a wheel holds what it needs, and nothing else."""
