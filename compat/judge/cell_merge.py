"""Merges the results that several runs have for one cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.evidence.results import CellResult, Evidence, Failure, Stage, StageKind
from compat.evidence.settings import CODE, RunSettings
from compat.judge import staleness, verdict
from compat.judge.outcomes import Outcomes, Place
from compat.judge.suite_parts import join_parts
from compat.util.wording import first_few, listed

_Stages = dict[tuple[str, str], tuple[Stage, Path]]
"""Each stage with the evidence folder that holds its log, by kind and name."""


@dataclass(frozen=True, kw_only=True)
class CellAttempt:
    """A cell's result in one run."""

    evidence: Evidence
    result: CellResult
    superseded: bool = False
    """Whether a later attempt took its place. Then only its failures still count."""


@dataclass(frozen=True, kw_only=True)
class MergedCell:
    result: CellResult
    folder: Path | None = None
    """The evidence that holds its lock."""
    logs: tuple[tuple[Stage, Path], ...] = ()


def merge_cell(attempts: Sequence[CellAttempt], asked: RunSettings | None) -> MergedCell:
    """Merge a cell's results, given oldest first.

    For each stage, the newest result that was made with the `asked` settings counts. It erases no earlier failure:
    a test that has passed since is flaky, and one that was not run again still fails.
    """
    counted = [attempt for attempt in attempts if not attempt.superseded] or attempts
    tried = [attempt for attempt in counted if attempt.result.status != "elsewhere"] or counted
    newest = next((attempt for attempt in reversed(tried) if attempt.result.stages), tried[-1])
    if not newest.result.stages or _later_attempt_is_empty(tried[-1], newest):
        failed = [
            one for one in attempts if one.result.status == "failed" and tried[-1].result.status == "error"
        ]
        shown = (failed or tried)[-1]
        return MergedCell(result=shown.result, folder=shown.evidence.folder)
    stages = _newest_stages([one for one in tried if _same_inputs(one.result, newest.result)], asked)
    for attempt in attempts if len(attempts) > 1 else ():
        _keep_failures(stages, attempt, newest, asked)
    if all(stage.status in ("passed", "known") for stage, _ in stages.values()):
        for name in (name for attempt in tried for name in _suites_taken_on(attempt)):
            problem = f"Suite {name} has no result with this cell's wheel and lock."
            if ("suite", name) not in stages:
                stages["suite", name] = _not_run("suite", name, problem), Path()
    summary = verdict.summary(stage for stage, _ in stages.values())
    unchanged = summary["stages"] == newest.result.stages
    return MergedCell(
        result=newest.result if unchanged else newest.result.model_copy(update=summary),
        folder=newest.evidence.folder,
        logs=tuple((stage, folder / stage.log) for stage, folder in stages.values() if stage.log),
    )


def _suites_taken_on(attempt: CellAttempt) -> Sequence[str]:
    run = attempt.evidence.run
    return () if run.narrowing else [name for name in run.suites if name not in attempt.result.not_applying]


def _newest_stages(attempts: Sequence[CellAttempt], asked: RunSettings | None) -> _Stages:
    """Take the newest result of each stage. One that was made with other settings is no result."""
    parts: dict[tuple[str, str], dict[tuple[int, int] | None, tuple[Stage, Path]]] = {}
    stale: _Stages = {}
    for attempt in attempts:
        for stage in attempt.result.stages:
            key, folder = (stage.kind, stage.name), attempt.evidence.folder
            if changed := staleness.differences(attempt.evidence.run.settings, asked, stage):
                if files := staleness.changed_files(attempt.evidence.run.settings, asked, stage):
                    changed[changed.index(CODE)] = f"test code or data ({first_few(files)})"
                what = f"Suite {stage.name}" if stage.kind == "suite" else "The probe"
                problem = f"{what} has to run again: its result is from before a change to {listed(changed)}."
                stale[key] = _not_run(stage.kind, stage.name, problem), folder
            else:
                _add(parts.setdefault(key, {}), stage, folder, beside=_is_part(attempt))
    return stale | {key: join_parts(list(found.values())) for key, found in parts.items()}


def _keep_failures(
    stages: _Stages, earlier: CellAttempt, newest: CellAttempt, asked: RunSettings | None
) -> None:
    """Add to the stages those failures of an attempt that the newer results do not account for."""
    run, result = earlier.evidence.run, earlier.result
    same_wheel = (
        result.wheel == newest.result.wheel or run.subject.content == newest.evidence.run.subject.content
    )
    for then in result.stages if same_wheel else ():
        failures = [failure for failure in then.failures if not (failure.infrastructure or failure.known)]
        changed = set(staleness.differences(run.settings, asked, then)) if failures else set()
        same_inputs = _lock_of(result, then) == _lock_of(newest.result, then) and CODE not in changed
        # Other test code or another lock is another question, unless the settings may also have narrowed it.
        if not failures or then.kind == "known" or not (same_inputs or changed - {CODE}):
            continue
        if (then.kind, then.name) not in stages:
            stages[then.kind, then.name] = then, earlier.evidence.folder
            continue
        now, folder = stages[then.kind, then.name]
        if _timeout(run.settings, then) != _timeout(asked, then):
            failures = [failure for failure in failures if failure.type != "Timeout"]
        # A pass on a CPU says nothing about a failure on a GPU.
        comparable = not result.ran_on_gpu or newest.result.ran_on_gpu
        kept = list(_unaccounted(failures, now, newest.result, comparable, same_inputs and not changed))
        if kept:
            flaky_passes = newest.evidence.run.flaky == "pass"
            stages[then.kind, then.name] = _with_failures(now, kept, flaky_passes), folder


def _unaccounted(
    failures: Sequence[Failure], now: Stage, cell: CellResult, comparable: bool, same_inputs: bool
) -> Iterator[Failure]:
    """Yield the failures that the stage neither has itself nor has shown to be fixed."""
    outcomes = Outcomes(cell.model_copy(update={"stages": (now,)}))
    for failure in failures:
        place = Place(now.kind, now.name, failure.test)
        own = [one for one in now.failures if one.test == failure.test and not one.infrastructure]
        if any(one.headline == failure.headline or not (one.flaky or one.known) for one in own):
            continue
        cut_short = failure.test is None and now.status == "error"
        if cut_short or not comparable or outcomes.outcome(place) not in ("passed", "flaky"):
            yield failure
        elif same_inputs:
            yield failure.model_copy(update={"flaky": True})


def _with_failures(stage: Stage, failures: Sequence[Failure], flaky_passes: bool) -> Stage:
    tests = dict(stage.tests)
    for failure in failures:
        if failure.test is not None:
            outcome, seconds = tests.get(failure.test, ("not-run", 0))
            tests[failure.test] = "flaky" if failure.flaky and outcome != "failed" else "failed", seconds
    stage = stage.model_copy(update={"tests": tests, "failures": (*stage.failures, *failures)})
    return stage.model_copy(update={"status": verdict.stage_status(stage, flaky_passes=flaky_passes)})


def _lock_of(cell: CellResult, stage: Stage) -> str | None:
    own = cell.suite_locks.get(stage.name) if stage.kind == "suite" else None
    return own.lock if own else cell.lock


def _timeout(settings: RunSettings | None, stage: Stage) -> float | None:
    return settings.timeouts.get(stage.name) if settings else None


def _later_attempt_is_empty(last: CellAttempt, newest: CellAttempt) -> bool:
    """Whether a later attempt left no result, in which case an earlier pass no longer counts."""
    return last is not newest and not _is_part(last)


def _is_part(attempt: CellAttempt) -> bool:
    run = attempt.evidence.run
    return bool(run.shard) and any(shard.part for shard in run.plan.shards)


def _same_inputs(one: CellResult, other: CellResult) -> bool:
    return one.lock == other.lock and (
        not one.wheel or not other.wheel or one.wheel.sha256 == other.wheel.sha256
    )


def _add(
    found: dict[tuple[int, int] | None, tuple[Stage, Path]], stage: Stage, folder: Path, *, beside: bool
) -> None:
    """Add a stage's result to those found so far, replacing what it supersedes.

    The parts of a suite run side by side, so for a stage that each of them repeats, the worst result counts.
    A narrowed result supersedes only another such.
    """
    if _is_narrowed(stage) and not all(_is_narrowed(earlier) for earlier, _ in found.values()):
        return
    for part, (earlier, _) in list(found.items()):
        if (
            beside
            and part is stage.part is None
            and verdict.worst([stage.status, earlier.status]) != stage.status
        ):
            return
        if (part and part[1]) != (stage.part and stage.part[1]):
            del found[part]
    found[stage.part] = stage, folder


def _is_narrowed(stage: Stage) -> bool:
    return not stage.complete and stage.part is None


def _not_run(kind: StageKind, name: str, problem: str) -> Stage:
    failure = Failure(type="NotRun", message=problem, infrastructure=True)
    return Stage(kind=kind, name=name, status="error", failures=(failure,), complete=False)
