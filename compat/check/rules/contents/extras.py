"""Tells which extras a module of the subject is meant for, and what they install."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.source.layout import with_parents
from compat.analysis.usage.program import SourceFile
from compat.analysis.usage.reach import Reach
from compat.analysis.usage.records import Use
from compat.check.shared.programs import TargetGroup
from compat.check.shared.providers import Providers
from compat.model.metadata import Dependency

_DEVELOPMENT = re.compile(r"dev(?:el|elop|elopment)?|test(?:s|ing)?|docs?|lint|typing")


def is_for_developers(optional: Dependency) -> bool:
    return all(map(_DEVELOPMENT.fullmatch, optional.extras))


class Extras:
    """The subject's extras on one group of targets."""

    def __init__(self, group: TargetGroup, providers: Providers, reach: Reach) -> None:
        self._program, self._target, self._declared = group.program, group.target, group.dependencies
        self._providers, self._reach = providers, reach
        self._metadata = group.selected.metadata
        self._names = sorted(self._metadata.extras)

    def in_name(self, module: str) -> list[str]:
        top, *inner = module.split(".")
        return [
            extra
            for part in (*top.split("_")[1:], *inner)
            for extra in self._names
            if _is_same_word(extra, part)
        ]

    def lacking(self, file: SourceFile, use: Use) -> Iterator[tuple[str, str]]:
        """Yield each module that is meant for an extra and fails at this import all the same, with the extra."""
        for module, named in self._meant(file):
            if self._reach.on_import(file, use.place, [module]):
                direct = self._metadata.dependencies_with(self._target, named)
                if not self._providers.may_provide(direct, str(use.need), self._target):
                    yield module, named[-1]

    def _meant(self, file: SourceFile) -> Iterator[tuple[str, list[str]]]:
        """Yield the file or its packages where they have an extra's name, and the entry points that name extras."""
        for module in with_parents(file.module):
            if (named := self.in_name(module)) and _is_same_word(named[-1], module.rpartition(".")[2]):
                yield module, named
        yield from ((one.module, one.extras) for one in self._program.entry_points if one.extras)

    def bringing(self, file: SourceFile, use: Use) -> Dependency | None:
        """Find an optional dependency that the file is there for, and that requires what provides the import.

        It may be there for any if the library never imports it, and otherwise for one that it imports itself.
        """
        imported = {one.module for one in file.scan.uses if one.kind == "import"}
        is_loose = (
            not self._program.library_importers(file.module) and file.module not in self._program.started
        )
        for one in self._declared.values():
            if not is_for_developers(one) and self._providers.brings(one, str(use.need), self._target):
                modules = self._providers.modules_of(one, self._target)
                if is_loose or (modules and any(map(modules.covers, imported))):
                    return one
        return None


def _is_same_word(extra: str, module: str) -> bool:
    return canonicalize_name(module) in (extra, f"{extra}s", extra.removesuffix("s"))
