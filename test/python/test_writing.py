"""What we write, as pyarrow, delta-rs and DuckDB read it."""

import json
import math
import struct
import zlib
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pyarrow
import pyarrow.parquet as pq
import pytest

from harness.carbon_index import BLOCKLET_KEYS, PAGE_KEYS, CarbonIndex, KeyRange
from harness.peers import read_delta
from harness.thrift import read_struct

PAGE_ROWS = 4096

# Each type comes both repetitive and varied, so that it meets each encoding that it can have.
SCALARS = """
    SELECT i AS id, h % 3 = 0 AS flag, (h % 7)::int2 AS few_short, (h % 32768)::int2 AS short,
           h % 100 AS few_int, h AS any_int, (h % 5) * 1e15::int8 AS few_long,
           hashint8extended(i, 0) AS any_long, i * 1000::int8 + h % 9 AS rising_long,
           (ARRAY['NaN', 'Infinity', '-Infinity', '-0', '0', '1.5'])[i % 6 + 1]::float8 AS odd,
           (h / 7.0)::float4 AS single, h / 3::float8 AS double, (h % 4)::float4 AS few_single,
           (h / 1000.0)::numeric(9, 2) AS small_decimal, (h * 1.0001)::numeric(18, 4) AS decimal,
           (h * 1e20 + i / 7.0)::numeric(38, 6) AS wide, (h % 3)::numeric(20, 1) AS few_wide,
           date '2000-01-01' + h % 40000 AS day,
           timestamp '1970-01-01' + h * interval '1.000001 s' AS local_time,
           timestamptz '2024-01-01 00:00Z' + i * interval '1 ms' AS instant,
           'città ' || h % 20 AS city, left(md5(i::text), i % 30) AS code,
           '/some/long/shared/path/' || i AS path, repeat('ü', 30 + i % 9) || h AS long_text,
           decode(md5(h::text), 'hex') AS bytes, NULL::text AS nothing
    FROM generate_series(1, 10000) i,
         LATERAL (SELECT CASE WHEN i % 11 > 0 THEN hashint4(i) END AS h) hashed
"""


def create(db, name, query, options):
    """Makes a lake table, and returns the query's rows as PostgreSQL computes them."""
    db.execute(f"CREATE TABLE {name} USING carbonlake WITH ({options}) AS {query}")
    cursor = db.execute(query, binary=True)
    names = [column.name for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def actions(db, table, kind):
    commits = sorted((db.location(table) / "_delta_log").glob("*.json"))
    lines = [json.loads(line) for commit in commits for line in commit.read_text().splitlines()]
    return [line[kind] for line in lines if kind in line]


def files(db, table):
    return [db.location(table) / add["path"] for add in actions(db, table, "add")]


def read_pyarrow(db, table):
    parts = [pq.read_table(path, page_checksum_verification=True) for path in files(db, table)]
    return pyarrow.concat_tables(parts)


def read_duckdb(db, table, where="true"):
    paths = [str(path) for path in files(db, table)]
    with duckdb.connect() as duck:
        result = duck.execute(f"SELECT * FROM read_parquet(?) WHERE {where}", [paths]).arrow()
        return pyarrow.table(result)


READERS = {
    "pyarrow": read_pyarrow,
    "duckdb": read_duckdb,
    "delta-rs": lambda db, table: read_delta(db.location(table)),
}


def comparable(value):
    """Makes NaN equal itself, and -0 differ from 0."""
    return repr(value) if isinstance(value, float) else value


def assert_same_rows(table, expected):
    assert table.column_names == list(expected[0])
    actual = sorted(table.to_pylist(), key=lambda row: row["id"])
    for name in table.column_names:
        column = [comparable(row[name]) for row in actual]
        assert column == [comparable(row[name]) for row in expected], name


def key_value(value):
    """A value as the index's reader gives it."""
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, datetime):
        epoch = datetime(1970, 1, 1, tzinfo=value.tzinfo and timezone.utc)
        return (value - epoch) // timedelta(microseconds=1)
    if isinstance(value, date):
        return (value - date(1970, 1, 1)).days
    if isinstance(value, Decimal):
        return int(format(value, "f").replace(".", ""))
    return value


def decode_bound(bound, physical_type):
    """A statistic, in the form that key_value() gives."""
    if physical_type == "BYTE_ARRAY":
        return bound
    if physical_type in ("FLOAT", "DOUBLE"):
        return struct.unpack("<f" if physical_type == "FLOAT" else "<d", bound)[0]
    order = "big" if physical_type == "FIXED_LEN_BYTE_ARRAY" else "little"
    return int.from_bytes(bound, order, signed=True)


def raw_chunks(path):
    """Yields each chunk's row group, leaf and Thrift ColumnChunk."""
    data = path.read_bytes()
    footer, _ = read_struct(data, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    for group, row_group in enumerate(footer[4]):
        for leaf, chunk in enumerate(row_group[1]):
            yield group, leaf, chunk


@pytest.fixture(scope="module")
def scalars(module_db):
    return create(module_db, "scalars", SCALARS, "sort_columns = 'city, id', blocklet_rows = 9000")


@pytest.mark.parametrize("reader", READERS)
def test_every_scalar_reads_back(module_db, scalars, reader):
    assert_same_rows(READERS[reader](module_db, "scalars"), scalars)


@pytest.mark.parametrize(("option", "codec"), [("snappy", "SNAPPY"), ("none", "UNCOMPRESSED")])
def test_other_codecs(db, option, codec):
    expected = create(db, "t", f"{SCALARS} LIMIT 500", f"compression = '{option}'")
    group = pq.read_metadata(files(db, "t")[0]).row_group(0)
    assert {group.column(i).compression for i in range(group.num_columns)} == {
        codec,
        "UNCOMPRESSED",
    }
    for read in READERS.values():
        assert_same_rows(read(db, "t"), expected)


@pytest.mark.parametrize("reader", READERS)
def test_pages_of_nulls_in_every_encoding(db, reader):
    query = """
        SELECT i AS id, n AS rising, n % 3 AS few, md5(n::text) AS code, n % 2 = 0 AS flag,
               '/some/long/shared/path/' || n AS path
        FROM generate_series(0, 8192) i, LATERAL (SELECT CASE WHEN i >= 4096 THEN i END AS n) _
    """
    expected = create(db, "t", query, "sort_scope = 'none'")
    assert_same_rows(READERS[reader](db, "t"), expected)


@pytest.mark.parametrize("reader", READERS)
def test_nested_values_read_back(db, reader):
    db.execute("CREATE TYPE item AS (name text, sizes int[])")
    db.execute("CREATE TABLE t (id int, one item, many item[]) USING carbonlake")

    def item(i):
        sizes = [None, [], [None], [i, None, -i]][i % 4]
        return {"name": f"n{i % 50}" if i % 3 else None, "sizes": sizes} if i % 7 else None

    expected = [
        {"id": i, "one": item(i), "many": [item(i + j) for j in range(i % 5)] if i % 9 else None}
        for i in range(5000)
    ]
    db.execute(
        "INSERT INTO t SELECT * FROM json_populate_recordset(NULL::t, %s)", [json.dumps(expected)]
    )
    assert_same_rows(READERS[reader](db, "t"), expected)


def test_encodings_follow_the_values(module_db, scalars):
    group = pq.read_metadata(files(module_db, "scalars")[0]).row_group(0)
    chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}
    for name in ("few_short", "few_int", "few_long", "few_single", "few_wide", "odd", "city"):
        assert "RLE_DICTIONARY" in chunks[name].encodings, name
    assert "DELTA_BINARY_PACKED" in chunks["rising_long"].encodings
    assert "DELTA_LENGTH_BYTE_ARRAY" in chunks["code"].encodings
    assert "DELTA_BYTE_ARRAY" in chunks["path"].encodings
    assert set(chunks["any_long"].encodings) == {"PLAIN", "RLE"}
    assert chunks["any_long"].compression == "UNCOMPRESSED"
    assert chunks["code"].compression == "ZSTD"


def test_statistics_and_page_indexes_are_true(module_db, scalars):
    (path,) = files(module_db, "scalars")
    data, file = path.read_bytes(), pq.ParquetFile(path)
    groups = [file.read_row_group(i) for i in range(file.num_row_groups)]
    assert [group.num_rows for group in groups] == [9000, 1000]

    def check(values, lower, upper, null_count):
        present = [value for value in values if value is not None]
        assert null_count == len(values) - len(present)
        if not present:
            return
        lower, upper = (decode_bound(bound, leaf_type.physical_type) for bound in (lower, upper))
        if leaf_type.name == "long_text":
            assert lower <= min(present) <= max(present) <= upper
            assert max(len(lower.decode().encode()), len(upper.decode().encode())) <= 64
        else:
            assert (lower, upper) == (min(present), max(present)), leaf_type.name

    for group, leaf, chunk in raw_chunks(path):
        leaf_type = file.schema.column(leaf)
        values = [key_value(value) for value in groups[group].column(leaf).to_pylist()]
        starts = list(range(0, len(values), PAGE_ROWS))
        assert [page[3] for page in read_struct(data, chunk[4])[0][1]] == starts
        statistics = chunk[3][12]
        if leaf_type.name == "odd":
            assert statistics == {3: 0, 9: sum(map(math.isnan, values))}
            assert 6 not in chunk
            continue
        check(values, statistics.get(6), statistics.get(5), statistics[3])
        pages, _ = read_struct(data, chunk[6])
        assert pages[1] == [leaf_type.name == "nothing"] * len(starts)
        for page, start in enumerate(starts):
            check(values[start : start + PAGE_ROWS], pages[2][page], pages[3][page], pages[5][page])


def test_other_engines_do_not_skip_nan(module_db, scalars):
    expected = sum(math.isnan(row["odd"]) for row in scalars)
    assert read_duckdb(module_db, "scalars", "odd > 'inf'::double").num_rows == expected


def test_log_statistics(module_db, scalars):
    (add,) = actions(module_db, "scalars", "add")
    stats = json.loads(add["stats"])
    assert stats["numRecords"] == len(scalars)
    for name in ("id", "any_long", "double", "city"):
        present = [row[name] for row in scalars if row[name] is not None]
        assert (stats["minValues"][name], stats["maxValues"][name]) == (min(present), max(present))
        assert stats["nullCount"][name] == len(scalars) - len(present)
    assert "odd" not in stats["maxValues"]
    assert stats["maxValues"]["long_text"] >= max(row["long_text"] or "" for row in scalars)


def test_index_checksums_cover_headers_and_page_indexes(module_db, scalars):
    (path,) = files(module_db, "scalars")
    index = CarbonIndex(path)
    data = index.file
    for group, leaf, chunk in raw_chunks(path):
        column_index = data[chunk[6] : chunk[6] + chunk[7]] if 6 in chunk else b""
        dictionary = chunk[3].get(11)
        parts = [column_index, data[chunk[4] : chunk[4] + chunk[5]]]
        parts.append(data[dictionary : read_struct(data, dictionary)[1]] if dictionary else b"")
        for page in read_struct(data, chunk[4])[0][1]:
            parts.append(data[page[1] : read_struct(data, page[1])[1]])
        assert index.checksums(leaf)[group] == list(map(zlib.crc32, parts))
        assert chunk[4] + chunk[5] <= index.offset


@pytest.mark.parametrize(
    "columns", ["city, few_wide, double", "flag, few_single, day", "few_long, local_time, bytes"]
)
def test_rows_are_sorted_and_the_index_holds_their_keys(db, columns):
    db.execute("SET carbonlake.memory_limit = '4MB'")
    query = f"SELECT id, {columns} FROM ({SCALARS}) s"
    db.execute(
        f"CREATE TABLE t USING carbonlake WITH (sort_columns = '{columns}', blocklet_rows = 6000)"
        f" AS {query}"
    )
    names = columns.split(", ")
    order = columns.replace("city", 'city COLLATE "C"')
    rows = read_pyarrow(db, "t")
    assert rows["id"].to_pylist() == db.column(f"SELECT id FROM ({query}) q ORDER BY {order}, id")

    keys = [tuple(map(key_value, row.values())) for row in rows.select(names).to_pylist()]
    (add,) = actions(db, "t", "add")
    index = CarbonIndex(files(db, "t")[0])
    assert [name for name, _ in index.sort_columns] == names
    assert index.sorted_across_blocklets
    assert index.key_ranges(BLOCKLET_KEYS) == [
        KeyRange(0, keys[0], keys[-1]),
        KeyRange(0, keys[0], keys[5999]),
        KeyRange(0, keys[6000], keys[-1]),
    ]
    assert index.key_ranges(PAGE_KEYS, 0) == [
        KeyRange(0, keys[0], keys[PAGE_ROWS - 1]),
        KeyRange(PAGE_ROWS, keys[PAGE_ROWS], keys[5999]),
    ]
    tags = add["tags"]
    assert list(map(tuple, json.loads(tags["carbonlake.sortColumns"]))) == index.sort_columns
    assert tags["carbonlake.sortScope"] == "file"
    assert index.decode_key(bytes.fromhex(tags["carbonlake.startKey"])) == keys[0]
    assert index.decode_key(bytes.fromhex(tags["carbonlake.endKey"])) == keys[-1]


def test_sorting_columns_are_declared(module_db, scalars):
    file = pq.ParquetFile(files(module_db, "scalars")[0])
    declared = file.metadata.row_group(0).sorting_columns
    assert pq.SortingColumn.to_ordering(file.schema_arrow, declared) == (
        (("city", "ascending"), ("id", "ascending")),
        "at_end",
    )


def test_a_spilled_load_is_sorted_across_files_and_leaves_nothing_behind(db):
    db.execute("SET carbonlake.memory_limit = '4MB'")
    query = "SELECT i AS id, md5(i::text) AS code FROM generate_series(1, 150000) i"
    db.execute(
        "CREATE TABLE t USING carbonlake"
        f" WITH (sort_columns = 'code', file_size = '1MB', blocklet_rows = 10000) AS {query}"
    )
    sizes = [path.stat().st_size for path in files(db, "t")]
    assert len(sizes) == 3
    assert all(0.85 < size / 2**20 < 1.15 for size in sizes[:-1])
    expected = db.column(f'SELECT id FROM ({query}) q ORDER BY code COLLATE "C"')
    assert read_pyarrow(db, "t")["id"].to_pylist() == expected
    assert db.column("SELECT name FROM pg_ls_tmpdir()") == []


def test_a_100_mb_value(db):
    query = """SELECT i AS id, repeat(md5(i::text), CASE i WHEN 2 THEN 3300000 ELSE 1 END) AS body
               FROM generate_series(1, 3) i"""
    expected = create(db, "t", query, "sort_columns = 'body'")
    # Compared apart from the assertion, which would try to show the difference.
    same = sorted(read_pyarrow(db, "t").to_pylist(), key=lambda row: row["id"]) == expected
    assert same
    assert pq.read_metadata(files(db, "t")[0]).serialized_size < 2000


def test_a_rewritten_file_that_keeps_our_key_reads_with_a_warning(module_db, scalars, folder):
    (path,) = files(module_db, "scalars")
    rows = pq.read_table(path, columns=["id"])
    pq.write_table(
        rows.replace_schema_metadata(pq.read_metadata(path).metadata), folder / "copy.parquet"
    )
    db = module_db.another()
    db.execute("SELECT carbonlake.attach('copied', %s)", [str(folder / "copy.parquet")])
    assert db.value("SELECT sum(id) FROM copied") == sum(row["id"] for row in scalars)
    assert any("damaged index" in notice for notice in db.notices)
