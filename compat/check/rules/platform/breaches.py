"""Collects what binaries break of their wheels' tags, and makes one finding of all that are alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from compat.check.context import WheelTargets
from compat.check.registry import Rule
from compat.check.shared.grouping import UseGroup
from compat.evidence.findings import Finding, Severity
from compat.model.targets import Platform, Python, Target


class Breach(NamedTuple):
    """One thing that one binary needs, and that its wheel's tag does not promise."""

    rule: Rule
    severity: Severity
    message: str
    """With `{names}` standing for the symbols of all breaches like it."""
    fix: str
    symbol: str
    site: str
    python: Python | None = None
    """The one Python that it concerns, if not all."""


def findings_of(found: Iterable[tuple[WheelTargets, list[tuple[Breach, Platform]]]]) -> Iterator[Finding]:
    groups: defaultdict[Breach, UseGroup] = defaultdict(UseGroup)
    platforms: defaultdict[Breach, set[Platform]] = defaultdict(set)
    for selected, breaches in found:
        for breach, platform in breaches:
            key = breach._replace(symbol="", site="", python=None)
            targets = [Target(breach.python, platform)] if breach.python else selected.targets
            groups[key].add(breach.symbol, breach.site, targets)
            platforms[key].add(platform)
    for key, group in groups.items():
        yield key.rule.finding(
            severity=key.severity,
            message=key.message.replace("{names}", group.names),
            fix=key.fix,
            symbols=tuple(sorted(group.symbols)),
            sites=tuple(sorted(group.sites)),
            pythons=tuple(group.pythons),
            platforms=tuple(map(str, sorted(platforms[key]))),
        )
