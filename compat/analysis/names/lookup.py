"""The part of the resolver that `stars` and `lazy` call back into, since one lookup leads to others."""

from typing import Protocol

from compat.analysis.names.execution import ImportSystem
from compat.analysis.names.release import Release
from compat.analysis.names.values import Namespace
from compat.analysis.names.verdicts import Verdict


class NameLookup(ImportSystem, Protocol):
    """Looks up names in the modules of one release. `Resolver` implements it."""

    release: Release

    def lookup(self, module: str, name: str, *, on_demand: bool = True) -> Verdict:
        """Tell whether the module has the name. Without `on_demand`, only its dictionary counts."""

    def declared(self, module: str, name: str) -> Verdict:
        """Tell whether the module's stub declares the name."""

    def runtime(self, module: str) -> Namespace:
        """Return the namespace that importing the module gives."""
