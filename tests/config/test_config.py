"""matrix.yaml as people type it."""

import contextlib
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from compat.config import schema
from compat.config.load import load_config
from compat.util.errors import UsageError

ROOT = Path(__file__).parents[2]
CLEAN = """\
subject: demo==1.0
matrix:
  python: [3.10, 3.11]
  os: [linux, windows]
  deps:
    my-dep: [1.10]
  exclude: [{os: windows, my-dep: 1.10}]
suites:
  unit: {pytest: tests, timeout: 600}
"""


@pytest.fixture
def load(tmp_path):
    def call(content, **options):
        (tmp_path / "matrix.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "matrix.yaml", **options).settings

    return call


def problems(load, content):
    with pytest.raises(UsageError) as raised:
        load(content)
    return [
        line.partition("matrix.yaml:")[2] for line in str(raised.value).splitlines() if "matrix.yaml:" in line
    ]


def test_versions_stay_as_written(load):
    matrix = load(CLEAN).matrix
    assert (matrix.python, matrix.deps) == (("3.10", "3.11"), {"my-dep": ("1.10",)})


@pytest.mark.parametrize(
    "variant",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("# caf\xe9\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace("  ", "\xa0\xa0"),
        "---\n" + CLEAN + "install:\n",
        CLEAN.replace("[1.10]", "1.10"),
        CLEAN.replace("[1.10]", "['==1.10']"),
        CLEAN.replace("my-dep", "My_Dep"),
        CLEAN.replace("linux", "Ubuntu").replace("windows", "win"),
        CLEAN.replace("linux", "ubuntu-24.04").replace("windows", "Windows-latest"),
        CLEAN.replace("3.10", "py310").replace("3.11", "'Python 3.11'"),
        CLEAN.replace("[{os: windows, my-dep: 1.10}]", "{os: windows, deps: {my-dep: 1.10}}"),
        CLEAN.replace("timeout: 600", "<<: {timeout: 600, pytest: other}"),
    ],
)
def test_other_spellings_mean_the_same(load, variant):
    assert load(variant) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("python:", "pyton:", "3: There is no key 'pyton' here. Did you mean 'python'?"),
        ("timeout", "timeuot", "9: There is no key 'timeuot' here. Did you mean 'timeout'?"),
        ("  os: [linux, windows]", "  python: 3.12", "4: 'python' is already on line 3."),
        ("[1.10]", ">2", "6: YAML takes '>' and '!' for syntax. Put the value in quotes"),
        ("[1.10]", ">=2.1", "6: YAML takes '>' and '!' for syntax."),
        ("[1.10]", "!=2.1", "6: YAML takes '>' and '!' for syntax."),
        ("[1.10]", "[>=2, latest]", "6: YAML takes '>' and '!' for syntax."),
        ("[1.10]", "[~=2.1,<2.3]", "6: YAML reads ~=2.1,<2.3 as two items."),
        ("[1.10]", "[lowset]", "6: 'lowset' is not a version, a specifier, lowest, latest"),
        ("my-dep: [1.10]", "My_Dep: []", "6: 'my-dep' takes at least one value."),
        ("[3.10, 3.11]", "", "3: 'python' has no value."),
        ("[3.10, 3.11]", "[3.7]", "3: Python 3.7 is too old"),
        ("[3.10, 3.11]", "[\u201c3.10\u201d]", "3: YAML does not know curly quotes."),
        ("{os: windows,", "{os:windows,", "7: Put a space after the colon in 'os:windows'."),
        ("my-dep: 1.10}", "my-dpe: 1.10}", "7: 'my-dpe' is no axis. Did you mean 'my-dep'?"),
        ("exclude: [{os: windows,", "include: [{pyhton: 3.9,", "7: 'pyhton' is no axis."),
        ("[linux, windows]", "[linx]", "4: 'linx' is not an operating system. Did you mean 'linux'?"),
        ("  os", "\tos", "4: YAML does not allow this tab. Use spaces."),
        ("pytest: tests, ", "", "9: A suite needs one of"),
        ("600", "soon", "9: 'timeout' takes a number."),
        ("subject: demo==1.0\n", "", "1: 'subject' is missing."),
        (CLEAN, "# nothing\n", "1: The file is empty."),
        (CLEAN, "- a", "1: The file must hold 'key: value' lines."),
        (CLEAN, "subject: a\nknown: {reason: r, test: t}", "2: Add 'message'"),
        (CLEAN, "subject: [a", "1: This is not valid YAML"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_its_fix(load, old, new, expected):
    found = problems(load, CLEAN.replace(old, new))
    assert any(line.startswith(expected) for line in found), found


def test_all_mistakes_come_at_once(load):
    text = (
        CLEAN.replace("python", "pyton").replace("  os", "\tos").replace("[1.10]", ">=2") + "subject: again\n"
    )
    assert [line.partition(":")[0] for line in problems(load, text)] == ["3", "4", "6", "10"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10))


@pytest.mark.parametrize(
    "text",
    [BOMB, "a: &a [*a]", "a: &a {<<: *a}", "a: " + "[" * 5000, "#" * 300_000],
    ids=["aliases", "cycle", "merge cycle", "nesting", "size"],
)
def test_limits(load, text):
    (problem,) = problems(load, text)
    assert "the limit" in problem


@settings(max_examples=150)
@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("[]{}:,-&*!>|'\"#?<\t\n \0a1.", max_size=5))
def test_any_edit_loads_or_gives_a_usage_error_with_a_line(tmp_path_factory, start, length, inserted):
    path = tmp_path_factory.getbasetemp() / "matrix.yaml"
    path.write_text(CLEAN[:start] + inserted + CLEAN[start + length :], encoding="utf-8")
    try:
        assert load_config(path).settings.subject
    except UsageError as error:
        assert str(error).splitlines()[-1].partition("matrix.yaml:")[2][0].isdigit()


def test_a_profile_replaces_the_keys_that_it_has(load):
    settings = load(CLEAN + "profiles: {quick: {matrix: {python: 3.12}}}", profile="quick")
    assert (settings.matrix.python, settings.matrix.deps, list(settings.suites)) == (("3.12",), {}, ["unit"])


def test_the_shipped_schema_is_current():
    assert schema.SHIPPED.read_text(encoding="utf-8") == schema.schema(), "run python -m compat.config.schema"


@pytest.mark.parametrize("path", [ROOT / "matrix.yaml", *ROOT.glob("examples/*/matrix.yaml")], ids=str)
def test_our_own_files_load_and_meet_the_schema(path):
    validator = jsonschema.Draft202012Validator(json.loads(schema.schema()))
    data = json.loads(json.dumps(yaml.safe_load(path.read_text(encoding="utf-8")), default=str))
    assert load_config(path).settings.suites
    assert list(validator.iter_errors(data)) == []
    assert not validator.is_valid({**data, "matirx": {}})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("suites: {s: {run: x, allow-failure: {python: '>=3.12'}}}", "3.12"),
        ("suites: {s: {run: x, allow-failure: maybe}}", "'allow-failure' takes true or false"),
        ("suites: {s: {run: x, allow-failure: {}}}", "empty selector"),
        ("suites: {s: {run: x, cells: [{}]}}", "empty selector"),
        ("allow-failure: {}", "empty selector"),
    ],
)
def test_a_bad_selector_is_one_error(tmp_path, text, words):
    (tmp_path / "m.yaml").write_text(f"subject: .\n{text}")
    with pytest.raises(UsageError) as raised:
        load_config(tmp_path / "m.yaml")
    (line,) = str(raised.value).splitlines()
    assert "m.yaml:2: " in line and words in line


@pytest.mark.parametrize("key", ["run: {}", "run: x, setup: [{}]"])
@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        *(
            (f"python a.py{rest}", True)
            for rest in (" && b", "&&b", " || b", " | b", "; b", " >x", " 2>&1", " < x", " &", "\nb")
        ),
        *(
            (f"python a.py {rest}", False)
            for rest in ("'a && b'", '"a; \\" | b"', "numpy>=2", "a|b", "\\;", "\n  x\n-v\n")
        ),
    ],
)
def test_a_line_that_needs_a_shell_is_refused(tmp_path, key, line, is_refused):
    (tmp_path / "m.yaml").write_text(f"subject: .\nsuites: {{s: {{{key.format(json.dumps(line))}}}}}")
    with pytest.raises(UsageError, match="needs a shell") if is_refused else contextlib.nullcontext():
        load_config(tmp_path / "m.yaml")


def test_a_line_keeps_the_backslashes_of_windows_paths(tmp_path):
    line = r"""python ..\tools\_a.py a\ b \; 'c\d' "e\f" g\\h"""
    (tmp_path / "m.yaml").write_text(f"subject: .\nsuites: {{s: {{run: {json.dumps(line)}}}}}")
    words = load_config(tmp_path / "m.yaml").settings.suites["s"].run
    assert list(words) == ["python", r"..\tools\_a.py", "a b", ";", r"c\d", r"e\f", r"g\h"]
