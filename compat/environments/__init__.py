"""A lock and an interpreter become an environment."""
