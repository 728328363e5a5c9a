"""Runs a pytest-benchmark suite in turns: nothing here runs until compat says so.

It sends       and is told
hello          to collect
collected      which benchmarks to run
next           to set one up
ready          how many calls make a round, and to time some
turn           to time more, or to stop
timed, done    (no answer)
"""

from __future__ import annotations

import faulthandler
import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any

import _compat_clock

_now = time.perf_counter
_TURN = 0.004
"""Seconds. Short, so that both sides meet the machine in the same state."""
_COLD_CALL = 0.02
_padding: list[bytes] = []


class Channel:
    """Exchanges JSON lines with compat over a loopback socket."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")

    def send(self, event: str, **fields: object) -> None:
        """Send a message that gets no answer."""
        self._socket.sendall((json.dumps({"event": event, **fields}) + "\n").encode())

    def ask(self, event: str, **fields: object) -> Any:
        """Send a message, and wait for the answer."""
        try:
            self.send(event, **fields)
            return json.loads(self._answers.readline())
        except (OSError, ValueError):  # compat has no more use for this process
            os._exit(0)


class TimedFixture:
    """Takes over the loop of one `benchmark` fixture. Calibrating and timing stay pytest-benchmark's."""

    def __init__(self, fixture: Any, channel: Channel) -> None:
        self._fixture, self._channel = fixture, channel
        self._make_runner, self._make_stats = fixture._make_runner, fixture._make_stats
        self._raw_pedantic = fixture._raw_pedantic
        fixture._raw, fixture._raw_pedantic, fixture._make_runner = self._call, self._pedantic, self._runner
        self._rounds: list[tuple[float, float]] = []
        self._own = self._turn = self._spent = 0.0
        self._count = 0

    def _runner(self, *arguments: Any) -> Any:
        runner = self._make_runner(*arguments)

        def watched(loops: Any) -> Any:
            before = _compat_clock.reading()
            result = runner(loops)
            self._own = _compat_clock.reading().since(before)
            return result

        return watched

    def _call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        runner = self._runner(function, args, kwargs)
        seconds, loops, _ = self._fixture._calibrate_timer(runner)
        if seconds < _COLD_CALL:  # a first call that is slow is mistaken for a whole round
            _, loops, _ = self._fixture._calibrate_timer(runner)
        loops = self._begin(loops)
        stats, calls = self._make_stats(loops), range(loops)
        while True:
            seconds = runner(calls)
            stats.update(seconds)
            if not self._record(seconds, loops):
                break
        self._end()
        return function(*args, **kwargs)

    def _pedantic(self, *args: Any, **kwargs: Any) -> Any:
        """Time `benchmark.pedantic`, which runs exactly the rounds that it asks for."""

        def make_stats(loops: int) -> Any:
            stats = self._make_stats(loops)
            update = stats.update

            def update_and_record(seconds: float) -> None:
                update(seconds)
                self._record(seconds, loops)

            stats.update = update_and_record
            self._begin(loops)
            return stats

        self._fixture._make_stats = make_stats
        result = self._raw_pedantic(*args, **kwargs)
        self._end()
        return result

    def _begin(self, loops: int) -> int:
        agreed: int = self._wait("ready", loops=loops)
        self._watch = _compat_clock.Watch()
        return agreed

    def _wait(self, event: str, **fields: object) -> Any:
        """Wait for the next turn, and move to the core that the other side has just used.

        No two cores are equally fast at any moment.
        """
        answer, core = self._channel.ask(event, core=_compat_clock.core(), **fields)
        _compat_clock.move_to(core)
        return answer

    def _record(self, seconds: float, loops: int) -> bool:
        """Record one timed round, end the turn if it is used up, and say whether to go on."""
        self._watch.add(self._own)
        self._rounds.append((seconds / loops, self._own / loops))
        self._count += 1
        self._turn += self._own
        if self._turn < _TURN:
            return True
        self._spent, self._turn = self._spent + self._turn, 0.0
        enough = self._spent >= self._fixture._max_time and self._count >= self._fixture._min_rounds
        rounds, self._rounds = self._rounds, []
        single_threaded = self._is_single_threaded()
        again: bool = self._wait(
            "turn", rounds=rounds, spent=self._spent, enough=enough, single_threaded=single_threaded
        )
        return again

    def _end(self) -> None:
        self._channel.send(
            "timed",
            rounds=self._rounds,
            device=_device(self._fixture),
            single_threaded=self._is_single_threaded(),
        )

    def _is_single_threaded(self) -> bool:
        """Say whether this thread did all the work, so that its own time may replace the clock's.

        That is never so on a GPU, or with a custom timer.
        """
        return (
            self._fixture._timer is _now
            and _device(self._fixture) == "cpu"
            and self._watch.is_single_threaded()
        )


def _device(fixture: Any) -> str:
    default = getattr(sys.modules.get("torch"), "get_default_device", lambda: "cpu")
    named = fixture.extra_info.get("device") or (fixture.params or {}).get("device") or default()
    return str(named).partition(":")[0]


def _plugin(channel: Channel) -> object:
    """Make the pytest plugin that runs each benchmark when compat asks for it."""
    import pytest

    class Turns:
        skipped: str | None = None

        @pytest.hookimpl(hookwrapper=True)
        def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
            outcome: Any = yield
            if fixturedef.argname == "benchmark" and not outcome.excinfo:
                fixture = outcome.get_result()
                if type(fixture).__module__.startswith("pytest_benchmark"):
                    TimedFixture(fixture, channel)

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.skipped:
                reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
                self.skipped = reason.replace("Skipped: ", "", 1)[:200]

        def pytest_runtestloop(self, session: Any) -> bool:
            items = {i.nodeid: i for i in session.items if "benchmark" in getattr(i, "fixturenames", ())}
            chosen = [items[name] for name in channel.ask("collected", names=list(items))]
            for position, item in enumerate(chosen, 1):
                if not channel.ask("next")[0]:
                    return True
                self.skipped = None
                following = chosen[position] if position < len(chosen) else None
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                channel.send("done", skipped=self.skipped)
            channel.ask("next")
            return True

    return Turns()


def _randomize_heap() -> None:
    """Allocate blocks of random sizes, so that each process gets another memory layout.

    Otherwise a side would get the same layout in every round, and a lucky one would look like faster code.
    """
    _padding.extend(bytes(size * scale) for scale in (2, 64) for size in os.urandom(256 + os.urandom(1)[0]))


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    faulthandler.enable()
    _randomize_heap()
    channel = Channel(job["port"])
    channel.ask("hello", token=job["token"], pid=os.getpid())
    import _compat_session

    sys.argv[:] = ["pytest", *job["arguments"]]
    return _compat_session.run(job, _plugin(channel))
