"""Defines the values that guards evaluate to, and the operations on them."""

import builtins
from dataclasses import dataclass
from typing import TypeAlias

from compat.analysis.names.expressions import COMPARISONS
from compat.analysis.usage import guard_kinds, versions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.records import Term

_COMPARISONS = {kind.__name__: function for kind, function in COMPARISONS.items()}
_SAME_VERSION = {"release", "base_version", "public", "version", "split", "partition", "strip"}


@dataclass(frozen=True)
class VersionValue:
    """A version, in whatever form the code holds it."""

    parts: tuple[int, ...]
    is_text: bool = False
    """Whether an index takes a piece of it that is still the version, as after `split("+")`."""


@dataclass(frozen=True)
class NotNone:
    """An object that is not None: a module, a class or a function."""


GuardValue: TypeAlias = (
    bool | int | str | VersionValue | NotNone | GuardKind | tuple["GuardValue", ...] | None
)
"""A `GuardKind` stands for a value that is not known, and says what kind of test it comes from."""


def truth(value: GuardValue) -> bool | GuardKind:
    """Return the value's truth, or its kind of test when the value is not known."""
    return value if isinstance(value, GuardKind) else bool(value)


def undecided_kinds(*values: GuardValue) -> GuardKind:
    """Collect the kinds of test that an undecided operation on these values may be."""
    found = guard_kinds.ORDINARY
    for value in values:
        if isinstance(value, GuardKind):
            found |= value
        elif isinstance(value, VersionValue):
            found |= GuardKind.VERSION
        elif isinstance(value, tuple):
            found |= undecided_kinds(*value)
    return found


def combine(term: Term, values: list[GuardValue]) -> GuardValue:
    """Evaluate a term from the values of its parts."""
    match term.kind, values:
        case "tuple", _:
            return tuple(values)
        case "keyword", [value]:
            return value
        case "not", [value]:
            return found if isinstance(found := truth(value), GuardKind) else not found
        case "and" | "or", _:
            truths = [truth(value) for value in values]
            if any(found is (term.kind == "or") for found in truths):
                return term.kind == "or"
            return (
                undecided_kinds(*values)
                if any(isinstance(found, GuardKind) for found in truths)
                else term.kind == "and"
            )
        case "compare", [left, right]:
            return _compare(left, term.text, right)
        case "attribute", [VersionValue() as version] if term.text in _SAME_VERSION:
            return version
        case "attribute", [VersionValue(parts) | tuple(parts)] if (
            term.text in ("major", "minor") and len(parts) > 1
        ):
            return parts[1 if term.text == "minor" else 0]
        case "item", [VersionValue(is_text=True) as version, 0]:
            return VersionValue(version.parts)
        case "item", [VersionValue(parts) | tuple(parts), int(at)] if at < len(parts):
            return parts[at]
        case "slice", [VersionValue() | tuple() | str() as whole, int() | None as low, int() | None as high]:
            return VersionValue(whole.parts[low:high]) if isinstance(whole, VersionValue) else whole[low:high]
        case "probe", [bool(decided)] if term.text != "try":
            return decided
        case "probe", _:
            return (
                guard_kinds.ALL
                if term.text == "try"
                else undecided_kinds(*values) | guard_kinds.guess([term.text])
            )
    return undecided_kinds(*values) | guard_kinds.guess([term.text])


def _numbers(value: GuardValue) -> tuple[int, ...] | None:
    if isinstance(value, tuple):
        whole = [part for part in value if isinstance(part, int)]
        return tuple(whole) if whole and not any(isinstance(part, GuardKind) for part in value) else None
    return (
        value.parts
        if isinstance(value, VersionValue)
        else versions.numbers(value)
        if isinstance(value, str)
        else None
    )


def _compare(left: GuardValue, operator: str, right: GuardValue) -> GuardValue:
    undecided = undecided_kinds(left, right)
    if isinstance(left, GuardKind) or isinstance(right, GuardKind):
        return undecided | guard_kinds.guess(side for side in (left, right) if isinstance(side, str))
    if operator in ("Is", "IsNot"):
        return (left is right) == (operator == "Is")
    if operator in ("In", "NotIn"):
        if isinstance(left, str) and isinstance(right, str):
            return (left in right) == (operator == "In")
        known = isinstance(right, tuple) and not any(
            isinstance(v, GuardKind | VersionValue) for v in (left, *right)
        )
        return (left in right) == (operator == "In") if known and isinstance(right, tuple) else undecided
    if isinstance(left, VersionValue) or isinstance(right, VersionValue):
        one, other = _numbers(left), _numbers(right)
        return _COMPARISONS[operator](*versions.compare(one, other)) if one and other else undecided
    try:
        return (
            undecided if _is_undecided(left) or _is_undecided(right) else _COMPARISONS[operator](left, right)
        )
    except TypeError:
        return undecided


def _is_undecided(value: GuardValue) -> bool:
    return isinstance(value, GuardKind | NotNone) or (
        isinstance(value, tuple) and any(map(_is_undecided, value))
    )


def call_method(receiver: str | VersionValue, name: str, arguments: list[GuardValue]) -> GuardValue:
    """Evaluate a method of a string or a version. Return None for one that is not modelled."""
    if isinstance(receiver, VersionValue):
        if name == "startswith" and arguments and (start := _numbers(arguments[0])):
            return receiver.parts[: len(start)] == start
        return VersionValue(receiver.parts, is_text=arguments[:1] != ["."]) if name in _SAME_VERSION else None
    if name in ("startswith", "endswith", "lower", "upper") and not any(map(_is_undecided, arguments)):
        try:
            result: str | bool = getattr(receiver, name)(*arguments)
        except TypeError:
            return None
        return result
    return None


def converted(name: str, value: GuardValue) -> GuardValue:
    """Evaluate a conversion such as `int(value)` or `Version(value)`."""
    if name == "bool":
        return truth(value)
    if isinstance(value, str) and name not in ("str", "tuple"):
        found = versions.numbers(value)
        return guard_kinds.ORDINARY if found is None else found[0] if name == "int" else VersionValue(found)
    return (
        value | (guard_kinds.ORDINARY if hasattr(builtins, name) else GuardKind.VERSION)
        if isinstance(value, GuardKind)
        else value
    )
