"""Scores the verdicts of `compat bench`, and the rule "one run, flagged at 5%" on the same timings. Linux only.

    python benchmarks/bench_verdicts.py [identical] [planted] [releases] [--keep FOLDER]

identical   one wheel against itself, on TorchRL's benchmarks and twice on 100 of the standard library
planted     the same two suites, where the subject works 10% or 25% longer in a random seventh each
releases    the default comparison of two TorchRL releases, timed as a whole

Every comparison is a real `compat bench` with its default settings, but for a smaller budget on the standard
library. All three parts take about half an hour. Exits 1 when a target is missed.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "helpers"))
from packaging_kit import make_wheel  # noqa: E402

BASE_RELEASE = "0.14.1"
TORCHRL = """
index: {as-of: 2026-12-24}
matrix: {python: [%s], backend: [%s], deps: {torch: [%s], torchrl: [0.15.0]}}
benchmarks: {pytest: "builtin:torchrl/benchmarks"}
"""
STDLIB_MATRIX = "benchmarks: {pytest: test_stdlib.py, budget: %d}\n"
# TorchRL's extension loads in the first cell, so all of its benchmarks run. The other is the default one.
IDENTICAL = [("TorchRL", TORCHRL % ("3.12", "cuda", "2.15.0")), *[("stdlib", STDLIB_MATRIX % 90)] * 2]
PLANTED = [("TorchRL", TORCHRL % ("3.11", "cpu", "2.13.0")), ("stdlib", STDLIB_MATRIX % 200)]
SHARES = [0.1, 0.25, *[0] * 5]

# The package that is compared. After each timed call it keeps the CPU busy for a share of what the call took.
# Both sides go through the same wrapper, the base with a share of nothing. It also notes pytest-benchmark's own
# mean, which is what the one-run rule reads.
PLUGIN = """
import json, os, random, resource, sys, time
from pytest_benchmark.fixture import BenchmarkFixture

plain_call = BenchmarkFixture.__call__

def waits():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

def slowed(function, share):
    def call(*args, **kwargs):
        waited, clock, cpu = waits(), time.perf_counter(), time.thread_time()
        result = function(*args, **kwargs)
        cpu, last = time.thread_time() - cpu, time.perf_counter()
        left = share * (last - clock if waits() > waited else cpu)
        while left > 0:  # without system calls, which would slow the next call down as well
            now = time.perf_counter()
            left, last = left - min(now - last, 2e-6), now  # a long gap was another program's time
        return result
    return call

def call(fixture, function, *args, **kwargs):
    share = random.Random(f"{SEED} {fixture.fullname}").choice(SHARES)
    result = plain_call(fixture, slowed(function, share) if WRAP else function, *args, **kwargs)
    with open(os.environ["NOTES"], "a") as notes:
        print(json.dumps([fixture.fullname, sys.prefix, share, fixture.stats.stats.mean]), file=notes)
    return result

BenchmarkFixture.__call__ = call
"""

STDLIB = """
import bisect, collections, copy, decimal, difflib, fractions, hashlib, heapq, json, pickle, random, re
import statistics, textwrap, zlib
import pytest

WORK = {
    "sort": lambda numbers, words: sorted(numbers * 10),
    "json": lambda numbers, words: json.loads(json.dumps(dict(zip(words, numbers)))),
    "pickle": lambda numbers, words: pickle.loads(pickle.dumps([numbers, words] + [[n] for n in numbers])),
    "regex": lambda numbers, words: re.findall(r"(\\w)\\w*\\1", " ".join(words)),
    "zlib": lambda numbers, words: zlib.compress(repr(numbers).encode()),
    "sha256": lambda numbers, words: [hashlib.sha256(word.encode()).digest() for word in words],
    "counter": lambda numbers, words: collections.Counter("".join(words)).most_common(),
    "heap": lambda numbers, words: heapq.nsmallest(len(numbers) // 2, numbers * 3),
    "bisect": lambda numbers, words: [bisect.bisect(words, word) for word in words * 3],
    "deepcopy": lambda numbers, words: copy.deepcopy([[number] for number in numbers]),
    "decimal": lambda numbers, words: sum(decimal.Decimal(number) for number in numbers),
    "fractions": lambda numbers, words: sum(fractions.Fraction(len(word), 7) for word in words),
    "variance": lambda numbers, words: statistics.variance(numbers),
    "wrap": lambda numbers, words: textwrap.wrap(" ".join(words)),
    "diff": lambda numbers, words: difflib.SequenceMatcher(None, words, words[::-1]).find_longest_match(),
    "format": lambda numbers, words: [f"{word}: {number:.3f}" for word, number in zip(words, numbers)],
    "sets": lambda numbers, words: [set(word) & set(words[0]) for word in words],
    "loop": lambda numbers, words: sum(a * b for a in numbers for b in numbers[:10]),
    "integers": lambda numbers, words: str(7 ** (3 * len(numbers))),
    "allocate": lambda numbers, words: [bytearray(4096) for _ in words],
}

@pytest.mark.parametrize("size", [100, 200, 400, 800, 1600])
@pytest.mark.parametrize("name", WORK)
def test_work(benchmark, name, size):
    rng = random.Random(0)
    numbers = [rng.random() for _ in range(size)]
    words = ["".join(rng.choices("abcdefgh", k=rng.randint(3, 9))) for _ in range(size)]
    benchmark(WORK[name], numbers, words)
"""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One benchmark's verdict in one comparison, with the slowdown that was planted in it."""

    suite: str
    planted: float
    verdict: str
    ratio: float
    covered: bool
    """Whether the interval holds the planted ratio."""
    one_run: float
    """The ratio of pytest-benchmark's means in the first pair of processes."""


def compat_bench(folder: Path, label: str, *arguments: str) -> tuple[dict, float]:
    began = time.monotonic()
    command = [sys.executable, "-m", "compat", "bench", "--json", "--out", str(folder / "bench"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.monotonic() - began
    if not done.stdout:
        sys.exit(done.stderr)
    (folder / "result.json").write_text(done.stdout, encoding="utf-8")
    result = json.loads(done.stdout)
    verdicts = [row["verdict"] for row in result["benchmarks"]]
    counts = ", ".join(
        f"{verdicts.count(word)} {word}" for word in ("slower", "faster", "same", "inconclusive")
    )
    load = (result["load"] or 0) * len(os.sched_getaffinity(0))
    print(
        f"{label}: {seconds:.0f} s, {result['rounds']} rounds, load average {load:.1f}; {counts}", flush=True
    )
    return result, seconds


def compare(work: Path, suite: str, matrix: str, shares: list[float]) -> Iterator[Trial]:
    """Run one comparison with slowdowns drawn from `shares`, and yield a trial for each benchmark."""
    folder, planted = Path(tempfile.mkdtemp(prefix=f"{suite}-", dir=work)), any(shares)
    for side, version, its in (("old", "1", [0]), ("new", "2", shares)):
        code = f"SEED, SHARES, WRAP = {random.getrandbits(32)}, {its}, {planted}\n{PLUGIN}"
        entry = {f"planted-{version}.dist-info/entry_points.txt": "[pytest11]\nplanted = planted\n"}
        make_wheel(folder / side, "planted", version, {"planted.py": code, **entry})
    notes = folder / "notes"
    (folder / "test_stdlib.py").write_text(STDLIB, encoding="utf-8")
    matrix = f"subject: new\nenv: {{NOTES: {json.dumps(str(notes))}}}\n{matrix}"
    (folder / "matrix.yaml").write_text(matrix, encoding="utf-8")
    label = f"{suite}, {'planted' if planted else 'identical'}"
    result, _ = compat_bench(folder, label, "--base", "old" if planted else "new")
    first: defaultdict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for name, side, share, mean in map(json.loads, notes.read_text(encoding="utf-8").splitlines()):
        first[name].setdefault(side, (share, mean))
    for row in result["benchmarks"]:
        (_, old), (share, new) = sorted(first[row["name"]].values())
        low, high = row["interval"] or (0, float("inf"))
        covered = low <= 1 + share <= high
        yield Trial(
            suite=suite,
            planted=share,
            verdict=row["verdict"],
            ratio=row["ratio"],
            covered=covered,
            one_run=new / old,
        )


def score(label: str, trials: list[Trial]) -> float:
    """Print one row, and return the share of the trials that compat flagged.

    A change either way counts when nothing is planted, and otherwise only `slower`.
    """
    ours = [
        trial.verdict == "slower" or (trial.verdict == "faster" and not trial.planted) for trial in trials
    ]
    theirs = [trial.one_run >= 1.05 or (trial.one_run <= 1 / 1.05 and not trial.planted) for trial in trials]
    columns = (f"{sum(hits):4} ({statistics.fmean(hits):6.1%})" for hits in (ours, theirs))
    print(f"  {label:<32}{len(trials):4} trials", *columns, f"{sum(t.covered for t in trials):6}", sep="    ")
    return statistics.fmean(ours)


def table(label: str, trials: list[Trial]) -> float:
    print(f"{label:<49}{'compat':>13}{'one run at 5%':>17}   covered")
    for suite in dict.fromkeys(trial.suite for trial in trials):
        score(suite, [trial for trial in trials if trial.suite == suite])
    share = score("all", trials)
    print(f"  median ratio found: {statistics.median(trial.ratio for trial in trials):.3f}", flush=True)
    return share


def identical(work: Path) -> bool:
    trials = [trial for suite in IDENTICAL for trial in compare(work, *suite, [0])]
    return table("identical code, flagged (target: at most 1%)", trials) <= 0.01 and len(trials) >= 300


def planted(work: Path) -> bool:
    trials = [trial for suite in PLANTED for trial in compare(work, *suite, SHARES)]
    table("untouched beside them, flagged", [trial for trial in trials if not trial.planted])
    met = [
        table(f"{share:.0%} slower, called (target: {target:.0%})", [t for t in trials if t.planted == share])
        >= target
        for share, target in ((0.1, 0.8), (0.25, 0.95))
    ]
    return all(met)


def releases(work: Path) -> bool:
    folder = Path(tempfile.mkdtemp(prefix="releases-", dir=work))
    arguments = ("-c", str(ROOT / "matrix.yaml"), "--base", BASE_RELEASE)
    result, seconds = compat_bench(folder, f"TorchRL against {BASE_RELEASE} (target: 600 s)", *arguments)
    print(f"  also different: {result['differences']}; failed: {len(result['failed'])}")
    for row in result["benchmarks"]:
        if row["verdict"] in ("slower", "faster"):
            print(f"  {row['verdict']} {row['ratio']:.2f} {row['name']}")
    return seconds < 600 and bool(result["benchmarks"])


def main() -> int:
    parts = {part.__name__: part for part in (identical, planted, releases)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep each comparison's files there")
    given = parser.parse_args()
    if unknown := set(given.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as temporary:
        (work := (given.keep or Path(temporary)).resolve()).mkdir(parents=True, exist_ok=True)
        missed = [name for name in given.parts or parts if not parts[name](work)]
    print(f"Missed: {', '.join(missed)}." if missed else "Every target was met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
