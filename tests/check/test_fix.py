import pytest

from compat.check.fix import fix
from compat.evidence.findings import CheckResult, DependencyRange, Finding

PYTHON = "Programming Language :: Python :: "
BEFORE = f"""# top
[project]
name   = "app"  # aligned
requires-python = '>= 3.8'
classifiers = [
    "{PYTHON}3.8",
    "{PYTHON}3.9",  # oldest in use
    "{PYTHON}3.11",
    "Topic :: Utilites",
]
dependencies = [
    'Core[fast] >= 1.0',  # why
    "bare",
    "split>=1; python_version < '3.11'",
    "split>=2; python_version >= '3.11'",
]
optional-dependencies.more = ["extra>=1,<9"]
"""
AFTER = f"""# top
[project]
name   = "app"  # aligned
requires-python = '>= 3.9'
classifiers = [
    "{PYTHON}3.9",  # oldest in use
    "{PYTHON}3.10",
    "{PYTHON}3.11",
    "Topic :: Utilities",
]
dependencies = [
    'Core[fast] >= 1.2, < 2',  # why
    "bare!=3.1",
    "split>=1.5; python_version < '3.11'",
    "split>=2; python_version >= '3.11'",
]
optional-dependencies.more = ["extra>=2,<9"]
"""


def true_range(name, declared, wanted, pythons=("3.9", "3.11"), **more):
    return DependencyRange(
        dependency=name, declared=declared, not_ruled_out=wanted, releases={}, pythons=pythons, **more
    )


def finding(rule, symbol, **more):
    return Finding(rule=f"classifier/{rule}", severity="error", message="", symbols=(symbol,), **more)


RESULT = CheckResult(
    subject="app==1",
    findings=(
        finding("invalid", "Topic :: Utilites"),
        finding("unresolvable", f"{PYTHON}3.8"),
        finding("unlisted-python", f"{PYTHON}3.10"),
        finding("excluded-python", f"{PYTHON}3.11", waived="meant"),
    ),
    ranges=(
        true_range("core", ">=1.0", ">=1.2,<2"),
        true_range("bare", "", "!=3.1"),
        true_range("split", ">=1", ">=1.5", ("3.9",)),
        true_range("split", ">=2", ">=2", ("3.11",)),
        true_range("extra", ">=1,<9", ">=2,<9", required=False),
    ),
)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_what_was_found_changes(tmp_path, ending):
    (path := tmp_path / "pyproject.toml").write_bytes(BEFORE.replace("\n", ending).encode())
    made, left = fix(path, RESULT)
    assert path.read_bytes().decode() == AFTER.replace("\n", ending)
    assert (len(made), left) == (8, [])


def test_what_cannot_be_fixed_is_said_and_the_file_is_left(tmp_path):
    text = '[project]\nname = "app"\ndynamic = ["dependencies", "classifiers"]\n'
    (path := tmp_path / "pyproject.toml").write_text(text)
    ranges = (RESULT.ranges[0], true_range("dead", "", None))
    made, left = fix(path, RESULT.model_copy(update={"ranges": ranges}))
    assert (made, path.read_text()) == ([], text)
    assert ["core>=1.2,<2" in left[0], "No release of dead" in left[1], "classifiers" in left[2]] == [
        True
    ] * 3
