"""Merges the results that several runs have for one cell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.evidence.results import CellResult, Counts, Evidence, Failure, Stage
from compat.judge import verdict
from compat.util.wording import plural


@dataclass(frozen=True, kw_only=True)
class CellAttempt:
    """A cell's result in one run."""

    evidence: Evidence
    result: CellResult


@dataclass(frozen=True, kw_only=True)
class MergedCell:
    result: CellResult
    folder: Path | None = None
    """The evidence that holds its lock."""
    logs: tuple[tuple[Stage, Path], ...] = ()


def merge_cell(attempts: Sequence[CellAttempt]) -> MergedCell:
    """Merge a cell's results, given oldest first. A newer result of a stage replaces an older one."""
    tried = [attempt for attempt in attempts if attempt.result.status != "elsewhere"] or attempts
    newest = next((attempt for attempt in reversed(tried) if attempt.result.stages), tried[-1])
    if not newest.result.stages or _later_attempt_is_empty(tried[-1], newest):
        return MergedCell(result=tried[-1].result, folder=tried[-1].evidence.folder)
    parts: dict[tuple[str, str], dict[tuple[int, int] | None, tuple[Stage, Path]]] = {}
    for attempt in (attempt for attempt in tried if _same_inputs(attempt.result, newest.result)):
        for stage in attempt.result.stages:
            found = parts.setdefault((stage.kind, stage.name), {})
            _add(found, stage, attempt.evidence.folder, beside=_is_part(attempt))
    stages = [_join_parts(list(found.values())) for found in parts.values()]
    done = {stage.name for stage, _ in stages if stage.kind == "suite"}
    if all(stage.status in ("passed", "known") for stage, _ in stages):
        asked = dict.fromkeys(name for attempt in tried for name in attempt.evidence.run.suites)
        stages += [(_absent(name), Path()) for name in asked if name not in done]
    summary = verdict.summary(stage for stage, _ in stages)
    unchanged = summary["stages"] == newest.result.stages
    return MergedCell(
        result=newest.result if unchanged else newest.result.model_copy(update=summary),
        folder=newest.evidence.folder,
        logs=tuple((stage, folder / stage.log) for stage, folder in stages if stage.log),
    )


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
    """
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


def _join_parts(parts: list[tuple[Stage, Path]]) -> tuple[Stage, Path]:
    """Join the parts of a suite into one stage, with the log of the worst part."""
    stages = sorted((stage for stage, _ in parts), key=lambda stage: stage.part or ())
    if stages[0].part is None:
        return parts[0]
    status = verdict.worst(stage.status for stage in stages)
    worst, folder = next(pair for pair in parts if pair[0].status == status)
    problems = [
        Failure(type="NotRun", message=problem, infrastructure=True) for problem in _coverage_problems(stages)
    ]
    tests = {test: result for stage in stages for test, result in stage.tests.items()}
    tests |= {
        test: result for stage in stages for test, result in stage.tests.items() if result[0] == "failed"
    }
    failures = {(f.test, f.headline): f for stage in stages for f in stage.failures}
    excess = [] if problems else _too_many_skipped(worst, Counts.of(outcome for outcome, _ in tests.values()))
    update = {
        "status": verdict.worst([status, "error" if problems else "failed" if excess else "passed"]),
        "tests": tests,
        "skip_reasons": dict(sum((Counter(stage.skip_reasons) for stage in stages), Counter[str]())),
        "failures": (*failures.values(), *problems, *excess),
        "complete": not problems,
        "part": None,
        "seconds": round(sum(stage.seconds for stage in stages), 3),
        "finished": min((stage.finished for stage in stages if stage.finished), default=None),
        "cached": all(stage.cached for stage in stages),
    }
    return worst.model_copy(update=update), folder


def _coverage_problems(stages: Sequence[Stage]) -> list[str]:
    name, parts = stages[0].name, [stage.part for stage in stages if stage.part]
    count = parts[0][1]
    if missing := [str(number) for number in range(1, count + 1) if (number, count) not in parts]:
        return [f"Of the {count} parts of suite {name}, there is no result for {', '.join(missing)}."]
    if len({stage.facts.get("collected") for stage in stages}) > 1:
        return [f"The parts of suite {name} collected different tests, so some may have run in none."]
    if not any(stage.counts.passed or stage.failures for stage in stages):
        return [f"No test passed in any part of suite {name}."]
    return []


def _too_many_skipped(part: Stage, counts: Counts) -> list[Failure]:
    ceiling, total = float(part.facts.get("max-skipped", 1)), sum(counts.model_dump().values())
    message = f"{counts.skipped} of {plural(total, 'test')} were skipped, over the ceiling of {ceiling:.0%}."
    return [Failure(type="TooManySkipped", message=message)] if counts.skipped > ceiling * total else []


def _absent(suite: str) -> Stage:
    message = f"Suite {suite} has no result with this cell's wheel and lock."
    failure = Failure(type="NotRun", message=message, infrastructure=True)
    return Stage(kind="suite", name=suite, status="error", failures=(failure,), complete=False)
