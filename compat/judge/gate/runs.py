"""Claims about the runs: the evidence is whole and recent, every cell passed, and so did the static check."""

from collections.abc import Iterator
from datetime import timedelta

from compat.evidence.findings import FAMILIES, CheckResult, Finding
from compat.evidence.results import Run
from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import GateInputs
from compat.judge.waivers import covers
from compat.util.wording import first_few


def evidence(case: GateInputs) -> Iterator[Claim]:
    claim = Claim(id="evidence", claim="The evidence is whole")
    counted = [one for merged in case.merged for one in merged.evidence]
    problems = [problem for merged in case.merged for problem in merged.problems]
    for one in counted:
        problems += one.run.problems
        if one.run.finished is None and not one.run.shard:
            problems.append(f"The run in {one.folder} was cancelled before it finished.")
    if case.unreadable:
        yield claim.being("unknown", " ".join([*case.unreadable, *problems]))
    elif problems:
        fix = "Run each such job again, and give the gate the evidence of every job of one plan."
        yield claim.being("unproven", " ".join(dict.fromkeys(problems)), fix=fix)
    else:
        yield claim.being("proven", f"Read from {first_few(one.folder for one in counted)}.")


def cells(case: GateInputs) -> Iterator[Claim]:
    for one in case.planned:
        claim = Claim(id=f"cell:{one.name}", claim="The cell passed")
        status, reason = case.standing(one)
        yield claim.being(status, reason, command=None if status == "proven" else case.command(claim, one))
        stages = one.result.stages if one.result else ()
        if known := [failure.known for stage in stages for failure in stage.failures if failure.known]:
            claim = Claim(id=f"known:{one.name}", claim="The cell has no known fault")
            yield claim.being(
                "refuted", first_few(known), fix="Fix it, or waive this claim under policy.waive."
            )


def check(case: GateInputs) -> Iterator[Claim]:
    claim = Claim(id="check", claim="The static check found no error in these wheels")
    by_wheel = _checks(case)
    checks = [run.check for run in {id(run): run for run in by_wheel.values()}.values() if run.check]
    errors = dict.fromkeys(f for one in checks for f in one.findings if f.severity == "error")
    if left := [(finding, why) for finding in errors if (why := _not_waived(case, finding)) is not None]:
        reason = " ".join(f"{finding.rule}: {finding.message}{why}" for finding, why in left[:3])
        more = f" There are {len(left) - 3} more." * (len(left) > 3)
        yield claim.being(
            "refuted", reason + more, fix="Fix each, or waive it under `waive` with an expiry date."
        )
    elif unchecked := [wheel.filename for wheel in case.dist.wheels if wheel.sha256 not in by_wheel]:
        unread = [r for m in case.merged for run in m.runs if run.check for r in run.check.failed_reads]
        reason = " ".join([f"No whole check ran on {first_few(unchecked)}.", *unread[:1]])
        yield claim.being("unproven", reason, command=case.command(claim))
    else:
        waived = f" Waived: {first_few(finding.rule for finding in errors)}." * bool(errors)
        yield claim.being("proven", f"All rules ran on every wheel.{waived}")


def _checks(case: GateInputs) -> dict[str | None, Run]:
    """The newest run with a whole check, by the hash of each of these wheels."""
    runs = sorted((run for merged in case.merged for run in merged.runs), key=lambda run: run.started)
    return {
        sha256: run
        for run in runs
        if run.check and _is_whole(run.check)
        for sha256 in run.check.wheels.values()
        if sha256 in case.hashes
    }


def _is_whole(result: CheckResult) -> bool:
    return set(result.families) >= set(FAMILIES) and not result.narrowed and not result.failed_reads


def _not_waived(case: GateInputs, finding: Finding) -> str | None:
    """By the waivers of today, whatever they were when the check ran."""
    dates = [waiver.expires for waiver in case.settings.waive if covers(waiver, waiver.rule, finding)]
    if any(expires and expires >= case.now.date() for expires in dates):
        return None
    if expired := max(filter(None, dates), default=None):
        return f" Its waiver expired on {expired}."
    return " Its waiver has no expiry date." if dates else ""


def age(case: GateInputs, limit: timedelta) -> Iterator[Claim]:
    claim = Claim(id="age", claim=f"No evidence is older than {limit.total_seconds() / 3600:.0f} hours")
    times = [(time, one.name) for one in case.planned for time in one.times]
    times += [(run.started, "the static check") for run in _checks(case).values()]
    if not times:
        yield claim.being("unproven", "Nothing ran.", command=case.command(claim))
    elif old := [name for time, name in sorted(times) if case.now - time > limit]:
        reason = f"Too old: {first_few(old)}. The oldest is from {min(times)[0]:%Y-%m-%d %H:%M} UTC."
        yield claim.being("unproven", reason, command=case.command(claim, None, "--rerun"))
    else:
        yield claim.being("proven", f"The oldest is from {min(times)[0]:%Y-%m-%d %H:%M} UTC.")
