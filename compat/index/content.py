"""Reads one member of a wheel by position, fetching and inflating as little of it as possible."""

from compat.index.archive import BadWheel, Wheel
from compat.index.chunks import Chunks
from compat.index.tail import Tail, inflate_tail

LARGEST_PART = 128 * 2**20

_SMALL = 2**20  # stored bytes that are cheaper to stream than to skip
_KEPT = 32 * 2**20
_USUAL_RATIO = 8
_MARGIN = 2**18


class Content:
    """Random access to a wheel member's content, for one thread.

    Only a read that reaches the end is checked against the member's CRC.
    """

    def __init__(self, wheel: Wheel, name: str) -> None:
        self._wheel = wheel
        self._name = name
        self._member = wheel.members[name]
        self.size = self._member.size
        self._stream = wheel.stream(name)
        self._streamed = Chunks()
        self._tail: Tail | None = None
        self._tail_stored = 0

    def read(self, offset: int, length: int) -> bytes:
        """Read exactly those bytes. Raises EOFError when the member ends before them."""
        if offset < 0 or length < 0 or offset + length > self.size:
            raise EOFError
        if length > LARGEST_PART:
            what = f"a table of over {LARGEST_PART >> 20} MB in {self._name!r}"
            raise BadWheel(f"{self._wheel.file.filename} has {what}, too large to read.")
        if self._member.stored_size > _SMALL:
            if self._member.method == 0:
                return self._wheel.stored(self._name, offset, offset + length)
            ahead = offset - self._streamed.end
            if ahead > self.size - offset and (found := self._from_tail(offset, length)) is not None:
                return found
        return self._from_stream(offset, length)

    def _from_tail(self, offset: int, length: int) -> bytes | None:
        """Read by inflating only the end of the member, or return None.

        It starts further back each time, until the bytes are certain or streaming would be as cheap.
        """
        stored_size, back = self._member.stored_size, self.size - offset
        while (found := self._tail.read(offset, length) if self._tail else None) is None:
            covered = self._tail.content.end if self._tail else 0
            if 0 < covered < back:
                count = self._tail_stored * back // covered * 9 // 8 + _MARGIN
            else:
                count = max(back // _USUAL_RATIO + _MARGIN, self._tail_stored * 2)
            if count > min(stored_size // 2, _KEPT) or back > LARGEST_PART:
                return None
            self._tail, self._tail_stored = None, count
            stored = self._wheel.stored(self._name, stored_size - count, stored_size)
            self._tail = inflate_tail(stored, self.size, LARGEST_PART)
        return found

    def _from_stream(self, offset: int, length: int) -> bytes:
        if offset < self._streamed.start:
            self._stream, self._streamed = self._wheel.stream(self._name), Chunks()
        while self._streamed.end < offset + length:
            self._streamed.append(next(self._stream))
            self._streamed.forget_before(min(offset, self._streamed.end - _KEPT))
        if self._streamed.end == self.size:
            next(self._stream, None)  # checks the CRC
        return self._streamed.read(offset, length)
