"""Compares `compat check` with installing and importing, for time, bytes and memory. Linux only.

    python benchmarks/check_speed.py

Needs the package index, and 10 GB of disk for one CUDA torch at a time. Exits 1 when a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.config.load import load_config
from compat.index.client import Index
from compat.model.files import best_wheel, by_release
from compat.model.targets import Platform, Python, Target
from compat.wheels.loader import PackageLoader

SUBJECT = "torchrl==0.13.3"
TARGET = Target(Python(sys.version_info.minor), Platform.current())
CHECK = [sys.executable, "-m", "compat", "check", SUBJECT, "--json", "--only", "import,abi"]
CHECK += [
    "--python",
    str(TARGET.python),
    "--os",
    str(TARGET.platform),
    "--dep",
    "torch",
    "--dep",
    "tensordict",
]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s  {self.cpu:7.2f} s CPU  {self.megabytes:5.0f} MB"


def measure(command: list[str], folder: Path, statuses: tuple[int, ...] = (0, 1)) -> Cost:
    """Run the command in the folder, with its output in `out`, and return what it cost."""
    started = time.monotonic()
    with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=out, stderr=err).pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{' '.join(command)} failed:\n{(folder / 'err').read_text(encoding='utf-8')[-2000:]}")
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def install_and_import(release: str) -> Cost:
    """Measure installing and importing the subject with one torch release.

    uv's cache starts empty, as the check's does. The import may fail: that is what is being asked.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, uv = Path(name), [find_uv_bin(), "--cache-dir", "cache"]
        python = str(folder / "venv/bin/python")
        costs = [
            measure([*uv, "venv", "--python", sys.executable, "venv"], folder, (0,)),
            measure([*uv, "pip", "install", "--python", python, SUBJECT, f"torch=={release}"], folder, (0,)),
            measure([python, "-c", "import torchrl, torchrl._torchrl"], folder),
        ]
    return Cost(sum(c.wall for c in costs), sum(c.cpu for c in costs), max(c.megabytes for c in costs))


def bytes_of_import_family() -> tuple[int, int]:
    """Return the bytes of torch that the check downloads, and the size of the wheels that they come from."""
    config = load_config(None, subject=SUBJECT)
    index = Index(config.index_settings())
    loader = PackageLoader(index, config)
    subject = loader.load(SUBJECT)
    options = CheckOptions(
        families=("import",), pythons=(TARGET.python,), platforms=(TARGET.platform,), deps=("torch",)
    )
    (torch,) = run_check(index, subject, loader.wheels(subject), config=None, options=options).ranges
    read = (
        files
        for version, files in by_release(index.files("torch")).items()
        if was_read(torch.releases.get(str(version)))
    )
    wheels = [wheel for files in read if (wheel := best_wheel(files, TARGET)) and not wheel.path]
    return index.downloaded["torch"], sum(wheel.size or 0 for wheel in wheels)


def was_read(status: str | None) -> bool:
    return status not in (None, "not-read", "not-admitted")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--baseline", nargs=3, default=["2.7.1", "2.10.0", "2.14.1"], metavar="TORCH")
    baseline = parser.parse_args().baseline
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(folder := Path(name))
        os.environ["COMPAT_CACHE_DIR"] = str(folder / "cache")
        cold = measure(CHECK, folder)
        ranges = json.loads((folder / "out").read_bytes())["ranges"]
        warm, refreshed = measure(CHECK, folder), measure([*CHECK, "--refresh"], folder)
        os.environ["COMPAT_CACHE_DIR"] = str(folder / "another")
        downloaded, total = bytes_of_import_family()
        os.chdir(folder.parent)
    counts = {one["dependency"]: sum(map(was_read, one["releases"].values())) for one in ranges}
    print(f"{SUBJECT} on {TARGET}; releases read: {counts}; load average {os.getloadavg()[0]:.1f}")
    print(
        f"{'check, cold':34}{cold}\n{'check, warm':34}{warm}\n{'check, warm, pages fetched again':34}{refreshed}",
        flush=True,
    )
    peers = []
    for release in baseline:
        peers.append(install_and_import(release))
        print(f"{f'install and import, torch {release}':34}{peers[-1]}", flush=True)
    # The whole check is charged to the torch releases, as if those of tensordict were free.
    speed = statistics.mean(peer.wall for peer in peers) / (cold.wall / counts["torch"])
    by_cpu = statistics.mean(peer.cpu for peer in peers) / (cold.cpu / counts["torch"])
    targets = {
        f"{speed:.0f} times faster per release ({by_cpu:.0f} by CPU time); at least 10": speed >= 10,
        f"warm in {max(warm.wall, refreshed.wall):.2f} s; under 3": max(warm.wall, refreshed.wall) < 3,
        f"{downloaded / 2**20:.0f} of {total / 2**20:.0f} MB downloaded, {downloaded / total:.2%}; under 2%": downloaded
        < total / 50,
        f"{cold.megabytes:.0f} MB at the peak; under 1024": cold.megabytes < 1024,
    }
    for text, holds in targets.items():
        print("met   " if holds else "MISSED", text)
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
