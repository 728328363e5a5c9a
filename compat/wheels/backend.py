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
from compat.util.threads import stop_if_cancelled
from compat.util.wording import plural
from compat.wheels import diagnosis, pyproject
from compat.wheels.options import BuildOptions

if TYPE_CHECKING:
    from build import ProjectBuilder

_COMPILER_MEMORY = 2 * capacity.GIGABYTE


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


@dataclass(kw_only=True)
class BuildBackend:
    """Runs a project's PEP 517 hooks, and records what their environment held."""

    index: Index
    options: BuildOptions
    request: Request
    """The Python to build with, and the torch that the build has to take if it takes any."""
    lock: Callable[[Request], Lock]
    log: Path
    requirements: set[str] = field(default_factory=set)
    used_torch: bool = False

    def metadata(self, project: Path) -> str:
        """Ask the backend for the project's core metadata."""
        with self._builder(project, "wheel") as (builder, _), scratch() as out:
            folder = builder.prepare("wheel", out, self.options.build.config_settings)
            if folder:
                return Path(folder, "METADATA").read_text("utf-8", "replace")
            return Path(builder.metadata_path(out), "METADATA").read_text("utf-8", "replace")

    def sdist(self, project: Path, out: Path) -> Path:
        with self._builder(project, "sdist") as (builder, _):
            return Path(builder.build("sdist", out, self.options.build.config_settings))

    def wheel(self, project: Path, out: Path) -> Path:
        """Build a wheel into `out`, and run `build.repair` on it unless it is pure."""
        build = self.options.build
        with self._builder(project, "wheel") as (builder, env), scratch() as raw:
            wheel = Path(builder.build("wheel", raw, build.config_settings))
            if not build.repair or wheel.name.endswith("-none-any.whl"):
                return wheel.rename(out / wheel.name)
            words = [word.replace("{wheel}", str(wheel)).replace("{out}", str(out)) for word in build.repair]
            self._run(env, words, raw)
        if len(repaired := list(out.glob("*.whl"))) != 1:
            raise BuildFailed(
                f"build.repair left {plural(len(repaired), 'wheel')} in {{out}}, where one was expected."
            )
        return repaired[0]

    @contextlib.contextmanager
    def _builder(
        self, project: Path, kind: Literal["sdist", "wheel"]
    ) -> Iterator[tuple["ProjectBuilder", Environment]]:
        """Set up a build environment with the declared requirements, and those that the backend asks for."""
        import build  # slow to import
        from pyproject_hooks import BuildBackendWarning

        warnings.simplefilter("ignore", BuildBackendWarning)  # nothing below the command line prints
        requirements = {*pyproject.build_requirements(project), *self.options.build.requires}
        try:
            with self._environment(requirements) as env:
                builder = self._builder_in(env, project)
                more = builder.get_requires_for_build(kind, self.options.build.config_settings)
                if more <= requirements:
                    yield builder, env
                    return
            with self._environment(requirements | more) as env:
                yield self._builder_in(env, project), env
        except build.BuildBackendException as error:
            if isinstance(error.exception, BuildFailed | InconclusiveError):
                raise error.exception from None
            cause = str(error.exception).strip().rpartition("\n")[2]
            raise BuildFailed(text.one_line(f"The build backend failed. {error} {cause}", 800)) from None
        except (build.BuildException, build.BuildSystemTableValidationError) as error:
            raise BuildFailed(text.one_line(f"The project cannot be built: {error}", 800)) from None

    def _environment(self, requirements: set[str]) -> contextlib.AbstractContextManager[Environment]:
        lock = self.lock(dataclasses.replace(self.request, requirements=tuple(sorted(requirements))))
        self.requirements |= requirements
        self.used_torch |= "torch" in lock.releases
        return environment(self.index, self.request.target.python, lock, log=self.log)

    def _builder_in(self, env: Environment, project: Path) -> "ProjectBuilder":
        import build

        def runner(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            self._run(env, cmd, Path(cwd or project), extra_environ)

        return build.ProjectBuilder(project, os.fspath(env.python), runner)

    def _run(
        self, env: Environment, words: Sequence[str], cwd: Path, more: Mapping[str, str] | None = None
    ) -> None:
        jobs = dict.fromkeys(
            ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(capacity.workers(_COMPILER_MEMORY))
        )
        with scratch(short=True) as temporary:
            # The cache may lie inside a repository, which git must not take for that of an unpacked sdist.
            ours = {**jobs, **variables.temporary(temporary), "GIT_CEILING_DIRECTORIES": str(cache_root())}
            chosen = env.variables({**ours, **self.options.variables()})
            try:
                finished = command.supervise(
                    command.resolve_program(words, chosen),
                    env={**chosen, **(more or {})},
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
            raise BuildFailed(
                f"The build {finished.ending}: {diagnosis.reason(finished.output)}", finished.output
            )
        env.share_bytecode(env.changes().bytecode)
