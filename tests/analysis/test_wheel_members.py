import pytest

from compat.analysis import wheel_members as members


@pytest.mark.parametrize(
    ("path", "stem", "extension"),
    [
        ("pkg/_c.abi3.so", "pkg/_c", "pkg._c"),
        ("pkg/_c.cp311-win_amd64.pyd", "pkg/_c", "pkg._c"),
        ("pkg/__init__.cpython-312-darwin.so", "pkg/__init__", "pkg"),
        ("_c.so", "_c", "_c"),
        ("pkg/_c.pypy310-pp73.so", "pkg/_c", None),
        ("pkg/old.pyc", "pkg/old", None),
        ("pkg.libs/libz.so", "pkg.libs/libz", None),
        ("pkg/libz-1.so", None, None),
        ("pkg/libz.so.1", None, None),
        ("pkg/a.py", None, None),
    ],
)
def test_compiled_modules(path, stem, extension):
    module = members.compiled_module(path)
    assert (module and module.stem, members.extension_name(path)) == (stem, extension)


@pytest.mark.parametrize(
    ("path", "systems", "loadable"),
    [
        ("a/b.so", ["linux", "macos"], True),
        ("a/libz.so.1.2", ["linux"], True),
        ("a/libz.so.1.2rc1", ["linux"], False),
        ("a/libz.so.1.h", [], False),
        ("a/Qt.framework/Versions/A/Qt", ["macos"], False),
        ("a/z.dll", ["windows"], True),
        ("a/Z.DLL", ["windows"], False),
    ],
)
def test_native_files(path, systems, loadable):
    assert [system for system in ("linux", "macos", "windows") if members.is_binary(path, system)] == systems
    assert members.is_loadable(path) == loadable


def test_top_level_names():
    names = ["tests", "conftest", "utils", "Docs", "unit_tests", "yaml", "a.libs", "a-stubs", "libz.so.1"]
    assert list(filter(members.is_development_name, names)) == names[:2]
    assert list(filter(members.is_repository_name, names)) == names[:5]
    assert list(filter(members.is_support_file, names)) == names[6:]
