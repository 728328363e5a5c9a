"""How a project runs its tests: the commands, what they need, and where each was learnt."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

ROOT = "{root}"
SITE_PACKAGES = "{site-packages}"
UNKNOWN = "{unknown}"
"""Stands in a word for a part that is only known when the project's own tool runs."""

Runner = Literal["pytest", "unittest", "run"]


def is_unknown(word: str) -> bool:
    """Whether a word still holds a placeholder."""
    return bool(re.search(r"\{[\w\[:-][^{}\"']*\}", word))


class Need(NamedTuple):
    """Something to install, under the key of matrix.yaml that takes it."""

    key: Literal["extras", "groups", "install", "constraints"]
    value: str


Needs = dict[Need, str]
"""Each need, with where it came from."""


@dataclass(frozen=True, kw_only=True)
class SuiteCommand:
    """A command that runs tests, in the terms of a suite."""

    runner: Runner
    paths: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    cwd: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    origin: str

    def __str__(self) -> str:
        """The command as one would type it."""
        start = {"pytest": ("pytest",), "unittest": ("python", "-m", "unittest"), "run": ()}[self.runner]
        return shlex.join((*start, *self.paths, *self.arguments))

    def is_like(self, other: "SuiteCommand") -> bool:
        """Whether it runs the same tests, with no variable that the other lacks or sets otherwise."""
        return self.selection == other.selection and not self.settings_beyond(other)

    def settings_beyond(self, other: "SuiteCommand") -> list[str]:
        """List its variables, as `NAME=value`, that the other does not set to the same value."""
        return [f"{k}={v}" for k, v in self.variables.items() if other.variables.get(k) != v]

    @property
    def selection(self) -> tuple[object, ...]:
        """What decides which tests it runs, leaving aside how it reports on them."""
        if self.runner != "pytest":
            return (
                self.runner,
                self.cwd,
                tuple(word for word in self.arguments if not re.fullmatch(r"-[vqb]+", word)),
            )
        selecting = re.compile(r"-[km].*|--(doctest-(modules|glob)|ignore|deselect|pyargs|run).*")
        pairs = zip(("", *self.arguments), self.arguments, strict=False)
        chosen = [word for before, word in pairs if selecting.fullmatch(word) or selecting.fullmatch(before)]
        return self.cwd, tuple(path.rstrip("/") for path in self.paths), tuple(chosen)


@dataclass(kw_only=True)
class Recipe:
    """What one of the project's tools does to test it."""

    commands: list[SuiteCommand] = field(default_factory=list)
    needs: Needs = field(default_factory=dict)
    is_complete: bool = False
    """Whether the tool makes an environment of its own, so that the tests can need nothing else."""
    may_test_otherwise: bool = False
    """Whether it has a command that looks like a test, and that no suite can stand for."""
    left_out: list[str] = field(default_factory=list)
    """What was seen and not taken, each with the reason."""
