"""The results of `compat blame`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from compat.model.locks import Lock, VersionChange, public_versions

TrialOutcome = Literal["passed", "failed", "untestable"]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of the blamed test, on one lock."""

    lock: Lock | None
    """None when what was asked for does not resolve."""
    outcome: TrialOutcome
    reason: str = ""
    log: Path | None = None

    @property
    def versions(self) -> dict[str, str]:
        return public_versions(self.lock.versions if self.lock else {})

    @property
    def fails(self) -> bool | None:
        return None if self.outcome == "untestable" else self.outcome == "failed"


@dataclass(frozen=True, kw_only=True)
class Breakpoint:
    """The releases of one dependency between which a test starts to fail."""

    dependency: str
    releases: Mapping[str, Trial | None]
    """From the passing lock's to the failing lock's. None for those that were not run."""
    passes: str
    fails: str

    @property
    def upwards(self) -> bool:
        """Whether it is the newer release that fails."""
        return Version(self.fails) > Version(self.passes)

    @property
    def between(self) -> list[str]:
        """The untestable releases between the passing and the failing one.

        With any, the result is not exact.
        """
        names = list(self.releases)
        return names[names.index(self.passes) + 1 : names.index(self.fails)]

    @property
    def holes(self) -> list[str]:
        """The releases beyond the first failing one that pass again."""
        names = list(self.releases)
        beyond = {name: self.releases[name] for name in names[names.index(self.fails) :]}
        return [name for name, trial in beyond.items() if trial and trial.outcome == "passed"]

    @property
    def sides(self) -> tuple[Trial, Trial]:
        """The passing trial and the failing trial."""
        passing, failing = self.releases[self.passes], self.releases[self.fails]
        assert passing and failing
        return passing, failing

    @property
    def along(self) -> list[VersionChange]:
        """The other packages whose versions differ between the passing and the failing trial."""
        before, after = (side.versions for side in self.sides)
        names = sorted(name for name in before | after if before.get(name) != after.get(name))
        return [
            VersionChange(name, before.get(name), after.get(name))
            for name in names
            if name != self.dependency
        ]
