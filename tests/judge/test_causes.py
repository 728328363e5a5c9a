import pytest
from hypothesis import given
from hypothesis import strategies as st
from triage_kit import cell, failing, judged, stage

from compat.evidence.findings import CheckResult, Finding
from compat.judge.signatures import signature

ALIKE = [
    [
        "ImportError: cannot import name 'X' from 'a.b' (/env/lib/python3.9/site-packages/a/b.py)",
        r"ImportError: cannot import name 'X' from 'a.b' (C:\Program Files (x86)\env\a\b.py). Did you mean: 'Y'?",
        "ImportError: cannot import name 'X' from 'a.b' (unknown location)",
        "CommandFailed: The command exited with status 1: ImportError: cannot import name 'X' from 'a.b' (/e/b.py)",
        "Crash: The process exited with status 4 before it had collected the tests: "
        "E   ImportError: cannot import name 'X' from 'a.b' (/e/b.py)",
    ],
    ["ImportError: cannot import name 'Y' from 'a.b' (/env/a/b.py)"],
    [
        "ImportError: /env/p/_ext.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN3c104warnEv",
        "OSError: /env/p/_ext.so: undefined symbol: _ZN3c104warnEv, version C10",
        "ImportError: dlopen(/e/p/_ext.so, 0x0002): Symbol not found: __ZN3c104warnEv\n  Referenced from: /e/_ext.so",
        "ImportError: dlopen(/e/p/_ext.so, 0x0002): symbol not found in flat namespace '__ZN3c104warnEv'",
    ],
    ["ImportError: /env/p/_ext.so: undefined symbol: _ZN3c105otherEv"],
    [
        "ImportError: libomp.so.5: cannot open shared object file: No such file or directory",
        "ImportError: dlopen(/e/p/_ext.so, 0x0002): Library not loaded: @rpath/libomp.5.dylib\n  Reason: tried",
    ],
    [
        "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/pytest-1/data'",
        r"FileNotFoundError: [WinError 3] The system cannot find the path specified: 'D:\\a b\\data'",
    ],
    ["FileNotFoundError: [Errno 2] No such file or directory: 'a/weights.pt'"],
    [
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "ConnectionRefusedError: [WinError 10061] No connection could be made",
    ],
    [
        "TypeError: cannot pickle <Env object at 0x7f3a9c2b1d50>",
        "TypeError: cannot pickle <Env object at 0x000001F3A9C2>",
    ],
    [
        "TypeError: Env.step() got an unexpected keyword argument 'k'",
        "TypeError: step() got an unexpected keyword argument 'k'",
    ],
    ["RuntimeError: failed at /src/a/b.cpp:12, in /x/y", r"RuntimeError: failed at C:\src\b.cpp:14, in D:\y"],
    ["RuntimeError: worker (pid 4121) died after 1.25s", "RuntimeError: worker (pid 977) died after 30.5s"],
    ["AssertionError: assert 0.123456 < 0.1\n +  where 0.1 = f()", "AssertionError: assert 4.5e-01 < 0.1"],
    ["AssertionError: assert 1 == 2"],
    ["AssertionError: assert 1 == 3"],
    ["RuntimeError: needs torch 2.13.0"],
    ["RuntimeError: needs torch 2.14.0"],
    ["RuntimeError: in a worker:\nKeyError: 1"],
    ["RuntimeError: in a worker:\nKeyError: 2"],
    ["KeyError: '/users'"],
    ["KeyError: '/groups'"],
    ["ValueError: '/groups'"],
    [
        "Crash: The process was killed by SIGSEGV in the middle of this.",
        "Crash: The process exited with status 3221225477 in the middle of this.",
    ],
]


@pytest.mark.parametrize("headlines", ALIKE)
def test_one_fault_has_one_signature(headlines):
    assert len({signature(failing(headline)) for headline in headlines}) == 1


def test_different_faults_have_different_signatures():
    assert len({signature(failing(headlines[0])) for headlines in ALIKE}) == len(ALIKE)


@given(st.text())
def test_a_signature_is_one_bounded_line(message):
    made = signature(failing(f"KeyError: {message}"))
    assert made.startswith("KeyError")
    assert "\n" not in made
    assert len(made) < 600


def test_one_import_fails_the_probe_a_file_and_a_command_as_one_cause():
    def made(dep, outcome, tests):
        probe = stage({"subject:demo": outcome}, kind="probe", name="probe")
        return cell(tests, stages=[probe], dep=dep)

    broken = made("1", ALIKE[0][0], {"t.py": ALIKE[0][1], "docs": ALIKE[0][3]})
    (cause,) = judged([broken, made("2", "passed", {"t.py::test": "passed"})]).causes
    assert (len(cause.places), str(cause.conditions[0])) == (3, "dep<2")


def test_a_file_passes_by_being_collected():
    (cause,) = judged(
        [cell({"a/t.py": "E: x"}, dep="1"), cell({"a/t.py::C::t[a::b]": "skipped"}, dep="2")]
    ).causes
    assert str(cause.conditions[0]) == "dep<2"


def test_windows_joins_the_symbol_that_other_systems_name():
    windows = "ImportError: DLL load failed while importing _ext: The specified procedure could not be found."
    (cause,) = judged([cell({"t": ALIKE[2][0]}), cell({"t": windows}, os="windows")]).causes
    assert cause.signature == "ImportError: undefined symbol: _ZN3c104warnEv"


def test_a_message_that_says_nothing_joins_only_tests_that_fail_together():
    no = "AssertionError: assert False"
    cells = [
        cell({"a": no, "b": no, "c": "passed"}, dep="1"),
        cell({"a": "passed", "b": "passed", "c": no}, dep="2"),
    ]
    causes = judged(cells).causes
    assert [(len(c.places), str(c.conditions[0])) for c in causes] == [(2, "dep<2"), (1, "dep>=2")]
    assert causes[0].id != causes[1].id


@pytest.mark.parametrize(
    ("rule", "details", "linked"),
    [
        ("import/missing", {"symbols": ["a.b.X"], "dependency": "dep", "releases": ["1"]}, True),
        ("import/missing", {"symbols": ["a.b.X"], "dependency": "dep", "releases": ["2"]}, False),
        ("import/missing", {"symbols": ["a.b.Y"], "dependency": "dep", "releases": ["1"]}, False),
        ("import/missing", {"symbols": ["other.X"]}, False),
        ("python/syntax", {"sites": ["demo/m.py:3"], "pythons": ["3.12"]}, True),
        ("python/syntax", {"sites": ["demo/m.py:3"], "pythons": ["3.8"]}, False),
        ("python/syntax", {"sites": ["demo/m.py:30"]}, False),
        ("classifier/x", {"symbols": ["X"]}, False),
    ],
)
def test_a_cause_is_linked_to_the_finding_that_predicts_it(rule, details, linked):
    finding = Finding(rule=rule, severity="error", message="", **details)
    failure = failing(ALIKE[0][0], detail='File "C:\\env\\demo\\m.py", line 3, in <module>')
    result = judged([cell({"t": failure}, dep="1")], check=CheckResult(subject="demo", findings=[finding]))
    assert result.causes[0].findings == (finding,) * linked


def dead_extension(**details):
    return Finding(
        rule="abi/missing-symbol",
        severity="error",
        message="",
        sites=["demo/_ext.so"],
        dependency="torch",
        releases=["2.13.0+cpu"],
        **details,
    )


@pytest.mark.parametrize("known", [None, "The extension is dead."])
def test_among_equal_conditions_the_predicted_one_comes_first(known):
    def one(python, torch, probe, test):
        stages = [stage({"native:demo._ext": probe}, kind="probe", name="probe")]
        return cell({"t.py::a": test}, stages=stages, python=python, torch=torch)

    errors = failing("ImportError: no", known=known), failing("RuntimeError: no tree", known=known)
    cells = [one("3.11", "2.13.0+cpu", *errors), one("3.12", "2.15.0", "passed", "passed")]
    assert {str(cause.conditions[0]) for cause in judged(cells).causes} == {"python<3.12"}
    check = CheckResult(subject="demo", findings=[dead_extension(known=known, pythons=["3.11"])])
    for cause in judged(cells, check=check).causes:
        assert list(map(str, cause.conditions)) == ["torch<2.15.0", "python<3.12"]


@pytest.mark.parametrize(
    ("system", "torch", "predicted"),
    [("windows", "2.13.0+cpu", True), ("linux", "2.13.0+cpu", False), ("windows", "2.13.0", False)],
)
def test_a_finding_predicts_only_on_its_platform_and_build(system, torch, predicted):
    probe = stage({"native:demo._ext": "ImportError: no"}, kind="probe", name="probe")
    check = CheckResult(subject="demo", findings=[dead_extension(platforms=["windows"])])
    (cause,) = judged([cell(stages=[probe], os=system, torch=torch)], check=check).causes
    assert bool(cause.findings) == predicted
