"""Finds the packages in the subject's source."""

from collections.abc import Mapping

from compat.index import sdists
from compat.index.client import Index
from compat.util.files import folders_of
from compat.wheels.subject import Subject

_PARENTS = ("", "src/", "lib/", "python/")
_NAMESPACE_CALLS = (b"declare_namespace", b"extend_path")


def init_file(subject: Subject, sizes: Mapping[str, int]) -> str | None:
    """Find among `files` the `__init__.py` or the one module that is named for the project.

    One that is empty, or seen to declare a namespace, does not count.
    """
    for path in filter(sizes.get, _named_for(subject)):
        if not subject.source:
            return path
        content = subject.source.read(path) or b""
        if content.strip() and not any(call in content for call in _NAMESPACE_CALLS):
            return path
    return None


def files(index: Index, subject: Subject) -> dict[str, int]:
    """Give the size of each file inside a package: in the source tree, or else in the sdist beside the wheels."""
    sdist = next((file for file in subject.files if not file.is_wheel), None)
    sizes = subject.source.sizes() if subject.source else sdists.file_sizes(index, sdist) if sdist else {}
    packages = {name.removesuffix("/__init__.py") for name in sizes if name.endswith("/__init__.py")}
    named = _named_for(subject)
    return {
        name: size
        for name, size in sizes.items()
        if name in named or not packages.isdisjoint(folders_of([name]))
    }


def _named_for(subject: Subject) -> list[str]:
    name = subject.name.replace("-", "_")
    return [f"{parent}{name}{rest}" for parent in _PARENTS for rest in ("/__init__.py", ".py")]
