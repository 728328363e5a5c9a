"""The base class and format version of all stored records."""

from pydantic import BaseModel, ConfigDict

FORMAT = 1
"""The version of every stored record and JSON document."""


class Record(BaseModel):
    """A frozen, stored record. A field added later has a default, so that older records still open."""

    model_config = ConfigDict(frozen=True, defer_build=True)
