"""Runs git in test repositories."""

import subprocess
from pathlib import Path

import pytest

SETTINGS = (
    "user.name=t",
    "user.email=t@example.com",
    "protocol.file.allow=always",
    "init.defaultBranch=main",
)


def git(folder, *arguments, check=True):
    if arguments[0] == "submodule" and check and not has_submodules():
        pytest.skip("this git has no `submodule`, which is a shell script")
    settings = [word for setting in SETTINGS for word in ("-c", setting)]
    command = ["git", *settings, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=check, capture_output=True, text=True).stdout.strip()


def has_submodules():
    return any(Path(git(None, "--exec-path")).glob("git-submodule*"))


def commit_all(folder, tag=None):
    """Commit every file, in a new repository if there is none."""
    git(folder, "init")
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "all")
    if tag:
        git(folder, "tag", tag)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder
