"""The `import`, `python` and `contents` families, and `compat lookup`, on real wheels."""

import sys
from importlib import metadata
from textwrap import dedent

import pytest
from packaging_kit import make_wheel

from compat.analysis.stdlib import table
from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.config.load import load_config
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.files import File
from compat.model.targets import Platform, Python
from compat.wheels.subject import Subject

RELEASES = {"1.0": "Old = Hole = 1", "2.0": "Old = New = 1", "3.0": "New = Hole = 1"}


@pytest.fixture
def check(tmp_path):
    """Checks `app`, whose files are given or else are one `__init__.py`, against a folder that holds `dep`."""
    folder = tmp_path / "wheels"
    for version, text in RELEASES.items():
        make_wheel(folder, "dep", version, {"dep/__init__.py": f"__version__ = '{version}'\n{text}"})

    def run(
        family, files, *, requires=("dep",), pythons="3.11", systems="linux", config=None, deps=(), **more
    ):
        files = {"app/__init__.py": files} if isinstance(files, str) else {"app/__init__.py": "", **files}
        files = {name: dedent(text) if isinstance(text, str) else text for name, text in files.items()}
        file = File.from_path(make_wheel(tmp_path / "dist", "app", "1.0", files, requires=requires, **more))
        options = CheckOptions(
            families=(family,),
            pythons=tuple(map(Python.parse, pythons.split())),
            platforms=tuple(map(Platform.parse, systems.split())),
            deps=deps,
        )
        index = Index(IndexSettings(no_index=True, find_links=(folder.as_uri(),)))
        subject = Subject(spec="app", name="app", version=file.version, files=(file,))
        return run_check(index, subject, [file], config=config, options=options)

    run.folder = folder
    return run


def loud(result, *fields):
    """Severity and the fields, each as one string, of the errors and warnings."""
    assert not result.failed_reads
    found = [f for f in result.findings if f.severity != "note"]
    return sorted((f.severity, *(" ".join(getattr(f, field)) for field in fields)) for f in found)


def test_findings_are_grouped_by_the_releases_that_fail(check):
    result = check(
        "import", "import dep\nfrom dep import Hole\nX = dep.Old\ndef f():\n    from dep import New"
    )
    assert loud(result, "symbols", "releases", "sites") == [
        ("error", "dep.Hole", "2.0", "app/__init__.py:2"),
        ("error", "dep.New", "1.0", "app/__init__.py:5"),
        ("error", "dep.Old", "3.0", "app/__init__.py:3"),
    ]
    assert {f.fix.split(",")[0] for f in result.findings} == {
        f"Require dep{s}" for s in ("!=2.0", ">=2.0", "<3.0")
    }
    assert (result.names, result.unknowns) == (4, ())


PRELUDE = "import contextlib, importlib.metadata, operator, sys, typing\nimport dep\nfrom .util import *\n"
UTIL = """
    import dep
    from packaging.version import parse
    VERSION = tuple(int(part) for part in dep.__version__.split("+")[0].split(".")[:2])
    def at_least(text):
        return parse(dep.__version__) >= parse(text)
    try:
        from dep import New as _New
        HAS_NEW = True
    except ImportError:
        HAS_NEW = False
"""


@pytest.mark.parametrize(
    "test",
    [
        "VERSION >= (%d, 0)",
        "at_least('%d.0')",
        "parse(importlib.metadata.version('dep')).major >= %d",
        "int(dep.__version__.split('.')[0]) >= %d",
        "parse_version(dep.__version__) >= parse_version('%d.0')",
        "StrictVersion(dep.__version__) >= StrictVersion('%d.0')",
        "not dep.__version__ < '%d'",
        "RequirementCache('dep>=%d.0')",
        "is_dep_version('>=', '%d.0')",
        "compare_version('dep', operator.ge, '%d.0')",
        "is_dep_greater_or_equal('%d.0')",
    ],
)
def test_version_tests_are_evaluated_for_each_release(check, test):
    text = f"{PRELUDE}if {test % 2}:\n    from dep import New\n    from dep import Hole"
    result = check("import", {"app/__init__.py": text, "app/util.py": UTIL})
    assert [(f.severity, f.symbols, f.releases) for f in result.findings] == [
        ("error", ("dep.Hole",), ("2.0",))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "try:\n    from dep import New\nexcept ImportError:\n    from dep import Old",
        "try:\n    X = dep.New\nexcept AttributeError:\n    pass",
        "with contextlib.suppress(ImportError):\n    from dep import New",
        "if typing.TYPE_CHECKING:\n    from dep import New",
        "if hasattr(dep, 'New'):\n    from dep import New",
        "X = dep.New if HAS_NEW else dep.Old",
        "if sys.version_info < (3, 9) or sys.platform == 'win32':\n    from dep import New",
        "if supports_new_api():\n    from dep import New",
        "def f():\n    if not HAS_NEW:\n        return\n    from dep import New",
        "def f():\n    return dep.New",
        "def f():\n    try:\n        from dep import New\n    except ImportError:\n        raise OSError",
        "def _f():\n    from dep import New\ndef g():\n    if HAS_NEW:\n        _f()",
        "@implement_for('dep', '2.0')\ndef f():\n    from dep import New",
        "if HAS_NEW:\n    from . import _new",
    ],
)
def test_guarded_imports_pass(check, text):
    files = {
        "app/__init__.py": PRELUDE + text,
        "app/util.py": UTIL,
        "app/tests/test_x.py": "from dep import New",
    }
    assert (
        loud(check("import", files | {"app/_new.py": "from dep import New" if text.endswith("_new") else ""}))
        == []
    )


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("try:\n    from dep import New\nexcept ModuleNotFoundError:\n    pass", "error"),
        ("try:\n    from dep import New\nexcept ImportError:\n    raise ImportError('install dep')", "error"),
        ("try:\n    def f():\n        from dep import New\nexcept ImportError:\n    pass", "error"),
        ("if is_other_available():\n    from dep import New", "error"),
        ("if is_dep_available():\n    from dep import New", "error"),
        ("def f(x: dep.New = None): pass", "error"),
        ("class C:\n    x = dep.New", "error"),
        ("def f():\n    'Requires dep 2.0.'\n    from dep import New", "warning"),
        ("def f(fast):\n    if fast:\n        from dep import New", "warning"),
    ],
)
def test_what_only_looks_guarded_fails(check, text, severity):
    assert loud(check("import", f"import dep\n{text}", requires=["dep", "other"]), "releases") == [
        (severity, "1.0")
    ]


@pytest.mark.parametrize(
    ("line", "releases"),
    [("dep (>=2.*)", "2.0"), ("Dep>=2.0.*,<3; python_version>'3'", "2.0"), ("dep >=2019k, !=1.0", "2.0")],
)
def test_a_requirement_with_an_outdated_specifier_still_counts(check, line, releases):
    text = "from dep import Hole, New"
    assert loud(check("import", text, requires=[line]), "releases") == [("error", releases)]
    assert loud(check("contents", text, requires=[line])) == []


def test_markers_choose_the_range(check):
    requires = ["dep>=2; python_version >= '3.12'", "dep; python_version < '3.12'"]
    result = check("import", "from dep import New", requires=requires, pythons="3.11 3.12")
    assert loud(result, "releases", "pythons") == [("error", "1.0", "3.11")]


def test_extras_are_sampled_unless_named(check):
    for minor in range(12):
        make_wheel(check.folder, "other-name", f"1.{minor}", {"mod.py": "X = 1" if minor > 3 else ""})
    given = {"requires": ["other-name; extra == 'x'"], "metadata": ["Provides-Extra: x"]}
    sampled = check("import", {"app/x.py": "from mod import X"}, **given)
    assert "import/sampled" in [f.rule for f in sampled.findings]
    assert "not-read" in sampled.ranges[0].releases.values()
    named = check("import", {"app/x.py": "from mod import X"}, deps=("other-name",), **given)
    assert loud(named, "releases") == [("warning", "1.0 1.1 1.2 1.3")]


def test_unknown_names_are_listed_and_a_stub_that_drops_one_warns(check):
    for version, stub in {"1.0": "def other(): ...", "2.0": "def fast(): ..."}.items():
        files = {
            "native/__init__.py": "from ._c import *",
            "native/_c.pyi": stub,
            "native/_c.abi3.so": b"shim",
        }
        make_wheel(check.folder, "native", version, files)
    result = check("import", "from native import fast, never", requires=["native"])
    assert loud(result, "symbols", "releases") == [("warning", "native.fast", "1.0")]
    assert result.findings[0].rule == "import/unlisted-name"
    assert [(u.symbol, u.releases) for u in result.unknowns] == [
        ("native.fast", ("1.0",)),
        ("native.never", ("1.0", "2.0")),
    ]


def test_a_package_that_moved_to_a_requirement_is_not_absent(check):
    make_wheel(check.folder, "dep", "4.0", {}, requires=["dep-core"])
    make_wheel(check.folder, "dep-core", "4.0", {"dep/__init__.py": "New = 1"})
    assert loud(check("import", "from dep import New", requires=["dep>=2"])) == []


def test_names_under_imports(check, tmp_path):
    (path := tmp_path / "matrix.yaml").write_text(
        "subject: app\nimports: ['dep:New', 'app:Own', 'app:Gone', 'far:X']"
    )
    result = check("import", "Own = 1", config=load_config(path))
    assert loud(result, "symbols", "releases") == [("error", "app.Gone", ""), ("error", "dep.New", "1.0")]
    assert [unknown.symbol for unknown in result.unknowns] == ["far.X"]


ALL = "3.8 3.9 3.10 3.11 3.12 3.13 3.14"
DATACLASS = "from dataclasses import dataclass, field\n@dataclass\nclass A: pass\n"


@pytest.mark.parametrize(
    ("text", "rule", "pythons"),
    [
        ("match 1:\n    case 1: pass", "python/syntax", "3.8 3.9"),
        ("type A = int", "python/syntax", "3.8 3.9 3.10 3.11"),
        ("x = {}\nf'{x['a']}'", "python/syntax", "3.8 3.9 3.10 3.11"),
        ("print 'x'", "python/unparsable", ALL),
        ("def f(x: int | None): pass", "python/annotation", "3.8 3.9"),
        ("from __future__ import annotations\nA = int | str", "python/annotation", "3.8 3.9"),
        ("from dep import Old, New\nEither = Old | New", "python/annotation", "3.8 3.9"),
        ("class C:\n    x: list[int]", "python/annotation", "3.8"),
        ("import array\ndef f() -> array.array[int]: pass", "python/annotation", "3.8 3.9 3.10 3.11"),
        ("class C:\n    def f(self) -> C: pass", "python/annotation", "3.8 3.9 3.10 3.11 3.12 3.13"),
        (
            "from __future__ import annotations\nimport pydantic\nclass M(pydantic.BaseModel):\n    x: int | None",
            "python/annotation",
            "3.8 3.9",
        ),
        ("import tomllib", "python/module", "3.8 3.9 3.10"),
        ("def f():\n    from distutils.util import strtobool", "python/module", "3.12 3.13 3.14"),
        ("from typing import Self", "python/name", "3.8 3.9 3.10"),
        (
            "import collections as c\ndef f(x): return isinstance(x, c.Mapping)",
            "python/name",
            "3.10 3.11 3.12 3.13 3.14",
        ),
        (
            "from pathlib import Path\ndef f(p):\n    root = Path(p) / 'a'\n    root.walk()",
            "python/name",
            "3.8 3.9 3.10 3.11",
        ),
        ("def f(): raise ExceptionGroup('', [])", "python/name", "3.8 3.9 3.10"),
        ("def f(a): return {'k': 1} | a", "python/name", "3.8"),
        ("def f(a): return zip(a, a, strict=True)", "python/keyword", "3.8 3.9"),
        (
            "from dataclasses import dataclass\n@dataclass(slots=True)\nclass C: pass",
            "python/keyword",
            "3.8 3.9",
        ),
        (
            f"{DATACLASS}@dataclass\nclass B:\n    a: A = A()",
            "python/dataclass-default",
            "3.11 3.12 3.13 3.14",
        ),
        (
            f"{DATACLASS}@dataclass(frozen=True)\nclass B:\n    a: A = field(default=A())",
            "python/dataclass-default",
            "3.11 3.12 3.13 3.14",
        ),
        ("import sys\nif sys.version_info >= (3, 10):\n    from typing import Self", "python/name", "3.10"),
    ],
)
def test_what_a_python_lacks(check, text, rule, pythons):
    result = check("python", text, pythons=ALL)
    assert (loud(result, "pythons"), result.findings[0].rule) == ([("error", pythons)], rule)


@pytest.mark.parametrize("pragma", [">=3.10 cover", "<3.10 no cover"])
def test_a_function_that_a_pragma_keeps_for_newer_pythons_is_a_note_on_the_others(check, pragma):
    result = check("python", f"def f():  # pragma: {pragma}\n    import tomllib", pythons=ALL)
    assert [(f.severity, f.pythons) for f in result.findings] == [
        ("error", ("3.10",)),
        ("note", ("3.8", "3.9")),
    ]


def test_what_looks_too_new_and_is_not(check):
    text = """
        import re, sys, typing
        from typing import TYPE_CHECKING, Dict, Literal
        from . import postponed
        from .flags import PY311
        if PY311:
            from typing import Self
            from . import _modern
        else:
            from dep import ExceptionGroup
        try:
            import tomllib
        except ModuleNotFoundError:
            tomllib = None
        if TYPE_CHECKING:
            A = int | str
        if sys.platform == "win32":
            import winreg
        def f(a: "int | None", b: Dict[str, int], c: Literal[re.I | re.M], anext=None):
            local: list[int] = [a | b, anext, ExceptionGroup]
            if hasattr(typing, "assert_never"):
                typing.assert_never(a)
            try:
                return zip(a, b, strict=True)
            except TypeError:
                return tomllib.loads(a)
    """
    files = {
        "app/__init__.py": text,
        "app/flags.py": "import sys\nPY311 = sys.version_info[:2] >= (3, 11)",
        "app/postponed.py": "from __future__ import annotations\ndef f(x: list[int] | None) -> Later: pass",
        "app/_modern.py": "try: pass\nexcept* ValueError: pass",
        "app/templates/project.py": "{% if x %}",
    }
    assert loud(check("python", files, pythons=ALL, systems="linux windows")) == []


def test_dataclass_defaults_that_every_python_takes(check):
    text = """
        import dataclasses, typing
        from dataclasses import InitVar, dataclass, field
        @dataclass
        class Mutable: pass
        @dataclasses.dataclass(frozen=True)
        class Frozen: pass
        @dataclass(eq=False)
        class ByIdentity: pass
        @dataclass
        class Hashed:
            def __hash__(self): return 1
        @dataclass
        class Rebound: pass
        Rebound = Frozen
        @dataclass
        class All:
            a: Frozen = Frozen()
            b: ByIdentity = ByIdentity()
            c: Hashed = Hashed()
            d: Rebound = Rebound()
            e: Mutable = field(default_factory=Mutable)
            f: typing.ClassVar[Mutable] = Mutable()
            g: InitVar[Mutable] = Mutable()
            h = Mutable()
        class Plain:
            a: Mutable = Mutable()
    """
    exec(dedent(text), {"__name__": __name__})
    assert loud(check("python", text, pythons=ALL)) == []


def test_a_dependency_may_supply_a_removed_module(check):
    make_wheel(check.folder, "legacy", "1.0", {"cgi.py": ""})
    make_wheel(check.folder, "middle", "1.0", requires=["legacy"])
    found = [
        loud(check("python", "import cgi", requires=[name], pythons="3.13"))
        for name in ("legacy", "middle", "dep")
    ]
    assert found == [[], [("warning",)], [("error",)]]


def test_a_backport_is_a_dependency_like_any_other(check):
    make_wheel(check.folder, "typing-extensions", "1", {"typing_extensions.py": "Literal = 1"})
    make_wheel(check.folder, "typing-extensions", "2", {"typing_extensions.py": "Literal = Self = 1"})
    text = "from typing_extensions import Literal, Self"
    result = check("import", text, requires=["typing-extensions"])
    assert loud(result, "symbols", "releases") == [("error", "typing_extensions.Self", "1")]
    assert loud(check("contents", text), "symbols") == [("error", "typing_extensions")]


def test_no_installed_package_is_taken_for_the_standard_library():
    installed = metadata.packages_distributions().keys() - sys.stdlib_module_names - {"test"}
    assert "typing_extensions" in installed
    assert [name for name in installed if table.has_module(name, sys.version_info.minor)] == []


def test_a_module_that_a_system_lacks(check):
    result = check("python", "import fcntl\ndef f():\n    import pwd", systems="linux windows")
    assert loud(result, "symbols", "platforms") == [("warning", "fcntl", "windows")]
    assert result.findings[0].rule == "python/platform"


def test_a_python_that_is_not_known_is_checked_as_the_nearest(check):
    result = check("python", "import distutils", requires=[], pythons="3.11 3.30")
    assert [(f.rule, f.severity, f.pythons) for f in result.findings] == [
        ("python/module", "error", ("3.30",)),
        ("python/not-known", "note", ("3.30",)),
    ]


def test_undeclared_imports_are_ranked_by_who_meets_them(check):
    make_wheel(check.folder, "middle", "1.0", {"provided/__init__.py": ""}, requires=["dep"])
    make_wheel(check.folder, "optional", "1.0")
    files = {
        "app/__init__.py": "import provided, dep\nfrom . import core\ndef f():\n    import lazily",
        "app/core.py": "import needed\ntry:\n    import tried\nexcept ImportError:\n    pass",
        "app/cli.py": "import for_command\ndef main(): pass",
        "app/side.py": "import for_side",
        "app/with_extra.py": "import optional, its_helper",
        "app/keras.py": "import keras",
        "app/data/script.py": "import anything",
        "app/tests/test_core.py": "import pytest",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\napp = app.cli:main",
    }
    result = check(
        "contents", files, requires=["middle", "optional; extra == 'x'"], metadata=["Provides-Extra: x"]
    )
    assert sorted((f.severity, f.rule, *f.symbols) for f in result.findings) == [
        ("error", "contents/undeclared-import", "for_command"),
        ("error", "contents/undeclared-import", "needed"),
        ("note", "contents/indirect-import", "dep"),
        ("note", "contents/undeclared-import", "its_helper", "keras", "lazily"),
        ("warning", "contents/undeclared-import", "for_side"),
    ]


def test_an_import_by_a_call_counts(check):
    text = """
        from importlib import import_module
        __import__("first").declare_namespace(__name__)
        import_module("second.part")
        import_module(".relative", __name__)
        try:
            import_module("tried")
        except ImportError:
            pass
    """
    expected = [("error", name) for name in ("app.relative", "first", "second")]
    assert loud(check("contents", text), "symbols") == expected


def test_modules_from_the_search_path_are_provided(check):
    make_wheel(check.folder, "win", "1.0", {"win.pth": "# folders\nwin\\lib", "win/lib/winapi.py": ""})
    text = "import sys\nsys.path.append('_vendor')\nsys.modules['made'] = sys\nimport carried, made, winapi"
    files = {"app/__init__.py": text, "app/_vendor/carried/__init__.py": ""}
    assert check("contents", files, requires=["win"]).findings == ()


def test_a_top_level_module_that_a_release_dropped(check):
    make_wheel(check.folder, "tools", "1.0", {"tools.py": "", "resources.py": ""})
    make_wheel(check.folder, "tools", "2.0", {"tools.py": "", "shim.pth": "import tools"})
    assert loud(check("import", "import resources", requires=["tools"]), "releases") == [("error", "2.0")]


def test_a_missing_module_is_told_from_a_missing_name(check):
    make_wheel(check.folder, "pkg", "1.0", {"pkg/__init__.py": "", "pkg/sub.py": ""})
    make_wheel(check.folder, "pkg", "2.0", {"pkg/__init__.py": "Name = 1"})
    result = check("import", "import pkg.sub\nfrom pkg import Name", requires=["pkg"])
    assert [(f.rule, f.symbols, f.releases) for f in result.findings] == [
        ("import/missing-module", ("pkg.sub",), ("2.0",)),
        ("import/missing-name", ("pkg.Name",), ("1.0",)),
    ]


def test_a_release_without_a_wheel_for_the_target_is_not_read(check):
    make_wheel(check.folder, "dep", "4.0", {"dep/__init__.py": ""}, tag="py3-none-win_amd64")
    result = check("import", "import dep")
    assert [(f.rule, f.severity, f.releases) for f in result.findings] == [
        ("import/not-read", "note", ("4.0",))
    ]
    assert result.ranges[0].releases["4.0"] == "not-read"


def test_many_optional_dependencies_without_a_release_share_a_warning(check):
    names = [f"plug{number}" for number in range(5)]
    for name in names:
        make_wheel(check.folder, name, "1.0", {f"{name}.py": ""})
    requires = [f"{name}>=2; extra == 'x'" for name in names]
    files = {"app/x.py": f"import {', '.join(names)}"}
    result = check("import", files, requires=requires, metadata=["Provides-Extra: x"])
    assert [(f.rule, f.severity, f.symbols) for f in result.findings] == [
        ("import/not-read", "warning", tuple(names))
    ]


def test_own_modules_left_out(check):
    files = {
        "app/__init__.py": "Name = 1\ntry:\n    from ._version import v\nexcept ImportError:\n    pass",
        "app/a.py": "from app.kernels.gpu import run\nfrom . import Name, b, data\nfrom ._c import f",
        "app/b.py": "",
        "app/old.bak.py": "from .b import *",
        "app/_c.abi3.so": b"",
    }
    result = check("contents", files)
    assert {finding.rule for finding in result.findings} == {"contents/missing-module"}
    assert loud(result, "symbols", "sites") == [
        ("error", "app.data", "app/a.py:2"),
        ("error", "app.kernels", "app/a.py:1"),
    ]


@pytest.mark.parametrize(
    "content", [b"def f(:", b"x = " + b"-" * 100_000 + b"1", b"\n" * (9 * 2**20)], ids="abc"
)
def test_a_file_that_does_not_parse_is_no_pass(check, content):
    result = check("import", {"app/bad.py": content})
    assert result.verdict == "incomplete"
    assert result.failed_reads[0].startswith("app/bad.py:1 does not parse")


def test_lookup_follows_the_members_of_a_class(index, compat):
    for version, code in {
        "1.0": "class C: pass",
        "2.0": "class C:\n def m(self): pass",
        "3.0": "C = id(0)",
    }.items():
        make_wheel(index.folder, "dep", version, {"dep.py": code})
    printed = " ".join(compat("lookup", "dep:C.m").stdout.split())
    assert all(line in printed for line in ("absent 1.0", "present 2.0", "unknown 3.0"))


def test_lookup(index, compat):
    for version, text in RELEASES.items():
        make_wheel(index.folder, "dep-name", version, {"dep/__init__.py": text})
    assert "from 2.0" in compat("lookup", "dep:New", "--dep", "dep-name", status=0).stdout
    index.requests.clear()
    found = compat("lookup", "dep:New", "--dep", "dep-name<3", "--json", status=0).json
    assert (found["present"], found["absent"], found["unknown"], index.requests) == (["2.0"], ["1.0"], [], [])
    assert "--dep" in compat("lookup", "dep:New", status=2).stderr
    assert "not an import" in compat("lookup", "dep:", status=2).stderr
    assert "write dep:New" in compat("lookup", "dep.New", "--dep", "dep-name").stdout


def test_lookup_with_a_failed_read_cannot_tell(index, compat):
    make_wheel(index.folder, "dep", "1.0")
    index.fault = lambda path: 404 if path.endswith(".whl") else None
    assert compat("lookup", "dep:X", "--json", status=3).json["unknown"] == ["1.0"]


def test_a_name_that_only_a_host_defines_guards_the_rest_of_its_try(check):
    code = "try:\n    get_ipython()\n    import IPython\nexcept NameError:\n    pass"
    assert loud(check("contents", code), "symbols") == []


def test_a_stub_that_does_not_parse_suggests_no_absence(check):
    for version, stub in (("4.0", "def ones(): ..."), ("5.0", "def ones(: ...")):
        files = {"dep/__init__.py": "from dep._c import *", "dep/_c.so": bytes(3 * 2**20), "dep/_c.pyi": stub}
        make_wheel(check.folder, "dep", version, files)
    assert loud(check("import", "from dep import ones", requires=["dep>=4"]), "symbols") == []
