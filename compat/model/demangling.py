"""Turns mangled C++ symbols back into the names that source code uses."""

import contextlib
import re

import pycxxfilt

_LONGEST_NAME = 2000
_BRIEF = 110
_DECORATION = re.compile(r"\b(?:public|protected|private): |\b(?:class|struct|enum|virtual|static|__cdecl) ")


def is_cpp(symbol: str) -> bool:
    """Whether the symbol is mangled in the Itanium or the MSVC style."""
    return symbol.startswith(("_Z", "__Z", "?"))


def demangled(symbol: str) -> str:
    """Demangle a C++ symbol. Any other name is returned as it is."""
    if is_cpp(symbol) and len(symbol) <= _LONGEST_NAME:
        with contextlib.suppress(ValueError):
            return pycxxfilt.demangle(symbol[1:] if symbol.startswith("__Z") else symbol) or symbol
    return symbol


def short_name(symbol: str) -> str:
    """Demangle a symbol for a message, dropping MSVC's keywords and any very long parameter list."""
    name = _DECORATION.sub("", demangled(symbol))
    head, bracket, _ = name.partition("(")
    return name if len(name) <= _BRIEF or not bracket else f"{head}(...)"
