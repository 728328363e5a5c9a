"""Builds wheels and caches each under the most general key that is valid for it."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compat import __version__
from compat.cache import entries, folders
from compat.index.client import Index
from compat.locks.request import Request
from compat.model.files import File
from compat.processes.output import append
from compat.processes.session import scratch
from compat.util.errors import BrokenError
from compat.util.files import digest
from compat.wheels import archives, trees
from compat.wheels.backend import BuildBackend, BuildFailed
from compat.wheels.options import BuildOptions
from compat.wheels.subject import Source

_LOG = "build.log"


@dataclass(frozen=True, kw_only=True)
class BuiltWheel:
    """A wheel on this machine, with the log of its build if compat built it."""

    wheel: File
    log: Path | None = None
    torch: str | None = None
    """The torch that it was built against."""


class Builder:
    """Builds wheels and metadata from source, one wheel at a time, and caches them."""

    def __init__(self, index: Index, options: BuildOptions, progress: Callable[[str], None]) -> None:
        self._index, self._options, self._progress = index, options, progress
        self._failures: dict[str, BrokenError] = {}
        self._one_at_a_time = threading.Lock()  # a build takes every core

    def metadata(self, source: Source, request: Callable[[], Request]) -> str:
        """Get the source's core metadata from the cache, or else from its build backend."""
        key = digest("metadata", self._source_key(source))
        if (text := entries.load_json("builds", key)) is None:
            self._progress(f"asking the build backend of {source.folder.name} for its metadata")
            with scratch() as work:
                backend = self._backend(request(), work / _LOG)
                text = backend.metadata(trees.copy(source.folder, work / "tree"))
            entries.save_json("builds", key, text)
        return str(text)

    def wheel(self, source: Source, request: Request, name: str) -> BuiltWheel:
        """Build a wheel, or take it from the cache.

        The request names the Python and, where there is one, the exact torch.
        """
        pure = self._source_key(source)
        native = digest(pure, request.target, self._toolchain())
        with_torch = digest(native, request.pins, request.backend)
        keys = (pure, native, with_torch)
        entry = _first_of(keys)
        if entry is None:
            with self._one_at_a_time, folders.exclusive(pure):
                if with_torch in self._failures:
                    raise self._failures[with_torch]
                try:
                    entry = _first_of(keys) or self._build(source, request, keys, name)
                except BrokenError as failure:
                    self._failures[with_torch] = failure
                    raise
        wheel = archives.local_file(next(entry.files.glob("*.whl")))
        torch = request.pins.get("torch") if entry.path.name == with_torch else None
        return BuiltWheel(wheel=wheel, log=entry.files / _LOG, torch=torch)

    def _build(self, source: Source, request: Request, keys: tuple[str, ...], name: str) -> folders.Folder:
        self._progress(f"building {name} for {request.target}")
        with scratch() as work, scratch() as out:
            backend = self._backend(request, out / _LOG)
            sdist = (
                self._sdist(source, backend) if self._options.build.sdist and not source.is_sdist else None
            )
            tree = (
                archives.unpack(sdist, work / "tree") if sdist else trees.copy(source.folder, work / "tree")
            )
            try:
                wheel = backend.wheel(tree, out)
            except BuildFailed as failure:
                hint = " (It was built from the sdist: does that lack a file?)" if sdist else ""
                raise BuildFailed(f"{failure.args[0]}{hint}", failure.output) from None
            key = keys[0 if wheel.name.endswith("-none-any.whl") else 2 if backend.used_torch else 1]
            return folders.create(
                "builds", key, lambda entry: [f.rename(entry / f.name) for f in out.iterdir()]
            )

    def _sdist(self, source: Source, backend: BuildBackend) -> Path | None:
        """Build the project's sdist, or return None if the project cannot make one."""

        def fill(folder: Path) -> None:
            with scratch() as work:
                backend.sdist(trees.copy(source.folder, work / "tree"), folder)

        try:
            entry = folders.obtain("builds", digest("sdist", self._source_key(source)), fill)
        except BuildFailed:
            append(backend.log, "\ncompat: the project makes no sdist, so the wheel is built from a copy.\n")
            return None
        return next(entry.files.iterdir())

    def _backend(self, request: Request, log: Path) -> BuildBackend:
        return BuildBackend(index=self._index, options=self._options, request=request, log=log)

    def _source_key(self, source: Source) -> str:
        build = self._options.build.model_dump(exclude={"timeout", "torch"})
        named = self._options.variables()
        named.pop("PATH", None)  # what it leads to counts, in the toolchain
        return digest(__version__, source.content, build, named)

    def _toolchain(self) -> list[object]:
        """Identify the compilers on PATH, for the cache key of a native wheel."""
        env = self._options.variables()
        programs = (env.get("CC") or "cc", env.get("CXX") or "c++", "cl", "nvcc", "rustc")
        found = (shutil.which(program.split()[0], path=env.get("PATH")) for program in programs)
        return [(Path(path).resolve(), folders.stamp(Path(path).stat())) for path in found if path]


def _first_of(keys: tuple[str, ...]) -> folders.Folder | None:
    return next(filter(None, (folders.find("builds", key) for key in keys)), None)
