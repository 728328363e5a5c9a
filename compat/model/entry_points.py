"""Reads `entry_points.txt` line by line, so that a malformed entry is kept and has a line number."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.utils import canonicalize_name

_DOTTED = r"\w+(?:\.\w+)*"
_REFERENCE = re.compile(rf"({_DOTTED})\s*(?::\s*({_DOTTED}))?\s*(?:\[(.*)\])?")


class EntryPoint(NamedTuple):
    group: str
    name: str
    value: str
    line: int

    @property
    def is_command(self) -> bool:
        return self.group in ("console_scripts", "gui_scripts")

    @property
    def module(self) -> str:
        """Empty if the value is malformed."""
        return self._part(1)

    @property
    def attribute(self) -> str:
        return self._part(2)

    @property
    def extras(self) -> list[str]:
        return [canonicalize_name(name) for name in self._part(3).replace(",", " ").split()]

    def _part(self, number: int) -> str:
        found = _REFERENCE.fullmatch(self.value)
        return (found[number] if found else None) or ""


def parse_entry_points(content: bytes) -> Iterator[EntryPoint]:
    group = ""
    for number, line in enumerate(map(str.strip, content.decode(errors="replace").splitlines()), 1):
        if line.startswith("["):
            group = line.strip("[] ")
        elif "=" in line and not line.startswith(("#", ";")):
            name, _, value = line.partition("=")
            yield EntryPoint(group, name.strip(), value.strip(), number)
