"""Checks that the wheel has the files that its code looks for beside itself."""

import bisect
from collections.abc import Iterator, Sequence

from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.program_paths import paths_of
from compat.analysis.usage.reach import FailingUse, Level, Reach
from compat.analysis.usage.records import Use
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.rules.contents.source_files import source_files
from compat.check.shared.grouping import FindingTemplate, UseGrouper
from compat.check.shared.programs import has_the_targets_files, programs, target_groups
from compat.evidence.findings import Finding

_FIX = "Include it in the build settings, as package data."
_MESSAGES = {
    "read": "The code reads {names}, which the wheel does not have.",
    "path": "The code refers to {names}, which the wheel does not have.",
}


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    left_out = sorted(source_files(context).left_out)
    for program in programs(context):
        shipped = sorted(program.wheel.installed)
        handled = [use for _, use in paths_of(program, "optional-path") if not _has(shipped, use.detail)]
        uses = [
            (file, use)
            for file, use in (*paths_of(program, "read"), *paths_of(program, "path"))
            if (_is_inside(program, use.detail) or _is_beside(use)) and not program.is_auxiliary(file.module)
            if file.module not in program.script_files  # whose `__file__` is not in site-packages
        ]
        for alike in target_groups(context, program) if uses else ():
            installed = sorted(alike.selected.wheel.installed)
            conditions = Conditions(program=program, target=alike.target)
            reach = Reach(conditions, FailingUse(FileNotFoundError, GuardKind.SYSTEM))
            read: dict[str, Level] = {}
            for file, use in uses if has_the_targets_files(context, alike) else ():
                if _has(installed, _beside_module(program, use.detail)):
                    continue
                is_in_source = _has(left_out, _beside_module(program, use.detail))
                level = _level(reach, file, use, is_needed=use.kind == "read" or is_in_source)
                level = min(level, _allowing_for(handled, program, reach, file, use))
                if use.kind == "read":
                    read[use.detail] = max(level, read.get(use.detail, level))
                if level > (Level.NEVER if use.kind == "read" else read.get(use.detail, Level.NEVER)):
                    template = FindingTemplate(
                        registry.CONTENTS_MISSING_DATA, level, _MESSAGES[use.kind], _FIX
                    )
                    grouper.add(template, use.detail, file.site(use), alike.targets)
    return (template.finding(group, among=context.targets) for template, group in grouper.groups())


def _level(reach: Reach, file: SourceFile, use: Use, *, is_needed: bool) -> Level:
    """Rate a missing path. It is worth a warning however its module is reached, and whatever a handler raises."""
    if _is_beside(use) and not reach.on_start(file, use.place):
        return Level.NEVER  # such code is mostly for the project's developers
    level = min(Level.BRANCH, reach.of_guards(use.place.guards, explained=Level.BRANCH))
    level = max(level, reach.level(file, use.place)) if is_needed else level
    return min(level, Level.GUARDED) if reach.is_for_some_targets(file.module) else level


def _allowing_for(handled: list[Use], program: Program, reach: Reach, file: SourceFile, use: Use) -> Level:
    """Give the highest level of a path that other code tests for or makes. That code has to run first."""
    others = [
        one for one in handled if _is_under(use.detail, one.detail) or _is_under(one.detail, use.detail)
    ]
    if not others:
        return Level.CERTAIN
    if use.kind != "read":
        return Level.NEVER
    callers = (
        place
        for one in others
        for name in one.place.within[:1]
        for _, place in program.mentions.get(name, ())
    )
    may_come_first = any(not place.within for place in (*callers, *(one.place for one in others)))
    is_too_early = reach.on_import(file, use.place, [file.module]) and not may_come_first
    return Level.BRANCH if is_too_early else Level.GUARDED


def _is_inside(program: Program, path: str) -> bool:
    """Whether the path lies in one of the subject's own packages, into which no other wheel installs."""
    return any(path.startswith(f"{root.replace('.', '/')}/") for root in program.layout.roots)


def _is_beside(use: Use) -> bool:
    """Whether it reads a file at the top of site-packages, as one of the repository's root such as `VERSION`."""
    return use.kind == "read" and "/" not in use.detail and not use.detail.startswith((".", "<"))


def _beside_module(program: Program, path: str) -> str:
    """Resources that are anchored at a plain module lie beside that module."""
    parts = path.split("/")
    for end in range(2, len(parts)):
        files = program.layout.find(".".join(parts[:end]))
        if (
            files.exists
            and not files.is_package
            and not _has(sorted(program.wheel.installed), f"{'/'.join(parts[:end])}/")
        ):
            return "/".join([*parts[: end - 1], *parts[end:]])
    return path


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _has(installed: Sequence[str], path: str) -> bool:
    """Whether a file or a folder has this path, or starts with it, as a library does that is named without suffix."""
    at = bisect.bisect_left(installed, path)
    return at < len(installed) and installed[at].startswith(path)
