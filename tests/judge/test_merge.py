"""Merging, on records."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.evidence.findings import CheckResult, Finding
from compat.evidence.plans import Cell, Plan, PlannedCell, Shard, SubjectRecord
from compat.evidence.results import CellResult, Evidence, Failure, Run, Stage, WheelRecord
from compat.evidence.settings import CODE, RunSettings
from compat.judge.merge import merge
from compat.judge.triage import triage
from compat.report import sentences

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
SYSTEMS = {"a": "linux", "b": "linux", "c": "macos"}
CELLS = {name: Cell(id=name, axes={}, python="3.12", os=system) for name, system in SYSTEMS.items()}
PACKED = tuple(Shard(cells=(name,), os=system) for name, system in SYSTEMS.items())


def suite(name="unit", outcome="passed", test="t", **more):
    failures = [Failure(test=test, type="KeyError", message="")] * (outcome == "failed")
    status = "failed" if failures else "passed"
    return Stage(
        kind="suite", name=name, status=status, tests={test: (outcome, 1)}, failures=failures, **more
    )


def evidence(cells, *stages, minute=0, on=None, wheel="1", content="x", division=(), saved=None, **run):
    """A run of these cells, on the system of the first unless `on` names another."""
    stages, subject = stages or (suite(),), SubjectRecord(spec=".", name="demo", version="1", content=content)
    planned, results = [], []
    for name in cells:
        here, cell = SYSTEMS[name] == (on or SYSTEMS[cells[0]]), {**CELLS[name].model_dump(), "lock": "L"}
        planned.append(PlannedCell(**cell, status="ready" if here else "elsewhere"))
        status = "failed" if any(stage.failures for stage in stages) else "passed"
        ran = {"status": status, "stages": stages, "wheel": WheelRecord(filename="w", sha256=wheel)}
        results.append(CellResult(**cell, **(ran if here else {"status": "elsewhere"})))
    plan = Plan(
        subject=subject,
        suites=("unit", "more"),
        matrix=tuple(CELLS.values()),
        cells=planned,
        shards=division,
        saved=saved,
    )
    usual = {
        "started": NOON + timedelta(minutes=minute),
        "finished": NOON,
        "suites": [s.name for s in stages],
    }
    record = Run(tool="0", subject=subject, plan=plan, **{**usual, **run})
    return Evidence(folder=Path(f"{cells}-{minute}"), run=record, cells=tuple(results))


def shard(number, *stages, **more):
    return evidence("abc"[number - 1], *stages, shard=(number, 3), **{"division": PACKED, **more})


def statuses(merged):
    return {cell.id: cell.status for cell in merged.cells}


@given(st.permutations([1, 2, 3]), st.integers(1, 3))
def test_in_any_order_exactly_the_shards_that_are_not_there_are_missing(order, kept):
    merged = merge([shard(number) for number in order[:kept]])
    assert merged.problems == tuple(f"Shard {n}/3 is missing." for n in sorted(order[kept:]))
    assert list(statuses(merged).values()) == ["passed" if n in order[:kept] else "error" for n in (1, 2, 3)]


@pytest.mark.parametrize("again", [{}, {"minute": 5}])
def test_a_copy_or_a_second_job_in_one_attempt_is_a_duplicate(again):
    (problem,) = merge([shard(1, attempt=1), shard(1, attempt=1, **again), shard(2), shard(3)]).problems
    assert problem.startswith("Shard 1/3 is a duplicate")


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {"minute": 5}), ({"attempt": 1, "minute": 5}, {"attempt": 2})],
    ids=["time", "count"],
)
@pytest.mark.parametrize(
    ("before", "after", "shown"), [("failed", "passed", "flaky"), ("passed", "failed", "failed")]
)
def test_the_newest_attempt_counts_and_erases_no_failure(first, second, before, after, shown):
    attempts = [shard(1, suite(outcome=after), **second), shard(1, suite(outcome=before), **first)]
    merged = merge([*attempts, shard(2), shard(3)])
    assert (merged.problems, statuses(merged)["a"], merged.superseded) == ((), "failed", (attempts[1],))
    assert merged.cells[0].suites["unit"].tests["t"][0] == shown


def test_a_cancelled_shard_is_a_problem_until_it_is_rerun():
    shards = [shard(1, finished=None), shard(2), shard(3)]
    assert "was cancelled" in merge(shards).problems[0]
    assert not merge([*shards, shard(1, minute=1)]).problems


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"content": "y"}, "other files"),
        ({"saved": "z"}, "other locks"),
        ({"division": PACKED[::-1]}, "another way"),
    ],
)
def test_a_foreign_shard_is_left_out(change, words):
    merged = merge([shard(1, **change), shard(2), shard(3)])
    foreign, missing = merged.problems
    assert ("is foreign" in foreign, words in foreign, missing) == (True, True, "Shard 1/3 is missing.")
    assert statuses(merged)["a"] == "error"


def test_a_shard_that_ran_the_plan_on_another_subject():
    """Two builds of one source may differ, and so may the files that each system is handed."""
    other = shard(2, wheel="2", minute=1)
    assert not merge([shard(1), other, shard(3)]).problems
    subject = other.run.subject.model_copy(update={"content": "y"})
    other = replace(other, run=other.run.model_copy(update={"subject": subject}))
    (problem,) = merge([shard(1), other, shard(3)]).problems
    assert problem.startswith("Shard 2/3 in b-1 is foreign")


def test_a_shard_that_ran_on_the_wrong_system():
    merged = merge([shard(1), shard(2), shard(3, on="linux")])
    assert "Shard 3/3 is missing for macos" in merged.problems[0]
    assert statuses(merged)["c"] == "error"


def test_each_system_may_run_every_shard():
    division = (Shard(cells=("a",)), Shard(cells=("b", "c")))
    runs = [("a", 1, "linux"), ("bc", 2, "linux"), ("a", 1, "macos"), ("bc", 2, "macos")]
    made = [evidence(cells, shard=(number, 2), on=on, division=division) for cells, number, on in runs]
    assert (merge(made[:2]).problems, statuses(merge(made[:2]))["c"]) == ((), "elsewhere")
    assert (merge(made).problems, set(statuses(merge(made)).values())) == ((), {"passed"})


def test_suites_that_ran_apart_are_one_result_only_with_the_same_wheel():
    first = evidence("a", suite("unit"))
    (cell,) = merge([first, evidence("a", suite("more"), minute=1)]).cells
    assert (cell.status, list(cell.suites), cell.tests.passed) == ("passed", ["unit", "more"], 2)
    (cell,) = merge([first, evidence("a", suite("more"), minute=1, wheel="2")]).cells
    assert (cell.status, cell.reason) == (
        "error",
        "Suite unit has no result with this cell's wheel and lock.",
    )


def part(number, *more, outcome="passed", **facts):
    stage = suite(outcome=outcome, test=f"t{number}", part=(number, 2), facts={"collected": "all", **facts})
    division = tuple(Shard(cells=("a",), os="linux", part=n) for n in (1, 2))
    return evidence("a", *more, stage, shard=(number, 2), division=division, minute=number, suites=["unit"])


FAILED_PROBE = Stage(
    kind="probe", name="probe", status="failed", failures=[Failure(type="E", message="probe")]
)
CEILING = {"max-skipped": "0.4"}


@pytest.mark.parametrize(
    ("parts", "status", "words"),
    [
        ([part(1), part(2, outcome="skipped")], "passed", ""),
        ([part(1, outcome="failed"), part(2)], "failed", "KeyError"),
        ([part(2)], "error", "no result for 1"),
        ([part(1), part(2, collected="others")], "error", "collected different tests"),
        ([part(1, outcome="skipped"), part(2, outcome="skipped")], "error", "No test passed"),
        ([part(1, **CEILING), part(2, outcome="skipped", **CEILING)], "failed", "over the ceiling"),
        (
            [part(1, FAILED_PROBE), part(2, Stage(kind="probe", name="probe", status="passed"))],
            "failed",
            "probe",
        ),
    ],
)
def test_the_parts_of_a_suite(parts, status, words):
    (cell,) = merge(parts).cells
    assert (cell.status, words in (cell.reason or "")) == (status, True)
    assert len(cell.suites["unit"].tests) == len(parts)


def test_the_checks_of_several_systems_add_up():
    finding = Finding(rule="abi/x", severity="error", message="Gone.")
    linux = CheckResult(subject="demo==1", wheels={"l": "1"}, findings=[finding])
    macos = CheckResult(subject="demo==1", wheels={"m": "2"})
    check = merge([evidence("a", check=linux), evidence("c", check=macos, minute=1)]).check
    assert (check.wheels, check.findings) == ({"l": "1", "m": "2"}, (finding,))


@pytest.mark.parametrize(
    ("log", "found"), [("inside.log", True), ("../outside.log", False), ("gone.log", False)]
)
def test_a_log_is_only_found_inside_the_evidence(tmp_path, monkeypatch, log, found):
    monkeypatch.chdir(tmp_path)
    merged = merge([one := evidence("a", suite(log=log))])
    one.folder.mkdir()
    for path in (one.folder / "inside.log", tmp_path / "outside.log"):
        path.touch()
    assert sentences.log(triage(merged), merged.cells[0], merged.cells[0].stages[0]) == (
        one.folder / log if found else None
    )


def settings(**suite):
    return RunSettings(suites={"unit": {CODE: "1", **suite}})


@pytest.mark.parametrize(
    ("later", "more", "status", "outcome"),
    [
        (suite(), {}, "failed", "flaky"),
        (suite(), {"flaky": "pass"}, "passed", "flaky"),
        (suite(), {"wheel": "built again"}, "failed", "flaky"),
        (suite(outcome="skipped"), {"flaky": "pass"}, "failed", "failed"),
        (suite(test="other"), {"settings": settings(args="-k other")}, "failed", "failed"),
        (suite("more"), {}, "failed", "failed"),
        (suite(), {"settings": settings(env="mended")}, "passed", "passed"),
        (suite(test="renamed"), {"settings": settings(**{CODE: "2"})}, "passed", None),
    ],
)
def test_what_a_later_run_makes_of_a_failure(later, more, status, outcome):
    first = evidence("a", suite(outcome="failed"), settings=settings())
    (cell,) = merge([first, evidence("a", later, minute=1, **{"settings": settings(), **more})]).cells
    assert (cell.status, cell.suites["unit"].tests.get("t", [None])[0]) == (status, outcome)


def test_a_failure_outlasts_a_cancelled_attempt_and_an_infrastructure_error_does_not():
    cancelled = shard(1, minute=1, finished=None)
    cancelled = replace(
        cancelled, cells=(cancelled.cells[0].model_copy(update={"stages": (), "status": "error"}),)
    )
    assert statuses(merge([shard(1, suite(outcome="failed")), cancelled]))["a"] == "failed"
    full_disk = Stage(
        kind="suite", name="unit", failures=[Failure(type="OSError", message="", infrastructure=True)]
    )
    assert statuses(merge([shard(1, full_disk), cancelled, shard(1, minute=2)]))["a"] == "passed"


def test_a_narrowed_shard_replaces_nothing_and_is_not_whole():
    both = {"shard": (1, 1), "division": (Shard(cells=("a", "b"), os="linux"),)}
    narrowed = evidence("b", minute=1, **both)
    merged = merge([evidence("ab", suite(outcome="failed"), flaky="pass", **both), narrowed])
    assert (merged.problems, merged.superseded, statuses(merged)["a"]) == ((), (), "failed")
    assert merge([narrowed]).problems == ("Shard 1/1 was narrowed, and left out a.",)


def test_shards_that_ran_with_different_settings_do_not_add_up():
    merged = merge([shard(1, settings=settings(args="-k t")), shard(2, settings=settings(), minute=1)])
    assert (merged.cells[0].status, "change to args" in merged.cells[0].reason) == ("error", True)


def test_a_shard_that_left_out_a_suite_which_the_others_ran():
    merged = merge([shard(1), shard(2, suite(), suite("more")), shard(3, suite(), suite("more"))])
    assert merged.problems == ("Shard 1/3 was narrowed, and left out suite more.",)
    assert triage(merge([shard(1), shard(2), shard(3)])).remarks == ("Suite more was not run.",)
