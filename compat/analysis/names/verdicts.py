"""Defines the questions that can be asked about a release's names, and their answers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from compat.analysis.names.values import UNKNOWN, Value

State = Literal["present", "absent", "unknown"]


class ImportPath(NamedTuple):
    """A module that code imports, and the chain of attributes that it then takes from it."""

    module: str
    attributes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.module, *self.attributes))


class Answer(NamedTuple):
    """Whether a release has all parts of a `Need`."""

    state: State
    at: str = ""
    """The part of the path that is absent or unknown."""
    reason: str = ""
    """Why it is unknown."""
    unlisted: bool = False
    """Whether it is unknown although the release has a stub for that place, which leaves the name out."""
    is_module: bool = False
    """Whether `at` is a module."""
    is_outside: bool = False
    """Whether that module is absent and in no regular package, so that another wheel could hold it."""
    not_in_source: bool = False
    """Whether it is unknown although nothing in the module's text could be its definition."""
    among_computed: bool = False
    """Whether it is present in a module that also computes names."""
    is_cut_short: bool = False
    """Whether it is present only up to a class or another object, whose members were not looked up."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    """Whether one module has one name."""

    state: State
    value: Value = UNKNOWN
    reason: str = ""
    unlisted: bool = False
    in_binary: bool = False
    """Whether it is unknown only because of compiled modules."""
    unread: bool = False
    """Whether a stub that could declare it does not parse, so that no other stub's silence means anything."""


ABSENT = Verdict(state="absent")


def present(value: Value = UNKNOWN) -> Verdict:
    return Verdict(state="present", value=value)


def unknown(reason: str, *, unlisted: bool = False) -> Verdict:
    return Verdict(state="unknown", reason=reason, unlisted=unlisted)


def any_of(verdicts: Iterable[Verdict]) -> Verdict:
    """Combine alternatives: the first that is present, or absent when all are, or else unknown."""
    result = ABSENT
    for verdict in verdicts:
        if verdict.state == "present":
            return verdict
        if verdict.state == "unknown" and result is ABSENT:
            result = verdict
        elif verdict.state == "unknown":
            both = result.in_binary and verdict.in_binary
            unread = result.unread or verdict.unread
            result = verdict if verdict.unlisted > result.unlisted else result
            result = replace(result, in_binary=both, unread=unread)
    return result
