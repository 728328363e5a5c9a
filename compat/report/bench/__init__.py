"""A comparison of benchmarks, in each form."""
