"""Checks that each package of the wheel has the modules and data that it has in the source."""

import posixpath
from collections.abc import Container, Iterator

from compat.analysis.wheel_members import is_for_development
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.rules.contents.source_files import source_files
from compat.evidence.findings import Finding
from compat.util.files import folders_of
from compat.util.wording import listed

_FIXES = {
    "modules": "Include their packages in the build settings.",
    "data": "Include it in the build settings, as package data.",
    "type information": "Include it in the build settings, as package data.",
}


def check(context: CheckContext) -> Iterator[Finding]:
    source = source_files(context)
    shipped = folders_of(source.installed)
    with_code = {
        posixpath.dirname(path) for path in (*source.installed, *source.left_out) if path.endswith(".py")
    }
    init = f"{context.subject.name.replace('-', '_')}/__init__.py"  # a matter for `contents/missing-package`
    for kind, fix in _FIXES.items():
        if paths := sorted(
            path for path in source.left_out.keys() - {init} if _kind(path, with_code) == kind
        ):
            names = listed(sorted({_outermost(path, shipped) for path in paths}), 4)
            yield registry.CONTENTS_LEFT_OUT.finding(
                severity="warning",
                message=f"The source has {kind} that the wheel lacks: {names}.",
                fix=f"{fix} Waive what is left out on purpose.",
                symbols=tuple(paths),
                sites=tuple(source.left_out[path] for path in paths),
            )


def _kind(path: str, with_code: Container[str]) -> str | None:
    """Markdown beside modules is about them, and in a folder of its own it is data, as prompts are."""
    is_document = path.endswith((".md", ".rst")) and posixpath.dirname(path) in with_code
    if is_document or is_for_development(path):
        return None
    if path.endswith((".pyi", "/py.typed")):
        return "type information"
    return "modules" if path.endswith(".py") else "data"


def _outermost(path: str, shipped: Container[str]) -> str:
    """Name a folder in place of its file, where the wheel has nothing of it."""
    while (folder := posixpath.dirname(path.rstrip("/"))) and folder not in shipped:
        path = f"{folder}/"
    return path
