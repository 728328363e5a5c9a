"""Combines axis values into cells, with GitHub Actions' meaning of `exclude` and `include`."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from compat.evidence.plans import Cell
from compat.model import selectors
from compat.model.axes import FIXED_AXES, NO_EXTRAS, is_location, without_credentials
from compat.util.errors import UsageError
from compat.util.files import digest
from compat.util.wording import plural

MOST_CELLS = 10_000
Values = dict[str, str]
_OPERATORS = {">=": "ge", "<=": "le", "==": "eq", "!=": "ne", "~=": "like", ">": "gt", "<": "lt", "*": "x"}


def check_size(axes: Mapping[str, Sequence[str]]) -> None:
    if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise UsageError(
            f"The matrix has {plural(count, 'cell')}; the limit is {MOST_CELLS:,}. Split it into profiles."
        )


def product(axes: Mapping[str, Sequence[str]], exclude: Sequence[Values]) -> list[Values]:
    """List every combination of the axes' values that no entry of `exclude` matches."""
    check_size(axes)
    combinations = (dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*axes.values()))
    return [cell for cell in combinations if not any(selectors.matches(entry, cell) for entry in exclude)]


def with_includes(originals: Sequence[Values], include: Sequence[Values]) -> list[Values]:
    """Apply the entries of `include`.

    An entry extends every original cell of which it changes no original value, or else is a new cell.
    """
    extended, added = [dict(cell) for cell in originals], []
    for entry in include:
        fitting = [
            cell
            for cell, original in zip(extended, originals, strict=True)
            if all(original.get(axis, value) == value for axis, value in entry.items())
        ]
        for cell in fitting:
            cell.update(entry)
        if not fitting:
            added.append(dict(entry))
    return extended + added


def as_cell(chosen: Values) -> Cell:
    """Make the cell, and its id, for one value of each axis."""
    order = [axis for axis in FIXED_AXES if axis in chosen] + sorted(chosen.keys() - set(FIXED_AXES))
    axes = {axis: without_credentials(chosen[axis]) for axis in order}
    parts = [f"py{axes['python']}", axes["os"], *([axes["backend"]] if "backend" in axes else [])]
    named = [axis for axis in order[len(parts) :] if (axis, axes[axis]) != ("extras", NO_EXTRAS)]
    identity = "-".join(parts + [f"{axis}@{_in_id(axes[axis])}" for axis in named])
    return Cell(id=identity, axes=axes, python=axes["python"], os=axes["os"], backend=axes.get("backend"))


def _in_id(value: str) -> str:
    """Spell an axis value so that it is safe in a shell and as a file name."""
    if is_location(value):
        name = re.sub(r"[^\w.]+", "_", value.rstrip("/\\").rpartition("/")[2], flags=re.ASCII).strip("._")
        return f"{name[:24]}_{digest(value)[:6]}"
    spelled = re.sub(r"[<>=!~]=|[<>*]", lambda found: _OPERATORS[found[0]], value)
    return re.sub(r"[^\w.+-]", "_", spelled, flags=re.ASCII)
