"""Reads a zip file's central directory from its last bytes, and validates it."""

import itertools
import operator
import re
import struct
from typing import NamedTuple

from compat.index.ranges import Ranges

LARGEST_DIRECTORY = 64 * 2**20
LARGEST_MEMBER = 8 * 2**30
LARGEST_TOTAL = 32 * 2**30
# Deflate reaches 1,000 to 1 on a run of one byte. Code and binaries stay under 20 to 1.
BOMB_SIZE, BOMB_RATIO = 64 * 2**20, 200

_TAIL = 22 + 2**16 + 76  # the end record, the longest comment, and zip64's two records
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_ESCAPING = re.compile(r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)|\0")
_UNKNOWN = 0xFFFFFFFF


class Damaged(Exception):
    """The zip file is damaged or unsafe.

    The message completes a sentence that starts with the file's name.
    """


class ZipMember(NamedTuple):
    size: int
    crc: int
    stored_size: int
    method: int
    start: int
    """Where its header starts."""
    end: int
    """Where the next member or the directory starts."""


def fetch(source: Ranges) -> tuple[int, bytes]:
    """Fetch the central directory. Returns its offset and its bytes."""
    tail_start = max(0, source.size - _TAIL)
    tail = source.read(tail_start, source.size)
    at = tail.rfind(b"PK\x05\x06", 0, max(0, len(tail) - 18))
    if at < 0:
        raise Damaged("is truncated or not a zip file: it has no directory at its end")
    length, start = struct.unpack_from("<II", tail, at + 12)
    if at >= 76 and tail[at - 20 : at - 16] == b"PK\x06\x07" and tail[at - 76 : at - 72] == b"PK\x06\x06":
        at -= 76
        length, start = struct.unpack_from("<QQ", tail, at + 40)
    if length > LARGEST_DIRECTORY:
        raise Damaged(f"has a directory of over {LARGEST_DIRECTORY >> 20} MB")
    if start + length != tail_start + at:
        raise Damaged("is truncated or damaged: its directory is not where it says")
    return start, source.read(start, tail_start) + tail[max(0, start - tail_start) : at]


def parse(start: int, directory: bytes) -> dict[str, ZipMember]:
    """Parse the directory into members, in stored order. Of two with one name, the later counts."""
    try:
        rows = sorted(_rows(directory))
    except (struct.error, UnicodeDecodeError):
        raise Damaged("is damaged: its directory does not parse") from None
    if not rows:
        return {}
    # Whole columns are checked first, since a loop over torch's 13,000 members is slow.
    offsets, names, sizes, crcs, stored_sizes, methods = zip(*rows, strict=True)
    ends = (*offsets[1:], start)
    room = min(map(operator.sub, ends, map(operator.add, offsets, stored_sizes)))
    joined = "\n" + "\n".join(names)
    is_odd = room < 30 or any(sign in joined for sign in ("..", ":", "\0", "\n/", "\n\\"))
    for at in itertools.compress(range(len(rows)), map((-1 if is_odd else BOMB_SIZE).__lt__, sizes)):
        _check(names[at], sizes[at], stored_sizes[at], ends[at] - offsets[at])
    if sum(sizes) > LARGEST_TOTAL:
        raise Damaged(f"looks like a zip bomb: it unpacks to over {LARGEST_TOTAL >> 30} GB")
    columns = zip(sizes, crcs, stored_sizes, methods, offsets, ends, strict=True)
    members = dict(zip(names, map(tuple.__new__, itertools.repeat(ZipMember), columns), strict=True))
    if "/\n" in f"{joined}\n":
        return {name: member for name, member in members.items() if not name.endswith("/")}
    return members


def _check(name: str, size: int, stored_size: int, room: int) -> None:
    if (".." in name or ":" in name or "\0" in name or name[:1] in "/\\") and _ESCAPING.search(name):
        raise Damaged(f"has a member whose path leaves the wheel: {name[:200]!r}")
    if 30 + stored_size > room:
        raise Damaged(f"is damaged or a zip bomb: {name[:200]!r} overlaps what follows it")
    if size > BOMB_SIZE and (size > LARGEST_MEMBER or size > stored_size * BOMB_RATIO):
        raise Damaged(f"looks like a zip bomb: {name[:200]!r} grows from {stored_size:,} to {size:,} bytes")


def _rows(directory: bytes) -> list[tuple[int, str, int, int, int, int]]:
    rows, at, unpack = [], 0, _ENTRY.unpack_from
    while at < len(directory):
        magic, flags, method, crc, stored_size, size, named, extra, comment, offset = unpack(directory, at)
        if magic != b"PK\x01\x02":
            raise struct.error
        if flags & 1:
            raise Damaged("is encrypted")
        raw = directory[at + 46 : at + 46 + named]
        at += 46 + named
        if _UNKNOWN in (size, stored_size, offset):
            size, stored_size, offset = _widen(directory[at : at + extra], [size, stored_size, offset])
        name = raw.decode("utf-8" if flags & 0x800 or raw.isascii() else "cp437")
        rows.append((offset, name, size, crc, stored_size, method))
        at += extra + comment
    return rows


def _widen(extra: bytes, values: list[int]) -> list[int]:
    """Replace the values that did not fit in 32 bits with those of the zip64 field."""
    at = 0
    while (field := struct.unpack_from("<HH", extra, at))[0] != 1:
        at += 4 + field[1]
    wide = list(struct.unpack_from(f"<{values.count(_UNKNOWN)}Q", extra, at + 4))
    return [wide.pop(0) if value == _UNKNOWN else value for value in values]
