"""Differences that a failure's message, or the project's hash, does not show."""

import os

import pytest
from git_kit import commit_all

COMPARISONS = """
import unittest
import demo
EXPECTED = [f"line {n}" for n in range(200)]
def test_text(): assert "\\n".join(demo.LINES) == "\\n".join(EXPECTED)
def test_list(): assert demo.LINES == EXPECTED
def test_fine(): pass
class Case(unittest.TestCase):
    def test_case(self): self.assertEqual(demo.LINES, EXPECTED)
    def test_fine(self): pass
"""


@pytest.mark.parametrize(("runner", "failing"), [("pytest: tests", 3), ("unittest: discover -s tests", 1)])
@pytest.mark.parametrize(("edit", "status"), [("# harmless", 0), ("LINES[100] = 'line 1OO'", 1)])
def test_a_shortened_difference_excuses_only_the_same_values(project, edit, status, runner, failing):
    broken = "LINES = ['wrong'] * 20 + [f'line {n}' for n in range(20, 200)]\n"
    project.subject({"demo/__init__.py": broken})
    project.write({"tests/test_it.py": COMPARISONS})
    project.matrix(f"suites: {{unit: {{{runner}, retries: 0}}}}")
    project.run("--out", ".compat/base", status=1)
    project.subject({"demo/__init__.py": broken + edit})
    classes = [one["class"] for one in project.run("--base", ".compat/base", status=status).json["failures"]]
    assert classes.count("base") == (0 if status else failing)


def test_ignored_data_that_changed_is_no_drift(project):
    project.subject(requires=["dep"])
    project.dependency("dep", "1.0")
    project.write({".gitignore": "data/\nwheels/\n", "data/x": "1"})
    project.suite("def test_it(): assert open('data/x').read() == '1'")
    commit_all(project.root)
    project.run("--out", ".compat/base", status=0)
    project.dependency("dep", "2.0")
    project.write({"data/x": "2"})
    assert project.run("--base", ".compat/base", status=1).json["failures"][0]["class"] == "new"


@pytest.mark.parametrize(
    "link",
    [pytest.param("symlink", marks=pytest.mark.skipif(os.name == "nt", reason="uses symlinks")), "link"],
)
def test_a_file_that_is_read_through_a_link_in_the_temporary_folder_counts(project, link):
    project.write({"examples/show.py": "A = 1"})
    project.suite(f"""
        import os, runpy
        def test_it(tmp_path):
            os.{link}(os.path.abspath("examples/show.py"), tmp_path / "show.py")
            runpy.run_path(str(tmp_path / "show.py"))
    """)
    project.run(status=0)
    project.write({"examples/show.py": "raise KeyError"})
    project.run(status=1)


def test_the_gate_sees_an_edit_to_a_doctest_file_or_a_named_module(project):
    files = {"docs/use.rst": ">>> 1\n1\n", "scripts/smoke.py": "A = 1\n"}
    project.write(files)
    project.matrix("suites: {docs: docs/use.rst, smoke: {run: [python, -m, scripts.smoke]}}")
    project.compat("run", status=0)
    for name, text in files.items():
        project.write({name: text + "\n2\n"})
        assert "test code" in project.compat("gate", status=1).output
        project.write({name: text})
    project.compat("gate", status=0)


def test_a_ref_that_lacks_ignored_data_excuses_nothing(project):
    project.source()
    test = """
        import demo, os
        def test_fine(): pass
        def test_it():
            is_same = os.path.exists('x') and open('x').read() == demo.ORIGIN
            assert is_same
    """
    project.write({".gitignore": "/x\nwheels/\ndist/\n", "x": "source", "tests/test_it.py": test})
    project.matrix("suites: {unit: tests}", subject=".")
    commit_all(project.root)
    project.write({"demo/__init__.py": "ORIGIN = 'broken'"})
    done = project.run("--base", "HEAD", status=1)
    assert done.json["failures"][0]["class"] == "unclassified"
