"""Files that a user puts in any folder that compat writes to survive every command."""

import json
import os
import random
import shutil

import pytest
from click.testing import CliRunner
from project_kit import Project

from compat.cli import main

pytestmark = pytest.mark.slow

NAMES = [
    "notes.txt",
    "mine.log",
    ".hidden",
    "poetry.lock",
    "x.partial",
    "pylock.toml",
    "ab" * 32,
    "x/y/z.txt",
]
ELSEWHERE = ["base/notes.txt", "cells/x/cell.json", "cells/x/probe.log", "locks/pylock.0123456789abcdef.toml"]
RUN = ["run", "--no-check"]
COMMANDS = [
    (RUN, 1),
    ([*RUN, "--out", "out", "--dep", "dep=1"], 0),
    ([*RUN, "--out", "out", "--dep", "dep=2", "--base", ".compat/evidence"], 3),
    (["plan", "--out", "out"], 0),
    (["plan", "--out", "plan", "--durations", ".compat/evidence"], 0),
    (["bench", "--base", "a.json", "--subject", "b.json"], 0),
    (["bench", "--base", "a.json", "--subject", "b.json", "--out", "out"], 0),
    (["blame", "unit"], 0),
    (["check", "--only", "import"], 0),
    (["report", ".compat/evidence", "--markdown", ".compat/evidence/report.md"], 1),
    (["gate"], 1),
    (["cache", "prune", "--to", "0"], 0),
]


def invoke(arguments, status):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == status, (arguments, done.output)
    return done


def folders_below(root):
    """The folders that compat makes, but for the insides of uv's cache and of a running command's scratch."""
    for folder, inner, _ in os.walk(root):
        yield root / folder
        if (root / folder).match("v1/scratch") or (root / folder).match("uv/cache"):
            inner.clear()
        inner[:] = sorted(name for name in inner if name not in ("x", "link"))


def plant(rng, roots, outside):
    planted = {}
    for folder in [folder for root in roots for folder in folders_below(root)]:
        is_output = (folder / "run.json").exists() or (folder / "plan.json").exists()
        for name in rng.sample(NAMES, 2) + (rng.sample([*ELSEWHERE, ".gitignore"], 2) if is_output else []):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text := f"mine, in {folder}", encoding="utf-8")
            planted[folder / name] = text
        if os.name != "nt" and not (folder / "link").exists():
            (folder / "link").symlink_to(outside)
            planted[folder / "link/kept"] = "kept"
    return planted


def test_planted_files_survive_every_command(tmp_path, monkeypatch, round_seed):
    rng, project = random.Random(round_seed), Project(tmp_path / "project", tmp_path / "outside", None)
    cache, root = tmp_path / "cache", project.root
    project.subject({"demo/__init__.py": "import dep"}, requires=["dep"])
    project.dependency("dep", "1")
    project.dependency("dep", "2")
    command = json.dumps(["python", "-c", "import dep; assert dep.__version__ == '1'"])
    project.matrix(f"matrix: {{deps: {{dep: [1, 2]}}}}\nsuites: {{unit: {{run: {command}, retries: 0}}}}")
    stats = {"max": 2, "mean": 1, "median": 1, "iqr": 0.01, "rounds": 400}
    saved = json.dumps({"benchmarks": [{"name": "a", "stats": stats}]})
    project.write({"a.json": saved, "b.json": saved, "../outside/kept": "kept"})
    monkeypatch.chdir(root)
    for area in ("scratch", "mutex", "pages", "train/images"):
        (cache / "v1" / area).mkdir(parents=True)
    planted = plant(rng, [cache], project.tools)
    (cache / "v1/scratch/uv.lock").write_text("mine")
    planted[cache / "v1/scratch/uv.lock"] = "mine"
    invoke(RUN, 1)
    shutil.copytree(root / ".compat/evidence", root / "out", ignore=shutil.ignore_patterns(".*"))
    # Each command runs twice, so that the second time it meets planted files in its own folders.
    for arguments, status in 2 * rng.sample(COMMANDS, 3):
        roots = [cache, *(root / name for name in (".compat", "out", "plan") if (root / name).exists())]
        planted |= plant(rng, roots, project.tools)
        invoke(arguments, status)
        assert {path: path.is_file() and path.read_text("utf-8") for path in planted} == planted, arguments
    invoke(["cache", "prune", "--to", "0"], 0)
    assert all(path.is_file() for path in planted)
    assert json.loads(invoke(["cache", "--json"], 0).stdout)["size"] == 0
