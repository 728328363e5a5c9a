"""The types of value that the sections of matrix.yaml share."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from compat.model.axes import (
    axis_name,
    axis_value,
    included_file,
    is_location,
    normalize_requirement,
    parse_pin,
    parse_specifier,
    project_name,
)

T = TypeVar("T")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""", re.DOTALL)
_PATH_STEP = re.compile(r"\A\\[\w.]\Z")
_SHELL_SYNTAX = re.compile(r"&&|\|\||;(?!\S)|(?<!\S)(\||&(?!\S)|[12&]?>(?!=)|<(?!=))|\n+(?=[^\s-])")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _as_words(value: object) -> object:
    """Split a line as a POSIX shell does, but keep the backslashes of a Windows path such as `tools\\run.py`."""
    if not isinstance(value, str):
        return value
    return shlex.split(_QUOTED.sub(lambda part: _PATH_STEP.sub(r"\\\g<0>", part[0]), value))


def _as_command(value: object) -> object:
    """Split a line. What only a shell would run is refused, since it would become arguments unseen."""
    if isinstance(value, str) and (found := _SHELL_SYNTAX.search(_QUOTED.sub("q", value.strip()))):
        what = f"'{found[0].strip()}'" if found[0].strip() else "A second line"
        raise ValueError(
            f"{what} needs a shell, and commands run without one. Give each command its own entry under 'setup'"
            " or its own suite, or write [sh, -c, COMMAND]. If it is an argument, quote it."
        )
    return _as_words(value)


def join_extras(value: object) -> object:
    return "+".join(map(str, value)) if isinstance(value, list) else value


def _selector(value: object) -> object:
    """Normalise a selector to axis values by axis. A dependency may be written by itself or under `deps`."""
    if not isinstance(value, dict):
        return value
    nested = value.get("deps")
    flat = (
        {**{k: v for k, v in value.items() if k != "deps"}, **nested} if isinstance(nested, dict) else value
    )
    selector = {}
    for name, item in flat.items():
        axis = axis_name(name)
        if not isinstance(item := join_extras(item) if axis == "extras" else item, str):
            raise ValueError(f"'{name}' takes one value here. Write one entry for each.")
        selector[axis] = axis_value(axis, item)
    return selector


def _not_empty(selector: dict[str, str]) -> dict[str, str]:
    if not selector:
        raise ValueError(
            "An empty selector would match every cell. Name an axis, like {os: linux}, or remove it."
        )
    return selector


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text):
        raise ValueError(f"'{text}' cannot be a name. Use up to 64 letters, digits, dots and dashes.")
    return text


def _install_entry(text: str) -> str:
    """Normalise a requirement. A file of requirements or a path is read when the cells are planned."""
    text = text.strip()
    if included_file(text) or re.match(r"(-e|--editable)[\s=]+\S", text):
        return text
    if text.startswith("-"):
        raise ValueError(
            f"'{text}' cannot be installed. Write a requirement, a path, '-r FILE' or '-c FILE'."
        )
    if re.fullmatch(r"\S+\.(txt|in)", text):
        raise ValueError(f"'{text}' looks like a file of requirements. Write '-r {text}'.")
    return text if is_location(re.split(r"[\[;@]", text)[0].strip()) else normalize_requirement(text)


def _share(value: object) -> object:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]


Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]


CommandLine = Annotated[tuple[str, ...], BeforeValidator(_as_command)]


Text = Annotated[str, Field(min_length=1)]


Name = Annotated[str, AfterValidator(_name)]


Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]


Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]


Project = Annotated[str, AfterValidator(project_name)]


Requirements = Many[Annotated[str, AfterValidator(normalize_requirement)]]


Install = Many[Annotated[str, AfterValidator(_install_entry)]]


Specifier = Annotated[str, AfterValidator(parse_specifier)]


Pin = Annotated[str, AfterValidator(parse_pin)]


Selector = Annotated[dict[str, str], BeforeValidator(_selector)]


Selectors = Many[Annotated[Selector, AfterValidator(_not_empty)]]


Axis = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


def key(default: Any, description: str) -> Any:
    return Field(default, description=description)


def by_name(normalise: Callable[[str], str]) -> BeforeValidator:
    def rekey(value: object) -> object:
        if not isinstance(value, dict):
            return value
        rekeyed = {normalise(name): item for name, item in value.items()}
        if len(rekeyed) < len(value):
            raise ValueError("Two keys here are spellings of one name. Keep one of them.")
        return rekeyed

    return BeforeValidator(rekey)
