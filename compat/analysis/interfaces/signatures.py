"""Binds the arguments of a call to a signature, as Python does."""

import ast
from collections.abc import Iterator, Set
from typing import Literal, NamedTuple, Self

from compat.analysis.usage.records import Arguments


class Mismatch(NamedTuple):
    """One reason why a call raises TypeError."""

    kind: Literal["keyword", "missing", "surplus"]
    argument: str
    """The unknown keyword, the parameter that gets no value or two, or the number of positional arguments."""


class Signature(NamedTuple):
    """The parameters of a function, without their types and defaults."""

    positional: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    """All that can be passed by name."""
    required: tuple[str, ...] = ()
    var_positional: bool = False
    var_keyword: bool = False

    @classmethod
    def of(cls, declared: ast.arguments, *, is_bound: bool) -> Self:
        """Read a definition's parameters. With `is_bound`, the first one is already filled."""
        positional = [parameter.arg for parameter in (*declared.posonlyargs, *declared.args)]
        required = positional[: len(positional) - len(declared.defaults)]
        named = zip(declared.kwonlyargs, declared.kw_defaults, strict=True)
        required += [parameter.arg for parameter, default in named if default is None]
        keywords = [parameter.arg for parameter in (*declared.args, *declared.kwonlyargs)]
        filled = positional[:1] if is_bound else []
        parts = (tuple(n for n in names if n not in filled) for names in (positional, keywords, required))
        return cls(next(parts), next(parts), next(parts), bool(declared.vararg), bool(declared.kwarg))

    def accepting(self, keywords: Set[str]) -> Self:
        """Add keywords that the function is known to take. A parameter that is positional only stays so."""
        return self._replace(
            keywords=(*self.keywords, *sorted(keywords - {*self.keywords, *self.positional}))
        )

    def mismatches(self, arguments: Arguments) -> Iterator[Mismatch]:
        """Yield each reason why a call with these arguments cannot be bound."""
        filled = self.positional[: arguments.positional]
        unknown = [] if self.var_keyword else [k for k in arguments.keywords if k not in self.keywords]
        yield from (Mismatch("keyword", keyword) for keyword in unknown)
        twice = [name for name in filled if name in arguments.keywords and name in self.keywords]
        if arguments.positional > len(filled) and not self.var_positional:
            yield Mismatch("surplus", str(arguments.positional))
        elif twice:
            yield Mismatch("surplus", twice[0])
        if unknown or arguments.more_keywords:  # a renamed parameter is one fault
            return
        for name in self.required:
            may_be_unpacked = arguments.more_positional and name in self.positional
            if name not in (*filled, *arguments.keywords) and not may_be_unpacked:
                yield Mismatch("missing", name)
