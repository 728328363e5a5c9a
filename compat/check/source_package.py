"""Finds the packages in the subject's source."""

import itertools

from compat.index import sdists
from compat.index.client import Index
from compat.util.files import folders_of
from compat.wheels.subject import Subject

_PARENTS = ("", "src/", "lib/", "python/")
_NAMESPACE_CALLS = (b"declare_namespace", b"extend_path")


def init_file(subject: Subject) -> str | None:
    """Return the path of its `__init__.py` or its one module, unless that is empty or declares a namespace."""
    name = subject.name.replace("-", "_")
    for parent, rest in itertools.product(_PARENTS, ("/__init__.py", ".py")):
        content = subject.source and subject.source.read(path := f"{parent}{name}{rest}")
        if content and content.strip() and not any(call in content for call in _NAMESPACE_CALLS):
            return path
    return None


def files(index: Index, subject: Subject) -> list[str]:
    """List the files inside packages: those of the source tree, or else of the sdist that came with the wheels."""
    sdist = next((file for file in subject.files if not file.is_wheel), None)
    names = subject.source.names() if subject.source else sdists.file_names(index, sdist) if sdist else []
    packages = {name.removesuffix("/__init__.py") for name in names if name.endswith("/__init__.py")}
    return [name for name in names if not packages.isdisjoint(folders_of([name]))]
