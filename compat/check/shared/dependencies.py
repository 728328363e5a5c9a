"""Walks the dependencies of dependencies."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from compat.model.metadata import Dependency
from compat.util.threads import thread_map

_WORKERS = 8


def dependency_levels(
    roots: Iterable[Dependency],
    requirements_of: Callable[[Dependency], list[Dependency]],
    identity: Callable[[Dependency], Hashable],
) -> Iterator[dict[Dependency, str]]:
    """Yield the roots, then what they require, and so on, each with the name of the root that it comes through.

    A dependency is left out when an earlier level had one of the same `identity`. A level is read only
    when it is asked for.
    """
    level = {root: root.name for root in roots}
    seen: set[Hashable] = set()
    while level:
        yield level
        seen.update(map(identity, level))
        required = thread_map(requirements_of, level, _WORKERS)
        level = {
            dependency: root
            for root, group in zip(level.values(), required, strict=True)
            for dependency in group
            if identity(dependency) not in seen
        }
