"""Matches waivers and known faults to the findings of the static check."""

from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet

from compat.config.model import FindingFilter, Waiver
from compat.evidence.findings import FAMILIES, CheckResult, Finding


def covers(entry: FindingFilter, rule: str, finding: Finding) -> bool:
    """Whether the entry covers the finding.

    Every symbol, site and release of the finding must match, so that the entry hides nothing that is added
    later.
    """
    files = [site.rpartition(":")[0] if site.rpartition(":")[2].isdigit() else site for site in finding.sites]
    return (
        fnmatchcase(finding.rule, rule)
        and entry.dependency in (None, finding.dependency)
        and entry.argument in (None, finding.argument)
        and (
            not entry.symbols or _all_match(entry.symbols, [_spellings(finding, s) for s in finding.symbols])
        )
        and (not entry.sites or _all_match(entry.sites, list(zip(files, finding.sites, strict=True))))
        and (entry.releases is None or _all_within(entry.releases, finding.releases))
    )


def apply(waivers: Sequence[Waiver], findings: Sequence[Finding]) -> list[Finding]:
    """Mark each finding with the reason of the first waiver that covers it."""
    reasons = [next((w.reason for w in waivers if covers(w, w.rule, finding)), None) for finding in findings]
    return [
        finding.model_copy(update={"waived": reason})
        for finding, reason in zip(findings, reasons, strict=True)
    ]


def unused_or_expired(waivers: Sequence[Waiver], result: CheckResult, today: date) -> list[str]:
    """Write a sentence for each waiver that has expired, or that covers nothing in a full check."""
    whole = not result.narrowed and not result.failed_reads and set(result.families) == set(FAMILIES)
    sentences = []
    for waiver in waivers:
        if waiver.expires and waiver.expires < today:
            sentences.append(f"The waiver for {waiver.rule} expired on {waiver.expires}.")
        elif whole and not any(covers(waiver, waiver.rule, finding) for finding in result.findings):
            sentences.append(
                f"The waiver for {waiver.rule} covers no finding in full. Correct it, or remove it."
            )
    return sentences


def _spellings(finding: Finding, symbol: str) -> Sequence[str]:
    if not finding.rule.startswith("abi/"):
        return [symbol]
    from compat.model.demangling import demangled  # slow to import

    return [symbol, demangled(symbol)]


def _all_match(patterns: Sequence[str], items: Sequence[Sequence[str]]) -> bool:
    """Whether there is at least one item, and each matches some pattern in one of its spellings."""
    return bool(items) and all(
        any(text == pattern or fnmatchcase(text, pattern) for text in item for pattern in patterns)
        for item in items
    )


def _all_within(specifier: str, releases: Sequence[str]) -> bool:
    return bool(releases) and all(SpecifierSet(specifier).contains(one, prereleases=True) for one in releases)
