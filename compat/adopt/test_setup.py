"""Finds a project's tests and their requirements."""

import configparser
import contextlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compat.analysis import tox
from compat.wheels import pyproject

_FOR_TESTS = ("test", "tests", "testing")
_REQUIREMENT_FILES = (
    *("requirements/{}.in", "requirements/{}.txt", "requirements-{}.txt", "requirements_{}.txt"),
    *("{}-requirements.txt", "{}_requirements.txt", "{}/requirements.txt"),
)
# Options that pytest refuses without the plugin.
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"(^|\s)(-n\b|--numprocesses|--dist\b)": "pytest-xdist",
    "--timeout": "pytest-timeout",
}
_DEEPEST_INCLUDE = 5


@dataclass(frozen=True, kw_only=True)
class TestSetup:
    """The folders that hold a project's tests, and the extras and packages that they need."""

    folders: tuple[str, ...]
    extras: tuple[str, ...]
    install: tuple[str, ...]


def find(folder: Path, name: str, provided_extras: Collection[str]) -> TestSetup:
    """Find the tests and their requirements.

    tox's settings come first, then a `test` extra, dependency group or requirements file.
    """
    from_tox, options = tox.read(folder), _pytest_options(folder)
    groups = pyproject.read(folder).get("dependency-groups", {})
    extras = [extra for extra in map(canonicalize_name, from_tox.extras) if extra in provided_extras]
    lines = [*_expanded(from_tox.deps, folder), *_in_groups(groups, from_tox.groups)]
    if not extras and not lines:
        extras = [canonicalize_name(extra) for extra in _FOR_TESTS if extra in provided_extras][:1]
        files = (folder / pattern.format(word) for pattern in _REQUIREMENT_FILES for word in _FOR_TESTS)
        lines = _in_groups(groups, _FOR_TESTS)
        lines = lines or ([] if extras else list(_in_file(next(filter(Path.is_file, files), None))))
    lines += [
        plugin for pattern, plugin in _PLUGINS.items() if re.search(pattern, options.get("addopts", ""))
    ]
    named = [word for word in from_tox.pytest_arguments if _holds_tests(folder, word) and word != "."]
    configured = [word for word in options.get("testpaths", "").split() if _holds_tests(folder, word)]
    return TestSetup(
        folders=tuple(dict.fromkeys(named or configured or _usual_folders(folder))),
        extras=tuple(extras),
        install=tuple(dict.fromkeys(_requirements(lines, without=name))),
    )


def _pytest_options(folder: Path) -> dict[str, str]:
    table = pyproject.read(folder).get("tool", {}).get("pytest", {})
    options = {**table, **table.get("ini_options", {})}
    for name, section in (("setup.cfg", "tool:pytest"), ("tox.ini", "pytest"), ("pytest.ini", "pytest")):
        parser = configparser.RawConfigParser(strict=False)
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(folder / name, encoding="utf-8-sig")
            options.update(parser.items(section))
    return {
        key: " ".join(map(str, value)) if isinstance(value, list) else str(value)
        for key, value in options.items()
    }


def _holds_tests(folder: Path, name: str) -> bool:
    path = folder / name
    if name.startswith("-") or not path.resolve().is_relative_to(folder):
        return False
    if path.is_dir():
        return any(next(path.rglob(pattern), None) for pattern in ("test*.py", "*_test.py"))
    return path.suffix == ".py" and path.is_file()


def _usual_folders(folder: Path) -> list[str]:
    for parent in ("", "*/", "src/*/"):
        paths = sorted(path for word in _FOR_TESTS for path in folder.glob(parent + word))
        names = [path.relative_to(folder).as_posix() for path in paths]
        if found := [
            name for name in names if _holds_tests(folder, name) and not name.startswith((".", "build/"))
        ]:
            return found
    beside_code = {path.parent for up in ("", "src/") for path in folder.glob(f"{up}*/test_*.py")}
    packages = [path for path in beside_code if (path / "__init__.py").is_file()]
    return sorted(path.relative_to(folder).as_posix() for path in [*folder.glob("test*.py"), *packages])


def _in_groups(groups: dict[str, list[str | dict[str, str]]], names: Iterable[str]) -> list[str]:
    with contextlib.suppress(ExceptionGroup, ValueError, LookupError, TypeError):
        return list(resolve_dependency_groups(groups, *(name for name in names if name in groups)))
    return []


def _in_file(path: Path | None, depth: int = 0) -> Iterator[str]:
    """Read a requirements file.

    A compiled file is pinned for one Python, so its `.in` is read where there is one.
    """
    if path and path.with_suffix(".in").is_file():
        path = path.with_suffix(".in")
    if path and path.is_file() and depth < _DEEPEST_INCLUDE:
        yield from _expanded(path.read_text("utf-8-sig", "replace").splitlines(), path.parent, depth + 1)


def _expanded(lines: Iterable[str], folder: Path, depth: int = 0) -> Iterator[str]:
    for line in (re.sub(r"(^|\s)#.*|\s*\\$", "", line).strip() for line in lines):
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            yield from _in_file(folder / included[1], depth)
        else:
            yield line


def _requirements(lines: Iterable[str], *, without: str) -> Iterator[str]:
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(line)
            if (
                canonicalize_name(requirement.name) != without
                and not requirement.url
                and str(requirement) != "pytest"
            ):
                yield str(requirement)
