"""The files of a project, as an index or a folder lists them."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from compat.model.targets import PLATFORMS, Python, Target, ranking
from compat.util.files import local_path
from compat.util.redaction import split_credentials

_MINORS = range(7, 30)
_parse_wheel = functools.lru_cache(4096)(parse_wheel_filename)


class SourceScope(NamedTuple):
    """The targets that may take a file, where markers send a project to different indexes."""

    marker: str | None
    unless: tuple[str, ...]

    def includes(self, target: Target) -> bool:
        return (not self.marker or _holds(self.marker, target)) and not any(
            _holds(marker, target) for marker in self.unless
        )

    def includes_any_target(self) -> bool:
        return any(self.includes(Target(Python(minor), one)) for minor in _MINORS for one in PLATFORMS)


@functools.cache
def _holds(marker: str, target: Target) -> bool:
    return Marker(marker).evaluate(target.markers())


@dataclass(frozen=True, kw_only=True, slots=True)
class File:
    """A wheel or an sdist. The URL holds no credentials."""

    filename: str
    url: str
    name: str
    version: Version
    tags: frozenset[Tag]
    """Empty for an sdist."""
    sha256: str | None = None
    directory_hash: str | None = None
    """In a lock, what stands for the SHA-256 of a nightly: that of its zip directory, with each member's CRC."""
    size: int | None = None
    requires_python: str | None = None
    uploaded: datetime | None = None
    yanked: bool = False
    has_metadata: bool = False
    """Whether the index advertises the metadata sidecar, `URL.metadata`."""
    priority: int = 0
    """Its index's place in uv's order. Of one release, any file that fits beats those of later indexes."""
    scope: SourceScope | None = None
    build_constraints: tuple[str, ...] = ()
    """For an sdist that is to be installed, the constraints on what it is built with."""

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Describe a local file. Raises ValueError when the name is not a wheel's or an sdist's."""
        name, version, tags = parse_filename(path.name)
        return cls(filename=path.name, url=path.absolute().as_uri(), name=name, version=version, tags=tags)

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Describe the file at a URL. Raises ValueError when the name is not a wheel's or an sdist's."""
        bare, _, fragment = split_credentials(url)[0].partition("#")
        filename = unquote(urlsplit(bare).path.rpartition("/")[2])
        name, version, tags = parse_filename(filename)
        sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
        return cls(filename=filename, url=bare, name=name, version=version, tags=tags, sha256=sha256)

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)

    @property
    def build_tag(self) -> BuildTag:
        return (
            parse_wheel_filename(self.filename)[2] if self.is_wheel and self.filename.count("-") == 5 else ()
        )

    @property
    def path(self) -> Path | None:
        """The local path, or None for a remote file."""
        return local_path(self.url)

    def admits(self, target: Target) -> bool:
        """Whether the target takes the project from this index, and the listed `Requires-Python` holds.

        Upper bounds count.
        """
        in_scope = self.scope is None or self.scope.includes(target)
        return in_scope and target.python.admitted_by(parse_requires_python(self.requires_python))


@functools.cache
def parse_requires_python(text: str | None) -> SpecifierSet:
    """Parse a `Requires-Python` value. As in pip, one that does not parse admits every Python."""
    try:
        return SpecifierSet(text or "")
    except InvalidSpecifier:
        return SpecifierSet()


def parse_filename(filename: str) -> tuple[str, Version, frozenset[Tag]]:
    """Parse a file name into the project's name, the version and the tags.

    Raises ValueError when the name is not a wheel's or an sdist's.
    """
    if "/" in filename or "\\" in filename:
        raise ValueError(f"'{filename}' is a path")
    if filename.endswith(".whl"):
        # A project's page lists thousands of wheels, of a few releases and a few sets of tags.
        release, *tags = filename.rsplit("-", 3)
        name, version, _, _ = _parse_wheel(f"{release}-py3-none-any.whl" if len(tags) == 3 else filename)
        return name, version, _parse_wheel(f"name-0-{'-'.join(tags)}")[3]
    return *parse_sdist_filename(filename), frozenset()


def best_wheel(files: Iterable[File], target: Target, *, baseline: bool = False) -> File | None:
    """Choose, among one release's files, the wheel that an installer would take for the target."""
    of_tags = ranking(target, baseline)

    def rank(file: File) -> int | None:
        found = of_tags(file.tags)
        return found if found is not None and file.admits(target) else None

    return best_ranked(files, rank)


def best_ranked(files: Iterable[File], rank: Callable[[File], int | None]) -> File | None:
    """Choose among one release's files, of which `rank` says how well each fits: lower is better, None not at all.

    A file that is not yanked wins, then the earlier index, the better rank, the higher build tag, and the first.
    """
    ranked = [
        ((file.yanked, file.priority, found), file) for file in files if (found := rank(file)) is not None
    ]
    best = min((key for key, _ in ranked), default=None)
    return max((file for key, file in ranked if key == best), key=lambda file: file.build_tag, default=None)


def by_release(files: Iterable[File]) -> dict[Version, list[File]]:
    """Group files by version, oldest first."""
    releases: dict[Version, list[File]] = {}
    for file in files:
        releases.setdefault(file.version, []).append(file)
    return dict(sorted(releases.items()))
