"""What a module's top-level code leaves behind, and the state of the code that is being followed."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from compat.analysis.names.values import DELETED, UNKNOWN, Collection, Defined, NameIn, Prefixed, Value
from compat.analysis.source.outline import Definition
from compat.model.targets import Target

ADDS = r"(?:\[[^\n=]+\] *=[^=]|\.(?:append|extend|update|add|setdefault|insert)\(| *[+|]=)"
"""After an expression: something is put into it."""


@dataclass(frozen=True, slots=True)
class Star:
    """Names taken wholesale from another module."""

    module: str
    everything: bool = False
    """Whether they are copied from its dictionary, whatever `__all__` says."""


@dataclass(kw_only=True, eq=False)
class Namespace:
    module: str
    package: str
    is_stub: bool = False
    definitions: Sequence[Definition] = ()
    volatile: frozenset[str] = frozenset()
    """The names that its functions declare global, and so may bind at any time."""
    names: dict[str, Value] = field(default_factory=dict)
    stars: list[Star] = field(default_factory=list)
    stars_before: dict[str, int] = field(default_factory=dict)
    """For a name, how many star imports came before it was bound. A later one may rebind it."""
    computed: set[str] = field(default_factory=set)
    """How the names start that the module computes. With an empty string it may have any name."""
    typed: list[ast.stmt] = field(default_factory=list)
    """What it tells type checkers alone."""
    imported: set[str] = field(default_factory=set)
    """The release's modules that it imports, and the names that it imports from them."""
    patches: dict[str, "Namespace"] = field(default_factory=dict)
    """What it writes into other modules."""
    registered: dict[str, Value] = field(default_factory=dict)
    """What it puts into `sys.modules`."""
    hooked: set[str] = field(default_factory=set)
    """How the names of modules start that it may make importable without a file."""
    raises: bool = False
    """Whether importing it always fails."""
    problem: str = ""
    """Why its file could not be read."""
    followed: set[int] = field(default_factory=set)
    """The identities of its definitions whose calls were followed."""
    finished: bool = False
    for_any_target: bool = True

    def bind(self, key: Value, value: Value = UNKNOWN) -> None:
        """Record `globals()[key] = value`."""
        if isinstance(key, str):
            if isinstance(value, Collection):
                value.home = value.home or (self, key)
                value.escaped |= key in self.volatile
            elif key in self.volatile and value is not DELETED:
                value = UNKNOWN
            self.names[key] = value
            if self.stars:
                self.stars_before[key] = len(self.stars)
        elif isinstance(key, NameIn):
            if key.module != self.module and Star(key.module, True) not in self.stars:
                self.stars.append(Star(key.module, True))
        else:
            self.computed.add(key.prefix if isinstance(key, Prefixed) else "")

    def unread(self, word: str) -> Iterator[str]:
        """The text of each function and class that has the word, and whose calls were not followed."""
        for definition in self.definitions:
            if word in definition.text and id(definition) not in self.followed:
                yield definition.text

    def may_add_to(self, variable: str) -> bool:
        adds = rf"(?<![\w.]){re.escape(variable)}{ADDS}"
        return any(re.search(adds, text) for text in self.unread(variable))

    def part_in(self, module: str) -> "Namespace":
        """Where this module's writes to that one go."""
        if module == self.module:
            return self
        return self.patches.setdefault(module, Namespace(module=module, package=self.package, finished=True))


class Raised(Exception):
    """The code that is being followed is certain to raise an exception of this name."""


class Exhausted(Exception):
    """Following the code takes too many steps."""


@dataclass(kw_only=True, eq=False)
class Frame:
    """The variables of a module or a call."""

    namespace: Namespace
    variables: dict[str, Value]
    outer: "Frame | None" = None
    declared_global: set[str] = field(default_factory=set)
    returned: list[Value] = field(default_factory=list)


class World(Protocol):
    """The release around the code that is being followed."""

    target: Target

    def owns(self, module: str) -> bool: ...

    def has_file(self, module: str) -> bool: ...

    def force(self, value: Value, run: "Execution") -> Value:
        """The value, with a pending attribute looked up."""

    def attribute(self, module: str, name: str, run: "Execution") -> tuple[bool | None, Value]:
        """Whether the module has the name, and its value."""

    def invoke(
        self, function: Defined, arguments: Sequence[Value], keywords: Mapping[str, Value], run: "Execution"
    ) -> Value: ...


@dataclass(kw_only=True, eq=False)
class Execution:
    """One walk through code: the import of a module, or a call of its `__getattr__`."""

    world: World
    namespace: Namespace
    """Where effects on modules are recorded."""
    asked: str | None = None
    """The name that `__getattr__` is asked for."""
    recognised: bool = False
    """Whether a test or a table has singled out that name."""
    thorough: bool = False
    """Whether every call is followed, and not only those that may bind names."""
    doubt: int = 0
    """How many undecided branches enclose the current statement."""
    depth: int = 0
    steps: int = 0

    def meets(self, key: Value) -> None:
        """The key was found in a table, or is equal to a constant."""
        if isinstance(key, str) and re.split(r"\W", key)[-1] == self.asked:
            self.recognised = True

    def step(self) -> None:
        self.steps += 1
        if self.steps > 300_000:
            raise Exhausted

    def force(self, value: Value) -> Value:
        return self.world.force(value, self)

    def fail(self, exception: str) -> Value:
        """An operation cannot succeed. On import that more likely shows a gap in what we know."""
        if self.asked is not None:
            raise Raised(exception)
        return UNKNOWN
