"""Picks, of a tool's environments, sessions or jobs, the one that is the project's ordinary test run."""

import re
from collections.abc import Callable, Iterable

from compat.adopt.walkthrough import Walkthrough
from compat.util.wording import first_few

_MOST_TRIED = 60
_SPECIAL = re.compile(
    r"bench|codspeed|perf|fuzz|mutmut|nightly|cron|downstream|upstream|integration|e2e|gpu|cuda|release|publish|deploy"
    r"|lint|mypy|pyright|typing|flake8|doc|example|notebook|lowest|oldest|minim|slow|windows|macos|wasm|pyodide|pypy"
    r"|(?<![a-z])(min|mindeps|pre|dev|low|old|win|no[a-z]+)(?![a-z])|(main|master|trunk|dev|tip)$"
)


def is_special(name: str) -> bool:
    """Whether a name speaks of something else than the ordinary tests, such as benchmarks or unreleased code."""
    return bool(_SPECIAL.search(name.lower()))


def by_promise(names: Iterable[str]) -> list[str]:
    """Sort names by how much they sound like the ordinary tests."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        return is_special(name), name.lower() not in ("test", "tests", "pytest"), "test" not in name.lower()

    return sorted(names, key=rank)


def first_with_tests(
    walk: Walkthrough, names: list[str], enter: Callable[[Walkthrough, str], None], others: str
) -> bool:
    """Enter the first of these that runs tests, and note the rest of those that do under the heading `others`."""
    with_tests, maybe = [], []
    for name in names[:_MOST_TRIED] if not walk.is_lost else ():
        enter(trial := walk.trial(), name)
        with_tests += [name] if trial.recipe.commands else []
        maybe += [name] if trial.recipe.may_test_otherwise and not trial.recipe.commands else []
    if with_tests:
        enter(walk, with_tests[0])
    walk.recipe.may_test_otherwise |= bool(maybe)
    if rest := [*with_tests[1:], *maybe]:
        walk.recipe.left_out.append(f"{others}: {first_few(rest, 8)}")
    return bool(with_tests)
