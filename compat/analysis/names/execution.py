"""Holds the state of the interpreter while it follows code, and what it may ask about other modules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from compat.analysis.names.targets import AlikeTargets, OnTarget
from compat.analysis.names.values import UNKNOWN, Defined, Namespace, Value


class Raised(Exception):
    """The code that is being followed is certain to raise an exception of this name."""


class StepLimitExceeded(Exception):
    """Following the code takes too many steps."""


class ImportSystem(Protocol):
    """Gives the code that is being followed access to the release's other modules. `Resolver` implements it."""

    targets: AlikeTargets

    def owns(self, module: str) -> bool: ...

    def has_file(self, module: str) -> bool: ...

    def resolve(self, value: Value, run: "Execution") -> Value:
        """Return the value, with a deferred attribute looked up."""

    def attribute(self, module: str, name: str, run: "Execution") -> tuple[bool | None, Value]:
        """Return whether the module has the name (None if unknown), and its value."""

    def invoke(
        self, function: Defined, arguments: Sequence[Value], keywords: Mapping[str, Value], run: "Execution"
    ) -> Value: ...


@dataclass(kw_only=True, eq=False)
class Execution:
    """The state of one run of the interpreter: the import of a module, or a call of its `__getattr__`."""

    import_system: ImportSystem
    namespace: Namespace
    """Where effects on modules are recorded."""
    asked: str | None = None
    """The name that `__getattr__` is asked for."""
    recognised: bool = False
    """Whether a test or a table has matched that name."""
    follows_all_calls: bool = False
    """Whether every call is followed, and not only those that may bind names."""
    undecided_branches: int = 0
    """How many undecided branches enclose the current statement."""
    depth: int = 0
    steps: int = 0

    def note_match(self, key: Value) -> None:
        """Note that the key was found in a table or equals a constant, in case it is the name asked for."""
        if isinstance(key, str) and re.split(r"\W", key)[-1] == self.asked:
            self.recognised = True

    def step(self) -> None:
        """Count one step. Raises `StepLimitExceeded` when there have been too many."""
        self.steps += 1
        if self.steps > 300_000:
            raise StepLimitExceeded

    def resolve(self, value: Value) -> Value:
        return self.import_system.resolve(value, self)

    def on_target(self, expression: OnTarget) -> Value:
        """Return the value of an expression that depends on the target, and note that the namespace does too."""
        self.namespace.for_any_target = False
        return self.import_system.targets.evaluate(expression)

    def fail(self, exception: str) -> Value:
        """Handle an operation that cannot succeed.

        Inside `__getattr__` it raises. On import it gives an unknown value, since a gap in the analysis is more likely.
        """
        if self.asked is not None:
            raise Raised(exception)
        return UNKNOWN
