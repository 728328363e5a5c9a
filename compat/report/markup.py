"""Other people's text in Markdown, where it has to stay text."""

import re
from collections.abc import Iterable, Sequence

from compat.util import text


def prose(value: str, longest: int = 500) -> str:
    """One line that makes no markup and no link, and notifies nobody."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text.one_line(value, longest))
    return re.sub(r"@|#(?=\d)|:(?=//|\w+:)|(?<=www)\.", "\\g<0>&#8203;", escaped)


def code(value: str, longest: int = 300) -> str:
    line = text.one_line(value, longest) or " "
    ticks, gap = _longer_run(line, 1), " " * ("`" in line)
    return f"{ticks}{gap}{line}{gap}{ticks}"


def block(value: str) -> str:
    fence = _longer_run(plain := text.plain(value), 3)
    return f"{fence}text\n{plain}\n{fence}"


def row(cells: Iterable[str]) -> str:
    """A bar ends a column even inside code."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"


def heading(titles: Sequence[str]) -> str:
    return f"{row(titles)}\n{row(['---'] * len(titles))}"


def _longer_run(value: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", value))])
