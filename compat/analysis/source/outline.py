"""Parses a module's top-level statements, and leaves its functions and classes as text until they are needed.

Most of a file is bodies that bind no global names, and skipping them is many times faster than parsing them.
"""

import ast
import functools
import re
import threading
from collections import OrderedDict
from collections.abc import Callable

from compat.analysis.source.parsing import Unparsable, parse

STRING = "|".join(
    [rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+{q * 3}" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]++|\\.)*+{q}" for q in "\"'"]
)
# Up to the next line that starts a statement in the first column.
_REST = rf"""(?:[^"'\#\\\n]++|\n(?=[\s\#)\]}}]|(?:else|elif|except|finally)\b)|{STRING}|\#[^\n]*+|\\.)*+(?:\n|\Z)"""
_STATEMENT = re.compile(
    rf"(?P<decorators>(?:@{_REST})*+)(?:(?P<kind>def|class|async[ \t]+def)[ \t]+(?P<name>\w+))?{_REST}", re.S
)


class Definition(ast.stmt):
    """A `def` or `class` statement that is kept as text, and parsed on demand."""

    def __init__(self, name: str, text: str, *, is_class: bool, decorators: str = "") -> None:
        super().__init__()
        self.name = name
        self.text = text
        self.is_class = is_class
        self.decorators = re.findall(r"^@\s*([\w.]+)", decorators, re.M) if decorators else []

    @functools.cached_property
    def node(self) -> ast.stmt | None:
        try:
            return parse(self.text).body[0]
        except Unparsable:
            return None


class _TextCache:
    """An LRU cache of the statements in texts. Consecutive releases share most of theirs."""

    def __init__(self, read: Callable[[str], list[ast.stmt]], characters: int) -> None:
        self._read, self._room = read, characters
        self._trees: OrderedDict[str, list[ast.stmt]] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, text: str) -> list[ast.stmt]:
        with self._lock:
            if text not in self._trees:
                self._trees[text] = self._read(text)
                self._room -= len(text)
            self._trees.move_to_end(text)
            found = self._trees[text]
            while self._room < 0:
                self._room += len(self._trees.popitem(last=False)[0])
            return found


def outline(text: str) -> list[ast.stmt]:
    """Return the top-level statements of a module. Raises `Unparsable`.

    The trees are shared, and must not be changed. Their line numbers mean nothing.
    """
    return _outlines.of(text)


def split(text: str) -> list[re.Match[str]]:
    """Split a module at its top-level statements, or return none if that fails.

    A definition has the groups `decorators`, `kind` and `name`. A line that starts in the first column inside
    brackets cuts its statement in two, neither of which parses.
    """
    found, at = [], 0
    while at < len(text):
        if not (match := _STATEMENT.match(text, at)):
            return []
        found.append(match)
        at = match.end()
    return found


def _outline(text: str) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    if not (parts := split(text)):
        return parse(text).body
    for match in parts:
        if name := match["name"]:
            is_class = match["kind"] == "class"
            statements.append(Definition(name, match[0], is_class=is_class, decorators=match["decorators"]))
            continue
        try:
            statements += _statements.of(match[0])
        except Unparsable:  # most likely cut in two
            return parse(text).body
    return statements


_statements = _TextCache(lambda text: parse(text).body, 1_500_000)  # their trees take about 60 MB
_outlines = _TextCache(_outline, 5_000_000)
