"""Places where streaming, ALTER, maintenance and partitioned tables meet."""

import psycopg
import pytest

from harness.peers import read_delta
from maintenance import operations

VALUES = "SELECT b FROM t ORDER BY a"


@pytest.fixture
def old(db):
    """A session whose snapshot sees rows 1 and 2 of `t` in a file, and 3 and 4 in the tail."""
    db.execute("""
        CREATE TABLE t USING carbonlake WITH (flush_interval = '1 hour') AS
          SELECT i AS a, i AS b FROM generate_series(1, 2) i""")
    db.execute("INSERT INTO t VALUES (3, 3), (4, 4)")
    session = db.another()
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    return session


def test_an_old_snapshot_keeps_its_tail_rows_through_its_own_flush(db, old):
    db.execute("UPDATE t SET b = 30 WHERE a = 3")
    assert old.value("SELECT carbonlake.flush('t')") == 1
    assert old.column(VALUES) == [1, 2, 3, 4]
    old.execute("COMMIT")
    assert db.column(VALUES) == [1, 2, 30, 4]


@pytest.mark.parametrize(
    "sql", ["SELECT carbonlake.overwrite('t', 'VALUES (7, 7)')", "ALTER TABLE t ADD c int"]
)
def test_an_old_snapshot_cannot_take_over_an_updated_tail(db, old, sql):
    db.execute("UPDATE t SET b = 30 WHERE a = 3")
    with pytest.raises(psycopg.errors.SerializationFailure):
        old.execute(sql)
    old.execute("ROLLBACK")
    assert db.column(VALUES) == [1, 2, 30, 4]


def test_an_old_snapshot_may_alter_beside_inserters(db, old):
    db.execute("INSERT INTO t VALUES (5, 5)")
    old.execute("ALTER TABLE t ADD c int; COMMIT")
    assert sorted(read_delta(db.location("t"))["b"].to_pylist()) == [1, 2, 3, 4, 5]


def test_a_snapshot_from_before_a_purge_is_told_to_retry(db, old):
    db.execute("SELECT carbonlake.purge('t')")
    with pytest.raises(psycopg.errors.SerializationFailure, match='concurrent purge of "t"'):
        old.execute(VALUES)
    old.execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("DELETE FROM t WHERE a = 1")
    assert old.column(VALUES) == [1, 2, 3, 4]


def test_functions_given_a_parent_or_a_materialized_view(db):
    db.execute("""
        CREATE TABLE t (a int, b int) PARTITION BY LIST (a) WITH (flush_interval = '1 hour');
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1) USING carbonlake;
        CREATE TABLE two PARTITION OF t FOR VALUES IN (2) USING carbonlake;
        CREATE TABLE rest PARTITION OF t DEFAULT;
        CREATE MATERIALIZED VIEW m USING carbonlake AS TABLE t""")
    db.execute("INSERT INTO t VALUES (1, 1), (2, 2), (2, 2), (3, 3)")
    assert db.value("SELECT carbonlake.flush('t')") == 3
    assert [read_delta(db.location(name)).num_rows for name in ("one", "two")] == [1, 2]
    with pytest.raises(psycopg.errors.WrongObjectType, match="Name one of its partitions"):
        db.execute("SELECT carbonlake.files('t')")
    with pytest.raises(psycopg.errors.WrongObjectType, match="cannot change materialized view"):
        db.execute("SELECT carbonlake.load('m', '/nowhere.csv')")


@pytest.mark.parametrize(
    ("sql", "after"),
    [
        ("TRUNCATE t", []),
        ("SELECT carbonlake.restore('t', 0)", [1, 2]),
        ("SELECT carbonlake.flush('t'); DELETE FROM t WHERE a = 3; TRUNCATE t", []),
        ("SELECT carbonlake.overwrite('t', 'VALUES (7, 7)')", [7]),
        ("SELECT carbonlake.overwrite('t', 'VALUES (3, 0)', 'a IN (2, 3)')", [1, 0, 4]),
        ("SELECT carbonlake.overwrite('t', 'TABLE t LIMIT 0', 'a > 2')", [1, 2]),
        (
            "SELECT carbonlake.compact('t', 'major'); SELECT carbonlake.restore('t', 0);"
            " DELETE FROM t WHERE a = 1; INSERT INTO t VALUES (5, 5)",
            [2, 5],
        ),
    ],
)
def test_replaced_tail_rows_can_be_restored(db, old, sql, after):
    db.execute(f"BEGIN; {sql}; ROLLBACK")
    db.execute(sql)
    location = db.location("t")
    assert db.column(VALUES) == db.another().column(VALUES) == after
    assert read_delta(location).sort_by("a")["b"].to_pylist() == after
    assert db.value("SELECT num_rows FROM carbonlake.tables") == len(after)
    assert operations(db, "t")[1] == "STREAMING UPDATE"
    assert sorted(read_delta(location, 1)["b"].to_pylist()) == old.column(VALUES) == [1, 2, 3, 4]
    old.execute("COMMIT")
    db.execute("SELECT carbonlake.restore('t', 1)")
    assert db.column(VALUES) == [1, 2, 3, 4]
