"""Runs a whole comparison: rounds of new processes, until every benchmark is decided or the budget is spent."""

import contextlib
import random
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import psutil

from compat import __version__
from compat.bench import variants
from compat.bench.process import VariantEnv
from compat.bench.rounds import Round
from compat.bench.schedule import Pace, next_round
from compat.bench.totals import Totals
from compat.config.suites import Benchmarks
from compat.evidence.benchmarks import Comparison, SideName, Slowdown, differing
from compat.judge.benchmark_statistics import MOST_ROUNDS
from compat.judge.benchmarks import compared_benchmarks
from compat.processes import benchmark_lock, capacity
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import open_workspace
from compat.util.errors import Cancelled
from compat.util.threads import cancelled

# A benchmark that sits rounds out, or skips itself in some, needs more rounds than it gets ratios.
_MOST_ATTEMPTS = 2 * MOST_ROUNDS


@dataclass(kw_only=True)
class BenchRun:
    """Compares the benchmarks of two variants."""

    base: variants.Variant
    subject: variants.Variant
    suite: LocatedSuite
    settings: Benchmarks
    slowdown: Slowdown
    logs: Path
    progress: Callable[[str], None] = lambda doing: None
    _totals: Totals = field(default_factory=Totals, init=False)
    _loads: list[float] = field(default_factory=list, init=False)
    _began: float = field(default=0, init=False)
    _rounds: int = field(default=0, init=False)
    _pace: Pace = field(default=Pace(start_up=0, each=0), init=False)

    def run(self) -> Comparison:
        """Install both sides, and time them.

        An interrupt ends it early, and the results so far are returned.
        """
        with contextlib.ExitStack() as opened:
            self.progress("installing")
            self.logs.mkdir(exist_ok=True)
            variant_envs: dict[SideName, VariantEnv] = {
                "base": self._install(opened, "base", self.base),
                "subject": self._install(opened, "subject", self.subject),
            }
            opened.enter_context(
                benchmark_lock.exclusive(lambda: self.progress("waiting for other cells to finish"))
            )
            self._began = time.monotonic()
            try:
                self._run_rounds(variant_envs)
            except (Cancelled, KeyboardInterrupt):
                cancelled.set()
                return self._record()
            record = self._record().model_copy(update={"finished": datetime.now(UTC)})
            for variant_env in variant_envs.values():
                variant_env.workspace.env.share_bytecode(variant_env.workspace.env.changes().bytecode)
            return record

    def _install(self, opened: contextlib.ExitStack, name: SideName, variant: variants.Variant) -> VariantEnv:
        workspace = opened.enter_context(open_workspace(variant.env_spec, log=self.logs / "install.log"))
        workspace.prepare(self.suite, record_reads=False)
        return VariantEnv(workspace=workspace, suite=self.suite, log=self.logs / f"{name}.log")

    def _run_rounds(self, variant_envs: Mapping[SideName, VariantEnv]) -> None:
        """Run rounds while benchmarks are undecided and time is left.

        The first round always runs to its end, so that every benchmark has a result.
        """
        self._round(variant_envs, None, lambda: True)
        while self._rounds < _MOST_ATTEMPTS:
            rows = next_round(
                compared_benchmarks(self._record()), self.settings.min_effect, self._pace, self._time_left()
            )
            if not (wanted := {row.name for row in rows}):
                return
            only = [name for name, known in self._totals.benchmarks().items() if known.name in wanted]
            self._round(variant_envs, only, lambda: self._time_left() > 0)

    def _round(
        self,
        variant_envs: Mapping[SideName, VariantEnv],
        only: list[str] | None,
        should_continue: Callable[[], bool],
    ) -> None:
        self._rounds += 1
        began, first, label = time.monotonic(), 0.0, f"round {self._rounds}"
        self.progress(f"{label}, starting")
        current = Round(
            variant_envs=variant_envs,
            only=only,
            rng=random.Random(),
            noisy_limit=self._pace.noisy_limit(len(only) if only else 1, _load() or 0),
            found=self._totals.found,
            should_continue=should_continue,
        )
        with contextlib.closing(current.run()) as outcomes:
            for number, (name, outcome) in enumerate(outcomes, 1):
                self._totals.add(name, outcome)
                if (load := _load()) is not None:
                    self._loads.append(load)
                now = time.monotonic()
                first = first or now
                each = (now - first) / (number - 1) if number > 1 else self._pace.each
                self._pace = Pace(start_up=max(0, first - began - each), each=each)
                self.progress(f"{label}, {number}" + (f" of {len(only)} undecided" if only else " timed"))

    def _time_left(self) -> float:
        return self.settings.budget - (time.monotonic() - self._began)

    def _record(self) -> Comparison:
        return Comparison(
            tool=__version__,
            base=self.base.side,
            subject=self.subject.side,
            min_effect=self.settings.min_effect,
            slowdown=self.slowdown,
            differences=differing(self.base.contents, self.subject.contents),
            benchmarks=tuple(self._totals.benchmarks().values()),
            rounds=self._rounds,
            seconds=round(time.monotonic() - self._began, 1),
            load=round(statistics.fmean(self._loads), 2) if self._loads else None,
        )


def _load() -> float | None:
    """Return the load average per core. On Windows it comes from performance counters, which may be turned off."""
    try:
        return psutil.getloadavg()[0] / capacity.cores()
    except RuntimeError:
        return None
