"""What PostgreSQL expects of a table beyond its rows: snapshots in workers, and wraparound."""

import pytest

from foreign_tables import create

PARALLEL = """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
              SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off"""


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_parallel_workers_read_their_leaders_version(db, folder, kind):
    if kind == "native":
        db.execute("CREATE TABLE t (a int) USING carbonlake WITH (blocklet_rows = 1000)")
    else:
        create(db, "t", "a int", folder, blocklet_rows=1000)
    db.execute("INSERT INTO t SELECT generate_series(1, 20000)")
    query = "SELECT count(*), sum(a) FROM t WHERE md5(a::text) <> ''"
    db.execute(f"{PARALLEL}; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t")
    db.another().execute("DELETE FROM t WHERE a < 9; INSERT INTO t VALUES (-1)")
    assert db.lake_node(query)["Parallel Aware"]
    assert db.rows(query) == [(20000, 200_010_000)]


def test_a_cached_plan_asks_a_stable_function_each_time(db):
    db.execute("""
        CREATE TABLE t USING carbonlake WITH (sort_columns = 'a', blocklet_rows = 10)
          AS SELECT generate_series(1, 50) AS a;
        SET plan_cache_mode = force_generic_plan;
        PREPARE q AS SELECT a FROM t WHERE a = current_setting('test.wanted')::int""")
    for wanted in (3, 44):
        db.execute(f"SET test.wanted = {wanted}")
        assert db.column("EXECUTE q") == [wanted]


def test_no_command_lets_a_table_hold_back_wraparound_protection(db):
    ages = """SELECT relname, relfrozenxid::text, relminmxid::text, reltoastrelid::int FROM pg_class
              WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'carbonlake')"""
    for statement in (
        "CREATE TABLE t USING carbonlake AS SELECT 1 AS a, 'x' AS b",
        "VACUUM FREEZE t",
        "VACUUM FULL t",
        "TRUNCATE t",
        "ALTER TABLE t ADD c float8 DEFAULT random()",
        "ALTER TABLE t SET UNLOGGED",
        "ALTER TABLE t SET ACCESS METHOD heap; ALTER TABLE t SET ACCESS METHOD carbonlake",
        "CREATE MATERIALIZED VIEW v USING carbonlake AS TABLE t",
        "REFRESH MATERIALIZED VIEW v",
    ):
        db.execute(statement)
        assert {row[1:] for row in db.rows(ages)} == {("0", "0", 0)}, statement
