"""The gate's inputs besides evidence: the files to publish, and the dependency releases on offer today."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version

from compat.model.files import File

_EXTENSION = re.compile(r"([\w/]+)(?:\.(?:cpython-|cp3|abi3)[\w-]*\.(?:so|pyd)|\.pyd)")
_NOT_DATA = re.compile(r"\.(dist-info|libs|dylibs)/|\.(py|pyd|dll|dylib|exe|so(\.\d+)*)$")


def is_data(name: str) -> bool:
    """Whether an archive's file is neither Python, native code nor a wheel's metadata."""
    return not _NOT_DATA.search(name)


@dataclass(frozen=True, kw_only=True)
class ArchiveContents:
    """What reading a wheel or an sdist to its end showed."""

    content: str = ""
    """A hash of its files' names and bytes."""
    names: frozenset[str] = frozenset()
    python_files: Mapping[str, str] = field(default_factory=dict)
    """The hash of each Python file, by its path in the archive. Line endings do not count."""
    data_files: Mapping[str, str] = field(default_factory=dict)
    """The same, of each file that is data."""
    entry_points: tuple[str, ...] = ()
    """Those of a wheel, each as `[group] name=target`."""
    damage: str | None = None

    @property
    def extension_modules(self) -> list[str]:
        """A wheel's compiled modules, by their dotted names, which are the same on every system."""
        return sorted(
            {found[1].replace("/", ".") for name in self.names if (found := _EXTENSION.fullmatch(name))}
        )


@dataclass(frozen=True, kw_only=True)
class Dist:
    """The folder of files to publish."""

    folder: Path
    files: dict[File, str]
    """Wheels first, then sdists, each with its core metadata. That is empty if it cannot be read."""
    contents: Mapping[File, ArchiveContents] = field(default_factory=dict)
    others: tuple[str, ...] = ()
    """The names of files that are neither."""
    members: tuple[File, ...] = ()
    """The files of the workspace's other members, which are not among `files`."""

    @property
    def wheels(self) -> list[File]:
        return [file for file in self.files if file.is_wheel]

    @property
    def sdists(self) -> list[File]:
        return [file for file in self.files if not file.is_wheel]

    @property
    def tags(self) -> set[Tag]:
        return {tag for file in self.files for tag in file.tags}


@dataclass(frozen=True, kw_only=True)
class Bound:
    """The lowest or the latest release of a dependency that the wheels admit."""

    dependency: str
    end: str
    """`lowest` or `latest`."""
    releases: tuple[Version, ...] = ()
    """One for each range that the wheels declare: markers can make several."""
    out_of_reach: tuple[Version, ...] = ()
    """Those that no cell gets by saying `lowest` or `latest`, with its backend and its sources."""
    declared: bool = True
    failure: str | None = None
    """Why a source could not be read. The releases are then only the ends of what was."""
    notes: tuple[str, ...] = ()
    """What was not counted, and does not put the releases in doubt."""
