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
    bounded: list[Finding] = []
    for count in (_SERIES, len(series)):  # all of them only if a fault is older than the newest few
        ends = {newest.version, *(end for own in list(series.values())[-count:] for end in (own[0], own[-1]))}
        inner = context.of_dependency(
            selected, (Requirement(f"{newest.name}=={version}") for version in ends)
        )
        failing = [one for one in loud(inner) if str(newest.version) in one.releases]
        read = [version for name, version in inner.log.checked if name == newest.name]
        bounded = [_with_bound(one, read, list(releases)) for one in failing]
        note_failed_reads(context, inner)
        if count >= len(series) or all(one.fix for one in bounded):
            break
    return bounded


def _with_bound(finding: Finding, read: Iterable[Version], releases: Iterable[Version]) -> Finding:
    working = [version for version in read if str(version) not in finding.releases]
    later = [version for version in releases if working and version > max(working)]
    return finding.model_copy(
        update={"fix": f"Require {finding.dependency}<{later[0].public}" if later else ""}
    )
