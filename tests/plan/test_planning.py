import pytest
from packaging_kit import make_wheel
from project_kit import PYTHON, fake_torch

LINUX, WINDOWS, MACOS = "py3-none-manylinux_2_28_x86_64", "py3-none-win_amd64", "py3-none-macosx_14_0_arm64"
CLAIMS_312 = ["Classifier: Programming Language :: Python :: 3.12"]


def locked(plan, name):
    return [cell["packages"].get(name, cell["status"]) for cell in plan.json["cells"]]


def test_lowest_and_latest_are_the_admitted_releases_with_a_wheel_for_the_cell(project):
    project.subject(requires=["dep>=2,<6", "only-windows; sys_platform == 'win32'"])
    project.dependency("only-windows", "1")
    for version, tags in {
        "1": [LINUX],
        "2": [LINUX],
        "3": [LINUX, WINDOWS, MACOS],
        "4": [WINDOWS, MACOS],
    }.items():
        for tag in tags:
            project.dependency("dep", version, tag=tag)
    project.dependency("dep", "5rc1")
    project.dependency("dep", "6")
    project.matrix("matrix: {python: 3.12, os: [linux, windows, macos], deps: {dep: [lowest, latest]}}")
    plan = project.plan(status=0)
    assert locked(plan, "dep") == ["2", "3", "3", "4", "3", "4"]
    assert ["only-windows" in cell["packages"] for cell in plan.json["cells"]] == [0, 0, 1, 1, 0, 0]
    assert plan.json["cells"][0]["id"] == "py3.12-linux-dep@lowest"


def test_all_claimed_extras_and_specifiers(project):
    extras = ["Provides-Extra: a", "Provides-Extra: both", *CLAIMS_312]
    requires = ["dep>=2", "more; extra == 'a'", "demo[a]; extra == 'both'"]
    project.subject(requires=requires, python=">=3.10", metadata=extras)
    project.dependency("more", "1", requires=["demo"])
    for version in "123":
        project.dependency("dep", version)
    project.matrix(
        "matrix: {python: claimed, extras: [none, both], deps: {dep: [all, '<3']}, exclude: {dep: '>=3'}}"
    )
    cells = project.plan(status=0).json["cells"]
    found = {(cell["python"], cell["axes"]["dep"], "more" in cell["packages"]) for cell in cells}
    assert found == {
        (python, dep, more) for python in ("3.10", "3.12") for dep in ("2", "<3") for more in (0, 1)
    }


@pytest.mark.parametrize(
    ("matrix", "status", "reason"),
    [
        ("{python: 3.12, deps: {dep: 1}}", 1, "dep 1 is outside the range of demo 1.0: dep>=2."),
        ("{python: [3.12, 3.13], include: {python: 3.13, dep: '<2'}}", 1, "dep <2 is outside the range"),
        ("{python: [3.12, 3.13], include: {python: 3.13, dep: 9}}", 1, "dep has no release 9."),
        ("{python: 3.12, os: windows, deps: {dep: 3}}", 1, "dep 3 has no wheel for Python 3.12 on windows"),
        ("{python: 3.12, deps: {other: 1, dep: 2}}", 1, "depend on dep>=3"),
        ("{python: [3.12, 3.9]}", 0, "demo 1.0 requires Python >=3.12, which rules out 3.9."),
        ("{python: 3.12, extras: nope}", 1, "demo 1.0 has no extra 'nope'"),
    ],
)
def test_an_impossible_cell_says_why_and_fails_unless_never_claimed(project, matrix, status, reason):
    project.subject(requires=["dep>=2"], python=">=3.12")
    project.dependency("dep", "1"), project.dependency("dep", "2"), project.dependency("dep", "3", tag=LINUX)
    project.dependency("other", "1", requires=["dep>=3"])
    project.matrix(f"matrix: {matrix}")
    cell = project.plan(status=status).json["cells"][-1]
    assert cell["status"] == "impossible"
    assert reason in cell["reason"].replace("depends", "depend")


def test_a_long_conflict_is_still_impossible_and_no_error(project):
    for version in range(1, 30):
        project.dependency("dep", str(version), requires=[f"a-dependency-with-a-long-name-{version}"])
    project.subject(requires=["dep"])
    project.matrix()
    assert project.plan(status=1).json["cells"][0]["status"] == "impossible"


def test_upper_bounds_on_python_and_free_threading_are_respected(project, index):
    make_wheel(index.folder, "capped", "1")
    make_wheel(index.folder, "capped", "2", python=">=3.8,<3.13")
    for version, abis in {"1": ["cp313", "cp313t"], "2": ["cp313"]}.items():
        for abi in abis:
            make_wheel(index.folder, "native", version, tag=f"cp313-{abi}-manylinux_2_28_x86_64")
    project.subject(requires=["capped", "native"])
    project.matrix("matrix: {python: [3.13, 3.13t], os: linux}")
    plan = project.plan(status=0)
    assert (locked(plan, "capped"), locked(plan, "native")) == (["1", "1"], ["2", "1"])


def test_where_each_backend_comes_from(project, index, tmp_path):
    mirror = tmp_path / "pytorch"
    fake_torch(project.wheels, "2.1.0+cpu", tag=LINUX)
    for version in ("2.1.0", "2.2.0"):
        fake_torch(index.folder, version, cuda="12.1", tag=LINUX)
        fake_torch(index.folder, version, tag=WINDOWS)
    fake_torch(mirror / "cpu/torch", "2.2.0+cpu", tag=LINUX)
    for label, tag in [("cu118", LINUX), ("cu118", WINDOWS), ("cu126", WINDOWS)]:
        fake_torch(mirror / label / "torch", f"2.2.0+{label}", tag=tag)
    (mirror / "index.html").write_text("".join(f'<a href="{n}/">{n}/</a>' for n in ("cpu", "cu118", "cu126")))
    expected = {
        ("linux", "cpu", "latest"): "2.2.0+cpu",
        ("linux", "cpu", "lowest"): "2.1.0+cpu",
        ("linux", "cpu", "2.2.0"): "2.2.0+cpu",
        ("linux", "cuda", "2.1.0"): "2.1.0",
        ("linux", "cu121", "latest"): "2.2.0",
        ("linux", "cu118", "latest"): "2.2.0+cu118",
        ("linux", "cu126", "latest"): "impossible",
        ("windows", "cpu", "lowest"): "2.1.0",
        ("windows", "cuda", "latest"): "2.2.0+cu126",
        ("macos", "cuda", "latest"): "impossible",
    }
    include = ", ".join(f"{{os: {os}, backend: {backend}, torch: {pin}}}" for os, backend, pin in expected)
    project.matrix(f"matrix: {{include: [{include}]}}", index=f"pytorch: '{mirror.as_uri()}'")
    assert locked(project.plan(status=1), "torch") == list(expected.values())


def test_the_plan_shows_its_downloads_and_installs_nothing(project, index, tmp_path):
    wheel = make_wheel(index.folder, "dep", "1")
    project.subject(requires=["dep"])
    project.matrix()
    before = sorted((tmp_path / "cache/v1/packages").iterdir())
    assert project.plan(status=0).json["downloads"] == [
        {"filename": wheel.name, "size": wheel.stat().st_size}
    ]
    assert sorted((tmp_path / "cache/v1/packages").iterdir()) == before
    project.run(status=0)
    assert project.plan(status=0).json["downloads"] == []


def test_a_saved_plan_holds_its_versions_and_refuses_a_changed_lock(project):
    project.dependency("dep", "1")
    project.matrix("matrix: {deps: {dep: latest}}")
    project.plan("--out", "plan", status=0)
    project.dependency("dep", "2")
    assert locked(project.run("--plan", "plan", status=0), "dep") == ["1"]
    assert locked(project.run(status=0), "dep") == ["2"]
    (lock,) = (project.root / "plan/locks").iterdir()
    lock.write_text(lock.read_text().replace("dep-1", "dep-2"))
    assert "not the lock that was planned" in project.run("--plan", "plan", status=3).stderr


def test_cells_are_picked_by_value_and_by_profile(project):
    for version in "12":
        project.dependency("dep", version)
    project.matrix("profiles:\n  wide: {matrix: {os: [linux, windows], deps: {dep: [1, 2]}}}")
    picked = project.plan("-p", "wide", "--os", "Win", "--dep", "DEP==2", status=0).json["cells"]
    assert [cell["id"] for cell in picked] == [f"py{PYTHON}-windows-dep@2"]
    assert "No cell has dep 3" in project.plan("-p", "wide", "--dep", "dep=3", status=2).stderr
    assert "Did you mean 'wide'?" in project.plan("-p", "wid", status=2).stderr


def test_out_never_overwrites_other_files(project):
    project.matrix()
    assert "did not write" in project.run("--out", "dist", status=2).stderr
    assert len(list((project.root / "dist").iterdir())) == 1
