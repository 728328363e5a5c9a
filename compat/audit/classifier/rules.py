"""Runs the family's rules."""

from collections.abc import Sequence

from compat.audit.classifier import cuda, declared, resolvable, shipped, tested
from compat.audit.classifier.claims import Claims
from compat.audit.context import Audit
from compat.evidence.findings import Finding
from compat.targets import Platform, Python


def check(
    audit: Audit, claims: Claims, pythons: Sequence[Python], platforms: Sequence[Platform]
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
