"""How the subject's code gets into an installed project, and which failures are handled on the way."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from compat.analysis.usage.program import SourceFile
from compat.analysis.usage.reach import Level, Reach
from compat.analysis.usage.records import UseContext
from compat.model.files import File

FAILURES = (ModuleNotFoundError, ImportError, AttributeError, TypeError, ValueError)
"""What importing a dependency may raise for a fault that the rules know."""

Handled = tuple[str, ...]
"""The names of the `FAILURES` that are caught, sorted."""


class Entry(NamedTuple):
    """A module of an installed project that the subject imports."""

    project: str
    module: str
    is_certain: bool
    """Whether importing the subject, or starting its command, imports it."""
    handled: Handled = ()

    def __str__(self) -> str:
        return " ".join(map(str, self))


@dataclass(kw_only=True)
class Route:
    """The entries into one project."""

    through: tuple[File, ...] = ()
    """The releases between the subject and it."""
    starts: set[Entry] = field(default_factory=set)
    """The subject's own entries that lead here."""
    imported: defaultdict[Handled, set[str]] = field(default_factory=lambda: defaultdict(set))
    certain: defaultdict[Handled, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, entry: Entry, through: tuple[File, ...], starts: set[Entry]) -> None:
        if not self.imported or (entry.is_certain and not self.certain):
            self.through, self.starts = through, set()
        if self.through == through:
            self.starts |= starts
        self.imported[entry.handled].add(entry.module)
        if entry.is_certain:
            self.certain[entry.handled].add(entry.module)

    @property
    def always_handled(self) -> Handled:
        return tuple(sorted(set.intersection(*map(set, self.imported))))

    def level_of(self, exception: type[Exception]) -> Level:
        """Rate a failure that any import of the project meets."""
        if any(exception.__name__ not in handled for handled in self.certain):
            return Level.CERTAIN
        return Level.NEVER if exception.__name__ in self.always_handled else Level.BRANCH

    def level_at(
        self, reach: Reach, file: SourceFile, place: UseContext, exception: type[Exception]
    ) -> Level:
        """Rate a failure at one place in the project. A handler around an import does not cover later calls."""

        def escapes(entries: dict[Handled, set[str]]) -> list[bool]:
            running = (
                handled for handled, modules in entries.items() if reach.on_import(file, place, modules)
            )
            return [exception.__name__ not in handled for handled in running]

        if any(escapes(self.certain)):
            return Level.CERTAIN
        is_seen = escapes(self.imported) or [bool(place.within) or self.level_of(exception) > Level.NEVER]
        return Level.BRANCH if any(is_seen) else Level.NEVER
