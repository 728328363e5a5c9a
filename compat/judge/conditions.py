"""Finds the simplest condition that is true of every failing cell and of no passing one."""

import functools
import itertools
import operator
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from compat.evidence.results import CellResult
from compat.judge.clauses import Clause, dimensions
from compat.model.axes import FIXED_AXES

Term = tuple[Clause, ...]
"""Clauses that all hold."""
_MOST_FIRST_TERMS = 12
_MOST_FOR_TRIPLES = 40
_MOST_FITS = 100
_MOST_ALIKE = 4


@dataclass(frozen=True)
class Condition:
    """Clauses joined by `and` and `or`, such as `python<3.12 and os=linux`."""

    terms: tuple[Term, ...]
    """One of them holds. A single empty term is true of every cell."""

    @property
    def clauses(self) -> list[Clause]:
        return [clause for term in self.terms for clause in term]

    @property
    def cost(self) -> tuple[int, int, int]:
        """A sort key by which simpler conditions come first."""
        return self.size, len(self.terms), sum(clause.penalty for clause in self.clauses) + len(self.clauses)

    @property
    def size(self) -> int:
        """How many bounds and values it names."""
        return sum(clause.size for clause in self.clauses)

    @property
    def on_axes(self) -> bool:
        return all(clause.on_axis for clause in self.clauses)

    def __str__(self) -> str:
        terms = [" and ".join(clause.text for clause in term) for term in self.terms]
        if len(terms) == 1:
            return terms[0] or "always"
        return " or ".join(f"({text})" if " and " in text else text for text in terms)


class ConditionFinder:
    """Finds conditions over one set of cells."""

    def __init__(self, cells: Sequence[CellResult]) -> None:
        self._bits = {cell.id: 1 << position for position, cell in enumerate(cells)}
        self._dimensions = dimensions(cells)
        self._found: dict[tuple[int, int], tuple[Condition, ...]] = {}

    def separate(
        self, failing: Collection[str], passing: Collection[str], suspects: Collection[str] = ()
    ) -> tuple[Condition, ...]:
        """Find the simplest condition that separates the cells, followed by those that fit equally well.

        Among equals, one on the suspected packages or axes comes first. Empty if none is simple.
        """
        key = self._mask(failing), self._mask(passing)
        if key not in self._found:
            self._found[key] = self._search(*key)
        if not (found := self._found[key]):
            return found
        equals = (fit for fit in found if fit.size <= found[0].size)
        first = max(
            equals, key=lambda fit: len({clause.name for clause in fit.clauses}.intersection(suspects))
        )
        return (first, *(fit for fit in found if fit is not first))

    def _mask(self, ids: Collection[str]) -> int:
        return sum(self._bits[cell_id] for cell_id in ids)

    def _search(self, failing: int, passing: int) -> tuple[Condition, ...]:
        if not passing:
            return (Condition(((),)),)
        fits = [Condition((term,)) for term in self._conjunctions(failing, passing, failing | passing)]
        if not any(fit.size == 1 for fit in fits):
            fits += self._disjunctions(failing, passing)
        fits.sort(key=lambda fit: fit.cost)
        distinct: dict[Hashable, Condition] = {}
        for fit in fits:  # `dep<2` and `dep=lowest` are one condition if they hold for the same cells
            distinct.setdefault(frozenset(_meaning(term, failing | passing) for term in fit.terms), fit)
        ranked = list(distinct.values())
        ties = [fit for fit in ranked if fit.size <= ranked[0].size]
        # A condition on a package that merely follows the axes must not hide one on the axes themselves.
        on_axes = [] if any(fit.on_axes for fit in ties) else [fit for fit in ranked if fit.on_axes][:1]
        return (*ties[:1], *on_axes, *ties[1:])

    def _conjunctions(self, failing: int, passing: int, among: int) -> Iterator[Term]:
        """Yield the terms that separate the cells and have no redundant clause."""
        offered = (c for dimension in self._dimensions for c in dimension.covering(failing, among))
        # Clauses, by the passing cells that they wrongly match.
        by_mismatch: dict[int, list[Clause]] = {}
        for clause in sorted(offered, key=lambda clause: _cost((clause,))):
            by_mismatch.setdefault(clause.cells & passing, []).append(clause)
        by_mismatch.pop(passing, None)
        yield from ((clause,) for clause in by_mismatch.pop(0, ()))
        groups: list[tuple[int, ...]] = [
            (a, b) for a, b in itertools.combinations(by_mismatch, 2) if not a & b
        ]
        on_axes = [mismatch for mismatch, clauses in by_mismatch.items() if any(c.on_axis for c in clauses)][
            :_MOST_FOR_TRIPLES
        ]
        groups += [
            (a, b, c)
            for a, b, c in itertools.combinations(on_axes, 3)
            if not a & b & c and a & b and a & c and b & c
        ]
        groups.sort(key=lambda mismatches: _cost(tuple(by_mismatch[mismatch][0] for mismatch in mismatches)))
        for mismatches in groups[:_MOST_FITS]:
            for term in itertools.product(*(by_mismatch[mismatch][:_MOST_ALIKE] for mismatch in mismatches)):
                yield tuple(sorted(term, key=_position))

    def _disjunctions(self, failing: int, passing: int) -> Iterator[Condition]:
        """Yield the conditions of two terms, on the axes alone, that separate the cells.

        One that is longer than the list of failing cells explains nothing, and is left out.
        """
        for first in self._first_terms(failing, passing):
            rest = failing & ~_cells(first)
            for second in self._conjunctions(rest, passing, failing | passing) if rest else ():
                fit = Condition((first, second))
                if fit.on_axes and fit.size <= min(4, failing.bit_count()) and failing & ~_cells(second):
                    yield fit

    def _first_terms(self, failing: int, passing: int) -> list[Term]:
        """List terms that hold for no passing cell and for at least half of the failing ones."""

        def large(terms: Iterable[Term]) -> list[Term]:
            """Keep the cheapest term for each set of cells and axes, those that cover most failing cells first."""
            kept: dict[Hashable, Term] = {}
            for term in sorted(terms, key=_cost):
                if 2 * (_cells(term) & failing).bit_count() >= failing.bit_count():
                    kept.setdefault((_cells(term) & (failing | passing), *(c.name for c in term)), term)
            return sorted(kept.values(), key=lambda term: -(_cells(term) & failing).bit_count())

        singles = large((c,) for f in self._dimensions if f.on_axis for c in f.simple(failing | passing))
        too_wide = [term[0] for term in singles if term[0].cells & passing]
        pairs = large(
            pair
            for pair in itertools.combinations(sorted(too_wide, key=_position), 2)
            if not _cells(pair) & passing
        )
        exact = [term for term in singles if not term[0].cells & passing]
        return exact[:_MOST_FIRST_TERMS] + pairs[:_MOST_FIRST_TERMS]


def _meaning(term: Term, among: int) -> Hashable:
    """Return, for each axis or package in the term, the cells that it matches."""
    return frozenset((one.name, among & _cells(tuple(c for c in term if c.name == one.name))) for one in term)


def _position(clause: Clause) -> tuple[int, str]:
    """Return a sort key that orders clauses as the axes are in a cell's id."""
    return (*FIXED_AXES, clause.name).index(clause.name), clause.name


def _cost(term: Term) -> tuple[int, int, int]:
    return Condition((term,)).cost


def _cells(term: Term) -> int:
    return functools.reduce(operator.and_, (clause.cells for clause in term))
