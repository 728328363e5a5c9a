"""Collects the symbols and libraries that are missing, and turns them into findings."""

from collections import defaultdict
from collections.abc import Iterator

from compat.check import registry
from compat.check.context import CheckContext
from compat.check.registry import Rule
from compat.check.rules.abi import system
from compat.check.shared.grouping import UseGroup, UseGrouper
from compat.evidence.findings import Finding, Severity, Unknown
from compat.model.demangling import short_name
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.wording import and_more, listed, spans

_EXAMPLES = 3
_NOUNS = {
    registry.ABI_MISSING_SYMBOL: ("a symbol", "symbols"),
    registry.ABI_MISSING_LIBRARY: ("a library", "libraries"),
}


class LinkFailures:
    """What could not be linked, over all binaries, targets and releases."""

    def __init__(self, context: CheckContext, read: set[File]) -> None:
        self._context, self._read = context, read
        self._missing: UseGrouper[tuple[Rule, str]] = UseGrouper(per_site=False)
        self._unknown: defaultdict[tuple[str, str, str], UseGroup] = defaultdict(UseGroup)
        self._unprovided, self._left_out = UseGroup(), UseGroup()
        self._without_build: defaultdict[str, UseGroup] = defaultdict(UseGroup)
        self._undeclared: set[str] = set()
        self._names: set[str] = set()

    def looked_up(self, symbol: str) -> None:
        """Count a symbol as looked up."""
        self._names.add(symbol)

    def missing(
        self, rule: Rule, name: str, site: str, target: Target, dependency: Dependency, file: File
    ) -> None:
        """Record a symbol or a library that one release of a dependency lacks."""
        self._missing.add((rule, dependency.name), name, site, [target], file.version)
        if not dependency.declared:
            self._undeclared.add(dependency.name)

    def unknown(self, symbol: str, site: str, file: File, reason: str) -> None:
        """Record a symbol or a library that could be shown neither present nor absent."""
        self._unknown[symbol, file.name, reason].add(symbol, site, [], file.version)
        self._names.add(symbol)

    def without_build(self, site: str, target: Target, dependency: Dependency, file: File) -> None:
        """Record a release for which a wheel with one build for each series has none."""
        self._without_build[dependency.name].add(dependency.name, site, [target], file.version)

    def unprovided(self, library: str, site: str, target: Target) -> None:
        """Record a library that no direct dependency holds."""
        (self._left_out if system.is_bundled(library) else self._unprovided).add(library, site, [target])

    def findings(self) -> Iterator[Finding]:
        """Make the findings, and record the unknown symbols and the count of names in the context."""
        self._context.count_names(len(self._names))
        for (symbol, dependency, reason), group in self._unknown.items():
            releases, sites = tuple(map(str, sorted(group.releases))), tuple(sorted(group.sites))
            self._context.record_unknown(
                Unknown(symbol=symbol, dependency=dependency, releases=releases, sites=sites, reason=reason)
            )
        for (rule, name), group in self._missing.groups():
            yield self._missing_finding(rule, name, group)
        for name, group in self._without_build.items():
            unserved = spans(group.releases, {file.version for file in self._read if file.name == name})
            message = f"The wheel has a build for each of several {name} releases, and none for {unserved}."
            fix = "Build for those too, or leave them out of the range."
            yield _finding(registry.ABI_MISSING_LIBRARY, "warning", group, message, fix, name)
        if libraries := sorted(self._unprovided.symbols):
            message = f"Not in the wheel or a direct dependency, so not checked: {listed(libraries)}."
            yield _finding(registry.ABI_OUTSIDE_LIBRARY, "note", self._unprovided, message)
        if libraries := sorted(self._left_out.symbols):
            message = (
                f"Named as a bundled copy, and not in the wheel or a direct dependency: {listed(libraries)}."
            )
            fix = "Ship the folder of libraries that the wheel's repair made."
            yield _finding(registry.ABI_OUTSIDE_LIBRARY, "warning", self._left_out, message, fix)

    def _missing_finding(self, rule: Rule, name: str, group: UseGroup) -> Finding:
        read = list({file.version for file in self._read if file.name == name})
        # One function has a symbol on each system, so only one system's are shown.
        shown = {symbol for symbol in group.symbols if not symbol.startswith("?")} or group.symbols
        names = sorted(set(map(short_name, shown)), key=lambda text: (len(text), text))
        examples = (
            names if len(names) <= _EXAMPLES else [*names[:_EXAMPLES], and_more(len(names) - _EXAMPLES)]
        )
        one, several = _NOUNS[rule]
        lack, releases = ("lack", "these releases") if len(group.releases) > 1 else ("lacks", "this release")
        message = (
            f"{name} {spans(group.releases, read)} {lack} {several if len(names) > 1 else one} "
            f"that native code needs to load: {'; '.join(examples)}."
        )
        narrow = (
            f"Declare {name} with a range that leaves {releases} out"
            if name in self._undeclared
            else f"Leave {releases} out of the range for {name}"
        )
        return _finding(rule, "error", group, message, f"{narrow}, or build a wheel for each.", name)


def _finding(
    rule: Rule,
    severity: Severity,
    group: UseGroup,
    message: str,
    fix: str = "",
    dependency: str | None = None,
) -> Finding:
    """Make a finding that always names its platforms, since each binary is built for one."""
    return rule.finding(
        severity=severity,
        message=message,
        fix=fix,
        symbols=tuple(sorted(group.symbols)),
        sites=tuple(sorted(group.sites)),
        dependency=dependency,
        releases=tuple(map(str, sorted(group.releases))),
        pythons=tuple(group.pythons),
        platforms=tuple(sorted({str(target.platform) for target in group.targets})),
    )
