"""Measures planning for 100 and 1,000 cells, the memory that 20,000 tests take, a large unchanged tree,
and the gate on 3,000 cells.

    python benchmarks/scale.py

Every cell has a lock of its own, resolved from local wheels with an empty cache.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from packaging_kit import make_wheel, repack
from project_kit import BACKEND

TESTS, FILES, CELLS = 20_000, 50_000, 3_000
HEAD = "subject: dist\nindex: {find-links: wheels, no-index: true}\n"
SUITE = f"""
import pytest

@pytest.mark.parametrize("number", range({TESTS}))
def test_with_a_name_of_the_usual_length(number):
    assert number % 100
"""


def compat(folder, cache, *arguments):
    """Run compat, and return its JSON document, the seconds, and its own process's peak resident MB."""
    env = {**os.environ, "COMPAT_CACHE_DIR": str(folder / cache)}
    with (folder / "out.json").open("w") as out:
        began, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "compat", *arguments, "--json"]
        process = psutil.Popen(command, cwd=folder, env=env, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return json.loads((folder / "out.json").read_bytes()), time.perf_counter() - began, peak / 2**20


def planning(folder):
    versions = [str(n) for n in range(1, 11)]
    for name in "abc":
        for version in versions:
            make_wheel(folder / "wheels", name, version)
    for last in (versions[:1], versions):
        deps = json.dumps({"a": versions, "b": versions, "c": last})
        (folder / "matrix.yaml").write_text(f"{HEAD}matrix: {{deps: {deps}}}", encoding="utf-8")
        plan, seconds, _ = compat(folder, f"cache-{len(last)}", "plan")
        assert {cell["status"] for cell in plan["cells"]} == {"ready"}
        print(f"planning {len(plan['cells']):,} cells: {1000 * seconds / len(plan['cells']):.0f} ms for each")


def many_tests(folder):
    repack(folder / "wheels", "pytest")
    (folder / "test_many.py").write_text(SUITE, encoding="utf-8")
    (folder / "matrix.yaml").write_text(f"{HEAD}suites: {{many: test_many.py}}", encoding="utf-8")
    run, _, peak = compat(folder, "cache", "run", "--no-check", "--out", "evidence")
    counts = run["cells"][0]["tests"]
    assert counts["passed"] + counts["failed"] == TESTS
    print(f"running {TESTS:,} tests, of which {counts['failed']} fail: {peak:.0f} MB")
    formats = ["--html", "page.html", "--junit", "junit.xml", "--markdown", "comment.md"]
    print(
        f"reporting them in every format: {compat(folder, 'cache', 'report', 'evidence', *formats)[2]:.0f} MB"
    )


def large_tree(folder):
    """Time a run in which nothing has changed, outside git and then in it: the median of five."""
    project = folder / "large"
    for number in range(FILES):
        path = project / f"data/{number // 100}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number:1000}", encoding="utf-8")
    repack(folder / "tools", "pytest")
    shutil.copy(BACKEND, project)
    files = {
        "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
        "[project]\nname = 'large'\nversion = '1'\ndependencies = []\n[tool.backend]\nleave-out = ['data']",
        "matrix.yaml": "subject: .\nindex: {find-links: ../tools, no-index: true}\nsuites: {unit: tests}",
        "large/__init__.py": "",
        "tests/test_it.py": "def test_it(): import large",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
    git = ["git", "-c", "user.name=scale", "-c", "user.email=scale@example.com", "-c", "gc.auto=0"]
    for place, commands in (("outside git", []), ("in git", ["init -q", "add -A", "commit -qm all"])):
        for command in commands:
            subprocess.run([*git, *command.split()], cwd=project, check=True)
        runs = [compat(folder, "cache", "run", "--no-check", "-c", "large/matrix.yaml") for _ in range(6)][1:]
        assert all(run["cells"][0]["cached"] for run, _, _ in runs)
        seconds = statistics.median(seconds for _, seconds, _ in runs)
        print(f"running with {FILES:,} unchanged files, {place}: {seconds:.1f} s")


def spread(source, out, shards):
    """Write the evidence of one real cell again as that of `CELLS` cells, in so many shards."""
    run = json.loads((source / "run.json").read_bytes())
    result = json.loads(next(source.glob("cells/*/cell.json")).read_bytes())
    (planned,), (cell,) = run["plan"]["cells"], run["plan"]["matrix"]
    names = [
        {"id": f"{cell['id']}-other@{n}", "axes": {**cell["axes"], "other": str(n)}} for n in range(CELLS)
    ]
    parts = [names[start::shards] for start in range(shards)]
    plan = {**run["plan"], "matrix": [cell | name for name in names] + [cell]}
    plan["shards"] = [{"cells": [name["id"] for name in part]} for part in parts]
    parts[0] = [*parts[0], {"id": cell["id"]}]
    for number, part in enumerate(parts, 1):
        shutil.copytree(source / "locks", out / str(number) / "locks")
        own = {"shard": [number, shards], "plan": {**plan, "cells": [planned | name for name in part]}}
        (out / str(number) / "run.json").write_text(json.dumps(run | own), encoding="utf-8")
        for name in part:
            (path := out / str(number) / "cells" / name["id"] / "cell.json").parent.mkdir(parents=True)
            path.write_text(json.dumps(result | name), encoding="utf-8")


def gate(folder):
    (folder / "test_one.py").write_text("def test_it(): pass", encoding="utf-8")
    (folder / "matrix.yaml").write_text(f"{HEAD}suites: {{one: test_one.py}}", encoding="utf-8")
    compat(folder, "cache", "run", "--out", "one")
    for shards in (1, 16, 256):
        spread(folder / "one", folder / f"shards-{shards}", shards)
        decision, seconds, peak = compat(folder, "cache", "gate", f"shards-{shards}")
        assert decision["verdict"] == "passed" and len(decision["claims"]) > CELLS
        print(f"the gate on {CELLS:,} cells, shards: {shards}: {seconds:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make_wheel(Path(temporary, "dist"), "subject")
        planning(Path(temporary))
        many_tests(Path(temporary))
        gate(Path(temporary))
        large_tree(Path(temporary))
