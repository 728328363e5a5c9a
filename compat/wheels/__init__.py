"""Finds, downloads or builds the subject's wheels."""
