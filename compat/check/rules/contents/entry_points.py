"""Checks that installers accept each entry point, and that what it names is in the wheel."""

import ast
from collections import Counter
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.interfaces.callees import Callee, callee_of
from compat.analysis.interfaces.members import look_up_path
from compat.analysis.interfaces.model import Data, Function, Object
from compat.analysis.interfaces.objects import Objects
from compat.analysis.names.reader import Reader
from compat.analysis.names.values import Attribute, Collection, Module
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.scripts import entry_points_of
from compat.analysis.usage.program import Program
from compat.analysis.usage.reach import Level
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.shared.grouping import FindingTemplate, UseGrouper
from compat.check.shared.programs import (
    TargetGroup,
    has_the_targets_files,
    is_third_party,
    programs,
    target_groups,
)
from compat.check.shared.providers import providers
from compat.evidence.findings import Finding, Unknown
from compat.model.entry_points import EntryPoint
from compat.model.targets import Target

_FIX = "Write it as package.module:function."
_REFUSED = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "pip or uv refuses a command that is given as `{names}`.",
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
_LITERAL = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "A command calls {names}, which is a string or a collection.",
    _FIX,
)
_TWICE = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "uv refuses a wheel that lists a command twice: {names}.",
    "Keep one entry point of that name.",
)
_NEEDS_ARGUMENTS = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "A command calls {names} without arguments, and it requires some.",
    "Give its parameters defaults, or name a function that has none.",
)
_MISSPELT = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.BRANCH,
    "No command is installed for {names}, since its group is spelt with a hyphen.",
    "List it under console_scripts or gui_scripts.",
)
_ASYNC = FindingTemplate(
    registry.CONTENTS_ENTRY_POINT,
    Level.CERTAIN,
    "A command calls {names}, which is a coroutine function, so nothing runs.",
    "Name a plain function that passes it to asyncio.run.",
)

_Fault = tuple[FindingTemplate, EntryPoint]


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    unknown: dict[str, str] = {}
    for program in programs(context):
        for alike in target_groups(context, program):
            wheel = alike.selected.wheel
            declared = entry_points_of(wheel) if has_the_targets_files(context, alike) else []
            for template, one in (
                *_malformed(declared),
                *_faults(program, declared, alike.target, unknown),
                *_unprovided(context, alike, declared),
            ):
                symbol = one.value.partition("[")[0].replace(" ", "") if one.module else one.value
                grouper.add(template, symbol, f"{wheel.dist_info}/entry_points.txt:{one.line}", alike.targets)
    for symbol, reason in unknown.items():
        context.record_unknown(Unknown(symbol=symbol, reason=reason))
    context.count_names(len(unknown))
    return (template.finding(group, among=context.targets) for template, group in grouper.groups())


def _is_well_formed(one: EntryPoint) -> bool:
    return bool(one.attribute if one.is_command else one.module)


def _malformed(entry_points: list[EntryPoint]) -> Iterator[_Fault]:
    counts = Counter((one.group, one.name) for one in entry_points)
    for one in entry_points:
        if not _is_well_formed(one):
            yield _REFUSED if one.is_command else _UNLOADABLE, one
        elif one.group in ("console-scripts", "gui-scripts"):
            yield _MISSPELT, one
        elif one.is_command and counts[one.group, one.name] > 1:
            yield _TWICE, one


def _faults(
    program: Program, entry_points: list[EntryPoint], target: Target, unknown: dict[str, str]
) -> Iterator[_Fault]:
    """Yield those that the wheel cannot serve, and add to `unknown` those that could not be looked up."""
    reader = Reader(program.wheel)
    for one in (one for one in entry_points if _is_well_formed(one) and program.contains(one.module)):
        need = ImportPath(one.module, tuple(filter(None, one.attribute.split("."))))
        has_module = program.layout.find(need.module).exists
        answers = [look_up_path(reader, target, path) for path in _sources(reader, target, need)]
        is_absent = program.layout.needs_init(need.module, need.attributes) or any(
            a.state == "absent" for a in answers
        )
        if not is_absent:
            unknown |= {str(need): answer.reason for answer in answers if answer.state == "unknown"}
        if one.is_command and has_module and (template := _uncallable(reader, target, need)):
            yield template, one
        elif is_absent and (has_module or not one.is_command or one.extras):  # else a missing module
            yield _ABSENT._replace(level=Level.CERTAIN if one.is_command else Level.BRANCH), one


def _uncallable(reader: Reader, target: Target, path: ImportPath) -> FindingTemplate | None:
    """Tell whether a call without arguments must fail. A module may make itself callable."""
    objects = Objects(reader.resolver(target))
    found: Object = Module(path.module)
    for name in path.attributes:
        if isinstance(found, Function) and _lacks(reader, found, name):
            return _ABSENT
        found = objects.step(found, name)
    source = isinstance(found, Module) and reader.release.layout.find(found.name).source
    if source and b"sys.modules[" not in reader.release.content(source):
        return _MODULE
    if isinstance(found, Data) and _is_literal(reader, target, path):
        return _LITERAL
    callee = callee_of(objects, found)
    if not isinstance(callee, Callee) or callee.in_stub or not callee.wrapping.is_transparent:
        return None
    node = found.nodes[0] if isinstance(found, Function) else None
    if isinstance(node, ast.AsyncFunctionDef) and not node.decorator_list:
        return _ASYNC
    return _NEEDS_ARGUMENTS if all(one.required for one in callee.signatures) else None


def _is_literal(reader: Reader, target: Target, path: ImportPath) -> bool:
    module, attributes = _sources(reader, target, path)[-1]
    if len(attributes) != 1 or not reader.release.layout.find(module).source:
        return False
    return isinstance(reader.resolver(target).lookup(module, attributes[0]).value, str | Collection)


def _lacks(reader: Reader, function: Function, attribute: str) -> bool:
    """Whether a plain function has no such attribute, as far as its own module shows."""
    source = reader.release.layout.find(function.namespace.module).source
    is_set = not source or f".{attribute}".encode() in reader.release.content(source)
    return not (is_set or function.nodes[0].decorator_list or attribute.startswith("__"))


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
    context: CheckContext, group: TargetGroup, entry_points: list[EntryPoint]
) -> Iterator[_Fault]:
    """Yield those whose whole package is missing, from the wheel and from all that it may install."""
    known, program, target = providers(context), group.program, group.target
    for one in filter(_is_well_formed, entry_points):
        if not one.is_command and not _is_meant_as_own(program, one.module):
            continue
        installed = group.selected.metadata.dependencies_with(target, one.extras)
        if one.module == "__main__" or (
            is_third_party(program, one.module)
            and not known.providing(group.dependencies.values(), one.module, target)
            and not known.may_provide(installed, one.module, target)
        ):
            yield _ABSENT._replace(level=Level.CERTAIN if one.is_command else Level.BRANCH), one


def _is_meant_as_own(program: Program, module: str) -> bool:
    """Whether a part of it names the project or one of its modules. A plugin may name its host's, or no module."""
    name = program.wheel.file.name
    return any(program.owns(part) or canonicalize_name(part) == name for part in module.split("."))
