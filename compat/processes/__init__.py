"""Child processes: what they inherit, what they print, and that none outlives us."""
