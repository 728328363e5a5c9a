"""Runs a suite that is a command."""

import time
from pathlib import Path

from compat.runner.events import StageResults
from compat.runner.inputs import UNSEEN
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import Workspace

# The programs whose reads we can see.
_PYTHON = ("python", "python3", "pytest")


def run_command(space: Workspace, suite: LocatedSuite, log: Path) -> StageResults:
    """A command counts as one test, under the suite's name."""
    tally, settings, began = StageResults(), suite.settings, time.monotonic()
    assert settings.run
    try:
        finished = space.run(
            settings.run, cwd=suite.root, env=settings.env, log=log, timeout=settings.timeout
        )
    except OSError as error:
        tally.fail(suite.name, "CommandNotRun", f"Cannot start '{settings.run[0]}': {error.strerror}.")
        return tally
    tally.tests[suite.name] = ("passed", round(time.monotonic() - began, 4))
    if finished.stopped:
        tally.stop(suite.name, finished, f"The command {finished.ending}.", space.stacks())
    elif not finished.ok:
        message = f"The command {finished.ending}: {finished.gist()}"
        tally.fail(suite.name, "CommandFailed", message, finished.last_lines(40))
    if settings.run[0] not in _PYTHON:
        space.reads.write_bytes(space.reads.read_bytes() + f"{UNSEEN}\0".encode())
    return tally
