"""Looks up modules, names and keyword arguments in table.json, which scripts/stdlib_table.py writes."""

import functools
import json
from dataclasses import dataclass
from importlib import resources
from typing import Any

_MODULE = "."


@dataclass(frozen=True, kw_only=True)
class Feature:
    """Where a module, a name, a class attribute or a keyword argument is available."""

    minors: frozenset[int]
    """The versions that have it."""
    systems: frozenset[str] | None = None
    """The systems that have it, where those are not all."""


@functools.cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(resources.files(__package__).joinpath("table.json").read_bytes())
    return table


def minors() -> list[int]:
    """List the minor versions of Python 3 that the table describes."""
    return list(_table()["minors"])


def nearest(minor: int) -> int:
    """Return the described minor version that is closest to this one."""
    return min(max(minor, _table()["minors"][0]), _table()["minors"][-1])


def is_module(dotted: str) -> bool:
    """Whether any version has this module."""
    return dotted in _table()["modules"]


def has_module(dotted: str, minor: int) -> bool:
    """Whether this minor version, or the nearest described one, has the module."""
    found = feature(dotted)
    return found is not None and nearest(minor) in found.minors


def feature(module: str, name: str = _MODULE) -> Feature | None:
    """Look up a module, or its `name`, `Class.name` or `name(keyword`.

    Class attributes and keywords are listed only where versions differ.
    """
    return _features(module).get(name)


def names(module: str) -> frozenset[str]:
    """Return the names that the module has in any version."""
    return frozenset(name for name in _features(module) if name.isidentifier())


def split(dotted: str) -> tuple[str, list[str]]:
    """Split a dotted path into the longest module that it starts with, and the rest."""
    parts = dotted.split(".")
    end = 1
    while end < len(parts) and is_module(".".join(parts[: end + 1])):
        end += 1
    return ".".join(parts[:end]), parts[end:]


@functools.cache
def _features(module: str) -> dict[str, Feature]:
    rows: dict[str, str] = _table()["modules"].get(module, {})
    systems = {
        name: frozenset(when.split(","))
        for when, listed in rows.items()
        if not when[0].isdigit()
        for name in listed.split()
    }
    found = {}
    for when, listed in rows.items():
        if when[0].isdigit():
            bounds = (span.split("-") for span in when.split(","))
            having = frozenset(minor for low, high in bounds for minor in range(int(low), int(high) + 1))
            # The table lists the attributes of classes. Where a class has been a function in between, or a
            # form of `typing`, they only seem to be lacking.
            doubtful = module == "typing" or "," in when
            kept = (name for name in listed.split() if not (doubtful and "." in name[1:]))
            found.update({name: Feature(minors=having, systems=systems.get(name)) for name in kept})
    return found
