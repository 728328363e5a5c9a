"""Checks that a wheel installs no tests, docs or other repository files at the top of site-packages."""

from collections import defaultdict
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.wheel_members import is_repository_name, is_support_file
from compat.check import registry
from compat.check.context import CheckContext
from compat.evidence.findings import Finding
from compat.util.wording import listed


def check(context: CheckContext) -> Iterator[Finding]:
    strays: defaultdict[str, set[str]] = defaultdict(set)
    for selected in context.wheels:
        for path, member in selected.wheel.installed.items():
            top, slash, _ = path.partition("/")
            if _is_stray(top, bool(slash), context.subject.name):
                strays[top.removesuffix(".py")].add(member)
    if strays:
        yield registry.CONTENTS_STRAY.finding(
            severity="warning",
            message=f"The wheel installs {listed(sorted(strays))} at the top of site-packages, "
            "where they collide with other packages' files and shadow users' own.",
            fix="List the packages to include in the build settings, or move these inside the package.",
            symbols=tuple(sorted(strays)),
            sites=tuple(sorted(member for members in strays.values() for member in members)),
        )


def _is_stray(name: str, is_folder: bool, project: str) -> bool:
    module = name if is_folder else name.removesuffix(".py")
    if is_support_file(name) or canonicalize_name(module) == project:
        return False
    if module.lower().startswith(project.replace("-", "_") + "_"):
        return False
    importable = module.isidentifier() and (is_folder or name.endswith(".py"))
    return not importable or is_repository_name(module)
