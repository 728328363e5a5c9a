"""Looks up the modules of its own that the subject imports or starts, where the wheel has no file for them."""

import contextlib
from collections.abc import Container, Sequence

from compat.analysis.names.answers import look_up_names
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import Level
from compat.analysis.usage.records import Use
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.rules.contents.source_files import source_files
from compat.check.shared.grouping import FindingTemplate
from compat.check.shared.programs import TargetGroup, has_the_targets_files
from compat.check.shared.providers import providers, resembles
from compat.index.archive import Wheel
from compat.model.targets import Target


class OwnNames:
    """What the wheel answers on one group of targets."""

    def __init__(self, context: CheckContext, group: TargetGroup) -> None:
        program, self._target = group.program, group.target
        self._providers, self._declared = providers(context), group.dependencies
        self.uses: Sequence[tuple[SourceFile, Use]] = [
            (file, use) for file, use in program.uses("import") if _may_be_left_out(program, use)
        ]
        self.scripts = {
            ImportPath(module): site for module, site in program.scripts.items() if program.contains(module)
        }
        needs = {*self.scripts, *(use.need for _, use in self.uses)}
        self.answers: dict[ImportPath, Answer] = {}
        if has_the_targets_files(context, group):
            found = context.tasks.run(_look_up, program.wheel, self._target, needs)
            left_out = source_files(context).left_out
            self.answers = {need: _decided(answer, program, left_out) for need, answer in found.items()}
        absent = {answer.at for answer in self.answers.values() if answer.state == "absent"}
        self.lacking = frozenset(name for name in absent if not self.comes_from_dependency(name))

    def comes_from_dependency(self, module: str) -> bool:
        """Whether a dependency installs this module into the subject's own package."""
        top = module.partition(".")[0]
        related = (one for one in self._declared.values() if resembles(one.name, top))
        known = ((one, self._providers.modules_of(one, self._target)) for one in related)
        return any(modules.covers(module) if modules else not one.extras for one, modules in known)


def own_names(context: CheckContext, group: TargetGroup) -> OwnNames:
    return context.once((OwnNames, group.program, group.target), lambda: OwnNames(context, group))


def missing_module(level: Level, *, is_module: bool = True) -> FindingTemplate:
    message = (
        f"The wheel imports its own {{names}}, and has no such {'file' if is_module else 'file or name'}."
    )
    if level is Level.GUARDED:
        message += " The library reaches it only behind a guard, if at all."
    fix = "Include it in the build settings, or correct the import."
    return FindingTemplate(registry.CONTENTS_MISSING_MODULE, level, message, fix)


def _may_be_left_out(program: Program, use: Use) -> bool:
    files = program.layout.find(use.module)
    below = files.is_package and use.attributes and not program.layout.find(str(use.need)).exists
    return program.contains(use.module) and bool(below or not files.exists)


def _decided(answer: Answer, program: Program, left_out: Container[str]) -> Answer:
    """No hook or computed name stands in for a module whose file the source has."""
    stem = answer.at.replace(".", "/")
    is_left_out = f"{stem}.py" in left_out or f"{stem}/__init__.py" in left_out
    if answer.state == "unknown" and is_left_out and not program.layout.find(answer.at).exists:
        return Answer("absent", answer.at, is_module=True)
    return answer


def _look_up(wheel: Wheel, target: Target, needs: set[ImportPath]) -> dict[ImportPath, Answer]:
    with contextlib.closing(Reader(wheel)) as reader:
        return look_up_names(reader, [target], needs)[target]
