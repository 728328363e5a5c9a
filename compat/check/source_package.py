"""Finds the package in a source tree that is named for its project."""

import itertools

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
