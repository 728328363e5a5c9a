"""A buffer of consecutive pieces of a long content, read by position without joining them."""

import bisect


class Chunks:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._starts: list[int] = []
        self.end = 0

    @property
    def start(self) -> int:
        return self._starts[0] if self._starts else self.end

    def append(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._starts.append(self.end)
        self.end += len(piece)

    def forget_before(self, offset: int) -> None:
        """Drop the pieces that end at or before the offset."""
        count = max(0, bisect.bisect_right(self._starts, offset) - 1)
        del self._pieces[:count], self._starts[:count]

    def read(self, offset: int, length: int) -> bytes:
        """Read from an offset at or after `start`. Returns fewer bytes if the pieces end early."""
        first = max(0, bisect.bisect_right(self._starts, offset) - 1)
        last = bisect.bisect_left(self._starts, offset + length)
        pairs = zip(self._starts[first:last], self._pieces[first:last], strict=True)
        return b"".join(piece[max(0, offset - at) : offset + length - at] for at, piece in pairs)
