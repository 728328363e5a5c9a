"""What `compat bench` does without timing anything: bad input, saved files, and the locks of two sides."""

import json

import pytest
from click.testing import CliRunner
from packaging_kit import make_wheel
from project_kit import Project

from compat.bench import bases
from compat.bench.locks import closest_locks
from compat.cli import main
from compat.cli.output import Progress
from compat.cli.planning import load_subject
from compat.config.load import load_config
from compat.plan.planner import Planner


@pytest.fixture
def here(tmp_path, tools, monkeypatch):
    project = Project(tmp_path / "project", tools, None)
    project.write({"speed/test_it.py": ""})
    monkeypatch.chdir(project.root)
    return project


def bench(*arguments, status):
    done = CliRunner().invoke(main, ["bench", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def save(project, name, medians, *, node="one", device="cpu"):
    entries = [
        {
            "name": test,
            "fullname": f"test_it.py::{test}",
            "params": {"device": f"UNSERIALIZABLE[device(type='{device}', index=0)]"},
            "stats": {"max": 2 * median, "mean": median, "median": median, "iqr": median / 20, "rounds": 400},
        }
        for test, median in medians.items()
    ]
    project.write({name: json.dumps({"machine_info": {"node": node}, "benchmarks": entries})})


@pytest.mark.parametrize(
    ("matrix", "arguments", "said"),
    [
        ("benchmarks: speed", (), "--base SUBJECT"),
        ("", ("--base", "dist"), "Add `benchmarks:"),
        ("benchmarks: absent", ("--base", "dist"), "does not exist"),
        ("benchmarks: speed", ("--base", "mian"), "no file, folder or git ref"),
        ("benchmarks: speed", ("--base", "--help"), "no file, folder or git ref"),
        ("benchmarks: speed", ("--base-cell", "nope"), "No cell is named nope"),
        ("benchmarks: speed\nmatrix: {python: [3.11, 3.12]}", ("--base-cell", "*"), "several cells"),
        ("benchmarks: speed", ("--base", "dist", "--out", "speed"), "did not write"),
        ("benchmarks: speed", ("--base", "old.json"), "--subject NEW.json"),
        ("", ("--base", "a.json", "--subject", "b.json"), "Cannot read a.json"),
        ("", ("--base", "a.json", "--subject", "b.json", "-k", "x"), "compared whole"),
        ("benchmarks: {pytest: speed, min-effect: 0%}", ("--base", "dist"), "min-effect"),
        ("benchmarks: {pytest: speed, budgit: 5}", ("--base", "dist"), "Did you mean 'budget'"),
    ],
)
def test_bad_usage(here, matrix, arguments, said):
    here.matrix(matrix)
    assert said in bench(*arguments, status=2).stderr


def test_saved_files_are_weaker_evidence(here):
    save(here, "old.json", {"a": 1e-3, "b": 1e-3, "c": 1e-3, "gone": 1.0}, device="cuda")
    save(here, "new.json", {"a": 2e-3, "b": 5e-4, "c": 1e-3, "new": 1.0}, device="cuda", node="two")
    done = bench("--base", "old.json", "--subject", "new.json", "--json", "--markdown", "out.md", status=0)
    result = json.loads(done.stdout)
    assert [(row["verdict"], row["ratio"], row["device"]) for row in result["benchmarks"]] == [
        ("slower", 2, "cuda"),
        ("faster", 0.5, "cuda"),
        ("same", 1, "cuda"),
    ]
    assert (result["method"], result["differences"]) == ("files", {"node": ["one", "two"]})
    assert (result["added"][0]["name"], result["removed"][0]["name"]) == (
        "test_it.py::new",
        "test_it.py::gone",
    )
    assert "Weaker evidence" in done.stderr
    assert "Weaker evidence" in (here.root / "out.md").read_text(encoding="utf-8")
    here.matrix("policy: {slowdown: fail}")
    bench("--base", "old.json", "--subject", "new.json", status=1)


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ("", 3),
        ('{"benchmarks": []}', 3),
        ("[]", 2),
        ('{"benchmarks": [{"name": "a"', 2),
        ('{"benchmarks": [{"name": "a", "stats": {"max": 1, "mean": 0, "median": NaN}}]}', 2),
        pytest.param("[" * 100_000, 2, id="deep"),
    ],
)
def test_a_saved_file_without_timings(here, content, status):
    save(here, "old.json", {"a": 1.0})
    here.write({"new.json": content})
    bench("--base", "old.json", "--subject", "new.json", status=status)


def test_a_bare_version_is_a_release_of_the_subject(here):
    for version in ("0.8", "0.9"):
        here.dependency("demo", version)
    here.matrix()
    loader, subject = load_subject(config := load_config(None), Progress())
    found = [
        str(bases.load(loader, subject, config.folder, text).version)
        for text in ("0.8", "demo<1", "demo==0.8", "dist")
    ]
    assert found == ["0.8", "0.9", "0.8", "1.0"]


@pytest.mark.parametrize(
    ("base_needs", "subject_needs", "deps", "base_gets", "subject_gets"),
    [
        (["a<2"], ["a"], "{}", {"a": "1"}, {"a": "1"}),
        (["a"], ["a>=2"], "{a: [lowest]}", {"a": "2"}, {"a": "2"}),
        (["a", "b[more]"], ["a"], "{}", {"a": "3", "b": "3", "c": "3"}, {"a": "3", "b": "3", "c": "3"}),
        (["a<2", "b"], ["a>=2", "b<3"], "{}", {"a": "1", "b": "2"}, {"a": "3", "b": "2"}),
        (["a<2", "b<3"], ["a>=2", "b"], "{}", {"a": "1", "b": "2"}, {"a": "3", "b": "2"}),
        (["a<3"], ["a"], "{a: [3]}", {"a": "2"}, {"a": "3"}),
        (["a<3"], ["a>=3"], "{a: [lowest]}", {"a": "1"}, {"a": "3"}),
        (["strict", "b"], ["a>=2", "b<3"], "{}", {"strict": "1", "a": "1", "b": "2"}, {"a": "3", "b": "2"}),
    ],
)
def test_the_locks_differ_only_where_they_have_to(
    here, base_needs, subject_needs, deps, base_gets, subject_gets
):
    for version in "123":
        here.dependency("a", version)
        here.dependency("b", version, requires=["c; extra == 'more'"], metadata=["Provides-Extra: more"])
        here.dependency("c", version)
    here.dependency("strict", "1", requires=["a<2"])
    make_wheel(here.root / "old", "demo", "0.9", requires=base_needs)
    here.subject(requires=subject_needs)
    here.matrix(f"matrix: {{deps: {deps}}}")
    loader, subject = load_subject(config := load_config(None), Progress())
    planners = [
        Planner(loader, one, config) for one in (bases.load(loader, subject, config.folder, "old"), subject)
    ]
    (cell,) = planners[1].expand().cells
    locks = closest_locks(loader.index, *(planner.requests.for_environment(cell) for planner in planners))
    assert [lock.versions for lock in locks] == [base_gets, subject_gets]
