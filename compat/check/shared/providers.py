"""Finds which distributions provide a module, going by the files in their wheels."""

import functools
import itertools
import re
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from compat.analysis.code_version import code_hash
from compat.analysis.source.layout import ModuleLayout, added_folders, with_parents
from compat.cache import entries
from compat.check.context import CheckContext, ReleaseScope
from compat.check.shared.dependencies import dependency_levels
from compat.index import sdists
from compat.index.archive import Wheel, described_files
from compat.model.files import File, best_wheel
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.files import digest
from compat.util.threads import Memo, thread_map

_WORKERS = 8
# These came with every environment before Python 3.12. It is known who provides them, so no unread sdist does.
_ONCE_EVERYWHERE = {"pkg_resources", "setuptools"}
# setuptools supplies this one through a start-up hook, with no file of that name.
_HOOK_MODULES = {"setuptools": "distutils"}


@dataclass(frozen=True, kw_only=True)
class TopModules:
    """The modules at the top of a wheel."""

    roots: frozenset[str]
    children: frozenset[str]
    """The modules directly below them, which tell apart distributions that share a package."""

    def covers(self, dotted: str) -> bool:
        """Whether the wheel provides this dotted path. A namespace package counts if the path ends at it."""
        return dotted in self._namespaces or not self.roots.isdisjoint(with_parents(dotted))

    @functools.cached_property
    def _namespaces(self) -> set[str]:
        return {name for root in self.roots for name in with_parents(root)}

    def has_package(self, dotted: str) -> bool:
        """Whether the path's top-level name is a folder."""
        return dotted.partition(".")[0] in self._folders

    @functools.cached_property
    def _folders(self) -> set[str]:
        return {name.partition(".")[0] for name in (*self.children, *self.roots) if "." in name}

    def has_child(self, dotted: str) -> bool:
        return not self.children.isdisjoint(with_parents(dotted))


class Providers:
    """Maps modules to the dependencies that provide them.

    A failed read is recorded in the context, and counts as a distribution whose modules are not known.
    """

    def __init__(self, context: CheckContext) -> None:
        self._context: CheckContext = weakref.proxy(context)
        self._modules: Memo[TopModules] = Memo()
        self._known: Memo[TopModules | None] = Memo()
        self._targets = sorted(
            context.targets, key=lambda one: (one.platform.system != "linux", -one.python.minor)
        )
        self._releases = functools.cache(self._admitted)
        self._metadata_file = functools.cache(self._wheel_for_metadata)

    def owners(
        self, modules: Iterable[str], dependencies: Mapping[str, Dependency], target: Target
    ) -> dict[str, list[Dependency]]:
        """Map each dotted path to the dependencies whose oldest or newest admitted release has its module."""
        waiting, found = set(modules), {}
        tops = {path.partition(".")[0] for path in waiting}
        likely = [one for one in dependencies.values() if any(resembles(one.name, top) for top in tops)]
        required = [one for one in dependencies.values() if not one.extras]
        for group in ([*likely, *required], list(dependencies.values())):
            group = list(dict.fromkeys(group)) if waiting else []
            for oldest in (False, True):
                known = self._modules_of_all(group if waiting else [], target, oldest=oldest)
                by_top = {top: [(d, o) for d, o in known if o.covers(top)] for top in tops}
                for path in sorted(waiting):
                    having = [(d, o) for d, o in by_top[path.partition(".")[0]] if o.covers(path)]
                    having = [
                        (d, o) for d, o in having if not (oldest and self._only_shared(d, o, path, target))
                    ]
                    having = [(d, o) for d, o in having if o.has_package(path)] or having  # it hides a module
                    closer = [(d, o) for d, o in having if o.has_child(path)] or having
                    if closer:
                        found[path] = [d for d, _ in closer if not d.extras] or [d for d, _ in closer]
                        waiting.remove(path)
        unread = self.unread(likely, target) if waiting else []
        return found | {
            path: named
            for path in waiting
            if (named := [d for d in unread if resembles(d.name, path.partition(".")[0])])
        }

    def _only_shared(self, dependency: Dependency, old: TopModules, path: str, target: Target) -> bool:
        """Whether an old release has just the `__init__.py` of a namespace that the newest shares with others."""
        top, newest = path.partition(".")[0], self.modules_of(dependency, target)
        is_namespace = newest is not None and newest.covers(top) and top not in newest.roots
        return is_namespace and top in old.roots and not old.has_child(path)

    def unread(self, dependencies: Iterable[Dependency], target: Target) -> list[Dependency]:
        """List the dependencies whose modules are not known, because no wheel of theirs could be read."""
        return [one for one in dependencies if self.modules_of(one, target) is None]

    def perhaps_providing(
        self, dependencies: Iterable[Dependency], module: str, target: Target
    ) -> list[Dependency]:
        """List the dependencies without a wheel whose newest sdist does not rule out the module."""
        return [
            one
            for one in (
                () if module.partition(".")[0] in _ONCE_EVERYWHERE else self.unread(dependencies, target)
            )
            if self._may_install(one, module.partition(".")[0])
        ]

    def _may_install(self, dependency: Dependency, top: str) -> bool:
        with self._context.recording_failed_reads():
            for files in self._releases(dependency.name, dependency)[-1:]:
                return files[0].is_wheel or sdists.outline(self._context.index, files[0]).may_install(top)
        return True

    def indirect(self, dependencies: Iterable[Dependency], target: Target) -> dict[Dependency, str]:
        """Find what the dependencies' newest releases bring in, each with the dependency that it comes through."""
        levels = dependency_levels(
            dependencies, lambda one: self._requirements(one, target), lambda one: (one.name, one.with_extras)
        )
        return {one: through for level in itertools.islice(levels, 1, None) for one, through in level.items()}

    def brings(self, dependency: Dependency, module: str, target: Target) -> bool:
        """Whether it directly requires a project that is named like the module, and has it."""
        named = (
            one
            for one in self._requirements(dependency, target)
            if resembles(one.name, module.partition(".")[0])
        )
        return bool(self.providing(named, module, target))

    def providing(self, dependencies: Iterable[Dependency], module: str, target: Target) -> list[Dependency]:
        """List the dependencies whose newest admitted release has the module."""
        return [
            one
            for one, top_modules in self._modules_of_all(list(dependencies), target)
            if top_modules.covers(module)
        ]

    def may_provide(self, dependencies: list[Dependency], module: str, target: Target) -> bool:
        """Whether these, or what they bring in, have the module or could not be read."""
        installed = [*dependencies, *self.indirect(dependencies, target)]
        return bool(
            self.providing(installed, module, target) or self.perhaps_providing(installed, module, target)
        )

    def modules_of(
        self, dependency: Dependency, target: Target, *, oldest: bool = False
    ) -> TopModules | None:
        """Read the modules of a dependency's newest admitted release, or of its oldest."""

        def read() -> TopModules | None:
            with self._context.recording_failed_reads():
                if file := self._wheel_to_read(dependency, target, self._targets, oldest=oldest):
                    return self._modules.get(file, lambda: self._read(file))
            return None

        return self._known.get((dependency, target, oldest), read)

    def _modules_of_all(
        self, dependencies: list[Dependency], target: Target, *, oldest: bool = False
    ) -> list[tuple[Dependency, TopModules]]:
        if new := [one for one in dependencies if (one, target, oldest) not in self._known]:
            thread_map(lambda one: self.modules_of(one, target, oldest=oldest), new, _WORKERS)
        known = (self.modules_of(one, target, oldest=oldest) for one in dependencies)
        return [
            (one, top_modules) for one, top_modules in zip(dependencies, known, strict=True) if top_modules
        ]

    def _admitted(self, name: str, dependency: Dependency) -> list[list[File]]:
        return list(ReleaseScope().releases(dependency, described_files(self._context.index, name)).values())

    def _wheel_to_read(
        self, dependency: Dependency, target: Target, preferred: list[Target], *, oldest: bool = False
    ) -> File | None:
        """Choose a wheel of the newest or oldest release that has one for the target.

        It is that of the first preferred target, so that targets share it. If no release has one, any wheel will do.
        """
        releases = self._releases(dependency.name, dependency)[:: 1 if oldest else -1]
        for files in releases:
            if own := best_wheel(files, target):
                return next(filter(None, (best_wheel(files, one) for one in preferred)), own)
        return next((file for files in releases for file in files if file.is_wheel), None)

    def _wheel_for_metadata(self, dependency: Dependency, target: Target) -> File | None:
        alike = [one for one in self._targets if one.platform.system == target.platform.system]
        return self._wheel_to_read(dependency, target, alike)

    def _requirements(self, dependency: Dependency, target: Target) -> list[Dependency]:
        with self._context.recording_failed_reads():
            if file := self._metadata_file(dependency, target):
                return self._context.requirements_of(file, target, dependency.with_extras)
        return []

    def _read(self, file: File) -> TopModules:
        wheel = self._context.open(file)
        key = digest(code_hash(), wheel.key)
        if (kept := entries.load_json("modules", key)) is None:
            roots = _roots(wheel)
            pairs = (path.split("/", 2)[:2] for path in wheel.installed)
            children = {f"{p[0]}.{p[1].partition('.')[0]}" for p in pairs if len(p) > 1 and p[0] in roots}
            entries.save_json("modules", key, kept := [sorted(roots), sorted(children)])
        from_hooks = filter(None, [_HOOK_MODULES.get(file.name)])
        return TopModules(roots=frozenset([*kept[0], *from_hooks]), children=frozenset(kept[1]))


def _roots(wheel: Wheel) -> set[str]:
    """List a wheel's top-level modules, including those in the folders that its `.pth` files add."""
    layout = ModuleLayout(wheel.installed)
    found = set(layout.roots)
    for text in wheel.read_many(layout.path_files).values():
        for folder in (f"{name}/" for name in added_folders(text.decode(errors="replace"))):
            inside = {
                path.removeprefix(folder): m for path, m in wheel.installed.items() if path.startswith(folder)
            }
            found |= ModuleLayout(inside).roots
    return found


def resembles(project: str, module: str) -> bool:
    """Whether a project of this name is likely to be where the top-level module comes from."""
    plain, wanted = (re.sub(r"[-_.]", "", name.lower()) for name in (project, module))
    return plain == wanted or (len(wanted) > 2 and (plain.startswith(wanted) or plain.endswith(wanted)))


def providers(context: CheckContext) -> Providers:
    """Get the context's one `Providers`, so that the families share what has been read."""
    return context.shared(Providers)
