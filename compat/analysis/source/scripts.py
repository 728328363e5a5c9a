"""Finds the commands of a wheel: its entry points, and the scripts that an installer puts on `PATH` as they are."""

import re

from compat.index.archive import Wheel
from compat.model.entry_points import EntryPoint, parse_entry_points

_LARGEST = 256 * 1024  # a larger one is a compiled program
_MEMBER = re.compile(r"[^/]+\.data/scripts/([^/]+)")
_SHEBANG = re.compile(rb"#!(?:python|\s*/usr/bin/env +(?:-S +)?python3?\s)")
_PREFIX = "script-"


def entry_points_of(wheel: Wheel) -> list[EntryPoint]:
    member = f"{wheel.dist_info}/entry_points.txt"
    return list(parse_entry_points(wheel.read(member) if member in wheel.names else b""))


def python_scripts(wheel: Wheel) -> dict[str, str]:
    """Map a name that no module can have to each script's member."""
    small = [name for name in filter(_MEMBER.fullmatch, wheel.names) if wheel.members[name].size < _LARGEST]
    return {
        _PREFIX + member.rpartition("/")[2].replace(".", "-"): member
        for member, content in wheel.read_many(small).items()
        if _SHEBANG.match(content)
    }


def is_script(member: str) -> bool:
    return bool(_MEMBER.fullmatch(member))


def modules_beside_scripts(wheel: Wheel) -> set[str]:
    """List the modules among the scripts, which a script can import since its own folder is on the path."""
    names = (found[1] for found in map(_MEMBER.fullmatch, wheel.names) if found)
    return {name.removesuffix(".py") for name in names if name.endswith(".py")}
