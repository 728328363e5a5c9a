"""A wheel's core metadata, read as leniently as installers read it, with the line of every field."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compat.model.files import parse_requires_python
from compat.model.targets import Target

_FORMATS = ("1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "2.3", "2.4")


@dataclass(frozen=True, kw_only=True)
class Dependency:
    """All that a wheel says about one project, for one target."""

    name: str
    specifier: SpecifierSet
    """What it admits. For an optional dependency: what all the extras that name it admit."""
    extras: frozenset[str] = frozenset()
    """The wheel's extras that bring it in. Empty when it is always installed, or not declared."""
    with_extras: frozenset[str] = frozenset()
    """Its own extras that are asked for, as in `fsspec[http]`."""
    declared: bool = True


class Metadata:
    """The parsed fields of a `METADATA` file."""

    def __init__(self, text: str, path: str = "METADATA") -> None:
        self.text = text
        self.path = path
        self._fields = _fields(text)
        self._dependencies: dict[Target, dict[str, Dependency]] = {}

    def values(self, field: str) -> list[str]:
        return [value for name, value, _ in self._fields if name == field.lower()]

    def sites(self, field: str, value: str | None = None) -> list[str]:
        """List `path:line` for each field of this name, or only for those with this value."""
        lines = (line for name, text, line in self._fields if name == field.lower() and value in (None, text))
        return [f"{self.path}:{line}" for line in lines]

    def value(self, field: str) -> str:
        """Return the first field of this name, or the empty string."""
        return next(iter(self.values(field)), "")

    def predates(self, version: str) -> bool:
        """Whether it follows a version of the core metadata format that is older than this one."""
        return self.value("Metadata-Version") in _FORMATS[: _FORMATS.index(version)]

    @property
    def name(self) -> str:
        """The normalised name."""
        return canonicalize_name(self.value("Name"))

    @property
    def version(self) -> str:
        return self.value("Version")

    @property
    def classifiers(self) -> list[str]:
        return self.values("Classifier")

    @property
    def requires_python(self) -> SpecifierSet:
        return parse_requires_python(self.value("Requires-Python"))

    @functools.cached_property
    def extras(self) -> list[str]:
        return sorted({canonicalize_name(extra) for extra in self.values("Provides-Extra")})

    @functools.cached_property
    def all_requirements(self) -> list[Requirement]:
        """Every requirement, whatever its marker, with its name normalised."""
        parsed = (parse_requirement(text) or _parse_leniently(text) for text in self.values("Requires-Dist"))
        return list(filter(None, parsed))

    def requirements(self, target: Target, extra: str = "") -> list[Requirement]:
        """List the requirements that apply on the target with this extra, or with none."""
        extra = canonicalize_name(extra)
        return [requirement for requirement, marker in self._markers if _applies(marker, target, extra)]

    @functools.cached_property
    def _markers(self) -> list[tuple[Requirement, str]]:
        return [(requirement, str(requirement.marker or "")) for requirement in self.all_requirements]

    def dependencies(self, target: Target) -> dict[str, Dependency]:
        """Collect required and optional dependencies by name.

        An extra that names other extras is followed.
        """
        if target not in self._dependencies:
            required = self.requirements_with(target, [""])
            found = {name: _merged(name, required) for name in {r.name for r in required}}
            optional: defaultdict[str, list[tuple[str, Requirement]]] = defaultdict(list)
            for extra in self.extras:
                for requirement in self.requirements_with(target, [extra]):
                    optional[requirement.name].append((extra, requirement))
            for name in optional.keys() - found.keys():
                extras, requirements = zip(*optional[name], strict=True)
                found[name] = _merged(name, list(requirements), frozenset(extras))
            self._dependencies[target] = dict(sorted(found.items()))
        return self._dependencies[target]

    def dependencies_with(self, target: Target, extras: Iterable[str]) -> list[Dependency]:
        """List what is installed with these extras. One may ask for an extra of a required dependency."""
        wanted = self.requirements_with(target, ["", *extras])
        return [_merged(name, wanted) for name in sorted({requirement.name for requirement in wanted})]

    def requirements_with(self, target: Target, wanted: Iterable[str]) -> list[Requirement]:
        """List the requirements under these extras, following those that name the project's own extras."""
        own, extras, found = self.name, list(wanted), []
        for current in extras:
            for requirement in self.requirements(target, current):
                if requirement.name == own:
                    extras += sorted(set(map(canonicalize_name, requirement.extras)) - set(extras))
                else:
                    found.append(requirement)
        return found


@functools.lru_cache(maxsize=256)
def parse_metadata(text: str) -> Metadata:
    """Parse core metadata, once for each text."""
    return Metadata(text)


@functools.cache
def parse_requirement(text: str) -> Requirement | None:
    """Parse a requirement and normalise its name. Returns None when it does not parse."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def _parse_leniently(text: str) -> Requirement | None:
    """Parse an invalid requirement leniently.

    Older installers read `>=1.7.*` as `>=1.7`. Any other clause that does not parse is dropped.
    """
    head, semicolon, marker = text.partition(";")
    if not (parts := re.fullmatch(r"\s*([\w.-]+\s*(?:\[[^]]*\])?)\s*\(?([^()]*)\)?\s*", head)):
        return None
    clauses = (re.sub(r"^([<>].*)\.\*$", r"\1", clause.strip()) for clause in parts[2].split(","))
    valid = [
        clause for clause in clauses if clause.startswith(tuple("<>=!~")) and parse_requirement(f"x{clause}")
    ]
    return parse_requirement(f"{parts[1]}{','.join(valid)}{semicolon}{marker}")


def _applies(marker: str, target: Target, extra: str) -> bool:
    """Whether the marker holds on the target with this extra.

    Most markers do not name the extra, and so share the cached answer for having none.
    """
    return not marker or _holds(marker, target, extra if f'"{extra}"' in marker else "")


@functools.cache
def _holds(marker: str, target: Target, extra: str) -> bool:
    with contextlib.suppress(UndefinedComparison, UndefinedEnvironmentName, ValueError):
        return _parsed_marker(marker).evaluate(target.markers(extra))
    return False


_parsed_marker = functools.cache(Marker)


def _merged(name: str, requirements: list[Requirement], extras: frozenset[str] = frozenset()) -> Dependency:
    own = [requirement for requirement in requirements if requirement.name == name]
    clauses = {str(clause) for requirement in own for clause in requirement.specifier}
    return Dependency(
        name=name,
        specifier=SpecifierSet(",".join(sorted(clauses))),
        extras=extras,
        with_extras=frozenset(
            canonicalize_name(extra) for requirement in own for extra in requirement.extras
        ),
    )


def _fields(text: str) -> list[tuple[str, str, int]]:
    """List each header's lower-case name, unfolded value and line number."""
    fields: list[tuple[str, str, int]] = []
    for number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        if not line:
            break
        name, colon, value = line.partition(":")
        if line[0].isspace() and fields:
            name, value, first = fields[-1]
            fields[-1] = name, f"{value} {line.strip()}".strip(), first
        elif colon:
            fields.append((name.lower(), value.strip(), number))
    return fields
