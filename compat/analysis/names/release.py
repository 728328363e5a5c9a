"""Gives access to the Python files of one wheel, and fetches each when it is first needed."""

import ast
import functools
import re
from collections.abc import Iterable

from compat.analysis.names.targets import TargetFacts
from compat.analysis.names.values import Namespace
from compat.analysis.source.layout import ModuleLayout
from compat.analysis.source.outline import outline
from compat.analysis.source.parsing import LARGEST_SOURCE, Unparsable, decode, shared_names
from compat.index.archive import Wheel


class Release:
    """The files of one wheel, with caches of what has been read from them. It is not thread-safe."""

    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.members = wheel.members
        self.layout = ModuleLayout(wheel.installed)
        self.namespaces: dict[str, list[tuple[set[TargetFacts], Namespace]]] = {}
        """By member, its namespaces, each with the targets that were alike when it was finished."""
        self.exports: dict[tuple[str, ...], str] = {}
        """What `export_scan` has found in each group of members."""
        self.strings: dict[str, bytes | None] = {}
        """What `compiled` has found in each binary."""
        self._searches: dict[tuple[str, str], bool] = {}
        self._contents: dict[str, bytes] = {}
        self._outlines: dict[str, tuple[list[ast.stmt], frozenset[str]]] = {}

    @property
    def used(self) -> set[str]:
        """The members that were parsed."""
        return set(self._outlines)

    @functools.cached_property
    def source_size(self) -> int:
        return sum(self.members[member].size for _, member in self.layout.sources())

    def fetch(self, members: Iterable[str]) -> None:
        """Download these members together, which takes fewer requests than one by one."""
        known = self.members
        wanted = [name for name in members if name in known and name not in self._contents]
        if wanted:
            self._contents |= self.wheel.read_many(
                name for name in wanted if known[name].size <= LARGEST_SOURCE
            )

    def content(self, member: str) -> bytes:
        """Return a member's bytes, which are empty if it is missing or too large."""
        if member not in self._contents:
            self.fetch([member])
        return self._contents.get(member, b"")

    def matches(self, member: str, substrings: Iterable[bytes], pattern: str) -> bool:
        """Whether a member matches the pattern. For speed, only a file with one of the substrings is searched."""
        if (member, pattern) not in self._searches:
            content = self.content(member)
            is_likely = any(substring in content for substring in substrings)
            self._searches[member, pattern] = is_likely and re.search(pattern.encode(), content) is not None
        return self._searches[member, pattern]

    def outline(self, member: str) -> tuple[list[ast.stmt], frozenset[str]]:
        """Return a member's top-level statements, and the names declared global in it. Raises `Unparsable`."""
        if self.members[member].size > LARGEST_SOURCE:
            raise Unparsable(f"it is larger than {LARGEST_SOURCE >> 20} MB")
        if member not in self._outlines:
            content = self.content(member)
            if member.endswith(".pyi"):  # never imported, so a wrong encoding goes unnoticed and does no harm
                content = content.decode(errors="replace").encode()
            text = decode(content)
            self._outlines[member] = outline(text), shared_names(text, "global")
        return self._outlines[member]
