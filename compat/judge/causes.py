"""Groups the failures of all cells by cause, and finds the condition under which each happens."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from compat.evidence.findings import Finding
from compat.evidence.results import CellResult
from compat.judge import signatures
from compat.judge.classes import CLASSES, Class, Classified
from compat.judge.conditions import Condition, ConditionFinder
from compat.judge.outcomes import Outcomes, Place
from compat.judge.predictions import predicting, suspects
from compat.model.locks import VersionChange
from compat.util.files import digest


@dataclass(frozen=True, kw_only=True)
class Cause:
    """A group of failures with one signature, over all cells."""

    id: str
    """Short, and the same in every run that has the cause."""
    signature: str
    failures: tuple[Classified, ...]
    """The most pressing class first."""
    passing: tuple[str, ...]
    """The cells in which it could have happened, and did not."""
    inconclusive: int
    """How many cells that ran say nothing about it: its tests were skipped there, or failed otherwise."""
    conditions: tuple[Condition, ...]
    """The simplest, then those that fit as well. None for a flaky test, or when nothing simple fits."""
    findings: tuple[Finding, ...]
    """The findings of the static check that predict it."""

    @property
    def label(self) -> Class:
        return self.failures[0].label

    @property
    def known(self) -> str | None:
        return self.failures[0].failure.known

    @functools.cached_property
    def cells(self) -> tuple[CellResult, ...]:
        return tuple({one.cell.id: one.cell for one in self.failures}.values())

    @functools.cached_property
    def places(self) -> tuple[Place, ...]:
        return tuple(dict.fromkeys(one.place for one in self.failures))

    @functools.cached_property
    def classes(self) -> Counter[Class]:
        return Counter(one.label for one in self.failures)

    @functools.cached_property
    def example(self) -> Classified:
        """The failure to show: of the most pressing class, and with a traceback if any has one."""
        return min(self.failures, key=lambda one: (one.label != self.label, not one.failure.detail))

    @functools.cached_property
    def moved(self) -> tuple[VersionChange, ...]:
        """The versions that changed since the base in every cell where this is new or drift, or else in any of them."""
        moved = {one.moved for one in self.failures if one.label in ("new", "drift")}
        everything = sorted({move for moves in moved for move in moves}, key=str)
        shared = [move for move in everything if all(move.name in (m.name for m in ms) for ms in moved)]
        named = {clause.name for condition in self.conditions[:1] for clause in condition.clauses}
        return tuple(
            sorted(shared or everything, key=lambda m: (m.name not in named, m.name not in self.signature))
        )


def find_causes(
    failures: Sequence[Classified], cells: Sequence[Outcomes], findings: Sequence[Finding]
) -> list[Cause]:
    """Group the failures into causes, the most pressing first."""
    if not failures:
        return []
    finder = ConditionFinder([one.cell for one in cells])
    causes = [_cause(key, group, cells, finder, findings) for key, group in _groups(failures)]
    return sorted(
        causes, key=lambda c: (CLASSES.index(c.label), -len(c.cells), -len(c.failures), c.signature)
    )


def _groups(failures: Sequence[Classified]) -> Iterator[tuple[tuple[object, ...], list[Classified]]]:
    """Group failures by signature.

    A known fault is one cause, whatever it raises. Flaky failures stay apart from the others.
    """
    symbols = _symbols_by_place(failures)
    groups: dict[tuple[str | None, str, bool, bool], list[Classified]] = {}
    for one in failures:
        failure, text = one.failure, one.signature
        if text == signatures.NAMELESS_SYMBOL and len(symbols.get(one.place, ())) == 1:
            (text,) = symbols[one.place]
        kind = ("", False, False) if failure.known else (text, failure.flaky, failure.infrastructure)
        groups.setdefault((failure.known, *kind), []).append(one)
    for key, group in groups.items():
        parts = _split_by_failing_cells(group) if key[1] and signatures.is_vague(key[1]) else [group]
        yield from (((*key, len(parts) > 1 and min(str(one.place) for one in part)), part) for part in parts)


def _symbols_by_place(failures: Iterable[Classified]) -> dict[Place, set[str]]:
    found: dict[Place, set[str]] = {}
    for one in failures:
        if one.signature.startswith(f"{signatures.NAMELESS_SYMBOL}: "):
            found.setdefault(one.place, set()).add(one.signature)
    return found


def _split_by_failing_cells(group: Sequence[Classified]) -> list[list[Classified]]:
    """Split a vague signature's failures, keeping test functions together only if they fail in the same cells."""
    functions: dict[tuple[str, str], list[Classified]] = {}
    for one in group:
        functions.setdefault((one.place.stage, str(one.place).partition("[")[0]), []).append(one)
    parts: dict[frozenset[tuple[str, Class]], list[Classified]] = {}
    for failures in functions.values():
        parts.setdefault(frozenset((one.cell.id, one.label) for one in failures), []).extend(failures)
    return list(parts.values())


def _cause(
    key: tuple[object, ...],
    group: Sequence[Classified],
    cells: Sequence[Outcomes],
    finder: ConditionFinder,
    findings: Sequence[Finding],
) -> Cause:
    failing, places = {one.cell.id for one in group}, {one.place for one in group}
    others = [one for one in cells if one.cell.id not in failing]
    passed = [one.cell for one in others if any(one.outcome(place) == "passed" for place in places)]
    passing, predicted = [cell.id for cell in passed], predicting(findings, group)
    suspected = suspects(findings, predicted, list({one.cell.id: one.cell for one in group}.values()), passed)
    flaky = group[0].failure.flaky and not group[0].failure.known
    return Cause(
        id=digest(key)[:6],
        signature=str(key[1]) or Counter(one.signature for one in group).most_common(1)[0][0],
        failures=tuple(sorted(group, key=lambda one: CLASSES.index(one.label))),
        passing=tuple(passing),
        inconclusive=len({one.cell.id for one in others if one.cell.stages}.difference(passing)),
        conditions=() if flaky else finder.separate(failing, passing, suspected),
        findings=tuple(predicted),
    )
