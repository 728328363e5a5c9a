"""The keys of matrix.yaml. Field descriptions become the JSON schema that editors show."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from compat.config.build import Build
from compat.config.ci import Ci
from compat.config.fields import (
    Axis,
    Install,
    Many,
    Name,
    Pin,
    Project,
    Section,
    Selector,
    Selectors,
    Specifier,
    Text,
    join_extras,
    key,
)
from compat.config.include import Include
from compat.config.suites import Benchmarks, Commands, Suite
from compat.model.axes import (
    NO_EXTRAS,
    parse_backend,
    parse_extras,
    parse_import,
    parse_platform,
    parse_python,
    split_extras,
    with_extras,
    without_credentials,
)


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


def _one_axis_each(value: object) -> object:
    """Normalise the keys, and refuse two for one dependency, which may differ in their spelling or their extras."""
    if not isinstance(value, dict):
        return value
    if len({split_extras(name)[0] for name in value}) < len(value):
        raise ValueError("Two keys here are spellings of one name. Keep one of them.")
    return {with_extras(*split_extras(name)): item for name, item in value.items()}


class IndexConfig(Section):
    url: Text | None = key(None, "The default index, in place of pip's or uv's.")
    find_links: Many[Text] = key((), "Folders or pages of wheels, besides those of pip and uv.")
    no_index: bool | None = key(None, "Use find-links alone.")
    as_of: Annotated[datetime, BeforeValidator(_moment)] | None = key(None, "Ignore later uploads.")
    pytorch: Text | None = key(None, "A mirror of PyTorch's index, with cpu/, cu128/ and nightly/ below it.")
    pre: bool = key(False, "Let `latest` and unpinned dependencies be pre-releases.")


class Matrix(Section):
    python: Axis[Annotated[str, AfterValidator(parse_python)]] | None = key(
        None, "Minor versions, or `claimed`. The default is the Python that runs compat."
    )
    os: Axis[Annotated[str, AfterValidator(parse_platform)]] | None = key(
        None, "linux, macos, windows, linux-aarch64 and the like. The default is this machine's."
    )
    backend: Axis[Annotated[str, AfterValidator(parse_backend)]] | None = key(
        None, "torch builds: cpu, cuda, cu128, rocm, rocm6.4, xpu and the like."
    )
    written_deps: Annotated[dict[str, Axis[Pin]], BeforeValidator(_one_axis_each)] = Field(
        {},
        alias="deps",
        description="For each dependency, with any [extras]: versions, specifiers, lowest, latest, all, nightly,"
        " rc, paths or git URLs.",
    )
    extras: Axis[Annotated[str, BeforeValidator(join_extras), AfterValidator(parse_extras)]] | None = key(
        None, "Sets of the subject's extras, each written a+b, or none."
    )
    exclude: Many[Selector] = key((), "Removes the cells that match all values of an entry.")
    entries: Many[Include] = Field(
        (),
        alias="include",
        description="Extends matching cells or adds one, as in GitHub Actions. May set env.",
    )
    reduce: Literal["pairwise"] | None = key(None, "Keep only enough cells to cover every pair of values.")

    @property
    def deps(self) -> dict[str, tuple[str, ...]]:
        """The values of each dependency, by its plain name."""
        return {split_extras(name)[0]: values for name, values in self.written_deps.items()}

    @property
    def include(self) -> list[dict[str, str]]:
        """The values of each entry of `include` that has any."""
        return [entry.axes for entry in self.entries if entry.axes]

    def variables_of(self, axes: Mapping[str, str]) -> dict[str, str]:
        """Collect the variables that `include` gives a cell. A later entry wins."""
        return {name: value for entry in self._entries_of(axes) for name, value in entry.env.items()}

    def extras_of(self, axes: Mapping[str, str]) -> list[tuple[str, tuple[str, ...]]]:
        """List the extras that the names of a cell's dependency axes ask for, each with its dependency."""
        named = [
            *map(split_extras, self.written_deps),
            *(p for e in self._entries_of(axes) for p in e.extras.items()),
        ]
        return [(name, extras) for name, extras in named if extras and name in axes]

    @property
    def beyond_ids(self) -> list[object]:
        """What it says about cells that their ids do not show. Values may be secret."""
        entries = [(e.axes, e.env, e.extras) for e in self.entries if e.env or e.extras]
        return [*sorted(pair for pair in map(split_extras, self.written_deps) if pair[1]), *entries]

    def _entries_of(self, axes: Mapping[str, str]) -> list[Include]:
        values = {"extras": NO_EXTRAS, **axes}
        return [
            entry
            for entry in self.entries
            if all(values.get(axis) == without_credentials(value) for axis, value in entry.axes.items())
        ]

    @property
    def axes(self) -> list[str]:
        """The names of the axes that it has values for under `deps` and `include`."""
        return list(dict.fromkeys([*self.deps, *(axis for entry in self.include for axis in entry)]))


class FindingFilter(Section):
    """Selects the findings that an entry covers. A finding is covered only if all of it matches."""

    symbols: Many[Text] = key((), "Patterns that every symbol of the finding must match.")
    sites: Many[Text] = key((), "Patterns that the file of every site must match.")
    argument: Text | None = key(None, "The keyword or parameter that a finding about a call names.")
    dependency: Project | None = key(None, "The finding's dependency.")
    releases: Specifier | None = key(None, "A range that holds all of the finding's releases.")


class Waiver(FindingFilter):
    rule: Text = Field(description="A rule's id, or a pattern such as contents/*.")
    reason: Text = Field(description="Why the finding is not a real problem.")
    expires: date | None = key(None, "The last day on which the waiver holds.")


class KnownFault(FindingFilter):
    reason: Text = Field(description="What is broken, and why that is accepted for now.")
    subject: Specifier | None = key(None, "The versions of the subject that have the fault.")
    cells: Many[Selector] = key((), "The cells that have it, by axis value or locked version. Default: all.")
    probe: Text | None = key(None, "A pattern for a check of the probe, such as native:*.")
    suite: Name | None = key(None, "The suite in which it happens.")
    test: Text | None = key(None, "A pattern for the ids of the failing tests.")
    message: Text | None = key(None, "Text that the failure's message holds.")
    finding: Text | None = key(None, "A rule of the static check.")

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
    flaky: Literal["fail", "pass"] | None = key(
        None, "Whether a flaky test fails the run. By default it does, unless there is a base."
    )
    slowdown: Literal["report", "fail", "rule-out"] = key(
        "report",
        "`fail`: a slower benchmark fails. `rule-out`: a slowdown must also be ruled out for each one.",
    )
    gpu: bool = key(False, "Whether a release needs its GPU backends and CUDA claims tested on a real GPU.")
    max_age: Annotated[timedelta, BeforeValidator(_age)] | None = key(
        None, "How old the evidence for a release may be, such as 36h or 7d."
    )
    publish: Literal["pypi"] | None = key(
        None, "`pypi`: the gate refuses what PyPI would reject, and an sdist that was not shown to build."
    )
    waive: Many[GateWaiver] = key((), "Claims that a release may leave unproven, for a time.")


class Profile(Section):
    """The keys that a profile replaces."""

    matrix: Matrix = key(Matrix(), "The axes.")
    index: IndexConfig = key(IndexConfig(), "Where packages come from, besides pip's and uv's settings.")
    imports: Many[Annotated[str, AfterValidator(parse_import)]] = key(
        (), "Imports that must work in every cell, each module or module:name."
    )
    install: Install = key((), "More test requirements, paths, and files as '-r FILE'. pytest is implied.")
    groups: Many[Project] = key((), "Dependency groups of pyproject.toml to install.")
    constraints: Many[Text] = key((), "A uv.lock, pylock.toml or constraints file. An axis wins over it.")
    setup: Commands = key((), "Commands that run in each cell before its suites.")
    coverage: bool = key(False, "Measure which lines of the wheel the suites run.")
    allow_failure: Selectors = key((), "Cells whose failures are shown without failing the run.")
    suites: dict[Name, Suite] = key({}, "What runs in every cell, by name.")
    benchmarks: Benchmarks | None = key(None, "A pytest-benchmark suite.")
    build: Build = key(Build(), "How source is built.")
    env: dict[str, str] = key({}, "Environment variables for the probe and every suite.")
    pass_env: Many[Text] = key((), "Patterns for more variables to pass into builds and cells.")
    known: Many[KnownFault] = key((), "Faults that are shown and do not fail the run, while they last.")
    waive: Many[Waiver] = key((), "Findings of the static check that are not real problems.")
    policy: Policy = key(Policy(), "What fails a run or a release.")
    ci: Ci = key(Ci(), "Where the jobs of a CI run.")


class Settings(Profile):
    """The whole of matrix.yaml."""

    subject: Text = Field(description="A release, source folder, git URL, sdist, wheel or folder of wheels.")
    profiles: dict[Name, Profile] = key({}, "Named variations, chosen with --profile.")

    def with_profile(self, name: str) -> Self:
        """Return a copy in which the keys of this profile replace the top-level ones."""
        chosen = self.profiles[name]
        return self.model_copy(update={key: getattr(chosen, key) for key in chosen.model_fields_set})
