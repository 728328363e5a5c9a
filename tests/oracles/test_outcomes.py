"""On generated suites, compat's account agrees with the summary of plain pytest in a plain environment."""

import os
import random
import re
import subprocess
import sys
import textwrap
from collections import Counter, defaultdict

import pytest
from packaging_kit import make_wheel, repack
from project_kit import Project
from uv import find_uv_bin

from compat.evidence import store

PLUGINS = ("pytest-xdist", "pytest-rerunfailures")
LIBRARY = {
    "demo/__init__.py": """
import collections, os
calls = collections.Counter()
def fail(): raise KeyError("library")
def fail_at_first(name, times):
    calls[name] += 1
    assert calls[name] > times
def note(name):
    with open(os.environ["DIARY"], "a") as file:
        print(name, file=file)
"""
}
CONFTEST = """
import zlib, demo, pytest
def pytest_runtest_logstart(nodeid): demo.note(nodeid)
def pytest_collection_modifyitems(items): items.sort(key=lambda item: {order})
@pytest.fixture
def bad_setup(): demo.fail()
@pytest.fixture
def bad_teardown(): yield; demo.fail()
@pytest.fixture
def skip_in_setup(): pytest.skip("setup")
@pytest.fixture
def skip_in_teardown(): yield; pytest.skip("teardown")
@pytest.fixture
def flaky_setup(request): demo.fail_at_first(request.node.nodeid, 1)
@pytest.fixture(scope="module")
def bad_module_teardown(): yield; demo.fail()
"""
FIXTURES = (*re.findall(r"def ((?:bad|skip|flaky)_\w+)", CONFTEST), "undefined")
MARKS = (
    *("skip", "skipif(False, reason='no')", "xfail", "xfail(strict=True)", "xfail(raises=OSError)"),
    *("xfail(run=False)", "flaky(reruns=1)", "flaky(reruns=2)", "flaky(reruns=2)"),
)
ACTIONS = (
    *["pass"] * 5,
    *("assert 1 == 2", "demo.fail()", "pytest.skip('body')", "pytest.xfail('body')", "raise SystemExit(0)"),
    *(
        "demo.fail_at_first({key}, 1)",
        "demo.fail_at_first({key}, 2)",
        "raise ExceptionGroup('g', [OSError()])",
    ),
)
UNITTEST_ACTIONS = ("pass", "pass", "pass", "self.fail()", "demo.fail()", "self.skipTest('body')")
HEADS = ("pytest.importorskip('absent')", "import absent", "def broken(:", "pytestmark = pytest.mark.skip")
SUMMARY = re.compile(r"^(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|SUBFAILED)\b.*? (tests/\S+)", re.MULTILINE)


def some(rng, choices, chance):
    return [rng.choice(choices) for _ in range(2) if rng.random() < chance]


def function(rng, name):
    def action():
        return rng.choice(ACTIONS).format(key=f"(__name__, {name!r}, case, {rng.random()})")

    marks = [f"@pytest.mark.{mark}" for mark in some(rng, MARKS, 0.3)]
    marks.append(f"@pytest.mark.parametrize('case', {rng.choice([[0], [0], [0, 0], [1, '1'], []])})")
    fixtures = dict.fromkeys(["case", "subtests", *some(rng, FIXTURES, 0.15)])
    body = [f"with subtests.test({label}): {action()}" for label in some(rng, ["", "'same'", "n=1"], 0.3)]
    return [*marks, f"def {name}({', '.join(fixtures)}):", *(f"    {line}" for line in [*body, action()])]


def unittest_class(rng, name):
    lines = []
    for hook in set(some(rng, ["setUp"], 0.1) + some(rng, ["tearDown"], 0.15)):
        lines.append(f"def {hook}(self): {rng.choice(UNITTEST_ACTIONS)}")
    lines.sort()
    lines += some(rng, ["@classmethod\ndef setUpClass(cls): demo.fail()"], 0.05)
    for number in range(3):
        lines += [
            *some(rng, ["@unittest.expectedFailure", "@unittest.skip('no')"], 0.1),
            f"def test_{number}(self):",
        ]
        lines += [
            f"    with self.subTest({n}): {rng.choice(UNITTEST_ACTIONS)}" for n in some(rng, [1, 2], 0.4)
        ]
        lines.append(f"    {rng.choice(UNITTEST_ACTIONS)}")
    return [f"class {name}(unittest.TestCase):", textwrap.indent("\n".join(lines), "    ")]


def doctest(rng, name):
    example = rng.choice([">>> 1\n1", ">>> 1\n2", ">>> demo.fail()", ">>> 1  # doctest: +SKIP\n2"])
    return [f"def {name}():", textwrap.indent(f"'''\n{example}\n'''", "    ")]


def generate(rng):
    order = rng.choice(["0", "0", "zlib.crc32(item.nodeid.encode())"])
    files = {"tests/conftest.py": CONFTEST.format(order=order)}
    for number in range(5):
        lines = ["import unittest, demo, pytest", *some(rng, HEADS, 0.12)]
        for n in range(8):
            lines += function(rng, f"test_{n}")
        lines += [*unittest_class(rng, "Case"), *doctest(rng, "documented")]
        files[f"tests/test_{number}.py"] = "\n".join(lines)
    arguments = ["--doctest-modules", f"--tb={rng.choice(['no', 'line', 'short'])}"]
    return files, arguments + rng.choice([[], [], [], ["-n1"], ["--reruns=1"], ["--import-mode=importlib"]])


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    return repack(tmp_path_factory.mktemp("plugins"), *PLUGINS)


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory, plugins):
    folder = tmp_path_factory.mktemp("plain")
    uv = [find_uv_bin(), "--no-config", "--no-cache", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    python = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wheels = [make_wheel(folder, "demo", files=LIBRARY), *plugins.iterdir()]
    subprocess.run([*uv, "pip", "install", "--python", python, "--no-index", *wheels], check=True)
    return python


def outcome_of(words):
    """Translate the summary's words for one test."""
    if words["FAILED"] or words["ERROR"]:
        return {"failed"}
    passed = words["PASSED"] or words["XPASS"]
    if words["RERUN"]:
        return {"flaky", "failed"} if passed else {"failed"}
    return {"failed" if words["SUBFAILED"] else "passed" if passed else "skipped"}


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch, plugins, compat):
    """A project whose cache all rounds share, so that the plugins are installed and compiled once."""
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "outcomes-cache"))
    return Project(tmp_path / "project", plugins, compat)


def test_outcomes_agree_with_plain_pytest(project, plain_python, tmp_path, round_seed):
    files, arguments = generate(random.Random(round_seed))
    project.subject(LIBRARY)
    project.write(files)
    diaries = tmp_path / "ours", tmp_path / "plain"
    project.matrix(
        f"install: {list(PLUGINS)}\npass-env: [DIARY]\n"
        f"suites: {{unit: {{pytest: tests, retries: 0, args: {arguments}}}}}"
    )
    finished = project.run("-j", 1, "--out", tmp_path / "out", env={"DIARY": str(diaries[0])})
    (cell,) = store.read(tmp_path / "out").cells
    stage = cell.suites["unit"]
    plain = subprocess.run(
        [
            plain_python,
            "-m",
            "pytest",
            "tests",
            "--continue-on-collection-errors",
            "-rfEsxXpR",
            "--no-fold-skipped",
            *arguments,
        ],
        cwd=project.root,
        env={**os.environ, "DIARY": str(diaries[1])},
        capture_output=True,
        encoding="utf-8",
    )
    words = defaultdict(Counter)
    before, _, summary = plain.stdout.rpartition("short test summary info")
    reruns = [("RERUN", test) for test in re.findall(r"^RERUN (\S+)", before, re.MULTILINE)]
    for word, test in [*reruns, *SUMMARY.findall(summary)]:
        words[test][word] += 1
    assert finished.returncode == plain.returncode or any(seen["RERUN"] for seen in words.values())
    assert set(stage.tests) == set(words)
    assert {
        test: (stage.tests[test][0], words[test])
        for test in words
        if stage.tests[test][0] not in outcome_of(words[test])
    } == {}
    ours = Counter((failure.test, failure.subtest is not None) for failure in stage.failures)
    assert (None, False) not in ours
    for test, seen in words.items():
        if "::" in test and not seen["RERUN"]:
            assert ours[test, True] == seen["SUBFAILED"], test
            assert ours[test, False] in {
                seen["FAILED"] + seen["ERROR"],
                seen["ERROR"] if seen["SUBFAILED"] else None,
            }, test
        elif seen["RERUN"]:
            assert ours[test, True] + ours[test, False] >= seen["RERUN"] + seen["ERROR"], test
    first_starts = [list(dict.fromkeys(diary.read_text().splitlines())) for diary in diaries]
    assert first_starts[0] == first_starts[1]
