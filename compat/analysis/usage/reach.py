"""Works out how surely a failing use is reached, from its own guards and those of the code that leads to it."""

import enum
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from compat.analysis.source.layout import with_parents
from compat.analysis.usage import guard_kinds
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.expressions import is_private
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.program import SourceFile
from compat.analysis.usage.records import Term, UseContext, failed_imports, simplified

_DEEPEST_CALLER = 4
_ONE_CLASS = re.compile(r"_?[A-Z]\w*[a-z]\w*(?<!Errors)(?<!Exceptions)")
"""A name in a handler that is no variable or tuple, which could hold any exception."""
_SPECIFIC = {
    GuardKind.PYTHON: re.compile(r"_?(?:\w*_)?(?:py|python)_?\d+\w*"),
    GuardKind.SYSTEM: re.compile(r"(?:\w*_)?(?:win\w*|\w*(?:linux|darwin|mac|osx|posix|unix|bsd)\w*)"),
}


class Level(enum.IntEnum):
    """How surely a use runs and fails."""

    NEVER = 0
    """The code is not reached, or the failure is handled."""
    GUARDED = 1
    """A test that cannot be evaluated may keep it from running, or it is no part of the library."""
    BRANCH = 2
    """It runs when the program's data take it there."""
    CERTAIN = 3
    """It runs whenever its module is imported or its function called."""


@dataclass(frozen=True)
class FailingUse:
    """How a use fails, which decides what counts as a guard against it."""

    exception: type[Exception]
    excused_by: GuardKind
    """What a test has to be about to be taken for a guard against it."""
    is_own_file: bool = False
    """Whether the wheel lacks a file of its own, which a test for another distribution's module does not excuse."""
    lacking: frozenset[str] = frozenset()
    """Modules that a plain install is known to lack. What falls back on their import is certain to run."""

    @classmethod
    def of_own_file(cls, exception: type[Exception], lacking: frozenset[str] = frozenset()) -> Self:
        return cls(exception, ANY_TESTS & ~GuardKind.VERSION, is_own_file=True, lacking=lacking)


class Reach:
    """Rates the uses in a program on one target, for one kind of failure."""

    def __init__(self, conditions: Conditions, failure: FailingUse) -> None:
        self._conditions = conditions
        self._program = conditions.program
        self._failure = failure
        self._modules: dict[str, Level] = {}
        self._edges: dict[str, tuple[set[str], set[str]]] = {}
        self._callers: dict[tuple[str, SourceFile | None], Level] = {}
        self._started: dict[frozenset[str], set[str]] = {}

    def level(self, file: SourceFile, place: UseContext) -> Level:
        """Rate a use by its own guards, and by those on the way to its module and its function."""
        own = self.of_guards(place.guards)
        if own is Level.NEVER:
            return own
        is_explained = any(guard.kind == "explained" for guard in place.guards)
        if is_explained and self.on_import(file, place, self._first_modules):
            return Level.CERTAIN
        return min(own, self._of_module(file.module), self._of_functions(file, place.within, 0))

    def on_import(self, file: SourceFile, place: UseContext, entries: Iterable[str]) -> bool:
        """Whether importing one of these modules is certain to run the code."""
        return self._runs_with_module(file, place) and file.module in self._loaded(frozenset(entries))

    def on_start(self, file: SourceFile, place: UseContext) -> bool:
        """Whether importing the package, or starting one of its commands, is certain to run the code."""
        return self._runs_with_command(file, place) or self.on_import(file, place, self._first_modules)

    def is_always_handled(self, place: UseContext) -> bool:
        """Whether it is in a private function of which the library handles each call's failure."""
        name = place.within[0] if place.within else ""
        calls = self._program.mentions.get(name, ()) if name.startswith("_") else ()
        return bool(calls) and all(self.of_guards(at.guards) is Level.NEVER for _, at in calls)

    def _runs_with_command(self, file: SourceFile, place: UseContext) -> bool:
        callers = (
            self._certain_callers(file, place, Level.GUARDED) if file.module in self._program.scripts else ()
        )
        return any((file.module, ".".join(within)) in self._program.commands for within in callers)

    def _certain_callers(self, file: SourceFile, place: UseContext, explained: Level) -> set[tuple[str, ...]]:
        """List the file's functions that cannot run without the code. The empty tuple stands for its top level."""
        found, waiting = set(), [place]
        while waiting:
            guards, within = waiting.pop()
            if within not in found and self.of_guards(guards, explained=explained) is Level.CERTAIN:
                found.add(within)
                waiting += file.scan.calls.get(within[0], ()) if len(within) == 1 else ()
        return found

    @functools.cached_property
    def _first_modules(self) -> frozenset[str]:
        program = self._program
        files = (program.files[module] for module in program.started if module in program.files)
        imported = (
            modules
            for file in files
            for at, modules in program.imports_of(file)
            if self._runs_with_command(file, at)
        )
        return frozenset(program.imported_first).union(program.started, *imported)

    def of_guards(self, guards: tuple[Term, ...], *, explained: Level = Level.GUARDED) -> Level:
        """Rate a use by its own guards alone. `explained` is the level under a handler that raises its own error."""
        level = Level.CERTAIN
        for guard in simplified(guards):
            if guard.kind in ("caught", "explained"):
                caught = self._caught(guard.text.split())
                level = min(level, max(caught, explained) if guard.kind == "explained" else caught)
            elif (holds := self._conditions.holds(guard)) is False:
                return Level.NEVER
            elif isinstance(holds, GuardKind) and not self.failed_import([guard]):
                is_excuse = holds & self._failure.excused_by and not self._is_beside_the_point(guard)
                level = min(level, Level.GUARDED if is_excuse else Level.BRANCH)
        return level

    def failed_import(self, guards: Iterable[Term]) -> str | None:
        """Find the missing module that makes the code under these guards run, as a fallback."""
        needs = failed_imports(guards) if self._failure.lacking else ()
        names = (name for need in needs for name in with_parents(str(need)))
        return next((name for name in names if name in self._failure.lacking), None)

    def _is_beside_the_point(self, guard: Term) -> bool:
        if not self._failure.is_own_file or guard.kind != "has":
            return False
        return self._program.is_foreign(guard.text.partition(":")[0])

    def _caught(self, names: list[str]) -> Level:
        covering = {kind.__name__ for kind in self._failure.exception.__mro__}
        covering |= {"IOError", "EnvironmentError"} if "OSError" in covering else set()
        if not covering.isdisjoint(names):
            return Level.NEVER
        return Level.CERTAIN if all(map(_ONE_CLASS.fullmatch, names)) else Level.GUARDED

    def _runs_with_module(self, file: SourceFile, place: UseContext) -> bool:
        return () in self._certain_callers(file, place, Level.CERTAIN)

    def _loaded(self, entries: frozenset[str]) -> set[str]:
        if entries not in self._started:
            program = self._program
            first = (
                one.rpartition(".")[0] if program.is_dependency and program.is_shadowed(one) else one
                for one in entries
            )
            waiting = [name for entry in first for name in with_parents(entry) if name in program.files]
            found = self._started[entries] = set(waiting)
            while waiting:
                file = program.files[waiting.pop()]
                for place, modules in program.imports_of(file):
                    if not found.issuperset(modules) and self._runs_with_module(file, place):
                        waiting += set(modules) - found
                        found.update(modules)
        return self._started[entries]

    def _of_module(self, module: str) -> Level:
        """Rate a module. Anyone may import it, but it is guarded if the package imports it only under guards."""
        if module not in self._modules:
            self._modules[module] = Level.GUARDED
            if not self._program.is_auxiliary(module) and self._is_reachable(module):
                self._modules[module] = Level.CERTAIN
        return self._modules[module]

    def _is_reachable(self, module: str) -> bool:
        program = self._program
        seen, waiting, guarding, is_stranded = {module}, [module], set[str](), False
        while waiting:
            current = waiting.pop()
            if (
                current in program.entries
                or current in program.started
                or self._modules.get(current) is Level.CERTAIN
            ):
                return True
            passing, barred = self._importers(current)
            if not passing and not barred:  # it is as reachable as its package
                parent = current.rpartition(".")[0]
                if self.is_for_some_targets(current) or program.is_auxiliary(parent):
                    is_stranded = True
                elif parent in program.files:
                    passing = {parent}
                else:
                    return True
            guarding |= barred
            waiting += passing - seen
            seen |= passing
        return not is_stranded and guarding <= seen  # modules that only import one another

    def _importers(self, module: str) -> tuple[set[str], set[str]]:
        """Find the library's modules that may import this one, and those that import it under a guard."""
        if module not in self._edges:
            edges = [
                (file.module, self._passes(file, place))
                for file, place in self._program.library_importers(module)
            ]
            self._edges[module] = (
                {name for name, passes in edges if passes},
                {name for name, passes in edges if not passes},
            )
        return self._edges[module]

    def _passes(self, file: SourceFile, place: UseContext) -> bool:
        """Whether the code is unguarded. A command whose handler gives up has failed."""
        explained = Level.CERTAIN if file.module in self._program.started else Level.GUARDED
        return not place.guards or self.of_guards(place.guards, explained=explained) >= Level.BRANCH

    def is_for_some_targets(self, module: str) -> bool:
        """Whether nothing imports the module, and its name is that of a system or a Python."""
        patterns = (pattern for topic, pattern in _SPECIFIC.items() if topic & self._failure.excused_by)
        is_named = any(pattern.fullmatch(module.rpartition(".")[2]) for pattern in patterns)
        return is_named and not self._program.library_importers(module)

    def _of_functions(self, file: SourceFile, within: tuple[str, ...], depth: int) -> Level:
        """Rate the enclosing functions and classes. One that the package uses only under guards is guarded."""
        # The second name may be a public method's, which anyone can call. Those after it are local.
        names = [(name, at) for at, name in enumerate(within) if name and (at != 1 or is_private(name))]
        return min(
            (self._of_callers(name, None if at else file, depth) for name, at in names), default=Level.CERTAIN
        )

    def _of_callers(self, name: str, home: SourceFile | None, depth: int) -> Level:
        """`home` is the file that defines the name at its top, if it is such a name."""
        mentions = self._program.mentions.get(name)
        if (
            not mentions
            or depth > _DEEPEST_CALLER
            or any(name == called for _, called in self._program.commands)
        ):
            return Level.CERTAIN
        if (name, home) not in self._callers:
            self._callers[name, home] = Level.GUARDED
            outside = [
                (file, place)
                for file, place in mentions
                if name not in place.within
                and not (home and file is not home and name in file.scan.functions)
            ]
            if not outside or any(
                self._passes(file, place)
                and self._of_module(file.module) is Level.CERTAIN
                and self._of_functions(file, place.within, depth + 1) is Level.CERTAIN
                for file, place in outside
            ):
                self._callers[name, home] = Level.CERTAIN
        return self._callers[name, home]


PYTHON_TESTS = GuardKind.PYTHON
DEPENDENCY_TESTS = GuardKind.VERSION | GuardKind.PRESENCE
ANY_TESTS = guard_kinds.ALL
