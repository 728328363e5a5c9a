"""Gives the names whose values depend on the target, and tracks which targets the code has yet to tell apart."""

from collections.abc import Callable
from typing import NamedTuple, Self

from compat.analysis.names.values import Collection, External, Value
from compat.model.targets import SYSTEM_NAMES, Platform, Python, Target

_MINORS = range(7, 20)
_MARKERS = {system: Target(Python(_MINORS[0]), Platform.parse(system)).markers() for system in SYSTEM_NAMES}


class TargetFacts(NamedTuple):
    """What module code can learn of a target."""

    minor: int
    system: str

    @classmethod
    def of(cls, target: Target) -> Self:
        return cls(target.python.minor, target.platform.system)

    def __str__(self) -> str:
        return f"{self.minor}-{self.system}"


OnTarget = Callable[[TargetFacts], Value]

_FACTS: dict[str, OnTarget] = {
    "sys.platform": lambda on: _MARKERS[on.system]["sys_platform"],
    "os.name": lambda on: _MARKERS[on.system]["os_name"],
    "sys.version_info": lambda on: Collection.of([3, on.minor, 99]),
    "sys.version_info.major": lambda _: 3,
    "sys.version_info.minor": lambda on: on.minor,
}


def fact(value: Value) -> OnTarget | None:
    """Return what gives the value on each target, if it is a name such as `sys.platform`."""
    return _FACTS.get(value.dotted) if isinstance(value, External) else None


class AlikeTargets:
    """One target, and all those on which the code that was followed so far would have done the same."""

    def __init__(self, target: Target) -> None:
        self._own = TargetFacts.of(target)
        self.members = {
            self._own,
            *(TargetFacts(minor, system) for minor in _MINORS for system in SYSTEM_NAMES),
        }

    def evaluate(self, expression: OnTarget) -> Value:
        """Return the expression's value on the target, and drop the others on which it differs."""
        value = expression(self._own)
        self.members = {other for other in self.members if _is_same(expression(other), value)}
        return value

    def narrow_to(self, targets: set[TargetFacts]) -> bool:
        """Drop the others that are not among these, if the target itself is. Return whether it is."""
        if self._own in targets:
            self.members = self.members & targets
        return self._own in targets


def _is_same(one: Value, other: Value) -> bool:
    if isinstance(one, Collection) and isinstance(other, Collection):
        return one.order is not None and one.order == other.order
    return one == other
