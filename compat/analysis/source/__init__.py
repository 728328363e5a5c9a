"""Python files in a wheel: where they lie, and how to parse them on any host."""
