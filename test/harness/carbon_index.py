"""A second reader of the Carbon index, written from docs/format.md alone."""

from __future__ import annotations

import ctypes
import ctypes.util
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet

SORT_COLUMNS, BLOCKLET_KEYS, PAGE_KEYS, CHECKSUMS = 1, 2, 3, 4
VALUE_INDEXES, VALUE_TREE, COLUMN_GROUPS, GROUP_DICTIONARY, GROUP_ROWS = 5, 6, 7, 8, 9
FRAME_CONTENT_BYTES = 1024

KeyValue = int | float | bytes | None
Key = tuple[KeyValue, ...]


@dataclass
class KeyRange:
    first_row: int
    start: Key
    end: Key


class Cursor:
    """Takes the format's types from the front of some bytes. True while any are left."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def take(self, size: int) -> bytes:
        self.position += size
        require(self.position <= len(self.data), "a length")
        return self.data[self.position - size : self.position]

    def u32(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def u64(self) -> int:
        return int.from_bytes(self.take(8), "little")

    def varint(self) -> int:
        value = shift = 0
        while (byte := self.take(1)[0]) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def column(self) -> tuple[str, str]:
        """A physical name and a Delta type."""
        return self.sized().decode(), self.sized().decode()

    def sized(self) -> bytes:
        return self.take(self.u32())


class CarbonIndex:
    """The index of one data file. Raises ValueError if any part of it is not as specified."""

    def __init__(self, path: Path) -> None:
        self.file = path.read_bytes()
        metadata = pyarrow.parquet.read_metadata(path)
        self.blocklet_rows = [
            metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)
        ]
        pointer = metadata.metadata[b"carbonlake.index"]
        self.offset, size = map(int, pointer.split(b","))
        footer_offset = len(self.file) - 8 - Cursor(self.file[-8:]).u32()
        require(self.offset + size <= footer_offset, "the location")
        index = self.file[self.offset : self.offset + size]

        header = Cursor(index)
        require(header.take(8) == b"CARBONIX" and header.u32() == 1, "the magic or version")
        crc, footer_hash, count = header.u32(), header.u64(), header.u64()
        require(crc == zlib.crc32(index[16 : 32 + 32 * count]), "the header's CRC")
        require(footer_hash == _xxh3(self.file[footer_offset:-8]), "the footer's hash")

        self.sections: dict[tuple[int, int], bytes] = {}
        self.extents: dict[tuple[int, int], range] = {}  # In the file.
        for kind, number, start, length, crc, flags in struct.iter_unpack(
            "<IIQQII", header.take(32 * count)
        ):
            stored = self.file[start : start + length]
            require(crc == (0 if flags & 1 else zlib.crc32(stored)), "a section's CRC")
            self.sections[kind, number] = _unframe(stored) if flags & 1 else stored
            self.extents[kind, number] = range(start, start + length)
        require(list(self.sections) == sorted(self.sections), "the directory's order")

        self.sort_columns: list[tuple[str, str]] = []
        columns = Cursor(self.sections.get((SORT_COLUMNS, 0), bytes(4)))
        self.sorted_across_blocklets = bool(columns.u32() & 1)
        while columns:
            self.sort_columns.append(columns.column())

    def key_ranges(self, kind: int, number: int = 0) -> list[KeyRange]:
        """The ranges of a BLOCKLET_KEYS or PAGE_KEYS section."""
        section = Cursor(self.sections[kind, number])
        ranges = []
        while section:
            first_row, start, end = section.u32(), section.sized(), section.sized()
            ranges.append(KeyRange(first_row, self.decode_key(start), self.decode_key(end)))
        return ranges

    def checksums(self, leaf: int) -> list[list[int]]:
        """A column's CRCs, for each row group."""
        section = Cursor(self.sections[CHECKSUMS, leaf])
        chunks = []
        while section:
            chunks.append([crc for (crc,) in struct.iter_unpack("<I", section.sized())])
        return chunks

    def decode_key(self, key: bytes) -> Key:
        """Strings come back as bytes, and dates, timestamps and decimals as integers."""
        cursor = Cursor(key)
        values: list[KeyValue] = []
        while cursor:
            mark = cursor.take(1)
            require(mark in (b"\1", b"\2"), "a key")
            delta_type = self.sort_columns[len(values)][1]
            values.append(take_key_value(cursor, delta_type) if mark == b"\1" else None)
        return tuple(values)


def frame(contents: bytes) -> bytes:
    """The stored form of a framed section."""
    parts = [
        contents[i : i + FRAME_CONTENT_BYTES] for i in range(0, len(contents), FRAME_CONTENT_BYTES)
    ]
    return b"".join(part + struct.pack("<I", zlib.crc32(part, i)) for i, part in enumerate(parts))


def _unframe(stored: bytes) -> bytes:
    step = FRAME_CONTENT_BYTES + 4
    contents = b"".join(stored[i : i + step][:-4] for i in range(0, len(stored), step))
    require(frame(contents) == stored, "a frame's CRC")
    return contents


def is_wide(delta_type: str) -> bool:
    """Whether the type's numbers take 16 bytes."""
    return delta_type.startswith("decimal(") and int(delta_type[8:].split(",")[0]) > 18


def take_key_value(cursor: Cursor, delta_type: str) -> KeyValue:
    if delta_type in ("string", "binary"):
        text = b""
        while (byte := cursor.take(1)) != b"\0" or cursor.take(1) == b"\xff":
            text += byte
        return text
    size = 16 if is_wide(delta_type) else 8
    top_bit = 1 << (8 * size - 1)
    bits = int.from_bytes(cursor.take(size), "big")
    if delta_type not in ("float", "double"):
        return bits - top_bit
    bits ^= top_bit if bits & top_bit else 2 * top_bit - 1
    return float(struct.unpack(">d", bits.to_bytes(8, "big"))[0])


def _xxh3(data: bytes) -> int:
    function = ctypes.CDLL(ctypes.util.find_library("xxhash") or "libxxhash.so.0").XXH3_64bits
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    function.restype = ctypes.c_uint64
    return int(function(data, len(data)))


def require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is wrong in the Carbon index")
