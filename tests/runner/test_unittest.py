"""unittest suites have the guarantees of pytest suites."""

import pytest
from project_kit import failures

from compat.environments import interpreters
from compat.evidence import store
from compat.model.targets import Python

WHEEL = {"demo/__init__.py": "from .core import ORIGIN\n", "demo/core.py": "ORIGIN = 'wheel'\n"}
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): {}\n"


def run(project, suites, status, *arguments):
    project.matrix(f"suites: {{{suites}}}")
    project.run(*arguments, status=status)
    return store.read(project.root / ".compat/evidence").cells[0].suites


def outcomes(stage):
    return {test: outcome for test, (outcome, _) in stage.tests.items()}


@pytest.mark.parametrize(("source", "shipped"), [("", True), ("src/", False)])
def test_the_wheel_is_the_subject_wherever_discovery_starts(project, source, shipped):
    test = CASE.format("import demo; assert demo.ORIGIN == 'wheel'")
    tests = {"demo/tests/__init__.py": "", "demo/tests/test_a.py": test, "demo/sub/__init__.py": ""}
    tests["demo/sub/tests.py"] = test
    project.subject({**WHEEL, **(tests if shipped else {"demo/sub/__init__.py": ""})})
    tree = {**WHEEL, **tests, "demo/core.py": "ORIGIN = 'tree'\n"}
    project.write({source + name: text for name, text in tree.items()})
    commands = {
        "top": f"discover, -s, ./{source}",
        "inside": f"discover, -s, {source}demo",
        "folder": f"discover, -s, {source}demo, -t, ./{source}",
        "dotted": "discover, -s, demo.tests",
        "named": "demo.tests.test_a, demo.sub.tests.T.test_it",
    }
    stages = run(
        project, ", ".join(f"{name}: {{unittest: [{words}]}}" for name, words in commands.items()), 0
    )
    both = [f"{source}demo/tests/test_a.py::T::test_it", f"{source}demo/sub/tests.py::T::test_it"]
    for name, stage in stages.items():
        assert set(stage.tests) == set(both[:1] if name == "dotted" else both), name


def test_a_crash_is_named_and_the_rest_runs(project):
    in_class = "    @classmethod\n    def setUpClass(cls): import os; os._exit(0)\n"
    project.write(
        {
            "tests/test_a.py": "import os; os._exit(0)",
            "tests/test_b.py": CASE.format("import os; os._exit(0)"),
            "tests/test_c.py": CASE.format("pass") + in_class,
            "tests/test_d.py": CASE.format("pass"),
        }
    )
    stage = run(project, "unit: {unittest: [discover, tests], retries: 0}", 1)["unit"]
    crashed = ["tests/test_a.py", "tests/test_b.py::T::test_it", "tests/test_c.py::T::test_it"]
    assert [(failure.test, failure.type) for failure in stage.failures] == [(t, "Crash") for t in crashed]
    assert outcomes(stage)["tests/test_d.py::T::test_it"] == "passed"


def test_load_tests_with_its_own_suite_duplicates_and_doctests(project):
    project.subject({"demo/__init__.py": "def f():\n    '''\n    >>> 1\n    2\n    >>> 1 / 0\n    '''\n"})
    code = """
        import doctest, unittest, demo
        MODE = []
        class T(unittest.TestCase):
            def test_it(self): self.assertEqual(MODE, [])
        class InMode(unittest.TestSuite):
            def run(self, result):
                MODE.append(self.countTestCases())
                super().run(result)
                MODE.clear()
        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([tests, InMode([T("test_it")]), doctest.DocTestSuite(demo)])
    """
    project.write({"test_it.py": code})
    stage = run(project, "unit: {unittest: []}", 1)["unit"]
    assert outcomes(stage) == {
        "test_it.py::T::test_it": "passed",
        "test_it.py::T::test_it[#2]": "failed",
        "test_it.py::demo.f": "failed",
    }
    assert [(failure.type, failure.frames[0]) for failure in stage.failures] == [
        ("AssertionError", "test_it.py: T.test_it: self.assertEqual(MODE, [])"),
        ("DocTestFailure", "demo/__init__.py: demo.f: >>> 1"),
        ("ZeroDivisionError", "demo/__init__.py: demo.f: >>> 1 / 0"),
    ]


def test_retries_failfast_skipped_modules_and_wrong_arguments(project, tmp_path):
    once = f"import os; os.path.exists({str(tmp_path / 'seen')!r}) or (os.mkdir({str(tmp_path / 'seen')!r}), 1 / 0)"
    project.write(
        {
            "flaky.py": CASE.format(once),
            "fast.py": CASE.format("print('held back'); self.fail()") + "    def test_later(self): pass\n",
            "skips/test_a.py": CASE.format("pass"),
            "skips/test_b.py": CASE.format("pass")
            + "    def test_2(self): pass\nraise unittest.SkipTest('no')",
        }
    )
    suites = (
        "flaky: {unittest: [flaky.py]}, fast: {unittest: [-f, -b, fast]}, absent: {unittest: [absent]}, "
        "skips: {unittest: [discover, skips], max-skipped: 60%}, folder: {unittest: [discover, -s, absent]}, "
        "flag: {unittest: [--absent]}, none: {unittest: []}"
    )
    stages = run(project, suites, 1)
    assert outcomes(stages.pop("flaky")) == {"flaky.py::T::test_it": "flaky"}
    assert "held back" in stages["fast"].failures[0].detail
    assert "unrecognized arguments: --absent" in stages["flag"].failures[0].message
    assert {name: [failure.type for failure in stage.failures] for name, stage in stages.items()} == {
        "fast": ["AssertionError", "NotRun"],
        "absent": ["ModuleNotFoundError"],
        "skips": ["TooManySkipped"],
        "folder": ["ImportError"],
        "flag": ["Crash"],
        "none": ["NothingRan"],
    }


def test_a_module_that_the_wheel_lacks_fails_with_its_cause(project):
    project.subject(WHEEL)
    project.write({**WHEEL, "demo/forgotten.py": "", "test_it.py": "import demo.forgotten"})
    project.matrix("suites: {unit: {unittest: []}}")
    cell = project.run(status=1).json["cells"][0]
    assert failures(cell) == {"test_it.py": "ModuleNotFoundError: No module named 'demo.forgotten'"}


@pytest.mark.parametrize("minor", range(8, 16))
def test_each_installed_python_records_the_same_results(project, minor):
    if not interpreters.installed(Python(minor)):
        pytest.skip(f"Python 3.{minor} is not installed")
    code = """
        import doctest, unittest
        def example():
            '>>> 1'
        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([tests, doctest.DocTestSuite()])
        class T(unittest.TestCase):
            def test_equal(self): self.assertEqual(list(range(300)), [])
            def test_error(self, key="k"): {}[key]
            def test_parts(self):
                with self.subTest(n=1): self.assertTrue(0)
            def test_passes(self): pass
    """
    project.write({"tests/test_a.py": code})
    project.matrix(
        f"matrix: {{python: ['3.{minor}']}}\nsuites: {{unit: {{unittest: [discover, -s, tests]}}}}"
    )
    project.run(status=1)
    stage = store.read(project.root / ".compat/evidence").cells[0].suites["unit"]
    assert sorted(outcomes(stage).values()) == ["failed"] * 4 + ["passed"]
    assert {"AssertionError", "KeyError"} <= {failure.type for failure in stage.failures}
    assert len(stage.failures) == 4


@pytest.mark.parametrize(("origin", "status"), [("wheel", 0), ("tree", 1)])
def test_another_runner_that_discovers_tests_finds_those_that_the_wheel_ships(project, origin, status):
    tests = {
        "demo/tests/__init__.py": "",
        "demo/tests/test_a.py": CASE.format(f"import demo; assert demo.ORIGIN == {origin!r}"),
    }
    project.subject({**WHEEL, **tests})
    project.write({**WHEEL, **tests, "demo/core.py": "ORIGIN = 'tree'\n"})
    run(project, "own: {run: [python, -m, unittest, discover, -s, demo/tests, -t, .]}", status)
    (log,) = project.root.glob(".compat/evidence/cells/*/suite-own.log")
    assert "Ran 1 test" in log.read_text()
