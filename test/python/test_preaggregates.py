"""Pre-aggregates answer the queries that they cover, exactly, whatever happens to the table."""

from pathlib import Path

import psycopg
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from twins import answer, create_twins, failed

ROWS = """
SELECT i AS id, CASE WHEN i % 13 > 0 THEN 'city ' || i % 5 END AS city, i % 3 AS kind,
  timestamp '2023-12-20' + i * interval '53 minutes' AS ts,
  timestamptz '2023-12-20 00:00Z' + i * interval '53 minutes' AS instant,
  (CASE WHEN i % 7 > 0 THEN i % 300 / 100.0 END)::numeric(8, 2) AS price, (i % 40 / 8.0)::float8 AS weight
FROM generate_series({}, {}) i
"""
KEYS = ["city", "kind", "date_trunc('day', ts)", "date_trunc('day', instant)"]
MEASURES = ["sum(price)", "max(weight)", "stddev(id)", "count(*) FILTER (WHERE weight > 2)"]
TOTALS = "SELECT city, count(*), sum(price), max(weight) FROM @ GROUP BY 1"


def define(db, table="t", name="daily", keys=KEYS, measures=MEASURES):
    db.execute("SELECT carbonlake.preaggregate(%s, %s, %s, %s)", [table, name, keys, measures])


def run(db, template=TOTALS):
    """Checks the answer. Returns the pre-aggregate, the files it answered for, and those read."""
    sql = template.replace("@", "t")
    node = db.lake_node(sql)
    assert answer(db, sql) == answer(db, template.replace("@", "t_heap")), sql
    return node.get("Pre-aggregate"), node.get("Files From Pre-aggregate"), node.get("Files Read")


def change(db, template):
    for table in ("t", "t_heap"):
        db.execute(template.replace("@", table))


def stored_files(db):
    folder = Path(db.value("SHOW data_directory"), "carbonlake")
    database = db.value("SELECT oid FROM pg_database WHERE datname = current_database()")
    return list(folder.glob(f"{database}/pgsql_tmp_preaggregates/*/*"))


def listed(db):
    return db.rows("SELECT name, group_by, measures FROM carbonlake.preaggregates ORDER BY 1")


@pytest.fixture
def t(db):
    create_twins(db, "t", ROWS.format(1, 4000), "blocklet_rows = 1500")
    define(db)
    return db


def test_a_correlated_subquery(t):
    sql = "SELECT k, (SELECT sum(price) FROM @ WHERE kind = k) FROM generate_series(-20, 3) k"
    assert answer(t, sql.replace("@", "t")) == answer(t, sql.replace("@", "t_heap"))
    node = t.lake_node(sql.replace("@", "t"))
    assert node["Pre-aggregate"] == "daily"
    assert node["Loops From Kept Groups"] > 0


def test_what_is_covered(t):
    for sql in [
        TOTALS,
        "SELECT avg(price), count(price), var_pop(id), count(*) FILTER (WHERE weight > 2) FROM @",
        "SELECT upper(city), sum(price) FROM @ WHERE kind + 1 IN (1, 3) OR city IS NULL GROUP BY 1",
        "SELECT city, kind, count(*) FROM @ GROUP BY CUBE (1, 2) HAVING sum(price) > 300",
        "SELECT kind, count(DISTINCT city), min(city), sum(DISTINCT kind) FROM @ GROUP BY 1",
        "SELECT DISTINCT city FROM @",
        "SELECT date_trunc('month', ts), ts::date, extract(dow FROM ts), count(*) FROM @ GROUP BY 1, 2, 3",
        "SELECT date_trunc('week', instant), sum(price) FROM @ GROUP BY 1 ORDER BY 2, 1 LIMIT 3",
        "SELECT sum(price) FROM @ WHERE ts >= '2024-01-03' AND ts < '2024-02-01'",
        "SELECT sum(price) FROM @ WHERE date_trunc('day', ts) = '2024-01-03'",
        "SELECT sum(price) FROM @ WHERE city = 'city 1' AND city LIKE '%2'",
    ]:
        assert run(t, sql) == ("daily", 1, 0), sql
    for sql in [
        "SELECT sum(weight) FROM @",
        "SELECT sum(kind) FROM @",
        "SELECT count(DISTINCT price) FROM @",
        "SELECT count(*) FROM @ WHERE id > 5",
        "SELECT count(*) FROM @ WHERE ts <= '2024-01-03'",
        "SELECT count(*) FILTER (WHERE weight > 3) FROM @",
        "SELECT date_trunc('hour', ts), count(*) FROM @ GROUP BY 1",
    ]:
        assert run(t, sql) == (None, 0, 1), sql

    define(t, name="weekly", keys=["date_trunc('week', ts)"], measures=["count(DISTINCT city)"])
    assert run(t, "SELECT count(DISTINCT city) FROM @")[0] == "weekly"
    assert run(t, "SELECT date_trunc('month', ts), count(*) FROM @ GROUP BY 1")[0] == "daily"

    t.execute("SET timezone = 'America/Santiago'")  # Its clocks change at midnight.
    sql = "SELECT date_trunc('month', instant), sum(price) FROM @"
    sql += " WHERE date_trunc('day', instant) > '2024-01-05' GROUP BY 1"
    assert [run(t, sql) for _ in range(2)] == [("daily", 1, 1), ("daily", 1, 0)]


def test_every_snapshot_is_exact(t):
    old = t.another()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert run(old) == ("daily", 1, 0)

    change(t, f"INSERT INTO @ {ROWS.format(5000, 5100)}")
    assert [run(t), run(t.another())] == [("daily", 2, 1), ("daily", 2, 0)]
    with t.transaction(force_rollback=True):
        change(t, f"INSERT INTO @ {ROWS.format(6000, 6010)}")
        assert run(t) == ("daily", 2, 0)
        change(t, "DELETE FROM @ WHERE id BETWEEN 10 AND 30")
        assert run(t) == ("daily", 1, 1)
    assert run(t) == ("daily", 2, 0)

    change(t, "DELETE FROM @ WHERE id = 77")
    assert [run(t), run(t)] == [("daily", 2, 1), ("daily", 2, 0)]
    change(t, "UPDATE @ SET price = 9, city = 'moved' WHERE id % 100 = 0")
    assert [run(t), run(t)] == [("daily", 3, 3), ("daily", 3, 0)]
    assert run(old)[:2] == ("daily", 1)
    old.execute("COMMIT")
    assert run(t.another())[:2] == ("daily", 3)

    change(t, f"TRUNCATE @; INSERT INTO @ {ROWS.format(1, 9)}")
    assert run(t) == ("daily", 1, 1)
    assert len(stored_files(t)) == 1


def test_damaged_and_missing_files_are_made_again(t):
    (path,) = stored_files(t)
    whole = path.read_bytes()
    for damaged in [whole[:100] + bytes([whole[100] ^ 1]) + whole[101:], whole[:-1], b""]:
        path.write_bytes(damaged)
        fresh = t.another()
        assert run(fresh) == ("daily", 1, 1)
        assert any("damaged pre-aggregate" in notice for notice in fresh.notices)
    path.unlink()
    assert [run(t.another()) for _ in range(2)] == [("daily", 1, 1), ("daily", 1, 0)]


def test_a_failing_measure_fails_only_queries_that_use_it(t):
    define(t, name="risky", keys=["kind"], measures=["sum(100 / id)"])
    change(t, f"INSERT INTO @ {ROWS.format(0, 1)}")
    assert run(t, "SELECT kind, count(*) FROM @ GROUP BY 1")[:2] == ("risky", 1)
    assert run(t, "SELECT sum(100 / id) FROM @ WHERE kind = 1")[:2] == ("risky", 1)
    assert failed(answer(t, "SELECT sum(100 / id) FROM t"))
    with pytest.raises(psycopg.errors.DivisionByZero):
        define(t, name="again", keys=[], measures=["sum(100 / id)"])


def test_definitions_follow_transactions_and_ddl(t):
    t.execute("PREPARE kinds AS SELECT kind, sum(kind) FROM t GROUP BY 1")
    assert "Pre-aggregate" not in t.lake_node("EXECUTE kinds")
    with t.transaction(force_rollback=True):
        define(t, name="gone", keys=["kind"], measures=["sum(kind)"])
        assert t.lake_node("EXECUTE kinds")["Pre-aggregate"] == "gone"
        t.execute("SELECT carbonlake.drop_preaggregate('t', 'daily')")
        assert run(t)[0] is None
    assert "Pre-aggregate" not in t.lake_node("EXECUTE kinds")
    assert run(t.another()) == ("daily", 1, 1)

    define(t, name="by 'kind'", keys=["t.kind % 2"], measures=["avg(weight)"])
    assert listed(t)[0] == ("by 'kind'", ["(kind % 2)"], ["avg(weight)"])
    assert len(stored_files(t)) == 2
    t.another().execute("DROP TABLE t")
    assert t.value("SELECT count(*) FROM carbonlake.preaggregate_definitions") == 0
    assert stored_files(t) == []
    t.execute("DROP EXTENSION carbonlake")


def test_definitions_follow_a_foreign_tables_columns(t):
    t.execute("ALTER TABLE t RENAME TO native")
    t.execute("SELECT carbonlake.attach('t', %s)", [str(t.location("native"))])
    t.execute("SELECT carbonlake.drop_preaggregate('native', 'daily')")
    define(t)
    define(t, name="kinds", keys=["kind % 2"], measures=["avg(weight)"])
    t.execute("ALTER TABLE t ALTER kind OPTIONS (column_name 'kind')")
    change(t, 'ALTER TABLE @ RENAME kind TO "The Kind"')
    assert listed(t)[1] == ("kinds", ['("The Kind" % 2)'], ["avg(weight)"])
    assert run(t, 'SELECT "The Kind" % 2, avg(weight) FROM @ GROUP BY 1') == ("kinds", 1, 0)
    change(t, "ALTER TABLE @ ALTER price TYPE numeric(12, 4)")
    assert run(t) == ("daily", 1, 1)
    change(t, "ALTER TABLE @ DROP price")
    assert [row[0] for row in listed(t)] == ["kinds"]
    change(t, 'ALTER TABLE @ ALTER "The Kind" TYPE bigint')
    assert listed(t) == []
    assert sum("dropping pre-aggregate" in notice for notice in t.notices) == 2


def test_bad_definitions(t):
    t.execute("CREATE FUNCTION mine(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'")
    location = t.location("t")
    t.execute(
        f"CREATE FOREIGN TABLE pg_temp.brief (city text) SERVER carbonlake OPTIONS (location '{location}')"
    )
    for arguments, message in [
        ({"name": "daily"}, "already exists"),
        ({"name": ""}, "must have from 1 to 63 bytes"),
        ({"name": None}, "cannot be null"),
        ({"table": "t_heap"}, "not a lake table"),
        ({"table": "1"}, "does not exist"),
        ({"table": "brief"}, "temporary table"),
        ({"keys": [None]}, "cannot be null"),
        ({"keys": ["nothing"]}, "does not exist"),
        ({"keys": ["$1"]}, "no parameter"),
        ({"keys": ["city; DROP TABLE t"]}, "syntax error"),
        ({"keys": ["city FROM t_heap"]}, "one expression"),
        ({"keys": [""]}, "one expression"),
        ({"keys": ["sum(id)"]}, "not allowed"),
        ({"keys": ["(SELECT 1)"]}, "subqueries"),
        ({"keys": ["ctid"]}, "system columns"),
        ({"keys": ["mine(id)"]}, "built-in"),
        ({"keys": ["random()"]}, "volatile"),
        ({"keys": ["instant > now()"]}, "may change"),
        ({"measures": ["sum(id) + 1"]}, "one call"),
        ({"measures": ["array_agg(id)"]}, "array_agg.* is not supported"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            define(t, **{"name": "bad", **arguments})
    with pytest.raises(psycopg.errors.UndefinedObject):
        t.execute("SELECT carbonlake.drop_preaggregate('t', 'bad')")
    assert len(listed(t)) == 1


def test_privileges_and_row_security(t):
    role = f"reader_{t.database}"
    t.execute(f"CREATE ROLE {role} LOGIN")
    user = t.another(user=role)
    assert listed(user) == []
    for sql in [
        TOTALS.replace("@", "t"),
        "SELECT carbonlake.preaggregate('t', 'mine')",
        "SELECT carbonlake.drop_preaggregate('t', 'daily')",
        "INSERT INTO carbonlake.preaggregate_definitions VALUES ('t', 'mine', '{}', '{}', '{}')",
        "DELETE FROM carbonlake.preaggregate_definitions",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            user.execute(sql)

    change(t, f"GRANT SELECT (city) ON @ TO {role}")
    assert run(user, "SELECT city, count(*) FROM @ GROUP BY 1") == ("daily", 1, 0)
    assert user.rows("SELECT name, size_bytes FROM carbonlake.preaggregates") == [("daily", None)]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        user.execute("SELECT sum(price) FROM t")

    change(t, f"GRANT SELECT ON @ TO {role}; ALTER TABLE @ ENABLE ROW LEVEL SECURITY")
    change(t, "CREATE POLICY p ON @ USING (kind = 1)")
    assert run(user) == ("daily", None, None)  # Row security hides the counters.
    change(t, "ALTER POLICY p ON @ USING (id < 100)")
    assert run(user) == (None, None, None)


def test_dump_and_restore(t, new_database):
    t.execute("SET datestyle = 'SQL, DMY'")
    define(t, name="early", keys=["ts < '02/01/2024'"], measures=[])
    t.execute("RESET datestyle")
    copy = new_database(extension=False)
    archive = str(t.cluster.root / "preaggregates.dump")
    t.cluster.run("pg_dump", "-Fc", "-f", archive, database=t.database)
    t.cluster.run("pg_restore", "--exit-on-error", "-j2", "-d", copy.database, archive)
    assert listed(copy) == listed(t)
    assert [run(copy), run(copy)] == [("daily", 1, 1), ("daily", 1, 0)]
    assert run(copy, "SELECT ts < '2024-01-02', count(*) FROM @ GROUP BY 1")[0] == "early"


def test_foreign_table_that_another_engine_changes(db, folder):
    def rows(first):
        return pa.table({"part": ["a", "b", "a"], "n": [first, first + 1, first + 2]})

    def totals():
        sql = "SELECT part, sum(n)::int FROM f GROUP BY 1 ORDER BY 1"
        assert db.lake_node(sql)["Files From Pre-aggregate"] == len(DeltaTable(folder).file_uris())
        return db.rows(sql)

    write_deltalake(folder, rows(1), partition_by=["part"])
    db.execute("SELECT carbonlake.attach('f', %s)", [str(folder)])
    before = sorted(folder.rglob("*"))
    define(db, "f", keys=["part"], measures=["sum(n)"])
    assert totals() == [("a", 4), ("b", 2)]
    assert sorted(folder.rglob("*")) == before
    write_deltalake(folder, rows(10), mode="append")
    assert totals() == [("a", 26), ("b", 13)]
    DeltaTable(folder).delete("n = 3")
    assert totals() == [("a", 23), ("b", 13)]
    db.another().execute("DROP FOREIGN TABLE f")
    assert stored_files(db) == []
