"""Defines the interpreter's abstract values, and the namespaces and frames that hold them.

A value is what is known of an object without running the code that makes it. The types refer to one another,
since a function is a value that holds its frame.
"""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from compat.analysis.source.outline import Definition

MUTATION = r"(?:\[[^\n=]+\] *=[^=]|\.(?:append|extend|update|add|setdefault|insert)\(| *[+|]=)"
"""Matches the source text after an expression that adds something to it."""

_MOST_ITEMS = 50_000
_unparsed = functools.lru_cache(256)(ast.unparse)


@dataclass(frozen=True, eq=False, slots=True)
class Opaque:
    """An object known only by what it was made from: for a call, the callee and then its arguments."""

    parts: tuple["Value", ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Either(Opaque):
    """One of its two parts, by a condition that could not be decided."""


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Deferred(Opaque):
    """An expression without effects that is evaluated when it matters, since that means reading other files."""

    node: ast.expr
    frame: "Frame"
    """With the variables as they were."""


UNKNOWN = Opaque()
FILE = Opaque()
"""The module's `__file__`."""
DELETED = Opaque()
"""Stands for a name that a star import may have bound, and `del` has removed."""


@dataclass(frozen=True, slots=True)
class Module:
    """A module of the release."""

    name: str


@dataclass(frozen=True, slots=True)
class External:
    """An object of the standard library or another distribution, such as `sys.modules`."""

    dotted: str


@dataclass(frozen=True, slots=True)
class Attribute:
    """An attribute whose lookup is deferred until it matters, since that may mean reading another file."""

    owner: "Value"
    name: str


@dataclass(frozen=True, slots=True)
class Globals:
    """A module's dictionary."""

    module: str


@dataclass(frozen=True, slots=True)
class AnyNameIn:
    """Any one of the names that a module has."""

    module: str


@dataclass(frozen=True, slots=True)
class PrefixedString:
    """A string of which only the start is known."""

    prefix: str


@dataclass(frozen=True, slots=True)
class EnumMember:
    """A member of an enumeration."""

    name: str


@dataclass(eq=False, slots=True)
class Collection:
    """A dictionary, or else a list, tuple or set, whose items are the keys of `entries`.

    `entries` has everything that it may hold. `UNKNOWN` among the keys stands for any number of others.
    """

    entries: dict["Value", "Value"] = field(default_factory=dict)
    is_mapping: bool = False
    order: tuple["Value", ...] | None = None
    """The items with their repeats, for as long as they are exactly known."""
    may_lack_entries: bool = False
    """Whether an entry may be missing."""
    escaped: bool = False
    """Whether code that was not followed has had the chance to change it."""
    bound_to: "tuple[Namespace, str] | None" = None
    """The global variable that it was first bound to."""

    @classmethod
    def of(cls, items: Iterable["Value"]) -> "Collection":
        order = tuple(items)
        return cls(dict.fromkeys(order), order=order)

    def add(self, key: "Value", value: "Value" = None) -> None:
        self.order = None
        self.entries[key if len(self.entries) < _MOST_ITEMS else UNKNOWN] = value

    def add_all(self, items: Iterable["Value"]) -> None:
        self.order = None
        self.entries.update(dict.fromkeys(items if len(self.entries) < _MOST_ITEMS else [UNKNOWN]))

    def copy(self) -> "Collection":
        return Collection(
            dict(self.entries), self.is_mapping, self.order, self.may_lack_entries, self.escaped
        )


@dataclass(frozen=True, eq=False, slots=True)
class Defined:
    """A function or a class, with the frame in which it was defined."""

    definition: Definition | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    frame: "Frame"

    @property
    def is_class(self) -> bool:
        found = self.definition
        return found.is_class if isinstance(found, Definition) else isinstance(found, ast.ClassDef)

    @property
    def text(self) -> str:
        found = self.definition
        return found.text if isinstance(found, Definition) else _unparsed(found)

    @property
    def members(self) -> "Collection | None":
        """The members by name, if it is an enumeration."""
        found = self.definition
        node = (
            (found.node if "Enum" in found.text or "Flag" in found.text else None)
            if isinstance(found, Definition)
            else found
        )
        if not isinstance(node, ast.ClassDef) or not any(
            ast.unparse(b).endswith(("Enum", "Flag")) for b in node.bases
        ):
            return None
        stored = (n for part in node.body for n in ast.walk(part) if isinstance(n, ast.Name))
        names = [name.id for name in stored if isinstance(name.ctx, ast.Store)]
        return (
            Collection({name: EnumMember(name) for name in names}, is_mapping=True, may_lack_entries=True)
            if names
            else None
        )


@dataclass(frozen=True, eq=False, slots=True)
class LazyLoaderGetattr:
    """A `__getattr__` made by lazy_loader. It provides the names in these tables, or else those in the stub."""

    tables: tuple["Value", ...] | None


Constant: TypeAlias = str | int | bool | None
Value: TypeAlias = (
    Constant
    | Opaque
    | Module
    | External
    | Attribute
    | Globals
    | AnyNameIn
    | PrefixedString
    | EnumMember
    | Collection
    | Defined
    | LazyLoaderGetattr
)


@dataclass(frozen=True, slots=True)
class StarImport:
    """An import of all names from another module."""

    module: str
    everything: bool = False
    """Whether they are copied from its dictionary, whatever `__all__` says."""


@dataclass(kw_only=True, eq=False)
class Namespace:
    """What a module's top-level code defines, and its effects on other modules."""

    module: str
    package: str
    is_stub: bool = False
    definitions: Sequence[Definition] = ()
    function_globals: frozenset[str] = frozenset()
    """The names that its functions declare global, and so may bind at any time."""
    names: dict[str, Value] = field(default_factory=dict)
    binds_all_once: bool = False
    stars: list[StarImport] = field(default_factory=list)
    stars_before: dict[str, int] = field(default_factory=dict)
    """For a name, how many star imports came before it was bound. A later one may rebind it."""
    computed: set[str] = field(default_factory=set)
    """The prefixes of the names that the module computes. With an empty string it may have any name."""
    type_checking: list[ast.stmt] = field(default_factory=list)
    """Its statements under `if TYPE_CHECKING`."""
    imported: set[str] = field(default_factory=set)
    """The release's modules that it imports, and the names that it imports from them."""
    patches: dict[str, "Namespace"] = field(default_factory=dict)
    """What it writes into other modules."""
    registered: dict[str, Value] = field(default_factory=dict)
    """What it puts into `sys.modules`."""
    hooked_prefixes: set[str] = field(default_factory=set)
    """The prefixes of the modules that it may make importable without a file."""
    raises: bool = False
    """Whether importing it always fails."""
    problem: str = ""
    """Why its file could not be read."""
    followed: set[int] = field(default_factory=set)
    """The identities of its definitions whose calls were followed."""
    finished: bool = False
    for_any_target: bool = True
    _adders: dict[str, set[int]] = field(default_factory=dict)
    """For a global variable, the identities of the definitions that add to it."""

    def bind(self, key: Value, value: Value = UNKNOWN) -> None:
        """Record `globals()[key] = value`."""
        if isinstance(key, str):
            if isinstance(value, Collection):
                value.bound_to = value.bound_to or (self, key)
                value.escaped |= key in self.function_globals
            elif key in self.function_globals and value is not DELETED:
                value = UNKNOWN
            self.names[key] = value
            if self.stars:
                self.stars_before[key] = len(self.stars)
        elif isinstance(key, AnyNameIn):
            if key.module != self.module and StarImport(key.module, True) not in self.stars:
                self.stars.append(StarImport(key.module, True))
        else:
            self.computed.add(key.prefix if isinstance(key, PrefixedString) else "")

    def unfollowed_definitions(self, word: str) -> Iterator[str]:
        """Yield the text of each function and class that has the word, and whose calls were not followed."""
        for definition in self.definitions:
            if word in definition.text and id(definition) not in self.followed:
                yield definition.text

    def may_add_to(self, variable: str) -> bool:
        """Whether code that was not followed may add to the collection in this global variable."""
        if variable not in self._adders:
            adds = rf"(?<![\w.]){re.escape(variable)}{MUTATION}"
            self._adders[variable] = {
                id(one) for one in self.definitions if variable in one.text and re.search(adds, one.text)
            }
        return not self._adders[variable] <= self.followed

    def writes_to(self, module: str) -> "Namespace":
        """Return the namespace that records this module's writes to that module."""
        if module == self.module:
            return self
        return self.patches.setdefault(module, Namespace(module=module, package=self.package, finished=True))


@dataclass(kw_only=True, eq=False)
class Frame:
    """The variables of a module or a call."""

    namespace: Namespace
    variables: dict[str, Value]
    outer: "Frame | None" = None
    declared_global: set[str] = field(default_factory=set)
    returned: list[Value] = field(default_factory=list)


def is_constant(value: Value) -> bool:
    return value is None or isinstance(value, str | int)


def truth(value: Value) -> bool | None:
    """Return the value's truth, or None when it cannot be decided."""
    if is_constant(value):
        return bool(value)
    if isinstance(value, Collection) and not (value.may_lack_entries or value.escaped):
        return bool(value.entries) if value.order is not None or UNKNOWN not in value.entries else None
    return True if isinstance(value, Module | Defined) else None


def either(one: Value, other: Value) -> Value:
    """Return a value that stands for either of the two."""
    if one is other or (type(one) is type(other) and one == other):
        return one
    if isinstance(one, Collection) and isinstance(other, Collection):
        shared = {
            key: either(one.entries[key], other.entries[key]) for key in one.entries.keys() & other.entries
        }
        entries = one.entries | other.entries | shared
        return Collection(
            entries, one.is_mapping, may_lack_entries=True, escaped=one.escaped or other.escaped
        )
    if DELETED in (one, other):
        return other if one is DELETED else one
    return Either((one, other))


def nested_values(value: Value) -> Iterator[Value]:
    """Yield the value and every value inside it, each once."""
    seen, waiting = set(), [value]
    while waiting:
        if id(current := waiting.pop()) not in seen:
            seen.add(id(current))
            yield current
            if isinstance(current, Opaque):
                waiting += current.parts
            elif isinstance(current, Collection):
                waiting += [*current.entries, *current.entries.values()]
