"""Finds the variables and options that change the tests, that the project's settings name, and that no suite has.

No reading of a Makefile, a noxfile or a workflow follows all that they can do. This search does not depend on one.
"""

import re
from collections.abc import Iterable, Iterator

from compat.adopt.layout import Layout
from compat.adopt.project_files import ProjectFiles
from compat.adopt.recipe import SuiteCommand
from compat.adopt.runners import NOT_FOR_TESTS

_READS = re.compile(
    r"""(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w+)["']|["'](\w+)["'] (?:not )?in \S*environ"""
)
_ADDS_OPTION = re.compile(r"""addoption\(\s*(?:["']-\w["'],\s*)?["'](--[\w-]+)""")
_DOCTESTS = (
    "--doctest-modules",
    "--doctest-glob",
    "--doctest-plus",
    "--doctest-rst",
    "--xdoctest",
    "doctest",
)
_FOLDERS = (
    "",
    ".github/**/",
    ".circleci/",
    ".ci/",
    "ci/**/",
    "script/",
    "scripts/",
    "tools/",
    "test/",
    "tests/",
)
_SETTINGS = re.compile(
    r"(?!matrix\.).*\.(ya?ml|ini|cfg|toml|mk|sh|env)|(?i:(gnu)?makefile|\.?justfile)|(noxfile|tasks)\.py|\.env.*"
)
_ALWAYS_THERE = re.compile(r"CI|TRAVIS|APPVEYOR|READTHEDOCS|HOME|TERM|PYTHONPATH")


def unused(layout: Layout, commands: Iterable[SuiteCommand], said: Iterable[str]) -> Iterator[str]:
    """Write a note for each such switch, unless one that is `said` already names it."""
    project = layout.project
    taken = (f"{command} {command.variables}" for command in commands)
    known = "\n".join([*taken, *project.pytest_config[1].values(), *said])
    settings = _settings(project)
    for name, pattern in _switches(layout).items():
        file = next((file for file, text in settings.items() if re.search(pattern, text)), None)
        if file and not re.search(_word(name), known):
            kind = "option" if name.startswith("-") else "word" if name in _DOCTESTS else "variable"
            yield f"{file}: the {kind} {name}, which may change the tests and which no suite has"


def _switches(layout: Layout) -> dict[str, str]:
    """Map each switch to a pattern for the places that set it."""
    found = {name: _word(name) for name in _DOCTESTS}
    for file in layout.python_files:
        if re.match(r"(setup|noxfile|tasks)\.py|docs?/conf\.py", file):
            continue
        text = layout.project.text(file)
        for name in map("".join, _READS.findall(text) if "env" in text else ()):
            if len(name) > 2 and not NOT_FOR_TESTS.fullmatch(name) and not _ALWAYS_THERE.fullmatch(name):
                found[name] = rf"""(?<![\w$]){name}(?:["']\]? *[:=,]| *[:?+]?=|: )"""
        found |= {name: _word(name) for name in _ADDS_OPTION.findall(text)}
    return found


def _settings(project: ProjectFiles) -> dict[str, str]:
    """Read the settings files and CI scripts, without their comments."""
    paths = (path for folder in _FOLDERS for path in sorted(project.folder.glob(f"{folder}*")))
    names = (path.relative_to(project.folder).as_posix() for path in paths if _SETTINGS.fullmatch(path.name))
    return {name: re.sub(r"(?m)(^|\s)#.*", "", project.text(name)) for name in names}


def _word(name: str) -> str:
    return rf"(?<![\w.-]){name}(?![\w-])"
