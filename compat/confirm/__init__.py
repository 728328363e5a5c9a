"""Installs the releases on each side of a range's edge, and tries for real what the check predicted."""
