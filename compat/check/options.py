"""What a check is asked to cover."""

from dataclasses import dataclass

from compat.evidence.findings import FAMILIES
from compat.model.targets import Platform, Python


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The families, targets and dependency releases to check."""

    families: tuple[str, ...] = FAMILIES
    pythons: tuple[Python, ...] = ()
    """Empty means every claimed one."""
    platforms: tuple[Platform, ...] = ()
    """Empty means every one that the subject ships."""
    deps: tuple[str, ...] = ()
    """Requirements. Empty means every release of every dependency."""
    extras: tuple[str, ...] = ()
    """Those whose dependencies are read in full, besides the matrix's. `all` stands for every one."""
    beyond: bool = False
    """Whether to read the releases that the subject does not admit, too."""

    @property
    def narrowed(self) -> bool:
        """Whether any Python, platform or dependency release is left out on request."""
        return bool(self.pythons or self.platforms or self.deps)
