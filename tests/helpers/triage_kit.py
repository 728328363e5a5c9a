"""Evidence without running anything, for tests of what is concluded from it and of how it is shown."""

import itertools
from datetime import UTC, datetime
from pathlib import Path

from compat.evidence import store
from compat.evidence.findings import CheckResult, DependencyRange, Finding
from compat.evidence.plans import Plan, PlannedCell, SubjectRecord
from compat.evidence.results import CellResult, Counts, Evidence, Failure, Run, Stage, WheelRecord
from compat.evidence.settings import RunSettings
from compat.judge import verdict
from compat.judge.merge import merge
from compat.judge.triage import triage
from compat.plan.cells import as_cell

NOW = datetime(2026, 1, 2, tzinfo=UTC)


def failing(headline, **details):
    kind, _, message = headline.partition(": ")
    return Failure(type=kind, message=message, **details)


def stage(tests, *, kind="suite", name="unit", **details):
    """`tests` maps each id to an outcome, a failure or its headline. The id None is the stage itself."""
    outcomes, failures = {}, []
    for test, result in tests.items():
        if result not in ("passed", "skipped", "not-run"):
            failure = failing(result) if isinstance(result, str) else result
            failures.append(failure.model_copy(update={"test": test}))
            result = "flaky" if failure.flaky else "failed"
        outcomes |= {test: (result, 0.1)} if test else {}
    made = Stage(kind=kind, name=name, tests=outcomes, failures=failures, seconds=3, **details)
    return made.model_copy(update={"status": verdict.stage_status(made, flaky_passes=False)})


def cell(tests=None, *, stages=(), packages=None, status=None, reason=None, device=None, **axes):
    """A dependency's axis is its locked version too, unless `packages` says otherwise."""
    plain = as_cell({"python": "3.12", "os": "linux", **axes})
    stages = [*stages, *([stage(tests)] if tests else [])]
    return CellResult(
        **plain.model_dump(),
        packages={**plain.pins, **(packages or {})},
        lock=None if status == "impossible" else "lock",
        status=status or verdict.worst(one.status for one in stages),
        reason=reason,
        device=device,
        interpreter=f"{plain.python}.0",
        wheel=WheelRecord(filename="demo-1.0-py3-none-any.whl", sha256="e0" * 32) if stages else None,
        tests=Counts.of(outcome for one in stages for outcome, _ in one.tests.values()),
        stages=stages,
    )


def grid(**axes):
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def evidence(cells, *, folder=Path("evidence"), content="head", name="demo", **run):
    subject = SubjectRecord(spec=".", name=name, version="1.0", content=content)
    suites = tuple(dict.fromkeys(suite for one in cells for suite in one.suites))
    planned = [PlannedCell(**one.model_dump(exclude={"status"}), status="ready") for one in cells]
    plan = Plan(subject=subject, suites=suites, matrix=planned, cells=planned)
    made = Run(
        tool="1.0",
        subject=subject,
        plan=plan,
        suites=suites,
        started=NOW,
        **{"finished": NOW, "settings": RunSettings(), **run},
    )
    return Evidence(folder=folder, run=made, cells=tuple(cells))


def judged(cells, base=None, *, base_content="base", base_check=None, **run):
    against = merge([evidence(base, content=base_content, check=base_check)]) if base else None
    return triage(merge([evidence(cells, **run)]), against)


def write(made):
    """Store it, with each failure's traceback as its stage's log."""
    store.write_record(made.folder / "run.json", made.run)
    for one in made.cells:
        folder = store.cell_folder(made.folder, one.id)
        store.write_record(folder / "cell.json", one)
        for logged in (logged for logged in one.stages if logged.log):
            text = "\n".join(f"{failure.test}\n{failure.detail}" for failure in logged.failures)
            (made.folder / logged.log).write_text(text, encoding="utf-8")
    return made.folder


def large(folder):
    """500 cells, with a fault on one axis, one on two, a known one, a flaky test and a lost machine."""
    tensordicts = ["0.3.0", "0.3.1", "0.3.2", "0.4.0", "0.5.0"]
    axes = grid(
        python=["3.9", "3.10", "3.11", "3.12", "3.13"],
        os=["linux", "linux-aarch64", "macos", "windows"],
        tensordict=tensordicts,
        torch=["2.2.2", "2.3.1", "2.4.1", "2.5.1", "2.6.0"],
    )
    releases = {"0.2.1": "not-admitted"} | {v: "ruled-out" if v < "0.3.2" else "ok" for v in tensordicts}
    finding = Finding(
        rule="import/missing",
        severity="error",
        message="tensordict.tensorclass.NonTensorStack is missing from tensordict 0.3.0 and 0.3.1.",
        fix="Require tensordict>=0.3.2.",
        symbols=["tensordict.tensorclass.NonTensorStack"],
        sites=["demo/envs.py:31"],
        dependency="tensordict",
        releases=tensordicts[:2],
    )
    declared = DependencyRange(
        dependency="tensordict", declared=">=0.3.0", not_ruled_out=">=0.3.2", releases=releases
    )
    check = CheckResult(subject="demo==1.0", findings=[finding], ranges=[declared])
    return write(
        evidence([_troubled(number, one) for number, one in enumerate(axes)], folder=folder, check=check)
    )


def _troubled(number, axes):
    if (axes["python"], axes["os"]) == ("3.13", "linux-aarch64"):
        return cell(status="error", reason="It left no result: the run was cancelled.", **axes)
    envs = {f"tests/test_envs.py::test_step[{n}]": "passed" for n in range(4)}
    buffers = {"tests/test_rb.py::test_memmap": "passed", "tests/test_rb.py::test_priorities": "passed"}
    if axes["tensordict"] < "0.3.2":
        error = f"ImportError: cannot import name 'NonTensorStack' from 'tensordict.tensorclass' (/e/{number}/t.py)"
        trace = f"demo/envs.py:31: in <module>\n    from tensordict.tensorclass import NonTensorStack\nE   {error}"
        envs = {"tests/test_envs.py": failing(error, detail=trace)}
    if axes["os"] == "windows" and axes["torch"] >= "2.5":
        buffers["tests/test_rb.py::test_memmap"] = f"PermissionError: [WinError 32] In use: 'C:\\T\\{number}'"
    if (axes["os"], axes["torch"]) == ("macos", "2.2.2"):
        known = "The extension was built against a newer torch."
        buffers["tests/test_rb.py::test_priorities"] = failing("RuntimeError: no segment tree", known=known)
    if number in (13, 222):
        envs["tests/test_envs.py::test_step[0]"] = failing("TimeoutError: no answer", flaky=True)
    logs = f"cells/{as_cell(axes).id}"
    stages = [
        stage({}, kind="build", name="build"),
        stage({"python": "passed"}, kind="probe", name="probe"),
        stage(envs, name="env", log=f"{logs}/env.log"),
        stage(buffers, name="buffer"),
    ]
    return cell(stages=stages, **axes)
