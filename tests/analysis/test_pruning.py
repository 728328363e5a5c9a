"""A pruned file has the names, the lines and the imports of the whole one."""

import ast
import sysconfig
from pathlib import Path

import pytest

from compat.analysis.source import pruning
from compat.analysis.source.parsing import decode
from compat.analysis.usage.scanner import scan

FILLER = "    x = 1\n" * 80


def imports(text):
    nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom))
    return sorted((node.lineno, ast.unparse(node)) for node in nodes)


def statements(text):
    return [(getattr(node, "name", ""), node.lineno) for node in ast.parse(text).body]


def test_the_standard_library_keeps_its_statements_and_imports():
    before = after = 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py")):
        text = decode(path.read_bytes())
        pruned = pruning.keep_imports(text, lambda module, name: False)
        assert (statements(pruned), imports(pruned)) == (statements(text), imports(text)), path
        assert statements(pruning.keep_foreign(text, "own", lambda *_: False)) == statements(text), path
        before, after = before + len(text), after + len(pruned)
    assert after < before / 2


@pytest.mark.parametrize(
    "start",
    [
        "import dep",
        "import os, dep.sub",
        "import other as dep",
        "from other import (\n    a,  # b, c as d\n    e as dep,\n)",
        "from other import a, \\\n    dep",
        "try: import dep\nexcept ImportError: pass",
    ],
)
def test_what_leads_to_another_distribution_is_kept(start):
    text = f"{start}\nfrom own import helper\nfrom . import near\nimport json\nmade = dep.make()\n"
    bodies = {"direct": "dep.f()", "by_variable": "made.f()", "by_function": "direct().f()", "run": "1"}
    bodies |= {"unrelated": "helper(near, json)"}
    text += (
        "".join(f"def {name}():\n{FILLER}    return {body}\n" for name, body in bodies.items()) + "run()\n"
    )
    functions = [
        n
        for n in ast.parse(pruning.keep_foreign(text, "own", lambda *_: False)).body
        if isinstance(n, ast.FunctionDef)
    ]
    assert [node.name for node in functions if len(node.body) == 1] == ["unrelated"]


@pytest.mark.parametrize("extent", ["imports", "foreign"])
def test_a_file_that_is_split_inside_brackets_is_scanned_whole(extent):
    text = f"def f():\n{FILLER}    return [\n1,\n]\nimport dep\n".encode()
    found = scan(text, "own", is_package=False, extent=extent)
    assert not found.problem and [(use.module, use.line) for use in found.uses] == [("dep", 85)]


def test_a_test_that_uses_a_newer_standard_library_is_scanned():
    text = b"import copy\ndef test_a(): copy.replace(1)\ndef test_b(): copy.copy(1)"
    found = scan(text, "own.tests", is_package=False, extent="imports")
    assert [(use.module, use.detail) for use in found.uses if use.kind == "feature"] == [("copy", "replace")]
