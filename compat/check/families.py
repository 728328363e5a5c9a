"""Lists the families of rules, and the functions that run each. Importing it imports every rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from compat.check import registry
from compat.check.context import CheckContext
from compat.check.registry import Rule
from compat.check.rules import python
from compat.check.rules.abi import numpy
from compat.check.rules.abi import rules as abi
from compat.check.rules.api import rules as api
from compat.check.rules.classifier import rules as classifier
from compat.check.rules.contents import (
    data_files,
    entry_points,
    left_out,
    own_modules,
    package,
    record,
    strays,
    undeclared,
)
from compat.check.rules.imports import rules as imports
from compat.check.rules.indirect import rules as indirect
from compat.check.rules.platform import rules as platform
from compat.evidence.findings import Finding

CheckFunction = Callable[[CheckContext], Iterable[Finding]]


@dataclass(frozen=True, kw_only=True)
class RuleFamily:
    """How the engine runs the rules whose ids share a prefix."""

    checks: tuple[CheckFunction, ...]
    """A failed read ends one of these, and the next still runs."""
    reads_code: bool = True
    """Whether it needs a wheel that installs on the targets. Otherwise metadata is enough."""
    not_read: Rule | None = None
    """For a family that reads each release of a dependency: the rule that reports those which it could not."""


FAMILY_TABLE: dict[str, RuleFamily] = {
    "classifier": RuleFamily(checks=(classifier.check,), reads_code=False),
    "import": RuleFamily(checks=(imports.check,), not_read=registry.IMPORT_NOT_READ),
    "api": RuleFamily(checks=(api.check,), not_read=registry.API_NOT_READ),
    "indirect": RuleFamily(checks=(indirect.check,)),
    "abi": RuleFamily(checks=(abi.check, numpy.check), not_read=registry.ABI_NOT_READ),
    "platform": RuleFamily(checks=(platform.check,)),
    "python": RuleFamily(checks=(python.check,)),
    "contents": RuleFamily(
        checks=(
            package.check,
            undeclared.check,
            own_modules.check,
            entry_points.check,
            data_files.check,
            left_out.check,
            record.check,
            strays.check,
        )
    ),
}
