"""Checks that the wheel has the modules with which its scripts start. These are files that go on `PATH` as they are."""

import ast
import re
from collections.abc import Iterator

from compat.analysis.source.layout import with_parents
from compat.analysis.source.parsing import Unparsable, decode, parse
from compat.analysis.usage.reach import Level
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.shared.grouping import FindingTemplate, UseGrouper
from compat.check.shared.programs import has_the_targets_files, programs, target_groups
from compat.evidence.findings import Finding
from compat.index.archive import Wheel

_LARGEST = 256 * 1024  # a larger one is a compiled program
_SCRIPT = re.compile(r"[^/]+\.data/scripts/[^/]+")
_MISSING = FindingTemplate(
    registry.CONTENTS_MISSING_MODULE,
    Level.CERTAIN,
    "A script imports the package's own {names}, and the wheel has no such file.",
    "Include it in the build settings, or correct the import.",
)


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        if any(name.startswith("sys.modules.") for name in program.defined):
            continue  # it may register modules that have no file
        for alike in target_groups(context, program):
            imports = _imports(alike.selected.wheel) if has_the_targets_files(context, alike) else ()
            for module, site in imports:
                lacking = (one for one in with_parents(module) if not program.layout.find(one).exists)
                if program.contains(module) and (first := next(lacking, None)):
                    grouper.add(_MISSING, first, site, alike.targets)
    return (template.finding(group, among=context.targets) for template, group in grouper.groups())


def _imports(wheel: Wheel) -> Iterator[tuple[str, str]]:
    """Yield each module that a Python script imports at its top level, with the site."""
    small = (name for name in filter(_SCRIPT.fullmatch, wheel.names) if wheel.members[name].size < _LARGEST)
    for member, content in wheel.read_many(list(small)).items():
        for node in _statements(content):
            if isinstance(node, ast.Import):
                yield from ((alias.name, f"{member}:{node.lineno}") for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module, f"{member}:{node.lineno}"


def _statements(content: bytes) -> list[ast.stmt]:
    """List a script's statements. Installers rewrite the first line `#!python`, and so tell a Python script."""
    try:
        return parse(decode(content)).body if content.startswith(b"#!python") else []
    except Unparsable:
        return []
