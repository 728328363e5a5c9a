"""The settings that produced a run's results, so that they can be compared with what is asked later."""

from collections.abc import Mapping

from compat.evidence.base import Record

Hashes = Mapping[str, str]

CODE = "test code"
"""Among a suite's settings, the hash of its Python files and of pytest's configuration."""
ADDOPTS = "PYTEST_ADDOPTS"
"""Among the shared settings, that variable, if it was passed on and may have left tests out."""


class SuiteFiles(Record):
    """The project's files that a suite used, such as helpers and data, by their paths in the suite's root."""

    hashes: Mapping[str, str | None] = {}
    """Line endings do not count. None for a file that is gone."""
    untracked: tuple[str, ...] = ()
    """Those that git does not track, which another checkout need not have."""
    listings: Mapping[str, tuple[str, ...]] = {}
    """The names in each folder that the suite listed and took data from."""


class RunSettings(Record):
    """A hash of each setting that differs from its default, by its key in matrix.yaml. Values may be secret."""

    shared: Hashes = {}
    """The settings of every suite and of the probe."""
    suites: Mapping[str, Hashes] = {}
    suite_files: Mapping[str, SuiteFiles] = {}
    """By suite. Written when the cells have ended."""
    imports: tuple[str, ...] = ()
    timeouts: Mapping[str, float] = {}
    """Seconds, by suite."""
    policy: tuple[str, ...] = ()
    """The keys of `policy` by which the gate asks for more than it does by default."""
    files: str | None = None
    """A hash of the project's files that the suites can read and that the subject's hash does not cover."""
