"""Guesses from its words what kind of test an undecided guard is."""

import enum
import functools
import re
from collections.abc import Iterable


class GuardKind(enum.Flag):
    """What a guard tests: the Python version, the system, or a dependency's version or presence.

    With no flag set, it is an ordinary test of the program's data.
    """

    PYTHON = enum.auto()
    SYSTEM = enum.auto()
    VERSION = enum.auto()
    PRESENCE = enum.auto()

    def __or__(self, other: "GuardKind") -> "GuardKind":
        """Look the union up, since `enum` is slow to make it and guards are combined very often."""
        return _KINDS[self._value_ | other._value_]


_KINDS = [GuardKind(value) for value in range(2 ** len(GuardKind))]
ORDINARY = GuardKind(0)
OF_THE_TARGET = GuardKind.PYTHON | GuardKind.SYSTEM
ALL = OF_THE_TARGET | GuardKind.VERSION | GuardKind.PRESENCE

PRESENCE_WORDS = {
    *("available", "avail", "availability", "installed", "has", "have", "found", "imported", "importable"),
    *("exists", "require", "requires", "requirement", "importorskip", "present"),
}
_WORDS = {
    GuardKind.PYTHON: re.compile(r"py\d*|python\d*|pypy|cpython|jython|hexversion|pyver\w*"),
    GuardKind.SYSTEM: re.compile(
        r"win\d*|windows|mswindows|linux|darwin|mac|macos|osx|posix|unix|nt|platform|bsd|cygwin"
    ),
    GuardKind.VERSION: re.compile(
        r"versions?|ver|v\d+|ge|gte?|lte?|geq|greater|least|newer|older|legacy|supports?|supported|hasattr|compat"
        r"|signature|get(?:full)?argspec|varnames"
    ),
    GuardKind.PRESENCE: re.compile("|".join([*PRESENCE_WORDS, "modules", "enabled", "optional", "import"])),
}
_DOTTED_NUMBER = re.compile(r"\d\.\d")
_NUMBERED = re.compile(r"\d[._]\d|[A-Za-z]{2}_?\d\d+(?:\b|_)")


@functools.cache
def split_words(text: str) -> tuple[str, ...]:
    """Split an identifier or a string into lower-case words."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+", text))


@functools.cache
def _of_text(text: str) -> GuardKind:
    found = (
        GuardKind.VERSION
        if _NUMBERED.search(text) and not re.search(r"(?:float|int|fp|bf|utf|sha|base)_?\d", text)
        else ORDINARY
    )
    for topic, pattern in _WORDS.items():
        if any(map(pattern.fullmatch, split_words(text))):
            found |= topic
    return found


def guess(texts: Iterable[str]) -> GuardKind:
    """Guess the kinds of test that these identifiers and strings suggest."""
    return functools.reduce(GuardKind.__or__, map(_of_text, texts), ORDINARY)


def of_data(texts: Iterable[str]) -> GuardKind:
    """Guess from strings, and the names of variables and their attributes. Of a dependency, only a number tells."""
    found = ORDINARY
    for text in texts:
        found |= _of_text(text) & OF_THE_TARGET
        found |= GuardKind.VERSION if _DOTTED_NUMBER.search(text) else ORDINARY
    return found
