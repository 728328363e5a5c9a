"""The first step of every command that works on cells."""

from collections.abc import Mapping
from pathlib import Path

from compat.cli.output import Progress
from compat.config.config import Config
from compat.config.model import Suite
from compat.index.client import Index
from compat.plan.planner import Planner
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject


def planner_for(
    config: Config, progress: Progress, *, refresh: bool = False, dist: Path | None = None
) -> Planner:
    workshop = PackageLoader(Index(config.index_settings(), refresh=refresh), config, progress.say)
    return Planner(workshop, workshop.load(str(dist.absolute()) if dist else config.settings.subject))


def source_of_tests(planner: Planner, chosen: Mapping[str, Suite], tests_from: str | None) -> Subject:
    """With --dist, `subject:` suites still come from the subject that the matrix file names."""
    wanted = not tests_from and any((suite.pytest or "").startswith("subject:") for suite in chosen.values())
    return planner.workshop.load(planner.settings.subject) if wanted else planner.subject
