"""Builds sdists, wheels and metadata from a snapshot, or takes them from the cache."""

import dataclasses
import json
import posixpath
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compat import __version__
from compat.cache import folders
from compat.index.client import Index
from compat.locks.request import Request
from compat.model.files import File
from compat.processes.session import scratch
from compat.util import text
from compat.util.errors import BrokenError
from compat.util.files import digest
from compat.util.wording import first_few
from compat.wheels import archives, diagnosis, ignored_files, pyproject, sdist, wheel_edits
from compat.wheels.backend import BuildBackend, BuildFailed
from compat.wheels.build_cache import BuildCache, Inputs, Trace
from compat.wheels.build_folder import build_folder
from compat.wheels.build_trees import BuildTree
from compat.wheels.copies import CopyTrace
from compat.wheels.options import BuildOptions
from compat.wheels.sdist import Sdist
from compat.wheels.snapshot import Snapshot
from compat.wheels.subject import Source

_LOG, _METADATA, _REQUIRES = "build.log", "METADATA", "requires.json"
_Step = Literal["metadata", "sdist", "wheel", "sdist-requires", "wheel-requires"]
_ASKED_FIRST: dict[_Step, _Step] = {
    "metadata": "wheel-requires",
    "sdist": "sdist-requires",
    "wheel": "wheel-requires",
}


@dataclass(frozen=True, kw_only=True)
class BuiltWheel:
    """A wheel on this machine, with the log of its build if compat built it."""

    wheel: File
    log: Path | None = None
    torch: str | None = None
    """The torch that it was built against."""
    sdist: Sdist | None = None
    """The sdist that compat made and built it from."""
    remarks: tuple[str, ...] = ()


class Builder:
    """Builds wheels and metadata from source, one step at a time, and caches them."""

    def __init__(
        self, index: Index, options: BuildOptions, matrix_file: Path | None, progress: Callable[[str], None]
    ) -> None:
        self._index, self._options, self._matrix_file, self._progress = index, options, matrix_file, progress
        self._cache = BuildCache(index, options.variables())
        self._trees: dict[Snapshot, BuildTree] = {}
        self._failures: dict[str, BrokenError] = {}
        self._one_at_a_time = threading.RLock()  # a build takes every core

    def metadata(self, source: Source, request: Request) -> str:
        """Get the source's core metadata from the cache, or else from its build backend."""
        doing = f"asking the build backend of {source.folder.name} for its metadata"
        entry, _ = self._obtain("metadata", source, self._tree(source), request, doing)
        return (entry.files / _METADATA).read_text("utf-8")

    def wheel(self, source: Source, request: Request, name: str) -> BuiltWheel:
        """Build a wheel, or take it from the cache.

        The request names the Python and, where there is one, the exact torch.
        """
        tree, snapshot, made, remarks = self._tree(source), source.snapshot, None, []
        if snapshot and snapshot.unreadable:
            remarks.append(
                f"The build of {name} went without {first_few(snapshot.unreadable)}: not readable."
            )
        if snapshot and self._options.build.sdist:
            matrix = snapshot.name_of(self._matrix_file)
            if left_out := _left_out_of_sdist(source, snapshot, matrix):
                remarks.append(
                    f"The wheel of {name} comes from a copy of the tree, since Meson's sdist would hold the last "
                    f"commit, without your changes to {first_few(left_out)}."
                )
            else:
                try:
                    entry, _ = self._obtain("sdist", source, tree, request, f"making the sdist of {name}")
                    made = Sdist.load(entry.files, snapshot)
                    tree = BuildTree.of_sdist(made, matrix and matrix.removeprefix(snapshot.prefix))
                except BuildFailed as failure:
                    remarks.append(
                        f"The sdist of {name} cannot be built, so the wheel comes from a copy of the tree. {failure}"
                    )
        try:
            doing = f"building {name} for {request.target}"
            entry, trace = self._obtain("wheel", source, tree, request, doing)
        except BuildFailed as failure:
            if not snapshot or not made or not (missing := _missing(failure, snapshot, made)):
                raise
            hint = text.one_line(f"(It was built from the sdist, which lacks {first_few(missing)}.)")
            raise BuildFailed(f"{failure.args[0]} {hint}", failure.output) from None
        wheel = wheel_edits.up_to_date(entry, tree)
        if snapshot and (ignored := ignored_files.left_out(snapshot, wheel)):
            remarks.append(
                f"The wheel of {name} lacks {first_few(ignored)}: a build gets no file that git ignores. "
                "If they should be shipped, track them, or build the wheel yourself and pass --dist."
            )
        return BuiltWheel(
            wheel=archives.local_file(wheel),
            log=entry.files / _LOG,
            torch=request.pins.get("torch") if trace.torch else None,
            sdist=made,
            remarks=tuple(text.one_line(remark, 1200) for remark in remarks),
        )

    def _obtain(
        self, step: _Step, source: Source, tree: BuildTree, request: Request, doing: str | None = None
    ) -> tuple[folders.Folder, Trace]:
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
            if doing:
                self._progress(doing)
            try:
                with scratch() as out:
                    trace = self._run(step, source, tree, request, out)
                    entry = self._cache.store(
                        inputs,
                        request,
                        trace,
                        lambda entry: [f.rename(entry / f.name) for f in out.iterdir()],
                    )
            except BrokenError as error:
                self._failures[attempt] = error
                raise
        return entry, trace

    def _run(self, step: _Step, source: Source, tree: BuildTree, request: Request, out: Path) -> Trace:
        """Run a step on a fresh copy of the tree, into `out`, and say what it used."""
        read: set[str] = set()
        requires: list[str] = []
        if step in _ASKED_FIRST:
            asked, trace = self._obtain(_ASKED_FIRST[step], source, tree, request)
            read, requires = set(trace.read), json.loads((asked.files / _REQUIRES).read_bytes())
        with build_folder(str(pyproject.read(source).get("project", {}).get("name"))) as folder:
            written = tree.write(folder / "tree")
            backend = BuildBackend(
                index=self._index,
                options=self._options,
                request=request,
                lock=self._cache.lock,
                log=out / _LOG,
                folder=folder,
                project=written.project,
                more_requirements=requires,
            )
            portable, copied = False, set()
            if step == "wheel":
                made, copies = backend.wheel(out, CopyTrace(folder, written.paths))
                portable, copied = made.name.endswith("-none-any.whl"), wheel_edits.record(made, copies, tree)
            elif step == "sdist":
                assert source.snapshot
                made, copies = backend.sdist(out, CopyTrace(folder, written.paths))
                portable, copied = True, sdist.record(made, copies, source.snapshot)
            elif step == "metadata":
                (out / _METADATA).write_text(backend.metadata(), "utf-8")
            else:
                found = backend.requires("sdist" if step == "sdist-requires" else "wheel")
                (out / _REQUIRES).write_text(json.dumps(found), "utf-8")
            return Trace(
                read=sorted(read | (written.read() - copied)),
                requirements=backend.requirements,
                torch=backend.used_torch,
                python=str(request.target.python) if portable and not backend.used_torch else None,
                repaired_for=backend.repaired_for,
            )

    def _tree(self, source: Source) -> BuildTree:
        snapshot = source.snapshot
        if snapshot is None:
            assert source.sdist
            return BuildTree.of_archive(source.sdist)
        if snapshot not in self._trees:
            self._trees[snapshot] = BuildTree.of_snapshot(snapshot, snapshot.name_of(self._matrix_file))
        return self._trees[snapshot]

    def _settings_key(self) -> str:
        named = self._options.variables()
        named.pop("PATH", None)  # what it leads to counts, in the toolchain
        return digest(__version__, self._options.build.model_dump(exclude={"timeout", "torch"}), named)


def _left_out_of_sdist(source: Source, snapshot: Snapshot, matrix: str | None) -> list[str]:
    """List the uncommitted work, if the project's backend makes its sdist from the last commit."""
    if pyproject.read(source).get("build-system", {}).get("build-backend") != "mesonpy":
        return []
    return sorted(snapshot.uncommitted() - {matrix})


def _missing(failure: BuildFailed, snapshot: Snapshot, made: Sdist) -> list[str]:
    names = (name for name in (*snapshot.files, *snapshot.links) if name.startswith(snapshot.prefix))
    tree = [name.removeprefix(snapshot.prefix) for name in names]
    links = ((name, one.removeprefix("-> ")) for name, one in made.members.items() if one.startswith("-> "))
    targets = {posixpath.normpath(posixpath.join(posixpath.dirname(name), target)) for name, target in links}
    named = diagnosis.missing_files(diagnosis.reason(failure.output), tree, made.members)
    return named or sorted(targets.intersection(tree) - made.members.keys())
