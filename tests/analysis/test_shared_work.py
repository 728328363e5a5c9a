"""Work that is shared between targets, or put off, gives the answers of work that is not."""

import ast
import random
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging_kit import make_wheel

from compat.analysis.names.answers import look_up_names
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source import classes
from compat.analysis.source.outline import Definition, outline
from compat.analysis.source.parsing import decode
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.files import File
from compat.model.targets import Platform, Python, Target

TARGETS = [
    Target(Python(minor), Platform.parse(os)) for minor in range(8, 15) for os in ("linux", "mac", "win")
]
TESTS = [
    "sys.version_info >= (3, {minor})",
    "sys.version_info[:2] == (3, {minor})",
    "(3, {minor}) > sys.version_info[0:2]",
    "sys.version_info[1] < {minor}",
    "sys.version_info.minor != {minor}",
    "VERSION <= (3, {minor})",
    "MINOR > {minor}",
    "sys.platform == 'win32'",
    "sys.platform.startswith('linux')",
    "sys.platform[:3] != 'dar'",
    "os.name in ('nt', 'ce')",
]


def reader(path):
    return Reader(open_wheel(Index(IndexSettings(no_index=True)), File.from_path(path)))


def names_on(target, code):
    version = type("Version", (tuple,), {"minor": target.python.minor})((3, target.python.minor, 99))
    markers = target.markers()
    names = {
        "sys": SimpleNamespace(version_info=version, platform=markers["sys_platform"]),
        "os": SimpleNamespace(name=markers["os_name"]),
    }
    exec(code, names)
    return names


def test_each_target_gets_the_names_that_running_the_code_gives(tmp_path, round_seed):
    chance, bodies = random.Random(round_seed), {}
    for number in range(12):
        tests = [test.format(minor=chance.randrange(8, 15)) for test in chance.sample(TESTS, 2)]
        test = chance.choice([" and ", " or not "]).join(tests)
        start = "VERSION, MINOR = sys.version_info[:2], sys.version_info[1]\n" if test != test.lower() else ""
        bodies[f"m{number}"] = f"{start}if {test}:\n    X = 1\n"
    files = {f"dep/{name}.py": f"import os, sys\n{body}" for name, body in bodies.items()}
    path = make_wheel(tmp_path, "dep", files={"dep/__init__.py": "", **files})
    for _ in range(12):  # each question finds other answers in the cache
        needs = [ImportPath(f"dep.{name}", ("X",)) for name in chance.sample(sorted(bodies), 2)]
        for target, answers in look_up_names(reader(path), chance.sample(TARGETS, 8), needs).items():
            for need in needs:
                has = "X" in names_on(target, bodies[need.module.partition(".")[2]])
                assert answers[need].state == ("present" if has else "absent"), (target, need)


def test_targets_that_the_code_treats_alike_are_answered_once(tmp_path):
    path = make_wheel(tmp_path, "dep", files={"dep.py": "import sys\nif sys.version_info >= (3, 10): X = 1"})
    answers = look_up_names(reader(path), TARGETS, [ImportPath("dep", ("X",))])
    assert len(set(map(id, answers.values()))) == 2


def test_a_class_with_deferred_bodies_is_the_tree_that_python_gives():
    folder, deferred = Path(sysconfig.get_path("stdlib")), 0
    for path in [*sorted(folder.glob("[a-d]*.py")), *folder.glob("asyncio/[a-e]*.py")]:
        for found in outline(decode(path.read_bytes())):
            if isinstance(found, Definition) and found.is_class:
                node = classes.parse_class(found.text)
                deferred += sum(isinstance(one, classes.FunctionDef) for one in node.body)
                assert ast.dump(node) == ast.dump(ast.parse(found.text).body[0]), (path, found.name)
    assert deferred > 500


def test_odd_classes_parse_as_python_parses_them():
    padding = f'    """{"x" * 2000}\n    def in_text(self):\n        pass\n    """\n'
    for body in (
        "    def f(self, key=lambda x:\n            x):\n        return 1\n",
        "    def f(self): return {\n        1:\n        2}\n",
        "    def f(self):\n        return '''\ndef g():\n    def h():\n'''\n# it's\n        pass\n    x = 1\n",
        "    def f(self):\n        return [\n  1,\n    2]\n",
        "    if x:\n        def f(self):\n            pass\n    def g(self):  # a: 'b\n        pass",
        "    x = {\n    1: 2}\n    async def f(self):\n        pass\n",
    ):
        text = f"class A:\n{padding}{body}"
        assert ast.dump(classes.parse_class(text)) == ast.dump(ast.parse(text).body[0]), body


def test_the_wording_of_an_error_tells_no_targets_apart(tmp_path):
    code = "import sys\ntry: import json\nexcept ImportError:\n  m = sys.version_info[1]\n  raise ImportError(m)\nX = 1"
    path = make_wheel(tmp_path, "dep", files={"dep.py": code})
    answers = look_up_names(reader(path), TARGETS, [ImportPath("dep", ("X",))])
    assert len(set(map(id, answers.values()))) == 1


@pytest.mark.parametrize(
    "more", ["", "__all__.remove('A')", "__all__ += ['C']", "globals()['__all__'].append('C')", "del a, b"]
)
def test_exports_that_are_joined_on_demand_are_those_of_a_real_import(tmp_path, more):
    joined = "from . import a, b\nA = B = C = W = 1\n__all__ = list(set(a.__all__) | set(b.__all__))\n"
    files = {
        "dep/__init__.py": "from .core import *\nX = 1",
        "dep/core/__init__.py": joined + more,
        "dep/core/a.py": "__all__ = ['A']",
        "dep/core/b.py": "import sys\n__all__ = ['W'] if sys.version_info < (3, 9) else ['B']",
    }
    path = make_wheel(tmp_path, "dep", files=files)
    code = f"import sys; sys.path.append({str(path)!r}); import dep; print(*dir(dep))"
    real = set(subprocess.check_output([sys.executable, "-IS", "-c", code], text=True).split()) & set("ABCW")
    for target, answers in look_up_names(
        reader(path), TARGETS, [ImportPath("dep", (n,)) for n in "ABCW"]
    ).items():
        present = {need.attributes[0] for need, answer in answers.items() if answer.state == "present"}
        assert present == (real if target.python.minor > 8 else real ^ {"B", "W"}), target
    lazy = reader(path)
    look_up_names(lazy, TARGETS, [ImportPath("dep.core", ("__name__",))])
    assert ("dep/core/b.py" in lazy.release.namespaces) == ("__all__" in more)
