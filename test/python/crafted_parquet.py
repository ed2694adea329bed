"""Builds Parquet files that no writer would. A Thrift struct is a dictionary by field ID."""

import struct
from dataclasses import dataclass

from harness.thrift import BINARY, I64, LIST, STRUCT

BOOLEAN, INT64, BYTE_ARRAY = 0, 2, 6
REQUIRED, OPTIONAL, REPEATED = range(3)
PLAIN, RLE, DELTAS, DELTA_LENGTHS, DELTA_PREFIXES, CODES = 0, 3, 5, 6, 7, 8
CODECS = {None: 0, "snappy": 1, "gzip": 2, "brotli": 4, "zstd": 6, "lz4_raw": 7}


@dataclass
class Encoded:
    """A Thrift value as it is to be stored."""

    kind: int
    data: bytes


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def zigzag(number):
    return varint(number * 2 if number >= 0 else -number * 2 - 1)


def thrift_list(kind, count, elements):
    return Encoded(LIST, bytes([0xF0 | kind]) + varint(count) + elements)


def encode(value):
    if isinstance(value, Encoded):
        return value
    if isinstance(value, int):
        return Encoded(I64, zigzag(value))
    if isinstance(value, bytes):
        return Encoded(BINARY, varint(len(value)) + value)
    if isinstance(value, list):
        items = [encode(item) for item in value]
        kind = items[0].kind if items else STRUCT
        return thrift_list(kind, len(items), b"".join(item.data for item in items))
    fields = [(number, encode(field)) for number, field in value.items()]
    data = b"".join(bytes([field.kind]) + zigzag(number) + field.data for number, field in fields)
    return Encoded(STRUCT, data + b"\0")


def run(count, value):
    """Of levels or codes of at most eight bits."""
    return varint(count * 2) + bytes([value])


def sized(data):
    """A PLAIN string, or the levels of a page."""
    return struct.pack("<I", len(data)) + data


def deltas(count, first, step):
    """An arithmetic sequence, as one block of no bits."""
    header = varint(1 << 27) + varint(1) + varint(count) + zigzag(first)
    return header + zigzag(step) + b"\0"


def data_page(count, body, encoding=PLAIN, size=None):
    """`size` is that of the body once it is decompressed."""
    header = {1: 0, 2: size or len(body), 3: len(body), 5: {1: count, 2: encoding, 3: RLE, 4: RLE}}
    return encode(header).data + body


def dictionary_page(count, body, size=None):
    return encode({1: 2, 2: size or len(body), 3: len(body), 7: {1: count, 2: PLAIN}}).data + body


def leaf(kind, repetition=REQUIRED, name="a"):
    return {1: kind, 3: repetition, 4: name.encode()}


def group(name, num_children):
    return {3: REQUIRED, 4: name.encode(), 5: num_children}


def chunk(kind, pages, num_values, codec=None, offset=4):
    sizes = {5: num_values, 6: len(pages), 7: len(pages), 9: offset}
    return {2: 0, 3: {1: kind, 2: [PLAIN], 3: [b"a"], 4: CODECS[codec], **sizes}}


def row_group(chunks, num_rows):
    return {1: chunks, 2: 0, 3: num_rows}


def footer(schema, row_groups):
    return {1: 1, 2: schema, 3: 0, 4: row_groups}


def trailer(size):
    return struct.pack("<I", size) + b"PAR1"


def file(body, metadata):
    data = encode(metadata).data
    return b"PAR1" + body + data + trailer(len(data))


def columns_file(leaves, num_rows, pages, codec=None, num_values=None):
    """One row group, in which all columns share the same pages."""
    chunks = [chunk(column[1], pages, num_values or num_rows, codec) for column in leaves]
    schema = [group("root", len(leaves)), *leaves]
    return file(pages, footer(schema, [row_group(chunks, num_rows)]))
