"""Inflates the end of a deflate stream without its beginning.

Linkers and patchelf put symbol tables at the end of libraries that are hundreds of megabytes long. Inflating
can start at any block, except that a block may copy from the 32 kB before it. So the tail is inflated twice,
after two made-up histories that differ in every byte: what comes out the same does not depend on the history.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from zlib_ng import zlib_ng

from compat.index.chunks import Chunks

_WINDOW = 2**15
_STEP = 2**16
_SEARCHED = 2**18  # compressors start a new block every few tens of kilobytes
_LONGEST_HEADER = 320

# The code lengths of a complete Huffman code, three bits each, have shares that add up to 128.
_SHARES = [sum(128 >> n for shift in (0, 3, 6, 9) if (n := bits >> shift & 7)) for bits in range(2**12)]


@dataclass(frozen=True, kw_only=True)
class Tail:
    """The inflated end of a stream, in which some of the first bytes may be uncertain."""

    start: int
    """The position in the whole content of its first byte."""
    content: Chunks
    uncertain: Chunks
    """The first part of the content as the other history gives it, up to where the two agree for good."""

    def read(self, offset: int, length: int) -> bytes | None:
        """Read those bytes of the whole content, or return None unless every one of them is certain."""
        if offset < self.start:
            return None
        found = self.content.read(offset - self.start, length)
        return found if found.startswith(self.uncertain.read(offset - self.start, length)) else None


def inflate_tail(stored: bytes, size: int, limit: int) -> Tail | None:
    """Inflate the last bytes of a stream whose whole content has `size` bytes.

    Returns None if that fails or gives over `limit` bytes.
    """
    for at, bit in _block_starts(stored[:_SEARCHED]):
        if _inflates(_aligned(stored[at : at + _LONGEST_HEADER], bit)):
            try:
                return _inflate_twice(_aligned(stored[at:], bit), size, min(size, limit))
            except zlib_ng.error:  # type: ignore[misc]  # it only looked like a block
                continue
    return None


def _block_starts(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the byte and bit of whatever looks like the header of a non-final block with its own Huffman codes."""
    for base in range(0, len(data), 2**12):
        number = int.from_bytes(data[base : base + 2**12 + 16], "little")
        for bit in range(8):
            shifted = (number >> bit).to_bytes(2**12 + 16, "little")
            for match in _HEADER.finditer(shifted, 0, 2**12 + 2):
                at = match.start()
                header = int.from_bytes(shifted[at : at + 10], "little")
                lengths = header >> 17 & (1 << 3 * (4 + (header >> 13 & 15))) - 1
                shares = (
                    _SHARES[lengths & 4095] + _SHARES[lengths >> 12 & 4095] + _SHARES[lengths >> 24 & 4095]
                )
                if shares + _SHARES[lengths >> 36 & 4095] + _SHARES[lengths >> 48] == 128:
                    yield base + at, bit


def _any_of(values: Iterator[int]) -> bytes:
    return b"[" + re.escape(bytes(values)) + b"]"


# Not last, type 2, at most 286 literal codes, 27 to 30 distance codes and 12 or more code lengths. Most blocks
# of a large file are like that, and to pass over the others only means to start a little later.
_HEADER = re.compile(
    _any_of(4 | codes << 3 for codes in range(30))
    + b"(?=%b%b)"
    % (_any_of(b for b in range(256) if 26 <= b & 31 < 30), _any_of(b for b in range(1, 256, 2)))
)


def _aligned(data: bytes, bit: int) -> bytes:
    """Replace the bits before `bit` with padding blocks, since zlib can only start on a whole byte."""
    padding, length = (0b010 | 0b000010011 << 3, 19) if bit % 2 else (0, 0)  # a block of one literal
    while length % 8 != bit:
        padding, length = padding | 0b010 << length, length + 10  # an empty block
    head = padding | data[0] >> bit << length
    return head.to_bytes(length // 8 + 1, "little") + data[1:]


def _inflates(data: bytes) -> bool:
    try:
        zlib_ng.decompressobj(-15, bytes(_WINDOW)).decompress(data)
    except zlib_ng.error:  # type: ignore[misc]
        return False
    return True


def _inflate_twice(data: bytes, size: int, limit: int) -> Tail | None:
    first, second = (zlib_ng.decompressobj(-15, bytes([value]) * _WINDOW) for value in (0, 255))
    content, uncertain, agreed = Chunks(), Chunks(), 0
    for at in range(0, len(data), _STEP):
        step = data[at : at + _STEP]
        content.append(piece := first.decompress(step, limit + 1 - content.end))
        if content.end > limit:
            return None
        if agreed < _WINDOW:
            uncertain.append(other := second.decompress(step))
            same = piece[-_WINDOW:] == other[-_WINDOW:]
            agreed = agreed + len(piece) if same else 0
    if not first.eof or first.unused_data:
        raise zlib_ng.error
    return Tail(start=size - content.end, content=content, uncertain=uncertain)
