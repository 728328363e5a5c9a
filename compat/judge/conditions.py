"""The simplest condition that is true of every failing cell and of no passing one."""

import functools
import itertools
import operator
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from compat.evidence.results import CellResult
from compat.judge.clauses import Clause, features
from compat.model.axes import FIXED_AXES

Term = tuple[Clause, ...]
"""Clauses that all hold."""
_MOST_FIRST_TERMS = 12
_MOST_FOR_TRIPLES = 40
_MOST_FITS = 100
_MOST_ALIKE = 4


@dataclass(frozen=True)
class Condition:
    terms: tuple[Term, ...]
    """One of them holds. A single empty term is true of every cell."""

    @property
    def clauses(self) -> list[Clause]:
        return [clause for term in self.terms for clause in term]

    @property
    def cost(self) -> tuple[int, int, int]:
        """Lower is simpler."""
        return self.size, len(self.terms), sum(clause.oddity for clause in self.clauses) + len(self.clauses)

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
        self._features = features(cells)
        self._found: dict[tuple[int, int], tuple[Condition, ...]] = {}

    def separate(self, failing: Collection[str], passing: Collection[str]) -> tuple[Condition, ...]:
        """The simplest condition, then those that the data cannot tell from it. Empty if none is simple."""
        key = self._mask(failing), self._mask(passing)
        if key not in self._found:
            self._found[key] = self._search(*key)
        return self._found[key]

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
        # A package that the axes only drag along does not hide the axes themselves.
        on_axes = [fit for fit in ranked if fit.on_axes][: not any(fit.on_axes for fit in ties)]
        return (*ties[:1], *on_axes, *ties[1:])

    def _conjunctions(self, failing: int, passing: int, among: int) -> Iterator[Term]:
        """Those with no clause to spare."""
        offered = (c for feature in self._features for c in feature.covering(failing, among))
        by_leak: dict[int, list[Clause]] = {}
        for clause in sorted(offered, key=lambda clause: _cost((clause,))):
            by_leak.setdefault(clause.cells & passing, []).append(clause)
        by_leak.pop(passing, None)
        yield from ((clause,) for clause in by_leak.pop(0, ()))
        groups: list[tuple[int, ...]] = [(a, b) for a, b in itertools.combinations(by_leak, 2) if not a & b]
        on_axes = [leak for leak, clauses in by_leak.items() if any(c.on_axis for c in clauses)][
            :_MOST_FOR_TRIPLES
        ]
        groups += [
            (a, b, c)
            for a, b, c in itertools.combinations(on_axes, 3)
            if not a & b & c and a & b and a & c and b & c
        ]
        groups.sort(key=lambda leaks: _cost(tuple(by_leak[leak][0] for leak in leaks)))
        for leaks in groups[:_MOST_FITS]:
            for term in itertools.product(*(by_leak[leak][:_MOST_ALIKE] for leak in leaks)):
                yield tuple(sorted(term, key=_position))

    def _disjunctions(self, failing: int, passing: int) -> Iterator[Condition]:
        """Two terms, on the axes alone. One that is longer than the list of failing cells explains nothing."""
        for first in self._first_terms(failing, passing):
            rest = failing & ~_cells(first)
            for second in self._conjunctions(rest, passing, failing | passing) if rest else ():
                fit = Condition((first, second))
                if fit.on_axes and fit.size <= min(4, failing.bit_count()) and failing & ~_cells(second):
                    yield fit

    def _first_terms(self, failing: int, passing: int) -> list[Term]:
        """Terms that hold for no passing cell and for at least half of the failing ones."""

        def large(terms: Iterable[Term]) -> list[Term]:
            """The cheapest for each set of cells and axes, largest first."""
            kept: dict[Hashable, Term] = {}
            for term in sorted(terms, key=_cost):
                if 2 * (_cells(term) & failing).bit_count() >= failing.bit_count():
                    kept.setdefault((_cells(term) & (failing | passing), *(c.name for c in term)), term)
            return sorted(kept.values(), key=lambda term: -(_cells(term) & failing).bit_count())

        singles = large((c,) for f in self._features if f.on_axis for c in f.simple(failing | passing))
        leaking = [term[0] for term in singles if term[0].cells & passing]
        pairs = large(
            pair
            for pair in itertools.combinations(sorted(leaking, key=_position), 2)
            if not _cells(pair) & passing
        )
        clean = [term for term in singles if not term[0].cells & passing]
        return clean[:_MOST_FIRST_TERMS] + pairs[:_MOST_FIRST_TERMS]


def _meaning(term: Term, among: int) -> Hashable:
    """For each axis or package, the cells that the term lets through."""
    return frozenset((one.name, among & _cells(tuple(c for c in term if c.name == one.name))) for one in term)


def _position(clause: Clause) -> tuple[int, str]:
    """As in a cell's id."""
    return (*FIXED_AXES, clause.name).index(clause.name), clause.name


def _cost(term: Term) -> tuple[int, int, int]:
    return Condition((term,)).cost


def _cells(term: Term) -> int:
    return functools.reduce(operator.and_, (clause.cells for clause in term))
