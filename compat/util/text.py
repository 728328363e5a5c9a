"""Makes text from users, packages and tests safe to print."""

import os
import re
import shlex
from collections.abc import Iterable

# Colour codes, control characters, and the marks that reverse the direction of text.
_UNSAFE = re.compile(r"\x1b\[[0-9;]*[mK]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# What cmd, PowerShell or Git Bash would read inside double quotes.
_EXPANDED = re.compile(r'["%$`!\n\u201c-\u201e]|\\(\\|\Z)')


def plain(text: str) -> str:
    """Remove from untrusted text whatever a terminal, or the log of a CI, would take as a command."""
    return _UNSAFE.sub("", text).replace("##[", "## [")


def one_line(text: str, longest: int = 300) -> str:
    """Make untrusted text safe to print, on one line of at most `longest` characters."""
    line = " ".join(plain(text).split())
    return line if len(line) <= longest else line[: longest - 3] + "..."


def command_line(words: Iterable[str]) -> str:
    """Join words into a command to paste. cmd knows only double quotes, so Windows gets them where they are safe."""
    return " ".join(
        f'"{word}"' if os.name == "nt" and quoted != word and not _EXPANDED.search(word) else quoted
        for word in words
        for quoted in [shlex.quote(word)]
    )
