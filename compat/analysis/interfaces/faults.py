"""Compares what the subject needs with what a release has."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from compat.analysis.interfaces.demands import Demand, Subclass
from compat.analysis.interfaces.descriptions import Description, Question
from compat.analysis.usage.records import Arguments

FaultKind = Literal[
    "attribute",
    "unlisted",
    "starred",
    "member",
    "keyword",
    "missing",
    "surplus",
    "override",
    "abstract",
    "order",
]


class Fault(NamedTuple):
    """One way in which a demand is not met."""

    kind: FaultKind
    symbol: str
    argument: str = ""
    """The keyword, the parameter, or the number of positional arguments."""
    subclass: str = ""
    is_proved: bool = False

    @property
    def exception(self) -> type[Exception]:
        if self.kind == "starred":
            return NameError
        return AttributeError if self.kind in ("attribute", "unlisted", "member", "order") else TypeError


def questions_of(demand: Demand) -> list[Question]:
    """List what has to be asked of a release to judge the demand."""
    earlier = demand.subclass.earlier if demand.subclass else ()
    return [demand.question, *(Question("contract", path) for path in earlier)]


def faults_of(demand: Demand, answers: Mapping[Question, Description]) -> list[Fault] | None:
    """List the faults of a demand in one release. Return None if that cannot be decided."""
    found = answers[demand.question]
    if found.state != "present":
        is_lacking = found.state == "absent" or found.in_stub
        if not is_lacking or found.remaining >= demand.steps:
            return None
        kind: FaultKind = (
            "member" if found.receiver else "attribute" if found.state == "absent" else "unlisted"
        )
        if demand.is_starred:
            return [Fault("starred", found.symbol)] if kind == "attribute" else None
        return [Fault(kind, found.symbol, is_proved=found.is_proved)]
    if demand.arguments:
        return list(_of_call(demand.arguments, found)) if found.signatures else None
    if demand.subclass and demand.question.aspect == "hooks":
        return list(dict.fromkeys(_of_override(demand.subclass, found)))
    return _of_subclass(demand.subclass, found, answers) if demand.subclass else []


def _of_call(arguments: Arguments, found: Description) -> Iterator[Fault]:
    each = [list(signature.mismatches(arguments)) for signature in found.signatures]
    for kind, argument in each[0]:
        is_wrapped = found.wrapped is not None and (kind != "keyword" or argument in found.wrapped)
        if not is_wrapped and all((kind, argument) in others for others in each):
            yield Fault(kind, found.symbol, argument, is_proved=found.is_proved)


def _of_override(subclass: Subclass, found: Description) -> Iterator[Fault]:
    for caller, arguments in found.hooks:
        # An unknown caller may pass its arguments by name.
        if (
            subclass.signature
            and caller not in subclass.replaces
            and (caller or not subclass.signature.var_keyword)
        ):
            for _, argument in subclass.signature.mismatches(arguments):
                yield Fault("override", found.symbol, argument, subclass.name)


def _of_subclass(
    subclass: Subclass, found: Description, answers: Mapping[Question, Description]
) -> list[Fault] | None:
    earlier = [answers[Question("contract", path)].contract for path in subclass.earlier]
    if not (contract := found.contract) or None in earlier:
        return None
    if not earlier:
        lacking = (name for name in contract.abstract if name not in subclass.defines)
        return [Fault("abstract", f"{found.symbol}.{name}", subclass=subclass.name) for name in lacking]
    if any(one and contract.ancestors[0] in one.ancestors for one in earlier):
        return []
    return [Fault("order", f"{found.symbol}.{name}", subclass=subclass.name) for name in contract.cooperative]


def is_witness(fault: Fault, failing: Description, working: Description, *, is_earlier: bool) -> bool:
    """Whether a release on which a demand is met shows that its fault on another release is real.

    A receiver's class is inferred, and stubs are often incomplete, above all older ones. So a difference counts
    only for the same class, and a stub's silence only where it would not be a mere gap.
    """
    is_sure_to_be_listed = working.is_defined and (is_earlier or not working.in_stub)
    if fault.kind == "member":
        is_same_class = failing.remaining > 0 or working.receiver == failing.receiver
        if failing.in_stub:
            return is_same_class and is_sure_to_be_listed
        return is_same_class and (failing.is_gone or working.is_defined)
    if fault.kind == "unlisted":
        is_public = not any(part.startswith("_") for part in fault.symbol.split("."))
        is_shim = working.is_on_demand and not is_earlier
        return is_public and not is_shim and (failing.is_gone or is_sure_to_be_listed)
    if failing.in_stub and fault.kind in ("missing", "surplus"):  # stubs often leave out a default
        places = {name for one in working.signatures for name in one.positional}
        is_only_named = any(
            places.intersection(one.keywords).difference(one.positional) for one in failing.signatures
        )
        return fault.kind == "surplus" and is_earlier and working.in_stub and not is_only_named
    if failing.in_stub and fault.kind == "keyword" and _is_only_positional(fault.argument, failing, working):
        return False  # native code often takes by name what its stub calls positional
    return working.receiver == failing.receiver


def _is_only_positional(keyword: str, failing: Description, working: Description) -> bool:
    """Whether the parameter's place in the working release is that of a positional-only one in the failing."""
    places = {one.positional.index(keyword) for one in working.signatures if keyword in one.positional}
    return any(
        name not in one.keywords
        for one in failing.signatures
        for at, name in enumerate(one.positional)
        if at in places
    )
