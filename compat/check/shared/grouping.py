"""Collects failing uses, and groups them into findings."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from packaging.version import Version

from compat.analysis.usage.reach import Level
from compat.check.registry import Rule
from compat.evidence.findings import Finding, Severity
from compat.model.targets import Target
from compat.util.wording import listed

Key = TypeVar("Key", bound=Hashable)

_SEVERITIES: dict[Level, Severity] = {Level.CERTAIN: "error", Level.BRANCH: "warning", Level.GUARDED: "note"}
_PLACEHOLDER = re.compile(r"\{(names|pythons|systems)\}")


@dataclass(kw_only=True)
class UseGroup:
    """Failing uses that become one finding."""

    symbols: set[str] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)
    targets: set[Target] = field(default_factory=set)
    releases: set[Version] = field(default_factory=set)

    def add(self, symbol: str, site: str, targets: Iterable[Target], release: Version | None = None) -> None:
        self.symbols.add(symbol)
        self.sites.add(site)
        self.targets.update(targets)
        if release is not None:
            self.releases.add(release)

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
        rule: Rule,
        level: Level,
        message: str,
        fix: str,
        *,
        among: Sequence[Target],
        dependency: str | None = None,
    ) -> Finding:
        """Make the group's finding. It names platforms only if some of those `among` the targets do not fail."""
        platforms = sorted({target.platform for target in self.targets})
        alike = {target.platform for target in among if str(target.python) in self.pythons}
        return rule.finding(
            severity=_SEVERITIES[level],
            message=message,
            fix=fix,
            symbols=tuple(sorted(self.symbols)),
            sites=in_order(self.sites),
            dependency=dependency,
            releases=tuple(map(str, sorted(self.releases))),
            pythons=tuple(self.pythons),
            platforms=() if alike <= set(platforms) else tuple(map(str, platforms)),
        )


class UseGrouper(Generic[Key]):
    """Collects failing uses under a key, such as the rule and the message that they would get.

    With `per_site`, one symbol can be in several groups, when its sites fail on different releases.
    """

    def __init__(self, *, per_site: bool = True) -> None:
        self._per_site = per_site
        self._uses: defaultdict[tuple[Key, str, str], UseGroup] = defaultdict(UseGroup)

    def add(
        self, key: Key, symbol: str, site: str, targets: Iterable[Target], release: Version | None = None
    ) -> None:
        self._uses[key, symbol, site if self._per_site else ""].add(symbol, site, targets, release)

    def groups(self) -> Iterator[tuple[Key, UseGroup]]:
        """Merge the uses that have the same key and fail on the same releases, or else on the same Pythons."""
        merged: defaultdict[tuple[Key, frozenset[object]], UseGroup] = defaultdict(UseGroup)
        for (key, _, _), use in self._uses.items():
            group = merged[key, frozenset(use.releases or use.pythons)]
            group.symbols |= use.symbols
            group.sites |= use.sites
            group.targets |= use.targets
            group.releases |= use.releases
        return ((key, group) for (key, _), group in merged.items())


class FindingTemplate(NamedTuple):
    """What a failing use would be reported as. Uses with equal templates can share a finding."""

    rule: Rule
    level: Level
    message: str
    """With `{names}`, `{pythons}` and `{systems}` standing for those of the group."""
    fix: str
    dependency: str | None = None

    def finding(self, group: UseGroup, *, among: Sequence[Target]) -> Finding:
        words = {"names": group.names, "pythons": listed(group.pythons, 12), "systems": listed(group.systems)}
        message = _PLACEHOLDER.sub(lambda match: words[match[1]], self.message)
        return group.finding(
            self.rule, self.level, message, self.fix, among=among, dependency=self.dependency
        )


TemplatedUse = tuple[FindingTemplate, str, str]
"""A failing use: its template, its symbol and its site."""


def in_order(sites: Iterable[str]) -> tuple[str, ...]:
    """Sort sites by file, then by line."""
    return tuple(sorted(filter(None, sites), key=lambda site: (site.rpartition(":")[0], len(site), site)))
