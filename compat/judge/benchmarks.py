"""Judges benchmarks. A change is reported only when it is both significant and at least `min-effect`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from compat.evidence.benchmarks import Absence, Benchmark, Comparison, Times
from compat.evidence.results import Failure
from compat.judge.benchmark_statistics import Estimate, across_processes, from_single_runs
from compat.judge.signatures import signature
from compat.judge.verdict import Verdict
from compat.util.wording import plural

RowVerdict = Literal["faster", "slower", "same", "inconclusive"]
UncomparedKind = Literal["failed", "added", "removed", "skipped"]
ROW_VERDICTS: tuple[RowVerdict, ...] = ("slower", "faster", "inconclusive", "same")
UNCOMPARED_KINDS: tuple[UncomparedKind, ...] = ("failed", "added", "removed", "skipped")


@dataclass(frozen=True, kw_only=True)
class ComparedBenchmark:
    """A benchmark that both sides timed."""

    name: str
    device: str
    base: Times
    subject: Times
    pairs: int
    estimate: Estimate
    verdict: RowVerdict


@dataclass(frozen=True, kw_only=True)
class UncomparedBenchmark:
    """A benchmark that could not be compared."""

    benchmark: Benchmark
    kind: UncomparedKind
    reason: str
    new: bool = False
    """Whether it fails on the subject, and not in the same way on the base."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """A comparison with the verdict on each benchmark and on the whole."""

    comparison: Comparison
    rows: tuple[ComparedBenchmark, ...]
    uncompared: tuple[UncomparedBenchmark, ...]
    failure_reasons: tuple[str, ...]
    """Why it fails."""
    incomplete_reasons: tuple[str, ...]
    """Why it cannot pass even if nothing fails."""

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self.failure_reasons, *self.incomplete_reasons)

    @property
    def verdict(self) -> Verdict:
        return "failed" if self.failure_reasons else "incomplete" if self.incomplete_reasons else "passed"


def judge(comparison: Comparison) -> Judgement:
    rows = compared_benchmarks(comparison)
    compared = {row.name for row in rows}
    uncompared = [
        _uncompared_entry(benchmark) for benchmark in comparison.benchmarks if benchmark.name not in compared
    ]
    return Judgement(
        comparison=comparison,
        rows=tuple(rows),
        uncompared=tuple(uncompared),
        failure_reasons=tuple(_failure_reasons(comparison, rows, uncompared)),
        incomplete_reasons=tuple(_incomplete_reasons(comparison, rows, uncompared)),
    )


def compared_benchmarks(comparison: Comparison) -> list[ComparedBenchmark]:
    """Estimate and judge each benchmark that both sides timed.

    One that failed in a later round still counts towards the multiple-comparison correction, so that this
    stays fixed.
    """
    paired = [benchmark for benchmark in comparison.benchmarks if benchmark.pairs]
    if comparison.method == "files":
        estimates = from_single_runs([benchmark.pairs[0] for benchmark in paired])
    else:
        estimates = [across_processes(benchmark.pairs, len(paired)) for benchmark in paired]
    return [
        ComparedBenchmark(
            name=benchmark.name,
            device=benchmark.device,
            base=benchmark.base,
            subject=benchmark.subject,
            pairs=len(benchmark.pairs),
            estimate=estimate,
            verdict=verdict_on(estimate, comparison.min_effect),
        )
        for benchmark, estimate in zip(paired, estimates, strict=True)
        if isinstance(benchmark.base, Times) and isinstance(benchmark.subject, Times)
    ]


def verdict_on(estimate: Estimate, min_effect: float) -> RowVerdict:
    """Judge one benchmark by its estimate.

    Swapping the sides swaps `faster` and `slower`, and changes nothing else.
    """
    if estimate.interval is None:
        return "inconclusive"
    (low, high), limit = estimate.interval, 1 + min_effect
    if low > 1 and estimate.ratio >= limit:
        return "slower"
    if high < 1 and estimate.ratio <= 1 / limit:
        return "faster"
    return "same" if 1 / limit < low and high < limit else "inconclusive"


def _uncompared_entry(benchmark: Benchmark) -> UncomparedBenchmark:
    base, subject = (s if isinstance(s, Absence) else None for s in (benchmark.base, benchmark.subject))
    if subject and subject.kind == "failed":
        if base and base.kind == "failed" and _signature(base) == _signature(subject):
            return UncomparedBenchmark(
                benchmark=benchmark, kind="failed", reason=f"on both sides: {subject.reason}"
            )
        return UncomparedBenchmark(
            benchmark=benchmark, kind="failed", reason=f"on the subject: {subject.reason}", new=True
        )
    if base and base.kind == "failed":
        return UncomparedBenchmark(benchmark=benchmark, kind="failed", reason=f"on the base: {base.reason}")
    if not_run := next((side for side in (base, subject) if side and side.kind == "not-run"), None):
        return UncomparedBenchmark(benchmark=benchmark, kind="skipped", reason=not_run.reason)
    if not (base or subject):
        return UncomparedBenchmark(
            benchmark=benchmark, kind="skipped", reason="the sides never ran it together"
        )
    if base and subject:
        return UncomparedBenchmark(benchmark=benchmark, kind="skipped", reason=subject.reason or base.reason)
    if base:
        return UncomparedBenchmark(benchmark=benchmark, kind="added", reason=_why_absent(base, "base"))
    return UncomparedBenchmark(benchmark=benchmark, kind="removed", reason=_why_absent(subject, "subject"))


def _signature(failed: Absence) -> str:
    kind, _, message = failed.reason.partition(": ")
    return signature(Failure(type=kind, message=message))


def _why_absent(absence: Absence | None, side: str) -> str:
    return f"skipped on the {side}: {absence.reason}" if absence and absence.reason else ""


def _failure_reasons(
    comparison: Comparison, rows: Sequence[ComparedBenchmark], uncompared: Sequence[UncomparedBenchmark]
) -> Iterable[str]:
    if new := sum(entry.new for entry in uncompared):
        yield f"{plural(new, 'benchmark')} failed on the subject, and not so on the base."
    slower = sum(row.verdict == "slower" for row in rows)
    if slower and comparison.slowdown != "report":
        yield f"{plural(slower, 'benchmark')} became slower, which the policy forbids."


def _incomplete_reasons(
    comparison: Comparison, rows: Sequence[ComparedBenchmark], uncompared: Sequence[UncomparedBenchmark]
) -> Iterable[str]:
    if comparison.finished is None:
        yield "The comparison of benchmarks was interrupted."
    if not rows:
        yield "No benchmark was measured on both sides."
    elif all(row.verdict == "inconclusive" for row in rows):
        more = (
            " Give it a larger --budget, or a quieter machine." if comparison.method == "interleaved" else ""
        )
        yield f"No benchmark could be decided.{more}"
    elif comparison.slowdown == "rule-out":
        unmeasured = sum(entry.kind in ("failed", "removed") and not entry.new for entry in uncompared)
        if left := unmeasured + sum(_may_be_slower(row, comparison.min_effect) for row in rows):
            yield f"A slowdown was not ruled out for {plural(left, 'benchmark')}, as the policy asks."


def _may_be_slower(row: ComparedBenchmark, min_effect: float) -> bool:
    interval = row.estimate.interval
    return row.verdict == "inconclusive" and (interval is None or interval[1] >= 1 + min_effect)
