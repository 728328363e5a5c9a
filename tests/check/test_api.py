"""The `api` family. Each case is also run for real, against each release."""

import zlib

import pytest
from check_kit import loud
from usage_kit import App

from compat.confirm import attempt

OLD_F, NEW_F = "def f(a, old=None): pass", "def f(a, new=None): pass"
OLD_C, NEW_C = "class C:\n def __init__(self, old=0): pass", "class C:\n def __init__(self, new=0): pass"
OLD_M, NEW_M = "class C:\n def m(self): pass", "class C:\n def n(self): pass"
DATA = "from dataclasses import dataclass\n@dataclass\nclass C:\n {}: int = 0"
HOOK = "class C:\n def run(self): self.step(1{})\n def step(self, a, b=0): pass"
ABSTRACT = "import abc\nclass C(abc.ABC):\n {}def m(self): pass"
MIXIN = "class Base:\n def tags(self): pass\nclass Mixin:\n {}"
ENTER = "\n def __enter__(self: 'T') -> 'T': return self\n def __exit__(self, *a): pass"
ASYNC_ENTER = ENTER.replace("def __", "async def __a")
MAKE = "\n @classmethod\n def make(cls: 'type[T]') -> 'T': return cls()"
RENAMING = """
def renamed(old, new):
    def decorate(f):
        def wrapper(*args, **kwargs):
            if old in kwargs:
                kwargs[new] = kwargs.pop(old)
            return f(*args, **kwargs)
        return wrapper
    return decorate
@renamed("old", "new")
"""
DEVICE = "\nclass cuda:\n requires_grad = True\n def requires_grad_(): pass\n def is_available(): return True"
REFUSING = """import dep, os
def _work(): dep.X
class Own:
 def __init__(self):
  if {}: raise OSError
 def m(self): _work()
"""
CALL = "import dep\ndef use():\n"
NATIVE = {"__init__.py": "from dep._c import *", "_c.so": b"f C"}

FAULTS = {
    "attribute": ("X = 1", "", CALL + " dep.X", "error api/missing-attribute dep.X"),
    "constructor with an unknown test": (
        "X = 1",
        "",
        REFUSING.format("os.getenv('HAS_VERSION')") + "def use(): Own().m()",
        "error api/missing-attribute dep.X",
    ),
    "constructor of another class replaced": (
        OLD_C,
        NEW_C + "\ndef mapped(class_):\n class_.__init__ = None",
        CALL + " dep.C(old=1)",
        "error api/unknown-keyword dep.C",
    ),
    "shim of another name": (
        "X = 1",
        "",
        CALL + " vars(dep).update({'Y': 1}, Z=2)\n dep.X",
        "error api/missing-attribute dep.X",
    ),
    "with": (
        OLD_M + ENTER,
        NEW_M + ENTER,
        CALL + " with dep.C() as c: c.m()",
        "error api/missing-member dep.C.m",
    ),
    "async with": (
        OLD_M + ASYNC_ENTER,
        NEW_M + ASYNC_ENTER,
        "import asyncio, dep\nasync def g():\n async with dep.C() as c: c.m()\ndef use(): asyncio.run(g())",
        "error api/missing-member dep.C.m",
    ),
    "awaited": (
        OLD_M + "\nasync def get() -> C: return C()",
        NEW_M + "\nasync def get() -> C: return C()",
        "import asyncio, dep\nasync def g(): (await dep.get()).m()\ndef use(): asyncio.run(g())",
        "warning api/missing-member dep.C.m",
    ),
    "name from a star": (
        "X = 1",
        "",
        "from dep import *\ndef use(): X",
        "warning api/missing-attribute dep.X",
    ),
    "star on import": (
        "X = 1",
        "",
        "from dep import *\nX.real\ndef use(): 0",
        "warning api/missing-attribute dep.X",
    ),
    "call from a star": (
        OLD_F,
        NEW_F,
        "from dep import *\ndef use(): f(1, old=2)",
        "error api/unknown-keyword dep.f",
    ),
    "module from an own star": (
        "X = 1",
        "",
        {
            "app/__init__.py": "from app.work import use",
            "app/work.py": "from .common import *\ndef use(): d.X",
            "app/common.py": "import dep as d",
        },
        "error api/missing-attribute dep.X",
    ),
    **{
        name: ("X = 1" + DEVICE, DEVICE, f"import dep\n{code}", f"{severity} api/missing-attribute dep.X")
        for name, (severity, code) in {
            "parameter named version": ("warning", "def use(api_version=1):\n if api_version > 0: dep.X"),
            "parameter named has": ("warning", "def use(has_bias=True):\n if has_bias: dep.X"),
            "variable named found": ("warning", "def use():\n found = [1]\n if found: dep.X"),
            "attribute of data": ("warning", "def use(x=dep.cuda):\n if x.requires_grad: dep.X"),
            "setter of data": ("error", "def use(x=dep.cuda):\n x.requires_grad_()\n dep.X"),
            "check of data": (
                "error",
                "def check_supported(x): pass\ndef use(x=1):\n check_supported(x)\n dep.X",
            ),
            "own test of data": (
                "warning",
                "def has_items(x): return len(x)\ndef use(x='a'):\n if has_items(x): dep.X",
            ),
            "switch": ("warning", "FAST = False\ndef use():\n if FAST: dep.X\nimport app\napp.FAST = True"),
            "setting from a function": (
                "warning",
                "def size(): return 1\nclass Own:\n def __init__(self): self.n = size()\n"
                " def m(self):\n  if self.n: dep.X\ndef use(): Own().m()",
            ),
            "device": ("warning", "def use():\n if dep.cuda.is_available(): dep.X"),
            "prose": ("warning", "def use():\n if str.strip('may not have run'): dep.X"),
            "name of a model": ("warning", "def use(name='resnet50'):\n if name == 'resnet50': dep.X"),
            "duck typing": (
                "warning",
                "def use(url: str = ''):\n if not hasattr(url, 'strip'): return\n dep.X",
            ),
            "converted": ("warning", "def use(t=1):\n try: float(t)\n except TypeError: return\n dep.X"),
            "option on self": (
                "warning",
                "class A:\n def __init__(self, on): self.enabled = on\n"
                " def m(self):\n  if self.enabled: dep.X\ndef use(): A(1).m()",
            ),
            "made once": (
                "warning",
                "class A:\n def m(self):\n  if not hasattr(self, 'x'): self.x = dep.X\ndef use(): A().m()",
            ),
            "made on first use": (
                "warning",
                "class A:\n def m(self):\n  try: return self.x\n"
                "  except AttributeError: self.x = dep.X\ndef use(): A().m()",
            ),
            "in a report of an error": (
                "warning",
                "def g(): 1 / 0\ndef use():\n try: g()\n except Exception: print(dep.X)",
            ),
            "member of an enumeration": ("warning", "class M:\n V2 = 2\ndef use(a=2):\n if a == M.V2: dep.X"),
            "switch of a dependency": ("warning", "def use():\n if dep.cuda.requires_grad: dep.X"),
            "class named Version": (
                "warning",
                "class Version: pass\ndef use():\n if not isinstance(1, Version): dep.X",
            ),
            "converted by a helper": (
                "error",
                "def g(a): pass\ndef use(a=1):\n try: g(a)\n except (TypeError, ValueError): return\n dep.X",
            ),
            "check of a login": (
                "warning",
                "def require_login(): pass\ndef use():\n require_login()\n dep.X",
            ),
            "decorator without a test": (
                "warning",
                "def only_once(f): return f\n@only_once\ndef use(): dep.X",
            ),
            "shown in a demo": ("error", "def use(): dep.X\nif __name__ == '__main__': use()"),
        }.items()
    },
    "global, just bound": (
        OLD_M,
        NEW_M,
        "import dep\nc = None\ndef use():\n global c\n c = dep.C()\n c.m()",
        "error api/missing-member dep.C.m",
    ),
    "module from a helper": (
        OLD_F,
        NEW_F,
        "def get():\n import dep\n return dep\ndef use(): get().f(1, old=2)",
        "error api/unknown-keyword dep.f",
    ),
    "merged keys": (
        OLD_F,
        NEW_F,
        CALL + " kw = {'a': 1}\n kw |= {'old': 2}\n dep.f(**kw)",
        "error api/unknown-keyword dep.f",
    ),
    "unpacked": (OLD_M, NEW_M, CALL + " n, c = 1, dep.C()\n c.m()", "error api/missing-member dep.C.m"),
    "asked for its own class": (
        OLD_M,
        NEW_M,
        CALL + " c = dep.C()\n assert isinstance(c, dep.C)\n c.m()",
        "warning api/missing-member dep.C.m",
    ),
    **{
        name: (
            "X = 1",
            "",
            f"import dep, json, sys\ndef use(text='1'):\n {body}",
            "error api/missing-attribute dep.X",
        )
        for name, body in {
            "logged and raised": "try: dep.X\n except Exception:\n  print(text)\n  raise",
            "wrapped": "try: dep.X\n except Exception as error: raise OSError from error",
            "only raised": "try: dep.X\n except AttributeError: raise",
            "else of a broad handler": "try: json.loads(text)\n except Exception: pass\n else: dep.X",
            "after a broad handler": "try:\n  with open(sys.executable): pass\n except Exception: return\n dep.X",
        }.items()
    },
    "after a test of the standard library": (
        "X = 1",
        "",
        CALL + " try: int('1')\n except Exception: return\n dep.X",
        "warning api/missing-attribute dep.X",
    ),
    "after a try that returns": (
        "X = 1",
        "",
        "import dep\ndef use(key=1):\n try: return {}[key]\n except Exception: pass\n dep.X",
        "warning api/missing-attribute dep.X",
    ),
    "member of an enumeration": (
        "import enum\nclass E(enum.Enum):\n A = 1\n B = 2",
        "import enum\nclass E(enum.Enum):\n B = 2",
        CALL + " dep.E.A, dep.E.B.value",
        "warning api/missing-member dep.E.A",
    ),
    "cast": (
        OLD_M,
        NEW_M,
        "import dep, typing\ndef use(): typing.cast(dep.C, eval('dep.C()')).m()",
        "warning api/missing-member dep.C.m",
    ),
    **{
        name: (
            OLD_M,
            NEW_M,
            f"import dep\nclass A:\n {body}\n def g(self): self.{use}.m()\ndef use(): A().g()",
            f"{severity} api/missing-member dep.C.m",
        )
        for name, body, use, severity in [
            ("class variable", "c = dep.C()", "c", "warning"),
            ("class in a class variable", "c = dep.C", "c()", "error"),
            ("property", "@property\n def c(self): return dep.C()", "c", "error"),
        ]
    },
    "getattr": ("X = 1", "", CALL + " getattr(dep, 'X')", "error api/missing-attribute dep.X"),
    "pattern": ("X = 1", "", CALL + " match 1:\n  case dep.X: pass", "warning api/missing-attribute dep.X"),
    "handler of another exception": (
        "X = 1\nclass Timeout(Exception): pass",
        "class Timeout(Exception): pass",
        CALL + " try: dep.X\n except dep.Timeout: pass",
        "error api/missing-attribute dep.X",
    ),
    "decorator that tests the caller": (
        "X = 1",
        "",
        "import dep\ndef login_required(f): return f\n@login_required\ndef use(): dep.X",
        "error api/missing-attribute dep.X",
    ),
    "attribute with a default": (
        OLD_M,
        NEW_M,
        "import dep\nclass A:\n def __init__(self, c=None): self.c = c or dep.C()\ndef use(): A().c.m()",
        "warning api/missing-member dep.C.m",
    ),
    "one of several lambdas": (
        "X = 1",
        "",
        CALL + " [lambda: dep.X, lambda: 0][0]()",
        "warning api/missing-attribute dep.X",
    ),
    "original of a vendored copy": (
        "X = 1",
        "",
        "try: from os.vendor.dep import X\nexcept ImportError: from dep import X\ndef use(): pass",
        "warning import/missing-name dep.X",
    ),
    "override that its class calls": (
        OLD_M,
        NEW_M,
        "import dep\nclass Own(dep.C):\n def m(self): super().m()\n def go(self): self.m()\ndef use(): Own().go()",
        "error api/missing-member dep.C.m",
    ),
    "member that only a sibling has": (
        OLD_M,
        NEW_M,
        "import dep\nclass A(dep.C):\n def go(self): self.m()\n"
        "class B(dep.C):\n def m(self): pass\ndef use(): A().go()",
        "warning api/missing-member dep.C.m",
    ),
    **{
        name: (
            "X = 1",
            "",
            f"import dep\ndef {name}(*a, **k): return lambda f: f\n{lines}\ndef use(): dep.X",
            "error api/missing-attribute dep.X",
        )
        for name, lines in {
            "version_option": "@version_option('1.0')",
            "option": "@option('--api', default='1.0')",
            "command": "only_build = command\n@command()\n@only_build()",
        }.items()
    },
    "beside a test for another release": (
        OLD_M,
        NEW_M,
        "import dep\ndef g(c: dep.C):\n c.m()\n if dep.__version__ < '1': dep.C\ndef use(): g(dep.C())",
        "warning api/missing-member dep.C.m",
    ),
    "added to": ("X = 1", "", CALL + " dep.X += 1", "error api/missing-attribute dep.X"),
    "default": (
        OLD_M,
        NEW_M,
        "import dep\ndef use(c=None): (c or dep.C()).m()",
        "warning api/missing-member dep.C.m",
    ),
    "standard base": (
        "import io\nclass C(io.IOBase):\n def m(self): pass\n def flush(self): pass",
        "import io\nclass C(io.IOBase): pass",
        CALL + " dep.C().m(), dep.C().flush()",
        "warning api/missing-member dep.C.m",
    ),
    **{
        name: (
            OLD_F,
            NEW_F,
            f"import dep\ndef use(**kw):\n {body}\n dep.f(1, **kw)",
            "error api/unknown-keyword dep.f",
        )
        for name, body in {
            "dictionary that is updated": "kw = {'old': 1}\n kw.update({})\n kw.get('a')",
            "dictionary that is read": "kw = {'old': 1}\n print(kw['old'], 'a' in kw)",
            "merged dictionary": "first = {'old': 1}\n kw = {**first, **kw}",
            "key by update": "kw.update(old=1)",
            "key by default": "kw.setdefault('old', 1)",
        }.items()
    },
    "type variable": (
        OLD_M + MAKE,
        NEW_M + MAKE,
        CALL + " dep.C.make().m()",
        "warning api/missing-member dep.C.m",
    ),
    "walrus": (OLD_M, NEW_M, CALL + " print(c := dep.C())\n c.m()", "error api/missing-member dep.C.m"),
    "partial": (
        OLD_F,
        NEW_F,
        "import dep, functools\ng = functools.partial(dep.f, old=2)\ndef use(): g(1)",
        "warning api/unknown-keyword dep.f",
    ),
    "override that another class calls": (
        "class C:\n def m(self, a): pass\ndef run(c): c.m(1)",
        "class C:\n def m(self, a, b): pass\ndef run(c): c.m(1, 2)",
        "import dep\nclass Own(dep.C):\n def m(self, a): pass\ndef use(): dep.run(Own())",
        "warning api/override dep.C.m",
    ),
    "wrong guard": (
        "X = 1",
        "",
        CALL + " if dep.__version__ >= '1.0': dep.X",
        "error api/missing-attribute dep.X",
    ),
    "keyword": (OLD_F, NEW_F, CALL + " dep.f(1, old=2)", "error api/unknown-keyword dep.f"),
    "new parameter": (OLD_F, "def f(a, b): pass", CALL + " dep.f(1)", "error api/missing-argument dep.f"),
    "too many": (
        OLD_F,
        "def f(a, *, old): pass",
        CALL + " dep.f(1, 2, **{})",
        "error api/surplus-argument dep.f",
    ),
    "twice": (
        "def f(a, b, old): pass",
        OLD_F,
        CALL + " dep.f(1, 2, old=3)",
        "error api/surplus-argument dep.f",
    ),
    "constructor": (OLD_C, NEW_C, CALL + " dep.C(old=1)", "error api/unknown-keyword dep.C"),
    "dataclass": (
        DATA.format("old"),
        DATA.format("new"),
        CALL + " dep.C(old=1)",
        "error api/unknown-keyword dep.C",
    ),
    "inherited": (
        OLD_C + "\nclass D(C): pass",
        NEW_C + "\nclass D(C): pass",
        CALL + " dep.D(old=1)",
        "error api/unknown-keyword dep.D",
    ),
    "forwarded by the dependency": (
        OLD_F + "\ndef g(**kw): f(1, **kw)",
        NEW_F + "\ndef g(**kw): f(1, **kw)",
        CALL + " dep.g(old=1)",
        "error api/unknown-keyword dep.g",
    ),
    "forwarded by the subject": (
        OLD_C,
        NEW_C,
        "import dep\nclass Own(dep.C):\n def __init__(self, **kw): super().__init__(**kw)\ndef use(): Own(old=1)",
        "error api/unknown-keyword dep.C",
    ),
    "dictionary": (
        OLD_F,
        NEW_F,
        CALL + " options = {'old': 1}\n dep.f(1, **options)",
        "error api/unknown-keyword dep.f",
    ),
    "re-export": (
        OLD_F,
        NEW_F,
        {
            "app/__init__.py": "from app.shims import f\ndef use(): f(1, old=2)",
            "app/shims.py": "from dep import f",
        },
        "error api/unknown-keyword dep.f",
    ),
    "a file that exists": (
        OLD_F,
        NEW_F,
        "import dep, pathlib\ndef use(p='x/y'):\n if not pathlib.Path(p).exists(): dep.f(1, old=2)",
        "warning api/unknown-keyword dep.f",
    ),
    "member": (OLD_M, NEW_M, CALL + " c = dep.C()\n c.m()", "error api/missing-member dep.C.m"),
    "annotated": (
        OLD_M,
        NEW_M,
        "import dep\ndef g(c: dep.C): c.m()\ndef use(): g(dep.C())",
        "warning api/missing-member dep.C.m",
    ),
    "factory": (
        OLD_M + "\ndef make() -> C: return C()",
        NEW_M + "\ndef make() -> C: return C()",
        CALL + " dep.make().m()",
        "warning api/missing-member dep.C.m",
    ),
    "self": (
        OLD_M,
        NEW_M,
        "import dep\nclass Own(dep.C):\n def go(self): self.m()\ndef use(): Own().go()",
        "warning api/missing-member dep.C.m",
    ),
    "attribute of an open class": (
        "class Meta(type): pass\nclass C(metaclass=Meta):\n def __init__(self): self.x = 1",
        "class Meta(type): pass\nclass C(metaclass=Meta): pass",
        "import dep\nclass Own(dep.C):\n def go(self): self.x\ndef use(): Own().go()",
        "warning api/missing-member dep.C.x",
    ),
    "override": (
        HOOK.format(""),
        HOOK.format(", b=2"),
        "import dep\nclass Own(dep.C):\n def step(self, a): pass\ndef use(): Own().run()",
        "warning api/override dep.C.step",
    ),
    "abstract": (
        ABSTRACT.format(""),
        ABSTRACT.format("@abc.abstractmethod\n "),
        "import dep\nclass Own(dep.C): pass\ndef use(): Own()",
        "warning api/abstract-method dep.C.m",
    ),
    "order": (
        MIXIN.format("pass"),
        MIXIN.format("def tags(self): super().tags()"),
        "import dep\nclass Own(dep.Base, dep.Mixin): pass\ndef use(): getattr(dep.Mixin, 'tags', id)(Own())",
        "warning api/base-order dep.Mixin.tags",
    ),
}

PATCH = "def patch(f): setattr(f.__annotations__['self'], f.__name__, f)\n"
LOOK_ALIKES = {
    "a method that a decorator adds": (
        "class C:\n def m(self): pass",
        f"{PATCH}class C: pass\n@patch\ndef m(self: C): pass",
        CALL + " dep.C().m()",
    ),
    "a method that the subject adds with a decorator": (
        "class C:\n def m(self): pass",
        "class C: pass",
        f"import dep\n{PATCH}class Own(dep.C): pass\n@patch\ndef m(self: Own): pass\ndef use(): Own().m()",
    ),
    "an attribute for each keyword": (
        "class C:\n def __init__(self, **given):\n  for k, v in given.items(): setattr(self, k, v)",
        "class C:\n def __init__(self, m): self._m = m\n @property\n def m(self): pass",
        CALL + " dep.C(m=1).m",
    ),
    "a list that a test of the version filters": (
        "def f(): pass",
        "def f(new=0): pass",
        "import dep\nFAST = [d for d, v in [('a', '2')] if dep.__version__ >= v]\n"
        "def use(d='a'):\n if d in FAST: dep.f(new=1)",
    ),
    "version guard": ("X = 1", "", CALL + " if dep.__version__ < '2': dep.X"),
    **{
        name: ("X = 1\n" + OLD_M, NEW_M, f"import dep\nclass A:\n {members}\ndef use(): A().go()")
        for name, members in {
            "flag on self": "def __init__(self): self.a = hasattr(dep, 'X')\n def go(self):\n  if self.a: dep.X",
            "flag in a class": "a = dep.__version__ < '2'\n def go(self):\n  if self.a: dep.X",
            "flag set in a branch": (
                "def __init__(self):\n  self.a = False\n  if dep.__version__ < '2': self.a = True\n"
                " def go(self):\n  if self.a: dep.X"
            ),
            "test in a method": "def a(self): return dep.__version__ < '2'\n def go(self):\n  if self.a(): dep.X",
            "version on self": (
                "def __init__(self): self.a = int(dep.__version__[0])\n def go(self):\n  if self.a < 2: dep.X"
            ),
            "test of an attribute's member": (
                "def __init__(self): self.c = dep.C()\n def go(self):\n  if hasattr(self.c, 'm'): dep.X"
            ),
            "tried on an attribute": (
                "def __init__(self): self.c = dep.C()\n"
                " def go(self):\n  try: self.c.n()\n  except AttributeError: self.c.m()"
            ),
        }.items()
    },
    **{
        name: (
            "X = 1\n" + OLD_M,
            NEW_M,
            f"import dep\ndef g(c: dep.C, v):\n {body}\ndef use(): g(dep.C(), (int(dep.__version__[0]), 0))",
        )
        for name, body in {
            "test of a parameter's member": "if not hasattr(c, 'n'): dep.X",
            "tried on a parameter": "try: c.n()\n except AttributeError: c.m()",
            "fallback after any error": "try: c.n()\n except Exception: c.m()",
            "version in a parameter": "if v < (2, 0): dep.X",
        }.items()
    },
    "method replaced on the object": (
        OLD_M,
        "class C:\n def m(self, new): pass",
        CALL + " c = dep.C()\n c.m = dict\n c.m()",
    ),
    "namesake in another module": (
        OLD_F,
        NEW_F,
        {
            "app/__init__.py": "from app.work import use\ndef g(): pass\ng()",
            "app/work.py": "import dep\ndef g(): dep.f(1, old=2)\ndef use():\n try: g()\n except TypeError: pass",
        },
    ),
    "own check": (
        "X = 1",
        "",
        "import dep\ndef require_old():\n if dep.__version__ > '2': raise SystemExit\n"
        "def use():\n require_old()\n dep.X",
    ),
    "for mypy": (
        "X = 1",
        "",
        "import dep, os\nMYPY_RUNNING = os.getenv('NO')\nif MYPY_RUNNING: dep.X\nuse = dict",
    ),
    "rebound after a closure ran": (
        OLD_M,
        NEW_M,
        "import dep\nclass Own:\n def m(self): pass\ndef use():\n c = Own()\n def g(): c.m()\n g()\n c = dep.C()",
    ),
    "not awaited": (
        "class C:\n def close(self): pass\nasync def get() -> C: return C()",
        "class C: pass\nasync def get() -> C: return C()",
        CALL + " dep.get().close()",
    ),
    "any member from a branch": (
        "class C:\n m = 1",
        "class C:\n def __getattr__(self, n):\n  if n[0] == '_': raise AttributeError\n  else: return n",
        CALL + " dep.C().m",
    ),
    "key popped for the same call": (
        OLD_F,
        NEW_F,
        CALL + " kw = {'a': 1}\n dep.f(kw.pop('a'), **kw)",
    ),
    "exit for one case": (
        "X = 1",
        "",
        "import dep\ndef use(key=None):\n if key and not hasattr(dep, 'X'): return\n if key: dep.X",
    ),
    "getattr as a test": (
        OLD_M,
        NEW_M,
        CALL + " c = dep.C()\n if getattr(c, 'n', None): return c.n()\n c.m()",
    ),
    "and-or as a conditional": (
        "X = 1",
        "Y = 1",
        CALL + " return getattr(dep, 'Y', None) and dep.Y or dep.X",
    ),
    "super of an inner class": (
        OLD_M,
        NEW_M,
        "import dep\nclass Base:\n def m(self): pass\nclass Own(dep.C):\n def make(self):\n"
        "  class Inner(Base):\n   def m(self): super().m()\n  Inner().m()\ndef use(): Own().make()",
    ),
    "constructor that refuses the release": (
        "X = 1",
        "",
        REFUSING.format("dep.__version__ > '2'") + "def use():\n try: Own().m()\n except OSError: pass",
    ),
    "private switch": ("X = 1", "", "_FAST = False\n" + CALL + " if _FAST: dep.X"),
    "empty abstract subclass": (
        ABSTRACT.format(""),
        ABSTRACT.format("@abc.abstractmethod\n "),
        "import dep\nclass Own(dep.C): pass\ndef use(x: Own = None): pass",
    ),
    "flag from a plainly named function": (
        "X = 1",
        "",
        "import dep\n_HAS = hasattr(dep, 'X')\ndef fused():\n if not _HAS: return False\n return True\n"
        "class Own:\n def __init__(self): self.fast = fused()\n def m(self):\n  if self.fast: dep.X\n"
        "def use(): Own().m()",
    ),
    **{
        f"constructor replaced on {owner}": (
            OLD_C,
            f"{NEW_C}\n thisown = 1\nthe_class = C\n{owner}.__init__ = lambda self, old: None",
            CALL + " dep.C(old=1)",
        )
        for owner in ("C", "the_class")
    },
    "member from a metaclass": (
        "class C: m = 1",
        "class M(type):\n def __new__(cls, name, bases, space):\n  space['m'] = 1\n"
        "  return super().__new__(cls, name, bases, space)\nclass C(metaclass=M): pass",
        CALL + " dep.C.m",
    ),
    "second spelling of each member": (
        OLD_M,
        "class C:\n def M(self): pass\ndef lower(cls):\n"
        " for k, v in list(vars(cls).items()):\n  if k.isupper(): setattr(cls, k.lower(), v)\nlower(C)",
        CALL + " dep.C().m()",
    ),
    "alias by a decorator": (
        OLD_F,
        "def g(a, old=None): pass\ndef alias(one): return lambda _: one\n@alias(g)\ndef f(): ...",
        CALL + " dep.f(1, old=2)",
    ),
    "one of two stars": ("sep = 1", "", "from dep import *\nfrom posixpath import *\ndef use(): sep"),
    "star and a global": (
        "X = 1",
        "",
        "from dep import *\ndef use():\n g()\n X\ndef g():\n global X\n X = 2",
    ),
    "star and a handler": ("X = 1", "", "from dep import *\ndef use():\n try: X\n except NameError: pass"),
    "star and a name of no release": (
        "",
        "",
        "from dep import *\nimport gettext\ngettext.install('a')\ndef use(): _",
    ),
    "moved up from a subclass": (
        "class C: pass\nclass D(C):\n def m(self): pass",
        OLD_M + "\nclass D(C): pass",
        "import dep\ndef g(c: dep.C): c.m()\ndef use(): g(dep.D())",
    ),
    "left to another base": (
        OLD_M + "\nclass B: pass",
        "class C:\n def __init__(self): self.m()\nclass B:\n def m(self): pass",
        "import dep\nclass Own(dep.C):\n @classmethod\n def go(cls): cls.m\ndef use(): type('', (Own, dep.B), {}).go()",
    ),
    "computed by a class decorator": (
        OLD_M,
        "NAMES = ['m']\ndef add(cls):\n for name in NAMES: setattr(cls, name, dict)\n return cls\n@add\nclass C: pass",
        CALL + " dep.C().m()",
    ),
    "hook of a plugin": (
        "class C:\n def dep_done(self): pass",
        "class C:\n def dep_done(self, item): pass",
        "import dep\nclass Own(dep.C):\n def dep_done(self): pass\ndef use(): Own().dep_done()",
    ),
    "after a probe": ("X = Y = 1", "", CALL + " try: dep.Y\n except Exception: return\n dep.X"),
    "raised only sometimes": (
        "X = 1",
        "",
        CALL + " try: dep.X\n except Exception:\n  if dep: return\n  raise",
    ),
    "nonlocal": (OLD_M, NEW_M, CALL + " c = dep.C()\n def g():\n  nonlocal c\n  c = ''\n g()\n c.upper()"),
    "global": (
        OLD_M,
        NEW_M,
        "import dep\nc = dep.C()\ndef g():\n global c\n c = ''\ndef use(): g(), c.upper()",
    ),
    "asked for another class": (OLD_M, NEW_M, CALL + " c = dep.C()\n if isinstance(c, str): c.upper()"),
    "swapped": (OLD_M, NEW_M, CALL + " a, b = dep.C(), ''\n a, b = b, a\n a.upper()"),
    "set again by a subclass": (
        OLD_M + "\nclass D:\n def x(self): pass",
        NEW_M + "\nclass D:\n def x(self): pass",
        "import dep\nclass A:\n def __init__(self): self.c = dep.C()\n def go(self): self.c.x()\n"
        "class B(A):\n def __init__(self): self.c = dep.D()\ndef use(): B().go()",
    ),
    "abstract base that registers": (*[ABSTRACT.format("")] * 2, CALL + " dep.C.register(dict)"),
    "moved to the metaclass": (
        "class C:\n @classmethod\n def m(cls): pass",
        "class Meta(type):\n def m(cls): pass\nclass C(metaclass=Meta): pass",
        CALL + " dep.C.m()",
    ),
    "override that the base inspects": (
        HOOK.format(""),
        "def n(f): return f.__code__.co_argcount\nclass C:\n"
        " def run(self): self.step(1, 2) if n(self.step) > 2 else self.step(1)",
        "import dep\nclass Own(dep.C):\n def step(self, a): pass\ndef use(): Own().run()",
    ),
    "annotation for one of two releases": (
        "class C: pass\nclass D:\n def m(self): pass",
        OLD_M + "\nD = C",
        "import dep\ndef g(c: dep.C):\n c.m()\n if dep.__version__ >= '2': dep.C\ndef use(): g(dep.D())",
    ),
    "fallback after the try": (
        OLD_F,
        NEW_F,
        CALL + " try: return dep.f(1, new=2)\n except TypeError: pass\n dep.f(1, old=2)",
    ),
    "unpacked version": (
        "X = 1",
        "",
        "import dep\nfirst, second = (int(n) for n in dep.__version__.split('.'))\ndef use():\n if first < 2: dep.X",
    ),
    "class for a compiler": (
        *["class C:\n def __new__(cls): raise NotImplementedError\ndef jit(f): return dict"] * 2,
        "import dep\n@dep.jit\ndef use(): dep.C(1, 2)",
    ),
    "getattr with a default": (OLD_M, NEW_M, CALL + " c = dep.C()\n if getattr(c, 'm', None): c.m()"),
    "handler of a tuple": (
        "X = 1",
        "",
        "import dep\nALL = (AttributeError,)\ndef use():\n try: dep.X\n except ALL: pass",
    ),
    "bound again in a loop": (
        OLD_M,
        NEW_M,
        CALL + " c = dep.C()\n for n in 0, 1:\n  if n: c.upper()\n  c = ''",
    ),
    "name in a dictionary": ("X = 1", "Y = 1", CALL + " return dep.Y if 'Y' in dep.__dict__ else dep.X"),
    "name in a list": ("X = 1", "Y = 1", CALL + " return dep.Y if 'X' not in dir(dep) else dep.X"),
    "another member as the test": (
        f"{OLD_M}\n{OLD_F}",
        f"{NEW_M}\n{NEW_F}",
        CALL + " dep.f(1, new=1) if hasattr(dep.C, 'n') else dep.f(1, old=1)",
    ),
    "result or a default": (
        OLD_M,
        NEW_M,
        "import dep\ndef g(c): return c or dep.C()\ndef use(): g('a').upper()",
    ),
    "key that an inner function removes": (
        OLD_F,
        NEW_F,
        CALL + " kw = {'old': 1}\n def g(): kw.pop('old')\n g()\n dep.f(1, **kw)",
    ),
    "after a return": ("X = 1", "", CALL + " return\n dep.X"),
    "override for a later release": (
        "class C:\n def run(self): pass",
        "class C:\n def run(self): self.hook()\n def hook(self): pass\n def m(self): pass",
        "import dep\nclass Own(dep.C):\n def hook(self): self.m()\ndef use(): Own().run()",
    ),
    "version with a rest": (
        "X = 1",
        "",
        CALL + " first, *_ = map(int, dep.__version__.split('.'))\n if first < 2: dep.X",
    ),
    "match of the version": (
        "X = 1",
        "Y = 1",
        CALL + " match dep.__version__[0]:\n  case '1': dep.X\n  case _: dep.Y",
    ),
    "not of its annotated class": (
        OLD_M,
        NEW_M,
        "import dep\nclass Own:\n m = dict\ndef g(c: dep.C):\n if not isinstance(c, dep.C): c.m()\ndef use(): g(Own())",
    ),
    "descriptor": (
        *["class C:\n def __get__(self, *a): return 'a'"] * 2,
        "import dep\nclass A:\n c = dep.C()\ndef use(): A().c.upper()",
    ),
    "function as a method": (OLD_F, NEW_F, "import dep\nclass A:\n f = dep.f\ndef use(): A().f()"),
    "override that nothing calls": (
        OLD_M,
        NEW_M,
        "import dep\nclass A(dep.C):\n def m(self): super().m()\nuse = A",
    ),
    "inner function under a guard": (
        "X = 1",
        "",
        "import dep\nclass A:\n def go(self):\n  def old(): dep.X\n"
        "  if dep.__version__ < '2': old()\ndef use(): A().go()",
    ),
    "override that names its base": (
        OLD_M,
        NEW_M,
        "import dep\nclass A(dep.C):\n def m(self): dep.C.m(self)\nuse = A",
    ),
    "after a search": ("X = 1", "Y = 1", CALL + " for name in 'Y':\n  if hasattr(dep, name): return\n dep.X"),
    "hasattr": ("X = 1", "", CALL + " return dep.X if hasattr(dep, 'X') else 0"),
    "shim": ("X = 1", "", "import dep\nsetattr(dep, 'X', 1)\ndef use(): dep.X"),
    "shim by item": ("X = 1", "", "import dep\ndep.__dict__['X'] = 1\ndef use(): dep.X"),
    "shim by update": ("X = 1", "", "import dep\nvars(dep).update(dict(X=1))\ndef use(): dep.X"),
    "member by update": (OLD_M, NEW_M, CALL + " c = dep.C()\n vars(c).update(m=dict)\n c.m()"),
    "member by default": (OLD_M, NEW_M, CALL + " c = dep.C()\n c.__dict__.setdefault('m', dict)\n c.m()"),
    "member by object": (OLD_M, NEW_M, CALL + " c = dep.C()\n object.__setattr__(c, 'm', dict)\n c.m()"),
    "partial that is completed": (
        OLD_F,
        "def f(a, b): pass",
        "import dep, functools\ndef use(): functools.partial(dep.f, 1)(2)",
    ),
    "one of several results": (
        "def jit(f): return f",
        "def jit(f):\n def wrap(g): return g\n if f: return wrap(f)\n return wrap",
        CALL + " dep.jit(max)(1, 2)",
    ),
    "mixin": (
        OLD_M + "\nclass D(C): pass",
        "class C:\n def n(self): self.a(self.b(), self.c())\nclass B:\n def m(self): pass\nclass D(C, B): pass",
        "import dep\ndef g(c: dep.C): c.m()\ndef use(): g(dep.D())",
    ),
    "override that takes any keyword": (
        "class C:\n def m(self, a): pass\ndef run(c): c.m(1)",
        "class C:\n def m(self, a, b): pass\ndef run(c): c.m(1, b=2)",
        "import dep\nclass Own(dep.C):\n def m(self, a, **more): pass\ndef use(): dep.run(Own())",
    ),
    "class that is asked": (OLD_M, NEW_M, CALL + " if not getattr(dep.C, 'm', None): return\n dep.C().m()"),
    "added by a decorator": (
        OLD_M,
        "class C: pass\ndef option(f): setattr(C, f.__name__, f)\n@option\ndef m(self): pass",
        CALL + " dep.C().m()",
    ),
    "handled": (OLD_F, NEW_F, CALL + " try: dep.f(1, old=2)\n except TypeError: dep.f(1)"),
    "decorator": (OLD_F, RENAMING + NEW_F, CALL + " dep.f(1, old=2)"),
    "documented by an interface": (
        "class C:\n def __init__(self): self.x = 1\ndef make(): return C()",
        "class C:\n '''Attributes:\\n\\n    x: A number.\\ny'''\ndef make(): return type('D', (C,), {'x': 1})()",
        "import dep\ndef read(one: dep.C): one.x\ndef use(): read(dep.make())",
    ),
    "keys for another mode": (
        OLD_F,
        NEW_F,
        "import dep\ndef use(mode='b'):\n if mode != 'a': kw = {}\n else: kw = {'old': 1}\n"
        " if mode == 'b': dep.f(1, **kw)",
    ),
    "popped": (OLD_F, "def f(a, **kw):\n kw.pop('old')\n g(**kw)\ndef g(): pass", CALL + " dep.f(1, old=2)"),
    "renamed by the subject": (
        OLD_F,
        NEW_F,
        CALL + " kw = {'old': 1}\n if dep.__version__ >= '2': kw['new'] = kw.pop('old')\n dep.f(1, **kw)",
    ),
    "signature read": (
        OLD_F,
        NEW_F,
        "import dep, inspect\ndef use():\n if 'old' in inspect.signature(dep.f).parameters: dep.f(1, old=2)",
    ),
    "delegated": (
        OLD_M,
        "class C:\n def __getattr__(self, name): return getattr(dict, 'fromkeys')",
        CALL + " dep.C().m",
    ),
    "set in __init__": (OLD_M, "class C:\n def __init__(self): self.m = dict", CALL + " dep.C().m()"),
    "own member": (OLD_M, NEW_M, "import dep\nclass Own(dep.C):\n def m(self): pass\ndef use(): Own().m()"),
    "left to subclasses": (
        "class C:\n def m(self, a=0): raise NotImplementedError\nclass D(C):\n def m(self, a=0): pass",
        "class C:\n def m(self, a): raise NotImplementedError\nclass D(C):\n def m(self, a=0): pass",
        "import dep\ndef g(c: dep.C): c.m()\ndef use(): g(dep.D())",
    ),
    "helper that returns nothing": (
        OLD_F + "\nclass Old: pass",
        NEW_F,
        "import dep\ntry:\n from dep import Old\n USE = True\nexcept ImportError: USE = False\n"
        "def default():\n if USE: return Old()\n"
        "def use():\n kw = {}\n one = default()\n if one: kw['old'] = one\n dep.f(1, **kw)",
    ),
    "diamond through the dependency": (
        NEW_C + "\nclass D(C): pass",
        NEW_C + "\nclass D(C): pass",
        "import dep\nclass Mixin(dep.C): pass\nclass Base(dep.D):\n def __init__(self, own): pass\n"
        "class Both(Mixin, Base):\n def __init__(self): super().__init__(own=1)\ndef use(): Both()",
    ),
    "stand-in for an import": (
        "X = 1",
        "new = 1",
        "import dep\ntry: from dep import new\nexcept ImportError: new = None\ndef use():\n if new is None: dep.X",
    ),
    "any name": (OLD_M, "class C:\n def __getattr__(self, name): return dict", CALL + " dep.C().m()"),
    "subclass at run time": (
        "class C: pass\nclass D(C):\n def m(self): pass",
        "class C: pass\nclass D(C):\n def m(self): pass",
        "import dep\ndef g(c: dep.C): c.m()\ndef use(): g(dep.D())",
    ),
}


def judged(tmp_path, old, new, code):
    """What the check says, and whether the code really works, with the old release and the new."""
    app = App(tmp_path)
    wheels = [
        app.release("dep", v, f"__version__ = '{v}'\n{text}") for v, text in (("1.0", old), ("2.0", new))
    ]
    return loud(app.check("import,api", code)), [app.works_with(wheel) for wheel in wheels]


@pytest.mark.parametrize("name", FAULTS)
def test_a_use_that_fails_on_one_release_is_reported(tmp_path, name):
    *case, expected = FAULTS[name]
    found, works = judged(tmp_path, *case)
    assert works == [True, False]
    assert [(f"{f.severity} {f.rule} {' '.join(f.symbols)}", f.releases) for f in found] == [
        (expected, ("2.0",))
    ]
    assert found[0].sites[0].startswith(("app/__init__.py:", "app/work.py:"))


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_use_that_works_on_both_is_not(tmp_path, name):
    assert judged(tmp_path, *LOOK_ALIKES[name]) == ([], [True, True])


def test_members_that_the_dependency_writes_into_its_classes(tmp_path):
    wrappers = """
        def replace(the_class, name, method):
            setattr(the_class, name, method)
        def handle(the_class):
            replace(the_class, "train", lambda self, x: None)
            the_class.added = dict
    """
    files = {
        "dep/ops.py": "def add(cls):\n for name in ['div']: setattr(cls, name, dict)",
        "dep/__init__.py": "from dep.native import C\nfrom dep import wrappers\nwrappers.handle(C)",
        "dep/native.py": "from dep import ops\nclass C:\n def train(self, n, x): pass\nops.add(C)",
        "dep/wrappers.py": wrappers,
    }
    app = App(tmp_path)
    wheel = app.release("dep", "1.0", files)
    found = loud(
        app.check(
            "api", CALL + " dep.C().train(1)\n dep.C().added(), dep.C().div\ndef other(): dep.C().absent"
        )
    )
    assert [one.symbols for one in found] == [("dep.C.absent",)] and app.works_with(wheel)


def test_the_cases_cover_every_rule():
    assert {case[-1].split()[1] for case in FAULTS.values()} >= {
        "api/missing-attribute", "api/missing-member", "api/unknown-keyword", "api/missing-argument",
        "api/surplus-argument", "api/override", "api/abstract-method", "api/base-order",
    }  # fmt: skip


def test_an_error_moves_the_range_and_names_the_keyword(tmp_path):
    app = App(tmp_path)
    for version, text in (("1.0", OLD_F), ("2.0", NEW_F), ("3.0", NEW_F)):
        app.release("dep", version, text)
    app.release("dep", "4.0", NEW_F, tag="cp27-none-any")
    result = app.check("api", CALL + " dep.f(1, new=2)")
    error, note = result.findings
    assert (error.argument, result.ranges[0].not_ruled_out) == ("new", ">=2.0") and "`new`" in error.message
    assert note.rule == "api/not-read"


def test_an_attribute_that_is_read_on_import_keeps_its_rule(tmp_path):
    found, _ = judged(tmp_path, "X = 1", "", "import dep\ndep.X")
    assert [finding.rule for finding in found] == ["import/missing-name"]


@pytest.mark.parametrize(
    ("shim", "code"),
    [
        ("import dep", "from app.shim import dep\ndep.X"),
        ("import dep", "from app.shim import dep\ndep.X()"),
        ("import dep as d", "from . import shim\nclass C:\n x = shim.d.X"),
        ("import dep as d", "import app.shim\ndef f(x=app.shim.d.X): pass"),
        ("import dep\nd = dep", "from .shim import d\nclass C(d.X): pass"),
        ("try:\n import dep\nexcept ImportError:\n dep = None", "from .shim import dep\ndep.X"),
        ("", "import dep\nd = dep\nd.X"),
        ("", "import importlib\nd = importlib.import_module('dep')\nd.X"),
        ("", "import dep\nx = (\n dep\n .X\n)"),
        ("", "import dep\nxs = [dep.X for _ in 'a']"),
    ],
)
def test_an_attribute_that_is_read_on_import_by_a_detour_is_reported_once(tmp_path, shim, code):
    files = {"app/shim.py": shim, "app/__init__.py": f"{code}\ndef use(): pass"}
    found, works = judged(tmp_path, "X = dict", "", files)
    assert works == [True, False]
    assert [(finding.symbols, finding.releases) for finding in found] == [(("dep.X",), ("2.0",))]


def test_a_local_wheel_that_refuses_the_python_is_not_held_against_it(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", "X = 1")
    app.release("dep", "2.0", "", python=">=3.12")
    assert loud(app.check("import,api", "from dep import X")) == []


@pytest.mark.parametrize("source", ["from app.flags import OK", "from typing import TYPE_CHECKING as OK"])
def test_type_checking_is_a_guard_under_another_name(tmp_path, source):
    files = {
        "app/flags.py": "from typing import TYPE_CHECKING as OK",
        "app/__init__.py": f"{source}\nif OK:\n from dep import X\ndef use(): pass",
    }
    assert judged(tmp_path, "X = 1", "", files) == ([], [True, True])


def test_a_stub_is_believed_only_beside_one_that_has_the_keyword(tmp_path):
    app = App(tmp_path)
    for version, extra in (("1.0", ", old: int = ..."), ("2.0", "")):
        stub = f"from typing import overload\n@overload\ndef f(a: int{extra}): ...\n@overload\ndef f(a: str): ..."
        files = {"dep/__init__.py": "from dep._c import f", "dep/_c.so": b"f", "dep/_c.pyi": stub}
        app.release("dep", version, files)
    found = loud(app.check("api", CALL + " dep.f(1, old=2)\n dep.f(1, never=3)"))
    assert [(f.severity, f.argument, f.releases) for f in found] == [("warning", "old", ("2.0",))]


@pytest.mark.parametrize(
    ("dotted", "kind", "argument", "outcome"),
    [
        ("textwrap.TextWrapper", "unknown-keyword", "width", "works"),
        ("textwrap.TextWrapper", "unknown-keyword", "height", "fails"),
        ("textwrap.fill", "unknown-keyword", "tabsize", "unknown"),
        ("textwrap.TextWrapper.wrap", "missing-argument", "text", "fails"),
        ("textwrap.TextWrapper.wrap", "surplus-argument", "1", "works"),
        ("textwrap.TextWrapper.wrap", "surplus-argument", "2", "fails"),
        ("textwrap.TextWrapper.wrap", "surplus-argument", "text", "unknown"),
    ],
)
def test_confirming_holds_a_call_to_the_real_signature(dotted, kind, argument, outcome):
    assert attempt.try_call(dotted, kind, argument)[0] == outcome


def test_confirming_knows_the_attributes_of_instances():
    assert [attempt.try_name(f"textwrap.TextWrapper.{name}")[0] for name in ("width", "height")] == [
        "works",
        "fails",
    ]


@pytest.mark.parametrize(
    ("use", "shared", "name", "old", "new"),
    [
        (
            "dep.Blue",
            {"__init__.py": "import os\nglobals().update(os.environ)"},
            "__init__.pyi",
            "Blue: int",
            "x: int",
        ),
        (
            "dep.Blue",
            {"__init__.py": "import os\nglobals().update(os.environ)"},
            "__init__.pyi",
            "x: int",
            "class Blue: ...",
        ),
        (
            "dep.X",
            {
                "fill.py": "import sys\nclass F:\n def f(s, m): m.__dict__.update(X=1)\nF().f(sys.modules['dep'])"
            },
            "__init__.py",
            "X = 1",
            "from . import fill",
        ),
        ("dep.f(a=1)", NATIVE, "_c.pyi", "def f(a, /): ...", "def f(a): ..."),
        (
            "dep.C(a=1)",
            NATIVE,
            "_c.pyi",
            "class C:\n a: int\n def __init__(self): ...",
            "class C:\n a: int\n def __init__(self, a=...): ...",
        ),
        ("dep.f(a=1)", NATIVE, "_c.pyi", "def f(a): ...", "def f(a_or_b, /): ..."),
        ("dep.f(1, 2)", NATIVE, "_c.pyi", "def f(a, b=...): ...", "def f(a, *, b=...): ..."),
        (
            "dep.X",
            {
                "base.py": "import sys\nclass B:\n def export(c):\n"
                "  for n in ['X']: setattr(sys.modules[c.__module__], n, 1)"
            },
            "__init__.py",
            "X = 1",
            "from .base import B\n@B.export\nclass C: pass",
        ),
        (
            "dep.C().x",
            {"plugin.py": "def extend(c): c.x = 1"},
            "__init__.py",
            "class C: x = 1",
            "class C: pass",
        ),
        (
            "dep.X",
            {"aid.py": "def fill(module):\n for name in NAMES: setattr(module, name, 1)"},
            "__init__.py",
            "X = 1",
            "from other import find_current_module\nfrom . import aid\naid.fill(find_current_module())",
        ),
        (
            "dep.util.inner",
            {
                "util/__init__.py": "",
                "util/inner.py": "",
                "parts/__init__.py": "from . import util\n__all__ = [k for k, v in locals().items() if callable(v)]",
                "parts/util.py": "",
            },
            "__init__.py",
            "from . import util",
            "from . import util\nfrom .parts import *",
        ),
        (
            "dep.errors.Late",
            {"__init__.py": "from dep import _c, errors", "_c.so": b"\0dep.errors\0Late\0"},
            "errors.py",
            "Late = 1",
            "",
        ),
        (
            "dep.C().m()",
            {"real.py": OLD_M, "dummy.py": "class C: pass"},
            "__init__.py",
            "from .real import C",
            "import other\nif other.is_there(): from .real import C\nelse: from .dummy import *",
        ),
        ("dep.f(1)", NATIVE, "_c.pyi", "def f(a, b=...): ...", "def f(a, b): ..."),
        (
            "dep.C(1, a=2)",
            NATIVE,
            "_c.pyi",
            "class C:\n def __init__(self, n, a): ...",
            "class C:\n def __init__(n, a): ...",
        ),
        (
            "dep.C().size",
            {"__init__.pyi": "\nclass C:\n size: int\n"},
            "__init__.py",
            "class C:\n def __init__(self): self.size = 1",
            "class C:\n def __init__(self): fill(self)",
        ),
        (
            "dep.X",
            {},
            "__init__.py",
            "X = 1",
            "import sys\ndef load():\n del sys.modules['dep']\n import dep\nload()",
        ),
    ],
)
def test_what_native_or_computed_code_may_supply_is_not_reported(tmp_path, use, shared, name, old, new):
    app = App(tmp_path)
    for version, text in (("1.0", old), ("2.0", new)):
        app.release("dep", version, {f"dep/{path}": text for path, text in {**shared, name: text}.items()})
    assert loud(app.check("api", f"{CALL} {use}")) == []


def test_a_module_that_is_named_like_a_test_counts_if_the_library_imports_it(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", NEW_F)
    files = {"app/examples.py": CALL + " dep.f(1, old=2)"}
    assert loud(app.check("api", files)) == []
    (found,) = loud(app.check("api", {**files, "app/__init__.py": "from app.examples import use"}))
    assert found.sites == ("app/examples.py:3",) and not app.works_with(*(tmp_path / "wheels").iterdir())


def test_a_keyword_that_a_stub_omits_and_the_release_documents_is_not_reported(tmp_path):
    app = App(tmp_path)
    for version, extra in (("1.0", ""), ("2.0", ", shown: int = ..., added: int = ...")):
        files = {
            "dep/__init__.py": "from dep._c import f\nimport dep.docs",
            "dep/docs.py": "DOC = 'f(a, shown=0) -> int'",
            "dep/_c.so": b"f",
            "dep/_c.pyi": f"def f(a: int{extra}): ...",
        }
        app.release("dep", version, files)
    found = loud(app.check("api", CALL + " dep.f(1, shown=2)\n dep.f(1, added=3)"))
    assert [(f.argument, f.releases) for f in found] == [("added", ("1.0",))]


def test_an_edit_that_keeps_the_size_and_the_crc_is_seen(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", "def Client(proxy): pass")
    code = 'import dep\ndef f():\n    return dep.Client({}="x")\n# {}\n'
    before = code.format("proxy", "b" * 48)
    after = code.format("prxoy", "bbcccbbbcbbcbbcccbccbbbbcccbbcbbbbbbbbbbbbbbbbbb")
    assert zlib.crc32(before.encode()) == zlib.crc32(after.encode())
    assert loud(app.check("api", before)) == []
    assert [found.argument for found in loud(app.check("api", after))] == ["prxoy"]


def test_a_name_that_a_helper_writes_into_its_callers_module(tmp_path):
    helper = (
        "import sys\ndef alias(names):\n    caller = sys._getframe(1).f_globals\n    caller.update(names)"
    )
    files = {"dep/__init__.py": "from dep.aid import alias\nalias({'X': 1})\nstr('Y')", "dep/aid.py": helper}
    app = App(tmp_path)
    wheel = app.release("dep", "1.0", files)
    found = loud(app.check("import,api", CALL + " dep.X\ndef other(): dep.Y"))
    assert [one.symbols for one in found] == [("dep.Y",)] and app.works_with(wheel)


def test_a_commands_function_is_not_guarded_by_its_main_block(tmp_path):
    files = {
        "app/__init__.py": CALL + " dep.X\nif __name__ == '__main__': use()",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = app:use\n",
    }
    found, works = judged(tmp_path, "X = 1", "", files)
    assert works == [True, False] and [(one.severity, one.releases) for one in found] == [("error", ("2.0",))]


def test_a_fault_behind_a_decorator_counts_between_two_proofs(tmp_path):
    app = App(tmp_path)
    wrapped = RENAMING.replace("old", "was") + NEW_F
    wheels = [app.release("dep", f"{n}.0", text) for n, text in enumerate((NEW_F, wrapped, NEW_F), 1)]
    found = loud(app.check("api", CALL + " dep.f(1, old=2)"))
    assert [(f.severity, f.releases) for f in found] == [("error", ("1.0", "3.0")), ("warning", ("2.0",))]
    assert not any(map(app.works_with, wheels))


@pytest.mark.parametrize("code", ["from dep import X", CALL + " dep.X"])
def test_a_fix_names_the_releases_that_it_admits_and_that_are_unknown(tmp_path, code):
    app = App(tmp_path)
    for n, text in enumerate(("X = 1", "from elsewhere import *", ""), 1):
        app.release("dep", f"{n}.0", text)
    (found,) = loud(app.check("import,api", code))
    assert found.fix.startswith("Require dep<3.0,") and found.fix.endswith("not known to work with 2.0.")


@pytest.mark.parametrize(
    ("later", "count"),
    [("def X(): pass", 1), ("def __getattr__(name):\n if name == 'X': return 1\n raise AttributeError", 0)],
)
def test_a_later_shim_does_not_show_that_native_code_lacked_a_name(tmp_path, later, count):
    app = App(tmp_path)
    files = {**NATIVE, "_c.so": b"f X", "_c.pyi": "def f(): ..."}
    app.release("dep", "1.0", {f"dep/{path}": text for path, text in files.items()})
    app.release("dep", "2.0", later)
    assert len(loud(app.check("api", CALL + " dep.X"))) == count


def test_a_package_hides_another_dependencys_module_of_that_name(tmp_path):
    app = App(tmp_path)
    app.release("dep", "1.0", "X = 1")
    app.release("shim", "1.0", {"dep.py": ""})
    assert loud(app.check("import,api", CALL + " dep.X", requires=["dep", "shim"])) == []


def test_a_generated_class_may_have_more_than_its_stub_and_its_base(tmp_path):
    app = App(tmp_path)
    wheels = [app.release("dep", "1.0", "class C: pass"), app.release("dep", "2.0", OLD_M)]
    files = {
        "app/__init__.py": "from app import made\ndef use(): made.Own.m",
        "app/made.py": "import dep\nfor name in dep.__dict__.get('NAMES', ['Own']):\n"
        " globals()[name] = type(name, (dep.C,), {'m': 1})",
        "app/made.pyi": "import dep\nclass Own(dep.C): ...",
    }
    assert loud(app.check("api", files)) == [] and all(map(app.works_with, wheels))
