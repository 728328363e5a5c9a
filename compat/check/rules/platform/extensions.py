"""Finds the extension modules that the library needs, and that are built for less than the wheel installs on."""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.binaries import tables
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program
from compat.analysis.usage.reach import ANY_TESTS, FailingUse, Level, Reach
from compat.analysis.wheel_members import extension_name
from compat.check import registry
from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.platform.breaches import Breach
from compat.check.shared.programs import programs
from compat.index.archive import Wheel
from compat.model.files import best_wheel
from compat.model.targets import Platform, Python, Target


def under_any_tag(context: CheckContext, selected: WheelTargets) -> Iterator[tuple[Breach, Platform]]:
    """Yield each module that is needed on a claimed platform, and has neither a build nor Python source for it."""
    wheel = selected.wheel
    if not (modules := _extension_modules(wheel)):
        return
    program = _program(context, selected)
    for module, names in modules.items():
        headers = {name: header for name in names if (header := tables.read_header(wheel, name))}
        for target in selected.targets if program and not program.layout.find(module).source else ():
            platform = target.platform
            builds = [header for name, header in headers.items() if _is_named_for(name, target.python)]
            fits = any(one.system == platform.system and platform.machine in one.machines for one in builds)
            if program and not fits and (level := _need(program, module, target)) >= Level.BRANCH:
                breach = Breach(
                    registry.PLATFORM_ARCHITECTURE,
                    "error" if level is Level.CERTAIN else "warning",
                    "The tag promises any platform and Python, and these extension modules are not built for all.",
                    "Give the wheel the tag of the Python and platform that it was built for.",
                    "any",
                    names[0],
                )
                yield breach, platform


def for_other_pythons(context: CheckContext, selected: WheelTargets) -> Iterator[tuple[Breach, Platform]]:
    """Yield each module that is needed, and named for other Pythons alone.

    One that the library never imports may be a leftover. It is there for users if it is public, and no other fits.
    """
    wheel, builds = selected.wheel, defaultdict(list)
    for path, name in wheel.installed.items():
        if module := extension_name(path):
            builds[module].append(name)
    for target in _promised(
        context, selected, is_one_build=all(len(names) == 1 for names in builds.values())
    ):
        misfits = {
            module: names
            for module, names in builds.items()
            if not any(_is_named_for(name, target.python) for name in names)
        }
        for module, names in misfits.items():
            if not (program := _program(context, selected)) or program.layout.find(module).source:
                continue
            is_public = (
                misfits == builds and "._" not in f".{module}" and tables.has_init_function(wheel, names[0])
            )
            if (
                _need(program, module, target, unimported=Level.BRANCH if is_public else Level.GUARDED)
                >= Level.BRANCH
            ):
                breach = Breach(
                    registry.PLATFORM_PYTHON_VERSION,
                    "error",
                    "The wheel has {names} only for other Pythons than these, on which it installs.",
                    "Give the wheel the tag of the Python that it was built for. For abi3, build with py_limited_api.",
                    module,
                    names[0],
                    target.python,
                )
                yield breach, target.platform


def _promised(context: CheckContext, selected: WheelTargets, *, is_one_build: bool) -> list[Target]:
    """List the targets on which the wheel installs. One build under a wide tag has to serve the next Python too."""
    file = selected.wheel.file
    targets = [one for one in selected.targets if best_wheel([file], one)]
    if targets and not context.options.pythons and is_one_build:
        later = Python(max(one.python.minor for one in targets) + 1)
        after = (
            Target(later, one.platform)
            for one in targets
            if later.admitted_by(selected.metadata.requires_python)
        )
        targets += [
            one for one in dict.fromkeys(after) if best_wheel(context.subject.files or [file], one) == file
        ]
    return targets


def _program(context: CheckContext, selected: WheelTargets) -> Program | None:
    return next((one for one, wheels in programs(context).items() if selected in wheels), None)


def _is_named_for(name: str, python: Python) -> bool:
    match = re.search(r"\.(?:cpython-|cp)3(\d+)(t?)m?-[^/]*$", name)
    return not match or Python(int(match[1]), bool(match[2])) == python


def _extension_modules(wheel: Wheel) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path, name in wheel.installed.items():
        if (module := extension_name(path)) and tables.has_init_function(wheel, name):
            found[module].append(name)
    return found


def _need(program: Program, module: str, target: Target, *, unimported: Level = Level.BRANCH) -> Level:
    """Rate a module by the library's imports of it. One that the library never imports is there for its users."""
    if canonicalize_name(module) == program.wheel.file.name or ("." not in module and not program.entries):
        return Level.CERTAIN  # it is the library
    reach = Reach(Conditions(program=program, target=target), FailingUse(ImportError, ANY_TESTS))
    levels = (
        Level.CERTAIN
        if reach.on_import(file, use.place, program.entries)
        else min(Level.BRANCH, reach.level(file, use.place))
        for file, use in program.uses("import")
        if f"{use.need}.".startswith(f"{module}.") and not program.is_auxiliary(file.module)
    )
    return max(levels, default=Level.GUARDED if program.is_auxiliary(module) else unimported)
