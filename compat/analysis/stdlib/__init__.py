"""Describes what the standard library has, by Python version and operating system.

The data is in table.json, which scripts/stdlib_table.py writes. `table` looks things up in it.
"""
