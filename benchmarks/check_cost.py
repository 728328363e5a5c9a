"""Times the plain `compat check` from empty caches, under the first release and under this code in turn.

    python benchmarks/check_cost.py [--parts cold edit tail] [SUBJECT...]

`cold` runs the first release, which has five families, then this code with those five, and then with all. It lists
the findings in which the first two differ. `edit` checks a source tree again after edits. `tail` reads the symbols of
torch's largest library with and without `index/tail.py`. Needs the package index, and this checkout's git history.
Exits with 1 when a target is missed.
"""

import argparse
import compileall
import contextlib
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

from compat.analysis.binaries import tables
from compat.config.load import load_config
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.model.files import best_wheel, by_release
from compat.model.targets import Platform, Python, Target

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "27821f6"
SUBJECTS = ["torchrl==0.15.0", "pandas==3.1.2", "gymnasium==1.4.0"]
FIVE = ["--only", "classifier,import,abi,python,contents"]
EDITS = {
    "a function is added": "def added(values):\n    return sorted(values)\n",
    "a call of torch is added": "import torch\ndef clipped(values):\n    return torch.clamp(values, min=0)\n",
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    result: dict

    def __str__(self):
        return f"{self.wall:6.1f} s  {self.cpu:6.1f} s CPU  {self.megabytes:5.0f} MB"


def check(code, arguments, folder, cache):
    """Run `compat check` from this folder of code. The memory is the peak of the sum over all its processes."""
    env = {**os.environ, "COMPAT_CACHE_DIR": str(cache), "PYTHONPATH": str(code)}
    command = [sys.executable, "-P", "-m", "compat", "check", *arguments, "--json"]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started, before, peak = time.monotonic(), os.times(), 0
        process = psutil.Popen(command, cwd=folder, env=env, stdout=out, stderr=err)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(True))))
                process.wait(0.25)
        wall, cpu = time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4])
        out.seek(0)
        err.seek(0)
        if process.returncode not in (0, 1):
            sys.exit(f"{arguments} failed:\n{out.read()[-2000:]}\n{err.read()[-2000:]}")
        return Cost(wall, cpu, peak / 2**20, json.load(out))


def faults(result):
    """List what the findings say, whatever their wording and grouping."""
    return {
        (finding["rule"], finding["severity"], finding["dependency"], symbol, release)
        for finding in result["findings"]
        for symbol in finding["symbols"] or [""]
        for release in finding["releases"] or [""]
    }


def cold(work, subjects):
    archive, old = work / "old.tar", work / "old"
    subprocess.run(["git", "archive", "-o", archive, FIRST_RELEASE, "compat"], cwd=ROOT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(old, filter="data")
    compileall.compile_dir(old, quiet=1)
    variants = {FIRST_RELEASE: (old, []), "five families": (ROOT, FIVE), "all families": (ROOT, [])}
    costs = {name: [] for name in variants}
    for subject in subjects:
        for name, (code, arguments) in variants.items():
            with tempfile.TemporaryDirectory(dir=work) as cache:
                costs[name].append(check(code, [subject, *arguments], work, cache))
            print(f"{subject:20}{name:16}{costs[name][-1]}", flush=True)
        before, after = (faults(costs[name][-1].result) for name in (FIRST_RELEASE, "five families"))
        for word, different in (("no longer", before - after), ("newly", after - before)):
            for fault in sorted({fault[:4] for fault in different}, key=str):
                print(f"    {word} found: {fault}")
    before, five, every = (sum(cost.wall for cost in costs[name]) for name in variants)
    memory = max(cost.megabytes for name in ("five families", "all families") for cost in costs[name])
    return {
        f"five families: {before / five:.2f} times faster; at least 3": before / five >= 3,
        f"all families: {before / every:.2f} times faster; at least 1.5": before / every >= 1.5,
        f"{memory:.0f} MB at the peak; under 1.5 GB": memory * 2**20 < 1.5e9,
    }


def edit(work, index, project):
    sdist = max((file for file in index.files(project) if not file.is_wheel), key=lambda file: file.version)
    index.download(sdist, work / sdist.filename)
    with tarfile.open(work / sdist.filename) as files:
        files.extractall(work / "tree", filter="data")
    (tree,), cache = (work / "tree").iterdir(), work / "cache"
    module = next(tree.glob(f"**/{project.replace('-', '_')}/__init__.py"))
    print(f"{f'{project} {sdist.version}, first check':52}{check(ROOT, ['.'], tree, cache)}", flush=True)
    targets = {}
    for name, text in EDITS.items():
        module.write_text(f"{module.read_text('utf-8')}\n{text}", "utf-8")
        check(ROOT, [".", "--only", "platform"], tree, cache)  # builds the wheel, and reads no dependency
        print(f"{name:52}{(cost := check(ROOT, ['.'], tree, cache))}", flush=True)
        targets[f"{name}: {cost.wall:.1f} s; under 5"] = cost.wall < 5
    return targets


def tail(work, index):
    target = Target(Python(12), Platform.parse("linux"))
    releases = by_release(file for file in index.files("torch") if not file.path)
    file = next(filter(None, (best_wheel(files, target) for files in reversed(releases.values()))))
    found = []
    for name, patch in {
        "with the tail": contextlib.nullcontext(),
        "from the start": mock.patch("compat.index.content.Content._from_tail", return_value=None),
    }.items():
        with patch, mock.patch.dict(os.environ, COMPAT_CACHE_DIR=str(work / name)):
            wheel = open_wheel(index, file)
            member = next(one for one in wheel.names if one.endswith("/libtorch_cpu.so"))
            index.take_downloaded()
            started, cpu = time.monotonic(), time.process_time()
            found.append(tables.read_exports(wheel, member, target.platform).symbols)
        took = f"{time.monotonic() - started:.2f} s, {time.process_time() - cpu:.2f} s CPU"
        print(f"torch {file.version}, {member}, {name}: {took}, {index.downloaded['torch'] / 2**20:.1f} MB")
    return {"the tail gives the same symbols": found[0] == found[1]}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subjects", nargs="*", default=SUBJECTS)
    parser.add_argument(
        "--parts", nargs="+", choices=["cold", "edit", "tail"], default=["cold", "edit", "tail"]
    )
    parser.add_argument("--tree", default="pytorch-warmup", help="the project whose newest sdist is edited")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(ROOT / "compat", quiet=1)
    print(f"{os.cpu_count()} cores; load average {psutil.getloadavg()[0]:.1f}")
    targets = {}
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ["COMPAT_CACHE_DIR"] = str(work / "pages")
        index = Index(load_config(None, subject="torch").index_settings())
        parts = {
            "cold": lambda: cold(work, options.subjects),
            "edit": lambda: edit(work, index, options.tree),
            "tail": lambda: tail(work, index),
        }
        for part in options.parts:
            targets |= parts[part]()
    for text, holds in targets.items():
        print("met   " if holds else "MISSED", text)
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
