"""Renders a comparison of benchmarks, with one module for each format."""
