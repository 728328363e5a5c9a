"""A change reruns the suites that it can affect, and no others."""

import json
import os

import pytest

MATRIX = """
    install: dep
    suites:
      a: tests/a
      b: tests/b
"""
FILES = {
    "tests/a/test_a.py": "import helper\ndef test_it(): open('tests/b/borrowed.txt').close()",
    "tests/b/test_b.py": "def test_it(): pass",
    "tests/b/borrowed.txt": "",
    "support/helper.py": "",
    "support/unused.py": "",
    "data/table.bin": "",
    "pytest.ini": "[pytest]\npythonpath = support\n",
    "README.md": "",
}


def reran(project, *arguments, status=0, **options):
    (cell,) = project.run(*arguments, status=status, **options).json["cells"]
    return "".join(
        stage["name"] for stage in cell["stages"] if stage["kind"] == "suite" and not stage["cached"]
    )


def test_what_each_change_reruns(project):
    project.dependency("dep", "1")
    project.write(FILES)
    project.matrix(MATRIX)
    assert reran(project) == "ab"
    assert "reused" in project.run(status=0).stderr
    expected = {
        "README.md": "",
        "support/unused.py": "",
        "support/helper.py": "a",
        "tests/b/test_b.py": "b",
        "tests/b/borrowed.txt": "ab",
        "tests/a/conftest.py": "a",
        "tests/conftest.py": "ab",
        "pytest.ini": "ab",
        "data/table.bin": "ab",
    }
    found = {}
    for name in expected:
        project.write({name: FILES.get(name, "") + "\n# changed\n"})
        found[name] = reran(project)
    assert found == expected


def test_a_new_wheel_lock_or_variable_reruns_and_so_does_asking(project, tmp_path):
    (tmp_path / "links").mkdir()
    project.wheels = tmp_path / "links"
    project.dependency("dep", "1")
    project.suite("def test_it(): pass", more="install: dep\npass-env: MODE")
    env = {"PIP_FIND_LINKS": project.wheels.as_uri()}
    assert reran(project, env=env) == "unit"
    project.dependency("dep", "2")
    assert reran(project, env=env) == "unit"
    project.subject({"demo.py": ""})
    assert reran(project, env=env) == "unit"
    assert reran(project, env={**env, "MODE": "x"}) == "unit"
    assert reran(project, env={**env, "UNRELATED": "x"}) == ""
    assert reran(project, "--rerun", env=env) == "unit"


@pytest.mark.core
def test_a_failure_is_never_reused_and_displaces_an_older_pass(project, tmp_path):
    switch = tmp_path / "switch"
    project.suite(f"import os\ndef test_it(): assert not os.path.exists({str(switch)!r})", "retries: 0")
    project.run(status=0)
    switch.touch()
    project.run("--rerun", status=1)
    assert reran(project, status=1) == "unit"


@pytest.mark.skipif(os.name == "nt", reason="uses sh")
def test_a_program_whose_reads_cannot_be_seen_depends_on_every_file(project):
    project.suite(
        "import subprocess\ndef test_it(): subprocess.run(['sh', '-c', 'grep -q good NOTES.md'], check=True)"
    )
    project.write({"NOTES.md": "good"})
    project.run(status=0)
    project.write({"NOTES.md": "bad"})
    project.run(status=1)


def test_a_long_suite_is_split_over_idle_cores_and_each_test_runs_once(project, tmp_path):
    diary = tmp_path / "diary"
    code = f"""
        import os, time
        def test_it():
            with open({str(diary)!r}, "a") as file:
                print(os.getpid(), os.environ["OMP_NUM_THREADS"], file=file)
            if len({{line.split()[0] for line in open({str(diary)!r})}}) == 1:
                time.sleep(0.7)
    """
    project.write({f"tests/test_{number}.py": code for number in range(60)})
    project.matrix("suites: {unit: tests}")
    assert project.run("-j", os.cpu_count() + 1, status=0).json["cells"][0]["tests"]["passed"] == 60
    pids, threads = zip(*map(str.split, diary.read_text().splitlines()), strict=True)
    assert (len(pids), set(threads)) == (60, {"1"})
    assert len(set(pids)) > 1


def test_the_longest_cell_starts_first(project):
    for version in "12":
        project.dependency("dep", version)
    slow = "import dep, time; time.sleep(2 * (dep.__version__ == str(2)))"
    project.matrix(
        f"matrix: {{deps: {{dep: [1, 2]}}}}\nsuites: {{it: {{run: [python, -c, {json.dumps(slow)}]}}}}"
    )
    project.run(status=0)
    progress = project.run("-j", 1, status=0).stderr
    assert progress.index("dep@2") < progress.index("dep@1")


def test_the_cache_shows_its_size_and_keeps_to_its_limit(project):
    project.suite("def test_it(): pass")
    project.run(status=0)
    shown = project.compat("cache", "--json", status=0).json
    assert shown["size"] >= shown["areas"]["packages"] > 2**20
    project.matrix()
    project.run(status=0, env={"COMPAT_CACHE_LIMIT": "1MB"})
    assert 0 < project.compat("cache", "--json").json["size"] <= 2**20
    assert project.compat("cache", "prune", "--to", "0", "--json", status=0).json["size"] == 0
    assert "COMPAT_CACHE_LIMIT" in project.run(status=2, env={"COMPAT_CACHE_LIMIT": "lots"}).stderr


def test_the_run_says_when_a_test_changed_under_it(project):
    project.suite("import os\ndef test_it(): os.utime(__file__)")
    assert "tests/test_it.py changed during the run" in project.run(status=0).json["remarks"][0]
    assert reran(project) == "unit"


def test_a_suite_that_writes_into_the_tree_is_reused(project):
    project.suite("def test_it(): open('output.txt', 'w').write('the same')")
    assert [project.run(status=0).json["cells"][0]["cached"] for _ in range(3)][-1]


@pytest.mark.parametrize("python", ["sys.executable, '-IS'", "sys._base_executable"])
def test_a_python_that_records_no_reads_depends_on_every_file(project, python):
    project.write({"helper.py": ""})
    project.suite(
        f"import subprocess, sys\ndef test_it(): subprocess.run([{python}, 'helper.py'], check=True)"
    )
    project.run(status=0)
    project.write({"helper.py": "raise SystemExit(1)"})
    project.run(status=1)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no executable bit or dir_fd")
@pytest.mark.parametrize("change", ["link", "mode", "text"])
def test_what_a_test_sees_of_prose_without_opening_it_by_its_path(project, change):
    project.write({"docs/a.md": "a", "docs/b.md": "b", "docs/c.md": "c"})
    (link := project.root / "docs/latest.md").symlink_to("a.md")
    seen = {
        "link": "os.path.realpath('docs/latest.md').endswith('a.md')",
        "mode": "not os.stat('docs/c.md').st_mode & 0o100",
        "text": "os.read(os.open('c.md', os.O_RDONLY, dir_fd=os.open('docs', os.O_RDONLY)), 1) == b'c'",
    }
    project.suite(f"import os\ndef test_it(): assert {seen[change]}")
    project.run(status=0)
    if change == "link":
        link.unlink()
        link.symlink_to("b.md")
    elif change == "mode":
        (project.root / "docs/c.md").chmod(0o755)
    else:
        project.write({"docs/c.md": "d"})
    project.run(status=1)
