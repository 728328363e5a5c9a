"""Splits cells among the jobs of any CI."""

import re
from collections.abc import Sequence
from typing import TypeVar

from compat.errors import UsageError
from compat.evidence.plans import Cell

C = TypeVar("C", bound=Cell)


def parse(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {text}: write it like 2/4, counting from 1.")
    return int(match[1]), int(match[2])


def by_id(cells: Sequence[C], shard: tuple[int, int] | None) -> list[C]:
    """Depends on the ids alone, so that jobs agree without a plan."""
    if shard is None:
        return list(cells)
    mine = set(sorted(cell.id for cell in cells)[shard[0] - 1 :: shard[1]])
    return [cell for cell in cells if cell.id in mine]
