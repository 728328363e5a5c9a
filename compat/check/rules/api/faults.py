"""Decides which faults of a dependency's releases are real, by comparing the releases with one another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.interfaces.demands import Demand, Sites
from compat.analysis.interfaces.descriptions import Description
from compat.analysis.interfaces.faults import Fault, faults_of, is_witness, questions_of
from compat.check.shared.lookups import ReleaseLookup


class _Judged(NamedTuple):
    description: Description
    faults: list[Fault] | None


def real_faults(
    found: Sequence[ReleaseLookup], *, suspects: bool = False
) -> dict[Version, dict[Demand, list[Fault]]]:
    """List each release's faults that are proved, or that other releases bear out.

    With `suspects`, also those that other releases could bear out, unless only a stub suggests them.
    """
    real: defaultdict[Version, dict[Demand, list[Fault]]] = defaultdict(dict)
    for demand, releases in _judged(found).items():
        proved = _proofs(releases)
        for release, own in releases.items():
            for fault in own.faults or ():
                is_suspect = suspects and not own.description.in_stub
                proofs = proved.get(fault._replace(is_proved=True))
                is_shown = fault.is_proved or (proofs and proofs[0] < release < proofs[-1])
                if is_shown or is_suspect or any(_witnesses(fault, release, releases)):
                    real[release].setdefault(demand, []).append(fault)
    return real


def _judged(found: Sequence[ReleaseLookup]) -> dict[Demand, dict[Version, _Judged]]:
    judged: defaultdict[Demand, dict[Version, _Judged]] = defaultdict(dict)
    demands: defaultdict[Version, dict[Demand, Sites]] = defaultdict(dict)
    for lookup in found:
        demands[lookup.release] |= lookup.needed.demands
    for release, answers in {lookup.release: lookup.descriptions for lookup in found}.items():
        for demand in demands[release]:
            if all(one in answers for one in questions_of(demand)):
                judged[demand][release] = _Judged(answers[demand.question], faults_of(demand, answers))
    return judged


def _proofs(releases: dict[Version, _Judged]) -> dict[Fault, list[Version]]:
    """List in order the releases in which each fault is proved. It holds between two of them as well."""
    found: defaultdict[Fault, list[Version]] = defaultdict(list)
    for release, own in releases.items():
        for fault in own.faults or ():
            if fault.is_proved:
                found[fault].append(release)
    return {fault: sorted(own) for fault, own in found.items()}


def _witnesses(fault: Fault, failing: Version, releases: dict[Version, _Judged]) -> Iterator[bool]:
    for release, other in releases.items():
        if other.faults is not None and other.description.state == "present":
            is_met = all((one.kind, one.argument) != (fault.kind, fault.argument) for one in other.faults)
            if fault.kind in ("abstract", "order"):
                is_met = fault not in other.faults
            yield is_met and is_witness(
                fault, releases[failing].description, other.description, is_earlier=release < failing
            )


def early_overrides(found: Sequence[ReleaseLookup]) -> dict[Version, frozenset[Demand]]:
    """List each release's overrides of a method that only a later release has. Their base never calls them."""
    first: dict[Demand, Version] = {}
    early: defaultdict[Version, set[Demand]] = defaultdict(set)
    for lookup in sorted(found, key=lambda one: one.release):
        for demand in lookup.needed.demands:
            described = (
                lookup.descriptions.get(demand.question) if demand.question.aspect == "hooks" else None
            )
            if described and described.is_defined:
                first.setdefault(demand, lookup.release)
            elif described and described.state == "present" and demand not in first:
                early[lookup.release].add(demand)
    return {release: frozenset(own & first.keys()) for release, own in early.items()}
