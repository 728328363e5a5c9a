"""Kills a run with SIGKILL at seeded moments. `--kills 100` tries a hundred."""

import contextlib
import random
import threading
import time

import psutil
from packaging_kit import make_wheel
from project_kit import failures, processes_with, wait_for

# What a run prints as each step begins. The index tells of a download.
MOMENTS = ("building", "download", ": installing", ": unit", ": passed")
TEST = """
    import time, demo, dep
    def test_whole(): assert len(list(__import__("pathlib").Path(dep.__file__).parent.glob("*.py"))) == 301
    def test_slow(): time.sleep(0.1)
    def test_version(): assert dep.VERSION == 1
"""


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("kills")))


def test_the_next_run_is_right_and_keeps_what_had_finished(project, index, tmp_path, seed):
    rng, moment = random.Random(seed), MOMENTS[seed % len(MOMENTS)]
    for version in (1, 2):
        files = {f"dep/m{n}.py": f"DATA = {rng.randbytes(1000)!r}" for n in range(300)}
        make_wheel(index.folder, "dep", str(version), {**files, "dep/__init__.py": f"VERSION = {version}"})
    index.sidecars = True  # so that a wheel is only fetched to be installed
    project.source(requires=["dep"])
    project.write({"tests/test_it.py": TEST})
    project.matrix("matrix: {deps: {dep: [1, 2]}}\nsuites: {unit: {pytest: tests, retries: 0}}", subject=".")

    downloading = threading.Event()
    index.fault = lambda path: downloading.set() if path.endswith(".whl") else None
    running = project.start("-j", rng.choice([1, 2]))
    assert downloading.wait(120) if moment == "download" else any(moment in line for line in running.stderr)
    time.sleep(rng.uniform(0, 0.03 if moment == "download" else 0.5))
    with contextlib.suppress(psutil.NoSuchProcess):
        main = psutil.Process(running.pid)
        # Half of the time nothing is left to clean up after it, as when a machine loses power.
        for victim in [main, *(main.children(recursive=True) if seed % 2 else ())]:
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.kill()
    running.communicate()
    had_passed = any(project.root.glob(".compat/evidence/cells/*dep@1/cell.json"))

    good, bad = project.run(status=1).json["cells"]
    assert (good["status"], good["tests"]["passed"]) == ("passed", 3)
    assert good["cached"] or not had_passed
    assert failures(bad)["tests/test_it.py::test_version"].startswith("AssertionError: assert 2 == 1")
    assert bad["tests"]["passed"] == 2
    wait_for(lambda: not processes_with(str(tmp_path / "cache")))
    assert [path for path in (tmp_path / "cache/v1/scratch").iterdir() if path.is_dir()] == []
