"""The way into the static check. Cheap to import: a result that is still valid needs none of the rules."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from compat.audit import memory, waivers
from compat.audit.inputs import Inputs
from compat.audit.options import Options
from compat.config.config import Config
from compat.evidence.findings import CheckResult
from compat.index.client import Index
from compat.index.files import File
from compat.targets import Target
from compat.wheels.subject import Subject


def audit(
    index: Index,
    subject: Subject,
    wheels: Sequence[File],
    *,
    config: Config | None,
    tested: Sequence[Target] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    options: Options | None = None,
) -> CheckResult:
    """Check the subject's wheels. `tested` are the targets of the matrix's cells, if there is a matrix."""
    inputs = Inputs.of(subject, wheels, config, tested, options or Options(), datetime.now(UTC).date())
    key = inputs.key(index)
    if (result := memory.recall(index, key)) is None:
        from compat.audit.examination import examine

        memory.keep(index, key, result := examine(index, inputs, progress))
    remarks = waivers.idle(config.settings.waive if config else (), result, inputs.today)
    if index.stale:
        remarks.append(
            "An index did not answer, so its pages came from the cache: newer releases were not seen."
        )
    return result.model_copy(update={"remarks": tuple(remarks)})
