"""One matrix runs on Linux and, under Wine, on Windows, each in a checkout of its own."""

import shutil

import pytest
from git_kit import git
from project_kit import PYTHON
from wine_kit import Linux, under_wine

pytestmark = under_wine
TEST = """
    import pathlib, sys, demo, dep
    def test_it():
        assert pathlib.Path(__file__).with_name("data.txt").read_text() == "one\\ntwo\\n"
        assert dep.__version__ == sys.platform.replace("win32", "1").replace("linux", "2")
"""


@pytest.fixture
def linux(tmp_path):
    return Linux(tmp_path / "linux")


@pytest.fixture
def windows_clone(project, linux, tools, tmp_path):
    """Commits the project, and clones it as Git for Windows does: with its line endings, and no modes or symlinks."""
    shutil.copytree(tools, project.wheels, dirs_exist_ok=True)
    project.dependency("dep", "1", tag="py3-none-win_amd64")
    project.dependency("dep", "2", tag="py3-none-manylinux_2_17_x86_64")
    classifiers = ["Operating System :: POSIX :: Linux", "Operating System :: Microsoft :: Windows"]
    project.source(extra=f"classifiers = {classifiers}")
    shutil.rmtree(project.root / "dist")
    own = linux.python("-c", "import sys; print(*sys.version_info[:2], sep='.')", cwd=project.root).strip()
    project.write(
        {
            "tests/test_it.py": TEST,
            "tests/data.txt": "one\ntwo\n",
            "release.sh": "exit\n",
            "docs/index.md": "demo\n",
            "matrix.yaml": f"""
                subject: .
                index: {{find-links: [wheels]}}
                install: dep
                matrix:
                  os: [linux]
                  python: ["{own}"]
                  include: [{{os: windows, python: "{PYTHON}"}}]
                suites: {{unit: tests}}
            """,
        }
    )
    commit = "git add -A; git -c user.name=t -c user.email=t@example.com commit -m all"
    prepare = f"git init; chmod +x release.sh; ln -s docs/index.md README.md; {commit}"
    linux.python("-c", f"import os; exit(os.system({prepare!r}) > 0)", cwd=project.root)
    git(tmp_path, "clone", "-c", "core.autocrlf=true", "-c", "core.symlinks=false", project.root, "clone")
    assert (tmp_path / "clone/tests/data.txt").read_bytes() == b"one\r\ntwo\r\n"
    assert (tmp_path / "clone/README.md").read_bytes() == b"docs/index.md"
    yield tmp_path / "clone"
    (project.root / "README.md").unlink()  # Wine cannot remove a symlink once it dangles


def claims(decision):
    return {claim["id"]: claim for claim in decision["claims"]}


@pytest.mark.core
def test_a_plan_goes_through_both_systems_shards_to_the_gate(project, linux, windows_clone, compat, tmp_path):
    here, shared = {"cwd": project.root}, ("--plan", "../plan", "--dist", "../dist")
    jobs = linux.compat("plan", "--out", "../plan", "--shards", 2, **here)["jobs"]
    shards = {job["os"]: job["shard"] for job in jobs}
    linux.compat("build", "--plan", "../plan", "--out", "../dist", **here)
    linux.compat("run", *shared, "--shard", shards["linux"], "--out", "../evidence/linux", **here)
    gate = ("gate", "../evidence", "--dist", "../dist")
    assert claims(linux.compat(*gate, status=1, **here))["os:windows"]["status"] != "proven"

    compat(
        "run",
        *shared,
        "--shard",
        shards["windows"],
        "--out",
        "../evidence/windows",
        cwd=windows_clone,
        status=0,
    )
    report = linux.compat("report", "../evidence", **here)
    assert [(cell["os"], cell["status"], bool(cell["wine"])) for cell in report["cells"]] == [
        ("linux", "passed", False),
        ("windows", "passed", True),
    ]
    for decision in (linux.compat(*gate, **here), compat(*gate, "--json", cwd=windows_clone, status=0).json):
        windows, other = (claims(decision)[f"os:{name}"] for name in ("windows", "linux"))
        assert (windows["status"], other["status"]) == ("proven", "proven")
        assert ("under Wine" in windows["reason"], "Wine" in other["reason"]) == (True, False)
    shown = compat(
        "report", "evidence", "--markdown", "a.md", "--support-table", "b.md", "--html", "c.html", status=0
    )
    for text in (
        shown.stdout,
        *((tmp_path / name).read_text("utf-8") for name in ("a.md", "b.md", "c.html")),
    ):
        assert "under Wine" in text


def test_runs_without_a_plan_merge_too(project, linux, windows_clone, compat):
    linux.compat("run", "--no-check", "--out", "../evidence/linux", cwd=project.root)
    compat("run", "--no-check", "--out", "../evidence/windows", cwd=windows_clone, status=0)
    report = linux.compat("report", "../evidence", cwd=project.root)
    assert ([cell["status"] for cell in report["cells"]], report["problems"]) == (["passed", "passed"], [])
