"""Benchmarks never run beside a cell, and leave out waits for a core only from single-threaded work."""

import subprocess
import sys
import threading
import time

import pytest

from compat.processes import benchmark_lock
from compat.runner.workspace import INCELL


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (benchmark_lock.shared, benchmark_lock.exclusive),
        (benchmark_lock.exclusive, benchmark_lock.shared),
        (benchmark_lock.exclusive, benchmark_lock.exclusive),
    ],
)
def test_one_waits_for_the_other(first, second):
    waiting, inside = threading.Event(), threading.Event()

    def enter():
        with second(waiting.set):
            inside.set()

    with first(pytest.fail):
        (thread := threading.Thread(target=enter)).start()
        assert waiting.wait(60)
        assert not inside.is_set()
    thread.join(60)
    assert inside.is_set()


def test_cells_do_not_wait_for_cells():
    with benchmark_lock.shared(pytest.fail), benchmark_lock.shared(pytest.fail):
        pass


def spin(seconds=0.02):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the clock always counts")
def test_only_a_thread_that_works_alone_is_alone(monkeypatch):
    monkeypatch.syspath_prepend(INCELL)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    import _compat_clock as clock

    def alone(work, meanwhile=lambda: None):
        watch = clock.Watch()
        meanwhile()
        for _ in range(10):
            before = clock.reading()
            work()
            watch.add(clock.reading().since(before))
        return watch.is_single_threaded()

    before = clock.reading()
    time.sleep(0.05)
    assert clock.reading().since(before) > 0.04  # a sleep is the benchmark's own time
    assert clock.Counters(queued=3, waits=1, cpu=1, clock=9).since(clock.Counters(0, 0, 0, 0)) == 6
    assert not alone(
        spin, lambda: ((thread := threading.Thread(target=spin, args=(0.1,))).start(), thread.join())
    )
    assert alone(spin)
    code = "import time\ninput()\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as worker:
        assert not alone(spin, lambda: (worker.stdin.write(b"\n"), worker.stdout.readline()))
        worker.kill()
