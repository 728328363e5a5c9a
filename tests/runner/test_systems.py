"""What Windows and macOS do differently from Linux. Each is tested where it happens, or can be imitated."""

import os
import platform
import select
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from project_kit import failures

from compat.model.targets import Platform
from compat.processes import session
from compat.processes.command import Finished
from compat.util.files import local_path, write_atomically

pytestmark = pytest.mark.core
windows = pytest.mark.skipif(os.name != "nt", reason="only Windows does this")
# Refuses long paths as Windows does by default, in the Python that is about to run compat. Wine has no limit.
LIMITED = """
import os, sys
def check(*paths):
    for path in map(os.fsdecode, (p for p in paths if isinstance(p, (str, os.PathLike)))):
        if not path.startswith(os.sep * 2 + "?") and len(os.path.abspath(path)) >= 260:
            raise FileNotFoundError(2, "The path is too long", path)
def limited(function):
    return lambda path, *more, **options: check(path) or function(path, *more, **options)
os.stat, os.lstat = limited(os.stat), limited(os.lstat)
sys.addaudithook(lambda event, given: check(*given[:2]) if event.startswith(("open", "os.")) else None)
from compat.cli import main
main()
"""


def stored(tmp_path, name):
    """The store's copies of a file."""
    return list(tmp_path.glob(f"cache/v1/packages/*/files/site/{name}"))


def test_a_wheel_with_a_program_is_stored_once_and_its_script_runs(project, tmp_path):
    scripts = "[console_scripts]\ntool = tool:main\n"
    files = {
        "tool.py": "def main(): pass",
        "tool_data/a.exe": "",
        "tool-1.dist-info/entry_points.txt": scripts,
    }
    project.dependency("tool", "1", files)
    project.matrix("install: tool\nsuites: {it: {run: [tool]}}")
    project.run(status=0)
    (program,) = stored(tmp_path, "tool_data/a.exe")
    os.link(program, tmp_path / "first")
    project.run("--rerun", status=0)
    assert program.samefile(tmp_path / "first")
    assert (
        "private copies" not in next(project.root.glob(".compat/evidence/cells/*/suite-it.log")).read_text()
    )


@windows
def test_paths_beyond_the_limit_are_stored_linked_and_removed(project, tmp_path):
    deep = f"dep/{'folder/' * 25}deep.txt"
    for version in "12":
        project.dependency("dep", version, {"dep/__init__.py": "", deep: version})
    project.write({"check.py": f"import dep; assert open(dep.__path__[0] + '/../{deep}').read()"})
    project.matrix("matrix: {deps: {dep: [1, 2]}}\nsuites: {it: {run: [python, check.py]}}")
    for arguments in (["run", "--no-check", "-j1"], ["cache", "prune", "--to", "0"]):
        done = subprocess.run(
            [sys.executable, "-c", LIMITED, *arguments], cwd=project.root, capture_output=True
        )
        assert done.returncode == 0, done
        assert not list((tmp_path / "cache").rglob("scratch/*/*"))
    assert not list((tmp_path / "cache").rglob("deep.txt"))


def test_names_that_differ_only_by_case_harm_neither_the_store_nor_the_next_cell(project, tmp_path):
    project.dependency("a", "1", {"Shared/Name.py": "OWNER = 'a'"})
    project.dependency("b", "1", {"shared/name.py": "OWNER = 'b, the later'", "shared/more.py": ""})
    project.dependency("b", "2")
    code = """
        import importlib.util, os
        from Shared.Name import OWNER
        is_replaced = os.path.exists(__file__.upper()) and not importlib.util.find_spec("b")
        assert OWNER == ("b, the later" if is_replaced else "a")
    """
    project.write({"check.py": code})
    project.matrix("install: a\nmatrix: {deps: {b: [1, 2]}}\nsuites: {it: {run: [python, check.py]}}")
    project.run("-j", 1, status=0)
    assert "OWNER = 'a'" in [path.read_text() for path in stored(tmp_path, "Shared/Name.py")]
    assert not any("private copies" in log.read_text() for log in project.root.glob(".compat/**/*.log"))


def test_text_is_kept_as_it_was_printed_and_a_test_reads_its_children_as_usual(project):
    code = """
        import subprocess, sys
        def test_it():
            assert subprocess.check_output([sys.executable, "-c", "print(chr(233))"], text=True) == "é\\n"
            raise ValueError("é ✓")
    """
    project.write({"say.py": "raise SystemExit('é ✓')"})
    project.suite(code, "retries: 0", "#\n  say: {run: [python, say.py]}")
    finished = project.run(status=1)
    assert failures(finished.json["cells"][0]) == {
        "tests/test_it.py::test_it": "ValueError: é ✓",
        "say": "CommandFailed: The command exited with status 1: é ✓",
    }
    assert "é ✓" in finished.stderr
    logs = [log.read_text("utf-8") for log in project.root.glob(".compat/evidence/cells/*/suite-*.log")]
    assert ["é ✓" in log for log in logs] == [True, True]


def test_a_crash_is_named_and_has_its_stack(project):
    project.suite("import faulthandler\ndef test_it(): faulthandler._read_null()", "retries: 0")
    (failure,) = project.run(status=1).json["cells"][0]["stages"][-1]["failures"]
    assert ("an access violation (0xC0000005)" if os.name == "nt" else "SIGSEGV") in failure["message"]
    assert failure["detail"].startswith(
        "Windows fatal exception" if os.name == "nt" else "Fatal Python error"
    )
    assert "line 2 in test_it" in failure["detail"]


@pytest.mark.parametrize(
    ("status", "ending"),
    [
        (0xC00000FD, "crashed with a stack overflow (0xC00000FD)"),
        (0xC0000096, "crashed with an exception (0xC0000096)"),
        (0xFFFFFFFF, "exited with status 4294967295"),
    ],
)
def test_the_status_of_a_crash_on_windows(status, ending):
    assert Finished(status=status, output="").ending == ending


def test_a_timeout_after_a_failure_has_the_stacks_and_so_has_a_commands(project):
    project.write({"hang.py": "import time\ndef waiting_forever(): time.sleep(600)\nwaiting_forever()"})
    code = "import time\ndef test_fails(): assert 0\ndef test_hangs(): time.sleep(600)"
    project.suite(code, "timeout: 8", "#\n  command: {run: [python, hang.py], timeout: 3}")
    tests, command = project.run(status=1).json["cells"][0]["stages"][-2:]
    assert "in test_hangs" in tests["failures"][-1]["detail"]
    assert "in waiting_forever" in command["failures"][-1]["detail"]


def test_the_probe_loads_nothing_for_the_suite_and_no_standard_module_counts_as_the_trees(project):
    project.subject({"demo/__init__.py": "", "demo/lazy.py": ""})
    project.suite("import demo\ndef test_it(): assert not hasattr(demo, 'lazy')", more="imports: demo.lazy")
    assert project.run(status=0).json["remarks"] == []


@windows
def test_an_extension_that_lacks_a_symbol_fails_the_probe_though_wine_would_load_it(project):
    whole = Path(select.__file__).read_bytes()
    lacking = whole.replace(b"PyErr_CheckSignals", b"PyErr_CheckNothing")
    project.subject({"demo/__init__.py": "", "demo/good/select.pyd": whole, "demo/bad/select.pyd": lacking})
    project.matrix()
    ((check, error),) = failures(project.run(status=1).json["cells"][0]).items()
    assert check == "native:demo.bad.select"
    assert "undefined symbol: PyErr_CheckNothing" in error or "DLL load failed" in error


def test_the_probe_refuses_a_python_for_another_machine(project):
    pretend = (
        "import os, sysconfig; sysconfig.get_platform = lambda: 'win-sparc'; "
        "os.uname = lambda: type('Names', (), {'machine': 'sparc'})"
    )
    project.subject({"demo/__init__.py": "", "pretend.pth": pretend})
    project.matrix()
    assert "64-bit Python for sparc" in failures(project.run(status=1).json["cells"][0])["python"]


@windows
def test_the_platform_is_the_interpreters_and_not_the_hardwares(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "SPARC")
    assert Platform.current().native_machine in sys.version


@pytest.mark.skipif(os.name == "nt", reason="uses symlinks")
def test_a_temporary_folder_behind_a_symlink_costs_no_reuse(project, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "var").symlink_to("private")
    project.suite("def test_it(tmp_path): (tmp_path / 'a').write_text('a'), (tmp_path / 'a').read_text()")
    runs = [project.run(status=0, env={"TMPDIR": str(tmp_path / "var")}) for _ in range(2)]
    assert [run.json["cells"][0]["cached"] for run in runs] == [False, True]


@pytest.mark.skipif(os.name == "nt", reason="these are paths of macOS")
def test_a_socket_fits_below_the_temporary_folder_of_macos(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/private/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T")
    socket = session._folders("0123456789")[1] / "100/retry-01234567/pymp-01234567/listener-01234567"
    assert len(str(socket)) < 104


def test_all_that_children_read_at_once_is_an_input(project, tmp_path):
    """The children are spawned, as on Windows and macOS. Starting the cell's own Python hides no read."""
    (outside := tmp_path / "outside").mkdir()
    for number in range(800):
        (outside / str(number)).touch()
    code = f"""
        import multiprocessing, subprocess, sys
        READ = "gate.wait(); [open(f'{outside.as_posix()}/{{n}}').close() for n in range(first, 800, 4)]"
        def test_it():
            subprocess.run([sys.executable, "-c", "pass"], check=True)
            spawn = multiprocessing.get_context("spawn")
            gate = spawn.Barrier(4)
            children = [spawn.Process(target=exec, args=(READ, dict(gate=gate, first=n))) for n in range(4)]
            [child.start() for child in children], [child.join() for child in children]
            assert not any(child.exitcode for child in children)
    """
    project.suite(code)
    project.run(status=0)
    results = b"".join(path.read_bytes() for path in tmp_path.glob("cache/v1/results/*"))
    assert results.count(b"outside") == 800
    assert b'"*"' not in results


@pytest.mark.skipif(sys.platform != "linux", reason="hides /proc in a namespace")
def test_a_cell_works_without_proc(project):
    without = "mount -t tmpfs none /proc && exec python -m pytest tests"
    if subprocess.run(["sh", "-c", "unshare -rm mount -t tmpfs none /proc"], capture_output=True).returncode:
        pytest.skip("cannot mount here")
    code = """
        import os, _compat_clock, demo
        def test_it():
            assert not os.listdir("/proc")
            before, watch = _compat_clock.reading(), _compat_clock.Watch()
            assert _compat_clock.reading().since(before) > 0
            assert _compat_clock.core() is None and not watch.is_single_threaded()
    """
    project.suite(code)
    project.matrix(f"install: pytest\nsuites: {{it: {{run: [unshare, -rm, sh, -c, '{without}']}}}}")
    project.run(status=0)


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file://server/share/a%20b", "//server/share/a b"),
        ("file://localhost/a", "/a"),
        ("file:///a", "/a"),
        pytest.param("file:///C:/a", "C:/a", marks=windows),
        pytest.param("file://C:/a", "C:/a", marks=windows),
    ],
)
def test_a_file_url_keeps_its_host(url, path):
    assert local_path(url) == Path(path)


def test_a_file_that_is_being_read_is_replaced(tmp_path):
    (path := tmp_path / "entry").write_text("old")
    with path.open() as reader:
        write_atomically(path, "old")
        threading.Timer(0.2, reader.close).start()
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.glob(".*"))) == ("new", [])
