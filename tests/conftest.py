import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import settings
from loopback import LoopbackIndex
from packaging_kit import repack
from project_kit import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A background job inherits an ignored Ctrl-C, and would pass that on to the commands that we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

NO_INDEX = {
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_NO_INDEX": "1",
    "UV_NO_CONFIG": "1",
    "UV_PYTHON_DOWNLOADS": "never",
}


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=5, help="how many seeded kills to survive")
    parser.addoption("--rounds", type=int, default=3, help="how many seeded rounds each oracle test makes")
    parser.addoption("--first-round", type=int, default=0, help="the seed of the first of those rounds")


def pytest_generate_tests(metafunc):
    """A test that takes `round_seed` runs once for each round."""
    if "round_seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("first_round")
        metafunc.parametrize("round_seed", range(first, first + metafunc.config.getoption("rounds")))


def pytest_collection_modifyitems(items):
    """`-m "not slow"` leaves out every test that uses one of the costly fixtures."""
    for item in items:
        if {"compat", "tools", "page"}.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a cache of its own, and none of the machine's index settings: it reaches no index."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "GITHUB_", "COMPAT_")):
            monkeypatch.delenv(name)
    for name, value in NO_INDEX.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A loopback index, set as pip's default one. Put wheels in its `folder`."""
    server = LoopbackIndex(tmp_path / "index")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    yield server
    server.close()


class Finished(subprocess.CompletedProcess):
    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def compat(tmp_path):
    """Runs the real command. With `status`, checks the exit status. A traceback always fails."""

    def call(*arguments, status=None, cwd=tmp_path, env=None, input=None):
        command = [sys.executable, "-m", "compat", *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=input,
            capture_output=True,
            encoding="utf-8",
        )
        finished = Finished(command, done.returncode, done.stdout, done.stderr)
        assert "\nTraceback (most recent call last)" not in "\n" + done.stderr, done.stderr
        assert status in (None, done.returncode), finished.output
        return finished

    return call


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """A folder of real wheels for cells: pytest and what it needs, repacked from this very environment."""
    return repack(tmp_path_factory.mktemp("tools"), "pytest")


@pytest.fixture(scope="session")
def warm_cache(tmp_path_factory, tools):
    """A cache that has installed and compiled pytest, which saves each test two seconds."""
    folder = tmp_path_factory.mktemp("warm")
    first = Project(folder / "project", tools, None)
    first.suite("def test_it(): pass")
    ours = ("PIP_", "UV_", "COMPAT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    env |= {**NO_INDEX, "COMPAT_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-m", "compat", "run", "--no-check"]
    subprocess.run(command, cwd=first.root, env=env, check=True, capture_output=True)
    return folder / "cache"


@pytest.fixture
def project(tmp_path, tools, warm_cache, compat):
    """A project in `tmp_path / "project"` whose matrix file finds pytest and its own `wheels`."""
    for area in ("packages", "interpreters", "uv"):
        shutil.copytree(
            warm_cache / "v1" / area, tmp_path / "cache/v1" / area, symlinks=True, dirs_exist_ok=True
        )
    return Project(tmp_path / "project", tools, compat)
