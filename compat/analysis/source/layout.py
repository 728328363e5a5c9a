"""Maps module names to the files of a wheel, as Python's import system would."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from compat.analysis.wheel_members import compiled_module


@dataclass(frozen=True, kw_only=True)
class ModuleFiles:
    """The wheel's members that make up one module. A namespace package has none."""

    source: str | None = None
    stub: str | None = None
    compiled: str | None = None
    is_package: bool = False

    @property
    def is_namespace(self) -> bool:
        return self.is_package and not (self.source or self.compiled)

    @property
    def exists(self) -> bool:
        """Whether Python's own finder would find it. A stub alone is not enough: other code must create it."""
        return bool(self.is_package or self.source or self.compiled)


class ModuleLayout:
    """An index of the modules that a wheel installs."""

    def __init__(self, installed: Mapping[str, str]) -> None:
        """`installed` maps each path in site-packages to its member name in the wheel."""
        self._installed = installed
        self._found: dict[str, ModuleFiles] = {}
        self._contained: dict[str, bool] = {}
        self._compiled: dict[str, str] = {}
        self._folders = {path.rpartition("/")[0] for path in installed}
        for folder in list(self._folders):
            while (folder := folder.rpartition("/")[0]) not in self._folders:
                self._folders.add(folder)
        for path, member in installed.items():
            if module := compiled_module(path):
                self._compiled[module.stem] = member

    def find(self, module: str) -> ModuleFiles:
        """Return the files of a module. They are all None if the wheel does not have it."""
        if module not in self._found:
            stem = module.replace(".", "/")
            package, plain = self._files(f"{stem}/__init__", True), self._files(stem, False)
            is_package = not package.is_namespace or (not plain.exists and stem in self._folders)
            if not is_package and package.stub and not plain.stub:  # a compiled module with submodules
                plain = ModuleFiles(source=plain.source, compiled=plain.compiled, stub=package.stub)
            self._found[module] = package if is_package else plain
        return self._found[module]

    def contains(self, module: str) -> bool:
        """Whether the module is in this wheel or would be, which a namespace package leaves open."""
        if module not in self._contained:
            self._contained[module] = not self.roots.isdisjoint(with_parents(module)) or (
                module.partition(".")[0] in self.tops and self.find(module).exists
            )
        return self._contained[module]

    def needs_init(self, module: str, attributes: Sequence[str]) -> bool:
        """Whether the first attribute is taken from a folder that has neither such a submodule nor an `__init__.py`."""
        return self.find(module).is_namespace and not self.find(".".join((module, *attributes[:1]))).exists

    @functools.cached_property
    def tops(self) -> frozenset[str]:
        """The top-level names under which the wheel installs a module."""
        return frozenset(root.partition(".")[0] for root in self.roots)

    @property
    def compiled(self) -> list[str]:
        """The compiled modules, as paths without their tags and suffixes."""
        return sorted(self._compiled)

    def sources(self) -> Iterator[tuple[str, str]]:
        """Yield the module name and the member of each `.py` file. A name need not be importable."""
        for path, member in self._installed.items():
            if path.endswith(".py") and ".dist-info/" not in path:
                yield path[:-3].removesuffix("/__init__").replace(".", "-").replace("/", "."), member

    @functools.cached_property
    def roots(self) -> frozenset[str]:
        """The outermost modules and regular packages, such as `yaml` or `google.protobuf`."""
        stems = {path[:-3] for path in self._installed if path.endswith(".py")} | set(self._compiled)
        packages = {stem.removesuffix("/__init__") for stem in stems if stem.endswith("/__init__")}
        found = set()
        for stem in packages | {stem for stem in stems if stem.rpartition("/")[0] not in packages}:
            parts = stem.split("/")
            prefixes = ("/".join(parts[:end]) for end in range(1, len(parts)))
            root = next((prefix for prefix in prefixes if prefix in packages), stem).replace("/", ".")
            if all(part.isidentifier() for part in root.split(".")):
                found.add(root)
        return frozenset(found)

    @functools.cached_property
    def path_files(self) -> list[str]:
        """The `.pth` files, which Python runs when it starts."""
        return [
            member for path, member in self._installed.items() if path.endswith(".pth") and "/" not in path
        ]

    @property
    def declares_namespaces(self) -> bool:
        """Whether setuptools made its namespace packages, and so left out their `__init__.py` on purpose."""
        return any(member.endswith("-nspkg.pth") for member in self.path_files)

    def _files(self, stem: str, is_package: bool) -> ModuleFiles:
        return ModuleFiles(
            source=self._installed.get(f"{stem}.py"),
            stub=self._installed.get(f"{stem}.pyi"),
            compiled=self._compiled.get(stem),
            is_package=is_package,
        )


def added_folders(path_file: str) -> list[str]:
    """List the folders that the text of a `.pth` file adds to `sys.path`."""
    lines = (line.strip().replace("\\", "/") for line in path_file.splitlines())
    return [line.strip("/") for line in lines if line and not line.startswith(("#", "import ", "import\t"))]


def with_parents(dotted: str) -> list[str]:
    """List a module's parent packages and then itself: `a`, `a.b` and `a.b.c` for `a.b.c`."""
    parts = dotted.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def resolve_relative(name: str | None, level: int, package: str) -> str | None:
    """Resolve `from ...name import` in a package to a module name, or None if it goes above the top level."""
    if not level:
        return name
    parts = package.split(".") if package else []
    if level > len(parts):
        return None
    return ".".join([*parts[: len(parts) - level + 1], *([name] if name else [])])
