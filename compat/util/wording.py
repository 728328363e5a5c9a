"""The pieces of English that messages share: plurals, lists, ranges, sizes and suggestions."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterable

from packaging.version import Version


def plural(number: int, noun: str) -> str:
    """Count a regular noun: `1 cell`, `1,200 cells`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def and_more(number: int, noun: str | None = None) -> str:
    """Say how many items were left out: `and 7 more`, `and 1 more test`."""
    return f"and {plural(number, f'more {noun}')}" if noun else f"and {number:,} more"


def first_few(items: Iterable[object], most: int = 3) -> str:
    """List the first distinct items and count the rest: `a, b, c and 7 more`."""
    words = list(dict.fromkeys(map(str, items)))
    shown = ", ".join(words[:most])
    return shown if len(words) <= most else f"{shown} {and_more(len(words) - most)}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """List items as a sentence would: `a, b and c`, or `a, b and 7 more` when there are over `most`."""
    words = list(map(str, items))
    if len(words) > most:
        return first_few(words, most - 1)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spans(chosen: Collection[Version], among: Iterable[Version]) -> str:
    """Format versions as ranges, such as `2.1.0 to 2.9.1, 2.13.0`.

    A range covers neighbours in `among` that are all chosen.
    """
    words = []
    for inside, group in itertools.groupby(sorted({*among, *chosen}), key=chosen.__contains__):
        if inside:
            run = list(map(str, group))
            words += run if len(run) < 3 else [f"{run[0]} to {run[-1]}"]
    return ", ".join(words)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Write a sentence that offers the closest choice, or else lists them."""
    known = sorted(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def format_size(number: float) -> str:
    """Format a number of bytes, such as `12 MB`."""
    for unit in ("B", "KB", "MB"):
        if number < 1024:
            return f"{number:.0f} {unit}"
        number /= 1024
    return f"{number:.1f} GB"


def format_duration(seconds: float) -> str:
    """Format seconds, such as `45s` or `3m05s`."""
    return f"{seconds:.0f}s" if seconds < 120 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"


def parse_size(text: str) -> int:
    """Read a number of bytes from `500MB`, `20 GB` and the like."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?", text.strip().lower())
    if not match:
        raise ValueError(f"'{text}' is not a size. Write it like 500MB or 20GB.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
