"""The gate passes one honest run, and refuses each way of spoiling it."""

import io
import json
import shlex
import shutil
import sys
import tarfile
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from packaging_kit import make_wheel
from project_kit import PYTHON, Project

from compat.cli import main

CLASSIFIERS = [f"Programming Language :: Python :: {PYTHON}", "Operating System :: OS Independent"]
MATRIX = "matrix: {deps: {dep: [lowest, latest]}}\nsuites: {unit: tests}\n"
WHEEL = "demo-1.0-py3-none-any.whl"
TODAY = datetime.now(UTC).date()
YESTERDAY, NEXT_WEEK = TODAY - timedelta(days=1), TODAY + timedelta(days=7)


def subject(project, *classifiers, **details):
    lines = [f"Classifier: {line}" for line in (*CLASSIFIERS, *classifiers)]
    return project.subject(**{"requires": ["dep>=1"], "python": f">={PYTHON}", "metadata": lines, **details})


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("honest") / "project"


@pytest.fixture
def honest(request, kept, tmp_path, tools, compat, monkeypatch):
    """A project with the evidence of a real run, which is made once and copied."""
    if not kept.exists():
        first = request.getfixturevalue("project")
        subject(first)
        for version in ("0.9", "1.0", "1.5", "2.0", "3.0rc1"):
            first.dependency("dep", version)
        first.write({"tests/test_it.py": "def test_it(): pass"})
        first.matrix(MATRIX)
        first.compat("run", status=0)
        shutil.copytree(first.root, kept)
    project = Project(tmp_path / "copy", tools, compat)
    shutil.copytree(kept, project.root, dirs_exist_ok=True)
    monkeypatch.chdir(project.root)
    return project


def invoke(*arguments, status):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def gate(*arguments, status=1):
    """The claims that do not hold, by id."""
    document = json.loads(invoke("gate", *arguments, "--json", status=status).stdout)
    assert document["verdict"] == {0: "passed", 1: "failed", 3: "incomplete"}[status]
    assert bool(document["unproven"]) == bool(status)
    return {claim["id"]: claim for claim in document["unproven"]}


def cell(project, end):
    (path,) = project.root.glob(f".compat/evidence/cells/*{end}/cell.json")
    return path


def claim_of(project, end):
    return f"cell:{cell(project, end).parent.name}"


def edit(path, change):
    change(data := json.loads(path.read_text()))
    path.write_text(json.dumps(data))


def record(project):
    return project.root / ".compat/evidence/run.json"


def test_an_honest_run_passes_and_its_files_are_passed_on(honest):
    make_sdist(honest, "1.0", "1.0")
    honest.write({"dist/notes.txt": "not for the index"})
    options = ["--dist", "dist", "--tag", "v1.0", "--out", "passed", "--json"]
    document = honest.compat("gate", ".compat/evidence", *options, status=0).json
    assert (document["schema"], document["verdict"], document["unproven"]) == (1, "passed", [])
    assert [claim["id"] for claim in document["claims"]] == [
        *(
            "evidence",
            "version",
            "tag",
            f"wheel:{WHEEL}",
            "sdist:demo-1.0.tar.gz",
            "check",
            f"python:{PYTHON}",
            "os:any",
        ),
        *("dep:dep:lowest", "dep:dep:latest", claim_of(honest, "lowest"), claim_of(honest, "latest")),
    ]
    assert {path.name for path in honest.root.glob("passed/*")} == {WHEEL, "demo-1.0.tar.gz"}
    assert "notes.txt" in " ".join(document["remarks"])
    assert "is not empty" in invoke("gate", *options, status=2).output


def test_a_rebuilt_wheel_is_refused_until_the_offered_commands_have_run(honest):
    subject(honest, files={"demo/__init__.py": "rebuilt = True"})
    honest.matrix(MATRIX + f"policy: {{waive: [{{claim: 'wheel:*', reason: hurry, expires: {NEXT_WEEK}}}]}}")
    refused = gate("--out", "passed")
    assert "rebuilt after testing" in refused[f"wheel:{WHEEL}"]["reason"]
    assert "No whole check ran" in refused["check"]["reason"]
    assert not (honest.root / "passed").exists()
    invoke(*shlex.split(refused["check"]["command"])[1:], status=0)
    gate(".compat/evidence", ".compat/more", status=0)


def test_a_wheel_that_no_cell_tested(honest):
    make_wheel(honest.root / "dist", "demo", tag="cp313-cp313-win_arm64")
    refused = gate()
    assert {"wheel:demo-1.0-cp313-cp313-win_arm64.whl", "os:windows-aarch64", "check"} <= refused.keys()


def test_a_cancelled_cell(honest):
    lost = claim_of(honest, "lowest")
    cell(honest, "lowest").unlink()
    edit(record(honest), lambda run: run.update(finished=None))
    refused = gate()
    assert refused.keys() == {lost, "evidence", "dep:dep:lowest"}
    assert "cancelled" in refused[lost]["reason"]
    assert "cancelled" in refused["evidence"]["reason"]


def test_a_missing_cell_is_refused_until_its_command_has_run(honest):
    lost = claim_of(honest, "latest")
    edit(record(honest), lambda run: run["plan"]["cells"].pop())
    refused = gate()
    assert refused.keys() == {lost, "dep:dep:latest"}
    assert "there is no result" in refused[lost]["reason"]
    invoke(*shlex.split(refused[lost]["command"])[1:], status=0)
    gate(".compat", status=0)


def test_a_cell_for_another_machine(honest):
    elsewhere = {"status": "elsewhere", "reason": "It needs a macos machine.", "stages": [], "wheel": None}
    edit(cell(honest, "latest"), lambda result: result.update(elsewhere))
    assert gate()[claim_of(honest, "latest")]["reason"] == "It needs a macos machine."


def test_cells_and_suites_that_the_matrix_has_gained(honest):
    honest.matrix("matrix: {deps: {dep: [lowest, 1.5, latest]}}\nsuites: {unit: tests, more: tests}")
    refused = gate()
    assert "suite more" in refused[claim_of(honest, "lowest")]["reason"]
    assert claim_of(honest, "lowest").replace("lowest", "1.5") in refused


@pytest.mark.parametrize(
    ("status", "failure", "words"),
    [
        ("failed", {}, "It failed"),
        ("passed", {"flaky": True}, "is flaky"),
        ("known", {"known": "old"}, "old"),
    ],
)
def test_no_kind_of_failure_is_excused(honest, status, failure, words):
    def spoil(result):
        result["status"] = result["stages"][-1]["status"] = status
        result["stages"][-1]["failures"] = [{"test": "t", "type": "KeyError", "message": "", **failure}]

    edit(cell(honest, "latest"), spoil)
    assert any(words in claim["reason"] and claim["status"] == "refuted" for claim in gate().values())


def test_untested_classifiers(honest):
    python, system = "Programming Language :: Python :: ", "Operating System :: "
    others = [f"{python}3.20", f"{python}Implementation :: PyPy", f"{system}POSIX :: BSD :: FreeBSD"]
    subject(honest, *others, f"{system}MacOS", f"{system}Microsoft :: Windows", f"{system}POSIX :: Linux")
    invoke("run", "--no-check", status=0)
    refused = gate()
    here = cell(honest, "latest").parent.name.split("-")[1]
    systems = {"os:linux", "os:macos", "os:windows", "os:freebsd"} - {f"os:{here}"}
    assert refused.keys() == {"check", "python:3.20", "python:pypy", *systems}
    assert "Add 3.20 to matrix.python" in refused["python:3.20"]["fix"]


def test_os_independent_on_a_platform_wheel_claims_every_system(honest):
    subject(honest, tag="cp313-cp313t-manylinux_2_28_aarch64")
    assert {"os:linux-aarch64", "os:macos", "os:windows", "python:3.13t"} <= gate().keys()


def test_a_cuda_claim_tested_only_on_a_cpu(honest):
    """The cell really runs, with a CUDA build of a stand-in for torch that finds no GPU."""
    torch = {"torch/__init__.py": "from . import version", "torch/version.py": "cuda = '12.8'"}
    honest.dependency("torch", "2.0+cu128", torch)
    subject(honest, "Environment :: GPU :: NVIDIA CUDA :: 12")
    honest.matrix("matrix: {backend: [cu128]}")
    if "macos" in cell(honest, "latest").parent.name:
        pytest.skip("there is no CUDA for macOS")
    invoke("run", status=0)
    assert "GPU cells ran on a CPU" in invoke("gate", status=0).output
    honest.matrix("matrix: {backend: [cu128]}\npolicy: {gpu: true}")
    refused = gate()
    assert refused.keys() == {"gpu:cu128", "gpu:cuda-12"}
    assert "tested only on a CPU" in refused["gpu:cu128"]["reason"]
    edit(cell(honest, "cu128"), lambda result: result.update(device="cuda"))
    gate(status=0)


def test_the_profile_is_that_of_the_evidence_unless_one_is_named(honest):
    honest.matrix(MATRIX + "profiles: {release: {policy: {gpu: true}}}")
    gate(status=0)
    assert claim_of(honest, "lowest").replace("cell:", "cell:release/") in gate("-p", "release")
    edit(record(honest), lambda run: run["plan"].update(profile="release"))
    assert "-p release" in gate()["gpu:cuda"]["command"]


def test_a_dependency_from_a_path_proves_nothing_about_a_release(honest):
    honest.matrix("matrix: {deps: {dep: [wheels/dep-2.0-py3-none-any.whl]}}")
    invoke("run", status=0)
    assert {f"wheel:{WHEEL}", f"python:{PYTHON}", "dep:dep:latest"} <= gate().keys()


def test_a_gpu_is_wanted_and_no_cell_has_cuda(honest):
    honest.matrix(MATRIX + "policy: {gpu: true}")
    assert gate().keys() == {"gpu:cuda"}


def test_a_release_of_a_dependency_since_the_run(honest):
    honest.dependency("dep", "2.1")
    honest.matrix(MATRIX, index="as-of: 2020-01-01")
    (claim,) = gate().values()
    assert (claim["id"], claim["reason"]) == ("dep:dep:latest", "The cells for it had dep 2.0.")
    assert claim["claim"].endswith("2.1")
    invoke(*shlex.split(claim["command"])[1:], status=0)
    gate(".compat", status=0)


def test_an_index_that_does_not_answer_proves_nothing(honest, index):
    index.close()
    assert {claim["status"] for claim in gate(status=3).values()} == {"unknown"}


@pytest.mark.parametrize(("expires", "status"), [(TODAY, 0), (YESTERDAY, 1)])
def test_a_waiver_holds_until_it_expires(honest, expires, status):
    honest.dependency("dep", "2.1")
    honest.matrix(MATRIX + f"policy: {{waive: [{{claim: 'dep:*', reason: soon, expires: {expires}}}]}}")
    refused = gate(status=status)
    assert refused.keys() == ({"dep:dep:latest", "waivers"} if status else set())
    assert all(f"expired on {YESTERDAY}" in claim["reason"] for claim in refused.values())


def test_a_waiver_needs_a_reason_and_a_date(honest):
    honest.matrix(MATRIX + "policy: {waive: [{claim: 'os:*'}]}")
    shown = invoke("gate", status=2).output
    assert "'reason' is missing" in shown
    assert "'expires' is missing" in shown


@pytest.mark.parametrize(
    ("expiry", "words"),
    [(f"expires: {NEXT_WEEK}", None), (f"expires: {YESTERDAY}", "expired on"), ("", "no expiry date")],
)
def test_a_finding_is_judged_by_the_waivers_of_today(honest, expiry, words):
    finding = {"rule": "import/x", "severity": "error", "message": "Gone.", "waived": "it was, back then"}
    edit(record(honest), lambda run: run["check"]["findings"].append(finding))
    assert "import/x: Gone." in gate()["check"]["reason"]
    honest.matrix(MATRIX + f"waive: [{{rule: import/x, reason: guarded, {expiry}}}]")
    refused = gate(status=int(bool(words)))
    assert not words or words in refused["check"]["reason"]


@pytest.mark.parametrize(
    "change", [{"narrowed": True}, {"families": ["abi"]}, {"failed_reads": ["Timed out."]}]
)
def test_a_partial_check_is_no_check_and_cannot_be_waived(honest, change):
    edit(record(honest), lambda run: run["check"].update(change))
    honest.matrix(MATRIX + f"policy: {{waive: [{{claim: '*', reason: hurry, expires: {NEXT_WEEK}}}]}}")
    assert gate().keys() == {"check"}


def test_evidence_that_is_too_old_though_the_run_that_reused_it_is_new(honest):
    honest.matrix(MATRIX + "policy: {max-age: 7d}")
    gate(status=0)
    then = (datetime.now(UTC) - timedelta(days=8)).isoformat()
    edit(cell(honest, "latest"), lambda result: result["stages"][-1].update(finished=then, cached=True))
    (claim,) = gate().values()
    assert (claim["id"], "--rerun" in claim["command"]) == ("age", True)


@pytest.mark.parametrize("pattern", ["run.json", "cells/*latest/cell.json", "locks/*"])
def test_truncated_evidence(honest, pattern):
    path = next(honest.root.glob(f".compat/evidence/{pattern}"))
    path.write_bytes(path.read_bytes()[:200])
    reason = gate(status=3)["evidence"]["reason"]
    assert path.name in reason
    assert "truncated" in reason or "not the lock" in reason


def test_damaged_evidence_is_refused_even_beside_whole_evidence(honest):
    shutil.copytree(".compat/evidence", ".compat/other")
    (honest.root / ".compat/other/run.json").unlink()
    assert gate(".compat", status=3).keys() == {"evidence"}


def test_evidence_from_a_newer_format(honest):
    edit(record(honest), lambda run: run.update(schema=2))
    assert "newer than 1. Upgrade compat" in gate(status=3)["evidence"]["reason"]


def make_sdist(project, named, says):
    data = f"Metadata-Version: 2.1\nName: demo\nVersion: {says}\n".encode()
    with tarfile.open(project.root / "dist" / f"demo-{named}.tar.gz", "w:gz") as sdist:
        member = tarfile.TarInfo(f"demo-{named}/PKG-INFO")
        member.size = len(data)
        sdist.addfile(member, io.BytesIO(data))


@pytest.mark.parametrize(
    ("named", "says", "words"), [("1.1", "1.1", "is demo 1.1"), ("1.0", "0.9", "says demo 0.9")]
)
def test_files_of_different_versions(honest, named, says, words):
    make_sdist(honest, named, says)
    (claim,) = gate().values()
    assert (claim["id"], words in claim["reason"]) == ("version", True)


def test_a_damaged_wheel(honest):
    (honest.root / "dist" / WHEEL).write_bytes(b"PK")
    assert "damaged" in gate()["version"]["reason"]


@pytest.mark.parametrize(
    ("tag", "status"),
    [
        ("1.0.0", 0),
        ("refs/tags/demo-v1.0", 0),
        ("v1.0rc1", 1),
        ("v11.0", 1),
        ("v2.0-1", 1),
        ("main", 1),
        ("", 1),
    ],
)
def test_the_tag_has_to_name_the_version(honest, tag, status):
    assert gate("--tag", tag, status=status).keys() == ({"tag"} if status else set())


def test_text_stays_text(honest):
    tag = "</td><script>[bold]\x1b[2J\n# x"
    shown = invoke("gate", "--tag", tag, "--markdown", "gate.md", status=1).output
    assert "[bold]" in shown
    assert "\x1b" not in shown
    page = (honest.root / "gate.md").read_text()
    assert "<script>" not in page
    assert "\n# x" not in page


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--dist", "nowhere"], "not a folder"),
        (["--dist", "tests"], "holds no wheel"),
        (["nowhere"], "not a folder"),
    ],
)
def test_bad_usage(honest, arguments, words):
    assert words in invoke("gate", *arguments, status=2).output


@pytest.mark.parametrize(
    ("matrix", "files", "changed"),
    [
        (MATRIX.replace("tests}", "{pytest: tests, args: [-m, slow]}}"), {}, "args"),
        (MATRIX.replace("tests}", "{pytest: tests, max-skipped: 0%}}"), {}, "max-skipped"),
        (MATRIX.replace("tests}", "{pytest: tests, timeout: 0.001}}"), {}, "timeout"),
        (MATRIX + "env: {MODE: slow}", {}, "env"),
        (MATRIX + "install: [other]", {}, "install"),
        (MATRIX + "imports: ['demo:Missing']", {}, "imports"),
        (MATRIX, {"tests/test_new.py": "def test_new(): assert False"}, "test code"),
        (MATRIX, {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-W error'"}, "test code"),
    ],
)
def test_evidence_answers_only_the_question_that_it_was_asked(honest, matrix, files, changed):
    honest.matrix(matrix)
    honest.write(files)
    assert f"a change to {changed}" in gate()[claim_of(honest, "lowest")]["reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="a link imitates a file system that ignores case")
def test_an_edit_counts_if_only_the_cells_system_finds_the_suite_by_its_spelling(project):
    project.suite("def test_it(): pass")
    project.matrix("suites: {unit: Tests}")
    (project.root / "Tests").symlink_to("tests")
    project.compat("run", status=0)
    (project.root / "Tests").unlink()
    project.write({"tests/test_it.py": "raise SystemError"})
    assert "tests/test_it.py" in project.compat("gate", status=1).stdout


def test_edits_that_ask_nothing_new_keep_the_evidence(honest):
    honest.matrix("# A comment.\n" + MATRIX.replace("tests}", "{pytest: tests, timeout: 600, retries: 2}}"))
    honest.write({"README.md": "", "pyproject.toml": "[tool.ruff]", "tests/output.txt": ""})
    gate(status=0)


@pytest.mark.parametrize("options", ["-k test_a", "-vk test_a", "-o python_functions=test_a"])
def test_a_run_that_a_variable_narrowed_proves_nothing(project, options):
    project.suite("def test_a(): pass\ndef test_b(): assert False", more="pass-env: [PYTEST_ADDOPTS]")
    assert (
        "may have left tests out" in project.compat("run", env={"PYTEST_ADDOPTS": options}, status=0).stdout
    )
    assert "PYTEST_ADDOPTS" in project.compat("gate", status=1).stdout


def test_a_lucky_second_run_is_flaky_and_policy_judges_it(project, tmp_path):
    project.suite(
        f"import os\ndef test_a(): pass\ndef test_b(): assert os.path.exists({str(tmp_path / 'luck')!r})"
    )
    project.compat("run", "--out", "runs/1", status=1)
    (tmp_path / "luck").touch()
    project.run("--out", "runs/2", status=0)
    assert "test_b is flaky" in project.compat("gate", "runs", status=1).stdout
    assert project.compat("report", "runs", "--json", status=1).json["failures"][0]["class"] == "flaky"
    project.matrix("suites: {unit: {pytest: tests}}\npolicy: {flaky: pass}")
    assert "1 flaky" in project.compat("gate", "runs", status=0).stdout


def test_the_policy_is_not_dropped_with_the_matrix_file(honest, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(honest.wheels))
    (honest.root / "matrix.yaml").rename(honest.root / "elsewhere.yaml")
    assert "No matrix file was found" in invoke("gate", status=0).output
    edit(record(honest), lambda run: run["settings"].update(policy=["gpu"]))
    assert "policy sets gpu" in gate()["evidence"]["reason"]


def test_an_extra_does_not_hide_what_a_plain_install_admits(project):
    project.subject(requires=["dep>=1", "dep>=2; extra == 'x'"], metadata=["Provides-Extra: x"])
    for version in ("1.0", "2.0"):
        project.dependency("dep", version)
    project.dependency("dep", "3.0", python=">=3.99")
    project.matrix("matrix: {extras: [x], deps: {dep: [lowest, latest]}}")
    assert [cell["packages"]["dep"] for cell in project.compat("run", "--json", status=0).json["cells"]] == [
        "2.0"
    ] * 2
    (claim,) = project.compat("gate", "--json", status=1).json["unproven"]
    assert (claim["id"], claim["claim"][-3:]) == ("dep:dep:lowest", "1.0")


def test_tests_from_another_tree_do_not_stand_for_the_subjects_own(project, tmp_path):
    project.source()
    project.write(
        {"tests/test_it.py": "def test_it(): assert False", "../old/tests/test_it.py": "def test_it(): pass"}
    )
    project.matrix("suites: {unit: 'subject:tests'}", subject=".")
    project.compat("run", "--dist", "dist", "--tests-from", tmp_path / "old", status=0)
    assert "a change to test code" in project.compat("gate", status=1).stdout
