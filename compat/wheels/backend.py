"""Calls a project's build backend, in an isolated environment that has the requested torch."""

import contextlib
import dataclasses
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from compat.environments.environment import environment
from compat.environments.virtualenv import Environment
from compat.index.client import Index
from compat.locks.request import Request
from compat.model.locks import Lock
from compat.processes import capacity, command, variables
from compat.processes.session import scratch
from compat.util import text
from compat.util.cache_dir import cache_root
from compat.util.errors import BrokenError, InconclusiveError
from compat.util.redaction import redact
from compat.util.threads import stop_if_cancelled
from compat.util.wording import plural
from compat.wheels import archives, compiler_cache, diagnosis, pyproject, repair
from compat.wheels.build_cache import without_torch
from compat.wheels.copies import CopyTrace
from compat.wheels.options import BuildOptions

if TYPE_CHECKING:
    from build import ProjectBuilder

_COMPILER_MEMORY = 2 * capacity.GIGABYTE
_INBUILD = Path(__file__).with_name("inbuild")


class BuildFailed(BrokenError):
    """Raised when the project does not build. `output` is the end of what the build printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output
        found = re.search(r"No module named '(\w+)", message)
        self.missing_module = found[1] if found else None

    def __str__(self) -> str:
        fix = ". If the build needs that package, add it to build.requires." if self.missing_module else ""
        return super().__str__() + fix

    def last_lines(self) -> list[str]:
        """List the end of the output that the message does not repeat, with a margin so that no CI obeys a line."""
        said = text.one_line(redact(str(self)), 4000)
        lines = (text.plain(line) for line in redact(self.output).splitlines()[-40:])
        return [f"| {line}" for line in lines if text.one_line(line, 390).removesuffix("...") not in said]


@dataclass(kw_only=True)
class BuildBackend:
    """Runs one of a project's PEP 517 hooks, and records what its environment held."""

    index: Index
    options: BuildOptions
    request: Request
    """The Python to build with, and the torch that the build has to take if it takes any."""
    lock: Callable[[Request], Lock]
    log: Path
    folder: Path
    """Where the environment and all else goes whose path a compiler may see."""
    project: Path
    more_requirements: Sequence[str]
    """What the backend has asked for."""
    requirements: list[str] = field(default_factory=list, init=False)
    used_torch: bool = field(default=False, init=False)
    repaired_for: list[str] | None = field(default=None, init=False)
    """The dependencies whose libraries `build.repair: auto` left out, if it ran."""

    def requires(self, kind: Literal["sdist", "wheel"]) -> list[str]:
        """Ask the backend what it needs besides the declared requirements."""
        with self._builder() as (builder, _):
            return sorted(builder.get_requires_for_build(kind, self.options.build.config_settings))

    def metadata(self) -> str:
        """Ask the backend for the project's core metadata."""
        with self._builder() as (builder, _), scratch() as out:
            folder = builder.prepare("wheel", out, self._wheel_settings())
            if folder:
                return Path(folder, "METADATA").read_text("utf-8", "replace")
            return Path(builder.metadata_path(out), "METADATA").read_text("utf-8", "replace")

    def sdist(self, out: Path, trace: CopyTrace) -> tuple[Path, dict[str, str]]:
        """Make the sdist in `out`. Returns it, and the file behind each member that is only a copy."""
        with self._builder(trace.variables) as (builder, _):
            sdist = Path(builder.build("sdist", out, self.options.build.config_settings))
            return sdist, trace.copied(sdist)

    def wheel(self, out: Path, trace: CopyTrace) -> tuple[Path, dict[str, str]]:
        """Do the same for a wheel, and run `build.repair` on it unless it is pure."""
        words = self.options.build.repair
        with self._builder(trace.variables) as (builder, env), scratch() as raw:
            wheel = Path(builder.build("wheel", raw, self._wheel_settings()))
            copied = trace.copied(wheel)
            if not words or wheel.name.endswith("-none-any.whl"):
                return wheel.rename(out / wheel.name), copied
            if words == ("auto",):
                self._repair(wheel, out)
            else:
                filled = [word.replace("{wheel}", str(wheel)).replace("{out}", str(out)) for word in words]
                self._run(env, filled, raw, {}, "build.repair")
                copied = {}  # the command may make anything of them
        if len(repaired := list(out.glob("*.whl"))) != 1:
            raise BuildFailed(
                f"build.repair left {plural(len(repaired), 'wheel')} in {{out}}, where one was expected."
            )
        return repaired[0], copied

    def _repair(self, wheel: Path, out: Path) -> None:
        """Run this system's repair tool in an environment of its own, while the build's is still in place."""
        request = self.request if self.used_torch else without_torch(self.request)

        def lock(requirements: list[str]) -> Lock:
            return self.lock(dataclasses.replace(request, requirements=tuple(requirements)))

        self.repaired_for = repair.dependencies(self.index, archives.local_file(wheel), request.target, lock)
        left_out = repair.provided(self.index, lock(self.repaired_for), request.target.python)
        tool, words = repair.tool_request(), repair.command(wheel, out, left_out)
        with environment(self.index, tool.target.python, self.lock(tool), log=self.log) as env:
            self._run(env, words, wheel.parent, {}, words[0])

    def _wheel_settings(self) -> dict[str, str]:
        chosen = self.options.build.config_settings
        return {**compiler_cache.fixed_build_dir(pyproject.read(self.project), chosen, self.folder), **chosen}

    @contextlib.contextmanager
    def _builder(
        self, more_variables: Mapping[str, str] | None = None
    ) -> Iterator[tuple["ProjectBuilder", Environment]]:
        """Set up the build environment, and turn the frontend's errors into ours."""
        import build  # slow to import
        from pyproject_hooks import BuildBackendWarning

        warnings.simplefilter("ignore", BuildBackendWarning)  # nothing below the command line prints
        declared = [*pyproject.build_requirements(self.project), *self.options.build.requires]
        self.requirements = sorted({*declared, *self.more_requirements})
        lock = self.lock(dataclasses.replace(self.request, requirements=tuple(self.requirements)))
        self.used_torch = "torch" in lock.releases
        python, place = self.request.target.python, self.folder / "venv"
        with environment(self.index, python, lock, log=self.log, folder=place) as env:
            more = {**self._instrument(env, lock), **(more_variables or {})}

            def runner(
                cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
            ) -> None:
                self._run(env, cmd, Path(cwd or self.project), {**more, **(extra_environ or {})}, "The build")

            try:
                yield build.ProjectBuilder(self.project, os.fspath(env.python), runner), env
            except build.BuildBackendException as error:
                if isinstance(error.exception, BuildFailed | InconclusiveError):
                    raise error.exception from None
                cause = str(error.exception).strip().rpartition("\n")[2]
                raise BuildFailed(text.one_line(f"The build backend failed. {error} {cause}", 800)) from None
            except (build.BuildException, build.BuildSystemTableValidationError) as error:
                raise BuildFailed(text.one_line(f"The project cannot be built: {error}", 800)) from None

    def _instrument(self, env: Environment, lock: Lock) -> dict[str, str]:
        """Add the modules of `inbuild` to the environment, and return the variables that they need."""
        for source in _INBUILD.glob("*.py"):
            env.add_file(source.name, source.read_text(encoding="utf-8"))
        cache = compiler_cache.settings(self.folder, lock.id) if self.options.build.compiler_cache else None
        env.add_file("_compat_build.pth", f"import _compat_build; _compat_build.activate({cache!a})\n")
        return compiler_cache.stand_in(env, cache, self.options.variables()) if cache else {}

    def _run(
        self, env: Environment, words: Sequence[str], cwd: Path, more: Mapping[str, str], what: str
    ) -> None:
        jobs = dict.fromkeys(
            ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(capacity.workers(_COMPILER_MEMORY))
        )
        with scratch(short=True) as temporary:
            # The cache may lie inside a repository, which git must not take for that of an unpacked sdist.
            ours = {**jobs, **variables.temporary(temporary), "GIT_CEILING_DIRECTORIES": str(cache_root())}
            chosen = env.variables({**ours, **self.options.variables(), **more})
            try:
                finished = command.supervise(
                    command.resolve_program(words, chosen, cwd),
                    env=chosen,
                    cwd=cwd,
                    log=self.log,
                    timeout=self.options.build.timeout,
                )
            except FileNotFoundError:
                raise BuildFailed(f"There is no program '{words[0]}'. Add it to build.requires.") from None
        stop_if_cancelled()
        if command.DISK_FULL in finished.output and not finished.ok:
            raise InconclusiveError("The disk filled up during the build. Free some space.")
        if not finished.ok:
            output = finished.output.replace(f"{self.project}{os.sep}", "")
            raise BuildFailed(f"{what} {finished.ending}: {diagnosis.reason(output)}", output)
        env.share_bytecode(env.changes().bytecode)
