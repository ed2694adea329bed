"""A second reader of value indexes and column groups, which follows docs/format.md."""

from __future__ import annotations

import ctypes
import ctypes.util
import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow

from harness.carbon_index import (
    COLUMN_GROUPS,
    GROUP_DICTIONARY,
    GROUP_ROWS,
    VALUE_INDEXES,
    VALUE_TREE,
    CarbonIndex,
    Cursor,
    KeyValue,
    is_wide,
    require,
    take_key_value,
)

INVERTED, KEY = 1, 2
GAPS, RUNS, BITMAP = 0, 1, 2
UNCOMPRESSED, SNAPPY, ZSTD = 0, 1, 6


@dataclass
class Entry:
    """A key of a value index."""

    key: bytes
    cut: bool
    positions: list[int]
    size_bytes: int


class ValueIndex:
    """All of one column's index. `posting_codes` are the kinds of posting that it uses."""

    def __init__(self, index: CarbonIndex, number: int, description: Cursor) -> None:
        self.name, self.delta_type = description.column()
        self.kind, num_keys = description.u32(), description.u64()
        self._tree = index.sections[VALUE_TREE, number]
        self._first_rows = [0, *itertools.accumulate(index.blocklet_rows)]
        self.posting_codes: set[int] = set()
        offset, size = description.u64(), description.u64()
        self.levels = self._tree[offset] + 1
        self.entries = self._node(offset, size)
        require(len(self.entries) == num_keys, "the number of keys")

    def value(self, entry: Entry) -> KeyValue:
        """A key's value; for a cut one, the start of its values."""
        if entry.key == b"\2":
            return None
        if self.delta_type in ("string", "binary"):
            return entry.key[1:]
        return take_key_value(Cursor(entry.key[1:]), self.delta_type)

    def _node(self, offset: int, size: int) -> list[Entry]:
        node = Cursor(self._tree[offset : offset + size])
        level = node.take(1)[0]
        entries: list[Entry] = []
        key = b""
        while node:
            start = node.position
            head = node.take(1)[0]
            dropped, added = (n if n < 7 else node.varint() for n in (head & 7, head >> 3 & 7))
            key = key[: len(key) - dropped] + node.take(added)
            if level > 0:
                entries += self._child(node, key)
                continue
            positions, posting_bytes = self._rows(node, many=bool(head & 0x80))
            size_bytes = node.position - start + posting_bytes
            entries.append(Entry(key, bool(head & 0x40), positions, size_bytes))
        return entries

    def _child(self, node: Cursor, first_key: bytes) -> list[Entry]:
        entries = self._node(node.varint(), node.varint())
        totals = [
            len(entries),
            sum(len(e.positions) for e in entries),
            sum(e.size_bytes for e in entries),
        ]
        stated = [node.varint() for _ in totals]
        require(entries[0].key == first_key and totals == stated, "an inner node")
        return entries

    def _rows(self, node: Cursor, many: bool) -> tuple[list[int], int]:
        if not many:
            size = (self._first_rows[-1].bit_length() + 7) // 8
            return [int.from_bytes(node.take(size), "little")], 0
        count = node.varint()
        rows = Cursor(node.take(node.varint()))
        if count <= 128:
            return list(_runs(rows, GAPS)), 0
        start = end = rows.varint()
        positions = []
        while rows:
            row_group, expected, size = rows.varint(), rows.varint(), rows.varint()
            found = self._posting(self._tree[end : end + size])
            require(len(found) == expected, "a posting's count")
            positions += [self._first_rows[row_group] + row for row in found]
            end += size
        return positions, end - start

    def _posting(self, posting: bytes) -> list[int]:
        code, rest = posting[0], posting[1:]
        self.posting_codes.add(code)
        if code == BITMAP:
            return [row for row in range(8 * len(rest)) if rest[row // 8] >> row % 8 & 1]
        return list(_runs(Cursor(rest), code))


def _runs(cursor: Cursor, code: int) -> Iterator[int]:
    end = 0
    while cursor:
        start = end + cursor.varint()
        end = start + 1 + (cursor.varint() if code == RUNS else 0)
        yield from range(start, end)


def value_indexes(index: CarbonIndex) -> list[ValueIndex]:
    descriptions = Cursor(index.sections.get((VALUE_INDEXES, 0), b""))
    indexes: list[ValueIndex] = []
    while descriptions:
        indexes.append(ValueIndex(index, len(indexes), descriptions))
    return indexes


def column_groups(index: CarbonIndex) -> list[dict[str, list[KeyValue]]]:
    """Each group's values, by physical name, in the forms that CarbonIndex.decode_key() gives."""
    section = Cursor(index.sections.get((COLUMN_GROUPS, 0), b""))
    descriptions = []
    while section:
        descriptions.append(Cursor(section.sized()))
    groups = []
    for number, description in enumerate(descriptions):
        codec = description.u32()
        columns = [description.column() for _ in range(description.u32())]
        dictionary = index.sections.get((GROUP_DICTIONARY, number), b"")
        rows = []
        for row_group, num_rows in enumerate(index.blocklet_rows):
            contents = index.sections[GROUP_ROWS, row_group * len(descriptions) + number]
            num_blocks = -(-num_rows // description.u32())
            for start, end in itertools.pairwise(
                struct.unpack_from(f"<{num_blocks + 1}Q", contents)
            ):
                block = Cursor(_decompress(Cursor(contents[start:end]), codec, dictionary))
                while block:
                    rows.append(_row(Cursor(block.take(block.varint())), columns))
        groups.append({name: [row[i] for row in rows] for i, (name, _) in enumerate(columns)})
    return groups


def _row(row: Cursor, columns: list[tuple[str, str]]) -> list[KeyValue]:
    nulls = int.from_bytes(row.take((len(columns) + 7) // 8), "little")
    return [None if nulls >> i & 1 else _cell(row, kind) for i, (_, kind) in enumerate(columns)]


def _cell(row: Cursor, delta_type: str) -> KeyValue:
    if delta_type in ("string", "binary"):
        return row.take(row.varint())
    if delta_type in ("float", "double"):
        return float(struct.unpack("<d", row.take(8))[0])
    if is_wide(delta_type):
        return int.from_bytes(row.take(16), "little", signed=True)
    zigzag = row.varint()
    return zigzag >> 1 ^ -(zigzag & 1)


def _decompress(block: Cursor, codec: int, dictionary: bytes) -> bytes:
    size = block.varint()
    stored = block.data[block.position :]
    if codec == UNCOMPRESSED:
        return stored
    if codec == SNAPPY:
        return bytes(pyarrow.decompress(stored, size, "snappy", asbytes=True))
    require(codec == ZSTD, "a codec")
    out = ctypes.create_string_buffer(size)
    context = _zstd.ZSTD_createDCtx()
    written = _zstd.ZSTD_decompress_usingDict(
        context, out, size, stored, len(stored), dictionary, len(dictionary)
    )
    _zstd.ZSTD_freeDCtx(context)
    require(written == size, "a block")
    return out.raw


# pyarrow's zstd takes no dictionary.
_zstd = ctypes.CDLL(ctypes.util.find_library("zstd") or "libzstd.so.1")
_zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
_zstd.ZSTD_freeDCtx.argtypes = [ctypes.c_void_p]
_span = (ctypes.c_char_p, ctypes.c_size_t)
_zstd.ZSTD_decompress_usingDict.argtypes = (ctypes.c_void_p, *_span, *_span, *_span)
_zstd.ZSTD_decompress_usingDict.restype = ctypes.c_size_t
