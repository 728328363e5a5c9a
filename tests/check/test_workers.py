"""The check's worker processes change no answer, and end with it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from packaging_kit import make_wheel
from project_kit import wait_for

from compat.environments import wine
from compat.processes.workers import WorkerPool

pytestmark = pytest.mark.slow

RELEASES = [f"1.{minor}" for minor in range(12)]
LAUNCH = """
from compat.cli import main
from compat.index import tasks
tasks.SECONDS_BEFORE_WORKERS, tasks.capacity.workers = 0, lambda _: {workers}
main()
"""


class Checks:
    """Checks `app`, which does not work with the first three and the last two releases of `dep`."""

    def __init__(self, folder, index):
        self.folder, self.index = folder, index
        for minor, version in enumerate(RELEASES):
            code = f"def f({'new=0' if minor < 10 else ''}): pass\n{'X = 1' if minor > 2 else ''}"
            make_wheel(index.folder, "dep", version, {"dep/__init__.py": code})
        files = {"app/__init__.py": "from dep import X, f\ndef use(): f(new=1)"}
        self.wheel = make_wheel(folder / "dist", "app", "1.0", files, requires=["dep"])

    def start(self, cache="cache", workers=2):
        return psutil.Popen(
            [sys.executable, "-c", LAUNCH.format(workers=workers), "check", self.wheel, "--json"],
            cwd=self.folder,
            env={**os.environ, "COMPAT_CACHE_DIR": str(self.folder / cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **(
                {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
                if os.name == "nt"
                else {"process_group": 0}
            ),
        )

    def finish(self, process):
        out, err = process.communicate(timeout=120)
        assert b"Traceback" not in err
        return json.loads(out)

    def start_and_hold(self):
        """Start a check, and return it and its workers while one of them waits for a release."""
        reached, self.proceed = threading.Event(), threading.Event()

        def hold(path):
            if "dep-1.5-" in path:
                reached.set()
                self.proceed.wait(60)

        self.index.fault = hold
        process = self.start()
        assert reached.wait(60)
        workers = workers_of(process)
        assert workers
        return process, workers

    def assert_right(self, result):
        faults = {f["rule"]: f["releases"] for f in result["findings"] if f["severity"] == "error"}
        assert faults == {"import/missing-name": RELEASES[:3], "api/unknown-keyword": RELEASES[10:]}
        assert not result["failed_reads"]


def workers_of(process):
    found = []
    for child in process.children(recursive=True):
        try:
            found += [child] if "compat.processes.worker" in child.cmdline() else []
        except psutil.Error:
            continue
    return found


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(processes):
    for process in processes:
        try:
            process.kill()
        except psutil.Error:
            continue


@pytest.fixture
def checks(tmp_path, index):
    return Checks(tmp_path, index)


def test_workers_give_the_result_of_one_process(checks, monkeypatch):
    """The index wants a password, and gives no hash for one wheel."""
    checks.index.login = "user:secret-word"
    checks.index.details["dep-1.1-py3-none-any.whl"] = {"hashes": {}}
    monkeypatch.setenv("PIP_INDEX_URL", checks.index.url.replace("//", "//user:secret-word@"))
    alone = checks.finish(checks.start("other", workers=1))
    checks.assert_right(alone)
    assert checks.finish(checks.start()) == alone


def test_one_process_downloads_several_releases_at_once(checks):
    together, met = threading.Barrier(2), []

    def meet(path):
        if not met and ("dep-1.4-" in path or "dep-1.5-" in path):
            with contextlib.suppress(threading.BrokenBarrierError):
                met.append(together.wait(20))

    checks.index.fault = meet
    checks.assert_right(checks.finish(checks.start(workers=1)))
    assert met


def test_a_read_that_fails_in_a_worker_is_a_failed_read(checks):
    checks.index.fault = lambda path: 404 if "dep-1.5-" in path else None
    (failure,) = checks.finish(checks.start())["failed_reads"]
    assert "dep-1.5-" in failure and "404" in failure


@pytest.mark.parametrize("ending", ["kill", "interrupt"])
@pytest.mark.core
def test_an_ended_check_leaves_no_worker_and_no_wrong_entry(checks, ending):
    if ending == "interrupt" and wine.version():
        pytest.skip("Wine cannot send Ctrl-Break to another process")
    process, workers = checks.start_and_hold()
    if ending == "kill":
        kill([process])
    elif os.name == "nt":
        process.send_signal(signal.CTRL_BREAK_EVENT)
    else:
        os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=30)
    wait_for(lambda: all(map(has_ended, workers)), 30)
    if ending == "interrupt":
        assert process.returncode == 3 and b"Interrupted" in err and b"Traceback" not in err
    checks.proceed.set()
    checks.assert_right(checks.finish(checks.start()))


@pytest.mark.core
def test_the_tasks_of_a_crashed_worker_are_run_again(checks):
    process, workers = checks.start_and_hold()
    kill(workers)
    checks.proceed.set()
    checks.assert_right(checks.finish(process))


def test_a_wheel_that_crashes_every_worker_is_not_passed(checks):
    checks.index.fault = lambda path: kill(workers_of(process)) if "dep-1.5-" in path else None
    failures = checks.finish(process := checks.start())["failed_reads"]
    assert any("dep-1.5-" in one and "a worker process ended" in one for one in failures)
    checks.index.fault = lambda path: None
    checks.assert_right(checks.finish(checks.start()))


def test_the_check_of_a_run_takes_a_slot_that_the_cells_leave_idle(project):
    """The test ends only once the check has stored its result."""
    project.suite(
        f"""
        import pathlib, time
        def test_it():
            for _ in range(600):
                if any(pathlib.Path({os.environ["COMPAT_CACHE_DIR"]!r}).glob("*/checks/*")):
                    return
                time.sleep(0.1)
            assert False
        """
    )
    project.compat("run", "--jobs", "2", status=0)


@pytest.mark.core
def test_a_worker_that_holds_too_much_memory_is_replaced():
    with contextlib.closing(WorkerPool(1, 2**40, 1)) as pool:
        assert pool.call(os.getpid) == pool.call(os.getpid) != os.getpid()
    with contextlib.closing(WorkerPool(1, 1, 1)) as pool:
        first = pool.call(os.getpid)
        assert pool.call(os.getpid) != first
        wait_for(lambda: not psutil.pid_exists(first), 30)


def test_a_worker_is_replaced_only_once_its_calls_have_ended(tmp_path):
    started, ended = tmp_path / "started", tmp_path / "ended"
    with contextlib.closing(WorkerPool(1, 1, 2)) as pool, ThreadPoolExecutor() as threads:
        code = "import time; started.touch(); time.sleep(1); ended.touch()"
        threads.submit(pool.call, exec, code, {"started": started, "ended": ended})
        wait_for(started.exists, 30)
        pool.call(os.getpid)  # its answer shows that the worker is over its memory
        assert pool.call(os.path.exists, ended)
