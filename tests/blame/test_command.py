"""`compat blame`, on real locks of small packages."""

from pathlib import Path


def outcomes(found):
    return {release["version"]: release["outcome"] for release in found["releases"]}


def test_the_package_behind_the_axis_is_blamed_and_a_scan_finds_the_hole(project):
    """`lib` 2 only lifts its cap on `core`. `steady` has to stay where the failing lock has it."""
    project.subject(requires=["lib", "steady"])
    project.dependency("lib", "1", requires=["core<3"])
    project.dependency("lib", "2", requires=["core"])
    project.dependency("steady", "1")
    for version in "2345":
        project.dependency("core", version)
    code = """
        import core, steady
        def test_it():
            assert steady.__version__ == "1"
            if core.__version__ in "35":
                raise KeyError("gone")
        def test_other(): pass
        """
    project.suite(code, "retries: 0", "matrix: {deps: {lib: [1, 2]}}")
    shown = project.compat("run", "--no-check", status=1).stdout
    project.dependency("steady", "2")

    offered = next(line.partition("blame: compat ")[2] for line in shown.splitlines() if "blame: " in line)
    finished = project.compat(*offered.split(), "--scan", "--json", status=0)
    found = finished.json
    assert (found["dependency"], found["passes"], found["fails"], found["holes"]) == ("core", "2", "3", ["4"])
    assert outcomes(found) == {"2": "passed", "3": "failed", "4": "passed", "5": "failed"}
    assert "core 3 breaks tests/test_it.py::test_it" in finished.stderr
    results = [path.read_text() for path in project.root.glob(".compat/blame/trials/*/cell.json")]
    assert all("test_it" in result and "test_other" not in result for result in results)
    assert len(results) == 5
    assert "KeyError" in Path(found["releases"][1]["log"]).read_text()


def test_an_edge_below_which_it_fails(project):
    project.subject({"demo/__init__.py": "from dep import Name"}, requires=["dep"])
    for version in "12356":
        project.dependency("dep", version, {"dep/__init__.py": "Name = 1" if version >= "3" else ""})
    project.matrix("matrix: {deps: {dep: [lowest]}}")
    assert "Run `compat run` first" in project.compat("blame", "Name", status=2).stderr
    project.run(status=1)

    shown = project.compat("blame", "cannot import name 'Name'", status=0).stdout
    assert "dep before 3 breaks subject:demo" in shown
    assert "it passes with 3 and fails with 2" in shown
    assert "Bisection assumed one breaking release" in shown
    assert "require dep>=3" in shown

    project.dependency("dep", "3", requires=["nowhere"])
    project.dependency("dep", "2", {"dep/__init__.py": "import nowhere"})
    found = project.compat("blame", "ImportError", "--passing", "dep==5", "--json", status=3).json
    assert (found["passes"], found["between"], found["fails"]) == ("5", ["3", "2"], "1")

    assert "it fails too" in project.compat("blame", "subject:demo", "--passing", "dep=1", status=3).stderr
    assert "The causes are" in project.compat("blame", "absent", status=2).stderr
    assert "names no release" in project.compat("blame", "Name", "--passing", "dep", status=2).stderr
    project.subject(requires=["dep"])
    assert "It passes" in project.compat("blame", "subject:demo", status=3).stderr
