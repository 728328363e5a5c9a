import json
import os
import tomllib

import pytest
from project_kit import Project

from compat.check.fix import fix
from compat.evidence.findings import CheckResult, DependencyRange, Finding

PYTHON = "Programming Language :: Python :: "
BEFORE = f"""# top
[project]
name   = "app"  # aligned
requires-python = '>= 3.8'
classifiers = [
    "{PYTHON}3.8",
    "{PYTHON}3.9",  # oldest in use
    "{PYTHON}3.11",
    "Topic :: Utilites",
]
dependencies = [
    'Core[fast] >= 1.0',  # why
    "bare",
    "split>=1; python_version < '3.11'",
    "split>=2; python_version >= '3.11'",
]
optional-dependencies.more = ["extra>=1,<9"]
"""
AFTER = f"""# top
[project]
name   = "app"  # aligned
requires-python = '>= 3.9'
classifiers = [
    "{PYTHON}3.9",  # oldest in use
    "{PYTHON}3.10",
    "{PYTHON}3.11",
    "Topic :: Utilities",
]
dependencies = [
    'Core[fast] >= 1.2, < 2',  # why
    "bare!=3.1",
    "split>=1.5; python_version < '3.11'",
    "split>=2; python_version >= '3.11'",
]
optional-dependencies.more = ["extra>=2,<9"]
"""


def true_range(name, declared, wanted, pythons=("3.9", "3.11"), **more):
    return DependencyRange(
        dependency=name, declared=declared, not_ruled_out=wanted, releases={}, pythons=pythons, **more
    )


def finding(rule, symbol, **more):
    return Finding(rule=f"classifier/{rule}", severity="error", message="", symbols=(symbol,), **more)


RESULT = CheckResult(
    subject="app==1",
    findings=(
        finding("invalid", "Topic :: Utilites"),
        finding("unresolvable", f"{PYTHON}3.8"),
        finding("unlisted-python", f"{PYTHON}3.10"),
        finding("excluded-python", f"{PYTHON}3.11", waived="meant"),
    ),
    ranges=(
        true_range("core", ">=1.0", ">=1.2,<2"),
        true_range("bare", "", "!=3.1"),
        true_range("split", ">=1", ">=1.5", ("3.9",)),
        true_range("split", ">=2", ">=2", ("3.11",)),
        true_range("extra", ">=1,<9", ">=2,<9", required=False),
    ),
)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_what_was_found_changes(tmp_path, ending):
    (path := tmp_path / "pyproject.toml").write_bytes(BEFORE.replace("\n", ending).encode())
    made, left = fix(path, RESULT)
    assert path.read_bytes().decode() == AFTER.replace("\n", ending)
    assert (len(made), left) == (8, [])


def test_what_cannot_be_fixed_is_said_and_the_file_is_left(tmp_path):
    text = '[project]\nname = "app"\ndynamic = ["dependencies", "classifiers"]\n'
    (path := tmp_path / "pyproject.toml").write_text(text)
    ranges = (RESULT.ranges[0], true_range("dead", "", None))
    made, left = fix(path, RESULT.model_copy(update={"ranges": ranges}))
    assert (made, path.read_text()) == ([], text)
    assert ["core>=1.2,<2" in left[0], "No release of dead" in left[1], "classifiers" in left[2]] == [
        True
    ] * 3


def edited(tmp_path, text, **result):
    (path := tmp_path / "pyproject.toml").write_bytes(text.encode())
    left = fix(path, CheckResult(subject="app==1", **result))[1]
    return path.read_bytes().decode(), " ".join(left)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"failed_reads": ("No answer.",)}, "could not read"),
        ({"narrowed": True}, "--python, --os or --dep"),
        ({"findings": [finding("unresolvable", f"{PYTHON}3.{n}") for n in range(8, 40)]}, "no Python at all"),
        ({"findings": [Finding(rule="abi/contradicted", severity="warning", message="")]}, "contradicted"),
    ],
)
def test_nothing_changes_without_a_complete_check(tmp_path, change, said):
    text, left = edited(tmp_path, BEFORE, **{"findings": RESULT.findings, "ranges": RESULT.ranges, **change})
    assert (text, said in left) == (BEFORE, True)


def test_a_byte_order_mark_mixed_line_endings_and_comments_between_lines_stay(tmp_path):
    def odd(text):
        commented = text.replace(f'    "{PYTHON}3.9"', f'    # stays\n    "{PYTHON}3.9"')
        return "\ufeff" + commented.replace("# top\n", "# top\r\n")

    assert edited(tmp_path, odd(BEFORE), findings=RESULT.findings, ranges=RESULT.ranges)[0] == odd(AFTER)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_link_stays_a_link_and_a_read_only_file_stays_as_it_is(tmp_path):
    (real := tmp_path / "real.toml").write_text(BEFORE)
    (link := tmp_path / "pyproject.toml").symlink_to(real)
    real.chmod(0o444)
    assert (fix(link, RESULT)[0], real.read_text()) == ([], BEFORE)
    real.chmod(0o640)
    fix(link, RESULT)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, AFTER, 0o640)


@pytest.mark.parametrize(
    ("lines", "declared", "changed"),
    [
        (["dep>=1; os_name == 'posix'", "dep>=1; os_name == 'nt'"], ">=1", "dep>=2; os_name == 'nt'"),
        (
            ["dep>=1; os_name == 'posix'", "dep>=1,<5; os_name == 'nt'"],
            ">=1,<5",
            "dep>=2,<5; os_name == 'nt'",
        ),
        (["dep>=1", "dep<5; os_name == 'nt'"], ">=1,<5", "dep>=2,<5; os_name == 'nt'"),
    ],
)
def test_a_fault_on_one_system_changes_only_its_line(tmp_path, lines, declared, changed):
    wanted = true_range("dep", declared, declared.replace("1", "2"))
    wanted = wanted.model_copy(update={"releases": {"1": "ruled-out", "2": "ok"}})
    error = Finding(
        rule="import/missing-name",
        severity="error",
        message="",
        dependency="dep",
        releases=["1"],
        platforms=["windows"],
    )
    text = edited(
        tmp_path, f"[project]\ndependencies = {json.dumps(lines)}\n", ranges=[wanted], findings=[error]
    )[0]
    assert tomllib.loads(text)["project"]["dependencies"] == [lines[0], changed]


@pytest.mark.parametrize("requires", [["dep>=1", "private"], ["dep>=2,!=1"]])
def test_a_private_dependency_or_a_true_range_changes_nothing(compat, tmp_path, requires):
    project = source_project(compat, tmp_path, requires)
    before = (project.root / "pyproject.toml").read_text()
    project.compat("check", "--fix", env={"PIP_FIND_LINKS": str(project.wheels)})
    assert (project.root / "pyproject.toml").read_text() == before


def test_the_changes_are_printed_though_the_second_check_fails(compat, tmp_path):
    project = source_project(compat, tmp_path, ["dep>=1"])
    with (project.root / "backend.py").open("a") as backend:
        backend.write("\nassert 'dep>=2' not in open('pyproject.toml').read()\n")
    done = project.compat("check", "--fix", env={"PIP_FIND_LINKS": str(project.wheels)}, status=1)
    assert "Fixed in pyproject.toml: dep>=1 is now dep>=2" in done.output


def source_project(compat, tmp_path, requires):
    project = Project(tmp_path / "demo", tmp_path, compat)
    project.dependency("dep", "1", {"dep.py": ""})
    project.dependency("dep", "2", {"dep.py": "name = 1"})
    project.source(requires=requires, extra="requires-python = '>=3.10'\n")
    project.write({"demo/__init__.py": "from dep import name\n"})
    return project


def test_a_lone_classifier_for_the_floor_is_not_added(tmp_path):
    text = '[project]\nrequires-python = ">=3.9"\nclassifiers = ["Programming Language :: Python :: 3"]\n'
    (path := tmp_path / "pyproject.toml").write_text(text)
    result = CheckResult(
        subject="demo==1", findings=[finding("unlisted-python", "Programming Language :: Python :: 3.9")]
    )
    made, (left,) = fix(path, result)
    assert (made, path.read_text(), "by hand" in left) == ([], text, True)


def test_a_range_that_would_shut_an_extra_out_is_not_written(tmp_path):
    text = '[project]\nname = "app"\ndependencies = ["dep>=1"]\noptional-dependencies.x = ["dep[fast]>=2"]\n'
    (path := tmp_path / "pyproject.toml").write_text(text)
    wanted = true_range("dep", ">=1", ">=1,<2").model_copy(update={"releases": {"1": "ok", "2": "ruled-out"}})
    made, (left,) = fix(path, CheckResult(subject="app==1", ranges=(wanted,)))
    assert (made, path.read_text()) == ([], text) and "dep[fast]>=2" in left


def test_a_classifier_for_a_python_on_which_the_code_fails_is_not_added(tmp_path):
    (path := tmp_path / "pyproject.toml").write_text(f'[project]\nclassifiers = ["{PYTHON}3.11"]\n')
    broken = Finding(rule="python/module", severity="error", message="", pythons=("3.9",))
    unlisted = [finding("unlisted-python", f"{PYTHON}{minor}") for minor in ("3.9", "3.10")]
    fix(path, CheckResult(subject="demo==1", findings=[broken, *unlisted]))
    assert tomllib.loads(path.read_text())["project"]["classifiers"] == [f"{PYTHON}3.10", f"{PYTHON}3.11"]
