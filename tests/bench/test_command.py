"""`compat bench` on real wheels, in real processes. The changes are eightfold, so that load cannot matter."""

import json
import os
import signal
import subprocess
import sys

import pytest
from packaging_kit import make_wheel, repack
from project_kit import processes_with, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
LIBRARY = "def work(size): return sum(range(size))\nSIDE = {side!r}\nUP, DOWN = {up}, {down}\n"
BASE = LIBRARY.format(side="base", up=1000, down=8000)
SUBJECT = LIBRARY.format(side="subject", up=8000, down=1000)
SLOWER = "import demo\ndef test_slower(benchmark): benchmark(demo.work, demo.UP)\n"


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    return repack(tmp_path_factory.mktemp("plugin"), "pytest-benchmark")


@pytest.fixture
def pair(project, plugin):
    """Make demo 0.9 in `old/`, and 1.0 as the subject."""
    for wheel in plugin.iterdir():
        if not (project.tools / wheel.name).exists():
            (project.wheels / wheel.name).write_bytes(wheel.read_bytes())
    make_wheel(project.root / "old", "demo", "0.9", {"demo/__init__.py": BASE})
    project.subject({"demo/__init__.py": SUBJECT})
    configure(project)
    return project


def configure(project, more="", options="", **details):
    project.matrix(
        f"benchmarks: {{pytest: speed, args: --benchmark-max-time=0.01, {options}}}\n{more}", **details
    )


def bench(project, *arguments, status):
    return project.compat("bench", "--json", *arguments, status=status).json


def by_name(entries, key):
    return {entry["name"].rpartition("::")[2]: entry[key] for entry in entries}


def test_verdicts_lists_reports_and_the_gate(pair):
    pair.write(
        {
            "speed/test_it.py": """
                import os, demo, pytest

                def test_slower(benchmark):
                    with open(os.environ["PIDS"], "a") as file:
                        file.write(f"{demo.SIDE} {os.getpid()}\\n")
                    assert benchmark(demo.work, size=demo.UP) == sum(range(demo.UP))
                    assert benchmark.stats.stats.mean > 0

                def test_faster(benchmark):
                    benchmark.extra_info["device"] = "cuda:1"
                    benchmark.pedantic(demo.work, setup=lambda: ((demo.DOWN,), {}), rounds=200)

                @pytest.mark.parametrize("side", [demo.SIDE])
                def test_own(benchmark, side): benchmark(int)

                @pytest.mark.skipif(demo.SIDE == "base", reason="too old")
                def test_new_feature(benchmark): benchmark(int)
                def test_broken(benchmark): benchmark(lambda: open(f"/no/such/{os.getpid()}"))
                def test_unused(benchmark): pass
                def test_no_benchmark(): assert False
                """,
            "pytest.ini": "[pytest]\naddopts = --benchmark-disable -x\n",
        }
    )
    pids = pair.root.parent / "pids"
    env = f"env: {{PIDS: {json.dumps(str(pids))}}}\n"
    configure(pair, env)
    result = bench(pair, "--base", "old", "--markdown", "out.md", "--html", "out.html", status=0)

    assert (result["schema"], result["verdict"], result["differences"]) == (1, "passed", {})
    assert by_name(result["benchmarks"], "verdict") == {"test_slower": "slower", "test_faster": "faster"}
    assert by_name(result["benchmarks"], "device") == {"test_slower": "cpu", "test_faster": "cuda"}
    slower = result["benchmarks"][0]
    assert 1 < slower["interval"][0] < slower["ratio"] < slower["interval"][1]
    assert slower["ratio"] > 3
    assert (
        slower["subject"]["max"] >= slower["subject"]["mean"] == pytest.approx(1 / slower["subject"]["ops"])
    )
    assert by_name(result["added"], "reason") == {
        "test_own[subject]": "",
        "test_new_feature": "skipped on the base: too old",
    }
    assert list(by_name(result["removed"], "base")) == ["test_own[base]"]
    assert by_name(result["failed"], "reason")["test_broken"].startswith("on both sides: FileNotFoundError")
    assert by_name(result["skipped"], "reason") == {"test_unused": "It timed nothing."}
    started = pids.read_text().splitlines()
    assert len(set(started)) == len(started) == 2 * slower["pairs"] >= 6
    assert "1 improved" in (pair.root / "out.md").read_text(encoding="utf-8")
    assert 'class="reach"' in (pair.root / "out.html").read_text(encoding="utf-8")

    again = pair.compat("report", ".compat/bench", "--json", status=0).json
    assert again["benchmarks"] == result["benchmarks"]
    configure(pair, env + "policy: {slowdown: fail}")
    pair.run(status=0)
    pair.compat("report", ".compat", "--markdown", "all.md", "--html", "all.html", status=0)
    for name in ("all.md", "all.html"):
        assert "test_slower" in (pair.root / name).read_text(encoding="utf-8")
    claims = {claim["id"]: claim for claim in pair.compat("gate", "--json", status=1).json["unproven"]}
    assert claims["benchmarks"]["status"] == "refuted"
    assert "test_slower" in claims["benchmarks"]["reason"]


def test_policy_fails_a_slowdown_against_a_git_ref(pair):
    pair.source()
    pair.write({"demo/__init__.py": BASE, ".gitignore": "old\ndist\nwheels\n"})
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false")
    for words in (("init",), ("add", "."), ("commit", "-m", "first"), ("branch", "speed")):
        subprocess.run(["git", *identity, *words], cwd=pair.root, check=True, capture_output=True)
    pair.write({"demo/__init__.py": SUBJECT, "speed/test_it.py": SLOWER})
    configure(pair, "policy: {slowdown: fail}", subject=".")
    shown = pair.compat("bench", "--base", "speed", status=1).stdout  # a branch that is also a folder
    assert "demo 1.0 against demo 1.0 (speed)" in shown
    assert "1 benchmark became slower" in shown
    pair.run(status=0)
    assert pair.compat("report", ".compat", "--json", status=1).json["comparisons"][0]["verdict"] == "failed"


def test_two_cells(pair):
    pair.dependency("dep", "1.0", {"dep.py": "SIZE = 1000"})
    pair.dependency("dep", "2.0", {"dep.py": "SIZE = 8000"})
    pair.write(
        {"speed/test_it.py": "import demo, dep\ndef test_it(benchmark): benchmark(demo.work, dep.SIZE)"}
    )
    configure(pair, "matrix: {deps: {dep: [1.0, 2.0]}}")
    result = bench(pair, "--base-cell", "*dep@1.0", status=0)
    assert result["differences"] == {"dep": ["1.0", "2.0"]}
    assert result["base"]["wheel"] == result["subject"]["wheel"]
    assert by_name(result["benchmarks"], "verdict") == {"test_it": "slower"}


def test_a_crash_or_a_hang_takes_only_its_own_benchmark(pair):
    pair.write(
        {
            "speed/test_a.py": """
                import demo, os
                if demo.SIDE == "base": os._exit(0)
                def test_a(benchmark): benchmark(int)
                """,
            "speed/test_b.py": """
                import demo, os, time
                def test_crash(benchmark): benchmark(os._exit if demo.SIDE == "subject" else int, 0)
                def test_hang(benchmark): benchmark(time.sleep, 1000 * (demo.SIDE == "base"))
                def test_last(benchmark): benchmark(int)
                """,
        }
    )
    configure(pair, options="timeout: 8")
    result = bench(pair, "--base", "old", "--budget", 1, status=1)
    failed = by_name(result["failed"], "reason")
    assert failed.pop("speed/test_a.py").startswith("on the base: Crash")
    assert failed.pop("test_crash").startswith("on the subject: Crash: The process exited with status 0")
    assert failed.pop("test_hang").startswith("on the base: Timeout")
    assert not failed
    assert by_name(result["skipped"], "reason") == {"test_a": "it could not be collected on the base"}
    assert by_name(result["benchmarks"], "pairs") == {"test_last": 1}
    assert by_name(result["benchmarks"], "verdict") == {"test_last": "inconclusive"}
    if os.name != "nt":  # which has no signal to ask for the stacks
        assert "test_hang" in (pair.root / ".compat/bench/bench-logs/base.log").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "files",
    [
        {"speed/test_it.py": "def test_it(): pass"},
        {"speed/test_it.py": SLOWER, "speed/conftest.py": "import absent"},
    ],
    ids=["no benchmark", "no collection"],
)
def test_nothing_measured(pair, files):
    pair.write(files)
    result = bench(pair, "--base", "old", status=3)
    assert (result["benchmarks"], result["problems"]) == ([], ["No benchmark was measured on both sides."])


@posix
def test_the_sides_never_run_at_once_and_an_interrupt_leaves_nothing(pair):
    """Not even a thread in the background: each side's writes to one file come in unbroken stretches."""
    marks = pair.root.parent / "marks"
    pair.write(
        {
            "speed/test_it.py": f"""
                import demo, os, threading, time
                file = os.open({str(marks)!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
                def chatter():
                    while True:
                        os.write(file, demo.SIDE[:1].encode())
                        time.sleep(0.002)
                def call():
                    time.sleep(0.02)
                    os.write(file, b"(")
                    time.sleep(0.03)
                    os.write(file, demo.SIDE[:1].encode() + b")")
                def test_it(benchmark):
                    threading.Thread(target=chatter, daemon=True).start()
                    benchmark.pedantic(call, rounds=10**6)
                """
        }
    )
    command = [sys.executable, "-m", "compat", "bench", "--base", "old", "--json"]
    with subprocess.Popen(command, cwd=pair.root, stdout=subprocess.PIPE, text=True) as running:
        wait_for(lambda: marks.exists() and marks.read_text().count(")") > 12)
        running.send_signal(signal.SIGINT)
        result = json.loads(running.communicate(timeout=60)[0])
    calls = [set(part.partition(")")[0]) for part in marks.read_text().split("(")[1:12]]
    assert {"b"} in calls
    assert {"s"} in calls
    assert {"b", "s"} not in calls
    assert (running.returncode, result["verdict"]) == (3, "incomplete")
    assert "interrupted" in result["problems"][0]
    assert not processes_with(os.environ["COMPAT_CACHE_DIR"])
