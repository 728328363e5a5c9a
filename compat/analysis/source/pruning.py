"""Empties the top-level functions and classes that a scan has no use for, before the file is parsed.

Every name stays bound, and every line keeps its number. A file that cannot be split stays whole.
"""

import re
from collections.abc import Callable

from compat.analysis.source.outline import split
from compat.analysis.stdlib import table

_SHORT = 600
"""A function of up to this many characters may be a test that guards call."""
_IMPORT = re.compile(
    r"(?:^|[:;])[ \t]*(?:from[ \t]+(?P<module>[\w.]+)[ \t]*)?import\b[ \t]*(?P<names>\([^)]*|(?:.*\\\n)*[^\n#;]*)",
    re.M,
)
_PLAIN_IMPORT = re.compile(r"\nimport (\w+)")
_ASSIGNED = re.compile(r"^[ \t]*(\w+)[ \t]*(?::[^=\n]+)?=", re.M)
_COMPUTED_IMPORTS = ("import_module(", "__import__(")
_DOTTED = re.compile(r"[(, ](\w+)\.(\w+)")
_WORD = re.compile(r"\w+")


def keep_imports(text: str, matters: Callable[[str, str], bool]) -> str:
    """Keep the definitions that may import something, or that take a name which `matters` from a standard module."""
    modules = "|".join(filter(table.is_module, _PLAIN_IMPORT.findall(f"\n{text}")))
    taken = set(re.findall(rf"({modules})\.(\w+)", text)) if modules else set()
    pieces = [
        "import ",
        "import\t",
        *_COMPUTED_IMPORTS,
        *(".".join(pair) for pair in taken if matters(*pair)),
    ]
    return _pruned(text, split(text), lambda part: _has(part[0], *pieces))


def keep_foreign(text: str, top: str, matters: Callable[[str, str], bool]) -> str:
    """Keep the definitions that lead to a name from outside the package `top` and the standard library.

    They may do so through the file's other definitions and variables. Those that can run on import stay too, and so
    do classes with a base that `matters` from a standard module.
    """
    parts, words = split(text), _foreign_names(text, top)
    if "*" in words:
        return text
    uses = {part: set(_WORD.findall(part[0])) for part in parts if words or not part["name"]}
    on_import = set[str]().union(*(own for part, own in uses.items() if not part["name"]))
    leading: set[re.Match[str]] = set()
    while new := [part for part, own in uses.items() if part not in leading and not words.isdisjoint(own)]:
        leading.update(new)
        words.update(*([part["name"]] if part["name"] else _ASSIGNED.findall(part[0]) for part in new))

    def is_kept(part: re.Match[str]) -> bool:
        if part["kind"] == "class":
            bases = _DOTTED.findall(part[0].partition("):")[0][:_SHORT])
            may_run = any(table.is_module(module) and matters(module, name) for module, name in bases)
        else:
            may_run = part["name"] in on_import or len(part[0]) <= _SHORT
        return part in leading or may_run or _has(part[0], "sys.modules", "sys.path", *_COMPUTED_IMPORTS)

    return _pruned(text, parts, is_kept)


def _has(text: str, *pieces: str) -> bool:
    return any(map(text.__contains__, pieces))


def _foreign_names(text: str, top: str) -> set[str]:
    found: set[str] = set()
    for match in _IMPORT.finditer(text):
        for alias in re.sub(r"#.*", "", match["names"]).split(","):
            if words := re.findall(r"\w+|\*", alias):
                root = match["module"].partition(".")[0] if match["module"] else words[0]
                if root and root != top and not table.is_module(root):
                    found.add(words[-1] if "as" in words else words[0])
    return found


def _pruned(text: str, parts: list[re.Match[str]], is_kept: Callable[[re.Match[str]], bool]) -> str:
    return "".join(part[0] if not part["name"] or is_kept(part) else _emptied(part) for part in parts) or text


def _emptied(part: re.Match[str]) -> str:
    has_bases = part["kind"] == "class" and part.string.startswith("(", part.end("name"))
    header = f"{part['kind']} {part['name']}({'object' if has_bases else ''}): 0"
    before = part["decorators"].count("\n")
    return "\n" * before + header + "\n" * (part[0].count("\n") - before)
