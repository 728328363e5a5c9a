"""What is to be resolved, and how resolving can fail for good."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.metadata import RawMetadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compat.errors import BrokenError
from compat.locks.lock import Lock
from compat.targets import Target


class Unresolvable(BrokenError):
    """No environment can meet the request, and every index answered."""


class BadPin(Unresolvable):
    """The pin is wrong for any Python and system."""


@functools.lru_cache(maxsize=256)
def parse_metadata(text: str) -> RawMetadata:
    return parse_email(text)[0]


class Project(NamedTuple):
    """A package that we install ourselves. The lock holds what it requires, and not the package."""

    metadata: str
    extras: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return canonicalize_name(parse_metadata(self.metadata).get("name", ""))

    @property
    def version(self) -> str:
        return parse_metadata(self.metadata).get("version", "")

    def requirements(self, target: Target) -> list[Requirement]:
        """What it requires on the target, with its extras and those that they name in turn."""
        try:
            declared = [Requirement(line) for line in parse_metadata(self.metadata).get("requires_dist", [])]
        except InvalidRequirement as error:
            raise BadPin(
                f"{self.name} {self.version} declares a requirement that is not valid: {error}"
            ) from None
        extras, active = ["", *self.extras], []
        for extra in extras:
            for requirement in declared:
                if not requirement.marker or requirement.marker.evaluate(target.markers(extra)):
                    if canonicalize_name(requirement.name) == self.name:
                        extras += sorted(requirement.extras.difference(extras))
                    elif requirement not in active:
                        active.append(requirement)
        return active


@dataclass(frozen=True, kw_only=True)
class Request:
    target: Target
    requirements: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    """The subject comes first."""
    pins: Mapping[str, str] = field(default_factory=dict)
    """By name: a version, a specifier, `lowest` or `latest`. A pin constrains, and installs nothing."""
    backend: str | None = None
    pre: bool = False
    near: Lock | None = None
    """A lock whose versions are kept wherever the rest of the request allows."""

    def admitted(self, name: str) -> SpecifierSet:
        """The releases of a dependency that the subject admits."""
        declared = self.projects[0].requirements(self.target) if self.projects else []
        return _range_of(name, declared)


def _range_of(name: str, requirements: Iterable[Requirement]) -> SpecifierSet:
    ranges = (r.specifier for r in requirements if canonicalize_name(r.name) == name)
    return functools.reduce(lambda both, one: both & one, ranges, SpecifierSet())
