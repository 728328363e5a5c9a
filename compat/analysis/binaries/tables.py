"""Reads and caches the imports and exports of a wheel's binaries. A file that wheels share is read once."""

import contextlib
import dataclasses
import hashlib
import json
import struct
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from zlib_ng import zlib_ng

from compat import __version__
from compat.analysis.binaries import elf, macho, pe
from compat.analysis.binaries.model import ByteSource, Exports, Header, Imports, Malformed
from compat.analysis.wheel_members import extension_name, is_binary
from compat.cache import entries
from compat.index.archive import BadWheel, Wheel, installed_path
from compat.index.content import Content
from compat.model.targets import Platform
from compat.util.files import digest

T = TypeVar("T")

_MAGIC: dict[str, bytes | tuple[bytes, ...]] = {"linux": elf.MAGIC, "macos": macho.MAGIC, "windows": pe.MAGIC}
_IMPORTS = {"linux": elf.imports, "macos": macho.imports, "windows": pe.imports}
_EXPORTS = {"linux": elf.exports, "macos": macho.exports, "windows": pe.exports}
_HEADERS = {elf.MAGIC[:4]: elf.header, pe.MAGIC: pe.header, **dict.fromkeys(macho.MAGIC, macho.header)}
_DAMAGED = (Malformed, EOFError, LookupError, ValueError, struct.error)
_SHORTEST_HEADER = 64
_LARGE_LIBRARY = 100 * 2**20
_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def binaries(wheel: Wheel, platform: Platform) -> list[str]:
    """List the members that are named like the platform's extension modules and shared libraries."""

    def find() -> bytes:
        return json.dumps([name for name in wheel.names if is_binary(name, platform.system)]).encode()

    return list(json.loads(_cached(f"{wheel.key}-names-{platform}", find)))


def library_name(member: str, platform: Platform) -> str:
    """Return the name by which another binary links to this one."""
    name = member.rpartition("/")[2]
    return name.lower() if platform.system == "windows" else name


def read_imports(wheel: Wheel, member: str, platform: Platform) -> Imports:
    """Read what a binary needs to load. The result is empty for a file that is not a binary of the platform."""

    def read() -> bytes:
        found = _parse(wheel, member, platform, _IMPORTS[platform.system]) or Imports()
        return json.dumps(vars(found)).encode()

    return Imports(**json.loads(_cached(f"{wheel.identity(member)}-imports-{platform}", read)))


def read_exports(wheel: Wheel, member: str, platform: Platform) -> Exports | None:
    """Read what a binary defines. Return None if it is not a binary of the platform, such as a linker script."""

    def read() -> bytes:
        found = _parse(wheel, member, platform, _EXPORTS[platform.system])
        return (
            b"\0".join([json.dumps([found.links, found.reexports]).encode(), *found.symbols])
            if found
            else b""
        )

    header, *symbols = _cached(f"{library_identity(wheel, member)}-exports-{platform}", read).split(b"\0")
    if not header:
        return None
    links, reexports = json.loads(header)
    return Exports(symbols=symbols, links=links, reexports=reexports)


def library_identity(wheel: Wheel, member: str) -> str:
    """Return a cache key for a library's exports.

    A release's wheels for several Pythons each hold a build of its large libraries, and the builds differ in time
    stamps and ids. Those that are equally long to the byte are taken to define the same symbols.
    """
    file, size = wheel.file, wheel.members[member].size
    if file.path or size < _LARGE_LIBRARY:
        return wheel.identity(member)
    return digest(file.name, str(file.version), sorted({tag.platform for tag in file.tags}), member, size)


def read_header(wheel: Wheel, member: str) -> Header | None:
    """Read what a file is built for. Return None if it is no binary of any system."""

    def read() -> bytes:
        content = Content(wheel, member)
        start = content.read(0, min(content.size, _SHORTEST_HEADER))
        for magic, header in _HEADERS.items():
            with contextlib.suppress(*_DAMAGED):  # data may start with the same bytes
                if start.startswith(magic):
                    return json.dumps(dataclasses.asdict(header(content))).encode()
        return b"null"

    found = json.loads(_cached(f"{wheel.identity(member)}-header", read))
    return found and Header(**found)


def find_strings(wheel: Wheel, member: str, wanted: tuple[bytes, ...]) -> set[bytes]:
    """Tell which of the strings a file holds. The search ends as soon as it has met them all."""

    def read() -> bytes:
        found, before, longest = set[bytes](), b"", max(map(len, wanted))
        with contextlib.closing(wheel.stream(member)) as pieces:
            for piece in pieces:
                found.update(
                    one
                    for one in wanted
                    if one not in found and (one in piece or one in before + piece[: len(one)])
                )
                before = (before + piece[-longest:])[-longest:]
                if len(found) == len(wanted):
                    break
        return b"\0".join([b"", *found])

    key = hashlib.sha256(b"\0".join(wanted)).hexdigest()[:12]
    return set(_cached(f"{wheel.identity(member)}-strings-{key}", read).split(b"\0")[1:])


def has_init_function(wheel: Wheel, member: str) -> bool:
    """Whether a file is an extension module, and not a plain library whose name would suit one."""
    module = extension_name(installed_path(member))
    return bool(module and find_strings(wheel, member, (f"PyInit_{module.rpartition('.')[2]}".encode(),)))


def _parse(wheel: Wheel, member: str, platform: Platform, parse: Callable[[ByteSource, str], T]) -> T | None:
    content = Content(wheel, member)
    if not content.read(0, min(content.size, _SHORTEST_HEADER)).startswith(_MAGIC[platform.system]):
        return None
    try:
        return parse(content, platform.machine)
    except _DAMAGED:
        raise BadWheel(
            f"{wheel.file.filename} holds a binary that is truncated or malformed: {member!r}."
        ) from None


def _cached(key: str, read: Callable[[], bytes]) -> bytes:
    """Return the cached result of `read`, computing it if needed.

    Results are stored by content, since builds of one library for several Pythons mostly have the same tables.
    """
    key = f"{key}-{__version__}"
    with _locks[key]:
        if (name := entries.load_bytes("symbols", key)) and (
            kept := entries.load_bytes("symbols", name.hex())
        ):
            return zlib_ng.decompress(kept)
        name = hashlib.sha256(content := read()).digest()
        if entries.load_bytes("symbols", name.hex()) is None:
            entries.save_bytes("symbols", name.hex(), zlib_ng.compress(content, 1))
        entries.save_bytes("symbols", key, name)
        return content
