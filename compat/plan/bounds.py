"""Finds the lowest and the latest release of each matrix dependency that any source offers now."""

from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.evidence.plans import Cell
from compat.evidence.release import Bound, Dist
from compat.index.client import Index
from compat.locks import backends, ends, pins
from compat.locks.request import Project, Request, Unresolvable
from compat.locks.resolver import index_for
from compat.model.files import best_wheel
from compat.model.metadata import parse_metadata
from compat.util.errors import Cancelled, InconclusiveError, IndexFailure
from compat.util.redaction import redact
from compat.util.threads import thread_map

_WORKERS = 4


def find(index: Index, dist: Dist, cells: Sequence[Cell]) -> list[Bound]:
    """Find both bounds of each dependency that the cells pin.

    It looks at all the Pythons, systems and backends of the cells, since each has wheels of other releases.
    """
    names = dict.fromkeys(name for cell in cells for name in cell.pins)
    wanted = [(name, end) for name in names for end in pins.BOUND_KEYWORDS]
    return list(thread_map(lambda pair: _bound(index, dist, cells, *pair), wanted, _WORKERS))


def _bound(index: Index, dist: Dist, cells: Sequence[Cell], name: str, end: str) -> Bound:
    by_range: dict[str, list[ends.End]] = {}
    reached: set[Version] = set()
    try:
        for request in _requests(dist, cells, name):
            narrowed = index_for(index, request)
            by_range.setdefault(str(request.admitted(name)), []).append(
                ends.find(narrowed, request, name, end)
            )
            reached.update(_reached(narrowed, request, name, end))
    except Cancelled:
        raise
    except (InconclusiveError, Unresolvable) as error:
        return Bound(dependency=name, end=end, failure=redact(str(error)))
    found = [one for same_range in by_range.values() for one in same_range]
    per_range = ([one.release for one in same_range if one.release] for same_range in by_range.values())
    releases = {(min if end == "lowest" else max)(versions) for versions in per_range if versions}
    return Bound(
        dependency=name,
        end=end,
        releases=tuple(sorted(releases)),
        out_of_reach=tuple(sorted(releases - reached)),
        declared=bool(by_range),
        failure=redact(" ".join(dict.fromkeys(text for one in found for text in one.unread))) or None,
        notes=tuple(dict.fromkeys(redact(text) for one in found for text in one.notes)),
    )


def _requests(dist: Dist, cells: Sequence[Cell], name: str) -> Iterator[Request]:
    """Yield a request for each kind of cell in which a wheel declares the dependency, if only for an extra."""
    kinds = dict.fromkeys((c.target, c.extras, c.torch_backend if name == "torch" else None) for c in cells)
    for target, extras, backend in kinds:
        metadata = dist.files[best_wheel(dist.wheels, target) or dist.wheels[0]]
        every_extra = tuple(parse_metadata(metadata).extras)
        # The widest range comes first: an extra can only narrow what a plain install admits.
        for project in (Project(metadata), Project(metadata, extras), Project(metadata, every_extra)):
            if any(canonicalize_name(needed.name) == name for needed in project.requirements(target)):
                yield Request(target=target, projects=(project,), backend=backend)
                break


def _reached(index: Index, request: Request, name: str, end: str) -> list[Version]:
    """Return the release that a cell would get for `lowest` or `latest`, in a list that is empty if it gets none."""
    try:
        if request.backend:
            places = backends.Builds(index, request, end, SpecifierSet()).by_place()
            found = (build.version for builds in places for build in builds)
        else:
            found = (wheel.version for wheel in pins.offered(index, request, name, end))
        first = next(found, None)
    except (Unresolvable, IndexFailure):
        return []
    return [Version(first.public)] if first else []
