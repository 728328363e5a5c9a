"""`compat check --base`, and how the terminal shows much in little room."""

import io

from git_kit import commit_all
from rich.console import Console

from compat.evidence.findings import CheckResult, DependencyRange, Finding
from compat.judge.new_findings import classify
from compat.report.findings import render

OLD = "import dep\ndef old(): dep.Gone\n"


def test_only_new_errors_fail_and_they_come_first(project):
    project.dependency("dep", "1.0", {"dep.py": "def f(): pass"})
    project.subject({"demo/__init__.py": OLD}, requires=["dep"])
    before = next((project.root / "dist").glob("*.whl")).rename(project.root / "demo-1.0-py3-none-any.whl")
    arguments = ("check", "--only", "api", "--base", before)
    project.subject({"demo/__init__.py": "\n" + OLD}, requires=["dep"])
    project.matrix("")
    assert [one["class"] for one in project.compat(*arguments, "--json", status=0).json["findings"]] == [
        "base"
    ]

    project.subject(
        {"demo/__init__.py": OLD, "demo/more.py": "import dep\ndef new(): dep.f(x=1)"}, requires=["dep"]
    )
    shown = project.compat(*arguments, status=1).stdout
    assert shown.startswith("new error api/unknown-keyword") and "demo/more.py:2" in shown
    assert "2 errors (1 new)" in shown and "base error api/missing-attribute" in shown
    assert "neither a git ref nor" in project.compat("check", "--base", "nowhere", status=2).output


def test_a_git_ref_stands_for_its_merge_base(project):
    project.dependency("dep", "1.0", {"dep.py": ""})
    project.source(requires=["dep"])
    project.write({"demo/__init__.py": OLD})
    project.matrix("", subject=".")
    commit_all(project.root)
    project.compat("check", "--only", "api", "--base", "HEAD", status=0)
    project.write({"demo/__init__.py": OLD + "def new(): dep.Other"})
    assert "new dep.Other" in " ".join(
        project.compat("check", "--only", "api", "--base", "HEAD", status=1).stdout.split()
    )


def shown(result, width, **options):
    console = Console(file=io.StringIO(), width=width)
    console.print(render(result, **options))
    return console.file.getvalue()


def test_a_strip_fits_on_its_line_and_hides_no_bad_release():
    releases = {f"1.{n}": "ruled-out" if n == 151 else "ok" for n in range(300)}
    ranges = [DependencyRange(dependency="dep", declared="", not_ruled_out="!=1.151", releases=releases)]
    for width in (60, 100, 400):
        (line,) = [
            one
            for one in shown(CheckResult(subject="a", ranges=ranges), width).splitlines()
            if "1.0 +" in one
        ]
        assert line.count("x") == 1 and line.rstrip().endswith("+ 1.299")
    assert line.count("+") == 299


def test_link_errors_about_one_dependency_are_one_finding():
    releases = {"1.0": "ruled-out", "2.0": "ruled-out", "3.0": "ok"}
    findings = [
        Finding(
            rule="abi/missing-symbol",
            severity="error",
            message=name,
            symbols=(name,),
            dependency="dep",
            releases=own,
        )
        for name, own in (("one", ("1.0",)), ("two", ("1.0", "2.0")))
    ]
    ranges = [DependencyRange(dependency="dep", declared="", not_ruled_out=">=3.0", releases=releases)]
    result = CheckResult(subject="a", findings=findings, ranges=ranges)
    assert shown(result, 200).count("abi/missing-symbol") == 1 and "Require dep>=3.0" in shown(result, 200)
    assert shown(result, 200, verbose=True).count("abi/missing-symbol") == 2


def test_an_old_error_is_new_when_no_admitted_release_works_any_more(project):
    project.dependency("dep", "1.0", {"dep.py": "Gone = 1"})
    project.dependency("dep", "2.0", {"dep.py": ""})
    project.subject({"demo/__init__.py": OLD}, requires=["dep"])
    before = next((project.root / "dist").glob("*.whl")).rename(project.root / "demo-1.0-py3-none-any.whl")
    project.subject({"demo/__init__.py": OLD}, requires=["dep>=2"])
    project.matrix("")
    assert "(1 new)" in project.compat("check", "--only", "api", "--base", before, status=1).stdout
    project.dependency("dep", "3.0", {"dep.py": ""})
    narrowed = ("--only", "api", "--dep", "dep<3", "--refresh")
    assert "(1 new)" in project.compat("check", *narrowed, "--base", before, status=1).stdout


def test_a_waiver_for_one_keyword_does_not_cover_another(project):
    project.dependency("dep", "1.0", {"dep.py": "def f(): pass"})
    project.subject({"demo/__init__.py": "import dep\ndef use(): dep.f(a=1, b=2)"}, requires=["dep"])
    project.matrix("waive: [{rule: api/*, reason: known, argument: a}]")
    found = project.compat("check", "--only", "api", "--json", status=1).json["findings"]
    assert {one["argument"]: one["waived"] for one in found} == {"a": "known", "b": None}


def test_an_old_error_in_a_script_stays_old_in_the_next_version():
    old, new = (
        Finding(
            rule="api/missing-attribute",
            severity="error",
            message="",
            symbols=("dep.X",),
            sites=(f"a-{v}.data/scripts/run:3",),
        )
        for v in (1, 2)
    )
    assert (
        classify(new, CheckResult(subject="a==1", families=("api",), findings=(old,)), is_whole=True)
        == "base"
    )
