"""Learns a project's test command and what it needs, from all the places where projects keep them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from compat.adopt import setup_py, switches
from compat.adopt.declared import FOR_DEVELOPMENT, FOR_TESTS, Declared
from compat.adopt.implied import Implied
from compat.adopt.layout import Layout
from compat.adopt.project_files import ProjectFiles
from compat.adopt.recipe import Need, Needs, Recipe, SuiteCommand
from compat.adopt.sources import hatch, make, nox, tasks, tox, workflows
from compat.adopt.walkthrough import Tool, Walkthrough
from compat.analysis import tox as tox_config
from compat.util.wording import first_few

_TOOLS: dict[str, Tool] = {
    "tox": tox.follow,
    "nox": nox.follow,
    "hatch": hatch.follow,
    **tasks.FOLLOWERS,
    "make": make.follow_make,
    "just": make.follow_just,
}
"""By the program's name, so that one source can lead to another, as a workflow does with `make test`."""
_TASK_NAMES = ("test", "tests", "pytest", "unittest", "unit", "check", "coverage")
_SOURCES: tuple[tuple[Tool, bool], ...] = (
    *((tox.follow, False), (nox.follow, False), (hatch.follow, False), (workflows.follow, False)),
    *((tool, True) for tool in (*tasks.FOLLOWERS.values(), make.follow_make, make.follow_just)),
    (tasks.follow_cibuildwheel, False),
)
"""In order of trust, each with whether it has to be told the name of a task."""
_LOCKS = ("uv.lock", "pylock.toml")
_OTHER_LOCKS = ("poetry.lock", "pdm.lock", "Pipfile.lock")


@dataclass(frozen=True, kw_only=True)
class TestSetup:
    """A project's suites and their needs, with what was seen and left out."""

    commands: tuple[SuiteCommand, ...] = ()
    needs: Needs = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    undeclared: dict[str, str] = field(default_factory=dict)
    """The modules that the tests import and no declared package is named like, each with a file."""

    def values(self, key: str) -> tuple[str, ...]:
        return tuple(need.value for need in self.needs if need.key == key)


def find(project: ProjectFiles) -> TestSetup:
    """Take the first source that runs tests, and fill in what it leaves open."""
    declared, layout = Declared(project), Layout(project)
    recipes = list(_recipes(declared))
    recipe, *others = [*(one for one in recipes if one.commands), Recipe()]
    named = declared.named(FOR_TESTS) or declared.named(FOR_DEVELOPMENT)
    stated = list(recipe.commands)
    if not stated:
        declares_pytest = any(name.startswith("pytest") for name in declared.everywhere) or "pytest" in str(
            named
        )
        stated = list(filter(None, [layout.guess(declares_pytest=declares_pytest)]))
    commands = list(filter(layout.has_tests, stated))
    left_out = [*recipe.left_out, *_other_commands(others, stated)]
    left_out += [note for one in recipes if not one.commands for note in one.left_out]
    left_out += [
        f"{c.origin}: `{c}`, since the project has no test files" for c in stated if c not in commands
    ]
    if not recipe.commands and setup_py.has_test_command(project):
        left_out.append("setup.py: its own `test` command, which may run other tests")
    reached = {file for command in commands for file in layout.reach(command)}
    if beyond := [
        file for file in layout.test_files if file not in reached and "--pyargs" not in str(commands)
    ]:
        left_out.append(f"test files that lie in no suite: {first_few(beyond)}")
    left_out += [f"{name}: all of it, since it does not parse" for name in _unreadable(project)]
    left_out += list(switches.unused(layout, commands, left_out))
    if not commands:
        return TestSetup(left_out=tuple(dict.fromkeys(left_out)))
    implied = Implied(declared, layout, commands)
    needs = dict(recipe.needs if recipe.needs or recipe.is_complete else named)
    needs |= implied.needs(implied.by_settings() | ({} if recipe.is_complete else implied.by_source()), needs)
    if (lock := next(filter(project.exists, _LOCKS), None)) and all(
        need.key != "constraints" for need in needs
    ):
        needs[Need("constraints", lock)] = "the file's name"
    left_out += [
        f"the pins in {name}, which compat does not read" for name in filter(project.exists, _OTHER_LOCKS)
    ]
    return TestSetup(
        commands=tuple(_with_root_on_path(command, declared, layout) for command in commands),
        needs=needs,
        left_out=tuple(dict.fromkeys(left_out)),
        undeclared={} if recipe.is_complete else implied.undeclared(),
    )


def _recipes(declared: Declared) -> Iterator[Recipe]:
    for tool, takes_a_task in _SOURCES:
        for words in [[name] for name in _TASK_NAMES] if takes_a_task else [[]]:
            walk = Walkthrough(declared, _TOOLS)
            tool(walk, words)
            if walk.recipe.commands:
                yield walk.recipe
                break
            if walk.recipe.may_test_otherwise:
                yield walk.recipe


def _unreadable(project: ProjectFiles) -> Iterator[str]:
    if "[testenv" in project.text("tox.ini") and not tox_config.find(project.folder).file.endswith(".ini"):
        yield "tox.ini"
    if "def " in (text := project.text("noxfile.py")) and not setup_py.syntax_tree(text).body:
        yield "noxfile.py"
    yield from workflows.unreadable(project)


def _other_commands(recipes: list[Recipe], chosen: list[SuiteCommand]) -> Iterator[str]:
    seen = {command.selection for command in chosen}
    for command in (command for recipe in recipes for command in recipe.commands):
        if command.selection not in seen:
            seen.add(command.selection)
            yield f"{command.origin}: `{command}`, another way to run the tests"
        elif not any(map(command.is_like, chosen)) and (
            variables := shlex.join(map("=".join, command.variables.items()))
        ):
            yield f"{command.origin}: `{variables} {command}`, another way to run the tests"


def _with_root_on_path(command: SuiteCommand, declared: Declared, layout: Layout) -> SuiteCommand:
    """Let tests import from the project's root, as they can under `python -m pytest` or an editable install."""
    project = declared.project
    options = project.pytest_config[1]
    if command.cwd or "PYTHONPATH" in command.variables:
        return command
    if command.runner != "pytest":  # another runner may count on an editable install for tests in src
        is_in_src = command.runner == "run" and any(
            re.fullmatch(r"src/\w+\.py", f) for f in layout.test_files
        )
        return (
            replace(command, variables={**command.variables, "PYTHONPATH": "src"}) if is_in_src else command
        )
    own = re.compile(rf"(py(thon)?-?)?{re.escape(project.name)}|{re.escape(project.name.rpartition('-')[2])}")
    modules = [
        m
        for m in Implied(declared, layout, [command]).root_modules()
        if not own.fullmatch(canonicalize_name(m))
    ]
    tops = {file.split("/")[0] for file in layout.reach(command)}
    # pytest adds the root for a conftest.py or a package of tests there, but only after its plugins have loaded.
    is_too_late = re.search(
        r"importlib|-p\s+(?!no:)|--ds\b|(?i:django_settings)", f"{command} {command.variables} {options}"
    )
    is_inserted = not is_too_late and (
        project.exists("conftest.py")
        or all(top.endswith(".py") or project.exists(f"{top}/__init__.py") for top in tops)
    )
    if not modules or is_inserted or "." in options.get("pythonpath", "").split():
        return command
    return replace(command, variables={**command.variables, "PYTHONPATH": "."})
