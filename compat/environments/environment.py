"""Installs a lock and some wheels into an environment that lasts for one `with` block."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging import tags

from compat.environments import interpreters
from compat.environments.pool import EnvironmentPool
from compat.environments.virtualenv import Environment
from compat.index.client import Index
from compat.model.files import File
from compat.model.locks import Lock
from compat.model.targets import Python, supported_tags
from compat.processes.session import scratch
from compat.util.errors import InconclusiveError


@contextlib.contextmanager
def environment(
    index: Index,
    python: Python,
    lock: Lock,
    wheels: Sequence[File] = (),
    *,
    private: bool = False,
    log: Path | None = None,
    spares: EnvironmentPool | None = None,
) -> Iterator[Environment]:
    """The lock and those wheels, installed. A `private` environment has copies in place of links."""
    interpreter, files = interpreters.find(python), [*files_to_install(lock, python), *wheels]
    spares = None if private else spares
    with contextlib.ExitStack() as owned:
        made = spares.take(interpreter, files, owned) if spares else None
        if made is None:
            made = Environment(
                owned.enter_context(scratch(large=True)) / "venv", interpreter, private=private
            )
        made.install(index, files, log)
        yield made
        if spares and made.found_untouched:
            spares.put(made, owned.pop_all())


def files_to_install(lock: Lock, python: Python) -> list[File]:
    """For each locked release, the file that fits this machine best."""
    return [best_here(files, python) for files in lock.releases.values()]


def best_here(files: Sequence[File], python: Python) -> File:
    """The best wheel for this very machine, or else the sdist."""
    ranks = _ranks_here(python)
    ranked = [(ranks[tag], file) for file in files for tag in file.tags if tag in ranks]
    ranked += [(len(ranks), file) for file in files if not file.is_wheel]
    if not ranked:
        raise InconclusiveError(
            f"{files[0].filename} does not install on this machine, which may be too old."
        )
    return min(ranked, key=lambda pair: pair[0])[1]


@functools.cache
def _ranks_here(python: Python) -> dict[tags.Tag, int]:
    return {tag: rank for rank, tag in enumerate(supported_tags(python, list(tags.platform_tags())))}
