"""Scans the Python files of a wheel, and caches each scan by the file's content."""

import hashlib
import io
import itertools
import pickle
import weakref
from collections.abc import Collection, Iterator
from typing import Any

from compat.analysis.code_version import code_hash
from compat.analysis.source.layout import with_parents
from compat.analysis.source.parsing import LARGEST_SOURCE
from compat.analysis.usage import records, scanner
from compat.analysis.usage.records import FALSE, Extent, Scan
from compat.cache import entries
from compat.index.archive import Wheel
from compat.index.tasks import WheelTasks
from compat.util.files import digest
from compat.util.threads import stop_if_cancelled, thread_map

_BATCH = 32 * 2**20
_TASK = 2**19
"""The bytes of source that one task scans."""
_BYTES_A_SECOND = 1_500_000

_in_memory: weakref.WeakValueDictionary[str, Scan] = weakref.WeakValueDictionary()


def loaded_scans(
    tasks: WheelTasks, wheel: Wheel, sources: dict[str, str], imported: Collection[str]
) -> dict[str, Scan]:
    """Scan these modules, and those that they import outside functions."""
    found: dict[str, Scan] = {}
    while wave := {
        m: sources[m] for dotted in imported for m in with_parents(dotted) if m in sources and m not in found
    }:
        found |= (scans := scans_of(tasks, wheel, wave, "foreign"))
        imported = {
            str(use.need)
            for scan in scans.values()
            for use in scan.uses
            if use.kind == "import" and not use.place.within and FALSE not in use.place.guards
        }
    return found


def scans_of(tasks: WheelTasks, wheel: Wheel, sources: dict[str, str], extent: Extent) -> dict[str, Scan]:
    """Scan each module, or load its scan from the cache.

    A file is scanned once, whichever wheel it is in and whichever line endings it has there.
    """
    found: dict[str, Scan] = {}
    for module, member in sources.items():
        if wheel.members[member].size > LARGEST_SOURCE:
            found[module] = Scan(problem=(1, f"it is larger than {LARGEST_SOURCE >> 20} MB"))
        elif (key := entries.load_bytes("scans", _member_key(wheel, module, member, extent))) and (
            scan := _load(key.decode())
        ):
            found[module] = scan
    waiting = {module: member for module, member in sources.items() if module not in found}

    def scan_batch(batch: dict[str, str]) -> None:
        for module, (key, stored) in tasks.run(_scan, wheel, batch, extent).items():
            found[module] = _in_memory.get(key) or _in_memory.setdefault(key, pickle.loads(stored))

    tasks.expect(sum(wheel.members[member].size for member in waiting.values()) / _BYTES_A_SECOND)
    thread_map(scan_batch, _batches(wheel, waiting, _TASK), tasks.width)
    return found


def _scan(wheel: Wheel, sources: dict[str, str], extent: Extent) -> dict[str, tuple[str, bytes]]:
    """Scan the modules. Returns for each the key of its content, and its pickled scan."""
    found = {}
    for module, content in read_in_batches(wheel, sources):
        stop_if_cancelled()
        is_package = sources[module].endswith("/__init__.py")
        text = hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
        key = digest(code_hash("usage"), module, is_package, extent, text)
        if not (stored := entries.load_bytes("scans", key)) or not _unpickled(stored):
            stored = pickle.dumps(scanner.scan(content, module, is_package=is_package, extent=extent))
            entries.save_bytes("scans", key, stored)
        entries.save_bytes("scans", _member_key(wheel, module, sources[module], extent), key.encode())
        found[module] = key, stored
    return found


def _member_key(wheel: Wheel, module: str, member: str, extent: Extent) -> str:
    """Name the entry that holds the key of a member's content."""
    return digest(code_hash("usage"), module, extent, wheel.identity(member))


def read_in_batches(wheel: Wheel, members: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yield each key with the content of its member, holding only one batch in memory at a time."""
    for batch in _batches(wheel, members, _BATCH):
        stop_if_cancelled()
        contents = wheel.read_many(batch.values())
        yield from ((key, contents[member]) for key, member in batch.items())


def _batches(wheel: Wheel, members: dict[str, str], size: int) -> list[dict[str, str]]:
    """Split the members into runs of neighbours, each of about this many bytes."""
    ordered = sorted(members, key=lambda key: wheel.members[members[key]].start)
    ends = itertools.accumulate(wheel.members[members[key]].size for key in ordered)
    runs = itertools.groupby(zip(ordered, ends, strict=True), key=lambda pair: pair[1] // size)
    return [{key: members[key] for key, _ in run} for _, run in runs]


class _Unpickler(pickle.Unpickler):
    """Makes nothing but a scan's own records, so a cache from elsewhere cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if module != records.__name__ or name not in ("Scan", "Use", "UseContext", "Term", "Arguments"):
            raise pickle.UnpicklingError(name)
        return getattr(records, name)


def _load(key: str) -> Scan | None:
    if (found := _in_memory.get(key)) is None and key.isalnum():
        stored = entries.load_bytes("scans", key)
        if found := _unpickled(stored) if stored else None:
            _in_memory[key] = found
    return found


def _unpickled(stored: bytes) -> Scan | None:
    try:
        found = _Unpickler(io.BytesIO(stored)).load()
    except (pickle.UnpicklingError, EOFError, TypeError):
        return None
    return found if isinstance(found, Scan) else None
