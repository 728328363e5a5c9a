"""Compares two JSON files that pytest-benchmark saved."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from compat import __version__
from compat.evidence.base import Record
from compat.evidence.benchmarks import Absence, Benchmark, Comparison, Pair, Side, Slowdown, Times, differing
from compat.util.errors import UsageError

# The standard error of a median is this many interquartile ranges over the root of the count.
_MEDIAN_ERROR = 0.93
_Seconds = Annotated[float, Field(gt=1e-15, lt=1e9)]
_MACHINE = ("node", "system", "machine", "python_version")


class _Stats(Record):
    mean: _Seconds
    max: _Seconds
    median: _Seconds
    iqr: float = Field(0, ge=0, lt=1e9)
    rounds: int = Field(1, ge=1, le=2**53)

    @property
    def error(self) -> float:
        return _MEDIAN_ERROR * self.iqr / self.median / math.sqrt(self.rounds)


class _SavedBenchmark(Record):
    name: str
    fullname: str | None = None
    params: dict[str, Any] | None = None
    extra_info: dict[str, Any] = {}
    stats: _Stats

    @property
    def device(self) -> str:
        named = str(self.extra_info.get("device") or (self.params or {}).get("device") or "cpu")
        known = re.search(r"\b(cpu|cuda|mps|xpu)\b", named)  # an object is saved as its repr
        return known[1] if known else named.partition(":")[0]


class _SavedFile(Record):
    machine_info: dict[str, Any] = {}
    benchmarks: list[_SavedBenchmark]

    @property
    def machine(self) -> dict[str, str]:
        cpu = self.machine_info.get("cpu")
        facts = {name: self.machine_info.get(name) for name in _MACHINE}
        facts["cpu"] = cpu.get("brand_raw") if isinstance(cpu, dict) else None
        return {name: str(value) for name, value in facts.items() if value}


def is_saved(spec: str | None) -> bool:
    """Say whether the spec names a saved JSON file, and not a package."""
    return spec is not None and spec.lower().endswith(".json") and not Path(spec).is_dir()


def compare(base: Path, subject: Path, *, min_effect: float, slowdown: Slowdown) -> Comparison:
    """Compare the medians of two saved files."""
    files = _read(base), _read(subject)
    old, new = ({entry.fullname or entry.name: entry for entry in file.benchmarks} for file in files)
    return Comparison(
        tool=__version__,
        base=Side(spec=str(base), label=base.name),
        subject=Side(spec=str(subject), label=subject.name),
        method="files",
        min_effect=min_effect,
        slowdown=slowdown,
        differences=differing(files[0].machine, files[1].machine),
        benchmarks=tuple(_benchmark(name, old.get(name), new.get(name)) for name in {**new, **old}),
        rounds=1,
        finished=datetime.now(UTC),
    )


def _benchmark(name: str, base: _SavedBenchmark | None, subject: _SavedBenchmark | None) -> Benchmark:
    either = subject or base
    assert either
    return Benchmark(
        name=name,
        device=either.device,
        base=_times(base),
        subject=_times(subject),
        pairs=(_pair(base.stats, subject.stats),) if base and subject else (),
    )


def _pair(base: _Stats, subject: _Stats) -> Pair:
    return Pair(subject.median / base.median, math.hypot(base.error, subject.error))


def _times(entry: _SavedBenchmark | None) -> Times | Absence:
    return Times(mean=entry.stats.mean, max=entry.stats.max) if entry else Absence(kind="missing")


def _read(path: Path) -> _SavedFile:
    """Parse a saved file. It may be empty, as pytest-benchmark leaves it when it measured nothing."""
    try:
        content = path.read_bytes()
        return _SavedFile.model_validate_json(content) if content.strip() else _SavedFile(benchmarks=[])
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = f"{where}: {first['msg']}" if where else first["msg"]
        raise UsageError(f"{path} is not what `pytest --benchmark-json` writes. {problem}.") from None
