"""The `platform` family, and binaries that were built for NumPy 1."""

import shutil
import struct
import subprocess
import sys

import pytest
from binary_kit import elf, macho, pe, universal
from check_kit import loud
from packaging_kit import make_wheel
from usage_kit import App

INTEL = 0x01000007
LINUX = "cp311-cp311-manylinux_2_17_x86_64"
MODULE = "app/_c.cpython-311-x86_64-linux-gnu.so"
OBJECT_FILE = elf()[:16] + struct.pack("<H", 1) + elf()[18:]
FOR_MUSL = MODULE.replace("-gnu", "-musl")


def found(tmp_path, tag, files, systems="linux"):
    result = App(tmp_path).check("platform", files, requires=(), tag=tag, systems=systems)
    return [(f.severity, f.rule, *f.symbols, *f.sites) for f in loud(result)]


def for_arm(image):
    return image[:18] + struct.pack("<H", 183) + image[20:]


def with_minimum(major, minor):
    version = struct.pack("<6I", 0x32, 24, 1, major << 16 | minor << 8, 0, 0)
    return struct.pack("<8I", 0xFEEDFACF, 0x0100000C, 0, 6, 1, len(version), 0x80, 0) + version


def test_a_module_for_another_machine_or_system(tmp_path):
    files = {
        MODULE: for_arm(elf()),
        "app/_d.abi3.so": macho(),
        "app/_e.abi3.so": elf(),
        "app/other.exe": pe() + bytes(4096),
    }
    assert found(tmp_path, LINUX, files) == [
        ("error", "platform/architecture", "manylinux_2_17_x86_64", MODULE, "app/_d.abi3.so")
    ]


@pytest.mark.parametrize(
    "content", [b"", b"version https://git-lfs.github.com/spec/v1", OBJECT_FILE], ids=len
)
def test_a_module_that_is_no_binary(tmp_path, content):
    assert found(tmp_path, LINUX, {MODULE: content, "app/tests/_c.abi3.so": content}) == [
        ("error", "platform/architecture", "manylinux_2_17_x86_64", MODULE)
    ]


def test_a_module_that_is_named_for_another_machine(tmp_path):
    name = MODULE.replace("x86_64", "aarch64")
    assert found(tmp_path, LINUX, {name: elf()}) == [
        ("error", "platform/architecture", "manylinux_2_17_x86_64", name)
    ]


def test_builds_for_several_machines_may_lie_side_by_side(tmp_path):
    assert found(tmp_path, LINUX, {MODULE: elf(), MODULE.replace("x86_64", "aarch64"): for_arm(elf())}) == []


def test_a_program_counts_where_nothing_else_fits(tmp_path):
    (one,) = found(
        tmp_path, LINUX, {"app/bin/tool-1.2": for_arm(elf()) + bytes(4096), "app/notes": b"MZ" + bytes(5000)}
    )
    assert one == ("warning", "platform/architecture", "manylinux_2_17_x86_64", "app/bin/tool-1.2")


def test_both_halves_of_universal2(tmp_path):
    files = {"app/_a.abi3.so": universal(macho(cpu=INTEL), macho()), "app/_b.abi3.so": macho(cpu=INTEL)}
    (one,) = found(tmp_path, "cp311-cp311-macosx_10_9_universal2", files, "macos")
    assert one == ("error", "platform/architecture", "macosx_10_9_universal2", "app/_b.abi3.so")


@pytest.mark.parametrize(
    ("tag", "minimum", "rules"),
    [("11_0", (14, 0), ["platform/macos-version"]), ("14_0", (14, 2), []), ("10_9", (11, 0), [])],
)
def test_the_minimum_macos(tmp_path, tag, minimum, rules):
    image = with_minimum(*minimum)
    files = {"app/libx.dylib": universal(macho(cpu=INTEL), image) if tag == "10_9" else image}
    platform = f"macosx_{tag}_{'universal2' if tag == '10_9' else 'arm64'}"
    assert [one[1] for one in found(tmp_path, f"py3-none-{platform}", files, "macos")] == rules


def test_the_stable_abi(tmp_path):
    image = elf(needs={None: ["PyList_New", "PyCMethod_New", "_PyObject_GetDictPtr", "PyOwn_Helper"]})
    files = {"app/_c.abi3.so": image, "app/libown.so.1": elf(["PyOwn_Helper"])}
    assert found(tmp_path, "cp38-abi3-manylinux_2_17_x86_64", files) == [
        ("warning", "platform/stable-abi", "PyCMethod_New", "_PyObject_GetDictPtr", "app/_c.abi3.so")
    ]


def test_the_stable_abi_of_a_module_without_a_tag(tmp_path):
    needs = {None: ["PyCMethod_New"]}
    files = {"app/_c.so": elf(["PyInit__c"], needs), "app/plugin.so": elf([], needs)}
    assert found(tmp_path, "cp38-abi3-manylinux_2_17_x86_64", files) == [
        ("warning", "platform/stable-abi", "PyCMethod_New", "app/_c.so")
    ]


def test_an_abi3_module_that_links_one_python(tmp_path):
    files = {
        "app/_c.pyd": pe(needs={"python39.dll": ["PyList_New"]}),
        "app/_d.pyd": pe(needs={"python3.dll": ["PyList_New"]}),
    }
    assert found(tmp_path, "cp39-abi3-win_amd64", files, "windows") == [
        ("error", "platform/stable-abi", "python39.dll", "app/_c.pyd")
    ]


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ and objdump on Linux"
)
def test_symbol_versions_agree_with_objdump(tmp_path):
    source, library = tmp_path / "c.cpp", tmp_path / "c.so"
    source.write_text(
        'extern "C" int getentropy(void*, unsigned long); int f() { return getentropy(new int, 4); }'
    )
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library], check=True)
    assert "GLIBC_2.25" in subprocess.run(["objdump", "-p", library], capture_output=True, text=True).stdout
    machine = "x86_64" if library.read_bytes()[18] == 62 else "aarch64"

    def under(tag):
        (folder := tmp_path / tag).mkdir()
        files = {"app/_c.abi3.so": library.read_bytes()}
        return found(folder, f"cp311-cp311-{tag}_{machine}", files, f"linux-{machine}")

    assert under("manylinux2014") == [("error", "platform/symbol-version", "GLIBC_2.25", "app/_c.abi3.so")]
    assert under("manylinux_2_25") == under("linux") == []


IMPORT_ARRAY = b"numpy.core._multiarray_umath\0_ARRAY_API\0module compiled against ABI version 0x%x\0"


@pytest.mark.parametrize(
    ("strings", "requires", "expected"),
    [
        (IMPORT_ARRAY, "numpy", [("abi/numpy", "error", ("2.0",))]),
        (
            b"_cython_0_29_36\0flatiter\0size changed, may indicate binary incompatibility",
            "numpy",
            [("abi/numpy", "error", ("2.0",))],
        ),
        (
            b"numpy.core.multiarray failed to import\0flatiter\0size changed, may indicate binary incompatibility",
            "numpy",
            [("abi/numpy", "error", ("2.0",))],
        ),
        (b"numpy.core.multiarray\0_ARRAY_API\0", "numpy", [("abi/numpy", "warning", ("2.0",))]),
        (IMPORT_ARRAY + b"numpy._core._multiarray_umath", "numpy", []),
        (IMPORT_ARRAY + b"numpy._core.multiarray", "numpy", [("abi/numpy", "error", ("2.0",))]),
        (b"numpy.core.multiarray\0_ARRAY_API\0numpy._core", "numpy", []),
        (IMPORT_ARRAY, "numpy<2", []),
        (IMPORT_ARRAY, "loose", [("abi/numpy", "error", ("2.0",))]),
        (IMPORT_ARRAY, "capped", []),
        (b"", "numpy", []),
    ],
)
def test_binaries_for_numpy_one(tmp_path, strings, requires, expected):
    app = App(tmp_path)
    for version in ("1.26", "2.0"):
        app.release("numpy", version, "")
    app.release("loose", "1", "", requires=["numpy"])
    app.release("capped", "1", "", requires=["numpy<2"])
    image = elf(needs={None: ["PyImport_ImportModule"]}, filler=strings)
    result = app.check("abi", {MODULE: image}, requires=[requires], tag=LINUX)
    assert [(f.rule, f.severity, f.releases) for f in loud(result)] == expected


@pytest.mark.parametrize(
    ("code", "severities"),
    [
        ("from app import _c", ["error"]),
        ("", ["warning"]),
        ("try: from app import _c\nexcept ImportError: pass", []),
        ("import sys\nif sys.platform == 'linux': from app import _c", []),
    ],
)
def test_an_extension_module_in_a_wheel_for_any_platform(tmp_path, code, severities):
    files = {"app/__init__.py": code, "app/_c.so": elf(["PyInit__c"]), "app/libplain.so": elf()}
    assert found(tmp_path, "py3-none-any", files, "linux macos") == [
        (severity, "platform/architecture", "any", "app/_c.so") for severity in severities
    ]


@pytest.mark.parametrize(
    ("name", "needs"),
    [("app/_c.abi3.so", {"libc.musl-x86_64.so.1": []}), (FOR_MUSL, {})],
    ids=["linked", "named"],
)
def test_a_module_for_musl_under_a_manylinux_tag(tmp_path, name, needs):
    [(severity, rule, _, site)] = found(tmp_path, LINUX, {name: elf(needs=needs)})
    assert (severity, rule, site) == ("error", "platform/architecture", name)


@pytest.mark.parametrize(("symbol", "severities"), [("PyInit__x", ["error"]), ("helper", [])])
def test_a_module_without_a_tag_in_its_name_is_known_by_its_init_function(tmp_path, symbol, severities):
    files = {"app/_x.so": for_arm(elf([symbol])), MODULE: elf()}
    assert [one[0] for one in found(tmp_path, LINUX, files)] == severities


def test_a_spare_module_for_musl_is_harmless(tmp_path):
    assert found(tmp_path, LINUX, {FOR_MUSL: elf(), MODULE: elf()}) == []


@pytest.mark.parametrize("name", ["app", "other"])
def test_an_extension_module_that_is_the_whole_library(tmp_path, name):
    files = {"app/__init__.py": None, f"{name}.so": elf([f"PyInit_{name}"])}
    assert [one[0] for one in found(tmp_path, "py3-none-any", files, "linux macos")] == ["error"]


@pytest.mark.parametrize(("minor", "count"), [(11, 0), (12, 1)])
def test_an_extension_for_another_python_in_a_wheel_for_any(tmp_path, minor, count):
    files = {"app/__init__.py": "from . import _c", MODULE.replace("311", f"3{minor}"): elf(["PyInit__c"])}
    assert [one[:2] for one in found(tmp_path, "py3-none-any", files)] == [
        ("error", "platform/architecture")
    ] * count


def test_a_module_in_the_wheels_data_folder(tmp_path):
    name = f"app-1.0.data/platlib/{MODULE}"
    assert [one[0] for one in found(tmp_path, LINUX, {name: for_arm(elf())})] == ["error"]


@pytest.mark.parametrize(("code", "severities"), [("def use():\n import numpy", ["warning"]), ("", [])])
def test_binaries_for_a_numpy_that_nothing_installs(tmp_path, code, severities):
    app = App(tmp_path)
    app.release("numpy", "2.0", "")
    files = {
        MODULE: elf(needs={None: ["PyImport_ImportModule"]}, filler=IMPORT_ARRAY),
        "app/__init__.py": code,
    }
    assert [one.severity for one in loud(app.check("abi", files, requires=(), tag=LINUX))] == severities


@pytest.mark.parametrize(
    ("code", "more", "count"),
    [
        ("from . import _c", {}, 1),
        ("def f(a):\n if a: from . import _c", {}, 1),
        ("", {}, 0),
        ("from . import _c", {MODULE: elf()}, 0),
        ("from . import _c", {"app/_c.py": ""}, 0),
        ("try: from . import _c\nexcept ImportError: pass", {}, 0),
    ],
)
def test_a_module_that_is_named_for_another_python(tmp_path, code, more, count):
    name = MODULE.replace("311", "38")
    files = {"app/__init__.py": code, name: elf(), **more}
    assert found(tmp_path, "cp38-abi3-manylinux_2_17_x86_64", files) == count * [
        ("error", "platform/python-version", "app._c", name)
    ]


@pytest.mark.parametrize(
    ("tag", "name", "pythons"),
    [
        ("cp311-abi3", MODULE, ["3.12"]),
        ("py311-none", MODULE, ["3.12"]),
        ("cp311-abi3", "app/_c.abi3.so", []),
        ("cp311-cp311", MODULE, []),
    ],
)
def test_the_pythons_that_a_tag_alone_promises(project, tag, name, pythons):
    files = {"app/__init__.py": "from . import _c", name: elf()}
    classifier = f"Classifier: Programming Language :: Python :: 3.{tag[3:5]}"
    wheel = make_wheel(
        project.root / "dist", "app", "1.0", files, tag=f"{tag}-manylinux_2_17_x86_64", metadata=[classifier]
    )
    result = project.compat("check", str(wheel), "--only", "platform", "--json", status=len(pythons)).json
    assert [python for one in result["findings"] for python in one["pythons"]] == pythons


@pytest.mark.parametrize(("more", "count"), [({}, 1), ({MODULE: elf()}, 0)])
def test_a_public_module_for_another_python_that_only_users_import(tmp_path, more, count):
    name = "app/fast.cpython-38-x86_64-linux-gnu.so"
    files = {name: elf(["PyInit_fast"]), **more}
    assert found(tmp_path, LINUX, files) == count * [("error", "platform/python-version", "app.fast", name)]
