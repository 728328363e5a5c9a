"""Loads a package's metadata and wheels, whichever form it was given in."""

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from compat.cache import folders
from compat.config.config import Config
from compat.environments import interpreters
from compat.index import path_sources
from compat.index.archive import read_metadata
from compat.index.client import Index
from compat.locks.request import Project, Request, Unresolvable
from compat.locks.resolver import lock_for
from compat.model.axes import OLDEST_PYTHON, is_location, without_credentials
from compat.model.files import File, best_wheel, parse_requires_python
from compat.model.metadata import parse_metadata
from compat.model.targets import Platform, Python, Target
from compat.util.cache_dir import cache_root
from compat.util.errors import BrokenError, InconclusiveError
from compat.util.files import digest
from compat.util.text import one_line
from compat.wheels import archives, locate, pyproject
from compat.wheels.backend import BuildFailed
from compat.wheels.builds import Builder, BuiltWheel
from compat.wheels.options import BuildOptions
from compat.wheels.snapshot import Snapshot
from compat.wheels.subject import Source, Subject


class PackageLoader:
    """Loads packages, and downloads or builds their wheels. Safe to share between threads."""

    def __init__(
        self, index: Index, config: Config, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self.index = index
        self._folder, self._matrix_file = config.folder, config.path and config.path.resolve()
        self._members = lambda: path_sources.members(config.project)
        self._options = BuildOptions.of(config.settings)
        self._builder = Builder(index, self._options, self._matrix_file, progress)
        self._loaded: dict[str, Subject] = {}
        self._unhashed: dict[str, File] = {}
        self._loading = threading.RLock()

    def load(self, spec: str) -> Subject:
        """Load a release, folder, git URL, sdist or wheel. Each spec is loaded once."""
        with self._loading:
            if spec not in self._loaded:
                self._loaded[spec] = self._load(spec)
            return self._loaded[spec]

    def beside(self, subject: Subject, name: str) -> Subject | None:
        """Load another project from the folder of wheels that the subject is, if that has any of its."""
        folder = self._folder / Path(subject.spec).expanduser()
        files = locate.wheels_of(name, folder) if subject.files and folder.is_dir() else ()
        return Subject(spec=subject.spec, name=name, version=files[0].version, files=files) if files else None

    def source_of(self, subject: Subject) -> Source | None:
        """Return the subject's source tree, or else its unpacked sdist, if it has either."""
        sdist = next((file for file in subject.files if not file.is_wheel), None)
        return subject.source or (self._unpacked(sdist) if sdist else None)

    def metadata(self, subject: Subject, target: Target | None = None) -> str:
        """Read the core metadata of the file that the target would install, or of any file without a target."""
        wheels = [file for file in subject.files if file.is_wheel]
        if wheel := best_wheel(wheels, target) if target else next(iter(wheels), None):
            return read_metadata(self.index, wheel)
        if subject.metadata:
            return subject.metadata
        if len(wheels) < len(subject.files):  # building an sdist only to plan is not worth it
            return read_metadata(self.index, wheels[0])
        raise Unresolvable(f"{subject} has no wheel for {target}, and no sdist.")

    def wheel(self, subject: Subject, request: Request) -> BuiltWheel:
        """Get the wheel for the request's target: download it, or build it against the request's torch."""
        torch, files = request.pins.get("torch"), subject.files
        if len({file.filename for file in files}) < len(files):  # one build for each torch
            files = tuple(file for file in files if locate.built_against(file) in (torch, None))
        if wheel := best_wheel(files, request.target):
            return BuiltWheel(wheel=self._fetch(wheel))
        if not (source := self.source_of(subject)):
            raise Unresolvable(f"{subject} has no wheel for {request.target}, and no sdist.")
        try:
            return self._builder.wheel(source, request, str(subject))
        except (BuildFailed, Unresolvable) as failure:
            if pure := self._pure_wheel(source, request, subject):
                python = request.target.python
                remark = f"{subject} does not build on Python {python}, so a newer one built it. {failure}"
                return dataclasses.replace(pure, remarks=(*pure.remarks, one_line(remark, 1200)))
            raise

    def wheels(self, subject: Subject) -> tuple[File, ...]:
        """List the subject's wheels. For source, build one for this machine."""
        if subject.source is None:
            return tuple(file for file in subject.files if file.is_wheel)
        return (self.wheel(subject, self._any_request(subject.source, subject.metadata)).wheel,)

    def _pure_wheel(self, source: Source, request: Request, subject: Subject) -> BuiltWheel | None:
        """Build on a newer Python. Users install a pure wheel wherever it was built."""
        with contextlib.suppress(BrokenError):
            if newer := self._on_newest_python(request):
                built = self._builder.wheel(source, newer, str(subject))
                return built if best_wheel([built.wheel], request.target) and not built.torch else None
        return None

    def _on_newest_python(self, request: Request) -> Request | None:
        """Move a request to the matrix's newest Python, or else to our own, if that is a newer one."""
        listed = filter(interpreters.installed, self._options.pythons)
        newest = max(listed, default=Python(sys.version_info.minor))
        target = dataclasses.replace(request.target, python=newest)
        return dataclasses.replace(request, target=target) if newest > request.target.python else None

    def _built_metadata(self, source: Source) -> str:
        """Ask the backend. An old Python may get a backend that is too old for the project."""
        request = self._any_request(source, None)
        try:
            return self._builder.metadata(source, request)
        except (BuildFailed, Unresolvable):
            if not (newer := self._on_newest_python(request)):
                raise
        return self._builder.metadata(source, newer)

    def _load(self, spec: str) -> Subject:
        found = locate.locate(self.index, spec, self._folder, self._members)
        label = without_credentials(spec)
        if isinstance(found, Path):
            return self._from_source(label, self._source(found), ())
        if is_location(spec):  # its name alone does not say what a file at a URL holds
            found = tuple(
                f if f.sha256 else dataclasses.replace(f, sha256=self._fetch(f).sha256) for f in found
            )
        if not any(file.is_wheel for file in found):
            return self._from_source(label, self._unpacked(found[0]), found)
        return Subject(spec=label, name=found[0].name, version=found[0].version, files=found)

    def _fetch(self, file: File) -> File:
        """Get a local copy of the file. One without a hash is read once, so that every cell gets the same."""
        if file.sha256:
            return archives.fetch(self.index, file)
        with self._loading:
            if file.url not in self._unhashed:
                self._unhashed[file.url] = archives.fetch(self.index, file)
            return self._unhashed[file.url]

    def _source(self, folder: Path) -> Source:
        snapshot = Snapshot.take(folder)
        return Source(
            folder=folder,
            content=snapshot.content(but=snapshot.name_of(self._matrix_file)),
            is_user_folder=not folder.is_relative_to(cache_root()),
            snapshot=snapshot,
        )

    def _unpacked(self, sdist: File) -> Source:
        local = self._fetch(sdist)
        path, key = local.path, digest("sdist", local.sha256)
        assert path
        entry = folders.obtain("sources", key, lambda folder: archives.unpack(path, folder))
        return Source(folder=archives.top_folder(entry.files), content=key, is_user_folder=False, sdist=path)

    def _from_source(self, spec: str, source: Source, files: tuple[File, ...]) -> Subject:
        static = pyproject.static_metadata(source)
        metadata = static or self._built_metadata(source)
        parsed = parse_metadata(metadata)
        try:
            name, version = canonicalize_name(parsed.name, validate=True), Version(parsed.version)
        except (InvalidName, InvalidVersion):
            raise BrokenError(f"{spec} has no valid name and version in its metadata.") from None
        if source.snapshot:
            source = dataclasses.replace(source, content=digest(source.content, version.public))
        return Subject(spec=spec, name=name, version=version, files=files, source=source, metadata=metadata)

    def _any_request(self, source: Source, metadata: str | None) -> Request:
        """Choose the Python and torch of a build that belongs to no cell: the first cell's, where they can be told."""
        options, target = self._options, Target(self._any_python(source, metadata), Platform.current())
        requires = [*pyproject.build_requirements(source), *options.build.requires]
        if all(canonicalize_name(Requirement(line).name) != "torch" for line in requires):
            return Request(target=target)
        request = Request(target=target, backend=options.first_backend, pre=options.pre)
        torch = options.first_pins.get("torch", "")
        if metadata and not torch[:1].isdigit():
            cell = dataclasses.replace(
                request,
                requirements=tuple(sorted({"torch", *options.first_pins})),
                projects=(Project(metadata),),
                pins=options.first_pins,
            )
            with contextlib.suppress(Unresolvable):
                torch = lock_for(self.index, cell).versions["torch"]
        return dataclasses.replace(request, pins={"torch": torch} if torch[:1].isdigit() else {})

    def _any_python(self, source: Source, metadata: str | None) -> Python:
        declared = pyproject.read(source).get("project", {}).get("requires-python")
        admitted = parse_requires_python(parse_metadata(metadata or "").value("Requires-Python") or declared)
        own = sys.version_info.minor
        others = map(Python, [own, *range(own + 1, own + 5), *range(own - 1, OLDEST_PYTHON.minor - 1, -1)])
        for python in (
            python for python in [*self._options.pythons, *others] if python.admitted_by(admitted)
        ):
            with contextlib.suppress(InconclusiveError):
                return interpreters.find(python).python
        raise InconclusiveError(f"Building {source.folder} needs Python {admitted}. Install one.")
