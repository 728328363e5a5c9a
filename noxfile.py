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
def windows(session):
    """Run the fast tests and an end-to-end core on Windows' Python, under Wine. `-- --all` runs every test."""
    session.install("--quiet", "-e", ".")
    chosen = [] if "--all" in session.posargs else ["-m", "not slow or core"]
    more = [argument for argument in session.posargs if argument != "--all"]
    pytest = ["python", "-m", "pytest", "-n", "auto", "--junitxml=build/windows.xml", *chosen, *more]
    session.run("python", "scripts/wine", *pytest)


@nox.session(reuse_venv=True)
def lint(session):
    """Run ruff on all code, and mypy and the import contracts on the source."""
    session.install("--quiet", "-e", ".[dev]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict")
    session.run("lint-imports", "--no-cache")
