"""A filter finds a value by its meaning, whatever form it has in a file's bounds, keys or hashes."""

import datetime as dt
import itertools
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foreign_tables import attach
from harness.thrift import read_struct
from test_delta_reading import Table, field
from twins import assert_same

numbers = itertools.count()

NOON = dt.datetime(1969, 12, 31, 12, 0, 1)


def attach_delta(db, folder, kind, *columns, **options):
    """A new Delta table without statistics, with a file for each array of its column `a`."""
    name = f"t{next(numbers)}"
    table = Table(folder / name, field("a", kind), features=["typeWidening", "timestampNtz"])
    for number, column in enumerate(columns):
        path = table.path / f"{number}.parquet"
        int96 = {"use_deprecated_int96_timestamps": column.type == pa.timestamp("s", "UTC")}
        pq.write_table(pa.table({"a": column}), path, **int96, **options)
        table.commit({"add": {"path": path.name, "size": path.stat().st_size}})
    attach(db, name, table.path)
    return name


@pytest.mark.parametrize(
    ("kind", "column", "present", "absent"),
    [
        ("long", pa.array([-9, -5, 9], pa.int32()), "-5", str(2**32 - 5)),
        ("double", pa.array([-9, -5, 9], pa.int32()), "-5", "-5.5"),
        ("double", pa.array([0, 1.1, 9], pa.float32()), "1.100000023841858", "1.1"),
        ("double", pa.array([-1, -0.0, 1]), "0", "0.5"),
        ("float", pa.array([-1, 0.0, 1], pa.float32()), "-0", "0.5"),
        ("decimal(20,3)", pa.array([-9, -5, 9], pa.int32()), "-5.000", "-0.005"),
        ("decimal(20,3)", pa.array(map(Decimal, ["-9.0", "-1.5", "9.0"])), "-1.5", "-1.501"),
        ("timestamp_ntz", pa.array([-9, -1, 9], pa.date32()), "1969-12-31", "1969-12-31 00:01"),
        (
            "timestamp",
            pa.array([-9, -1, 9], pa.timestamp("s", "UTC")),
            "1969-12-31 23:59:59",
            "epoch",
        ),
        (
            "timestamp",
            pa.array([-9000, 1999, 9000], pa.timestamp("ns", "UTC")),
            "1970-01-01 0:0:0.000001",
            "epoch",
        ),
    ],
)
def test_a_bloom_filter_is_asked_in_the_files_type(
    module_db, folder, kind, column, present, absent
):
    options = {"use_dictionary": False, "bloom_filter_options": {"a": {"ndv": 100, "fpp": 1e-6}}}
    name = attach_delta(module_db, folder, kind, column, **options)
    query = f"SELECT count(*) FROM {name} WHERE a = '{{}}'"
    assert [module_db.value(query.format(value)) for value in (present, absent)] == [1, 0]


def test_each_file_has_its_own_unit_of_time(module_db, folder):
    columns = [pa.array([NOON], pa.timestamp(unit, "UTC")) for unit in ("s", "ms", "us", "ns")]
    name = attach_delta(module_db, folder, "timestamp", *columns)
    moment = NOON.replace(tzinfo=dt.UTC)
    assert module_db.rows(f"SELECT min(a), max(a) FROM {name}") == [(moment, moment)]
    assert module_db.column(f"SELECT a FROM {name} WHERE a = '{moment}'") == [moment] * 4


def test_our_files_say_how_their_bounds_are_ordered(module_db):
    module_db.execute("CREATE TABLE ordered USING carbonlake AS SELECT 'a' AS s, ARRAY[1] AS n")
    (path,) = module_db.location("ordered").glob("*.parquet")
    data = path.read_bytes()
    footer, _ = read_struct(data, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    assert footer[7] == [{1: {}}] * 2  # TYPE_ORDER for each leaf.


def check_layouts(db, declared, texts):
    """Each value gets files of its own, so that any bound, key, index or bucket may hide it."""
    name = f"t{next(numbers)}"
    options = "sort_columns = 'v', index_columns = 'v', bucket_by = 'v', buckets = 16"
    db.execute(f"""
        CREATE TABLE {name}_heap (v {declared}, n int);
        CREATE TABLE {name} (LIKE {name}_heap) USING carbonlake
          WITH ({options}, auto_maintenance = off)""")
    for table in (name, f"{name}_heap"):
        for n, text in enumerate([*texts, None]):
            db.execute(f"INSERT INTO {table} VALUES (%s, %s)", [text, n])
    for text, operator in itertools.product(texts, ("=", "<", ">=", "<>")):
        assert_same(db, name, f"SELECT n FROM @ WHERE v {operator} '{text}'")
    for order in ("", "DESC", "NULLS FIRST", "DESC NULLS LAST"):
        for limit in ("ALL", "2"):
            assert_same(db, name, f"SELECT n FROM @ ORDER BY v {order}, n LIMIT {limit}", True)
    assert_same(db, name, "SELECT min(n), count(*) FROM @ GROUP BY v")
    assert_same(db, name, "SELECT count(DISTINCT v) FROM @")
    assert_same(
        db, name, "SELECT n FROM @ WHERE v IN ((SELECT min(v) FROM @), (SELECT max(v) FROM @))"
    )
    assert_same(db, name, "SELECT a.n, b.n FROM @ a JOIN @ b USING (v)")


@pytest.mark.parametrize(
    ("declared", "texts"),
    [
        ('text COLLATE "en-x-icu"', ["B", "a", "é", "z"]),
        ("text COLLATE nocase", ["a", "B", "A", "b"]),
        ("text", ["a ", "a", "a\t"]),
        ("char(3)", ["a ", "a", "a\t"]),
        ("bpchar", ["a  ", "a", "a\t"]),
        ("float8", ["NaN", "-0", "Infinity", "0", "-NaN"]),
        ("real", ["0", "NaN", "-0"]),
        ("numeric", ["10", "9", "1.0", "1.00", "NaN"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_layout_changes_what_is_equal_or_less(module_db, declared, texts):
    module_db.execute("""CREATE COLLATION IF NOT EXISTS nocase
                         (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")
    check_layouts(module_db, declared, texts)


def test_nor_in_an_encoding_whose_bytes_are_in_another_order_than_utf8s(new_database):
    check_layouts(new_database(encoding="WIN1252"), "text", ["é", "€", "z"])
