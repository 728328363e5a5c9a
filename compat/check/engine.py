"""Runs the families on the subject's wheels, and puts their findings together."""

import contextlib
import dataclasses
import gc
import importlib
from collections.abc import Callable, Iterator, Sequence

from compat.check import ranges
from compat.check.context import CheckContext, ReleaseScope
from compat.check.inputs import CheckInputs
from compat.check.rules.classifier import rules as classifier
from compat.check.rules.classifier.claims import Claims
from compat.check.wheel_selection import select_wheels
from compat.evidence.findings import FAMILIES, CheckResult, Finding
from compat.index.archive import Wheel, open_wheel, read_metadata
from compat.index.client import Index
from compat.judge import waivers
from compat.model.metadata import Metadata, parse_requirement
from compat.util.threads import thread_map
from compat.util.wording import listed

# Imported on demand, since some are slow to import.
_MODULES = {
    "import": ("imports",),
    "abi": ("abi.rules",),
    "python": ("python",),
    "contents": ("contents.imports", "contents.record", "contents.strays"),
}
_BY_RELEASE = ("import", "abi")
_SEVERITIES = ("error", "warning", "note")
_WORKERS = 8


@contextlib.contextmanager
def _rare_collections() -> Iterator[None]:
    """Listings and syntax trees are millions of small objects, which the collector would keep going over."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_rare_collections()
def examine(index: Index, inputs: CheckInputs, progress: Callable[[str], None]) -> CheckResult:
    """Raises when one of the subject's own wheels cannot be listed. Any other failed read is in the result."""
    subject, options = inputs.subject, inputs.options
    progress(f"reading {subject}")
    wheels = dict(
        thread_map(lambda file: _described(index, open_wheel(index, file)), inputs.wheels, _WORKERS)
    )
    claims = Claims(
        subject=subject,
        metadata=next(iter(wheels.values())),
        wheels={} if subject.source else {wheel.file: metadata for wheel, metadata in wheels.items()},
        tested=inputs.tested,
        backends=inputs.backends,
        supplied=inputs.supplied,
    )
    scope = ReleaseScope(
        deps=tuple(filter(None, map(parse_requirement, options.deps))), extras=inputs.extras, pre=inputs.pre
    )
    served = select_wheels(claims, wheels, options)

    def new_audit(scope: ReleaseScope) -> CheckContext:
        return CheckContext(index, subject, served, scope=scope, imports=inputs.imports, progress=progress)

    audit, findings = new_audit(scope), []
    if "classifier" in options.families:
        with audit.reading():
            findings += classifier.check(audit, claims, options.pythons, options.platforms)
    findings = waivers.apply(inputs.waivers, [*findings, *_run(audit, options.families)])
    by_release = [family for family in _BY_RELEASE if family in options.families]
    beyond = None
    if options.beyond:
        outer = new_audit(dataclasses.replace(scope, beyond=True))
        beyond = outer, waivers.apply(inputs.waivers, list(_run(outer, by_release)))
        audit.ledger.failed_reads |= outer.ledger.failed_reads
    true_ranges = tuple(ranges.true_ranges(audit, findings, beyond)) if by_release else ()
    findings += waivers.apply(inputs.waivers, list(ranges.unread(audit, by_release[0]))) if by_release else []
    findings += [
        _as_note(finding) for finding in (beyond[1] if beyond else ()) if finding.fails and finding.releases
    ]
    _note_unserved(audit, inputs)
    return CheckResult(
        subject=f"{subject.name}=={subject.version}",
        wheels={wheel.file.filename: wheel.key if wheel.file.path else wheel.file.sha256 for wheel in wheels},
        families=options.families,
        narrowed=options.narrowed,
        findings=tuple(sorted(findings, key=_position)),
        ranges=true_ranges,
        names=audit.ledger.names,
        unknowns=tuple(sorted(audit.ledger.unknowns, key=lambda one: (one.dependency or "", one.symbol))),
        failed_reads=tuple(sorted(audit.ledger.failed_reads)),
    )


def _described(index: Index, wheel: Wheel) -> tuple[Wheel, Metadata]:
    """The wheel is listed even where a sidecar would do, since that is what shows a damaged one."""
    path = f"{wheel.dist_info}/METADATA"
    return wheel, Metadata(read_metadata(index, wheel.file), path)


def _run(audit: CheckContext, families: Sequence[str]) -> Iterator[Finding]:
    for name in (name for family in families for name in _MODULES.get(family, ()) if audit.wheels):
        with audit.reading():
            yield from importlib.import_module(f"compat.check.rules.{name}").check(audit)


def _note_unserved(audit: CheckContext, inputs: CheckInputs) -> None:
    """What was asked for and has no wheel was not checked, which is no pass."""
    options, targets = inputs.options, audit.targets
    if not set(options.families) & set(_MODULES):
        return
    lacking = [f"Python {python}" for python in options.pythons if python not in audit.pythons]
    lacking += [
        str(platform) for platform in options.platforms if platform not in {t.platform for t in targets}
    ]
    if not targets and options.pythons and options.platforms:
        lacking = [f"Python {listed(options.pythons)} on {listed(options.platforms)}"]
    if lacking or not targets:
        which = listed(lacking) or "CPython on Linux, macOS or Windows"
        audit.failed(
            f"{inputs.subject} has no wheel that installs for {which}, so there was no code to check."
        )


def _as_note(finding: Finding) -> Finding:
    return finding.model_copy(
        update={"severity": "note", "message": f"Beyond the range: {finding.message}", "fix": ""}
    )


def _position(finding: Finding) -> tuple[object, ...]:
    family = FAMILIES.index(finding.rule.partition("/")[0])
    return (
        _SEVERITIES.index(finding.severity),
        family,
        finding.rule,
        finding.dependency or "",
        finding.message,
    )
