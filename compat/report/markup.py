"""Writes Markdown in which text from users, packages and tests stays plain text."""

import re
from collections.abc import Iterable, Sequence

from compat.util import text


def prose(value: str, longest: int = 500) -> str:
    """Escape text as one line that makes no markup and no link, and notifies nobody."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text.one_line(value, longest))
    return re.sub(r"@|#(?=\d)|:(?=//|\w+:)|(?<=www)\.", "\\g<0>&#8203;", escaped)


def code(value: str, longest: int = 300) -> str:
    """Write text as inline code, on one line."""
    line = text.one_line(value, longest) or " "
    ticks, gap = _longer_run(line, 1), " " if "`" in line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def block(value: str) -> str:
    """Write text as a fenced code block."""
    fence = _longer_run(plain := text.plain(value), 3)
    return f"{fence}text\n{plain}\n{fence}"


def row(cells: Iterable[str]) -> str:
    """Write a table row. Bars are escaped, since one ends a column even inside code."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"


def heading(titles: Sequence[str]) -> str:
    """Write a table's header row and the rule below it."""
    return f"{row(titles)}\n{row(['---'] * len(titles))}"


def truncation_note(left_out: int) -> str:
    """Say how many items were cut to keep within a size limit. Empty when none was."""
    if not left_out:
        return ""
    return f"_{left_out:,} more did not fit here. The HTML and JSON reports have all of them._"


def _longer_run(value: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", value))])
