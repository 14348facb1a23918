"""Protobuf's wire format, for passing weights around the parser and the serializer."""

from collections.abc import Iterator
from typing import BinaryIO

_VARINT, _LENGTH_DELIMITED = 0, 2
_WIDTHS = {1: 8, 5: 4}
"""By wire type."""
_LONGEST_HEADING = 20


def fields(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
    """Of each length-delimited field: its number, its start, its content's, and its end.

    They end early at damage, which is left for the parser to find.
    """
    while start < stop:
        file.seek(start)
        head = file.read(_LONGEST_HEADING)
        try:
            tag, at = _varint_at(head, 0)
            if tag & 7 in (_VARINT, _LENGTH_DELIMITED):
                number, at = _varint_at(head, at)
            else:
                at += _WIDTHS[tag & 7]
        except LookupError:
            return
        end = start + at
        if tag & 7 == _LENGTH_DELIMITED and (end := end + number) <= stop:
            yield tag >> 3, start, start + at, end
        start = end


def heading(field: int, length: int) -> bytes:
    """What comes before the content of a length-delimited field."""
    encoded = bytearray()
    for number in (field << 3 | _LENGTH_DELIMITED, length):
        rest = number
        while rest > 0x7F:
            encoded.append(rest & 0x7F | 0x80)
            rest >>= 7
        encoded.append(rest)
    return bytes(encoded)


def _varint_at(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1
