"""Adds compat's in-cell modules to a cell's environment, and runs processes in it."""

import contextlib
import itertools
import json
import os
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
from compat.runner.import_rules import imported_names, tests_inside_the_package
from compat.runner.suites import LocatedSuite
from compat.util.errors import InconclusiveError
from compat.util.files import write_atomically

INCELL = Path(__file__).with_name("incell")
_THREADS = ("OMP", "MKL", "OPENBLAS", "NUMEXPR")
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
    """A cell's environment, with the scratch folders of the processes that run in it."""

    def __init__(self, env_spec: EnvironmentSpec, env: Environment, folder: Path, temporary: Path) -> None:
        self.env_spec, self.env = env_spec, env
        self.folder, self.temporary = folder, temporary
        self.reads = folder / "reads"
        self.bytecode_hashes = folder / "bytecode_hashes"
        self._stacks, self._shadows = folder / "stacks", folder / "shadows"
        self._unpackaged, self._state = folder / "unpackaged", folder / "state"
        self._own_coverage, self._root = folder / "own_coverage", Path.cwd()
        self._numbers = itertools.count()
        for source in INCELL.glob("*.py"):
            env.add_file(source.name, source.read_text(encoding="utf-8"))
        files = dict.fromkeys([*env_spec.layout.modules, *env_spec.layout.natives.values()])
        env.add_file("_compat_files.txt", "\n".join(files))
        env.add_file("_compat_imports.txt", "\n".join(imported_names(env.site_packages, env_spec.layout)))

    def prepare(
        self, suite: LocatedSuite | None, *, record_reads: bool = True, coverage: Path | None = None
    ) -> None:
        """Write the `.pth` file that sets up every Python process here for this suite.

        Without `record_reads` there is no audit hook, which would slow benchmarks down. `coverage` is a folder
        for coverage.py's data.
        """
        layout = self.env_spec.layout
        pins = dict.fromkeys(layout.top_levels, str(self.env.site_packages))
        self._root = suite.root if suite else self._root
        settings = {
            "subject": self.env_spec.wheels[-1].name.replace("-", "_"),
            "top_levels": list(layout.top_levels),
            "pins": pins | tests_inside_the_package(suite, layout) if suite else pins,
            "root": str(suite.root if suite else Path.cwd()),
            "temporary": str(self.temporary),
            "stacks": str(self._stacks),
            "shadows": str(self._shadows),
            "unpackaged": str(self._unpackaged),
            "state": str(self._state),
            "reads": str(self.reads) if record_reads else None,
            "coverage": coverage and str(coverage),
            "own_coverage": str(self._own_coverage),
        }
        self.env.add_file("_compat.pth", f"import _compat_site; _compat_site.activate({settings!a})\n")
        self.reads.write_bytes(b"")
        self._shadows.write_bytes(b"")
        self._unpackaged.write_bytes(b"")
        self._state.write_bytes(b"")

    def shadows(self) -> list[str]:
        """List the subject's files in the source tree that a process has run since `prepare`."""
        return _entries(self._shadows)

    def unpackaged(self) -> list[str]:
        """List the top-level modules outside the tests that a process has imported from the tree since `prepare`."""
        return _entries(self._unpackaged)

    def paths_read(self) -> list[str]:
        """List what the processes have read since `prepare`."""
        return _entries(self.reads)

    def add_reads(self, entries: bytes) -> None:
        with self.reads.open("ab") as file:
            file.write(entries)

    def changed_state(self) -> list[str]:
        """List what the subject's code has changed outside the temporary folder since `prepare`."""
        return _entries(self._state)

    def new_path(self) -> Path:
        """Return an unused path in the scratch folder."""
        return self.folder / str(next(self._numbers))

    def variables(self, more: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return the environment variables of a process in this cell."""
        threads = {f"{library}_NUM_THREADS": str(self.env_spec.threads) for library in _THREADS}
        ours = {**threads, **variables.temporary(self.temporary), "PYTHONUNBUFFERED": "1"}
        return self.env.variables({**ours, **self.env_spec.variables, **(more or {})})

    def run(
        self, words: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, timeout: float | None
    ) -> command.Finished:
        """Run a command in the environment. If it has to be stopped, it is first asked to dump its stacks.

        One with no `timeout` gets the terminal.
        """
        chosen = self.variables(env)
        located = command.resolve_program(words, chosen, cwd)
        if timeout is None:
            return command.attach(located, env=chosen, cwd=cwd)
        if sys.platform == "win32":
            chosen["COMPAT_DEADLINE"] = str(time.time() + timeout)
        return command.supervise(
            located, env=chosen, cwd=cwd, log=log, timeout=timeout, before_kill=_ask_for_stacks
        )

    def run_job(
        self, job: Mapping[str, Any], *, cwd: Path, env: Mapping[str, str], log: Path, timeout: float | None
    ) -> command.Finished:
        """Run the probe, the tests or both, as `_compat_main` reads them from the job."""
        path = self.new_path()
        path.write_text(
            json.dumps({"probe": None, "tests": None, "timeout": timeout, **job}), encoding="utf-8"
        )
        return self.run(
            [str(self.env.python), "-c", _START, str(path)], cwd=cwd, env=env, log=log, timeout=timeout
        )

    def share_bytecode(self, written: Sequence[str]) -> None:
        """Add the bytecode that was compiled here to the store."""
        hashes = {}
        with contextlib.suppress(OSError, ValueError):
            hashes = json.loads(self.bytecode_hashes.read_bytes())
        self.env.share_bytecode(written, hashes)

    def used_own_coverage(self) -> bool:
        """Say whether the project's own coverage.py has run since this was last asked."""
        mark = self._own_coverage.with_suffix(".used")
        found = mark.exists()
        mark.unlink(missing_ok=True)
        return found

    def return_coverage_data(self) -> None:
        """Put the data files of the project's own coverage.py where it would have written them."""
        for path in filter(Path.is_file, self._own_coverage.rglob("*")):
            with contextlib.suppress(OSError):  # the tree may be read-only
                write_atomically(self._root / path.relative_to(self._own_coverage), path.read_bytes())

    def stacks(self) -> str:
        """Read the stack traces that the processes here dumped when they were last stopped."""
        files = sorted(self.folder.glob(f"{self._stacks.name}*"), key=lambda path: path.stat().st_mtime_ns)
        return "".join(path.read_text("utf-8", "replace") for path in files)[-20_000:]


@contextlib.contextmanager
def open_workspace(
    env_spec: EnvironmentSpec,
    *,
    private: bool = False,
    log: Path | None = None,
    pool: EnvironmentPool | None = None,
) -> Iterator[Workspace]:
    """Install a cell's environment, and yield its workspace."""
    for _ in range(3):
        with (
            environment(
                env_spec.index,
                env_spec.python,
                env_spec.lock,
                env_spec.wheels,
                private=private,
                log=log,
                pool=pool,
            ) as env,
            scratch() as folder,
            scratch(short=True) as temporary,
        ):
            if not private or not env.changes().own:  # another cell may write to a file as we copy it
                yield (workspace := Workspace(env_spec, env, folder, temporary))
                workspace.return_coverage_data()
                return
    raise InconclusiveError(
        "Other tests keep writing into the packages of this cell. Run it again with -j 1."
    )


def _entries(path: Path) -> list[str]:
    return sorted({os.fsdecode(entry) for entry in path.read_bytes().split(b"\0") if entry})


def _ask_for_stacks(group: int) -> None:
    """Have the processes dump their stacks. On Windows they do so unasked, at their deadline."""
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(group, signal.SIGURG)
        time.sleep(0.3)
