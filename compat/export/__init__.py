"""The matrix as the configuration of other tools."""
