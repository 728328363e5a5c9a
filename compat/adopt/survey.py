"""What a project's first matrix should hold."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from compat.adopt import testing
from compat.audit.classifier import ci
from compat.audit.inputs import ci_files
from compat.config.config import Config
from compat.config.model import Build, Matrix, Settings
from compat.config.values import OLDEST_PYTHON
from compat.environments import interpreters
from compat.errors import InconclusiveError
from compat.index.client import Index
from compat.index.files import parse_requires_python
from compat.locks.request import Project, Request, Unresolvable, parse_metadata
from compat.locks.resolver import lock_for
from compat.targets import Platform, Python, Target
from compat.wheels.backend import BuildFailed
from compat.wheels.claims import claimed_platforms, claimed_pythons
from compat.wheels.subject import Subject
from compat.wheels.workshop import Workshop

# Only these, since installing whatever a missing module is called could run a stranger's code.
_BUILD_IMPORTS = ("torch", "numpy", "cython", "pybind11", "cffi")
_MOST_AXES = 4
_SYSTEMS = ("linux", "macos", "windows")


@dataclass(frozen=True, kw_only=True)
class Survey:
    pythons: tuple[str, ...]
    """The oldest and the newest that the project supports, that are installed, and that resolve."""
    supported: tuple[str, ...]
    """All that it claims or tests elsewhere."""
    systems: tuple[str, ...]
    backend: str | None
    bounded: tuple[str, ...]
    """The dependencies with a lower bound, which is a claim worth testing."""
    build_requires: tuple[str, ...]
    """What setup.py imports without asking for it."""
    testing: testing.Testing


def survey(folder: Path, progress: Callable[[str], None]) -> Survey:
    workshop, subject = _load(folder, progress)
    index, build_requires = workshop.index, workshop.config.settings.build.requires
    assert subject.metadata
    metadata = parse_metadata(subject.metadata)
    tests = testing.find(
        folder, subject.name, set(map(canonicalize_name, metadata.get("provides_extra", [])))
    )
    admitted = parse_requires_python(metadata.get("requires_python"))
    named = {*claimed_pythons(subject.metadata, ()), *_tested_elsewhere(folder)}
    supported = sorted(
        p for p in named if p >= OLDEST_PYTHON and p.admitted_by(admitted) and not p.free_threaded
    )
    own = Python(sys.version_info.minor)
    candidates = [
        p for p in sorted({*supported, own}) if p.admitted_by(admitted) and interpreters.installed(p)
    ]
    project = Project(subject.metadata, tests.extras)
    needed = project.requirements(Target(own, Platform.current()))
    uses_torch = any(canonicalize_name(requirement.name) == "torch" for requirement in needed)
    backends = ["cpu", None] if uses_torch or "torch" in build_requires else [None]
    working = ((_ends(index, project, tests, candidates, backend), backend) for backend in backends)
    pythons, backend = next(
        (pair for pair in working if pair[0]), (candidates[-1:] or supported[:1], backends[0])
    )
    plain = Project(subject.metadata).requirements(Target(own, Platform.current()))
    bounded = [
        canonicalize_name(r.name) for r in plain if any(s.operator in (">=", ">", "~=") for s in r.specifier)
    ]
    claimed = {platform.system for platform in claimed_platforms(subject.metadata, ())}
    return Survey(
        pythons=tuple(map(str, pythons or [own])),
        supported=tuple(map(str, sorted({*supported, *pythons}) or [own])),
        systems=tuple(system for system in _SYSTEMS if system in claimed),
        backend=backend,
        bounded=tuple(sorted(dict.fromkeys(bounded), key=lambda name: name != "torch")[:_MOST_AXES]),
        build_requires=build_requires,
        testing=tests,
    )


def _load(folder: Path, progress: Callable[[str], None]) -> tuple[Workshop, Subject]:
    """An old setup.py imports packages that it never asks for. Each is added as it turns out to be missing."""
    requires: tuple[str, ...] = ()
    while True:
        settings = Settings(subject=".", build=Build(requires=requires), matrix=Matrix(backend=("cpu",)))
        config = Config(settings=settings, path=None, folder=folder)
        workshop = Workshop(Index(config.index_settings()), config, progress)
        try:
            return workshop, workshop.load(".")
        except BuildFailed as failure:
            if (
                missing := (failure.missing_module or "").lower()
            ) not in _BUILD_IMPORTS or missing in requires:
                raise
            requires += (missing,)


def _tested_elsewhere(folder: Path) -> Iterator[Python]:
    for path in ci_files(folder):
        try:
            yield from (mention.python for mention in ci.mentions(folder, path) if mention.in_matrix)
        except (ValueError, OSError):  # the static check reports such a file
            continue


def _ends(
    index: Index, project: Project, tests: testing.Testing, candidates: list[Python], backend: str | None
) -> list[Python]:
    def resolves(python: Python) -> bool:
        target = Target(python, Platform.current())
        try:
            lock_for(
                index,
                Request(target=target, requirements=tests.install, projects=(project,), backend=backend),
            )
        except (Unresolvable, InconclusiveError):
            return False
        return True

    oldest = next(filter(resolves, candidates), None)
    return sorted({oldest, next(filter(resolves, reversed(candidates)))}) if oldest else []
