"""Finds the files of each suite."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compat.config.model import Suite
from compat.processes.session import scratch
from compat.util.errors import UsageError
from compat.util.wording import did_you_mean
from compat.wheels import git
from compat.wheels.loader import PackageLoader
from compat.wheels.snapshot import Snapshot
from compat.wheels.subject import Subject

BUILTIN = Path(__file__).resolve().parents[1] / "suites"


@dataclass(frozen=True, kw_only=True)
class LocatedSuite:
    """A suite's settings, and the folder that it runs from."""

    name: str
    settings: Suite
    root: Path
    """What test ids are relative to, and where the suite runs."""
    target: str = "."
    """What pytest is given, relative to the root."""
    content: str | None = None
    """A hash of the whole root, when that is our own copy and not the user's folder."""
    part: tuple[int, int] | None = None
    """Which of how many parts to run, of a suite that spans jobs."""

    @property
    def is_builtin(self) -> bool:
        return (self.settings.pytest or "").startswith("builtin:")

    @property
    def path(self) -> Path:
        return self.root / self.target.partition("::")[0]


def in_part(suites: Sequence[LocatedSuite], part: int | None) -> list[LocatedSuite]:
    """Select what the job for this part runs: that part of each suite that has one.

    The first part also runs the suites that are not split.
    """
    if part is None:
        return list(suites)
    return [
        replace(suite, part=(part, suite.settings.jobs) if suite.settings.jobs > 1 else None)
        for suite in suites
        if part <= suite.settings.jobs
    ]


@dataclass(frozen=True, kw_only=True)
class SuiteFinder:
    """Finds the folder of each suite: the user's, one that ships with compat, or the subject's source."""

    folder: Path
    """The matrix file's."""
    loader: PackageLoader
    subject: Subject
    tests_from: str | None = None

    def origin(self, name: str, suite: Suite) -> tuple[Path, str, bool]:
        """Return the folder that the suite comes from, its path in there, and whether that folder is the user's."""
        scheme, _, target = (suite.pytest or ".").partition(":")
        if scheme == "builtin":
            folder, is_user_folder = _builtin(name, target), False
            target = target.partition("/")[2] or "."
        elif scheme == "subject":
            folder, is_user_folder = self._subject_tests(name)
        else:
            folder, is_user_folder, target = self.folder, True, suite.pytest or "."
        if not (path := folder / target.partition("::")[0]).exists():
            raise UsageError(f"Suite '{name}': {path} does not exist. Paths start at the matrix file.")
        return folder, target, is_user_folder

    def _subject_tests(self, name: str) -> tuple[Path, bool]:
        if self.tests_from and git.is_url(self.tests_from):
            return git.Remote.parse(self.tests_from).checkout(), False
        if self.tests_from:
            return Path(self.tests_from).resolve(), True
        if source := self.loader.source_of(self.subject):
            return source.folder, source.is_user_folder
        raise UsageError(
            f"Suite '{name}' lies in the source of {self.subject}, of which there are only wheels. "
            "Pass --tests-from with a checkout or a git URL."
        )


def _builtin(name: str, target: str) -> Path:
    shipped = [path.parent.relative_to(BUILTIN).as_posix() for path in BUILTIN.glob("*/*/test_*.py")]
    if not any(target == one or target.startswith(f"{one}/") for one in shipped):
        raise UsageError(
            f"Suite '{name}': there is no builtin:{target}. {did_you_mean(target, set(shipped))}"
        )
    return BUILTIN / target.partition("/")[0]


@contextlib.contextmanager
def locate(finder: SuiteFinder, suites: Mapping[str, Suite]) -> Iterator[list[LocatedSuite]]:
    """Find each suite's files for the length of a `with` block.

    Files that belong to compat or its cache are copied, so that no test can change them for a later run.
    """
    with contextlib.ExitStack() as copies:
        roots: dict[Path, tuple[Path, str]] = {}

        def copied(folder: Path) -> tuple[Path, str]:
            if folder not in roots:
                snapshot = Snapshot.take(folder)
                roots[folder] = snapshot.copy(copies.enter_context(scratch()) / "tests"), snapshot.key()
            return roots[folder]

        located = []
        for name, suite in suites.items():
            folder, target, is_user_folder = finder.origin(name, suite)
            root, content = (folder, None) if is_user_folder else copied(folder)
            located.append(LocatedSuite(name=name, settings=suite, root=root, target=target, content=content))
        yield located
