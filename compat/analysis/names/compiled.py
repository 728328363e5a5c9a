"""Rules out a name in a compiled module by searching its bytes: it cannot bind a name that it has no string for."""

import contextlib
import re
from collections.abc import Collection

from zlib_ng import zlib_ng

from compat.analysis.names.release import Release
from compat.analysis.source.parsing import LARGEST_SOURCE
from compat.analysis.wheel_members import is_loadable

_LARGEST_DOWNLOAD = 2 * 2**20
_MOST_BINARIES = 4
_CYTHON = b"cython_runtime"
_CYTHON_STRINGS = b"__test__"  # every Cython module has this among its strings, unless they are compressed


def lacks(release: Release, member: str, name: str, declared: Collection[str]) -> bool:
    """Whether the compiled module certainly does not have the name.

    `declared` are the functions in its stub. Finding them shows that its names are stored in this file at all.
    """
    if not is_small(release, member) or member.endswith(".pyc"):
        return False
    if member not in release.strings:
        release.strings[member] = _strings(release.content(member), declared)
    return (strings := release.strings[member]) is not None and name.encode() not in strings


def may_spell(release: Release, name: str) -> bool:
    """Whether any binary of the wheel may hold the name. Large ones are not read, and Cython may compress strings."""
    members = list(filter(is_loadable, release.wheel.names))
    if len(members) > _MOST_BINARIES or not all(is_small(release, member) for member in members):
        return True
    return any(word in release.content(member) for member in members for word in (name.encode(), _CYTHON))


def is_small(release: Release, member: str) -> bool:
    """Whether a binary is worth downloading for its strings."""
    size = release.wheel.members[member]
    return size.stored_size <= _LARGEST_DOWNLOAD and size.size <= LARGEST_SOURCE


def _strings(content: bytes, declared: Collection[str]) -> bytes | None:
    """Return bytes that hold every name of the module, or None if its names may be stored in another way."""
    if b"_cython_" in content or _CYTHON in content:
        content += b"" if _CYTHON_STRINGS in content else _inflated(content)
        readable = _CYTHON_STRINGS in content and b"LZSS" not in content and b"import-*" not in content
    else:
        readable = bool(declared) and all(word.encode() in content for word in declared)
    return content if readable else None


def _inflated(content: bytes) -> bytes:
    for start in re.finditer(rb"x\xda", content):
        with contextlib.suppress(zlib_ng.error):  # type: ignore[arg-type]
            if _CYTHON_STRINGS in (
                found := zlib_ng.decompressobj().decompress(content[start.start() :], LARGEST_SOURCE)
            ):
                return found
    return b""
