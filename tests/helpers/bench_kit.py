"""Comparisons of benchmarks from made-up ratios."""

from compat.evidence.benchmarks import Benchmark, Comparison, Pair, Side, Times

TIMES = Times(mean=1e-3, max=2e-3)
SAME, SLOWER, UNSURE = [1.0] * 8, [1.2] * 8, [0.8, 1.3, 1.0]


def steady(ratios):
    return [Pair(ratio, 0) for ratio in ratios]


def comparison(*benchmarks, **fields):
    made = [
        one
        if isinstance(one, Benchmark)
        else Benchmark(name=f"b{n}", base=TIMES, subject=TIMES, pairs=steady(one))
        for n, one in enumerate(benchmarks)
    ]
    side = Side(spec="demo", label="demo 1.0")
    fields = {"base": side, "subject": side, "finished": "2026-01-01T00:00Z", **fields}
    return Comparison(tool="0", benchmarks=made, **fields)
