"""Reads a local or remote file by byte range."""

import contextlib
import functools
import hashlib
import re
import secrets
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from compat.cache import entries
from compat.index.client import Index
from compat.model.files import File
from compat.util.cache_dir import cache_area, cache_root
from compat.util.errors import IndexFailure
from compat.util.files import digest, replace, sha256_of

if TYPE_CHECKING:
    import requests

LARGEST_DOWNLOAD = 8 * 2**30


class Ranges:
    """Random access to a file's bytes, by absolute HTTP ranges if it is remote.

    From a server that ignores ranges, the file is downloaded once and cached.
    """

    def __init__(self, index: Index, file: File) -> None:
        self._index = index
        self._file = file
        self._path = file.path
        self._size = file.size
        self._first_request = threading.Lock()
        self._answered = False

    @property
    def size(self) -> int:
        if self._size is None and self._path is None:
            self.read(0, 1)
        return self._path.stat().st_size if self._path else self._size or 0

    @property
    def is_local(self) -> bool:
        """Whether the file, or a whole copy of it, is on this machine."""
        if self._path is None and self._has_copy():
            entries.touch(self._copy)
            self._path = self._copy
        return self._path is not None

    def download(self) -> None:
        """Fetch the whole file into the cache, for when most of it is going to be read."""
        if not self.is_local:
            self._index.http.get(self._file.url, self._keep, headers={"Accept-Encoding": "identity"})
            self._index.count_bytes(self._file.name, self.size)

    def read(self, start: int, end: int) -> bytes:
        """Read the bytes from start up to end. Returns fewer if the file ends early."""
        if end <= start:
            return b""
        # Until the server has shown that it serves ranges, each request may bring the whole file.
        with contextlib.nullcontext() if self._answered else self._first_request:
            if not self.is_local:
                content = self._request(start, end)
                self._answered = True
                if content is not None:
                    return content
        assert self._path is not None
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def _has_copy(self) -> bool:
        """Whether the cache has a copy that can be trusted: by its hash, or because it was seen in this run."""
        if not self._file.sha256:
            return self._file.url in self._index.unhashed and self._copy.is_file()
        try:
            status = self._copy.stat()
            return _hash_of_copy(self._copy, status.st_size, status.st_ino) == self._file.sha256
        except FileNotFoundError:
            return False

    @functools.cached_property
    def _copy(self) -> Path:
        return cache_root() / "unranged" / digest(self._file.sha256 or self._file.url)

    def _request(self, start: int, end: int) -> bytes | None:
        """Fetch the range, or return None when the whole file came instead."""

        def receive(response: "requests.Response") -> bytes | None:
            if response.status_code == 200:
                self._keep(response)
                return None
            stated = re.fullmatch(
                r"bytes (?:(\d+)-(\d+)|\*)/(\d+|\*)", response.headers.get("Content-Range", "")
            )
            if stated and stated[3] != "*":
                self._size = int(stated[3])
            if response.status_code == 416:
                return b""
            last = min(end, self._size or end) - 1
            if not stated or (stated[1], stated[2]) != (str(start), str(last)):
                raise IndexFailure(
                    f"The server of {self._file.filename} sent other bytes than were asked for."
                )
            content: bytes = response.raw.read(last + 1 - start)
            content += response.raw.read(1)  # meets the end, which frees the connection or shows a cut
            if len(content) != last + 1 - start:
                raise IndexFailure(f"The server of {self._file.filename} sent a range of the wrong length.")
            return content

        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        content = self._index.http.get(self._file.url, receive, headers=headers, accept=(416,))
        self._index.count_bytes(self._file.name, self.size if content is None else len(content))
        return content

    def _keep(self, response: "requests.Response") -> None:
        partial = cache_area("unranged") / f".{secrets.token_hex(8)}.partial"
        found = hashlib.sha256()
        try:
            with partial.open("wb") as output:
                for chunk in response.iter_content(2**20):
                    found.update(chunk)
                    output.write(chunk)
                    if output.tell() > LARGEST_DOWNLOAD:
                        raise IndexFailure(f"{self._file.filename} is over {LARGEST_DOWNLOAD >> 30} GB long.")
            if self._file.sha256 not in (None, found.hexdigest()):
                raise IndexFailure(
                    f"Hash mismatch: {self._file.filename} is not the file that its index lists."
                )
            replace(partial, self._copy)
            self._path = self._copy
        finally:
            partial.unlink(missing_ok=True)


@functools.cache
def _hash_of_copy(path: Path, *identity: int) -> str:
    """Hash a copy once in each process. Its times are no part of its identity, since each use sets them."""
    return sha256_of(path)
