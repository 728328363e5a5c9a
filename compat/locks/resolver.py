"""Resolves a request with uv, and applies the compatibility rules that uv leaves out."""

import dataclasses
import itertools
import re
import sys
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compat.index.client import Index
from compat.locks import backends, pins, reuse, uv
from compat.locks.request import Project, Request, Unresolvable
from compat.model import targets
from compat.model.files import File, by_release
from compat.model.locks import Lock
from compat.model.metadata import parse_metadata
from compat.model.targets import Target
from compat.processes.session import scratch
from compat.util.errors import InconclusiveError, IndexFailure
from compat.util.files import sha256_of
from compat.util.threads import thread_map

_TORCH_ATTEMPTS = 8
_ROUNDS = 25
_PAGES_AT_ONCE = 4
_INDEX_TROUBLE = re.compile(r"\b40[13]\b \w|authentication|network was disabled", re.IGNORECASE)


def resolve(index: Index, target: Target, requirements: Iterable[str]) -> Lock:
    """Resolve plain requirements into a lock."""
    return lock_for(index, Request(target=target, requirements=tuple(requirements)))


def lock_for(index: Index, request: Request) -> Lock:
    """Resolve the request into a lock, or reuse a cached one.

    Raises `Unresolvable` when there is provably none, and `InconclusiveError` when we cannot tell.
    """
    if lock := reuse.load(index, request):
        return lock
    for name, pin in request.pins.items():
        pins.check_admitted(request, name, pin)
    others = {name: pin for name, pin in request.pins.items() if name != "torch" or not request.backend}
    constraints = [pins.constraint(index, request, name, pin) for name, pin in others.items()]
    lock = (
        _with_torch(index, request, constraints) if request.backend else _solve(index, request, constraints)
    )
    reuse.save(index, request, lock)
    return lock


def _with_torch(index: Index, request: Request, constraints: list[str]) -> Lock:
    """Resolve with each candidate build of torch in turn, until one has a solution."""
    pin = request.pins.get("torch", ">=0")
    builds = backends.candidates(index, request, pin)
    failures = []
    for build in itertools.islice(builds, 1 if pin in pins.BOUND_KEYWORDS else _TORCH_ATTEMPTS):
        try:
            return _solve(index, request, [*constraints, pins.exactly("torch", build.version)], build.links)
        except Unresolvable as failure:
            failures.append(failure)
    if pin not in pins.BOUND_KEYWORDS and next(builds, None):
        raise InconclusiveError(
            f"None of the {len(failures)} newest torch builds resolves: pin one. {failures[0]}"
        )
    raise failures[0]


def _solve(index: Index, request: Request, constraints: list[str], links: Sequence[str] = ()) -> Lock:
    """Resolve repeatedly, excluding releases that do not install on the target.

    This is needed because uv ignores upper bounds on Python and cannot resolve for a free-threaded one.
    """
    ruled_out: list[str] = []
    for _ in range(_ROUNDS):
        try:
            solution = _compile(index, request, [*constraints, *ruled_out], links)
        except Unresolvable as failure:
            if not ruled_out:
                raise
            names = ", ".join(sorted({Requirement(line).name for line in ruled_out}))
            raise Unresolvable(f"No fitting release of {names} supports {request.target}.") from failure
        listed = thread_map(lambda found: _files_of(index, found, links), solution, _PAGES_AT_ONCE)
        offered = {found.name: files for found, files in zip(solution, listed, strict=True)}
        usable = {
            name: list(map(_hashed, _fitting(request.target, files))) for name, files in offered.items()
        }
        if all(usable.values()):
            return Lock.of(usable.values())
        for name in (name for name, files in usable.items() if not files):
            releases = by_release(index.files(name)).items()
            unfit = {version for version, files in releases if not _fitting(request.target, files)}
            ruled_out += [f"{name}!={version}" for version in unfit | {offered[name][0].version}]
    raise InconclusiveError(
        f"Gave up resolving for {request.target} after {_ROUNDS} rounds. Pin more packages."
    )


def _fitting(target: Target, files: Iterable[File]) -> list[File]:
    """Select the wheels that install on the target, or else an sdist."""
    admitted = [file for file in files if file.admits(target)]
    wheels = [file for file in admitted if target.rank(file.tags, baseline=True) is not None]
    return wheels or [file for file in admitted if not file.is_wheel][:1]


def _files_of(index: Index, found: Requirement, links: Sequence[str]) -> list[File]:
    """List the files of a release that uv chose."""
    if found.url:
        try:
            return [File.from_url(found.url)]
        except ValueError:
            raise InconclusiveError(
                f"{found.name} comes from a folder or a repository. Give it under matrix.deps, to be built and hashed."
            ) from None
    version = Version(next(iter(found.specifier)).version)
    linked = [file for link in links for file in index.page_files(link, found.name)]
    for source in (index, Index(index.settings, refresh=True)):  # uv may have seen a newer page than ours
        if files := [file for file in [*linked, *source.files(found.name)] if file.version == version]:
            unique = {file.filename: file for file in files}.values()
            return [file for file in unique if not file.yanked] or list(unique)
    raise IndexFailure(f"uv chose {found}, which no index lists. Try again with --refresh.")


def _hashed(file: File) -> File:
    path = file.path
    return dataclasses.replace(file, sha256=sha256_of(path), size=path.stat().st_size) if path else file


def _compile(
    index: Index, request: Request, constraints: list[str], links: Sequence[str]
) -> list[Requirement]:
    """Run `uv pip compile` and return the pinned requirements.

    It asks for pins and not a pylock.toml, for which uv would unpack every local wheel to hash it.
    """
    target = request.target
    with scratch() as work:
        requirements = [
            *(_metadata_only_wheel(project, work) for project in request.projects),
            *request.requirements,
        ]
        (work / "requirements.in").write_text("\n".join(requirements), encoding="utf-8")
        (work / "constraints.txt").write_text("\n".join(constraints), encoding="utf-8")
        if request.near:  # uv prefers what its output file holds already
            preferred = (f"{name}=={version}\n" for name, version in request.near.versions.items())
            (work / "pins.txt").write_text("".join(preferred), encoding="utf-8")
        finished = uv.run(
            *("pip", "compile", "--quiet", "--no-sources", work / "requirements.in"),
            *("--constraints", work / "constraints.txt", "--output-file", work / "pins.txt"),
            *("--no-header", "--no-annotate"),
            *("--python", sys.executable, "--python-version", str(target.python.full_version)),
            *("--python-platform", _uv_platform(target.platform)),
            *(f"--no-emit-package={project.name}" for project in request.projects),
            *(["--prerelease=allow"] if request.pre else []),
            *(["--refresh"] if index.refresh else []),
            settings=index.settings,
            links=links,
            env={"MACOSX_DEPLOYMENT_TARGET": ".".join(map(str, targets.MACOS))},
        )
        if finished.ok:
            lines = (work / "pins.txt").read_text(encoding="utf-8").splitlines()
            return [Requirement(line) for line in lines if line and not line.startswith("#")]
    if "No solution found" in finished.output and (fewer := _fewer_preferences(request, finished.output)):
        return _compile(index, fewer, constraints, links)
    message = uv.error_message(finished)
    if "No solution found" not in finished.output or _INDEX_TROUBLE.search(finished.output):
        raise IndexFailure(f"Could not resolve: {message}")
    for name in _projects_not_found(message):
        index.files(name)  # raises if the index is at fault, which uv words as having no solution
    raise Unresolvable(_explanation(message, target))


def _fewer_preferences(request: Request, message: str) -> Request | None:
    """Drop the preferred versions that uv's error names, or return None if it names none.

    A mere preference can make uv give up: with `as-of`, for a release that a second index lists without a
    date.
    """
    preferred = request.near.releases if request.near else {}
    named = preferred.keys() & set(re.findall(r"[\w-]+", message)) - request.pins.keys()
    kept = (files for name, files in preferred.items() if name not in named)
    return dataclasses.replace(request, near=Lock.of(kept)) if named else None


def _projects_not_found(message: str) -> set[str]:
    """Find the projects for which uv's error says that there is no release, or none that fits."""
    name = r"`?([a-z0-9][\w.-]*)"
    patterns = (
        rf"{name}\S* was not found",
        rf"no versions? of {name}",
        rf"only {name}",
        rf"{name}\S* has no ",
    )
    return {found for pattern in patterns for found in re.findall(pattern, message)}


def _explanation(message: str, target: Target) -> str:
    reason = message.split("resolving dependencies", 1)[-1].partition("hint:")[0].strip(" :")
    return re.sub(r"\s+", " ", reason).replace(str(target.python.full_version), str(target.python))


def _metadata_only_wheel(project: Project, folder: Path) -> str:
    """Write a wheel with the project's metadata and nothing else, and return a requirement for it.

    uv thereby sees the project's extras, and what depends on it in turn, without building it.
    """
    stem = f"{project.name.replace('-', '_')}-{project.version}"
    metadata = parse_metadata(project.metadata)
    lines = ["Metadata-Version: 2.1", f"Name: {project.name}", f"Version: {project.version}"]
    lines += [f"Provides-Extra: {extra}" for extra in metadata.values("Provides-Extra")]
    lines += [f"Requires-Dist: {requirement}" for requirement in metadata.values("Requires-Dist")]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
        wheel.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{project.name}[{','.join(project.extras)}] @ {path.as_uri()}"


def _uv_platform(platform: targets.Platform) -> str:
    systems = {"linux": "manylinux_{}_{}".format(*targets.GLIBC), "macos": "apple-darwin"}
    return f"{platform.machine}-{systems.get(platform.system, 'pc-windows-msvc')}"
