"""Undeclared imports and incomplete extras, in the `contents` family."""

import pytest
from check_kit import loud
from contents_kit import COMMANDS, UNDECLARED, found
from usage_kit import App


def test_a_module_that_its_extra_does_not_make_importable(tmp_path):
    app = App(tmp_path)
    for name in ("plot", "colors", "tool"):
        app.release(name, "1.0", "", requires=["colors"] if name == "plot" else [])
    requires = ["plot; extra == 'plot'", "tool; extra == 'dev'"]
    extras = ["Provides-Extra: plot", "Provides-Extra: dev"]
    result = app.check(
        "contents", {"app/plot.py": "import plot, colors, tool"}, requires=requires, metadata=extras
    )
    assert [(f.rule, f.symbols) for f in loud(result)] == [("contents/incomplete-extra", ("tool",))]


@pytest.mark.parametrize(("handler", "count"), [("sys.exit('no')", 1), ("print('no')", 0)])
def test_a_handler_that_exits_is_no_guard_on_import(tmp_path, handler, count):
    code = f"import sys\ntry: import gone\nexcept ImportError: {handler}"
    assert found(tmp_path, code) == [("error", "contents/undeclared-import", "gone")] * count


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("import gone", 1),
        ("from app import cli", 1),
        ("if sys.argv[1:]: import gone", 0),
        ("try: import gone\n except ImportError: sys.exit('Install the extra.')", 0),
    ],
)
def test_a_command_runs_its_function(tmp_path, body, count):
    files = {
        "app/__init__.py": f"import sys\ndef main():\n {body}",
        "app/cli.py": "import gone",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:main\n",
    }
    assert sum(severity == "error" for severity, *_ in found(tmp_path, files)) == count


def test_a_script_that_puts_its_own_folder_on_the_path(tmp_path):
    assert (
        found(tmp_path, {"app/make.py": "import sys\nsys.path[:0] = ['.']\nimport part", "app/part.py": ""})
        == []
    )


def test_a_module_below_the_name_of_an_extra_may_need_what_that_brings(tmp_path):
    app = App(tmp_path)
    app.release("low", "1.0", "")
    app.release("mid", "1.0", "", requires=["low"])
    files = {"app/queue/__init__.py": "", "app/queue/link.py": "import low"}
    assert (
        loud(
            app.check(
                "contents", files, requires=["mid; extra == 'queue'"], metadata=["Provides-Extra: queue"]
            )
        )
        == []
    )


def test_a_demo_that_imports_a_module_does_not_guard_it(tmp_path):
    files = {"app/a.py": "if __name__ == '__main__': import app.b", "app/b.py": "import other"}
    assert found(tmp_path, files) == [("warning", UNDECLARED, "other")]


@pytest.mark.parametrize(
    "files",
    [
        {"app/__init__.py": "try: import app.b\nexcept ImportError: pass", "app/b.py": "import other"},
        {"app/b.py": "try: import other\nexcept ImportError: raise SystemExit('install it')"},
        {
            "app/plugins/__init__.py": "",
            "app/plugins/other.py": "import other",
            "app/plugins/finder.py": "import sys\ndef f(p): sys.path.extend(p)",
        },
    ],
)
def test_an_undeclared_import_that_may_be_optional_is_noted(tmp_path, files):
    result = App(tmp_path).check("contents", files, requires=())
    assert [(f.severity, f.rule, *f.symbols) for f in result.findings] == [("note", UNDECLARED, "other")]


@pytest.mark.parametrize(
    "files",
    [
        {
            "app/__init__.py": "try: import app.chart\nexcept ImportError: pass",
            "app/chart.py": "import dep, other",
        },
        {"app/chart/__init__.py": "from ._draw import draw", "app/chart/_draw.py": "import dep, other"},
        {
            "app/cli.py": "import dep, other\ndef main(): pass",
            COMMANDS: "[console_scripts]\nx = app.cli:main [charts]",
        },
    ],
)
def test_a_module_that_is_meant_for_an_incomplete_extra(tmp_path, files):
    app = App(tmp_path)
    app.release("dep", "1", "")
    result = app.check(
        "contents", files, requires=["dep; extra == 'charts'"], metadata=["Provides-Extra: charts"]
    )
    assert [(f.rule, *f.symbols) for f in loud(result)] == [("contents/incomplete-extra", "other")]


@pytest.mark.parametrize(("module", "count"), [("_darwin", 0), ("_linux", 1)])
def test_an_undeclared_import_in_a_module_for_another_system(tmp_path, module, count):
    files = {"app/__init__.py": f"def use(): import app.{module}", f"app/{module}.py": "import other"}
    assert len(found(tmp_path, files)) == count


@pytest.mark.parametrize(
    ("extra", "files", "severity"),
    [
        ("x", {"app/store.py": "import low"}, "note"),
        ("x", {"app/store.py": "import low", "app/core.py": "import app.store"}, "warning"),
        ("x", {"app/store.py": "import low\ndef f(): import dep", "app/core.py": "import app.store"}, "note"),
        ("test", {"app/store.py": "import low"}, "warning"),
    ],
)
def test_an_import_that_the_dependency_of_an_extra_brings(tmp_path, extra, files, severity):
    app = App(tmp_path)
    app.release("low", "1", "")
    app.release("dep", "1", "", requires=["low"])
    result = app.check(
        "contents", files, requires=[f"dep; extra == '{extra}'"], metadata=[f"Provides-Extra: {extra}"]
    )
    assert [one.severity for one in result.findings] == [severity]


def test_an_extra_that_installs_nothing(tmp_path):
    assert found(tmp_path, {"app/chart.py": "import other"}, metadata=["Provides-Extra: chart"]) == [
        ("warning", "contents/incomplete-extra", "other")
    ]


@pytest.mark.parametrize(("extra", "count"), [("dev", 1), ("cli", 0)])
def test_a_command_that_needs_an_extra(tmp_path, extra, count):
    app = App(tmp_path)
    app.release("dep", "1", "")
    files = {"app/run.py": "import dep\ndef main(): pass", COMMANDS: "[console_scripts]\nx = app.run:main"}
    result = app.check(
        "contents", files, requires=[f"dep; extra == '{extra}'"], metadata=[f"Provides-Extra: {extra}"]
    )
    assert [one.severity for one in loud(result)] == count * ["error"]


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"dep.py": "", "setup.py": "setup(py_modules=['dep'])"}, "error"),
        ({"src/other/__init__.py": ""}, "warning"),
        ({"setup.py": "setup(ext_modules=[Extension('other', ['a.c'])])"}, "warning"),
        ({"dep.egg-info/requires.txt": "more"}, "warning"),
        (None, "warning"),
    ],
)
def test_an_import_that_a_dependency_without_a_wheel_may_provide(tmp_path, files, severity):
    app = App(tmp_path)
    sdist = app.sdist("dep", "1.0", files or {})
    if files is None:
        sdist.write_bytes(b"damaged")
    assert [(one.severity, *one.symbols) for one in loud(app.check("contents", "import other"))] == [
        (severity, "other")
    ]


def test_what_the_whole_package_needs_is_not_an_extras_to_bring(tmp_path):
    files = {"app/__init__.py": "import other", "app/chart.py": "import other"}
    assert {one[1] for one in found(tmp_path, files, metadata=["Provides-Extra: chart"])} == {UNDECLARED}


def test_an_extra_may_ask_for_an_extra_of_a_required_dependency(tmp_path):
    app = App(tmp_path)
    app.release("low", "1", "")
    app.release("dep", "1", "", requires=["low; extra == 'crt'"], metadata=["Provides-Extra: crt"])
    given = {"requires": ["dep", "dep[crt]; extra == 'crt'"], "metadata": ["Provides-Extra: crt"]}
    assert loud(app.check("contents", {"app/crt.py": "import low"}, **given)) == []


def test_a_command_may_need_what_its_extra_brings(tmp_path):
    app = App(tmp_path)
    app.release("low", "1", "")
    app.release("dep", "1", "", requires=["low"])
    files = {
        "app/run.py": "import low, dep\ndef main(): pass",
        COMMANDS: "[console_scripts]\nx = app.run:main",
    }
    assert (
        loud(app.check("contents", files, requires=["dep; extra == 'web'"], metadata=["Provides-Extra: web"]))
        == []
    )


def test_a_command_in_a_module_with_the_name_of_an_empty_extra(tmp_path):
    files = {"app/cli.py": "import other\ndef main(): pass", COMMANDS: "[console_scripts]\nx = app.cli:main"}
    assert ("error", UNDECLARED, "other") in found(tmp_path, files, metadata=["Provides-Extra: cli"])


def test_an_old_release_with_the_init_of_a_namespace_does_not_provide_its_siblings(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1", {"shared/__init__.py": "", "shared/one.py": ""})
    app.release("dep", "2", {"shared/one.py": ""})
    result = app.check("contents", "import shared.one, shared.two")
    assert [(one.severity, *one.symbols) for one in loud(result)] == [("error", "shared.two")]


@pytest.mark.parametrize(("more", "count"), [({}, 1), ({"app.pth": "app/inner"}, 0)])
def test_a_package_in_a_folder_that_a_pth_file_adds(tmp_path, more, count):
    files = {"app/__init__.py": "import lib", "app/inner/lib/__init__.py": "", **more}
    assert found(tmp_path, files) == count * [("error", UNDECLARED, "lib")]


@pytest.mark.parametrize(
    ("requires", "module", "severities"),
    [
        ([], "__init__", ["error"]),
        (["fast; extra == 'more'"], "__init__", ["error"]),
        (["fast"], "__init__", []),
        (["slow"], "__init__", []),
        (["dep"], "__init__", []),
        ([], "part", ["note"]),
    ],
)
def test_one_of_two_alternatives_has_to_be_installed(tmp_path, requires, module, severities):
    app = App(tmp_path)
    for name in ("fast", "slow", "dep"):
        app.release(name, "1", "", requires=["fast"] if name == "dep" else [])
    files = {f"app/{module}.py": "try: import fast\nexcept ImportError: import slow"}
    result = app.check("contents", files, requires=requires, metadata=["Provides-Extra: more"])
    assert [(one.severity, one.rule, *one.symbols) for one in result.findings] == [
        (severity, UNDECLARED, "slow") for severity in severities
    ]


@pytest.mark.parametrize(("code", "expected"), [("import other", ["other"]), ("import _host, other", [])])
def test_a_registered_plugin_is_optional_only_without_its_host(tmp_path, code, expected):
    files = {"app/plugin.py": code, "app-1.0.dist-info/entry_points.txt": "[host11]\nx = app.plugin\n"}
    assert found(tmp_path, files) == [("warning", UNDECLARED, name) for name in expected]
