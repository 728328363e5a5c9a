"""The failure of an index that the rules for choosing among indexes treat apart."""

from compat.util.errors import IndexFailure

REFUSALS = (401, 403)


class Refused(IndexFailure):
    """An index answered 401 or 403. Some do so for a project that they do not have."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
