"""C++ names as they are written in source."""

import contextlib
import re

import pycxxfilt

_LONGEST_NAME = 2000
_BRIEF = 110
_DECORATION = re.compile(r"\b(?:public|protected|private): |\b(?:class|struct|enum|virtual|static|__cdecl) ")


def is_cpp(symbol: str) -> bool:
    return symbol.startswith(("_Z", "__Z", "?"))


def demangled(symbol: str) -> str:
    """Any other name stays as it is."""
    if is_cpp(symbol) and len(symbol) <= _LONGEST_NAME:
        with contextlib.suppress(ValueError):
            return pycxxfilt.demangle(symbol[symbol.startswith("__Z") :]) or symbol
    return symbol


def brief(symbol: str) -> str:
    """For a message: without MSVC's keywords, and without a parameter list that would fill the screen."""
    name = _DECORATION.sub("", demangled(symbol))
    head, bracket, _ = name.partition("(")
    return name if len(name) <= _BRIEF or not bracket else f"{head}(...)"
