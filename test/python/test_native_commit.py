"""The native commit: crashes, concurrent inserters, publication and cancellation."""

import contextlib
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import deltalake
import psycopg
import pyarrow
import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.peers import read_delta


def delta_values(location, version=None):
    return sorted(read_delta(location, version).column("a").to_pylist())


def log_file(location, version):
    return location / "_delta_log" / f"{version:020}.json"


def data_files(location):
    return sorted(location.glob("*.parquet"))


def wait_for_event(db, session, event):
    query = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"
    pid = session.info.backend_pid
    wait_until(lambda: db.value(query, [pid]) == event, f"a wait for {event}")


def test_every_version_reaches_the_log(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    location = db.location("t")
    db.execute("INSERT INTO t VALUES (2)")
    db.execute("TRUNCATE t")
    db.execute("BEGIN; INSERT INTO t VALUES (9); TRUNCATE t; INSERT INTO t VALUES (3); COMMIT")

    assert db.location("t") == location
    assert [delta_values(location, version) for version in range(4)] == [[1], [1, 2], [], [3]]
    history = reversed(deltalake.DeltaTable(location).history())
    operations = [commit["operation"] for commit in history]
    assert operations == ["CREATE TABLE AS SELECT", "WRITE", "TRUNCATE", "WRITE"]
    assert len(data_files(location)) == 3
    size = db.value("SELECT size_bytes FROM carbonlake.tables")
    assert size == sum(deltalake.DeltaTable(location).get_add_actions()["size_bytes"].to_pylist())


@pytest.mark.parametrize("next_use", ["SELECT * FROM t", "INSERT INTO t VALUES (4)"])
def test_kill_between_commit_and_publication(new_cluster, new_database, next_use):
    # Waiting for a standby that never comes holds a backend just after its commit record.
    cluster = new_cluster({"synchronous_standby_names": "absent", "synchronous_commit": "local"})
    db = new_database(cluster)
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    location = db.location("t")
    committed, queued = db.another(), db.another()
    committed.execute("SET synchronous_commit = on")

    with ThreadPoolExecutor() as pool:
        pool.submit(committed.execute, "INSERT INTO t VALUES (2)")
        wait_for_event(db, committed, "SyncRep")
        pool.submit(queued.execute, "INSERT INTO t VALUES (3)")
        wait_for_event(db, queued, "object")
        seen = db.column("SELECT a FROM t")
        cluster.kill()
    assert seen == [1]
    assert len(data_files(location)) == 3
    assert delta_values(location) == [1]

    cluster.start()
    db.another().execute(next_use)
    expected = [1, 2, 4] if "INSERT" in next_use else [1, 2]
    assert delta_values(location) == expected
    assert db.another().column("SELECT a FROM t ORDER BY a") == expected


def test_kill_during_concurrent_inserts(new_cluster, new_database):
    cluster = new_cluster({"synchronous_commit": "off"})
    db = new_database(cluster)
    db.execute("CREATE TABLE heap (a int); CREATE TABLE t (a int) USING carbonlake")
    location = db.location("t")
    numbers = itertools.count()
    acknowledged = []

    def insert_until_killed(session):
        with contextlib.suppress(psycopg.OperationalError):
            for n in numbers:
                session.execute(f"INSERT INTO heap VALUES ({n}); INSERT INTO t VALUES ({n})")
                acknowledged.append(n)

    for _ in range(5):
        goal = len(acknowledged) + 20
        with ThreadPoolExecutor() as pool:
            inserters = [pool.submit(insert_until_killed, db.another()) for _ in range(3)]
            try:
                wait_until(lambda goal=goal: len(acknowledged) >= goal, "some commits")
            finally:
                cluster.kill()
        for inserter in inserters:
            inserter.result()
        cluster.start()
        rows = db.another().column("SELECT a FROM t ORDER BY a")
        assert rows == db.another().column("SELECT a FROM heap ORDER BY a")
        assert rows == delta_values(location)
        assert set(acknowledged) <= set(rows)


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_inserters_never_conflict_or_deadlock(db, level):
    db.execute("CREATE TABLE t (a int) USING carbonlake; CREATE TABLE u (a int) USING carbonlake")

    def insert(session, client):
        first, second = ("t", "u") if client % 2 else ("u", "t")
        for n in range(client * 15, client * 15 + 15):
            session.execute(
                f"BEGIN ISOLATION LEVEL {level}; INSERT INTO {first} VALUES ({n});"
                f"INSERT INTO {second} VALUES ({n}); COMMIT"
            )

    with ThreadPoolExecutor() as pool:
        list(pool.map(insert, [db.another() for _ in range(4)], range(4)))
    for table in "tu":
        writes = f"SELECT count(*) FROM carbonlake.history('{table}') WHERE operation = 'WRITE'"
        assert db.value(writes) == 60
        assert db.column(f"SELECT a FROM {table} ORDER BY a") == list(range(60))
        assert delta_values(db.location(table)) == list(range(60))


def test_failed_publication_warns_and_is_finished_later(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    location = db.location("t")
    (location / "_delta_log").chmod(0o500)
    db.execute("INSERT INTO t VALUES (1)")
    assert any("committed, but not published" in notice for notice in db.notices)
    assert db.column("SELECT a FROM t") == [1]
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("INSERT INTO t VALUES (2)")
    assert delta_values(location) == []

    (location / "_delta_log").chmod(0o700)
    assert db.column("SELECT a FROM t") == [1]
    assert delta_values(location) == [1]


def test_lost_end_of_the_log_is_restored(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    location = db.location("t")
    for n in range(1, 4):
        db.execute(f"INSERT INTO t VALUES ({n})")
    for version in range(1, 4):
        log_file(location, version).unlink()
    assert db.another().value("SELECT count(*) FROM t") == 3
    assert delta_values(location, 2) == [1, 2]
    assert delta_values(location) == [1, 2, 3]


@pytest.mark.parametrize("version", [1, 2])
def test_outside_writer_stops_writes(db, version):
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    db.execute("INSERT INTO t VALUES (1)")
    location = db.location("t")
    intruder = log_file(location, version)
    intruder.write_text('{"commitInfo":{}}\n')

    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=f"Version {version} in"):
        db.execute("INSERT INTO t VALUES (2)")
    assert db.another().column("SELECT a FROM t") == [1]
    assert intruder.read_text() == '{"commitInfo":{}}\n'
    assert len(data_files(location)) == 1

    intruder.unlink()
    db.execute("INSERT INTO t VALUES (3)")
    assert delta_values(location) == [1, 3]


def test_delta_rs_declines_to_write(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1::bigint AS a")
    with pytest.raises(deltalake.exceptions.DeltaError, match="(?i)feature"):
        deltalake.write_deltalake(db.location("t"), pyarrow.table({"a": [2]}), mode="append")


def test_one_failing_table_undoes_the_others(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake; CREATE TABLE u (a int) USING carbonlake")
    log_file(db.location("u"), 1).write_text("{}\n")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        db.execute("INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)")
    assert db.value("SELECT count(*) FROM t") == 0
    assert data_files(db.location("t")) == []
    db.execute("INSERT INTO t VALUES (2)")
    assert delta_values(db.location("t"), 1) == [2]


def test_long_history_opens_in_a_new_session(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    db.execute("DO $$ BEGIN FOR i IN 1..260 LOOP TRUNCATE t; COMMIT; END LOOP; END $$")
    db.execute("INSERT INTO t VALUES (1)")
    assert db.another().column("SELECT a FROM t") == [1]


@pytest.mark.parametrize("seed", range(3))
def test_random_transactions_match_a_heap(db, seed):
    db.execute("CREATE TABLE heap (a int, pad text)")
    db.execute("CREATE TABLE t (LIKE heap) USING carbonlake WITH (sort_columns = 'pad')")
    db.execute("SET carbonlake.memory_limit = '4MB'")
    generator = random.Random(seed)
    totals = "SELECT count(*), sum(a), sum(hashtext(pad)) FROM "

    for _ in range(6):
        db.execute("BEGIN")
        depth = 0
        for _ in range(14):
            step = generator.choice("iiiissrrlt")
            if step == "i":
                start = generator.randrange(10**6)
                stop = start + generator.choice([0, 5, 300, 12000])
                rows = f"SELECT n, repeat(md5(n::text), 4) FROM generate_series({start}, {stop}) n"
                db.execute(f"INSERT INTO heap {rows}; INSERT INTO t {rows}")
            elif step == "t":
                db.execute("TRUNCATE heap, t")
            elif step == "s":
                db.execute("SAVEPOINT s")
                depth += 1
            elif depth > 0:
                db.execute("ROLLBACK TO s" if step == "r" else "RELEASE s")
                depth -= step == "l"
            assert db.rows(totals + "t") == db.rows(totals + "heap")
        db.execute(generator.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
        assert delta_values(db.location("t")) == db.column("SELECT a FROM heap ORDER BY a")


def test_autovacuum_analyzes_a_load(new_cluster, new_database):
    db = new_database(new_cluster({"autovacuum_naptime": 1}))
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 50000) % 7 AS a")
    db.execute("SELECT pg_stat_force_next_flush()")
    statistics = "SELECT n_distinct FROM pg_stats WHERE tablename = 't'"
    wait_until(lambda: db.rows(statistics), "an automatic ANALYZE")
    assert db.value(statistics) == 7
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 't'") == 50000


@pytest.fixture
def endless_load(db):
    """A statement that spills and never ends. Afterwards it must have left nothing behind."""
    db.execute("CREATE TABLE t (a int, pad text) USING carbonlake WITH (sort_columns = 'pad')")
    db.execute("SET carbonlake.memory_limit = '4MB'")
    yield "INSERT INTO t SELECT n, md5(n::text) FROM (SELECT generate_series(1, 2000000000) n) s"
    db.execute("RESET statement_timeout")
    assert db.value("SELECT count(*) FROM t") == 0
    assert data_files(db.location("t")) == []
    assert db.value("SELECT count(*) FROM pg_ls_tmpdir()") == 0


def test_statement_timeout_stops_a_load(db, endless_load):
    db.execute("SET statement_timeout = '1s'")
    start = time.monotonic()
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        db.execute(endless_load)
    assert time.monotonic() - start < 2


def test_cancel_stops_a_load(db, endless_load):
    with ThreadPoolExecutor() as pool:
        load = pool.submit(db.execute, endless_load)
        time.sleep(1)
        db.another().execute("SELECT pg_cancel_backend(%s)", [db.info.backend_pid])
        with pytest.raises(errors.QueryCanceled, match="user request"):
            load.result(timeout=1)


@pytest.mark.parametrize(
    "load",
    [
        "INSERT INTO t (a) SELECT generate_series(1, 300000)",
        "WITH i AS (INSERT INTO t (a) SELECT generate_series(1, 300000)) SELECT 1",
        "COPY t (a, b) FROM PROGRAM 'seq -f %.0f,1 300000' (FORMAT csv)",
        # A volatile default makes COPY insert row by row.
        "COPY t (a) FROM PROGRAM 'seq 300000'",
        "DO $$ BEGIN COPY t (a) FROM PROGRAM 'seq 300000'; END $$",
    ],
)
@pytest.mark.parametrize("loads_library", [False, True])
def test_large_load_is_sorted_within_its_statement(db, load, loads_library):
    db.execute("CREATE TABLE t (a int, b float8 DEFAULT random()) USING carbonlake")
    location = db.location("t")
    if loads_library:
        db = db.another()
    db.execute("BEGIN")
    db.execute(load)
    assert data_files(location) != []
    db.execute("ROLLBACK")
    assert data_files(location) == []


def test_first_statement_of_a_session_fails_if_its_sort_does(db):
    db.execute("CREATE TABLE t (a int, b float8 DEFAULT random()) USING carbonlake")
    location = db.location("t")
    fresh = db.another()
    fresh.execute("BEGIN")
    location.chmod(0o500)
    with pytest.raises(errors.InsufficientPrivilege):
        fresh.execute("COPY t (a) FROM PROGRAM 'seq 300000'")
    location.chmod(0o700)
    fresh.execute("ROLLBACK")
    fresh.execute("INSERT INTO t VALUES (1)")
    assert db.column("SELECT a FROM t") == [1]
