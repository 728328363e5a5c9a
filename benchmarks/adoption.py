"""Compares `compat init && compat run` on real sdists with each project's own test command in a plain venv.

    python benchmarks/adoption.py --work FOLDER [--set NAME] [--one-python] [PROJECT...]

adoption.toml lists the projects, each with the packages and the commands that its own files give. Those run on every
Python of the matrix that init wrote, and their results are kept in the folder. A project agrees if on each Python
both are green or both are red, and the same tests ran. Where both are red compat may run more, since pytest stops at
a file that it cannot collect. A Python on which the project's own packages do not install has no peer, and there
compat has to be green. A `run` suite is the project's own command and has no result for each test, so there the totals
that the runner prints are compared. Parameters that differ between two of the project's own runs are only counted.
The static check has no peer either, so its findings are only listed.

A project that uses torch is always run as with --one-python, and takes torch's CPU build from PIP_FIND_LINKS.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

from uv import find_uv_bin

from compat.config.load import load_config
from compat.environments import interpreters
from compat.model.targets import Python
from compat.util.redaction import redact

SECONDS = 900
UNSTABLE = re.compile(r"0x[0-9a-f]{8,}|(?<=[a-z_])\d+(?=[-\]])|\d\d:\d\d:\d\d(\.\d+)?")
"""What differs between two runs in a test's parameters: an address, the position in a set, or the time."""
TOTALS = re.compile(r"^(?:Ran:? (\d+) tests?|(\d+) tests? in \d+ items?)", re.MULTILINE)

# These go into the plain venv, and write down each test that ran. They open the file before a test can patch anything.
RECORDER = """
import atexit, os
FILE = open(os.environ["ADOPTION_RECORD"], "ab", buffering=0) if "ADOPTION_RECORD" in os.environ else None
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
atexit.register(lambda: FILE and FILE.close())
"""
PYTEST_RECORDER = """
def pytest_runtest_logreport(report):
    ran = report.when == "call" and (not report.skipped or hasattr(report, "wasxfail"))
    if (ran or report.failed) and not IS_WORKER:
        FILE.write(report.nodeid.encode() + b"\\n")
"""
UNITTEST_RECORDER = """
import unittest
def record(result, test, stop=unittest.TestResult.stopTest):
    if isinstance(result, unittest.TextTestResult) and all(test is not one for one, _ in result.skipped):
        FILE.write(test.id().encode() + b"\\n")
    stop(result, test)
unittest.TestResult.stopTest = record
"""


def call(command, cwd, log, env=None):
    """Run a command into a log, and return its exit status."""
    with log.open("a", encoding="utf-8") as file:
        print("$", shlex.join(map(str, command)), file=file, flush=True)
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        try:
            return subprocess.run(command, cwd=cwd, env=env, timeout=SECONDS, **streams).returncode
        except subprocess.TimeoutExpired:
            return 124


def unpack(work, pin, folder):
    """Put a fresh copy of the sdist into an emptied folder, and return its root."""
    kept = work / "sdists" / pin
    if not any(kept.glob("*")):
        options = [
            "-q",
            "--no-deps",
            "--ignore-requires-python",
            "--no-binary",
            pin.partition("==")[0],
            "-d",
            kept,
        ]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, pin], check=True)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.unpack_archive(next(kept.iterdir()), folder)
    return next(folder.iterdir())


def comparable(tests, varying=()):
    """Count tests by the last two parts of their names, which pytest and unittest spell alike.

    The parameters of the `varying` functions are left out.
    """

    def short(test):
        name, bracket, parameters = test.partition("[")
        parts = re.split(r"::|[/.]", re.sub(r"\.py(?=::)", "", name))
        is_document = re.search(r"_(rst|md|txt)$", name)  # unittest names its doctest by the file alone
        function = ".".join(parts[-1 if is_document else -2 :])
        return function + bracket + ("" if function in varying else UNSTABLE.sub("", parameters))

    # compat masks a password in a URL, and numbers the tests that share an id.
    return Counter(map(short, {re.sub(r"\[#\d+\]$", "", redact(test)) for test in tests}))


def own_result(work, pin, project, python, attempt=""):
    """Run the project's own commands. Returns None if its packages do not install."""
    kept = work / "own" / f"{pin}-{python}{attempt}.json"
    if kept.exists() and (stored := json.loads(kept.read_text("utf-8")))["project"] == project:
        return stored["result"]
    kept.parent.mkdir(exist_ok=True)
    log, venv, record = kept.with_suffix(".log"), work / "plain-venv", work / "record.txt"
    root = unpack(work, pin, work / "plain")
    log.unlink(missing_ok=True)
    record.write_text("")
    scripts = venv / ("Scripts" if os.name == "nt" else "bin")
    env = {**os.environ, **project.get("env", {}), "ADOPTION_RECORD": str(record), "VIRTUAL_ENV": str(venv)}
    env.pop("PYTHONPATH", None)
    env["PATH"] = f"{scripts}{os.pathsep}{env['PATH']}"
    uv, interpreter = find_uv_bin(), interpreters.find(Python.parse(python)).executable
    install = [uv, "pip", "install", *shlex.split(project["install"])]
    if project.get("torch"):
        install += [
            path for folder in env["PIP_FIND_LINKS"].split() for path in Path(folder).glob("torch-*cpu*")
        ]
    steps = [[uv, "venv", "--clear", "--python", interpreter, venv]]
    if "locked" in project:
        pins = work / "pins.txt"
        steps.append(
            [uv, "export", "-q", "--frozen", "--no-hashes", "--no-emit-project", "--all-groups", "-o", pins]
        )
        install += ["-c", pins]
    result = None
    if all(call(step, root, log, env) == 0 for step in (*steps, install)):
        packages = next(venv.glob("**/site-packages"))
        statuses = []
        for line in project["run"]:
            program, *words = shlex.split(line)
            uses_pytest = bool(re.search(r"py\.?test", line))
            (packages / "_adoption.py").write_text(
                RECORDER + (PYTEST_RECORDER if uses_pytest else UNITTEST_RECORDER)
            )
            (packages / "_adoption.pth").write_text("" if uses_pytest else "import _adoption")
            words += ["-p", "_adoption"] if uses_pytest else []
            statuses.append(call([scripts / program, *words], root / project.get("cwd", ""), log, env))
        result = {"green": not any(statuses), "tests": record.read_text("utf-8").splitlines()}
        result["totals"] = TOTALS.findall(log.read_text("utf-8", "replace"))
    kept.write_text(json.dumps({"project": project, "result": result}), "utf-8")
    return result


def compat_result(work, pin, project, one_python):
    """Run `compat init && compat run`. Returns what they printed, the cells, and the check's findings."""
    root, log = unpack(work, pin, work / "compat" / pin), work / "compat" / f"{pin}.log"
    log.unlink(missing_ok=True)
    env = {**os.environ, **({"PYENV_ROOT": str(work / "no-pythons")} if one_python else {})}
    compat, evidence = [sys.executable, "-P", "-m", "compat"], root / ".compat/evidence"
    status = call([*compat, "init"], root, log, env) or call([*compat, "run"], root, log, env)
    cells = [json.loads(path.read_text("utf-8")) for path in sorted(evidence.glob("cells/*/cell.json"))]
    suites = load_config(root / "matrix.yaml").settings.suites if cells else {}
    for cell in cells if any(suite.run for suite in suites.values()) else ():
        logs = (evidence / stage["log"] for stage in cell["stages"] if stage["kind"] == "suite")
        cell["totals"] = [
            total for log in logs for total in TOTALS.findall(log.read_text("utf-8", "replace"))
        ]
    check = json.loads((evidence / "run.json").read_text("utf-8"))["check"] if cells else None
    return status, cells, check["findings"] if check else []


def varying_functions(own, again):
    """Name the test functions whose parameters differ between two runs of the project's own command."""
    first, second = comparable(own["tests"]), comparable(again["tests"])
    return {test.partition("[")[0] for test in first.keys() ^ second.keys()}


def differences(cell, own, varying=()):
    """Say how a cell differs from the project's own run on its Python."""
    is_green = cell["status"] == "passed"
    if is_green != (own["green"] if own else True):
        yield f"compat is {'green' if is_green else 'red'}, and the project's own run is not"
    if "totals" in cell:
        ours, theirs = ([int("".join(total)) for total in one["totals"]] for one in (cell, own or cell))
        if not ours or sum(ours) != sum(theirs):
            yield f"its commands ran {ours} tests beside {theirs}"
        return
    ran = [
        test
        for stage in cell["stages"]
        for test, (outcome, _) in stage["tests"].items()
        if stage["kind"] == "suite" and (outcome not in ("skipped", "not-run") or test in stage["xfailed"])
    ]
    ours, theirs = comparable(ran, varying), comparable(own["tests"] if own else ran, varying)
    added = Counter() if own and not own["green"] and not is_green else ours - theirs
    for words, tests in (("left out", theirs - ours), ("added", added)):
        if tests:
            yield f"{words} {tests.total()} beside {theirs.total()}, such as {next(iter(tests))[:80]}"


def compare(work, pin, project, one_python):
    """Print one project's outcome, and return whether it agrees."""
    status, cells, findings = compat_result(work, pin, project, one_python or project.get("torch"))
    own = {cell["python"]: own_result(work, pin, project, cell["python"]) for cell in cells}
    found = []
    for cell in cells:
        python, varying = cell["python"], ()
        if own[python] and any(text.startswith("left out") for text in differences(cell, own[python])):
            varying = varying_functions(own[python], own_result(work, pin, project, python, "-again"))
        found += [f"{python}: {text}" for text in differences(cell, own[python], varying)]
    found += [] if status in (0, 1) else ["compat gave no verdict"]
    found += [] if any(own.values()) else ["nothing could be compared"]
    runs = ", ".join(
        f"{python} {'green' if one['green'] else 'red'} {len(set(one['tests']))}"
        if one
        else f"{python} no peer"
        for python, one in own.items()
    )
    print(f"{'DIFFERS' if found else 'agrees '} {pin}: exit {status}; own tests: {runs}")
    found_by_check = [f"check: {f['severity']} {f['rule']}" for f in findings if f["severity"] != "note"]
    print("".join(f"          {line}\n" for line in (*found, *found_by_check)), end="", flush=True)
    return not found


def main():
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="keeps the sdists, results and logs")
    parser.add_argument("--set", choices=list(sets), help="one table of adoption.toml")
    parser.add_argument(
        "--one-python", action="store_true", help="hide pyenv's Pythons, which halves the time"
    )
    parser.add_argument("projects", nargs="*")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    chosen = {
        pin: project
        for name, projects in sets.items()
        for pin, project in projects.items()
        if options.set in (None, name)
        and (not options.projects or pin.partition("==")[0] in options.projects)
    }
    agreeing = sum(
        compare(options.work.resolve(), pin, project, options.one_python) for pin, project in chosen.items()
    )
    print(f"{agreeing} of {len(chosen)} agree")
    sys.exit(agreeing < len(chosen))


if __name__ == "__main__":
    main()
