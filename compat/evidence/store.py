"""Reads and writes evidence folders and saved plans, which are laid out as follows.

run.json or plan.json
locks/pylock.ID.toml
cells/CELL/cell.json, and the cell's logs
"""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import filelock
from pydantic import ValidationError

from compat.evidence.base import FORMAT, Record
from compat.evidence.plans import Plan
from compat.evidence.results import CellResult, Evidence, Run
from compat.model.locks import Lock
from compat.util.errors import InconclusiveError, UsageError
from compat.util.files import digest, remove, write_atomically

R = TypeVar("R", bound=Record)
_IGNORE = "# Written by compat.\n*\n"
_OURS = ("run.json", "plan.json", "cells", "locks", "base")
_LONGEST_NAME = 100


class UnreadableEvidence(InconclusiveError):
    """The evidence is missing, truncated, or from a newer compat."""


def read(folder: Path) -> Evidence:
    run = read_record(folder / "run.json", Run)
    return Evidence(folder=folder, run=run, cells=tuple(_results(folder, run)))


def read_all(paths: Iterable[Path]) -> list[Evidence]:
    """Read all evidence under the paths. Each is an evidence folder, or a folder of them."""
    if evidence := [read(folder) for path in paths for folder in folders_in(path)]:
        return evidence
    raise UnreadableEvidence("There are only benchmarks there. Give the --out folder of a `compat run` too.")


def comparisons_in(path: Path) -> list[Path]:
    """Find the `bench.json` files in or below the folder."""
    return sorted(path.rglob("bench.json"))


def folders_in(path: Path) -> list[Path]:
    """Find the evidence folders in or below the path.

    One that has lost its `run.json` counts too, so that reading it fails.
    """
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder. Give the --out folder of a `compat run`.")
    found = []
    for parent, folders, files in os.walk(path):
        if "run.json" in files or ("plan.json" not in files and {"cells", "locks"} & set(folders)):
            found.append(Path(parent))
            folders.clear()
    if not found and not comparisons_in(path):
        raise UnreadableEvidence(f"{path} holds no evidence. Give the --out folder of a `compat run`.")
    return sorted(found)


def _results(folder: Path, run: Run) -> Iterator[CellResult]:
    for cell in run.plan.cells:
        path = cell_folder(folder, cell.id) / "cell.json"
        if path.exists():
            yield read_record(path, CellResult)
        elif cell.status == "ready":
            reason = "It left no result: the run was cancelled before the cell finished."
            yield CellResult.model_validate({**cell.model_dump(), "status": "error", "reason": reason})
        else:
            yield CellResult.model_validate(cell.model_dump())


def cell_folder(folder: Path, cell_id: str) -> Path:
    """Return the folder for a cell's result and logs. An id that is no usable file name is hashed."""
    plain = len(cell_id) <= _LONGEST_NAME and Path(cell_id).name == cell_id
    return folder / "cells" / (cell_id if plain else digest(cell_id)[:32])


def write_record(path: Path, record: Record) -> None:
    write_atomically(path, f'{{"schema":{FORMAT},{record.model_dump_json()[1:]}\n')


def read_record(path: Path, kind: type[R]) -> R:
    try:
        data = json.loads(path.read_bytes())
        version = data["schema"]
        if version != FORMAT:
            raise UnreadableEvidence(f"{path} is in format {version}, newer than {FORMAT}. Upgrade compat.")
        return kind.model_validate(data)
    except OSError as error:
        raise UnreadableEvidence(
            f"Cannot read {path}: {error.strerror}. Is this what compat wrote?"
        ) from None
    except (ValueError, ValidationError, KeyError, TypeError, RecursionError):
        raise UnreadableEvidence(f"{path} is truncated or damaged. Fetch it again, or run again.") from None


def write_locks(folder: Path, plan: Plan, locks: Mapping[str, Lock]) -> None:
    for lock_id in {cell.lock for cell in plan.cells if cell.lock}:
        write_atomically(_lock_path(folder, lock_id), locks[lock_id].text)


def read_lock(folder: Path, lock_id: str) -> Lock:
    path = _lock_path(folder, lock_id)
    with contextlib.suppress(OSError, ValueError):
        if (lock := Lock(path.read_text(encoding="utf-8"))).id == lock_id:
            return lock
    raise UnreadableEvidence(f"{path} is missing, or is not the lock that was planned. Plan again.")


def _lock_path(folder: Path, lock_id: str) -> Path:
    return folder / "locks" / f"pylock.{lock_id[:16]}.toml"


@contextlib.contextmanager
def lock_output_folder(
    folder: Path, *, or_sibling: bool = False, replacing: Iterable[str] = _OURS
) -> Iterator[Path]:
    """Lock an output folder for this run, and remove what compat wrote there before.

    If another run has it, we wait; with `or_sibling`, we take `NAME-2` and so on instead.
    """
    for number in itertools.count(1):
        chosen = folder if number == 1 else folder.with_name(f"{folder.name}-{number}")
        _check_is_ours(chosen)
        for made in [chosen, chosen.parent] if or_sibling else [chosen]:
            write_atomically(made / ".gitignore", _IGNORE)
        lock = filelock.FileLock(chosen / ".lock")
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=not or_sibling)
            break
    try:
        for name in replacing:
            remove(chosen / name)
        yield chosen
    finally:
        lock.release()


def _check_is_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --out a folder.")
    with contextlib.suppress(OSError, UnicodeError):
        if (folder / ".gitignore").read_text(encoding="utf-8") == _IGNORE:
            return
    # Hidden files do not survive every way of copying a folder.
    for name in ("run.json", "plan.json", "bench.json"):
        with contextlib.suppress(OSError):
            if (folder / name).read_bytes().startswith(b'{"schema":'):
                return
    if folder.is_dir() and any(child.suffix != ".partial" for child in folder.iterdir()):
        raise UsageError(f"{folder} holds files that compat did not write. Give --out a new or empty folder.")
