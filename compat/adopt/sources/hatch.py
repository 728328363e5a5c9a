"""Follows `hatch test` and the scripts of Hatch's environments."""

import re
import shlex
from typing import Any

from compat.adopt.project_files import ProjectFiles, strings, table
from compat.adopt.recipe import ROOT
from compat.adopt.sources.choice import by_promise, first_with_tests, is_special
from compat.adopt.walkthrough import Walkthrough
from compat.util.wording import listed

_TEST = "hatch-test"
_TEST_SCRIPT = re.compile(r"(.*[-_])?(tests?|pytest|cov|coverage|unit|run|all)([-_].*)?")
# What `hatch test` installs besides pytest and coverage, unless the environment lists its own.
_TEST_DEPENDENCIES = ("pytest-mock", "pytest-rerunfailures", "pytest-xdist")


def follow(walk: Walkthrough, words: list[str]) -> bool:
    """Follow `hatch test` or `hatch run [ENV:]SCRIPT`. With no arguments, look for the script that tests."""
    file, environments = _environments(walk.project)
    operands = [word for word in words if not word.startswith("+")]

    def enter(run: Walkthrough, name: str, arguments: list[str] | None = None) -> None:
        environment, _, script = name.rpartition(":")
        settings = _inherited(environments, environment or "default")
        variables = {key: _filled(str(value), []) for key, value in table(settings, "env-vars").items()}
        with run.within(f"{file} (hatch {name})", variables):
            run.recipe.is_complete = True
            lines = [*strings(settings.get("dependencies")), *strings(settings.get("extra-dependencies"))]
            run.install(run.installs.of_pip([_filled(line, []) for line in lines]))
            run.install(run.declared.extras(strings(settings.get("features"))))
            run.install(run.declared.groups(strings(settings.get("dependency-groups"))))
            given = [
                *strings(settings.get("extra-args")),
                *(arguments or strings(settings.get("default-args"))),
            ]
            _script(run, table(settings, "scripts"), script, given)
            matrices = settings.get("matrix") if isinstance(settings.get("matrix"), list) else []
            if axes := sorted(
                {axis for matrix in matrices or () for axis in table(matrix)} - {"python", "py"}
            ):
                run.leave_out(f"its matrix of {listed(axes)}, and what that overrides")
            if others := sorted(table(settings, "overrides").keys() - {"matrix"}):
                run.leave_out(f"its overrides by {listed(others)}")

    if operands[:1] == ["test"]:
        enter(walk, f"{_TEST}:run")
    elif operands[:1] == ["run"] and operands[1:]:
        enter(walk, operands[1], operands[2:])
    elif not operands:
        scripts = {name: table(_inherited(environments, name), "scripts") for name in environments}
        names = [
            f"{environment}:{script}"
            for environment in sorted(environments, key=lambda name: (is_special(name), "test" not in name))
            for script in by_promise(filter(_TEST_SCRIPT.fullmatch, scripts[environment]))[:1]
        ]
        return first_with_tests(walk, names, enter, f"{file}: the other Hatch scripts with tests")
    return operands[0] in ("test", "run")


def _environments(project: ProjectFiles) -> tuple[str, dict[str, Any]]:
    own = table(project.toml("hatch.toml"), "envs")
    return ("hatch.toml", own) if own else ("pyproject.toml", project.tool("hatch", "envs"))


def _inherited(environments: dict[str, Any], name: str, seen: tuple[str, ...] = ()) -> dict[str, Any]:
    own = table(environments, name)
    template = str(own.get("template", name if name == _TEST or own.get("detached") else "default"))
    base: dict[str, Any] = {}
    if name == _TEST:
        base = {
            "dependencies": list(_TEST_DEPENDENCIES),
            "default-args": ["tests"],
            "scripts": {"run": "pytest {args}"},
        }
    elif template not in (name, *seen):
        base = _inherited(environments, template, (*seen, name))
    return {**base, **own, "scripts": table(base, "scripts") | table(own, "scripts")}


def _script(walk: Walkthrough, scripts: dict[str, Any], name: str, arguments: list[str]) -> None:
    if name not in scripts:
        walk.command([name, *arguments])
    for line in strings(scripts.get(name)):
        text = _filled(line.removeprefix("- "), arguments)
        first, *rest = text.split() or [""]
        if first in scripts and first != name:
            _script(walk, {key: value for key, value in scripts.items() if key != name}, first, rest)
        else:
            walk.script(text)


def _filled(text: str, arguments: list[str]) -> str:
    """Fill in Hatch's fields, as they are with no variables set."""
    text = re.sub(r"\{env:\w+:([^{}]*)\}", r"\1", re.sub(r"\{root(:\w+)?\}", ROOT, text))
    return re.sub(r"\{args:?([^{}]*)\}", lambda field: shlex.join(arguments) or field[1], text)
