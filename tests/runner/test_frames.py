"""Each failure says where it was raised, in words that survive harmless edits."""

import pytest

LIBRARY = """
def load(name):
    raise KeyError("no")
def wrapped():
    try:
        load("x")
    except KeyError as error:
        raise ValueError("wrapped") from error
"""
TESTS = '''
import json, unittest, demo, pytest
def test_second_of_two():
    for good in (True, False):
        pass
    assert not good
    good = True
    assert not good
def test_loop():
    for name, size in [("a", 1), ("b", 2)]:
        if size > 1:
            demo.load(name)
def test_library(): json.loads("")
def test_chain(): demo.wrapped()
def test_group(): raise ExceptionGroup("both", [KeyError(1), OSError(2)])
@pytest.fixture
def leaky():
    yield
    raise OSError("leak")
def test_phases(leaky): assert 1 == 2
def test_subtests(subtests):
    for n in range(3):
        with subtests.test("same"):
            assert n == 1
class T(unittest.TestCase):
    def test_all(self):
        for n in range(2):
            with self.subTest(n=n, thing=object()):
                self.fail("no")
def documented():
    """
    >>> 1
    1
    >>> 1
    2
    """
'''


def places(project):
    stages = project.run(status=1).json["cells"][0]["stages"]
    return [
        (f["test"].rpartition("::")[2], f["phase"], f["subtest"], f["type"], f["frames"])
        for stage in stages
        for f in stage["failures"]
    ]


@pytest.mark.parametrize("style", ["no", "native"])
def test_every_failure_has_its_own_place(project, style):
    project.subject({"demo/__init__.py": LIBRARY})
    project.suite(TESTS, f"retries: 0, args: [--tb={style}, --doctest-modules]", "imports: [demo.absent]")
    project.write({"tests/test_broken.py": "import demo\ndemo.load(1)"})
    found = places(project)
    here, load = "tests/test_it.py: ", "demo/__init__.py: load: raise KeyError('no')"
    wrapped = [
        "demo/__init__.py: wrapped: raise ValueError('wrapped') from error",
        "caused by KeyError: 'no'",
        "demo/__init__.py: wrapped: load('x')",
        load,
    ]
    group = "test_group: raise ExceptionGroup('both', [KeyError(1), OSError(2)])"
    assert found == [
        ("import:demo.absent", None, None, "ModuleNotFoundError", []),
        (
            "tests/test_broken.py",
            "collect",
            None,
            "KeyError",
            ["tests/test_broken.py: <module>: demo.load(1)", load],
        ),
        ("test_it.documented", "call", None, "DocTestFailure", [f"{here}test_it.documented: >>> 1 (#2)"]),
        (
            "test_second_of_two",
            "call",
            None,
            "AssertionError",
            [f"{here}test_second_of_two: assert not good (#2)"],
        ),
        (
            "test_loop",
            "call",
            None,
            "KeyError",
            [f"{here}test_loop: demo.load(name) [name='b', size=2]", load],
        ),
        ("test_library", "call", None, "JSONDecodeError", [f"{here}test_library: json.loads('')"]),
        ("test_chain", "call", None, "ValueError", [f"{here}test_chain: demo.wrapped()", *wrapped]),
        (
            "test_group",
            "call",
            None,
            "ExceptionGroup",
            [here + group, "including KeyError: 1", "including OSError: 2"],
        ),
        ("test_phases", "call", None, "AssertionError", [f"{here}test_phases: assert 1 == 2"]),
        ("test_phases", "teardown", None, "OSError", [f"{here}leaky: raise OSError('leak')"]),
        ("test_subtests", "call", "same", "AssertionError", [f"{here}test_subtests: assert n == 1 [n=0]"]),
        (
            "test_subtests",
            "call",
            "same[#3]",
            "AssertionError",
            [f"{here}test_subtests: assert n == 1 [n=2]"],
        ),
        (
            "test_all",
            "call",
            "n=0, thing=<object object>",
            "AssertionError",
            [f"{here}T.test_all: self.fail('no') [n=0]"],
        ),
        (
            "test_all",
            "call",
            "n=1, thing=<object object>",
            "AssertionError",
            [f"{here}T.test_all: self.fail('no') [n=1]"],
        ),
    ]
    project.subject({"demo/__init__.py": "import os\n" + LIBRARY})
    project.write({"tests/test_it.py": "\n\n" + TESTS.replace("demo.load(name)", "demo.load(  # why\nname)")})
    assert places(project) == found
