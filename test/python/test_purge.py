"""carbonlake.purge(): a deleted value is searched for wherever it could have stayed."""

import re
from pathlib import Path

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foreign_tables import agreed, attach, create
from maintenance import files_in, held_up, load_in_steps, num_files, operations, version

# It sorts last, so it is a bound in statistics and a key in tags.
SECRET = "zz-erase-me-7f3a"
NEEDLES = (SECRET.encode(), SECRET.encode().hex().encode())
INDEXED = {"sort_columns": "name", "index_columns": "name", "column_groups": "*"}


def holds_secret(path):
    content = str(path).encode() + (path.read_bytes() if path.is_file() else b"")
    if path.suffix == ".parquet":
        content += repr(pq.ParquetFile(path).read().to_pydict()).encode()
    return any(needle in content for needle in NEEDLES)


def places(db, *folders):
    """The kinds of place that hold the secret."""
    caches = Path(db.value("SHOW data_directory"), "carbonlake").glob("*/*preaggregates")
    found = set()
    for path in (path for folder in (*folders, *caches) for path in folder.rglob("*")):
        if holds_secret(path):
            kinds = re.findall(r"preaggregates|checkpoint|json|parquet", str(path))
            found.add(kinds[0] if kinds else "folder")
    for name, query in {
        "commits": "SELECT encode(actions, 'escape') FROM carbonlake.native_commits",
        "statistics": "SELECT s::text FROM pg_stats s WHERE schemaname = 'public'",
        "extended": "SELECT s::text FROM pg_stats_ext s",
    }.items():
        if any(needle.decode() in text for text in db.column(query) for needle in NEEDLES):
            found.add(name)
    return found


def fill(db):
    db.execute(f"INSERT INTO t VALUES (0, '{SECRET}', 'kept'), (0, '{SECRET}', 'kept')")
    db.execute(f"INSERT INTO t VALUES (1, '{SECRET}', 'kept'), (2, 'beside it', 'kept')")
    db.execute(f"INSERT INTO t VALUES (3, 'x', '{SECRET}')")
    load_in_steps(db, "t", "i, i, 'kept'", 9)
    db.execute("CREATE STATISTICS pairs (mcv) ON name, p FROM t; ANALYZE t")
    db.execute("SELECT carbonlake.preaggregate('t', 'names', '{name}', '{count(*)}')")
    db.execute(f"DELETE FROM t WHERE '{SECRET}' IN (name, p)")


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_a_deleted_value_is_nowhere(db, folder, kind):
    options = {**INDEXED, "compression": "none", "partition_by": "p"}
    if kind == "native":
        listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
        db.execute(
            "CREATE TABLE t (a int, name text, p text) USING carbonlake"
            f" WITH (location = '{folder}', {listed})"
        )
    else:
        create(db, "t", "a int, name text, p text", folder, **options)
    fill(db)
    (folder / "p=kept" / ".part.1-1.tmp").write_text(SECRET)
    everywhere = {
        "parquet",
        "json",
        "checkpoint",
        "folder",
        "preaggregates",
        "statistics",
        "extended",
    }
    assert places(db, folder) == everywhere | ({"commits"} if kind == "native" else set())
    rows, before = agreed(db, "t"), version(db, "t")

    assert db.rows("SELECT files_removed, files_added FROM carbonlake.purge('t')") == [(1, 1)]
    assert places(db, folder) == set()
    assert agreed(db.another(), "t") == agreed(db, "t") == rows
    assert operations(db, "t") == ["PURGE"]
    assert db.value("SELECT count(*) FROM pg_stats WHERE tablename = 't'") == 3
    assert db.value("SELECT count(*) FROM t WHERE name = 'beside it' GROUP BY name") == 1
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no longer available"):
        db.execute(f"SELECT * FROM carbonlake.as_of(NULL::t, {before - 1})")

    # Later checkpoints bring nothing back.
    load_in_steps(db, "t", "i, i, 'kept'", 7)
    assert places(db, folder) == set()
    assert len(agreed(db.another(), "t")) == len(rows) + 70


def test_a_dropped_column_is_nowhere(db):
    db.execute("CREATE TABLE parent (a int, name text) PARTITION BY LIST (a)")
    db.execute("CREATE TABLE t PARTITION OF parent DEFAULT USING carbonlake")
    db.execute(f"INSERT INTO t SELECT i, '{SECRET}' FROM generate_series(1, 9) i; ANALYZE parent")
    db.execute("ALTER TABLE parent DROP COLUMN name")
    db.execute("ALTER TABLE parent ADD COLUMN name text")
    db.execute("INSERT INTO t VALUES (10, 'new')")
    assert "parquet" in places(db, db.location("t"))
    assert db.value("SELECT files_removed FROM carbonlake.purge('t')") == 1
    assert places(db, db.location("t")) == set()
    assert len(agreed(db, "t")) == 10


def test_a_parents_statistics_go_too(db):
    db.execute("CREATE TABLE parent (name text) PARTITION BY LIST (name)")
    db.execute("CREATE TABLE t PARTITION OF parent DEFAULT USING carbonlake")
    db.execute(f"INSERT INTO t VALUES ('{SECRET}'), ('{SECRET}'); ANALYZE parent")
    db.execute("DELETE FROM t")
    assert "statistics" in places(db)
    db.execute("SELECT carbonlake.purge('t')")
    assert places(db, db.location("t")) == set()


def test_every_backend_forgets_what_it_has_cached(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 9000) a")
    reader = db.another()

    def bytes_read():
        return reader.lake_node("SELECT sum(a % 7) FROM t")["Bytes Read"]

    assert bytes_read() > 0 == bytes_read()
    db.execute("SELECT carbonlake.purge('t')")
    assert bytes_read() > 0


def test_it_waits_for_readers_and_follows_its_transaction(db):
    db.execute("CREATE TABLE t (a int, name text) USING carbonlake")
    db.execute(f"INSERT INTO t VALUES (1, '{SECRET}'), (2, 'kept')")
    reader, late = db.another(), db.another()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK t IN ACCESS SHARE MODE; SELECT 1")
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("DELETE FROM t WHERE a = 1")
    with held_up(db, "SELECT carbonlake.purge('t')"):
        assert reader.value("SELECT name FROM t WHERE a = 1") == SECRET
        reader.execute("COMMIT")
    assert places(db, db.location("t")) == set()
    with pytest.raises(psycopg.Error, match="no longer available"):
        late.execute("TABLE t")
    late.execute("ROLLBACK")

    db.execute("INSERT INTO t VALUES (3, 'more')")
    before = files_in(db.location("t"))
    db.execute("BEGIN; SELECT carbonlake.purge('t'); ROLLBACK")
    for both in ("DELETE FROM t; {}", "{}; DELETE FROM t"):
        with pytest.raises(psycopg.errors.ActiveSqlTransaction, match="both change and purge"):
            db.execute(both.format("SELECT carbonlake.purge('t')"))
    assert (files_in(db.location("t")), num_files(db, "t")) == (before, 2)


def test_a_write_that_began_before_it_fails_rather_than_lose_rows(db, folder):
    deltalake.write_deltalake(folder, pa.table({"a": [1]}))
    attach(db, "t", folder)
    attach(db, "same", folder)
    writer = db.another()
    writer.execute("BEGIN; INSERT INTO same SELECT generate_series(1, 130000)")
    db.execute("SELECT carbonlake.purge('t')")
    with pytest.raises(psycopg.errors.SerializationFailure, match="purged"):
        writer.execute("COMMIT")
    assert agreed(db, "t") == [(1,)]


def test_vacuum_finishes_a_purge_that_was_cut_short(db, folder):
    db.execute(
        "CREATE TABLE t (name text, p text) USING carbonlake"
        f" WITH (location = '{folder}', partition_by = 'p')"
    )
    db.execute(f"INSERT INTO t VALUES ('{SECRET}', 'gone'), ('kept', 'kept')")
    db.execute("DELETE FROM t WHERE p = 'gone'")
    (folder / "p=gone").chmod(0o555)
    db.execute("SELECT carbonlake.purge('t')")
    assert db.notices[-1] == 'the purge of lake table "t" is incomplete'
    assert "parquet" in places(db, folder)
    (folder / "p=gone").chmod(0o777)
    db.execute("SELECT carbonlake.vacuum('t')")
    assert places(db, folder) == set()


def test_a_deleted_row_of_the_tail_is_nowhere(db):
    db.execute("CREATE TABLE t (name text) USING carbonlake WITH (flush_interval = '1 hour')")
    db.execute(f"INSERT INTO t VALUES ('{SECRET}'), ('kept')")
    waiting = "SELECT count(*) FROM carbonlake.native_tail t WHERE strpos(t::text, %s) > 0"
    assert db.value(waiting, [NEEDLES[1].decode()]) == 1
    db.execute("DELETE FROM t WHERE name <> 'kept'")
    db.execute("SELECT carbonlake.purge('t')")
    assert db.value(waiting, [NEEDLES[1].decode()]) == 0
    assert (places(db, db.location("t")), db.column("TABLE t")) == (set(), ["kept"])


def test_on_s3_with_the_disk_cache(db, bucket):
    db.execute(bucket.endpoint.create_server("lake"))
    db.execute(
        "CREATE TABLE t (a int, name text) USING carbonlake"
        f" WITH (location = '{bucket.url}/t', server = 'lake', compression = 'none')"
    )
    load_in_steps(db, "t", f"i, CASE i WHEN 5 THEN '{SECRET}' ELSE i::text END", 3)
    nested = {"t/inner/_delta_log/00000000000000000000.json", "t/inner/x.parquet", "t2/x.parquet"}
    for key in (*nested, "t/orphan.parquet"):
        bucket.put(key, b"PAR1")
    assert db.value("SELECT files_removed FROM carbonlake.compact('t')") == 3
    assert db.rows("SELECT carbonlake.vacuum('t')") == []
    assert f"{bucket.url}/t/orphan.parquet" in db.column("SELECT carbonlake.vacuum('t', '0')")

    def holders():
        blocks = files_in(Path(db.value("SHOW data_directory"), "pgsql_tmp_carbonlake_cache"))
        objects = [bucket.get(key) for key in bucket.keys()]  # noqa: SIM118
        return any(map(holds_secret, blocks)), any(NEEDLES[0] in content for content in objects)

    assert db.another().value("SELECT name FROM t WHERE a = 5") == SECRET
    db.execute("DELETE FROM t WHERE a = 5")
    assert holders() == (True, True)
    db.execute("SELECT carbonlake.purge('t')")
    assert holders() == (False, False)
    assert nested < set(bucket.keys())
    assert db.another().value("SELECT count(name) FROM t") == 29


def test_rows_that_a_load_of_the_parent_rejected_go_too(db, folder):
    db.execute("CREATE TABLE parent (id int, name text) PARTITION BY LIST (id)")
    db.execute("CREATE TABLE t PARTITION OF parent DEFAULT USING carbonlake")
    path = folder / "rows.csv"
    path.write_text(f"id,name\n1,kept\nbad,{SECRET}\n")
    db.execute(f"""SELECT carbonlake.load('parent', '{path}', options => '{{"max_errors": 1}}')""")
    assert db.column("SELECT content FROM carbonlake.rejected_rows") == [f"bad,{SECRET}"]
    db.execute("SELECT carbonlake.purge('parent')")
    assert db.column("SELECT content FROM carbonlake.rejected_rows") == []


@pytest.mark.parametrize("ending", ["DROP TABLE t", "ALTER TABLE t SET ACCESS METHOD heap"])
def test_it_is_not_lost_with_its_table(db, folder, ending):
    db.execute(f"CREATE TABLE t (name text) USING carbonlake WITH (location = '{folder}')")
    db.execute(f"INSERT INTO t VALUES ('{SECRET}'), ('kept')")
    db.execute("DELETE FROM t WHERE name <> 'kept'")
    with pytest.raises(psycopg.errors.ActiveSqlTransaction, match="both change and purge"):
        db.execute(f"SELECT carbonlake.purge('t'); {ending}")
    db.execute("SELECT carbonlake.purge('t')")
    db.execute(ending)
    assert places(db, folder) == set()


@pytest.mark.parametrize("call", ["purge('t')", "compact('t', 'major')"])
def test_a_release_waits_for_its_commit(db, call):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 3) AS a")
    db.execute("DELETE FROM t WHERE a = 2")
    with pytest.raises(psycopg.errors.ObjectInUse, match="which this transaction has changed"):
        db.execute(f"SELECT carbonlake.{call}; SELECT carbonlake.release('t')")
    db.execute(f"SELECT carbonlake.{call}")
    db.execute("SELECT carbonlake.release('t')")
    assert db.column("SELECT a FROM t ORDER BY a") == [1, 3]
