"""Errors that a user can act on. Each carries the exit status of the command that meets it."""


class CompatError(Exception):
    """An error that is shown without a traceback.

    Its message names the cause and, if there is one, the fix.
    """

    exit_status = 3


class BrokenError(CompatError):
    """The subject is shown to be broken."""

    exit_status = 1


class UsageError(CompatError):
    """The command line or the configuration is wrong."""

    exit_status = 2


class InconclusiveError(CompatError):
    """Something outside the subject prevented a verdict."""

    exit_status = 3


class IndexFailure(InconclusiveError):
    """An index did not answer properly, which says nothing about what it holds."""


class Cancelled(InconclusiveError):
    """The user or the system asked us to stop."""
