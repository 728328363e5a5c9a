"""Bisects between a passing and a failing lock: first over the dependencies, then over one's releases."""

import functools
import re
from collections.abc import Mapping

from packaging.version import Version

from compat.blame import passing_lock
from compat.blame.search import narrow
from compat.blame.trials import Trials
from compat.evidence.blame import Breakpoint, Trial
from compat.model.files import by_release
from compat.model.locks import Lock
from compat.util.errors import InconclusiveError
from compat.util.wording import first_few


def find(trials: Trials, failing: Lock, given: Mapping[str, str], *, scan: bool) -> Breakpoint:
    """Reproduce the failure, find a passing lock, and bisect down to the release that breaks the test."""
    bad = trials.run("the failing lock", failing)
    if not bad.fails:
        outcome = bad.reason or "It passes."
        raise InconclusiveError(
            f"{trials.target.failure.place} does not fail that way when it runs alone on the failing lock. "
            f"{outcome} Has the subject changed, or does the test depend on others? See {bad.log}."
        )
    good = passing_lock.passing(trials, failing, given)
    cleared: set[str] = set()
    while True:
        boundary = _release(trials, *_dependency(trials, good, bad), scan=scan)
        good, bad = boundary.sides
        if boundary.dependency in cleared or not any(move.before and move.after for move in boundary.along):
            return boundary
        # The failing release may only have let another package move. Then it passes with that one held back.
        label, pin = f"{boundary.dependency} {boundary.fails} alone", {boundary.dependency: boundary.fails}
        good = trials.attempt(label, pin, _lock(good))
        if good.outcome != "passed":
            return boundary
        cleared.add(boundary.dependency)


def _dependency(trials: Trials, good: Trial, bad: Trial) -> tuple[str, Trial, Trial, dict[str, str]]:
    """Find the package whose change of version makes the test fail.

    Returns its name, the trials before and after it changes, and the pins that hold other packages at their
    passing versions.

    Packages move to their failing versions one after another, the likeliest cause last.
    """
    passing, failing = good.versions, bad.versions
    moved = [name for name in failing if passing.get(name, failing[name]) != failing[name]]
    moved.sort(key=functools.partial(_likelihood, trials))
    if not moved:
        names = ", ".join(sorted(passing.keys() ^ failing.keys())) or "builds of the same releases"
        raise InconclusiveError(f"No release can be blamed: the two locks differ only in {names}.")

    def held(count: int) -> dict[str, str]:
        return {name: passing[name] for name in moved[count:]}

    @functools.cache
    def state(count: int) -> Trial:
        if count in (0, len(moved)):
            return bad if count else good
        pins = held(count)
        label = first_few((f"{name} {version}" for name, version in reversed(pins.items())), most=1)
        return trials.attempt(label, pins, _lock(bad))

    before, after = narrow(len(moved) + 1, lambda count: state(count).fails, first=len(moved) - 1)
    suspects = [
        n for n in moved[before:after] if state(before).versions.get(n) != state(after).versions.get(n)
    ]
    if len(suspects) != 1 or not all(suspects[0] in state(count).versions for count in (before, after)):
        names = ", ".join(moved[before:after])
        raise InconclusiveError(
            f"The failure comes from {names}, and no mix of the two locks narrows it down further."
        )
    return suspects[0], state(before), state(after), held(after)


def _likelihood(trials: Trials, name: str) -> tuple[bool, ...]:
    """Rank a package by the signs that it caused the failure. The likeliest sorts last."""
    target = trials.target
    in_condition = any(clause.name == name for one in target.cause.conditions[:1] for clause in one.clauses)
    failure, spelling = target.failure.failure, re.escape(name).replace(r"\-", "[-_]")
    mentioned = [bool(re.search(rf"(?i)\b{spelling}\b", text)) for text in (failure.message, failure.detail)]
    return (
        in_condition,
        name in target.failure.cell.pins,
        mentioned[0],
        name in passing_lock.direct_dependencies(trials),
        mentioned[1],
    )


def _release(
    trials: Trials, name: str, good: Trial, bad: Trial, held: Mapping[str, str], *, scan: bool
) -> Breakpoint:
    """Bisect the releases of one package, or with `scan` run them all."""
    versions = [good.versions[name], *_between(trials, name, good, bad), bad.versions[name]]
    tried = {0: good, len(versions) - 1: bad}

    def fails(position: int) -> bool | None:
        if position not in tried:
            pins = {**held, name: versions[position]}
            tried[position] = trials.attempt(f"{name} {versions[position]}", pins, _lock(bad))
        return tried[position].fails

    if scan:  # the first release that fails is the one that introduced the failure
        failing = list(map(fails, range(len(versions)))).index(True)
        passes = max(position for position in range(failing) if fails(position) is False)
    else:
        passes, failing = narrow(len(versions), fails)
    releases = {version: tried.get(position) for position, version in enumerate(versions)}
    return Breakpoint(dependency=name, releases=releases, passes=versions[passes], fails=versions[failing])


def _between(trials: Trials, name: str, good: Trial, bad: Trial) -> list[str]:
    """List the releases between two trials that a resolver could pick, starting at the passing side."""
    start, end, request = Version(good.versions[name]), Version(bad.versions[name]), trials.request
    files = (file for file in trials.index.files(name) if not file.yanked)
    listed = {
        Version(version.public) for version in by_release(files) if request.pre or not version.is_prerelease
    }
    admitted = request.admitted(name).filter(listed, prereleases=True)
    inside = (version for version in admitted if min(start, end) < version < max(start, end))
    return list(map(str, sorted(inside, reverse=end < start)))


def _lock(trial: Trial) -> Lock:
    assert trial.lock
    return trial.lock
