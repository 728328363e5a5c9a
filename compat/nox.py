"""Defines nox sessions that call compat. In a noxfile:

    import compat.nox
    compat.nox.add_sessions()

This module needs nox and the standard library alone, so `nox -l` works with nothing else installed.
"""

import sys
from collections.abc import Sequence

import nox
import nox.command

# The command behind each session, and its arguments when it is given none.
_SESSIONS = {
    "matrix": ("run", (), "Check, build and test the package in every cell."),
    "gate": ("gate", (".compat/evidence", "--dist", "dist"), "Decide whether these wheels may be released."),
    "bench": ("bench", (), "Compare benchmarks with a base: nox -s bench -- --base SUBJECT"),
}
_SECONDS_TO_CLEAN_UP = 60


def add_sessions(*, install: str | None = None, matrices: Sequence[str] = ()) -> None:
    """Add `matrix`, `gate` and `bench`. Each passes its arguments on, and runs only when named.

    compat comes from nox's own environment, or else is installed from `install`: a path, a wheel or a git URL.
    With no arguments, `matrix` runs each file of `matrices`, or else matrix.yaml.
    """
    for name, (command, usual, description) in _SESSIONS.items():
        defaults = [("-c", file) for file in matrices] if name == "matrix" and matrices else [usual]
        _add(name, description, command, defaults, install)


def _add(
    name: str, description: str, command: str, defaults: Sequence[Sequence[str]], install: str | None
) -> None:
    def run(session: nox.Session) -> None:
        if install:
            session.install("--quiet", install)
        failed = False
        for arguments in [session.posargs] if session.posargs else defaults:
            try:
                session.run(
                    *("python" if install else sys.executable, "-P", "-m", "compat", command, *arguments),
                    interrupt_timeout=_SECONDS_TO_CLEAN_UP,
                )
            except nox.command.CommandFailed:
                failed = True
        if failed:
            session.error(f"compat {command} did not pass")

    run.__doc__ = description
    nox.session(name=name, default=False, reuse_venv=True, venv_backend=None if install else "none")(run)
