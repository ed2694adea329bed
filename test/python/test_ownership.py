"""carbonlake.adopt(), release() and reclaim()."""

import uuid

import deltalake
import pyarrow as pa
import pytest
from deltalake.exceptions import DeltaError
from psycopg import errors

from foreign_tables import actions, agreed, append, attach, newest_version, theirs
from harness.session import Session


def adopt(db, path, name="t", force=False):
    return db.value("SELECT carbonlake.adopt(%s, %s, force => %s)::text", [name, str(path), force])


def create_native(db, path, options=""):
    db.execute(
        f"CREATE TABLE t USING carbonlake WITH (location = '{path}' {options}) AS SELECT 1::bigint AS a"
    )


def kind(db):
    return db.value("SELECT relkind::text FROM pg_class WHERE oid = 't'::regclass")


def test_there_and_back(db, folder):
    path = folder / "t"
    rows = pa.table({"a": [1, 2], "Part": ["x", "y"]})
    deltalake.write_deltalake(path, rows, partition_by=["Part"])
    deltalake.DeltaTable(path).alter.add_constraint({"positive": "a > 0"})
    deltalake.DeltaTable(path).create_checkpoint()
    (path / "_delta_log" / f"{0:020}.json").unlink()

    db.execute("BEGIN")
    adopt(db, path)
    assert db.value("SELECT sum(a) FROM t") == 3
    db.execute("INSERT INTO t VALUES (9, 'z'); ROLLBACK")
    assert newest_version(path) == 1

    with db.transaction():
        assert adopt(db, path) == "t"
        db.execute("INSERT INTO t VALUES (3, 'x')")
    assert (kind(db), newest_version(path)) == ("r", 3)
    with pytest.raises(DeltaError):
        append(path, a=[4], Part=["x"])
    with pytest.raises(errors.CheckViolation, match="positive"):
        db.execute("UPDATE t SET a = -a")
    other = db.another()
    other.execute("""MERGE INTO t USING (VALUES (4)) v (a) ON false
                     WHEN NOT MATCHED THEN INSERT VALUES (v.a, 'z')""")
    assert db.value("SELECT sum(a) FROM carbonlake.as_of(NULL::t, version => 1)") == 3

    db.execute("CREATE VIEW v AS SELECT * FROM t; GRANT SELECT ON t TO PUBLIC")
    other.execute("PREPARE total AS SELECT sum(a) FROM v; EXECUTE total")
    db.execute("BEGIN; SELECT carbonlake.release('t'); INSERT INTO t VALUES (9, 'z'); ROLLBACK")
    assert (kind(db), newest_version(path)) == ("r", 4)
    db.execute("BEGIN; SELECT carbonlake.release('t'); INSERT INTO v VALUES (5, 'y'); COMMIT")
    append(path, a=[6], Part=["x"])
    assert kind(db) == "f"
    assert other.value("EXECUTE total") == 21
    assert db.value("SELECT has_table_privilege('public', 't', 'SELECT')")
    assert len(agreed(db, "t")) == 6
    assert theirs(path, 1) == [(1, "x"), (2, "y")]
    assert set(deltalake.DeltaTable(path).metadata().configuration) == {
        "delta.constraints.positive"
    }
    assert "CREATE FOREIGN TABLE public.t" in db.cluster.run("pg_dump", "-s", database=db.database)
    db.execute("DROP FOREIGN TABLE t CASCADE")
    assert len(theirs(path)) == 6


def test_release_keeps_options_and_files(db):
    db.execute(
        "CREATE TABLE t USING carbonlake WITH (sort_columns = 'a', fillfactor = 50) AS SELECT 1 AS a"
    )
    path = db.location("t")
    (path / "_delta_log" / f"{0:020}.json").unlink()
    db.execute("SELECT carbonlake.release('t'); INSERT INTO t VALUES (2)")
    assert db.value("SELECT ftoptions FROM pg_foreign_table") == [
        f"location={path}",
        "sort_columns=a",
    ]
    assert db.value("SELECT count(*) FROM carbonlake.native_commits") == 0
    db.execute("DROP FOREIGN TABLE t")
    assert theirs(path) == [(1,), (2,)]


def test_adopt_loses_a_race(db, folder):
    append(folder / "t", a=[1])
    db.execute("BEGIN")
    adopt(db, folder / "t")
    append(folder / "t", a=[2])
    with pytest.raises(errors.SerializationFailure):
        db.execute("COMMIT")
    adopt(db, folder / "t")
    assert agreed(db, "t") == [(1,), (2,)]


def test_adopt_of_a_native_table(db, new_database, folder):
    path, elsewhere = folder / "t", new_database()
    create_native(db, path)
    with pytest.raises(errors.DuplicateFile, match="in use"):
        adopt(db, path, "second", force=True)
    with pytest.raises(errors.ObjectInUse, match="another database"):
        adopt(elsewhere, path)

    # A crash between the log's commit and PostgreSQL's leaves the same as this does.
    db.execute("DROP TABLE t")
    with pytest.raises(errors.DuplicateFile, match="adopt"):
        create_native(db, path)
    adopt(db, path)
    db.execute("INSERT INTO t VALUES (2)")

    adopt(elsewhere, path, force=True)
    elsewhere.execute("INSERT INTO t VALUES (3)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="reclaim"):
        db.execute("INSERT INTO t VALUES (4)")
    assert db.value("SELECT carbonlake.reclaim('t')") == 1
    db.execute("INSERT INTO t VALUES (4)")
    assert agreed(db, "t") == [(1,), (2,), (3,), (4,)]


def test_failover(new_cluster, new_database, folder):
    primary = new_cluster({"carbonlake.default_location": folder})
    db = new_database(primary)
    standby = new_cluster(standby_of=primary)
    for table in ("behind", "ahead", "split"):
        db.execute(f"CREATE TABLE {table} USING carbonlake AS SELECT 1 AS a")
        db.execute(f"INSERT INTO {table} VALUES (2)")
    standby.wait_for_replay(primary)
    standby.promote()
    db.execute("INSERT INTO ahead VALUES (3)")
    ahead, behind, split = (db.location(name) for name in ("ahead", "behind", "split"))
    (behind / "_delta_log" / f"{1:020}.json").unlink()
    (split / "_delta_log" / f"{1:020}.json").write_text('{"commitInfo": {}}\n')

    with Session.open(standby, db.database) as new:
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="reclaim"):
            new.execute("INSERT INTO behind VALUES (3)")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="would be lost"):
            new.execute("SELECT carbonlake.reclaim('split')")
        assert new.value("SELECT sum(a) FROM split") == 3
        new.execute("DROP TABLE split")
        new.execute("BEGIN; SELECT carbonlake.reclaim(); ROLLBACK")
        assert newest_version(ahead) == 2
        assert new.value("SELECT carbonlake.reclaim()") == 2
        assert new.value("SELECT carbonlake.reclaim()") == 0
        assert actions(ahead, "metaData")[0]["configuration"]["carbonlake.owner.timeline"] == "2"
        new.execute("INSERT INTO behind VALUES (4); INSERT INTO ahead VALUES (4)")
        assert agreed(new, "behind") == [(1,), (2,), (4,)]
        assert agreed(new, "ahead") == [(1,), (2,), (3,), (4,)]

    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="another writer"):
        db.execute("INSERT INTO ahead VALUES (5)")
    db.execute("DROP TABLE ahead")
    assert len(theirs(ahead)) == 4


def test_refusals(db, folder):
    create_native(db, folder / "t")
    append(folder / "xmin", xmin=[1])
    append(folder / "free", a=[1])
    attach(db, "free", folder / "free")
    db.execute("CREATE TABLE heap (a bigint PRIMARY KEY); INSERT INTO heap VALUES (1)")
    release = "SELECT carbonlake.release('t')"
    adopt_free = f"SELECT carbonlake.adopt('a', '{folder}/free')"
    for sql, words in [
        ("SELECT carbonlake.release('heap')", "not a native lake table"),
        ("SELECT carbonlake.reclaim('free')", "not a native lake table"),
        (f"INSERT INTO t VALUES (2); {release}", "has changed"),
        (f"{release} FROM t", "being used"),
        (f"ALTER TABLE t ENABLE ROW LEVEL SECURITY; {release}", "row security"),
        (f"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES heap; {release}", "foreign keys"),
        (f"SET TRANSACTION READ ONLY; {release}", "read-only"),
        (f"INSERT INTO free VALUES (2); {adopt_free}", "has changed"),
        (f"BEGIN; {adopt_free}; PREPARE TRANSACTION 'p'", "PREPARE"),
        (f"SELECT carbonlake.adopt('a', '{folder}/xmin')", "cannot use that name"),
        (f"SELECT carbonlake.adopt('a', '{folder}/free/*.parquet')", "convert"),
    ]:
        with pytest.raises(errors.Error, match=words):
            db.execute(sql)

    role = f"owner_{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role} IN ROLE pg_read_server_files; SET ROLE {role}")
    for sql in (release, "SELECT carbonlake.reclaim('t')", adopt_free):
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(sql)
    db.execute(f"RESET ROLE; ALTER TABLE t OWNER TO {role}; SET ROLE {role}")
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        db.execute(release)
    assert (newest_version(folder / "t"), newest_version(folder / "free")) == (0, 0)
