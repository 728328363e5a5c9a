"""Matches known faults to failures and findings, and detects those that no longer happen."""

import re
from collections.abc import Sequence

from packaging.specifiers import SpecifierSet

from compat.config.model import KnownFault
from compat.evidence.findings import CheckResult
from compat.evidence.plans import LockedCell
from compat.evidence.results import Failure, Stage
from compat.judge.waivers import covers
from compat.model import selectors


def of_subject(faults: Sequence[KnownFault], version: str) -> list[KnownFault]:
    """Select the known faults that apply to this version of the subject."""
    return [
        fault for fault in faults if SpecifierSet(fault.subject or "").contains(version, prereleases=True)
    ]


def in_cell(faults: Sequence[KnownFault], cell: LockedCell) -> list[KnownFault]:
    """Select the known faults of tests and probes that apply to this cell."""
    return [
        fault
        for fault in faults
        if fault.finding is None
        and (not fault.cells or any(selectors.matches(one, cell.axes, cell.packages) for one in fault.cells))
    ]


def covering(faults: Sequence[KnownFault], stage: Stage, failure: Failure) -> KnownFault | None:
    """Find the first known fault that covers the failure."""
    return next((fault for fault in faults if _covers(fault, stage, failure)), None)


def mark(faults: Sequence[KnownFault], stage: Stage) -> Stage:
    """Return the stage with the known fault's reason on each failure that is covered, and on no other."""
    failures = (
        failure.model_copy(update={"known": (fault := covering(faults, stage, failure)) and fault.reason})
        for failure in stage.failures
    )
    return stage.model_copy(update={"failures": tuple(failures)})


def stale(faults: Sequence[KnownFault], stages: Sequence[Stage], suites: Sequence[str]) -> list[Failure]:
    """Make a failure for each known fault that did not happen, although its suites or probe ran in full."""
    ran = {(stage.kind, stage.name) for stage in stages if _ran_whole(stage)}
    found = []
    for fault in faults:
        places = [("suite", name) for name in suites if fault.suite in (None, name)]
        places = [("probe", "probe")] if fault.probe else places
        happened = any(_covers(fault, stage, failure) for stage in stages for failure in stage.failures)
        if places and ran.issuperset(places) and not happened:
            found.append(Failure(type="StaleKnownFault", message=_stale_message(fault)))
    return found


def mark_findings(faults: Sequence[KnownFault], check: CheckResult) -> tuple[CheckResult, list[str]]:
    """Mark the findings that known faults cover.

    Returns the marked check, and a sentence for each fault that covers none.
    """

    findings, gone = list(check.findings), []
    for fault in faults:
        if fault.finding is None:
            continue
        covered = [
            position
            for position, finding in enumerate(findings)
            if covers(fault, fault.finding, finding) and (fault.message or "") in finding.message
        ]
        for position in covered:
            findings[position] = findings[position].model_copy(update={"known": fault.reason})
        if not covered and not check.failed_reads:
            gone.append(_stale_message(fault))
    return check.model_copy(update={"findings": tuple(findings)}), gone


def _covers(fault: KnownFault, stage: Stage, failure: Failure) -> bool:
    if failure.infrastructure or failure.is_inexcusable or (fault.message or "") not in failure.headline:
        return False
    if fault.probe:
        return stage.kind == "probe" and _fits(fault.probe, failure.test)
    return (
        stage.kind == "suite" and fault.suite in (None, stage.name) and _fits(fault.test or "*", failure.test)
    )


def _fits(pattern: str, test: str | None) -> bool:
    """Whether a test id matches the pattern.

    Only `*` is special, since test ids are full of brackets. A function's id stands for all its cases.
    """
    expression = ".*".join(map(re.escape, pattern.split("*"))) + r"(\[.*\]|::.*)?"
    return bool(re.fullmatch(expression, test or "", re.DOTALL))


def _ran_whole(stage: Stage) -> bool:
    cut_short = any(failure.infrastructure or failure.test is None for failure in stage.failures)
    return stage.complete and not cut_short and not stage.counts.not_run


def _stale_message(fault: KnownFault) -> str:
    return f"This known fault no longer happens, so remove it or narrow it in the matrix file: {fault.reason}"
