"""Checks that the wheel has each module of its own that its code imports, or that a command starts with."""

import functools
import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from compat.analysis.names.dotted_paths import hooked_by
from compat.analysis.names.verdicts import Answer
from compat.analysis.source.layout import with_parents
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import SourceFile
from compat.analysis.usage.reach import FailingUse, Level, Reach
from compat.analysis.usage.records import Use
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.rules.contents.own_names import missing_module, own_names
from compat.check.rules.contents.source_files import source_files
from compat.check.shared.grouping import FindingTemplate, TemplatedUse, UseGrouper
from compat.check.shared.programs import TargetGroup, has_the_targets_files, programs, target_groups
from compat.check.shared.providers import providers
from compat.evidence.findings import Finding

_BACKEND = re.compile(r".*\.backends?\.\w+")
_VENDORED = re.compile(r"[._](?:vendor\w*|third_?party)\.")
_NO_START = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "A command starts with {names}, and the wheel has no such module.",
    "Include it in the build settings, or correct the entry point.",
)
_NO_INIT = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "The wheel takes names from a folder that lacks its __init__.py ({names}).",
    "Include it in the build settings.",
)
_HIDDEN = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "A script has the name of {names}, and so commands import it in place of that.",
    "Rename the script, or make it an entry point.",
)
_ESCAPES = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "A relative import of {names} climbs above the top-level package.",
    "Correct the number of dots, or import it by its full name.",
)


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        for alike in target_groups(context, program):
            if has_the_targets_files(context, alike):
                checker = _OwnModules(context, alike)
                for use in (
                    *checker.left_out(),
                    *checker.without_init(),
                    *checker.escapes(),
                    *checker.hidden(),
                ):
                    grouper.add(*use, alike.targets)
    return (template.finding(group, among=context.targets) for template, group in grouper.groups())


class _OwnModules:
    """Finds the imports of the subject's own modules that fail on one group of targets."""

    def __init__(self, context: CheckContext, group: TargetGroup) -> None:
        self._program, self._target = group.program, group.target
        self._providers, self._own = providers(context), own_names(context, group)
        self._declared, self._left_out = group.dependencies, source_files(context).left_out
        self._conditions = Conditions(program=group.program, target=group.target)
        self._modules = Reach(
            self._conditions, FailingUse.of_own_file(ModuleNotFoundError, self._own.lacking)
        )
        self._names = Reach(self._conditions, FailingUse.of_own_file(ImportError, self._own.lacking))

    def left_out(self) -> Iterator[TemplatedUse]:
        """Yield the imports and entry points that name a module of the subject which its wheel lacks."""
        program, uses, answers = self._program, self._own.uses, self._own.answers
        submodules = {use.need for file, use in uses if self._is_submodule(file, use, answers[use.need])}
        extended = {need for need, answer in answers.items() if self._is_left_to_others(answer)}
        absent = {
            need: answer
            for need, answer in answers.items()
            if answer.state == "absent" or need in submodules or need in extended
            if not self._own.comes_from_dependency(answer.at)
        }
        modules = {answer.at for answer in absent.values() if answer.is_module}
        for file, use in uses:
            answer = absent.get(use.need)
            if answer and not (answer.is_module and program.layout.find(answer.at).exists):
                level = min(self._level(file, use, answer), self._at_most(file, use, use.need in submodules))
                if use.need in extended and not self._modules.on_start(file, use.place):
                    level = min(level, Level.BRANCH)
                if level > Level.NEVER:
                    yield missing_module(level, is_module=answer.at in modules), answer.at, file.site(use)
        for need, site in self._own.scripts.items():
            if need in absent:
                yield _NO_START, absent[need].at, site

    def without_init(self) -> Iterator[TemplatedUse]:
        """Yield the imports of a name from a folder of the project that has no `__init__.py` to bind one."""
        for file, use in self._program.uses("import"):
            if self._needs_its_init(use) and (level := self._names.level(file, use.place)) > Level.NEVER:
                yield _NO_INIT._replace(level=level), f"{use.module}.__init__", file.site(use)

    def escapes(self) -> Iterator[TemplatedUse]:
        for file, use in self._program.uses("escape"):
            if self._names.on_start(file, use.place):
                yield _ESCAPES, use.detail, file.site(use)

    def hidden(self) -> Iterator[TemplatedUse]:
        """Yield the imports that get a script `name.py` in place of the package `name`, since they start beside it."""
        program = self._program
        names = {
            name.rpartition(".data/scripts/")[2] for name in program.wheel.names if ".data/scripts/" in name
        }
        hidden = {top for top in program.layout.tops if f"{top}.py" in names}
        for file, use in program.uses("import") if hidden else ():
            top = use.module.partition(".")[0]
            is_copy = not program.layout.find(top).is_package and not file.member.endswith(f"/{top}.py")
            is_sure = file.module in program.script_files and "sys.path" not in file.scan.defined
            if top in hidden and is_sure and not is_copy and self._names.on_start(file, use.place):
                yield _HIDDEN, top, file.site(use)
        for module, site in program.scripts.items() if self._target.platform.system != "windows" else ():
            if (top := module.partition(".")[0]) in hidden and module != top:
                yield _HIDDEN, top, site

    def _level(self, file: SourceFile, use: Use, answer: Answer) -> Level:
        """Rate an import. A file that the wheel lacks is worth a warning however the importing module is reached."""
        level = (self._modules if answer.is_module else self._names).level(file, use.place)
        if not self._is_for_this_target(file):
            return level
        if answer.is_module:
            level = max(level, min(Level.BRANCH, self._modules.of_guards(use.place.guards)))
        is_explained = any(guard.kind == "explained" for guard in use.place.guards)
        if (
            level is Level.GUARDED
            and is_explained
            and self._modules.on_import(file, use.place, [file.module])
        ):
            return Level.BRANCH
        return level

    def _at_most(self, file: SourceFile, use: Use, may_be_computed: bool) -> Level:
        if self._modules.is_always_handled(use.place):
            return Level.GUARDED
        is_vendored = _VENDORED.search(file.module) and not self._modules.on_start(file, use.place)
        is_doubtful = (
            is_vendored or self._is_picked_by_name(file) or (may_be_computed and file.module != use.module)
        )
        return Level.BRANCH if is_doubtful else Level.CERTAIN

    def _is_left_to_others(self, answer: Answer) -> bool:
        """Whether only `extend_path` in the project's own package could find the module, and nothing brings it."""
        top, program = answer.at.partition(".")[0], self._program
        is_hooked = answer.is_module and answer.reason == hooked_by(top)
        if not is_hooked or canonicalize_name(top) != program.wheel.file.name or top not in program.files:
            return False
        source = program.wheel.read(program.files[top].member)
        is_plain = b"extend_path" in source and b"meta_path" not in source
        return is_plain and not self._providers.may_provide(
            [*self._declared.values()], answer.at, self._target
        )

    def _is_submodule(self, file: SourceFile, use: Use, answer: Answer) -> bool:
        """Whether a name that its package could compute is a submodule, as one is that the package needs to start."""
        is_named_so = answer.not_in_source and answer.at.rpartition(".")[2].islower()
        return is_named_so and self._modules.on_import(file, use.place, [use.module])

    def _needs_its_init(self, use: Use) -> bool:
        """Whether it takes a name from a bare folder that is no namespace package, and that the lookup leaves open."""
        program, layout = self._program, self._program.layout
        if use.attributes in ((), ("__path__",)) or not layout.needs_init(use.module, use.attributes):
            return False
        has_stub = bool(layout.find(use.module).stub)
        if layout.declares_namespaces or ("." in use.module and not has_stub):
            return False
        is_package = (
            f"{use.module.replace('.', '/')}/__init__.py" in self._left_out
            or ("." not in use.module and canonicalize_name(use.module) == program.wheel.file.name)
            or (has_stub and not layout.compiled and not self._may_register_modules)
        )
        return is_package and not self._own.comes_from_dependency(str(use.need))

    @functools.cached_property
    def _may_register_modules(self) -> bool:
        return any(name.startswith("sys.modules") for name in self._program.defined)

    def _is_picked_by_name(self, file: SourceFile) -> bool:
        """Whether it is part of a backend that no import statement leads into, and that may be for another Python."""
        backends = [name for name in with_parents(file.module) if _BACKEND.fullmatch(name)]
        return bool(backends) and not self._program.library_importers(backends[0])

    def _is_for_this_target(self, file: SourceFile) -> bool:
        """Whether it is a part of the library, and not one that only other systems or Pythons import."""
        places = [place for _, place in self._program.library_importers(file.module)]
        is_barred = (
            any(self._conditions.holds(guard) is False for guard in place.guards) for place in places
        )
        return not self._program.is_auxiliary(file.module) and not (places and all(is_barred))
