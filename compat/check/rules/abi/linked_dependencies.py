"""Finds the dependencies that the subject's binaries link with. Metadata does not say, so their wheels are read."""

import itertools
import re
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from compat.analysis.binaries import tables
from compat.check.context import CheckContext, WheelTargets, undeclared
from compat.check.rules.abi import system
from compat.check.rules.abi.linking import link
from compat.check.rules.abi.needs import SymbolNeed
from compat.check.shared.dependencies import dependency_levels
from compat.model.demangling import is_cpp
from compat.model.files import File, best_wheel
from compat.model.metadata import Dependency
from compat.model.targets import Platform, Target
from compat.util.threads import thread_map

_DEPTH = 3  # a library may lie behind a meta-package or two


def linked_dependencies(
    context: CheckContext, selected: WheelTargets, target: Target, needs: Sequence[SymbolNeed]
) -> list[Dependency]:
    """List the dependencies that provide libraries or symbols to the binaries.

    An undeclared project counts if the subject imports it and a linked library is named after it.
    """
    wanted = {library for need in needs for library in need.libraries}
    declared = context.dependencies(selected, target)
    found: list[Dependency] = []
    held: set[str] = set()
    unlinked = [
        need for need in needs if all(map(system.is_runtime, need.scope)) and any(map(is_cpp, need.symbols))
    ]

    def consider(dependency: Dependency) -> None:
        with context.recording_failed_reads():
            libraries = _provided_libraries(context, dependency, target, wanted - held)
            if libraries or (
                not dependency.extras and _has_unlinked_symbols(context, dependency, target, unlinked)
            ):
                found.append(dependency)
                held.update(libraries)

    # The likeliest first: once every library has its provider, no other dependency has to be opened.
    for dependency in sorted(declared.values(), key=lambda d: (not _named_after(d, wanted), bool(d.extras))):
        consider(dependency)
    names = {system.stem(library) for library in wanted - held if not system.is_runtime(library)}
    for name in sorted(filter(str.isidentifier, names)):
        project = canonicalize_name(name)
        if (
            project not in (*declared, context.subject.name)
            and context.scope.includes(project)
            and imports_module(selected, name)
        ):
            consider(undeclared(project))
    for dependency in (one for one in declared.values() if not one.extras and one not in found):
        if lacking := {library for library in wanted - held if not system.is_runtime(library)}:
            with context.recording_failed_reads():
                libraries = lacking & _libraries_of_any(context, dependency, target)
                found += [dependency] if libraries else []
                held.update(libraries)
    return found


def _libraries_of_any(context: CheckContext, dependency: Dependency, target: Target) -> set[str]:
    """List the libraries of all admitted releases. One may have come and gone between the oldest and the newest."""
    wheels = _wheels(context, dependency, target)
    each = thread_map(lambda file: libraries_of(context, file, target.platform), wheels, context.tasks.width)
    return set[str]().union(*each)


def libraries_of(context: CheckContext, file: File, platform: Platform) -> set[str]:
    """List the names of the shared libraries in a wheel."""
    if all(tag.platform == "any" for tag in file.tags):
        return set()
    members = context.tasks.run(tables.binaries, context.open(file), platform)
    return {tables.library_name(name, platform) for name in members}


def transitive_libraries(
    context: CheckContext, dependencies: Sequence[Dependency], target: Target, but: str
) -> set[str]:
    """Find the libraries in the newest wheels of these dependencies and of theirs, leaving out one project."""

    def requirements(dependency: Dependency) -> list[Dependency]:
        file = context.newest(dependency, target)
        found = context.requirements_of(file, target, dependency.with_extras) if file else []
        return [one for one in found if one.name != but]

    roots = [one for one in dependencies if one.name != but]
    levels = itertools.islice(dependency_levels(roots, requirements, lambda one: one.name), _DEPTH)
    files = (context.newest(one, target) for level in levels for one in level)
    return {library for file in files if file for library in libraries_of(context, file, target.platform)}


def _provided_libraries(
    context: CheckContext, dependency: Dependency, target: Target, wanted: set[str]
) -> set[str]:
    """Find the wanted libraries that a dependency's newest or oldest wheel has, in any version.

    A runtime that the dependency merely bundles does not count.
    """
    wanted = {library for library in wanted if not system.is_runtime(library)} | _named_after(
        dependency, wanted
    )
    for file in _newest_and_oldest(context, dependency, target) if wanted else ():
        stems = set(map(system.stem, libraries_of(context, file, target.platform)))
        if shared := {library for library in wanted if system.stem(library) in stems}:
            return shared
    return set()


def _has_unlinked_symbols(
    context: CheckContext, dependency: Dependency, target: Target, unlinked: Sequence[SymbolNeed]
) -> bool:
    """Whether a dependency has C++ symbols for binaries that link no library and expect one to be loaded."""
    for file in _newest_and_oldest(context, dependency, target) if unlinked else ():
        if any(name.startswith("lib") for name in libraries_of(context, file, target.platform)):
            links = context.tasks.run(link, context.open(file), unlinked, target.platform)
            if any(is_cpp(symbol) for one in links for symbol in one.absent + one.uncertain):
                return True
    return False


def _wheels(context: CheckContext, dependency: Dependency, target: Target) -> list[File]:
    return [
        file for release in context.releases(dependency).values() if (file := best_wheel(release, target))
    ]


def _newest_and_oldest(context: CheckContext, dependency: Dependency, target: Target) -> list[File]:
    files = _wheels(context, dependency, target)
    return list(dict.fromkeys(files[-1:] + files[:1]))


def _named_after(dependency: Dependency, libraries: set[str]) -> set[str]:
    """Find the libraries that are named after a dependency, as libcublas.so.12 is after nvidia-cublas-cu12."""
    words = dependency.name.split("-")
    return {name for name in libraries if re.sub(r"[\d_]+$", "", system.stem(name).lower()) in words}


def imports_module(selected: WheelTargets, module: str) -> bool:
    statement = re.compile(rf"^[ \t]*(?:import|from)[ \t]+{module}\b".encode(), re.MULTILINE)
    sources = selected.wheel.read_many(name for name in selected.wheel.names if name.endswith(".py"))
    return any(map(statement.search, sources.values()))
