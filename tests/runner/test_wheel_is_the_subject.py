"""No copy of the subject in the source tree is run, and the wheel's code imports nothing from the tree."""

import os
import sys

import pytest
from packaging_kit import repack
from project_kit import failures

WHEEL = {"demo/__init__.py": "from .core import ORIGIN\n", "demo/core.py": "ORIGIN = 'wheel'\n"}
TREE = {
    "src/demo/__init__.py": "from .core import ORIGIN\n",
    "src/demo/core.py": "ORIGIN = 'tree'\n",
    "src/demo/forgotten.py": "",
}


def suites(project, status):
    stages = project.run(status=status).json["cells"][0]["stages"]
    return {stage["name"]: stage for stage in stages if stage["kind"] == "suite"}


def test_any_name_leads_to_the_wheel(project):
    project.subject(WHEEL)
    code = """
        import subprocess, sys, demo, pytest
        def test_prefix():
            from src.demo import ORIGIN, core
            assert ORIGIN == core.ORIGIN == "wheel"
        def test_package_folder_on_the_path(monkeypatch):
            monkeypatch.syspath_prepend("src/demo")
            import core
            assert core.ORIGIN == "wheel"
            with pytest.raises(ModuleNotFoundError):
                import forgotten
        def test_extended_package(monkeypatch):
            monkeypatch.setattr(demo, "__path__", [*demo.__path__, "src/demo"])
            with pytest.raises(ModuleNotFoundError):
                from demo.forgotten import __name__
        def test_child():
            check = "from src.demo import ORIGIN; assert ORIGIN == 'wheel'"
            subprocess.run([sys.executable, "-c", check], check=True, env={})
    """
    project.suite(code)
    project.write({**TREE, "tests/__init__.py": ""})
    assert project.run(status=0).json["cells"][0]["tests"]["passed"] == 4


def test_a_package_that_the_build_renames_is_known_by_its_code_whatever_its_line_endings(project):
    project.subject(
        {name: text if os.name == "nt" else text.replace("\n", "\r\n") for name, text in WHEEL.items()}
    )
    project.suite(
        "import code_folder, sys\ndef test_it(): assert code_folder.__file__.startswith(sys.prefix)"
    )
    project.write(
        {name.replace("demo", "code_folder"): text for name, text in WHEEL.items()} | {"conftest.py": ""}
    )
    project.run(status=0)


def test_a_source_file_that_is_run_by_its_path_fails_the_suite(project):
    repack(project.wheels, "pytest-xdist")
    project.subject(WHEEL)
    file = "'src/demo/core.py'"
    routes = {
        "spec": f"s = util.spec_from_file_location('other', {file}); s.loader.exec_module(util.module_from_spec(s))",
        "runpy": f"runpy.run_path({file})",
        "text": f"exec(open({file}).read())",
        "child": f"subprocess.run([sys.executable, {file}], check=True)",
    }
    head = "import runpy, subprocess, sys\nfrom importlib import util\ndef test_it(): "
    project.write({**TREE, **{f"tests/test_{name}.py": head + code for name, code in routes.items()}})
    lines = [f"{name}: tests/test_{name}.py" for name in routes]
    lines += ["worker: {pytest: tests/test_runpy.py, args: [-n, 1]}", f"command: {{run: [python, {file}]}}"]
    project.matrix(f"install: [pytest-xdist]\nsuites: {{{', '.join(lines)}}}")
    for name, stage in suites(project, 1).items():
        assert [(f["type"], "core.py" in f["message"]) for f in stage["failures"]] == [("Shadowed", True)], (
            name
        )


@pytest.mark.parametrize("first", ["", "import forgotten, helpers"])
def test_the_wheel_imports_nothing_from_the_tree_but_plugins_and_stubs(project, first):
    library = """
import importlib.util
def statement(): import forgotten
def literal(): importlib.import_module("forgotten")
TABLE = {"name": "forgotten"}
def table(): importlib.import_module(TABLE["name"])
def beside_the_tests(): from helpers import __name__
def optional(): return importlib.util.find_spec("extra")
def plugin(name): return importlib.import_module(name)
def stubbed(): import absent_dependency
"""
    project.subject({"demo/__init__.py": library})
    code = f"""
        import demo
        {first}
        def test_statement(): demo.statement()
        def test_literal(): demo.literal()
        def test_table(): demo.table()
        def test_beside_the_tests(): demo.beside_the_tests()
        def test_optional(): assert demo.optional() is None
        def test_plugin(): demo.plugin("my_plugin"), demo.plugin("helpers")
        def test_stub(monkeypatch): monkeypatch.syspath_prepend("tests/stubs"), demo.stubbed()
    """
    project.suite(code, "retries: 0")
    files = ["conftest.py", "forgotten.py", "extra.py", "my_plugin.py", "tests/helpers.py"]
    project.write(dict.fromkeys([*files, "tests/stubs/absent_dependency.py"], ""))
    found = {
        test.partition("::")[2]: text
        for test, text in failures(project.run(status=1).json["cells"][0]).items()
    }
    assert list(found) == ["test_statement", "test_literal", "test_table", "test_beside_the_tests"]
    assert found["test_statement"].endswith(str(project.root / "forgotten.py"))


def test_tests_that_mirror_the_package_or_lie_in_it_stay_their_own(project):
    project.subject(WHEEL)
    test = (
        "import demo\nfrom . import core\ndef test_it(): assert (demo.ORIGIN, core.ORIGIN) == ('wheel', {!r})"
    )
    project.write(TREE)
    project.write({f"tests/{name}": "" for name in ("__init__.py", "demo/__init__.py")})
    project.write({"tests/demo/core.py": "ORIGIN = 'helper'", "tests/demo/test_it.py": test.format("helper")})
    project.write({"src/demo/test_inside.py": test.format("wheel"), "src/demo/conftest.py": ""})
    project.write({"src/demo/tests/__init__.py": "", "src/demo/tests/core.py": "ORIGIN = 'helper'"})
    project.write({"src/demo/tests/test_deeper.py": test.format("helper")})
    project.matrix(
        """
        suites:
          all: .
          importlib: {pytest: ., args: [--import-mode=importlib]}
          command: {run: [python, -m, pytest, src/demo/tests]}
        """
    )
    assert project.run(status=0).json["cells"][0]["tests"]["passed"] == 3 + 3 + 1


def test_pyargs_runs_the_tests_that_the_wheel_ships(project):
    tests = {
        "demo/__init__.py": "",
        "demo/tests/__init__.py": "",
        "demo/tests/test_it.py": "def test_it(): pass",
    }
    project.subject(tests)
    project.write({**tests, "demo/tests/test_it.py": "def test_it(): assert 0"})
    project.matrix("install: [pytest]\nsuites: {shipped: {run: [pytest, --pyargs, demo]}}")
    project.run(status=0)


def test_pyargs_loads_a_conftest_that_the_wheel_and_the_tree_both_have(project):
    tests = {
        "demo/__init__.py": "",
        "demo/tests/__init__.py": "",
        "demo/tests/conftest.py": "import pytest\n@pytest.fixture\ndef one(): return 1",
        "demo/tests/test_it.py": "def test_it(one): assert one == 1",
    }
    project.subject(tests)
    project.write(tests)
    project.matrix("suites: {shipped: {pytest: [], args: [--pyargs, demo]}}")
    assert project.run(status=0).json["cells"][0]["tests"]["passed"] == 1


def test_doctests_never_pass_against_the_tree(project):
    repack(project.wheels, "pytest-xdist")
    module = "'''\n>>> ORIGIN\n'tree'\n'''\nORIGIN = {!r}\n"
    project.subject({"demo/__init__.py": module.format("wheel")})
    project.write({"demo/__init__.py": module.format("tree")})
    arguments = "--doctest-modules, --import-mode=importlib"
    project.matrix(
        f"""
        install: [pytest-xdist]
        suites:
          alone: {{pytest: demo, retries: 0, args: [{arguments}]}}
          workers: {{pytest: demo, retries: 0, args: [{arguments}, -n, 1]}}
        """
    )
    for stage in suites(project, 1).values():
        assert [failure["message"] for failure in stage["failures"]] == ["expected 'tree', got 'wheel'"]


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the module has another name and interface")
def test_a_subinterpreter_imports_the_wheel(project):
    project.subject(WHEEL)
    code = """
        import _xxsubinterpreters as interpreters
        def test_it():
            check = "import sys; sys.path.insert(0, 'src'); import demo; assert demo.ORIGIN == 'wheel'"
            interpreters.run_string(other := interpreters.create(), check)
            interpreters.destroy(other)
    """
    project.suite(code)
    project.write(TREE)
    project.run(status=0)


@pytest.mark.parametrize("is_entry_point", [False, True])
def test_a_top_level_module_that_the_wheel_forgot(project, is_entry_point):
    scripts = {"demo-1.0.dist-info/entry_points.txt": "[console_scripts]\ndemo = demo_cli:main\n"}
    project.subject({"demo/__init__.py": "", **(scripts if is_entry_point else {})})
    project.write({"conftest.py": "", "demo_cli.py": "", "tests/helper.py": ""})
    project.suite("import demo_cli, helper\ndef test_it(): pass")
    report = project.run(status=int(is_entry_point)).json
    (said,) = failures(report["cells"][0]).values() if is_entry_point else report["remarks"]
    assert ("demo_cli" in said, "helper" in said) == (True, False)
