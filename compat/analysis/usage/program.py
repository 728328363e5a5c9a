"""Works out how the scanned Python files of a wheel import and use one another."""

import functools
import itertools
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from compat.analysis.source.layout import ModuleLayout, with_parents
from compat.analysis.source.scripts import entry_points_of, is_script, modules_beside_scripts
from compat.analysis.stdlib import table
from compat.analysis.usage import records
from compat.analysis.usage.records import FALSE, Extent, Scan, Term, Use, UseContext, is_main
from compat.analysis.usage.scans import loaded_scans, scans_of
from compat.index.archive import Wheel
from compat.index.tasks import WheelTasks
from compat.model.entry_points import EntryPoint
from compat.util.threads import thread_map

_AUXILIARY = re.compile(
    r"tests?|test_\w*|\w*_tests?|conftest|setup|examples?|samples?|demos?|docs?|benchmarks?|tutorials?|templates?"
    r"|\w*(?:ffi_build|build_c?ffi)\w*"
)
_VENDORED = re.compile(r"vendor|third_?party|extern|bundled|^_?(?:libs?|deps)$")


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceFile:
    """One scanned module, and the member of the wheel that holds it."""

    module: str
    member: str
    scan: Scan

    def site(self, use: Use) -> str:
        return self.member and f"{self.member}:{use.line}"


def is_auxiliary_name(name: str) -> bool:
    """Whether a module or a folder is named like tests, examples or documents."""
    return bool(_AUXILIARY.fullmatch(name))


class Program:
    """The scanned Python code of a wheel. It also stands for other wheels with the same Python files."""

    def __init__(
        self,
        wheel: Wheel,
        sources: dict[str, str],
        scans: dict[str, Scan],
        layout: ModuleLayout,
        imported: Collection[str] = (),
    ) -> None:
        """With `imported`, it holds only the modules that importing those can load, and they stand for it."""
        self.wheel = wheel
        self.layout = layout
        self.files = {
            module: SourceFile(module=module, member=m, scan=scans[module])
            for module, m in sources.items()
            if module in scans
        }
        self.script_files = {module for module, file in self.files.items() if is_script(file.member)}
        """The names under which `files` has the scripts that are installed as they are."""
        self._imported = {name for dotted in imported for name in with_parents(dotted) if name in scans}
        self.is_dependency = bool(imported)
        self._imports: dict[SourceFile, list[tuple[UseContext, frozenset[str]]]] = {}
        self._values: dict[str, Term | None] = {}
        self._evaluating = threading.RLock()
        self._uses: dict[tuple[str, ...], list[tuple[SourceFile, Use]]] = {}

    def is_like(self, other: "Program") -> bool:
        """Whether it has the same modules, as a wheel has that differs in its line endings alone."""
        return (self.layout.compiled, self.files.keys()) == (
            other.layout.compiled,
            other.files.keys(),
        ) and all(
            file.scan is other.files[module].scan and file.member == other.files[module].member
            for module, file in self.files.items()
        )

    def uses(self, *kinds: records.UseKind) -> Sequence[tuple[SourceFile, Use]]:
        """List the uses of these kinds in every file, except those that only a type checker sees."""
        if kinds not in self._uses:
            self._uses[kinds] = [
                (file, use)
                for file in self.files.values()
                for use in file.scan.uses
                if use.kind in kinds and FALSE not in use.place.guards
            ]
        return self._uses[kinds]

    def owns(self, top: str) -> bool:
        """Whether the wheel installs something under this top-level name."""
        return top in self.layout.tops or top in self.script_files

    def is_foreign(self, dotted: str) -> bool:
        """Whether the name is neither the wheel's own nor the standard library's."""
        top = dotted.partition(".")[0]
        return not self.owns(top) and not table.is_module(top)

    def reexports_foreign(self, use: Use) -> bool:
        """Whether an import takes from one of the wheel's modules a name that comes from another distribution."""
        bound = self.value_of(str(use.need))
        return bool(bound and bound.kind == "name" and self.is_foreign(bound.text))

    def contains(self, module: str) -> bool:
        """Whether the module is in this wheel or would be, which a namespace package leaves open."""
        return self.layout.contains(module) or module.partition(".")[0] in self.script_files

    def assigns(self, dotted: str) -> bool:
        """Whether it writes this name of another package itself, or computed names into the same module."""
        return any(
            name in self.defined or f"{name.rpartition('.')[0]}." in self.defined
            for name in with_parents(dotted)[1:]
        )

    def may_create(self, top: str) -> bool:
        """Whether it may make a top-level module itself: in `sys.modules`, or by adding a folder to the path."""
        if ("sys.path" in self.defined or self.layout.path_files) and top in self._inner_names:
            return True
        return f"sys.modules.{top}" in self.defined or top in self._beside_scripts

    @functools.cached_property
    def _beside_scripts(self) -> set[str]:
        return modules_beside_scripts(self.wheel)

    @functools.cached_property
    def _inner_names(self) -> set[str]:
        """The names of the modules and folders directly inside a folder that may be put on the path.

        That is a vendoring folder, one that is no package, or one with a file that may add its own folder.
        """
        found = set()
        changing = (file for file in self.files.values() if file.scan.may_add_own_folder)
        homes = {
            file.module if self.layout.find(file.module).is_package else file.module.rpartition(".")[0]
            for file in changing
        }
        sources = (module for module, _ in self.layout.sources())
        for module in (*sources, *(stem.replace("/", ".") for stem in self.layout.compiled)):
            for outer, inner in itertools.pairwise(with_parents(module)):
                is_vendored = _VENDORED.search(outer.rpartition(".")[2])
                if is_vendored or outer in homes or self.layout.find(outer).is_namespace:
                    found.add(inner.rpartition(".")[2])
        return found

    def value_of(self, dotted: str, depth: int = 0) -> Term | None:
        """Find what a global name is bound to, through any re-exports. `name()` gives a function's term."""
        with self._evaluating:
            if dotted not in self._values:
                self._values[dotted] = None  # modules may take names from one another
                self._values[dotted] = self._value_of(dotted, depth)
            return self._values[dotted]

    def _value_of(self, dotted: str, depth: int) -> Term | None:
        module, _, name = dotted.rpartition(".")
        if depth > 30 or not module or not self.owns(module.partition(".")[0]):
            return None
        if module not in self.files:
            owner = self.value_of(module, depth + 1)
            if owner and owner.kind == "name":
                moved = f"{owner.text}.{name}"
                return self.value_of(moved, depth + 1) or (
                    None if name.endswith("()") else Term("name", moved)
                )
            return Term("attribute", name, (owner,)) if owner and not name.endswith("()") else None
        scan = self.files[module].scan
        bare = name.removesuffix("()")
        if (found := scan.values.get(bare)) and found.kind == "name" and bare != name:
            return self.value_of(f"{found.text}()", depth + 1)
        if name in scan.values or bare in scan.defined:
            return scan.values.get(name)
        return next(filter(None, (self.value_of(f"{star}.{name}", depth + 1) for star in scan.stars)), None)

    def is_shadowed(self, module: str) -> bool:
        """Whether its package imports something else under its name, which `from package import name` then gives."""
        package, _, name = module.rpartition(".")
        bound = self.files[package].scan.values.get(name) if package in self.files else None
        return bool(bound and bound.kind == "name" and not f"{bound.text}.".startswith(f"{module}."))

    def imports_of(self, file: SourceFile) -> list[tuple[UseContext, frozenset[str]]]:
        """List the file's import statements, each with the package's other modules that it loads."""
        if file not in self._imports:
            loaded: dict[UseContext, set[str]] = defaultdict(set)
            for use in file.scan.uses:
                if (
                    use.kind == "import"
                    and self.owns(use.module.partition(".")[0])
                    and FALSE not in use.place.guards
                ):
                    module = use.module if self.is_shadowed(str(use.need)) else str(use.need)
                    loaded[use.place].update(name for name in with_parents(module) if name in self.files)
            above = with_parents(file.module)
            self._imports[file] = [
                (place, frozenset(names).difference(above)) for place, names in loaded.items()
            ]
        return self._imports[file]

    @functools.cached_property
    def importers(self) -> dict[str, list[tuple[SourceFile, UseContext]]]:
        """For each module, where it is imported from outside itself."""
        found = defaultdict(list)
        for file in self.files.values():
            for place, modules in self.imports_of(file):
                for module in modules:
                    found[module].append((file, place))
        return dict(found)

    def library_importers(self, module: str) -> list[tuple[SourceFile, UseContext]]:
        """List where the module is imported, outside tests, examples and the demos at the end of other modules."""
        edges = (edge for edge in self.importers.get(module, ()) if edge[0].module not in self._auxiliary)
        return [(file, place) for file, place in edges if not self._is_demo(file, place)]

    def _is_demo(self, file: SourceFile, place: UseContext) -> bool:
        is_run = file.module in self.script_files or file.module.endswith(".__main__")
        return not is_run and bool(place.guards) and is_main(file.module) in place.guards

    @functools.cached_property
    def mentions(self) -> dict[str, list[tuple[SourceFile, UseContext]]]:
        """For each of the package's functions and classes, where the library uses it."""
        found: dict[str, list[tuple[SourceFile, UseContext]]] = defaultdict(list)
        for file in self.files.values():
            for name, places in file.scan.mentions.items() if not self.is_auxiliary(file.module) else ():
                found[name] += [(file, place) for place in places]
        return dict(found)

    @functools.cached_property
    def defined(self) -> set[str]:
        """What any file defines or assigns to, as `Scan.defined` spells it."""
        return {name for file in self.files.values() for name in file.scan.defined}

    @functools.cached_property
    def flags(self) -> dict[str, set[Term]]:
        """The library's `Scan.flags`."""
        found: dict[str, set[Term]] = defaultdict(set)
        for file in self.files.values():
            for name, tests in file.scan.flags.items() if not self.is_auxiliary(file.module) else ():
                found[name] |= tests
        return dict(found)

    @functools.cached_property
    def scripts(self) -> dict[str, str]:
        """For each module that a console or GUI script starts, its line in `entry_points.txt`."""
        return {module: site for (module, _), site in self.commands.items()}

    @functools.cached_property
    def started(self) -> set[str]:
        """The modules and script files with which the package's commands start."""
        return {*self.scripts, *self.script_files}

    @functools.cached_property
    def commands(self) -> dict[tuple[str, str], str]:
        """The same for each module and function that a script calls."""
        member = f"{self.wheel.dist_info}/entry_points.txt"
        return {
            (one.module, one.attribute): f"{member}:{one.line}"
            for one in self.entry_points
            if one.is_command and one.attribute and not one.extras
        }

    @functools.cached_property
    def entry_points(self) -> list[EntryPoint]:
        return entry_points_of(self.wheel)

    @functools.cached_property
    def entries(self) -> set[str]:
        """The modules that stand for the package: what `import` of it loads first."""
        if self._imported:
            return self._imported
        every = {root for root in self.layout.roots if root in self.files}
        name = re.sub(r"[-_.]", "", self.wheel.file.name)
        named = {root for root in every if re.sub(r"[-_.]", "", root.lower()) == name}
        roots = {root for root in every if not _AUXILIARY.fullmatch(root)}
        roots = {root for root in roots if "._" not in root} or roots
        packages = {root for root in roots if self.layout.find(root).is_package and "." not in root}
        return named or packages or roots or every

    @functools.cached_property
    def imported_first(self) -> set[str]:
        """The entries, unless they are the many modules of a bare folder, whose import loads none of them."""
        folder = self.layout.find(self.wheel.file.name.replace("-", "_"))
        modules = [one for one in self.entries if not self.layout.find(one).is_package]
        return set() if folder.is_namespace and len(modules) > 1 and not self._imported else self.entries

    @functools.cached_property
    def _auxiliary(self) -> set[str]:
        auxiliary = (
            {module for module in self.files if self._looks_auxiliary(module)} - self.entries - self.started
        )
        while used := {
            m for m in auxiliary if any(f.module not in auxiliary for f, _ in self.importers.get(m, ()))
        }:
            auxiliary -= used
        return auxiliary

    def is_auxiliary(self, module: str) -> bool:
        """Whether it is a test, an example, a script or a template, which the library itself does not import."""
        return module in self._auxiliary

    def _looks_auxiliary(self, module: str) -> bool:
        parts = module.split(".")
        inner = parts[1:] if parts[0] in self.entries else parts
        if inner is parts and parts[0] in (
            "testing",
            "build",
            "scripts",
        ):  # inside a package, these are for its users
            return True
        if not all(part.isidentifier() for part in parts) or any(map(_AUXILIARY.fullmatch, inner)):
            return True
        if not any(self.layout.find(name).is_namespace for name in with_parents(module)[:-1]):
            return False
        if any(name in self.entries and "." in name for name in with_parents(module)):
            return False
        uses = self.files[module].scan.uses
        return not any(use.kind == "import" and use.module.partition(".")[0] == parts[0] for use in uses)


def scan_program(
    tasks: WheelTasks,
    wheel: Wheel,
    sources: dict[str, str],
    layout: ModuleLayout,
    imported: Collection[str],
    *,
    with_objects: bool,
) -> Program:
    """Scan the wheel's modules or, with `imported`, those that importing these can load.

    `with_objects` also records attributes and calls. Of tests and examples, little but the imports is scanned, and
    of a dependency, little but what leads to another distribution.
    """
    extent: Extent = "objects" if with_objects else "whole"

    def scan(modules: Iterable[str], extent: Extent) -> dict[str, Scan]:
        return scans_of(tasks, wheel, {module: sources[module] for module in modules}, extent)

    if imported:
        scans = loaded_scans(tasks, wheel, sources, imported)
        program = Program(wheel, sources, scans, layout, imported)
        more = {file.module for file, use in program.uses("import") if program.reexports_foreign(use)}
    else:
        auxiliary = {module for module in sources if any(map(_AUXILIARY.fullmatch, module.split(".")))}
        library, rest = thread_map(
            lambda part: scan(*part), [(sources.keys() - auxiliary, extent), (auxiliary, "imports")], 2
        )
        program = Program(wheel, sources, scans := library | rest, layout)
        more = {module for module in auxiliary if not program.is_auxiliary(module)}
    return Program(wheel, sources, scans | scan(more, extent), layout, imported) if more else program
