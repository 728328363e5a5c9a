"""Runs the static check, or reuses its result. A result that is still valid imports none of the rules."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from compat.check import result_cache
from compat.check.inputs import CheckInputs
from compat.check.options import CheckOptions
from compat.config.config import Config
from compat.evidence.findings import CheckResult
from compat.index.client import Index
from compat.judge import waivers
from compat.model.files import File
from compat.model.targets import Target
from compat.wheels.subject import Subject


def run_check(
    index: Index,
    subject: Subject,
    wheels: Sequence[File],
    *,
    config: Config | None,
    tested: Sequence[Target] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    options: CheckOptions | None = None,
) -> CheckResult:
    """Check the subject's wheels. `tested` are the targets of the matrix's cells, if there is a matrix."""
    inputs = CheckInputs.of(
        subject, wheels, config, tested, options or CheckOptions(), datetime.now(UTC).date()
    )
    key = inputs.key(index)
    if (result := result_cache.load(index, key)) is None:
        from compat.check.engine import run_families

        result_cache.save(index, key, result := run_families(index, inputs, progress))
    remarks = waivers.unused_or_expired(config.settings.waive if config else (), result, inputs.today)
    if index.stale:
        remarks.append(
            "An index did not answer, so its pages came from the cache: newer releases were not seen."
        )
    return result.model_copy(update={"remarks": tuple(remarks)})
