"""Interprets operations on strings that are known in whole or in part."""

import re
from collections.abc import Iterable, Sequence

from compat.analysis.names.values import UNKNOWN, Collection, PrefixedString, Value, is_constant

_LONGEST = 100_000
_METHODS = {
    *("startswith", "endswith", "removeprefix", "removesuffix", "strip", "lstrip", "rstrip"),
    *("lower", "upper", "capitalize", "title", "isupper", "islower", "isidentifier"),
    *("split", "rsplit", "splitlines", "partition", "rpartition"),
}


def concatenate(parts: Iterable[Value]) -> Value:
    """Join the parts. From the first unknown part on, only a prefix of the result is known."""
    text = ""
    for part in parts:
        if not is_constant(part) or len(text) > _LONGEST:
            text += part.prefix if isinstance(part, PrefixedString) else ""
            return PrefixedString(text[:200]) if text else UNKNOWN
        text += str(part)
    return text


def fill(template: str, field: str, values: Sequence[Value]) -> Value:
    """Apply `%` or `format`, as far as the template has plain fields."""
    parts: list[Value] = []
    for at, piece in enumerate(template.split(field)):
        plain = re.split(re.escape(field[0]), piece)[0]
        if at > 0:
            parts.append(values[at - 1] if at <= len(values) else UNKNOWN)
        parts += [plain] if plain == piece else [plain, UNKNOWN]
    return concatenate(parts)


def call_method(text: str, method: str, arguments: Sequence[Value]) -> Value:
    """Return the value of a string method's call, or unknown for a method that is not modelled."""
    plain = [item.order if isinstance(item, Collection) else item for item in arguments]
    if method == "format":
        return fill(text, "{}", arguments)
    if method == "join" and plain and isinstance(plain[0], tuple):
        return concatenate([part for item in plain[0] for part in (text, item)][1:])
    short = (
        method == "replace" and len(text) < 1000 and all(isinstance(a, str) and len(a) < 99 for a in plain)
    )
    if not (method in _METHODS or short):
        return UNKNOWN
    try:
        result: str | bool | Sequence[str] = getattr(text, method)(*plain)
    except (TypeError, ValueError, OverflowError):
        return UNKNOWN
    return result if isinstance(result, str | bool) else Collection.of(result)
