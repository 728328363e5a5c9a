"""Lists what the runner imports and loads from the wheel under test: its packages and its native files."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass

from compat.analysis.wheel_members import extension_name, is_development_name, is_loadable
from compat.index.archive import Wheel


@dataclass(frozen=True, kw_only=True)
class WheelLayout:
    """The import names and native files that a wheel installs."""

    top_levels: tuple[str, ...]
    """The top-level names that may only be imported from the wheel."""
    packages: tuple[str, ...]
    """The packages and modules that a user imports first."""
    natives: dict[str, str]
    """Paths, by module name or, for a library that is no module, by path."""
    is_pytest_plugin: bool
    entry_modules: tuple[str, ...]
    """The top-level modules that its entry points name."""
    modules: tuple[str, ...]
    """The paths of all its Python and extension modules."""


def layout_of(wheel: Wheel, name: str, abi: str) -> WheelLayout:
    """Read the layout of the wheel of project `name`. `abi`, such as `cp312`, picks among builds of a module."""
    own = name.replace("-", "_")
    paths = sorted(wheel.installed)
    modules = [path for path in paths if path.endswith(".py") or extension_name(path)]
    packages = {found for path in modules if (found := _outermost_package(path, wheel.installed))}
    packages = {
        found for found in packages if found == own or not is_development_name(found.partition(".")[0])
    }
    named = {found for found in packages if found.lower().replace(".", "_") == own}
    public = {found for found in packages if not found.startswith("_")}
    listing = f"{wheel.dist_info}/entry_points.txt"
    entry_points = wheel.read(listing).decode(errors="replace") if listing in wheel.names else ""
    return WheelLayout(
        top_levels=tuple(sorted({own, *(found.partition(".")[0] for found in packages)})),
        packages=tuple(sorted(named or public or packages)),
        modules=tuple(modules),
        natives=_natives(paths, abi),
        is_pytest_plugin="[pytest11]" in entry_points,
        entry_modules=tuple(re.findall(r"^[^=\n]+=\s*(\w+)", entry_points, re.MULTILINE)),
    )


def _outermost_package(path: str, paths: dict[str, str]) -> str | None:
    """Name the first regular package above the file, past any namespace packages, or else its own module."""
    parts = path.split("/")
    parts[-1] = parts[-1].partition(".")[0]
    size = next(
        (n for n in range(1, len(parts)) if "/".join([*parts[:n], "__init__.py"]) in paths), len(parts)
    )
    names = [part for part in parts[:size] if part != "__init__"]
    valid = all(part.isidentifier() and not keyword.iskeyword(part) for part in names)
    return ".".join(names) if valid and names and names[-1] not in ("__main__", "setup") else None


def _natives(paths: Iterable[str], abi: str) -> dict[str, str]:
    """List native files in load order. Modules come first, since they load their libraries in the right order."""
    modules: dict[str, str] = {}
    libraries: dict[str, str] = {}
    ours = re.compile(rf"\.(cpython-|cp){abi.removeprefix('cp')}-")
    for path in filter(is_loadable, paths):
        if (name := extension_name(path)) is None:
            libraries[path if "/" in path else f"./{path}"] = path
        elif name not in modules or ours.search(path):
            modules[name] = path  # a wheel may hold one module for several Pythons
    return modules | libraries
