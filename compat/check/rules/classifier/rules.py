"""Runs the family's rules."""

from collections.abc import Sequence

from compat.check.context import CheckContext
from compat.check.rules.classifier import cuda, declared, resolvable, shipped, tested
from compat.check.rules.classifier.claims import Claims
from compat.evidence.findings import Finding
from compat.model.targets import Platform, Python


def check(
    audit: CheckContext, claims: Claims, pythons: Sequence[Python], platforms: Sequence[Platform]
) -> list[Finding]:
    """Where Pythons or platforms are asked for, what concerns only others is left out."""
    findings = [
        *declared.check(claims),
        *shipped.check(audit, claims),
        *cuda.check(claims),
        *tested.check(audit, claims),
        *resolvable.check(audit, claims, pythons, platforms),
    ]
    return [f for f in findings if _concerns(f.pythons, pythons) and _concerns(f.platforms, platforms)]


def _concerns(named: Sequence[str], asked: Sequence[object]) -> bool:
    return not named or not asked or not set(named).isdisjoint(map(str, asked))
