"""What is known of an object without running the code that makes it."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from compat.analysis.source.outline import Definition

if TYPE_CHECKING:
    from compat.analysis.names.namespace import Frame, Namespace

_MOST_ITEMS = 50_000


@dataclass(frozen=True, eq=False, slots=True)
class Opaque:
    """An object of which only the ingredients are known: for a call, the callee and then its arguments."""

    parts: tuple["Value", ...] = ()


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
class Outside:
    """Something of the standard library or another distribution, such as `sys.modules`."""

    dotted: str


@dataclass(frozen=True, slots=True)
class Attribute:
    """An attribute that is not looked up before it matters, since that may mean reading another file."""

    owner: "Value"
    name: str


@dataclass(frozen=True, slots=True)
class Globals:
    """A module's dictionary."""

    module: str


@dataclass(frozen=True, slots=True)
class NameIn:
    """Any one of the names that a module has."""

    module: str


@dataclass(frozen=True, slots=True)
class Prefixed:
    """A string of which only the start is known."""

    prefix: str


@dataclass(frozen=True, slots=True)
class MemberOf:
    """Of an enumeration."""

    name: str


@dataclass(eq=False, slots=True)
class Collection:
    """A list, tuple or set, whose values are all None, or a dictionary.

    It holds all that it may hold. `UNKNOWN` among its keys stands for any number of others.
    """

    entries: dict["Value", "Value"] = field(default_factory=dict)
    is_mapping: bool = False
    order: tuple["Value", ...] | None = None
    """The items with their repeats, for as long as they are exactly known."""
    loose: bool = False
    """Whether an entry may be missing."""
    escaped: bool = False
    """Whether code that was not read has had the chance to change it."""
    home: "tuple[Namespace, str] | None" = None
    """The global variable that it was first bound to."""

    @classmethod
    def of(cls, items: Iterable["Value"]) -> "Collection":
        order = tuple(items)
        return cls(dict.fromkeys(order), order=order)

    def add(self, key: "Value", value: "Value" = None) -> None:
        self.order = None
        self.entries[key if len(self.entries) < _MOST_ITEMS else UNKNOWN] = value

    def copy(self) -> "Collection":
        return Collection(dict(self.entries), self.is_mapping, self.order, self.loose, self.escaped)


@dataclass(frozen=True, eq=False, slots=True)
class Defined:
    """A function or a class."""

    definition: Definition | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    frame: "Frame"

    @property
    def is_class(self) -> bool:
        found = self.definition
        return found.is_class if isinstance(found, Definition) else isinstance(found, ast.ClassDef)

    @property
    def text(self) -> str:
        found = self.definition
        return found.text if isinstance(found, Definition) else ast.unparse(found)

    @property
    def members(self) -> "Collection | None":
        """By name, if it is an enumeration."""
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
            Collection({name: MemberOf(name) for name in names}, is_mapping=True, loose=True)
            if names
            else None
        )


@dataclass(frozen=True, eq=False, slots=True)
class Listing:
    """A `__getattr__` that lazy_loader made: it gives the names in these tables, or else those in the stub."""

    tables: tuple["Value", ...] | None


Constant: TypeAlias = str | int | bool | None
Value: TypeAlias = (
    Constant
    | Opaque
    | Module
    | Outside
    | Attribute
    | Globals
    | NameIn
    | Prefixed
    | MemberOf
    | Collection
    | Defined
    | Listing
)


def is_constant(value: Value) -> bool:
    return value is None or isinstance(value, str | int)


def truth(value: Value) -> bool | None:
    """None when it cannot be told."""
    if is_constant(value):
        return bool(value)
    if isinstance(value, Collection) and not (value.loose or value.escaped):
        return bool(value.entries) if value.order is not None or UNKNOWN not in value.entries else None
    return True if isinstance(value, Module | Defined) else None


def either(one: Value, other: Value) -> Value:
    """A value that covers both."""
    if one is other or (type(one) is type(other) and one == other):
        return one
    if isinstance(one, Collection) and isinstance(other, Collection):
        shared = {
            key: either(one.entries[key], other.entries[key]) for key in one.entries.keys() & other.entries
        }
        entries = one.entries | other.entries | shared
        return Collection(entries, one.is_mapping, loose=True, escaped=one.escaped or other.escaped)
    if DELETED in (one, other):
        return other if one is DELETED else one
    return Opaque((one, other))


def ingredients(value: Value) -> Iterator[Value]:
    """The value and all that is in it, each once."""
    seen, waiting = set(), [value]
    while waiting:
        if id(current := waiting.pop()) not in seen:
            seen.add(id(current))
            yield current
            if isinstance(current, Opaque):
                waiting += current.parts
            elif isinstance(current, Collection):
                waiting += [*current.entries, *current.entries.values()]
