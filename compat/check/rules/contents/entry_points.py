"""Checks that installers accept each entry point, and that what it names is in the wheel."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from compat.analysis.interfaces.members import look_up_path
from compat.analysis.interfaces.model import Object
from compat.analysis.interfaces.objects import Objects
from compat.analysis.names.reader import Reader
from compat.analysis.names.values import Attribute, Module
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.usage.program import Program
from compat.analysis.usage.reach import Level
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.shared.grouping import FindingTemplate, TemplatedUse, UseGrouper
from compat.check.shared.programs import (
    TargetGroup,
    has_the_targets_files,
    is_third_party,
    programs,
    target_groups,
)
from compat.check.shared.providers import providers
from compat.evidence.findings import Finding
from compat.index.archive import Wheel
from compat.model.entry_points import parse_entry_points
from compat.model.targets import Target

_SCRIPTS = ("console_scripts", "gui_scripts")
_DOTTED = r"\w+(?:\.\w+)*"
_REFERENCE = re.compile(rf"({_DOTTED})\s*(?::\s*({_DOTTED}))?\s*(?:\[.*\])?")
_FIX = "Write it as package.module:function."
_REFUSED = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "Installers refuse a command that is given as {names}.",
    _FIX,
)
_UNLOADABLE = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT, Level.BRANCH, "An entry point given as {names} cannot be loaded.", _FIX
)
_ABSENT = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "An entry point names {names}, which the wheel does not have.",
    "Correct the entry point, or include its module.",
)
_MODULE = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT, Level.CERTAIN, "A command calls {names}, which is a module.", _FIX
)


class _EntryPoint(NamedTuple):
    group: str
    value: str
    site: str


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        for alike in target_groups(context, program):
            if has_the_targets_files(context, alike):
                declared = list(_entry_points(alike.selected.wheel))
                for use in (
                    *_faults(program, declared, alike.target),
                    *_unprovided(context, alike, declared),
                ):
                    grouper.add(*use, alike.targets)
    return (template.finding(group, among=context.targets) for template, group in grouper.groups())


def _entry_points(wheel: Wheel) -> Iterator[_EntryPoint]:
    member = f"{wheel.dist_info}/entry_points.txt"
    for one in parse_entry_points(wheel.read(member) if member in wheel.names else b""):
        yield _EntryPoint(one.group, one.value, f"{member}:{one.line}")


def _faults(program: Program, entry_points: list[_EntryPoint], target: Target) -> Iterator[TemplatedUse]:
    own: dict[_EntryPoint, ImportPath] = {}
    for one in entry_points:
        found = _REFERENCE.fullmatch(one.value)
        if not found or (one.group in _SCRIPTS and not found[2]):
            yield _REFUSED if one.group in _SCRIPTS else _UNLOADABLE, one.value, one.site
        elif program.contains(found[1]):
            own[one] = ImportPath(found[1], tuple(found[2].split(".")) if found[2] else ())
    reader = Reader(program.wheel)
    for one, need in own.items():
        has_module = program.layout.find(need.module).exists
        is_absent = program.layout.needs_init(need.module, need.attributes) or any(
            look_up_path(reader, target, path).state == "absent" for path in _sources(reader, target, need)
        )
        symbol = one.value.partition("[")[0].replace(" ", "")
        if one.group in _SCRIPTS and has_module and _is_plain_module(reader, target, need):
            yield _MODULE, symbol, one.site
        elif is_absent and (has_module or one.group not in _SCRIPTS):  # else a missing module
            level = Level.CERTAIN if one.group in _SCRIPTS else Level.BRANCH
            yield _ABSENT._replace(level=level), symbol, one.site


def _is_plain_module(reader: Reader, target: Target, path: ImportPath) -> bool:
    """Whether the path leads to a Python module that does not make itself callable."""
    objects = Objects(reader.resolver(target))
    found: Object = Module(path.module)
    for name in path.attributes:
        found = objects.step(found, name)
    source = isinstance(found, Module) and reader.release.layout.find(found.name).source
    return bool(source and b"sys.modules" not in reader.release.content(source))


def _sources(reader: Reader, target: Target, path: ImportPath) -> list[ImportPath]:
    """List the path, and then those of the wheel from which it is re-exported."""
    found: list[ImportPath] = []
    while path not in found:
        found.append(path)
        for name in path.attributes[:1] if reader.release.layout.find(path.module).source else ():
            match reader.resolver(target).lookup(path.module, name).value:
                case Attribute(Module(module), original):
                    path = ImportPath(module, (original, *path.attributes[1:]))
    return found


def _unprovided(
    context: CheckContext, group: TargetGroup, entry_points: list[_EntryPoint]
) -> Iterator[TemplatedUse]:
    """Yield the commands whose whole package is missing, from the wheel and from all that it may install."""
    known, direct = providers(context), list(group.dependencies.values())
    for one in entry_points:
        found = _REFERENCE.fullmatch(one.value)
        if one.group not in _SCRIPTS or not found or not found[2]:
            continue
        if is_third_party(group.program, found[1]) and not known.may_provide(direct, found[1], group.target):
            yield _ABSENT, f"{found[1]}:{found[2]}", one.site
