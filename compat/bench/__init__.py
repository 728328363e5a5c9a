"""Times two sides of a comparison against each other."""
