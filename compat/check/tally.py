"""Collects failing uses, and groups them by cause."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from packaging.version import Version

from compat.evidence.findings import Finding, Severity
from compat.model.targets import Target
from compat.util.wording import listed

Cause = TypeVar("Cause", bound=Hashable)


@dataclass(kw_only=True)
class Group:
    symbols: set[str] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)
    targets: set[Target] = field(default_factory=set)
    releases: set[Version] = field(default_factory=set)

    @property
    def names(self) -> str:
        return listed(sorted(self.symbols), 4)

    @property
    def pythons(self) -> list[str]:
        return list(map(str, sorted({target.python for target in self.targets})))

    @property
    def systems(self) -> list[str]:
        return sorted({target.platform.system for target in self.targets})

    def finding(
        self,
        rule: str,
        severity: Severity,
        message: str,
        fix: str,
        *,
        among: Sequence[Target],
        dependency: str | None = None,
    ) -> Finding:
        """Platforms are named only when they are not all of those `among` the targets."""
        platforms = sorted({target.platform for target in self.targets})
        alike = {target.platform for target in among if str(target.python) in self.pythons}
        return Finding(
            rule=rule,
            severity=severity,
            message=message,
            fix=fix,
            symbols=tuple(sorted(self.symbols)),
            sites=in_order(self.sites),
            dependency=dependency,
            releases=tuple(map(str, sorted(self.releases))),
            pythons=tuple(self.pythons),
            platforms=() if alike <= set(platforms) else tuple(map(str, platforms)),
        )


class Tally(Generic[Cause]):
    def __init__(self) -> None:
        self._failures: defaultdict[tuple[Cause, str, str], Group] = defaultdict(Group)

    def add(
        self, cause: Cause, symbol: str, site: str, targets: Iterable[Target], release: Version | None = None
    ) -> None:
        group = self._failures[cause, symbol, site]
        group.targets.update(targets)
        if release is not None:
            group.releases.add(release)

    def groups(self) -> Iterator[tuple[Cause, Group]]:
        """Uses come together when they have one cause, and fail on the same releases, or else Pythons."""
        merged: defaultdict[tuple[Cause, frozenset[object]], Group] = defaultdict(Group)
        for (cause, symbol, site), one in self._failures.items():
            group = merged[cause, frozenset(one.releases or one.pythons)]
            group.symbols.add(symbol)
            group.sites.add(site)
            group.targets |= one.targets
            group.releases |= one.releases
        return ((cause, group) for (cause, _), group in merged.items())


def in_order(sites: Iterable[str]) -> tuple[str, ...]:
    """By file, then by line."""
    return tuple(sorted(filter(None, sites), key=lambda site: (site.rpartition(":")[0], len(site), site)))
