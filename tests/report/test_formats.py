import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from triage_kit import cell, failing, grid, judged, stage

from compat.evidence.findings import CheckResult, DependencyRange, Finding
from compat.report import annotations, document, html, junit, markdown, sentences, support, terminal

ODD = "a|b `c` ``` <img src=x> </details> [l](u) @someone #12 **b** [bold] 100% \x1b[2J\x00\uffff\n::error::x ##[group]"


def odd_run():
    tests = {
        f"t.py::a[{ODD}]": failing(f"E: {ODD}", detail=ODD),
        f"t.py::b[{ODD}]": failing(f"F: {ODD}", flaky=True),
        "t.py::c": failing("G: x", known=ODD),
    }
    finding = Finding(rule="import/x", severity="error", message=ODD, fix=ODD, sites=[ODD])
    return judged([cell(tests)], check=CheckResult(subject="demo", findings=[finding]), problems=[ODD])


def crowded_run():
    def tests(number):
        long = f"{'é' * 300} {number}"
        flaky = {
            "t.py::unsteady": failing("F: x", flaky=True),
            "t.py::dead": failing("G: x", known="accepted"),
        }
        return {f"t.py::test[{long}]": failing(f"E: {long}", detail=f"{long}\n" * 30), **flaky}

    return judged([cell(tests(number), dep=str(number)) for number in range(300)])


def shown(result):
    console = Console(width=2000, color_system=None)
    with console.capture() as captured:
        console.print(terminal.render(result))
    return captured.get()


def test_markdown_keeps_other_text_as_text():
    for made in (markdown.render(odd_run()), support.render(odd_run())):
        page = MarkdownIt().enable("table").render(made)
        outside_code = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
        assert not re.search(r"<img|<a |<strong>b|@someone|#12|[\x00\x1b]", outside_code)
        assert page.count("<details>") == page.count("</details>")
        assert "&lt;img src=x&gt;" in page


def test_markdown_puts_causes_first_and_fits_a_comment():
    made = markdown.render(crowded_run())
    assert made.startswith("<!-- compat report -->\n")
    assert 40_000 < len(made.encode()) <= markdown.LIMIT < 65_536
    assert (
        made.index("### Causes")
        < made.index("t.py::unsteady")
        < made.index("accepted")
        < made.index("| cell |")
    )
    assert made.count("<details>") == made.count("</details>")
    listed, left = made.count("❌ **failed**"), re.search(r"_(\d+) more did not fit", made)[1]
    assert listed + int(left) == 300


def test_the_terminal_never_leaves_out_a_known_fault_a_flaky_test_or_a_rerun():
    made = shown(crowded_run())
    assert "and 280 more causes" in made
    assert "t.py::unsteady" in made
    assert "reason: accepted" in made
    assert made.count("  rerun: ") == 300


def test_the_terminal_gives_a_ci_no_commands():
    made = shown(odd_run())
    assert "[bold]" in made
    assert not re.search(r"^\s*::|##\[|[\x00\x1b]", made, re.MULTILINE)


def test_annotations_are_one_line_each(tmp_path):
    (tmp_path / "t.py").touch()
    lines = list(annotations.render(odd_run(), tmp_path))
    assert len(lines) == 5
    for line in lines:
        assert re.fullmatch(r"::(error|notice) title=[^:,\n]+(,file=t\.py)?::[^\n\r\x1b]+", line)
    assert "100%25" in lines[0]


def test_annotations_keep_within_the_limit_and_count_the_rest(tmp_path):
    errors = [line for line in annotations.render(crowded_run(), tmp_path) if line.startswith("::error")]
    assert len(errors) == 10
    assert errors[-1].startswith("::error title=292 more::")


def test_junit_is_well_formed_whatever_the_text():
    root = ElementTree.fromstring(junit.render(odd_run()))
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("5", "4", "1")


@pytest.mark.parametrize(
    ("head", "tag"),
    [
        (cell({"t": "passed"}), None),
        (cell({"t": "E: new"}), "failure"),
        (cell({"t": "E: old"}), "skipped"),
        (cell({"t": failing("E: x", flaky=True)}), "flakyFailure"),
        (cell({"t": "not-run"}), "error"),
        (cell({None: "Crash: x"}), "failure"),
        (cell(status="error", reason="cancelled"), "error"),
        (cell(status="impossible", reason="no wheel"), "failure"),
        (cell(status="elsewhere", reason="a Mac"), "skipped"),
    ],
)
def test_junit_agrees_with_the_verdict(head, tag):
    result = judged([head], [cell({"t": "E: old"})])
    root = ElementTree.fromstring(junit.render(result))
    assert [child.tag for child in root.find("testsuite/testcase")] == [tag] * bool(tag)
    assert (root.get("failures") != "0") == (result.verdict == "failed")
    assert (root.get("failures") == root.get("errors") == "0") == (result.verdict == "passed")


def test_json_has_the_promised_keys():
    made = json.loads(
        json.dumps(document.document(judged([cell({None: "E: x"}, dep="1"), cell({"t": "passed"}, dep="2")])))
    )
    ((cause,), (failure,)) = made["causes"], made["failures"]
    assert (cause["signature"], cause["cells"], cause["when"]) == ("E: x", ["py3.12-linux-dep@1"], "dep<2")
    assert failure == {
        "cell": cause["cells"][0],
        "stage": "unit",
        "test": "unit",
        "class": "unclassified",
        "cause": cause["id"],
    }


def test_the_support_table_claims_only_what_passed():
    def made(python, os, dep):
        if os == "macos":
            return cell(status="elsewhere", python=python, os=os, backend="cpu", dep=dep)
        tests = {"t": "E: x" if (python, dep) == ("3.10", "1") else "passed"}
        return cell(stages=[stage(tests)], python=python, os=os, backend="cuda", device="cpu", dep=dep)

    cells = [made(**axes) for axes in grid(python=["3.10", "3.9"], os=["linux", "macos"], dep=["1", "2"])]
    assert support.render(judged(cells, cells)).splitlines()[2:] == [
        "| Python | linux cuda | macos cpu |",
        "| --- | --- | --- |",
        "| 3.9 | ✅ passed (run without a GPU) | not tested |",
        "| 3.10 | ⚠️ 1 failed, 1 passed (run without a GPU) | not tested |",
        "",
        "| dependency | declared | every cell passed | some cells passed | no cell passed |",
        "| --- | --- | --- | --- | --- |",
        "| dep |  | 2 | 1 |  |",
    ]


def test_a_traceback_keeps_the_subjects_frames_only():
    detail = """Traceback (most recent call last):
  File "/c/venv/site-packages/_compat_probe.py", line 57, in _report
    check()
    ^^^^^^^
  File "<frozen importlib._bootstrap>", line 1204, in _gcd_import
  File "/c/venv/site-packages/demo/app.py", line 30, in <module>
    import absent
ImportError: absent"""
    assert sentences.trace(detail).splitlines()[1:] == [
        '  File "demo/app.py", line 30, in <module>',
        "    import absent",
        "ImportError: absent",
    ]


def test_an_unclassified_failure_says_why_the_base_has_no_result():
    unbuilt = cell(stages=[stage({None: "BuildFailed: no cc"}, kind="build", name="build")], reason="no cc")
    assert "  base: no cc" in shown(judged([cell({"t": "E: x"})], [unbuilt, cell({"t": "passed"}, dep="2")]))


def test_a_release_shows_the_worst_status_of_its_builds():
    releases = {"1.0": "ruled-out", "1.0+cpu": "ok", "2.0": "ok", "2.0+cpu": "warned"}
    declared = DependencyRange(dependency="dep", declared="", not_ruled_out="", releases=releases)
    page = html.render(judged([cell({"a": "passed"})], check=CheckResult(subject="demo", ranges=[declared])))
    assert re.findall(r'</i><i class="release ([\w-]+)"', page) == ["ruled-out", "warned"]


def test_reports_name_the_version_that_was_tested():
    run = judged([cell({"a": "passed"}, packages={"demo": "1.1.dev3"})])
    assert document.document(run)["subject"]["version"] == "1.1.dev3"
    for render in (markdown.render, html.render, junit.render, support.render):
        assert "demo 1.1.dev3" in render(run)


def test_each_subtest_and_phase_of_a_test_is_kept():
    failures = [
        failing("E: x", test="a", subtest="n=1", phase="call", known="Why."),
        failing("F: x", test="a", subtest="n=2", phase="call"),
        failing("G: x", test="a", phase="teardown"),
    ]
    run = judged([cell(stages=[stage({"a": "E: x"}).model_copy(update={"failures": tuple(failures)})])])
    found = ElementTree.fromstring(junit.render(run).encode()).iterfind("testsuite/testcase/*")
    assert [(one.tag, one.get("message")) for one in found] == [
        ("failure", "F: x (n=2)"),
        ("failure", "G: x (in teardown)"),
        ("skipped", "known (Why.): E: x (n=1)"),
    ]
    for text in (markdown.render(run), html.render(run)):
        assert all(part in text for part in ("unit: a (n=2)", "unit: a (in teardown)", "1 failed"))
