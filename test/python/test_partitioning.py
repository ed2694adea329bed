"""The options partition_by, bucket_by and buckets."""

import ctypes
import ctypes.util
import re
import resource
import struct
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet as pq
import pytest
from psycopg import errors

from foreign_tables import actions, agreed, attach, create
from harness.peers import read_delta
from twins import assert_same, create_twins


def files_read(db, sql):
    return db.lake_node(sql)["Files Read"]


def test_values_of_every_type(db, folder):
    columns = (
        "s text, b bool, i int2, d numeric(25,2), f real, day date, tz timestamptz, ts timestamp"
    )
    create(db, "t", f"{columns}, n int", folder / "t", partition_by="s, b, i, d, f, day, tz, ts")
    texts = ["..", "../../up", "a b+c%2F=#?", "é\\'\"\n", "_delta_log", "x" * 3000, None]
    db.execute("SET timezone = 'Asia/Tokyo'")
    db.execute(
        """INSERT INTO t SELECT s, true, -3, 0.5, 0.25, '0001-01-01', '1969-12-31 23:59:59.999999Z',
             '2020-02-29 01:02:03', 1 FROM unnest(%s::text[]) s""",
        [texts],
    )
    assert [add["partitionValues"]["tz"] for add in actions(folder / "t", "add")] == [
        "1969-12-31T23:59:59.999999Z"
    ] * len(texts)
    db.execute("INSERT INTO t (n) VALUES (2); SET timezone = 'UTC'")
    rows = db.rows('SELECT * FROM t ORDER BY n, s COLLATE "C"')
    theirs = read_delta(folder / "t").sort_by([("n", "ascending"), ("s", "ascending")])
    assert [tuple(row.values()) for row in theirs.to_pylist()] == rows
    assert {row[0] for row in rows} == set(texts)
    assert [entry.name for entry in folder.iterdir()] == ["t"]
    for file in (folder / "t").rglob("*.parquet"):
        assert pq.read_schema(file).names == ["n"]

    for column, value in [("s", ""), ("f", "-0"), ("day", "10000-01-01"), ("ts", "0001-01-01 BC")]:
        with pytest.raises(errors.InvalidParameterValue, match=f'partition column "{column}"'):
            db.execute(f"INSERT INTO t ({column}) VALUES ('{value}')")


# The first load waits in spilled runs. The second is in data files before it is changed.
@pytest.mark.parametrize(("count", "blocklet_rows"), [(2000, 122880), (100, 5000)])
def test_many_partitions_in_little_memory(db, count, blocklet_rows):
    db.execute(f"""
        SET carbonlake.memory_limit = '16MB';
        CREATE TABLE t_heap (n int, p int, pad text);
        CREATE TABLE t (LIKE t_heap) USING carbonlake
          WITH (partition_by = 'p', sort_columns = 'p, n', index_columns = 'n, p',
                blocklet_rows = {blocklet_rows});
        BEGIN""")
    load = f"INSERT INTO @ SELECT i, i % {count}, repeat('x', 200) FROM generate_series(1, 90000) i"
    for statement in (load, "DELETE FROM @ WHERE n % 7 = 0", "UPDATE @ SET p = -1 WHERE n < 9"):
        for table in ("t", "t_heap"):
            db.execute(statement.replace("@", table))
        assert_same(db, "t", "SELECT p, count(*), sum(n) FROM @ WHERE p < 5 GROUP BY p")
    db.execute("COMMIT")
    path = db.location("t")
    assert db.value("SELECT num_files FROM carbonlake.tables") == count + 1
    assert len(list(path.glob("p=*/*.parquet"))) == count + 1
    assert files_read(db, "SELECT * FROM t WHERE p = 77") == 1
    assert_same(db, "t", "SELECT n, p FROM @ WHERE n BETWEEN 5 AND 99")
    db.execute("DROP TABLE t")
    assert not path.exists()


def peak_memory_kb(db):
    status = Path(f"/proc/{db.info.backend_pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def test_more_partitions_than_open_files(new_cluster, new_database):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        db = new_database(new_cluster())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    db.execute("""
        SET carbonlake.memory_limit = '32MB';
        SET carbonlake.max_threads = 4;
        CREATE TABLE t (n int, p int, pad text) USING carbonlake WITH (partition_by = 'p')""")
    before_kb = peak_memory_kb(db)
    db.execute("""INSERT INTO t SELECT i, i % 2000, repeat('x', 1000)
                  FROM (SELECT generate_series(1, 100000)) s (i)""")
    assert peak_memory_kb(db) - before_kb < (32 + 16) * 1024  # Some is the library's own code.
    assert db.execute("UPDATE t SET p = p + 1 WHERE n <= 2000").rowcount == 2000
    assert db.rows("SELECT count(DISTINCT p), count(*), sum(length(pad)) FROM t") == [
        (2001, 100000, 100000 * 1000)
    ]
    assert db.value("SELECT count(*) FROM carbonlake.partitions('t')") == 2001


def test_the_manuals_examples(db):
    manual = (Path(__file__).parents[2] / "docs" / "partitioning.md").read_text()
    db.execute("CREATE TABLE staged AS SELECT date '2025-03-01' AS day, 1 AS customer, 2 AS total")
    for example in re.findall(r"```sql\n(.*?)```", manual, re.DOTALL):
        for statement in example.split(";\n")[:-1]:
            db.execute(statement)
    assert db.value("SELECT count(*) FROM orders") == 1
    sql = "SELECT device, avg(reading) FROM events GROUP BY device"
    assert db.rows(sql) == [(1, 1.0)]
    assert [node["Pushed Group Key"] for node in db.lake_nodes(sql)] == [["device"]] * 2


def bucket_of(number, text, count):
    """As the documentation specifies it."""
    key = b"\2" if number is None else b"\1" + struct.pack(">Q", number + 2**63)
    key += b"\1" + text.encode() + b"\0\0"
    xxh64 = ctypes.CDLL(ctypes.util.find_library("xxhash") or "libxxhash.so.0").XXH64
    xxh64.restype = ctypes.c_uint64
    return xxh64(key, ctypes.c_size_t(len(key)), ctypes.c_uint64(0)) % count


def test_buckets(db):
    rows = (
        "SELECT nullif(i % 500 - 250, 0) AS k, 's' || i % 3 AS s, i FROM generate_series(1, 3000) i"
    )
    create_twins(db, "t", rows, "bucket_by = 'k, s', buckets = 8, sort_scope = 'none'")
    path = db.location("t")
    for table in ("t", "t_heap"):
        db.execute(f"UPDATE {table} SET k = k + 1 WHERE i % 10 = 1")
    assert len(agreed(db, "t")) == 3000

    adds = actions(path, "add", 0) + actions(path, "add", 1)
    assert len({add["path"] for add in adds}) == 16
    check_buckets(db, adds, files_each=2)
    db.execute("SELECT carbonlake.compact('t', 'major')")
    assert len(actions(path, "add")) == 8
    check_buckets(db, actions(path, "add"), files_each=1)


def check_buckets(db, adds, files_each):
    path = db.location("t")
    for add in adds:
        tags = add["tags"]
        assert tags["carbonlake.bucketColumns"] == '[["k","integer"],["s","string"]]'
        assert tags["carbonlake.buckets"] == "8"
        stored = pq.read_table(path / unquote(add["path"])).to_pylist()
        assert {bucket_of(row["k"], row["s"], 8) for row in stored} == {
            int(tags["carbonlake.bucket"])
        }

    for where, most_buckets in [
        ("k = 7 AND s = 's1'", 1),
        ("k IS NULL AND s = 's1' AND i > 0", 1),
        ("(k = -5 OR k = 9::bigint) AND s IN ('s2')", 2),
        ("k = 7", 8),
        ("k = 7 OR s = 's1'", 8),
        ("k <> 7 AND s = 's1'", 8),
    ]:
        assert len(assert_same(db, "t", f"SELECT * FROM @ WHERE {where}")) > 1
        assert files_read(db, f"SELECT * FROM t WHERE {where}") <= most_buckets * files_each


def test_files_of_another_bucketing_are_always_read(db, folder):
    create(db, "four", "k bigint", folder / "t", bucket_by="k", buckets=4)
    create(db, "five", "k bigint", folder / "t", bucket_by="k", buckets=5)
    attach(db, "none", folder / "t")
    for table in ("four", "five", "none"):
        db.execute(f"INSERT INTO {table} SELECT generate_series(1, 100)")
    for k in range(45, 55):
        assert db.column(f"SELECT k FROM none WHERE k = {k}") == [k] * 3
    assert files_read(db, "SELECT k FROM none WHERE k = 50") == 4 + 1 + 1


def test_bad_options(db):
    for options, words in [
        ("partition_by = 'a, b, c'", "scalar"),
        ("partition_by = 'a, a'", "twice"),
        ("bucket_by = 'a'", "together"),
        ("buckets = 2", "together"),
        ("bucket_by = 'a', buckets = 0", "from 1 to"),
    ]:
        with pytest.raises(errors.Error, match=words):
            db.execute(f"CREATE TABLE t (a int, b int, c int[]) USING carbonlake WITH ({options})")
    with pytest.raises(errors.InvalidParameterValue, match="At least one column"):
        db.execute("CREATE TABLE t (a int) USING carbonlake WITH (partition_by = 'a')")
