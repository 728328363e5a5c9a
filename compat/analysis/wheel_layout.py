"""What the subject's wheel installs: its import names and its native files."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass

from compat.index.archive import Wheel

# Folders that wheels often install by accident, under names that a project's own tests use too.
_STRAYS = {
    "test",
    "tests",
    "testing",
    "benchmarks",
    "benchmark",
    "examples",
    "docs",
    "doc",
    "scripts",
    "conftest",
}
_NATIVE = re.compile(r".*\.(so(\.\d+)*|pyd|dylib|dll)")
_EXTENSION = re.compile(r"((?:\w+/)*\w+)(\.(?:cpython-|cp3|abi3)[\w-]*)?\.(?:so|pyd)")


@dataclass(frozen=True, kw_only=True)
class WheelLayout:
    top_levels: tuple[str, ...]
    """The names that may only come from the wheel."""
    packages: tuple[str, ...]
    """What a user imports first."""
    natives: dict[str, str]
    """Paths, by module name or, for a library that is no module, by path."""
    is_pytest_plugin: bool


def layout_of(wheel: Wheel, name: str, abi: str) -> WheelLayout:
    own = name.replace("-", "_")
    paths = sorted(wheel.installed)
    modules = [path for path in paths if path.endswith(".py") or _EXTENSION.fullmatch(path)]
    packages = {found for path in modules if (found := _outermost_package(path, wheel.installed))}
    packages = {found for found in packages if found == own or found.partition(".")[0] not in _STRAYS}
    named = {found for found in packages if found.lower().replace(".", "_") == own}
    public = {found for found in packages if not found.startswith("_")}
    entry_points = f"{wheel.dist_info}/entry_points.txt"
    return WheelLayout(
        top_levels=tuple(sorted({own, *(found.partition(".")[0] for found in packages)})),
        packages=tuple(sorted(named or public or packages)),
        natives=_natives(paths, abi),
        is_pytest_plugin=entry_points in wheel.names and b"[pytest11]" in wheel.read(entry_points),
    )


def _outermost_package(path: str, paths: dict[str, str]) -> str | None:
    """The first regular package on the way to the file, past any namespaces, or else its own module."""
    parts = path.split("/")
    parts[-1] = parts[-1].partition(".")[0]
    size = next(
        (n for n in range(1, len(parts)) if "/".join([*parts[:n], "__init__.py"]) in paths), len(parts)
    )
    names = [part for part in parts[:size] if part != "__init__"]
    valid = all(part.isidentifier() and not keyword.iskeyword(part) for part in names)
    return ".".join(names) if valid and names and names[-1] not in ("__main__", "setup") else None


def _natives(paths: Iterable[str], abi: str) -> dict[str, str]:
    """Modules first: loading them brings in the libraries beside them, in the order that those need."""
    modules: dict[str, str] = {}
    libraries: dict[str, str] = {}
    ours = re.compile(rf"\.(cpython-|cp){abi.removeprefix('cp')}-")
    for path in filter(_NATIVE.fullmatch, paths):
        if not (match := _EXTENSION.fullmatch(path)):
            libraries[path if "/" in path else f"./{path}"] = path
        elif (name := match[1].removesuffix("/__init__").replace("/", ".")) not in modules or ours.search(
            path
        ):
            modules[name] = path  # a wheel may hold one module for several Pythons
    return modules | libraries
