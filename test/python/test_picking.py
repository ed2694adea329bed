"""Single values come out of encoded pages as they would from decoded ones."""

import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 9000
WANTED = (0, 1, 2, 999, 4095, 4096, 8998, 8999)

VALUES = {
    "flag": (pa.bool_(), lambda i: i % 3 == 0),
    "small": (pa.int32(), lambda i: i * 7919 % 5003 - 2000),
    "large": (pa.int64(), lambda i: (i * 7919 % 5003) << 40),
    "real": (pa.float64(), lambda i: i / 8),
    "text": (pa.string(), lambda i: "v" * (i % 4) + str(i * 31 % 4001)),
    "wide": (pa.decimal128(30, 2), lambda i: decimal.Decimal(-i * 10**20)),
}
DELTAS = {"small": "DELTA_BINARY_PACKED", "large": "DELTA_BINARY_PACKED", "flag": "RLE"}
LAYOUTS = {
    "dictionary": {},
    "abandoned dictionary": {"dictionary_pagesize_limit": 8000},
    "plain": {"use_dictionary": False, "compression": "none", "write_page_index": False},
    "lengths": {
        "use_dictionary": False,
        "column_encoding": DELTAS | {"text": "DELTA_LENGTH_BYTE_ARRAY"},
    },
    "prefixes": {
        "use_dictionary": False,
        "data_page_version": "2.0",
        "column_encoding": DELTAS | {"text": "DELTA_BYTE_ARRAY", "real": "BYTE_STREAM_SPLIT"},
    },
}


def row(i):
    values = [value(i) for _, value in VALUES.values()]
    is_null = i % 7 == 1 or i >= 8000
    return (i, *values, *(None if is_null else value for value in values))


@pytest.fixture(scope="module")
def table():
    types = [arrow_type for arrow_type, _ in VALUES.values()]
    names = ["id", *VALUES, *(f"{name}_or_null" for name in VALUES)]
    columns = zip(*map(row, range(ROWS)), strict=True)
    return pa.table(list(map(pa.array, columns, [pa.int64(), *types, *types])), names=names)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_picked_values_are_right_until_and_after_their_pages_are_cached(db, folder, table, layout):
    options = {"write_page_index": True, "max_rows_per_page": 1000} | LAYOUTS[layout]
    if encodings := options.get("column_encoding"):
        options["column_encoding"] = encodings | {f"{k}_or_null": v for k, v in encodings.items()}
    pq.write_table(table, folder / "t.parquet", **options)
    db.execute("SELECT carbonlake.attach('t', %s)", [str(folder / "t.parquet")])
    sql = f"SELECT * FROM t WHERE id IN {WANTED}"

    for _ in range(5):
        assert db.rows(sql) == list(map(row, WANTED))
    assert db.lake_node(sql)["Bytes Read"] == 0

    fresh = db.another()
    fresh.execute(sql)
    second = fresh.lake_node(sql)
    assert second["Pages Cached"] * 2 < second["Pages Read"]
