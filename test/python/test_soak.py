"""Readers, writers, DDL and maintenance at once, on a ledger that must always balance.

Every transaction changes the lake table and its heap twin alike, and leaves the sum of the amounts
at zero. So any snapshot must show equal twins, and any version, to any engine, a zero sum.
"""

import collections
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.peers import read_delta
from tools import LONG

pytestmark = pytest.mark.stress

SECONDS = 20 * 60 if LONG else 10
LEAST_SUCCESSES = 2
# All work at once and then all rest, which spares the machine and leaves the races as tight.
BURST_SECONDS, CYCLE_SECONDS = (1.5, 6) if LONG else (1, 1)
SERVERS = {
    "workers": {"shared_preload_libraries": "carbonlake", "carbonlake.maintenance_naptime": "2s"},
    "writers": {},
}
OPTIONS = "sort_columns = 'account', index_columns = 'pair', blocklet_rows = 500"
RETRIED = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
SUMMARY = "SELECT account, count(*), sum(amount), max(pair) FROM {} GROUP BY 1 ORDER BY 1"


def on_both(db, sql):
    counts = [db.execute(sql.replace("@", table)).rowcount for table in ("ledger", "twin")]
    assert counts[0] == counts[1], sql


def some_pairs(db, rng):
    """A condition on committed pairs, the same for both tables whoever inserts meanwhile."""
    query = "SELECT DISTINCT pair FROM twin WHERE pair %% 23 = %s LIMIT %s"
    db.execute("LOCK twin IN SHARE UPDATE EXCLUSIVE MODE")
    pairs = db.column(query, [rng.randrange(23), rng.choice([1, 5, 400])])
    return f"pair = ANY ('{{{','.join(map(str, pairs))}}}'::bigint[])"


def insert(db, rng):
    count, first = rng.choice([1, 1, 1, 20, 400]), rng.randrange(2**50)
    with db.transaction(force_rollback=rng.random() < 0.1):
        on_both(
            db,
            f"""INSERT INTO @ (pair, account, amount)
                SELECT {first} + i, (i + side + 1) % 9, side * i
                FROM generate_series(1, {count}) i, (VALUES (1), (-1)) s(side)""",
        )


def change(db, rng):
    with db.transaction():
        pairs = some_pairs(db, rng)
        with db.transaction(force_rollback=True):
            on_both(db, f"UPDATE @ SET amount = 1 WHERE {pairs}")
        on_both(
            db,
            rng.choice(
                [
                    f"UPDATE @ SET amount = -amount, account = (account + 1) % 9 WHERE {pairs}",
                    f"DELETE FROM @ WHERE {pairs}",
                    f"""MERGE INTO @ t USING (SELECT DISTINCT pair AS p FROM twin WHERE {pairs}) s
                        ON pair = p WHEN MATCHED AND p % 3 > 0 THEN DELETE
                        WHEN MATCHED THEN UPDATE SET amount = -amount""",
                ]
            ),
        )


def overwrite(db, rng):
    time.sleep(0.5)
    with db.transaction():
        pairs = some_pairs(db, rng)
        query = f"SELECT pair, account, -amount FROM twin WHERE {pairs}"
        db.execute("SELECT carbonlake.overwrite('ledger', %s, %s)", [query, pairs])
        db.execute(f"UPDATE twin SET amount = -amount WHERE {pairs}")


def read(db, rng):
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute(f"SET LOCAL carbonlake.enable_pushdown = {rng.random() < 0.8}")
        expected = db.rows(SUMMARY.format("twin"))
        # Meanwhile files are replaced and vacuumed, but not those that this snapshot needs.
        time.sleep(rng.choice([0, 0, 0.3]))
        assert db.rows(SUMMARY.format("ledger")) == expected
        for pair in [row[3] for row in expected[:2]]:
            assert db.rows(f"SELECT count(*), sum(amount) FROM ledger WHERE pair = {pair}") == [
                (2, 0)
            ]


def alter(db, rng):
    time.sleep(0.5)
    for sql in rng.choice(
        [
            ["ADD extra int", "RENAME extra TO spare", "DROP spare"],
            ["ADD extra int DEFAULT 7", "DROP extra"],
            [f"ALTER amount TYPE {rng.choice(['int', 'bigint'])}"],
            [f"SET (flush_interval = '{rng.choice(['off', '200ms', '200ms', '5s'])}')"],
            [f"SET (deletion_vectors = {rng.random() < 0.7})"],
            [f"SET (column_groups = '{rng.choice(['pair, amount', 'account'])}')"],
        ]
    ):
        while not succeeds(db.execute, f"ALTER TABLE ledger {sql}"):
            pass


# Neither delta-rs nor a version's number is a snapshot that a vacuum could respect.
outside_reader = threading.Lock()


def maintain(db, rng):
    time.sleep(0.2)
    calls = ["compact('ledger')", "compact('ledger', 'major')", "flush('ledger')"]
    statements = [f"SELECT carbonlake.{call}" for call in calls]
    db.execute(rng.choice([*statements, "VACUUM ANALYZE ledger", "VACUUM FULL ledger"]))
    with outside_reader:
        db.execute("SELECT carbonlake.vacuum('ledger', retain => '0')")


def read_outside(db, rng):
    time.sleep(0.5)
    location = db.location("ledger")
    with outside_reader:
        rows = read_delta(location)
    assert sum(rows["amount"].to_pylist()) == 0
    assert set(collections.Counter(rows["pair"].to_pylist()).values()) <= {2}


def travel(db, rng):
    """Every version balances, as long as it is there."""
    time.sleep(0.3)
    with outside_reader:
        version = db.value("SELECT version FROM carbonlake.tables")
        past = f"carbonlake.as_of(NULL::ledger, {version})"
        try:
            assert db.value(f"SELECT coalesce(sum(amount), 0) FROM {past}") == 0
        except psycopg.errors.DatatypeMismatch as error:
            assert '"amount"' in str(error)


def verify(db, rng):
    time.sleep(1)
    assert db.rows("SELECT * FROM carbonlake.verify('ledger')") == []


WRITERS = [insert, insert, change, change, overwrite, alter, maintain]
ACTORS = [*WRITERS, read, read, read_outside, travel, verify]


def succeeds(function, *arguments):
    try:
        function(*arguments)
    except RETRIED:
        return False
    return True


def act(actor, db, seed, stop):
    """Goes on past the deadline, if need be, until it has shown that it can succeed."""
    rng, deadline, successes = random.Random(seed), time.monotonic() + SECONDS / len(SERVERS), 0
    try:
        while not stop.is_set() and (time.monotonic() < deadline or successes < LEAST_SUCCESSES):
            if (phase := time.monotonic() % CYCLE_SECONDS) > BURST_SECONDS:
                time.sleep(CYCLE_SECONDS - phase)
            successes += succeeds(actor, db, rng)
    except BaseException:
        stop.set()
        raise
    return successes


@pytest.mark.parametrize("maintained_by", SERVERS)
def test_the_ledger_always_balances(new_cluster, new_database, maintained_by):
    cluster = new_cluster(SERVERS[maintained_by] | {"deadlock_timeout": "100ms"})
    db = new_database(cluster)
    columns = "(pair bigint, account int, amount int)"
    db.execute(f"CREATE TABLE ledger {columns} USING carbonlake WITH ({OPTIONS})")
    db.execute(f"CREATE TABLE twin {columns}; CREATE INDEX ON twin (pair)")
    stop = threading.Event()
    with ThreadPoolExecutor(len(ACTORS)) as pool:
        runs = [pool.submit(act, actor, db.another(), i, stop) for i, actor in enumerate(ACTORS)]
    print(
        {f"{a.__name__} {i}": r.result() for i, (a, r) in enumerate(zip(ACTORS, runs, strict=True))}
    )

    db.execute("SELECT carbonlake.flush('ledger')")
    everything = "SELECT pair, account, amount FROM {} ORDER BY 1, 3"
    expected = db.rows(everything.format("twin"))
    assert db.another().rows(everything.format("ledger")) == expected
    assert read_delta(db.location("ledger")).num_rows == len(expected)
    assert db.rows("SELECT * FROM carbonlake.verify('ledger')") == []
    assert db.rows("SELECT error FROM carbonlake.maintenance_log WHERE error IS NOT NULL") == []
    assert "was terminated by signal" not in cluster.log()
