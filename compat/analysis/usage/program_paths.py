"""Completes the paths whose parts lie in several files of a program."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator

from compat.analysis.usage.path_values import ARGUMENT
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.records import Use, UseKind

_Site = tuple[SourceFile, Use]


def paths_of(program: Program, *kinds: UseKind) -> Iterator[_Site]:
    """Yield the uses of these kinds. A path that starts at an imported constant or module gets its location."""
    known = {f"{file.module}.{use.attributes[0]}": use.detail for file, use in program.uses("location")}
    for file, use in _with_arguments(program, program.uses(*kinds)):
        path, seen = use.detail, set()
        while path.startswith("<"):
            name, _, rest = path[1:].partition(">")
            if name in seen:
                break
            seen.add(name)
            origin = _origin(program, name)
            is_module = origin == name and program.layout.find(name).exists
            path = known.get(name, name.replace(".", "/") if is_module else f"<{origin}>") + rest
        yield file, use._replace(detail=posixpath.normpath(path))


def _origin(program: Program, dotted: str) -> str:
    """Follow a re-export."""
    exported = program.value_of(dotted)
    return exported.text if exported and exported.kind == "name" else dotted


def _with_arguments(program: Program, uses: Iterable[_Site]) -> Iterator[_Site]:
    """Replace each path that has a parameter in it by one for each call that passes a string."""
    calls = defaultdict(list)
    for file, call in program.uses("file-name", "read-name"):
        calls[_origin(program, call.module), call.attributes[0]].append((file, call))
    for home, use in uses:
        if ARGUMENT not in use.detail:
            yield home, use
            continue
        function, parameter = f"{home.module}.{use.attributes[0]}", use.attributes[1]
        for file, call in (*calls[function, parameter], *calls[function, str(use.steps)]):
            kind = "read" if (use.kind, call.kind) == ("path", "read-name") else use.kind
            place = call.place._replace(guards=(*call.place.guards, *use.place.guards))
            yield file, Use(kind, call.line, place, detail=use.detail.replace(ARGUMENT, call.detail))
