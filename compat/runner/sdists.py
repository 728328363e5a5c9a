"""Builds a wheel from each local sdist of the subject, which the gate compares with the wheels to be published."""

from pathlib import Path

from compat.evidence.results import Failure, SdistBuild
from compat.util.errors import BrokenError, Cancelled, CompatError, UsageError
from compat.util.redaction import redact
from compat.wheels.contents import read_contents
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject


def build_all(loader: PackageLoader, subject: Subject) -> tuple[SdistBuild, ...]:
    """Build each one. A failure is recorded and shown, and it is for the gate to refuse it."""
    return tuple(_build(loader, file.path) for file in subject.files if file.path and not file.is_wheel)


def _build(loader: PackageLoader, sdist: Path) -> SdistBuild:
    record = SdistBuild(filename=sdist.name, content=read_contents(sdist).content)
    try:
        (wheel,) = loader.wheels(loader.load(str(sdist)))
    except Cancelled:
        raise
    except CompatError as error:
        broken = isinstance(error, BrokenError | UsageError)
        failure = Failure(type=type(error).__name__, message=redact(str(error)), infrastructure=not broken)
        return record.model_copy(update={"failure": failure})
    assert wheel.path
    return record.model_copy(update={"python_files": dict(read_contents(wheel.path).python_files)})
