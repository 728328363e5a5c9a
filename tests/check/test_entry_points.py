"""Entry points and scripts, in the `contents` family."""

import pytest
from check_kit import loud
from contents_kit import COMMANDS, START, UNDECLARED, found
from usage_kit import App

from compat.wheels.subject import Source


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
        ("pytest11", "src.app", [("warning", "contents/entry-point", "src.app")]),
        ("host.plugins", "host.base:Plugin", []),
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


@pytest.mark.parametrize(("name", "count"), [("main", 0), ("renamed", 1)])
def test_an_entry_point_is_followed_through_re_exports(tmp_path, name, count):
    files = {
        "app/__init__.py": "from .cli import main",
        "app/cli.py": f"def {name}(): pass",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:main\n",
    }
    assert found(tmp_path, files) == [("error", "contents/entry-point", "app:main")] * count


@pytest.mark.parametrize(("init", "count"), [("", 1), ("from . import cli", 1), ("from .cli import cli", 0)])
def test_a_command_that_names_a_module(tmp_path, init, count):
    files = {
        "app/__init__.py": init,
        "app/cli.py": "def cli(): pass",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:cli\n",
    }
    assert found(tmp_path, files) == [("error", "contents/entry-point", "app:cli")] * count


@pytest.mark.parametrize(("value", "count"), [("lib:main", 1), ("lib.cli:main", 0)])
def test_a_command_in_a_folder_without_its_init(tmp_path, value, count):
    files = {
        "lib/cli.py": "def main(): pass",
        "app-1.0.dist-info/entry_points.txt": f"[console_scripts]\nx = {value}",
    }
    assert found(tmp_path, files) == count * [("error", "contents/entry-point", value)]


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


def test_the_build_script_of_an_extension_is_no_part_of_the_library(tmp_path):
    assert found(tmp_path, {"app/_core_ffi_build.py": START + "open(HERE / 'core.c')"}) == []


def test_a_script_whose_library_was_left_out(tmp_path):
    files = {"app/__init__.py": None, "app-1.0.data/scripts/run": "#!python\nimport app"}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app")]


def test_an_entry_point_that_may_be_computed_is_unknown(tmp_path):
    files = {
        "app/__init__.py": "import os\nfor n in os.environ: globals()[n] = 1",
        COMMANDS: "[console_scripts]\nx = app:cli",
    }
    result = App(tmp_path).check("contents", files, requires=())
    assert (result.findings, [one.symbol for one in result.unknowns]) == ((), ["app.cli"])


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


def test_a_script_that_hides_its_package(tmp_path):
    assert found(
        tmp_path, {"app-1.0.data/scripts/app.py": "#!python\nimport app.core", "app/core.py": ""}
    ) == [("error", "contents/missing-module", "app")]


@pytest.mark.parametrize(("extra", "count"), [("", 1), ("[more]", 0)])
def test_an_sdist_of_an_extra_excuses_only_a_command_that_names_the_extra(tmp_path, extra, count):
    app = App(tmp_path)
    app.sdist("dep", "1.0", {"dep.egg-info/requires.txt": "other"})
    files = {COMMANDS: f"[console_scripts]\nx = lib.app:main {extra}"}
    result = app.check(
        "contents", files, requires=["dep; extra == 'more'"], metadata=["Provides-Extra: more"]
    )
    assert [one.severity for one in loud(result)] == count * ["error"]


@pytest.mark.parametrize(
    ("code", "fails"),
    [
        ("def _a(): import other\ndef _b(): _a()\ndef main(): _b()", True),
        ("def _a(): import other\ndef main(fast=False):\n if fast: _a()", False),
        ("def _a(): import other\ndef main(_a=int): _a()", False),
        ("def _a():\n import other\n yield\ndef main(): _a()", False),
        ("def _a(): import other\ndef main():\n try: _a()\n except ImportError: pass", False),
        ("def _a():\n import other\n _a()\ndef main(): pass", False),
        ("main = 'app.cli'", True),
        ("main = ['a']", True),
        ("main = None\nmain = lambda: 0", False),
    ],
)
def test_a_command_has_an_error_if_its_call_fails(tmp_path, code, fails):
    app = App(tmp_path)
    files = {"app/cli.py": code, COMMANDS: "[console_scripts]\nx = app.cli:main\n"}
    assert [one.severity for one in loud(app.check("contents", files, requires=()))] == ["error"] * fails
    assert app.works_with(code="from app.cli import main; main()") != fails


@pytest.mark.parametrize(
    "other",
    [
        {"app-1.0.data/scripts/tool": "#!python\nimport app.cli"},
        {COMMANDS: "[console_scripts]\nx = app.cli:main\n"},
    ],
)
def test_a_script_hides_the_package_from_other_commands(tmp_path, other):
    files = {"app/cli.py": "def main(): pass", "app-1.0.data/scripts/app.py": "#!python\npass", **other}
    assert found(tmp_path, files) == [("error", "contents/missing-module", "app")]
