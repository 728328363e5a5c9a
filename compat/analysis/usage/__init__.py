"""What the subject's code uses, and under which conditions."""
