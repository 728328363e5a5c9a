"""Entry points, data files and extras, in the `contents` family."""

import pytest
from check_kit import loud
from usage_kit import App

from compat.wheels.subject import Source

START = "import os, pkgutil\nfrom importlib import resources\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"


def found(tmp_path, files, **more):
    more.setdefault("requires", ())
    return [(f.severity, f.rule, *f.symbols) for f in loud(App(tmp_path).check("contents", files, **more))]


@pytest.mark.parametrize(
    ("group", "value", "expected"),
    [
        ("console_scripts", "app:main [cli]", []),
        ("console_scripts", "app.my-tool:main", [("error", "contents/entry-point", "app.my-tool:main")]),
        ("gui_scripts", "app", [("error", "contents/entry-point", "app")]),
        ("console_scripts", "app:mian", [("error", "contents/entry-point", "app:mian")]),
        ("console_scripts", "app.gone:main", [("error", "contents/missing-module", "app.gone")]),
        ("console_scripts", "gone.cli:main", [("error", "contents/entry-point", "gone.cli:main")]),
        ("console_scripts", "json.tool:main", []),
        ("console_scripts", "app:Tool.run", []),
        ("console_scripts", "app:Tool.rnu", [("error", "contents/entry-point", "app:Tool.rnu")]),
        ("pytest11", "app", []),
        ("console-scripts", "app:main", [("warning", "contents/entry-point", "app:main")]),
        ("pytest11", "app.gone", [("warning", "contents/entry-point", "app.gone")]),
    ],
)
def test_entry_points(tmp_path, group, value, expected):
    files = {
        "app/__init__.py": "def main(): pass\nclass Tool:\n def run(): pass",
        "app-1.0.dist-info/entry_points.txt": f"[{group}]\nx = {value}\n",
    }
    assert found(tmp_path, files) == expected


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("(HERE / 'data' / 'x.txt').read_text()", "error"),
        ("open(os.path.join(os.path.dirname(os.path.abspath(__file__)), 'data', 'x.txt'))", "error"),
        ("pkgutil.get_data(__name__, 'data/x.txt')", "error"),
        ("from pkgutil import get_data as read\nread('app.data', 'x.txt')", "error"),
        ("import importlib.resources as r\nr.read_text('app', 'data/x.txt')", "error"),
        ("import app\nresources.files(app).joinpath('data/x.txt').read_text()", "error"),
        ("open(f'{HERE}/data/x.txt')", "error"),
        (
            "import sys\nif hasattr(sys, 'frozen'): D = sys.executable\nelse: D = HERE\nopen(D / 'data/x.txt')",
            "error",
        ),
        ("def _retrieve(): return open(HERE / 'data/x.txt')\ndef f(): _retrieve()", "error"),
        ("def download(get): get(HERE / 'data/x.txt')", None),
        (
            "class Writer:\n def __init__(self): dict(a=HERE / 'data/x.txt')\n"
            "class Own(Writer):\n def __init__(self): Writer.__init__(self)",
            "warning",
        ),
        (
            "class B:\n p: str\n def __init__(self): self.p = HERE / 'data/x.txt'\n"
            "if True:\n class C(B):\n  def f(self): open(self.p)",
            "error",
        ),
        ("P = HERE / 'data/x.txt'\ndef f(p=None): open(p or P)", "warning"),
        ("this_dir = HERE\nopen(this_dir / 'data/x.txt')", "error"),
        ("def f():\n __copyright__ = 1\n open(HERE / 'data/x.txt')", "error"),
        ("def f():\n if os.access(HERE / 'data/x.txt', os.R_OK): open(HERE / 'data/x.txt')", None),
        ("class B:\n P = None\n def f(self): open(self.P)\nclass C(B):\n P = HERE / 'data/x.txt'", "error"),
        ("class B:\n P = HERE / 'data/x.txt'\nclass C(B):\n def f(self): open(self.P)", "error"),
        ("def f(name=HERE / 'data/x.txt'): open(name)", "warning"),
        ("OPTIONS = {'default': HERE / 'data/x.txt'}", "warning"),
        ("open('%s/data/x.txt' % HERE)", "error"),
        ("open('{}/data/x.txt'.format(HERE))", "error"),
        ("open(os.sep.join([str(HERE), 'data', 'x.txt']))", "error"),
        ("import shutil\ndef f(): shutil.copy(HERE / 'data/x.txt', 'mine.txt')", "error"),
        ("import shutil\ndef f(a): shutil.copy(a, HERE / 'data/x.txt')", None),
        ("pkgutil.get_data(resource='data/x.txt', package='app')", "error"),
        ("open(os.path.join(HERE, os.pardir, 'app', 'data/x.txt'))", "error"),
        ("D = str(HERE) + os.sep + 'data/'\nopen(D + 'x.txt')", "error"),
        ("here, _ = os.path.split(__file__)\nopen(os.path.join(here, 'data/x.txt'))", "error"),
        ("from os.path import join as j\nopen(j(HERE, 'data/x.txt'))", "error"),
        ("NAME = 'data/x.txt'\npkgutil.get_data(__name__, NAME)", "error"),
        ("import copy\ndef f(d): open(HERE / 'data/x.txt'), {}.copy(), copy.deepcopy(1)", "error"),
        ("open(os.path.join(os.path.split(__file__)[0], 'data', 'x.txt'))", "error"),
        ("open(HERE.parent / 'app' / 'data/x.txt')", "error"),
        ("open((HERE / 'data/x.py').with_suffix('.txt'))", "error"),
        ("class C:\n D = HERE / 'data'\n def f(self): open(self.D / 'x.txt')", "error"),
        (
            "class C:\n def __init__(self): self.d = HERE / 'data'\n def f(self): open(self.d / 'x.txt')",
            "error",
        ),
        (
            "class C:\n d = HERE\n def __init__(self, d): self.d = d\n def f(self): open(self.d / 'data/x.txt')",
            None,
        ),
        ("def f(): return resources.files('app').joinpath('data/x.txt').read_bytes()", "error"),
        ("def f(): return Path(__file__).parents[0] / 'data/x.txt'", "warning"),
        ("def f(x):\n if x: open(HERE / 'data/x.txt')", "warning"),
        ("try: open(HERE / 'data/x.txt')\nexcept OSError: pass", None),
        ("try: open(HERE / 'data/x.txt')\nexcept IOError: pass", None),
        ("X = HERE / 'data/x.txt'\ndef f(): open(X)\ndef g(): X.write_text('')", None),
        ("def f():\n x = HERE / 'data/x.txt'\n if x.exists(): open(x)", None),
        ("def f(db):\n os.makedirs(db)\n (HERE / 'data/x.txt').read_text()", "warning"),
        ("def f():\n download_all()\n (HERE / 'data/x.txt').read_text()", None),
        ("def f():\n os.makedirs(HERE / 'data')\n (HERE / 'data/x.txt').read_text()", None),
        ("def f(): open(HERE / '..' / 'README.md')", None),
        ("UNUSED = HERE / 'data/x.txt'", None),
    ],
)
def test_data_files(tmp_path, code, severity):
    assert found(tmp_path, START + code) == (
        [(severity, "contents/missing-data", "app/data/x.txt")] if severity else []
    )
    (tmp_path / "whole").mkdir()
    assert found(tmp_path / "whole", {"app/__init__.py": START + code, "app/data/x.txt": ""}) == []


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
    "path", ["resources.files('app').joinpath('data', n)", "os.path.join(HERE, 'data', n)"]
)
def test_the_folder_of_a_computed_name(tmp_path, path):
    code = f"{START}def f(n): return open({path})"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/data")]


def test_resources_of_a_plain_module_lie_beside_it(tmp_path):
    code = START + "pkgutil.get_data('app.core', 'x.txt')"
    assert found(tmp_path, {"app/__init__.py": code, "app/core.py": "", "app/x.txt": ""}) == []


@pytest.mark.parametrize(("name", "count"), [("main", 0), ("renamed", 1)])
def test_an_entry_point_is_followed_through_re_exports(tmp_path, name, count):
    files = {
        "app/__init__.py": "from .cli import main",
        "app/cli.py": f"def {name}(): pass",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:main\n",
    }
    assert found(tmp_path, files) == [("error", "contents/entry-point", "app:main")] * count


def test_an_sdist_does_not_excuse_pkg_resources(tmp_path):
    app = App(tmp_path)
    (tmp_path / "wheels/old-1.0.tar.gz").write_bytes(b"")
    result = app.check("contents", "import pkg_resources, other", requires=["old"])
    assert [(f.severity, *f.symbols) for f in loud(result)] == [
        ("error", "pkg_resources"),
        ("warning", "other"),
    ]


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


def test_the_anchor_of_a_resource_is_imported(tmp_path):
    code = f"{START}def use():\n return resources.files('app.fonts').joinpath('a').exists()"
    assert found(tmp_path, code) == [("error", "contents/missing-module", "app.fonts")]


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


@pytest.mark.parametrize(("init", "count"), [("", 1), ("from . import cli", 1), ("from .cli import cli", 0)])
def test_a_command_that_names_a_module(tmp_path, init, count):
    files = {
        "app/__init__.py": init,
        "app/cli.py": "def cli(): pass",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:cli\n",
    }
    assert found(tmp_path, files) == [("error", "contents/entry-point", "app:cli")] * count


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


def test_a_test_of_a_folders_entries_does_not_excuse_the_folder(tmp_path):
    code = START + "def f():\n for one in (HERE / 'data').iterdir():\n  if one.is_file(): yield one"
    assert found(tmp_path, code) == [("error", "contents/missing-data", "app/data")]


def test_a_folder_for_the_codes_own_output_is_not_missed(tmp_path):
    assert found(tmp_path, START + "def f(): return HERE / '.suffix_cache'") == []


@pytest.mark.parametrize(
    "code",
    [
        "from .paths import DATA_DIR\nopen(DATA_DIR / 'x.txt')",
        "from . import paths\nopen(paths.ROOT / 'data' / 'x.txt')",
        "from .other import FILE_PATH\nopen(FILE_PATH)",
        "from .other import ROOT\nopen(ROOT / 'data/x.txt')",
    ],
)
def test_a_path_that_starts_in_another_module(tmp_path, code):
    files = {
        "app/__init__.py": code,
        "app/paths.py": START + "ROOT = HERE\nDATA_DIR = ROOT / 'data'",
        "app/other.py": "from .paths import ROOT\nFILE_PATH = ROOT / 'data/x.txt'",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-data", "app/data/x.txt")]


def test_a_package_whose_init_was_left_out(tmp_path):
    files = {"app/__init__.py": None, "app/cli.py": "from . import Thing, core", "app/core.py": ""}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.__init__")]


def test_a_file_of_the_repositorys_root_that_is_read_on_import(tmp_path):
    code = START + "(HERE.parent / 'VERSION').read_text()"
    assert found(tmp_path, code) == [("error", "contents/missing-data", "VERSION")]


@pytest.mark.parametrize(("code", "count"), [("{}", 1), ("try: {}\nexcept ImportError: pass", 0)])
def test_a_relative_import_above_the_package(tmp_path, code, count):
    expected = [("error", "contents/missing-module", "..util")]
    assert found(tmp_path, code.format("from ..util import x")) == expected * count


def test_a_missing_part_of_a_namespace_is_named(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", {"dep/__init__.py": None, "space/one/__init__.py": ""})
    assert [f.symbols for f in loud(app.check("contents", "import space.one, space.two"))] == [("space.two",)]


def test_a_resource_that_is_entered_as_a_path(tmp_path):
    code = f"{START}with resources.path('app', 'x.txt') as path: run(path)"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/x.txt")]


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


@pytest.mark.parametrize(("requires", "severity"), [((), "error"), (("dep",), "warning")])
@pytest.mark.parametrize("files", [{}, {"app-stubs/__init__.pyi": ""}, {"app.pyi": ""}, {"app/py.typed": ""}])
def test_a_wheel_that_installs_nothing(tmp_path, requires, severity, files):
    assert found(tmp_path, {"app/__init__.py": None, **files}, requires=requires) == [
        (severity, "contents/missing-package", "app")
    ]


@pytest.mark.parametrize("file", ["other-stubs/__init__.pyi", "app/font.ttf"])
def test_a_wheel_of_data_or_of_another_projects_stubs(tmp_path, file):
    assert found(tmp_path, {"app/__init__.py": None, file: ""}) == []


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


@pytest.mark.parametrize(
    "name", ["'data/' + n + '.json'", "f'data/{n}'", "'data/%s' % n", "'data/{0}'.format(n)"]
)
def test_the_folder_of_a_computed_resource(tmp_path, name):
    code = f"{START}def f(n): pkgutil.get_data('app', {name})"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/data")]


def test_a_private_submodule_beside_a_compiled_star_import(tmp_path):
    files = {"app/__init__.py": "from ._c import *\nfrom . import _gone", "app/_c.so": b"f"}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app._gone")]


def test_a_variable_of_the_environment_is_an_ordinary_condition(tmp_path):
    code = "import os\nif os.environ.get('PYTHON_IMPORT_POLICY', 'c') == 'c':\n from .gone import *"
    assert found(tmp_path, code) == [("warning", "contents/missing-module", "app.gone")]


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


@pytest.mark.parametrize(("value", "count"), [("lib:main", 1), ("lib.cli:main", 0)])
def test_a_command_in_a_folder_without_its_init(tmp_path, value, count):
    files = {
        "lib/cli.py": "def main(): pass",
        "app-1.0.dist-info/entry_points.txt": f"[console_scripts]\nx = {value}",
    }
    assert found(tmp_path, files) == count * [("error", "contents/entry-point", value)]


@pytest.mark.parametrize(("handler", "count"), [("return None", 0), ("raise KeyError(n)", 1)])
def test_a_folder_whose_files_may_be_missing(tmp_path, handler, count):
    code = f"def f(n):\n p = HERE.joinpath('data', n)\n try: return p.read_text()\n except FileNotFoundError: {handler}"
    assert len(found(tmp_path, START + code)) == count


@pytest.mark.parametrize(
    ("script", "count"),
    [
        ("#!python\nfrom app.gone.cli import main", 1),
        ("#!python\nimport app, os.path", 0),
        ("#!python\ntry: import app.gone\nexcept ImportError: pass", 0),
        ("#!/bin/sh\nimport app.gone", 0),
    ],
)
def test_the_modules_of_a_script_that_is_installed_as_it_is(tmp_path, script, count):
    files = {"app-1.0.data/scripts/run": script}
    assert found(tmp_path, files) == count * [("error", "contents/missing-module", "app.gone")]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import other", [("error", "contents/undeclared-import", "other")]),
        ("import beside", []),
        (
            "def main():\n import other\nif __name__ == '__main__': main()",
            [("error", "contents/undeclared-import", "other")],
        ),
        ("if __name__ == '__main__':\n import app.gone", [("error", "contents/missing-module", "app.gone")]),
        ("import sys\nWIN = sys.version_info < (3,)\nif WIN: import app.gone", []),
        (START + "(HERE / 'VERSION').read_text()", []),
    ],
)
def test_a_script_is_read_like_a_module(tmp_path, code, expected):
    files = {"app-1.0.data/scripts/test.py": f"#!python\n{code}", "app-1.0.data/scripts/beside.py": ""}
    assert found(tmp_path, files) == expected


def test_a_missing_module_in_a_helper_whose_call_is_handled(tmp_path):
    assert found(tmp_path, "def _early():\n import app.gone\ntry: _early()\nexcept ImportError: pass") == []


def test_the_data_of_a_module_that_is_named_for_a_system(tmp_path):
    assert found(tmp_path, {"app/_windows_lib.py": START + "print(dict(a=HERE / 'x.dll'))"}) == []


def test_a_library_under_a_folders_name_is_no_empty_wheel(tmp_path):
    assert found(tmp_path, {"app/__init__.py": None, "src/main.py": ""}) == [
        ("warning", "contents/stray", "src")
    ]


@pytest.mark.parametrize(
    ("member", "count"), [("app-1.0.data/scripts/app.py", 0), ("app-1.0.data/scripts/x", 1)]
)
def test_a_module_of_the_source_that_is_installed_as_a_script(tmp_path, member, count):
    (tmp_path / "app.py").write_text("print(1)")
    source = Source(folder=tmp_path, content="", is_user_folder=False)
    result = App(tmp_path).check(
        "contents", {"app/__init__.py": None, member: ""}, requires=(), source=source
    )
    assert [one.rule for one in loud(result)] == count * ["contents/missing-package"]


UNDECLARED = "contents/undeclared-import"
COMMANDS = "app-1.0.dist-info/entry_points.txt"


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


@pytest.mark.parametrize(
    ("code", "is_error"),
    [
        ("def main(argv): pass", True),
        ("class main:\n def __init__(self, argv): pass", True),
        ("def main(argv=None, *rest): pass", False),
        ("def command(f): return lambda: f([])\n@command\ndef main(argv): pass", False),
        ("def main(argv): pass\nmain = __import__('functools').partial(main, [])", False),
        ("import functools\ndef run(argv): pass\nmain = functools.partial(run, [])", False),
    ],
)
def test_a_command_whose_function_requires_arguments(tmp_path, code, is_error):
    app = App(tmp_path)
    files = {"app/__init__.py": code, COMMANDS: "[console_scripts]\nx = app:main"}
    assert bool(loud(app.check("contents", files, requires=()))) is is_error
    assert app.works_with(code="import app; app.main()") is not is_error


def test_a_command_that_is_listed_twice(tmp_path):
    files = {"app/__init__.py": "def main(): pass", COMMANDS: "[console_scripts]\nx = app:main\nx = app:main"}
    assert found(tmp_path, files) == [("error", "contents/entry-point", "app:main")]


@pytest.mark.parametrize(
    ("helper", "call", "severity"),
    [
        ("def get(name): return (HERE / name).read_text()", "get('x.txt')", "error"),
        ("def get(mode, name): return pkgutil.get_data('app', name)", "get(1, name='x.txt')", "error"),
        ("def get(name): return os.path.join(HERE, name)", "open(get('x.txt'))", "error"),
        ("def get(name): return os.path.join(HERE, name)", "WHERE = get('x.txt')", "warning"),
        ("def get(name): return resources.files('app').joinpath(name).open()", "get('x.txt')", "error"),
        ("def get(name): return (HERE / name).read_text()", "get('there.txt')", None),
        ("def get(name): return (HERE / name).read_text()", "try: get('x.txt')\nexcept OSError: pass", None),
        ("def get(name): return HERE / name", "if get('x.txt').exists(): open(get('x.txt'))", None),
        ("def get(name): return HERE / name", "open(get('x.txt'), 'w')", None),
        ("def get(name):\n name = 'there.txt'\n return open(HERE / name)", "get('x.txt')", None),
    ],
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_file_name_that_is_passed_to_a_helper(tmp_path, helper, call, severity, is_apart):
    files = {"app/there.txt": "", "app/use.py": f"{START}{helper}\n{call}"}
    if is_apart:
        files |= {
            "app/util.py": START + helper,
            "app/__init__.py": "from .util import get",
            "app/use.py": f"from app import get\n{call}",
        }
    assert found(tmp_path, files) == ([(severity, "contents/missing-data", "app/x.txt")] if severity else [])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "class A:\n def get(self, n): open(HERE / f'{n}.txt')\n def use(self): self.get('x')",
            ["app/x.txt"],
        ),
        ("def get(n):\n name = f'words/{n.lower()}.gz'\n pkgutil.get_data('app', name)", ["app/words"]),
        ("SEARCHED = [Path.home(), HERE / 'pages', HERE / 'pages' / 'old']", ["app/pages"]),
        ("SEARCHED = [Path.home(), HERE / 'pages']", []),
        ("def get(n): run(os.path.join(HERE, f'words{n[0]}.txt'))", ["app/words"]),
        (
            "try: import zlib\nexcept ImportError: zlib = None\nif zlib is not None: open(HERE / 'x.gz')",
            ["app/x.gz"],
        ),
        ("def get(name='x.txt'): open(HERE / name)", ["app/x.txt"]),
        (
            "def get(n):\n try: pkgutil.get_data('app', os.path.join('w', n))\n except OSError: raise KeyError(n)",
            ["app/w"],
        ),
        ("def where(): return os.path.join(HERE, '.suffix_cache/')", []),
    ],
)
def test_paths_with_computed_parts(tmp_path, code, expected):
    assert [one[2] for one in found(tmp_path, START + code)] == expected


@pytest.mark.parametrize(
    "value", ["app:cli", "app:part", "__main__:main", "app.cli:later", "app.cli:plain.run"]
)
def test_a_command_that_cannot_run(tmp_path, value):
    files = {
        "app/__init__.py": "from app import cli\nfrom . import part",
        "app/cli.py": "async def later(): pass\ndef plain(): pass",
        "app/part.py": "import app",
        COMMANDS: f"[console_scripts]\nx = {value}",
    }
    assert found(tmp_path, files) == [("error", "contents/entry-point", value)]


def test_a_script_that_keeps_its_first_line(tmp_path):
    files = {"app-1.0.data/scripts/run": "#!/usr/bin/env python3\nimport other"}
    assert found(tmp_path, files) == [("error", UNDECLARED, "other")]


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


def test_the_build_script_of_an_extension_is_no_part_of_the_library(tmp_path):
    assert found(tmp_path, {"app/_core_ffi_build.py": START + "open(HERE / 'core.c')"}) == []


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        (
            "import json\ndef load(): open(HERE / 'x.txt')\ndef other():\n if os.path.exists('a'): json.load(1)",
            "error",
        ),
        (
            "def join(n): return HERE / n\nopen(join('x.txt'))\ndef save(): open('a', 'w').write(','.join('ab'))",
            "error",
        ),
        ("def at(n): return HERE / n\ndef main(a):\n os.path.exists(a)\n open(at('x.txt'))", "warning"),
        ("def main(args):\n for one in args.files: os.path.isfile(one)\n run(HERE / 'x.txt')", "warning"),
        (
            "def main():\n given = parser.parse_args()\n os.makedirs(given.out)\n open(HERE / 'x.txt')",
            "warning",
        ),
        ("def main(args):\n for one in [HERE / 'x.txt']: os.path.isfile(one)\n open(HERE / 'x.txt')", None),
    ],
)
def test_code_that_handles_other_files_hides_nothing(tmp_path, code, severity):
    assert found(tmp_path, START + code) == (
        [(severity, "contents/missing-data", "app/x.txt")] if severity else []
    )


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


def test_a_script_whose_library_was_left_out(tmp_path):
    files = {"app/__init__.py": None, "app-1.0.data/scripts/run": "#!python\nimport app"}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app")]


@pytest.mark.parametrize(("strings", "count"), [(b"other", 1), (b"_part", 0)])
def test_a_module_that_a_compiled_one_may_register(tmp_path, strings, count):
    files = {
        "app/__init__.py": "from ._c import *\nfrom ._part import X",
        "app/_c.so": b"PyInit__c\0" + strings,
    }
    assert found(tmp_path, files) == count * [("error", "contents/missing-module", "app._part")]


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


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("(__package__)", ["app/templates"]),
        ("('app', package_path='pages')", ["app/pages"]),
        ("('app', x)", []),
    ],
)
def test_the_folder_of_a_template_loader(tmp_path, call, expected):
    app = App(tmp_path)
    app.release("jinja2", "3", "")
    result = app.check("contents", f"import jinja2\njinja2.PackageLoader{call}", requires=["jinja2"])
    assert [symbol for one in loud(result) for symbol in one.symbols] == expected


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("open(HERE / 'x.txt')", "warning"),
        ("def use(): open(HERE / 'x.txt')", "note"),
        ("from app.other import fetch\nfetch()\nopen(HERE / 'x.txt')", "note"),
    ],
)
def test_a_read_of_a_file_that_other_code_tests_for(tmp_path, code, severity):
    files = {
        "app/other.py": START + "def fetch():\n if not os.path.exists(HERE / 'x.txt'): run(HERE / 'x.txt')",
        "app/part.py": START + code,
    }
    assert [one.severity for one in App(tmp_path).check("contents", files, requires=()).findings] == [
        severity
    ]


def test_a_path_that_a_lambda_builds(tmp_path):
    code = "full = lambda name: os.path.join(HERE, name)\nopen(full('x.txt'))"
    assert found(tmp_path, START + code) == [("error", "contents/missing-data", "app/x.txt")]


def test_an_entry_point_that_may_be_computed_is_unknown(tmp_path):
    files = {
        "app/__init__.py": "import os\nfor n in os.environ: globals()[n] = 1",
        COMMANDS: "[console_scripts]\nx = app:cli",
    }
    result = App(tmp_path).check("contents", files, requires=())
    assert (result.findings, [one.symbol for one in result.unknowns]) == ((), ["app.cli"])


def test_what_the_whole_package_needs_is_not_an_extras_to_bring(tmp_path):
    files = {"app/__init__.py": "import other", "app/chart.py": "import other"}
    assert {one[1] for one in found(tmp_path, files, metadata=["Provides-Extra: chart"])} == {UNDECLARED}


@pytest.mark.parametrize(
    "script",
    [
        "try:\n from app.core import run\n run()\nexcept Exception: sys.exit(1)",
        "try: from dep import Gone\nexcept ImportError: sys.exit('need dep')",
    ],
)
def test_a_command_that_gives_up_is_not_guarded(tmp_path, script):
    app = App(tmp_path)
    app.release("dep", "1", "")
    files = {"app-1.0.data/scripts/run": f"#!python\nimport sys\n{script}"}
    files |= {"app/core.py": "import dep\ndef run(): dep.Gone"} if "core" in script else {}
    assert [(one.severity, *one.symbols) for one in loud(app.check("import,api", files))] == [
        ("error", "dep.Gone")
    ]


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


@pytest.mark.parametrize("init", ["", "from app import conf"])
def test_an_anchor_that_is_imported_with_from(tmp_path, init):
    code = "from app import conf\n(resources.files(conf) / 'x.json').read_text()"
    files = {"app/__init__.py": init, "app/conf/__init__.py": "", "app/use.py": START + code}
    assert found(tmp_path, files) == [("error", "contents/missing-data", "app/conf/x.json")]


def test_a_script_that_hides_its_package(tmp_path):
    assert found(
        tmp_path, {"app-1.0.data/scripts/app.py": "#!python\nimport app.core", "app/core.py": ""}
    ) == [("error", "contents/missing-module", "app")]


@pytest.mark.parametrize(
    "code",
    [
        "with resources.as_file(resources.files('app') / 'x.txt') as p: p.read_text()",
        "with resources.path('app', 'x.txt') as p: open(p)",
        "open(os.path.join(__path__[0], 'x.txt'))",
    ],
)
def test_more_ways_to_read_a_resource(tmp_path, code):
    assert found(tmp_path, START + code) == [("error", "contents/missing-data", "app/x.txt")]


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


def test_a_guard_among_modules_that_import_one_another_guards_none_of_them(tmp_path):
    files = {
        "app/a.py": "import app.b, app.gone",
        "app/b.py": "import app.a, app.c",
        "app/c.py": "import app.a\ntry: import app.b\nexcept ImportError: pass",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.gone")]


def test_a_command_in_a_module_with_the_name_of_an_empty_extra(tmp_path):
    files = {"app/cli.py": "import other\ndef main(): pass", COMMANDS: "[console_scripts]\nx = app.cli:main"}
    assert ("error", UNDECLARED, "other") in found(tmp_path, files, metadata=["Provides-Extra: cli"])


def test_a_library_whose_top_module_imports_nothing(tmp_path):
    files = {
        "app/a.py": "import app.sub, app.gone",
        "app/sub/__init__.py": "",
        "app/sub/tool.py": "import app.a",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app.gone")]
