"""Loads the stored evidence that `--base` names. `compat run` also takes a git ref there."""

from pathlib import Path

from compat.evidence import store
from compat.judge import views
from compat.judge.merge import Merged, merge
from compat.util.errors import UsageError


def stored(folder: Path, subject: str) -> Merged:
    """Read and merge the evidence in the folder, which has to be of the same package."""
    base = merge(store.read_all([folder]))
    if base.plan.subject.name != subject:
        raise UsageError(
            f"{folder} is evidence of {base.plan.subject}, not of {subject}. Give another --base."
        )
    return base


def kept(merged: Merged) -> Merged | None:
    """Read the merge base's evidence that `compat run --base REF` kept inside its own, if there is any."""
    folders = [base for one in merged.evidence if (base := store.merge_base_in(one.folder))]
    return views.pool_bases(list(map(store.read, folders))) if folders else None


def is_stored(text: str) -> bool:
    """Say whether `--base` names evidence, and not a git ref.

    A branch may share its name with a folder of the project, such as `docs`.
    """
    try:
        return bool(store.folders_in(Path(text)))
    except (UsageError, store.UnreadableEvidence, OSError):
        return False
