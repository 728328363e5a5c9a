"""Follows the subject's imports through the newest set of releases that a user would install."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compat.analysis.code_version import code_hash
from compat.analysis.source.layout import ModuleLayout, with_parents
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import ANY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use
from compat.cache import entries
from compat.check.context import CheckContext, WheelTargets
from compat.check.shared.programs import is_third_party, programs
from compat.check.shared.providers import providers
from compat.index.archive import Wheel
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.files import digest


class Entry(NamedTuple):
    """A module of an installed project that the subject imports."""

    project: str
    module: str
    is_certain: bool
    """Whether it is needed to import the subject or to start its command."""

    def __str__(self) -> str:
        return f"{self.project} {self.module} {self.is_certain}"


@dataclass(kw_only=True)
class Route:
    """How the subject's code gets into one installed project."""

    through: tuple[File, ...] = ()
    """The releases between the subject and it."""
    starts: set[Entry] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    certain: set[str] = field(default_factory=set)
    """Those of the imported names that are needed to import the subject or to start its command."""


@dataclass(frozen=True, kw_only=True)
class Visit:
    """An installed dependency, and the part of its code that the subject loads."""

    file: File
    route: Route
    context: CheckContext
    program: Program
    reach: Reach
    unprovided: list[tuple[SourceFile, Use]]
    """Its imports that are sure to run, and that nothing installed provides."""


class Walk:
    """Visits the installed projects, each after all that require it."""

    def __init__(self, context: CheckContext, target: Target, installed: Mapping[str, File]) -> None:
        self._context, self._target, self._installed = context, target, installed
        self._pinned = {
            name: Dependency(name=name, specifier=SpecifierSet(f"=={file.version}"))
            for name, file in installed.items()
        }
        self._modules: dict[str, set[str]] = {}
        self._routes: defaultdict[str, Route] = defaultdict(Route)
        self._is_all_read = not providers(context).unread(self._pinned.values(), target)

    def starts(self, subject: Program) -> dict[Entry, set[str]]:
        """Find where the subject enters the installed projects, and the sites of each entry.

        An import enters the module's packages too, so that importing one of those as well changes nothing.
        """
        reach, found = self._reach(subject), defaultdict(set)
        for file, use in self._imports(subject):
            if reach.level(file, use.place) > Level.GUARDED:
                is_certain = reach.on_import(file, use.place, {*subject.entries, *subject.scripts})
                for project in self._owners(use):
                    for module in with_parents(self._module(project, use)):
                        found[Entry(project, module, is_certain)].add(file.site(use))
        return dict(found)

    def _module(self, project: str, use: Use) -> str:
        """Leave out the name that is taken from the module, so that importing another does not make a new entry."""
        path, file = str(use.need), self._installed[project]
        if not use.attributes or not file.is_wheel:
            return path
        if project not in self._modules:
            self._modules[project] = self._context.tasks.run(_source_modules, self._context.open(file))
        return path if path in self._modules[project] else use.module

    def visits(self, starts: Iterable[Entry]) -> Iterator[Visit]:
        for entry in sorted(starts, key=lambda one: not one.is_certain):
            self._enter(entry, (), {entry})
        for name in self._in_order():
            if name in self._routes and self._installed[name].is_wheel:
                yield from self._visit(self._installed[name], self._routes[name])

    def _visit(self, file: File, route: Route) -> Iterator[Visit]:
        context, wheel = self._context, self._context.open(file)
        selected = WheelTargets(
            wheel=wheel,
            metadata=context.metadata_of(file),
            targets=(self._target,),
            imported=frozenset(route.imported),
        )
        pins = (
            Requirement(f"{one.name}{one.specifier}")
            for one in self._pinned.values()
            if one.name != file.name
        )
        inner = context.of_dependency(selected, context.scope.deps or pins)
        for program in programs(inner):
            reach, unprovided = self._reach(program), []
            for source, use in self._imports(program):
                if not use.place.within and reach.level(source, use.place) > Level.GUARDED:
                    is_certain = reach.on_import(source, use.place, route.certain)
                    for project in (owners := self._owners(use)):
                        self._enter(
                            Entry(project, str(use.need), is_certain), (*route.through, file), route.starts
                        )
                    if (
                        is_certain
                        and not owners
                        and self._is_all_read
                        and not _leads_to_subject(context, use)
                    ):
                        unprovided.append((source, use))
            yield Visit(
                file=file, route=route, context=inner, program=program, reach=reach, unprovided=unprovided
            )
        note_failed_reads(context, inner)

    def _owners(self, use: Use) -> list[str]:
        found = providers(self._context).providing(self._pinned.values(), str(use.need), self._target)
        return [one.name for one in found]

    def _enter(self, entry: Entry, through: tuple[File, ...], starts: set[Entry]) -> None:
        is_new, route = entry.project not in self._routes, self._routes[entry.project]
        if is_new or (entry.is_certain and not route.certain):
            route.through, route.starts = through, set()
        if route.through == through:
            route.starts |= starts
        route.imported.add(entry.module)
        route.certain.update([entry.module] if entry.is_certain else ())

    def _reach(self, program: Program) -> Reach:
        conditions = Conditions(program=program, target=self._target, declared=self._pinned)
        return Reach(conditions, FailingUse(ModuleNotFoundError, ANY_TESTS))

    def _imports(self, program: Program) -> Iterator[tuple[SourceFile, Use]]:
        return ((file, use) for file, use in program.uses("import") if is_third_party(program, use.module))

    def _requires(self, name: str) -> list[str]:
        file = self._installed[name]
        declared = self._context.metadata_of(file).dependencies(self._target) if file.is_wheel else {}
        return [other for other, one in declared.items() if other in self._installed and not one.extras]

    def _in_order(self) -> list[str]:
        """Order the projects so that each comes before what it requires, as far as no circle forbids it."""
        seen: set[str] = set()
        order: list[str] = []

        def add(name: str) -> None:
            if name not in seen:
                seen.add(name)
                for other in self._requires(name):
                    add(other)
                order.append(name)

        for name in self._installed:
            add(name)
        return order[::-1]


def _source_modules(wheel: Wheel) -> set[str]:
    key = digest(code_hash(), wheel.key, "sources")
    if (found := entries.load_json("modules", key)) is None:
        entries.save_json(
            "modules", key, found := [module for module, _ in ModuleLayout(wheel.installed).sources()]
        )
    return set(found)


def _leads_to_subject(context: CheckContext, use: Use) -> bool:
    """Whether the import leads back into the subject, which its dependencies may require in turn."""
    return any(program.owns(use.module.partition(".")[0]) for program in programs(context))


def note_failed_reads(context: CheckContext, inner: CheckContext) -> None:
    """A file of a dependency that does not parse is no gap in the subject's check."""
    context.log.failed_reads |= {one for one in inner.log.failed_reads if "does not parse" not in one}
