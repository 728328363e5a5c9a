"""Creates virtual environments from a lock and an interpreter."""
