"""A pull request that imports a name too early, told from its first run to every report."""

import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

OLD = {"tensordict/__init__.py": "", "tensordict/tensorclass.py": "class NonTensorData: pass\n"}
NEW = {**OLD, "tensordict/tensorclass.py": "class NonTensorData: pass\nclass NonTensorStack: pass\n"}
SIGNATURE = "ImportError: cannot import name 'NonTensorStack' from 'tensordict.tensorclass'"
TESTS = {
    "tests/test_envs.py": "from rl import envs\ndef test_step(): pass\ndef test_reset(): pass\n",
    "tests/test_rest.py": """
        import os, pathlib
        from importlib.metadata import version

        def test_wrappers():
            if version("gym") == "1.0":
                raise KeyError("render_mode")

        def test_collector():
            first = pathlib.Path(os.environ["MARKS"], "first")
            if (version("gym"), version("tensordict")) == ("3.0", "0.4.0") and not first.exists():
                first.touch()
                raise TimeoutError("the worker did not answer")

        def test_unharmed(): pass
        """,
}


def git(project, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True)


def commit_and_branch(project):
    project.write({".gitignore": "wheels/\ndist/\n"})
    git(project, "init", "--initial-branch=main")
    git(project, "add", ".")
    git(project, "commit", "-m", "base")
    git(project, "switch", "-c", "change")


def classes(report):
    return {(failure["test"], failure["class"]) for failure in report["failures"]}


def test_the_story_of_non_tensor_stack(project, tmp_path):
    for version, files in {"0.3.0": OLD, "0.3.1": OLD, "0.3.2": NEW, "0.4.0": NEW}.items():
        project.dependency("tensordict", version, files)
    for version in ("1.0", "2.0", "3.0"):
        project.dependency("gym", version)
    project.source(requires=["tensordict>=0.3.0", "gym"])
    pyproject = (project.root / "pyproject.toml").read_text().replace("'demo'", "'rl'")
    project.write({"pyproject.toml": pyproject, "rl/__init__.py": ""})
    project.write({**TESTS, "rl/envs.py": "from tensordict.tensorclass import NonTensorData\n"})
    (tmp_path / "marks").mkdir()
    project.matrix(
        f"""
        matrix: {{deps: {{tensordict: [lowest, 0.3.1, 0.3.2, latest], gym: [all]}}}}
        suites: {{unit: tests}}
        env: {{MARKS: '{tmp_path / "marks"}'}}
        """,
        subject=".",
    )
    commit_and_branch(project)
    project.write({"rl/envs.py": "from tensordict.tensorclass import NonTensorData, NonTensorStack\n"})

    finished = project.compat("run", "--base", "main", "--json", status=1)
    report = finished.json
    assert len(report["cells"]) == 12
    (new,) = [cause for cause in report["causes"] if cause["class"] == "new"]
    assert (new["signature"], new["when"], new["alternatives"]) == (SIGNATURE, "tensordict<0.3.2", [])
    assert (len(new["cells"]), len(new["passing"])) == (6, 6)
    (finding,) = (report["findings"][position] for position in new["findings"])
    assert (finding["symbols"], finding["class"]) == (["tensordict.tensorclass.NonTensorStack"], "new")
    assert classes(report) == {
        ("tests/test_envs.py", "new"),
        ("tests/test_rest.py::test_wrappers", "base"),
        ("tests/test_rest.py::test_collector", "flaky"),
    }
    assert [cause["when"] for cause in report["causes"]] == ["tensordict<0.3.2", "gym<2.0", None]

    shown = finished.stderr
    assert shown.count(SIGNATURE) == 1
    assert "in every cell with tensordict<0.3.2 (6 of 12)" in shown
    assert "tests/test_rest.py::test_collector" in shown
    assert shown.count("  log: ") == shown.count("  rerun: ") == 9

    on_base = "".join(
        path.read_text() for path in project.root.glob(".compat/evidence/base/cells/*/cell.json")
    )
    assert "test_wrappers" in on_base
    assert "test_unharmed" in on_base  # whole suites run there, since a test may depend on those before it

    flags = {"--markdown": "a.md", "--html": "a.html", "--junit": "a.xml", "--support-table": "table.md"}
    files = [word for flag, name in flags.items() for word in (flag, tmp_path / "out" / name)]
    again = project.compat("report", project.root / ".compat", "--json", "--annotations", *files, status=1)
    assert (again.json["causes"], again.json["failures"]) == (report["causes"], report["failures"])
    assert "::error title=new%3A ImportError%3A cannot import name" in again.stderr
    assert "file=tests/test_envs.py,line=1::" in again.stderr
    written = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "out").iterdir()}
    assert "in every cell with `tensordict<0.3.2` (6 of 12)" in written["a.md"]
    assert "<code>tensordict&lt;0.3.2</code>" in written["a.html"]
    assert ElementTree.fromstring(written["a.xml"]).get("failures") == "7"
    assert "| tensordict | `>=0.3.0` |  | 0.3.2, 0.4.0 | 0.3.0, 0.3.1 |" in written["table.md"]


def test_a_merge_base_excuses_only_what_its_own_tests_show(project):
    project.source()
    old = "def test_old(): raise KeyError('old')\n"
    project.write(
        {"tests/test_it.py": f"{old}def test_edited(): pass\ndef test_worse(): raise KeyError(1)\n"}
    )
    project.matrix("suites: {unit: tests}", subject=".")
    commit_and_branch(project)
    git(project, "switch", "main")
    project.write({"tests/test_it.py": "def test_old(): pass\n"})
    git(project, "commit", "-am", "main moves on")
    git(project, "switch", "change")

    assert project.run("--base", "main", status=0).json["cells"][0]["status"] == "failed"

    broken = "".join(f"def test_{name}(): raise KeyError(2)\n" for name in ("edited", "worse", "added"))
    project.write({"tests/test_it.py": old + broken, "more/test_more.py": old})
    project.matrix("suites: {unit: tests, more: more}\nimports: [demo:absent]", subject=".")
    assert classes(project.run("--base", "main", status=1).json) == {
        ("tests/test_it.py::test_old", "base"),
        ("tests/test_it.py::test_edited", "new"),
        ("tests/test_it.py::test_worse", "new"),
        ("tests/test_it.py::test_added", "new"),
        ("more/test_more.py::test_old", "new"),
        ("import:demo:absent", "new"),
    }
    assert "neither evidence nor a git ref" in project.run("--base", "mian", status=2).stderr


def test_a_dependency_that_moves_is_drift_and_the_base_is_not_overwritten(project, tmp_path):
    project.subject(requires=["dep"])
    project.dependency("dep", "1.0")
    project.suite("import dep\ndef test_fine(): pass\ndef test_it(): assert dep.__version__ == '1.0'")
    project.run(status=0)
    shutil.copytree(project.root / ".compat" / "evidence", tmp_path / "earlier")
    project.dependency("dep", "2.0")
    report = project.run("--base", ".compat/evidence", status=0).json
    assert classes(report) == {("tests/test_it.py::test_it", "drift")}
    assert classes(project.run("--base", ".compat/evidence", status=0).json) == classes(report)
    project.run("--base", ".compat/evidence", "--out", ".compat/evidence", status=2)
    project.compat("report", ".compat/evidence-2", "--base", ".compat/evidence-2", status=1)
    assert report["causes"][0]["moved"] == [{"name": "dep", "before": "1.0", "after": "2.0"}]
    shown = project.compat("report", ".compat", "--base", tmp_path / "earlier", status=0).stdout
    assert "moved: dep 1.0 -> 2.0" in shown
    offered = next(line.partition("blame: compat ")[2] for line in shown.splitlines() if "blame: " in line)
    assert "dep 2.0 breaks" in project.compat(*shlex.split(offered), status=0).stdout
    assert classes(project.compat("report", ".compat", "--json", status=1).json) == {
        ("tests/test_it.py::test_it", "unclassified")
    }


@pytest.mark.parametrize(
    ("path", "status", "said"), [("absent", 2, "not a folder"), ("dist", 3, "no evidence")]
)
def test_a_report_needs_evidence(project, path, status, said):
    assert said in project.compat("report", path, status=status).stderr
