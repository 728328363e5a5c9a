"""A build backend whose wheel holds, in `demo/seen.json`, all that it saw of `demo/`.

`[tool.backend]` may set `git` and `matrix`, to look at those too, `sdist`, an error for the sdist to fail with,
and `diary`, a file that gets a line for each wheel built. An sdist carries git's answers, as a version would be.
"""

import importlib.metadata
import json
import os
import subprocess
import tarfile
import tomllib
import zipfile
from pathlib import Path

OPTIONS = tomllib.loads(Path("pyproject.toml").read_text()).get("tool", {}).get("backend", {})
QUESTIONS = ("describe --tags --long --always --dirty", "describe", "branch --show-current", "ls-files demo")


def ask_git():
    runs = (subprocess.run(["git", *line.split()], capture_output=True, text=True) for line in QUESTIONS)
    return [run.stdout for run in runs]


def build_sdist(sdist_directory, config_settings=None):
    if "sdist" in OPTIONS:
        raise FileNotFoundError(OPTIONS["sdist"])
    if OPTIONS.get("git"):
        Path("git.json").write_text(json.dumps(ask_git()))
    with tarfile.open(Path(sdist_directory, "demo-1.0.tar.gz"), "w:gz") as sdist:
        for name in ("demo", "notes.md", "backend.py", "pyproject.toml", "matrix.yaml", "git.json"):
            if Path(name).exists():
                sdist.add(name, f"demo-1.0/{name}")
    return "demo-1.0.tar.gz"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    seen = {
        "tools": sorted(found.read_text("RECORD") for found in importlib.metadata.distributions(name="tool"))
    }
    for folder, _, names in os.walk("demo"):
        for path in (Path(folder, name) for name in names):
            seen[path.as_posix()] = [path.read_text(), bool(path.stat().st_mode & 0o100)]
    if OPTIONS.get("git"):
        seen["git"] = json.loads(Path("git.json").read_text()) if Path("git.json").exists() else ask_git()
    if OPTIONS.get("matrix"):
        seen["matrix"] = Path("matrix.yaml").read_text()
    files = {
        "demo/__init__.py": Path("demo/__init__.py").read_text(),
        "demo/seen.json": json.dumps(seen, sort_keys=True),
        "demo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        "demo-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files["demo-1.0.dist-info/RECORD"] = "".join(
        f"{name},,\n" for name in [*files, "demo-1.0.dist-info/RECORD"]
    )
    with zipfile.ZipFile(Path(wheel_directory, "demo-1.0-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    if "diary" in OPTIONS:
        with Path(OPTIONS["diary"]).open("a") as diary:
            diary.write("built\n")
    return "demo-1.0-py3-none-any.whl"
