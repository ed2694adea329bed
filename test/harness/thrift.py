"""Reads Thrift's compact protocol, for the parts of Parquet files that pyarrow does not show."""

from __future__ import annotations

from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)


def read_struct(data: bytes, offset: int) -> tuple[dict[int, Any], int]:
    """The struct at `offset`, as a dictionary by field ID, and the offset of its end."""
    reader = _Reader(data, offset)
    return reader.struct(), reader.offset


class _Reader:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data = data
        self.offset = offset

    def take(self, size: int) -> bytes:
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def varint(self) -> int:
        byte = self.take(1)[0]
        return byte if byte < 128 else (byte - 128) | (self.varint() << 7)

    def struct(self) -> dict[int, Any]:
        fields = {}
        field = 0
        while header := self.take(1)[0]:
            step, kind = divmod(header, 16)
            field = field + step if step else self.value(I16)
            fields[field] = kind == TRUE if kind in (TRUE, FALSE) else self.value(kind)
        return fields

    def value(self, kind: int) -> Any:
        if kind in (TRUE, FALSE):
            return self.take(1)[0] == TRUE
        if kind == BYTE:
            return self.take(1)[0]
        if kind in (I16, I32, I64):
            number = self.varint()
            return (number >> 1) ^ -(number & 1)
        if kind == BINARY:
            return self.take(self.varint())
        if kind == LIST:
            size, element = divmod(self.take(1)[0], 16)
            return [self.value(element) for _ in range(size if size < 15 else self.varint())]
        if kind == STRUCT:
            return self.struct()
        raise ValueError(f"unexpected Thrift type {kind}")
