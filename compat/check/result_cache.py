"""Caches whole results, for as long as nothing that went into them has changed."""

import time
from collections.abc import Iterable

from compat.cache import entries
from compat.evidence.findings import CheckResult
from compat.index.client import FRESH_SECONDS, Index, last_change
from compat.util.errors import IndexFailure
from compat.util.threads import thread_map

_WORKERS = 8


def load(index: Index, key: str) -> CheckResult | None:
    """Load a cached result, unless an index page that it used has changed.

    Remote pages are compared again after ten minutes or once any has changed, unless `as-of` was already past when
    it was saved.
    """
    if (kept := entries.load_json("checks", key)) is None:
        return None
    as_of = index.settings.as_of
    fixed = as_of is not None and as_of.timestamp() <= kept["time"]
    is_fresh = 0 <= time.time() - kept["time"] < FRESH_SECONDS and kept["time"] >= last_change()
    trusted = not index.refresh and (fixed or is_fresh)
    if not trusted and kept["unhashed"]:  # such a wheel may have changed behind an unchanged page
        return None
    state = kept["local" if trusted else "all"]
    try:
        if _fingerprints(index, state, remote=not trusted) != state:
            return None
    except IndexFailure:
        return None
    if not trusted and not index.stale:
        entries.save_json("checks", key, {**kept, "time": time.time()})
    return CheckResult.model_validate(kept["result"])


def save(index: Index, key: str, result: CheckResult) -> None:
    """Cache a result, unless it has a failed read, which may well succeed next time."""
    if result.failed_reads:
        return
    try:
        state = {
            name: _fingerprints(index, index.projects, remote=name == "all") for name in ("all", "local")
        }
    except IndexFailure:
        return
    entries.save_json(
        "checks",
        key,
        {
            **state,
            "unhashed": bool(index.unhashed),
            "time": 0 if index.stale else time.time(),
            "result": result.model_dump(),
        },
    )


def _fingerprints(index: Index, projects: Iterable[str], *, remote: bool) -> dict[str, str]:
    names = list(projects)
    found = thread_map(lambda name: index.fingerprint(name, remote=remote), names, _WORKERS if remote else 1)
    return dict(zip(names, found, strict=True))
