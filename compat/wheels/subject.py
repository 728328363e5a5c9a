"""Describes a package under test, whichever form it was given in."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.model.files import File
from compat.wheels.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class Source:
    """A source tree that wheels are built from. compat never writes to it."""

    folder: Path
    content: str
    """A hash of its files, the same in every clone. A subject's covers its version too, which git may give."""
    is_user_folder: bool
    """Whether it is the user's own folder, and not a checkout or an unpacked sdist in the cache."""
    snapshot: Snapshot | None = None
    """What the folder held when it was loaded. Every build starts from this, or else from `sdist`."""
    sdist: Path | None = None
    """The archive that the folder was unpacked from."""

    @property
    def is_sdist(self) -> bool:
        return self.sdist is not None

    def names(self) -> list[str]:
        """List the files in the folder as they were when it was loaded."""
        if self.snapshot:
            prefix = self.snapshot.prefix
            return [name.removeprefix(prefix) for name in self.snapshot.files if name.startswith(prefix)]
        return sorted(
            one.relative_to(self.folder).as_posix() for one in self.folder.rglob("*") if one.is_file()
        )

    def read(self, name: str) -> bytes | None:
        """Read a file in the folder as it was when it was loaded, or return None if there was none."""
        if self.snapshot:
            return self.snapshot.read(name)
        return (self.folder / name).read_bytes() if (self.folder / name).is_file() else None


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
