"""Links each of the subject's wheels with each admitted release, and reports what is missing."""

from collections.abc import Iterator
from dataclasses import dataclass

from compat.check import registry
from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.abi import system
from compat.check.rules.abi.failures import LinkFailures
from compat.check.rules.abi.linked_dependencies import linked_dependencies, transitive_libraries
from compat.check.rules.abi.linking import Link, link
from compat.check.rules.abi.needs import SymbolNeed, needs_of
from compat.check.rules.abi.variants import build_for
from compat.evidence.findings import Finding
from compat.model.demangling import is_cpp
from compat.model.files import File
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.threads import thread_map


@dataclass(frozen=True, kw_only=True, eq=False)
class _LinkJob:
    """The binaries of one wheel on one target, and the dependencies to link them with."""

    selected: WheelTargets
    target: Target
    needs: list[SymbolNeed]
    providers: list[Dependency]


_Links = dict[File, list[Link]]


def check(context: CheckContext) -> Iterator[Finding]:
    """Look up the symbols and libraries that the subject's binaries need in each dependency release."""
    pairs = [
        (selected, target)
        for selected in context.wheels
        for target in selected.targets
        if target.rank(tag for tag in selected.wheel.file.tags if tag.platform != "any") is not None
        or _is_mislabelled(selected)
    ]
    threads = context.tasks.width // 2  # each may hold 100 MB of a library
    jobs = [job for job in thread_map(lambda pair: _prepare(context, *pair), pairs, threads) if job]
    work = [
        (job, d, file)
        for job in jobs
        for d in job.providers
        for file in context.candidates(d, job.target, whole=True)
    ]
    links: dict[tuple[_LinkJob, Dependency], _Links] = {(job, d): {} for job in jobs for d in job.providers}

    def read(item: tuple[_LinkJob, Dependency, File]) -> None:
        job, dependency, file = item
        with context.recording_failed_reads():
            links[job, dependency][file] = context.tasks.run(
                link, context.open(file), job.needs, job.target.platform
            )
            context.mark_checked(file)

    context.tally.map("links", read, work, threads)
    failures = LinkFailures(context, {file for own in links.values() for file in own})
    for job in jobs:
        by_provider = {dependency: links[job, dependency] for dependency in job.providers}
        for number, need in enumerate(job.needs):
            own = {d: dict(_served(failures, job, number, d, found)) for d, found in by_provider.items()}
            if any(own.values()) or not any(by_provider.values()):
                _BinaryCheck(context, failures, job, need, own).run()
    return failures.findings()


def _served(
    failures: LinkFailures, job: _LinkJob, number: int, dependency: Dependency, links: _Links
) -> Iterator[tuple[File, Link]]:
    """Yield the links of one binary with the releases that it is meant for."""
    site = job.needs[number].site
    for file, each in links.items():
        if (build := build_for(file, site, (need.site for need in job.needs))) is None:
            failures.without_build(site, job.target, dependency, file)
        elif build == site:
            yield file, each[number]


def _is_mislabelled(selected: WheelTargets) -> bool:
    """Whether a wheel is tagged for any platform. It may hold binaries all the same."""
    return any(tag.platform == "any" for tag in selected.wheel.file.tags)


def _prepare(context: CheckContext, selected: WheelTargets, target: Target) -> _LinkJob | None:
    with context.recording_failed_reads():
        if needs := context.tasks.run(needs_of, selected.wheel, target.platform):
            found = linked_dependencies(context, selected, target, needs)
            return _LinkJob(selected=selected, target=target, needs=needs, providers=found)
    return None


class _BinaryCheck:
    """Decides which dependency is at fault for each symbol and library that one binary misses on one target."""

    def __init__(
        self,
        context: CheckContext,
        failures: LinkFailures,
        job: _LinkJob,
        need: SymbolNeed,
        links: dict[Dependency, dict[File, Link]],
    ) -> None:
        self._context, self._failures = context, failures
        self._job, self._need, self._links = job, need, links
        self._split: set[File] = set()
        """The releases that leave a library to another package."""
        self._loose = {symbol for symbol, library in need.symbols.items() if library is None}
        self._held = {d: {name for one in links[d].values() for name in one.libraries} for d in links}
        self._seen = {
            d: {s for one in links[d].values() for s in self._loose - {*one.absent, *one.unclaimed}}
            for d in links
        }

    def run(self) -> None:
        explained: set[str] = set()
        settled: set[str] = set()
        for dependency, links in self._links.items():
            for file, one in links.items():
                explained |= {*one.libraries, *self._missing_libraries(dependency, file, one)}
            settled |= self._seen[dependency] | self._missing_symbols(dependency)
        self._record_unexplained(settled, [name for name in self._need.libraries if name not in explained])

    def _record_unexplained(self, settled: set[str], libraries: list[str]) -> None:
        """Record what no dependency answers for. It is unknown in each release of those that the binary links."""
        linked = [file for dependency, held in self._held.items() if held for file in self._links[dependency]]
        for library in libraries:
            if not self._context.scope.deps:
                self._failures.unprovided(library, self._need.site, self._job.target)
            elif not system.is_runtime(library):
                for file in linked:
                    self._failures.unknown(
                        library, self._need.site, file, "No dependency that was read holds it."
                    )
        for symbol, home in self._need.symbols.items():
            if home is None and symbol not in settled and symbol not in self._need.held_apart:
                for file in linked:
                    self._failures.unknown(
                        symbol, self._need.site, file, "No dependency that was read defines it."
                    )
            elif home is None or any(home in held for held in self._held.values()):
                self._failures.looked_up(symbol)

    def _missing_symbols(self, dependency: Dependency) -> set[str]:
        elsewhere = {symbol for other, seen in self._seen.items() if other != dependency for symbol in seen}
        missing: set[str] = set()
        for file, one in self._links[dependency].items():
            if file in self._split:
                continue
            doubtful = {symbol: self._belongs_to(dependency, symbol) for symbol in one.unclaimed}
            absent = {*one.absent, *(symbol for symbol, belongs in doubtful.items() if belongs)} - elsewhere
            unproved = {symbol for symbol in absent if self._may_be_held_apart(dependency, symbol)}
            unproved |= absent if absent and one.kindred and self._moved(file, set(one.kindred)) else set()
            absent -= unproved
            for symbol in absent:
                self._failures.missing(
                    registry.ABI_MISSING_SYMBOL, symbol, self._need.site, self._job.target, dependency, file
                )
            for symbol in (
                {*one.uncertain, *unproved, *self._seen[dependency].intersection(doubtful)}
                - absent
                - elsewhere
            ):
                reason = "It is not in the libraries that the binary links, and another may provide it."
                self._failures.unknown(symbol, self._need.site, file, reason)
            missing |= absent
        return missing

    def _may_be_held_apart(self, dependency: Dependency, symbol: str) -> bool:
        """Whether it may be meant to come from another binary of the subject, which has it."""
        is_expected = symbol in self._seen[dependency] and not self._need.may_share
        return symbol in self._need.held_apart and not is_expected

    def _moved(self, file: File, libraries: set[str]) -> set[str]:
        """Find the libraries that some other package holds, which is installed with this release."""
        context, target = self._context, self._job.target
        ours = [d for d in self._job.selected.metadata.dependencies(target).values() if not d.extras]
        installed = [*context.requirements_of(file, target), *ours]
        return libraries & transitive_libraries(context, installed, target, file.name)

    def _belongs_to(self, dependency: Dependency, symbol: str) -> bool:
        """Whether a symbol can only be meant to come from this dependency, although its name does not say so."""
        alone = bool(self._held[dependency]) and all(
            self._is_library_of(dependency, name) or system.is_known_not_to_define(name, symbol)
            for name in self._need.scope
        )
        seen = symbol in self._seen[dependency]
        return seen or alone if is_cpp(symbol) else seen and alone

    def _is_library_of(self, dependency: Dependency, library: str) -> bool:
        """Whether the dependency holds the library in some release, is named like it, or holds one named like it."""
        if system.is_runtime(library):
            return False
        renumbered = (name for one in self._links[dependency].values() for name in one.renumbered)
        family, families = (
            system.family(library),
            set(map(system.family, (*self._held[dependency], *renumbered))),
        )
        return family in families or dependency.name in (family, f"py{family}", f"lib{family}")

    def _missing_libraries(self, dependency: Dependency, file: File, one: Link) -> set[str]:
        lacking = {name for name in self._need.scope if self._is_library_of(dependency, name)}
        lacking -= {
            *one.libraries,
            *(name for d, held in self._held.items() if d != dependency for name in held),
        }
        if not lacking:
            return lacking
        context, target, site = self._context, self._job.target, self._need.site
        self._split.add(file)  # until shown otherwise
        with context.recording_failed_reads():
            moved = self._moved(file, lacking)
            for library in (lacking - moved).intersection(self._need.libraries):
                self._failures.missing(registry.ABI_MISSING_LIBRARY, library, site, target, dependency, file)
            for library in moved:
                self._failures.unknown(library, site, file, "Another package holds it, which was not read.")
            if not moved:
                self._split.remove(file)
        return lacking
