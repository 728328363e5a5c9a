"""Checks that a wheel holds its project's package at all."""

import re
from collections.abc import Iterator

from compat.analysis.source.layout import ModuleLayout
from compat.analysis.wheel_members import is_development_name, is_repository_name
from compat.check import registry, source_package
from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.contents.source_files import source_files
from compat.check.shared.providers import providers
from compat.evidence.findings import Finding

_FIX = "Correct the packages that the build settings include."


def check(context: CheckContext) -> Iterator[Finding]:
    name, source = context.subject.name.replace("-", "_"), source_files(context)
    init = source_package.init_file(context.subject, source.sizes)
    has_siblings = f"{name}/__init__.py" in source.left_out
    if init and any(_lacks(context, one, name, has_siblings) for one in context.wheels):
        yield registry.CONTENTS_MISSING_PACKAGE.finding(
            severity="error",
            message=f"The source has {init}, and the wheel does not.",
            fix=_FIX,
            symbols=(name,),
            sites=(init,),
        )
    elif empty := next((one for one in context.wheels if _is_empty(one, name)), None):
        declared = (one for target in empty.targets for one in empty.metadata.dependencies(target).values())
        has_requirements = any(not one.extras for one in declared)
        yield registry.CONTENTS_MISSING_PACKAGE.finding(
            severity="warning" if has_requirements else "error",
            message="The wheel installs no code and no data.",
            fix=f"{_FIX} Waive this for a project that only brings others." if has_requirements else _FIX,
            symbols=(name,),
            sites=(f"{empty.wheel.dist_info}/RECORD",),
        )


def _is_empty(selected: WheelTargets, name: str) -> bool:
    """Whether it has only metadata, tests and the like, and stubs for the module that it should have."""
    stub = re.compile(rf"_?{re.escape(name)}(?:\.pyi|(?:-stubs)?/(?:.*\.pyi|py\.typed))", re.IGNORECASE)
    tops = (member.partition("/")[0] for member in selected.wheel.names if not stub.fullmatch(member))
    return all(top == selected.wheel.dist_info or (top != name and is_development_name(top)) for top in tops)


def _lacks(context: CheckContext, selected: WheelTargets, name: str, has_siblings: bool) -> bool:
    """Whether it lacks the package, and requires no project that brings it.

    Another library in the wheel may be the package under a new name, unless it lies beside that in the source.
    """
    layout = ModuleLayout(selected.wheel.installed)
    may_be_renamed = layout.path_files or not (has_siblings or all(map(is_repository_name, layout.tops)))
    is_script = any(member.endswith(f".data/scripts/{name}.py") for member in selected.wheel.names)
    if (
        is_script
        or layout.declares_namespaces
        or layout.find(name).source
        or (may_be_renamed and not layout.find(name).is_namespace)
    ):
        return False
    target = selected.targets[0]
    required = [one for one in selected.metadata.dependencies(target).values() if not one.extras]
    return not providers(context).providing(required, name, target)
