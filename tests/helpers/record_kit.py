"""Makes up records from their types, so that a new field or value is covered as soon as it is declared."""

import types
import typing
from datetime import UTC, datetime

from pydantic import BaseModel

HOSTILE = [
    "",
    "plain",
    "::error::x",
    "a|b `c` ``` <img src=x> </details> </script> [l](u) @someone #12 **b** [bold] [/x] 100% {{ x }}",
    "\x1b[2J\x00\x02\x03\uffff\r\n::error::x ##[group] \u2028 ]]> &amp;",
    "../../outside C:\\x\\y.py:3: é 名 🙂",
    "x" * 3000,
]


def invent(kind, rng, /, **given):
    """A value of the type. For a record, `given` fixes the fields that have to agree with something else."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return rng.choice(arguments)
    if origin is typing.Annotated:
        return invent(arguments[0], rng)
    if origin in (typing.Union, types.UnionType):
        return invent(rng.choice(arguments), rng)
    if origin is tuple and arguments[-1] is not ...:
        return tuple(invent(one, rng) for one in arguments)
    if origin in (tuple, list, frozenset):
        return origin(invent(arguments[0], rng) for _ in range(rng.randrange(3)))
    if origin is dict:
        return {invent(arguments[0], rng): invent(arguments[1], rng) for _ in range(rng.randrange(3))}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {n: invent(f.annotation, rng) for n, f in kind.model_fields.items() if n not in given}
        return kind(**fields, **given)
    return {
        str: lambda: rng.choice(HOSTILE),
        bool: lambda: rng.random() < 0.3,
        int: lambda: rng.randrange(1, 4),
        float: lambda: rng.choice([0.0, 0.001, 7200.0]),
        datetime: lambda: datetime(2026, 1, rng.randrange(1, 28), tzinfo=UTC),
        type(None): lambda: None,
    }[kind]()
