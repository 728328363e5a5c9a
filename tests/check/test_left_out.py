"""Files that the source has and the wheel lacks, in the `contents` family."""

import zipfile

import pytest
from check_kit import loud
from contents_kit import START
from packaging_kit import make_wheel
from usage_kit import App

from compat.wheels.subject import Source


def found(tmp_path, in_wheel, only_in_source, above="src/"):
    in_wheel = {"app/__init__.py": "", **in_wheel}
    for name, text in {**in_wheel, **dict.fromkeys(only_in_source, "X = 1")}.items():
        (path := tmp_path / "tree" / above / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    source = Source(folder=tmp_path / "tree", content="", is_user_folder=False)
    return loud(App(tmp_path).check("contents", in_wheel, requires=(), source=source))


@pytest.mark.parametrize("above", ["", "src/", "bindings/python/"])
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("app/plugins/url.py", "modules that the wheel lacks: app/plugins/."),
        ("app/history.py", "modules that the wheel lacks: app/history.py."),
        ("app/authors.html", "data that the wheel lacks: app/authors.html."),
        ("app/words.txt", "data that the wheel lacks: app/words.txt."),
        ("app/templates/app/page.html", "data that the wheel lacks: app/templates/."),
        ("app/prompts/judge.md", "data that the wheel lacks: app/prompts/."),
        ("app/py.typed", "type information that the wheel lacks: app/py.typed."),
    ],
)
def test_a_file_that_the_build_leaves_out(tmp_path, above, name, said):
    [one] = found(tmp_path, {}, [name], above)
    assert (one.rule, one.severity) == ("contents/left-out", "warning")
    assert (one.symbols, one.sites) == ((name,), (above + name,))
    assert one.message == f"The source has {said}"


def test_files_for_developers_may_be_left_out(tmp_path):
    names = "tests/data.json test_a.py a_test.py README.md design.md .gitignore _c.pyx csrc/a.txt de.po BUILD fast.py"
    shipped = {"app/fast.cpython-311-x86_64-linux-gnu.so": ""}
    assert found(tmp_path, shipped, [f"app/{name}" for name in names.split()]) == []


@pytest.mark.parametrize(
    ("code", "in_source", "severity"),
    [
        ("MODEL = int(HERE / 'data/x.txt')", ["app/data/x.txt"], "error"),
        ("MODEL = int(HERE / 'data/x.txt')", [], "warning"),
        ("def f(name): open(HERE / 'data' / name)", ["app/data/x.txt"], "error"),
        ("def f(): int(HERE / 'csrc/a.cu')", ["app/csrc/a.cu"], "error"),
        ("def f(a):\n if a: int(HERE / 'data/x.txt')", ["app/data/x.txt"], "warning"),
    ],
)
def test_a_path_that_the_source_has_is_needed(tmp_path, code, in_source, severity):
    findings = found(tmp_path, {"app/__init__.py": START + code}, in_source)
    assert [one.severity for one in findings if one.rule == "contents/missing-data"] == [severity]


def test_a_second_package_of_the_source_is_no_dependency(tmp_path):
    [one] = found(tmp_path, {"app/__init__.py": "import helper"}, ["helper/__init__.py"], "")
    assert (one.rule, one.severity, one.symbols) == ("contents/missing-module", "error", ("helper",))


def symbols(project, *subject):
    result = project.compat("check", *subject, "--only", "contents", "--json").json
    return [symbol for one in result["findings"] for symbol in one["symbols"]]


def test_wheels_are_compared_with_the_sdist_beside_them(project):
    (project.root / "tree").mkdir()
    app = App(project.root / "tree")
    app.release("app", "1.0", "")
    assert symbols(project, "tree/wheels") == []
    for name in ("a.txt", "b.txt"):
        sdist = app.sdist("app", "1.0", {"app/__init__.py": "", f"app/{name}": ""})
        assert symbols(project, "tree/wheels") == [f"app/{name}"]
    sdist.write_bytes(sdist.read_bytes()[:40])
    assert symbols(project, "tree/wheels") == []


def test_a_release_is_compared_with_its_sdist(project):
    make_wheel(project.root / "wheels", "app", "1.0", {"app/__init__.py": ""})
    with zipfile.ZipFile(project.root / "wheels/app-1.0.zip", "w") as sdist:
        for name in ("app/__init__.py", "app/a.txt"):
            sdist.writestr(f"app-1.0/{name}", "")
    project.matrix("", subject="app==1.0")
    assert symbols(project) == ["app/a.txt"]


@pytest.mark.parametrize(("above", "expected"), [("src/", [("more/__init__.py",)]), ("", [])])
def test_a_package_beside_the_shipped_one(tmp_path, above, expected):
    findings = found(tmp_path, {}, ["more/__init__.py", "tests/__init__.py"], above)
    assert [one.symbols for one in findings] == expected


@pytest.mark.parametrize("above", ["src/", ""])
def test_the_projects_own_package_beside_the_shipped_one(tmp_path, above):
    findings = found(tmp_path, {"app/__init__.py": None, "core/__init__.py": ""}, ["app/__init__.py"], above)
    assert [one.rule for one in findings if one.severity == "error"] == ["contents/missing-package"]


@pytest.mark.parametrize(
    ("top", "init", "expected"),
    [
        ("app", "X = 1", ["contents/missing-package"]),
        ("app", "", []),
        ("lib", "X = 1", ["contents/left-out"]),
    ],
)
def test_a_top_init_that_only_the_sdist_has(project, top, init, expected):
    (project.root / "tree").mkdir()
    app, modules = App(project.root / "tree"), {f"{top}/a.py": "", f"{top}/b.py": ""}
    app.release("app", "1.0", {"app/__init__.py": None, **modules})
    app.sdist("app", "1.0", {f"{top}/__init__.py": init, **modules})
    result = project.compat(
        "check",
        "tree/wheels",
        "--only",
        "contents",
        "--json",
        status=expected.count("contents/missing-package"),
    ).json
    assert [one["rule"] for one in result["findings"]] == expected


def test_a_name_from_a_top_init_that_only_the_source_has(tmp_path):
    files = {"app/__init__.py": "from lib import X", "lib/a.py": "", "lib/b.py": ""}
    errors = [one for one in found(tmp_path, files, ["lib/__init__.py"]) if one.severity == "error"]
    assert [(one.rule, *one.symbols) for one in errors] == [("contents/missing-module", "lib.__init__")]


def test_an_empty_wheel_whose_sdist_has_the_module(project):
    (project.root / "tree").mkdir()
    app = App(project.root / "tree")
    app.release("app", "1.0", {"app/__init__.py": None}, requires=["dep"])
    app.sdist("app", "1.0", {"app.py": "X = 1"})
    project.dependency("dep", "1.0", {"dep.py": ""})
    project.matrix("", subject="tree/wheels")
    [one] = project.compat("check", "--only", "contents", "--json", status=1).json["findings"]
    assert (one["rule"], one["sites"]) == ("contents/missing-package", ["app.py"])


@pytest.mark.parametrize(("in_source", "expected"), [([], []), (["app/part.py"], [("app.part",)])])
def test_a_hook_does_not_stand_for_a_module_of_the_source(tmp_path, in_source, expected):
    code = "import sys\nsys.meta_path.append(object())\nimport app.part"
    findings = found(tmp_path, {"app/__init__.py": code}, in_source)
    assert [one.symbols for one in findings if one.severity == "error"] == expected


def test_setuptools_leaves_out_the_init_of_a_namespace(tmp_path):
    files = {
        "app/__init__.py": None,
        "app/a.py": "def f():\n from app import other",
        "app-1.0-nspkg.pth": "import sys",
    }
    assert found(tmp_path, files, ["app/__init__.py"]) == []
