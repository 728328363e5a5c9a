"""Compares the settings that produced a result with those that are asked for now."""

from collections.abc import Iterable

from compat.evidence.results import Run, Stage
from compat.evidence.settings import CODE, Hashes, RunSettings

# These say how a result is reached, and not what was tested. The wheel's hash stands for `build`.
_NOT_THE_QUESTION = {"timeout", "retries", "split", "jobs", "build", "cells", "allow-failure"}


def newest_settings(runs: Iterable[Run]) -> RunSettings | None:
    """Return the settings of the newest run that recorded any. The runs come oldest first."""
    return next((run.settings for run in reversed(list(runs)) if run.settings), None)


def differences(recorded: RunSettings | None, asked: RunSettings | None, stage: Stage) -> list[str]:
    """List the settings by which the stage answers another question than the one asked.

    Nothing can be said of evidence that recorded no settings, except which imports its probe tried.
    """
    if asked is None or stage.kind not in ("probe", "suite"):
        return []
    keys = _differing(recorded.shared, asked.shared) if recorded else set()
    if stage.kind == "suite" and recorded and stage.name in recorded.suites and stage.name in asked.suites:
        then, now = recorded.suites[stage.name], asked.suites[stage.name]
        keys |= _differing(then, now) - (set() if CODE in then and CODE in now else {CODE})
        keys |= {CODE} if changed_files(recorded, asked, stage) else set()
    found = sorted(keys - _NOT_THE_QUESTION)
    if "timeout" in keys and stage.seconds > asked.timeouts[stage.name]:
        found.append("timeout")
    if stage.kind == "probe" and any(f"import:{name}" not in stage.tests for name in asked.imports):
        found.append("imports")
    return found


def changed_files(recorded: RunSettings | None, asked: RunSettings | None, stage: Stage) -> list[str]:
    """List the files that a suite used and that differ now, and those that it would now find beside them."""
    if not recorded or not asked or stage.kind != "suite":
        return []
    then, now = recorded.suite_files.get(stage.name), asked.suite_files.get(stage.name)
    if not then or not now or then is now:
        return []
    # What git does not track may be absent from a checkout, and may differ between the machines of two runs.
    absent = {name for name in then.untracked if now.hashes.get(name) is None}
    excused = absent | set(then.untracked).intersection(now.untracked)
    edited = [name for name, was in then.hashes.items() if now.hashes.get(name, was) != was]
    added = [
        f"{folder}/{child}"
        for folder, children in then.listings.items()
        for child in set(now.listings.get(folder, ())).difference(children)
    ]
    return sorted({*edited, *added} - excused - set(now.untracked).intersection(added))


def is_same_project(one: Run, other: Run, suite: str | None) -> bool | None:
    """Whether nothing of the project's differs between two runs: its files, its settings and those of the suite.

    None if a run did not record enough to tell.
    """
    if one.subject.content != other.subject.content:
        return False
    if not one.settings or not other.settings:
        return None
    ours, theirs = (
        (s.shared, s.imports, s.files, s.suites.get(suite or "")) for s in (one.settings, other.settings)
    )
    return ours == theirs


def _differing(one: Hashes, other: Hashes) -> set[str]:
    return {key for key in {*one, *other} if one.get(key) != other.get(key)}
