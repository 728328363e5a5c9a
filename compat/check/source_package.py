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


def files(index: Index, subject: Subject) -> dict[str, int]:
    """Give the size of each file inside a package: in the source tree, or else in the sdist beside the wheels."""
    sdist = next((file for file in subject.files if not file.is_wheel), None)
    sizes = subject.source.sizes() if subject.source else sdists.file_sizes(index, sdist) if sdist else {}
    packages = {name.removesuffix("/__init__.py") for name in sizes if name.endswith("/__init__.py")}
    return {name: size for name, size in sizes.items() if not packages.isdisjoint(folders_of([name]))}
