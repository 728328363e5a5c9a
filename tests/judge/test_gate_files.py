"""The gate judges the sdist, and whether PyPI would accept each file."""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from git_kit import commit_all
from packaging_kit import make_wheel

from compat.judge.gate.sdist import _installed
from compat.judge.gate.upload import problems_of
from compat.model.files import File
from compat.model.metadata import Metadata
from compat.wheels.contents import read_contents

SDIST = "demo-1.0.tar.gz"
PUBLISH = "policy: {publish: pypi}"


def pack(project, metadata="", *, leave_out=(), replace=None):
    """Write an sdist of the project, with these further lines in its PKG-INFO."""
    names = ["pyproject.toml", "backend.py", "demo/__init__.py", "demo/core.py"]
    files = {name: (project.root / name).read_bytes() for name in names if name not in leave_out}
    files |= {
        "PKG-INFO": f"Metadata-Version: 2.2\nName: demo\nVersion: 1.0\n{metadata}".encode(),
        **(replace or {}),
    }
    with tarfile.open(project.root / "dist" / SDIST, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"demo-1.0/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return project.root / "dist" / SDIST


@pytest.fixture
def release(project):
    """A source tree, and in dist/ the wheel that its backend builds."""
    project.source()
    project.write({"demo/core.py": "VALUE = 1\n"})
    subprocess.run(
        [sys.executable, "-B", "-c", "import backend; backend.build_wheel('dist')"],
        cwd=project.root,
        check=True,
    )
    project.matrix()
    return project


def gate(project, status):
    document = project.compat("gate", "--json", status=status).json
    return {claim["id"]: claim["reason"] for claim in document["unproven"]}, " ".join(document["remarks"])


def test_an_sdist_needs_evidence_of_its_build_only_for_pypi(release):
    release.compat("run", status=0)
    pack(release)
    assert "is not shown to build" in gate(release, 0)[1]
    release.matrix(PUBLISH)
    assert list(gate(release, 1)[0]) == [f"sdist-build:{SDIST}"]
    release.compat("run", status=0)
    pack(release)  # another archive of the same files
    assert gate(release, 0) == ({}, "")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        ({"leave_out": ["demo/core.py"]}, "Its wheel lacks demo/core.py"),
        ({"replace": {"demo/core.py": b"VALUE = 0\n"}}, "other code in demo/core.py"),
        ({"replace": {"demo/old.py": b""}}, "Only its wheel has demo/old.py"),
        ({"leave_out": ["backend.py"]}, "backend"),
    ],
)
def test_an_sdist_that_builds_something_else_is_refused(release, spoil, words):
    pack(release, **spoil)
    release.compat("run", status=0)
    assert words in gate(release, 1)[0][f"sdist-build:{SDIST}"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("'1.0'", "'0.9'", "builds demo 0.9"), ("dependencies = []", "dependencies = ['six']", "'six'")],
)
def test_an_sdist_that_builds_other_metadata_than_it_states_is_refused(release, old, new, words):
    pack(
        release,
        replace={"pyproject.toml": (release.root / "pyproject.toml").read_text().replace(old, new).encode()},
    )
    release.compat("run", status=0)
    assert words in gate(release, 1)[0][f"sdist-build:{SDIST}"]


@pytest.mark.parametrize(
    ("member", "problems"), [("demo-1.0.dist-info/licenses/COPYING", 0), ("demo/COPYING", 1)]
)
def test_a_licence_file_has_to_be_where_pypi_looks(tmp_path, member, problems):
    text = "Metadata-Version: 2.4\nName: demo\nVersion: 1.0\nLicense-File: COPYING\n"
    assert len(list(problems_of(File.from_path(make_wheel(tmp_path, "demo")), text, [member]))) == problems


def test_metadata_has_to_agree_unless_it_is_dynamic(release):
    release.compat("run", status=0)
    release.matrix("policy: {waive: [{claim: 'sdist:*', reason: hurry, expires: 2999-01-01}]}")
    for field in ("Requires-Dist: gone", "Requires-Python: >=3.8", "Classifier: Typing :: Typed"):
        pack(release, f"{field}\n")
        assert gate(release, 1)[0][f"sdist:{SDIST}"].startswith(field.partition(":")[0])
    pack(release, "Requires-Dist: gone\nDynamic: requires-dist\n")
    assert "leaves Requires-Dist to the build" in gate(release, 0)[1]
    sdist = pack(release)
    sdist.write_bytes(sdist.read_bytes()[:-4])
    assert "damaged" in gate(release, 1)[0][f"sdist:{SDIST}"]


def test_damage_anywhere_in_an_sdist_is_found(release):
    sdist = pack(release, replace={"blob": os.urandom(50_000), "last.txt": b"x"})
    whole = sdist.read_bytes()
    assert read_contents(sdist).damage is None
    tar = gzip.decompress(whole)
    header = tar.index(b"demo-1.0/last.txt")
    damaged = [whole[:size] for size in (0, 100, 30_000, len(whole) - 1)]
    damaged += [whole[:20_000] + bytes([whole[20_000] ^ 1]) + whole[20_001:]]
    damaged += map(gzip.compress, [tar[:header], tar[:header] + b"X" + tar[header + 1 :]])
    for content in damaged:
        sdist.write_bytes(content)
        assert read_contents(sdist).damage


RST = "Description-Content-Type: text/x-rst"


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"tag": "cp311-cp311-manylinux_2_28_x86_64", "metadata": ["Classifier: Typing :: Typed"]}, None),
        ({"metadata": [RST, "", "Título", "======", "", ".. code:: python", "", "    pass"]}, None),
        ({"metadata": ["Description-Content-Type: text/markdown; variant=GFM", "", "`open"]}, None),
        ({"metadata": ["Description: Title", "        =====", "        ", "        Text."]}, None),
        ({"tag": "cp311-cp311-linux_x86_64"}, "linux_x86_64"),
        ({"version": "1.0+g12ab"}, "local part"),
        ({"requires": ["dep @ https://example.org/dep.zip ; extra == 'x'"]}, "by URL"),
        ({"metadata": ["Classifier: Private :: Do Not Upload"]}, "not allowed"),
        ({"metadata": ["License-Expression: MIT"]}, "not valid"),
        ({"metadata": ["Project-URL: Home, example.org"]}, "not a web address"),
        ({"metadata": ["Author-email: nobody"]}, "not an email address"),
        ({"metadata": ["License-File: COPYING", "Home-page: UNKNOWN"]}, None),
        ({"metadata": [RST, "", "See `nowhere`_."]}, "does not render"),
        ({"metadata": ["", "Markdown, with no content type:", "", "```", "pass"]}, "does not render"),
    ],
)
def test_what_pypi_would_reject(tmp_path, details, words):
    path = make_wheel(tmp_path, "demo", **details)
    with zipfile.ZipFile(path) as wheel:
        text = wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA"))).decode()
    problems = [problem for problem, _ in problems_of(File.from_path(path), text, wheel.namelist())]
    assert [words in problem for problem in problems] == ([True] if words else [])


def test_that_refuses_a_release_to_pypi_and_is_a_remark_for_any_other(project):
    wheel = project.subject(version="1.0+local")
    project.matrix()
    project.compat("run", status=0)
    assert "PyPI would not accept" in gate(project, 0)[1]
    project.matrix(PUBLISH)
    assert list(gate(project, 1)[0]) == [f"upload:{wheel.name}"]


def test_a_run_from_source_is_evidence_for_the_sdist_of_that_source(project):
    project.source(extra="[tool.backend]\nleave-out = ['.compat', 'dist', 'wheels', '__pycache__']")
    project.matrix(PUBLISH, subject=".")
    project.write({"PKG-INFO": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"})
    project.compat("run", status=0)
    project.compat("build", "--out", out := project.root.parent / "out", status=0)
    subprocess.run(
        [sys.executable, "-B", "-c", f"import backend; backend.build_sdist({str(out)!r})"],
        cwd=project.root,
        check=True,
    )
    assert f"proven   sdist-build:{SDIST}" in project.compat("gate", "--dist", out, status=0).stdout


@pytest.mark.parametrize(("module", "is_refused"), [("_fast", True), ("core", False)])
def test_an_sdist_that_builds_no_extension_module(release, module, is_refused):
    with zipfile.ZipFile(next(release.root.glob("dist/*.whl")), "a") as wheel:
        wheel.writestr(f"demo/{module}.cp311-win_amd64.pyd", "")
    pack(release)
    release.matrix(PUBLISH)
    release.run()
    unproven, remarks = gate(release, 1)  # the static check has not run
    assert f"lacks compiled modules: demo.{module}" in (
        unproven[f"sdist-build:{SDIST}"] if is_refused else remarks
    )


def test_requirements_that_come_to_the_same_are_the_same():
    head = "Name: demo\nProvides-Extra: a\nProvides-Extra: all\nRequires-Dist: six; extra == 'a'\n"
    named, spelled_out, other = (
        _installed(Metadata(f"{head}Requires-Dist: {line}; extra == 'all'\n"))
        for line in ("demo[a]", "six", "six>=2")
    )
    assert named == spelled_out != other


def test_a_data_file_that_the_sdists_wheel_lacks_is_remarked_on(release):
    code = {name: (release.root / name).read_text() for name in ("demo/__init__.py", "demo/core.py")}
    release.subject({**code, "demo/table.json": "{}"})
    pack(release)
    release.compat("run", status=0)
    assert "lacks demo/table.json" in gate(release, 0)[1]
    release.matrix(PUBLISH)
    assert "lacks demo/table.json" in gate(release, 1)[0][f"sdist-build:{SDIST}"]


def test_package_data_that_git_ignores_is_not_lost_in_silence(release):
    backend = (release.root / "backend.py").read_text().replace('"*.py"', '"*.[pm][yo]"')
    release.write(
        {"backend.py": backend, ".gitignore": "*.mo\n*.so\ndist\n", "demo/de.mo": "x", "demo/c.so": "x"}
    )
    commit_all(release.root)
    release.write({"source.yaml": "subject: .\n"})
    built = release.compat("run", "-c", "source.yaml", "--no-check", "--out", ".compat/own", status=0)
    assert "lacks demo/de.mo: a build gets no file that git ignores" in built.output
    pack(release, replace={"demo/de.mo": b"x"})
    release.compat("run", status=0)
    assert "The wheels lack demo/de.mo" in gate(release, 0)[1]


def test_the_floor_of_requires_python_is_a_claim_for_pypi_and_otherwise_a_remark(project):
    project.subject(python=">=3.9")
    project.matrix()
    project.compat("run", status=0)
    assert "Requires-Python admits 3.9, and no cell passed on it." in gate(project, 0)[1]
    project.matrix(PUBLISH)
    assert list(gate(project, 1)[0]) == ["python:3.9"]


def test_an_sdist_has_to_give_the_wheels_entry_points(release):
    code = {name: (release.root / name).read_text() for name in ("demo/__init__.py", "demo/core.py")}
    release.subject({**code, "demo-1.0.dist-info/entry_points.txt": "[plugins]\ndemo = demo.core\n"})
    pack(release)
    release.compat("run", status=0)
    assert "[plugins] demo=demo.core" in gate(release, 1)[0][f"sdist-build:{SDIST}"]


@pytest.mark.parametrize(("table", "status"), [(b"1\r\n", 0), (b"2\n", 1)])
def test_the_sdists_data_has_to_be_the_wheels(release, table, status):
    backend = (release.root / "backend.py").read_text().replace('rglob("*.py")', 'rglob("*.*")')
    backend = backend.replace("path.read_text() for", "path.read_bytes().decode() for")
    release.write({"backend.py": backend, "demo/table.json": "1\n", "demo/core.c": "/* made here */"})
    build = [sys.executable, "-B", "-c", "import backend; backend.build_wheel('dist')"]
    subprocess.run(build, cwd=release.root, check=True)
    pack(release, replace={"demo/table.json": table, "demo/core.c": b"/* made elsewhere */"})
    release.compat("run", status=0)
    refused = gate(release, status)[0]
    assert list(refused.values()) == (["Its wheel has other data in demo/table.json."] if status else [])


@pytest.mark.parametrize(
    ("setting", "needs", "aid"),
    [
        ("build: {env: {CHANNEL: stable}}", "os.environ['CHANNEL']", "build.env"),
        ("pass-env: [CHANNEL]", "os.environ['CHANNEL']", "pass-env"),
        ("build: {requires: [tool]}", "import tool", "build.requires"),
        ("build: {env: {CHANNEL: stable}}", "", None),
    ],
)
def test_an_sdist_has_to_build_without_the_maintainers_settings(release, setting, needs, aid):
    release.dependency("tool", "1.0")
    backend = f"import os\n{needs}\n{(release.root / 'backend.py').read_text()}"
    pack(release, replace={"backend.py": backend.encode()})
    release.matrix(setting)
    release.compat("run", env={"CHANNEL": "stable"}, status=0)
    assert (f"built only with {aid}" in gate(release, 0)[1]) == bool(aid)
    release.matrix(f"{setting}\n{PUBLISH}")
    assert list(gate(release, 1 if aid else 0)[0]) == ([f"sdist-build:{SDIST}"] if aid else [])
