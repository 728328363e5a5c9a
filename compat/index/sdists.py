"""Tells from a small sdist, without building it, which modules installing it cannot bring."""

import contextlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from compat.cache import entries
from compat.index.client import Index
from compat.model.files import File
from compat.util.files import digest

if TYPE_CHECKING:
    import requests

_LARGEST = 4 * 2**20
_LARGEST_UNPACKED = 64 * 2**20
_SETTINGS = re.compile(r"(?:.*/)?(?:PKG-INFO|requires\.txt|setup\.(?:py|cfg)|pyproject\.toml|meson\.build)")
_REQUIRES = re.compile(
    r"^Requires-Dist:(?!.*extra ==)|install_requires|^dependencies\b|\.dependencies]", re.MULTILINE
)


def may_install(index: Index, file: File, module: str) -> bool:
    """Whether its paths or build settings name the top-level module, it has requirements, or it cannot be read."""
    key = digest(file.sha256, "sdist")
    if not file.sha256 or (words := entries.load_json("modules", key)) is None:
        entries.save_json("modules", key, words := _words(_content(index, file)))
    return not words or module in words


def _content(index: Index, file: File) -> bytes:
    def read(response: "requests.Response") -> bytes:
        found = b""
        for chunk in response.iter_content(2**20):
            if len(found := found + chunk) > _LARGEST:
                break
        return found

    if file.path:
        with file.path.open("rb") as stream:
            return stream.read(_LARGEST + 1)
    return index.http.get(file.url, read, headers={"Accept-Encoding": "identity"})


def _words(content: bytes) -> list[str]:
    found: set[str] = set()
    with contextlib.suppress(tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError):
        for name, data in _members(content) if len(content) <= _LARGEST else ():
            text = data.decode(errors="replace")
            if _REQUIRES.search(text) or (name.endswith("requires.txt") and re.match(r"\s*\w", text)):
                return []
            found.update(re.findall(r"\w+", name if name.endswith("PKG-INFO") else f"{name} {text}"))
        return sorted(found)
    return []


def _members(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each member's name, with its content if it holds build settings."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield name, archive.open(name).read(_LARGEST) if _SETTINGS.fullmatch(name) else b""
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        for member in tar:
            if member.offset_data + member.size > _LARGEST_UNPACKED:
                raise EOFError
            stream = tar.extractfile(member) if member.isfile() and _SETTINGS.fullmatch(member.name) else None
            yield member.name, stream.read() if stream else b""
