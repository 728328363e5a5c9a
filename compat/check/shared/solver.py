"""Decides whether requirements can be met on a target, going by metadata alone.

uv would build an sdist to learn its requirements, which runs its code, and it ignores upper bounds on Python.
Here an sdist counts as installable and as needing nothing, so that "impossible" is a proof.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compat.check.context import CheckContext, WheelTargets, is_pin
from compat.model.files import File, best_wheel, by_release
from compat.model.targets import Target
from compat.util.errors import InconclusiveError
from compat.util.threads import stop_if_cancelled, thread_map
from compat.util.wording import listed

ON_NO_INDEX = "which no index has"
"""In the reason, when the fault may lie with this machine's index settings and not with the package."""
_ROUNDS = 3000
_MOST_RELEASES = 800
_PREFETCH = 6

_Key = tuple[str, str]
"""A project and one of its extras, or ''."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Whether there is a solution, and why not."""

    dependency: str | None = None
    """The project at which it fails."""
    reason: str | None = None
    """Why there is no solution, in words that do not name the target."""
    from_source: tuple[str, ...] = ()
    """The projects in the solution that have only an sdist."""
    gave_up: bool = False
    files: tuple[File, ...] = ()
    """The solution, which has the newest releases that fit."""


@dataclass(frozen=True)
class _Wanted:
    key: _Key
    specifier: SpecifierSet


@dataclass(frozen=True)
class _Candidate:
    key: _Key
    file: File


def solve(
    context: CheckContext, target: Target, requirements: Iterable[Requirement], *, wheels_first: bool = True
) -> Outcome:
    """Search for a set of releases that meets the requirements on the target.

    Without `wheels_first`, a newer sdist comes before an older wheel, as it does for an installer.
    """
    provider = _Provider(context, target, wheels_first)
    resolver: resolvelib.Resolver[_Wanted, _Candidate, _Key] = resolvelib.Resolver(
        provider, resolvelib.BaseReporter()
    )
    try:
        solution = resolver.resolve(provider.wanted(requirements), max_rounds=_ROUNDS).mapping
    except resolvelib.ResolutionTooDeep:
        return Outcome(gave_up=True)
    except resolvelib.ResolutionImpossible as failure:
        return provider.explain([(cause.requirement, cause.parent) for cause in failure.causes])
    files = tuple(dict.fromkeys(candidate.file for candidate in solution.values()))
    return Outcome(from_source=tuple(sorted({file.name for file in files if not file.is_wheel})), files=files)


def plain_install(context: CheckContext, selected: WheelTargets, target: Target) -> dict[str, File]:
    """Find by project what installing the subject's wheel without extras gets today."""
    required = [
        one for one in selected.metadata.requirements(target) if one.name not in context.claims.supplied
    ]
    key = (plain_install, selected, target)
    solution = context.once(key, lambda: solve(context, target, required, wheels_first=False))
    return {file.name: file for file in solution.files}


class _Provider(resolvelib.AbstractProvider[_Wanted, _Candidate, _Key]):
    """Supplies resolvelib with the index's releases for one target."""

    def __init__(self, context: CheckContext, target: Target, wheels_first: bool) -> None:
        self._context, self._wheels_first = context, wheels_first
        self._target = target
        self._files: dict[str, list[File]] = {}
        self._read: set[File] = set()

    def wanted(self, requirements: Iterable[Requirement]) -> list[_Wanted]:
        """Convert requirements for the resolver, except URLs, which cannot be checked, and the subject itself."""
        found = [
            _Wanted((requirement.name, extra), requirement.specifier)
            for requirement in requirements
            if not requirement.url and requirement.name != self._context.subject.name
            for extra in ["", *sorted(map(canonicalize_name, requirement.extras))]
        ]
        if len(new := [one for one in found if one.key[0] not in self._files and not one.key[1]]) > 1:
            thread_map(self._prefetch, new, _PREFETCH)
        return found

    def identify(self, requirement_or_candidate: _Wanted | _Candidate) -> _Key:
        return requirement_or_candidate.key

    def get_preference(
        self,
        identifier: _Key,
        resolutions: Mapping[_Key, _Candidate],
        candidates: Mapping[_Key, Iterator[_Candidate]],
        information: Mapping[_Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> tuple[bool, bool, bool, _Key]:
        operators = {
            clause.operator for one in information[identifier] for clause in one.requirement.specifier
        }
        blamed = any(
            identifier in (cause.requirement.key, cause.parent and cause.parent.key)
            for cause in backtrack_causes
        )
        return not blamed, "==" not in operators, operators.isdisjoint({"<", "<=", "~="}), identifier

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[_Wanted]],
        incompatibilities: Mapping[_Key, Iterator[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        ranges = [
            one.specifier for key in {identifier, (identifier[0], "")} for one in requirements.get(key, ())
        ]
        refused = {candidate.file for candidate in incompatibilities[identifier]}
        return lambda: (
            _Candidate(identifier, f) for f in self._matches(identifier[0], ranges) if f not in refused
        )

    def is_satisfied_by(self, requirement: _Wanted, candidate: _Candidate) -> bool:
        return requirement.specifier.contains(candidate.file.version, prereleases=True)

    def get_dependencies(self, candidate: _Candidate) -> list[_Wanted]:
        stop_if_cancelled()
        (name, extra), file = candidate.key, candidate.file
        itself = [_Wanted((name, ""), SpecifierSet(f"=={file.version}"))] if extra else []
        needs = self._context.metadata_of(file).requirements(self._target, extra) if file.is_wheel else []
        return itself + self.wanted(needs)

    def explain(self, causes: list[tuple[_Wanted, _Candidate | None]]) -> Outcome:
        def who(parent: _Candidate | None) -> str:
            return f"{parent.file.name} {parent.file.version}" if parent else self._context.subject.name

        for wanted, parent in causes:
            name, specifier = wanted.key[0], wanted.specifier
            if not next(self._matches(name, [specifier]), None):
                reason = f"{who(parent)} requires {name}{specifier}, {self._why_none(name, specifier)}"
                return Outcome(dependency=name, reason=reason)
        name = causes[0][0].key[0]
        required_by = {
            f"{name}{w.specifier}": who(parent) for w, parent in reversed(causes) if w.key[0] == name
        }
        words = listed((f"{parent} requires {text}" for text, parent in reversed(required_by.items())), 4)
        return Outcome(dependency=name, reason=f"{words}, and no release that installs there meets that")

    def _why_none(self, name: str, specifier: SpecifierSet) -> str:
        files = self._context.index.files(name)
        matching = [file for file in files if specifier.contains(file.version, prereleases=True)]
        if not matching:
            return f"of {ON_NO_INDEX} such a release" if files else ON_NO_INDEX
        if all(file.yanked for file in matching):
            return "which is yanked"
        if not any(file.admits(self._target) for file in matching):
            return f"which needs Python {min(matching, key=lambda file: file.version).requires_python}"
        return "which has no wheel or sdist that installs there"

    def _prefetch(self, wanted: _Wanted) -> None:
        with contextlib.suppress(InconclusiveError):  # it comes up again if it matters
            next(self._matches(wanted.key[0], [wanted.specifier]), None)

    def _matches(self, name: str, ranges: list[SpecifierSet]) -> Iterator[File]:
        pinned = any(map(is_pin, ranges))
        for file in self._installable(name):
            if (pinned or not file.yanked) and all(
                r.contains(file.version, prereleases=True) for r in ranges
            ):
                if not file.is_wheel:
                    yield file
                    continue
                self._read.add(file)
                if len(self._read) > _MOST_RELEASES:
                    raise resolvelib.ResolutionTooDeep(_ROUNDS)
                if self._target.python.admitted_by(self._context.metadata_of(file).requires_python):
                    yield file

    def _installable(self, name: str) -> list[File]:
        """List one file of each release, best first: final releases, then wheels if asked for, then the newest."""
        if name not in self._files:
            found = []
            for files in reversed(by_release(self._context.index.files(name)).values()):
                for usable in ([file for file in files if not file.yanked], files):
                    sdists = (file for file in usable if not file.is_wheel and file.admits(self._target))
                    if file := best_wheel(usable, self._target) or next(sdists, None):
                        found.append(file)
                        break
            self._files[name] = sorted(
                found, key=lambda file: (file.version.is_prerelease, self._wheels_first and not file.is_wheel)
            )
        return self._files[name]
