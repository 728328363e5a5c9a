"""Recognises the commands that run tests, and restates each as a suite."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from compat.adopt.project_files import ProjectFiles
from compat.adopt.recipe import ROOT, SITE_PACKAGES, UNKNOWN, Runner, SuiteCommand, is_unknown
from compat.adopt.setup_py import syntax_tree

_PYTEST = ("pytest", "py.test", "pytest-3")
_OTHER_RUNNERS = re.compile(
    r"(python -m )?(doctest|xdoctest|nose2|zope[.-]testrunner|stestr run|(twisted\.)?trial|green|ward|testtools\.run"
    r"|(django|django-admin(\.py)?) test|behave|mamba|testify)( |$)|python \S*manage\.py test( |$)"
)
_TEST_SCRIPT = re.compile(
    r"(.*/)?(run_?)?(all_?|unit_?)?test(s|suite)?(_\w+)?\.py|(.*/)?\w+_tests?\.py|tests?/.*\.py"
)
_TEST_MODULE = re.compile(r"([\w.]+\.)?(run_?)?(tests?|testsuite)(\.[\w.]+)?")
_FLAGS = re.compile(
    r"-[vqxsl]+|-[rnWpkmoc].+|--[\w-]+=.*|--(verbose|quiet|exitfirst|showlocals|pyargs|doctest-(modules|plus|rst)"
    r"|strict(-markers|-config)?|cov-(branch|append)|no-[\w-]+|disable-[\w-]+|full-trace|cache-clear|forked|xdoctest"
    r"|benchmark-(skip|disable|enable|only)|doctest-continue-on-failure|ff|lf|failed-first)"
)
"""pytest's options that take no further word."""
# Cells share the project's folder, and compat writes the reports.
_WRITES_FILES = re.compile(
    r"--(basetemp|junit-?xml|html|report-log|result-?log|alluredir)[= ].*"
    r"|--cov-report[= ](html|xml|json|lcov|annotate).*"
)
NOT_FOR_TESTS = re.compile(
    r"(PIP|UV|TOX|NOX|PDM|POETRY|HATCH|COVERAGE|COVERALLS|CODECOV|GITHUB|CIBW|CARGO|SETUPTOOLS|_)_?.*|.*COLORS?"
    r"|PATH|VIRTUAL_ENV|OS|PYTHON(_?VERSION|UNBUFFERED|DONTWRITEBYTECODE)?|.*(TOKEN|SECRET|PASSWORD|API_KEY).*"
)


@dataclass(kw_only=True)
class Invocation:
    """The circumstances of one command."""

    project: ProjectFiles
    origin: str
    cwd: str
    variables: dict[str, str]
    left_out: list[str] = field(default_factory=list)

    def suite(self, words: list[str]) -> SuiteCommand | None:
        """Restate a command as a suite. Returns None if it runs no tests, or none that the project has."""
        words = [self._relative(word) for word in words]
        module, rest = (
            (words[2], words[3:]) if words[:2] == ["python", "-m"] and words[2:] else (words[0], words[1:])
        )
        if module in _PYTEST:
            return self._pytest(rest)
        if module in ("unittest", "unit2", "unittest2"):
            return self._command("unittest", list(self._known(rest)))
        if module == "python" and rest and _TEST_SCRIPT.fullmatch(rest[0].removeprefix("./")):
            return self._script(rest[0].removeprefix("./"), rest[1:])
        is_test_module = words[0] == "python" and _TEST_MODULE.fullmatch(module)
        if is_test_module and self._only_calls_main(module.replace(".", "/") + ".py") and set(rest) <= {"-v"}:
            return self._command("unittest", [module])
        if is_test_module or _OTHER_RUNNERS.match(" ".join(words)):
            if module == "doctest" and all(word.startswith("-") or is_unknown(word) for word in rest):
                return None
            operands = [word for word in rest if re.fullmatch(r"[\w./-]+\.(py|rst|md|txt)", word)]
            return (
                self._command("run", list(self._known(words))) if all(map(self._exists, operands)) else None
            )
        return None

    def _pytest(self, words: list[str]) -> SuiteCommand | None:
        paths: list[str] = []
        arguments: list[str] = []
        missing = False
        by_import = "--pyargs" in words or "--pyargs" in self.project.pytest_config[1].get("addopts", "")
        for group in _grouped(words):
            is_operand, text = not group[0].startswith("-"), " ".join(group)
            if SITE_PACKAGES in text:  # the installed package, which goes by its name here
                group = [
                    re.sub(r"\{site-packages\}/([\w/]+)", lambda m: m[1].strip("/").replace("/", "."), w)
                    for w in group
                ]
                group = ["--pyargs", *group] if is_operand else group
                is_operand, text = False, " ".join(group)
            if _WRITES_FILES.fullmatch(text) or is_unknown(text):
                why = (
                    "which writes files"
                    if _WRITES_FILES.fullmatch(text)
                    else "whose value is not written out"
                )
                self.left_out.append(f"pytest's argument {text.replace(UNKNOWN, '...')}, {why}")
            elif not is_operand or by_import:
                arguments += group
            elif found := self._matches(text):
                paths += found
            else:
                missing = True
                self.left_out.append(f"the path {text}, which is not in the project")
        if missing and not paths:
            return None
        return self._command("pytest", arguments, paths)

    def _script(self, script: str, arguments: list[str]) -> SuiteCommand | None:
        """Restate a script that only calls `unittest.main()` as unittest's, which gives a result for each test."""
        if not self._exists(script):
            return None
        if not self._only_calls_main(script) or not set(arguments) <= {"-v"}:
            return self._command("run", ["python", script, *self._known(arguments)])
        folder, name = posixpath.split(script)
        top, text = script.partition("/")[0], self.project.text(posixpath.join(self.cwd, script))
        # Discovery in its folder would put that first on the path, where a module may have the package's name.
        imports_own_package = self._exists(f"{top}/__init__.py") and re.search(
            rf"^\s*(from|import) +{re.escape(top)}\b", text, re.MULTILINE
        )
        by_path = imports_own_package or not folder
        return self._command("unittest", [script] if by_path else ["discover", "-s", folder, "-p", name])

    def _only_calls_main(self, script: str) -> bool:
        body = syntax_tree(self.project.text(posixpath.join(self.cwd, script))).body
        guarded = (node for node in body if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test))
        main = "\n".join(ast.unparse(statement) for node in guarded for statement in node.body)
        return bool(re.fullmatch(r"unittest\.main\((verbosity=\d)?\)", main))

    def _command(self, runner: Runner, arguments: list[str], paths: list[str] | None = None) -> SuiteCommand:
        variables = {}
        for name, written in self.variables.items():
            value = self._relative(written)
            if (
                NOT_FOR_TESTS.fullmatch(name)
                or not value
                or (name == "PYTHONPATH" and value.strip("./") == "src")
            ):
                continue
            if is_unknown(value):
                self.left_out.append(f"the variable {name}, whose value is not written out")
            else:
                variables[name] = value
        return SuiteCommand(
            runner=runner,
            paths=tuple(dict.fromkeys(paths or ())),
            arguments=tuple(arguments),
            cwd=self.cwd,
            variables=variables,
            origin=self.origin,
        )

    def _known(self, words: list[str]) -> Iterator[str]:
        """Drop the words that hold a placeholder, each with the option before it, and expand patterns of files."""
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            if is_unknown(word):
                self.left_out.append(
                    f"the argument {word.replace(UNKNOWN, '...')}, whose value is not written out"
                )
            elif not (word.startswith("-") and is_unknown(after) and not after.startswith("-")):
                is_pattern = "*" in word and before not in ("-p", "--pattern", "-k")
                yield from (self._matches(word) if is_pattern else None) or [word]

    def _matches(self, word: str) -> list[str]:
        """Find the paths that a word names, expanding it as a shell would."""
        if self._exists(word.partition("::")[0]):
            return [word.removeprefix("./").rstrip("/") or "."]
        start = self.project.folder / self.cwd
        is_pattern = re.fullmatch(r"\w[\w./*-]*|\*[\w./*-]*", word) and "*" in word
        found = start.glob(word.replace("**", "*")) if is_pattern else ()
        return sorted(path.relative_to(start).as_posix() for path in found)

    def _exists(self, path: str) -> bool:
        return self.project.exists(posixpath.join(self.cwd, path))

    def _relative(self, word: str) -> str:
        up = posixpath.relpath(".", self.cwd or ".")
        return word.replace(f"{ROOT}/", "" if up == "." else f"{up}/").replace(ROOT, up)


def _grouped(words: list[str]) -> Iterator[list[str]]:
    """Pair each of pytest's options with the next word, unless that cannot be its value."""
    group: list[str] = []
    for word in words:
        takes_it = len(group) == 1 and group[0].startswith("-") and not _FLAGS.fullmatch(group[0])
        if group and (word.startswith("-") or not takes_it):
            yield group
            group = []
        group += [] if word in ("", "--") else [word]
    if group:
        yield group
