"""Which dependencies the subject's binaries link with. Metadata does not say, so their wheels are asked."""

import re
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from compat.analysis.binaries import tables
from compat.check.context import CheckContext, WheelTargets, undeclared
from compat.check.rules.abi import system
from compat.check.rules.abi.linking import link
from compat.check.rules.abi.needs import SymbolNeed
from compat.model.demangling import is_cpp
from compat.model.files import File, best_wheel
from compat.model.metadata import Dependency
from compat.model.targets import Platform, Target

_DEPTH = 3  # a library may lie behind a meta-package or two


def providers(
    audit: CheckContext, served: WheelTargets, target: Target, needs: Sequence[SymbolNeed]
) -> list[Dependency]:
    """The declared ones, and an undeclared one that the subject imports and that a library is named after."""
    wanted = {library for need in needs for library in need.libraries}
    declared = audit.dependencies(served, target)
    found: list[Dependency] = []
    held: set[str] = set()
    unlinked = [
        need for need in needs if all(map(system.is_runtime, need.scope)) and any(map(is_cpp, need.symbols))
    ]

    def ask(dependency: Dependency) -> None:
        with audit.reading():
            libraries = _libraries(audit, dependency, target, wanted - held)
            if libraries or (not dependency.extras and _symbols(audit, dependency, target, unlinked)):
                found.append(dependency)
                held.update(libraries)

    # The likeliest first: once every library has its provider, no other dependency has to be opened.
    for dependency in sorted(declared.values(), key=lambda d: (not _namesakes(d, wanted), bool(d.extras))):
        ask(dependency)
    names = {system.stem(library) for library in wanted - held if not system.is_runtime(library)}
    for name in sorted(filter(str.isidentifier, names)):
        project = canonicalize_name(name)
        if (
            project not in (*declared, audit.subject.name)
            and audit.scope.includes(project)
            and _imports(served, name)
        ):
            ask(undeclared(project))
    return found


def libraries_of(audit: CheckContext, file: File, platform: Platform) -> set[str]:
    if all(tag.platform == "any" for tag in file.tags):
        return set()
    return {tables.library_name(name, platform) for name in tables.binaries(audit.open(file), platform)}


def brought_in(audit: CheckContext, dependencies: Sequence[Dependency], target: Target, but: str) -> set[str]:
    """The libraries in the newest wheels of these dependencies and of theirs, leaving out one project."""
    libraries: set[str] = set()
    seen, level = {but}, list(dependencies)
    for _ in range(_DEPTH):
        current, level = [dependency for dependency in level if dependency.name not in seen], []
        seen |= {dependency.name for dependency in current}
        for dependency in current:
            if file := audit.newest(dependency, target):
                libraries |= libraries_of(audit, file, target.platform)
                theirs = audit.metadata_of(file).dependencies(target).values()
                level += [one for one in theirs if not one.extras or one.extras & dependency.with_extras]
    return libraries


def _libraries(audit: CheckContext, dependency: Dependency, target: Target, wanted: set[str]) -> set[str]:
    """Those that its newest or oldest wheel has, in any version. A runtime that it merely bundles is not on offer."""
    wanted = {library for library in wanted if not system.is_runtime(library)} | _namesakes(
        dependency, wanted
    )
    for file in _ends(audit, dependency, target) if wanted else ():
        stems = set(map(system.stem, libraries_of(audit, file, target.platform)))
        if shared := {library for library in wanted if system.stem(library) in stems}:
            return shared
    return set()


def _symbols(
    audit: CheckContext, dependency: Dependency, target: Target, unlinked: Sequence[SymbolNeed]
) -> bool:
    """Whether it has C++ symbols for binaries that name no library, and count on one being loaded."""
    for file in _ends(audit, dependency, target) if unlinked else ():
        if any(name.startswith("lib") for name in libraries_of(audit, file, target.platform)):
            links = link(unlinked, audit.open(file), target.platform)
            if any(is_cpp(symbol) for one in links for symbol in one.absent + one.uncertain):
                return True
    return False


def _ends(audit: CheckContext, dependency: Dependency, target: Target) -> list[File]:
    files = [file for release in audit.releases(dependency).values() if (file := best_wheel(release, target))]
    return list(dict.fromkeys(files[-1:] + files[:1]))


def _namesakes(dependency: Dependency, libraries: set[str]) -> set[str]:
    """Such as libcublas.so.12, of nvidia-cublas-cu12."""
    words = dependency.name.split("-")
    return {name for name in libraries if re.sub(r"[\d_]+$", "", system.stem(name).lower()) in words}


def _imports(served: WheelTargets, module: str) -> bool:
    statement = re.compile(rf"^[ \t]*(?:import|from)[ \t]+{module}\b".encode(), re.MULTILINE)
    sources = served.wheel.read_many(name for name in served.wheel.names if name.endswith(".py"))
    return any(map(statement.search, sources.values()))
