"""Reads the members of a remote or local wheel by byte range, without unpacking it."""

import contextlib
import hashlib
import re
import struct
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, KeysView
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from zlib_ng import zlib_ng

from compat.cache import entries
from compat.index import directory
from compat.index.client import Index
from compat.index.directory import Damaged, ZipMember
from compat.index.ranges import Ranges
from compat.model.files import File
from compat.model.metadata import Metadata
from compat.util.errors import InconclusiveError, IndexFailure
from compat.util.files import digest, sha256_of, stamp
from compat.util.threads import stop_if_cancelled

LARGEST_READ = 64 * 2**20
"""Of one member that is held in memory."""
LARGEST_BATCH = 512 * 2**20

_GAP = 32 * 2**10  # fetching this much unwanted data is cheaper than another request
_LONGEST_RANGE = 8 * 2**20
_LARGEST_WHOLE = 24 * 2**20
_FIRST_RANGE = 256 * 2**10
_PIECE = 2**18
_STORED, _DEFLATED = 0, 8
_LIBRARY = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
_reading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class BadWheel(InconclusiveError):
    """A wheel is damaged, or over a limit."""


class Wheel:
    """A wheel that is read on demand, and can be shared between threads.

    Any use can raise `IndexFailure` or `BadWheel`. Once listed, a large wheel takes some megabytes of memory.
    """

    def __init__(self, index: Index, file: File) -> None:
        self.file = file
        self._index = index
        self._source = Ranges(index, file)
        self._lock = threading.RLock()
        self._members: dict[str, ZipMember] | None = None
        self._installed: dict[str, str] | None = None
        self._key = file.sha256
        self._is_file = file.path is not None
        self._identities: dict[str, str] = {}
        self._data_starts: dict[str, int] = {}

    @property
    def key(self) -> str:
        """The file's SHA-256 or, for a remote one whose index gives none, that of its directory."""
        with self._lock, self._as_bad_wheel():
            if self._key is None and (path := self.file.path):
                self._key = _cached_hash(path)
            if self._key is None:
                self._key = self._index.unhashed.get(self.file.url) or self._identify()
            return self._key if self._key.isalnum() else digest(self._key)

    @property
    def members(self) -> dict[str, ZipMember]:
        """Files by name, each with its `size` and `crc`. Folders are left out."""
        if self._members is None:
            with self._lock, self._as_bad_wheel():
                if self._members is None:
                    self._members = directory.parse(*self._directory())
        return self._members

    @property
    def names(self) -> KeysView[str]:
        return self.members.keys()

    @property
    def installed(self) -> dict[str, str]:
        """Member names by their path in site-packages, for those that are installed there."""
        if self._installed is None and ".data" not in "".join(self.names):
            self._installed = dict(zip(self.names, self.names, strict=True))
        if self._installed is None:
            moved = {name: ".data/" in name and _LIBRARY.match(name) for name in self.names}
            self._installed = {
                name[match.end() :] if match else name: name
                for name, match in moved.items()
                if match or not name.partition("/")[0].endswith(".data")
            }
        return self._installed

    @property
    def dist_info(self) -> str:
        """The name of the `.dist-info` folder."""
        found = [
            n.partition("/")[0] for n in self.names if n.endswith(".dist-info/METADATA") and n.count("/") == 1
        ]
        own = [name for name in found if canonicalize_name(name).startswith(self.file.name + "-")]
        if not found:
            raise BadWheel(f"{self.file.filename} is not a wheel: it has no .dist-info/METADATA.")
        return (own or found)[0]

    def download_if_small(self) -> None:
        """Fetch a small wheel in one request, for when most of it is going to be read."""
        if self.file.sha256 and self._source.size <= _LARGEST_WHOLE:
            with contextlib.suppress(OSError):  # without room in the cache, it is read by range
                self._source.download()

    def identity(self, name: str) -> str:
        """Return a cache key for what is learned from a member, shared by the wheels that hold the same file.

        A CRC can be forged, so in a local wheel, which may be built from anyone's change, the bytes count too.
        """
        if name not in self._identities:
            member = self.members[name]
            found = hashlib.sha256(f"{self.file.name}\0{name}\0{member.size}\0{member.crc}".encode())
            if self._is_file and member.stored_size <= _LONGEST_RANGE:
                found.update(self.stored(name, 0, member.stored_size))
            self._identities[name] = found.hexdigest()[:40]
        return self._identities[name]

    def read(self, name: str) -> bytes:
        """Read one member. Raises KeyError when there is none of that name."""
        return self.read_many([name])[name]

    def read_many(self, names: Iterable[str]) -> dict[str, bytes]:
        """Read several members, by name.

        Neighbours come in one request, and what was fetched is cached on disk.
        """
        wanted = {name: self.members[name] for name in names}
        with self._as_bad_wheel():
            _check_sizes(wanted)
            is_cached = not self._source.is_local
            found = {name: data for name in wanted if is_cached and (data := self._cached(name)) is not None}
            for run in _request_groups(
                {name: member for name, member in wanted.items() if name not in found}
            ):
                start = run[0][1].start
                block = memoryview(self._source.read(start, run[-1][1].end))
                for name, member in run:
                    at = member.start - start
                    at += _header_length(name, block[at : at + 30])
                    stored = bytes(block[at : at + member.stored_size])
                    found[name] = b"".join(_inflate(name, member, [stored]))
                    if is_cached:
                        packed = (
                            stored if member.method == _DEFLATED else zlib_ng.compress(found[name], 1, -15)
                        )
                        entries.save_bytes("members", self.identity(name), packed)
        return {name: found[name] for name in wanted}

    def stream(self, name: str) -> Generator[bytes, None, None]:
        """Yield a member of any size in pieces, without caching it.

        Stopping early saves the rest of the download.
        """
        member = self.members[name]
        with self._as_bad_wheel():
            yield from _inflate(name, member, self._stored_pieces(name, member))

    def stored(self, name: str, start: int, end: int) -> bytes:
        """Read a part of a member as the zip holds it, which is deflated unless its `method` is 0."""
        member = self.members[name]
        with self._as_bad_wheel():
            if name not in self._data_starts:
                header = self._source.read(member.start, member.start + 30)
                self._data_starts[name] = member.start + _header_length(name, header)
            return self._source.read(self._data_starts[name] + start, self._data_starts[name] + end)

    def _stored_pieces(self, name: str, member: ZipMember) -> Iterator[bytes]:
        whole = member.end - member.start <= 4 * _FIRST_RANGE
        first = self._source.read(member.start, member.end if whole else member.start + _FIRST_RANGE)
        skip = _header_length(name, first)
        self._data_starts[name] = member.start + skip
        yield first[skip : skip + member.stored_size]
        at, end = member.start + max(skip, len(first)), member.start + skip + member.stored_size
        while at < end:
            stop_if_cancelled()
            step = min(max(at - member.start, 2 * _FIRST_RANGE), _LONGEST_RANGE, end - at)
            yield self._source.read(at, at + step)
            at += step

    def _identify(self) -> str:
        """Compute the key of a remote wheel that has no hash, from its zip directory.

        The file behind a URL may change, so the directory is fetched again unless its server cannot be
        reached.
        """
        url = self.file.url
        try:
            start, listing = directory.fetch(self._source)
        except IndexFailure:
            if not self._index.stale_ok or not isinstance(
                key := entries.load_json("hashes", digest(url)), str
            ):
                raise
            self._index.stale.add(url)
        else:
            key = hashlib.sha256(listing).hexdigest()
            entries.save_bytes("listings", key, _packed(start, listing))
            entries.save_json("hashes", digest(url), key)
        return self._index.unhashed.setdefault(url, key)

    def _directory(self) -> tuple[int, bytes]:
        if self.file.path:
            return directory.fetch(self._source)
        if kept := entries.load_bytes("listings", self.key):
            return int.from_bytes(kept[:8]), zlib_ng.decompress(kept[8:])
        start, listing = directory.fetch(self._source)
        entries.save_bytes("listings", self.key, _packed(start, listing))
        return start, listing

    def _cached(self, name: str) -> bytes | None:
        packed = entries.load_bytes("members", self.identity(name))
        return None if packed is None else zlib_ng.decompress(packed, -15)

    @contextlib.contextmanager
    def _as_bad_wheel(self) -> Iterator[None]:
        try:
            yield
        except Damaged as problem:
            raise BadWheel(f"{self.file.filename} {problem}.") from None
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise BadWheel(f"{self.file.filename} cannot be read: {error.strerror}.") from None


def open_wheel(index: Index, file: File) -> Wheel:
    """Open a wheel. Nothing is read until it is used."""
    return Wheel(index, file)


def installed_path(member: str) -> str:
    """Give the path in site-packages of a member that is installed there."""
    return _LIBRARY.sub("", member)


def read_metadata(index: Index, file: File) -> str:
    """Read a wheel's core metadata, from the index's sidecar where there is one."""
    wheel = open_wheel(index, file)
    with _reading[wheel.key]:
        content = entries.load_bytes("metadata", wheel.key)
        if content is None:
            content = _sidecar(index, file) or wheel.read(f"{wheel.dist_info}/METADATA")
            entries.save_bytes("metadata", wheel.key, content)
    return content.decode(errors="replace")


def described_files(index: Index, project: str) -> Iterator[File]:
    """List a project's files. A folder has no page that gives their `Requires-Python`, so ask its wheels."""
    for file in index.files(project):
        if file.path and file.is_wheel and file.requires_python is None:
            with contextlib.suppress(BadWheel):  # it comes up again if its release is read
                file = replace(
                    file, requires_python=Metadata(read_metadata(index, file)).value("Requires-Python")
                )
        yield file


def _sidecar(index: Index, file: File) -> bytes | None:
    if not file.has_metadata or file.path:
        return None
    address, mark, query = file.url.partition("?")
    with contextlib.suppress(IndexFailure):  # the wheel itself still has it
        content: bytes = index.http.get(
            f"{address}.metadata{mark}{query}",
            lambda reply: reply.raw.read(LARGEST_READ, decode_content=True),
        )
        index.count_bytes(file.name, len(content))
        if len(content) < LARGEST_READ and b"metadata-version:" in content.lower():
            return content
    return None


def _cached_hash(path: Path) -> str:
    """Hash a local wheel. A large one takes seconds, so its hash is cached while the file is unchanged."""
    status = path.stat()
    if status.st_size < _LONGEST_RANGE:
        return sha256_of(path)
    key = digest(path, *stamp(status))
    if not isinstance(found := entries.load_json("hashes", key), str):
        entries.save_json("hashes", key, found := sha256_of(path))
    return found


def _packed(start: int, listing: bytes) -> bytes:
    return start.to_bytes(8) + zlib_ng.compress(listing, 1)


def _check_sizes(wanted: dict[str, ZipMember]) -> None:
    for name, member in wanted.items():
        if max(member.size, member.end - member.start) > LARGEST_READ:
            raise Damaged(f"has a member of over {LARGEST_READ >> 20} MB, too large to read: {name!r}")
    if sum(member.size for member in wanted.values()) > LARGEST_BATCH:
        raise Damaged(f"has over {LARGEST_BATCH >> 20} MB of files to read at once")


def _request_groups(wanted: dict[str, ZipMember]) -> list[list[tuple[str, ZipMember]]]:
    """Group neighbouring members so that one request fetches each group."""
    runs: list[list[tuple[str, ZipMember]]] = []
    for name, member in sorted(wanted.items(), key=lambda item: item[1].start):
        near = runs and member.start - runs[-1][-1][1].end <= _GAP
        if near and member.end - runs[-1][0][1].start <= _LONGEST_RANGE:
            runs[-1].append((name, member))
        else:
            runs.append([(name, member)])
    return runs


def _header_length(name: str, header: bytes | memoryview) -> int:
    if len(header) < 30 or header[:4] != b"PK\x03\x04":
        raise Damaged(f"is damaged: {name!r} is not where the directory says")
    return 30 + sum(struct.unpack_from("<HH", header, 26))


def _inflate(name: str, member: ZipMember, stored: Iterable[bytes]) -> Iterator[bytes]:
    """Decompress a member, never beyond the size that the directory states, and check its CRC at the end."""
    if member.method not in (_STORED, _DEFLATED):
        raise Damaged(f"compresses {name!r} by method {member.method}, and only deflate is read")
    size = crc = 0
    try:
        for piece in stored if member.method == _STORED else _decompress(stored):
            size, crc = size + len(piece), zlib_ng.crc32(piece, crc)
            if size > member.size:
                raise Damaged(f"looks like a zip bomb: {name!r} grows past its stated {member.size:,} bytes")
            yield piece
    except zlib_ng.error:  # type: ignore[misc]
        raise Damaged(f"is damaged: {name!r} does not decompress") from None
    if (size, crc) != (member.size, member.crc):
        raise Damaged(f"is truncated or damaged: {name!r} does not match its checksum")


def _decompress(stored: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib_ng.decompressobj(-15)
    for block in stored:
        for at in range(0, len(block), _FIRST_RANGE):  # short inputs keep `unconsumed_tail` cheap to copy
            rest = block[at : at + _FIRST_RANGE]
            while not inflater.eof and (piece := inflater.decompress(rest, _PIECE)):
                yield piece
                rest = inflater.unconsumed_tail
