"""Tells Wine from Windows."""

import functools
import sys


@functools.cache
def version() -> str | None:
    """Return the version of the Wine that this process runs under, if any."""
    if sys.platform == "win32":
        import ctypes

        if ask := getattr(ctypes.CDLL("ntdll"), "wine_get_version", None):
            ask.restype = ctypes.c_char_p
            return str(ask().decode())
    return None
