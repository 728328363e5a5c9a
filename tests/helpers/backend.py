"""A build backend that needs nothing, and behaves like real ones where that matters.

It writes into the tree that it builds. With torch in the build environment it makes a platform wheel that
records that torch. `[tool.backend]` may set `sdist = false`, `leave-out` (of the sdist) and `diary` (a file
that gets a line for each wheel built).
"""

import base64
import hashlib
import importlib.metadata
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from pathlib import Path

PYPROJECT = tomllib.loads(Path("pyproject.toml").read_text())
PROJECT, OPTIONS = PYPROJECT["project"], PYPROJECT.get("tool", {}).get("backend", {})
NAME = PROJECT["name"]
STEM = f"{NAME}-{PROJECT.get('version') or Path('VERSION').read_text().strip()}"


def build_sdist(sdist_directory, config_settings=None):
    if not OPTIONS.get("sdist", True):
        raise NotImplementedError("no sdist")
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as sdist:
        for path in sorted(Path().iterdir()):
            if path.name not in (".git", *OPTIONS.get("leave-out", ())):
                sdist.add(path, f"{STEM}/{path.name}")
    return f"{STEM}.tar.gz"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    Path("litter.txt").write_text("builds write into the tree")
    files = {path.as_posix(): path.read_text() for path in sorted(Path(NAME).rglob("*.py"))}
    if not files:
        raise FileNotFoundError(f"{NAME}/ is missing")
    tag = "py3-none-any"
    for torch in importlib.metadata.distributions(name="torch"):
        python = f"cp3{sys.version_info.minor}"
        tag = f"{python}-{python}-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"
        files[f"{NAME}/built.py"] = f"TORCH = {torch.version!r}\n"
    lines = ["Metadata-Version: 2.1", f"Name: {NAME}", f"Version: {STEM.partition('-')[2]}"]
    lines += [f"Requires-Python: {PROJECT['requires-python']}"] if "requires-python" in PROJECT else []
    lines += [f"Classifier: {line}" for line in PROJECT.get("classifiers", [])]
    lines += [f"Requires-Dist: {line}" for line in PROJECT["dependencies"] + OPTIONS.get("also-requires", [])]
    files[f"{STEM}.dist-info/METADATA"] = "\n".join(lines) + "\n"
    files[f"{STEM}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    record = "".join(f"{name},{_hash(text)},{len(text.encode())}\n" for name, text in files.items())
    files[f"{STEM}.dist-info/RECORD"] = f"{record}{STEM}.dist-info/RECORD,,\n"
    with zipfile.ZipFile(Path(wheel_directory, f"{STEM}-{tag}.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    if "diary" in OPTIONS:
        with Path(OPTIONS["diary"]).open("a") as diary:
            diary.write(f"{tag}\n")
    return f"{STEM}-{tag}.whl"


def _hash(text):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
