"""Each allocation of each kind of work fails in turn. That is an error, and the session goes on."""

import itertools

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.faulty_memory import FaultyMemory, Shortage
from harness.session import Session
from tools import LONG

pytestmark = pytest.mark.stress

ONE_PLACE_IN = 1 if LONG else 150

OUT_OF_MEMORY = "53200"
# A foreign table's commit can land just before the allocation that fails.
COMMIT_UNKNOWN = "40003"

COLUMNS = "(id int, city text, amount numeric(9, 2), day date, tags text[], p int)"
ROWS = """SELECT i, 'city ' || i % 7, i * 1.25, date '2025-01-01' + i % 40, ARRAY['t' || i], i % 2
          FROM generate_series({}, {}) i"""
OPTIONS = {
    "sort_columns": "city",
    "index_columns": "id, day",
    "column_groups": "id, amount",
    "blocklet_rows": 100,
    "auto_maintenance": "off",
}
FILL = [
    f"INSERT INTO @ {ROWS.format(1, 200)}",
    f"INSERT INTO @ {ROWS.format(201, 210)}",
    "DELETE FROM @ WHERE id % 50 = 3",
]
CHECKPOINT_VERSION = 10
PADDING = [f"INSERT INTO @ VALUES ({-i})" for i in range(len(FILL) + 1, CHECKPOINT_VERSION)]

# For each: more options, what comes before, and the statement. $ is a folder of the table's own.
WORK = {
    "lookup": ({}, [], "SELECT * FROM @ WHERE id IN (7, 205) OR day = '2025-01-09' ORDER BY id"),
    "aggregate": (
        {},
        [],
        """SELECT upper(city), date_trunc('month', day::timestamp), count(DISTINCT id), sum(amount),
                  max(city), avg(id) FROM @ WHERE city LIKE 'c%' GROUP BY 1, 2 ORDER BY 1, 2""",
    ),
    "top rows": ({}, [], "SELECT id, tags FROM @ ORDER BY amount DESC LIMIT 3"),
    "join": ({}, [], "SELECT count(*), max(b.city) FROM @ a JOIN @ b ON a.id = b.id + 1"),
    "pre-aggregate": (
        {},
        ["SELECT carbonlake.preaggregate('@', 'r', '{city}', '{sum(id)}')", FILL[1]],
        "SELECT city, sum(id) FROM @ GROUP BY 1 ORDER BY 1",
    ),
    "changes": ({}, [], "SELECT change, (data).id FROM carbonlake.changes(NULL::@, 1) ORDER BY 2"),
    "history": ({}, [], "SELECT version, operation FROM carbonlake.history('@')"),
    "verify": ({}, [], "SELECT * FROM carbonlake.verify('@')"),
    "insert": ({"partition_by": "p"}, [], f"INSERT INTO @ {ROWS.format(300, 320)}"),
    "update": ({}, [], "UPDATE @ SET city = 'changed' WHERE id % 20 = 1"),
    "rewriting delete": ({"deletion_vectors": "off"}, [], "DELETE FROM @ WHERE id = 7"),
    "savepoints": (
        {},
        [],
        """DO $$ BEGIN
             INSERT INTO @ VALUES (400), (401);
             BEGIN DELETE FROM @ WHERE id > 100; PERFORM 1 / 0;
             EXCEPTION WHEN division_by_zero THEN DELETE FROM @ WHERE id IN (5, 400); END;
           END $$""",
    ),
    "load": ({}, ["COPY @ TO '$.csv' (FORMAT csv)"], "SELECT carbonlake.load('@', '$.csv')"),
    "rename": ({}, [], "ALTER TABLE @ RENAME p TO q"),
    "restore": ({}, [], "SELECT carbonlake.restore('@', version => 1)"),
    "handover": (
        {},
        ["ALTER TABLE @ SET (flush_interval = '1 hour')", "INSERT INTO @ VALUES (500)"],
        "SELECT carbonlake.flush('@')",
    ),
    "compaction": ({}, [], "SELECT num_rows FROM carbonlake.compact('@', 'major')"),
    "checkpoint": ({}, PADDING, "INSERT INTO @ VALUES (600)"),
    "purge": ({}, [], "SELECT num_rows FROM carbonlake.purge('@')"),
}
CASES = [("native", name) for name in WORK] + [
    ("foreign", name) for name in ("lookup", "update", "checkpoint")
]
# The slice gives each case one kind of shortage.
RUNS = [
    pytest.param(*case, shortage, id="-".join([*case, shortage.name.lower()]))
    for number, case in enumerate(CASES)
    for shortage in Shortage
    if LONG or (number + shortage) % 2
]

table_numbers = itertools.count()


@pytest.fixture(scope="module")
def memory(module_folder):
    return FaultyMemory(module_folder)


@pytest.fixture(scope="module")
def server(memory):
    settings = {"fsync": "off", "shared_buffers": "16MB", "autovacuum": "off", "jit": "off"}
    with Cluster(settings | {"carbonlake.max_threads": 2}, variables=memory.environment) as cluster:
        cluster.psql("CREATE EXTENSION carbonlake")
        yield cluster


class Trial:
    """A new table, ready for one statement."""

    def __init__(self, db, folder, kind, work):
        options, before, statement = WORK[work]
        self.db, self.name = db, f"t{next(table_numbers)}"
        self.location = folder / self.name
        options = OPTIONS | options | {"location": self.location}
        if kind == "native":
            listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
            db.execute(f"CREATE TABLE {self.name} {COLUMNS} USING carbonlake WITH ({listed})")
        else:
            listed = ", ".join(f"{name} '{value}'" for name, value in options.items())
            db.execute(
                f"""CREATE FOREIGN TABLE {self.name} {COLUMNS} SERVER carbonlake
                    OPTIONS ("create" 'on', {listed})"""
            )
        for sql in FILL + before:
            db.execute(self._named(sql))
        self.statement = self._named(statement)

    def _named(self, sql):
        return sql.replace("@", self.name).replace("'$", f"'{self.location}")

    def run(self, db):
        cursor = db.execute(self.statement)
        return cursor.fetchall() if cursor.description else cursor.statusmessage

    def rows(self):
        return self.db.value(f"SELECT sum(hashtext(to_jsonb(t)::text)) FROM {self.name} t")


@pytest.mark.parametrize(("kind", "work", "shortage"), RUNS)
def test_it_is_an_error_and_nothing_is_lost(server, memory, folder, kind, work, shortage):
    server.wait_until_ready()
    memory.forget_places()
    log_start = len(server.log())
    expected = [OUT_OF_MEMORY] + [COMMIT_UNKNOWN] * (kind == "foreign")
    with Session.open(server) as watcher, Session.open(server) as db:
        model = Trial(watcher, folder, kind, work)
        old, answer, new = model.rows(), model.run(watcher), model.rows()
        db.execute("LOAD 'carbonlake'; LOAD 'plpgsql'")
        trial, errors = Trial(watcher, folder, kind, work), 0
        # The sample may miss every place of a small piece of work.
        one_place_in = ONE_PLACE_IN
        while errors == 0 or memory.failed():
            try:
                with memory.failing(shortage, one_place_in):
                    result = trial.run(db)
            except psycopg.Error as error:
                if error.sqlstate is None:
                    wait_until(lambda: "reinitializing" in server.log()[log_start:], "the log")
                assert error.sqlstate in expected, f"{error}\n{server.log()[-4000:]}"
                errors += 1
                if trial.rows() == old:
                    continue
                assert error.sqlstate == COMMIT_UNKNOWN
            else:
                assert result == answer
                assert errors > 0 or one_place_in > 1 or memory.failed()
                one_place_in = one_place_in if errors > 0 else max(one_place_in // 2, 1)
            assert trial.rows() == new
            assert db.rows("SELECT * FROM carbonlake.verify(%s)", [trial.name]) == []
            trial = Trial(watcher, folder, kind, work)
    print(errors, "errors")
