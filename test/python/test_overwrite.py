"""carbonlake.overwrite() and carbonlake.partitions()."""

import threading

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from foreign_tables import actions, agreed, attach, create, newest_version
from harness.cluster import wait_until

COLUMNS = "day date, shop text, n int CHECK (n > -99)"
ROWS = [("2025-01-01", "a", 1), ("2025-01-01", "b", 2), ("2025-01-02", "a", 3), (None, "a", 4)]


@pytest.fixture(params=["native", "foreign"])
def sales(request, db, folder):
    if request.param == "native":
        db.execute(f"CREATE TABLE t ({COLUMNS}) USING carbonlake WITH (partition_by = 'day, shop')")
    else:
        create(db, "t", COLUMNS, folder / "t", partition_by="day, shop")
    db.execute("INSERT INTO t VALUES " + ", ".join(["(%s, %s, %s)"] * 4), sum(ROWS, ()))
    return db


def overwrite(db, query, replace_where=None, dynamic=False):
    sql = "SELECT carbonlake.overwrite('t', %s, replace_where => %s, dynamic => %s)"
    return db.value(sql, [query, replace_where, dynamic])


def numbers(db):
    return db.column("SELECT n FROM t ORDER BY n")


def test_each_form_is_one_commit(sales):
    path = sales.location("t")
    first_day = "day = '2025-01-01'"
    for query, arguments, count, expected, removed in [
        (f"SELECT day, 'c', sum(n) * 10 FROM t WHERE {first_day} GROUP BY 1", [first_day], 1, [3, 4, 30], 2),
        ("VALUES (NULL::date, 'a', 5), (NULL, 'a', 6), ('2025-01-09', 'a', 7)", [None, True], 3, [3, 5, 6, 7, 30], 1),
        ("SELECT NULL, 'a', 8 -- a part of a file", ["n IN (6, 8) -- so"], 1, [3, 5, 7, 8, 30], 1),
        ("SELECT day, shop, n + (SELECT count(*) FROM t) FROM t;", [], 5, [8, 10, 12, 13, 35], 5),
        ("SELECT * FROM t WHERE false", [], 0, [], 4),
    ]:  # fmt: skip
        version = newest_version(path)
        assert overwrite(sales, query, *arguments) == count
        assert sorted(row[2] for row in agreed(sales, "t")) == expected
        assert newest_version(path) == version + 1
        assert len(actions(path, "remove")) == removed
        (info,) = actions(path, "commitInfo")
        assert (info["operation"], info["operationParameters"]["mode"]) == ("WRITE", "Overwrite")
        if len(arguments) == 1:
            assert info["operationParameters"]["predicate"] == arguments[0]


def test_a_failure_changes_nothing(sales):
    row = "SELECT '2025-01-01', 'a', 9"
    for arguments, error, words in [
        ([row, "day = '2025-01-02'"], errors.CheckViolation, "replace_where"),
        (["SELECT NULL, 'a', 9", "day <> '2025-01-02'"], errors.CheckViolation, "replace_where"),
        (["SELECT NULL, 'a', -99"], errors.CheckViolation, "t_n_check"),
        (["SELECT day, shop, 1 / (n - 4) FROM t"], errors.DivisionByZero, "zero"),
        ([row, "true", True], errors.InvalidParameterValue, "together"),
        ([f"{row}; DROP TABLE t"], errors.InvalidParameterValue, "one SELECT"),
        (["DELETE FROM t RETURNING *"], errors.InvalidParameterValue, "one SELECT"),
        ([""], errors.InvalidParameterValue, "one SELECT"),
        (["SELECT * INTO u FROM t"], errors.SyntaxError, "INTO"),
        ([None], errors.NullValueNotAllowed, "query"),
        ([row, "true; DROP TABLE t"], errors.SyntaxError, '";"'),
        ([row, "n = 1) OR (true"], errors.SyntaxError, r'"\)"'),
        ([row, "true FROM t"], errors.InvalidParameterValue, "one condition"),
        ([row, "*"], errors.InvalidParameterValue, "one condition"),
        ([row, ""], errors.InvalidParameterValue, "one condition"),
        ([row, "n"], errors.DatatypeMismatch, "boolean"),
        ([row, "n = 1 AND dya IS NULL"], errors.UndefinedColumn, "QUERY:  n = 1 AND dya"),
    ]:
        with pytest.raises(error, match=words):
            overwrite(sales, *arguments)
    assert overwrite(sales, f"{row} WHERE false", dynamic=True) == 0
    assert numbers(sales) == [1, 2, 3, 4]
    assert newest_version(sales.location("t")) == 1


def test_within_a_transaction(sales):
    other = sales.another()
    with sales.transaction():
        sales.execute("INSERT INTO t VALUES ('2025-01-02', 'a', 5), ('2025-01-03', 'a', 6)")
        sales.execute("DECLARE before CURSOR FOR SELECT count(*) FROM t")
        overwrite(sales, "SELECT day, shop, n * 10 FROM t WHERE n = 5", dynamic=True)
        with sales.transaction(force_rollback=True):
            overwrite(sales, "SELECT NULL, 'z', 0")
            assert numbers(sales) == [0]
        assert numbers(sales) == [1, 2, 4, 6, 50]
        assert sales.value("FETCH before") == 6
        assert numbers(other) == [1, 2, 3, 4]
    assert numbers(other) == [1, 2, 4, 6, 50]


def test_two_at_once_never_both_stay(sales):
    """The partition is new, so neither has a row to delete."""
    other = sales.another()
    native = sales.value("SELECT relkind = 'r' FROM pg_class WHERE relname = 't'")
    query, where = "SELECT '2025-05-05', 'a', {}", "day = '2025-05-05'"
    sales.execute("BEGIN")
    overwrite(sales, query.format(50), where)
    second = threading.Thread(target=overwrite, args=(other, query.format(60), where))
    second.start()
    if native:
        while second.is_alive() and not sales.value(
            "SELECT count(*) FROM pg_locks WHERE NOT granted"
        ):
            second.join(0.01)
        sales.execute("COMMIT")
        second.join()
    else:
        second.join()
        with pytest.raises(errors.SerializationFailure):
            sales.execute("COMMIT")
    assert numbers(sales) == [1, 2, 3, 4, 60]

    sales.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    overwrite(other, "SELECT '2025-06-06', 'a', 70", dynamic=True)
    with pytest.raises(errors.SerializationFailure):
        sales.execute("SELECT carbonlake.overwrite('t', $$SELECT NULL, 'a', 0$$); COMMIT")


@pytest.mark.parametrize("arguments", [[], ["n > 0"], [None, True]])
def test_rows_that_arrive_while_the_query_runs_stay(db, arguments):
    db.execute("CREATE TABLE t USING carbonlake WITH (partition_by = 'p') AS SELECT 0 AS p, 1 AS n")
    db.execute("SELECT pg_advisory_lock(1)")
    query = "SELECT p, n * 10 FROM t, pg_advisory_xact_lock(1)"
    writer = threading.Thread(target=overwrite, args=(db.another(), query, *arguments))
    writer.start()
    wait_until(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted"), "the query to wait")
    db.execute("INSERT INTO t VALUES (0, 2)")
    db.execute("SELECT pg_advisory_unlock(1)")
    writer.join()
    assert numbers(db) == [2, 10]


def test_many_partitions_are_replaced_unread(db):
    db.execute("""
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TABLE t (p int, id int GENERATED ALWAYS AS IDENTITY,
                        twice int GENERATED ALWAYS AS (2 * p) STORED)
          USING carbonlake WITH (partition_by = 'p');
        INSERT INTO t (p) SELECT generate_series(1, 200)""")
    for file in db.location("t").glob("p=1??/*.parquet"):
        file.unlink()
    assert overwrite(db, "SELECT i, -i FROM generate_series(60, 199) i", dynamic=True) == 140
    assert db.rows("SELECT count(*), count(*) FILTER (WHERE id = -p), sum(twice) FROM t") == [
        (200, 140, 200 * 201)
    ]

    db.execute("""
        DROP TABLE t; BEGIN;
        CREATE TABLE t ("M m" mood, n int) USING carbonlake WITH (partition_by = '"M m"');
        INSERT INTO t VALUES ('low', 1), ('high', 2)""")
    overwrite(db, "SELECT 'low', 3", dynamic=True)
    db.execute("COMMIT")
    assert numbers(db) == [2, 3]


def test_a_streaming_table_with_new_columns(db):
    db.execute("""CREATE TABLE t (gone int, p int, n int) USING carbonlake
                  WITH (partition_by = 'p', flush_interval = '1 hour')""")
    db.execute("INSERT INTO t VALUES (0, 1, 1), (0, 2, 2)")
    overwrite(db, "SELECT 0, p, n * 10 FROM t WHERE p = 1", "p = 1")
    assert agreed(db, "t") == [(0, 1, 10), (0, 2, 2)]
    with db.transaction():
        db.execute("INSERT INTO t VALUES (0, 2, 3); ALTER TABLE t DROP gone")
        overwrite(db, "SELECT 2, sum(n) FROM t", dynamic=True)
    assert agreed(db, "t") == [(1, 10), (2, 15)]


def test_what_cannot_be_overwritten(db):
    db.execute("""
        CREATE TABLE t (a int) USING carbonlake;
        CREATE TABLE heap (a int);
        CREATE TABLE parent (a int) PARTITION BY LIST (a);
        CREATE TABLE one PARTITION OF parent FOR VALUES IN (1) USING carbonlake""")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no partition columns"):
        overwrite(db, "SELECT 1", dynamic=True)
    for table, error in [
        ("heap", errors.WrongObjectType),
        ("parent", errors.WrongObjectType),
        ("one", errors.CheckViolation),
    ]:
        with pytest.raises(error):
            db.execute(f"SELECT carbonlake.overwrite('{table}', 'SELECT 2')")
    db.execute("CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING")
    with pytest.raises(errors.FeatureNotSupported, match="rules"):
        overwrite(db, "SELECT 1")
    db.execute("BEGIN READ ONLY")
    with pytest.raises(errors.ReadOnlySqlTransaction):
        overwrite(db, "SELECT 1")


def test_partitions(sales):
    sales.execute("""
        INSERT INTO t VALUES ('2025-01-01', 'a', 5), ('2025-01-01', 'a', 6), (NULL, 'it''s', 7)""")
    sales.execute("DELETE FROM t WHERE n IN (2, 5); SET DateStyle = 'SQL, DMY'")
    rows = sales.rows("SELECT * FROM carbonlake.partitions('t')")
    assert [(row[0], *row[2:5]) for row in rows] == [
        ({"day": "2025-01-01", "shop": "a"}, 2, 2, 1),
        ({"day": "2025-01-02", "shop": "a"}, 1, 1, 0),
        ({"day": None, "shop": "a"}, 1, 1, 0),
        ({"day": None, "shop": "it's"}, 1, 1, 0),
    ]
    for _, predicate, _, num_rows, _, _ in rows:
        assert sales.value(f"SELECT count(*) FROM t WHERE {predicate}") == num_rows
    assert sum(row[5] for row in rows) == sales.value("SELECT size_bytes FROM carbonlake.tables")


def test_partitions_of_other_tables(db, folder):
    table = pa.table({"k": pa.array([10, 9, 10], pa.int32()), "on": [True] * 3, "n": [1, 2, 3]})
    deltalake.write_deltalake(folder / "delta", table, partition_by=["k", "on"])
    pq.write_to_dataset(table.drop_columns("on"), folder / "hive", partition_cols=["k"])
    attach(db, "hive", folder / "hive")
    db.execute(f"""
        CREATE FOREIGN TABLE delta (key numeric(20,2) OPTIONS (column_name 'k'), n bigint)
          SERVER carbonlake OPTIONS (location '{folder}/delta');
        CREATE TABLE plain USING carbonlake AS SELECT 1 AS a;
        CREATE TABLE empty (a int, b int) USING carbonlake WITH (partition_by = 'a')""")
    for name, expected in [
        ("delta", [({"key": 9, "on": True}, 1), ({"key": 10, "on": True}, 2)]),
        ("hive", [({"k": 9}, 1), ({"k": 10}, 2)]),
        ("plain", [({}, 1)]),
        ("empty", []),
    ]:
        assert (
            db.rows(f"SELECT partition, num_rows FROM carbonlake.partitions('{name}')") == expected
        )
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="does not declare"):
        db.execute("SELECT carbonlake.overwrite('delta', 'SELECT 1, 1', dynamic => true)")
