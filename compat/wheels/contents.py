"""Reads a local wheel or sdist to its end: whether it is whole, and the hashes of its files."""

import gzip
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from compat.evidence.release import ArchiveContents, is_data
from compat.model.entry_points import EntryPoint, parse_entry_points
from compat.util.files import digest

_CHUNK = 2**20
_ENTRY_POINTS = re.compile(r"[^/]+\.dist-info/entry_points\.txt")


def read_contents(path: Path, replaced: Mapping[str, bytes] | None = None) -> ArchiveContents:
    """Read the archive. Of a wheel, only the Python files, the data and the entry points are read.

    `replaced` gives other content to some members of an sdist, by their paths below its folder.
    """
    is_wheel, names, hashes = path.suffix == ".whl", set(), {}
    texts: dict[str, str] = {}
    entry_points: list[str] = []
    try:
        for name, stream in _tar_members(path) if path.suffix == ".gz" else _zip_members(path):
            names.add(name)
            if replaced and (inner := name.partition("/")[2]) in replaced:
                stream = io.BytesIO(replaced[inner])
            if is_wheel and _ENTRY_POINTS.fullmatch(name) and not isinstance(stream, str):
                entry_points += map(_spelled, parse_entry_points(stream.read()))
            if not is_wheel or name.endswith(".py") or is_data(name):
                exact, texts[name] = (stream, stream) if isinstance(stream, str) else _hashes(stream)
                hashes[name] = texts[name] if name.endswith(".py") else exact
    except (
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
    ) as error:
        return ArchiveContents(damage=f"it cannot be read to its end ({error})")
    if not is_wheel and len(tops := {PurePosixPath(name).parts[0] for name in hashes}) != 1:
        return ArchiveContents(damage=f"it unpacks to {len(tops)} entries, and not to one folder")
    return ArchiveContents(
        content=digest(hashes),
        names=frozenset(names),
        python_files={n: found for n, found in hashes.items() if n.endswith(".py")},
        data_files={name: texts[name] for name in sorted(texts) if is_data(name)},
        entry_points=tuple(sorted(entry_points)),
    )


def _spelled(one: EntryPoint) -> str:
    """Write an entry point without the spaces in which backends differ."""
    return " ".join("".join(part.split()) for part in (f"[{one.group}]", f"{one.name}={one.value}"))


def _hashes(stream: IO[bytes]) -> tuple[str, str]:
    """Hash the bytes as they are, and with Unix line endings."""
    exact, unix = hashlib.sha256(), hashlib.sha256()
    while chunk := stream.read(_CHUNK):
        while chunk.endswith(b"\r") and (more := stream.read(1)):
            chunk += more
        exact.update(chunk)
        unix.update(chunk.replace(b"\r\n", b"\n"))
    return exact.hexdigest()[:16], unix.hexdigest()[:16]


def _zip_members(path: Path) -> Iterator[tuple[str, IO[bytes] | str]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                with archive.open(member) as stream:
                    yield member.filename, stream


def _tar_members(path: Path) -> Iterator[tuple[str, IO[bytes] | str]]:
    """Yield each file's name with its content, or for a link with its target."""
    with gzip.open(path) as inflated, tarfile.open(fileobj=inflated, mode="r:") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"{member.name!r} lies outside its folder")
            if member.issym() or member.islnk():
                yield str(name), f"-> {member.linkname}"
            elif stream := archive.extractfile(member):
                yield str(name), stream
        # tarfile takes a cut or a damaged header for the end, and stops before gzip's checksum.
        inflated.seek(archive.offset)
        padding = 0
        while chunk := inflated.read(_CHUNK):
            if chunk.strip(b"\0"):
                raise ValueError("a member's header is damaged")
            padding += len(chunk)
        if not padding:
            raise ValueError("the archive has no end marker")
