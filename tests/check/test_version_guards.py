"""A guard on a version has the result that Python gives it."""

import types

from check_kit import check
from packaging.version import parse
from packaging_kit import make_wheel

VERSIONS = ["1.1", "1.2.0", "1.9.1", "1.10", "1.10.2", "2.0.post1", "10.0"]
GUARDS = [
    "V.startswith('1.1')",
    "dep.__version__.startswith(('1.1.', '2'))",
    "V.endswith('.0')",
    "V >= '1.2'",
    "'1.9' < V < '2'",
    "V == '1.2'",
    "V[:3] == '1.1'",
    "V[0] == '1'",
    "'1.1' in V",
    "V in ('1.1', '1.10')",
    "float(V[:3]) >= 1.2",
    "V.split('.')[1] >= '2'",
    "V.split('.')[:2] >= ['1', '2']",
    "'.'.join(V.split('.')[:2]) == '1.10'",
    "int(V.split('.')[1]) >= 2",
    "tuple(map(int, V.split('.')[:2])) >= (1, 10, 0)",
    "tuple(int(p) for p in V.split('.')[:2]) >= tuple(int(p) for p in '1.9'.split('.'))",
    "parse(V) >= parse('1.2')",
    "parse(V).release >= (1, 10, 0)",
    "parse(V).minor == 10",
    "parse(V).base_version >= '1.2'",
    "str(parse(V)).startswith('1.1')",
    "parse(V) in (parse('1.2'), parse('10'))",
]


def failing(index, name, guards):
    """The releases in which each guard lets the import of a missing name run."""
    for version in VERSIONS:
        make_wheel(index.folder, name, version)
    code = f"import {name}\nfrom packaging.version import parse\nV = {name}.__version__\n"
    code += "".join(f"if {guard}:\n    from {name} import n{n}\n" for n, guard in enumerate(guards))
    make_wheel(index.folder, "app", files={"app/__init__.py": code}, requires=[name])
    findings = [
        f for f in check("app", "import", python=["3.11"], os=["linux"]).findings if f.severity == "error"
    ]
    return {
        guards[int(symbol.rpartition(".n")[2])]: list(f.releases) for f in findings for symbol in f.symbols
    }


def test_guards_agree_with_python(index):
    def holds(guard, version):
        return eval(guard, {"V": version, "dep": types.SimpleNamespace(__version__=version), "parse": parse})

    expected = {guard: found for guard in GUARDS if (found := [v for v in VERSIONS if holds(guard, v)])}
    assert failing(index, "dep", GUARDS) == expected


def test_torch_compares_its_version_string_as_a_version(index):
    assert failing(index, "torch", ["V >= '1.9'"]) == {"V >= '1.9'": VERSIONS[2:]}


def test_the_version_of_python_is_a_string_too(index):
    code = "import sys\nif sys.version >= '3.9':\n    import tomllib\nif sys.version[:3] == '3.1':\n    import imp"
    make_wheel(index.folder, "app", files={"app/__init__.py": code})
    findings = check("app", "python", python=["3.9", "3.10", "3.12"], os=["linux"]).findings
    assert sorted((f.symbols, f.pythons) for f in findings) == [
        (("imp",), ("3.12",)),
        (("tomllib",), ("3.9",)),
    ]
