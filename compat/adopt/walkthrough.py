"""Follows a project's commands on paper, and records what they install and which tests they run."""

import contextlib
import itertools
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping

from compat.adopt import shell
from compat.adopt.declared import Declared
from compat.adopt.installs import Installs, options
from compat.adopt.recipe import ROOT, Need, Needs, Recipe, is_unknown
from compat.adopt.runners import Invocation

Tool = Callable[["Walkthrough", list[str]], bool]
"""Follows what a program does with these arguments. Returns False if the project has no settings for that."""

_MOST_COMMANDS = 10_000
_DEEPEST_CALL = 12
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PYTHON = re.compile(r"(python|pypy|py)([\d.t]*|\{.*\})")
_WRAPPERS = ("env", "sudo", "xvfb-run", "timeout", "nice", "dotenv", "catchsegv")
_MANAGERS = ("poetry", "pdm", "pipenv", "rye", "flit")
_WARNINGS = "PYTHONWARNINGS"
_X_VARIABLES = {
    "dev": "PYTHONDEVMODE",
    "utf8": "PYTHONUTF8",
    "warn_default_encoding": "PYTHONWARNDEFAULTENCODING",
    "tracemalloc": "PYTHONTRACEMALLOC",
    "gil": "PYTHON_GIL",
}
_NOT_WORTH_A_WORD = re.compile(
    r"echo|printf|set|unset|\[\[?|test|fi|done|for|case|esac|\}|true|exit|ls|pwd|cat|tee|which|rm|mkdir"
    r"|git|pip|uv|coverage|codecov|coveralls|diff-cover|venv|poetry|pdm|tail|head|grep|:|#.*"
)

_ONLY_PRINTS = re.compile(r".* (--version|-V)( .*)?|python -c (import [\w., ]+; *)*print\([\w.]+\)")
_MAY_TEST = re.compile(
    r"doctest|unittest|pytest|nbval|^(python (-m )?)?\S*test|^\S+ (-C \S+ |run )?tests?$|^python -c"
)


class Walkthrough:
    """The state of one imagined run. The tools' modules feed it scripts and commands."""

    def __init__(self, declared: Declared, tools: Mapping[str, Tool]) -> None:
        self.declared, self.project, self.installs = declared, declared.project, Installs(declared)
        self.recipe = Recipe()
        self.origin = self.cwd = ""
        self._way_back = ""
        """How to get to the root from a folder that the commands made, and that the suite will not run in."""
        self.variables: dict[str, str] = {}
        self._tools = tools
        self._shell_variables: dict[str, str] = {}
        self._installed: Needs = {}
        self._depth = 0
        self._commands = itertools.count()
        """Shared with the trials."""

    @contextlib.contextmanager
    def within(
        self, origin: str, variables: Mapping[str, str] | None = None, cwd: str = ""
    ) -> Iterator[None]:
        """Enter a task, a step or a session, whose folder and variables do not outlast it."""
        before = self.origin, self.cwd, self._way_back, self.variables
        self.origin, self.variables = origin, {**self.variables, **(variables or {})}
        self.change_folder(cwd)
        self._depth += 1
        yield
        self._depth -= 1
        self.origin, self.cwd, self._way_back, self.variables = before

    def trial(self) -> "Walkthrough":
        """Make a copy that has run and installed nothing, to see what a session or a job would do."""
        copy = Walkthrough(self.declared, self._tools)
        copy.cwd, copy._depth, copy._commands = self.cwd, self._depth, self._commands
        return copy

    @property
    def is_lost(self) -> bool:
        """Whether the tasks call each other without end."""
        return self._depth > _DEEPEST_CALL or next(self._commands) > _MOST_COMMANDS

    def change_folder(self, path: str) -> None:
        """Enter a folder of the project. Tests leave for any other only to avoid the source, which compat sees to."""
        joined = posixpath.join("" if path.startswith(ROOT) else self.cwd, path.replace(ROOT, "."))
        folder = posixpath.normpath(joined)
        is_ours = folder != "." and not is_unknown(folder) and self.project.exists(folder)
        self.cwd = folder if is_ours else ""
        if path:
            is_made = not is_ours and re.fullmatch(r"\.?\w[\w./-]*", folder)
            self._way_back = "../" * len(folder.split("/")) if is_made else ""

    def install(self, needs: Iterable[Need]) -> None:
        for need in needs:
            self._installed.setdefault(need, self.origin)
        self.leave_out(*self.installs.left_out)
        self.installs.left_out.clear()

    def leave_out(self, *notes: str) -> None:
        self.recipe.left_out += [f"{self.origin}: {note}" for note in notes]

    def script(self, text: str) -> None:
        for words in shell.commands(text):
            self.command(shell.expanded(words, {**self._shell_variables, **self.variables}))

    def command(self, words: list[str]) -> None:
        if not words or self.is_lost:
            return
        program = re.sub(r"^.*(bin|Scripts)/(?=[^/]+$)|\.exe$", "", words[0])
        if assignment := _ASSIGNMENT.fullmatch(words[0]):
            self._shell_variables |= {} if words[1:] else {assignment[1]: assignment[2]}
            with self.within(self.origin, {assignment[1]: assignment[2]}):
                self.command(words[1:])
        elif program == "for" and words[2:3] == ["in"] and re.fullmatch(r"\S*\*\S*", " ".join(words[3:])):
            self._shell_variables[words[1]] = words[3]  # one command on all the files stands for one on each
        elif program == "export":
            self.variables |= {m[1]: m[2] for m in map(_ASSIGNMENT.fullmatch, words) if m}
        elif program in ("source", ".") and words[1:]:
            text = self.project.text(posixpath.join(self.cwd, words[1].removeprefix(f"{ROOT}/")))
            self._depth += 1
            self.script("" if words[1].endswith("activate") else text)
            self._depth -= 1
        elif program in ("cd", "pushd", "popd"):
            self.change_folder(words[-1] if words[1:] else ROOT)
        elif program in _WRAPPERS:
            start = next(
                (n for n, word in enumerate(words) if n and re.match(r"[A-Za-z_./]", word)), len(words)
            )
            self.command(words[start:])
        elif _PYTHON.fullmatch(program):
            self._python(words[1:])
        elif not self._launcher(re.sub(r"^(pip|coverage)-?[\d.]+$", r"\1", program), words[1:]):
            self._plain([program, *words[1:]])

    def _python(self, words: list[str]) -> None:
        """Follow the interpreter's options. Those that change the tests become variables, or are said to be lost."""
        variables: dict[str, str] = {}
        lost: list[str] = []
        while words and (flags := re.fullmatch(r"-([bBdEIOqsSuvP]*)(?:([WXm])(.*))?", words[0])):
            plain, option = flags[1], flags[2]
            value, words = (
                (flags[3], words[1:]) if flags[3] or not option else ("".join(words[1:2]), words[2:])
            )
            lost += [f"-{'b' * plain.count('b')}"] if "b" in plain else []
            variables |= {"PYTHONOPTIMIZE": str(plain.count("O"))} if "O" in plain else {}
            if option == "m":
                words = ["-m", value, *words]
                break
            if option == "W":
                variables[_WARNINGS] = ",".join(filter(None, [variables.get(_WARNINGS), value]))
            elif option == "X":
                name, _, setting = value.partition("=")
                variables |= {_X_VARIABLES[name]: setting or "1"} if name in _X_VARIABLES else {}
                lost += [] if name in (*_X_VARIABLES, "faulthandler") else [f"-X {value}"]
        before = len(self.recipe.commands)
        with self.within(self.origin, variables):
            if words[:1] != ["-m"] or not self._launcher(words[1], words[2:]):
                self._plain(["python", *words])
        if lost and len(self.recipe.commands) > before:
            self.leave_out(f"Python's option {' '.join(lost)}, for which there is no variable")

    def _launcher(self, program: str, words: list[str]) -> bool:
        """Follow a program that installs, or that starts another. Returns False for any other."""
        if program in self._tools and self._tools[program](self, words):
            return True
        operands = [position for option, _, position in options(words) if not option]
        action, rest = (words[operands[0]], words[operands[0] + 1 :]) if operands else ("", [])
        if (program, action) == ("pip", "install"):
            self.install(self.installs.of_pip(rest, self.cwd))
        elif (program, action) == ("pip", "uninstall"):
            self.leave_out(f"`pip {' '.join(words)}`, since a cell has all that its requirements bring")
        elif (program, action) == ("uv", "pip"):
            return self._launcher("pip", ["install", "-r", *rest[1:]] if rest[:1] == ["sync"] else rest)
        elif (program == "uv" and action in ("run", "sync")) or program == "uvx":
            rest = words if program == "uvx" else rest
            start = next((position for option, _, position in options(rest) if not option), len(rest))
            self.install(self.installs.of_uv(rest[:start]))
            self.command(["python", "-m", *rest[start:]] if "-m" in rest[:start] else rest[start:])
        elif program in _MANAGERS and action in ("install", "sync"):
            self.install(self.installs.of_manager(rest))
        elif program in _MANAGERS and action == "run":
            self.command(rest)
        elif (program, action) == ("coverage", "run"):
            start = next(
                (n for n, word in enumerate(rest) if word == "-m" or _is_program(word, rest[n - 1])),
                len(rest),
            )
            rest = rest[start:]
            self.command(
                ["python", *rest] if rest[:1] == ["-m"] or "".join(rest[:1]).endswith(".py") else rest
            )
        else:
            return self._shell_script(action if program in ("sh", "bash") else program, words)
        return True

    def _shell_script(self, name: str, words: list[str]) -> bool:
        if words[:1] == ["-c"] and words[1:2] == [name]:
            self.script(name)
            return True
        path = posixpath.normpath(posixpath.join(self.cwd, name.removeprefix(f"{ROOT}/")))
        text = self.project.text(path)
        if not text or not (path.endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", text)):
            return False
        with self.within(path):
            self.script(text)
        return True

    def _plain(self, words: list[str]) -> None:
        if self._way_back:
            words = [re.sub(rf"(^|=){re.escape(self._way_back)}", rf"\1{ROOT}/", word) for word in words]
        invocation = Invocation(
            project=self.project, origin=self.origin, cwd=self.cwd, variables=self.variables
        )
        found = (
            None if {"--version", "--help", "--collect-only", "--co"} & {*words} else invocation.suite(words)
        )
        if found and all(found.selection != other.selection for other in self.recipe.commands):
            self.recipe.commands.append(found)
            self.recipe.needs = dict(self._installed)  # what is installed later serves something else
            self.leave_out(*invocation.left_out)
        elif found:
            first = next(other for other in self.recipe.commands if other.selection == found.selection)
            self.leave_out(
                f"`{shlex.join([*found.settings_beyond(first), *words])}`, another run of the same tests"
            )
        elif invocation.left_out:
            self.leave_out(*invocation.left_out)
        else:
            program = words[2] if words[1:2] == ["-m"] and words[2:] else words[0]
            text = " ".join(words)
            if not _NOT_WORTH_A_WORD.fullmatch(program) and not _ONLY_PRINTS.fullmatch(text):
                self.leave_out(f"`{text}`, which is no test runner that init knows")
                self.recipe.may_test_otherwise |= bool(_MAY_TEST.search(text))


def _is_program(word: str, before: str) -> bool:
    """Whether a word after `coverage run` is the script, and not the value of an option."""
    is_value = before in (
        "--source",
        "--include",
        "--omit",
        "--rcfile",
        "--data-file",
        "--context",
        "--concurrency",
    )
    return not word.startswith("-") and not is_value
