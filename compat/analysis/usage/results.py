"""The values that guards work with, and the operations on them."""

import builtins
from dataclasses import dataclass
from typing import TypeAlias

from compat.analysis.names.expressions import COMPARISONS
from compat.analysis.usage import topics, versions
from compat.analysis.usage.records import Term
from compat.analysis.usage.topics import Topic

_COMPARISONS = {kind.__name__: function for kind, function in COMPARISONS.items()}
_SAME_VERSION = {"release", "base_version", "public", "version", "split", "partition", "strip"}


@dataclass(frozen=True)
class Numbers:
    """A version, in whatever form the code holds it."""

    parts: tuple[int, ...]
    is_text: bool = False
    """Whether an index takes a piece of it that is still the version, as after `split("+")`."""


@dataclass(frozen=True)
class Something:
    """An object that is not None: a module, a class or a function."""


Result: TypeAlias = bool | int | str | Numbers | Something | Topic | tuple["Result", ...] | None
"""A topic stands for a value that is not known."""


def truth(value: Result) -> bool | Topic:
    return value if isinstance(value, Topic) else bool(value)


def doubt_in(*values: Result) -> Topic:
    found = topics.ORDINARY
    for value in values:
        if isinstance(value, Topic):
            found |= value
        elif isinstance(value, Numbers):
            found |= Topic.VERSION
        elif isinstance(value, tuple):
            found |= doubt_in(*value)
    return found


def combine(term: Term, values: list[Result]) -> Result:
    match term.kind, values:
        case "tuple", _:
            return tuple(values)
        case "keyword", [value]:
            return value
        case "not", [value]:
            return found if isinstance(found := truth(value), Topic) else not found
        case "and" | "or", _:
            truths = [truth(value) for value in values]
            if any(found is (term.kind == "or") for found in truths):
                return term.kind == "or"
            return (
                doubt_in(*values) if any(isinstance(found, Topic) for found in truths) else term.kind == "and"
            )
        case "compare", [left, right]:
            return _compare(left, term.text, right)
        case "attribute", [Numbers() as version] if term.text in _SAME_VERSION:
            return version
        case "attribute", [Numbers(parts) | tuple(parts)] if (
            term.text in ("major", "minor") and len(parts) > 1
        ):
            return parts[term.text == "minor"]
        case "item", [Numbers(is_text=True) as version, 0]:
            return Numbers(version.parts)
        case "item", [Numbers(parts) | tuple(parts), int(at)] if at < len(parts):
            return parts[at]
        case "slice", [Numbers() | tuple() | str() as whole, int() | None as low, int() | None as high]:
            return Numbers(whole.parts[low:high]) if isinstance(whole, Numbers) else whole[low:high]
        case "probe", [bool(decided)] if term.text != "try":
            return decided
        case "probe", _:
            return topics.EVERY if term.text == "try" else doubt_in(*values) | topics.of([term.text])
    return doubt_in(*values) | topics.of([term.text])


def _numbers(value: Result) -> tuple[int, ...] | None:
    if isinstance(value, tuple):
        whole = [part for part in value if isinstance(part, int)]
        return tuple(whole) if whole and not any(isinstance(part, Topic) for part in value) else None
    return (
        value.parts
        if isinstance(value, Numbers)
        else versions.numbers(value)
        if isinstance(value, str)
        else None
    )


def _compare(left: Result, operator: str, right: Result) -> Result:
    doubt = doubt_in(left, right)
    if isinstance(left, Topic) or isinstance(right, Topic):
        return doubt | topics.of(side for side in (left, right) if isinstance(side, str))
    if operator in ("Is", "IsNot"):
        return (left is right) == (operator == "Is")
    if operator in ("In", "NotIn"):
        if isinstance(left, str) and isinstance(right, str):
            return (left in right) == (operator == "In")
        known = isinstance(right, tuple) and not any(isinstance(v, Topic | Numbers) for v in (left, *right))
        return (left in right) == (operator == "In") if known and isinstance(right, tuple) else doubt
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        one, other = _numbers(left), _numbers(right)
        return _COMPARISONS[operator](*versions.compare(one, other)) if one and other else doubt
    try:
        return doubt if _has_doubt(left) or _has_doubt(right) else _COMPARISONS[operator](left, right)
    except TypeError:
        return doubt


def _has_doubt(value: Result) -> bool:
    return isinstance(value, Topic | Something) or (isinstance(value, tuple) and any(map(_has_doubt, value)))


def call_method(receiver: str | Numbers, name: str, arguments: list[Result]) -> Result:
    if isinstance(receiver, Numbers):
        if name == "startswith" and arguments and (start := _numbers(arguments[0])):
            return receiver.parts[: len(start)] == start
        return Numbers(receiver.parts, is_text=arguments[:1] != ["."]) if name in _SAME_VERSION else None
    if name in ("startswith", "endswith", "lower", "upper") and not any(map(_has_doubt, arguments)):
        try:
            result: str | bool = getattr(receiver, name)(*arguments)
        except TypeError:
            return None
        return result
    return None


def converted(name: str, value: Result) -> Result:
    if name == "bool":
        return truth(value)
    if isinstance(value, str) and name not in ("str", "tuple"):
        found = versions.numbers(value)
        return topics.ORDINARY if found is None else found[0] if name == "int" else Numbers(found)
    return (
        value | (topics.ORDINARY if hasattr(builtins, name) else Topic.VERSION)
        if isinstance(value, Topic)
        else value
    )
