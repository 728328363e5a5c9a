"""A loaded matrix.yaml, with its profile applied."""

from dataclasses import dataclass
from pathlib import Path

from compat.config.model import Settings
from compat.index.settings import IndexSettings, discover


@dataclass(frozen=True, kw_only=True)
class Config:
    settings: Settings
    path: Path | None
    """None when the subject came from the command line alone."""
    folder: Path
    """What relative paths start from."""
    profile: str | None = None

    def index_settings(self) -> IndexSettings:
        index = self.settings.index
        return discover(
            self.folder,
            url=index.url,
            find_links=index.find_links,
            no_index=index.no_index,
            as_of=index.as_of,
            pytorch=index.pytorch,
        )
