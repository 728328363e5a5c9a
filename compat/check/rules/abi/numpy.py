"""Finds the binaries that were built for NumPy 1, whose C interface NumPy 2 does not have."""

from collections.abc import Iterator

from packaging.version import Version

from compat.analysis.binaries import tables
from compat.analysis.usage.reach import Level
from compat.check import registry
from compat.check.context import CheckContext, WheelTargets, undeclared
from compat.check.rules.abi.linked_dependencies import imports_module
from compat.check.shared.grouping import UseGrouper
from compat.check.shared.solver import plain_install
from compat.evidence.findings import Finding
from compat.index.archive import Wheel
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Platform, Target
from compat.util.threads import thread_map
from compat.util.wording import spans

_WORKERS = 3
_FOR_TWO = b"numpy._core"
"""Whatever was built with NumPy 2's headers, or with bindings that know both, looks for this module."""
_IMPORT_FOR_TWO = b"numpy._core._multiarray_umath"
"""What `import_array` of NumPy 2 looks for. Other code in a binary, such as its bindings, may know NumPy 2 alone."""
_IMPORT_ARRAY = {b"module compiled against ABI version", b"_ARRAY_API"}
_CYTHON_TEST = b"may indicate binary incompatibility"
_CYTHON_TYPES = {b"flatiter", _CYTHON_TEST}
_OLD_CYTHON = {b"_cython_0_", b"numpy.core.multiarray"}
"""Either shows that the declarations of those types were NumPy 1's."""
_OWN_BINDINGS = {b"numpy.core.multiarray", b"_ARRAY_API"}
_SEARCHED = tuple(sorted({_FOR_TWO} | _IMPORT_ARRAY | _CYTHON_TYPES | _OLD_CYTHON | _OWN_BINDINGS))
_MESSAGES = {
    True: "Binaries were built for NumPy 1, and cannot use the C interface of {}.",
    False: "Binaries have bindings for NumPy 1 alone, as pybind11 had before 2.12, and may misread the arrays of {}.",
}


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[tuple[bool, Dependency, Level]] = UseGrouper(per_site=False)

    def read(selected: WheelTargets) -> list[tuple[Target, Dependency, Level, dict[str, bool]]]:
        with context.recording_failed_reads():
            return list(_old_binaries(context, selected))
        return []

    read_releases: set[Version] = set()
    for found in thread_map(read, context.wheels, _WORKERS):
        for target, dependency, level, binaries in found:
            for file in context.candidates(dependency, target, whole=True):
                context.mark_checked(file)
                read_releases.add(file.version)
                for name, is_refused in binaries.items() if _is_two(file) else ():
                    grouper.add(
                        (is_refused, dependency, level), "numpy._ARRAY_API", name, [target], file.version
                    )
    for (is_refused, dependency, level), group in grouper.groups():
        yield group.finding(
            registry.ABI_NUMPY,
            level if is_refused else Level.BRANCH,
            _MESSAGES[is_refused].format(f"numpy {spans(group.releases, read_releases)}"),
            "Build against NumPy 2, which gives binaries for both, or require numpy<2.",
            among=context.targets,
            dependency=dependency.name,
        )


def exception_of(wheel: Wheel, finding: Finding) -> type[Exception]:
    """Tell how the binaries of a finding fail. Cython's own test of NumPy's types comes before the import's."""
    is_cython = (tables.find_strings(wheel, name, _SEARCHED) >= _CYTHON_TYPES for name in finding.sites)
    return ImportError if finding.severity == "error" and not any(is_cython) else ValueError


def _is_refused(strings: set[bytes]) -> bool:
    is_old_cython = strings >= _CYTHON_TYPES and bool(strings & _OLD_CYTHON) and _FOR_TWO not in strings
    return strings >= _IMPORT_ARRAY or is_old_cython


def _is_two(file: File) -> bool:
    return file.version.major >= 2


def _old_binaries(
    context: CheckContext, selected: WheelTargets
) -> Iterator[tuple[Target, Dependency, Level, dict[str, bool]]]:
    """For each target on which NumPy 2 is admitted: the binaries for NumPy 1, and whether it refuses each."""
    wheel = selected.wheel
    for target in selected.targets:
        names = tables.binaries(wheel, target.platform) if target.rank(wheel.file.tags) is not None else []
        numpy, level = _numpy(context, selected, target) if names else (None, Level.NEVER)
        if numpy and any(version.major >= 2 for version in context.releases(numpy)):
            strings = context.tasks.run(_strings, wheel, names, target.platform)
            old = {
                name: is_refused
                for name, found in strings.items()
                if (is_refused := _is_refused(found)) or (found >= _OWN_BINDINGS and _FOR_TWO not in found)
            }
            is_for_two = any(found & {_FOR_TWO, _IMPORT_FOR_TWO} for found in strings.values())
            if old or (is_for_two and (numpy.declared or context.scope.deps)):
                yield target, numpy, level, old


def _numpy(context: CheckContext, selected: WheelTargets, target: Target) -> tuple[Dependency | None, Level]:
    """Find the subject's NumPy, and how surely a user has it. One that the subject does not declare is unbounded."""
    declared = context.dependencies(selected, target).get("numpy")
    if declared and not declared.extras:
        return declared, Level.CERTAIN
    if not selected.imported and context.scope.includes("numpy"):
        brought = plain_install(context, selected, target).get("numpy")
        if brought and _is_two(brought):
            return undeclared("numpy"), Level.CERTAIN
        if not (brought or declared) and imports_module(selected, "numpy"):
            return undeclared("numpy"), Level.BRANCH
    return declared, Level.BRANCH


def _strings(wheel: Wheel, names: list[str], platform: Platform) -> dict[str, set[bytes]]:
    """Search the binaries that import Python modules."""
    return {
        name: tables.find_strings(wheel, name, (_IMPORT_FOR_TWO,))
        or tables.find_strings(wheel, name, _SEARCHED)
        for name in names
        if any("PyImport_" in one for one in tables.read_imports(wheel, name, platform).symbols)
    }
