"""Lets unittest's discovery, and so every runner that is built on it, find tests in a package of the wheel."""

from __future__ import annotations

import os
import sys
from os.path import join

from _compat_tree import is_in_wheel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(kind: Any, pins: dict[str, str]) -> None:
    """Patch the loader's class. `pins` has the folder that each of the wheel's modules comes from."""
    find_test_path, name_from_path = kind._find_test_path, kind._get_name_from_path

    def find_in_either(loader: Any, path: str, pattern: str, *rest: Any) -> Any:
        try:
            return find_test_path(loader, path, pattern, *rest)
        except ImportError:  # the loader's complaint that the module came from another file
            module = sys.modules[loader._get_name_from_path(path)]
            if not is_in_wheel(str(module.__file__)) and not is_in_wheel(path):
                raise
            return loader.loadTestsFromModule(module, pattern=pattern), False

    def name_in_either(loader: Any, path: str) -> Any:
        """Name a module of a package that is split between the wheel and the tests in the tree."""
        if not join(path, "").startswith(join(loader._top_level_dir, "")):
            for name, folder in pins.items():
                start = join(folder, name.rpartition(".")[2])
                if join(path, "").startswith(join(start, "")):
                    return name + os.path.splitext(path[len(start) :])[0].replace(os.sep, ".")
        return name_from_path(loader, path)

    kind._find_test_path, kind._get_name_from_path = find_in_either, name_in_either
