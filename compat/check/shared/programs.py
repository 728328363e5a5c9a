"""Scans the Python code of the subject's wheels once, for the families that read it."""

from collections.abc import Container
from dataclasses import dataclass, field

from compat.analysis.source.layout import ModuleLayout
from compat.analysis.source.scripts import python_scripts
from compat.analysis.stdlib import table
from compat.analysis.usage.program import Program, scan_program
from compat.check.context import CheckContext, WheelTargets
from compat.model.metadata import Dependency
from compat.model.targets import Platform, Target
from compat.util.files import digest

_Programs = dict[Program, list[WheelTargets]]


@dataclass(frozen=True)
class TargetGroup:
    """Targets that a program cannot tell apart: they have the same Python version, system and dependencies."""

    program: Program
    selected: WheelTargets
    targets: list[Target] = field(default_factory=list)

    @property
    def target(self) -> Target:
        """The target that is checked on behalf of the group."""
        return self.targets[0]

    @property
    def dependencies(self) -> dict[str, Dependency]:
        return self.selected.metadata.dependencies(self.target)

    @property
    def required(self) -> list[Dependency]:
        """The dependencies that are installed without any extra."""
        return [dependency for dependency in self.dependencies.values() if not dependency.extras]


def programs(context: CheckContext) -> _Programs:
    """Scan each distinct set of modules among the subject's wheels, and map it to the wheels that hold it."""
    return context.shared(_scan)


def _scan(context: CheckContext) -> _Programs:
    by_content: dict[str, Program] = {}
    found: _Programs = {}
    with_objects = "api" in context.options.families
    for selected in context.wheels:
        with context.recording_failed_reads():
            wheel, layout = selected.wheel, ModuleLayout(selected.wheel.installed)
            sources = dict(sorted(layout.sources(), key=lambda pair: pair[1].endswith("/__init__.py")))
            sources |= {} if selected.imported else python_scripts(wheel)
            code = sorted(map(wheel.identity, sources.values()))
            key = digest(code, layout.compiled, sorted(selected.imported), with_objects)
            if key not in by_content:
                new = context.last_programs.get(wheel.file.name, {}).get(key) or scan_program(
                    context.tasks, wheel, sources, layout, selected.imported, with_objects=with_objects
                )
                by_content[key] = next((one for one in found if one.is_like(new)), new)
            found.setdefault(by_content[key], []).append(selected)
    for name in {selected.wheel.file.name for selected in context.wheels}:
        context.last_programs[name] = by_content
    return found


def target_groups(context: CheckContext, program: Program) -> list[TargetGroup]:
    """Group the targets of a program, so that each group has to be checked only once."""
    groups: dict[object, TargetGroup] = {}
    for selected in programs(context)[program]:
        for target in selected.targets:
            dependencies = selected.metadata.dependencies(target).values()
            key = (target.python.minor, target.platform.system, *dependencies)
            groups.setdefault(key, TargetGroup(program, selected)).targets.append(target)
    return list(groups.values())


def has_the_targets_files(context: CheckContext, group: TargetGroup) -> bool:
    """A compiled wheel that was built here says nothing of the files that other systems get."""
    is_own = not context.subject.source or group.target.platform.system == Platform.current().system
    return is_own or not group.program.layout.compiled


def record_unscanned(context: CheckContext, program: Program, *, but: Container[str] = ()) -> None:
    """Record each file of the library that could not be scanned as a failed read, except the modules in `but`."""
    for file in program.files.values():
        if file.scan.problem and file.module not in but and not program.is_auxiliary(file.module):
            line, reason = file.scan.problem
            context.record_failed_read(
                f"{file.member}:{line} does not parse, so what it imports was not checked: {reason}."
            )


def is_third_party(program: Program, module: str) -> bool:
    """Whether a module has to come from another distribution than the subject or the standard library."""
    top = module.partition(".")[0]
    return not (
        program.contains(module) or table.is_module(top) or program.may_create(top) or top == "__main__"
    )
