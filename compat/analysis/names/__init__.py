"""Whether a release has a name, worked out from its files without running them."""
