"""Renders benchmarks as one JSON document."""

from typing import Any

from compat.evidence.base import FORMAT
from compat.evidence.benchmarks import Absence, Times
from compat.judge.benchmarks import UNCOMPARED_KINDS, ComparedBenchmark, Judgement, UncomparedBenchmark


def document(judgement: Judgement) -> dict[str, Any]:
    kept = {"base", "subject", "method", "min_effect", "differences", "rounds", "seconds", "load"}
    return {
        "schema": FORMAT,
        "verdict": judgement.verdict,
        "problems": list(judgement.problems),
        **judgement.comparison.model_dump(mode="json", include=kept),
        "benchmarks": [_row(row) for row in judgement.rows],
        **{
            kind: [_uncompared_entry(entry) for entry in judgement.uncompared if entry.kind == kind]
            for kind in UNCOMPARED_KINDS
        },
    }


def _row(row: ComparedBenchmark) -> dict[str, Any]:
    return {
        "name": row.name,
        "device": row.device,
        "verdict": row.verdict,
        "ratio": row.estimate.ratio,
        "interval": row.estimate.interval,
        "pairs": row.pairs,
        "base": _times(row.base),
        "subject": _times(row.subject),
    }


def _uncompared_entry(entry: UncomparedBenchmark) -> dict[str, Any]:
    benchmark = entry.benchmark
    return {
        "name": benchmark.name,
        "reason": entry.reason,
        "base": _times(benchmark.base),
        "subject": _times(benchmark.subject),
    }


def _times(side: Times | Absence) -> dict[str, float] | None:
    return {"max": side.max, "mean": side.mean, "ops": 1 / side.mean} if isinstance(side, Times) else None
