"""Collects what is missing where, and groups it into findings by the releases that lack it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from packaging.version import Version

from compat.check.context import CheckContext
from compat.evidence.findings import Finding, Unknown
from compat.model.demangling import brief
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.wording import listed, spans

Kind = Literal["symbol", "library"]


@dataclass
class _Where:
    releases: set[Version] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)
    targets: set[Target] = field(default_factory=set)


class Tally:
    def __init__(self, audit: CheckContext) -> None:
        self._audit = audit
        self._missing: defaultdict[tuple[str, Kind, str], _Where] = defaultdict(_Where)
        self._unknown: defaultdict[tuple[str, str | None, str], _Where] = defaultdict(_Where)
        self._unprovided: defaultdict[str, _Where] = defaultdict(_Where)
        self._undeclared: set[str] = set()
        self._names: set[str] = set()

    def looked_up(self, symbol: str) -> None:
        self._names.add(symbol)

    def missing(
        self, kind: Kind, name: str, site: str, target: Target, dependency: Dependency, file: File
    ) -> None:
        where = self._missing[dependency.name, kind, name]
        where.releases.add(file.version)
        where.sites.add(site)
        where.targets.add(target)
        self._undeclared |= set() if dependency.declared else {dependency.name}

    def unknown(self, symbol: str, site: str, file: File | None, reason: str) -> None:
        where = self._unknown[symbol, file.name if file else None, reason]
        where.releases |= {file.version} if file else set()
        where.sites.add(site)
        self._names.add(symbol)

    def unprovided(self, library: str, site: str, target: Target) -> None:
        self._unprovided[library].sites.add(site)
        self._unprovided[library].targets.add(target)

    def findings(self) -> Iterator[Finding]:
        self._audit.count(len(self._names))
        for (symbol, dependency, reason), where in self._unknown.items():
            releases, sites = _sorted(where.releases), _sorted(where.sites)
            self._audit.unknown(
                Unknown(symbol=symbol, dependency=dependency, releases=releases, sites=sites, reason=reason)
            )
        groups: defaultdict[tuple[str, Kind, frozenset[Version]], dict[str, _Where]] = defaultdict(dict)
        for (name, kind, symbol), where in self._missing.items():
            groups[name, kind, frozenset(where.releases)][symbol] = where
        for (name, kind, failing), group in groups.items():
            yield self._missing_finding(name, kind, failing, group)
        if self._unprovided:
            yield Finding(
                rule="abi/outside-library",
                severity="note",
                message=f"Not in the wheel or a direct dependency, so not checked: {listed(sorted(self._unprovided))}.",
                **_located(self._unprovided),
            )

    def _missing_finding(
        self, name: str, kind: Kind, failing: frozenset[Version], group: dict[str, _Where]
    ) -> Finding:
        read = [version for project, version in self._audit.ledger.examined if project == name]
        # One function has a symbol on each system, so only one system's are shown.
        shown = [symbol for symbol in group if not symbol.startswith("?")] or group
        names = sorted(set(map(brief, shown)), key=lambda text: (len(text), text))
        what = {"symbol": ("a symbol", "symbols"), "library": ("a library", "libraries")}[kind][
            len(names) > 1
        ]
        examples = "; ".join(names[:3]) + f"; and {len(names) - 3} more" * (len(names) > 3)
        narrow = f"Declare {name} with a range that leaves" if name in self._undeclared else "Leave"
        return Finding(
            rule=f"abi/missing-{kind}",
            severity="error",
            message=f"{name} {spans(failing, read)} {'lack' if len(failing) > 1 else 'lacks'} {what} "
            f"that native code needs to load: {examples}.",
            fix=f"{narrow} {'these releases' if len(failing) > 1 else 'this release'} out"
            f"{'' if name in self._undeclared else f' of the range for {name}'}, or build a wheel for each.",
            dependency=name,
            releases=_sorted(failing),
            **_located(group),
        )


def _located(group: dict[str, _Where]) -> dict[str, Any]:
    targets = {target for where in group.values() for target in where.targets}
    return {
        "symbols": _sorted(group),
        "sites": _sorted({site for where in group.values() for site in where.sites}),
        "pythons": _sorted({target.python for target in targets}),
        "platforms": _sorted({str(target.platform) for target in targets}),
    }


def _sorted(items: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, sorted(items)))
