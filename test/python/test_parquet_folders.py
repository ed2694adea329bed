"""Plain Parquet as a table: folders, globs and Hive partitions, and their conversion to Delta."""

import datetime as dt
import json
import os
from decimal import Decimal

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from harness.peers import read_delta


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=2)


def attach(db, location):
    db.execute("DROP FOREIGN TABLE IF EXISTS t")
    db.execute("SELECT carbonlake.attach('t', %s)", [str(location)])


def values(db):
    return db.column("SELECT a FROM t ORDER BY a")


def types(db):
    query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    return dict(db.rows(f"{query} WHERE attrelid = 't'::regclass AND attnum > 0"))


def convert(db, location):
    return db.value("SELECT carbonlake.convert(%s)", [str(location)])


def test_a_folder_holds_its_visible_parquet_files(db, folder):
    for number, name in enumerate(["0.parquet", "x/y/1.snappy.PARQUET", "000002_0"]):
        write(folder / name, a=[number])
    for name in [".9.parquet", "_9.parquet", "_temporary/9.parquet", "9.parquet.bak"]:
        write(folder / name, a=[9])
    for name in ["_SUCCESS", "README", "notes.txt"]:
        (folder / name).write_text("no data")
    os.mkfifo(folder / "pipe")
    attach(db, f"{folder}/")
    assert values(db) == [0, 1, 2]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.parquet", [0, 1]),
        ("?.parquet", [0]),
        ("[xz]/*", [2, 3]),
        ("*/*.parquet", [2, 4]),
        ("**/*.parquet", [0, 1, 2, 3, 4]),
        ("**/**/[23].parquet", [2, 3]),
        ("x/**", [2, 3]),
        ("[y]", [4]),
        ("[y]/*.parquet", [4]),
        ("*.data", [5]),
    ],
)
def test_globs(db, folder, glob, expected):
    names = ["0.parquet", "11.parquet", "x/2.parquet", "x/y/3.parquet", "[y]/4.parquet", "5.data"]
    for number, name in enumerate([*names, ".6.parquet", "_7/7.parquet"]):
        write(folder / name, a=[number])
    attach(db, folder / glob)
    assert values(db) == expected


def test_every_change_to_the_files_is_seen(db, folder):
    write(folder / "1.parquet", a=[1])
    attach(db, folder)
    assert values(db) == [1]
    write(folder / "x/2.parquet", a=[2])
    assert values(db) == [1, 2]
    write(folder / "1.parquet", a=[3])
    assert values(db) == [2, 3]
    (folder / "x/2.parquet").unlink()
    assert values(db) == [3]
    (folder / "1.parquet").unlink()
    with pytest.raises(psycopg.Error, match="is not a table"):
        values(db)


def test_columns_are_matched_by_name_and_widened(db, folder):
    narrow = {"f": pa.array([1], "int32"), "d": [Decimal("123.4")], "s": [{"x": 1}]}
    write(folder / "1.parquet", a=pa.array([1], "int32"), **narrow, late=[None], items=[[]])
    wide = {"s": [{"y": "b"}], "d": [Decimal("0.001")], "f": pa.array([0.5], "float32")}
    write(folder / "2.parquet", items=[[7]], late=[5], **wide, A=[2**40], extra=["e"])
    attach(db, folder)
    assert types(db) == {
        **{"a": "bigint", "f": "double precision", "d": "numeric(6,3)", "s": "jsonb"},
        **{"late": "bigint", "items": "bigint[]", "extra": "text"},
    }
    assert db.rows("SELECT * FROM t ORDER BY a") == [
        (1, 1.0, Decimal("123.4"), {"x": 1, "y": None}, None, [], None),
        (2**40, 0.5, Decimal("0.001"), {"x": None, "y": "b"}, 5, [7], "e"),
    ]


def test_very_long_decimals_unite_only_with_their_kind(db, folder):
    numbers = [Decimal("0." + "1" * 40), Decimal("9" * 40)]
    for index, number in enumerate(numbers):
        write(folder / f"{index}.parquet", a=[number])
    attach(db, folder)
    assert values(db) == numbers
    write(folder / "2.parquet", a=["text"])
    with pytest.raises(psycopg.errors.DatatypeMismatch, match=r"type string .* and numeric"):
        values(db)


@pytest.mark.parametrize("other", [["one"], [1.5], [[1]]])
def test_types_that_nothing_holds_exactly_are_refused(db, folder, other):
    write(folder / "1.parquet", a=[1])
    write(folder / "2.parquet", a=other)
    with pytest.raises(psycopg.errors.DatatypeMismatch, match=r'"a" .*/2\.parquet" and long'):
        attach(db, folder)


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["-1", "__HIVE_DEFAULT_PARTITION__", ""], "integer", [-1, None, None]),
        (["1", "3000000000"], "bigint", [1, 3000000000]),
        (["1", "007"], "text", ["1", "007"]),
        (["1.10", "1.1"], "text", ["1.10", "1.1"]),
        (["2024-02-29"], "date", [dt.date(2024, 2, 29)]),
        (["2023-02-29"], "text", ["2023-02-29"]),
        (
            ["2024-01-02 03%3A04%3A05"],
            "timestamp with time zone",
            [dt.datetime(2024, 1, 2, 3, 4, 5, tzinfo=dt.timezone.utc)],
        ),
        (["a%2Fb%3D%2520", "c+d=é", "100%"], "text", ["a/b=%20", "c+d=é", "100%"]),
    ],
)
def test_partition_types_are_inferred(db, folder, texts, kind, expected):
    for number, text in enumerate(texts):
        write(folder / f"p={text}/f.parquet", a=[number])
    attach(db, folder)
    assert types(db)["p"] == kind
    assert db.column("SELECT p FROM t ORDER BY a") == expected


def test_partitions_prune_and_start_below_the_location(db, folder):
    table = folder / "outer=1"
    query = "SELECT i AS a, i % 3 AS y, 'm' || i % 2 AS _m FROM range(12) AS r(i)"
    duckdb.sql(f"COPY ({query}) TO '{table}' (FORMAT parquet, PARTITION_BY (y, _m))")
    attach(db, table)
    assert list(types(db)) == ["a", "y", "_m"]
    query = "SELECT a FROM t WHERE y = 1 AND _m = 'm0'"
    assert sorted(db.column(query)) == [4, 10]
    assert db.lake_node(query)["Files Skipped"] == 5
    attach(db, table / "y=2/*/*.parquet")
    assert list(types(db)) == ["a", "_m"]


def test_a_partition_column_may_be_in_the_files_too(db, folder):
    write(folder / "p=01/f.parquet", a=[1], p=[1])
    write(folder / "f.parquet", a=[2], p=[2])
    write(folder / "g.parquet", a=[3])
    attach(db, folder)
    assert db.column("SELECT p FROM t ORDER BY a") == [1, 2, None]
    assert db.column("SELECT a FROM t WHERE p = 2") == [2]


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("missing", "does not exist"),
        ("empty", "is not a table"),
        ("empty/*.parquet", "no Parquet file matches"),
        ("cut", r"cut/2\.parquet.*truncated"),
        ("text.csv", "not a Parquet file"),
        ("pipe.parquet", "not a regular file"),
        ("dangling", "does not exist"),
        ("lake", "cannot read Delta table"),
    ],
)
def test_what_is_no_table_is_an_error(db, folder, location, cause):
    (folder / "empty").mkdir()
    write(folder / "cut/1.parquet", a=[1])
    (folder / "cut/2.parquet").write_bytes((folder / "cut/1.parquet").read_bytes()[:-1])
    (folder / "text.csv").write_text("a,b\n" * 10)
    os.mkfifo(folder / "pipe.parquet")
    write(folder / "dangling/1.parquet", a=[1])
    (folder / "dangling/2.parquet").symlink_to(folder / "missing")
    write_deltalake(folder / "lake/t", pa.table({"a": [1]}))
    with pytest.raises(psycopg.Error, match=cause) as raised:
        attach(db, folder / location)
    assert str(folder / location) in raised.value.diag.message_primary


def test_plain_parquet_has_no_versions(db, folder):
    write(folder / "1.parquet", a=[1])
    with pytest.raises(psycopg.Error, match="not a Delta table"):
        db.execute("SELECT carbonlake.attach('t', %s, version => 0)", [str(folder)])


def test_convert_keeps_rows_and_files_and_adds_statistics(db, folder):
    write(folder / "p=a%2Fb c/1.parquet", a=[3, None, 1], s=[{"x": "k"}, None, {"x": "j"}])
    write(folder / "p=__HIVE_DEFAULT_PARTITION__/2.parquet", a=[7], f=[float("nan")])
    write(folder / "p=none/3.parquet", a=pa.array([], "int64"))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}
    attach(db, folder)
    rows = db.rows("SELECT a, s, f::text, p FROM t ORDER BY a")

    assert convert(db, folder) == 3
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}
    assert db.rows("SELECT a, s, f::text, p FROM t ORDER BY a") == rows
    lines = (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
    adds = {add["path"]: add for line in lines if (add := json.loads(line).get("add"))}
    assert json.loads(adds["p=a%252Fb%20c/1.parquet"]["stats"]) == {
        "numRecords": 3,
        "minValues": {"a": 1, "s": {"x": "j"}},
        "maxValues": {"a": 3, "s": {"x": "k"}},
        "nullCount": {"a": 1, "f": 3},
    }

    table = read_delta(folder).sort_by("a")
    assert table["a"].to_pylist() == [1, 3, 7, None]
    assert table["p"].to_pylist() == ["a/b c", "a/b c", None, "a/b c"]
    write_deltalake(folder, table[:1], mode="append")
    assert values(db) == [1, 1, 3, 7, None]
    with pytest.raises(psycopg.Error, match="already a Delta table"):
        convert(db, folder)


def test_convert_declares_timestamps_without_a_zone(db, folder):
    moment = dt.datetime(2024, 1, 2, 3, 4, 5, 6)
    write(folder / "at=2024-01-02 03%3A04%3A05/1.parquet", a=[moment])
    convert(db, folder)
    at = moment.replace(microsecond=0, tzinfo=dt.timezone.utc)
    assert read_delta(folder).to_pylist() == [{"a": moment, "at": at}]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1.parquet": {"big": pa.array([1], "uint64")}}, 'column "big" has type uint64'),
        ({"1.parquet": {"s": [{"t": dt.time(1)}]}}, r'column "s\.t" has type time'),
        ({"1.parquet": {"d": [Decimal("9" * 40)]}}, r'column "d" has type numeric\(40,0\)'),
        ({"1.parquet": {"a": [1], "A": [2]}}, "differ only in case"),
        ({"1.parquet": {"a": [1]}, "p=1/2.parquet": {"a": [2]}}, 'partition column "p"'),
        ({}, "has no Parquet file"),
    ],
)
def test_convert_refuses_and_leaves_no_log(db, folder, files, cause):
    for name, columns in files.items():
        write(folder / name, **columns)
    with pytest.raises(psycopg.Error, match=cause):
        convert(db, folder)
    assert not (folder / "_delta_log").exists()
