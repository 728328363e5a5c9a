import contextlib
import shutil
import subprocess
import sys

import pytest
from binary_kit import elf, macho, pe, universal
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging_kit import make_wheel

from compat.analysis.binaries import tables
from compat.index.archive import BadWheel, open_wheel
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.demangling import demangled, short_name
from compat.model.files import File
from compat.model.targets import Platform

INTEL = 0x01000007


def read(folder, data, system):
    path = make_wheel(folder, "lib", files={"lib.so": data})
    arguments = open_wheel(Index(IndexSettings()), File.from_path(path)), "lib.so", Platform.parse(system)
    return tables.read_imports(*arguments), tables.read_exports(*arguments)


@pytest.mark.parametrize("sections", [True, False])
def test_elf(tmp_path, sections):
    imports, exports = read(
        tmp_path, elf(["f", "g"], {"liba.so.1": ["h"]}, weak=["w"], sections=sections), "linux"
    )
    assert (imports.libraries, imports.symbols) == (["liba.so.1"], {"h": None})
    assert (exports.symbols, exports.links) == ([b"f", b"g"], ["liba.so.1"])


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs a compiler that makes ELF"
)
@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize("sections", [True, False])
def test_elf_from_a_real_linker(tmp_path, style, sections):
    (tmp_path / "a.c").write_text(
        "int puts(const char*), elsewhere(void); __attribute__((weak)) int maybe(void);\n"
        '__attribute__((visibility("hidden"))) int hidden(void) { return maybe(); }\n'
        'int data = 1; int shown(void) { return puts("") + elsewhere() + hidden(); }\n'
    )
    subprocess.run(["cc", "-shared", "-fPIC", f"-Wl,--hash-style={style}", "a.c"], cwd=tmp_path, check=True)
    data = (tmp_path / "a.out").read_bytes()
    imports, exports = read(tmp_path, data if sections else data[:40] + bytes(8) + data[48:], "linux")
    assert imports.symbols == {"puts": "libc.so.6", "elsewhere": None}
    assert sorted(exports.symbols) == [b"data", b"shown"]


@pytest.mark.parametrize("trie", [True, False])
def test_macho(tmp_path, trie):
    needs = {"liba.dylib": ["_h"], "/usr/lib/libSystem.B.dylib": ["_puts"], None: ["_flat"]}
    imports, exports = read(
        tmp_path, macho(["_f", "_g"], needs, weak=["_w"], reexports=["libr.dylib"], trie=trie), "macos"
    )
    assert imports.symbols == {"_h": "liba.dylib", "_puts": "/usr/lib/libSystem.B.dylib", "_flat": None}
    assert (sorted(exports.symbols), exports.reexports) == ([b"_f", b"_g"], ["libr.dylib"])


def test_each_machine_gets_its_part_of_a_universal_binary(tmp_path):
    data = universal(macho(["_intel"], cpu=INTEL), macho(["_arm"]))
    assert read(tmp_path, data, "macos")[1].symbols == [b"_arm"]
    assert read(tmp_path, data, "macos-x86_64")[1].symbols == [b"_intel"]


def test_pe(tmp_path):
    imports, exports = read(
        tmp_path, pe(["f", "?g@@YAXXZ"], {"A.DLL": ["h"], "b.dll": ["i", "j"]}), "windows"
    )
    assert imports.symbols == {"h": "a.dll", "i": "b.dll", "j": "b.dll"}
    assert exports.symbols == [b"f", b"?g@@YAXXZ"]


def test_a_linker_script_is_no_binary(tmp_path):
    imports, exports = read(tmp_path, b"INPUT(liba.so.1)", "linux")
    assert (imports.symbols, exports) == ({}, None)


SAMPLES = [
    ("linux", elf(["f"], {"a.so": ["g"]})),
    ("linux", elf(["f"], {"a.so": ["g"]}, sections=False)),
    ("macos", universal(macho(["_f", "_g"], {"a.dylib": ["_h"]}))),
    ("windows", pe(["f"], {"a.dll": ["g"]})),
]


@pytest.mark.parametrize(
    ("system", "data"), SAMPLES, ids=lambda value: value if isinstance(value, str) else ""
)
def test_a_truncated_binary_is_named(tmp_path, system, data):
    with pytest.raises(BadWheel, match=r"truncated or malformed: 'lib\.so'"):
        read(tmp_path, data[:100], system)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 700), st.sampled_from([0, 1, 127, 255])), max_size=4),
)
def test_damage_raises_nothing_but_a_message(tmp_path, sample, edits):
    data = bytearray(sample[1])
    for at, byte in edits:
        data[at % len(data)] = byte
    with contextlib.suppress(BadWheel):
        assert isinstance(read(tmp_path, bytes(data), sample[0])[0].symbols, dict)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZNK3c105Error4whatEv", "c10::Error::what() const"),
        ("__ZNK3c105Error4whatEv", "c10::Error::what() const"),
        ("?f@ns@@YAHH@Z", "int ns::f(int)"),
        ("plain_c", "plain_c"),
        ("_Znonsense", "_Znonsense"),
    ],
)
def test_names_are_demangled(symbol, name):
    assert short_name(symbol) == name
    assert demangled(name) == name


def test_a_large_library_is_read_once_for_the_pythons_of_a_release(index, monkeypatch):
    monkeypatch.setattr(tables, "_LARGE_LIBRARY", 1000)
    builds = {("1", 11): b"a" * 2000, ("1", 12): b"b" * 2000, ("1", 13): b"c" * 3000, ("2", 11): b"d" * 2000}
    for (version, minor), filler in builds.items():
        files = {"lib.so": elf([filler[:1].decode()], filler=filler)}
        make_wheel(index.folder, "lib", version, files, tag=f"cp3{minor}-cp3{minor}-manylinux_2_17_x86_64")
    client = Index(IndexSettings(default=index.url))
    wheels = [open_wheel(client, file) for file in sorted(client.files("lib"), key=lambda f: f.filename)]
    found = [tables.read_exports(wheel, "lib.so", Platform.parse("linux")).symbols for wheel in wheels]
    assert found == [[b"a"], [b"a"], [b"c"], [b"d"]]
