"""The records of `bench.json`: the measurements of a comparison, from which the verdicts are computed."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import AwareDatetime, Field

from compat.evidence.base import Record

FILE_NAME = "bench.json"
WHOLE_SUITE = "."
SideName = Literal["base", "subject"]
SIDES: tuple[SideName, SideName] = ("base", "subject")
Slowdown = Literal["report", "fail", "rule-out"]
Positive = Annotated[float, Field(gt=1e-30, lt=1e30)]
Differences = dict[str, tuple[str | None, str | None]]


class Side(Record):
    """One of the two things compared: the base or the subject."""

    spec: str
    """The subject or the file, as it was given."""
    label: str
    cell: str | None = None
    wheel: str | None = None
    """The SHA-256 of the wheel that was timed."""


class Times(Record):
    """The mean and the longest time of one call, in seconds."""

    mean: Positive
    max: Positive


class Absence(Record):
    """Why one side has no time for a benchmark."""

    kind: Literal["missing", "skipped", "failed", "not-run"]
    reason: str = ""


class Pair(NamedTuple):
    """The timing of one process of the subject relative to one of the base."""

    ratio: Positive
    """The subject's time over the base's."""
    error: Annotated[float, Field(ge=0, lt=1e30)]
    """The standard error of its logarithm within those two processes."""


class Benchmark(Record):
    name: str
    """pytest's id. A file that could not be imported, or `WHOLE_SUITE`, stands here too."""
    device: str = "cpu"
    base: Times | Absence
    subject: Times | Absence
    pairs: tuple[Pair, ...] = ()


class Comparison(Record):
    """The whole of `bench.json`."""

    tool: str
    base: Side
    subject: Side
    method: Literal["interleaved", "files"] = "interleaved"
    min_effect: Positive = 0.05
    slowdown: Slowdown = "report"
    """The policy under which it was run."""
    differences: Differences = {}
    """What else differs between the sides, by name: the base's and the subject's."""
    benchmarks: tuple[Benchmark, ...] = ()
    narrowed: bool = False
    """Whether the command line picked only some of the benchmarks."""
    rounds: int = 0
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    load: float | None = None
    """The machine's mean load for each core meanwhile, ours included."""
    finished: AwareDatetime | None = None
    """None when it was interrupted."""


def differing(base: Mapping[str, str], subject: Mapping[str, str]) -> Differences:
    """Find the names whose values differ between the sides, each with the base's and the subject's value."""
    pairs = {name: (base.get(name), subject.get(name)) for name in sorted({*base, *subject})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
