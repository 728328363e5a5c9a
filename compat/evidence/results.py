"""What happened in each cell, and the run that it was part of."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from compat.evidence.base import Record
from compat.evidence.findings import CheckResult
from compat.evidence.plans import LockedCell, Plan, SubjectRecord
from compat.evidence.settings import RunSettings
from compat.model.backends import CPU

Outcome = Literal["passed", "failed", "skipped", "flaky", "not-run"]
StageKind = Literal["build", "install", "probe", "suite", "known"]
StageStatus = Literal["passed", "failed", "known", "error"]
CellStatus = Literal["passed", "failed", "known", "elsewhere", "impossible", "error"]


class Failure(Record):
    test: str | None = None
    """A test's id, or a check of the probe such as `native:pkg._ext`. None for the stage as a whole."""
    type: str
    """The exception's class, or else one of ours, such as Crash, Timeout or NothingRan."""
    message: str
    detail: str = ""
    """The traceback, the stacks or the end of the output."""
    phase: str | None = None
    """Where in a test's life it happened: `collect`, `setup`, `call` or `teardown`."""
    subtest: str | None = None
    """The label of the subtest. One test can have a failure for each subtest and phase."""
    frames: tuple[str, ...] = ()
    """Where it was raised, outermost first, in words that an edit elsewhere in the file leaves unchanged."""
    flaky: bool = False
    """The test passed when it was run again on the same inputs."""
    infrastructure: bool = False
    """The cause is outside the subject, so the result is neither a pass nor a failure."""
    known: str | None = None
    """The reason of the known fault that covers it."""
    passes_alone: bool = False
    """The test fails only after others of its suite."""

    @property
    def is_inexcusable(self) -> bool:
        """Whether it shows that the wheel was not what ran, which voids the passes beside it."""
        return self.type == "Shadowed"

    @property
    def headline(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class Counts(Record):
    passed: int = 0
    failed: int = 0
    """Flaky tests count here too."""
    skipped: int = 0
    """Expected failures count here too."""
    not_run: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.skipped + self.not_run

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: number + getattr(other, name) for name, number in self})

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> Self:
        seen = Counter(outcomes)
        failed = seen["failed"] + seen["flaky"]
        return cls(passed=seen["passed"], failed=failed, skipped=seen["skipped"], not_run=seen["not-run"])


class FileCoverage(Record):
    """A file's lines, as sets of bits in hexadecimal. Bit n stands for line n."""

    statements: str = Field(pattern=r"^[0-9a-f]+$")
    executed: str = Field(pattern=r"^[0-9a-f]+$")


class Stage(Record):
    """The result of one step of a cell. `known` is the step that finds known faults that no longer happen."""

    kind: StageKind
    name: str
    """The suite's name, or else the kind."""
    status: StageStatus = "error"
    tests: dict[str, tuple[Outcome, float]] = {}
    """Outcome and seconds, by test id or by check of the probe."""
    skip_reasons: dict[str, int] = {}
    xfailed: tuple[str, ...] = ()
    """Those of the skipped tests that ran, and failed as expected."""
    files: tuple[str, ...] = ()
    """The test files that it collected, or that its command read, and that no test's id names."""
    ignored_data: dict[str, str | None] = {}
    """A hash of each file in its folder that it read, and that git ignores. None for one that was missing."""
    coverage: dict[str, FileCoverage] | None = None
    """By the project's own path of each Python file in the wheel. None if it was not measured."""
    failures: tuple[Failure, ...] = ()
    facts: dict[str, str] = {}
    """What the probe saw: `device` (cpu or cuda), `gpu`, `cuda`."""
    remarks: tuple[str, ...] = ()
    """What the user should know about this step, though it fails nothing."""
    complete: bool = True
    """False when only some of the suite's tests were asked for."""
    part: tuple[int, int] | None = None
    """Which of how many parts, of a suite that spans jobs."""
    seconds: float = 0
    finished: datetime | None = None
    """When it really ran, which for a reused result is before this run."""
    cached: bool = False
    key: str | None = None
    """The evidence key."""
    log: str | None = None
    """Relative to the evidence folder."""

    @property
    def counts(self) -> Counts:
        return Counts.of(outcome for outcome, _ in self.tests.values())

    @property
    def collection_errors(self) -> int:
        """How many of the failed are files or classes that could not be collected."""
        return len(
            {failure.test for failure in self.failures if failure.phase == "collect"} & self.tests.keys()
        )


class WheelRecord(Record):
    filename: str
    sha256: str
    built_against: str | None = None
    """The torch that we built it with."""


class CellResult(LockedCell):
    status: CellStatus
    cached: bool = False
    """Whether every result was reused."""
    tests: Counts = Counts()
    xfailed: int = 0
    """How many of the skipped tests ran, and failed as expected."""
    collection_errors: int = 0
    """Over all suites."""
    wheel: WheelRecord | None = None
    local_wheels: dict[str, str | None] = {}
    """The SHA-256 of each dependency that comes from a path or a URL, by name."""
    interpreter: str | None = None
    device: Literal["cpu", "cuda", "rocm", "xpu"] | None = None
    """Where it ran. A CUDA cell without a GPU says `cpu`."""
    wine: str | None = None
    """The version of Wine, for a Windows cell that ran under it."""
    stages: tuple[Stage, ...] = ()

    @property
    def ran_on_gpu(self) -> bool:
        return self.device not in (None, CPU.name)

    def packages_in(self, stage: str) -> dict[str, str]:
        """Return the versions that a stage ran with, which for a suite include its own packages."""
        return self.packages | (self.suite_locks[stage].packages if stage in self.suite_locks else {})

    @property
    def suites(self) -> dict[str, Stage]:
        return {stage.name: stage for stage in self.stages if stage.kind == "suite"}

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages)


class SdistBuild(Record):
    """What came of building a wheel from an sdist."""

    filename: str
    content: str
    """A hash of the sdist's files, which is the same however often it is packed."""
    python_files: dict[str, str] = {}
    """The hash of each Python file in that wheel, by its path."""
    data_files: tuple[str, ...] = ()
    """The paths of its files that are neither Python, native code nor metadata."""
    data_hashes: dict[str, str] = {}
    """The hash of each of those. Empty in evidence that does not say."""
    extension_modules: tuple[str, ...] | None = None
    """Its compiled modules, by their dotted names. None in evidence that does not say."""
    entry_points: tuple[str, ...] | None = None
    """None in evidence that does not say."""
    metadata: str = ""
    """That wheel's core metadata, without its description."""
    failure: Failure | None = None
    aids: tuple[str, ...] = ()
    """The maintainer's settings that the build had, and that a user's installer does not."""
    unaided_failure: Failure | None = None
    """How the build failed without them, if that was tried."""


class Narrowing(Record):
    """How the command line narrowed a run's suites. Such results prove nothing to the gate."""

    tests: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    """More arguments for the test runner."""
    failed: bool = False
    """Only what had failed before was run."""


class Run(Record):
    """The record in `run.json`. It is written as the run starts, and again as it ends."""

    tool: str
    """compat's version."""
    subject: SubjectRecord
    """What was tested. A saved plan may have been made from another form of it."""
    plan: Plan
    """`plan.cells` are the cells that this run took on."""
    suites: tuple[str, ...] = ()
    """The suites that this run took on."""
    narrowing: Narrowing | None = None
    test_files: tuple[str, ...] = ()
    """The project's files that define tests, whether or not a suite collects them."""
    shard: tuple[int, int] | None = None
    attempt: int | None = None
    """Which attempt at its job, where the CI says so."""
    rerun: tuple[str, ...] = ("compat", "run")
    """The command that runs it again, to which `--cell ID` can be added."""
    flaky: Literal["fail", "pass"] | None = None
    """The matrix file's policy on flaky tests."""
    settings: RunSettings | None = None
    """None in evidence from before settings were recorded."""
    sdists: tuple[SdistBuild, ...] = ()
    base_ref: str | None = None
    """The git ref whose merge base this is, when it ran only to class another run's failures."""
    started: datetime
    finished: datetime | None = None
    """None when the run was cut short."""
    check: CheckResult | None = None
    problems: tuple[str, ...] = ()
    """What fails the run and belongs to no cell."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The contents of an evidence folder."""

    folder: Path
    run: Run
    cells: tuple[CellResult, ...]
    """One for each cell that the run took on. A cell that left no result is an `error`."""

    @functools.cached_property
    def plan_id(self) -> str:
        return self.run.plan.id
