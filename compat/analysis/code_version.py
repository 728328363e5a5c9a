"""The version of the code that reads Python files, for the keys of what it caches."""

import functools
import hashlib
import sys
from pathlib import Path


@functools.cache
def stamp(*parts: str) -> str:
    """Changes with the host's parser, and with any file of these sub-packages or those that they build on."""
    found = hashlib.sha256(repr(sys.version_info[:2]).encode())
    for part in ("source", "stdlib", *parts):
        for path in sorted(Path(__file__).with_name(part).glob("*.*")):
            found.update(path.read_bytes())
    return found.hexdigest()
