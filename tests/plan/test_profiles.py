"""Several profiles in one run."""

import pytest
from project_kit import PYTHON, SYSTEM

MATRIX = """
profiles:
  a:
    matrix: {deps: {dep: [1, 2]}}
    suites: {first: tests, unit: {pytest: tests, args: -k it}}
  b:
    matrix: {deps: {dep: [2, 3]}}
    suites: {second: tests, unit: tests}
  optional:
    matrix: {deps: {dep: 2}}
    install: more
    imports: more
    env: {MORE: "True"}
    setup: [[python, -c, import more]]
    suites: {first: tests}
  pre: {index: {pre: true}}
"""
TEST = """
import importlib.util, os
def test_it(): assert os.getenv("MORE", "False") == str(bool(importlib.util.find_spec("more")))
"""


@pytest.fixture
def profiles(project):
    for name, version in (("dep", "1"), ("dep", "2"), ("dep", "3"), ("more", "1")):
        project.dependency(name, version)
    project.write({"tests/test_it.py": TEST})
    project.matrix(MATRIX)
    return project


def test_the_cells_are_the_union_and_each_has_the_suites_of_its_profiles(profiles):
    plan = profiles.plan("-p", "b", "-p", "a", status=0).json
    assert plan["profile"] == "a,b"
    assert {cell["axes"]["dep"]: {*plan["suites"]} - {*cell["not_applying"]} for cell in plan["cells"]} == {
        "1": {"first", "unit@a"},
        "2": {"first", "unit@a", "second", "unit@b"},
        "3": {"second", "unit@b"},
    }
    assert "differ in 'index'" in profiles.plan("-p", "a,pre", status=2).stderr


def test_a_profiles_packages_and_variables_reach_its_own_cells_alone(profiles):
    profiles.matrix(MATRIX.replace("[1, 2]", "2").replace(", unit: {pytest: tests, args: -k it}", ""))
    cells = profiles.run("-p", "a", "-p", "optional", status=0).json["cells"]
    assert [(cell["id"], "more" in cell["packages"], cell["tests"]["passed"]) for cell in cells] == [
        (f"py{PYTHON}-{SYSTEM}-dep@2-profile@a", False, 1),
        (f"py{PYTHON}-{SYSTEM}-dep@2-profile@optional", True, 1),
    ]

    def judged():
        claims = profiles.compat("gate", "--json").json["claims"]
        return [claim["status"] for claim in claims if claim["id"].startswith("cell:")]

    assert judged() == ["proven", "proven"]
    file = profiles.root / "matrix.yaml"
    file.write_text(file.read_text().replace("imports: more", "imports: [more, dep]"))
    assert judged() == ["unproven", "unproven"]
