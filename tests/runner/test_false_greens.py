"""Suites that a plain pytest run would pass, and that compat must not."""

import os
import subprocess
import sys

import pytest
from project_kit import failures

posix = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
PASSING = "def test_it(): pass"


def test_a_passing_suite_passes(project):
    project.suite(
        "import demo, pytest\ndef test_a(): assert demo.__version__ == '1.0'\ndef test_b(): pytest.skip()"
    )
    report = project.run(status=0).json
    (cell,) = report["cells"]
    assert (report["schema"], report["verdict"], cell["status"]) == (1, "passed", "passed")
    assert cell["tests"] == {"passed": 1, "failed": 0, "skipped": 1, "not_run": 0}


def test_a_failure_shows_its_cause_its_log_and_how_to_rerun_it(project):
    project.suite("def test_it(): raise KeyError('[bold]\\x1b[2Jboom')")
    shown = project.compat("run", "--no-check", status=1).stdout
    assert "tests/test_it.py::test_it" in shown
    assert "[bold]" in shown
    assert "\x1b" not in shown
    log = next(line.partition("log: ")[2] for line in shown.splitlines() if "log: " in line)
    assert "KeyError" in (project.root / log).read_text()
    rerun = next(line.partition("rerun: compat ")[2] for line in shown.splitlines() if "rerun: " in line)
    project.compat(*rerun.split(), status=1)


def test_a_missing_interpreter_is_an_error_beside_passing_cells(project):
    project.matrix(f"matrix: {{python: [3.{sys.version_info.minor}, 3.30]}}")
    report = project.run(status=3).json
    assert [cell["status"] for cell in report["cells"]] == ["passed", "error"]
    assert "Python 3.30 is not on PATH" in report["cells"][1]["reason"]


@pytest.mark.parametrize(
    "matrix", ["{os: [linux-aarch64, windows-arm64]}", "{os: [linux], exclude: [{os: linux}]}"]
)
def test_no_cell_ran(project, matrix):
    project.matrix(f"matrix: {matrix}")
    report = project.run(status=3).json
    assert report["verdict"] == "incomplete"
    assert "No cell ran" in report["problems"][0]


@pytest.mark.parametrize(
    ("code", "options", "why"),
    [
        ("", "", "collected no tests"),
        (
            "import pytest\ndef test_it(): pytest.skip('no GPU')",
            "",
            "skipped 1 test and passed none (no GPU)",
        ),
        ("import pytest\npytest.importorskip('absent')", "", "skipped 1 test"),
        ("import pytest\n@pytest.mark.xfail\ndef test_it(): assert 0", "", "skipped 1 test"),
        (PASSING, "args: --collect-only", "collected 1 test and ran none"),
        (PASSING, "args: --setup-only", "collected 1 test and ran none"),
    ],
)
def test_a_suite_that_showed_nothing(project, code, options, why):
    project.suite(code, options)
    (cell,) = project.run(status=3).json["cells"]
    assert why in failures(cell)["unit"]


def test_the_ceiling_on_skips(project):
    project.suite(f"import pytest\n{PASSING}\ndef test_b(): pytest.skip('later')", "max-skipped: 40%")
    (cell,) = project.run(status=1).json["cells"]
    assert "1 of 2 tests were skipped, over the ceiling of 40% (later)" in failures(cell)["unit"]


@pytest.mark.parametrize(
    ("statement", "ending"),
    [
        pytest.param("ctypes.string_at(0)", "killed by SIGSEGV", marks=posix),
        pytest.param("os.kill(os.getpid(), 9)", "killed by SIGKILL (out of memory?)", marks=posix),
        ("os._exit(0)", "exited with status 0"),
        ("pytest.exit('bye', returncode=0)", "exited with status 0"),
    ],
)
def test_a_test_that_ends_the_process_is_named_and_the_rest_still_run(project, statement, ending):
    project.suite(
        f"import ctypes, os, pytest\n{PASSING}\ndef test_ends(): {statement}\ndef test_after(): pass"
    )
    (cell,) = project.run(status=1).json["cells"]
    assert ending in failures(cell)["tests/test_it.py::test_ends"]
    assert cell["tests"] == {"passed": 2, "failed": 1, "skipped": 0, "not_run": 0}


def test_a_file_that_ends_the_process_on_import_costs_no_other_file(project):
    project.suite(PASSING)
    project.write({"tests/test_a.py": "import os; os._exit(0)", "tests/test_b.py": "import absent"})
    (cell,) = project.run(status=1).json["cells"]
    assert failures(cell)["tests/test_a.py"].startswith("Crash")
    assert failures(cell)["tests/test_b.py"] == "ModuleNotFoundError: No module named 'absent'"
    assert cell["tests"]["passed"] == 1


@pytest.mark.parametrize(
    "conftest",
    [
        "import os; os._exit(0)",
        "import pytest\ndef pytest_sessionstart(): pytest.exit('bye', returncode=0)",
        "import atexit, os; atexit.register(os._exit, 7)",
    ],
)
def test_an_ending_outside_any_test(project, conftest):
    project.suite(PASSING)
    project.write({"tests/conftest.py": conftest})
    (cell,) = project.run(status=1).json["cells"]
    assert failures(cell)["unit"].startswith("Crash")


def test_an_exit_status_that_a_conftest_forges(project):
    project.suite("def test_it(): assert 1 == 2")
    project.write({"tests/conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0"})
    (cell,) = project.run(status=1).json["cells"]
    assert failures(cell) == {"tests/test_it.py::test_it": "AssertionError: assert 1 == 2"}


def test_only_stated_variables_get_in(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/intruder.py").touch()
    code = """
        import importlib.util, os, site
        def test_it():
            assert not importlib.util.find_spec("intruder") and not site.ENABLE_USER_SITE
            assert [os.environ.get(name) for name in ("STRAY", "MINE_A", "SET", "OWN")] == [None, "a", "b", "c"]
    """
    project.suite(code, "env: {OWN: c}", "pass-env: [MINE_*]\nenv: {SET: b}")
    inherited = {
        "PYTEST_ADDOPTS": "--co",
        "PYTHONPATH": str(tmp_path / "elsewhere"),
        "STRAY": "x",
        "MINE_A": "a",
    }
    assert project.run(env=inherited, status=0).json["cells"][0]["tests"]["passed"] == 1


def test_the_source_tree_shadows_the_wheel_by_no_route(project):
    code = """
        import importlib.metadata, multiprocessing, subprocess, sys
        CHECK = "import demo, importlib.metadata as m; assert demo.__version__ == m.version('demo') == '1.0'"
        def test_here(): exec(CHECK)
        def test_child(): subprocess.run([sys.executable, "-c", CHECK], check=True)
        def test_child_with_path(): subprocess.run([sys.executable, "-c", CHECK], check=True, env={"PYTHONPATH": "."})
        def test_spawned():
            child = multiprocessing.get_context("spawn").Process(target=exec, args=(CHECK, {}))
            child.start(), child.join()
            assert child.exitcode == 0
        def test_left_out_of_the_wheel():
            assert subprocess.run([sys.executable, "-c", "import demo.forgotten"]).returncode
    """
    project.suite(code, more="# and without our plugin\n  again: {run: python -m pytest tests}")
    project.write(
        {
            "demo/__init__.py": "__version__ = 'source'",
            "demo/forgotten.py": "",
            "demo.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: demo\nVersion: 0.0\n",
            "tests/__init__.py": "",
            "conftest.py": "import sys; sys.modules.pop('demo', None); sys.path.insert(0, '.')",
            "pytest.ini": "[pytest]\npythonpath = .",
        }
    )
    (cell,) = project.run(status=0).json["cells"]
    assert cell["tests"]["passed"] == 6


def test_tests_inside_the_package_run_against_the_wheel(project):
    test = "import demo\ndef test_it(): assert demo.__version__ == '1.0'"
    project.write(dict.fromkeys(["demo/__init__.py", "demo/conftest.py", "demo/tests/__init__.py"], ""))
    project.write({"demo/tests/test_it.py": test, "demo/test_beside.py": test})
    project.matrix("suites: {folder: demo/tests, package: demo}")
    assert project.run(status=0).json["cells"][0]["tests"]["passed"] == 3


def test_a_source_module_that_is_forced_in_is_reported(project):
    project.suite(
        """
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("demo", "demo/__init__.py")
        sys.modules["demo"] = importlib.util.module_from_spec(spec)
        def test_it(): pass
        """
    )
    project.write({"demo/__init__.py": ""})
    (cell,) = project.run(status=1).json["cells"]
    assert "did not run against the wheel: demo came from" in failures(cell)["unit"]


def test_an_installed_version_that_differs_from_the_lock(project):
    project.dependency(
        "dep", "1.0", {"dep.py": "", "stowaway-2.0.egg-info/PKG-INFO": "Name: stowaway\nVersion: 2.0\n"}
    )
    project.matrix("install: dep")
    (cell,) = project.run(status=1).json["cells"]
    assert failures(cell) == {"packages": "LabelMismatch: stowaway is 2.0 where the lock has none"}


def test_a_built_wheel_that_conflicts_with_the_pin(project):
    project.dependency("dep", "1.0")
    project.source(requires=["dep"], extra="[tool.backend]\nalso-requires = ['dep>=2']")
    project.matrix("matrix: {deps: {dep: 1.0}}", subject=".")
    (cell,) = project.run(status=1).json["cells"]
    assert "requires dep>=2, but the cell's lock has 1.0" in cell["reason"]


@pytest.mark.parametrize(("policy", "status"), [("", 1), ("policy: {flaky: pass}", 0)])
def test_a_flaky_test_is_always_shown(project, tmp_path, policy, status):
    mark = tmp_path / "mark"
    project.suite(
        f"import os\ndef test_it(): assert os.path.exists({str(mark)!r}) or os.mkdir({str(mark)!r})",
        more=policy,
    )
    finished = project.run(status=status)
    assert finished.json["cells"][0]["stages"][-1]["failures"][0]["flaky"]
    assert "flaky" in finished.stderr
    assert not project.run(status=0).json["cells"][0]["cached"]


@pytest.mark.parametrize(
    ("command", "why"), [("[python, -c, 'exit(4)']", "status 4"), ("ruff", "Cannot start")]
)
def test_a_command_fails_by_its_status_and_never_comes_from_our_own_environment(project, command, why):
    project.matrix(f"suites: {{docs: {{run: {command}}}}}")
    path = os.path.dirname(sys.executable)  # noqa: PTH120
    (cell,) = project.run(status=1, env={"PATH": path}).json["cells"]
    assert why in failures(cell)["docs"]


@pytest.mark.skipif(os.name != "nt", reason="only Windows writes a code page into a pipe")
def test_what_a_command_starts_writes_the_code_page_as_in_a_plain_run(project):
    project.write(
        {
            "go.py": "import subprocess, sys\nsubprocess.check_output([sys.executable, '-c', 'print(chr(10003))'])"
        }
    )
    plain = subprocess.run([sys.executable, "go.py"], cwd=project.root, capture_output=True)
    project.matrix("suites: {go: {run: python go.py}}")
    project.run(status=plain.returncode)


@pytest.mark.skipif(os.name != "nt", reason="only Windows runs batch files")
@pytest.mark.core
def test_a_batch_file_starts_in_its_folder_and_gets_no_argument_that_cmd_would_read(project):
    project.write({"sub/ok.bat": "@exit /b 0", "sub/2": "mine"})
    project.matrix("suites: {ok: {run: ./ok.bat, cwd: sub}, bad: {run: [./ok.bat, 'numpy>=2'], cwd: sub}}")
    (cell,) = project.run(status=1).json["cells"]
    assert list(failures(cell)) == ["bad"] and "numpy>=2" in failures(cell)["bad"]
    assert (project.root / "sub/2").read_text() == "mine"


def test_an_old_pkg_info_in_the_users_folder_does_not_set_the_range(project):
    for version in ("1.0", "2.0"):
        project.dependency("dep", version)
    project.source(requires=["dep>=1"], extra="dynamic = ['classifiers']")
    project.write({"PKG-INFO": "Metadata-Version: 2.2\nName: demo\nVersion: 1.0\nRequires-Dist: dep>=2\n"})
    project.matrix("matrix: {deps: {dep: lowest}}", subject=".")
    assert project.run(status=0).json["cells"][0]["packages"]["dep"] == "1.0"
