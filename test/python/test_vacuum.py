"""carbonlake.vacuum()"""

import json
import os
import shutil
import time
from pathlib import Path

import deltalake
import psycopg
import pyarrow as pa
import pytest

from foreign_tables import agreed, append, attach, theirs
from harness.cluster import wait_until
from maintenance import data_files_in, files_in, held_up, load_in_steps, version

DAY = 86_400


def vacuum(db, arguments=""):
    return {Path(path) for path in db.column(f"SELECT carbonlake.vacuum('t'{arguments})")}


def vacuum_all(db):
    """Any older transaction in the cluster, such as autovacuum's, would hold files back."""
    xid = db.value("SELECT pg_current_xact_id()::text")
    query = "SELECT pg_snapshot_xmin(pg_current_snapshot()) > %s::xid8"
    wait_until(lambda: db.value(query, [xid]), "older transactions to end")
    return vacuum(db, ", '0'")


def make(db, options=""):
    db.execute(
        f"CREATE TABLE t (a int, p int) USING carbonlake WITH (auto_maintenance = off{options})"
    )
    return db.location("t")


def plant(path, days_old=0, content=b"PAR1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (time.time() - days_old * DAY,) * 2)
    return path


def log_versions(folder, pattern="*.json"):
    return sorted(int(path.name[:20]) for path in (folder / "_delta_log").glob(pattern))


def test_expired_files_vectors_and_log_entries_go(db):
    folder = make(db, ", partition_by = 'p'")
    db.execute("SELECT carbonlake.preaggregate('t', 'sums', '{p}', '{sum(a)}')")
    load_in_steps(db, "t", "i, i % 2", 9)
    assert db.rows("SELECT p, sum(a) FROM t GROUP BY p ORDER BY p") == [(0, 1980), (1, 2025)]
    db.execute("DELETE FROM t WHERE a = 0")
    db.execute("DELETE FROM t WHERE p = 1")
    db.execute("SELECT carbonlake.compact('t')")
    db.execute("DELETE FROM t WHERE a = 2")
    before, rows = files_in(folder), agreed(db, "t")
    assert db.value("SELECT num_files FROM carbonlake.preaggregates") == 18

    assert vacuum(db) == set()
    assert db.value("SELECT num_files FROM carbonlake.preaggregates") == 0
    assert db.value("SELECT count(*) FROM carbonlake.as_of(NULL::t, 3)") == 30
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        planned = vacuum(db, ", '0', dry_run => true")
    assert files_in(folder) == before
    assert vacuum_all(db) == before - files_in(folder) >= planned != set()

    assert sorted(path.suffix for path in data_files_in(folder)) == [".bin", ".parquet"]
    assert not (folder / "p=1").exists()
    assert log_versions(folder) == [10, 11, 12, 13]
    assert agreed(db.another(), "t") == rows
    for session in (db, db.another()):
        for gone in (3, 11):
            with pytest.raises(psycopg.errors.InvalidParameterValue, match="no longer available"):
                session.execute(f"SELECT * FROM carbonlake.as_of(NULL::t, {gone})")
    db.execute("INSERT INTO t VALUES (1, 1)")
    assert len(agreed(db, "t")) == len(rows) + 1
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="must not be negative"):
        vacuum(db, ", '-1 day'")


def test_a_version_stays_while_it_was_the_newest_within_the_retention(db):
    folder = make(db)
    db.execute("INSERT INTO t VALUES (1, 1)")
    (first,) = data_files_in(folder)
    db.execute("UPDATE t SET a = 2")
    time.sleep(0.05)
    moment = db.value("SELECT clock_timestamp()::text")
    time.sleep(0.5)
    db.execute("UPDATE t SET a = 3")
    assert vacuum(db, f", clock_timestamp() - '{moment}'") == {first}
    assert db.value("SELECT a FROM carbonlake.as_of(NULL::t, 2)") == 2


def test_open_snapshots_and_running_writes_keep_their_files(db):
    folder = make(db, ", blocklet_rows = 1000")
    load_in_steps(db, "t", "i, 0", 12)
    reader, writer = db.another(), db.another()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("DELETE FROM t WHERE a >= 60")
    db.execute("SELECT carbonlake.compact('t')")
    committed = data_files_in(folder)
    writer.execute("BEGIN; INSERT INTO t SELECT i, 1 FROM generate_series(1, 20000) i")
    (uncommitted,) = data_files_in(folder) - committed

    assert vacuum(db, ", '0'") & (committed | {uncommitted}) == set()
    assert reader.value("SELECT sum(a) FROM t") == sum(range(120))
    reader.execute("COMMIT")
    assert len(vacuum(db, ", '0'") & committed) == 12
    writer.execute("COMMIT")
    assert len(agreed(db, "t")) == 20_060


def test_a_running_restore_keeps_its_files(db):
    make(db)
    db.execute("INSERT INTO t VALUES (1, 1)")
    db.execute("DELETE FROM t")
    db.execute("BEGIN; SELECT carbonlake.restore('t', 1); SAVEPOINT s")
    with pytest.raises(psycopg.errors.ActiveSqlTransaction):
        vacuum(db, ", '0'")
    db.execute("ROLLBACK TO s")
    with held_up(db, "SELECT carbonlake.vacuum('t', '0')") as running:
        db.execute("COMMIT")
        assert running.result().fetchall() == []
    assert agreed(db, "t") == [(1, 1)]


def test_only_the_tables_own_orphans_go(db, folder):
    home = make(db, f", location = '{folder}/t'")
    db.execute("INSERT INTO t VALUES (1, 1)")
    ended = db.value("SELECT pg_current_xact_id()::text")
    append(home / "nested", a=[1])
    for path in files_in(home / "nested"):
        os.utime(path, (0, 0))
    (home / "link").symlink_to(plant(folder / "outside" / "x.parquet", 9).parent)
    for name in ("notes.txt", "_hidden/x.parquet", ".git/x.parquet", "_x.parquet"):
        plant(home / name, 9)
    plant(home / "README", 9, b"not Parquet")
    young = {plant(home / "young.parquet")}
    plant(home / f".part.{os.getpid()}-1.tmp")
    garbage = {
        plant(home / "old.parquet", 9),
        plant(home / ".old.parquet.crc", 9),
        plant(home / "p=5" / "no_extension", 9),
        plant(home / f"part-{ended}-00000-crashed.parquet"),
        plant(home / ".part.999999999-1.tmp"),
        plant(home / "_delta_log" / ".0000.999999999-2.tmp"),
    }
    before = files_in(folder)
    assert vacuum(db) == garbage == before - files_in(folder)
    assert vacuum(db, ", '0'") == young

    # Plain VACUUM does the same.
    orphan = plant(home / "old.parquet", 9)
    db.execute("VACUUM t")
    assert not orphan.exists()

    # The files of a version that we did not write are no orphans.
    log = home / "_delta_log"
    shutil.copy(log / f"{1:020}.json", log / f"{2:020}.json")
    plant(orphan, 9)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="another writer"):
        vacuum(db)
    assert orphan.exists()


def rewrite_commit(folder, number, edit):
    path = folder / "_delta_log" / f"{number:020}.json"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        edit(line)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_foreign_tables_go_by_time_and_refuse_a_short_retention(db, folder):
    rows = {"a": [1, 2], "p": ["x y+%", "z"]}
    for _ in range(3):
        deltalake.write_deltalake(folder, pa.table(rows), mode="overwrite", partition_by=["p"])
    rewrite_commit(folder, 1, lambda line: line.get("remove", {}).update(deletionTimestamp=1))
    # The log may name a file of the folder by its absolute path.
    rewrite_commit(
        folder,
        2,
        lambda line: "add" in line and line["add"].update(path=f"{folder}/{line['add']['path']}"),
    )
    for path in data_files_in(folder):
        os.utime(path, (0, 0))
    deltalake.DeltaTable(folder).create_checkpoint()
    attach(db, "t", folder)
    writing = plant(folder / "p=z" / "uncommitted.parquet", 6)

    with pytest.raises(psycopg.errors.InvalidParameterValue, match="too short"):
        vacuum(db, ", '1 hour'")
    db.execute("ALTER FOREIGN TABLE t OPTIONS (ADD retention '1 second')")
    assert len(vacuum(db)) == 2
    assert theirs(folder, 1) == [(1, "x y+%"), (2, "z")]
    assert log_versions(folder) == [0, 1, 2]

    assert writing in vacuum(db, ", '0', force => true")
    assert (len(data_files_in(folder)), log_versions(folder)) == (2, [2])
    assert sorted(db.another().rows("TABLE t")) == [(1, "x y+%"), (2, "z")]

    db.execute("ALTER FOREIGN TABLE t OPTIONS (ADD updatable 'false')")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        vacuum(db)


def test_a_table_that_is_not_ours_is_left_alone(new_cluster, new_database, folder):
    primary = new_cluster()
    db = new_database(primary)
    make(db, f", location = '{folder}'")
    load_in_steps(db, "t", "i, 0", 3)
    db.execute("DELETE FROM t WHERE a < 15")
    attach(db, "view_of_t", folder)
    standby = new_cluster(standby_of=primary)
    standby.promote()
    before = files_in(folder)
    for call in ("compact('{}')", "vacuum('{}', '0', force => true)", "purge('{}')"):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="cannot write"):
            db.execute("SELECT carbonlake." + call.format("view_of_t"))
        with pytest.raises(Exception, match="another server owns"):
            standby.psql("SELECT carbonlake." + call.format("t"), db.database)
    standby.psql("VACUUM t", db.database)
    assert (files_in(folder), version(db, "t")) == (before, 4)
