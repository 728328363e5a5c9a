"""Follows the subject's imports through the newest set of releases that a user would install."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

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
from compat.check.rules.indirect.routes import FAILURES, Entry, Handled, Route
from compat.check.shared import python_features
from compat.check.shared.programs import is_third_party, programs
from compat.check.shared.providers import providers
from compat.check.shared.python_features import MissingFeature
from compat.index.archive import Wheel
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.files import digest

Reaches = dict[type[Exception], Reach]


@dataclass(frozen=True, kw_only=True)
class Visit:
    """An installed dependency, and the part of its code that the subject loads."""

    file: File
    route: Route
    context: CheckContext
    program: Program
    reaches: Reaches
    unprovided: list[tuple[SourceFile, Use, str]]
    """Its imports that are sure to run, and that no installed wheel provides, each with an sdist's project that may."""
    unsupported: list[tuple[str, MissingFeature, Level]]
    """The sites at which it needs, on import, what this Python lacks."""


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

    def starts(self, subject: Program) -> dict[Entry, set[str]]:
        """Find where the subject enters the installed projects, and the sites of each entry.

        An import enters the module's packages too, so that importing one of those as well changes nothing.
        """
        reaches, found = self._reaches(subject), defaultdict(set)
        for file, use in self._imports(subject):
            reach, handled = _unguarded(reaches, file, use)
            if reach and ((is_certain := reach.on_start(file, use.place)) or not handled):
                for project in self._owners(use):
                    for module in with_parents(self._module(project, use)):
                        found[Entry(project, module, is_certain, handled)].add(file.site(use))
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
            self._routes[entry.project].add(entry, (), {entry})
        for name in self._in_order():
            if name in self._routes and self._installed[name].is_wheel:
                yield from self._visit(self._installed[name], self._routes[name])

    def _visit(self, file: File, route: Route) -> Iterator[Visit]:
        context, wheel = self._context, self._context.open(file)
        selected = WheelTargets(
            wheel=wheel,
            metadata=context.metadata_of(file),
            targets=(self._target,),
            imported=frozenset().union(*route.imported.values()),
        )
        pins = (
            Requirement(f"{one.name}{one.specifier}")
            for one in self._pinned.values()
            if one.name != file.name
        )
        inner = context.of_dependency(selected, context.scope.deps or pins)
        for program in programs(inner):
            reaches, unprovided = self._reaches(program), []
            for source, use in self._imports(program):
                ways = [] if use.place.within else _ways(route, reaches, source, use)
                owners = self._owners(use) if ways else []
                for project, way in itertools.product(owners, ways):
                    entry = Entry(project, str(use.need), *way)
                    self._routes[project].add(entry, (*route.through, file), route.starts)
                is_needed = any(sure and "ModuleNotFoundError" not in handled for sure, handled in ways)
                if is_needed and not owners and not _leads_to_subject(context, use):
                    unprovided.append((source, use, self._may_be_built(use)))
            yield Visit(
                file=file,
                route=route,
                context=inner,
                program=program,
                reaches=reaches,
                unprovided=unprovided,
                unsupported=list(self._unsupported(program, route, reaches)),
            )
        note_failed_reads(context, inner)

    def _unsupported(
        self, program: Program, route: Route, reaches: Reaches
    ) -> Iterator[tuple[str, MissingFeature, Level]]:
        for file, use in program.uses("import", "feature"):
            if use.place.within or (use.kind == "import" and not python_features.varies(program, use)):
                continue
            missing = python_features.missing(program, self._target, use)
            if not missing or missing.exception not in reaches or program.may_create(use.module):
                continue
            reach = reaches[missing.exception]
            runs = any(reach.on_import(file, use.place, modules) for modules in route.imported.values())
            may_be_installed = missing.exception is ModuleNotFoundError and (
                self._owners(use) or self._may_be_built(use)
            )
            if runs and not may_be_installed:
                yield file.site(use), missing, route.level_at(reach, file, use.place, missing.exception)

    def _owners(self, use: Use) -> list[str]:
        found = providers(self._context).providing(self._pinned.values(), str(use.need), self._target)
        return [one.name for one in found]

    def _may_be_built(self, use: Use) -> str:
        """Name a project without a wheel that may provide the import, if there is one."""
        found = providers(self._context).perhaps_providing(self._pinned.values(), use.module, self._target)
        return found[0].name if found else ""

    def _reaches(self, program: Program) -> Reaches:
        conditions = Conditions(program=program, target=self._target, declared=self._pinned)
        return {exception: Reach(conditions, FailingUse(exception, ANY_TESTS)) for exception in FAILURES}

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


def _unguarded(reaches: Reaches, file: SourceFile, use: Use) -> tuple[Reach | None, Handled]:
    """Find a failure that an import is not guarded against, and those that it is, as an optional one is."""
    if reaches[ModuleNotFoundError].level(file, use.place) > Level.GUARDED:
        return reaches[ModuleNotFoundError], ()
    escaping = [one for one, reach in reaches.items() if reach.level(file, use.place) > Level.GUARDED]
    handled = tuple(sorted(one.__name__ for one in reaches if one not in escaping))
    return reaches[escaping[0]] if escaping else None, handled


def _ways(route: Route, reaches: Reaches, file: SourceFile, use: Use) -> list[tuple[bool, Handled]]:
    """List the ways in which a dependency's import runs: whether for certain, and what is handled then."""
    reach, handled = _unguarded(reaches, file, use)
    certain = [
        (True, tuple(sorted({*handled, *outer})))
        for outer, modules in route.certain.items()
        if reach and reach.on_import(file, use.place, modules)
    ]
    return certain if certain or handled else [(False, route.always_handled)]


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
