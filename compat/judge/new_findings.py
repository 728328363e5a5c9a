"""Tells which findings of a static check are new, by comparing them with the check of a base."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from compat.evidence.findings import CheckResult, Finding

FindingClass = Literal["new", "unclassified", "drift", "base"]


def classify(
    finding: Finding, base: CheckResult, *, is_whole: bool, same_subject: bool = False
) -> FindingClass:
    """`is_whole` says that the base's check covered all the Pythons, systems and releases that this one did."""
    if finding.rule.partition("/")[0] not in base.families:
        return "unclassified"
    alike = _alike(finding, base)
    if any(_within(finding, other) for other in alike):
        return "base"
    if base.failed_reads or not is_whole:
        return "unclassified"
    read = {
        release for one in base.ranges if one.dependency == finding.dependency for release in one.releases
    }
    appeared = set(finding.releases).difference(*(other.releases for other in alike))
    return "drift" if same_subject and appeared and not appeared & read else "new"


def additions(finding: Finding, base: CheckResult) -> tuple[list[str], list[str]]:
    """List the symbols that no like finding of the base has, and the sites in files that now have more of them."""
    alike = [other for other in _alike(finding, base) if set(finding.releases) <= set(other.releases)]
    grown = _files(finding) - sum(map(_files, alike), Counter())
    symbols = [symbol for symbol in finding.symbols if not any(symbol in other.symbols for other in alike)]
    return symbols, [site for site in finding.sites if _file(site) in grown]


@dataclass(frozen=True)
class CheckComparison:
    """A check's findings, each with its class."""

    base: CheckResult
    classes: Mapping[Finding, str]

    @classmethod
    def of(cls, result: CheckResult, base: CheckResult) -> Self:
        """Compare two checks that were made with the same options."""
        left_without = _unusable(result) - _unusable(base)
        classes = {finding: classify(finding, base, is_whole=True) for finding in result.findings}
        worse = (one for one, name in classes.items() if name == "base" and one.fails)
        return cls(base, classes | {one: "new" for one in worse if one.dependency in left_without})

    def verdict(self, result: CheckResult) -> Literal["passed", "failed", "incomplete"]:
        failing = {self.classes[finding] for finding in result.findings if finding.fails}
        if "new" in failing:
            return "failed"
        return "incomplete" if result.failed_reads or "unclassified" in failing else "passed"

    def ordered(self, result: CheckResult) -> list[Finding]:
        """Put the new findings first, and those of the base last."""
        ranks = {"new": 0, "unclassified": 1, "base": 3}
        return sorted(result.findings, key=lambda finding: ranks.get(self.classes.get(finding, ""), 2))


def _unusable(result: CheckResult) -> set[str]:
    """Name the dependencies of which each admitted release that was read is ruled out."""
    read = (
        (one.dependency, set(one.releases.values()) - {"not-read", "not-admitted"}) for one in result.ranges
    )
    return {name for name, statuses in read if statuses == {"ruled-out"}}


def _alike(finding: Finding, base: CheckResult) -> list[Finding]:
    return [other for other in base.findings if _identity(other) == _identity(finding)]


def _identity(finding: Finding) -> tuple[object, ...]:
    """Return what identifies a finding across runs. Line numbers are left out, since any edit moves them."""
    return (
        finding.rule,
        finding.severity,
        finding.dependency,
        finding.argument,
        bool(finding.symbols) or finding.message,
    )


def _within(finding: Finding, other: Finding) -> bool:
    """Whether the finding reaches no further than the other. One that names no Python or platform is for all."""
    for name in ("symbols", "releases", "pythons", "platforms"):
        ours, theirs = set(getattr(finding, name)), set(getattr(other, name))
        if theirs and not (ours and ours <= theirs):
            return False
    return _files(finding) <= _files(other)


def _files(finding: Finding) -> Counter[str]:
    """Count the finding's sites in each file."""
    return Counter(map(_file, finding.sites))


def _file(site: str) -> str:
    """Name the file of a site. The folders of metadata and scripts are named for the version, and are left out."""
    return re.sub(r"^[^/]*\.(?:dist-info|data)/|:\d+$", "", site)
