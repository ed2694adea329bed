"""carbonlake.compact(), and the compaction that writers and VACUUM do."""

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foreign_tables import actions, agreed, attach, create
from maintenance import (
    compact,
    data_files_in,
    held_up,
    load_in_steps,
    num_deleted,
    num_files,
    operations,
    version,
)
from twins import assert_same, settings


def make(db, name="t", columns="a int, b text", options="sort_columns = 'b'"):
    db.execute(
        f"CREATE TABLE {name} ({columns}) USING carbonlake WITH (auto_maintenance = off, {options})"
    )


def test_minor_merges_small_files_and_changes_no_row(db):
    make(db)
    db.execute("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1000, 70000) i")
    (large,) = data_files_in(db.location("t"))
    load_in_steps(db, "t", "i, md5(i::text)", 5)
    db.execute("DELETE FROM t WHERE a = 3")
    before = version(db, "t")

    assert compact(db, "t") == (5, 1)
    assert (num_files(db, "t"), num_deleted(db, "t")) == (2, 0)
    added, removed = actions(db.location("t"), "add"), actions(db.location("t"), "remove")
    assert {action["dataChange"] for action in added + removed} == {False}
    assert large.name not in {action["path"] for action in removed}
    assert sum("deletionVector" in action for action in removed) == 1
    assert operations(db, "t")[-1] == "OPTIMIZE"
    assert db.rows(f"SELECT * FROM carbonlake.changes(NULL::t, {before})") == []
    assert db.value(f"SELECT count(*) FROM carbonlake.as_of(NULL::t, {before})") == 69_050
    assert db.rows("SELECT * FROM carbonlake.verify('t')") == []
    assert db.rows(
        "SELECT operation, automatic, files_removed, files_added, num_rows"
        " FROM carbonlake.maintenance_log"
    ) == [("minor compaction", False, 5, 1, 49)]

    assert db.rows("SELECT * FROM carbonlake.compact('t')") == [(0, 0, 0, 0)]
    assert version(db, "t") == before + 1


def test_major_sorts_across_loads_and_applies_new_options(db):
    columns = "a int, b text, c numeric, d int[], e jsonb, f timestamp, g float8"
    row = (
        "i, (i % 7)::text || repeat('x', 200), i / 3.0, ARRAY[i, NULL], jsonb_build_object('k', i),"
        " '2024-01-01'::timestamp + i * '1 s'::interval, CASE WHEN i % 5 > 0 THEN 'NaN'::float8 END"
    )
    make(db, columns=columns, options="blocklet_rows = 1000")
    db.execute(f"CREATE TABLE t_heap ({columns})")
    for name in ("t", "t_heap"):
        load_in_steps(db, name, row, 3, 7000)
        db.execute(f"DELETE FROM {name} WHERE a % 100 = 0")
    db.execute("ALTER TABLE t SET (sort_columns = 'b', index_columns = 'a')")

    with settings(db, memory_limit="4MB"):
        db.execute("SELECT carbonlake.compact('t', 'major')")
    assert_same(db, "t", "TABLE @")
    assert db.rows(
        "SELECT num_rows, num_deleted_rows, sort_columns, key_indexes FROM carbonlake.files('t')"
    ) == [(20_790, 0, "b", "a")]
    assert db.lake_node("SELECT sum(a) FROM t WHERE b < '1'")["Blocklets Read"] == 3
    assert db.value("SELECT files_removed FROM carbonlake.compact('t', 'MAJOR')") == 0
    db.execute("ALTER TABLE t SET (sort_columns = 'a')")
    assert db.value("SELECT files_removed FROM carbonlake.compact('t', 'major')") == 1


def test_partitions_and_buckets_are_kept_and_can_be_named(db):
    options = "partition_by = 'p, day', bucket_by = 'a', buckets = 2"
    make(db, columns="a int, p text, day date", options=options)
    load_in_steps(db, "t", "i, nullif(i % 3, 0), '2024-02-29'", 3, 60)
    assert num_files(db, "t") == 18

    assert compact(db, "t", partitions={"p": "1", "day": "2024-02-29"}) == (6, 2)
    assert compact(db, "t", "major", [{"p": None}, {"p": "none such"}]) == (6, 2)
    assert compact(db, "t", partitions=[]) == (0, 0)
    assert compact(db, "t") == (6, 2)
    assert db.lake_node("SELECT * FROM t WHERE a = 7 AND p = '1'")["Files Read"] == 1

    for partitions, message in [
        ('{"a": 1}', '"a" is not a partition column'),
        ('{"day": "soon"}', "is not a valid date"),
        ('["p"]', "must be given as a JSON object"),
    ]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            db.execute("SELECT carbonlake.compact('t', partitions => %s)", [partitions])


def test_foreign_and_converted_tables_get_an_index(db, folder):
    for part in range(4):
        (folder / f"p={part % 2}").mkdir(exist_ok=True)
        rows = pa.table({"a": range(part * 5000, part * 5000 + 5000)})
        pq.write_table(rows, folder / f"p={part % 2}" / f"{part}.parquet")
    attach(db, "t", folder)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="plain Parquet"):
        db.execute("SELECT carbonlake.compact('t')")
    db.execute("SELECT carbonlake.convert(%s)", [str(folder)])
    deltalake.DeltaTable(folder).alter.set_table_properties({"delta.appendOnly": "true"})
    db.execute("ALTER FOREIGN TABLE t OPTIONS (ADD sort_columns 'a', ADD index_columns 'a')")

    assert compact(db, "t", "major") == (4, 2)
    assert db.column("SELECT key_indexes FROM carbonlake.files('t')") == ["a", "a"]

    # A table without options keeps the order that it finds.
    attach(db, "bare", folder)
    db.execute("INSERT INTO bare VALUES (-1, 0)")
    assert compact(db, "bare", partitions={"p": 0}) == (2, 1)
    assert db.column("SELECT sort_columns FROM carbonlake.files('bare')") == ["a", "a"]


@pytest.mark.parametrize("kind", ["vectors", "no vectors", "foreign"])
def test_changes_made_meanwhile_are_not_undone(db, folder, kind):
    if kind == "foreign":
        create(db, "t", "a int, b text", folder, sort_columns="b", file_size="1MB")
    else:
        make(db, options=f"sort_columns = 'b', deletion_vectors = {kind == 'vectors'}")
    db.execute("CREATE TABLE t_heap (a int, b text)")
    other = db.another()
    for name in ("t", "t_heap"):
        load_in_steps(db, name, "i, md5(i::text)", 4, 5000)
        db.execute(f"DELETE FROM {name} WHERE a % 7 = 0")
    num_old = num_files(db, "t")
    other.execute("BEGIN")
    for name in ("t", "t_heap"):
        other.execute(f"DELETE FROM {name} WHERE a % 11 = 0 AND a < 5000 OR a >= 15000")
        other.execute(f"UPDATE {name} SET b = 'new' WHERE a = 5001")

    with held_up(db, "SELECT * FROM carbonlake.compact('t', 'major')"):
        assert db.rows(
            "SELECT operation, phase, files_done, files_total, rows_done FROM carbonlake.progress"
        ) == [("major compaction", "committing", num_old, num_old, 17_142)]
        for name in ("t", "t_heap"):
            db.execute(f"INSERT INTO {name} VALUES (-1, 'not blocked')")
        other.execute("COMMIT")

    assert agreed(db, "t") == sorted(db.rows("TABLE t_heap"), key=repr)
    assert operations(db, "t")[-1] == "OPTIMIZE"
    # With vectors the first rewrite stands. Without, it is done again and takes in the new files.
    assert (num_files(db, "t"), num_deleted(db, "t") > 0) == (
        (1, False) if kind == "no vectors" else (3, True)
    )


def test_a_restore_made_meanwhile_is_not_undone(db):
    make(db)
    load_in_steps(db, "t", "i, i", 3)
    db.execute("DELETE FROM t WHERE a < 5")
    db.execute("BEGIN; SELECT carbonlake.restore('t', 3)")
    with held_up(db, "SELECT * FROM carbonlake.compact('t')"):
        db.execute("COMMIT")
    assert (len(agreed(db, "t")), num_files(db, "t")) == (30, 1)


def test_it_follows_its_transaction(db, folder):
    make(db)
    load_in_steps(db, "t", "i, i", 3)
    before = data_files_in(db.location("t"))
    db.execute("BEGIN; SELECT carbonlake.compact('t'); ROLLBACK")
    db.execute("BEGIN; SAVEPOINT s; SELECT carbonlake.compact('t'); ROLLBACK TO s; COMMIT")
    assert (version(db, "t"), data_files_in(db.location("t"))) == (3, before)

    with db.transaction():
        db.execute("DELETE FROM t WHERE a = 1")
        db.execute("SELECT carbonlake.compact('t'); SELECT carbonlake.compact('t', 'major')")
        db.execute("UPDATE t SET a = -a WHERE a = 22")
    assert operations(db, "t")[4:] == ["MERGE", "OPTIMIZE"]
    assert sorted(a for a, _ in agreed(db, "t")) == sorted({*range(30), -22} - {1, 22})
    assert num_files(db, "t") == 2

    db.execute("BEGIN; SELECT carbonlake.compact('t'); TRUNCATE t; COMMIT")
    assert agreed(db, "t") == []
    assert "not fully compacted" in db.notices[-1]

    db.execute(
        "BEGIN; ALTER TABLE t ADD c int, SET (auto_maintenance = on); TABLE carbonlake.tables"
    )
    with pytest.raises(psycopg.errors.ActiveSqlTransaction, match="this transaction has changed"):
        db.execute("SELECT carbonlake.compact('t')")
    db.execute("ROLLBACK")

    create(db, "f", "a int", folder)
    load_in_steps(db, "f", "i", 2)
    with pytest.raises(psycopg.errors.ActiveSqlTransaction, match="this transaction has changed"):
        db.execute("DELETE FROM f WHERE a = 1; SELECT carbonlake.compact('f')")


def test_writers_compact_without_a_worker(db, folder):
    db.execute("CREATE TABLE t (a int, n int) USING carbonlake")
    create(db, "chosen", "a int", folder / "chosen", auto_maintenance="on")
    create(db, "plain", "a int", folder / "plain")
    make(db, "manual")
    most = 0
    for i in range(60):
        db.execute(f"INSERT INTO t SELECT {i}, 0 FROM generate_series(1, 3)")
        db.execute(f"UPDATE t SET n = n + 1 WHERE a = {i // 2}")
        most = max(most, num_files(db, "t"))
    assert most <= 17
    assert agreed(db, "t") == sorted([(a, 2 * (a < 30)) for a in range(60)] * 3, key=repr)
    assert db.value("SELECT bool_and(automatic) FROM carbonlake.maintenance_log")

    for name in ("chosen", "plain", "manual"):
        load_in_steps(db, name, "i", 20)
        assert len(agreed(db, name)) == 200
    assert [num_files(db, name) for name in ("chosen", "plain", "manual")] == [4, 20, 20]


def test_a_writer_neither_waits_nor_fails_for_compaction(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    holder = db.another()
    holder.execute("BEGIN; DELETE FROM t WHERE a = -1")
    load_in_steps(db, "t", "i", 18)
    holder.execute("COMMIT")
    assert num_files(db, "t") == 18

    victim = min(data_files_in(db.location("t")))
    intact = victim.read_bytes()
    victim.write_bytes(bytes(len(intact)))
    db.execute("INSERT INTO t VALUES (-1)")
    db.execute("INSERT INTO t VALUES (-2)")
    assert db.notices == ['minor compaction of lake table "t" failed']
    assert victim.name in db.value("SELECT error FROM carbonlake.maintenance_log")
    victim.write_bytes(intact)
    db.another().execute("INSERT INTO t VALUES (-3)")
    assert (len(agreed(db, "t")), num_files(db, "t")) == (183, 2)


def test_plain_vacuum_drops_deleted_rows(db):
    for name in ("t", "u"):
        make(db, name)
        load_in_steps(db, name, "i, i", 2)
        db.execute(f"DELETE FROM {name} WHERE a % 2 = 0")
    # As a session's first statement, it starts before the library is loaded.
    db.another().execute("VACUUM t, u")
    assert [(num_files(db, name), num_deleted(db, name)) for name in "tu"] == [(1, 0), (1, 0)]
    db.execute("DELETE FROM t WHERE a < 8")
    db.execute("VACUUM ANALYZE")
    assert (len(agreed(db, "t")), num_deleted(db, "t")) == (6, 0)


def test_vacuum_gives_up_on_a_writer_that_stays(db):
    make(db)
    make(db, "last")
    load_in_steps(db, "t", "i, i", 2)
    blocker, writer = db.another(), db.another()
    blocker.execute("BEGIN; LOCK last IN SHARE MODE")
    with held_up(db, "VACUUM t, last"):
        writer.execute("BEGIN; DELETE FROM t WHERE a = 1")
        blocker.execute("COMMIT")
    writer.execute("COMMIT")
    assert (len(agreed(db, "t")), num_files(db, "t")) == (19, 2)
    assert db.rows("SELECT * FROM carbonlake.maintenance_log WHERE error IS NOT NULL") == []


def test_only_the_owner_maintains_a_table(db):
    db.execute("CREATE TABLE parent (a int) PARTITION BY LIST (a)")
    db.execute("CREATE TABLE t PARTITION OF parent DEFAULT USING carbonlake")
    db.execute("CREATE TABLE heap PARTITION OF parent FOR VALUES IN (1)")
    load_in_steps(db, "parent", "i", 2)
    role = f"{db.database}_user"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT ALL ON t TO {role}")
    user = db.another(user=role)
    for function in ("compact", "vacuum", "purge"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="must be owner"):
            user.execute(f"SELECT carbonlake.{function}('t')")
        with pytest.raises(psycopg.errors.WrongObjectType, match="not a lake table"):
            db.execute(f"SELECT carbonlake.{function}('heap')")
        with pytest.raises(psycopg.errors.NullValueNotAllowed):
            db.execute(f"SELECT carbonlake.{function}(NULL)")
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            db.execute(f"SET TRANSACTION READ ONLY; SELECT carbonlake.{function}('t')")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="unrecognized mode"):
        db.execute("SELECT carbonlake.compact('t', 'full')")

    db.execute(f"ALTER TABLE t OWNER TO {role}; ALTER TABLE parent OWNER TO {role}")
    assert user.value("SELECT files_removed FROM carbonlake.compact('parent')") == 2
    user.execute("SELECT carbonlake.vacuum('parent'), carbonlake.purge('parent')")
    assert user.value("SELECT count(*) FROM parent") == 20
