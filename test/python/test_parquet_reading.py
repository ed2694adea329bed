"""Parquet files from pyarrow and DuckDB, read through carbonlake.attach."""

import datetime as dt
import itertools
import math
import random
from decimal import Decimal

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 9000  # More than two batches.
# Pages and row groups that line up neither with batches nor with each other.
RAGGED = {"row_group_size": 7001, "data_page_size": 2000, "write_batch_size": 111}

numbers = itertools.count()


@pytest.fixture
def lake(module_db):
    return module_db


@pytest.fixture
def attach(lake, folder):
    """attach(source, **options) writes an Arrow table or a DuckDB query, and names the result."""

    def write_and_attach(source, **options):
        name = f"t{next(numbers)}"
        path = folder / f"{name}.parquet"
        if isinstance(source, str):
            settings = "".join(f", {key} {value}" for key, value in options.items())
            duckdb.execute(f"COPY ({source}) TO '{path}' (FORMAT parquet{settings})")
        else:
            pq.write_table(source, path, **options)
        lake.execute("SELECT carbonlake.attach(%s, %s)", [name, str(path)])
        return name

    return write_and_attach


def with_ids(**columns):
    size = len(next(iter(columns.values())))
    return pa.table({"id": pa.array(range(size), pa.int32()), **columns})


def sparse_column(make, arrow_type):
    """Has stretches without NULLs, with scattered ones, and with nothing else."""
    rng = random.Random(7)
    shares = [0, 0.3, 1]
    values = [None if rng.random() < shares[i // 1100 % 3] else make(rng) for i in range(ROWS)]
    return pa.array(values, arrow_type)


@pytest.fixture(scope="module")
def scalars():
    moment = dt.datetime(1969, 1, 1, tzinfo=dt.UTC)
    return with_ids(
        flag=sparse_column(lambda r: r.random() < 0.5, pa.bool_()),
        small=sparse_column(lambda r: r.randrange(-100, 100), pa.int16()),
        unsigned=sparse_column(lambda r: r.getrandbits(32), pa.uint32()),
        big=sparse_column(lambda r: r.getrandbits(64) - 2**63, pa.int64()),
        huge=sparse_column(lambda r: r.getrandbits(64), pa.uint64()),
        single=sparse_column(lambda r: r.randrange(-999, 999) / 4, pa.float32()),
        double=sparse_column(lambda r: r.gauss(0, 1e9), pa.float64()),
        price=sparse_column(
            lambda r: Decimal(r.randrange(-(10**8), 10**8)) / 100, pa.decimal128(11, 2)
        ),
        wide=sparse_column(lambda r: Decimal(r.randrange(-(10**27), 10**27)), pa.decimal128(30, 0)),
        moment=sparse_column(
            lambda r: moment + dt.timedelta(milliseconds=r.getrandbits(37)),
            pa.timestamp("ms", "UTC"),
        ),
        text=sparse_column(lambda r: "é" * r.randrange(40) + str(r.randrange(50)), pa.string()),
        fixed=sparse_column(lambda r: r.randbytes(3), pa.binary(3)),
    )


def assert_same(lake, name, table):
    """Compares all rows, and a scattered few."""
    expected = [tuple(row.values()) for row in table.to_pylist()]
    assert lake.rows(f"SELECT * FROM {name} ORDER BY id") == expected
    assert lake.rows(f"SELECT * FROM {name} WHERE id % 97 = 3 ORDER BY id") == expected[3::97]


def encoded(**encodings):
    by_column = {column: name for name, columns in encodings.items() for column in columns.split()}
    return {"use_dictionary": False, "column_encoding": by_column}


LAYOUTS = {
    "dictionary": {},
    "dictionary_then_plain": {"dictionary_pagesize_limit": 1000, "write_page_index": True},
    "plain": {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True},
    "delta": encoded(
        DELTA_BINARY_PACKED="id small unsigned big huge moment",
        DELTA_BYTE_ARRAY="text fixed price",
        RLE="flag",
    ),
    "split": encoded(
        BYTE_STREAM_SPLIT="id big single double wide fixed", DELTA_LENGTH_BYTE_ARRAY="text"
    ),
    "legacy": {"store_decimal_as_integer": True, "use_deprecated_int96_timestamps": True},
}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_encodings(lake, attach, scalars, layout, version):
    name = attach(scalars, data_page_version=version, **RAGGED, **LAYOUTS[layout])
    assert_same(lake, name, scalars)


@pytest.mark.parametrize("codec", ["none", "gzip", "brotli", "lz4", "zstd"])
def test_codecs(lake, attach, scalars, codec):
    table = scalars.select(["id", "text"])
    assert_same(lake, attach(table, compression=codec, **RAGGED), table)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_files_from_duckdb(lake, attach, scalars, folder, version):
    pq.write_table(scalars, folder / "source.parquet")
    name = attach(f"FROM '{folder}/source.parquet'", parquet_version=version)
    assert_same(lake, name, scalars)


@pytest.fixture(scope="module")
def nested():
    def maybe(rng, value):
        return None if rng.random() < 0.2 else value

    def some(rng, make):
        return [maybe(rng, make(rng)) for _ in range(rng.randrange(4))]

    def integers(rng):
        return some(rng, lambda r: r.randrange(1000))

    def record(rng):
        return {"n": maybe(rng, rng.random()), "tags": maybe(rng, some(rng, lambda _: "x"))}

    record_type = pa.struct({"n": pa.float64(), "tags": pa.list_(pa.string())})
    return with_ids(
        list=sparse_column(integers, pa.list_(pa.int32())),
        lists=sparse_column(lambda r: some(r, integers), pa.list_(pa.list_(pa.int64()))),
        record=sparse_column(record, record_type),
        records=sparse_column(lambda r: some(r, record), pa.list_(record_type)),
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"write_page_index": True, "data_page_version": "2.0", "use_dictionary": False}],
)
def test_nested_values(lake, attach, nested, options):
    assert_same(lake, attach(nested, **RAGGED, **options), nested)


def test_maps(lake, attach):
    values = [[("a", [1, None]), ("b", None)], [], None]
    name = attach(with_ids(m=pa.array(values, pa.map_(pa.string(), pa.list_(pa.int8())))))
    expected = [{"a": [1, None], "b": None}, {}, None]
    assert lake.column(f"SELECT m FROM {name} ORDER BY id") == expected


def test_shredded_variants(lake, attach):
    name = attach("""
        SELECT * FROM (VALUES
            (1, {'a': 1, 'b': ['x', NULL]}::variant), (2, {'a': 'text', 'c': 1.5}::variant),
            (3, {'a': 3, 'b': ['y']}::variant), (4, true::variant)) t(id, v)""")
    assert lake.column(f"SELECT v FROM {name} ORDER BY id") == [
        {"a": 1, "b": ["x", None]},
        {"a": "text", "c": 1.5},
        {"a": 3, "b": ["y"]},
        True,
    ]


def test_unusual_types(lake, attach):
    long = Decimal("-" + "9" * 70 + ".000001")
    table = with_ids(
        nothing=pa.nulls(2),
        nothings=pa.array([[None], []], pa.list_(pa.null())),
        half=pa.array([-1.5, 2.0**-14]).cast(pa.float16()),
        long=pa.array([long, None], pa.decimal256(76, 6)),
        nanos=pa.array([-1, 1999], pa.timestamp("ns")),
    )
    epoch, micro = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
    assert lake.rows(f"SELECT * FROM {attach(table)} ORDER BY id") == [
        (0, None, [None], -1.5, long, epoch - micro),
        (1, None, [], pytest.approx(2.0**-14), None, epoch + micro),
    ]
    name = attach("SELECT INTERVAL '14 months 3 days 61.005 seconds' AS span")
    assert lake.value(f"SELECT span::text FROM {name}") == "1 year 2 mons 3 days 00:01:01.005"


def test_file_without_rows(lake, attach, scalars):
    assert lake.rows(f"SELECT * FROM {attach(scalars.slice(0, 0))}") == []


def test_value_of_100_megabytes(lake, attach):
    name = attach(with_ids(text=["x" * 100_000_000, "y"]), compression="zstd")
    assert lake.column(f"SELECT length(text) FROM {name} ORDER BY id") == [100_000_000, 1]


def test_page_index_prunes_columns_whose_pages_differ(lake, attach):
    table = with_ids(text=[f"{i:040}" for i in range(ROWS)])
    name = attach(table, write_page_index=True, use_dictionary=False, **RAGGED)
    query = f"SELECT text FROM {name} WHERE id = 5000"
    node = lake.lake_node(query)
    assert (node["Blocklets Skipped"], node["Pages Read"]) == (1, 2)
    assert lake.column(query) == [f"{5000:040}"]
    assert lake.column(f"SELECT id FROM {name} WHERE text = '{5000:040}'") == [5000]


@pytest.mark.parametrize(
    ("arrow_type", "make"),
    [
        (pa.int16(), int),
        (pa.uint32(), lambda i: 2**31 + i),
        (pa.int64(), lambda i: -i),
        (pa.float32(), float),
        (pa.string(), str),
        (pa.decimal128(11, 2), lambda i: Decimal(-i) / 100),
        (pa.timestamp("ms"), lambda i: dt.datetime(2020, 1, 1) + dt.timedelta(seconds=i)),
    ],
)
def test_bloom_filters(lake, attach, arrow_type, make):
    table = with_ids(key=pa.array([make(i * 2) for i in range(1000)], arrow_type))
    filters = {"key": {"ndv": 1000, "fpp": 1e-6}}
    name = attach(table, use_dictionary=False, bloom_filter_options=filters)
    query = f"SELECT id FROM {name} WHERE key = '{{}}'"
    assert lake.column(query.format(make(500))) == [250]
    assert lake.lake_node(query.format(make(501)))["Pages Read"] == 0


def test_bloom_filters_find_either_zero(lake, attach):
    table = pa.table({"negative": [-0.0, 1.0], "positive": [0.0, 1.0]})
    name = attach(table, bloom_filter_options=dict.fromkeys(table.column_names, True))
    assert lake.value(f"SELECT count(*) FROM {name} WHERE negative = 0 AND positive = '-0'") == 1


def test_bounds_leave_out_nan(lake, attach):
    name = attach(with_ids(x=[1.0, math.nan, 2.0]), write_page_index=True)
    assert lake.column(f"SELECT id FROM {name} WHERE x > 5") == [1]
    assert lake.column(f"SELECT id FROM {name} WHERE x = 'NaN'") == [1]
    assert lake.column(f"SELECT id FROM {name} WHERE x < 5 ORDER BY id") == [0, 2]


def test_value_missing_from_an_abandoned_dictionary(lake, attach):
    table = with_ids(text=[f"v{i}" for i in range(ROWS)])
    name = attach(table, dictionary_pagesize_limit=100, write_batch_size=50)
    assert lake.column(f"SELECT id FROM {name} WHERE text = 'v8000'") == [8000]
    assert lake.value(f"SELECT count(DISTINCT text) FROM {name}") == ROWS


def test_overflowing_timestamp_fails_only_its_row(lake, attach):
    name = attach(with_ids(moment=pa.array([0, 2**62], pa.timestamp("ms"))))
    assert lake.column(f"SELECT moment FROM {name} WHERE id = 0") == [dt.datetime(1970, 1, 1)]
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow):
        lake.execute(f"SELECT moment FROM {name}")


def test_damaged_page_names_the_file_and_column(lake, attach, folder):
    name = attach(with_ids(text=["needle"]), compression="none", write_page_checksum=True)
    path = folder / f"{name}.parquet"
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    assert lake.column(f"SELECT id FROM {name}") == [0]
    with pytest.raises(psycopg.errors.DataCorrupted, match=f"{name}.parquet.*checksum") as raised:
        lake.execute(f"SELECT text FROM {name}")
    assert '"text"' in raised.value.diag.message_detail
