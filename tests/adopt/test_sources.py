"""The test command and its needs, as init learns them from each place where a project keeps them."""

import textwrap

import pytest

from compat.adopt import test_setup
from compat.adopt.project_files import ProjectFiles
from compat.model.targets import Python

TEST = "def test_it(): pass\n"
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
MIXED = "class Mixin: pass\nclass TestB(Mixin):\n    def test_it(self): pass\n"
MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def learn(tmp_path):
    """Reads a project `demo` with the extras `test` and `fast`, and by default with one test file."""

    def find(files, tests="tests/test_a.py", extras=("test", "fast")):
        for name, text in {**({tests: TEST} if tests else {}), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            data = text if isinstance(text, bytes) else textwrap.dedent(text).encode()
            (tmp_path / name).write_bytes(data)
        pythons = tuple(map(Python, range(9, 14)))
        return test_setup.find(
            ProjectFiles(folder=tmp_path, name="demo", extras=dict.fromkeys(extras, ()), pythons=pythons)
        )

    return find


def commands(setup):
    return [str(command) for command in setup.commands]


def needs(setup):
    return [need.value if need.key == "install" else f"{need.key}:{need.value}" for need in setup.needs]


SOURCES = {
    "tox.ini (py313)": (
        {
            "tox.ini": """
                [tox]
                envlist = lint, py3{9-13}
                [base]
                deps = b>1  # why
                [testenv]
                extras = fast
                deps =
                    -r{toxinidir}/needs.txt
                    {[base]deps}
                    py39: old
                    lint: ruff
                commands =
                    !lint: coverage run -m pytest -W error {posargs:tests}
                    lint: ruff check
                """,
            "needs.txt": "c==1.0\n",
        },
        ["pytest tests -W error"],
        ["extras:fast", "-r needs.txt", "b>1", 'old; python_version <= "3.9"'],
    ),
    "tox.toml (py)": (
        {
            "tox.toml": """
                [env_run_base]
                dependency_groups = ["t"]
                commands = [["pytest", {replace = "posargs", default = ["-m", "not slow"], extend = true}]]
                """,
            "pyproject.toml": "[dependency-groups]\nt = ['a']",
        },
        ["pytest -m 'not slow'"],
        ["groups:t"],
    ),
    "noxfile.py (tests)": (
        {
            "noxfile.py": """
                import nox
                raise SystemExit("a noxfile is read, and never run")
                TOOLS = ["a", "b<2"]
                def prepare(session, *more):
                    session.install("-e", ".[fast]", *TOOLS, *more)
                @nox.session
                def lint(session):
                    session.install("ruff")
                @nox.session(python=["3.12"])
                def tests(session):
                    prepare(session, "c")
                    session.run("pytest", "--strict-markers", *(session.posargs or ["tests"]))
                """
        },
        ["pytest tests --strict-markers"],
        ["extras:fast", "a", "b<2", "c"],
    ),
    "pyproject.toml (hatch default:test)": (
        {
            "pyproject.toml": """
                [tool.hatch.envs.default]
                dependencies = ["a"]
                features = ["fast"]
                scripts = {test = "pytest {args:tests}", lint = "ruff check"}
                """
        },
        ["pytest tests"],
        ["a", "extras:fast"],
    ),
    "hatch.toml (hatch hatch-test:run)": (
        {"hatch.toml": "[envs.hatch-test]\ndependencies = ['a']\nextra-args = ['-x']"},
        ["pytest tests -x"],
        ["a"],
    ),
    "pyproject.toml (pdm test)": (
        {"pyproject.toml": "[tool.pdm]\nscripts.test = 'pytest -ra tests/'\ndev-dependencies.test = ['a>1']"},
        ["pytest tests -ra"],
        ["extras:test", "a>1"],
    ),
    "pyproject.toml (poe test)": (
        {
            "pyproject.toml": """
                [tool.poe.tasks]
                test = "python -m unittest discover -s tests"
                [tool.poetry.group.test.dependencies]
                a = "^1.2"
                b = {version = "~0.3.1", python = "<3.11"}
                """
        },
        ["python -m unittest discover -s tests"],
        ["extras:test", "a<2,>=1.2", 'b<0.4,>=0.3.1; python_full_version < "3.11"'],
    ),
    f"{WORKFLOW} (test)": (
        {
            WORKFLOW: """
                on: [push]
                jobs:
                  benchmarks: {steps: [{run: pytest --benchmark-only}]}
                  test:
                    strategy: {matrix: {os: [windows-latest, ubuntu-latest]}}
                    steps:
                      - run: |
                          python -m pip install -U pip
                          uv pip install --system -e '.[fast]' a  # tools
                      - {if: "runner.os == 'Windows'", run: pip install pywin32}
                      - run: uv run --with b pytest --junitxml out.xml --doctest-modules 2>&1 | tee log
                      - run: pip install later
                """
        },
        ["pytest --doctest-modules"],
        ["extras:fast", "a", "b"],
    ),
    "Makefile (test)": (
        {
            WORKFLOW: "on: push\njobs: {ci: {steps: [{run: make test}]}}",
            "Makefile": "FLAGS ?= -q\ntest: tools\n\t@$(PYTHON) -m pytest $(FLAGS)\ntools:\n\tpip install a\n",
        },
        ["pytest -q"],
        ["a"],
    ),
    "justfile (test)": (
        {"justfile": "test *args:\n    pytest tests {{args}}\n"},
        ["pytest tests"],
        ["extras:test"],
    ),
    "ci/test.sh": (
        {
            WORKFLOW: "on: push\njobs: {ci: {steps: [{run: bash ci/test.sh}]}}",
            "ci/test.sh": 'set -e\nWHERE=tests\npip install a\npytest "$WHERE" "$@"\n',
        },
        ["pytest tests"],
        ["a"],
    ),
    "pyproject.toml (cibuildwheel)": (
        {
            "pyproject.toml": "[tool.cibuildwheel]\ntest-requires = 'a'\ntest-command = 'pytest {project}/tests'"
        },
        ["pytest tests"],
        ["a"],
    ),
    "pytest's settings in pytest.ini": (
        {"pytest.ini": "[pytest]\ntestpaths = tests\naddopts = --cov -n 2"},
        ["pytest"],
        ["extras:test", "pytest-cov", "pytest-xdist"],
    ),
}


@pytest.mark.parametrize("origin", SOURCES)
def test_each_source_gives_its_command_and_needs(learn, origin):
    files, expected_commands, expected_needs = SOURCES[origin]
    found = learn(files)
    assert (commands(found), needs(found)) == (expected_commands, expected_needs)
    assert found.commands[0].origin == origin


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"test/test_a.py": TEST}, ["pytest test"]),
        ({"src/demo/tests/a_test.py": TEST}, ["pytest src/demo/tests"]),
        ({"demo/__init__.py": "", "demo/test_a.py": TEST}, ["pytest demo"]),
        ({"tests/test_a.py": CASE}, ["python -m unittest discover -s tests"]),
        ({"tests/__init__.py": "", "tests/test_a.py": CASE}, ["python -m unittest discover -s tests -t ."]),
        ({"tests/test_a.py": CASE, "tests/test_b.py": MIXED}, ["pytest tests"]),
        (
            {"tests/base.py": CASE, "tests/test_b.py": "from base import T\nclass TestB(T): pass"},
            ["python -m unittest discover -s tests"],
        ),
        ({"tests.py": TEST}, ["pytest tests.py"]),
        (
            {"setup.py": "setup(test_suite='test_all')", "test_all.py": CASE, "tests/test_a.py": CASE},
            ["python -m unittest test_all"],
        ),
        (
            {"Makefile": "test:\n\tpython -m test.test_a", "test/test_a.py": CASE + MAIN},
            ["python -m unittest test.test_a"],
        ),
        ({"tests/test_a.py": TEST, "conftest.py": "pytest_collect_file = hook()"}, ["pytest"]),
        ({"conftest.py": "def pytest_collect_file(parent): pass"}, ["pytest"]),
        ({"tests/test_a.py": TEST, "examples/test_b.py": TEST}, ["pytest tests"]),
        ({"tests/test_a.py": TEST, ".venv/lib/test_b.py": TEST}, ["pytest tests"]),
        ({"tox.ini": "[testenv]\ncommands = pytest"}, []),
        ({}, []),
    ],
)
def test_the_files_alone_give_a_command(learn, files, expected):
    assert commands(learn(files, tests=None)) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[dependency-groups]\ndev = ['a']\ndocs = ['b']"}, ["groups:dev"]),
        ({"pyproject.toml": "[dependency-groups]\ndev = ['a']\nTests = ['b']"}, ["groups:tests"]),
        ({"requirements/test.txt": "a", "requirements-dev.txt": "b"}, ["-r requirements/test.txt"]),
        ({"setup.py": "NEEDS = ['a>1', 'pytest']\nsetup(tests_require=NEEDS)"}, ["a>1"]),
        ({"uv.lock": ""}, ["constraints:uv.lock"]),
        ({"tests/test_b.py": "import numpy\ndef test_it(mocker): pass"}, ["pytest-mock", "numpy"]),
    ],
)
def test_needs_that_no_command_installs(learn, files, expected):
    assert needs(learn(files, extras=())) == expected


def test_a_module_is_never_installed_by_its_name_alone(learn):
    found = learn({"tests/test_b.py": "import stranger\n" + TEST}, extras=())
    assert (needs(found), found.undeclared) == ([], {"stranger": "tests/test_b.py"})


def test_the_folder_and_the_variables_are_kept_but_no_secret(learn):
    settings = (
        "changedir = tests\nsetenv =\n MODE = strict\n API_TOKEN = hush\ncommands = python -W error -m pytest"
    )
    (command,) = learn({"tox.ini": f"[testenv]\n{settings}"}).commands
    assert (command.cwd, command.variables) == ("tests", {"MODE": "strict", "PYTHONWARNINGS": "error"})


def test_what_was_seen_and_not_taken_is_listed(learn):
    found = learn(
        {
            "tox.ini": "[testenv]\ncommands =\n pytest tests --basetemp={envtmpdir}\n mypy .\n"
            "[testenv:slow]\ncommands = pytest slow",
            "slow/test_b.py": TEST,
            "Makefile": "test:\n\tpython -m unittest",
            "poetry.lock": "",
        }
    )
    assert commands(found) == ["pytest tests"]
    notes = "\n".join(found.left_out)
    for text in ("--basetemp", "`mypy .`", "tests: slow", "slow/test_b.py", "Makefile (test)", "poetry.lock"):
        assert text in notes


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\nnot ini"},
        {"tox.ini": "[testenv]\ndeps = {[testenv]deps}\ncommands = pytest 'open"},
        {"tox.toml": "env_list = 3\nenv_run_base = 'text'\nenv = [1]"},
        {"noxfile.py": "def broken(:"},
        {"noxfile.py": b"\xff\xfe\x00"},
        {"noxfile.py": "import nox\n@nox.session\ndef tests(session):\n    tests(session)"},
        {WORKFLOW: "jobs: [unclosed"},
        {WORKFLOW: "on: push\njobs: {a: {steps: [text, {run: [1]}], strategy: {matrix: text}}, b: text}"},
        {"Makefile": "A = $(A)$(A)\ntest: test\n\tmake test $(A)"},
        {
            "pyproject.toml": "dependency-groups = 1\n[tool]\nhatch.envs.a = 2\npoetry.group = []\npdm.scripts.test = 3"
        },
    ],
)
def test_settings_that_cannot_be_read_leave_the_files_to_decide(learn, files):
    assert commands(learn(files)) == ["pytest tests"]


def test_a_byte_order_mark_and_crlf_change_nothing(learn):
    found = learn({"tox.ini": b"\xef\xbb\xbf[testenv]\r\ndeps =\r\n  a\r\ncommands = pytest \\\r\n  -x\r\n"})
    assert (commands(found), needs(found)) == (["pytest -x"], ["a"])


def test_a_workflow_gives_no_pin_of_its_matrix_and_no_second_run_for_other_branches(learn):
    workflow = """
        on: push
        jobs:
          test:
            strategy: {matrix: {version: ["==1.9", "==2.0"]}}
            steps:
              - run: pip install dep${{ matrix.version }}
              - {if: "github.ref == 'refs/heads/main'", run: pytest --run-slow}
              - {if: "github.ref != 'refs/heads/main'", run: pytest}
        """
    found = learn({WORKFLOW: workflow})
    assert (commands(found), needs(found)) == (["pytest --run-slow"], ["dep"])
    assert "`pytest`, which runs on some branches" in found.left_out[0]


def test_paths_from_a_scratch_folder_start_at_the_root(learn):
    found = learn(
        {"Makefile": "test:\n\tmkdir empty && cd empty && pytest ../tests --cov-config=../.coveragerc"}
    )
    assert commands(found) == ["pytest tests --cov-config=.coveragerc"]


def test_the_factors_of_python_2_do_not_apply(learn):
    tox = "[tox]\nenvlist = py27, py36\n[testenv]\ndeps =\n py27: mock\n a\ncommands = pytest"
    assert needs(learn({"tox.ini": tox})) == ["a"]


@pytest.mark.parametrize(
    ("files", "is_needed"),
    [
        ({"tests/test_b.py": "def test_it():\n    from tools import data", "tools/data.py": ""}, True),
        ({"tests/conftest.py": "pytest_plugins = ['tests.fixtures']"}, True),
        ({"tests/__init__.py": "", "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = tests.settings"}, True),
        ({"tests/__init__.py": "", "tests/test_b.py": "import tests.test_a"}, False),
        ({"demo/__init__.py": "", "tests/test_b.py": "import demo"}, False),
    ],
)
def test_the_root_is_put_on_the_path_only_for_helpers_that_need_it(learn, files, is_needed):
    assert learn(files).commands[0].variables == ({"PYTHONPATH": "."} if is_needed else {})


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"tox.ini": "[testenv]\ncommands_pre = pip uninstall -y a\ncommands = pytest"},
            "`pip uninstall -y a`",
        ),
        ({"setup.py": "setup(cmdclass={'test': Own})"}, "its own `test` command"),
        ({"setup.py": "cmdclass = dict(test=Own)"}, "its own `test` command"),
    ],
)
def test_what_changes_the_tests_and_cannot_be_followed_is_listed(learn, files, said):
    (note,) = learn(files).left_out
    assert said in note


def test_another_runner_can_import_tests_that_lie_in_src(learn):
    found = learn({"tox.ini": "[testenv]\ncommands = zope-testrunner --test-path=src"}, tests="src/tests.py")
    assert [command.variables for command in found.commands] == [{"PYTHONPATH": "src"}]


@pytest.mark.parametrize(
    ("imports", "command"),
    [("from test.other import *", "test/test.py"), ("import other", "discover -s test -p test.py")],
)
def test_a_script_of_tests_finds_the_modules_that_it_imports(learn, imports, command):
    files = {"test/__init__.py": "", "test/other.py": "", "test/test.py": f"{imports}\n{CASE}{MAIN}"}
    setup = learn({**files, "Makefile": "test:\n\tpython ./test/test.py -v\n"}, tests=None)
    assert commands(setup) == [f"python -m unittest {command}"]


MODES = """
    on: push
    jobs:
      test:
        strategy: {matrix: {python: ['3.9', '3.13'], mode: [a, b], label: [x, y]}}
        steps: [{run: pytest tests, env: {MODE: "${{ matrix.mode }}"}}]
"""
PARAMETRIZED = "@nox.session\n@nox.parametrize('mode', 'ab')\ndef tests(session, mode): session.run('pytest')"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({WORKFLOW: MODES}, "the run with mode: b"),
        ({"noxfile.py": PARAMETRIZED}, "its run for each value of mode"),
        ({"hatch.toml": "[envs.test]\nscripts.test = 'pytest'\nmatrix = [{mode = ['a']}]"}, "matrix of mode"),
        ({"tox.ini": "[testenv]\ncommands = python -bb -m pytest"}, "option -bb"),
        ({"Makefile": "test:\n\tpytest\n\tpython -OO -m pytest"}, "`PYTHONOPTIMIZE=2 python -m pytest`"),
        (
            {
                "tox.ini": "[testenv]\nsetenv = SLOW=0\ncommands = pytest",
                "Makefile": "test:\n\tSLOW=1 pytest",
            },
            "`SLOW=1 pytest`",
        ),
    ],
)
def test_another_way_in_which_the_project_runs_the_same_tests_is_said(learn, files, said):
    (note,) = learn(files).left_out
    assert said in note


def test_toxs_last_commands_run_tests_too(learn):
    settings = "[testenv]\ncommands = pytest\ncommands_post = python -m doctest x.txt"
    assert commands(learn({"tox.ini": settings, "x.txt": ""})) == ["pytest", "python -m doctest x.txt"]


SESSION = "import nox, os\n@nox.session\ndef tests(session):\n    "
STEPS = "on: push\njobs:\n  test:\n    steps:\n"


@pytest.mark.parametrize(
    "files",
    [
        {WORKFLOW: STEPS + """    - run: echo "SLOW=1" >> "$GITHUB_ENV"\n    - run: pytest"""},
        {WORKFLOW: STEPS + "    - run: source ci/env.sh && pytest", "ci/env.sh": "export SLOW=1"},
        {"Makefile": "test: export SLOW=1\ntest:\n\tpytest"},
        {"Makefile": "include a.mk\ntest: unit\nunit:\n\tpytest", "a.mk": "ONE = 1\nexport SLOW := $(ONE)"},
        {"noxfile.py": SESSION + "os.environ.update({'SLOW': '1'}); session.run('pytest')"},
        {"noxfile.py": SESSION + "env = dict(); env.setdefault('SLOW', '1'); session.run('pytest', env=env)"},
        {"tox.ini": b"# caf\xe9\n[testenv]\nsetenv = SLOW={env:SLOW:} 1\ncommands = pytest"},
    ],
)
def test_a_variable_reaches_the_suite(learn, files):
    assert [command.variables for command in learn(files).commands] == [{"SLOW": "1"}]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": "test:\n\tpython -m doctest *.rst", "a.rst": ""}, ["python -m doctest a.rst"]),
        (
            {"Makefile": "test:\n\tfor f in *.rst; do python -m doctest $$f; done", "a.rst": "", "b.rst": ""},
            ["python -m doctest a.rst b.rst"],
        ),
        (
            {"Makefile": "test: a.ok\n\tpytest\n%.ok: %.rst\n\tpython -m doctest $<", "a.rst": ""},
            ["python -m doctest a.rst", "pytest"],
        ),
        ({"Makefile": "A = -x\nA += -q\ntest: A += -s\ntest:\n\tpytest $(A)"}, ["pytest -x -q -s"]),
        ({"Makefile": "test::\n\tpython -m unittest\ntest::\n\tpytest"}, ["python -m unittest", "pytest"]),
        (
            {"noxfile.py": SESSION + "a = ['pytest', '-q']; a.insert(1, '-x'); session.run(*a)"},
            ["pytest -x -q"],
        ),
    ],
)
def test_commands_that_are_put_together_in_steps(learn, files, expected):
    assert commands(learn(files)) == expected


READS = {"tests/test_a.py": "import os\nSLOW = os.getenv('SLOW')\n" + TEST}
TOX = "[tox]\nenvlist = py311, py313\n[testenv]\ncommands =\n  pytest {posargs}\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"tox.ini": TOX + "  py311: python -m unittest"}, "(py311): `python -m unittest`"),
        ({"tox.ini": TOX, WORKFLOW: STEPS + "    - run: tox -- -m slow"}, "`pytest -m slow`"),
        ({"tox.ini": TOX, WORKFLOW: STEPS + "    - {run: pytest, env: {SLOW: '1'}}"}, "`SLOW=1 pytest`"),
        ({"noxfile.py": SESSION + "session.run('pytest', *(['-m', 'a'] if x() else []))"}, "`pytest -m a`"),
        (
            {"hatch.toml": "[envs.test]\nscripts.test = 'pytest'\noverrides.platform.linux.x = 1"},
            "by platform",
        ),
        ({"tox.ini": TOX, WORKFLOW: "jobs: ["}, "does not parse"),
        ({"tox.ini": "[tox\n[testenv]"}, "tox.ini: all of it"),
        ({"noxfile.py": "def tests(:"}, "noxfile.py: all of it"),
        ({"tox.ini": TOX + "  python -c 'import demo; assert demo.x'"}, "assert demo.x`"),
        ({"tox.ini": TOX + "[testenv:c]\ncommands = ctest"}, "other environments with tests: c"),
        ({"tox.ini": TOX, "Makefile": "test:\n\tcargo test"}, "Makefile (test): `cargo test`"),
        ({"tox.ini": TOX, "azure.yml": "script: sphinx-build -b doctest a b"}, "the word doctest"),
        (
            {**READS, "tox.ini": TOX + "setenv = file|test.env", "test.env": "SLOW=1"},
            "test.env: the variable SLOW",
        ),
        (
            {"tox.ini": TOX, "azure.yml": "script: pytest --doctest-modules"},
            "azure.yml: the option --doctest-modules",
        ),
        (
            {"tox.ini": TOX, "conftest.py": "def f(p): p.addoption('--all')", "ci/all.sh": "$RUN --all"},
            "ci/all.sh: the option --all",
        ),
    ],
)
def test_what_changes_the_tests_and_is_not_taken_is_said(learn, files, said):
    (note,) = learn(files).left_out
    assert said in note


def test_a_switch_that_is_taken_or_that_nothing_sets_is_not_said(learn):
    assert not learn({**READS, "tox.ini": TOX + "passenv = SLOW\n# SLOW=1"}).left_out
    assert not learn({**READS, "tox.ini": TOX + "setenv = SLOW=1"}).left_out
