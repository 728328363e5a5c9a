"""Follows the tox environment that runs the project's tests."""

import re
import shlex
from collections.abc import Iterator

from packaging.markers import Marker
from packaging.requirements import Requirement

from compat.adopt.recipe import Need
from compat.adopt.sources.choice import by_promise, first_with_tests, is_special
from compat.adopt.walkthrough import Walkthrough
from compat.analysis import tox
from compat.model.targets import Python


def follow(walk: Walkthrough, arguments: list[str]) -> bool:
    config = tox.find(walk.project.folder)
    newest, listed = walk.project.pythons[-1], config.environments
    by_python = [name for name in listed if _is_for_a_python(name)]
    others = [name for name in listed if name not in by_python and _variant(name) and "py2" not in name]
    variants: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(by_python, key=lambda name: _rank(name, newest), reverse=True):
        variants.setdefault(_variant(name), []).append(name)
    families = {_name_for(newest, family): family for family in variants.values()}
    said: set[str] = set()

    def enter(run: Walkthrough, name: str) -> None:
        run_environment(run, name)
        for python in walk.project.pythons[:-1] if name in families and run is walk else ():
            run_environment(trial := walk.trial(), other := _name_for(python, families[name]))
            walk.recipe.left_out += [
                f"{config.file} ({other}): `{command}`, as only some Pythons run it"
                for command in trial.recipe.commands
                if str(command) not in said
                and not any(command.is_like(taken) for taken in walk.recipe.commands)
            ]
            said.update(map(str, trial.recipe.commands))

    def run_environment(run: Walkthrough, name: str) -> None:
        settings = config.settings(name, arguments[arguments.index("--") + 1 :] if "--" in arguments else [])
        with run.within(f"{config.file} ({name})", settings.variables):
            run.recipe.is_complete = True
            run.install(_marked(run, config, families[name]) if name in families else _needs(run, settings))
            run.change_folder(settings.cwd)
            for words in settings.commands:
                run.command(list(words))

    ordinary = [name for name in by_promise(others) if "test" in name and not is_special(name)]
    names = list(dict.fromkeys([*(families or [*ordinary, "py"]), *by_promise(others)]))
    return first_with_tests(walk, names, enter, f"{config.file}: the other environments with tests")


def _is_for_a_python(name: str) -> bool:
    python = tox.python_of(name)
    return bool(python and not python.free_threaded) or bool(re.search(r"(^|-)py(3\d*)?(-|$)", name))


def _variant(name: str) -> tuple[str, ...]:
    """List the factors besides the interpreter."""
    return tuple(
        f for f in name.split("-") if not re.fullmatch(r"(py|pypy|graalpy|cpython|python)?[\d.]*t?", f)
    )


def _rank(name: str, python: Python) -> tuple[object, ...]:
    """Rank an environment for a Python: an ordinary one, of the nearest Python, and of the newest dependencies."""
    factors, own = _variant(name), tox.python_of(name)
    versions = [re.sub(r"\D", "", factor).ljust(6, "0") for factor in factors]
    distance = abs(own.minor - python.minor) if own else 0
    return not any(map(is_special, factors)), -distance, -len(factors), versions


def _name_for(python: Python, names: list[str]) -> str:
    """Name the environment for a Python. One that the list lacks is the nearest, with its factor replaced."""
    nearest = max(names, key=lambda name: _rank(name, python))
    factors = nearest.split("-")
    return "-".join(
        re.sub(r"(?<=3)(\.?)\d+$", rf"\g<1>{python.minor}", f, count=1) if tox.python_of(f) else f
        for f in factors
    )


def _needs(walk: Walkthrough, settings: tox.ToxSettings) -> Iterator[Need]:
    if settings.is_locked and not settings.groups:
        yield from walk.installs.of_uv([])
    yield from walk.declared.extras(settings.extras)
    yield from walk.declared.groups(settings.groups)
    for line in settings.deps:
        is_option = line.startswith("-") and "'" not in line and '"' not in line
        yield from walk.installs.of_pip(shlex.split(line.replace("\\", "/")) if is_option else [line])


def _marked(walk: Walkthrough, config: tox.ToxConfig, names: list[str]) -> Iterator[Need]:
    """Merge the needs of each Python's environment. A requirement that only some of them have gets a marker."""
    pythons = walk.project.pythons
    found: dict[Need, list[Python]] = {}
    for python in reversed(pythons):
        for need in dict.fromkeys(_needs(walk, config.settings(_name_for(python, names)))):
            found.setdefault(need, []).insert(0, python)
    for need, having in found.items():
        if len(having) < len(pythons) and need.key == "install" and not need.value.startswith("-"):
            requirement = Requirement(need.value)
            own = [f"({requirement.marker})"] if requirement.marker else []
            requirement.marker = Marker(" and ".join([*own, _marker(having, pythons)]))
            yield Need("install", str(requirement))
        elif pythons[-1] in having:
            yield need


def _marker(having: list[Python], pythons: tuple[Python, ...]) -> str:
    if having == list(pythons[-len(having) :]):
        return f"python_version >= '{having[0]}'"
    if having == list(pythons[: len(having)]):
        return f"python_version <= '{having[-1]}'"
    return "(" + " or ".join(f"python_version == '{python}'" for python in having) + ")"
