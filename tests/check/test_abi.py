import random

import pytest
from binary_kit import elf, macho, pe
from check_kit import check, loud
from packaging_kit import make_wheel

from compat.confirm.trial import modules_loading
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.files import File
from compat.model.targets import Platform

LINUX, MACOS, WINDOWS = "manylinux_2_28_x86_64", "macosx_11_0_arm64", "win_amd64"
OLD, NEW, KEPT = "_ZN4core3oldEv", "_ZN4core3newEv", "_ZN4core4keptEv"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def publish(index, name, version, files, platform=LINUX, **more):
    return make_wheel(index.folder, name, version, files, tag=f"cp312-cp312-{platform}", **more)


def core(index, releases):
    for version, symbols in releases.items():
        publish(index, "core", version, {"core/__init__.py": "", "core/libcore.so": elf(symbols)})


def app(index, needs, requires=("core",), files=None):
    publish(
        index, "app", "1", {"app/_ext.so": elf(["PyInit__ext"], needs), **(files or {})}, requires=requires
    )


def failures(result):
    return {finding.symbols: finding.releases for finding in loud(result)}


@pytest.mark.parametrize(
    ("platform", "make", "library", "extension", "prefix"),
    [
        (LINUX, elf, "libcore.so", "so", ""),
        (MACOS, macho, "libcore.dylib", "so", "_"),
        (WINDOWS, pe, "core.dll", "pyd", ""),
    ],
    ids=["linux", "macos", "windows"],
)
def test_the_window_and_its_hole(index, platform, make, library, extension, prefix):
    old, new = prefix + OLD, prefix + NEW
    releases = {"0.9": [], "1.0": [old], "1.1": [old, new], "1.2": [old], "1.3": [old, new], "2.0": [new]}
    for version, symbols in releases.items():
        publish(index, "core", version, {f"core/{library}": make(symbols)}, platform)
    publish(
        index,
        "app",
        "1",
        {f"app/_ext.{extension}": make([], {library: [old, new]})},
        platform,
        requires=["core>=1"],
    )
    result = check("app", "abi")
    assert failures(result) == {(new,): ("1.0", "1.2"), (old,): ("2.0",)}
    assert {finding.sites for finding in result.findings} == {(f"app/_ext.{extension}",)}
    assert {finding.rule for finding in result.findings} == {"abi/missing-symbol"}
    assert "core::new()" in result.findings[0].message
    assert (result.ranges[0].declared, result.ranges[0].not_ruled_out) == (">=1", ">=1.1,<2.0,!=1.2")
    assert (result.verdict, result.names, result.unknowns) == ("failed", 2, ())


def test_system_python_and_own_symbols_are_not_the_dependencys(index):
    core(index, {"1": [KEPT, "_ZNSt6vectorIiE5clearEv"], "2": [KEPT]})
    others = ["PyLong_FromLong", "_ZNSt6vectorIiE5clearEv", "_Znwm", "GOMP_parallel", "_ZN4core4mineEv"]
    app(
        index,
        {"libcore.so": [KEPT], "libc.so.6": others, "libown.so": []},
        files={"app/libown.so": elf(others[-1:])},
    )
    result = check("app", "abi")
    assert (result.findings, result.unknowns, result.names) == ((), (), 1)


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"app/_other.so": elf([OLD])}, "ruled-out"),
        ({"app/tests/libcore.so": elf([OLD])}, "ruled-out"),
        ({"app/libshim.so": elf([OLD]), "app/__init__.py": "CDLL(shim, RTLD_GLOBAL)"}, "unknown"),
    ],
)
def test_a_binary_that_is_not_loaded_with_the_extension_hides_nothing(index, files, status):
    core(index, {"1": [OLD], "2": []})
    app(index, {"libcore.so": [OLD]}, files=files)
    assert check("app", "abi").ranges[0].releases == {"1": "ok", "2": status}


def test_a_library_may_take_a_symbol_from_the_extension_that_loads_it(index):
    core(index, {"1": [KEPT]})
    files = {
        "app/_ext.so": elf([OLD], {"libown.so": []}),
        "app/libown.so": elf([], {"libcore.so": [KEPT, OLD]}),
    }
    app(index, {}, files=files)
    assert check("app", "abi").ranges[0].releases == {"1": "ok"}


def test_a_standard_template_for_a_type_of_the_dependency(index):
    hashed = "_ZNKSt4hashIN4core1TEEclERKS1_"
    core(index, {"1": [hashed], "2": []})
    app(index, {"libcore.so": [hashed, "_ZNSt6vectorIN9__gnu_cxx1TEE5clearEv"]})
    result = check("app", "abi")
    assert (failures(result), result.unknowns) == ({(hashed,): ("2",)}, ())


def test_a_build_for_each_series_of_the_dependency(index):
    core(index, {"1.1": [OLD], "1.2": [NEW], "1.2.1": [], "1.3": [NEW]})
    builds = {
        "app/core-1.1/_c.so": elf([], {"libcore.so": [OLD]}),
        "app/core-1.2/_c.so": elf([], {"libcore.so": [NEW]}),
    }
    publish(index, "app", "1", builds, requires=["core"])
    releases = check("app", "abi").ranges[0].releases
    assert releases == {"1.1": "ok", "1.2": "ok", "1.2.1": "ruled-out", "1.3": "warned"}


def test_a_library_that_came_and_went(index):
    for version, files in {"1": {}, "2": {"core/libengine.so": elf([OLD])}, "3": {}}.items():
        publish(index, "core", version, {"core/__init__.py": "", **files})
    app(index, {"libengine.so": [OLD]})
    assert check("app", "abi").ranges[0].releases == {"1": "ruled-out", "2": "ok", "3": "ruled-out"}


def test_copies_of_a_library_that_disagree_show_nothing(index):
    publish(index, "core", "1", {"core/libcore.so": elf([OLD]), "core/stubs/libcore.so": elf([OLD])})
    publish(index, "core", "2", {"core/libcore.so": elf([]), "core/stubs/libcore.so": elf([OLD])})
    app(index, {"libcore.so": [OLD]})
    assert check("app", "abi").ranges[0].releases == {"1": "ok", "2": "unknown"}


def test_a_symbol_may_move_to_a_library_of_another_package(index):
    core(index, {"1": [OLD]})
    publish(index, "base", "1", {"base/libcore_base.so": elf([OLD])})
    publish(index, "core", "2", {"core/libcore.so": elf([], {"libcore_base.so": []})}, requires=["base"])
    publish(index, "core", "3", {"core/libcore.so": elf([], {"libcore_base.so": []})})
    app(index, {"libcore.so": [OLD]})
    assert check("app", "abi").ranges[0].releases == {"1": "ok", "2": "unknown", "3": "ruled-out"}


def test_a_symbol_may_move_to_a_library_that_is_linked_in_turn(index):
    core(index, {"1": [OLD]})
    publish(
        index, "core", "2", {"core/libcore.so": elf([], {"libinner.so": []}), "core/libinner.so": elf([OLD])}
    )
    publish(index, "core", "3", {"core/libcore.so": elf([]), "core/libapart.so": elf([OLD])})
    app(index, {"libcore.so": [OLD]})
    result = check("app", "abi")
    assert result.findings == ()
    assert result.ranges[0].releases == {"1": "ok", "2": "ok", "3": "unknown"}


def test_on_macos_a_symbol_must_stay_in_its_library_or_be_reexported(index):
    for version, reexports in (("1", ["libinner.dylib"]), ("2", []), ("3", ["libfar.dylib"])):
        files = {"core/libcore.dylib": macho([], reexports=reexports), "core/libinner.dylib": macho(["_f"])}
        publish(index, "core", version, files, MACOS)
    publish(
        index, "app", "1", {"app/_ext.so": macho([], {"libcore.dylib": ["_f"]})}, MACOS, requires=["core"]
    )
    assert check("app", "abi").ranges[0].releases == {"1": "ok", "2": "ruled-out", "3": "unknown"}


def test_a_bundled_library_that_was_left_out(index):
    core(index, {"1": [KEPT]})
    app(index, {"libcore.so": [KEPT], "libzmq-a430b4ce.so.5.2.5": ["zmq_send"]})
    assert [(one.severity, *one.symbols) for one in check("app", "abi").findings] == [
        ("warning", "libzmq-a430b4ce.so.5.2.5")
    ]


def test_what_an_outside_library_may_define_is_unknown(index):
    core(index, {"1": [KEPT]})
    app(
        index,
        {"libcore.so": [KEPT, OLD, "core_init"], "libavcodec.so.60": ["avcodec_open2", "_ZN2av5frameEv"]},
    )
    result = check("app", "abi")
    assert failures(result) == {(OLD, "core_init"): ("1",)}
    assert {unknown.symbol for unknown in result.unknowns} == {"avcodec_open2", "_ZN2av5frameEv"}
    assert (result.findings[-1].rule, result.findings[-1].symbols) == (
        "abi/outside-library",
        ("libavcodec.so.60",),
    )


def test_each_of_two_dependencies_answers_for_its_own_symbols(index):
    core(index, {"1": [KEPT]})
    for version, symbols in (("1", []), ("2", ["_ZN5other1fEv"])):
        publish(index, "more", version, {"more/libmore.so": elf(symbols)})
    app(index, {"libcore.so": [KEPT], "libmore.so": ["_ZN5other1fEv"]}, ["core", "more"])
    assert [(f.dependency, f.releases) for f in check("app", "abi").findings] == [("more", ("1",))]
    assert check("app", "abi", deps=("core",)).findings == ()


def test_a_symbol_that_two_binaries_need_is_one_finding(index):
    core(index, {"1": [], "2": [NEW]})
    app(index, {"libcore.so": [NEW]}, files={"app/_more.so": elf([], {"libcore.so": [NEW]})})
    (finding,) = check("app", "abi").findings
    assert (finding.sites, finding.releases) == (("app/_ext.so", "app/_more.so"), ("1",))


def test_a_bundled_library_and_an_undeclared_dependency(index):
    core(index, {"1": [], "2": [NEW]})
    files = {"app/__init__.py": "import core", "app/libown.so": elf([], {"libcore.so": [NEW]})}
    app(index, {"libown.so": []}, [], files)
    (finding,) = check("app", "abi").findings
    assert (finding.sites, finding.releases) == (("app/libown.so",), ("1",))
    assert finding.fix.startswith("Declare core")


def test_an_extension_that_names_no_library(index):
    core(index, {"1": [], "2": [NEW]})
    app(index, {None: [NEW]})
    assert failures(check("app", "abi")) == {(NEW,): ("1",)}


def test_a_library_that_is_renamed_or_split_off(index):
    for version in ("1", "2"):
        publish(index, "core", version, {f"core/libcore.so.{version}": elf([KEPT])})
    publish(index, "core", "3", {"core/libcore_py.so": elf()}, requires=["core-libs"])
    publish(index, "core-libs", "3", {"core_libs/libcore.so.1": elf([KEPT])})
    app(index, {"libcore.so.1": [KEPT]})
    result = check("app", "abi")
    assert [(f.rule, f.symbols, f.releases) for f in result.findings] == [
        ("abi/missing-library", ("libcore.so.1",), ("2",))
    ]
    assert result.ranges[0].releases == {"1": "ok", "2": "ruled-out", "3": "unknown"}


def test_which_releases_are_read(index):
    core(index, {"1": [KEPT], "2": [], "3rc1": [], "4": [KEPT]})
    index.details[f"core-2-cp312-cp312-{LINUX}.whl"] = {"yanked": True}
    (index.folder / "core-5.tar.gz").write_bytes(b"")
    app(index, {"libcore.so": [KEPT]})
    result = check("app", "abi")
    assert [(f.rule, f.severity, f.releases) for f in result.findings] == [("abi/not-read", "note", ("5",))]
    assert result.ranges[0].releases == {"1": "ok", "4": "ok", "5": "not-read"}
    named = check("app", "abi", deps=("core==2", "core==3rc1"))
    assert (failures(named), named.narrowed) == ({(KEPT,): ("2", "3rc1")}, True)


def test_beyond_the_range(index):
    core(index, {"1": [], "2": [KEPT], "3": [KEPT], "4": [KEPT], "5rc1": []})
    app(index, {"libcore.so": [KEPT]}, ["core==3"])
    result = check("app", "abi", beyond=True)
    assert result.ranges[0].beyond == {"1": "ruled-out", "2": "ok", "4": "ok", "5rc1": "ruled-out"}
    assert (result.verdict, result.ranges[0].not_ruled_out, result.ranges[0].widest) == (
        "passed",
        "==3",
        ">=2,<5rc1",
    )


def test_a_release_that_cannot_be_read_is_no_pass(index):
    core(index, {"1": [KEPT], "2": [KEPT], "3": [KEPT]})
    publish(index, "core", "2", {"core/libcore.so": elf([KEPT])[:80]})
    app(index, {"libcore.so": [KEPT]})
    result = check("app", "abi")
    assert (result.verdict, result.ranges[0].releases["2"]) == ("incomplete", "not-read")


def test_absence_is_proven_without_the_middle_of_a_large_library(index):
    source = random.Random(0)
    code = bytes(source.choices(range(40), k=2**17))
    filler = b"".join(code[shift:] + source.randbytes(500) for shift in range(100))
    size = publish(index, "core", "1", {"core/libcore.so": elf([KEPT], filler=filler)}).stat().st_size
    app(index, {"libcore.so": [KEPT, NEW]})
    assert failures(check("app", "abi")) == {(NEW,): ("1",)}
    assert sum(sent for _, sent in index.requests) < size / 4


@pytest.mark.parametrize(
    ("held", "linked"),
    [("libgeo.so.2", ["libgeo.so.1"]), ("libQt6Core.so.6", ["libQt6Core.so.6", "libQt6Pdf.so.6"])],
)
def test_a_library_that_no_admitted_release_has(index, held, linked):
    publish(index, "core", "2", {f"core/{held}": elf()})
    app(index, {name: [] for name in linked})
    assert failures(check("app", "abi")) == {(linked[-1],): ("2",)}


def test_a_copy_that_a_dependency_bundles_does_not_stand_for_the_systems(index):
    publish(index, "core", "2", {"core.libs/libgeo-a430b4ce.so.2": elf()})
    app(index, {"libgeo.so.1": []})
    assert failures(check("app", "abi")) == {}


@pytest.mark.parametrize(
    ("needs", "deps"), [({"libcore.so": ["close_it"]}, ()), ({"libother.so": []}, ("core",))]
)
def test_what_nothing_was_seen_to_provide_leaves_the_release_unknown(index, needs, deps):
    core(index, {"1": [KEPT]})
    app(index, {"libcore.so": [KEPT]} | needs)
    assert check("app", "abi", deps=deps).ranges[0].releases == {"1": "unknown"}


def test_a_plain_library_is_confirmed_through_the_modules_that_link_it(index):
    files = {
        "app/libarrays.so": elf(),
        "app/_a.so": elf(["PyInit__a"], {"libarrays.so": []}),
        "app/_b.so": elf(["PyInit__b"]),
    }
    wheel = open_wheel(Index(IndexSettings()), File.from_path(publish(index, "app", "1", files)))
    assert modules_loading(wheel, {"app/libarrays.so"}, Platform.parse("linux")) == ["app._a"]
