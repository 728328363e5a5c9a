"""Wording and safety that all reports share."""

import re
from collections.abc import Sequence

# Colour codes, control characters, and the marks that reverse the direction of text.
_UNSAFE = re.compile(r"\x1b\[[0-9;]*[mK]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Other people's text, with nothing in it that a terminal, or the log of a CI, would obey."""
    return _UNSAFE.sub("", text).replace("##[", "## [")


def one_line(text: str, longest: int = 300) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= longest else line[: longest - 3] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(items: Sequence[str], most: int) -> str:
    """The first few, and how many more there are."""
    return (
        ", ".join(items)
        if len(items) <= most
        else f"{', '.join(items[:most])} and {len(items) - most:,} more"
    )


def size(number: float) -> str:
    for unit in ("B", "KB", "MB"):
        if number < 1024:
            return f"{number:.0f} {unit}"
        number /= 1024
    return f"{number:.1f} GB"


def duration(seconds: float) -> str:
    return f"{seconds:.0f}s" if seconds < 120 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"
