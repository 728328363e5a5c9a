"""Lists the files that all configured indexes and folders offer."""

import copy
import dataclasses
import functools
import hashlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from compat.cache import entries
from compat.index import pages, priority
from compat.index.errors import Refused
from compat.index.settings import IndexSettings, IndexSource
from compat.model.files import File, SourceScope, parse_filename
from compat.util.errors import IndexFailure
from compat.util.files import digest, local_path, stamp

if TYPE_CHECKING:
    import requests

    from compat.index.http import Http

FRESH_SECONDS = 600
_LAST_CHANGE = digest("last change")


class ProjectListing(NamedTuple):
    """A project's files, with the refusals of the indexes that were passed over to find them."""

    files: list[File]
    refusals: Sequence[Refused] = ()
    doubts: Sequence[Refused] = ()
    """Those of the refusals that are not just an extra index's way to say that it lacks the project."""


class Survey(NamedTuple):
    """What every configured place lists for a project, whether or not pip or uv would look there."""

    places: list[list[File]]
    unread: list[IndexFailure]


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
        self._pages: dict[tuple[str, tuple[int, ...]], list[pages.PageLink] | IndexFailure] = {}
        self._listings: dict[tuple[str, tuple[IndexSource, ...]], ProjectListing] = {}
        self._connect = functools.cache(lambda: _connect(settings))
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @property
    def http(self) -> "Http":
        return self._connect()

    def narrowed(self, settings: IndexSettings) -> Self:
        """Return a client that shares this one's pages, for settings that differ in their sources alone."""
        other = copy.copy(self)
        other.settings = settings
        return other

    def files(self, project: str) -> list[File]:
        """List every file of the project that pip or uv would choose among, yanked ones included.

        Empty when no index knows it.
        """
        return self.listing(project).files

    def preferred(self, project: str, fits: Callable[[File], bool]) -> list[File]:
        """List the files among which to look for the newest or the oldest that fits.

        Those are all of `files`, but under `unsafe-first-match` only those of the first index with one that fits.
        """
        files = self.files(project)
        if self.settings.strategy != "unsafe-first-match":
            return files
        first = min((file.priority for file in files if fits(file)), default=None)
        return [file for file in files if first in (None, file.priority)]

    def listing(self, project: str) -> ProjectListing:
        name = canonicalize_name(project)
        key = name, self._sources(name)
        with self._locks[name]:
            if key not in self._listings:
                self._listings[key] = self._list(*key)
            return self._listings[key]

    def survey(self, project: str) -> Survey:
        """Read find-links and every index for the project, those that a source or an earlier index hides too."""
        name = canonicalize_name(project)
        survey = Survey([self.linked_files(name)], [])
        for url in dict.fromkeys(
            [*(source.url for source in self._sources(name)), *indexes_of(self.settings)]
        ):
            try:
                survey.places.append(self._dated(url, self._index_files(url, name)))
            except IndexFailure as failure:
                if not (isinstance(failure, Refused) and self._means_missing(url, failure)):
                    survey.unread.append(failure)
        return survey

    @property
    def projects(self) -> list[str]:
        """The projects whose files have been asked for."""
        return sorted({name for name, _ in list(self._listings)})

    def fingerprint(self, project: str, *, remote: bool = True) -> str:
        """Compute a hash that changes whenever `files` would, at less cost.

        Without `remote`, it covers local folders alone.
        """
        sources = self._sources(project)
        states = [self._state(*self._page(source.url, project), project, remote) for source in sources]
        if all(source.marker for source in sources):
            states += [self._state(url, (), project, remote) for url in self.settings.find_links]
            for url in indexes_of(self.settings):
                try:
                    states.append(self._state(*self._page(url, project), project, remote))
                except Refused as refusal:
                    states.append([refusal.status])
                if states[-1] and self.settings.strategy == "first-index" and url not in self.settings.flat:
                    break
        return digest(states)

    def linked_files(self, project: str) -> list[File]:
        """List the project's files in find-links alone."""
        return [
            file for url in self.settings.find_links for file in self.page_files(url, project, missing=())
        ]

    def page_files(self, url: str, project: str, *, missing: tuple[int, ...] = (404,)) -> list[File]:
        """List the project's files on one page, except those known to be later than `as-of`."""
        as_of = self.settings.as_of
        files = self._all_page_files(url, missing, canonicalize_name(project))
        return [file for file in files if not (as_of and file.uploaded and file.uploaded >= as_of)]

    def rows(self, url: str, *, missing: tuple[int, ...] = (404,)) -> list[pages.PageLink]:
        """List every link of one page. A status in `missing` gives none."""
        with self._locks[url]:
            if (url, missing) not in self._pages:
                try:
                    self._pages[url, missing] = self._read(url, missing)
                except IndexFailure as failure:
                    self._pages[url, missing] = failure
            page = self._pages[url, missing]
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

    def take_downloaded(self) -> Counter[str]:
        """Return the bytes downloaded for each project, and count anew."""
        with self._locks[""]:
            taken = self.downloaded.copy()
            self.downloaded.clear()
        return taken

    def _state(self, url: str, missing: tuple[int, ...], name: str, remote: bool) -> list[object]:
        """List the rows of a page that may be the project's, with the stamp of each local file."""
        prefix, as_of = name.replace("-", "_"), self.settings.as_of
        state: list[object] = []
        for row in self.rows(url, missing=missing) if remote or url.startswith("file:") else ():
            later = as_of and row.uploaded and row.uploaded >= as_of.timestamp()
            if not later and row.filename.lower().replace("-", "_").replace(".", "_").startswith(prefix):
                path = local_path(row.url)
                state.append((row, path and path.exists() and stamp(path.stat())))
        return state

    def _sources(self, name: str) -> tuple[IndexSource, ...]:
        """List the project's sources. One for an extra counts only once `for_target` has found that it applies."""
        return tuple(
            source for source in self.settings.sources if source.project == name and not source.extra
        )

    def _page(self, index: str, name: str) -> tuple[str, tuple[int, ...]]:
        """Return the project's page on an index, with the HTTP statuses that mean "no such project" there."""
        if index in self.settings.flat:
            return index, ()
        usual = (403,) if (urlsplit(index).hostname or "").endswith(".pytorch.org") else ()
        return f"{index.rstrip('/')}/{name}/", (404, *self.settings.ignored_statuses.get(index, usual))

    def _all_page_files(self, url: str, missing: tuple[int, ...], name: str) -> list[File]:
        return [file for file in map(_file, self.rows(url, missing=missing)) if file and file.name == name]

    def _index_files(self, index: str, name: str) -> list[File]:
        """List the project's files on one index, whatever their dates."""
        url, missing = self._page(index, name)
        if index in self.settings.flat:
            return priority.never_yanked(self._all_page_files(url, missing, name))
        if (path := local_path(url)) and not (path / "index.html").is_file():
            return []
        return self._all_page_files(url, missing, name)

    def _dated(self, index: str, files: list[File]) -> list[File]:
        """Select the files that are known to be earlier than `as-of`. A flat index needs no dates."""
        if not (as_of := self.settings.as_of):
            return files
        return [f for f in files if (f.uploaded < as_of if f.uploaded else index in self.settings.flat)]

    def _list(self, name: str, sources: tuple[IndexSource, ...]) -> ProjectListing:
        """List the files of each source for the targets that it applies to, and the usual ones for the rest."""
        files: list[File] = []
        earlier: tuple[str, ...] = ()
        for source in sources:
            listed = self._before_as_of(name, {source.url: self._index_files(source.url, name)})
            files += _scoped(priority.distinct(listed[source.url]), SourceScope(source.marker, earlier))
            if not source.marker:
                return ProjectListing(files)
            earlier += (source.marker,)
        if earlier and not SourceScope(None, earlier).includes_any_target():
            return ProjectListing(files)
        usual = self._list_without_sources(name)
        return usual._replace(files=[*files, *_scoped(usual.files, SourceScope(None, earlier))])

    def _list_without_sources(self, name: str) -> ProjectListing:
        settings, linked = self.settings, self.linked_files(name)
        found: dict[str, list[File]] = {}
        refused: dict[str, Refused] = {}
        for url in indexes_of(self.settings):
            try:
                if files := self._index_files(url, name):
                    found[url] = files
            except Refused as refusal:
                if url in settings.flat or (settings.strategy == "pip" and refusal.status == 401):
                    raise
                refused[url] = refusal
            if settings.strategy == "first-index" and (found or refused):
                break
        doubts = [one for url, one in refused.items() if not self._means_missing(url, one)]
        if doubts and not (found or linked):
            raise doubts[0]
        listed = self._before_as_of(name, found, exempt=bool(linked))
        links = {url: self.page_files(url, name, missing=()) for url in settings.find_links}
        return ProjectListing(priority.combine(links, listed, settings), list(refused.values()), doubts)

    def _means_missing(self, index: str, refusal: Refused) -> bool:
        """Say whether a refusal is how an extra index says that it lacks a project, for a tool that goes on."""
        return (
            refusal.status == 403 and index in self.settings.extra and self.settings.strategy != "first-index"
        )

    def _before_as_of(
        self, name: str, found: dict[str, list[File]], *, exempt: bool = False
    ) -> dict[str, list[File]]:
        """Apply `as-of` to each index's files. Unless `exempt`, it is an error if that drops all for lack of dates."""
        listed = {index: self._dated(index, files) for index, files in found.items()}
        files = [file for files in found.values() for file in files]
        if files and not (exempt or any(listed.values()) or any(file.uploaded for file in files)):
            raise IndexFailure(
                f"The index gives no upload dates for {name}, so as-of cannot apply. Remove as-of."
            )
        return listed

    def _read(self, url: str, missing: tuple[int, ...]) -> list[pages.PageLink]:
        if path := local_path(url):
            if not (path / "index.html").is_file():
                return pages.read_local(path)
            key = digest(url, (path / "index.html").read_bytes())  # parsing HTML is what costs
            if (rows := entries.load_json("pages", key)) is None:
                entries.save_json("pages", key, rows := pages.read_local(path))
            return [pages.PageLink(*row) for row in rows]
        stored = entries.load_json("pages", digest(url, missing))
        if stored is not None and any(urlsplit(url)[:2] == urlsplit(other)[:2] for other in [*self.stale]):
            self.stale.add(url)  # its host has failed before, and each failure takes seconds
        elif stored is None or self.refresh or not 0 <= time.time() - stored["time"] < FRESH_SECONDS:
            try:
                found, rows = pages.read_remote(
                    self.http, url, missing=missing, known=stored and stored.get("hash")
                )
                if stored and found != stored.get("hash"):
                    entries.save_json("pages", _LAST_CHANGE, time.time())
                stored = {
                    "time": time.time(),
                    "hash": found,
                    "rows": stored["rows"] if rows is None else rows,
                }
                entries.save_json("pages", digest(url, missing), stored)
            except IndexFailure:
                if stored is None or not self.stale_ok:
                    raise
                self.stale.add(url)
        return [pages.PageLink(*row) for row in stored["rows"]]


def last_change() -> float:
    """Return when any compat last found that a cached page had changed."""
    return float(entries.load_json("pages", _LAST_CHANGE) or 0)


def _connect(settings: IndexSettings) -> "Http":
    from compat.index.http import Http  # slow to import, and a warm run never needs it

    return Http(settings)


def indexes_of(settings: IndexSettings) -> list[str]:
    """List the indexes that any project can come from, in uv's order."""
    if settings.no_index:
        return []
    default = [] if settings.no_default else [settings.default or public_index()]
    first = (url for url in settings.extra if url not in settings.after_default)
    return list(dict.fromkeys([*first, *default, *settings.after_default]))


@functools.cache
def public_index() -> str:
    """Return pypi-simple's default index. It is cached on disk, since importing that library is slow."""
    if not isinstance(url := entries.load_json("pages", "public-index"), str):
        import pypi_simple

        entries.save_json("pages", "public-index", url := pypi_simple.PYPI_SIMPLE_ENDPOINT)
    return url


def _scoped(files: list[File], scope: SourceScope) -> list[File]:
    return [dataclasses.replace(file, scope=scope) for file in files] if any(scope) else files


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
