"""Reads an sdist without building it: its files, the modules it cannot bring and the projects it cannot require."""

import contextlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from compat.cache import entries
from compat.index.client import Index
from compat.model.files import File
from compat.util.files import digest

if TYPE_CHECKING:
    import requests

_LARGEST = 4 * 2**20
_LARGEST_UNPACKED = 64 * 2**20
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError)
_SETTINGS = re.compile(
    r"(?:.*/)?(?:PKG-INFO|require(?:ment)?s\.txt|setup\.(?:py|cfg)|pyproject\.toml|meson\.build)"
)
_REQUIRES = re.compile(
    r"^Requires-Dist:(?!.*extra ==)|install_requires|^dependencies\b|\.dependencies]", re.MULTILINE
)


class Outline(NamedTuple):
    """The words in an sdist's paths, build settings and requirements. None if it could not be read."""

    words: list[str] | None = None
    has_requirements: bool = True

    def may_install(self, module: str) -> bool:
        return self.words is None or self.has_requirements or module.lower() in self.words

    def may_require(self, project: str) -> bool:
        return self.words is None or (
            self.has_requirements and {*re.split("[-_.]", project)} <= {*self.words}
        )


def outline(index: Index, file: File) -> Outline:
    key = digest(file.sha256, "sdist outline")
    if not file.sha256 or (kept := entries.load_json("modules", key)) is None:
        entries.save_json("modules", key, kept := _outline(_content(index, file)))
    return Outline(*kept)


def file_sizes(index: Index, file: File) -> dict[str, int]:
    """Give the size of each file below its top folder. There are none if it is damaged, or remote and not small."""
    key = digest(file.sha256, "sdist sizes")
    if not file.sha256 or (kept := entries.load_json("modules", key)) is None:
        kept = {}
        if file.path or (file.size or 0) <= _LARGEST:
            with file.path.open("rb") if file.path else io.BytesIO(_content(index, file)) as stream:
                sizes = _sizes(stream, is_zip=file.filename.endswith(".zip"))
            kept = {name.removeprefix("./").partition("/")[2]: size for name, size in sorted(sizes)}
        entries.save_json("modules", key, kept)
    return dict(kept)


def _sizes(stream: BinaryIO, *, is_zip: bool) -> list[tuple[str, int]]:
    with contextlib.suppress(*_DAMAGE):
        if is_zip:
            return [
                (one.filename, one.file_size)
                for one in zipfile.ZipFile(stream).infolist()
                if not one.is_dir()
            ]
        with tarfile.open(fileobj=stream) as tar:
            return [(member.name, member.size) for member in tar if not member.isdir()]
    return []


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


def _outline(content: bytes) -> Outline:
    words, has_requirements = set[str](), False
    with contextlib.suppress(*_DAMAGE):
        for name, data in _members(content) if len(content) <= _LARGEST else ():
            text = data.decode(errors="replace")
            is_list = name.endswith("requires.txt") and re.match(r"\s*\w", text)
            has_requirements |= bool(is_list or _REQUIRES.search(text))
            said = " ".join(re.findall(r"Requires-Dist:.*", text)) if name.endswith("PKG-INFO") else text
            words.update(*(re.findall(word, f"{name} {said}".lower()) for word in (r"\w+", r"[a-z\d]+")))
        return Outline(sorted(words), has_requirements) if words else Outline()
    return Outline()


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
