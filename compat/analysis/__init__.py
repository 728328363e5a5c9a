"""What Python code and binaries define and use. Knows nothing of findings."""
