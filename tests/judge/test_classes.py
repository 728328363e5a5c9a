import pytest
from triage_kit import cell, evidence, failing, judged, stage

from compat.evidence.findings import CheckResult, DependencyRange, Finding
from compat.evidence.settings import RunSettings
from compat.judge import views
from compat.judge.triage import triage

TEST = "t.py::test"
FLAKY = failing("E: x", flaky=True)
FINE = {"u.py::fine": "passed"}
DOUBT = failing("E: x", infrastructure=True)


def outcome(result):
    return [one.label for one in result.failures], result.verdict


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ({TEST: "passed"}, "new"),
        ({TEST: "E: x at /other/path/a.py"}, "base"),
        ({TEST: "E: y"}, "new"),
        ({TEST: "skipped"}, "new"),
        ({"t.py::other": "E: x at /a/b"}, "new"),
        ({"t.py": "E: x at /a/b"}, "unclassified"),
        ({"t.py": "E: y"}, "new"),
        ({TEST: "not-run"}, "unclassified"),
        ({TEST: failing("E: x at /a/b", infrastructure=True)}, "unclassified"),
        ({None: DOUBT}, "unclassified"),
    ],
)
def test_classes_against_another_subject(before, expected):
    result = judged([cell({TEST: "E: x at /some/path/a.py", **FINE})], [cell(before)])
    assert outcome(result) == ([expected], "passed" if expected == "base" else "failed")


def test_without_a_result_on_the_base_a_failure_is_unclassified_and_fails():
    head = [cell({TEST: "E: x"})]
    partial = cell(stages=[stage({"t.py::other": "passed"}, complete=False)])
    unbuilt = [
        cell(stages=[stage({None: "BuildFailed: no"}, kind="build", name="build")]),
        cell({TEST: "passed"}, dep="2"),
    ]
    for base in (None, [cell({TEST: "E: x"}, python="3.9")], [partial], unbuilt):
        assert outcome(judged(head, base)) == (["unclassified"], "failed")


def test_a_whole_file_that_fails_is_new_though_one_of_its_tests_failed_so_before():
    assert outcome(judged([cell({"t.py": "E: x"})], [cell({TEST: "E: x"})])) == (["new"], "failed")


@pytest.mark.parametrize(
    ("content", "version", "before", "expected"),
    [
        ("head", "1", {TEST: "passed"}, "drift"),
        ("base", "1", {TEST: "passed"}, "new"),
        ("head", "2", {TEST: "passed"}, "new"),
        ("head", "1", {"t.py::other": "passed"}, "new"),
    ],
)
def test_drift_needs_the_same_subject_the_same_test_and_a_move(content, version, before, expected):
    head = cell({TEST: "E: x", **FINE}, packages={"dep": "2", "demo": "1.1"})
    result = judged([head], [cell(before, packages={"dep": version, "demo": "1.0"})], base_content=content)
    assert outcome(result) == ([expected], "passed" if expected == "drift" else "failed")
    assert list(map(str, result.causes[0].moved)) == ["dep 1 -> 2"] * (version == "1")


def test_drift_names_what_moved_in_every_cell():
    head = [
        cell({TEST: "E: x"}, python=p, packages={"a": a, "b": "2"}) for p, a in (("3.9", "1"), ("3.10", "2"))
    ]
    base = [cell({TEST: "passed"}, python=p, packages={"a": "1", "b": "1"}) for p in ("3.9", "3.10")]
    assert list(map(str, judged(head, base, base_content="head").causes[0].moved)) == ["b 1 -> 2"]


@pytest.mark.parametrize(("key", "expected"), [("same", "flaky"), ("other", "new"), (None, "new")])
def test_a_pass_on_the_base_shows_flakiness_only_on_identical_inputs(key, expected):
    head, base = stage({TEST: "E: x"}, key=key and "same"), stage({TEST: "passed"}, key=key)
    assert outcome(judged([cell(stages=[head])], [cell(stages=[base])], base_content="head"))[0] == [expected]


@pytest.mark.parametrize(
    ("policy", "with_base", "verdict"),
    [(None, False, "failed"), (None, True, "passed"), ("fail", True, "failed"), ("pass", True, "passed")],
)
def test_policy_says_whether_a_flaky_test_fails(policy, with_base, verdict):
    result = judged([cell({TEST: FLAKY})], [cell({TEST: "passed"})] * with_base, flaky=policy)
    assert outcome(result) == (["flaky"], verdict)


@pytest.mark.parametrize(
    "tests", [{TEST: DOUBT}, {TEST: "E: x", "t.py::b": DOUBT}, {TEST: "E: x", "t.py::b": "not-run"}]
)
def test_a_base_never_turns_what_did_not_run_into_a_pass(tests):
    assert judged([cell(tests)], [cell(tests)]).verdict == "incomplete"


def test_a_build_that_fails_on_both_sides_shows_nothing():
    cells = [cell(stages=[stage({None: "BuildFailed: no"}, kind="build", name="build")])]
    assert outcome(judged(cells, cells)) == (["base"], "incomplete")


def test_an_impossible_cell_is_classed_like_a_failure():
    fine, impossible = cell({TEST: "passed"}), cell(status="impossible", reason="No wheel.", dep="1")
    assert outcome(judged([fine, impossible], [fine, impossible])) == (["base"], "passed")
    assert outcome(judged([fine, impossible], [fine, cell({TEST: "passed"}, dep="1")])) == (["new"], "failed")


def test_a_known_fault_is_one_cause_and_fails_nothing():
    result = judged([cell({"a": failing("E: x", known="why"), "b": failing("F: y", known="why"), **FINE})])
    assert (outcome(result), [cause.known for cause in result.causes]) == ((["known"] * 2, "passed"), ["why"])


def test_fixed_tests_and_those_that_no_longer_run_are_listed():
    before = {
        "a.py::fixed": "E: x",
        "a.py::gone": "passed",
        "a.py::off": "E: x",
        "b.py": "E: x",
        "c.py::t": "passed",
    }
    now = {"a.py::fixed": "passed", "a.py::off": "skipped", "b.py::t": "passed", "c.py": "E: y"}
    result = judged([cell(now)], [cell(before, stages=[stage({"d": "passed"}, name="docs")])])
    assert {(change.kind, change.place.test) for change in result.changes} == {
        ("fixed", "a.py::fixed"),
        ("fixed", "b.py"),
        ("disappeared", "a.py::gone"),
        ("disappeared", "d"),
        ("skipped", "a.py::off"),
    }


def check(*releases, site="m.py:1", read=("1", "2")):
    finding = Finding(
        rule="import/x",
        severity="error",
        message=site,
        symbols=["a.b"],
        sites=[site],
        dependency="a",
        releases=releases,
    )
    known = DependencyRange(dependency="a", declared="", not_ruled_out="", releases=dict.fromkeys(read, "ok"))
    return CheckResult(subject="demo", findings=[finding] * bool(releases), ranges=[known])


@pytest.mark.parametrize(
    ("before", "content", "expected"),
    [
        (check("1", "2", site="m.py:9"), "base", "base"),
        (check("1"), "base", "new"),
        (check(), "base", "new"),
        (check("1", read=["1"]), "head", "drift"),
        (None, "base", "unclassified"),
    ],
)
def test_static_errors_are_classed_too(before, content, expected):
    cells = [cell({TEST: "passed"})]
    result = judged(cells, cells, check=check("1", "2"), base_check=before, base_content=content)
    assert list(result.errors.values()) == [expected]
    assert result.verdict == ("passed" if expected in ("base", "drift") else "failed")


def test_jobs_pool_what_each_ran_on_the_merge_base():
    parts = [[cell(stages=[stage({test: "E: x"}, complete=False)])] for test in "ab"]
    bases = [evidence(cells, content="base", base_ref="main") for cells in ([], *parts)]
    result = triage(views.single_run(evidence([cell(dict.fromkeys("abc", "E: x"))])), views.pool_bases(bases))
    assert outcome(result)[0] == ["base", "base", "new"]


HERE = ("t.py: test: assert f()",)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (failing("AssertionError: assert False", frames=HERE, phase="call"), "base"),
        (
            failing("AssertionError: assert False", frames=["t.py: test: assert g()"], phase="call"),
            "unclassified",
        ),
        (failing("AssertionError: assert False", frames=HERE, phase="setup"), "unclassified"),
        (failing("AssertionError: assert False", frames=HERE, subtest="[half]"), "unclassified"),
        (failing("AssertionError: assert False", frames=HERE, flaky=True), "unclassified"),
        (failing("AssertionError: assert False\n +  where False = f(2)", frames=HERE), "unclassified"),
        (failing("AssertionError: assert False"), "unclassified"),
    ],
)
def test_the_base_excuses_only_the_same_place_and_cause(before, expected):
    head = cell({TEST: failing("AssertionError: assert False", frames=HERE, phase="call"), **FINE})
    assert outcome(judged([head], [cell({TEST: before})]))[0] == [expected]


@pytest.mark.parametrize(("statement", "expected"), [("assert f()", "base"), ("assert g()", "unclassified")])
def test_evidence_without_frames_is_compared_by_its_traceback(statement, expected):
    now = failing(
        "AssertionError: assert False", frames=HERE, detail=">   assert f()\n\nt.py:9: AssertionError"
    )
    before = failing("AssertionError: assert False", detail=f">   {statement}\n\nt.py:3: AssertionError")
    assert outcome(judged([cell({TEST: now})], [cell({TEST: before})]))[0] == [expected]


def test_another_missing_file_is_another_failure():
    head, base = (
        cell({TEST: f"FileNotFoundError: No such file: '/tmp/x/{name}'"}) for name in ("a.txt", "b.txt")
    )
    assert outcome(judged([head], [base]))[0] == ["unclassified"]


def test_one_failure_of_the_base_excuses_one():
    once = stage({TEST: "E: x", **FINE})
    twice = once.model_copy(update={"failures": once.failures * 2})
    assert outcome(judged([cell(stages=[twice])], [cell(stages=[once])])) == (
        ["base", "unclassified"],
        "failed",
    )


@pytest.mark.parametrize(
    "tests",
    [
        {TEST: "E: x"},
        {TEST: failing("E: x", known="why")},
        {"t.py": failing("E: x", phase="collect"), **FINE},
    ],
)
def test_no_excuse_stands_in_for_tests_that_did_not_pass_or_start(tests):
    assert judged([cell(tests)], [cell(tests)]).verdict == "incomplete"


def test_a_cell_that_builds_on_neither_side_is_not_excused_by_one_that_passes():
    cells = [cell(FINE), cell(stages=[stage({None: "BuildFailed: no"}, kind="build", name="build")], dep="2")]
    assert judged(cells, cells).verdict == "incomplete"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (RunSettings(shared={"env": "1"}), "new"),
        (RunSettings(suites={"unit": {"args": "1"}}), "new"),
        (RunSettings(files="edited"), "new"),
        (RunSettings(suites={"docs": {"args": "1"}}), "drift"),
        (None, "unclassified"),
    ],
)
def test_drift_needs_proof_that_nothing_of_the_projects_changed(settings, expected):
    head, base = cell({TEST: "E: x"}, packages={"dep": "2"}), cell({TEST: "passed"}, packages={"dep": "1"})
    assert outcome(judged([head], [base], base_content="head", settings=settings))[0] == [expected]


@pytest.mark.parametrize(
    "wider", [{"sites": ("m.py:1", "n.py:1")}, {"sites": ("m.py:1", "m.py:2")}, {"platforms": ()}]
)
def test_a_finding_that_reaches_further_than_on_the_base_is_new(wider):
    def with_finding(**update):
        (finding,) = check("1").findings
        return check("1").model_copy(
            update={"findings": (finding.model_copy(update={"platforms": ("windows",), **update}),)}
        )

    result = judged([cell(FINE)], [cell(FINE)], check=with_finding(**wider), base_check=with_finding())
    assert list(result.errors.values()) == ["new"]


def test_no_base_excuses_tests_that_ran_against_the_source_tree():
    cells = [cell({None: "Shadowed: demo came from the tree", **FINE})]
    assert outcome(judged(cells, cells)) == (["unclassified"], "failed")


@pytest.mark.parametrize(("value", "expected"), [("0.98765", "base"), ("9999.12345", "unclassified")])
def test_a_measured_number_may_vary_but_not_in_size(value, expected):
    head, base = (
        cell({TEST: failing(f"AssertionError: assert {n} < 0.01", frames=HERE)}) for n in (value, "0.12345")
    )
    assert outcome(judged([head], [base]))[0] == [expected]
