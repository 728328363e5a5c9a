"""Pure functions on evidence."""
