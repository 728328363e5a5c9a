"""The `indirect` family: the subject needs `mid`, which needs `low`."""

import pytest
from binary_kit import elf
from check_kit import loud
from usage_kit import App

USE = "import mid\ndef use(): mid.use()"


@pytest.fixture
def app(tmp_path):
    app = App(tmp_path)
    old, new = "X = 1\ndef f(old=0): pass", "def f(): pass"
    app.lows = {
        v: app.release("low", v, old if v < "2" else new) for v in ("1.0", "1.1", "2.0", "2.0.1", "3.0")
    }
    return app


def check(app, code=USE, requires=("mid",), **more):
    return loud(app.check("indirect", code, requires=requires, **more))


def test_the_chain_and_the_bound_are_named(app):
    inner = app.release("inner", "1.0", "from low import X", requires=["low"])
    mid = app.release(
        "mid",
        "1.0",
        {"mid/__init__.py": "import mid.a\nuse = dict", "mid/a.py": "import inner"},
        requires=["inner"],
    )
    (found,) = check(app)
    assert (found.rule, found.severity, found.dependency) == ("indirect/import", "error", "low")
    assert (found.symbols, found.sites) == (("low.X",), ("app/__init__.py:1",))
    assert "mid 1.0 -> inner 1.0" in found.message and found.fix.startswith("Require low<2.0,")
    assert set(found.releases) == {v for v, low in app.lows.items() if not app.works_with(mid, inner, low)}
    assert check(app, requires=["mid", "low<2.0"]) == []


def test_what_the_subject_may_never_call_is_a_warning(app):
    app.release("mid", "1.0", "import low\ndef use(): low.f(old=1)", requires=["low"])
    assert [(f.rule, f.severity, f.argument) for f in check(app)] == [("indirect/api", "warning", "old")]


def test_a_call_through_a_dependencys_own_re_export(app):
    files = {
        "mid/__init__.py": "from mid.shim import f\ndef use(): f(old=1)",
        "mid/shim.py": "from low import f",
    }
    app.release("mid", "1.0", files, requires=["low"])
    assert [(f.rule, f.argument) for f in check(app)] == [("indirect/api", "old")]


def test_the_subjects_own_use_of_a_package_that_only_comes_along(app):
    mid = app.release("mid", "1.0", "use = dict", requires=["low"])
    (found,) = check(app, "from low import X\n" + USE)
    assert (found.rule, found.severity, found.symbols) == ("indirect/import", "error", ("low.X",))
    assert found.sites == ("app/__init__.py:1",) and found.fix.startswith("Require low<2.0,")
    assert set(found.releases) == {v for v, low in app.lows.items() if not app.works_with(mid, low)}
    assert [f.rule for f in check(app, "import low\ndef use(): low.f(old=1)")] == ["indirect/api"]
    assert check(app, "import low\ndef use(): low.f()") == []
    assert [f.releases for f in check(app, "from low import X", deps=("low<3",))] == [("2.0", "2.0.1")]
    assert check(app, "from low import X", requires=["mid", "low"]) == []  # the `import` family has it


def test_the_bound_of_a_fault_that_is_many_series_old(app):
    for minor in range(1, 10):
        app.release("low", f"3.{minor}", "")
    app.release("mid", "1.0", "from low import X", requires=["low"])
    assert check(app)[0].fix.startswith("Require low<2.0,")


def test_the_bound_of_a_fault_that_starts_inside_a_series(app):
    for patch in range(9):
        app.release("low", f"4.0.{patch}", "X = 1" if patch < 6 else "")
    app.release("mid", "1.0", "from low import X", requires=["low"])
    assert check(app)[0].fix.startswith("Require low<4.0.6,")


def test_only_what_is_reached_and_installed_today_counts(app):
    app.release("mid", "1.0", "from low import X", requires=["low"])
    guarded = "try: from low import X\nexcept ImportError: pass"
    app.release(
        "mid", "2.0", {"mid/__init__.py": guarded, "mid/other.py": "from low import X"}, requires=["low"]
    )
    assert check(app) == []
    assert [f.severity for f in check(app, "import mid.other")] == ["error"]
    assert [f.severity for f in check(app, "def use(x):\n if x: import mid.other")] == ["warning"]


def test_dep_reads_each_release_of_an_indirect_dependency(app):
    app.release("mid", "1.0", "from low import X", requires=["low"])
    (found,) = check(app, requires=["mid", "low<2.0"], deps=("low",))
    assert found.releases == ("2.0", "2.0.1", "3.0")


def test_a_module_that_nothing_installs(app):
    app.release(
        "mid",
        "1.0",
        "import low, gone, json\ntry: import optional\nexcept ModuleNotFoundError: pass",
        requires=["low"],
    )
    assert [(f.rule, f.symbols) for f in check(app)] == [("indirect/undeclared", ("gone",))]


def test_a_dependency_that_was_built_for_numpy_one(app):
    for version in ("1.26", "2.0"):
        app.release("numpy", version, "")
    image = elf(
        needs={None: ["PyImport_ImportModule"]}, filler=b"_ARRAY_API\0module compiled against ABI version"
    )
    app.release("mid", "1.0", {"mid/_c.so": image}, requires=["numpy"], tag="py3-none-manylinux_2_17_x86_64")
    assert [(f.rule, f.severity, f.releases) for f in check(app)] == [("indirect/numpy", "error", ("2.0",))]
    assert check(app, requires=["mid", "numpy<2"]) == []


def test_a_function_that_was_released_after_the_break_is_a_note(app, index):
    mid = app.release("mid", "1.0", "import low\ndef use(): low.f(old=1)", requires=["low"])
    index.folder = mid.parent
    index.details[mid.name] = {"upload-time": "2021-01-01T00:00:00Z"}
    found = app.check("indirect", USE, requires=["mid"], server=index).findings
    assert [(f.rule, f.severity) for f in found] == [("indirect/api", "note")]


def test_after_an_edit_the_finding_has_the_new_sites_and_follows_new_releases(app):
    files = {"mid/__init__.py": "from low import X\nuse = other = 1", "mid/more.py": "from low import Y"}
    app.release("mid", "1.0", files, requires=["low"])
    assert [f.sites for f in check(app, "from mid import use")] == [("app/__init__.py:1",)]
    assert [f.sites for f in check(app, "\n\nfrom mid import other")] == [("app/__init__.py:3",)]
    assert {s for f in check(app, "from mid import more") for s in f.symbols} == {"low.X", "low.Y"}
    app.release("low", "4.0", "X = 1")
    assert check(app, "from mid import use") == []


def test_an_earlier_release_that_cannot_be_read_is_said(app):
    app.release("mid", "1.0", "from low import X", requires=["low"])
    app.lows["1.1"].write_bytes(b"not a wheel")
    with pytest.raises(AssertionError, match=r"low-1\.1"):
        check(app)


def test_a_long_dependency_is_followed_from_definition_to_definition(app):
    filler = "    x = 1\n" * 80
    for version in ("4.0", "5.0"):
        app.release("low", version, f"class C:\n    def go(self{', old=0' if version < '5' else ''}): pass")
    code = f"import low\ndef make():\n{filler}    return low.C()\ndef use():\n{filler}    make().go(old=1)"
    mid = app.release("mid", "1.0", code, requires=["low"])
    assert [(f.rule, f.argument, f.releases) for f in check(app)] == [("indirect/api", "old", ("5.0",))]
    assert not app.works_with(mid, *app.folder.glob("wheels/low-5*"))


@pytest.mark.parametrize(
    "caught", ["ModuleNotFoundError", "ImportError", "(ImportError, AttributeError)", "Exception"]
)
@pytest.mark.parametrize(
    "fault", ["import low.gone", "from low import X", "import low; low.X", "import low; low.f(old=1)"]
)
@pytest.mark.parametrize("optional", ["mid", "inner"])
def test_a_handler_on_the_way_covers_only_its_own_exceptions(app, caught, fault, optional):
    def imports(name):
        return f"try: import {name}\nexcept {caught}: pass" if name == optional else f"import {name}"

    inner = app.release("inner", "1.0", fault.replace("; ", "\n"), requires=["low"])
    mid = app.release("mid", "1.0", imports("inner"), requires=["inner"])
    found = check(app, imports("mid"))
    works = app.works_with(mid, inner, app.lows["3.0"], code="import app")
    assert [one.severity for one in found] == ([] if works else ["error"])


def test_an_optional_binary_for_numpy_one_counts_if_it_raises_no_import_error(app):
    app.release("numpy", "2.0", "")
    for version, filler, count in (("1", b"", 0), ("2", b"flatiter\0may indicate binary incompatibility", 1)):
        filler += b"\0_ARRAY_API\0module compiled against ABI version"
        files = {"mid/_c.so": elf(needs={None: ["PyImport_ImportModule"]}, filler=filler)}
        app.release("mid", version, files, requires=["numpy"], tag="py3-none-manylinux_2_17_x86_64")
        assert [f.severity for f in check(app, "try: import mid\nexcept ImportError: pass")] == [
            "error"
        ] * count


def test_a_dependency_that_puts_its_own_copy_on_the_path(app):
    code = "import sys\nsys.path.append(__path__[0] + '/_vendor')\nimport carried\nuse = dict"
    mid = app.release("mid", "1.0", {"mid/__init__.py": code, "mid/_vendor/carried.py": ""})
    assert check(app) == [] and app.works_with(mid)


@pytest.mark.parametrize("order", [1, -1])
def test_a_release_is_checked_as_a_dependency_and_as_the_subject_with_one_cache(app, order):
    own = "class Own:\n def m(self): pass\ndef plain():\n" + " Own().m()\n" * 200
    mid = app.release("mid", "1.0", f"import low\n{own}def use(): low.f(old=1)", requires=["low"])
    checks = [lambda: check(app), lambda: loud(app.check_wheel("api", mid))]
    assert [[one.argument for one in run()] for run in checks[::order]] == [["old"], ["old"]]


def test_a_name_that_hides_a_submodule_does_not_load_it(app):
    files = {
        "mid/__init__.py": "from mid.core import widget",
        "mid/core.py": "widget = dict",
        "mid/widget.py": "import absent",
    }
    mid = app.release("mid", "1.0", files)
    assert check(app, "from mid import widget as use") == [] and app.works_with(mid)


@pytest.mark.parametrize(("name", "count"), [("_rpc", 0), ("rpc", 1)])
def test_a_private_package_in_a_namespace_is_not_loaded_on_start(app, name, count):
    app.release("mid", "1.0", "import absent")
    files = {"app/__init__.py": None, "app/store/__init__.py": "", f"app/{name}/__init__.py": "import mid"}
    assert len(check(app, files)) == count


@pytest.mark.parametrize(
    ("mid", "code", "expected"),
    [
        ("import binhex", USE, [("error", "binhex")]),
        ("from collections import Mapping", USE, [("error", "collections.Mapping")]),
        ("import collections\nclass M(collections.Mapping): pass", USE, [("error", "collections.Mapping")]),
        ("import binhex", "def use(): import mid", [("warning", "binhex")]),
        ("import binhex", "try: import mid\nexcept ImportError: pass\nuse = dict", []),
        ("try: import binhex\nexcept ImportError: pass", USE, []),
        ("import sys\nif sys.version_info < (3, 11): import binhex", USE, []),
        ("from collections import Mapping", f"import collections\ncollections.Mapping = dict\n{USE}", []),
    ],
)
def test_a_dependency_that_needs_what_this_python_lacks(app, mid, code, expected):
    wheel = app.release("mid", "1.0", f"{mid}\nuse = dict")
    found = check(app, code)
    assert [(f.severity, *f.symbols) for f in found] == expected
    assert all(f.rule == "indirect/python" for f in found)
    assert app.works_with(wheel) == (not expected)


def test_a_standard_module_that_another_package_supplies(app):
    app.release("mid", "1.0", "import binhex")
    app.release("copy", "1.0", {"copy/__init__.py": None, "binhex.py": ""})
    assert check(app, requires=["mid", "copy"]) == []


def test_a_fallback_that_fails_too_is_an_error(app):
    app.release(
        "mid", "1.0", "try: from low import Y\nexcept ImportError: from low import X", requires=["low"]
    )
    assert [(f.severity, *f.symbols) for f in check(app)] == [("error", "low.X")]


@pytest.mark.parametrize(("body", "count"), [("pass", 0), ("def n(self): pass", 1)])
def test_an_empty_subclass_in_a_dependency_may_be_abstract(tmp_path, body, count):
    app = App(tmp_path)
    for version, mark in (("1.0", ""), ("2.0", "@abc.abstractmethod\n ")):
        app.release("low", version, f"import abc\nclass C(abc.ABC):\n {mark}def m(self): pass")
    app.release("mid", "1.0", f"import low\nuse = dict\nclass Own(low.C):\n {body}", requires=["low"])
    assert len(check(app)) == count


def test_a_dependency_that_puts_its_own_folder_on_the_path(app):
    init = "import os, sys\nsys.path.append(os.path.dirname(__file__))\nimport schema\nuse = dict"
    mid = app.release("mid", "1.0", {"mid/__init__.py": init, "mid/schema/__init__.py": ""})
    assert check(app) == [] and app.works_with(mid)


def test_the_extras_of_a_sole_dependency_are_not_installed(app):
    mid = app.release(
        "mid",
        "1.0",
        "use = dict\ndef f():\n from low import X",
        requires=["low; extra == 'more'"],
        metadata=["Provides-Extra: more"],
    )
    assert check(app) == [] and app.works_with(mid)


@pytest.mark.parametrize(("required", "severity"), [("low<2", "warning"), ("other", "error")])
def test_a_dependency_without_a_wheel_may_hold_another_back(app, required, severity):
    app.release("mid", "1.0", "from low import X", requires=["low"])
    app.sdist("built", "1.0", {"built.egg-info/requires.txt": required})
    assert [one.severity for one in check(app, requires=["mid", "built"])] == [severity]


def test_a_newer_sdist_is_what_a_user_gets(app):
    app.release("mid", "1.0", "from low import X", requires=["low"])
    app.sdist("mid", "2.0", {"mid.py": ""})
    assert check(app) == []


@pytest.mark.parametrize(("module", "severity"), [("pkg_resources", "error"), ("other", "note")])
def test_a_module_that_only_an_sdist_could_bring(app, module, severity):
    app.release("mid", "1.0", f"import {module}")
    app.sdist("built", "1.0", {"built.egg-info/requires.txt": "more"})
    result = app.check("indirect", USE, requires=["mid", "built"])
    assert [(one.rule, one.severity) for one in result.findings] == [("indirect/undeclared", severity)]
