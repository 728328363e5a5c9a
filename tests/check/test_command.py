import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from binary_kit import elf
from packaging_kit import make_wheel
from project_kit import PYTHON, Project

from compat.cache import entries
from compat.util.cache_dir import cache_area

TAG = "cp312-cp312-manylinux_2_28_x86_64"
CLASSIFIER = "Programming Language :: Python :: "


@pytest.fixture
def broken(index):
    """`app` needs a symbol that `core` has from 2 on."""
    for version, symbols in (("1", []), ("2", ["_ZN4core1fEv"])):
        make_wheel(index.folder, "core", version, {"core/libcore.so": elf(symbols)}, tag=TAG)
    files = {"app/_ext.so": elf([], {"libcore.so": ["_ZN4core1fEv"]})}
    return make_wheel(index.folder, "app", "1", files, tag=TAG, requires=["core>=1"])


def test_the_report_and_the_document(compat, broken):
    text = compat("check", "app==1", "--only", "abi", status=1).stdout
    assert "core 1 lacks a symbol that native code needs to load: core::f()." in text
    assert ["core", ">=1", ">=2", "1", "x+", "2"] in [line.split() for line in text.splitlines()]
    document = compat("check", "app==1", "--only", "abi", "--json", status=1).json
    assert (document["schema"], document["verdict"]) == (1, "failed")
    expected = {"rule": "abi/missing-symbol", "dependency": "core", "releases": ["1"], "pythons": ["3.12"]}
    assert document["findings"][0].items() >= expected.items()


def test_a_warm_check_works_offline_and_sees_a_new_release(compat, index, broken):
    def check(status):
        for path in [*cache_area("pages").iterdir(), *cache_area("checks").iterdir()]:
            if isinstance(kept := json.loads(entries.read_checked(path)), dict):
                entries.save_json(path.parent.name, path.name, {**kept, "time": 0})
        index.requests.clear()
        return compat("check", "app", "--only", "abi", "--dep", "core>=2", status=status).stdout

    check(0)
    index.fault = lambda path: 403
    assert "pages came from the cache" in check(0)
    index.fault = lambda path: None
    make_wheel(index.folder, "core", "3", {"core/libcore.so": elf()}, tag=TAG)
    assert "core 3 lacks" in check(1)
    assert {path for path, _ in index.requests if "/files/" in path} == {f"/files/core-3-{TAG}.whl"}


def test_a_page_that_another_check_has_refreshed_ends_a_cached_pass(compat, index, broken):
    words = ("check", "app", "--dep", "core>=2", "--only")
    compat(*words, "abi", status=0)
    make_wheel(index.folder, "core", "3", {"core/libcore.so": elf()}, tag=TAG)
    compat(*words, "abi,python", "--refresh", status=1)
    compat(*words, "abi", status=1)


def test_a_failed_read_is_exit_3_and_is_not_remembered(compat, index, broken):
    index.fault = lambda path: 404 if "core-2" in path else None
    assert "answered 404" in compat("check", "app", "--only", "abi", "--dep", "core==2", status=3).stdout
    index.fault = lambda path: None
    compat("check", "app", "--only", "abi", "--dep", "core==2", status=0)


def test_a_target_without_a_wheel_is_no_pass(compat, broken):
    assert (
        "no wheel that installs for windows"
        in compat("check", "app", "--only=abi", "--os=win", status=3).stdout
    )


def test_a_truncated_subject(compat, broken):
    broken.write_bytes(broken.read_bytes()[:-30])
    assert "is truncated or not a zip file" in compat("check", broken, status=3).stderr


@pytest.mark.parametrize(
    ("waiver", "status", "words"),
    [
        ("symbols: 'core::f()', releases: '<2'", 0, "reason not loaded"),
        ("releases: '>=2'", 1, "error abi/missing-symbol"),
        ("expires: 2020-01-01", 1, "expired on 2020-01-01"),
    ],
)
def test_waivers(compat, tmp_path, broken, waiver, status, words):
    (tmp_path / "matrix.yaml").write_text(
        f"subject: app\nwaive: [{{rule: abi/*, reason: not loaded, {waiver}}}]"
    )
    assert words in compat("check", "--only", "abi", status=status).stdout


def test_the_matrix_of_another_project_does_not_apply(compat, tmp_path, broken):
    (tmp_path / "matrix.yaml").write_text("subject: other\nwaive: [{rule: '*', reason: theirs}]")
    compat("check", "app", "--only", "abi", status=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Name a subject"),
        (["app", "--only", "imports"], "Did you mean 'import'?"),
        (["app", "--python", "two"], "--python: 'two'"),
        (["app", "--dep", "core=="], "--dep: 'core=='"),
        (["app", "--fix"], "must be a source folder"),
    ],
)
def test_bad_usage(compat, broken, arguments, words):
    assert words in compat("check", *arguments, status=2).stderr


def test_text_from_a_package_stays_text(compat, tmp_path):
    wheel = make_wheel(tmp_path, "app", metadata=["Classifier: [red]x[/oops]\x1b]0;title\x07"])
    text = compat("check", wheel, "--only", "classifier", status=1).stdout
    assert "[red]x[/oops]" in text
    assert "\x1b" not in text


def test_of_an_optional_dependency_the_newest_is_read_unless_it_is_asked_for(compat, index):
    for version in "1234567":
        make_wheel(index.folder, "opt", version, {"opt.py": "" if version == "4" else "name = 1"})
    files = {"app.py": "def f():\n    from opt import name\n"}
    make_wheel(
        index.folder, "app", "1", files, requires=["opt; extra == 'x'"], metadata=["Provides-Extra: x"]
    )
    command = ("check", "app", "--only", "import", "--json")
    assert [finding["rule"] for finding in compat(*command, status=0).json["findings"]] == ["import/sampled"]
    assert [finding["releases"] for finding in compat(*command, "--extras", "x").json["findings"]] == [["4"]]


def test_fix_in_a_source_folder_with_workflows(compat, tmp_path):
    project = Project(tmp_path / "demo", tmp_path, compat)
    for version in "123":
        project.dependency("dep", version, {"dep.py": "" if version == "1" else "name = 1"})
    project.source(requires=["dep"], extra="requires-python = '>=3.10'\n")
    workflow = "jobs: {a: {strategy: {matrix: {python: [3.9, 3.10]}}}}"
    settings = (project.root / "pyproject.toml").read_text().replace("'demo'", "'app'")
    project.write(
        {
            "app/__init__.py": "from dep import name\n",
            ".github/workflows/a.yml": workflow,
            "pyproject.toml": settings,
        }
    )
    document = project.compat(
        "check", "--fix", "--json", env={"PIP_FIND_LINKS": str(project.wheels)}, status=0
    ).json
    assert 'dependencies = ["dep>=2"]' in (project.root / "pyproject.toml").read_text()
    assert document["remarks"] == ["Fixed in pyproject.toml: dep is now dep>=2"]
    warnings = {f["rule"]: f["sites"] for f in document["findings"] if f["severity"] == "warning"}
    sites = [".github/workflows/a.yml:1"]
    assert warnings == {"classifier/unclaimed": sites, "classifier/unquoted-version": sites}


def confirmed(compat, family):
    document = compat(
        "check", "app", "--only", family, "--python", PYTHON, "--confirm", "--json", status=1
    ).json
    return document, [
        (one["release"], one["predicted"], one["observed"]) for one in document["confirmations"]
    ]


def test_confirm_installs_each_side_of_an_edge_and_reports_a_wrong_prediction(compat, index):
    sources = [
        "",
        "",
        "name = 1",
        "name = 1",
        "import sys\nname = 1\nvars(sys.modules[__name__]).clear()",
        "",
    ]
    for version, source in enumerate(sources, 1):
        make_wheel(index.folder, "dep", str(version), {"dep.py": source})
    make_wheel(index.folder, "app", "1", {"app.py": "from dep import name"}, requires=["dep"])
    document, sides = confirmed(compat, "import")
    assert sides == [
        ("2", "fails", "fails"),
        ("3", "works", "works"),
        ("5", "works", "fails"),
        ("6", "fails", "fails"),
    ]
    assert (document["findings"][0]["rule"], document["findings"][0]["releases"]) == (
        "import/contradicted",
        ["5"],
    )


@pytest.fixture
def compiled(tmp_path):
    """Compiles C to a shared library, and returns its bytes."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs a compiler that makes ELF")

    def run(name, code, *more):
        command = ["cc", "-shared", "-fPIC", "-o", name, "-xc", "-", *more]
        subprocess.run(command, input=code.encode(), cwd=tmp_path, check=True)
        return (tmp_path / name).read_bytes()

    return run


def publish_compiled(index, compiled, in_first=None):
    """`app` needs a C function that `core` has in 2 and not in 1, whose wheel also holds `in_first`."""
    tag = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
    for version, more in (("1", in_first or {}), ("2", {})):
        library = compiled("libcore.so", f"void core_v{version}(void) {{}}")
        files = {"core/__init__.py": "", "core/libcore.so": library, **more}
        make_wheel(index.folder, "core", version, files, tag=tag)
    code = "void core_v2(void); void f(void) { core_v2(); }"
    extension = compiled("ext.so", code, "-L.", "-lcore", "-Wl,-rpath,$ORIGIN/../core")
    make_wheel(index.folder, "app", "1", {"app/ext.so": extension}, tag=tag, requires=["core"])


def test_confirm_agrees_with_the_real_loader(compat, index, compiled):
    publish_compiled(index, compiled)
    document, sides = confirmed(compat, "abi")
    assert sides == [("1", "fails", "fails"), ("2", "works", "works")]
    assert "undefined symbol: core_v2" in document["confirmations"][0]["detail"]


def test_confirm_reports_a_symbol_that_a_release_loads_from_a_data_file(compat, index, compiled):
    hidden = {
        "core/shim.dat": compiled("shim.so", "void core_v2(void) {}"),
        "core/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/shim.dat', ctypes.RTLD_GLOBAL)",
    }
    publish_compiled(index, compiled, hidden)
    document, sides = confirmed(compat, "abi")
    assert sides == [("1", "fails", "works"), ("2", "works", "works")]
    finding = document["findings"][0]
    assert (finding["rule"], finding["severity"], finding["releases"]) == (
        "abi/contradicted",
        "warning",
        ["1"],
    )


def test_a_local_wheel_that_is_replaced_with_its_old_time_is_read_again(compat, tmp_path):
    app = make_wheel(tmp_path / "dist", "app", "1", {"app.py": "from dep import f"}, requires=["dep"])
    links, env = tmp_path / "links", {"UV_FIND_LINKS": str(tmp_path / "links")}
    links.mkdir()
    for name, status in (("f", 0), ("g", 1)):
        wheel = make_wheel(tmp_path / name, "dep", "1", {"dep.py": f"{name} = 1"})
        os.utime(wheel, (10**9, 10**9))
        wheel.replace(links / wheel.name)
        compat("check", str(app), "--only", "import", env=env, status=status)


@pytest.mark.parametrize("keep", [0, 200, -1])
def test_a_damaged_copy_of_a_wheel_is_fetched_again(compat, index, keep):
    make_wheel(index.folder, "app", "1", {"app/__init__.py": "import os"})
    compat("check", "app", "--only", "contents", status=0)
    (copy,) = cache_area("unranged").iterdir()
    whole = copy.read_bytes()
    copy.write_bytes(whole[:keep])
    compat("check", "app", "--only", "contents,python", status=0)
    assert copy.read_bytes() == whole


def test_a_cached_result_imports_no_rules(compat, broken):
    def imports_rules():
        done = compat("check", "app", "--only", "abi", env={"PYTHONPROFILEIMPORTTIME": "1"}, status=1)
        return "compat.check.rules" in done.stderr

    assert [imports_rules(), imports_rules()] == [True, False]


def test_a_failed_build_shows_its_output(project):
    project.source()
    project.write({"backend.py": "print('looking for the compiler', flush=True)\nraise IndexError('none')"})
    project.matrix("", subject=".")
    said = project.compat("check", "--only", "contents", status=1).stderr
    assert "| looking for the compiler\n" in said
    assert said.rstrip().endswith("IndexError: none")
