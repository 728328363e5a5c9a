"""Runs the families on the subject's wheels, and puts their findings together."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence

from compat.check import coverage, ranges, source_sites
from compat.check.claims import Claims
from compat.check.context import CheckContext, ReleaseScope
from compat.check.families import FAMILY_TABLE, CheckFunction, RuleFamily
from compat.check.inputs import CheckInputs
from compat.check.tally import Tally
from compat.check.wheel_selection import select_wheels
from compat.evidence.findings import FAMILIES, CheckResult, Finding
from compat.index.archive import Wheel, open_wheel, read_metadata
from compat.index.client import Index
from compat.index.tasks import WheelTasks
from compat.judge import waivers
from compat.model.metadata import Metadata, parse_requirement
from compat.util.threads import thread_map

_SEVERITIES = ("error", "warning", "note")
_WORKERS = 8


def run_families(index: Index, inputs: CheckInputs, progress: Callable[[str], None]) -> CheckResult:
    """Run the chosen families on the subject's wheels, apply the waivers, and work out the true ranges.

    Raises when one of the subject's own wheels cannot be listed. Any other failed read is in the result.
    """
    progress(f"reading {inputs.subject}")
    with contextlib.closing(WheelTasks(index)) as tasks:
        return _run_families(index, inputs, tasks, Tally(progress))


def _run_families(index: Index, inputs: CheckInputs, tasks: WheelTasks, tally: Tally) -> CheckResult:
    subject, options = inputs.subject, inputs.options
    wheels = dict(
        thread_map(lambda file: _with_metadata(index, open_wheel(index, file)), inputs.wheels, _WORKERS)
    )
    claims = Claims(
        subject=subject,
        metadata=next(iter(wheels.values())),
        wheels={} if subject.source else {wheel.file: metadata for wheel, metadata in wheels.items()},
        tested=inputs.tested,
        in_profiles=inputs.in_profiles,
        backends=inputs.backends,
        supplied=inputs.supplied,
    )
    scope = ReleaseScope(
        deps=tuple(filter(None, map(parse_requirement, options.deps))), extras=inputs.extras, pre=inputs.pre
    )
    selected = select_wheels(claims, wheels, options)

    def new_context(scope: ReleaseScope) -> CheckContext:
        return CheckContext(
            index,
            claims,
            selected,
            options=options,
            scope=scope,
            imports=inputs.imports,
            tasks=tasks,
            tally=tally,
        )

    families = [family for name, family in FAMILY_TABLE.items() if name in options.families]
    by_release = [family for family in families if family.not_read]
    context = new_context(scope)
    if "contents" in options.families:  # which hashes their files
        with context.recording_failed_reads():
            thread_map(Wheel.download_if_small, [one.wheel for one in selected], _WORKERS)
    findings = waivers.apply(inputs.waivers, _run(context, families))
    beyond = None
    if options.beyond:
        outer = new_context(dataclasses.replace(scope, beyond=True))
        beyond = outer, waivers.apply(inputs.waivers, _run(outer, by_release))
        context.log.failed_reads |= outer.log.failed_reads
    true_ranges = tuple(ranges.true_ranges(context, findings, beyond)) if by_release else ()
    if not_read := next((family.not_read for family in by_release), None):
        findings += waivers.apply(inputs.waivers, list(ranges.unread(context, not_read)))
    findings += [
        _as_note(finding) for finding in (beyond[1] if beyond else ()) if finding.fails and finding.releases
    ]
    with context.recording_failed_reads():
        for sentence in coverage.gaps(context, beyond[0] if beyond else None, families):
            context.record_failed_read(sentence)
    if settings := source_sites.settings_of(subject.source):
        findings = [source_sites.added_to(finding, claims.metadata, settings) for finding in findings]
    return CheckResult(
        subject=f"{subject.name}=={subject.version}",
        wheels={wheel.file.filename: wheel.key if wheel.file.path else wheel.file.sha256 for wheel in wheels},
        families=options.families,
        narrowed=options.narrowed,
        findings=tuple(sorted(findings, key=_position)),
        ranges=true_ranges,
        names=context.log.names,
        unknowns=tuple(
            sorted(
                context.log.unknowns,
                key=lambda one: (one.dependency or "", one.symbol, one.reason, one.sites),
            )
        ),
        failed_reads=tuple(sorted(context.log.failed_reads)),
    )


def _with_metadata(index: Index, wheel: Wheel) -> tuple[Wheel, Metadata]:
    """Pair a wheel with its metadata.

    The wheel's files are listed even where the index has the metadata apart, since that shows a damaged
    wheel.
    """
    path = f"{wheel.dist_info}/METADATA"
    return wheel, Metadata(read_metadata(index, wheel.file), path)


def _run(context: CheckContext, families: Sequence[RuleFamily]) -> list[Finding]:
    """Run all checks at once, so that some download while others compute."""

    def run(check: CheckFunction) -> list[Finding]:
        found: list[Finding] = []
        with context.recording_failed_reads():
            found.extend(check(context))
        return found

    checks = [
        check for family in families if context.wheels or not family.reads_code for check in family.checks
    ]
    return [finding for found in context.tally.map("checks", run, checks, len(checks)) for finding in found]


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
