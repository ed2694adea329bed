"""What the tests of compaction, vacuum and purge share."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

from foreign_tables import agreed
from harness.cluster import wait_until


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def data_files_in(folder):
    return {path for path in files_in(folder) if "_delta_log" not in path.parts}


def num_files(db, name):
    return db.value(
        "SELECT num_files FROM carbonlake.tables WHERE table_name = %s::regclass", [name]
    )


def version(db, name):
    return db.value("SELECT version FROM carbonlake.tables WHERE table_name = %s::regclass", [name])


def num_deleted(db, name):
    return db.value(f"SELECT coalesce(sum(num_deleted_rows), 0) FROM carbonlake.files('{name}')")


def operations(db, name):
    """The table's operations, oldest first."""
    return db.column(f"SELECT operation FROM carbonlake.history('{name}') ORDER BY version")


def compact(db, name, mode="minor", partitions=None):
    """Compacts, checks that delta-rs and we read the rows as before, and gives the file counts."""
    before = sorted(db.rows(f"TABLE {name}"), key=repr)
    (counts,) = db.rows(
        "SELECT files_removed, files_added FROM carbonlake.compact(%s, %s, %s)",
        [name, mode, None if partitions is None else json.dumps(partitions)],
    )
    assert agreed(db, name) == before
    return counts


def load_in_steps(db, name, row, steps, rows_each=10):
    """Commits `steps` inserts of `row`, an SQL list over the running number i."""
    for step in range(steps):
        first = step * rows_each
        series = f"generate_series({first}, {first + rows_each - 1}) i"
        db.execute(f"INSERT INTO {name} SELECT {row} FROM {series}")


@contextlib.contextmanager
def held_up(db, sql):
    """Runs `sql` in another session until it waits for a lock, which the body must then free.

    Yields the future of its cursor, and checks in the end that it succeeded.
    """
    waiter = db.another()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(waiter.execute, sql)
        try:
            wait_for_lock(db, waiter)
            yield running
            running.result(timeout=60)
        finally:
            waiter.cancel()


def wait_for_lock(db, waiter):
    query = "SELECT count(*) FROM pg_locks WHERE pid = %s AND NOT granted"
    pid = waiter.info.backend_pid
    wait_until(lambda: db.value(query, [pid]), "a session to wait for a lock")
