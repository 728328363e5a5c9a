"""The keys of matrix.yaml. Field descriptions become the JSON schema that editors show."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from compat.model.axes import (
    axis_name,
    axis_value,
    normalize_requirement,
    parse_backend,
    parse_extras,
    parse_import,
    parse_pin,
    parse_platform,
    parse_python,
    parse_specifier,
    project_name,
)

T = TypeVar("T")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _as_words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def _join(value: object) -> object:
    return "+".join(map(str, value)) if isinstance(value, list) else value


def _by_name(normalise: Callable[[str], str]) -> BeforeValidator:
    def rekey(value: object) -> object:
        if not isinstance(value, dict):
            return value
        rekeyed = {normalise(key): item for key, item in value.items()}
        if len(rekeyed) < len(value):
            raise ValueError("Two keys here are spellings of one name. Keep one of them.")
        return rekeyed

    return BeforeValidator(rekey)


def _selector(value: object) -> object:
    """Normalise a selector to axis values by axis. A dependency may be written by itself or under `deps`."""
    if not isinstance(value, dict):
        return value
    nested = value.get("deps")
    flat = (
        {**{k: v for k, v in value.items() if k != "deps"}, **nested} if isinstance(nested, dict) else value
    )
    selector = {}
    for key, item in flat.items():
        axis = axis_name(key)
        if not isinstance(item := _join(item) if axis == "extras" else item, str):
            raise ValueError(f"'{key}' takes one value here. Write one entry for each.")
        selector[axis] = axis_value(axis, item)
    return selector


def _moment(value: object) -> object:
    """Parse a date or a time. A date stands for the end of that day, in UTC."""
    if not isinstance(value, str):
        return value
    try:
        is_date = len(value) <= len("2026-12-25")
        moment = datetime.fromisoformat(value) + timedelta(days=1 if is_date else 0)
    except (ValueError, OverflowError):
        raise ValueError(f"'{value}' is not a date. Write it like 2026-12-25.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _age(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d{1,5}) ?(?:(h)(?:ours?)?|d(?:ays?)?)", value)):
        raise ValueError(f"'{value}' is not an age. Write it like 36h or 7d.")
    return timedelta(hours=int(match[1]) * (1 if match[2] else 24))


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text):
        raise ValueError(f"'{text}' cannot be a name. Use up to 64 letters, digits, dots and dashes.")
    return text


def _share(value: object) -> object:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, AfterValidator(_name)]
Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]
Project = Annotated[str, AfterValidator(project_name)]
Requirements = Many[Annotated[str, AfterValidator(normalize_requirement)]]
Specifier = Annotated[str, AfterValidator(parse_specifier)]
Pin = Annotated[str, AfterValidator(parse_pin)]
Selector = Annotated[dict[str, str], BeforeValidator(_selector)]
Axis = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


def _key(default: Any, description: str) -> Any:
    return Field(default, description=description)


class IndexConfig(Section):
    url: Text | None = _key(None, "The default index, in place of pip's or uv's.")
    find_links: Many[Text] = _key((), "Folders or pages of wheels, besides those of pip and uv.")
    no_index: bool | None = _key(None, "Use find-links alone.")
    as_of: Annotated[datetime, BeforeValidator(_moment)] | None = _key(None, "Ignore later uploads.")
    pytorch: Text | None = _key(None, "A mirror of PyTorch's index, with cpu/ and cu128/ below it.")
    pre: bool = _key(False, "Let `latest` and unpinned dependencies be pre-releases.")


class Matrix(Section):
    python: Axis[Annotated[str, AfterValidator(parse_python)]] | None = _key(
        None, "Minor versions, or `claimed`. The default is the Python that runs compat."
    )
    os: Axis[Annotated[str, AfterValidator(parse_platform)]] | None = _key(
        None, "linux, macos, windows, linux-aarch64 and the like. The default is this machine's."
    )
    backend: Axis[Annotated[str, AfterValidator(parse_backend)]] | None = _key(
        None, "torch builds: cpu, cuda, cu128 and the like."
    )
    deps: Annotated[dict[str, Axis[Pin]], _by_name(project_name)] = _key(
        {}, "For each dependency: versions, specifiers, lowest, latest, all, paths or git URLs."
    )
    extras: Axis[Annotated[str, BeforeValidator(_join), AfterValidator(parse_extras)]] | None = _key(
        None, "Sets of the subject's extras, each written a+b, or none."
    )
    exclude: Many[Selector] = _key((), "Removes the cells that match all values of an entry.")
    include: Many[Selector] = _key((), "Extends matching cells or adds one, as in GitHub Actions.")
    reduce: Literal["pairwise"] | None = _key(None, "Keep only enough cells to cover every pair of values.")


class Suite(Section):
    pytest: Text | None = _key(None, "A folder or file of tests, builtin:NAME or subject:PATH.")
    run: Words | None = _key(None, "A command, in place of pytest.")
    args: Words = _key((), "More arguments for pytest.")
    timeout: Seconds = _key(3600, "Seconds, for the whole suite.")
    max_skipped: Share | None = _key(None, "The largest share of tests that may be skipped, such as 10%.")
    retries: Annotated[int, Field(ge=0, le=10)] = _key(
        1, "How often a failed test is rerun, to detect a flaky one."
    )
    split: Literal["files", "tests", "never"] = _key("files", "How a long suite is shared among idle cores.")
    jobs: Annotated[int, Field(ge=1, le=64)] = _key(
        1, "The number of CI jobs that the suite is split across."
    )
    env: dict[str, str] = _key({}, "Environment variables for this suite.")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: object) -> object:
        return {"pytest": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.pytest is None) == (not self.run):
            raise ValueError("A suite needs either 'pytest: FOLDER' or 'run: COMMAND'.")
        if self.run and (self.args or self.max_skipped is not None):
            raise ValueError("'args' and 'max-skipped' go with 'pytest', not with 'run'.")
        if self.jobs > 1 and (self.run or self.split == "never"):
            raise ValueError("'jobs' needs a pytest suite that may be split.")
        return self


class Benchmarks(Section):
    pytest: Text = Field(description="A folder or file of benchmarks, builtin:NAME or subject:PATH.")
    args: Words = _key((), "More arguments for pytest.")
    env: dict[str, str] = _key({}, "Environment variables for the benchmarks.")
    timeout: Seconds = _key(900, "Seconds, for one benchmark in one process.")
    budget: Seconds = _key(480, "Seconds, after which undecided benchmarks are reported as inconclusive.")
    min_effect: Annotated[Share, Field(gt=0)] = _key(0.05, "The smallest change that counts, such as 5%.")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: object) -> object:
        return {"pytest": value} if isinstance(value, str) else value

    @property
    def suite(self) -> Suite:
        return Suite(pytest=self.pytest, args=self.args, env=self.env, timeout=self.timeout)


class Build(Section):
    torch: Pin | None = _key(None, "Build against this one torch, and test that wheel on the others.")
    requires: Requirements = _key((), "Build requirements that the project does not declare.")
    env: dict[str, str] = _key({}, "Environment variables for the build.")
    config_settings: dict[str, str] = _key({}, "Settings for the build backend.")
    sdist: bool = _key(True, "Build the wheel from the sdist, when the project makes one.")
    repair: Words = _key((), "A command that repairs {wheel} into the folder {out}.")
    timeout: Seconds = _key(3600, "Seconds, for one build.")


class FindingFilter(Section):
    """Selects the findings that an entry covers. A finding is covered only if all of it matches."""

    symbols: Many[Text] = _key((), "Patterns that every symbol of the finding must match.")
    sites: Many[Text] = _key((), "Patterns that the file of every site must match.")
    dependency: Project | None = _key(None, "The finding's dependency.")
    releases: Specifier | None = _key(None, "A range that holds all of the finding's releases.")


class Waiver(FindingFilter):
    rule: Text = Field(description="A rule's id, or a pattern such as contents/*.")
    reason: Text = Field(description="Why the finding is not a real problem.")
    expires: date | None = _key(None, "The last day on which the waiver holds.")


class KnownFault(FindingFilter):
    reason: Text = Field(description="What is broken, and why that is accepted for now.")
    subject: Specifier | None = _key(None, "The versions of the subject that have the fault.")
    cells: Many[Selector] = _key((), "The cells that have it, by axis value or locked version. Default: all.")
    probe: Text | None = _key(None, "A pattern for a check of the probe, such as native:*.")
    suite: Name | None = _key(None, "The suite in which it happens.")
    test: Text | None = _key(None, "A pattern for the ids of the failing tests.")
    message: Text | None = _key(None, "Text that the failure's message holds.")
    finding: Text | None = _key(None, "A rule of the static check.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.probe, self.test or self.suite, self.finding].count(None) != 2:
            raise ValueError("A known fault names one of: 'probe', 'finding', or 'test' and/or 'suite'.")
        if self.finding is None and self.message is None:
            raise ValueError(
                "Add 'message', a piece of the failure's text, so that no other failure is hidden."
            )
        return self


class GateWaiver(Section):
    claim: Many[Text] = Field(
        description="Ids from the gate's checklist, such as os:windows. * is a wildcard."
    )
    reason: Text = Field(description="Why the release may go out without that evidence.")
    expires: date = Field(description="The last day on which the waiver holds.")


class Policy(Section):
    flaky: Literal["fail", "pass"] | None = _key(
        None, "Whether a flaky test fails the run. By default it does, unless there is a base."
    )
    slowdown: Literal["report", "fail", "rule-out"] = _key(
        "report",
        "`fail`: a slower benchmark fails. `rule-out`: a slowdown must also be ruled out for each one.",
    )
    gpu: bool = _key(False, "Whether a release needs its CUDA claims tested on a real GPU.")
    max_age: Annotated[timedelta, BeforeValidator(_age)] | None = _key(
        None, "How old the evidence for a release may be, such as 36h or 7d."
    )
    publish: Literal["pypi"] | None = _key(
        None, "`pypi`: the gate refuses what PyPI would reject, and an sdist that was not shown to build."
    )
    waive: Many[GateWaiver] = _key((), "Claims that a release may leave unproven, for a time.")


def _runner(text: str) -> str:
    name = text.strip().lower()
    system = "linux" if name == "gpu" else name.removesuffix("-gpu")
    platform = parse_platform(system)
    return f"{platform}-gpu" if name.endswith("gpu") else platform


class Ci(Section):
    runners: Annotated[dict[str, Axis[Text]], _by_name(_runner)] = _key(
        {}, "Runner labels by system. CUDA cells go to SYSTEM-gpu, such as linux-gpu, if it is given."
    )


class Profile(Section):
    """The keys that a profile replaces."""

    matrix: Matrix = _key(Matrix(), "The axes.")
    index: IndexConfig = _key(IndexConfig(), "Where packages come from, besides pip's and uv's settings.")
    imports: Many[Annotated[str, AfterValidator(parse_import)]] = _key(
        (), "Imports that must work in every cell, each module or module:name."
    )
    install: Requirements = _key((), "More test requirements. pytest is implied.")
    suites: dict[Name, Suite] = _key({}, "What runs in every cell, by name.")
    benchmarks: Benchmarks | None = _key(None, "A pytest-benchmark suite.")
    build: Build = _key(Build(), "How source is built.")
    env: dict[str, str] = _key({}, "Environment variables for the probe and every suite.")
    pass_env: Many[Text] = _key((), "Patterns for more variables to pass into builds and cells.")
    known: Many[KnownFault] = _key((), "Faults that are shown and do not fail the run, while they last.")
    waive: Many[Waiver] = _key((), "Findings of the static check that are not real problems.")
    policy: Policy = _key(Policy(), "What fails a run or a release.")
    ci: Ci = _key(Ci(), "Where the jobs of a CI run.")


class Settings(Profile):
    """The whole of matrix.yaml."""

    subject: Text = Field(description="A release, source folder, git URL, sdist, wheel or folder of wheels.")
    profiles: dict[Name, Profile] = _key({}, "Named variations, chosen with --profile.")
