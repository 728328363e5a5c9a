"""Small projects for end-to-end tests."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
from packaging_kit import make_wheel

PYTHON = f"3.{sys.version_info.minor}"
SYSTEM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
BACKEND = Path(__file__).with_name("backend.py")


class Project:
    """`demo` 1.0 as a wheel in `dist/`, with dependencies to be put in `wheels/`."""

    def __init__(self, root, tools, compat):
        self.root, self.tools, self._compat = root, tools, compat
        self.wheels = root / "wheels"
        self.wheels.mkdir(parents=True)
        self.subject()

    def subject(self, files=None, **details):
        """Replace the subject's wheel."""
        for old in self.root.glob("dist/*"):
            old.unlink()
        return make_wheel(self.root / "dist", "demo", files=files, **details)

    def dependency(self, name, version, files=None, **details):
        return make_wheel(self.wheels, name, version, files, **details)

    def source(self, *, requires=(), build_requires=(), extra=""):
        """Make the root a source tree with a package `demo`, built by a backend that needs nothing."""
        self.write(
            {
                "backend.py": BACKEND.read_text(encoding="utf-8"),
                "demo/__init__.py": "ORIGIN = 'source'\n",
                "pyproject.toml": (
                    f"[build-system]\nrequires = {json.dumps(build_requires)}\nbuild-backend = 'backend'\n"
                    "backend-path = ['.']\n[project]\nname = 'demo'\nversion = '1.0'\n"
                    f"dependencies = {json.dumps(requires)}\n{extra}"
                ),
            }
        )

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def matrix(self, text="", *, subject="dist", index=""):
        """Write matrix.yaml: the subject, the index and this text."""
        links = json.dumps(["wheels", str(self.tools)])
        head = f"subject: {json.dumps(str(subject))}\nindex: {{find-links: {links}, {index}}}\n"
        self.write({"matrix.yaml": head + textwrap.dedent(text)})

    def suite(self, code, options="", more=""):
        """One suite, `unit`, of one file."""
        self.write({"tests/test_it.py": code})
        self.matrix(f"suites:\n  unit: {{pytest: tests, {options}}}\n" + textwrap.dedent(more))

    def compat(self, *arguments, **options):
        return self._compat(*arguments, **{"cwd": self.root, **options})

    def run(self, *arguments, **options):
        """`compat run --json`, without the static check."""
        return self.compat("run", "--json", "--no-check", *arguments, **options)

    def start(self, *arguments):
        """`run`, in the background."""
        command = [sys.executable, "-m", "compat", "run", "--json", "--no-check", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def plan(self, *arguments, **options):
        return self.compat("plan", "--json", *arguments, **options)


def failures(cell):
    """A cell's failures as {test, or else the stage's name: "Type: message"}."""
    pairs = ((stage, failure) for stage in cell["stages"] for failure in stage["failures"])
    return {f["test"] or stage["name"]: f"{f['type']}: {f['message']}" for stage, f in pairs}


def fake_torch(folder, version, *, cuda=None, tag="py3-none-any", **details):
    """A wheel with as much of torch as compat looks at."""
    files = {
        "torch/__init__.py": f"from . import cuda, version\n__version__ = {version!r}\n",
        "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\n",
        "torch/cuda.py": "def is_available(): return False\n",
    }
    return make_wheel(folder, "torch", version, files, tag=tag, **details)


def processes_with(text):
    """The live processes whose command line holds the text."""
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if p.info["status"] != "zombie" and text in " ".join(p.info["cmdline"] or ())]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
