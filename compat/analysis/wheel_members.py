"""Tells from a path in a wheel what it is: a compiled module, a native library or a stray top-level name.

Each question has a wide and a narrow form. The static check takes the wide one, so that it overlooks nothing.
The runner takes the narrow one, since it goes on to import or load what it finds.
"""

import re
from typing import NamedTuple

_COMPILED = re.compile(r"(?P<stem>(?:.*/)?\w+)(?:\.(?P<tag>[\w-]+))?\.(?P<suffix>so|pyd|pyc)", re.DOTALL)
_IMPORTABLE_STEM = re.compile(r"(?:\w+/)*\w+")
_CPYTHON_TAGS = ("cpython-", "cp3", "abi3")

_LIBRARY_SUFFIX = r"\.(so(\.\d+)*|pyd|dylib|dll)"
_LOADABLE = re.compile(rf".*{_LIBRARY_SUFFIX}")
_BINARY_BY_SYSTEM = {
    "linux": re.compile(r"\.so(\.\d[\w.]*)?$"),
    "macos": re.compile(r"\.(so|dylib)$|/([^/]+)\.framework/(Versions/[^/]+/)?\2$"),
    "windows": re.compile(r"\.(pyd|dll)$", re.IGNORECASE),
}

_TEST_FOLDER = re.compile(r"/test(?:s|ing|data)?/|^tests?/")
_DEVELOPMENT_NAME = re.compile(r"tests?|testing|benchmarks?|examples|docs?|scripts|conftest")
_REPOSITORY_NAME = re.compile(
    rf"{_DEVELOPMENT_NAME.pattern}|\w+_(tests?|benchmarks?)|(\w+_)?(examples?|tutorials?)|tests?_\w+|unittests?"
    r"|samples?|demos?|script|bench|notebooks?|build|dist|src|ci|tools|utils|data|assets|configs?|venv"
    r"|third_?party|experiments?|setup|noxfile|__pycache__|__init__|__main__"
)
_FOR_DEVELOPMENT = re.compile(
    r"/(?:\.|__pycache__/|node_modules/|(?:csrc|src|include|cmake|build|testdata)/)"
    r"|[/.](?i:readme|licen[cs]e|copying|notice|authors|change(?:log|s)|history|todo|contributing|requirements)"
    r"(?:[-_][\w-]+)?(?:\.(?:txt|md|rst|[A-Z]+))?$"
    r"|/(?:BUILD|babel\.cfg|BUCK|TARGETS|OWNERS|Makefile|Dockerfile|CMakeLists\.txt|meson\.build|Cargo\.\w+|package(?:-lock)?\.json)$"
    r"|(?:~|\.(?:[ch](?:pp|xx|\+\+)?|cc|hh|cuh?|mm?|f(?:90)?|rs|go|i|inc|in|tp|src|pyx|px[di]|pyf|proto|fbs|thrift|cmake|bazel|bzl"
    r"|py[co]|o|ipynb|pot?|s[ac]ss|less|[jt]sx|ts|ui|qrc|patch|diff|orig|rej|bak|log|lock))$"
)
_SUPPORT_FILE = re.compile(rf".+(\.(dist-info|egg-info|libs|dylibs|pth|start|pyi)|{_LIBRARY_SUFFIX}|-stubs)")


class CompiledModule(NamedTuple):
    """The parts of the path of an extension module or a `.pyc` file, such as `pkg/_c.abi3.so`."""

    stem: str
    """The path without its tag and suffix: `pkg/_c`."""
    tag: str
    """`abi3`, or empty when the name has none."""
    suffix: str

    @property
    def is_extension(self) -> bool:
        """Whether it is an extension module that CPython can import by a dotted name."""
        for_cpython = not self.tag or self.tag.startswith(_CPYTHON_TAGS)
        return self.suffix != "pyc" and for_cpython and bool(_IMPORTABLE_STEM.fullmatch(self.stem))


def compiled_module(path: str) -> CompiledModule | None:
    """Split the path of a compiled module into its parts. Return None for any other file."""
    match = _COMPILED.fullmatch(path) if path.endswith((".so", ".pyd", ".pyc")) else None
    return CompiledModule(match["stem"], match["tag"] or "", match["suffix"]) if match else None


def extension_name(path: str) -> str | None:
    """Return the dotted name of the CPython extension module at this path, or None if it is not one."""
    module = compiled_module(path)
    return module.stem.removesuffix("/__init__").replace("/", ".") if module and module.is_extension else None


def is_binary(path: str, system: str) -> bool:
    """Whether the file is named like an extension module or a shared library of this system.

    That includes macOS frameworks, `.DLL` and versions with letters, such as `.so.1.2rc1`.
    """
    return not path.endswith(".h") and bool(_BINARY_BY_SYSTEM[system].search(path))


def is_loadable(path: str) -> bool:
    """Whether the file has the usual suffix of an extension module or a shared library, on any system."""
    return bool(_LOADABLE.fullmatch(path))


def is_in_tests(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_repository_name(name: str) -> bool:
    """Whether many repositories have this top-level name, so that wheels which install it collide."""
    return bool(_REPOSITORY_NAME.fullmatch(name.lower()))


def is_development_name(name: str) -> bool:
    """Whether the top-level name is one of tests, docs and the like, and so no package for users to import.

    Wheels often install these by accident, and a project's own tests use the same names.
    """
    return bool(_DEVELOPMENT_NAME.fullmatch(name))


def is_support_file(name: str) -> bool:
    """Whether a top-level file or folder belongs in site-packages: metadata, stubs, `.pth` files, libraries."""
    return bool(_SUPPORT_FILE.fullmatch(name))


def is_for_development(path: str) -> bool:
    """Whether a file inside a package is named like a document, an input of a build, or what a tool left behind."""
    return bool(_FOR_DEVELOPMENT.search(path) or is_loadable(path))
