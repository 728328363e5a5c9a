"""The `classifier` family: what a package says about Pythons, systems and CUDA agrees, and is true."""
