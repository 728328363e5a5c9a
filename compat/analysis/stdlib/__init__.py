"""What the standard library has, by Python version and system."""
