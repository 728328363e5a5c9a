"""Opens a wheel's modules when a question first needs them, so that all questions about it share the work."""

from collections.abc import Iterable

from compat.analysis.names.release import Release
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.targets import TargetFacts
from compat.index.archive import Wheel
from compat.model.targets import Target


class Reader:
    """One wheel, and its resolver for each target. It is not thread-safe."""

    def __init__(self, wheel: Wheel, likely: Iterable[str] = ()) -> None:
        """`likely` are members to fetch together at the start, because other releases needed them."""
        self.wheel = wheel
        self._likely = set(likely)
        self._resolvers: dict[TargetFacts, Resolver] = {}
        self._release: Release | None = None

    # In Python 3.11 a `cached_property` has one lock for all instances, so one wheel would download at a time.
    @property
    def release(self) -> Release:
        if self._release is None:
            self._release = Release(self.wheel)
            self._release.fetch(self._likely)
        return self._release

    def resolver(self, target: Target) -> Resolver:
        key = TargetFacts.of(target)
        if key not in self._resolvers:
            self._resolvers[key] = Resolver(self.release, target)
        return self._resolvers[key]

    @property
    def used(self) -> set[str]:
        """The members that were parsed or, if the cache had every answer, the likely ones."""
        return self.release.used if self._resolvers else self._likely

    def close(self) -> None:
        for resolver in self._resolvers.values():
            resolver.close()
