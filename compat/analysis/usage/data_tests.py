"""Tells tests of the program's own data from tests that may be about what is installed.

The words of a test count only where it starts from a global name. What a parameter is called says nothing.
"""

from collections.abc import Container, Iterator, Sequence

from compat.analysis.stdlib import table
from compat.analysis.usage import guard_kinds
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.records import Term, flattened


def is_data(term: Term) -> bool:
    """Whether it is made of constants, built-ins and variables of unknown class."""
    return not any(
        (part.kind == "name" and not _is_builtin(part))
        or (part.kind == "local" and part.parts)
        or part.kind in ("has", "probe")
        for part in flattened(term)
    )


def _is_builtin(name: Term) -> bool:
    last = name.text.rpartition(".")[2]
    return last != "super" and table.feature("builtins", last) is not None


def is_receiver(term: Term) -> bool:
    return term.kind == "local" and term.text in ("self", "cls")


def takes_data(arguments: Sequence[Term]) -> bool:
    """Whether a call has arguments, and none of them is a string or a global that could name a package."""
    parts = (part for one in arguments for part in flattened(one))
    return bool(arguments) and not any(
        part.kind in ("string", "has") or (part.kind == "name" and not _is_builtin(part)) for part in parts
    )


def may_lack(owner: Term, name: str, defined: Container[str]) -> bool:
    """Whether a release may decide if the object has the attribute. `defined` is as `Scan.defined`."""
    return not is_data(owner) and not (is_receiver(owner) and f".{name}" in defined)


def tries_a_dependency(tried: Sequence[Term], defined: Container[str]) -> bool:
    """Whether a release may decide if these expressions raise."""
    return not tried or any(
        (part.kind == "name" and not _is_builtin(part) and not table.is_module(part.text.partition(".")[0]))
        or (part.kind == "attribute" and may_lack(part.parts[0], part.text, defined))
        or part.kind in ("has", "probe")
        for term in tried
        for part in flattened(term)
    )


def tests_behind(value: Term, guards: Sequence[Term]) -> Iterator[Term]:
    """Yield what may make a flag of an attribute or a result: its value or, for a constant, the guards around it."""
    for term in guards if value.kind == "literal" else [value]:
        if reads_like_a_test(term) or (term is value and any(plain_callees(term))):
            yield term


def plain_callees(term: Term) -> Iterator[str]:
    """Name the global functions that it calls with nothing but constants, as a test of the installation is."""
    for callee, *arguments in (part.parts for part in flattened(term) if part.kind == "call"):
        is_constant = all(part.kind in ("literal", "keyword") for one in arguments for part in flattened(one))
        if callee.kind == "name" and is_constant and (name := callee.text.rpartition(".")[2]).islower():
            yield name


def reads_like_a_test(term: Term) -> bool:
    return any(map(_names_a_test, flattened(term)))


def _names_a_test(part: Term) -> GuardKind | bool:
    if part.kind == "name":
        return guard_kinds.guess([part.text.rpartition(".")[2]])
    return part.kind in ("has", "probe")
