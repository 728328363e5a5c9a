"""Gives a family of rules its inputs, and records whatever it learns besides findings.

A family that reads dependencies goes like this:

    for selected in context.wheels:
        for target in selected.targets:
            for dependency in context.dependencies(selected, target).values():
                for file in context.candidates(dependency, target):
                    with context.recording_failed_reads():
                        found = context.tasks.run(read, context.open(file))
                        context.mark_checked(file)

The families run at the same time, each in a thread. Waivers, true ranges, and notes on releases without
a wheel are worked out from what it returns and records.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.analysis.usage.program import Program
from compat.check.claims import Claims
from compat.check.options import CheckOptions
from compat.check.tally import Tally
from compat.evidence.findings import Unknown
from compat.index.archive import BadWheel, Wheel, described_files, read_metadata
from compat.index.client import Index
from compat.index.tasks import WheelTasks
from compat.model.files import File, best_wheel, by_release
from compat.model.metadata import Dependency, Metadata
from compat.model.targets import Python, Target
from compat.util.errors import IndexFailure
from compat.util.threads import Memo

FEW_RELEASES = 5

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, eq=False)
class WheelTargets:
    """One of the subject's wheels, and the targets for which it is the one to read.

    A wheel that was built from source stands for every target, whatever its tags.
    """

    wheel: Wheel
    metadata: Metadata
    targets: tuple[Target, ...]
    imported: frozenset[str] = frozenset()
    """For a dependency that is checked in its turn: the names that are imported from it. No other code is read."""
    sites: frozenset[str] | None = None
    """The only uses to look up, if not all."""


@dataclass(frozen=True, kw_only=True)
class ReleaseScope:
    """Which releases of which dependencies are read."""

    deps: tuple[Requirement, ...] = ()
    """From `--dep`, with normalised names. Empty means all, unless it `is_closed`."""
    is_closed: bool = False
    extras: frozenset[str] = frozenset()
    """The extras whose dependencies are read in full. `all` stands for every one."""
    pre: bool = False
    beyond: bool = False
    """The releases that the subject does not admit, and coming ones, in place of those that it does."""

    def includes(self, name: str) -> bool:
        """Whether `--dep` leaves this project in."""
        return not (self.deps or self.is_closed) or any(dep.name == name for dep in self.deps)

    def samples(self, dependency: Dependency) -> bool:
        """Whether the newest release of this dependency is enough, as it is for an extra that nobody asked for.

        Extras can name dozens of projects with hundreds of releases each, and only ever give warnings.
        """
        return (
            bool(dependency.extras) and not self.deps and self.extras.isdisjoint({"all", *dependency.extras})
        )

    def releases(self, dependency: Dependency, files: Iterable[File]) -> dict[Version, list[File]]:
        """Choose the releases to read, with their usable files, oldest first.

        As for an installer, a yanked file needs an exact pin, and a pre-release needs a range that names one.
        """
        if not self.includes(dependency.name):
            return {}
        asked = [dep.specifier for dep in self.deps if dep.name == dependency.name] or [SpecifierSet()]
        releases = by_release(files)
        newest = max((version for version in releases if not version.is_prerelease), default=Version("0"))
        admitted: dict[Version, list[File]] = {}
        early: dict[Version, list[File]] = {}
        outside: dict[Version, list[File]] = {}
        for version, release in releases.items():
            ranges = [one for one in asked if one.contains(version, prereleases=True)]
            if not ranges:
                continue
            inside = dependency.specifier.contains(version, prereleases=True)
            if inside:
                ranges.append(dependency.specifier)
            if usable := [file for file in release if not file.yanked or any(map(is_pin, ranges))]:
                wanted = not version.is_prerelease or self.pre or any(one.prereleases for one in ranges)
                if inside:
                    (admitted if wanted else early)[version] = usable
                if (wanted and not inside) or (not wanted and version > newest):
                    outside[version] = usable
        admitted = admitted or early
        return (
            {v: release for v, release in outside.items() if v not in admitted} if self.beyond else admitted
        )


@dataclass(kw_only=True)
class CheckLog:
    """What the families looked up, and what they could not read or decide."""

    names: int = 0
    unknowns: list[Unknown] = field(default_factory=list)
    failed_reads: set[str] = field(default_factory=set)
    checked: set[tuple[str, Version]] = field(default_factory=set)
    sampled: set[str] = field(default_factory=set)
    candidates: dict[tuple[Dependency, Target], dict[Version, File | None]] = field(default_factory=dict)
    """What `candidates` was asked for, and the wheel of each release."""


class CheckContext:
    """The subject, its wheels and the index, as the rules see them. Safe to share between threads."""

    def __init__(
        self,
        index: Index,
        claims: Claims,
        wheels: Sequence[WheelTargets],
        *,
        options: CheckOptions,
        scope: ReleaseScope,
        imports: Sequence[str],
        tasks: WheelTasks,
        tally: Tally,
    ) -> None:
        self.index = index
        self.tasks = tasks
        self.tally = tally
        self.claims = claims
        self.subject = claims.subject
        self.wheels = tuple(wheels)
        self.options = options
        self.scope = scope
        self.imports = tuple(imports)
        """The matrix's `imports:`, each `module` or `module:name`."""
        self.log = CheckLog()
        self._lock = threading.Lock()
        self._releases: dict[tuple[str, SpecifierSet], dict[Version, list[File]]] = {}
        self._shared: Memo[Any] = Memo()
        self.last_programs: dict[str, dict[str, Program]] = {}
        """For each project, what was last scanned of it. The next Python mostly gets the same code."""
        self.open = tasks.open
        self.metadata_of: Callable[[File], Metadata] = functools.lru_cache(1024)(
            lambda file: Metadata(read_metadata(index, file).replace("\r\n", "\n").partition("\n\n")[0])
        )

    def shared(self, make: Callable[["CheckContext"], T]) -> T:
        """Return what the function makes of this context, which it does once for all families."""
        return self.once(make, lambda: make(self))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value once for all families."""
        found: T = self._shared.get(key, compute)
        return found

    def of_dependency(self, selected: WheelTargets, deps: Iterable[Requirement]) -> "CheckContext":
        """Make a context that checks a dependency's own imports and calls, in these releases of what it uses."""
        options = replace(self.options, families=("import", "api"))
        scope = ReleaseScope(deps=tuple(deps), is_closed=True, pre=self.scope.pre)
        inner = CheckContext(
            self.index,
            self.claims,
            [selected],
            options=options,
            scope=scope,
            imports=(),
            tasks=self.tasks,
            tally=Tally(lambda _: None),
        )
        inner.metadata_of, inner.last_programs = self.metadata_of, self.last_programs
        return inner

    @property
    def targets(self) -> list[Target]:
        return sorted({target for selected in self.wheels for target in selected.targets})

    @property
    def pythons(self) -> list[Python]:
        """The Pythons that are checked: those asked for, or else the claimed ones, that have a wheel."""
        return sorted({target.python for target in self.targets})

    def dependencies(self, selected: WheelTargets, target: Target) -> dict[str, Dependency]:
        """List what the wheel declares, optional or not, and any other project that `--dep` names, unbounded.

        A dependency that `--dep` leaves out is listed too, and has no candidates: see `scope.includes`.
        """
        named = {dep.name: undeclared(dep.name) for dep in self.scope.deps}
        return named | selected.metadata.dependencies(target)

    def candidates(self, dependency: Dependency, target: Target, *, whole: bool = False) -> list[File]:
        """List the wheel for the target of each admitted release in scope that has one, oldest first.

        Ask only for a dependency that the subject uses: it will get a range, and notes on what has no wheel.
        When the index fails, that is recorded and the list is empty. An optional dependency with many
        releases gives only its newest, unless the user asked for it or `whole` is set.
        """
        if (dependency, target) not in self.log.candidates:
            wheels: dict[Version, File | None] = {}
            with self.recording_failed_reads():
                wheels = {v: best_wheel(files, target) for v, files in self.releases(dependency).items()}
            self.log.candidates[dependency, target] = wheels
        found = [file for file in self.log.candidates[dependency, target].values() if file]
        if whole or len(found) <= FEW_RELEASES or not self.scope.samples(dependency):
            return found
        self.log.sampled.add(dependency.name)
        return found[-1:]

    def releases(self, dependency: Dependency) -> dict[Version, list[File]]:
        """List the files of each admitted release in scope, oldest first. Records nothing."""
        key = (dependency.name, dependency.specifier)
        if key not in self._releases:
            files = (
                described_files(self.index, dependency.name) if self.scope.includes(dependency.name) else []
            )
            self._releases[key] = self.scope.releases(dependency, files)
        return self._releases[key]

    def newest(self, dependency: Dependency, target: Target) -> File | None:
        """Find the wheel that an installer would take today, whatever the scope. Records nothing."""
        releases = ReleaseScope().releases(dependency, described_files(self.index, dependency.name))
        return next(filter(None, (best_wheel(files, target) for files in reversed(releases.values()))), None)

    def requirements_of(
        self, file: File, target: Target, extras: frozenset[str] = frozenset()
    ) -> list[Dependency]:
        """List what installing a dependency's wheel with these extras brings in directly."""
        declared = self.metadata_of(file).dependencies(target).values()
        return [one for one in declared if not one.extras or one.extras & extras]

    def mark_checked(self, file: File) -> None:
        """Record that everything the subject needs from this wheel of a dependency was looked up in it."""
        self.log.checked.add((file.name, file.version))

    def count_names(self, names: int) -> None:
        """Add to the number of names looked up. Like an unknown name, a name counts once and not per release."""
        with self._lock:
            self.log.names += names

    def record_unknown(self, unknown: Unknown) -> None:
        """Record a name that could be shown neither present nor absent."""
        self.log.unknowns.append(unknown)

    def record_failed_read(self, sentence: str) -> None:
        """Record that something could not be read, which keeps the check from passing."""
        self.log.failed_reads.add(sentence)

    @contextlib.contextmanager
    def recording_failed_reads(self) -> Iterator[None]:
        """Record a read that fails inside the block, and carry on after the block."""
        try:
            yield
        except (IndexFailure, BadWheel) as failure:
            self.record_failed_read(str(failure))


def is_pin(specifier: SpecifierSet) -> bool:
    """Whether a range names one exact version."""
    return any(clause.operator.startswith("==") and "*" not in clause.version for clause in specifier)


def undeclared(name: str) -> Dependency:
    """Make a dependency for a project that the subject uses and does not declare. Every release is admitted."""
    return Dependency(name=name, specifier=SpecifierSet(), declared=False)
