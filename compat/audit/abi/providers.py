"""Which dependencies the subject's binaries link with. Metadata does not say, so their wheels are asked."""

import re
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from compat.audit.abi import system
from compat.audit.abi.linking import link
from compat.audit.abi.needs import Need
from compat.audit.binaries import tables
from compat.audit.binaries.demangling import is_cpp
from compat.audit.context import Audit, Served, undeclared
from compat.audit.metadata import Dependency
from compat.index.files import File, best_wheel
from compat.targets import Platform, Target

_DEPTH = 3  # a library may lie behind a meta-package or two


def providers(audit: Audit, served: Served, target: Target, needs: Sequence[Need]) -> list[Dependency]:
    """The declared ones, and an undeclared one that the subject imports and that a library is named after."""
    wanted = {library for need in needs for library in need.libraries}
    declared = audit.dependencies(served, target)
    found, held = [], set()
    for dependency in declared.values():
        with audit.reading():
            if libraries := _provided(audit, dependency, target, needs):
                found.append(dependency)
                held |= libraries
    names = {system.stem(library) for library in wanted - held if not system.is_runtime(library)}
    for name in sorted(
        name for name in names if name.isidentifier() and canonicalize_name(name) not in declared
    ):
        dependency = undeclared(canonicalize_name(name))
        with audit.reading():
            in_scope = audit.scope.includes(dependency.name) and dependency.name != audit.subject.name
            if in_scope and _imports(served, name) and _provided(audit, dependency, target, needs):
                found.append(dependency)
    return found


def libraries_of(audit: Audit, file: File, platform: Platform) -> set[str]:
    if all(tag.platform == "any" for tag in file.tags):
        return set()
    return {tables.library_name(name, platform) for name in tables.binaries(audit.open(file), platform)}


def brought_in(audit: Audit, dependencies: Sequence[Dependency], target: Target, but: str) -> set[str]:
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


def _provided(audit: Audit, dependency: Dependency, target: Target, needs: Sequence[Need]) -> set[str]:
    """The needed libraries that its newest or oldest wheel has in any version, or else the needed symbols."""
    files = [file for release in audit.releases(dependency).values() if (file := best_wheel(release, target))]
    wanted = {library for need in needs for library in need.libraries}
    unlinked = [need for need in needs if not need.scope and any(map(is_cpp, need.symbols))]
    for file in dict.fromkeys(files[-1:] + files[:1]) if wanted or unlinked else ():
        stems = set(map(system.stem, libraries_of(audit, file, target.platform)))
        shared = {library for library in wanted if system.stem(library) in stems}
        # A runtime that a dependency merely bundles for its own use is not on offer.
        if any(not system.is_runtime(library) or _is_named_after(dependency, library) for library in shared):
            return shared
        if unlinked and stems:
            links = link(unlinked, audit.open(file), target.platform)
            if symbols := {s for one in links for s in one.absent + one.uncertain if is_cpp(s)}:
                return symbols
    return set()


def _is_named_after(dependency: Dependency, library: str) -> bool:
    return re.sub(r"[\d_]+$", "", system.stem(library).lower()) in dependency.name.split("-")


def _imports(served: Served, module: str) -> bool:
    statement = re.compile(rf"^[ \t]*(?:import|from)[ \t]+{module}\b".encode(), re.MULTILINE)
    sources = served.wheel.read_many(name for name in served.wheel.names if name.endswith(".py"))
    return any(map(statement.search, sources.values()))
