"""Extras in an axis's name, variables and stray keys in `include`, and `--set`."""

import shlex

import pytest
from project_kit import PYTHON, SYSTEM


@pytest.fixture
def gym(project):
    project.dependency("ale", "1")
    for version in "123":
        project.dependency(
            "gym", version, requires=["ale; extra == 'atari'"], metadata=["Provides-Extra: atari"]
        )
    return project


def cells(project, *arguments):
    plan = project.plan(*arguments, status=0).json
    return [(cell["axes"].get("gym"), "ale" in cell["packages"]) for cell in plan["cells"]]


def test_an_axis_may_name_extras(gym):
    gym.matrix("matrix: {deps: {'Gym[Atari]': [1, 2, 3]}, exclude: {'gym[atari]': 3}}")
    assert cells(gym) == [("1", True), ("2", True)]
    assert cells(gym, "--dep", "gym[atari]=2") == [("2", True)]
    gym.matrix("matrix: {deps: {gym: 1}, include: {'gym[atari]': 2}}")
    assert cells(gym) == [("1", False), ("2", True)]


def test_include_gives_some_cells_variables_that_are_not_stored_and_count_for_reuse(gym):
    gym.write(
        {
            "tests/test_it.py": "import os, gym\ndef test_it(): assert os.environ['GL'] == 'gl-' + gym.__version__"
        }
    )
    text = (
        "suites: {unit: tests}\nenv: {GL: none}\nmatrix:\n  deps: {gym: [1, 2]}\n"
        "  include: [{env: {GL: gl-1}}, {gym: 2, env: {GL: gl-2, TOKEN: %s}}]"
    )
    gym.matrix(text % "first-secret")
    assert [cell["status"] for cell in gym.run(status=0).json["cells"]] == ["passed", "passed"]
    stored = [path for path in (gym.root / ".compat").rglob("*") if path.is_file()]
    assert stored and not [path for path in stored if b"first-secret" in path.read_bytes()]
    gym.matrix(text % "second-secret")
    assert [cell["cached"] for cell in gym.run(status=0).json["cells"]] == [True, False]


@pytest.mark.parametrize(
    "stray",
    [
        "MUJOCO_GL: egl",
        "DEBUG: 1",
        "timeout: 30",
        "cuda: 12.4",
        "cuda_arch_version: 12.4.1",
        "image: nvidia/cuda",
    ],
)
def test_a_stray_key_in_include_is_not_looked_up(project, index, stray):
    project.matrix(f"matrix: {{include: [{{os: linux, {stray}}}]}}")
    error = project.plan(status=2).stderr
    assert f"'{stray.partition(':')[0]}'" in error and "A variable goes under 'env'" in error
    assert index.requests == []


def test_include_takes_any_package_under_deps(gym):
    gym.matrix("matrix: {include: [{deps: {gym: 2}}, {gym: latest}, {gym: 1.0}]}")
    assert cells(gym) == [("2", False), ("latest", False), ("1.0", False)]


def test_set_replaces_an_axis_or_adds_one(gym):
    gym.matrix(
        "matrix: {os: [linux, macos], deps: {gym: [1, 2]}, exclude: {os: macos, gym: 3}}\n"
        "suites: {old: {run: python, cells: {gym: 1}}}"
    )
    plan = gym.plan("--set", "gym[atari]==3", status=0).json
    assert [(cell["id"], "ale" in cell["packages"]) for cell in plan["cells"]] == [
        (f"py{PYTHON}-linux-gym@3", True)
    ]
    assert plan["overrides"] == ["gym[atari]=3"]
    assert cells(gym, "--set", "ale=1", "--set", "os=win", "--dep", "gym=2") == [("2", True)]
    assert "Did you mean 'python'?" in gym.plan("--set", "pyton=3.12", status=2).stderr


def test_a_run_with_set_can_be_repeated_and_counts_for_nothing_at_the_gate(gym):
    gym.suite(
        "import gym, ale\ndef test_it(): assert gym.__version__ != '3'",
        "retries: 0",
        "matrix: {deps: {gym: 1}}",
    )
    output = gym.compat("run", "--no-check", "--set", "gym[atari]=3", status=1).stdout
    words = shlex.split(output.partition("rerun:")[2].splitlines()[0])
    assert "1 failed" in gym.compat(*words[1:], status=1).stdout
    gym.run("--set", "gym[atari]=1", status=0)
    claims = {claim["id"]: claim["status"] for claim in gym.compat("gate", "--json").json["claims"]}
    assert claims[f"cell:py{PYTHON}-{SYSTEM}-gym@1"] == claims["evidence"] == "unproven"


def test_the_gate_refuses_a_result_from_before_a_cell_got_other_variables(gym):
    for value, command in (("a", "run"), ("b", "gate")):
        gym.matrix(f"matrix: {{include: {{env: {{GL: {value}}}}}}}")
        found = gym.compat(command, "--json").json
    assert {c["status"] for c in found["claims"] if c["id"].startswith("cell:")} == {"unproven"}


def test_the_gate_says_when_a_claims_only_cell_runs_no_suite(gym):
    gym.subject(metadata=[f"Classifier: Programming Language :: Python :: {PYTHON}"])
    gym.matrix(
        "matrix: {deps: {gym: [1, 2]}}\nsuites: {s: {run: python -V, cells: {gym: 1}}}\nallow-failure: {gym: 1}"
    )
    gym.run(status=0)
    (claim,) = (c for c in gym.compat("gate", "--json").json["claims"] if c["id"] == f"python:{PYTHON}")
    assert claim["status"] == "unproven" and "No suite that has to pass applies" in claim["reason"]


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ("allow-failure: {gym: 3}", "unproven", "Suite unit did not pass"),
        ("allow-failure: true", "proven", "Only commands had to pass"),
        ("cells: {gym: 1}", "proven", "Only commands had to pass"),
    ],
)
def test_a_command_does_not_hide_that_the_tests_failed_or_did_not_run(gym, keys, status, words):
    gym.subject(requires=["gym"])
    gym.suite(
        "import gym\ndef test_it(): assert gym.__version__ == '1'",
        f"retries: 0, {keys}}}\n  lint: {{run: python -V",
        "matrix: {deps: {gym: [1, 3]}}",
    )
    gym.run(status=0)
    claims = {claim["id"]: claim for claim in gym.compat("gate", "--json").json["claims"]}
    assert claims["dep:gym:lowest"]["status"] == "proven"
    assert claims["dep:gym:latest"]["status"] == status and words in claims["dep:gym:latest"]["reason"]


def test_an_extra_that_the_release_lacks_gets_a_remark(gym):
    gym.matrix("matrix: {deps: {'gym[atrai]': [2]}}")
    assert "gym 2 has no extra 'atrai'" in gym.compat("plan", status=0).output
