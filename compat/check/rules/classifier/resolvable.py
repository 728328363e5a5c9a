"""Checks that the package's dependencies resolve on every claimed Python and system."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from compat.check import registry
from compat.check.claims import Claims, texts
from compat.check.context import CheckContext
from compat.check.shared.solver import Outcome, solve
from compat.evidence.findings import Finding, Severity, Unknown
from compat.model.claims import (
    PYTHON_PREFIX,
)
from compat.model.files import best_wheel
from compat.model.metadata import parse_requirement
from compat.model.targets import PLATFORMS, SYSTEM_NAMES, Platform, Python, Target
from compat.util.threads import thread_map
from compat.util.wording import listed

_WORKERS = 4


def check(
    context: CheckContext, claims: Claims, pythons: Sequence[Python], platforms: Sequence[Platform]
) -> Iterator[Finding]:
    """Resolve the dependencies for the given Pythons and platforms or, where none are given, the claimed ones."""
    targets = [
        Target(python, platform)
        for python in pythons or claims.admitted
        for platform in platforms or _platforms(claims)
        if claims.admits(python) and (not claims.wheels or claims.is_shipped(python, platform))
    ]
    results = thread_map(
        lambda target: _outcome(context, claims, target, exact=bool(platforms)), targets, _WORKERS
    )
    outcomes = {target: outcome for target, outcome in zip(targets, results, strict=True) if outcome}
    yield from _unresolvable(claims, outcomes, everywhere=not platforms)
    yield from _from_source(outcomes)
    if undecided := [target for target, outcome in outcomes.items() if outcome.gave_up]:
        reason = f"The search for a solution was given up for {listed(undecided)}."
        context.count_names(1)
        context.record_unknown(Unknown(symbol="Requires-Dist", sites=(claims.metadata.path,), reason=reason))


def _platforms(claims: Claims) -> list[Platform]:
    if claims.wheels and not claims.is_pure:
        return list(PLATFORMS)
    return [Platform.parse(system) for system in sorted(claims.classified_systems or SYSTEM_NAMES)]


def _outcome(context: CheckContext, claims: Claims, target: Target, *, exact: bool) -> Outcome | None:
    """Resolve for one target, or return None when a read failed.

    Where only a system is claimed, a solution on either of its machines will do.
    """
    with context.recording_failed_reads():
        outcome = _solve(context, claims, target)
        if outcome.reason and not exact and (claims.is_pure or not claims.wheels):
            other = next(p for p in PLATFORMS if p.system == target.platform.system and p != target.platform)
            if not (second := _solve(context, claims, Target(target.python, other))).reason:
                return second
        return outcome
    return None


def _solve(context: CheckContext, claims: Claims, target: Target) -> Outcome:
    wheel = best_wheel(claims.wheels, target)
    requirements = (claims.wheels[wheel] if wheel else claims.metadata).requirements(target)
    return solve(
        context,
        target,
        [r for r in requirements if context.scope.includes(r.name) and r.name not in claims.supplied],
    )


def _unresolvable(claims: Claims, outcomes: dict[Target, Outcome], *, everywhere: bool) -> Iterator[Finding]:
    """Report the targets without a solution.

    A finding's symbols are the classifiers of the Pythons that resolve on no platform at all.
    """
    works = {target.python for target, outcome in outcomes.items() if not outcome.reason}
    platforms: defaultdict[tuple[Outcome, Severity, Python], list[Platform]] = defaultdict(list)
    for target, outcome in outcomes.items():
        if outcome.reason:
            tagged = bool(claims.wheels) and not claims.is_pure
            named = tagged or target.platform.system in claims.classified_systems
            false = target.python in claims.pythons and (named or target.python not in works)
            platforms[outcome, "error" if false else "warning", target.python].append(target.platform)
    groups: defaultdict[tuple[Outcome, Severity, tuple[Platform, ...]], list[Python]] = defaultdict(list)
    for (outcome, severity, python), where in platforms.items():
        groups[outcome, severity, tuple(where)].append(python)
    for (outcome, severity, failing), pythons in groups.items():
        lines = [
            text
            for text in claims.metadata.values("Requires-Dist")
            if (requirement := parse_requirement(text)) and requirement.name == outcome.dependency
        ]
        sites = [site for text in lines for site in claims.metadata.sites("Requires-Dist", text)]
        yield registry.CLASSIFIER_UNRESOLVABLE.finding(
            severity=severity,
            message=f"The dependencies cannot be installed for Python {listed(pythons)} on {listed(failing)}: "
            f"{outcome.reason}.",
            fix="Loosen the requirement, give it a marker, or drop the claim.",
            symbols=tuple(
                f"{PYTHON_PREFIX}{p}"
                for p in pythons
                if everywhere and p not in works and not p.free_threaded
            ),
            sites=(*claims.sites(pythons), *sites),
            dependency=outcome.dependency,
            pythons=texts(pythons),
            platforms=texts(failing),
        )


def _from_source(outcomes: dict[Target, Outcome]) -> Iterator[Finding]:
    if built := {target: outcome.from_source for target, outcome in outcomes.items() if outcome.from_source}:
        names = sorted({name for names in built.values() for name in names})
        yield registry.CLASSIFIER_NEEDS_BUILD.finding(
            severity="note",
            message=f"On some claimed targets there is only an sdist of {listed(names)}. "
            "Whether it builds, and what it requires, was not checked.",
            symbols=tuple(names),
            pythons=texts(sorted({target.python for target in built})),
            platforms=texts(sorted({target.platform for target in built})),
        )
