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

    def sizes(self) -> dict[str, int]:
        """Give the size of each file in the folder as it was when it was loaded."""
        if self.snapshot:
            prefix, files = self.snapshot.prefix, self.snapshot.files
            return {
                name.removeprefix(prefix): one.size for name, one in files.items() if name.startswith(prefix)
            }
        paths = (one for one in sorted(self.folder.rglob("*")) if one.is_file())
        return {one.relative_to(self.folder).as_posix(): one.stat().st_size for one in paths}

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
