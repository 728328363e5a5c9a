"""A regression on top of a random broken base is never excused, and a harmless change always is.

Each unit is a piece of the package with its tests, whose text is the same on both sides. `@` stands for its number.
"""

import random
import subprocess
from typing import NamedTuple


class Unit(NamedTuple):
    tests: str
    base: str
    regressed: str


UNITS = [
    Unit("def test_u@():\n    assert demo.f@()", "f@ = lambda: True", "f@ = lambda: False"),
    Unit(
        "def test_u@():\n    assert demo.A@\n    assert demo.B@",
        "A@, B@ = True, False",
        "A@, B@ = False, True",
    ),
    Unit(
        "def test_u@():\n    flags = demo.f@()\n    ok = next(flags)\n    assert ok\n"
        "    ok = next(flags)\n    assert ok",
        "f@ = lambda: iter([True, False])",
        "f@ = lambda: iter([False, False])",
    ),
    Unit(
        "def test_u@():\n    for size in (1, 2, 3):\n        ok = demo.f@(size)\n        assert ok",
        "f@ = lambda size: size < 3",
        "f@ = lambda size: size < 2",
    ),
    Unit(
        "def test_u@(subtests):\n    for n in range(3):\n        with subtests.test():\n            demo.f@(n)",
        "def f@(n):\n    if n in (0,):\n        raise ValueError('no')",
        "def f@(n):\n    if n in (0, 2):\n        raise ValueError('no')",
    ),
    Unit(
        "class TestU@(unittest.TestCase):\n    def test_u@(self):\n        for kind in 'abc':\n"
        "            with self.subTest(kind):\n                self.assertTrue(demo.f@(kind))",
        "f@ = lambda kind: kind != 'c'",
        "f@ = lambda kind: kind != 'a'",
    ),
    Unit(
        "def test_u@():\n    demo.f@()",
        "def f@():\n    if False:\n        raise KeyError('k')\n    raise KeyError('k')",
        "def f@():\n    if True:\n        raise KeyError('k')\n    raise KeyError('k')",
    ),
    Unit(
        "@pytest.fixture\ndef opened@():\n    yield\n    demo.close@()\ndef test_u@(opened@):\n"
        "    raise OSError('old')",
        "close@ = lambda: None",
        "close@ = lambda: 1 / 0",
    ),
    Unit(
        "@pytest.fixture\ndef made@():\n    demo.f@('setup')\ndef test_u@(made@):\n    demo.f@('call')",
        "def f@(when):\n    if when == 'call':\n        raise RuntimeError('no device')",
        "def f@(when):\n    if when:\n        raise RuntimeError('no device')",
    ),
    Unit(
        "def test_first_u@():\n    assert demo.add@(1) == [1]\ndef test_u@():\n    assert demo.add@(2) == [2]",
        "def add@(x):\n    return [x]",
        "def add@(x, into=[]):\n    into.append(x)\n    return into",
    ),
    Unit(
        "def test_first_u@():\n    demo.register@()\ndef test_u@():\n    demo.TABLE@['x']",
        "TABLE@ = {}\nregister@ = lambda: TABLE@.update(x=1)",
        "TABLE@ = {}\nregister@ = lambda: None",
    ),
    Unit(
        "@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_u@(n):\n    assert demo.f@(n)",
        "f@ = lambda n: n != 1",
        "f@ = lambda n: n == 3",
    ),
    Unit(
        "def test_u@():\n    assert demo.f@() == list(range(20))",
        "f@ = lambda: [*range(19), 0]",
        "f@ = lambda: [*range(10), -1, *range(11, 19), 0]",
    ),
    Unit(
        "def test_u@(tmp_path):\n    (tmp_path / 'a.txt').touch()\n    (tmp_path / 'c.txt').touch()\n"
        "    demo.f@(tmp_path)",
        "def f@(folder, names=('a.txt', 'b.txt')):\n    return [(folder / name).read_text() for name in names]",
        "def f@(folder, names=('aa.txt', 'b.txt')):\n    return [(folder / name).read_text() for name in names]",
    ),
    Unit(
        "def test_u@():\n    with pytest.raises(ValueError):\n        demo.f@(0)\n"
        "    with pytest.raises(ValueError):\n        demo.f@(1)",
        "def f@(n):\n    if n == 0:\n        raise ValueError",
        "def f@(n):\n    pass",
    ),
    Unit(
        "def test_u@():\n    demo.f@()",
        "def f@():\n    try:\n        load@()\n    except Exception as error:\n"
        "        raise RuntimeError('failed') from error\n"
        "load@ = lambda: {}['key']",
        "def f@():\n    try:\n        load@()\n    except Exception as error:\n"
        "        raise RuntimeError('failed') from error\n"
        "load@ = lambda: 1 / 0",
    ),
]


def with_comments(text, rng):
    """Move lines about, and change nothing that runs."""
    return "\n".join(
        f"# {rng.random()}\n\n{line}" if rng.random() < 0.2 else line for line in text.split("\n")
    )


def write(project, units, regressed=(), rng=None):
    """With `rng`, also make harmless edits: comments, another order of definitions, a new function and test."""
    code = [
        (unit.regressed if n in regressed else unit.base).replace("@", str(n)) for n, unit in enumerate(units)
    ]
    tests = [
        unit.tests.replace("@pytest", "\0").replace("@", str(n)).replace("\0", "@pytest")
        for n, unit in enumerate(units)
    ]
    tests = ["import unittest, pytest, demo", "def test_fine():\n    pass", *tests]
    if rng:
        rng.shuffle(code)
        code, tests = (
            [*code, "def added():\n    return 1"],
            [*tests, "def test_added():\n    assert demo.added()"],
        )
    files = {"demo/__init__.py": "\n".join(code), "tests/test_it.py": "\n".join(tests)}
    project.write({name: with_comments(text, rng) if rng else text for name, text in files.items()})


def test_only_harmless_changes_are_excused(project, tmp_path, round_seed):
    rng = random.Random(round_seed)
    units = rng.choices(UNITS, k=12)
    project.source()
    project.matrix(
        f"suites: {{unit: {{pytest: tests, args: [--tb={rng.choice(['auto', 'short', 'line', 'native'])}]}}}}",
        subject=".",
    )
    write(project, units)
    if rng.random() < 0.3:
        base = "main"
        for words in (["init", "-q", "-b", base], ["add", "-A"], ["commit", "-qm", "base"]):
            subprocess.run(
                ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *words],
                cwd=project.root,
                check=True,
            )
    else:
        project.run("--out", base := tmp_path / "base")

    regressed = set(rng.sample(range(len(units)), rng.choice([0, 1, 4, 8])))
    write(project, units, regressed, rng)
    report = project.run("--base", base, status=1 if regressed else 0).json
    blocking = [
        failure["test"] for failure in report["failures"] if failure["class"] in ("new", "unclassified")
    ]
    assert {int(test.rpartition("_u")[2].partition("[")[0]) for test in blocking} == regressed
