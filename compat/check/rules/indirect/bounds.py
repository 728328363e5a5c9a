"""Runs the `import` and `api` rules against installed releases, and finds where each fault starts."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from compat.check import registry
from compat.check.context import CheckContext, ReleaseScope, WheelTargets, undeclared
from compat.check.rules.api import rules as api
from compat.check.rules.imports import rules as imports
from compat.check.rules.indirect.walk import note_failed_reads
from compat.evidence.findings import Finding
from compat.index.archive import described_files
from compat.model.files import File

_SERIES = 8


def bounded_faults(
    context: CheckContext, inner: CheckContext, installed: Mapping[str, File]
) -> Iterator[Finding]:
    """Find the faults of the inner context's wheel with the installed releases, each with a bound as its fix."""
    found = list(loud(inner, suspects=True))
    for name in {one.dependency or "" for one in found}:
        yield from _bounded(context, inner.wheels[0], installed[name], found)


def rule_of(finding: Finding) -> registry.Rule:
    """Give the `indirect` rule for a finding of `import` or `api`."""
    return registry.INDIRECT_IMPORT if finding.rule.startswith("import/") else registry.INDIRECT_API


def loud(inner: CheckContext, *, suspects: bool = False) -> Iterator[Finding]:
    found = (*imports.check(inner), *api.check(inner, suspects=suspects))
    return (finding for finding in found if finding.severity != "note")


def _bounded(
    context: CheckContext, selected: WheelTargets, newest: File, found: Iterable[Finding]
) -> list[Finding]:
    """Look the failing uses up in earlier releases, which show whether the fault is real, and where it starts."""
    sites = frozenset(site for one in found if one.dependency == newest.name for site in one.sites)
    releases = ReleaseScope().releases(undeclared(newest.name), described_files(context.index, newest.name))
    series: defaultdict[tuple[int, ...], list[Version]] = defaultdict(list)
    for version in (version for version in releases if version <= newest.version):
        series[version.release[: 1 if version.major > 20 else 2]].append(version)
    selected = dataclasses.replace(selected, sites=sites)

    def failing(versions: set[Version]) -> list[tuple[Finding, list[Version]]]:
        """List the faults, each with the releases after the last one that was seen to work, up to one that fails."""
        pins = (Requirement(f"{newest.name}=={version}") for version in versions)
        inner = context.of_dependency(selected, pins)
        found = [one for one in loud(inner) if str(newest.version) in one.releases]
        read = {version for name, version in inner.log.checked if name == newest.name}
        note_failed_reads(context, inner)
        return [(one, _gap(one, read, releases)) for one in found]

    for count in (_SERIES, len(series)):  # all of them only if a fault is older than the newest few
        chosen = {
            newest.version,
            *(end for own in list(series.values())[-count:] for end in (own[0], own[-1])),
        }
        faults = failing(chosen)
        if count >= len(series) or all(gap for _, gap in faults):
            break
    while middles := {gap[len(gap) // 2 - 1] for _, gap in faults if len(gap) > 1} - chosen:
        faults = failing(chosen := chosen | middles)
    return [
        one.model_copy(update={"fix": f"Require {one.dependency}<{gap[0].public}" if gap else ""})
        for one, gap in faults
    ]


def _gap(finding: Finding, read: set[Version], releases: Iterable[Version]) -> list[Version]:
    if not (working := [version for version in read if str(version) not in finding.releases]):
        return []
    first = min((version for version in read if version > max(working)), default=max(working))
    return [version for version in releases if max(working) < version <= first]
