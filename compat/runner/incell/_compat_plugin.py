"""The pytest plugin: reports each test as it starts and ends, and runs only those that it is asked to."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import pytest
from _compat_events import Events
from _compat_site import PYTHON_PREFIXES, pinned

_LONGEST_CAPTURE = 8 * 2**20
_LONGEST_TEXT = 6000
_RAISED = re.compile(r"(?:\w+\.)*([A-Z_]\w*)(?:: ?(.*))?", re.DOTALL)


class Recorder:
    """Writes pytest's reports as events, and selects the tests that this process runs."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._events = Events(job["events"])
        self._results: dict[str, dict[str, Any]] = {}
        self._only = None if job["only"] is None else set(job["only"])
        self._only_files = {test.partition("::")[0] for test in self._only or ()}
        self._done = set(job["done"])
        self._events.emit("begun")
        _keep_bytecode_out_of_the_tree()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        """Report a file before it is imported, since the import can crash too."""
        is_file = isinstance(collector, pytest.File)
        if is_file and self._is_left_out(collector.nodeid):
            collector.collect = list
        elif is_file:
            self._events.emit("started", test=collector.nodeid)
        yield
        if is_file:
            self._events.emit("imported", test=collector.nodeid)

    def _is_left_out(self, file: str) -> bool:
        return file in self._done or (self._only is not None and file not in self._only_files)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._events.emit("result", test=report.nodeid or ".", seconds=0, **_describe(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        def wanted(test: str) -> bool:
            return self._only is None or test in self._only or test.partition("::")[0] in self._only

        if self._job.get("part"):
            items[:] = self._own_part(items, *self._job["part"])
        items[:] = [item for item in items if item.nodeid not in self._done and wanted(item.nodeid)]

    def _own_part(self, items: list[Any], number: int, count: int) -> list[Any]:
        """Select this job's part of the tests.

        Jobs that collect the same tests divide them alike. The hash lets a merge check that they did.
        """
        from collections import Counter
        from hashlib import sha256

        self._events.emit(
            "divided", whole=sha256(ascii(sorted(i.nodeid for i in items)).encode()).hexdigest()
        )
        sizes, loads, mine = Counter(map(self._group, items)), [0] * count, set()
        for group in sorted(sizes, key=lambda group: (-sizes[group], group)):
            lightest = loads.index(min(loads))
            loads[lightest] += sizes[group]
            if lightest == number - 1:
                mine.add(group)
        return [item for item in items if self._group(item) in mine]

    def _group(self, item: Any) -> str:
        return str(item.nodeid if self._job["split"] == "tests" else item.nodeid.partition("::")[0])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._events.emit("collected", tests=ids)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        """Run the groups of tests that this process claims before another one does."""
        plugins, split = session.config.pluginmanager, self._job["split"]
        unsplit = split == "never" or session.config.option.collectonly
        unsplit = unsplit or any(map(plugins.has_plugin, ("dsession", "_cov")))
        grouped: dict[str, list[Any]] = {}
        for item in session.items:
            grouped.setdefault(self._group(item), []).append(item)
        groups = [grouped[name] for name in grouped]
        self._events.emit(
            "collected", tests=[i.nodeid for i in session.items], groups=0 if unsplit else len(groups)
        )
        if unsplit:
            return None
        items = itertools.chain.from_iterable(group for group in groups if self._claim(group[0].nodeid))
        item = next(items, None)
        while item is not None and not (session.shouldfail or session.shouldstop):
            following = next(items, None)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            item = following
        return True

    def _claim(self, group: str) -> bool:
        """Try to take a group of tests, by creating a folder that only one process can create."""
        from hashlib import sha256

        try:
            os.mkdir(os.path.join(self._job["claims"], sha256(ascii(group).encode()).hexdigest()[:32]))
        except FileExistsError:
            return False
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._events.emit("started", test=nodeid)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        """Truncate a test's very long output, all of which pytest would read into memory."""
        yield
        for stream in (1, 2) if item.config.option.capture == "fd" else ():
            with contextlib.suppress(OSError):
                if os.fstat(stream).st_size > _LONGEST_CAPTURE:
                    os.ftruncate(stream, _LONGEST_TEXT)

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self._results.setdefault(report.nodeid, {"outcome": "not-run", "seconds": 0})
        result["seconds"] += getattr(report, "duration", 0)
        if result["outcome"] == "failed":
            return
        if report.failed or (report.skipped and result["outcome"] != "passed"):
            result.update(_describe(report))
        elif report.passed and report.when == "call":
            result["outcome"] = "passed"
        if report.when == "???":  # pytest-xdist lost the worker, and will not finish the test
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._events.emit(
            "result", test=nodeid, **self._results.pop(nodeid, {"outcome": "not-run", "seconds": 0})
        )

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        gave_up = bool(session.shouldfail or session.shouldstop)
        self._events.emit("finished", status=int(exitstatus), gave_up=gave_up, shadows=_shadows())


def _describe(report: Any) -> dict[str, str]:
    """Extract the outcome, error type and message from the report of a skip or a failure."""
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
        return {"outcome": "skipped", "message": reason.replace("Skipped: ", "", 1)[:200]}
    text = report.longreprtext
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    if crash is None:
        marked = re.findall(r"(?:^E .*\n?)+", text, re.MULTILINE)
        lines = [line[1:].strip() for line in marked[-1].splitlines()] if marked else text.splitlines()[-1:]
        crash = next((line for line in lines if _RAISED.fullmatch(line) and ":" in line), "\n".join(lines))
    raised = _RAISED.fullmatch(crash)
    kind = raised[1] if raised else "AssertionError" if crash.startswith("assert") else "Failed"
    printed = "".join(f"\n--- {title} ---\n{content[-1000:]}" for title, content in report.sections[-4:])
    return {
        "outcome": "failed",
        "type": kind,
        "message": ((raised[2] or "") if raised else crash)[:_LONGEST_TEXT],
        "detail": text[-_LONGEST_TEXT:] + printed,
    }


def _shadows() -> list[str]:
    """List the subject's modules that were imported from outside the wheel, despite the pinned imports."""
    allowed = tuple(os.path.realpath(os.path.join(pinned[name], name.rpartition(".")[2])) for name in pinned)
    found = []
    for name, module in list(sys.modules.items()):
        origin = getattr(module, "__dict__", {}).get("__file__") if name.partition(".")[0] in pinned else None
        in_tree = isinstance(origin, str) and os.path.isabs(origin) and not origin.startswith(PYTHON_PREFIXES)
        if in_tree and not os.path.realpath(str(origin)).startswith(allowed):
            found.append(f"{name} came from {origin}")
    return found[:5]


def _keep_bytecode_out_of_the_tree() -> None:
    rewrite: Any = sys.modules.get("_pytest.assertion.rewrite")
    make = getattr(rewrite, "try_makedirs", None)
    if make:
        rewrite.try_makedirs = lambda folder: str(folder).startswith(PYTHON_PREFIXES) and make(folder)
