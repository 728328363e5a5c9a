import json
import os
import re
import subprocess
import sys
import tarfile

import pytest
from packaging_kit import make_wheel
from project_kit import PYTHON, Project, failures, fake_torch

from compat.environments import interpreters
from compat.model.targets import Python


@pytest.fixture
def diary(tmp_path):
    """Return a setting that makes the backend log its builds, and a function that counts them."""
    path = tmp_path / "diary"
    return f"[tool.backend]\ndiary = {json.dumps(str(path))}\n", lambda: len(path.read_text().splitlines())


def commit(folder):
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"], ["tag", "v1"]):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *command], cwd=folder, check=True
        )


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_pure_wheel_is_built_once_and_the_tree_is_untouched(project, diary, tmp_path):
    for version in "12":
        project.dependency("dep", version)
    project.source(requires=["dep"], extra=diary[0])
    project.write(
        {
            "tests/helper.py": "",
            "tests/test_it.py": "import demo, helper\ndef test_it(cache): cache.set('a', 1)",
        }
    )
    project.matrix("matrix: {deps: {dep: [1, 2]}}\nsuites: {unit: tests}", subject=".")
    before = snapshot(project.root)
    project.run("--out", tmp_path / "evidence", status=0)
    assert snapshot(project.root) == before
    project.run("--rerun", status=0)
    assert diary[1]() == 1


@pytest.mark.parametrize(
    ("build", "against"), [("", ["2.1.0", "2.2.0"]), ("build: {torch: lowest}", ["2.1.0"] * 2)]
)
def test_which_torch_a_wheel_is_built_against(project, diary, build, against):
    for version in ("2.0.0", "2.1.0", "2.2.0", "2.3.0"):
        fake_torch(project.wheels, version)
    project.source(requires=["torch>=2.1"], build_requires=["torch"], extra=diary[0])
    show = "suites: {show: {run: [python, -c, 'import demo.built; exit(demo.built.TORCH)']}}"
    project.matrix(f"matrix: {{deps: {{torch: [2.1.0, 2.2.0]}}}}\n{show}\n{build}", subject=".")
    cells = project.run(status=1).json["cells"]
    assert [failures(cell)["show"][-5:] for cell in cells] == against
    assert [cell["wheel"]["built_against"] for cell in cells] == against
    wheels = project.compat("build", "--json", "--out", project.root.parent / "out", status=0).json["wheels"]
    assert {wheel["sha256"] for wheel in wheels} == {cell["wheel"]["sha256"] for cell in cells}
    assert len({wheel["path"] for wheel in wheels}) == diary[1]() == len(set(against))


@pytest.mark.parametrize("pin", ["lowest", "latest"])
def test_check_takes_the_wheel_that_run_built(project, diary, pin):
    for version in ("2.0", "2.1", "2.2"):
        fake_torch(project.wheels, version)
    project.source(build_requires=["torch"], requires=["torch>=2,<2.2"], extra=diary[0])
    project.matrix(f"matrix: {{deps: {{torch: [{pin}]}}}}", subject=".")
    project.run(status=0)
    project.compat("check")
    assert diary[1]() == 1


def test_a_cell_that_may_fail_does_not_fail_the_build(project):
    for version in ("2.0", "2.1"):
        fake_torch(project.wheels, version)
    make_wheel(
        project.wheels, "torch", "2.2", {"torch.pth": "import os; os.write(2, b'too new'); os._exit(1)"}
    )
    project.source(build_requires=["torch"], requires=["torch"])
    matrix = "matrix: {deps: {torch: ['2.0', '2.2', '9.0']}}\n"
    project.matrix(matrix + "allow-failure: {torch: '>=2.2'}", subject=".")
    output = project.compat("build", "--json", status=0).json
    assert (len(output["wheels"]), output["problems"]) == (1, [])
    assert ["may fail" in remark for remark in output["remarks"]] == [True, True]
    assert "too new" in output["remarks"][1]
    project.matrix(matrix + "allow-failure: {torch: '9.0'}", subject=".")
    assert "too new" in project.compat("build", status=1).stderr


def test_a_build_with_no_possible_cell_says_why(project):
    project.source()
    pyproject = project.root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("[project]", "[project]\nrequires-python = '>=3.9'"))
    project.matrix("matrix: {python: ['3.8']}", subject=".")
    assert ">=3.9" in project.compat("build", status=3).stderr


def test_the_build_goes_through_the_sdist_when_there_is_one(project):
    project.source(extra="[tool.backend]\nleave-out = ['demo']")
    project.matrix(subject=".")
    (cell,) = project.run(status=1).json["cells"]
    assert "demo/ is missing" in cell["reason"]
    assert "built from the sdist" in cell["reason"]
    project.source(extra="[tool.backend]\nsdist = false")
    project.run(status=0)


@pytest.mark.core
def test_what_git_ignores_stays_out_and_uncommitted_work_goes_in(project):
    project.source()
    project.write({".gitignore": "ignored.py"})
    commit(project.root)
    project.write({"demo/ignored.py": "", "demo/new.py": ""})
    project.matrix("imports: [demo.ignored, demo.new]", subject=".")
    assert list(failures(project.run(status=1).json["cells"][0])) == ["import:demo.ignored"]


def test_every_form_of_subject_with_its_own_tests(project, tmp_path):
    other = Project(tmp_path / "other", None, None)
    other.source()
    other.write({"test/test_it.py": "import demo\ndef test_it(): pass", "VERSION": "1.0"})
    text = (other.root / "pyproject.toml").read_text()
    other.write({"pyproject.toml": text.replace("version = '1.0'", "dynamic = ['version']")})
    with tarfile.open(tmp_path / "demo-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(other.root, "demo-1.0")
    commit(other.root)
    url = f"git+{other.root.as_uri()}@v1"
    wheel = project.dependency("demo", "1.0")
    project.matrix("suites: {own: 'subject:test'}")
    for subject in (other.root, url, tmp_path / "demo-1.0.tar.gz"):
        assert project.run("--subject", subject, status=0).json["cells"][0]["tests"]["passed"] == 1
    assert "--tests-from" in project.run("--subject", wheel, status=2).stderr
    assert (
        project.run("--subject", "demo==1.0", "--tests-from", url, status=0).json["cells"][0]["tests"][
            "passed"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("subject", "why"),
    [
        ("./absent", "does not exist"),
        ("demo==7", "no release ==7"),
        ("nothing", "No index has"),
        ("a b", "not a subject"),
    ],
)
def test_a_subject_that_is_not_there(project, subject, why):
    project.dependency("demo", "1.0")
    project.matrix(subject=subject)
    assert why in project.plan(status=2).stderr


def test_an_unreleased_dependency_from_a_path_or_git(project, tmp_path):
    unreleased = Project(tmp_path / "dep", None, None)
    unreleased.source()
    text = (unreleased.root / "pyproject.toml").read_text()
    unreleased.write(
        {"pyproject.toml": text.replace("demo", "dep").replace("1.0", "2.dev0"), "dep/__init__.py": "New = 1"}
    )
    commit(unreleased.root)
    project.dependency("dep", "1")
    project.subject(requires=["dep"])
    project.matrix(
        f"matrix: {{deps: {{dep: [latest, ../dep, 'git+{unreleased.root.as_uri()}']}}}}\nimports: dep:New"
    )
    cells = project.run(status=1).json["cells"]
    assert [cell["status"] for cell in cells] == ["failed", "passed", "passed"]
    assert "cannot import name 'New' from 'dep'" in cells[0]["reason"]


def test_a_repair_step_follows_the_build(project):
    fake_torch(project.wheels, "2.0")
    project.source(build_requires=["torch"])
    rename = "import shutil, sys; shutil.copy(sys.argv[1], sys.argv[2] + '/demo-1.0-7-py3-none-any.whl')"
    project.matrix(f"build: {{repair: [python, -c, \"{rename}\", '{{wheel}}', '{{out}}']}}", subject=".")
    assert project.run(status=0).json["cells"][0]["wheel"]["filename"] == "demo-1.0-7-py3-none-any.whl"


@pytest.mark.skipif(os.name == "nt", reason="uses sh")
def test_the_shell_opens_the_cell(project):
    project.dependency("dep", "3")
    project.matrix("matrix: {deps: {dep: 3}}")
    typed = "python -c 'import demo, dep; print(dep.__version__)'; exit 5"
    assert project.compat("shell", "*dep@3", input=typed, env={"SHELL": "sh"}, status=5).stdout == "3\n"


def test_build_replaces_its_own_wheel_and_no_other(project):
    project.source()
    project.matrix(subject=".")
    (theirs,) = project.root.glob("dist/*.whl")
    before = theirs.read_bytes()
    assert "compat did not write it" in project.compat("build", status=2).stderr
    assert theirs.read_bytes() == before
    theirs.unlink()
    project.compat("build", status=0)
    first = theirs.read_bytes()
    project.write({"demo/more.py": ""})
    project.compat("build", status=0)
    assert theirs.read_bytes() != first


@pytest.mark.parametrize("version", ['version = "1.0"', 'dynamic = ["version"]'])
def test_a_pure_wheel_serves_a_python_on_which_the_backend_does_not_run(project, version):
    old = next((p for p in map(Python, range(8, sys.version_info.minor)) if interpreters.installed(p)), None)
    if not old:
        pytest.skip("no older Python is installed")
    project.source()
    settings = re.sub(r"(?m)^version = .*", version, (project.root / "pyproject.toml").read_text())
    backend = (
        f"import sys\nassert sys.version_info[1] > {old.minor}\n{(project.root / 'backend.py').read_text()}"
    )
    project.write({"pyproject.toml": settings, "VERSION": "1.0", "backend.py": backend})
    project.matrix(f"matrix: {{python: ['{old}', '{PYTHON}']}}", subject=".")
    done = project.compat("run", "--no-check", "--python", old, status=0)
    assert f"does not build on Python {old}" in done.output


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
def test_an_sdist_with_a_link_and_without_its_target_is_blamed(project):
    project.source(extra="[tool.backend]\nleave-out = ['real.py']")
    (project.root / "backend.py").rename(project.root / "real.py")
    (project.root / "backend.py").symlink_to("real.py")
    project.matrix(subject=".")
    assert "sdist, which lacks real.py" in " ".join(project.compat("build", status=1).output.split())
