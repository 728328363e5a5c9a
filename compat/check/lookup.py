"""Finds which releases of a project have a module or a name."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from compat.analysis.interfaces.members import look_up_path
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import Answer, ImportPath, State
from compat.analysis.stdlib import table
from compat.check.context import ReleaseScope, undeclared
from compat.index.archive import BadWheel, described_files, open_wheel
from compat.index.client import Index
from compat.model.files import File, best_wheel
from compat.model.targets import PLATFORMS, Platform, Python, Target
from compat.util.errors import IndexFailure, UsageError
from compat.util.threads import thread_map
from compat.util.wording import spans

_WORKERS = 6


@dataclass(frozen=True, kw_only=True)
class History:
    """Whether each release of a project has one name."""

    project: str
    answers: dict[Version, Answer]
    """Oldest first."""
    failed_reads: tuple[str, ...]

    def releases(self, state: State) -> list[Version]:
        return [version for version, answer in self.answers.items() if answer.state == state]

    @property
    def summary(self) -> str:
        """Say which releases have it: `from 0.3.2`, `up to 1.12.0` or `in 2.0 to 2.2.2, 2.3.1 to 2.9`."""
        present, absent = self.releases("present"), self.releases("absent")
        if not present:
            return (
                "in no release for which that could be decided"
                if self.releases("unknown")
                else "in no release"
            )
        if not absent:
            return f"from {present[0]}" if self.releases("unknown") else "in every release"
        if absent[-1] < present[0]:
            return f"from {present[0]}"
        if present[-1] < absent[0]:
            return f"up to {present[-1]}"
        return f"in {spans(present, absent)}"


def look_up(
    index: Index,
    need: ImportPath,
    project: Requirement,
    *,
    python: Python | None = None,
    platform: Platform | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> History:
    """Look up a module or a name in each release of a project.

    Without a Python or a platform, each release is read for the nearest to this machine's that it has a wheel
    for.
    """
    releases = ReleaseScope(deps=(project,)).releases(
        undeclared(project.name), described_files(index, project.name)
    )
    if not releases:
        raise UsageError(
            f"The index has no release of {project}. If the project has another name, give it with --dep."
        )
    pythons = [python] if python else sorted(map(Python, table.minors()), key=_distance)
    platforms = [platform] if platform else [Platform.current(), *PLATFORMS]
    targets = [Target(one, other) for other in platforms for one in pythons]
    likely: list[set[str]] = [set()]
    failed: list[str] = []

    def read(files: Sequence[File]) -> Answer:
        progress(f"{project.name} {files[0].version}")
        for target in targets:
            if file := best_wheel(files, target):
                try:
                    reader = Reader(open_wheel(index, file), likely[-1])
                    answer = look_up_path(reader, target, need)
                    likely.append(reader.used)
                    return answer
                except (IndexFailure, BadWheel) as failure:
                    failed.append(str(failure))
                    return Answer("unknown", reason="its wheel could not be read")
        return Answer("unknown", reason="it has no wheel to read")

    answers = dict(zip(releases, thread_map(read, releases.values(), _WORKERS), strict=True))
    return History(project=project.name, answers=answers, failed_reads=tuple(sorted(failed)))


def _distance(python: Python) -> int:
    return abs(python.minor - sys.version_info.minor)
