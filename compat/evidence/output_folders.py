"""Takes an output folder for one command: locks it, clears what compat wrote there, and guards the rest."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import filelock

from compat.evidence import ownership
from compat.util.errors import UsageError
from compat.util.files import is_partial, is_same, remove_files, write_atomically

EVIDENCE = ("run.json", "plan.json", "cells", "locks", "base")
"""The parts of a folder that a run or a plan replaces."""
_IGNORE = "# Written by compat.\n*\n"
_MARKER = ".compat-output"
_LOCK = ".compat-lock"

_foreign: dict[Path, set[Path]] = {}
"""For each folder that this process holds, the files and links in it that compat did not write."""


@contextlib.contextmanager
def lock_output_folder(
    folder: Path,
    *,
    or_sibling: bool = False,
    replacing: Collection[str] = EVIDENCE,
    reads: Iterable[Path | None] = (),
) -> Iterator[Path]:
    """Lock an output folder for this run, and remove what compat wrote there before.

    If another run has it, we wait; with `or_sibling`, we take `NAME-2` and so on instead. `reads` are the
    paths that the command reads: a folder that would cost it one of them is refused.
    """
    reads = list(reads)
    for number in itertools.count(1):
        chosen = folder if number == 1 else folder.with_name(f"{folder.name}-{number}")
        check_is_not_read(chosen, reads, replacing)
        _mark(chosen)
        if or_sibling:
            _ignore(chosen.parent)
        lock = filelock.FileLock(chosen / _LOCK)
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=not or_sibling)
            break
    try:
        ours = ownership.written(chosen, replacing)
        _foreign[chosen] = {path for name in replacing for path in _files(chosen / name)}.difference(ours)
        # Only some runs write base/, and only a plan writes plan.json: `check_is_free` stops those later.
        check_is_free(chosen / name for name in replacing if name not in ("base", "plan.json"))
        remove_files(ours, below=chosen)
        yield chosen
    finally:
        _foreign.pop(chosen, None)
        lock.release()


def check_is_free(paths: Iterable[Path]) -> None:
    """Refuse to write files that would replace one of the user's in a locked folder, or go through a link."""
    if foreign := set().union(*_foreign.values()):
        for path in paths:
            if taken := foreign.intersection((path, *path.parents)):
                raise UsageError(
                    f"{taken.pop()} is in the way, and this command did not write it. "
                    "Move it, or give --out another folder."
                )


def check_is_not_read(
    folder: Path, reads: Iterable[Path | None], replacing: Collection[str] = EVIDENCE
) -> None:
    """Refuse an output folder if replacing its contents would remove something that the command reads."""
    for read in (path for path in reads if path and path.exists()):
        if is_same(read, folder) or any(_is_read(path, read) for path in _records(folder, replacing)):
            raise UsageError(
                f"This command reads {read}, and its output in {folder} would replace that. "
                "Give --out another folder."
            )


def _records(folder: Path, replacing: Collection[str]) -> list[Path]:
    """List the records that would be replaced. Whatever reads the files beside one reads it first."""
    records = [folder / name for name in replacing if name in ownership.RECORDS]
    if "base" in replacing and ownership.is_merge_base(folder / "base"):
        records.append(folder / "base/run.json")
    return [path.resolve() for path in records if path.exists()]


def _is_read(record: Path, read: Path) -> bool:
    """Whether reading the path reads the record. The search for evidence goes down until it finds a record."""
    if is_same(read, record) or is_same(read, record.parent):
        return True
    for parent in record.parents[1:] if record.name == "run.json" else ():
        if is_same(read, parent):
            return not any((parent / name).exists() for name in ("run.json", "plan.json"))
    return False


def _files(path: Path) -> Iterator[Path]:
    """Yield the files and links at or below the path."""
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from _files(child)
    elif os.path.lexists(path):
        yield path


def _mark(folder: Path) -> None:
    """Mark the folder as an output folder, unless it is someone else's."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --out a folder.")
    if folder.is_dir() and not all(map(is_partial, folder.iterdir())) and not _is_marked(folder):
        raise UsageError(f"{folder} holds files that compat did not write. Give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    _ignore(folder)


def _is_marked(folder: Path) -> bool:
    with contextlib.suppress(OSError, UnicodeError):
        if (folder / _MARKER).exists() or (folder / ".gitignore").read_text(encoding="utf-8") == _IGNORE:
            return True
    # Hidden files do not survive every way of copying a folder.
    return any(ownership.is_record(folder / name) for name in ownership.RECORDS)


def _ignore(folder: Path) -> None:
    if not os.path.lexists(folder / ".gitignore"):
        write_atomically(folder / ".gitignore", _IGNORE)
