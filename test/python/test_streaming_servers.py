"""Streaming tables through crashes and on standbys."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import psycopg

from harness.cluster import wait_until
from harness.peers import read_delta
from harness.session import Session
from maintenance import held_up

NUM_WRITERS = 3


def insert_until_crash(session, numbers, acknowledged):
    with contextlib.suppress(psycopg.OperationalError):
        while True:
            number = next(numbers)
            session.execute("INSERT INTO t VALUES (%s)", [number])
            acknowledged.append(number)


def crash_under_load(db, numbers, acknowledged):
    """Kills the server during some writer's handover, or as soon after its start as we can."""
    watcher = db.another()
    goal = len(acknowledged) + 300
    handing_over = "SELECT count(*) FROM pg_locks WHERE mode = 'ShareUpdateExclusiveLock'"
    with ThreadPoolExecutor(NUM_WRITERS) as pool:
        writers = [
            pool.submit(insert_until_crash, db.another(), numbers, acknowledged)
            for _ in range(NUM_WRITERS)
        ]
        try:
            wait_until(
                lambda: len(acknowledged) >= goal and watcher.value(handing_over), "a handover"
            )
        finally:
            db.cluster.kill()
    for writer in writers:
        writer.result()
    db.cluster.start()


def assert_once(rows, acknowledged, num_crashes):
    assert len(rows) == len(set(rows))
    assert set(acknowledged) <= set(rows)
    assert len(rows) <= len(acknowledged) + num_crashes * NUM_WRITERS


def test_every_row_survives_exactly_once(new_cluster, new_database):
    cluster = new_cluster()
    db = new_database(cluster)
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '20 ms')")
    location = db.location("t")
    numbers, acknowledged = itertools.count(), []
    for num_crashes in range(1, 4):
        crash_under_load(db, numbers, acknowledged)
        rows = db.another().column("SELECT a FROM t")
        assert_once(rows, acknowledged, num_crashes)
        published = read_delta(location)["a"].to_pylist()
        assert len(published) == len(set(published) & set(rows)) > 0

    # This handover has written its file, and waits for the commit lock when the server dies.
    session = db.another()
    session.execute("ALTER TABLE t SET (flush_interval = '1 hour')")
    session.execute("INSERT INTO t VALUES (-1)")
    session.execute("BEGIN; LOCK carbonlake.native_commits IN SHARE MODE")
    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor(1) as pool:
        flush = pool.submit(db.another().execute, "SELECT carbonlake.flush('t')")
        try:
            wait_until(lambda: session.value(blocked), "the flush to reach its commit")
        finally:
            cluster.kill()
    assert isinstance(flush.exception(), psycopg.OperationalError)
    cluster.start()

    # And this one commits, but its version does not reach the log.
    assert db.another().value("SELECT carbonlake.flush('t')") > 0
    cluster.kill()
    max(location.glob("_delta_log/*.json")).unlink()
    cluster.start()
    assert sorted(db.another().column("SELECT a FROM t")) == sorted([-1, *rows])
    assert sorted(read_delta(location)["a"].to_pylist()) == sorted([-1, *rows])


def test_a_standby_reads_the_tail(new_cluster, new_database):
    primary = new_cluster({"shared_preload_libraries": "carbonlake"})
    db = new_database(primary)
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 hour')")
    db.execute("INSERT INTO t SELECT generate_series(1, 2000)")
    standby = new_cluster(standby_of=primary)
    totals = "SELECT count(*), sum(a) FROM t"
    with Session.open(standby, db.database) as reader:
        for step in [
            "INSERT INTO t VALUES (5000)",
            "DELETE FROM t WHERE a = 7",
            "SELECT carbonlake.flush('t')",
            "INSERT INTO t VALUES (6000)",
        ]:
            db.execute(step)
            standby.wait_for_replay(primary)
            assert reader.rows(totals) == db.rows(totals)
        standby.promote()
        assert reader.value("SELECT carbonlake.flush('t')") == 1
        assert read_delta(reader.location("t")).num_rows == 2001


# What the old primary does to a table with row 1 in a file and 2 and 3 in the tail, and the outcome.
LOST_TRANSACTIONS = {
    "flushed": (["INSERT INTO @ VALUES (4)", "SELECT carbonlake.flush('@')"], [1, 2, 3, 4]),
    "updated": (["UPDATE @ SET a = -a WHERE a < 3"], [-2, -1, 3]),
    "moved": (["UPDATE @ SET a = 9 WHERE a = 2", "SELECT carbonlake.flush('@')"], [1, 3, 9]),
    "truncated": (["TRUNCATE @"], []),
    "overwritten": (["SELECT carbonlake.overwrite('@', 'VALUES (7)', 'a > 2')"], [1, 2, 7]),
    "released": (["SELECT carbonlake.release('@')"], [1, 2, 3]),
    "spared": (["DELETE FROM @ WHERE a = 1"], [2, 3]),
}


def test_a_failover_neither_doubles_nor_loses_waiting_rows(new_cluster, new_database, folder):
    primary = new_cluster({"carbonlake.default_location": folder})
    old = new_database(primary)
    for table in [*LOST_TRANSACTIONS, "raced"]:
        options = "USING carbonlake WITH (flush_interval = '1 hour')"
        old.execute(f"CREATE TABLE {table} {options} AS SELECT 1 AS a")
        old.execute(f"INSERT INTO {table} VALUES (2), (3)")
    old.execute("CREATE TEMP TABLE scratch USING carbonlake AS SELECT 1 AS a")
    standby = new_cluster(standby_of=primary)

    # The standby gets a row that came while the flush was committing, and not the flush.
    late, blocker = old.another(), old.another()
    late.execute("BEGIN; SELECT pg_current_xact_id()")
    blocker.execute("BEGIN; LOCK carbonlake.native_commits IN SHARE MODE")
    with held_up(old, "SELECT carbonlake.flush('raced')"):
        late.execute("INSERT INTO raced VALUES (4); COMMIT")
        standby.wait_for_replay(primary)
        standby.promote()
        blocker.execute("COMMIT")
    for table, (statements, _) in LOST_TRANSACTIONS.items():
        for sql in statements:
            old.execute(sql.replace("@", table))

    with Session.open(standby, old.database) as new:
        new.execute("BEGIN; SELECT carbonlake.reclaim(); ROLLBACK")
        assert new.value("SELECT carbonlake.reclaim()") == len(LOST_TRANSACTIONS) + 1
        assert not [notice for notice in new.notices if "twice" in notice]
        for table, (_, rows) in LOST_TRANSACTIONS.items():
            assert new.column(f"SELECT a FROM {table} ORDER BY a") == rows, table
        assert new.column("SELECT a FROM raced ORDER BY a") == [1, 2, 3, 4]

        # The two servers now use the same transaction ids, so one's flush says nothing to the other.
        old.execute("INSERT INTO flushed VALUES (5)")
        for _ in range(50):
            new.execute("SELECT pg_current_xact_id()")
        new.execute("INSERT INTO flushed VALUES (6)")
        new.execute("SELECT carbonlake.flush('flushed')")
    old.execute("SELECT carbonlake.reclaim('flushed')")
    assert old.column("SELECT a FROM flushed ORDER BY a") == [1, 2, 3, 4, 5, 6]
    assert 'lake table "flushed" may now have up to 1 rows twice' in old.notices
