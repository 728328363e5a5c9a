"""The resolver, held against what a real interpreter makes of the same files."""

import json
import subprocess
import sys
import zipfile
from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging_kit import make_wheel

from compat.analysis.names import dotted_paths
from compat.analysis.names.release import Release
from compat.analysis.names.resolver import Resolver
from compat.analysis.usage.records import parse_import_path
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.files import File
from compat.model.targets import Platform, Python, Target

HERE = Target(Python(sys.version_info.minor), Platform.current())
REALLY = """
import importlib, json, sys
sys.path.insert(0, sys.argv[1])
def has(text):
    module, _, name = text.partition(":")
    try:
        chain = f"import {module}; {module}.{name or '__name__'}"
        exec(f"from {module} import {name}" if name.isidentifier() else chain)
    except (ImportError, AttributeError):
        return False
    return True
print(json.dumps({text: has(text) for text in sys.argv[2:]}))
"""


def wheel_of(folder, files):
    return make_wheel(
        folder, "dep", files={k: dedent(v) if isinstance(v, str) else v for k, v in files.items()}
    )


def answers(path, names, target=HERE):
    resolver = Resolver(
        Release(open_wheel(Index(IndexSettings(no_index=True)), File.from_path(path))), target
    )
    return {name: dotted_paths.answer(resolver, parse_import_path(name)) for name in names}


def states(path, names, target=HERE):
    return {name: answer.state for name, answer in answers(path, names, target).items()}


LAZY_CLASS = """
    import importlib, types
    class Lazy(types.ModuleType):
        def __init__(self, name, path, table):
            super().__init__(name)
            self.__path__, self._homes = path, {n: m for m, names in table.items() for n in names}
        def __getattr__(self, name):
            if name not in self._homes:
                raise AttributeError(name)
            return getattr(importlib.import_module(f"{self.__name__}.{self._homes[name]}"), name)
"""

# Files, then names that are present, then names that are absent.
DECIDED = {
    "plain": (
        {
            "dep/__init__.py": "import os\nA, (B, *C) = 1, (2, 3)\ndef f(): D = 1\nclass K: E = 1\n"
            "# G = 1\nH: int\nI = 1\ndel I"
        },
        "dep:os dep:A dep:C dep:f dep:K dep:K.E",
        "dep:D dep:E dep:G dep:H dep:I dep.sub other",
    ),
    "submodules": (
        {
            "dep/__init__.py": "from . import a",
            "dep/a.py": "from . import b as c",
            "dep/b.py": "X = 1",
            "dep/n/m.py": "",
        },
        "dep:b dep:a.c.X dep.n.m dep.n:m",
        "dep:a.c.Y dep.a.c dep.n.k",
    ),
    "function over its module": (
        {"dep/__init__.py": "from .f import f", "dep/f.py": "def f(): pass\nX = 1"},
        "dep.f:X dep:f.__call__",
        "dep.f:Y",
    ),
    "stars": (
        {
            "dep/__init__.py": "from .a import *\nfrom .b import *\nfrom math import *\ndel Gone",
            "dep/a.py": "from .c import *\nA = _hidden = Gone = 1",
            "dep/b.py": "from . import c\n__all__ = ['B'] + c.MORE\n__all__.append('_D')\nB = M = _D = Left = 1",
            "dep/c.py": "C = 1\nMORE = ['M']",
        },
        "dep:A dep:B dep:C dep:M dep:_D dep:floor",
        "dep:_hidden dep:Left dep:Gone",
    ),
    "computed __all__": (
        {
            "dep/__init__.py": "from .a import *",
            "dep/a.py": "A = 1\n__all__ = [n for n in dir() if n[0] != '_']",
        },
        "dep:A",
        "dep:B",
    ),
    "exporting decorator": (
        {
            "dep/__init__.py": "from .a import *",
            "dep/a.py": "__all__ = []\ndef export(f):\n    __all__.append(f.__name__)\n    return f\n"
            "@export\ndef A(): pass",
        },
        "dep:A",
        "dep:B",
    ),
    "branches": (
        {
            "dep/__init__.py": """
                import sys
                from typing import TYPE_CHECKING
                if TYPE_CHECKING:
                    from os import path as Typed
                if sys.version_info >= (3, 8): New = 1
                else: Old = 1
                try:
                    from nowhere import Fast
                except ImportError:
                    Slow = 1
                def load():
                    global Late
                    Late = 1
                load()
            """
        },
        "dep:New dep:Slow dep:Late",
        "dep:Typed dep:Old",
    ),
    "loops": (
        {
            "dep/__init__.py": """
                import enum, sys
                from . import a
                for kind in ("int", "float"):
                    globals()[f"{kind}32"] = 1
                class Mode(enum.IntEnum):
                    FAST = 1
                for item in Mode:
                    setattr(sys.modules[__name__], item.name, item.value)
                for name in dir(a):
                    if not name.startswith("_"):
                        globals()[name] = getattr(a, name)
            """,
            "dep/a.py": "Copied = 1",
        },
        "dep:int32 dep:FAST dep:Copied",
        "dep:int64 dep:SLOW",
    ),
    "__getattr__": (
        {
            "dep/__init__.py": """
                import importlib
                from . import _new
                _REMOVED = {"Old": "use New"}
                _LAZY = {"Lazy": "_new"}
                def __getattr__(name):
                    if name in _REMOVED:
                        raise AttributeError(_REMOVED[name])
                    if name == "Alias":
                        return 1
                    try:
                        return getattr(importlib.import_module("." + _LAZY[name], __name__), name)
                    except KeyError:
                        return getattr(_new, name)
            """,
            "dep/_new.py": "Lazy = Forwarded = 1",
        },
        "dep:Alias dep:Lazy dep:Forwarded",
        "dep:Old dep:Other",
    ),
    "refused although a computed __all__ may have it": (
        {
            "dep/__init__.py": "from .a import *\ndef __getattr__(n):\n"
            " if n == 'int': raise AttributeError(n)\n return 1",
            "dep/a.py": "import os\nfrom builtins import int\nA = 1\n__all__ = os.path.normpath('A').split()",
        },
        "dep:A",
        "dep:int",
    ),
    "__getattr__ from a factory": (
        {
            "dep/__init__.py": "from ._lazy import attach\n__getattr__, __dir__ = attach(__name__, {'a': ['A']})",
            "dep/_lazy.py": """
                import importlib
                def attach(package, table):
                    homes = {name: module for module, names in table.items() for name in names}
                    def __getattr__(name):
                        if name not in homes:
                            raise AttributeError(name)
                        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
                    return __getattr__, lambda: list(homes)
            """,
            "dep/a.py": "A = B = 1",
        },
        "dep:A",
        "dep:B",
    ),
    "replaced by a lazy object": (
        {
            "dep/__init__.py": """
                import sys
                from . import dummies
                from ._lazy import Lazy
                table = {"a": ["A"], "dummies": [n for n in dir(dummies) if not n.startswith("_")]}
                if sys.argv:
                    table["a"].append("B")
                sys.modules[__name__] = Lazy(__name__, __path__, table)
            """,
            "dep/_lazy.py": LAZY_CLASS,
            "dep/a.py": "A = B = C = 1",
            "dep/dummies.py": "D = 1",
        },
        "dep:A dep:B dep:D",
        "dep:C",
    ),
    "table from a scan of its files": (
        {
            "dep/__init__.py": """
                import sys
                from ._lazy import Lazy, scan
                sys.modules[__name__] = Lazy(__name__, __path__, scan(__file__))
            """,
            "dep/_lazy.py": dedent(LAZY_CLASS) + "def scan(path): return {'models.bloom': ['BloomModel']}",
            "dep/models/bloom.py": "class BloomModel: pass\nclass Inner: pass\n__all__ = ['BloomModel']",
        },
        "dep:BloomModel",
        "dep:Inner",
    ),
    "aliases and patches": (
        {
            "dep/__init__.py": "import sys\nfrom . import new\nsys.modules[__name__ + '.old'] = new\nnew.Added = 1",
            "dep/new.py": "X = 1",
            "dep/gone.py": "raise ImportError('moved')",
        },
        "dep.old:X dep.new:Added",
        "dep.old:Y dep.older dep.gone",
    ),
    "first column inside strings and brackets": (
        {"dep/__init__.py": 'def f():\n    """\nFake = 1\n"""\n    return [\n1]\nReal = 1'},
        "dep:Real",
        "dep:Fake",
    ),
}


@pytest.mark.parametrize("case", DECIDED)
def test_agrees_with_the_interpreter(tmp_path, case):
    files, present, absent = DECIDED[case]
    path = wheel_of(tmp_path, files)
    expected = dict.fromkeys(present.split(), "present") | dict.fromkeys(absent.split(), "absent")
    assert states(path, expected) == expected
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp_path / "site")
    really = json.loads(
        subprocess.check_output([sys.executable, "-ISc", REALLY, tmp_path / "site", *expected])
    )
    assert really == {name: state == "present" for name, state in expected.items()}


UNDECIDED = {
    "computed key": ({"dep/__init__.py": "import os\nfor k in os.environ: globals()[k] = 1"}, "dep:X"),
    "globals given away": ({"dep/__init__.py": "import other\nother.fill(globals())"}, "dep:X"),
    "exec": ({"dep/__init__.py": "exec(open(__file__ + 'x').read())"}, "dep:X"),
    "star from elsewhere": ({"dep/__init__.py": "from other import *"}, "dep:X"),
    "open __getattr__": (
        {"dep/__init__.py": "import other\ndef __getattr__(n): return other.get(n)"},
        "dep:X",
    ),
    "registry": (
        {"dep/__init__.py": "T = {'a': 1}\ndef add(n): T[n] = 1\ndef __getattr__(n): return T[n]"},
        "dep:X",
    ),
    "writer called from elsewhere": ({"dep/__init__.py": "def add(n):\n    globals()[n] = 1"}, "dep:X"),
    "patched by an imported module": (
        {"dep/__init__.py": "from . import a", "dep/a.py": "import dep\ndep.X = 1"},
        "dep:X",
    ),
    "import hook": ({"dep.py": "import sys\nsys.meta_path.append(object())"}, "dep.moves"),
    "extended path": (
        {"dep/__init__.py": "__path__ = __import__('pkgutil').extend_path(__path__, 'dep')"},
        "dep:sub",
    ),
    "compiled": ({"dep/__init__.py": "from ._c import *", "dep/_c.abi3.so": b"\x7fELF"}, "dep:X"),
    "below a compiled module": ({"dep/__init__.py": "", "dep/_c.cp311-win_amd64.pyd": b"MZ"}, "dep._c.sub"),
    "registered by native code": ({"dep/__init__.py": "from .dep import *", "dep/dep.so": b"sub"}, "dep.sub"),
    "does not parse": ({"dep/__init__.py": "print 'x'"}, "dep:X"),
    "not text": ({"dep/__init__.py": b"\xff\xfe\x00"}, "dep:X"),
    "endless": (
        {"dep/__init__.py": "a = list('x' * 9)\ndef f(): return f() + f()\n__all__ = f()\nfrom o import *"},
        "dep:X",
    ),
}


@pytest.mark.parametrize("case", UNDECIDED)
def test_says_unknown_and_why(tmp_path, case):
    files, name = UNDECIDED[case]
    answer = answers(wheel_of(tmp_path, files), [name])[name]
    assert answer.state == "unknown"
    assert answer.reason


def test_compiled_modules_go_by_their_stubs_and_strings(tmp_path):
    files = {
        "dep/__init__.py": "from ._c import *",
        "dep/_c.pyi": "def psi(): ...",
        "dep/_c.abi3.so": b"\0psi\0phi\0",
    }
    expected = {"dep:psi": "present", "dep:phi": "unknown", "dep:triu": "absent"}
    assert states(wheel_of(tmp_path, files), expected) == expected
    files["dep/_c.abi3.so"] = b"a shim for a library elsewhere"
    shim = answers(wheel_of(tmp_path / "shim", files), ["dep:triu"])["dep:triu"]
    assert (shim.state, shim.unlisted) == ("unknown", True)


def test_a_web_of_star_imports_is_walked_once(tmp_path):
    files = {f"m{i}.py": "".join(f"from m{j} import *\n" for j in range(i + 1, 40)) for i in range(40)}
    assert states(wheel_of(tmp_path, files), ["m0:X"]) == {"m0:X": "absent"}


def test_lazy_loader(tmp_path):
    files = {
        "dep/__init__.py": "import lazy_loader as lazy\n"
        "__getattr__, __dir__, __all__ = lazy.attach_stub(__name__, __file__)",
        "dep/__init__.pyi": "from .a import A",
    }
    assert states(wheel_of(tmp_path, files), ["dep:A", "dep:B"]) == {"dep:A": "present", "dep:B": "absent"}


def test_answers_are_for_the_target(tmp_path):
    text = "import sys\nif sys.platform == 'win32': W = 1\nif sys.version_info[:2] < (3, 9): Old = 1"
    path = wheel_of(tmp_path, {"dep/__init__.py": text})
    old, new = Target(Python(8), Platform.parse("windows")), Target(Python(13), Platform.parse("linux"))
    assert set(states(path, ["dep:W", "dep:Old"], old).values()) == {"present"}
    assert set(states(path, ["dep:W", "dep:Old"], new).values()) == {"absent"}


def test_syntax_newer_than_the_host_hides_no_name(tmp_path):
    text = 'type A[T] = list[T]\nlazy import json\nB = t"{x["k"]}"\ndef C[T](x): pass\ntry: pass\nexcept X, Y: D = 1\n'
    expected = {f"dep:{name}": "present" for name in ("A", "json", "B", "C", "D")} | {"dep:T": "absent"}
    assert states(wheel_of(tmp_path, {"dep/__init__.py": text}), expected) == expected


NAMES = st.sampled_from("abc")
SIMPLE = st.one_of(
    st.builds("{} = {!r}".format, NAMES, NAMES),
    st.builds("globals()[{}] = 'a'".format, NAMES),
    st.builds("globals()[{!r} + '2'] = 'b'".format, NAMES),
    st.builds("del {}".format, NAMES),
    st.builds("{} = {}".format, NAMES, NAMES),
    st.builds("L.append({!r})".format, st.sampled_from("ade")),
    st.sampled_from(
        ["L = ['f']", "L += ['g']", "L.remove('a')", "globals().update({k: 'c' for k in L})", "1 / 0"]
    ),
)
TESTS = st.sampled_from(["len(L) > 1", "'a' in L", "a == 'b'", "not L", "id(L)"])


def compound(bodies):
    block = st.lists(bodies, min_size=1, max_size=3).map(
        lambda lines: "\n ".join("\n".join(lines).split("\n"))
    )
    return st.one_of(
        st.builds("if {}:\n {}\nelse:\n {}".format, TESTS, block, block),
        st.builds("for {} in list(L):\n {}".format, NAMES, block),
        st.builds("try:\n {}\nexcept Exception:\n {}".format, block, block),
    )


@settings(max_examples=250)
@given(st.lists(st.recursive(SIMPLE, compound, max_leaves=6), max_size=6))
def test_never_absent_what_running_binds(tmp_path_factory, statements):
    text, bound = "\n".join(["L = ['a']", "a = b = 'c'", *statements]), {}
    try:
        exec(text, bound)
    except Exception:
        return
    path = make_wheel(tmp_path_factory.mktemp("w"), "dep", files={"dep.py": text})
    assert "absent" not in states(path, [f"dep:{name}" for name in bound]).values()


@pytest.mark.parametrize(
    "test", ["PY3_99", "flags.PY3_99", "not IS_POSIX and not WIN", "PY3_99 and len('a')"]
)
def test_a_flag_of_another_module_decides_a_branch(tmp_path, test):
    flags = "import os, sys\nPY3_99 = sys.version_info >= (3, 99)\nIS_POSIX = os.name == 'posix'\nWIN = os.name == 'nt'"
    text = f"from . import flags\nfrom .flags import PY3_99, IS_POSIX, WIN\nif {test}: New = 1\nelse: Old = 1"
    path = wheel_of(tmp_path, {"dep/__init__.py": text, "dep/flags.py": flags})
    assert states(path, ["dep:New", "dep:Old"]) == {"dep:New": "absent", "dep:Old": "present"}
