"""Hashes the analysis code for use in cache keys, so that a change to the code discards its cached results."""

import functools
import hashlib
import sys
from pathlib import Path

_SHARED = ("source/*.*", "stdlib/*.*", "wheel_members.py", "names/verdicts.py", "names/values.py")


def covered_files(*packages: str) -> list[Path]:
    """List the files of these sub-packages of `analysis`, and the shared ones that they build on."""
    patterns = (*_SHARED, *(f"{package}/*.*" for package in packages))
    return sorted({path for pattern in patterns for path in Path(__file__).parent.glob(pattern)})


@functools.cache
def code_hash(*packages: str) -> str:
    """Return a hash that changes with any covered file, and with the host's Python version, whose parser is used."""
    found = hashlib.sha256(repr(sys.version_info[:2]).encode())
    for path in covered_files(*packages):
        found.update(path.read_bytes())
    return found.hexdigest()
