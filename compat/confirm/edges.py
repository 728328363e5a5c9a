"""Finds the edges of the true ranges, has each side tried, and adds what came of it to the result."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from compat.check import registry
from compat.confirm.trial import is_native, observe
from compat.environments import interpreters
from compat.evidence.findings import CheckResult, Confirmation, DependencyRange, Finding
from compat.index.client import Index
from compat.model.files import File, best_wheel
from compat.model.targets import Platform, Python, Target
from compat.util.errors import InconclusiveError

_Sides = dict[str, Literal["works", "fails"]]
_NOTHING = "--confirm installed nothing: it tries the edges of the ranges, and none has one."


def confirm(
    index: Index, wheels: Sequence[File], result: CheckResult, progress: Callable[[str], None]
) -> CheckResult:
    """Install and try the releases on each side of each range's edges, and add the outcomes to the result.

    A prediction that proves wrong is a finding. One that could not be tried is a failed read.
    """
    confirmations, findings = [], []
    for true_range in result.ranges:
        name = true_range.dependency
        for sides in _edges(true_range):
            bad = next(release for release, predicted in sides.items() if predicted == "fails")
            causes = [f for f in result.findings if f.dependency == name and bad in f.releases and f.symbols]
            causes = [
                f for f in causes if f.waived is None and (f.severity == "error" or bad in true_range.beyond)
            ]
            for release, predicted in sides.items():
                progress(f"confirming: installing {name} {release}")
                one = _try(index, wheels, true_range, release, predicted, causes)
                confirmations.append(one)
                if one.observed not in (predicted, "unknown"):
                    findings.append(_contradiction(one, causes[0]))
    untried = [
        f"{c.dependency} {c.release} was not tried: {c.detail}"
        for c in confirmations
        if c.observed == "unknown"
    ]
    return result.model_copy(
        update={
            "confirmations": tuple(dict.fromkeys(confirmations)),
            "findings": (*dict.fromkeys(findings), *result.findings),
            "remarks": result.remarks if confirmations else (*result.remarks, _NOTHING),
            "failed_reads": (*result.failed_reads, *dict.fromkeys(untried)),
        }
    )


def _edges(true_range: DependencyRange) -> list[_Sides]:
    """List the pairs of neighbouring releases of which one is ruled out or, if all are, the newest alone."""
    statuses = {**true_range.releases, **true_range.beyond}
    read: _Sides = {
        release: "fails" if status == "ruled-out" else "works"
        for release, status in statuses.items()
        if status in ("ok", "unknown", "warned", "ruled-out")
    }
    edges = [dict(pair) for pair in itertools.pairwise(read.items()) if pair[0][1] != pair[1][1]]
    return edges or [{release: "fails"} for release in list(read)[-1:] if read[release] == "fails"]


def _try(
    index: Index,
    wheels: Sequence[File],
    true_range: DependencyRange,
    release: str,
    predicted: Literal["works", "fails"],
    causes: Sequence[Finding],
) -> Confirmation:
    name, here = true_range.dependency, Platform.current()
    files = [file for file in index.files(name) if str(file.version) == release]
    causes = [finding for finding in causes if str(here) in (finding.platforms or [str(here)])]
    for python in _available([text for finding in causes for text in finding.pythons or true_range.pythons]):
        target = Target(python, here)
        if (subject := best_wheel(wheels, target)) and (dependency := best_wheel(files, target)):
            observed, detail = observe(index, target, subject, dependency, causes)
            return Confirmation(
                dependency=name,
                release=release,
                python=str(python),
                predicted=predicted,
                observed=observed,
                detail=detail,
            )
    detail = "this machine has no Python and platform on which the fault shows and the release installs."
    return Confirmation(
        dependency=name, release=release, python="", predicted=predicted, observed="unknown", detail=detail
    )


def _available(texts: Sequence[str]) -> Iterator[Python]:
    """Yield those of the Pythons that this machine can provide, nearest to the running one first."""
    for python in sorted(
        set(map(Python.parse, texts)), key=lambda p: (abs(p.minor - sys.version_info.minor), p)
    ):
        with contextlib.suppress(InconclusiveError):
            yield interpreters.find(python).python


def _contradiction(trial: Confirmation, cause: Finding) -> Finding:
    rule = registry.ABI_CONTRADICTED if is_native(cause) else registry.IMPORT_CONTRADICTED
    broken = trial.observed == "fails"
    outcome = (
        f"was not ruled out, but installed it fails: {trial.detail}"
        if broken
        else "was ruled out, but installed it works."
    )
    return rule.finding(
        severity="error" if broken else "warning",
        message=f"{trial.dependency} {trial.release} {outcome}",
        fix="Leave it out of the range." if broken else "Waive the finding that rules it out.",
        symbols=cause.symbols,
        sites=cause.sites,
        dependency=trial.dependency,
        releases=(trial.release,),
        pythons=(trial.python,),
    )
