"""Defines the values that guards evaluate to, and the operations on them."""

import builtins
import re
from dataclasses import dataclass
from typing import TypeAlias

from compat.analysis.names.expressions import COMPARISONS
from compat.analysis.usage import guard_kinds, versions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.records import Term

_COMPARISONS = {kind.__name__: function for kind, function in COMPARISONS.items()}
_LONGEST_TEXT = 1000
_STRING_METHODS = {
    *(
        "startswith",
        "endswith",
        "lower",
        "upper",
        "strip",
        "lstrip",
        "rstrip",
        "removeprefix",
        "removesuffix",
    ),
    *("split", "rsplit", "partition", "rpartition", "replace", "join", "find", "count", "isdigit"),
}


@dataclass(frozen=True)
class VersionValue:
    """A parsed version, or one whose form is not known. It is compared by its numbers."""

    parts: tuple[int, ...]
    text: str | None = None
    """What `str` makes of it, if that is known."""


class VersionText(str):
    """A version as a string, or a piece of one. Like any string, it has `"1.10" < "1.2"`."""


class ComparableText(VersionText):
    """A string that compares itself as a version, as `torch.__version__` does. Its pieces are plain strings."""


@dataclass(frozen=True)
class NotNone:
    """An object that is not None: a module, a class or a function."""


GuardValue: TypeAlias = (
    bool | int | float | str | VersionValue | NotNone | GuardKind | tuple["GuardValue", ...] | None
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
        elif isinstance(value, VersionValue | VersionText):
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
        case "attribute", [VersionValue(parts, str(text))] if term.text in (
            "version",
            "public",
            "base_version",
        ):
            base = ".".join(map(str, _release(parts, text)))
            return VersionText({"public": text.partition("+")[0], "base_version": base}.get(term.text, text))
        case "attribute", [VersionValue(parts, text)] if term.text == "release":
            return _release(parts, text)
        case "attribute", [VersionValue(parts) | tuple(parts)] if (
            term.text in ("major", "minor") and len(parts) > 1
        ):
            return parts[1 if term.text == "minor" else 0]
        case "item", [str(text), int(at)] if at < len(text):
            return _like(text, text[at])
        case "item", [VersionValue(parts) | tuple(parts), int(at)] if at < len(parts):
            return parts[at]
        case "slice", [VersionValue() | tuple() | str() as whole, int() | None as low, int() | None as high]:
            if isinstance(whole, VersionValue):
                return VersionValue(whole.parts[low:high])
            return _like(whole, whole[low:high]) if isinstance(whole, str) else whole[low:high]
        case "probe", [bool(decided)]:
            return decided
        case "probe", _:
            return undecided_kinds(*values) | guard_kinds.guess([term.text])
    return undecided_kinds(*values) | guard_kinds.of_data([term.text])


def _release(parts: tuple[int, ...], text: str | None) -> tuple[int, ...]:
    """Return a version's numbers as it spells them, without the mark of a pre-release."""
    spelled = text and versions.numbers(re.sub(r"\.?[a-z+].*", "", text))
    return spelled or parts


def _like(origin: GuardValue, text: str) -> str:
    """Keep track of a string that was made from a version."""
    return VersionText(text) if GuardKind.VERSION in undecided_kinds(origin) else text


def _numbers(value: GuardValue) -> tuple[int, ...] | None:
    if isinstance(value, tuple):
        whole = [part for part in as_integers(value) if isinstance(part, int)]
        return tuple(whole) if whole and not any(isinstance(part, GuardKind) for part in value) else None
    if isinstance(value, str):
        return versions.numbers(value.rpartition("!")[2])
    return value.parts if isinstance(value, VersionValue) else None


def as_integers(parts: tuple[GuardValue, ...]) -> tuple[GuardValue, ...]:
    """Convert the pieces of a split version to integers, as `map(int, pieces)` does."""

    def number(part: GuardValue) -> GuardValue:
        is_piece = isinstance(part, VersionText) or (isinstance(part, str) and part.isdecimal())
        return found[0] if is_piece and (found := _numbers(part)) else part

    return tuple(map(number, parts))


def holds_version(value: GuardValue) -> bool:
    """Whether the value is a version: parsed, as a string, or split into strings."""
    pieces = value if isinstance(value, tuple) else (value,)
    return isinstance(value, VersionValue) or (
        bool(pieces) and all(isinstance(p, VersionText) for p in pieces)
    )


def _is_by_numbers(one: GuardValue, other: GuardValue) -> bool:
    """Whether the first makes a comparison one of versions. A string that meets numbers must have been parsed."""
    has_numbers = isinstance(other, tuple) and any(isinstance(part, int) for part in other)
    return isinstance(one, VersionValue | ComparableText) or (holds_version(one) and has_numbers)


def _compare(left: GuardValue, operator: str, right: GuardValue) -> GuardValue:
    undecided = undecided_kinds(left, right)
    if isinstance(left, GuardKind) or isinstance(right, GuardKind):
        if operator[0] in "LG" and any(isinstance(side, tuple) and _numbers(side) for side in (left, right)):
            undecided |= GuardKind.VERSION  # little else is ordered against a tuple of numbers
        return undecided | guard_kinds.of_data(side for side in (left, right) if isinstance(side, str))
    if operator in ("Is", "IsNot"):
        return (left is right) == (operator == "Is")
    if operator in ("In", "NotIn"):
        if isinstance(left, str) and isinstance(right, str):
            return (left in right) == (operator == "In")
        if not isinstance(right, tuple):
            return undecided
        matches = [_compare(left, "Eq", item) for item in right]
        return any(matches) == (operator == "In") if all(isinstance(m, bool) for m in matches) else undecided
    if _is_by_numbers(left, right) or _is_by_numbers(right, left):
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
    """Evaluate a method of a string, or of a version that may be one. Return None for one that is not modelled."""
    if isinstance(receiver, VersionValue):
        return call_method(VersionText(receiver.text), name, arguments) if receiver.text else None
    if name not in _STRING_METHODS or any(map(_is_undecided, arguments)):
        return None
    try:
        result: str | int | list[str] | tuple[str, ...] = getattr(receiver, name)(*arguments)
    except (TypeError, ValueError, OverflowError):
        return None
    origin = (receiver, *arguments)
    if isinstance(result, list | tuple):
        return tuple(_like(origin, piece) for piece in result)
    return _like(origin, result[:_LONGEST_TEXT]) if isinstance(result, str) else result


def converted_version(name: str, version: GuardValue) -> GuardValue:
    """Evaluate a call whose one argument is a version. A function that is not built in is taken to parse it."""
    text = (
        version.text if isinstance(version, VersionValue) else version if isinstance(version, str) else None
    )
    match name:
        case "bool":
            return True
        case "str":
            return VersionText(text) if text else version
        case "float":
            return float(text) if text and re.fullmatch(r"\d+(\.\d*)?", text) else GuardKind.VERSION
        case "len":
            return len(version) if isinstance(version, tuple) else GuardKind.VERSION
        case "tuple" | "list" if isinstance(version, tuple):
            return version
    if isinstance(version, VersionValue):
        return version
    if not (found := _numbers(version)):
        return GuardKind.VERSION
    return found[0] if name == "int" else VersionValue(found, text)


def converted(name: str, value: GuardValue) -> GuardValue:
    """Evaluate a conversion such as `int(value)` or `Version(value)`."""
    if name == "bool":
        return truth(value)
    if isinstance(value, str) and name not in ("str", "tuple"):
        found = versions.numbers(value)
        return (
            guard_kinds.ORDINARY
            if found is None
            else found[0]
            if name == "int"
            else VersionValue(found, value)
        )
    return (
        value | (guard_kinds.ORDINARY if hasattr(builtins, name) else GuardKind.VERSION)
        if isinstance(value, GuardKind)
        else value
    )
