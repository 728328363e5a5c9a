"""Resolves a base and a subject in one cell: one lock for both, or else two that differ as little as they can."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeVar

from compat.index.client import Index
from compat.locks.request import Request, Unresolvable
from compat.locks.resolver import lock_for
from compat.model.locks import Lock

T = TypeVar("T")


def closest_locks(index: Index, base: Request, subject: Request) -> tuple[Lock, Lock]:
    """Return the locks of the base and the subject.

    Raises `Unresolvable` when a side has no lock even by itself.
    """
    needs = sorted(set(_needs(base)) - set(_needs(subject)))

    def with_needs(taken: Sequence[str]) -> Lock:
        return lock_for(index, dataclasses.replace(subject, requirements=(*subject.requirements, *taken)))

    taken, shared = _as_many_as_resolve(with_needs, needs)
    return shared if taken == needs else _nearest(index, base, shared), shared


def _needs(request: Request) -> list[str]:
    """List the requirements of the request's subject, with the markers already applied."""
    return [
        f"{need.name}[{','.join(sorted(need.extras))}]"
        + (f" @ {need.url}" if need.url else str(need.specifier))
        for need in request.projects[0].requirements(request.target)
    ]


def _nearest(index: Index, request: Request, other: Lock) -> Lock:
    """Resolve the request as close to another lock as it allows.

    Each package has the other lock's version if it can, or else the cell's value, or else any.
    """

    def pinned(pins: Sequence[tuple[str, str]]) -> Lock:
        return lock_for(index, dataclasses.replace(request, pins=dict(pins)))

    admitted = [
        (name, version)
        for name, version in other.versions.items()
        if request.admitted(name).contains(version, prereleases=True)
    ]
    same, _ = _as_many_as_resolve(pinned, admitted)
    rest = [pin for pin in request.pins.items() if pin[0] not in dict(same)]
    return _as_many_as_resolve(lambda pins: pinned([*same, *pins]), rest)[1]


def _as_many_as_resolve(resolve: Callable[[Sequence[T]], Lock], constraints: list[T]) -> tuple[list[T], Lock]:
    """Keep as many of the constraints as resolve together, and return them with their lock.

    Halving finds a few bad ones among many.
    """
    kept: list[T] = []
    lock, pending = None, [constraints]
    while pending:
        part = pending.pop()
        with contextlib.suppress(Unresolvable):
            lock = resolve([*kept, *part])
            kept += part
            continue
        if len(part) > 1:
            pending += [part[len(part) // 2 :], part[: len(part) // 2]]
    return kept, lock or resolve([])
