"""A whole comparison: rounds of new processes, until every benchmark is decided or the budget is spent."""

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
from compat.config.model import Benchmarks
from compat.evidence.benchmarks import Comparison, SideName, Slowdown, differing
from compat.judge.benchmark_statistics import MOST_ROUNDS
from compat.judge.benchmarks import rows_of
from compat.processes import benchmark_lock, capacity
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import workspace
from compat.util.errors import Cancelled
from compat.util.threads import cancelled

# A benchmark that sits rounds out, or skips itself in some, needs more rounds than it gets ratios.
_MOST_ATTEMPTS = 2 * MOST_ROUNDS


@dataclass(kw_only=True)
class BenchRun:
    base: variants.Variant
    subject: variants.Variant
    suite: LocatedSuite
    settings: Benchmarks
    slowdown: Slowdown
    logs: Path
    progress: Callable[[str], None] = lambda doing: None
    _ledger: Totals = field(default_factory=Totals, init=False)
    _loads: list[float] = field(default_factory=list, init=False)
    _began: float = field(default=0, init=False)
    _rounds: int = field(default=0, init=False)
    _pace: Pace = field(default=Pace(start_up=0, each=0), init=False)

    def run(self) -> Comparison:
        """An interrupt ends it early, and what it had shown by then is returned."""
        with contextlib.ExitStack() as opened:
            self.progress("installing")
            self.logs.mkdir(exist_ok=True)
            stands: dict[SideName, VariantEnv] = {
                "base": self._stand(opened, "base", self.base),
                "subject": self._stand(opened, "subject", self.subject),
            }
            opened.enter_context(
                benchmark_lock.alone(lambda: self.progress("waiting for other cells to finish"))
            )
            self._began = time.monotonic()
            try:
                self._run_rounds(stands)
            except (Cancelled, KeyboardInterrupt):
                cancelled.set()
                return self._record()
            record = self._record().model_copy(update={"finished": datetime.now(UTC)})
            for stand in stands.values():
                stand.space.env.share_bytecode(stand.space.env.changes().bytecode)
            return record

    def _stand(self, opened: contextlib.ExitStack, name: SideName, contender: variants.Variant) -> VariantEnv:
        space = opened.enter_context(workspace(contender.recipe, log=self.logs / "install.log"))
        space.prepare(self.suite, record_reads=False)
        return VariantEnv(space=space, suite=self.suite, log=self.logs / f"{name}.log")

    def _run_rounds(self, stands: Mapping[SideName, VariantEnv]) -> None:
        """The first round is always whole, so that every benchmark is accounted for."""
        self._round(stands, None, lambda: True)
        while self._rounds < _MOST_ATTEMPTS:
            rows = next_round(
                rows_of(self._record()), self.settings.min_effect, self._pace, self._time_left()
            )
            if not (wanted := {row.name for row in rows}):
                return
            only = [name for name, known in self._ledger.benchmarks().items() if known.name in wanted]
            self._round(stands, only, lambda: self._time_left() > 0)

    def _round(
        self, stands: Mapping[SideName, VariantEnv], only: list[str] | None, may_go_on: Callable[[], bool]
    ) -> None:
        self._rounds += 1
        began, first, label = time.monotonic(), 0.0, f"round {self._rounds}"
        self.progress(f"{label}, starting")
        current = Round(
            stands=stands,
            only=only,
            chance=random.Random(),
            patience=self._pace.patience(len(only) if only else 1, _load()),
            found=self._ledger.found,
            may_go_on=may_go_on,
        )
        with contextlib.closing(current.run()) as outcomes:
            for number, (name, outcome) in enumerate(outcomes, 1):
                self._ledger.add(name, outcome)
                self._loads.append(_load())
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
            benchmarks=tuple(self._ledger.benchmarks().values()),
            rounds=self._rounds,
            seconds=round(time.monotonic() - self._began, 1),
            load=round(statistics.fmean(self._loads), 2) if self._loads else None,
        )


def _load() -> float:
    return psutil.getloadavg()[0] / capacity.cores()
