"""The Python files of one wheel, each fetched when it is first needed."""

import ast
import re
from collections.abc import Iterable

from compat.analysis.names.namespace import Namespace
from compat.analysis.source.layout import ModuleLayout
from compat.analysis.source.outline import outline
from compat.analysis.source.parsing import LARGEST_SOURCE, Unparsable, decode
from compat.index.archive import Wheel

_GLOBAL = re.compile(r"global ([\w, ]+)(?=[\n#;])")


class Release:
    """For one thread."""

    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.members = wheel.members
        self.layout = ModuleLayout(wheel.installed)
        self.namespaces: dict[str, Namespace] = {}
        """By member, those that come out the same for every target."""
        self.exports: dict[tuple[str, ...], str] = {}
        """What a survey of these members has found."""
        self._searches: dict[tuple[str, str], bool] = {}
        self._contents: dict[str, bytes] = {}
        self._outlines: dict[str, tuple[list[ast.stmt], frozenset[str]]] = {}

    @property
    def used(self) -> set[str]:
        """The members that were parsed."""
        return set(self._outlines)

    def fetch(self, members: Iterable[str]) -> None:
        """Get these at once, which takes fewer requests than one by one."""
        known = self.members
        wanted = [name for name in members if name in known and name not in self._contents]
        if wanted:
            self._contents |= self.wheel.read_many(
                name for name in wanted if known[name].size <= LARGEST_SOURCE
            )

    def content(self, member: str) -> bytes:
        if member not in self._contents:
            self.fetch([member])
        return self._contents.get(member, b"")

    def matches(self, member: str, cues: Iterable[bytes], pattern: str) -> bool:
        """The pattern is tried only on a file that has one of the cues, which is much faster."""
        if (member, pattern) not in self._searches:
            content = self.content(member)
            is_likely = any(cue in content for cue in cues)
            self._searches[member, pattern] = is_likely and re.search(pattern.encode(), content) is not None
        return self._searches[member, pattern]

    def outline(self, member: str) -> tuple[list[ast.stmt], frozenset[str]]:
        """The statements, and the names that are declared global anywhere. Raises `Unparsable`."""
        if self.members[member].size > LARGEST_SOURCE:
            raise Unparsable(f"it is larger than {LARGEST_SOURCE >> 20} MB")
        if member not in self._outlines:
            text = decode(self.content(member))
            found = (m for m in _GLOBAL.finditer(text) if _starts_statement(text, m.start()))
            declared = frozenset(name.strip() for match in found for name in match[1].split(","))
            self._outlines[member] = outline(text), declared
        return self._outlines[member]


def _starts_statement(text: str, at: int) -> bool:
    before = text[text.rfind("\n", 0, at) + 1 : at].strip()
    return not before or before.endswith((":", ";"))
