"""Describes the objects of a release that the subject uses.

Descriptions are cached by the wheel's hash, so a second check need not open it.
"""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from compat.analysis.code_version import code_hash
from compat.analysis.interfaces import subclassing
from compat.analysis.interfaces.callees import Callee, callee_of
from compat.analysis.interfaces.model import DATA, Class, Data, Function, Instance, Missing, Object, Outside
from compat.analysis.interfaces.objects import Objects
from compat.analysis.interfaces.signatures import Signature
from compat.analysis.interfaces.subclassing import Contract, Hook
from compat.analysis.names.reader import Reader
from compat.analysis.names.values import Module
from compat.analysis.names.verdicts import ImportPath, State
from compat.analysis.usage.records import AWAITED, CALL, INSTANCE, Arguments
from compat.cache import entries
from compat.model.targets import Target
from compat.util.files import digest

Aspect = Literal["attribute", "call", "contract", "hooks"]


class Question(NamedTuple):
    """What is asked of a release about the object at a path. For `hooks`, the last step is the method."""

    aspect: Aspect
    path: ImportPath

    def __str__(self) -> str:
        return f"{self.aspect} {self.path.module} {' '.join(self.path.attributes)}"


class Description(NamedTuple):
    """What one release has at a path."""

    state: State | Literal["unfollowed"] = "unfollowed"
    """`unfollowed` is for a path that runs through an object of which nothing is known."""
    symbol: str = ""
    """The dotted name of the object, or of the step that is absent or unknown."""
    remaining: int = 0
    """How many steps of the path come after that."""
    receiver: str = ""
    """The name of the class on which that step is taken. Empty for a module."""
    is_proved: bool = False
    """Whether nothing at run time can make an absent name present, or a signature wider."""
    in_stub: bool = False
    is_defined: bool = False
    """Whether a `def` or a `class` defines it."""
    is_gone: bool = False
    """Whether nothing suggests that its owner makes it at run time. A subclass may still have it."""
    reason: str = ""
    signatures: tuple[Signature, ...] = ()
    wrapped: tuple[str, ...] | None = None
    """The keywords that decorators may accept besides. None if the arguments reach the signature unchanged."""
    contract: Contract | None = None
    hooks: tuple[Hook, ...] = ()
    is_on_demand: bool = False
    """Whether it is a value that only a module's `__getattr__` gives, as for a name that is being retired."""


def describe(reader: Reader, target: Target, questions: Collection[Question]) -> dict[Question, Description]:
    """Answer the questions about one wheel."""
    key = digest(
        code_hash("names", "interfaces", "usage"),
        reader.wheel.key,
        target.python.minor,
        target.platform.system,
    )
    stored: dict[str, list[Any]] = entries.load_json("interfaces", key) or {}
    found = {one: _unpacked(stored[text]) for one in questions if (text := str(one)) in stored}
    if missing := sorted(one for one in questions if one not in found):
        objects = Objects(reader.resolver(target))
        for question in missing:
            try:
                found[question] = _describe(objects, question)
            except RecursionError:
                found[question] = Description()
            stored[str(question)] = [] if found[question] == Description() else list(found[question])
        entries.save_json("interfaces", key, stored)
    return found


def _describe(objects: Objects, question: Question) -> Description:
    steps = question.path.attributes[:-1] if question.aspect == "hooks" else question.path.attributes
    found, description = _follow(objects, ImportPath(question.path.module, steps))
    if description.state != "present" or question.aspect == "attribute":
        return description
    if question.aspect == "call":
        callee = callee_of(objects, found)
        if not isinstance(callee, Callee):
            return description
        if callee.in_stub:
            shown = objects.keywords_shown(question.path.module, description.symbol.rpartition(".")[2])
            shown.update(found.syntax.members if isinstance(found, Class) else ())
            callee = callee._replace(signatures=tuple(one.accepting(shown) for one in callee.signatures))
        wrapped = None if callee.wrapping.is_transparent else tuple(sorted(callee.wrapping.words))
        return description._replace(
            signatures=callee.signatures,
            wrapped=wrapped,
            in_stub=callee.in_stub,
            is_proved=description.is_proved and wrapped is None and not callee.in_stub,
        )
    if not isinstance(found, Class):
        return Description()
    if question.aspect == "contract":
        return description._replace(contract=subclassing.contract_of(objects, found))
    method = question.path.attributes[-1]
    hooks = subclassing.hooks_of(objects, found, method)
    is_defined = bool(objects.defining(found, method))
    return description._replace(symbol=f"{description.symbol}.{method}", hooks=hooks, is_defined=is_defined)


def _follow(objects: Objects, path: ImportPath) -> tuple[Object, Description]:
    """Take the steps of a path, up to the first that is missing."""
    found, symbol, receiver, is_exact = objects.start(path.module), path.module, "", True
    remaining, owner = len(path.attributes), found
    for step in path.attributes:
        if isinstance(found, Missing):
            break
        if isinstance(found, Data | Outside) or (isinstance(found, Function) and step not in (CALL, AWAITED)):
            return found, Description()
        owner, found, remaining = found, objects.step(found, step), remaining - 1
        if step not in (CALL, AWAITED, INSTANCE):
            receiver = (
                "" if isinstance(owner, Module) else str(getattr(owner, "cls", owner)).rpartition(".")[2]
            )
            is_exact &= not isinstance(owner, Instance) or owner.is_exact
            symbol = f"{symbol}.{step}"
        if isinstance(found, Instance) and not isinstance(owner, Class) and remaining:
            symbol = str(found.cls)
    symbol = symbol.removesuffix(".__init__")
    if isinstance(found, Missing):
        state: State = "absent" if found.is_absent else "unknown"
        is_proved = found.is_proved and is_exact
        return found, Description(
            state, symbol, remaining, receiver, is_proved, found.in_stub, False, found.is_gone, found.reason
        )
    is_defined = isinstance(found, Function | Class) or found == Data(is_property=True)
    in_stub = isinstance(found, Function | Class) and found.namespace.is_stub
    is_on_demand = (
        found is DATA
        and isinstance(owner, Module)
        and objects.resolver.lookup(owner.name, path.attributes[-1], on_demand=False).state != "present"
    )
    return found, Description(
        "present", symbol, 0, receiver, is_exact, in_stub, is_defined, is_on_demand=is_on_demand
    )


def _unpacked(row: list[Any]) -> Description:
    if not row:
        return Description()
    found = Description._make(_frozen(row))
    return found._replace(
        signatures=tuple(map(Signature._make, found.signatures)),
        contract=found.contract and Contract._make(found.contract),
        hooks=tuple(Hook(caller, Arguments._make(arguments)) for caller, arguments in found.hooks),
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
