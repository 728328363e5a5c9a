import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))  # the sessions come from this checkout, installed or not
import compat.nox

compat.nox.add_sessions(install=".", matrices=["examples/extension/matrix.yaml", "matrix.yaml"])


@nox.session(reuse_venv=True)
def tests(session):
    """Run this project's own tests."""
    session.install("--quiet", "-e", ".[dev]")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(reuse_venv=True)
def lint(session):
    """Run ruff on all code, and mypy and the import contracts on the source."""
    session.install("--quiet", "-e", ".[dev]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict")
    session.run("lint-imports", "--no-cache")
