"""Records which wheel each sdist builds, for the gate to compare with the wheels to be published."""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path

from compat.cache import entries
from compat.config.config import Config
from compat.evidence.plans import Plan
from compat.evidence.results import Failure, SdistBuild
from compat.index.archive import read_metadata
from compat.index.client import Index
from compat.model.files import File
from compat.runner.builder import CellBuilder
from compat.util.errors import BrokenError, Cancelled, CompatError, UsageError
from compat.util.files import digest, sha256_of
from compat.util.redaction import redact
from compat.wheels import unaided
from compat.wheels.contents import read_contents
from compat.wheels.loader import PackageLoader


def build_all(
    loader: PackageLoader, config: Config, builder: CellBuilder, plan: Plan
) -> tuple[SdistBuild, ...]:
    """Build a wheel from each local sdist of the subject. For a source tree, a cell has done so already.

    A failure is recorded and shown, and it is for the gate to refuse it.
    """
    sdists = [file.path for file in builder.subject.files if file.path and not file.is_wheel]
    builds = [_build_as_a_user(loader, config, sdist) for sdist in sdists]
    cell = next((cell for cell in plan.cells if cell.status == "ready"), None)
    if cell and not builder.subject.files:
        with contextlib.suppress(CompatError):  # the cell has said so
            built = builder.subject_wheel(cell)
            if built.sdist:
                made = _described(loader.index, built.sdist.archive, built.wheel, built.sdist.replaced)
                builds.append(made.model_copy(update={"aids": unaided.aids(config, loader.index)}))
    return tuple(builds)


def _build_as_a_user(loader: PackageLoader, config: Config, sdist: Path) -> SdistBuild:
    """Build without the maintainer's settings, and with them only if that fails."""
    if not (aids := unaided.aids(config, loader.index)):
        return _build(loader, sdist)
    plain = _build(unaided.loader(config, loader.index), sdist)
    if not plain.failure:
        return plain
    return _build(loader, sdist).model_copy(update={"aids": aids, "unaided_failure": plain.failure})


def _build(loader: PackageLoader, sdist: Path) -> SdistBuild:
    try:
        (wheel,) = loader.wheels(loader.load(str(sdist)))
    except Cancelled:
        raise
    except CompatError as error:
        broken = isinstance(error, BrokenError | UsageError)
        failure = Failure(type=type(error).__name__, message=redact(str(error)), infrastructure=not broken)
        return SdistBuild(filename=sdist.name, content=read_contents(sdist).content, failure=failure)
    return _described(loader.index, sdist, wheel, {})


def _described(index: Index, sdist: Path, wheel: File, replaced: Mapping[str, bytes]) -> SdistBuild:
    assert wheel.path
    edits = {name: hashlib.sha256(content).hexdigest() for name, content in replaced.items()}
    key = digest(list(SdistBuild.model_fields), sdist.name, sha256_of(sdist), edits, wheel.sha256)
    if stored := entries.load_json("hashes", key):
        return SdistBuild.model_validate(stored)
    headers = read_metadata(index, wheel).replace("\r\n", "\n").partition("\n\n")[0]
    built = read_contents(wheel.path)
    record = SdistBuild(
        filename=sdist.name,
        content=read_contents(sdist, replaced).content,
        python_files=dict(built.python_files),
        data_files=tuple(built.data_files),
        data_hashes=dict(built.data_files),
        extension_modules=tuple(built.extension_modules),
        entry_points=built.entry_points,
        metadata=redact(headers),
    )
    entries.save_json("hashes", key, record.model_dump())
    return record
