"""The gate refuses a result whose suite would now read other files, and takes one from any clone of the commit."""

import os
import shutil
import subprocess

import pytest

TEST = """
import json, pathlib, time
import support.numbers
here = pathlib.Path(__file__).parent
def test_cases():
    for case in (here.parent / "cases").iterdir():
        assert json.loads(case.read_text()) == support.numbers.ONE
def test_link():
    assert (here / "link.json").read_text().strip() in ("1", "../cases/a.json")
def test_optional():
    path = here.parent / "downloads" / "big.txt"
    assert not path.exists() or path.read_text()
"""
WRITING = """
def test_writes():
    (here / "output.txt").write_text(str(time.time_ns()))
"""
FILES = {
    "tests/test_it.py": TEST,
    "tests/native.h5": "read unseen",
    "support/numbers.py": "ONE = 1\n",
    "support/unused.py": "",
    "cases/a.json": "1\n",
    "cases/b.json": "1\n",
    "downloads/big.txt": "fetched",
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".gitignore": "downloads\n",
}


def git(project, *words):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=project.root, check=True)


def prepare(project, matrix="suites: {unit: tests}"):
    project.subject()
    project.write(FILES)
    link(project.root / "tests/link.json", "../cases/a.json")
    project.matrix(matrix)
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, "commit", "-qm", "first")


def link(path, target):
    """Make a symlink as git does. On Windows that is a file that holds the target."""
    path.unlink(missing_ok=True)
    if os.name == "nt":
        path.write_text(target)
    else:
        path.symlink_to(target)


@pytest.mark.parametrize("reused", [False, True])
def test_an_edit_to_what_the_suite_used_is_named(project, reused):
    prepare(project)
    project.compat("run", "--no-check" if reused else "--rerun", status=0)
    if reused:
        assert project.compat("run", "--json", status=0).json["cells"][0]["cached"]
    project.compat("gate", status=0)
    edits = {
        "support/numbers.py": lambda path: path.write_text("ONE = 2"),
        "cases/a.json": lambda path: path.write_text("2"),
        "cases/b.json": lambda path: path.unlink(),
        "cases/c.json": lambda path: path.write_text("2"),
        "tests/native.h5": lambda path: path.write_text("other"),
        "tests/link.json": lambda path: link(path, "../cases/b.json"),
        "downloads/big.txt": lambda path: path.write_text(""),
    }
    for name, edit in edits.items():
        edit(project.root / name)
        claims = project.compat("gate", "--json", status=1).json["unproven"]
        assert any(f"test code or data ({name})" in claim["reason"] for claim in claims), name
        git(project, "checkout", "-q", ".")
        git(project, "clean", "-qf", "cases")


def test_another_clone_and_unrelated_edits_keep_the_evidence(project):
    prepare(project)
    project.write({"tests/test_it.py": TEST + WRITING})
    project.compat("run", status=0)
    shutil.rmtree(project.root / "downloads")
    project.write({"support/unused.py": "1", "CHANGES.txt": "", "tests/output.txt": "another run's"})
    (project.root / "cases/a.json").write_bytes(b"1\r\n")
    (project.root / "tests/native.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    project.compat("gate", status=0)


def test_a_program_that_is_not_python_may_have_read_anything(project):
    prepare(project, "suites: {unit: {run: [git, grep, -q, ONE]}}")
    project.compat("run", status=0)
    project.write({"README.md": "More words."})
    project.compat("gate", status=0)
    project.write({"support/unused.py": "1"})
    assert "support/unused.py" in project.compat("gate", status=1).output


def test_mending_the_data_is_no_flakiness_and_spoiling_it_outdates_a_pass(project):
    prepare(project, "suites: {unit: tests, other: {run: [python, -c, pass]}}")
    project.write({"cases/b.json": "2"})
    project.compat("run", "--out", "runs/1", status=1)
    project.write({"cases/b.json": "1"})
    project.compat("run", "--out", "runs/2", status=0)
    project.compat("report", "runs", status=0)
    project.compat("gate", "runs", status=0)
    project.write({"cases/b.json": "2"})
    project.compat("gate", "runs", status=1)
