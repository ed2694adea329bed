"""Kills the server in the middle of maintenance, and finds every row exactly once."""

import contextlib
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from foreign_tables import agreed
from maintenance import data_files_in, load_in_steps, num_files, wait_for_lock


def freeze_once(condition):
    """Stops a session's backend the moment that `condition` holds, as killing all takes longer."""

    def moment(worker):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
        os.kill(worker.info.backend_pid, signal.SIGSTOP)

    return moment


def test_every_row_survives(new_cluster, new_database):
    cluster = new_cluster({"autovacuum": "off"})
    db = new_database(cluster)
    db.execute(
        "CREATE TABLE t (a int, n int, p int) USING carbonlake WITH (partition_by = 'p',"
        " sort_columns = 'a', auto_maintenance = off); CREATE TABLE twin (LIKE t)"
    )
    for name in ("t", "twin"):
        load_in_steps(db, name, "i, 0, i % 40", 6, 400)
    folder = db.location("t")

    def crash_during(work, moment):
        nonlocal db
        worker = db.another()
        with ThreadPoolExecutor() as pool:
            running = pool.submit(work, worker)
            try:
                moment(worker)
            finally:
                cluster.kill()
            with contextlib.suppress(psycopg.OperationalError):
                running.result()
        cluster.start()
        db = db.another()
        assert agreed(db, "t") == sorted(db.rows("TABLE twin"), key=repr)

    def compact(session):
        session.execute("SELECT carbonlake.compact('t', 'major')")

    # With its files written, and about to commit.
    db.another().execute("BEGIN; DELETE FROM t WHERE a = 1")
    crash_during(compact, lambda worker: wait_for_lock(db, worker))
    assert (num_files(db, "t"), len(data_files_in(folder))) == (240, 280)
    for _ in range(3):  # The crash may have taken back the id in the orphans' names.
        db.execute("SELECT pg_current_xact_id()")
    assert len(db.rows("SELECT carbonlake.vacuum('t')")) == 40

    # While it writes, and while vacuum deletes.
    first = folder / "p=0"
    crash_during(compact, freeze_once(lambda: len(os.listdir(first)) > 6))
    compact(db)
    crash_during(
        lambda session: session.execute("SELECT carbonlake.vacuum('t', '0')"),
        freeze_once(lambda: len(os.listdir(first)) < 6),
    )

    def churn(session):
        while True:
            key = random.randrange(2400)
            with session.transaction():
                for name in ("t", "twin"):
                    session.execute(f"UPDATE {name} SET n = n + 1 WHERE a = {key}")
                session.execute("SELECT carbonlake.compact('t')")
            session.execute("SELECT carbonlake.vacuum('t', '0')")
            session.execute("SELECT carbonlake.purge('t')")

    for _ in range(2):
        crash_during(churn, lambda _: time.sleep(random.uniform(0.1, 0.4)))
    db.execute("SELECT carbonlake.purge('t')")
    assert len(data_files_in(folder)) == num_files(db, "t")
    assert db.rows("SELECT * FROM carbonlake.verify('t')") == []
