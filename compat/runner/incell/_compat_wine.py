"""Does the part of Windows' loader that Wine leaves out: Wine loads a binary whatever symbols it lacks."""

from __future__ import annotations

import ctypes
import os
from typing import Any


def check_symbols(symbols: dict[str, str]) -> None:
    """Ask the DLLs for the symbols that a loaded binary takes from each. Wine's own lack many, and do not count."""
    kernel32: Any = ctypes.CDLL("kernel32")
    kernel32.GetModuleHandleW.restype = kernel32.GetProcAddress.restype = ctypes.c_void_p
    system, path = os.environ["SYSTEMROOT"].lower() + os.sep, ctypes.create_unicode_buffer(2**15)
    for symbol, library in symbols.items():
        module = ctypes.c_void_p(kernel32.GetModuleHandleW(library))
        if module and not kernel32.GetProcAddress(module, symbol.encode()):  # an API set has no handle
            kernel32.GetModuleFileNameW(module, path, len(path))
            if not path.value.lower().startswith(system):
                raise ImportError(f"{library}: undefined symbol: {symbol}")
