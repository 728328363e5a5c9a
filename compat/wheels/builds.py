"""Builds sdists, wheels and metadata from a snapshot, or takes them from the cache."""

import dataclasses
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from compat import __version__
from compat.cache import folders
from compat.index.client import Index
from compat.locks.request import Request
from compat.model.files import File
from compat.processes.session import scratch
from compat.util import text
from compat.util.errors import BrokenError
from compat.util.files import digest, sha256_of
from compat.util.wording import first_few
from compat.wheels import archives, diagnosis
from compat.wheels.access import AccessWatch
from compat.wheels.backend import BuildBackend, BuildFailed
from compat.wheels.build_cache import BuildCache, Inputs, Trace
from compat.wheels.options import BuildOptions
from compat.wheels.snapshot import Snapshot
from compat.wheels.subject import Source

_LOG, _METADATA, _MEMBERS = "build.log", "METADATA", "members.json"
_GIT, _MATRIX = "git", "matrix"
_Step = Literal["metadata", "sdist", "wheel"]


@dataclass(frozen=True, kw_only=True)
class BuiltWheel:
    """A wheel on this machine, with the log of its build if compat built it."""

    wheel: File
    log: Path | None = None
    torch: str | None = None
    """The torch that it was built against."""
    sdist: Path | None = None
    """The sdist that compat made and built it from."""
    remarks: tuple[str, ...] = ()


class _Tree(NamedTuple):
    """What a step builds from."""

    key: str
    if_read: Mapping[str, str]
    write: Callable[[Path], tuple[Path, Mapping[str, list[Path]]]]
    """Writes it into a folder. Returns the project's folder, and the files behind each name in `if_read`."""


class Builder:
    """Builds wheels and metadata from source, one step at a time, and caches them."""

    def __init__(
        self, index: Index, options: BuildOptions, matrix_file: Path | None, progress: Callable[[str], None]
    ) -> None:
        self._index, self._options, self._matrix_file, self._progress = index, options, matrix_file, progress
        self._cache = BuildCache(index, options.variables())
        self._trees: dict[Snapshot, _Tree] = {}
        self._failures: dict[str, BrokenError] = {}
        self._one_at_a_time = threading.Lock()  # a build takes every core

    def metadata(self, source: Source, request: Request) -> str:
        """Get the source's core metadata from the cache, or else from its build backend."""
        entry, _ = self._obtain(
            "metadata",
            self._tree(source),
            request,
            f"asking the build backend of {source.folder.name} for its metadata",
        )
        return (entry.files / _METADATA).read_text("utf-8")

    def wheel(self, source: Source, request: Request, name: str) -> BuiltWheel:
        """Build a wheel, or take it from the cache.

        The request names the Python and, where there is one, the exact torch.
        """
        tree, snapshot, members, remarks = self._tree(source), source.snapshot, None, []
        sdist = None
        if snapshot and snapshot.unreadable:
            remarks.append(
                f"The build of {name} went without {first_few(snapshot.unreadable)}: not readable."
            )
        if snapshot and self._options.build.sdist:
            try:
                made, _ = self._obtain("sdist", tree, request, f"making the sdist of {name}")
                ((filename, members),) = json.loads((made.files / _MEMBERS).read_bytes()).items()
                tree = self._sdist_tree(sdist := made.files / filename, members, snapshot)
            except BuildFailed as failure:
                remarks.append(
                    f"The sdist of {name} cannot be built, so the wheel comes from a copy of the tree. {failure}"
                )
        try:
            entry, trace = self._obtain("wheel", tree, request, f"building {name} for {request.target}")
        except BuildFailed as failure:
            if not snapshot or not members or not (missing := _missing(failure, snapshot, members)):
                raise
            hint = text.one_line(f"(It was built from the sdist, which lacks {first_few(missing)}.)")
            raise BuildFailed(f"{failure.args[0]} {hint}", failure.output) from None
        return BuiltWheel(
            wheel=archives.local_file(next(entry.files.glob("*.whl"))),
            log=entry.files / _LOG,
            torch=request.pins.get("torch") if trace.torch else None,
            sdist=sdist,
            remarks=tuple(text.one_line(remark, 1200) for remark in remarks),
        )

    def _obtain(self, step: _Step, tree: _Tree, request: Request, doing: str) -> tuple[folders.Folder, Trace]:
        """Take a step's result from the cache, or run the step. A failure is remembered for this run only."""
        request = dataclasses.replace(request, pre=self._options.pre)
        inputs = Inputs(always=digest(step, tree.key, self._settings_key()), if_read=tree.if_read)
        if found := self._cache.find(inputs, request):
            return found
        attempt = digest(inputs, request)
        with self._one_at_a_time, folders.exclusive(inputs.always):
            if failure := self._failures.get(attempt):
                raise failure
            if found := self._cache.find(inputs, request):
                return found
            self._progress(doing)
            try:
                return self._run(step, tree, inputs, request)
            except BrokenError as error:
                self._failures[attempt] = error
                raise

    def _run(
        self, step: _Step, tree: _Tree, inputs: Inputs, request: Request
    ) -> tuple[folders.Folder, Trace]:
        with scratch() as work, scratch() as out:
            project, watched = tree.write(work / "tree")
            watches = {name: AccessWatch(paths) for name, paths in watched.items()}
            backend = BuildBackend(
                index=self._index,
                options=self._options,
                request=request,
                lock=self._cache.lock,
                log=out / _LOG,
            )
            if step == "wheel":
                portable = backend.wheel(project, out).name.endswith("-none-any.whl")
            elif step == "sdist":
                sdist = backend.sdist(project, out)
                members = {sdist.name: archives.members(sdist)}
                (out / _MEMBERS).write_text(json.dumps(members), "utf-8")
                portable = True
            else:
                (out / _METADATA).write_text(backend.metadata(project), "utf-8")
                portable = False
            trace = Trace(
                read=[name for name, watch in watches.items() if watch.any_read()],
                requirements=sorted(backend.requirements),
                torch=backend.used_torch,
                python=str(request.target.python) if portable and not backend.used_torch else None,
            )
            entry = self._cache.store(
                inputs, request, trace, lambda entry: [f.rename(entry / f.name) for f in out.iterdir()]
            )
        return entry, trace

    def _tree(self, source: Source) -> _Tree:
        snapshot, archive = source.snapshot, source.sdist
        if snapshot is None:
            assert archive
            return _Tree(sha256_of(archive), {}, lambda folder: (archives.unpack(archive, folder), {}))
        if snapshot not in self._trees:
            matrix = snapshot.name_of(self._matrix_file)

            def write(folder: Path) -> tuple[Path, dict[str, list[Path]]]:
                project = snapshot.copy(folder)
                git = (path for top in snapshot.repositories for path in (folder / top / ".git").rglob("*"))
                return project, {
                    _GIT: [path for path in git if path.is_file() and path.stat().st_size],
                    _MATRIX: [folder / matrix] if matrix else [],
                }

            if_read = {_GIT: snapshot.git_key, _MATRIX: snapshot.files[matrix].sha256 if matrix else ""}
            self._trees[snapshot] = _Tree(snapshot.key(but=matrix), if_read, write)
        return self._trees[snapshot]

    def _sdist_tree(self, sdist: Path, members: Mapping[str, str], snapshot: Snapshot) -> _Tree:
        """Describe an sdist by its members, so that a change which does not reach them needs no new wheel."""
        matrix = (snapshot.name_of(self._matrix_file) or "").removeprefix(snapshot.prefix)

        def write(folder: Path) -> tuple[Path, dict[str, list[Path]]]:
            project = archives.unpack(sdist, folder)
            return project, {_MATRIX: [project / matrix] if (project / matrix).is_file() else []}

        key = digest({**members, matrix: matrix in members})
        return _Tree(key, {_MATRIX: members.get(matrix, "")}, write)

    def _settings_key(self) -> str:
        named = self._options.variables()
        named.pop("PATH", None)  # what it leads to counts, in the toolchain
        return digest(__version__, self._options.build.model_dump(exclude={"timeout", "torch"}), named)


def _missing(failure: BuildFailed, snapshot: Snapshot, members: Mapping[str, str]) -> list[str]:
    names = (name for name in (*snapshot.files, *snapshot.links) if name.startswith(snapshot.prefix))
    tree = [name.removeprefix(snapshot.prefix) for name in names]
    return diagnosis.missing_files(diagnosis.reason(failure.output), tree, members)
