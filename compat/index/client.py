"""Lists the files that all configured indexes and folders offer."""

import functools
import hashlib
import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from compat.cache import entries
from compat.index import pages
from compat.index.settings import IndexSettings
from compat.model.files import File, parse_filename
from compat.util.errors import IndexFailure
from compat.util.files import digest, local_path

if TYPE_CHECKING:
    import requests

    from compat.index.http import Http

FRESH_SECONDS = 600


class Index:
    """A client for all configured indexes and find-links, which can be shared between threads.

    A page is fetched once, and cached on disk for ten minutes. With `stale_ok`, an older copy stands in for a
    page that cannot be fetched, and `stale` names it.
    """

    def __init__(self, settings: IndexSettings, *, refresh: bool = False, stale_ok: bool = False) -> None:
        self.settings = settings
        self.refresh = refresh
        self.stale: set[str] = set()
        self.downloaded: Counter[str] = Counter()
        """Bytes of wheels that were read remotely, by project."""
        self.unhashed: dict[str, str] = {}
        """By URL, what identifies each remote wheel that was opened and whose index gives no hash."""
        self.stale_ok = stale_ok
        self._pages: dict[str, list[pages.PageLink] | IndexFailure] = {}
        self._files: dict[str, list[File]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @functools.cached_property
    def http(self) -> "Http":
        from compat.index.http import Http  # slow to import, and a warm run never needs it

        return Http(self.settings)

    def files(self, project: str) -> list[File]:
        """List every file of the project, yanked ones included. Empty when no index knows it."""
        name = canonicalize_name(project)
        with self._locks[name]:
            if name not in self._files:
                found: dict[str, File] = {}
                for file in [*self.linked_files(name), *self._indexed_files(name)]:
                    first = found.setdefault(file.filename, file)
                    if file.sha256 == first.sha256 and file.size and not first.size:
                        found[file.filename] = file  # the same file, better described
                self._files[name] = list(found.values())
            return self._files[name]

    @property
    def projects(self) -> list[str]:
        """The projects whose files have been asked for."""
        return sorted(self._files)

    def fingerprint(self, project: str, *, remote: bool = True) -> str:
        """Compute a hash that changes whenever `files` would, at less cost.

        Without `remote`, it covers local folders alone.
        """
        states = [self._state(url, project, (), remote) for url in self.settings.find_links]
        for url, missing in self._index_pages(project):
            states.append(self._state(url, project, missing, remote))
            if states[-1] and self.settings.first_index:
                break
        return digest(states)

    def linked_files(self, project: str) -> list[File]:
        """List the project's files in find-links alone."""
        return [
            file for url in self.settings.find_links for file in self.page_files(url, project, missing=())
        ]

    def page_files(self, url: str, project: str, *, missing: tuple[int, ...] = (404,)) -> list[File]:
        """List the project's files on one page, except those known to be later than `as-of`."""
        name, as_of = canonicalize_name(project), self.settings.as_of
        files = filter(None, map(_file, self.rows(url, missing=missing)))
        return [f for f in files if f.name == name and not (as_of and f.uploaded and f.uploaded >= as_of)]

    def rows(self, url: str, *, missing: tuple[int, ...] = (404,)) -> list[pages.PageLink]:
        """List every link of one page. A status in `missing` gives none."""
        with self._locks[url]:
            if url not in self._pages:
                try:
                    self._pages[url] = self._read(url, missing)
                except IndexFailure as failure:
                    self._pages[url] = failure
            page = self._pages[url]
        if isinstance(page, IndexFailure):
            raise page
        return page

    def download(self, file: File, destination: Path) -> None:
        """Write a remote file, and check its hash where the index gave one."""

        def read(response: "requests.Response") -> str:
            found = hashlib.sha256()
            with destination.open("wb") as output:
                for chunk in response.iter_content(2**20):
                    found.update(chunk)
                    output.write(chunk)
            return found.hexdigest()

        found = self.http.get(file.url, read, headers={"Accept-Encoding": "identity"})
        if file.sha256 not in (None, found):
            destination.unlink()
            raise IndexFailure(
                f"Hash mismatch: {file.filename} has SHA-256 {found}, not the listed {file.sha256}."
            )

    def count_bytes(self, project: str, count: int) -> None:
        """Add to the number of bytes downloaded for the project."""
        with self._locks[""]:
            self.downloaded[project] += count

    def _state(self, url: str, name: str, missing: tuple[int, ...], remote: bool) -> list[object]:
        """List the rows of a page that may be the project's, with the time stamp of each local file."""
        prefix, as_of = name.replace("-", "_"), self.settings.as_of
        state: list[object] = []
        for row in self.rows(url, missing=missing) if remote or url.startswith("file:") else ():
            later = as_of and row.uploaded and row.uploaded >= as_of.timestamp()
            if not later and row.filename.lower().replace("-", "_").replace(".", "_").startswith(prefix):
                path = local_path(row.url)
                state.append((row, path and path.exists() and path.stat().st_mtime_ns))
        return state

    def _index_pages(self, name: str) -> list[tuple[str, tuple[int, ...]]]:
        """List the project's page on each index, with the HTTP statuses that mean "no such project" there."""
        indexes = (
            [] if self.settings.no_index else [*self.settings.extra, self.settings.default or public_index()]
        )
        return [
            (f"{url.rstrip('/')}/{name}/", (403, 404) if ".pytorch.org/" in url else (404,))
            for url in indexes
        ]

    def _indexed_files(self, name: str) -> list[File]:
        files: list[File] = []
        for url, missing in self._index_pages(name):
            files += self.page_files(url, name, missing=missing)
            if files and self.settings.first_index:
                break
        if not self.settings.as_of:
            return files
        dated = [file for file in files if file.uploaded]
        if files and not dated and not self.linked_files(name):
            raise IndexFailure(
                f"The index gives no upload dates for {name}, so as-of cannot apply. Remove as-of."
            )
        return dated

    def _read(self, url: str, missing: tuple[int, ...]) -> list[pages.PageLink]:
        if path := local_path(url):
            if not (path / "index.html").is_file():
                return pages.read_local(path)
            key = digest(url, (path / "index.html").read_bytes())  # parsing HTML is what costs
            if (rows := entries.load_json("pages", key)) is None:
                entries.save_json("pages", key, rows := pages.read_local(path))
            return [pages.PageLink(*row) for row in rows]
        stored = entries.load_json("pages", digest(url))
        if stored is not None and any(urlsplit(url)[:2] == urlsplit(other)[:2] for other in [*self.stale]):
            self.stale.add(url)  # its host has failed before, and each failure takes seconds
        elif stored is None or self.refresh or not 0 <= time.time() - stored["time"] < FRESH_SECONDS:
            try:
                found, rows = pages.read_remote(
                    self.http, url, missing=missing, known=stored and stored.get("hash")
                )
                stored = {
                    "time": time.time(),
                    "hash": found,
                    "rows": stored["rows"] if rows is None else rows,
                }
                entries.save_json("pages", digest(url), stored)
            except IndexFailure:
                if stored is None or not self.stale_ok:
                    raise
                self.stale.add(url)
        return [pages.PageLink(*row) for row in stored["rows"]]


@functools.cache
def public_index() -> str:
    """Return pypi-simple's default index. It is cached on disk, since importing that library is slow."""
    if not isinstance(url := entries.load_json("pages", "public-index"), str):
        import pypi_simple

        entries.save_json("pages", "public-index", url := pypi_simple.PYPI_SIMPLE_ENDPOINT)
    return url


def _file(row: pages.PageLink) -> File | None:
    try:
        name, version, tags = parse_filename(row.filename)
    except ValueError:  # an egg, an installer, a version from before the standard
        return None
    return File(
        filename=row.filename,
        url=row.url,
        name=name,
        version=version,
        tags=tags,
        sha256=row.sha256,
        size=row.size,
        requires_python=row.requires_python,
        uploaded=None if row.uploaded is None else datetime.fromtimestamp(row.uploaded, UTC),
        yanked=row.yanked,
        has_metadata=row.has_metadata,
    )
