"""Lays cells out in two dimensions, however many axes there are."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from compat.evidence.results import CellResult

Key = tuple[str, ...]
_MOST_COLUMNS = 40
_NONE = "-"


@dataclass(frozen=True, kw_only=True)
class Pivot:
    row_axes: Key
    column_axes: Key
    rows: tuple[Key, ...]
    columns: tuple[Key, ...]
    cells: dict[tuple[Key, Key], CellResult]


def axis_values(cells: Sequence[CellResult]) -> dict[str, list[str]]:
    """List the values of each axis on which the cells differ, in the order of the matrix."""
    axes = dict.fromkeys(axis for cell in cells for axis in cell.axes)
    found = {axis: list(dict.fromkeys(value(cell, axis) for cell in cells)) for axis in axes}
    return {axis: values for axis, values in found.items() if len(values) > 1}


def value(cell: CellResult, axis: str) -> str:
    return cell.axes.get(axis, _NONE)


def pivot(cells: Sequence[CellResult]) -> Pivot:
    """Arrange the cells in rows and columns. The last axes become columns, as many of them as fit."""
    values = axis_values(cells)
    axes = tuple(values)

    def key(cell: CellResult, chosen: Key) -> Key:
        return tuple(value(cell, axis) for axis in chosen)

    def keys(chosen: Key) -> tuple[Key, ...]:
        def order(found: Key) -> list[int]:
            return [values[axis].index(one) for axis, one in zip(chosen, found, strict=True)]

        return tuple(sorted({key(cell, chosen) for cell in cells}, key=order))

    split = next(
        (n for n in range(1, len(axes)) if len(keys(axes[n:])) <= _MOST_COLUMNS), max(0, len(axes) - 1)
    )
    down, across = axes[:split], axes[split:]
    return Pivot(
        row_axes=down,
        column_axes=across,
        rows=keys(down),
        columns=keys(across),
        cells={(key(cell, down), key(cell, across)): cell for cell in cells},
    )


def spans(keys: Sequence[Key], level: int) -> dict[int, int]:
    """Map the start of each heading at this level to the number of rows or columns that it spans."""
    groups = (list(group) for _, group in itertools.groupby(range(len(keys)), lambda n: keys[n][: level + 1]))
    return {group[0]: len(group) for group in groups}
