"""Describes a package under test, whichever form it was given in."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.model.files import File


@dataclass(frozen=True, kw_only=True)
class Source:
    """A source tree that wheels are built from. compat never writes to it."""

    folder: Path
    content: str
    """A hash of everything in it that a build can see."""
    is_user_folder: bool
    """Whether it is the user's own folder, and not a checkout or an unpacked sdist in the cache."""
    is_sdist: bool = False


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A loaded package: the one under test, or a dependency that was given as a path or a git URL."""

    spec: str
    """As the user wrote it, without credentials."""
    name: str
    version: Version
    files: tuple[File, ...] = ()
    """The wheels and the sdist that exist. Empty for a source folder or a git URL."""
    source: Source | None = None
    """Set when wheels have to be built."""
    metadata: str | None = None
    """The source's core metadata. A wheel's is read from the wheel."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"
