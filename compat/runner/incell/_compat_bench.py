"""Runs a pytest-benchmark suite in turns: nothing here runs until compat says so.

We say         and are told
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
_ballast: list[bytes] = []


class Channel:
    """JSON lines to and from compat."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")

    def say(self, event: str, **fields: object) -> None:
        self._socket.sendall((json.dumps({"event": event, **fields}) + "\n").encode())

    def ask(self, event: str, **fields: object) -> Any:
        try:
            self.say(event, **fields)
            return json.loads(self._answers.readline())
        except (OSError, ValueError):  # compat has no more use for this process
            os._exit(0)


class TimedFixture:
    """Takes over the loop of one `benchmark` fixture. Calibrating and timing stay pytest-benchmark's."""

    def __init__(self, fixture: Any, line: Channel) -> None:
        self._fixture, self._line = fixture, line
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
        if seconds < _COLD_CALL:  # a first call that is slow passes for a whole round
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
        """It runs the rounds that it asked for, no more and no fewer."""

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
        """Goes on where the other side left off, since no two cores are equally fast at any moment."""
        answer, core = self._line.ask(event, core=_compat_clock.core(), **fields)
        _compat_clock.move_to(core)
        return answer

    def _record(self, seconds: float, loops: int) -> bool:
        """Whether to go on."""
        self._watch.add(self._own)
        self._rounds.append((seconds / loops, self._own / loops))
        self._count += 1
        self._turn += self._own
        if self._turn < _TURN:
            return True
        self._spent, self._turn = self._spent + self._turn, 0.0
        enough = self._spent >= self._fixture._max_time and self._count >= self._fixture._min_rounds
        rounds, self._rounds = self._rounds, []
        alone = self._is_alone()
        again: bool = self._wait("turn", rounds=rounds, spent=self._spent, enough=enough, alone=alone)
        return again

    def _end(self) -> None:
        self._line.say("timed", rounds=self._rounds, device=_device(self._fixture), alone=self._is_alone())

    def _is_alone(self) -> bool:
        """A GPU is a helper too, and a custom timer is not ours to correct."""
        return self._fixture._timer is _now and _device(self._fixture) == "cpu" and self._watch.is_alone()


def _device(fixture: Any) -> str:
    default = getattr(sys.modules.get("torch"), "get_default_device", lambda: "cpu")
    named = fixture.extra_info.get("device") or (fixture.params or {}).get("device") or default()
    return str(named).partition(":")[0]


def _plugin(line: Channel) -> object:
    import pytest

    class Turns:
        skipped: str | None = None

        @pytest.hookimpl(hookwrapper=True)
        def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
            outcome: Any = yield
            if fixturedef.argname == "benchmark" and not outcome.excinfo:
                fixture = outcome.get_result()
                if type(fixture).__module__.startswith("pytest_benchmark"):
                    TimedFixture(fixture, line)

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.skipped:
                reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
                self.skipped = reason.replace("Skipped: ", "", 1)[:200]

        def pytest_runtestloop(self, session: Any) -> bool:
            items = {i.nodeid: i for i in session.items if "benchmark" in getattr(i, "fixturenames", ())}
            chosen = [items[name] for name in line.ask("collected", names=list(items))]
            for position, item in enumerate(chosen, 1):
                if not line.ask("next")[0]:
                    return True
                self.skipped = None
                following = chosen[position] if position < len(chosen) else None
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                line.say("done", skipped=self.skipped)
            line.ask("next")
            return True

    return Turns()


def _shift_the_heap() -> None:
    """Or else each side would get the same layout in every round, and a lucky one would pass for faster code."""
    _ballast.extend(bytes(size * scale) for scale in (2, 64) for size in os.urandom(256 + os.urandom(1)[0]))


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    faulthandler.enable()
    _shift_the_heap()
    line = Channel(job["port"])
    line.ask("hello", token=job["token"], pid=os.getpid())
    import pytest
    from _compat_plugin import Recorder

    sys.argv[:] = ["pytest", *job["arguments"]]
    return int(pytest.main(sys.argv[1:], plugins=[Recorder(job), _plugin(line)]))
