"""Identifies the code of the rules, so that no cached result outlives the code that gave it."""

import functools
import importlib.util
import os
from pathlib import Path

from compat import __version__
from compat.util.files import digest


@functools.cache
def rules_version() -> str:
    """Hash compat's version, the list of classifiers, and the size and time of each of the check's files."""
    stamps = [
        (name, status.st_size, status.st_mtime_ns)
        for package in ("analysis", "check", "model")
        for folder, _, names in os.walk(Path(__file__).parents[1] / package)
        if not folder.endswith("__pycache__")
        for name in names
        for status in [Path(folder, name).stat()]
    ]
    classifiers = importlib.util.find_spec("trove_classifiers")
    listed = Path(classifiers.origin).stat().st_size if classifiers and classifiers.origin else 0
    return digest(__version__, sorted(stamps), listed)
