"""Evaluates the subject's guards for a release that lacks something, and words what follows for its range."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Generic, TypeVar

from packaging.version import Version

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.layout import with_parents
from compat.analysis.usage import versions
from compat.analysis.usage.conditions import Conditions, InstalledRelease
from compat.analysis.usage.reach import Level
from compat.check.context import CheckContext
from compat.check.shared.grouping import UseGroup
from compat.check.shared.lookups import ReleaseLookup
from compat.evidence.findings import Unknown
from compat.model import specifiers
from compat.model.metadata import Dependency
from compat.util.wording import listed, spans

T = TypeVar("T")


class ReleaseGuards(Generic[T]):
    """Finds the failing uses on a release, once for all targets that its guards cannot tell apart."""

    def __init__(self) -> None:
        self._evaluated: defaultdict[Hashable, list[tuple[Conditions, list[T]]]] = defaultdict(list)

    def failing(
        self,
        lookup: ReleaseLookup,
        lacking: Collection[ImportPath],
        faults: Hashable,
        find: Callable[[Conditions], Iterable[T]],
    ) -> list[T]:
        """`faults` stands for all that `find` depends on, besides the conditions."""
        needed, target = lookup.needed, lookup.targets[0]
        key = needed.program, needed.dependency, lookup.release, frozenset(needed.declared)
        earlier = self._evaluated[key, frozenset(lacking), faults]
        found = next((found for conditions, found in earlier if conditions.also_hold_on(target)), None)
        if found is None:
            installed = _installed(lookup, lacking)
            conditions = Conditions(
                program=needed.program, target=target, declared=needed.declared, installed=installed
            )
            earlier.append((conditions, found := list(find(conditions))))
        return found


def _installed(lookup: ReleaseLookup, lacking: Collection[ImportPath]) -> InstalledRelease:
    def has(need: ImportPath) -> bool | None:
        answer = lookup.answers.get(need)
        is_present = answer and answer.state == "present" and not answer.is_cut_short
        return False if need in lacking else True if is_present else None

    names = [lookup.needed.dependency.name, *{need.module.partition(".")[0] for need in lookup.needed.sites}]
    return InstalledRelease(names=frozenset(map(versions.spelling, names)), version=lookup.release, has=has)


class FailingReleases:
    """The releases of a dependency on which a group of uses fails, among those that were read."""

    def __init__(
        self, dependency: Dependency, group: UseGroup, read: set[Version], unknowns: Iterable[Unknown]
    ) -> None:
        self._dependency, self._failing = dependency, group.releases
        about = (one for one in unknowns if not group.symbols.isdisjoint(with_parents(one.symbol)))
        self._unknown = {Version(release) for one in about for release in one.releases} - self._failing
        self._admitted = {v for v in read if dependency.specifier.contains(v, prereleases=True)} or read

    def __str__(self) -> str:
        return f"{self._dependency.name} {spans(self._failing, self._admitted)}"

    @property
    def lack(self) -> str:
        return "lacks" if len(self._failing) == 1 else "lack"

    def caveats(self, level: Level) -> str:
        """Say why the finding is no error, if that lies with the subject."""
        extras = self._dependency.extras
        optional = f" It comes with the extra {listed(sorted(extras), 3)}." if extras else ""
        return optional + (" The library reaches it only behind a guard." if level is Level.GUARDED else "")

    def fix(self, context: CheckContext, use: str) -> str:
        name = self._dependency.name
        if name in context.log.sampled:
            return f"Bound the extra's range: --dep {name} reads every release."
        usable = {version: version not in self._failing for version in self._admitted}
        if narrowed := specifiers.narrowed(self._dependency.specifier, usable):
            unknown = self._unknown & self._admitted
            caveat = f" It is not known to work with {spans(unknown, self._admitted)}." if unknown else ""
            return f"Require {name}{narrowed}, or guard the {use}.{caveat}"
        return f"No release that was read has it: change the {use}."
