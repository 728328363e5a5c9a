"""Chooses the targets to check, and which of the subject's wheels is read for each."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from compat.check.claims import Claims
from compat.check.context import WheelTargets
from compat.check.options import CheckOptions
from compat.index.archive import Wheel
from compat.model.claims import tagged_platforms
from compat.model.files import File
from compat.model.metadata import Metadata
from compat.model.targets import PLATFORMS, SYSTEM_NAMES, Platform, Python, Target


def select_wheels(
    claims: Claims, wheels: Mapping[Wheel, Metadata], options: CheckOptions
) -> list[WheelTargets]:
    """Choose the wheel that an installer would take, for each target that has one."""
    built = claims.subject.source is not None
    targets: defaultdict[Wheel, list[Target]] = defaultdict(list)
    for python in options.pythons or _pythons(claims):
        for platform in options.platforms or _platforms(claims, [wheel.file for wheel in wheels]):
            target = Target(python, platform)
            ranks = {
                w: target.rank(w.file.tags) for w in wheels if python.admitted_by(wheels[w].requires_python)
            }
            fitting = {wheel: rank for wheel, rank in ranks.items() if rank is not None}
            # Builds against several torches have the same tags, and each is checked.
            chosen = [wheel for wheel in fitting if fitting[wheel] == min(fitting.values())]
            if built and not chosen:
                chosen = list(ranks)[:1]
            for wheel in chosen:
                targets[wheel].append(target)
    return [
        WheelTargets(wheel=wheel, metadata=wheels[wheel], targets=tuple(own))
        for wheel, own in targets.items()
    ]


def _pythons(claims: Claims) -> list[Python]:
    """List the claimed and the tested Pythons.

    A floor alone would leave the newest releases of dependencies unread, so the running Python is added then.
    """
    found = {*claims.pythons, *(target.python for target in claims.tested or ())}
    if not claims.classified and not any(tag.abi.startswith("cp") for tag in claims.tags):
        found.add(Python(sys.version_info.minor))
    return sorted(found)


def _platforms(claims: Claims, files: Sequence[File]) -> list[Platform]:
    """List the platforms of the wheel tags or, where no tag names one, the usual machine of each claimed system."""
    if claims.wheels and not claims.is_pure:
        return list(PLATFORMS)
    usual = map(Platform.parse, claims.classified_systems or SYSTEM_NAMES)
    tagged = tagged_platforms(tag for file in files for tag in file.tags)
    return sorted({*usual, *tagged, *(target.platform for target in claims.tested or ())})
