"""Checks that a declared dependency provides each third-party module that the subject imports."""

import functools
import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.source.layout import with_parents
from compat.analysis.usage import guard_kinds
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import ANY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, failed_imports
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.rules.contents.extras import Extras, is_for_developers
from compat.check.rules.contents.own_names import missing_module, own_names
from compat.check.rules.contents.source_files import source_files
from compat.check.shared.grouping import FindingTemplate, TemplatedUse, UseGrouper
from compat.check.shared.programs import (
    TargetGroup,
    is_third_party,
    programs,
    record_unscanned,
    target_groups,
)
from compat.check.shared.providers import providers, resembles
from compat.evidence.findings import Finding
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.wording import listed

_OPTIONAL_PARTS = {"contrib", "ext", "extras", "integration", "integrations", "plugin", "plugins", "testing"}
_SYSTEMS = {
    "linux": re.compile("linux"),
    "macos": re.compile("darwin|mac(?:os)?x?|osx"),
    "windows": re.compile(r"win\d*|windows"),
}


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        record_unscanned(context, program)
        uses = [
            (file, use) for file, use in program.uses("import") if _needs_a_dependency(program, file, use)
        ]
        for alike in target_groups(context, program):
            for template, symbol, site in _ImportCheck(context, alike, uses).undeclared():
                grouper.add(template, symbol, site, alike.targets)
    yield from (template.finding(group, among=context.targets) for template, group in grouper.groups())


def _needs_a_dependency(program: Program, file: SourceFile, use: Use) -> bool:
    """Whether a dependency has to provide this import. Imports in tests and scripts are left alone."""
    if (
        not is_third_party(program, use.module)
        or program.contains(str(use.need))
        or program.is_auxiliary(file.module)
    ):
        return False
    return not (program.owns(use.module.partition(".")[0]) and program.layout.find(use.module).exists)


def _is_named_for(file: SourceFile, module: str) -> bool:
    """Whether the file's path says that it is there for this optional module, or for some such."""
    words = {
        word for part in file.module.lower().split(".")[1:] for word in (part, *guard_kinds.split_words(part))
    }
    top = (
        module.partition(".")[0].lower().removeprefix(f"_{file.module.partition('.')[0]}_")
    )  # its own extension
    return any(
        word in _OPTIONAL_PARTS or (len(word) > 2 and (top.startswith(word) or top in word)) for word in words
    )


def _is_for_another_system(file: SourceFile, target: Target) -> bool:
    words = guard_kinds.split_words(file.module.partition(".")[2])
    named = {system for system, pattern in _SYSTEMS.items() if any(map(pattern.fullmatch, words))}
    return bool(named) and target.platform.system not in named


class _ImportCheck:
    """Finds the imports that nothing provides on one group of targets."""

    def __init__(self, context: CheckContext, group: TargetGroup, uses: list[tuple[SourceFile, Use]]) -> None:
        self._program, self._target = group.program, group.target
        self._providers = providers(context)
        self._declared, self._required = group.dependencies, group.required
        conditions = Conditions(program=group.program, target=group.target)
        provided = {
            need
            for need in {use.need for _, use in uses}
            if self._providers.providing(self._required, str(need), self._target)
        }
        self._uses = [(file, use) for file, use in uses if use.need not in provided]
        self._own = own_names(context, group).lacking
        lacking = self._own | self._tried_in_vain()
        self._reach = Reach(conditions, FailingUse(ModuleNotFoundError, ANY_TESTS, lacking=lacking))
        self._source = source_files(context)
        self._extras = Extras(group, self._providers, self._reach)
        self._templates: dict[tuple[str, Level], FindingTemplate] = {}

    def _tried_in_vain(self) -> set[str]:
        """Name the modules for which these imports are the fallback, and which a plain install lacks too."""
        tried = {need for _, use in self._uses for need in failed_imports(use.place.guards)}
        return {
            need.module
            for need in tried
            if is_third_party(self._program, need.module)
            and not self._providers.may_provide(self._required, str(need), self._target)
        }

    def undeclared(self) -> Iterator[TemplatedUse]:
        """Yield the third-party imports that no required dependency provides."""
        lacking = self._exposed()
        optional = {name: one for name, one in self._declared.items() if one.extras}
        extras = self._providers.owners({str(use.need) for _, use in lacking}, optional, self._target)
        integrations = {
            file
            for file, use in lacking
            if not use.place.within
            if str(use.need) in extras or self._extras.in_name(file.module) or self._is_there_for(file, use)
        }
        yield from (beyond_extra := list(self._beyond_their_extra(lacking)))
        reported = {site for _, _, site in beyond_extra}
        for file, use in lacking:
            in_extra = extras.get(str(use.need))
            is_new = file.site(use) not in reported or self._reach.on_start(file, use.place)
            if is_new and (not in_extra or self._is_needed_without(in_extra, file, use)):
                yield self._rated(file, use, self._exposure(file, use, file in integrations), in_extra)

    def _is_there_for(self, file: SourceFile, use: Use) -> bool:
        """Whether the file is an integration with what it imports. A registered plugin is one only with its host."""
        groups = [
            one.group for one in self._program.entry_points if one.module == file.module and not one.extras
        ]
        if groups:
            return any(resembles(group, use.module.partition(".")[0]) for group in groups)
        return _is_named_for(file, use.module)

    def _exposed(self) -> list[tuple[SourceFile, Use]]:
        """Keep the imports that are not guarded, and that no release of a required dependency serves."""
        exposed = [
            (file, use)
            for file, use in self._uses
            if self._reach.of_guards(use.place.guards, explained=Level.BRANCH) > Level.GUARDED
        ]
        required = {one.name: one for one in self._required}
        owners = self._providers.owners({str(use.need) for _, use in exposed}, required, self._target)
        return [(file, use) for file, use in exposed if str(use.need) not in owners]

    def _rated(
        self, file: SourceFile, use: Use, level: Level, in_extra: list[Dependency] | None
    ) -> TemplatedUse:
        module = self._outermost(use)
        if (module, level) not in self._templates:
            self._templates[module, level] = self._template(module, file, use, level, in_extra)
        template = self._templates[module, level]
        if template.level > Level.GUARDED:
            is_for_all = self._reach.on_import(file, use.place, self._program.imported_first)
            if not is_for_all and (bringing := self._extras.bringing(file, use)):
                template = _brought_by(bringing)
            elif (first := self._reach.failed_import(use.place.guards)) in self._own:
                return _NO_FALLBACK._replace(level=template.level), str(first), file.site(use)
            elif first:
                template = template._replace(
                    message=f"{template.message} It stands in for {first}, which is missing too."
                )
        return template, module, file.site(use)

    @functools.cached_property
    def _indirect(self) -> dict[Dependency, str]:
        return self._providers.indirect(self._required, self._target)

    def _is_needed_without(self, optional: list[Dependency], file: SourceFile, use: Use) -> bool:
        """Whether users meet the import without these. A command may need an extra, but not one for developers."""
        if all(map(is_for_developers, optional)) and self._reach.on_start(file, use.place):
            return True
        return self._reach.on_import(file, use.place, self._program.imported_first)

    def _beyond_their_extra(self, lacking: list[tuple[SourceFile, Use]]) -> Iterator[TemplatedUse]:
        """Yield the imports that an extra should make work. What the whole package needs is none of them."""
        entries = self._program.imported_first
        needed = {
            self._outermost(use) for file, use in lacking if self._reach.on_import(file, use.place, entries)
        }
        for file, use in lacking:
            for module, extra in self._extras.lacking(file, use):
                if (missing := self._outermost(use)) not in needed:
                    message = f"{module} imports {{names}}, which the extra {extra} does not install."
                    template = FindingTemplate(
                        registry.CONTENTS_INCOMPLETE_EXTRA, Level.BRANCH, message, "Add it to the extra."
                    )
                    yield template, missing, file.site(use)

    def _outermost(self, use: Use) -> str:
        """Name what is missing: the top-level module, or the first one below a namespace that others share."""
        names = (name for name in with_parents(str(use.need)) if not self._program.layout.find(name).exists)
        lacking = (
            name for name in names if not self._providers.providing(self._required, name, self._target)
        )
        return next(lacking, use.module)

    def _exposure(self, file: SourceFile, use: Use, is_integration: bool) -> Level:
        """Rate an import by who runs into it. One that only a certain feature needs may well be optional."""
        if self._reach.on_start(file, use.place):
            return Level.CERTAIN
        is_alternative = self._reach.failed_import(use.place.guards) not in (None, *self._own)
        if use.place.within or is_integration or is_alternative or _is_for_another_system(file, self._target):
            return Level.GUARDED
        return Level.BRANCH if self._reach.level(file, use.place) is Level.CERTAIN else Level.GUARDED

    def _template(
        self, module: str, file: SourceFile, use: Use, level: Level, in_extra: list[Dependency] | None
    ) -> FindingTemplate:
        indirect = self._indirect
        if through := self._providers.providing(indirect, str(use.need), self._target):
            name = through[0].name
            message = (
                f"{{names}} is imported but not declared. It comes along with {indirect[through[0]]} today."
            )
            return FindingTemplate(
                registry.CONTENTS_INDIRECT_IMPORT,
                Level.GUARDED,
                message,
                f"Add {name} to the dependencies.",
                name,
            )
        is_in_source = not in_extra and self._source.has_package(module)
        may_be_shared = "." in module and (in_extra or self._program.layout.declares_namespaces)
        is_named_so = canonicalize_name(module.partition(".")[0]) == self._program.wheel.file.name
        if is_in_source or (is_named_so and not may_be_shared):
            return missing_module(level)
        message = _UNDECLARED_MESSAGES[level]
        if level is Level.CERTAIN and not self._reach.on_import(
            file, use.place, self._program.imported_first
        ):
            message = (
                "Starting one of the package's commands needs {names}, which no required dependency provides."
            )
        unread = self._providers.perhaps_providing([*self._required, *indirect], module, self._target)
        if unread:
            message += f" It may be in {listed(sorted({one.name for one in unread}), 3)}, which has no wheel."
            level = min(level, Level.BRANCH)
        if in_extra:
            message += f" It comes with the extra {listed(sorted(in_extra[0].extras), 3)} alone."
            return FindingTemplate(
                registry.CONTENTS_UNDECLARED_IMPORT,
                level,
                message,
                "Require it, or import it later.",
                in_extra[0].name,
            )
        fix = f"Add it to the dependencies{'' if level is Level.CERTAIN else ' or to an extra'}, or guard the import."
        return FindingTemplate(
            registry.CONTENTS_UNDECLARED_IMPORT,
            level,
            message,
            fix,
            module if level > Level.GUARDED else None,
        )


def _brought_by(optional: Dependency) -> FindingTemplate:
    extra = listed(sorted(optional.extras), 3)
    message = (
        f"{{names}} is imported but not declared. With the extra {extra}, {optional.name} brings it today."
    )
    return FindingTemplate(registry.CONTENTS_INDIRECT_IMPORT, Level.GUARDED, message, "Add it to the extra.")


_NO_FALLBACK = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "The wheel lacks its own {names}, and no dependency provides the import that stands in for it.",
    "Include it in the build settings.",
)
_UNDECLARED_MESSAGES = {
    Level.CERTAIN: "Importing the package needs {names}, which no required dependency provides.",
    Level.BRANCH: "Some modules cannot be imported without {names}, which no declared dependency provides.",
    Level.GUARDED: "Functions and optional modules import {names}, which no declared dependency provides.",
}
