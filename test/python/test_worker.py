"""Background maintenance, and the views that show it."""

import os
import signal

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.peers import read_delta
from harness.session import Session

PRELOADED = {
    "shared_preload_libraries": "carbonlake",
    "carbonlake.maintenance_naptime": "500ms",
    "autovacuum": "off",
    "deadlock_timeout": "200ms",
    "fsync": "off",
}
SMALL_LOADS = 40


@pytest.fixture(scope="module")
def preloaded():
    with Cluster(PRELOADED) as cluster:
        yield cluster


@pytest.fixture
def db(preloaded, new_database):
    log_start = len(preloaded.log())
    session = new_database(preloaded)
    yield session
    session.close()
    preloaded.psql(f"DROP DATABASE IF EXISTS {session.database}")
    assert "was terminated by signal" not in preloaded.log()[log_start:]


def state(db, table, column):
    return db.value(
        f"SELECT {column} FROM carbonlake.tables WHERE table_name = '{table}'::regclass"
    )


def logged(db, table):
    query = "SELECT DISTINCT operation FROM carbonlake.maintenance_log WHERE table_name = %s::regclass AND automatic AND error IS NULL"
    return set(db.column(query, [table]))


def fragment(db, table):
    for i in range(SMALL_LOADS):
        db.execute(f"INSERT INTO {table} SELECT {i} * 10 + g FROM generate_series(0, 9) g")


def settle(db, table):
    wait_until(lambda: state(db, table, "maintenance_due") == [], f"{table} to settle")


def workers(db, kind="upkeep"):
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = %s AND datname = %s AND query LIKE 'analyze%%' AND state = 'active'"
    return db.column(query, [f"carbonlake {kind} worker", db.database])


def slow_to_analyze(db):
    """A table whose ANALYZE lasts until it is cancelled. It runs as the table's owner."""
    db.execute(
        """CREATE FUNCTION slow(a int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(600); RETURN a; END';
           CREATE TABLE t (a int) USING carbonlake;
           CREATE STATISTICS s ON (slow(a)) FROM t;
           INSERT INTO t SELECT generate_series(1, 1000)"""
    )
    wait_until(lambda: workers(db), "the worker to begin")


def test_tables_of_every_database_are_compacted_and_analyzed(db, preloaded, new_database):
    for each in (db, new_database(preloaded)):
        each.execute("CREATE TABLE t (a int) USING carbonlake WITH (sort_columns = 'a')")
        fragment(each, "t")
        settle(each, "t")
        assert state(each, "t", "num_files") < SMALL_LOADS / 2
        assert {"minor compaction", "analyze"} <= logged(each, "t")
        assert state(each, "t", "maintained_at") is not None
        assert each.value("SELECT n_distinct FROM pg_stats WHERE tablename = 't'") == -1
        assert each.column("SELECT a FROM t ORDER BY a") == list(range(SMALL_LOADS * 10))
        assert sorted(read_delta(each.location("t"))["a"].to_pylist()) == list(
            range(SMALL_LOADS * 10)
        )


def test_a_waiting_row_reaches_other_engines_with_no_further_write(db):
    db.execute(
        "CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 second', auto_maintenance = off)"
    )
    with db.transaction():
        db.execute("INSERT INTO t VALUES (1), (2)")
    wait_until(lambda: read_delta(db.location("t")).num_rows == 2, "the flush")
    assert (state(db, "t", "num_rows"), state(db, "t", "tail_rows")) == (2, 0)
    assert logged(db, "t") == {"flush"}


def test_rows_that_wait_are_counted(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 hour')")
    db.execute("INSERT INTO t VALUES (1), (2), (3)")
    assert state(db, "t", "ARRAY[num_rows, tail_rows, num_files]") == [3, 3, 0]


def test_opting_out_and_in(db, folder):
    db.execute("CREATE TABLE manual (a int) USING carbonlake WITH (auto_maintenance = off)")
    for name, option in (("left_alone", ""), ("opted_in", ", auto_maintenance 'on'")):
        db.execute(
            f"""CREATE FOREIGN TABLE {name} (a int) SERVER carbonlake
                OPTIONS (location '{folder}/{name}', "create" 'true'{option})"""
        )
    for table in ("manual", "left_alone", "opted_in"):
        fragment(db, table)
    settle(db, "opted_in")
    assert state(db, "opted_in", "num_files") < SMALL_LOADS / 2
    assert db.value("SELECT count(*) FROM opted_in") == SMALL_LOADS * 10
    for table in ("manual", "left_alone"):
        assert state(db, table, "num_files") == SMALL_LOADS
        assert "minor compaction" in state(db, table, "maintenance_due")
        assert logged(db, table) == set()


def test_a_failing_table_is_reported_and_stops_no_other(db):
    db.execute("CREATE TABLE broken (a int) USING carbonlake WITH (auto_maintenance = off)")
    db.execute("CREATE TABLE sound (a int) USING carbonlake")
    fragment(db, "broken")
    victim = next(db.location("broken").glob("*.parquet"))
    victim.rename(victim.with_name("_aside"))
    db.execute("ALTER TABLE broken SET (auto_maintenance = on)")
    wait_until(lambda: state(db, "broken", "maintenance_error"), "the failure")
    assert victim.name in state(db, "broken", "maintenance_error")
    fragment(db, "sound")
    settle(db, "sound")

    victim.with_name("_aside").rename(victim)
    settle(db, "broken")
    wait_until(lambda: state(db, "broken", "maintenance_error") is None, "the error to clear")
    assert db.value("SELECT count(*) FROM broken") == SMALL_LOADS * 10


def test_a_missing_checkpoint_is_made_up_for(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (auto_maintenance = off)")
    for a in range(10):
        db.execute(f"INSERT INTO t VALUES ({a})")
    assert "checkpoint" not in state(db, "t", "maintenance_due")
    (checkpoint,) = db.location("t").glob("_delta_log/*.checkpoint.parquet")
    checkpoint.unlink()
    assert "checkpoint" in state(db, "t", "maintenance_due")
    db.execute("ALTER TABLE t SET (auto_maintenance = on)")
    settle(db, "t")
    wait_until(lambda: "checkpoint" in logged(db, "t"), "the checkpoint's entry")


def test_a_look_alike_of_the_journal_is_left_alone(preloaded, new_database):
    db = new_database(preloaded, extension=False)
    columns = ", ".join(f"c{i} int" for i in range(10))
    db.execute(
        f"""CREATE SCHEMA carbonlake;
            CREATE TABLE carbonlake.maintenance_journal (relid oid PRIMARY KEY, {columns});
            CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
            CREATE FOREIGN TABLE f () SERVER s;
            INSERT INTO carbonlake.maintenance_journal VALUES ('f'::regclass)"""
    )
    db.execute("DROP FOREIGN TABLE f")
    assert db.value("SELECT count(*) FROM carbonlake.maintenance_journal") == 1


def test_tasks_run_as_the_owner_and_only_the_owner_sees_them(db):
    owner, other = (f"{name}_{db.database}" for name in ("owner", "other"))
    db.execute(
        f"""CREATE ROLE {owner} LOGIN; CREATE ROLE {other} LOGIN;
            CREATE FUNCTION tell(a int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RAISE ''I am %'', current_user; END';
            CREATE TABLE t (a int) USING carbonlake;
            CREATE STATISTICS s ON (tell(a)) FROM t;
            ALTER TABLE t OWNER TO {owner}; GRANT SELECT ON t TO {other};
            INSERT INTO t SELECT generate_series(1, 1000)"""
    )
    wait_until(lambda: state(db, "t", "maintenance_error"), "the failure")
    assert state(db.another(user=owner), "t", "maintenance_error") == f"analyze: I am {owner}"
    fragment(db, "t")
    merges = "SELECT DISTINCT username FROM carbonlake.history('t') WHERE operation = 'OPTIMIZE'"
    wait_until(lambda: db.rows(merges), "a compaction")
    assert db.column(merges) == [owner]
    reader = db.another(user=other)
    assert reader.rows("TABLE carbonlake.maintenance_log") == []
    assert state(reader, "t", "(num_rows, maintenance_due, maintenance_error)::text") == "(1400,,)"
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.execute("TABLE carbonlake.maintenance_journal")

    db.execute("DROP TABLE t")
    assert db.rows("TABLE carbonlake.maintenance_journal") == []


@pytest.mark.parametrize("statement", ["UPDATE t SET a = 0 WHERE a = 1", "DROP TABLE t"])
def test_the_worker_gives_way_to_a_lock(db, statement):
    slow_to_analyze(db)
    db.execute("SET statement_timeout = '60s'")
    db.execute(statement)
    assert db.rows("SELECT error FROM carbonlake.maintenance_log WHERE error IS NOT NULL") == []


def test_the_worker_gives_way_to_drop_database(db, preloaded):
    slow_to_analyze(db)
    db.close()
    with Session.open(preloaded) as admin:
        admin.execute(f"DROP DATABASE {db.database}")
        assert not admin.rows("SELECT FROM pg_database WHERE datname = %s", [db.database])


def test_a_long_task_does_not_delay_a_flush(db):
    slow_to_analyze(db)
    db.execute("CREATE TABLE stream (a int) USING carbonlake WITH (flush_interval = '100 ms')")
    db.execute("INSERT INTO stream VALUES (1)")
    wait_until(lambda: state(db, "stream", "num_files") == 1, "the flush")
    assert workers(db)


def test_rows_that_waited_through_a_crash_are_flushed(new_cluster, new_database):
    cluster = new_cluster(PRELOADED | {"carbonlake.maintenance_naptime": "1h"})
    db = new_database(cluster)
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '100 ms')")
    launcher = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'carbonlake launcher'"
    os.kill(db.value(launcher), signal.SIGSTOP)
    db.execute("INSERT INTO t VALUES (1)")
    location = db.location("t")
    cluster.kill()
    cluster.start()
    wait_until(lambda: read_delta(location).num_rows == 1, "the flush")


def test_writers_stand_in_when_no_worker_process_is_free(new_cluster, new_database):
    settings = {"max_worker_processes": 1, "max_logical_replication_workers": 0}
    db = new_database(new_cluster(PRELOADED | settings))
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    fragment(db, "t")
    assert state(db, "t", "num_files") < SMALL_LOADS
    assert logged(db, "t") == {"minor compaction"}


def test_the_log_keeps_a_hundred_entries_of_a_kind(db):
    db.execute(
        "CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 hour', auto_maintenance = off)"
    )
    for i in range(1, 104):
        db.execute(f"INSERT INTO t SELECT generate_series(1, {i})")
        db.execute("SELECT carbonlake.flush('t')")
    log = "SELECT num_rows FROM carbonlake.maintenance_log WHERE NOT automatic ORDER BY finished_at"
    assert db.column(log) == list(range(4, 104))
