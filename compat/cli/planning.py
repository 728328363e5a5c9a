"""The first step of every command that works on cells."""

from pathlib import Path

from compat.cli.output import Progress
from compat.config.config import Config
from compat.index.client import Index
from compat.plan.planner import Planner
from compat.wheels.workshop import Workshop


def planner_for(
    config: Config, progress: Progress, *, refresh: bool = False, dist: Path | None = None
) -> Planner:
    workshop = Workshop(Index(config.index_settings(), refresh=refresh), config, progress.say)
    return Planner(workshop, workshop.load(str(dist.absolute()) if dist else config.settings.subject))
