"""The settings that produced a run's results, so that they can be compared with what is asked later."""

from collections.abc import Mapping

from compat.evidence.base import Record

Hashes = Mapping[str, str]

CODE = "test code"
"""Among a suite's settings, the hash of its Python files and of pytest's configuration."""
ADDOPTS = "PYTEST_ADDOPTS"
"""Among the shared settings, that variable, if it was passed on and may have left tests out."""


class RunSettings(Record):
    """A hash of each setting that differs from its default, by its key in matrix.yaml. Values may be secret."""

    shared: Hashes = {}
    """The settings of every suite and of the probe."""
    suites: Mapping[str, Hashes] = {}
    imports: tuple[str, ...] = ()
    timeouts: Mapping[str, float] = {}
    """Seconds, by suite."""
    policy: tuple[str, ...] = ()
    """The keys of `policy` by which the gate asks for more than it does by default."""
    files: str | None = None
    """A hash of the project's files that the suites can read and that the subject's hash does not cover."""
