"""Modules and packages that the wheel lacks, in the `contents` family."""

import pytest
from check_kit import loud
from contents_kit import START, found
from usage_kit import App


def test_a_subpackage_that_only_a_function_imports(tmp_path):
    assert found(tmp_path, "def f():\n from app.sub.inner import X") == [
        ("error", "contents/missing-module", "app.sub")
    ]


@pytest.mark.parametrize(("test", "count"), [("os.name == 'java'", 0), ("os.getenv('A')", 1)])
def test_a_module_that_only_another_system_imports_may_lack_its_parts(tmp_path, test, count):
    files = {
        "app/__init__.py": f"import os\nif {test}: import app.other",
        "app/other.py": "import app._native",
    }
    assert len(found(tmp_path, files)) == count


@pytest.mark.parametrize(
    "code",
    [
        "from . import sub",
        "from app import sub",
        "from . import sub\n__all__ = ['sub']",
        "from . import sub as other",
        "import importlib\nimportlib.import_module('.sub', __package__)",
    ],
)
def test_a_subpackage_that_its_own_package_imports(tmp_path, code):
    assert found(tmp_path, code) == [("error", "contents/missing-module", "app.sub")]


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("int('x')", 1),
        ("print('saved copy')", 1),
        ("open(HERE / 'x.txt', mode='w')", 0),
        ("download(HERE)", 0),
    ],
)
def test_only_names_and_modes_suggest_that_code_makes_a_file(tmp_path, code, count):
    assert (
        len(found(tmp_path, f"{START}def f():\n {code}\n return pkgutil.get_data('app', 'x.txt')")) == count
    )


@pytest.mark.parametrize(("folder", "count"), [("testing", 0), ("build/lib/app", 0), ("app/testing", 1)])
def test_a_testing_folder_is_part_of_the_library_only_inside_it(tmp_path, folder, count):
    files = {"app/__init__.py": "", f"{folder}/__init__.py": "import app.gone"}
    assert [one[1] for one in found(tmp_path, files)].count("contents/missing-module") == count


def test_a_stub_does_not_stand_for_its_module(tmp_path):
    files = {"app/__init__.py": "from app._native import f", "app/_native.pyi": "def f(): ..."}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app._native")]


@pytest.mark.parametrize(("init", "severity"), [("", "warning"), ("import app.backend.pypy", "error")])
def test_a_backend_that_is_picked_by_name(tmp_path, init, severity):
    files = {
        "app/__init__.py": init,
        "app/backend/__init__.py": "",
        "app/backend/pypy.py": "import app._cffi",
    }
    assert found(tmp_path, files) == [(severity, "contents/missing-module", "app._cffi")]


def test_a_folder_for_the_codes_own_output_is_not_missed(tmp_path):
    assert found(tmp_path, START + "def f(): return HERE / '.suffix_cache'") == []


def test_a_package_whose_init_was_left_out(tmp_path):
    files = {"app/__init__.py": None, "app/cli.py": "from . import Thing, core", "app/core.py": ""}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.__init__")]


@pytest.mark.parametrize(("code", "count"), [("{}", 1), ("try: {}\nexcept ImportError: pass", 0)])
def test_a_relative_import_above_the_package(tmp_path, code, count):
    expected = [("error", "contents/missing-module", "..util")]
    assert found(tmp_path, code.format("from ..util import x")) == expected * count


def test_a_missing_part_of_a_namespace_is_named(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", {"dep/__init__.py": None, "space/one/__init__.py": ""})
    assert [f.symbols for f in loud(app.check("contents", "import space.one, space.two"))] == [("space.two",)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"app/__init__.py": "from . import _gone as _system"}, "error"),
        ({"app/__init__.py": "from . import a", "app/a.py": "from . import _gone"}, "warning"),
        ({"app/a.py": "from . import _gone"}, None),
    ],
)
def test_a_submodule_of_a_package_that_computes_names(tmp_path, files, expected):
    computing = "\nimport os\nfor name in os.environ: globals()[name] = 1"
    files = {**files, "app/__init__.py": files.get("app/__init__.py", "") + computing}
    assert found(tmp_path, files) == (
        [(expected, "contents/missing-module", "app._gone")] if expected else []
    )


def test_a_handler_that_explains_does_not_excuse_an_own_module(tmp_path):
    code = "try: from . import _gone\nexcept ImportError:\n print('Rebuild it.')\n raise"
    assert found(tmp_path, {"app/a.py": code}) == [("warning", "contents/missing-module", "app._gone")]


@pytest.mark.parametrize(
    ("requires", "severity"), [((), "error"), (("dep",), "warning"), (("dep; extra == 'more'",), "error")]
)
@pytest.mark.parametrize("files", [{}, {"app-stubs/__init__.pyi": ""}, {"app.pyi": ""}, {"app/py.typed": ""}])
def test_a_wheel_that_installs_nothing(tmp_path, requires, severity, files):
    assert found(tmp_path, {"app/__init__.py": None, **files}, requires=requires) == [
        (severity, "contents/missing-package", "app")
    ]


@pytest.mark.parametrize(
    ("init", "requires", "status"),
    [("VALUE = 1", [], 1), ("", [], 0), ("VALUE = 1", ["core"], 0)],
)
def test_a_package_of_the_source_that_the_build_leaves_out(project, init, requires, status):
    project.dependency("core", "1.0", {"demo/__init__.py": "VALUE = 1"})
    project.source(requires=requires)
    (project.root / "demo/__init__.py").unlink()
    project.write({"src/demo/__init__.py": init, "demo/part/__init__.py": ""})
    project.matrix("", subject=".")
    result = project.compat("check", "--only", "contents", "--json", status=status).json
    expected = [("contents/missing-package", ["src/demo/__init__.py"])] if status else []
    assert [(one["rule"], one["sites"]) for one in result["findings"]] == expected


def test_a_private_submodule_beside_a_compiled_star_import(tmp_path):
    files = {"app/__init__.py": "from ._c import *\nfrom . import _gone", "app/_c.so": b"f"}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app._gone")]


def test_a_variable_of_the_environment_is_an_ordinary_condition(tmp_path):
    code = "import os\nif os.environ.get('PYTHON_IMPORT_POLICY', 'c') == 'c':\n from .gone import *"
    assert found(tmp_path, code) == [("warning", "contents/missing-module", "app.gone")]


def test_a_missing_module_in_a_helper_whose_call_is_handled(tmp_path):
    assert found(tmp_path, "def _early():\n import app.gone\ntry: _early()\nexcept ImportError: pass") == []


def test_a_library_under_a_folders_name_is_no_empty_wheel(tmp_path):
    assert found(tmp_path, {"app/__init__.py": None, "src/main.py": ""}) == [
        ("warning", "contents/stray", "src")
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f(wanted):\n if wanted != app.__version__: raise SystemExit\n import app.gone", ["app.gone"]),
        ("try: from dep import x\nexcept ImportError: raise SystemExit\nimport app.gone", ["app.gone"]),
        ("def f():\n if is_ext_available(): import app.gone", []),
        ("if dep.__version__ > '4': pkgutil.get_data(__name__, 'x.txt')", ["app/x.txt"]),
        ("SEARCHED = [HERE / 'pages', HERE / 'pages' / 'old']", ["app/pages"]),
        ("SEARCHED = [HERE / 'pages', HERE / 'other']", []),
        ("__path__ = [HERE / 'pages']", []),
    ],
)
def test_a_test_of_something_else_does_not_excuse_a_missing_file(tmp_path, code, expected):
    app = App(tmp_path)
    app.release("dep", "1", "")
    result = app.check("contents", {"app/part.py": f"{START}import app, dep\n{code}"})
    assert [symbol for one in loud(result) for symbol in one.symbols] == expected


@pytest.mark.parametrize(("start", "severity"), [("", "warning"), ("import app._vendor.lib", "error")])
def test_a_module_that_vendored_code_lacks(tmp_path, start, severity):
    files = {"app/__init__.py": start, "app/_vendor/lib.py": "import app._vendor.gone"}
    assert found(tmp_path, files) == [(severity, "contents/missing-module", "app._vendor.gone")]


@pytest.mark.parametrize(("strings", "count"), [(b"other", 1), (b"_part", 0)])
def test_a_module_that_a_compiled_one_may_register(tmp_path, strings, count):
    files = {
        "app/__init__.py": "from ._c import *\nfrom ._part import X",
        "app/_c.so": b"PyInit__c\0" + strings,
    }
    assert found(tmp_path, files) == count * [("error", "contents/missing-module", "app._part")]


@pytest.mark.parametrize(
    ("code", "symbol"),
    [
        ("import other", "other"),
        ("import app.gone", "app.gone"),
        ("open(HERE / 'x.txt')", "app/x.txt"),
    ],
)
@pytest.mark.parametrize(
    "around",
    [
        "try: import low\nexcept ImportError: raise ImportError('get it')\n{}",
        "try:\n import low\n {}\nexcept ImportError: raise SystemExit",
    ],
)
def test_an_import_that_has_to_succeed_guards_nothing(tmp_path, around, code, symbol):
    app = App(tmp_path)
    app.release("dep", "1", {"low.py": ""})
    result = app.check("contents", START + around.format(code))
    assert [(one.severity, *one.symbols) for one in loud(result)] == [("error", symbol)]


def test_a_guard_among_modules_that_import_one_another_guards_none_of_them(tmp_path):
    files = {
        "app/a.py": "import app.b, app.gone",
        "app/b.py": "import app.a, app.c",
        "app/c.py": "import app.a\ntry: import app.b\nexcept ImportError: pass",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.gone")]


def test_a_library_whose_top_module_imports_nothing(tmp_path):
    files = {
        "app/a.py": "import app.sub, app.gone",
        "app/sub/__init__.py": "",
        "app/sub/tool.py": "import app.a",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.gone")]


@pytest.mark.parametrize(
    ("code", "brought", "severities"),
    [
        ("import app.gone", "x", ["error"]),
        ("def f(): import app.gone", "x", ["warning"]),
        ("import app.gone", "gone", []),
    ],
)
def test_a_package_that_extends_its_path(tmp_path, code, brought, severities):
    app = App(tmp_path)
    app.release("dep", "1", {f"app/{brought}/__init__.py": ""})
    start = "import pkgutil\n__path__ = pkgutil.extend_path(__path__, __name__)\n"
    assert [one.severity for one in loud(app.check("contents", start + code))] == severities


@pytest.mark.parametrize(
    ("fallback", "expected"),
    [
        ("from rules import X", [("error", "contents/missing-module", "app.rules")]),
        ("from .other import X", [("error", "contents/missing-module", "app.other")]),
        ("from json import loads as X", []),
        ("X = None", []),
    ],
)
def test_the_fallback_for_a_missing_module_has_to_work(tmp_path, fallback, expected):
    app = App(tmp_path)
    code = f"try: from .rules import X\nexcept ImportError: {fallback}"
    findings = loud(app.check("contents", code, requires=()))
    assert [(one.severity, one.rule, *one.symbols) for one in findings] == expected
    assert app.works_with(code="import app") == (not expected)


def test_the_fallback_for_a_module_that_is_there_is_not_reached(tmp_path):
    code = "try: from .rules import X\nexcept ImportError: from rules import X"
    assert found(tmp_path, {"app/__init__.py": code, "app/rules.py": "X = 1"}) == []


def test_a_bare_folder_with_the_projects_name(tmp_path):
    files = {"app/__init__.py": None, "app/a.py": "import app._gone", "app/b.py": "import other"}
    assert sorted(found(tmp_path, files)) == [
        ("warning", "contents/missing-module", "app._gone"),
        ("warning", "contents/undeclared-import", "other"),
    ]


@pytest.mark.parametrize(
    ("rest", "count"),
    [
        ("def other(): return 'gone'", 1),
        ("_alias('gone')", 0),
        ("def start(): _alias('gone')\nstart()", 0),
    ],
)
def test_a_string_stands_for_a_module_only_where_it_may_be_registered(tmp_path, rest, count):
    app = App(tmp_path)
    aliases = f"import sys\ndef _alias(name): sys.modules['app.' + name] = sys\n{rest}"
    files = {"app/__init__.py": "import app.aliases\nimport app.gone", "app/aliases.py": aliases}
    assert len(loud(app.check("contents", files, requires=()))) == count
    assert app.works_with(code="import app") == (not count)


def test_a_stub_does_not_stand_for_an_init(tmp_path):
    files = {"app/__init__.py": "from .sub import X", "app/sub/__init__.pyi": "X: int", "app/sub/a.py": ""}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.sub.__init__")]
