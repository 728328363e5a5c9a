"""Measures planning for 100 and 1,000 cells, and the memory that 20,000 tests take.

    python benchmarks/scale.py

Every cell has a lock of its own, resolved from local wheels with an empty cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from packaging_kit import make_wheel, repack

TESTS = 20_000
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make_wheel(Path(temporary, "dist"), "subject")
        planning(Path(temporary))
        many_tests(Path(temporary))
