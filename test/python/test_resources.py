"""A long session leaks nothing, and running out of memory is an error."""

import itertools
import os
import re
import subprocess
from pathlib import Path

import psycopg
import pytest

from harness.account import as_server_user
from tools import LONG

pytestmark = pytest.mark.stress

STATEMENTS = 10_000 if LONG else 600
WARM_UP = 300
SLACK_KB = 4096
MAX_THREADS = 3

# Each with the error that it must raise, if any.
WORK = [
    (
        "SELECT city, count(DISTINCT id), sum(amount) FROM t WHERE id % 11 = {n} % 11 GROUP BY 1",
        None,
    ),
    ("SELECT * FROM t WHERE id = {n}", None),
    ("SELECT count(*) FROM f JOIN t USING (id) WHERE t.amount > {n}", None),
    ("SELECT id FROM f ORDER BY amount DESC LIMIT 3 OFFSET {n} % 5", None),
    ("SELECT count(*) FROM carbonlake.as_of(NULL::t, version => 0) WHERE id > {n}", None),
    ("BEGIN; INSERT INTO t VALUES ({n}); UPDATE t SET city = '' WHERE id = {n}; ROLLBACK", None),
    ("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH 2 FROM c; COMMIT", None),
    ("INSERT INTO stream VALUES ({n})", None),
    ("UPDATE stream SET id = -id WHERE id % 2 = 0; SELECT carbonlake.flush('stream')", None),
    ("DELETE FROM stream WHERE id < {n} - 100", None),
    ("SELECT sum(1 / (id - 15000)) FROM t", "22012"),
    ("INSERT INTO t SELECT id, city, 1 / (id - 300) FROM t WHERE id < 400", "22012"),
    ("SELECT carbonlake.attach('gone', '/no/such/table/{n}')", "58P01"),
    (
        "SET LOCAL statement_timeout = 2; SELECT count(*) FROM t a JOIN f b ON a.city = b.city AND a.id <> b.id",
        "57014",
    ),
]


@pytest.fixture(scope="module")
def tables(module_db):
    module_db.execute(
        """CREATE TABLE t USING carbonlake WITH (index_columns = 'id', blocklet_rows = 4096)
           AS SELECT i AS id, 'city ' || i % 3 AS city, (i * 1.25)::numeric(9, 2) AS amount
              FROM generate_series(1, 20000) i"""
    )
    module_db.execute("SELECT carbonlake.attach('f', %s)", [str(module_db.location("t"))])
    module_db.execute(
        "CREATE TABLE stream (id int) USING carbonlake WITH (flush_interval = '1 hour')"
    )
    return module_db


def status_of(db, field):
    status = Path(f"/proc/{db.info.backend_pid}/status").read_text()
    return int(re.search(rf"^{field}:\s+(\d+)", status, re.MULTILINE)[1])


def descriptors_of(db):
    """What they lead to, but for PostgreSQL's own files, which it keeps open as it meets them."""
    command = ["find", f"/proc/{db.info.backend_pid}/fd", "-type", "l", "-printf", "%l\\n"]
    targets = subprocess.check_output(command, text=True, **as_server_user()).splitlines()
    return [path for path in targets if not re.search(r"/(base/\d+|global|pg_wal)/", path)]


def run(db, numbers):
    for n, (sql, expected) in zip(numbers, itertools.cycle(WORK)):
        # This empties the cache, where new files and versions would rightly gather.
        if n % WARM_UP == 0:
            db.execute("SELECT carbonlake.purge('stream')")
        try:
            db.execute(sql.format(n=n))
        except psycopg.Error as error:
            assert error.sqlstate == expected, error
        else:
            assert expected is None, sql


def test_memory_threads_and_descriptors_stay_flat(tables):
    db = tables.another()
    db.execute(f"SET carbonlake.max_threads = {MAX_THREADS}")
    run(db, range(WARM_UP))
    memory_kb, descriptors = status_of(db, "RssAnon"), descriptors_of(db)
    run(db, range(WARM_UP, WARM_UP + STATEMENTS))
    print(f"{memory_kb} kB at first, and {status_of(db, 'RssAnon')} in the end")
    assert status_of(db, "RssAnon") <= memory_kb + SLACK_KB
    # The pool grows to its limit as work overlaps. The backend's own thread is not in it.
    assert status_of(db, "Threads") <= MAX_THREADS + 1
    assert len(descriptors_of(db)) <= len(descriptors), descriptors_of(db)


HUNGRY = {
    "aggregate": "SELECT count(*) FROM (SELECT repeat_of, count(*) FROM wide GROUP BY 1) s",
    "join": "SELECT count(a.repeat_of || b.id) FROM wide a JOIN wide b USING (repeat_of)",
    "insert": "INSERT INTO wide TABLE wide",
    "update": "UPDATE wide SET id = -id",
    "compaction": "SELECT carbonlake.compact('wide', 'major')",
}


@pytest.fixture(scope="module")
def wide(module_db):
    module_db.execute(
        """CREATE TABLE wide USING carbonlake WITH (sort_columns = 'repeat_of', auto_maintenance = off)
           AS SELECT i AS id, repeat(i || ' ', 200) AS repeat_of FROM generate_series(1, 50000) i"""
    )
    module_db.execute("INSERT INTO wide VALUES (0, '')")
    return module_db


def limit_memory(db, limit):
    command = ["prlimit", f"--pid={db.info.backend_pid}", f"--data={limit}:"]
    subprocess.run(command, check=True, env=os.environ, **as_server_user())


@pytest.mark.parametrize("work", HUNGRY)
def test_running_out_of_memory_is_an_error(wide, work):
    failures = 0
    for spare_kb in range(0, 60_000, 1500) if LONG else (0, 3000, 20_000):
        with wide.another() as db:
            db.execute("LOAD 'carbonlake'; BEGIN")
            limit_memory(db, (status_of(db, "VmData") + spare_kb) * 1024)
            try:
                db.execute(HUNGRY[work])
            except psycopg.errors.OutOfMemory:
                failures += 1
            limit_memory(db, "unlimited")
            db.execute("ROLLBACK")
            assert db.value("SELECT count(*) FROM wide WHERE id >= 0") == 50_001
    assert failures > 0
