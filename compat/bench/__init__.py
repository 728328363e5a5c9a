"""Compares the benchmark timings of a subject with those of a base."""
