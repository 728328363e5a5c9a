"""The probe proves a cell's label, and known faults hide nothing else."""

import shutil
import subprocess
import sys
import sysconfig

import pytest
from project_kit import failures, fake_torch

MODULE = """
#include <Python.h>
extern int %s(void);
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_ext"};
PyMODINIT_FUNC PyInit__ext(void) { %s(); return PyModule_Create(&definition); }
"""
GUARDED = "try:\n    from . import _ext\nexcept ImportError:\n    pass\n"
native = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="compiles an ELF library"
)


def compiled(folder, source):
    (folder / "lib.c").write_text(source)
    include = sysconfig.get_path("include")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-w", f"-I{include}", "lib.c", "-o", "lib.so"], cwd=folder, check=True
    )
    return (folder / "lib.so").read_bytes()


@native
def test_a_dead_extension_fails_the_cell_with_its_symbol_and_the_suites_still_run(project, tmp_path):
    files = {
        "demo/__init__.py": GUARDED,
        "demo/_ext.abi3.so": compiled(tmp_path, MODULE % ("gone_symbol", "gone_symbol")),
        "demo/good/_ext.abi3.so": compiled(tmp_path, MODULE % ("rand", "rand")),
        "demo/lib/libplain.so": compiled(tmp_path, "int f(void) { return 1; }"),
        "demo.libs/libdead.so.1": compiled(
            tmp_path, "int also_gone(void); int f(void) { return also_gone(); }"
        ),
    }
    project.subject(files)
    project.suite(
        "import sys\ndef test_the_probe_loaded_nothing_for_us(): assert 'demo.good' not in sys.modules"
    )
    (cell,) = project.run(status=1).json["cells"]
    found = failures(cell)
    assert list(found) == ["native:demo._ext", "native:demo.libs/libdead.so.1"]
    assert "undefined symbol: gone_symbol" in found["native:demo._ext"]
    assert "undefined symbol: also_gone" in found["native:demo.libs/libdead.so.1"]
    assert cell["tests"]["passed"] == 1


def test_a_check_that_crashes_costs_no_other_check_and_no_suite(project):
    project.subject({"demo/__init__.py": "", "demo/crash.py": "import os; os._exit(0)"})
    project.suite("def test_it(): pass", more="imports: [demo.crash, 'demo:absent', 'os.path:join.__name__']")
    (cell,) = project.run(status=1).json["cells"]
    found = failures(cell)
    assert list(found) == ["import:demo.crash", "import:demo:absent"]
    assert found["import:demo:absent"].startswith("ImportError: cannot import name 'absent' from 'demo'")
    assert cell["tests"]["passed"] == 1


def test_the_backend_is_proven_and_the_device_recorded(project):
    fake_torch(project.wheels, "2.0+cu121", cuda="12.1")
    fake_torch(project.wheels, "2.0+cpu", cuda="12.1")
    project.matrix(
        "matrix: {os: linux, backend: [cuda, cpu]}" if sys.platform == "linux" else "matrix: {backend: [cpu]}"
    )
    cells = project.run(status=1).json["cells"]
    assert failures(cells[-1]) == {"backend": "LabelMismatch: torch is a cu121 build, not a cpu one"}
    assert [(cell["status"], cell["device"]) for cell in cells[:-1]] == [("passed", "cpu")] * (len(cells) - 1)


def test_a_conftest_that_sets_variables_runs_before_the_subject_is_imported(project):
    project.subject({"demo/__init__.py": "import os; MODE = os.getenv('MODE')"})
    project.suite("import demo\ndef test_it(): assert demo.MODE == 'test'")
    project.write({"tests/conftest.py": "import os; os.environ['MODE'] = 'test'"})
    project.run(status=0)


def test_a_warning_on_import_still_meets_the_projects_own_filter(project):
    project.subject({"demo/__init__.py": "import warnings; warnings.warn('old')"})
    project.suite("import demo\ndef test_it(): pass")
    project.write({"pytest.ini": "[pytest]\nfilterwarnings = error"})
    assert failures(project.run(status=1).json["cells"][0]) == {"tests/test_it.py": "UserWarning: old"}


KNOWN = """
    matrix: {deps: {dep: [1, 2]}}
    imports: dep:New
    known:
      - {reason: dep 1 is too old, cells: {dep: '<2'}, probe: 'import:dep:*', message: cannot import name 'New'}
      - {reason: so is its test, cells: {dep: 1}, test: tests/test_it.py::test_new, message: no attribute 'New'}
"""


def test_known_faults_are_shown_hide_nothing_else_and_must_still_happen(project):
    project.dependency("dep", "1")
    project.dependency("dep", "2", {"dep.py": "New = 1"})
    project.suite("import dep\ndef test_new(): dep.New\ndef test_other(): pass", more=KNOWN)
    finished = project.run(status=0)
    assert [cell["status"] for cell in finished.json["cells"]] == ["known", "passed"]
    assert "dep 1 is too old" in finished.stderr
    assert [cell["cached"] for cell in project.run(status=0).json["cells"]] == [True, True]

    project.suite("import dep\ndef test_new(): dep.Other", more=KNOWN)
    found = failures(project.run("--dep", "dep=1", status=1).json["cells"][0])
    assert "Other" in found["tests/test_it.py::test_new"]

    project.suite("def test_new(): pass", more=KNOWN)
    (cell,) = project.run("--dep", "dep=1", status=1).json["cells"]
    assert "no longer happens" in failures(cell)["known"]
    assert "so is its test" in cell["reason"]
