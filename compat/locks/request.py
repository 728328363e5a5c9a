"""The input of a resolution, and the errors that say it has no solution."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compat.model.backends import TorchBackend
from compat.model.locks import Lock
from compat.model.metadata import parse_metadata
from compat.model.targets import Target
from compat.util.errors import BrokenError


class Unresolvable(BrokenError):
    """No environment can meet the request, and every index answered."""


class BadPin(Unresolvable):
    """The pin is wrong for any Python and system."""


class Project(NamedTuple):
    """A package that we install ourselves. The lock holds what it requires, and not the package."""

    metadata: str
    extras: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return parse_metadata(self.metadata).name

    @property
    def version(self) -> str:
        return parse_metadata(self.metadata).version

    def requirements(self, target: Target) -> list[Requirement]:
        """List what it requires on the target, with its extras and those that they name in turn."""
        metadata = parse_metadata(self.metadata)
        try:
            for line in metadata.values("Requires-Dist"):
                Requirement(line)
        except InvalidRequirement as error:
            raise BadPin(
                f"{self.name} {self.version} declares a requirement that is not valid: {error}"
            ) from None
        return list(dict.fromkeys(metadata.requirements_with(target, ["", *self.extras])))


@dataclass(frozen=True, kw_only=True)
class Request:
    """Everything that decides a lock: the target, the requirements, the pins and the torch backend."""

    target: Target
    requirements: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    """The subject comes first."""
    pins: Mapping[str, str] = field(default_factory=dict)
    """By name: a version, a specifier, `lowest` or `latest`. A pin constrains, and installs nothing."""
    backend: TorchBackend | None = None
    pre: bool = False
    near: Lock | None = None
    """A lock whose versions are kept wherever the rest of the request allows."""

    def admitted(self, name: str) -> SpecifierSet:
        """Return the range of a dependency that the subject declares for the target."""
        declared = self.projects[0].requirements(self.target) if self.projects else []
        return _range_of(name, declared)


def _range_of(name: str, requirements: Iterable[Requirement]) -> SpecifierSet:
    ranges = (r.specifier for r in requirements if canonicalize_name(r.name) == name)
    return functools.reduce(lambda both, one: both & one, ranges, SpecifierSet())
