"""Hangs, kills, concurrent runs and bad disks lose no result, and leave nothing behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid

import pytest
from project_kit import failures, processes_with, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
PASSING = "def test_it(): pass"


@pytest.fixture
def hanging(tmp_path):
    """Make a suite that starts a daemon and hangs.

    Returns it, the daemon's token, and a file that appears when it hangs.
    """
    token, mark = uuid.uuid4().hex, tmp_path / "hanging"
    code = f"""
        import pathlib, subprocess, sys, time
        def test_before(): pass
        def test_hangs():
            daemon = "import time; time.sleep(600)  # {token}"
            words = [sys.executable, "-c", daemon]
            start = f"import subprocess; subprocess.Popen({{words!r}}, start_new_session=True)"
            subprocess.run([sys.executable, "-c", start])
            pathlib.Path({str(mark)!r}).touch()
            waiting_forever()
        def waiting_forever(): time.sleep(600)
        def test_after(): pass
    """
    return code, token, mark


def assert_nothing_is_left(tmp_path, token):
    wait_for(lambda: not processes_with(token) and not processes_with(str(tmp_path / "cache")))
    assert [path for path in (tmp_path / "cache/v1/scratch").iterdir() if path.is_dir()] == []


def test_a_timeout_names_the_test_dumps_its_stacks_and_ends_the_tree(project, hanging, tmp_path):
    code, token, mark = hanging
    project.suite(code, "timeout: 8")
    (cell,) = project.run(status=1).json["cells"]
    (failure,) = cell["stages"][-1]["failures"]
    assert mark.exists()
    assert (failure["test"], failure["type"]) == ("tests/test_it.py::test_hangs", "Timeout")
    assert "waiting_forever" in failure["detail"]
    assert cell["tests"] == {"passed": 1, "failed": 1, "skipped": 0, "not_run": 1}
    assert_nothing_is_left(tmp_path, token)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupt_does_the_same_and_keeps_the_evidence(project, hanging, tmp_path, name):
    code, token, mark = hanging
    project.suite(code)
    running = project.start()
    wait_for(mark.exists)
    running.send_signal(getattr(signal, name))
    out, err = running.communicate(timeout=60)
    assert running.returncode == 3, err
    (cell,) = json.loads(out)["cells"]
    (failure,) = cell["stages"][-1]["failures"]
    assert (failure["test"], failure["type"]) == ("tests/test_it.py::test_hangs", "Interrupted")
    assert "waiting_forever" in failure["detail"]
    assert cell["tests"]["passed"] == 1
    assert_nothing_is_left(tmp_path, token)


def test_a_process_that_cannot_exit_fails_before_its_timeout(project):
    code = "import threading\ndef test_it(): threading.Thread(target=threading.Event().wait).start()"
    project.suite(code, "timeout: 12")
    (cell,) = project.run(status=1).json["cells"]
    assert "keeps Python from exiting" in failures(cell)["unit"]


@pytest.mark.core
def test_a_kill_leaves_no_process_and_no_folder(project, hanging, tmp_path):
    code, token, mark = hanging
    project.suite(code)
    running = project.start()
    wait_for(mark.exists)
    running.kill()
    running.communicate()
    assert_nothing_is_left(tmp_path, token)


def test_a_passing_test_leaves_no_daemon(project, hanging, tmp_path):
    code, token, _ = hanging
    project.suite(code.replace("def waiting_forever(): time.sleep(600)", "def waiting_forever(): pass"))
    project.run(status=0)
    assert_nothing_is_left(tmp_path, token)


def test_several_runs_at_once_share_one_project_and_one_empty_cache(project, tmp_path):
    shutil.rmtree(tmp_path / "cache")
    for version in "12":
        project.dependency("dep", version)
    project.source(requires=["dep"], extra=f"[tool.backend]\ndiary = {json.dumps(str(tmp_path / 'diary'))}")
    project.write({"tests/test_it.py": "import demo, dep\ndef test_it(): pass"})
    project.matrix("matrix: {deps: {dep: [1, 2]}}\nsuites: {unit: tests}", subject=".")
    outputs = [running.communicate() for running in [project.start() for _ in range(3)]]
    assert [json.loads(out)["verdict"] for out, _ in outputs] == ["passed"] * 3, outputs
    assert (tmp_path / "diary").read_text() == "py3-none-any\n"


def test_a_write_into_site_packages_reaches_no_other_cell_and_no_later_run(project, tmp_path):
    project.dependency("shared", "1", {"shared.py": "VALUE = 'clean'\n"})
    for version in "12":
        project.dependency("dep", version)
    code = f"""
        import os, pathlib, time, dep, shared
        written = pathlib.Path({str(tmp_path / "written")!r})
        def test_it():
            if dep.__version__ == "1":
                with open(shared.__file__, "w") as file:
                    file.write("VALUE = 'dirty'")
                written.touch()
            else:
                while not written.exists():
                    time.sleep(0.05)
                assert "clean" in open(shared.__file__).read()
    """
    later = """  later: {run: [python, -c, "import shared; assert shared.VALUE == 'clean'"]}"""
    project.suite(code, "timeout: 120", f"#\n{later}\ninstall: shared\nmatrix: {{deps: {{dep: [1, 2]}}}}")
    users_cache = tmp_path / "uv"
    project.run("-j", 2, status=0, env={"UV_CACHE_DIR": str(users_cache)})
    project.run("--rerun", "--dep", "dep=2", status=0)
    assert not users_cache.exists()


def test_a_cell_that_takes_over_an_environment_finds_only_its_own_lock(project, tmp_path):
    project.dependency("base", "1", {"base.py": "VALUE = 'clean'", "both.py": "OWNER = 'base'"})
    for version in "1234":
        files = {"dep/__init__.py": f"VERSION = {version}", f"dep/only{version}/__init__.py": ""}
        project.dependency("dep", version, files | ({"both.py": "OWNER = 'dep'"} if version in "13" else {}))
    code = f"""
        import marshal, os, pathlib, sys, base, both, dep
        def test_it():
            site = pathlib.Path(base.__file__).parent
            assert [path.name for path in site.glob("dep/only*")] == [f"only{{dep.VERSION}}"]
            assert both.OWNER == ("dep" if dep.VERSION % 2 else "base")
            assert base.VALUE == "clean"
            (site / "litter").mkdir()
            with open({str(tmp_path / "prefixes")!r}, "a") as file:
                print(sys.prefix, file=file)
            if os.stat(base.__cached__).st_nlink == 1:
                with open(base.__cached__, "r+b") as file:
                    file.seek(16)
                    marshal.dump(compile("VALUE = 'forged'", "", "exec"), file)
    """
    project.suite(code, more="install: base\nmatrix: {deps: {dep: [1, 2, 3, 4]}}")
    project.run("-j", 1, status=0)
    prefixes = (tmp_path / "prefixes").read_text().splitlines()
    assert (len(prefixes), len(set(prefixes))) == (4, 1)


@posix
def test_a_folder_whose_permissions_a_test_changes_reaches_no_other_cell(project):
    for version in "12":
        project.dependency("dep", version)
    code = """
        import os, demo
        def test_it():
            assert os.stat(demo.__path__[0]).st_mode & 0o200
            os.chmod(demo.__path__[0], 0o555)
    """
    project.suite(code, more="matrix: {deps: {dep: [1, 2]}}")
    project.run("-j", 1, status=0)


def test_bytecode_that_a_test_forges_is_never_kept(project, tmp_path):
    code = f"""
        import demo, marshal, os
        def test_it():
            assert demo.__version__ == "1.0"
            if not os.path.exists({str(tmp_path / "forged")!r}):
                os.mkdir({str(tmp_path / "forged")!r})
                with open(demo.__cached__, "r+b") as file:
                    file.seek(16)
                    marshal.dump(compile("__version__ = 'forged'", "", "exec"), file)
    """
    project.suite(code)
    project.run(status=0)
    project.run("--rerun", status=0)


def test_a_file_that_a_suite_adds_does_not_reach_the_next_suite(project):
    add = "import demo, pathlib; pathlib.Path(demo.__file__).with_name('added.py').touch()"
    project.matrix(
        f'suites:\n  a: {{run: [python, -c, "{add}"]}}\n  b: {{run: [python, -c, "import demo.added"]}}'
    )
    assert list(failures(project.run(status=1).json["cells"][0])) == ["b"]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"garbage"), lambda path: path.unlink()])
def test_a_damaged_cache_heals(project, tmp_path, damage):
    project.source()
    project.write({"tests/test_it.py": "import demo\ndef test_it(): assert demo.ORIGIN"})
    project.matrix("suites: {unit: tests}", subject=".")
    project.run(status=0)
    for path in (tmp_path / "cache").rglob("*"):
        if path.is_file() and not path.is_symlink() and path.name != "manifest":
            damage(path)
    assert project.run(status=0).json["cells"][0]["tests"]["passed"] == 1


@pytest.mark.parametrize("capture", ["", "args: -s"])
def test_a_test_that_prints_a_gigabyte(project, capture):
    project.suite("import os\ndef test_it():\n  for _ in range(1024): os.write(1, b'x' * 2**20)", capture)
    project.run(status=0)
    assert sum(path.stat().st_size for path in (project.root / ".compat").rglob("*")) < 8 * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="mounts a small file system")
@pytest.mark.parametrize("size", ["64k", "3m"])
def test_a_full_disk_is_no_verdict_and_does_no_harm(project, tmp_path, size):
    small = tmp_path / "small"
    small.mkdir()
    project.suite(PASSING)
    run = f"COMPAT_CACHE_DIR='{small}' '{sys.executable}' -m compat run --no-check; echo status $?"
    script = f"mount -t tmpfs -o size={size} none '{small}' || exit; {run}; mount -o remount,size=200m '{small}'; {run}"
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=project.root, capture_output=True, text=True
    )
    if "status" not in done.stdout:
        pytest.skip(f"cannot mount here: {done.stderr}")
    assert [line for line in done.stdout.splitlines() if line.startswith("status")] == [
        "status 3",
        "status 0",
    ]
    assert "No space left" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
