"""Faults of real writers, reproduced by editing files that pyarrow wrote."""

import datetime as dt
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def path(folder):
    return folder / "t.parquet"


def attach(db, path):
    db.execute("SELECT carbonlake.attach('t', %s)", [str(path)])


def edit_footer(path, old, new):
    data = path.read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    assert old in data[start:-8]
    footer = data[start:-8].replace(old, new)
    path.write_bytes(data[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")


def set_writer(path, name):
    def prefixed(text):
        return bytes([len(text)]) + text.encode()

    edit_footer(path, prefixed(pq.read_metadata(path).created_by), prefixed(name))


def statistics(path):
    return pq.read_metadata(path).row_group(0).column(0).statistics


@pytest.mark.parametrize(
    "writer", ["parquet-cpp version 1.5.1-SNAPSHOT", "parquet-cpp-arrow version 5.0.0"]
)
def test_old_arrow_counts_no_nulls_in_categories(db, path, writer):
    pq.write_table(pa.table({"a": ["x", None, "y", None, None]}), path)
    edit_footer(path, b"\x36\x06", b"\x36\x00")  # Field 3 of the statistics, from 3 to 0.
    set_writer(path, writer)
    assert statistics(path).null_count == 0
    attach(db, path)
    assert db.column("SELECT a FROM t") == ["x", None, "y", None, None]
    assert db.value("SELECT count(*) FROM t WHERE a IS NULL") == 3
    assert db.value("SELECT count(a) FROM t") == 2


def test_null_counts_of_later_arrow_skip_data(db, path):
    pq.write_table(pa.table({"a": ["x", "y"]}), path, use_dictionary=False)
    set_writer(path, "parquet-cpp-arrow version 10.0.1")
    attach(db, path)
    assert db.lake_node("SELECT a FROM t WHERE a IS NULL")["Pages Read"] == 0


def test_parquet_net_shifts_the_bounds_of_timestamps(db, path):
    noon = dt.datetime(2021, 1, 1, 12)
    pq.write_table(pa.table({"a": pa.array([noon], pa.timestamp("ms"))}), path)
    millis = statistics(path).min_raw
    edit_footer(path, struct.pack("<q", millis), struct.pack("<q", millis - 8 * 3_600_000))
    set_writer(path, "Parquet.Net version 4.25.0")
    attach(db, path)
    assert db.column(f"SELECT a FROM t WHERE a = '{noon}'") == [noon]
    assert db.column(f"SELECT a FROM t WHERE a < '{noon}'") == []


@pytest.mark.parametrize(
    "size", [b"\x80\x10", b"\x82\x10", b"\x80\x7f"], ids=["short", "odd", "long"]
)
def test_a_bloom_filter_of_the_wrong_size_is_ignored(db, path, size):
    filters = {"a": {"ndv": 1000, "fpp": 0.01}}
    table = pa.table({"a": range(1000)})
    pq.write_table(table, path, use_dictionary=False, bloom_filter_options=filters)
    header = b"\x15\x80\x20\x1c\x1c"  # 2,048 bytes, and the start of the algorithm.
    data = path.read_bytes()
    assert data.count(header) == 1
    path.write_bytes(data.replace(header, header[:1] + size + header[3:]))
    attach(db, path)
    for number in range(0, 1000, 100):
        assert db.column(f"SELECT a FROM t WHERE a = {number}") == [number]


def test_repeated_names_are_numbered(db, path):
    pair = pa.StructArray.from_arrays([pa.array([5]), pa.array([6])], ["x", "x"])
    pq.write_table(pa.table([[1], [2], [3], [4], pair], ["a", "a", "a_1", "a", "s"]), path)
    attach(db, path)
    assert db.rows("SELECT a, a_2, a_1, a_3, s FROM t") == [(1, 2, 3, 4, {"x": 5, "x_1": 6})]
