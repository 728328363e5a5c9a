"""Finds the Python files in a wheel, and parses them on any host.

`layout` maps module names to wheel members. `parsing` decodes and parses a file, and falls back on `lowering`
for syntax that is newer than the host. `outline` is a faster parse of the top-level statements alone.
"""
