"""Runs the rules of the `classifier` family."""

from collections.abc import Sequence

from compat.check.context import CheckContext
from compat.check.rules.classifier import cuda, declared, resolvable, shipped, tested
from compat.evidence.findings import Finding


def check(context: CheckContext) -> list[Finding]:
    """Run the family's rules, and drop findings that concern only Pythons or platforms which were not asked for."""
    claims, pythons, platforms = context.claims, context.options.pythons, context.options.platforms
    findings = [
        *declared.check(claims),
        *shipped.check(context, claims),
        *cuda.check(claims),
        *tested.check(context, claims),
        *resolvable.check(context, claims, pythons, platforms),
    ]
    return [f for f in findings if _concerns(f.pythons, pythons) and _concerns(f.platforms, platforms)]


def _concerns(named: Sequence[str], asked: Sequence[object]) -> bool:
    return not named or not asked or not set(named).isdisjoint(map(str, asked))
