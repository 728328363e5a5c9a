"""Defines the objects that a path through a wheel can lead to."""

from dataclasses import dataclass
from typing import TypeAlias

from compat.analysis.interfaces.syntax import ClassSyntax
from compat.analysis.names.values import Module, Namespace
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.parsing import FunctionNode


@dataclass(frozen=True, eq=False)
class Class:
    """A class of the wheel. There is one of these for each class statement."""

    syntax: ClassSyntax
    namespace: Namespace

    @property
    def name(self) -> str:
        return self.syntax.node.name

    def __str__(self) -> str:
        return f"{self.namespace.module}.{self.name}"


@dataclass(frozen=True)
class Instance:
    """An instance of a class of the wheel."""

    cls: Class
    is_exact: bool = False
    """Whether a constructor made it. Otherwise it may be of a subclass."""


@dataclass(frozen=True)
class Super:
    """What `super()` gives in a method of `start`, for an instance of `cls`."""

    cls: Class
    start: Class


@dataclass(frozen=True)
class Function:
    """A function or a method of the wheel."""

    nodes: tuple[FunctionNode, ...]
    """Its definition or, in a stub, its overloads."""
    namespace: Namespace
    owner: Class | None = None
    """The class that defines it."""
    receiver: Class | None = None
    """The class on which it was looked up."""
    is_bound: bool = False
    is_exact: bool = False
    """Whether it is bound to an instance that a constructor made."""


@dataclass(frozen=True)
class Outside:
    """An object of another distribution, or of the standard library."""

    path: ImportPath
    is_partial: bool = False
    """Whether the last step is a member that another base class may supply."""

    def then(self, *steps: str, is_partial: bool = False) -> "Outside":
        return Outside(ImportPath(self.path.module, (*self.path.attributes, *steps)), is_partial)


@dataclass(frozen=True)
class Data:
    """Something that exists, and of which nothing more is known."""

    is_property: bool = False


@dataclass(frozen=True, kw_only=True)
class Missing:
    """A step that a module or a class lacks, or may lack."""

    is_absent: bool = False
    """Whether no definition of it was found. Otherwise it is unknown."""
    is_proved: bool = False
    """Whether nothing else can supply it either."""
    is_gone: bool = False
    """Whether that is proved, or nothing at least suggests that it is made at run time."""
    in_stub: bool = False
    """Whether it is a stub that leaves it out."""
    reason: str = ""


Object: TypeAlias = Module | Class | Instance | Super | Function | Outside | Data | Missing
Base: TypeAlias = Class | Outside | Data
"""An entry of a method resolution order. `Data` stands for a base class that could not be found."""

DATA = Data()


def linearised(lines: list[list[Base]]) -> list[Base]:
    """Merge resolution orders by the C3 rule. Where they conflict, the rest is unknown."""
    merged: list[Base] = []
    while lines := [line for line in lines if line]:
        head = next((line[0] for line in lines if not any(line[0] in other[1:] for other in lines)), None)
        if head is None:
            return [*merged, DATA]
        merged.append(head)
        lines = [line[1:] if line[0] == head else line for line in lines]
    return merged
