"""Finds a project's test files, and a command for them where the project states none."""

import ast
import fnmatch
import functools
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from compat.adopt import setup_py
from compat.adopt.project_files import ProjectFiles
from compat.adopt.recipe import SuiteCommand

_NEVER_SEARCHED = re.compile(r"\..*|build|dist|venv|node_modules|site-packages|__pycache__|.*\.egg(-info)?")
_NOT_THE_TESTS = re.compile(
    r"(bench(marks?)?|docs?|examples?|samples?|scripts|tools|demos|third_party|_?vendor(ed)?)"
)
_TEST_FOLDER = re.compile(r"_?(unit_?)?test(s|ing|suite)?")
_PYTESTS_PATTERNS = "test_*.py *_test.py"
_BY_LAYOUT = "the names of the files"
_MOST_FILES_READ = 1000


class Layout:
    """The Python files of a project that look like tests."""

    def __init__(self, project: ProjectFiles) -> None:
        self.project = project
        self._patterns = project.pytest_config[1].get("python_files", _PYTESTS_PATTERNS).split()
        self._trees: dict[str, ast.Module] = {}

    @functools.cached_property
    def python_files(self) -> list[str]:
        found = []
        for folder, folders, files in os.walk(self.project.folder):
            is_other = folder != str(self.project.folder) and "pyvenv.cfg" in files
            folders[:] = [] if is_other else [name for name in folders if not _NEVER_SEARCHED.fullmatch(name)]
            start = Path(folder).relative_to(self.project.folder)
            found += [(start / name).as_posix() for name in files if name.endswith(".py") and not is_other]
        return sorted(found)

    @functools.cached_property
    def test_files(self) -> list[str]:
        """Those that pytest would collect, and those that unittest would and that define a test."""
        named = (
            f
            for f in self.python_files
            if self._is_pytests(f) or re.search(r"(^|/)test[^/]*$|_tests\.py$", f)
        )
        defines_tests = re.compile(r"^\s*(async )?def (test|load_tests)|TestCase", re.MULTILINE)
        return [f for f in named if self._is_pytests(f) or defines_tests.search(self.project.text(f))]

    @functools.cached_property
    def _collects_other_files(self) -> bool:
        """Whether the root's conftest.py finds tests in other kinds of file."""
        return "pytest_collect_file" in self.project.text("conftest.py")

    def syntax_tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            is_room = len(self._trees) < _MOST_FILES_READ
            self._trees[file] = setup_py.syntax_tree(self.project.text(file) if is_room else "")
        return self._trees[file]

    def reach(self, command: SuiteCommand) -> list[str]:
        """List the test files that lie where a command looks."""
        places = list(command.paths)
        if command.runner == "pytest":
            usual = "" if command.cwd else self.project.pytest_config[1].get("testpaths", "")
            places = places or usual.split()
        elif command.runner == "unittest":
            places = list(_unittest_places(command.arguments))
        patterns = [
            posixpath.normpath(posixpath.join(command.cwd, p.partition("::")[0])) for p in places or ["."]
        ]
        return [file for file in self.test_files if any(_lies_in(file, pattern) for pattern in patterns)]

    def has_tests(self, command: SuiteCommand) -> bool:
        """Whether the command can find anything to run. An sdist often keeps the settings and drops the tests."""
        words = " ".join([*command.arguments, self.project.pytest_config[1].get("addopts", "")])
        names_files = any(Path(path).suffix for path in command.paths)
        return bool(
            self.test_files
            or names_files
            or command.runner == "run"
            or re.search("doctest|pyargs", words)
            or self._collects_other_files
        )

    def guess(self, *, declares_pytest: bool) -> SuiteCommand | None:
        """Choose a command from pytest's configuration, setup.py's `test_suite`, or else the files alone."""
        config, options = self.project.pytest_config
        if config and (options.get("testpaths") or "doctest" in options.get("addopts", "")):
            return SuiteCommand(runner="pytest", origin=f"pytest's settings in {config}")
        if self._collects_other_files:
            return SuiteCommand(runner="pytest", origin="pytest_collect_file in conftest.py")
        if (suite := setup_py.setting(self.project, "test_suite")) and self.project.exists(f"{suite[0]}.py"):
            return SuiteCommand(runner="unittest", arguments=(suite[0],), origin="test_suite in setup.py")
        own = [f for f in self.test_files if not self._is_anothers(f)]
        places = _outermost(map(_place_of, own))
        if not own:
            return None
        uses_pytest = config or declares_pytest or any(map(self._needs_pytest, own))
        has_load_tests = any("def load_tests(" in self.project.text(file) for file in own)
        is_unittests = not uses_pytest or (has_load_tests and not any(map(self._needs_pytest, own)))
        if is_unittests and (found := self._by_unittest(places, own)):
            return found
        named = [file for file in own if not self._is_pytests(file) and not self._is_helper(file, own)]
        places = [place for place in places if any(self._is_pytests(f) and _lies_in(f, place) for f in own)]
        if config and not named and own == self.test_files:
            return SuiteCommand(runner="pytest", origin=f"pytest's settings in {config}")
        return SuiteCommand(runner="pytest", paths=(*places, *named), origin=_BY_LAYOUT)

    def _by_unittest(self, places: list[str], files: list[str]) -> SuiteCommand | None:
        """Write the one discovery that finds all these files, if there is one."""
        start = posixpath.commonpath([posixpath.dirname(file) for file in files])
        start = places[0] if len(places) == 1 and not places[0].endswith(".py") else start
        folders = {
            str(up)
            for file in files
            for up in PurePosixPath(file).parents
            if len(str(up)) > len(start or ".")
        }
        names = [posixpath.basename(file) for file in files]
        pattern = next(
            (p for p in ("test*.py", "*_test.py", "*test*.py") if fnmatch.filter(names, p) == names), ""
        )
        if not pattern or not all(map(self._is_package, folders)):
            return None
        top = start
        while top and self._is_package(top):
            top = posixpath.dirname(top)
        arguments = [*(["-s", start] if start else []), *(["-t", top or "."] if top != start else [])]
        arguments += [] if pattern == "test*.py" else ["-p", pattern]
        origin = "test_suite in setup.py" if setup_py.setting(self.project, "test_suite") else _BY_LAYOUT
        return SuiteCommand(
            runner="unittest", arguments=("discover", *arguments) if arguments else (), origin=origin
        )

    def _needs_pytest(self, file: str) -> bool:
        """Whether the file uses pytest, or has tests that only pytest would find."""
        body = self.syntax_tree(file).body
        classes = [node for node in body if isinstance(node, ast.ClassDef)]
        text = self.project.text(file)
        has_functions = any(
            isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef) and re.match("test(?!_suite$)", n.name)
            for n in body
        )
        has_plain_classes = any(
            node.name.startswith("Test")
            and not any(node.name in bases for bases in self._bases.values())
            and not self._is_test_case(node.name)
            and (node.bases or any(getattr(member, "name", "").startswith("test") for member in node.body))
            for node in classes
        )
        has_conftest = self.project.exists(posixpath.join(posixpath.dirname(file), "conftest.py"))
        return (
            has_functions
            or has_plain_classes
            or has_conftest
            or bool(re.search(r"(import|from) pytest\b", text))
        )

    @functools.cached_property
    def _bases(self) -> dict[str, set[str]]:
        """The names of the bases of each class in the test files and the modules beside them."""
        folders = {posixpath.dirname(file) for file in self.test_files}
        found: dict[str, set[str]] = {}
        for file in (file for file in self.python_files if posixpath.dirname(file) in folders):
            for node in (node for node in self.syntax_tree(file).body if isinstance(node, ast.ClassDef)):
                found.setdefault(node.name, set()).update(
                    ast.unparse(b).rpartition(".")[2] for b in node.bases
                )
        return found

    def _is_test_case(self, name: str) -> bool:
        """Whether the class derives from unittest's. A base from elsewhere has to say so by its name."""
        names = [name]
        for one in names:
            names += self._bases.get(one, set()).difference(names)
        return any("TestCase" in one for one in names[1:])

    def _is_pytests(self, file: str) -> bool:
        return any(map(PurePosixPath(file).match, self._patterns))

    def _is_package(self, folder: str) -> bool:
        return self.project.exists(f"{folder}/__init__.py")

    def _is_helper(self, file: str, files: list[str]) -> bool:
        """Whether a file that pytest passes over lies among files that it collects."""
        return any(self._is_pytests(other) and _lies_in(other, _place_of(file)) for other in files)

    def _is_anothers(self, file: str) -> bool:
        """Whether the file belongs to examples, benchmarks, the library's own code, or a project inside this one."""
        path = PurePosixPath(file)
        outside = [up for up in path.parents[:-1] if not any(map(_TEST_FOLDER.fullmatch, up.parts))]
        in_project = any(
            self.project.exists(f"{up}/{name}") for up in outside for name in ("pyproject.toml", "setup.py")
        )
        if in_project or any(_NOT_THE_TESTS.fullmatch(up.name) for up in outside):
            return True
        is_in_library = (
            len(outside) == len(path.parents) - 1 and outside and self._is_package(str(path.parent))
        )
        defines_none = not re.search(r"def test", self.project.text(file))
        return bool(is_in_library and (defines_none or path.stem in ("testing", "testutils", "testcase")))


def _place_of(file: str) -> str:
    """Name the folder of tests that a file lies in, or else the file."""
    parts = file.split("/")
    end = next((n for n, part in enumerate(parts[:-1]) if _TEST_FOLDER.fullmatch(part)), None)
    if end is None:
        return posixpath.dirname(file) if parts[1:] and parts[-1] not in ("test.py", "tests.py") else file
    return "/".join(parts[: end + 1])


def _outermost(places: Iterator[str]) -> list[str]:
    unique = sorted(set(places))
    return [
        place for place in unique if not any(other != place and _lies_in(place, other) for other in unique)
    ]


def _lies_in(file: str, pattern: str) -> bool:
    return pattern == "." or any(fnmatch.fnmatchcase(file, one) for one in (pattern, f"{pattern}/*"))


def _unittest_places(arguments: tuple[str, ...]) -> Iterator[str]:
    for before, word in zip(("", *arguments), arguments, strict=False):
        is_value = before in ("-t", "-p", "-k", "--top-level-directory", "--pattern")
        if not word.startswith("-") and word != "discover" and not is_value:
            path = word if "/" in word or word.endswith(".py") or word == "." else word.replace(".", "/")
            yield from (f"{folder}{path}{suffix}" for folder in ("", "src/") for suffix in ("", ".py"))
