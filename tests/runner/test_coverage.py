"""Coverage measures the wheel, and merges over cells under the project's own paths."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from packaging_kit import repack

PACKAGE = """\
import dep

def either():
    if dep.OLD:
        return "old"
    return (
        "new"
    )

def in_child(_=None):
    return 1

def in_worker(_):
    return 2

def never():
    return 3

def excluded():  # pragma: no cover
    return 4
"""
TESTS = """
import multiprocessing, subprocess, sys
import demo
def test_it():
    assert demo.either()
    subprocess.run([sys.executable, "-c", "import demo; demo.in_child()"], check=True)
    with multiprocessing.Pool(1) as pool:
        pool.map(demo.in_worker, [0])
        if sys.platform == "win32":  # where a worker that is terminated can save nothing
            pool.close(), pool.join()
"""


@pytest.fixture(scope="module")
def coverage_tools(tmp_path_factory):
    return repack(tmp_path_factory.mktemp("coverage"), "pytest-cov", "coverage")


@pytest.fixture(params=["", "src/"])
def measured(project, coverage_tools, request):
    project.tools, project.prefix = coverage_tools, request.param
    files = {"demo/__init__.py": PACKAGE, "demo/unused.py": "A = 1\n", "demo/omitted.py": "B = 1\n"}
    project.subject(files, requires=["dep"])
    project.write({request.param + name: text for name, text in files.items()})
    project.write({"tests/test_it.py": TESTS, ".coveragerc": f"[run]\nomit = {request.param}demo/omitted.py"})
    for version in ("1.0", "2.0"):
        project.dependency("dep", version, {"dep.py": f"OLD = {version == '1.0'}"})
    return project


def test_cells_and_shards_merge_under_the_projects_paths(measured):
    measured.matrix("coverage: true\nmatrix: {deps: {dep: ['1.0', '2.0']}}\nsuites: {unit: tests}")
    for shard in ("1", "2"):
        measured.run("--shard", f"{shard}/2", "--out", f".compat/out/{shard}", status=0)
    done = measured.compat(
        "report", ".compat/out", "--json", "--coverage", ".compat/c.xml", "--html", ".compat/c.html", status=0
    )
    merged, main = done.json["coverage"], f"{measured.prefix}demo/__init__.py"
    assert {file["path"]: file["missing"] for file in merged["files"]} == {
        main: [17],
        f"{measured.prefix}demo/unused.py": [1],
    }
    assert sorted(part["lines"][main] for part in merged["partly_reached"]) == [[5], [6]]
    assert "coverage: 83.3%: 10 of 12 lines, over 2 cells" in done.stderr and "only with dep" in done.stderr
    xml = ElementTree.parse(measured.root / ".compat/c.xml").getroot()
    assert (xml.get("lines-covered"), xml.get("lines-valid")) == ("10", "12")
    assert xml.find(f".//class[@filename='{main}']//line[@number='17']").get("hits") == "0"
    assert main in (measured.root / ".compat/c.html").read_text(encoding="utf-8")
    again = measured.run(status=0).json
    assert again["coverage"] == merged and all(cell["cached"] for cell in again["cells"])


def test_the_projects_own_coverage_agrees_with_a_plain_run_on_the_tree(measured):
    measured.write(
        {"tests/test_it.py": "import demo\ndef test_it(): demo.either()", "plain/dep.py": "OLD = False"}
    )

    def package_lines():
        files = json.loads((measured.root / "coverage.json").read_bytes())["files"]
        return {name: file["missing_lines"] for name, file in files.items() if "demo" in name}

    plain = [sys.executable, "-m", "pytest", "-o", f"pythonpath=plain ./{measured.prefix}", "tests"]
    for form in (f"--cov={measured.prefix}demo", "--cov=demo", f"--cov=./{measured.prefix}", "--cov"):
        subprocess.run(
            [*plain, form, "--cov-report=json"], cwd=measured.root, check=True, capture_output=True
        )
        expected = package_lines()
        suite = f"{{pytest: tests, args: [{form}, --cov-report=json]}}"
        measured.matrix(f"coverage: true\ninstall: [pytest-cov]\nsuites: {{unit: {suite}}}")
        ours = measured.run(status=0).json["coverage"]
        assert package_lines() == expected, form
        assert ours["files"][0]["missing"] == [5, 11, 14, 17], form


def test_evidence_without_coverage_says_how_to_get_it(project):
    project.suite("def test_it(): pass")
    project.run(status=0)
    assert (
        "coverage: true"
        in project.compat("report", ".compat/evidence", "--coverage", "c.xml", status=2).output
    )
    assert not (project.root / "c.xml").exists()


@pytest.mark.parametrize("measured", [""], indirect=True)
def test_a_threshold_holds_unless_only_some_tests_are_chosen(measured):
    measured.matrix(
        "install: [pytest-cov]\nsuites: {unit: {pytest: tests, args: [--cov=demo, --cov-fail-under=99]}}"
    )
    measured.run("-x", status=1)
    measured.run("-k", "test_it", status=0)
    measured.run("-k", "test_it", "--", "--cov-fail-under=98", status=1)


@pytest.mark.parametrize(
    "suites",
    [
        "{unit: {pytest: tests, args: [--cov=demo, --cov-append, --cov-fail-under=N]}}",
        "{unit: {run: coverage run -a --source demo -m pytest}, total: {run: coverage report --fail-under=N}}",
        "{unit: {pytest: tests, args: [--cov=demo]}, total: {run: python -m coverage report --fail-under=N}}",
    ],
)
def test_a_cell_does_not_meet_its_threshold_with_another_cells_data(measured, suites):
    measured.write({"tests/test_it.py": "import demo\ndef test_it():\n    demo.either()\n"})
    matrix = "install: [pytest-cov]\nmatrix: {deps: {dep: ['1.0', '2.0']}}\nsuites: " + suites
    measured.matrix(matrix.replace("=N", "=55"))  # one cell runs 7 of 12 lines, and both together 8
    measured.run("-j", "1", status=0)
    assert (measured.root / ".coverage").is_file()
    measured.matrix(matrix.replace("=N", "=60"))
    assert "2 failed" in measured.run("-j", "1", status=1).output
    measured.matrix(matrix.replace("=N", "=56"))
    measured.run(status=0)


def test_omitting_environments_does_not_omit_the_wheel(measured):
    measured.write({".coveragerc": "[run]\nomit = */venv/*, */site-packages/*, */lib/*"})
    suites = "suites: {unit: {pytest: tests, args: [--cov, --cov-fail-under=99]}}"
    measured.matrix(f"coverage: true\ninstall: [pytest-cov]\n{suites}")
    files = measured.run(status=1).json["coverage"]["files"]
    assert f"{measured.prefix}demo/__init__.py" in [file["path"] for file in files]
