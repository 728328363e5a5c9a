"""Real plans and shards."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from project_kit import PYTHON, wait_for

from compat.evidence import store
from compat.judge.merge import merge
from compat.model.targets import Platform


def merged(project, folder="evidence"):
    return merge(store.read_all([project.root / folder]))


def test_a_suite_spans_jobs_that_all_run_from_one_plan(project):
    project.dependency("dep", "1.0")
    project.subject(requires=["dep"])
    project.write(
        {
            "tests/test_a.py": "import pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_a(n): pass",
            "tests/test_b.py": "import os\ndef test_crash(): os._exit(0)\ndef test_b(): pass",
            "tests/test_c.py": "import dep\ndef test_c(): assert dep.__version__ == '1.0'",
        }
    )
    project.matrix("suites: {long: {pytest: tests, jobs: 2, retries: 0}, short: tests/test_c.py}")
    assert [job["shard"] for job in project.plan("--shards", 9, "--out", "plan").json["jobs"]] == [
        "1/2",
        "2/2",
    ]
    project.dependency("dep", "2.0")
    assert "packed into 2 shards" in project.run("--plan", "plan", "--shard", "1/3", status=2).output
    first = project.run("--plan", "plan", "--shard", "1/2", "--out", "evidence/1", status=0).json
    assert first["cells"][0]["tests"]["passed"] == 4
    alone = project.compat("report", "evidence", "--json", status=3).json
    assert "Shard 2/2 is missing." in alone["problems"]
    project.run("--plan", "plan", "--shard", "2/2", "--out", "evidence/2", status=1)
    (cell,) = merged(project).cells
    assert (cell.tests.passed, cell.tests.failed, cell.suites["long"].complete) == (6, 1, True)
    assert [failure.test for failure in cell.suites["long"].failures] == ["tests/test_b.py::test_crash"]

    project.plan("--durations", "evidence", "--out", "next", status=0)
    assert f'"seconds":{{"{cell.id}":{cell.seconds:.1f}}}' in (project.root / "next/plan.json").read_text()


def test_shards_without_a_plan_know_of_each_other(project):
    for version in ("1.0", "2.0"):
        project.dependency("dep", version)
    project.matrix("matrix: {deps: {dep: [1.0, 2.0]}}")
    project.run("--shard", "2/2", "--out", "evidence/2", status=0)
    assert [cell.status for cell in merged(project).cells] == ["error", "passed"]
    shutil.copytree(project.root / "evidence/2", project.root / "evidence/copy")
    assert "Shard 2/2 is a duplicate" in project.compat("report", "evidence", status=3).output


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
def test_a_job_that_is_cancelled_with_two_signals_leaves_evidence_that_says_so(project, tmp_path):
    begun = tmp_path / "begun"
    project.suite(f"import time\ndef test_it():\n    open({str(begun)!r}, 'w').close()\n    time.sleep(600)")
    command = [sys.executable, "-m", "compat", "run", "--no-check", "--shard", "1/1", "--out", "evidence"]
    with subprocess.Popen(
        command, cwd=project.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as job:
        wait_for(begun.exists)
        job.send_signal(signal.SIGINT)
        job.send_signal(signal.SIGTERM)
        try:
            assert b"Traceback" not in job.communicate(timeout=120)[1]
        finally:
            job.kill()
    assert job.returncode == 3
    assert "was cancelled before it finished" in merged(project).problems[0]


def test_runner_labels_and_gpus(project):
    for version in ("2.0+cpu", "2.0+cu128"):
        project.dependency("torch", version)
    project.matrix(
        "matrix: {os: [linux, windows], backend: [cpu, cuda]}\nci: {runners: {gpu: [self-hosted, a100], win: big}}"
    )
    plan = project.plan("--shards", 3, status=0).json
    assert [(job["name"], job["runner"], job["check"]) for job in plan["jobs"]] == [
        ("1/3 linux", ["ubuntu-24.04"], True),
        ("2/3 linux-gpu", ["self-hosted", "a100"], False),
        ("3/3 windows", ["big"], False),
    ]
    assert (plan["shards"][1]["cells"], plan["builds"]) == ([f"py{PYTHON}-linux-cuda"], [])


def test_each_cell_takes_the_wheel_that_was_built_against_its_torch(project):
    for version in ("1.0", "2.0"):
        project.dependency("torch", version)
    project.source(requires=["torch"], build_requires=["torch"])
    same = "import torch, demo.built; assert torch.__version__ == demo.built.TORCH"
    project.matrix(
        f"matrix: {{deps: {{torch: [1.0, 2.0]}}}}\nsuites: {{same: {{run: [python, -c, '{same}']}}}}",
        subject=".",
    )
    built = project.compat("build", "--out", "built", "--os", Platform.current(), "--json", status=0).json
    (project.root / "backend.py").write_text("raise SystemExit('nothing may be built now')")
    cells = project.run("--dist", "built", status=0).json["cells"]
    assert [cell["wheel"]["sha256"] for cell in cells] == [wheel["sha256"] for wheel in built["wheels"]]


def test_as_of_on_the_command_line(project):
    project.matrix()
    assert "write a date like" in project.plan("--as-of", "soon", status=2).output
