"""Each storage call of each operation fails in turn. The table is then its old or its new self."""

import dataclasses
import itertools
import os
import random
import shutil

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
TAIL = ["ALTER TABLE @ SET (flush_interval = '1 hour')", "INSERT INTO @ VALUES (50, 'tail', 0)"]
INSERT = "INSERT INTO @ VALUES (30, 'new', 1)"
UPDATE = "UPDATE @ SET b = 'changed' WHERE a % 5 = 1"
MAJOR = "SELECT carbonlake.compact('@', 'major')"
VACUUM = "SELECT carbonlake.vacuum('@', retain => '0', force => true)"
RELEASE = "SELECT carbonlake.release('@')"
RECLAIM = "SELECT carbonlake.reclaim('@')"
CAUSES = {Fault.ERROR: "Input/output error", Fault.FULL: "No space left"}


@dataclasses.dataclass
class Case:
    """In its SQL, @ stands for the table and # for its folder."""

    statement: str
    before: list = dataclasses.field(default_factory=list)
    options: dict = dataclasses.field(default_factory=dict)
    elsewhere: list = dataclasses.field(default_factory=list)  # In another database, after that.
    is_foreign: bool = False
    num_versions: int = 1
    changes_table: bool = True  # Its rows, columns or kind, as a query sees them.
    remedy: str = ""  # What the manual says to do after a failure, before trying again.


CASES = {
    "insert": Case(INSERT),
    "new partition": Case(f"{INSERT}, (31, 'x', 7)", options={"partition_by": "p"}),
    "update": Case(UPDATE),
    "rewriting delete": Case("DELETE FROM @ WHERE a = 7", options={"deletion_vectors": "off"}),
    "merge": Case(
        """MERGE INTO @ t USING (VALUES (1), (2), (40)) s(a) ON t.a = s.a
           WHEN MATCHED AND s.a = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET b = 'merged'
           WHEN NOT MATCHED THEN INSERT VALUES (s.a, 'added', 0)"""
    ),
    "rename": Case("ALTER TABLE @ RENAME p TO q"),
    "retype": Case("ALTER TABLE @ ALTER p TYPE text USING 'p' || p"),
    "restore": Case("SELECT carbonlake.restore('@', version => 1)"),
    "handover": Case("SELECT carbonlake.flush('@')", TAIL, changes_table=False),
    "overwrite of a tail": Case(
        "SELECT carbonlake.overwrite('@', 'VALUES (60)', 'a > 40')", TAIL, num_versions=2
    ),
    "three versions": Case(
        f"{MAJOR}; SELECT carbonlake.restore('@', {len(FILL)}); {INSERT}", TAIL, num_versions=3
    ),
    "compaction": Case(MAJOR, changes_table=False),
    "checkpoint": Case(INSERT, PADDING),
    "vacuum": Case(VACUUM, [MAJOR], num_versions=0, changes_table=False),
    "purge": Case("SELECT carbonlake.purge('@')", changes_table=False),
    "adopt": Case("SELECT carbonlake.adopt('@', '#')", [RELEASE, "DROP FOREIGN TABLE @"]),
    "release": Case(RELEASE, TAIL, num_versions=2, remedy=RECLAIM),
    "reclaim": Case(
        RECLAIM,
        elsewhere=["SELECT carbonlake.adopt('@', '#', force => true)", INSERT, "DROP TABLE @"],
    ),
    "foreign insert": Case(INSERT, is_foreign=True),
    "foreign update": Case(UPDATE, is_foreign=True),
    "foreign compaction": Case(MAJOR, is_foreign=True, changes_table=False),
    "foreign vacuum": Case(VACUUM, [MAJOR], is_foreign=True, num_versions=0, changes_table=False),
}

table_numbers = itertools.count()


@pytest.fixture(scope="module")
def disk(module_folder):
    return FaultyDisk(module_folder)


@pytest.fixture(scope="module")
def server(disk):
    settings = {"fsync": "off", "shared_buffers": "4MB", "autovacuum": "off", "max_connections": 10}
    # Preloading only makes new connections cheap.
    settings |= {"shared_preload_libraries": "carbonlake", "carbonlake.maintenance": "off"}
    with Cluster(settings, variables=disk.environment) as cluster:
        cluster.psql("CREATE EXTENSION carbonlake")
        cluster.psql("CREATE DATABASE elsewhere")
        cluster.psql("CREATE EXTENSION carbonlake", "elsewhere")
        yield cluster


class Trial:
    """A new table, ready for a case's statement."""

    def __init__(self, server, disk, case):
        self.server, self.case, self.name = server, case, f"t{next(table_numbers)}"
        self.location = disk.folder / self.name
        self.db = Session.open(server)
        for sql in [self._definition(), *FILL, *case.before]:
            self.execute(sql)
        if case.elsewhere:
            with Session.open(server, "elsewhere") as other:
                for sql in case.elsewhere:
                    other.execute(self._spelled(sql))
        self.first_files = self.files()

    def _definition(self):
        options = OPTIONS | self.case.options | {"location": "#"}
        if self.case.is_foreign:
            listed = ", ".join(f"{name} '{value}'" for name, value in options.items())
            home = f"""SERVER carbonlake OPTIONS ("create" 'on', {listed})"""
        else:
            listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
            home = f"USING carbonlake WITH ({listed})"
        return f"CREATE {'FOREIGN' * self.case.is_foreign} TABLE @ (a int, b text, p int) {home}"

    def _spelled(self, sql):
        return sql.replace("@", self.name).replace("#", str(self.location))

    def execute(self, sql):
        return self.db.execute(self._spelled(sql))

    def reconnect(self):
        """So that nothing is cached."""
        self.db.close()
        self.db = Session.open(self.server)

    def run(self):
        """Returns the statement's error, if any."""
        try:
            self.execute(self.case.statement)
        except psycopg.Error as error:
            return error
        return None

    def files(self):
        return {path: path.is_file() and path.stat().st_size for path in self.location.rglob("*")}

    def version(self):
        return int(max(self.location.glob("_delta_log/[0-9]*.json")).stem)

    def kind(self):
        return self.execute("SELECT relkind FROM pg_class WHERE relname = '@'").fetchone()

    def ours(self):
        kind = self.kind()
        rows = self.execute("SELECT to_jsonb(t) FROM @ t ORDER BY a") if kind else []
        return kind, [row for (row,) in rows]

    def theirs(self, version=None):
        return read_delta(self.location, version).sort_by("a").to_pylist()

    def faults(self):
        return self.execute("SELECT * FROM carbonlake.verify('@')").fetchall()

    def drop(self):
        if kind := self.kind():
            self.execute(f"DROP {'FOREIGN' * (kind == ('f',))} TABLE @")
        self.db.close()
        shutil.rmtree(self.location)


@dataclasses.dataclass
class Model:
    """What a case does when nothing fails."""

    old: tuple
    new: tuple
    versions: list  # The rows that other engines find, from before it to after it.
    troubles: list


def rehearse(trial, disk):
    case, old, first = trial.case, trial.ours(), trial.version()
    versions = [trial.theirs()]
    trial.reconnect()
    with disk.failing(Fault.NONE):
        assert trial.run() is None
    troubles = disk.troubles()
    assert {trouble.fault for trouble in troubles} >= {Fault.ERROR, Fault.CRASH}

    # What was acknowledged survives a power failure.
    disk.lose_power()
    assert trial.version() == first + case.num_versions
    checkpoints = list(trial.location.glob("_delta_log/*.checkpoint.parquet"))
    assert checkpoints or trial.version() < CHECKPOINT_VERSION
    versions += [trial.theirs(version) for version in range(first + 1, trial.version() + 1)]
    trial.reconnect()
    new = trial.ours()
    assert new[1] == trial.theirs()
    assert (new != old) == case.changes_table
    trial.drop()
    return Model(old, new, versions, troubles)


def suffer(trial, disk, trouble):
    """Runs the statement through the trouble, and returns its error, if any."""
    with trial.server.log_path.open() as log:
        log.seek(0, os.SEEK_END)
        trial.reconnect()
        with disk.failing(trouble.fault, trouble.at_call):
            error = trial.run()
        if error is None:
            assert trouble.fault is not Fault.CRASH
        elif trouble.fault is not Fault.CRASH:
            assert error.sqlstate is not None, log.read()
            assert CAUSES[trouble.fault] in " ".join([str(error), *trial.db.notices])
        else:
            disk.lose_power(trouble.keeps_names)
            wait_until(lambda: any("ready to accept" in line for line in log), "recovery")
            trial.reconnect()
    return error


def check_outcome(trial, model, trouble, error):
    """Returns whether the statement has left no trace, so that the table can be used again."""
    case = trial.case
    if error is not None and trial.files() == trial.first_files and trial.ours() == model.old:
        return True

    # Other engines come first, as our own next use publishes what is committed.
    files, theirs = trial.files(), trial.theirs()
    assert theirs in model.versions
    in_session = trial.ours()
    trial.reconnect()
    ours = trial.ours()
    assert ours == in_session

    # A foreign table's commit can land just before the call that fails.
    may_have_landed = trouble.fault is Fault.CRASH or case.is_foreign
    if error is None:
        assert ours == model.new
    else:
        assert ours == model.old or (may_have_landed and ours == model.new)
    if error is not None and ours == model.old:
        if case.remedy:
            trial.execute(case.remedy)
            assert trial.ours() == model.old
        assert trial.run() is None
        assert trial.ours() == model.new
    assert trial.faults() == []
    assert (theirs if trial.files() == files else trial.theirs()) == model.new[1]
    return False


def some_of(troubles, seed):
    crashes = [trouble for trouble in troubles if trouble.fault is Fault.CRASH]
    others = [trouble for trouble in troubles if trouble.fault is not Fault.CRASH]
    rng = random.Random(seed)
    return [*rng.sample(others, 2), rng.choice(crashes)]


@pytest.mark.parametrize("name", CASES)
def test_the_table_is_old_or_new(server, disk, name):
    model = rehearse(Trial(server, disk, CASES[name]), disk)
    troubles = model.troubles if LONG else some_of(model.troubles, name)
    trial = None
    for trouble in troubles:
        trial = trial or Trial(server, disk, CASES[name])
        try:
            is_untouched = check_outcome(trial, model, trouble, suffer(trial, disk, trouble))
        except (AssertionError, psycopg.Error) as error:
            error.add_note(f"With {trouble}")
            raise
        if not is_untouched:
            trial.drop()
            trial = None
    if trial is not None:
        assert (trial.run(), trial.ours(), trial.faults()) == (None, model.new, [])
        trial.drop()
    print(f"{name}: {len(troubles)} troubles")
