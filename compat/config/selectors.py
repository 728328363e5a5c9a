"""Whether a cell has the values that an `exclude`, a known fault or an option asks for."""

from collections.abc import Mapping

from packaging.specifiers import SpecifierSet

from compat.config import values


def matches(
    selector: Mapping[str, str], axes: Mapping[str, str], packages: Mapping[str, str] | None = None
) -> bool:
    """Every entry has to hold, for the cell's axis value or else for its locked version."""
    return all(
        value_matches(axis, wanted, axes.get(axis)) or value_matches(axis, wanted, (packages or {}).get(axis))
        for axis, wanted in selector.items()
    )


def value_matches(axis: str, wanted: str, value: str | None) -> bool:
    """Equal, or a version within a wanted range, or a CUDA version where `cuda` is wanted."""
    if value is None:
        return axis == "extras" and wanted == values.NO_EXTRAS
    if values.label(wanted) == values.label(value):
        return True
    if axis in values.FIXED_AXES:
        return axis == "backend" and wanted == "cuda" and value.startswith("cu")
    if (
        not value[0].isdigit()
        or wanted in values.KEYWORDS
        or values.is_location(wanted)
        or values.is_location(value)
    ):
        return False
    return SpecifierSet(values.specifier(wanted)).contains(value, prereleases=True)
