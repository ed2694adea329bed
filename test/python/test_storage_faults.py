"""Each storage call of each operation fails in turn. The table is then its old or its new self."""

import itertools
import shutil
import zlib

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.faulty_disk import Fault, FaultyDisk
from harness.peers import read_delta
from harness.session import Session
from tools import LONG

pytestmark = pytest.mark.stress

OPTIONS = {"sort_columns": "a", "index_columns": "b", "auto_maintenance": "off"}
FILL = [
    "INSERT INTO @ SELECT i, 'row ' || i, i % 2 FROM generate_series(1, 20) i",
    "INSERT INTO @ VALUES (21, NULL, 0)",
    "DELETE FROM @ WHERE a = 3",
]
CHECKPOINT_VERSION = 10
PADDING = [f"INSERT INTO @ VALUES ({100 + i})" for i in range(len(FILL) + 1, CHECKPOINT_VERSION)]
MAJOR = "SELECT carbonlake.compact('@', 'major')"

# For each: more options, what comes before, and the statement.
NATIVE = {
    "insert": ({}, [], "INSERT INTO @ VALUES (30, 'new', 1)"),
    "new partition": ({"partition_by": "p"}, [], "INSERT INTO @ VALUES (30, 'x', 7), (31, 'y', 0)"),
    "update": ({}, [], "UPDATE @ SET b = 'changed' WHERE a % 5 = 1"),
    "rewriting delete": ({"deletion_vectors": "off"}, [], "DELETE FROM @ WHERE a = 7"),
    "merge": (
        {},
        [],
        """MERGE INTO @ t USING (VALUES (1), (2), (40)) s(a) ON t.a = s.a
           WHEN MATCHED AND s.a = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET b = 'merged'
           WHEN NOT MATCHED THEN INSERT VALUES (s.a, 'added', 0)""",
    ),
    "rename": ({}, [], "ALTER TABLE @ RENAME p TO q"),
    "retype": ({}, [], "ALTER TABLE @ ALTER p TYPE text USING 'p' || p"),
    "restore": ({}, [], "SELECT carbonlake.restore('@', version => 1)"),
    "handover": (
        {},
        ["ALTER TABLE @ SET (flush_interval = '1 hour')", "INSERT INTO @ VALUES (50, 'tail', 0)"],
        "SELECT carbonlake.flush('@')",
    ),
    "compaction": ({}, [], MAJOR),
    "checkpoint": ({}, PADDING, "INSERT INTO @ VALUES (30, 'new', 1)"),
    "vacuum": ({}, [MAJOR], "SELECT carbonlake.vacuum('@', retain => '0')"),
    "purge": ({}, [], "SELECT carbonlake.purge('@')"),
}
CASES = [("native", name) for name in NATIVE] + [
    ("foreign", name) for name in ("insert", "update", "compaction")
]
FAULTS = {
    "error": (Fault.ERROR, None),
    "full": (Fault.FULL, None),
    "crash losing names": (Fault.CRASH, False),
    "crash keeping names": (Fault.CRASH, True),
}

table_numbers = itertools.count()


@pytest.fixture(scope="module")
def disk(module_folder):
    return FaultyDisk(module_folder)


@pytest.fixture(scope="module")
def server(disk):
    settings = {"fsync": "off", "shared_buffers": "4MB", "autovacuum": "off"}
    with Cluster(settings, variables=disk.environment) as cluster:
        cluster.psql("CREATE EXTENSION carbonlake")
        yield cluster


class Trial:
    """A new table, ready for one operation."""

    def __init__(self, server, disk, kind, operation):
        options, before, statement = NATIVE[operation]
        self.server, self.kind, self.name = server, kind, f"t{next(table_numbers)}"
        self.location = disk.folder / self.name
        self.statement = statement.replace("@", self.name)
        options = OPTIONS | options | {"location": self.location}
        with Session.open(server) as db:
            self._create(db, options)
            for sql in FILL + before:
                db.execute(sql.replace("@", self.name))

    def _create(self, db, options):
        head = f"TABLE {self.name} (a int, b text, p int)"
        if self.kind == "native":
            listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
            db.execute(f"CREATE {head} USING carbonlake WITH ({listed})")
        else:
            listed = ", ".join(f"{name} '{value}'" for name, value in options.items())
            db.execute(
                f"""CREATE FOREIGN {head} SERVER carbonlake OPTIONS ("create" 'on', {listed})"""
            )

    def run(self):
        """On a new connection, so that nothing is cached. Returns its error, if any."""
        with Session.open(self.server) as db:
            try:
                db.execute(self.statement)
            except psycopg.Error as error:
                return error
        return None

    def ours(self):
        with Session.open(self.server) as db:
            rows = db.column(f"SELECT to_jsonb(t) FROM {self.name} t ORDER BY a")
            assert db.rows("SELECT * FROM carbonlake.verify(%s)", [self.name]) == []
        return rows

    def theirs(self):
        return read_delta(self.location).sort_by("a").to_pylist()

    def drop(self):
        with Session.open(self.server) as db:
            db.execute(f"DROP {'FOREIGN' * (self.kind == 'foreign')} TABLE {self.name}")
        shutil.rmtree(self.location)


def wait_for_recovery(server, log_start):
    wait_until(lambda: "ready to accept connections" in server.log()[log_start:], "recovery")


@pytest.mark.parametrize("fault_name", FAULTS)
@pytest.mark.parametrize(("kind", "operation"), CASES)
def test_the_table_is_old_or_new(server, disk, kind, operation, fault_name):
    fault, keep_names = FAULTS[fault_name]
    model = Trial(server, disk, kind, operation)
    old, old_theirs = model.ours(), model.theirs()
    with disk.failing(fault):
        assert model.run() is None
    num_calls = disk.calls()
    assert num_calls > 5
    assert operation != "checkpoint" or list(model.location.glob("_delta_log/*.checkpoint.parquet"))

    # What was acknowledged survives a power failure.
    disk.lose_power(bool(keep_names))
    new_theirs, new = model.theirs(), model.ours()
    assert new == new_theirs
    assert (new != old) == (operation not in ("handover", "compaction", "vacuum", "purge"))
    model.drop()

    some_call = zlib.crc32(f"{kind} {operation} {fault_name}".encode()) % num_calls
    for call in range(num_calls) if LONG else [some_call]:
        trial = Trial(server, disk, kind, operation)
        log_start = len(server.log())
        with disk.failing(fault, call):
            error = trial.run()
        crashed = error is not None and error.sqlstate is None
        assert not crashed or fault is Fault.CRASH, f"call {call}: {server.log()[log_start:]}"
        if crashed:
            disk.lose_power(keep_names)
            wait_for_recovery(server, log_start)
        elif error is not None:
            cause = "No space left" if fault is Fault.FULL else "Input/output error"
            assert cause in str(error), f"call {call}"

        assert trial.theirs() in (old_theirs, new), f"call {call}"
        ours = trial.ours()
        # A foreign table's commit can land just before the call that fails.
        either = crashed or kind == "foreign"
        assert ours in ([new] if error is None else [old, new] if either else [old]), f"call {call}"
        if error is not None and ours == old:
            assert trial.theirs() in (old_theirs, old), f"call {call}"
            assert trial.run() is None, f"call {call}"
            assert trial.ours() == new, f"call {call}"
        assert trial.theirs() == new, f"call {call}"
        trial.drop()
