"""A cell's environment with our in-cell files added, and the processes that run in it."""

import contextlib
import itertools
import json
import os
import re
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compat.analysis.wheel_layout import WheelLayout
from compat.environments.environment import environment
from compat.environments.pool import EnvironmentPool
from compat.environments.virtualenv import Environment
from compat.index.client import Index
from compat.model.files import File
from compat.model.locks import Lock
from compat.model.targets import Python
from compat.processes import command, variables
from compat.processes.session import scratch
from compat.runner.suites import LocatedSuite
from compat.util.errors import InconclusiveError

INCELL = Path(__file__).with_name("incell")
_THREADS = ("OMP", "MKL", "OPENBLAS", "NUMEXPR")
# Not `testing`, which is a part of many libraries.
_TEST_NAME = re.compile(r"tests?|test_\w+|\w+_test|conftest")
# Not `-m`, which would put the working folder on the path.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); import _compat_main; sys.exit(_compat_main.main())"
)


@dataclass(frozen=True, kw_only=True)
class EnvironmentSpec:
    """All that a cell's environment is made from."""

    index: Index
    python: Python
    lock: Lock
    wheels: tuple[File, ...]
    """The subject's comes last."""
    layout: WheelLayout
    variables: Mapping[str, str]
    threads: int


class Workspace:
    def __init__(self, recipe: EnvironmentSpec, env: Environment, folder: Path, temporary: Path) -> None:
        self.recipe, self.env = recipe, env
        self.folder, self.temporary = folder, temporary
        self.reads = folder / "reads"
        self.vouched = folder / "vouched"
        self._stacks = folder / "stacks"
        self._numbers = itertools.count()
        for source in INCELL.glob("*.py"):
            env.add_file(source.name, source.read_text(encoding="utf-8"))

    def prepare(self, suite: LocatedSuite | None, *, record_reads: bool = True) -> None:
        """Set what every Python process here does as it starts."""
        layout = self.recipe.layout
        pins = dict.fromkeys(layout.top_levels, str(self.env.site_packages))
        pins |= _tests_inside_the_package(suite, layout) if suite else {}
        subject = self.recipe.wheels[-1].name.replace("-", "_")
        arguments = (subject, pins, str(self._stacks), str(self.reads) if record_reads else None)
        self.env.add_file("_compat.pth", f"import _compat_site; _compat_site.activate{arguments!a}\n")
        self.reads.write_bytes(b"")

    def new_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def variables(self, more: Mapping[str, str] | None = None) -> dict[str, str]:
        threads = {f"{library}_NUM_THREADS": str(self.recipe.threads) for library in _THREADS}
        ours = {**threads, **variables.temporary(self.temporary), "PYTHONUNBUFFERED": "1"}
        return self.env.variables({**ours, **self.recipe.variables, **(more or {})})

    def run(
        self, words: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, timeout: float
    ) -> command.Finished:
        chosen = self.variables(env)
        located = command.located(words, chosen)
        return command.supervise(
            located, env=chosen, cwd=cwd, log=log, timeout=timeout, last_words=_ask_for_stacks
        )

    def run_job(
        self, job: Mapping[str, Any], *, cwd: Path, env: Mapping[str, str], log: Path, timeout: float
    ) -> command.Finished:
        """Run the probe, pytest or both, as `_compat_main` reads them from the job."""
        path = self.new_path()
        path.write_text(
            json.dumps({"probe": None, "pytest": None, "timeout": timeout, **job}), encoding="utf-8"
        )
        return self.run(
            [str(self.env.python), "-c", _START, str(path)], cwd=cwd, env=env, log=log, timeout=timeout
        )

    def share_bytecode(self, written: Sequence[str]) -> None:
        hashes = {}
        with contextlib.suppress(OSError, ValueError):
            hashes = json.loads(self.vouched.read_bytes())
        self.env.share_bytecode(written, hashes)

    def stacks(self) -> str:
        """What the processes here dumped when they were last stopped."""
        try:
            return self._stacks.read_text("utf-8", "replace")[-20_000:]
        except FileNotFoundError:
            return ""


@contextlib.contextmanager
def workspace(
    recipe: EnvironmentSpec,
    *,
    private: bool = False,
    log: Path | None = None,
    spares: EnvironmentPool | None = None,
) -> Iterator[Workspace]:
    for _ in range(3):
        with (
            environment(
                recipe.index,
                recipe.python,
                recipe.lock,
                recipe.wheels,
                private=private,
                log=log,
                spares=spares,
            ) as env,
            scratch() as folder,
            scratch(short=True) as temporary,
        ):
            if not private or not env.changes().own:  # another cell may write to a file as we copy it
                yield Workspace(recipe, env, folder, temporary)
                return
    raise InconclusiveError(
        "Other tests keep writing into the packages of this cell. Run it again with -j 1."
    )


def _tests_inside_the_package(suite: LocatedSuite, layout: WheelLayout) -> dict[str, str]:
    """`pkg/tests` and `pkg/test_it.py` come from the source tree, while `pkg` still comes from the wheel."""
    parts = suite.path.parts
    start = next((n for n in range(len(suite.root.parts), len(parts)) if parts[n] in layout.top_levels), None)
    if start is None:
        return {}
    files = [
        *suite.path.rglob("*.py"),
        suite.path,
        *(folder / "conftest.py" for folder in suite.path.parents),
    ]
    pins = {}
    for names in (file.with_suffix("").parts for file in files if file.is_file()):
        end = next((n for n in range(start + 1, len(names)) if _TEST_NAME.fullmatch(names[n])), None)
        if end is not None:
            pins[".".join(names[start : end + 1])] = str(Path(*names[:end]))
    return pins


def _ask_for_stacks(group: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGURG)
            time.sleep(0.3)
