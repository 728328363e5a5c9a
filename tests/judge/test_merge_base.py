"""`--base REF` runs the base as it was: with its own requirements, local dependencies and whole suites."""

import shutil
import subprocess

import pytest
from packaging_kit import make_wheel

FINE = "def test_fine(): pass\n"


def commit(project):
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "base"]):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
        subprocess.run(["git", *identity, *words], cwd=project.root, check=True)


def classes(project, status=1):
    return [failure["class"] for failure in project.run("--base", "main", status=status).json["failures"]]


@pytest.mark.parametrize("where", ["pyproject", "install"])
def test_a_change_of_requirements_that_breaks_a_test_is_new(project, where):
    for version in ("1.0", "2.0"):
        project.dependency("dep", version)
    project.source(requires=["dep"])
    project.write({"tests/test_it.py": f"import dep\n{FINE}def test_it(): assert dep.__version__ == '2.0'"})
    project.matrix("suites: {unit: tests}", subject=".")
    commit(project)
    if where == "pyproject":
        project.source(requires=["dep<2"])
    else:
        project.matrix("suites: {unit: tests}\ninstall: [dep<2]", subject=".")
    assert classes(project) == ["new"]


def test_a_change_to_a_dependency_in_the_repository_is_new(project):
    project.source(requires=["dep"])
    pyproject = (
        (project.root / "pyproject.toml").read_text().replace("'demo'", "'dep'").replace('["dep"]', "[]")
    )
    project.write({"libs/dep/pyproject.toml": pyproject, "libs/dep/dep/__init__.py": "OK = True"})
    shutil.copy(project.root / "backend.py", project.root / "libs/dep")
    project.write({"tests/test_it.py": f"import dep\n{FINE}def test_it(): assert dep.OK"})
    project.matrix("matrix: {deps: {dep: [libs/dep]}}\nsuites: {unit: tests}", subject=".")
    commit(project)
    project.write({"libs/dep/dep/__init__.py": "OK = False"})
    assert classes(project) == ["new"]


def test_a_command_that_fails_on_both_sides_is_never_green(project):
    project.source()
    project.matrix("suites: {script: {run: [python, -c, 'raise SystemExit(1)']}}", subject=".")
    commit(project)
    assert project.run("--base", "main").returncode in (1, 3)


@pytest.mark.parametrize("broken", ["tests/conftest.py", "tests/test_more.py"])
def test_tests_that_neither_side_can_collect_are_not_excused(project, broken):
    project.source()
    project.write({"tests/test_it.py": FINE, broken: "import not_installed"})
    project.matrix("suites: {unit: tests}", subject=".")
    commit(project)
    assert project.run("--base", "main").returncode in (1, 3)


def test_an_edit_to_the_matrix_is_not_drift(project, tmp_path):
    project.dependency("dep", "1.0")
    test = f"import os\n{FINE}def test_it(): assert os.environ['MODE'] == 'fast'"
    project.suite(test, more="install: [dep]\nenv: {MODE: fast}")
    project.run("--out", tmp_path / "base", status=0)
    project.dependency("dep", "2.0")
    project.suite(test, more="install: [dep]\nenv: {MODE: slow}")
    assert project.run("--base", tmp_path / "base", status=1).json["failures"][0]["class"] == "new"


def test_an_edit_to_a_dependency_from_a_path_is_not_drift(project, tmp_path):
    project.dependency("tool", "1.0")
    make_wheel(tmp_path / "dep", "dep", files={"dep.py": "OK = True"})
    project.suite(
        f"import dep\n{FINE}def test_it(): assert dep.OK",
        more="install: [tool]\nmatrix: {deps: {dep: [../dep]}}",
    )
    project.run("--out", tmp_path / "base", status=0)
    project.dependency("tool", "2.0")
    make_wheel(tmp_path / "dep", "dep", files={"dep.py": "OK = False"})
    assert project.run("--base", tmp_path / "base", status=1).json["failures"][0]["class"] == "new"
