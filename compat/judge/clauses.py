"""Builds the clauses of a condition, such as `torch>=2.6`, each with the cells for which it is true.

A set of cells is an integer, with one bit for each cell.
"""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from compat.evidence.results import CellResult

_MOST_LISTED = 3
_PLAIN_VIEWS = ("version", "axis")


@dataclass(frozen=True, kw_only=True)
class Clause:
    """One comparison on an axis or a package, such as `torch>=2.6` or `os=linux`."""

    name: str
    """The axis or the package."""
    text: str
    cells: int
    size: int
    """How many bounds or values it names."""
    penalty: int
    """Orders clauses of one size: a tight bound before a single release, an axis before another package."""
    on_axis: bool
    boundary: tuple[str, str] | None
    """For a bound: the nearest version that was seen inside it, and the nearest outside."""


@dataclass(kw_only=True)
class Dimension:
    """One way to tell cells apart: by versions, which have an order, or by labels, which have none."""

    name: str
    on_axis: bool
    penalty: int
    versions: dict[Version, int] = field(default_factory=lambda: defaultdict(int))
    labels: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    def covering(self, cells: int, among: int) -> Iterator[Clause]:
        """Yield the clauses that are true of all `cells`. Only values that occur in `among` count."""
        if not cells & ~sum(self.versions.values()):
            yield from self._ranges(cells, among)
        if not cells & ~sum(self.labels.values()):
            inside = [label for label, having in self.labels.items() if having & cells]
            outside = [
                label for label, having in self.labels.items() if having & among and not having & cells
            ]
            if len(inside) <= _MOST_LISTED:
                yield self._one_of(inside)
            yield from map(self._other_than, outside)

    def simple(self, among: int) -> Iterator[Clause]:
        """Yield every clause that names one bound or value."""
        seen = self._seen(among)
        for position in range(1, len(seen)):
            yield self._below(seen, position)
            yield self._from(seen, position)
        yield from map(self._only, seen[1:-1])
        yield from map(self._without, seen[1:-1])
        for label in (label for label, having in self.labels.items() if having & among):
            yield self._one_of([label])
            yield self._other_than(label)

    def _seen(self, among: int) -> list[Version]:
        return sorted(version for version, having in self.versions.items() if having & among)

    def _ranges(self, cells: int, among: int) -> Iterator[Clause]:
        seen = self._seen(among)
        inside = [position for position, version in enumerate(seen) if self.versions[version] & cells]
        low = self._from(seen, inside[0]) if inside[0] else None
        high = self._below(seen, inside[-1] + 1) if inside[-1] + 1 < len(seen) else None
        yield from filter(None, (low, high))
        loose = [self._from(seen, position) for position in range(1, inside[0])]
        loose += [self._below(seen, position) for position in range(inside[-1] + 2, len(seen))]
        yield from (dataclasses.replace(clause, penalty=clause.penalty + 2) for clause in loose)
        if low and high and len(inside) == 1:
            yield self._only(seen[inside[0]])
        elif low and high:
            yield self._clause(f"{low.text},<{seen[inside[-1] + 1]}", low.cells & high.cells, size=2)
        yield from (self._without(version) for version in seen[1:-1] if not self.versions[version] & cells)

    def _below(self, seen: Sequence[Version], position: int) -> Clause:
        cells = sum(having for version, having in self.versions.items() if version < seen[position])
        boundary = str(seen[position - 1]), str(seen[position])
        return self._clause(f"{self.name}<{seen[position]}", cells, boundary=boundary)

    def _from(self, seen: Sequence[Version], position: int) -> Clause:
        cells = sum(having for version, having in self.versions.items() if version >= seen[position])
        boundary = str(seen[position]), str(seen[position - 1])
        return self._clause(f"{self.name}>={seen[position]}", cells, boundary=boundary)

    def _only(self, version: Version) -> Clause:
        return self._clause(f"{self.name}=={version}", self.versions[version], penalty=1)

    def _without(self, version: Version) -> Clause:
        others = sum(self.versions.values()) - self.versions[version]
        return self._clause(f"{self.name}!={version}", others, penalty=3)

    def _one_of(self, labels: Sequence[str]) -> Clause:
        text = f"{self.name}={labels[0]}" if len(labels) == 1 else f"{self.name} in ({', '.join(labels)})"
        return self._clause(text, sum(self.labels[label] for label in labels), size=len(labels))

    def _other_than(self, label: str) -> Clause:
        return self._clause(
            f"{self.name}!={label}", sum(self.labels.values()) - self.labels[label], penalty=1
        )

    def _clause(
        self,
        text: str,
        cells: int,
        *,
        size: int = 1,
        penalty: int = 0,
        boundary: tuple[str, str] | None = None,
    ) -> Clause:
        return Clause(
            name=self.name,
            text=text,
            cells=cells,
            size=size,
            penalty=self.penalty + penalty,
            on_axis=self.on_axis,
            boundary=boundary,
        )


def dimensions(cells: Sequence[CellResult]) -> list[Dimension]:
    """List the dimensions in which the cells differ, the axes first."""
    axes = {axis for cell in cells for axis in (*cell.axes, *cell.dependency_names)}
    packages = sorted({name for cell in cells for name in cell.packages})
    found: dict[tuple[str, str], Dimension] = {}
    for position, cell in enumerate(cells):
        for name, view, value in _facts(cell, packages):
            if (name, view) not in found:
                penalty = (0 if view in _PLAIN_VIEWS else 3) + (0 if name in axes else 6)
                found[name, view] = Dimension(name=name, on_axis=name in axes, penalty=penalty)
            if isinstance(value, Version):
                found[name, view].versions[value] |= 1 << position
            else:
                found[name, view].labels[value] |= 1 << position
    varying = [
        dimension for dimension in found.values() if len(dimension.versions) + len(dimension.labels) > 1
    ]
    return sorted(varying, key=lambda dimension: dimension.penalty)


def _facts(cell: CellResult, packages: Sequence[str]) -> Iterator[tuple[str, str, Version | str]]:
    """Yield the name, view and value of each property of the cell.

    A name has several views: `torch>=2.6`, `torch=lowest`, `torch=absent`.
    """
    yield "python", "version", _version(cell.python.removesuffix("t"))
    yield "python", "build", "free-threaded" if cell.python.endswith("t") else "with-gil"
    yield "os", "axis", cell.os
    with contextlib.suppress(ValueError):
        yield "os", "system", f"{cell.target.platform.system}*"
        yield "os", "machine", f"*-{cell.target.platform.machine}"
    yield "backend", "axis", cell.backend or "none"
    prefix = cell.torch_backend.accelerator.version_prefix if cell.torch_backend else None
    yield "backend", "family", f"{prefix}*" if prefix else cell.backend or "none"
    yield "extras", "axis", cell.axes.get("extras", "none")
    if cell.device:
        yield "device", "axis", cell.device
    for name, pin in cell.pins.items():
        yield name, "pin", pin
    for name, version in cell.packages.items():
        public, _, local = version.partition("+")
        yield name, "version", _version(public)
        yield name, "build", f"*+{local}" if local else "plain"
    for name in packages if cell.packages else ():
        yield name, "presence", "installed" if name in cell.packages else "absent"


def _version(text: str) -> Version | str:
    try:
        return Version(text)
    except InvalidVersion:
        return text
