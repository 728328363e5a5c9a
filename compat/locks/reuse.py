"""Caches locks: for ten minutes, or indefinitely when pins or `as-of` fix every version."""

import contextlib
import os
import time
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compat import __version__
from compat.cache import entries, folders
from compat.index.client import FRESH_SECONDS, Index
from compat.index.settings import IndexSettings
from compat.locks.request import Request
from compat.model.locks import Lock
from compat.util.files import digest, local_path


def load(index: Index, request: Request) -> Lock | None:
    """Return the cached lock for the request, if it is still valid."""
    stored = None if index.refresh else entries.load_json("locks", _key(index, request))
    if stored and (stored["fixed"] or 0 <= time.time() - stored["time"] < FRESH_SECONDS):
        return Lock(stored["text"])
    return None


def save(index: Index, request: Request, lock: Lock) -> None:
    as_of = index.settings.as_of
    fixed = (as_of is not None and as_of.timestamp() <= time.time()) or _pinned(request) >= set(lock.releases)
    entries.save_json("locks", _key(index, request), {"time": time.time(), "fixed": fixed, "text": lock.text})


def _pinned(request: Request) -> set[str]:
    requirements = [Requirement(line) for line in request.requirements]
    requirements += [r for project in request.projects for r in project.requirements(request.target)]
    exact = (r for r in requirements if any(s.operator == "==" and "*" not in s.version for s in r.specifier))
    return {canonicalize_name(r.name) for r in exact} | {
        n for n, pin in request.pins.items() if pin[0].isdigit()
    }


def _key(index: Index, request: Request) -> str:
    projects = [(p.name, p.version, p.extras, p.requirements(request.target)) for p in request.projects]
    asked = (request.target, request.requirements, projects, request.pins, request.backend, request.pre)
    near = [request.near.id] if request.near else []
    where = index.settings
    sources = (where.default, where.extra, where.find_links, where.no_index, where.first_index, where.pytorch)
    return digest(__version__, asked, *near, sources, where.as_of, _local_state(where))


def _local_state(settings: IndexSettings) -> dict[str, folders.Stamp]:
    """Stamp the files in local index folders, so that adding or rebuilding one invalidates the lock."""
    state: dict[str, folders.Stamp] = {}
    for url in (*settings.find_links, *settings.extra, settings.default or ""):
        if folder := local_path(url):
            with contextlib.suppress(OSError):
                children = list(os.scandir(folder)) if folder.is_dir() else [Path(folder)]
                state |= {os.fspath(child): folders.stamp(child.stat()) for child in children}
    return state
