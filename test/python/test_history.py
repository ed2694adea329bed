"""history, changes and restore, on native and foreign tables."""

import datetime as dt
import json
import os
import uuid

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from psycopg import errors

from harness.peers import read_delta

ROWS = "SELECT i AS id, 'p' || i % 3 AS part, i * 10 AS amount FROM generate_series(1, 30) i"
KINDS = ["native", "rewriting", "foreign"]


def create(db, folder, kind):
    """Makes the table t, whose version 1 has ROWS."""
    columns = "(id int, part text, amount int)"
    if kind == "foreign":
        options = f"location '{folder}/t', \"create\" 'true', partition_by 'part'"
        db.execute(f"CREATE FOREIGN TABLE t {columns} SERVER carbonlake OPTIONS ({options})")
    else:
        options = f"location = '{folder}/t', deletion_vectors = {kind == 'native'}"
        db.execute(f"CREATE TABLE t {columns} USING carbonlake WITH ({options})")
    db.execute(f"INSERT INTO t {ROWS}")


def attach(db, folder):
    db.execute("SELECT carbonlake.attach('t', %s)", [str(folder)])


def rows(db):
    return sorted(db.rows("TABLE t"))


def peer_rows(folder):
    table = read_delta(folder / "t").select(["id", "part", "amount"])
    return sorted(tuple(row.values()) for row in table.to_pylist())


def changes(db, arguments, params=None):
    query = f"SELECT change, (data).* FROM carbonlake.changes(NULL::t, {arguments}) ORDER BY 1, 2"
    return db.rows(query, params)


@pytest.mark.parametrize("kind", KINDS)
def test_history_counts_what_each_commit_did(db, folder, kind):
    create(db, folder, kind)
    db.execute("UPDATE t SET amount = 0 WHERE id <= 3")
    db.execute("DELETE FROM t WHERE id BETWEEN 3 AND 6")
    with db.transaction():
        db.execute("DELETE FROM t WHERE id = 7")
        db.execute("INSERT INTO t VALUES (31, 'p1', 1), (32, 'p1', 2)")
    db.execute("TRUNCATE t")
    db.execute("SELECT carbonlake.restore('t', 1)")
    assert db.rows(
        "SELECT version, operation, (metrics->>'numUpdatedRows')::int,"
        " (metrics->>'numDeletedRows')::int,"
        " (metrics->>'numOutputRows')::int - coalesce((metrics->>'numCopiedRows')::int, 0)"
        " FROM carbonlake.history('t') WHERE username = current_user"
    ) == [
        (6, "RESTORE", None, None, 0),
        (5, "TRUNCATE", None, 27, 0),
        (4, "MERGE", 0, 1, 2),
        (3, "DELETE", None, 4, 0),
        (2, "UPDATE", 3, 0, 3),
        (1, "WRITE", None, None, 30),
        (0, "CREATE TABLE", None, None, 0),
    ]
    newest = "SELECT parameters FROM carbonlake.history('t') LIMIT 1"
    assert db.value(newest) == {"version": "1"}
    times = db.column("SELECT committed_at FROM carbonlake.history('t') ORDER BY version")
    assert times == sorted(set(times))
    assert abs(times[0] - db.value("SELECT now()")) < dt.timedelta(minutes=10)
    assert DeltaTable(folder / "t").history()[4]["operationMetrics"]["numUpdatedRows"] == "3"
    assert rows(db) == peer_rows(folder) == db.rows(ROWS)

    assert changes(db, "from_time => %s, to_time => %s", times[1:3]) == changes(db, "1, 2")
    just_before = times[3] - dt.timedelta(microseconds=1)
    assert db.value("SELECT carbonlake.restore('t', at => %s)", [just_before]) == 2
    assert db.value("SELECT sum(amount) FROM t") == 4650 - 60


@pytest.mark.parametrize("kind", KINDS)
def test_changes_undo_one_bad_update(db, folder, kind):
    create(db, folder, kind)
    db.execute("UPDATE t SET amount = CASE id WHEN 9 THEN amount END WHERE id IN (4, 5, 9)")
    db.execute("INSERT INTO t VALUES (31, 'p1', 1)")
    db.execute("DELETE FROM t WHERE id IN (1, 31)")
    assert changes(db, "1, 2") == [
        ("delete", 4, "p1", 40),
        ("delete", 5, "p2", 50),
        ("insert", 4, "p1", None),
        ("insert", 5, "p2", None),
    ]
    assert changes(db, "2") == [("delete", 1, "p1", 10)]
    assert changes(db, "2, 2") == []
    db.execute(
        "UPDATE t SET amount = (c.data).amount FROM carbonlake.changes(NULL::t, 1, 2) c"
        " WHERE c.change = 'delete' AND t.id = (c.data).id"
    )
    assert rows(db) == peer_rows(folder) == db.rows(ROWS)[1:]


@pytest.mark.parametrize("kind", KINDS)
def test_restore_is_part_of_its_transaction(db, folder, kind):
    create(db, folder, kind)
    db.execute("DELETE FROM t WHERE id > 2")
    other = db.another()
    with db.transaction(force_rollback=True):
        db.execute("SELECT carbonlake.restore('t', 1)")
        assert (len(rows(db)), len(rows(other))) == (30, 2)
    with db.transaction():
        db.execute("INSERT INTO t VALUES (100, 'p1', 0)")
        db.execute("SELECT carbonlake.restore('t', 1)")
        with db.transaction(force_rollback=True):
            db.execute("SELECT carbonlake.restore('t', 0)")
            assert rows(db) == []
        db.execute("DELETE FROM t WHERE id > 4")
        db.execute("INSERT INTO t VALUES (5, 'p2', 50)")
    assert rows(other) == peer_rows(folder) == db.rows(ROWS)[:5]
    assert db.value("SELECT max(version) FROM carbonlake.history('t')") == 3


def test_restore_obeys_the_domains_of_today(db):
    db.execute("CREATE DOMAIN amount AS int; CREATE TABLE t (a amount) USING carbonlake")
    db.execute("INSERT INTO t VALUES (-1), (1)")
    db.execute("DELETE FROM t WHERE a < 0")
    db.execute("INSERT INTO t VALUES (2)")
    db.execute("ALTER DOMAIN amount ADD CHECK (VALUE > 0)")
    with pytest.raises(errors.CheckViolation):
        db.execute("SELECT carbonlake.restore('t', 1)")
    db.execute("SELECT carbonlake.restore('t', 2)")
    assert db.rows("TABLE t") == [(1,)]


def test_restore_obeys_the_constraints_of_today(db):
    db.execute("""
        CREATE TABLE parent (id int PRIMARY KEY);
        INSERT INTO parent VALUES (1), (2), (3);
        CREATE TABLE t (id int REFERENCES parent) USING carbonlake""")
    db.execute("INSERT INTO t VALUES (1), (2), (3)")
    db.execute("DELETE FROM t WHERE id > 1")
    db.execute("DELETE FROM parent WHERE id = 2")
    with pytest.raises(errors.ForeignKeyViolation):
        db.execute("SELECT carbonlake.restore('t', 1)")
    db.execute("INSERT INTO parent VALUES (2); ALTER TABLE t ADD CONSTRAINT small CHECK (id < 3)")
    with pytest.raises(errors.CheckViolation):
        db.execute("SELECT carbonlake.restore('t', 1)")
    db.execute("ALTER TABLE t DROP CONSTRAINT small; SELECT carbonlake.restore('t', 1)")
    assert rows(db) == [(1,), (2,), (3,)]


def test_changes_see_through_another_engines_rewrites(db, folder):
    def batch(*ids):
        columns = {"id": ids, "part": [i % 2 for i in ids], "x": [float("nan")] * len(ids)}
        return pa.table({**columns, "tags": [[str(i), None] for i in ids]})

    for ids in [(1, 2, 2, 2), (3, 4), (5, 6)]:
        write_deltalake(folder, batch(*ids), mode="append", partition_by=["part"])
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).update({"id": "2"}, predicate="id = 4")
    write_deltalake(folder, batch(1, 2, 3, 5, 6), mode="overwrite")
    attach(db, folder)
    operations = db.column("SELECT operation FROM carbonlake.history('t') LIMIT 3")
    assert operations == ["WRITE", "UPDATE", "OPTIMIZE"]
    assert changes(db, "2, 3") == []
    assert [row[:2] for row in changes(db, "2, 4")] == [("delete", 4), ("insert", 2)]
    assert sorted((row[0], row[1], row[4][0]) for row in changes(db, "4, 5")) == [
        ("delete", 2, "2"),
        ("delete", 2, "2"),
        ("delete", 2, "4"),
    ]


def test_columns_that_changed_since(db, folder):
    write_deltalake(folder, pa.table({"a": [1]}))
    write_deltalake(folder, pa.table({"a": [2], "b": ["x"]}), mode="append", schema_mode="merge")
    attach(db, folder)
    assert changes(db, "0, 1") == [("insert", 2, "x")]
    db.execute("SELECT carbonlake.restore('t', 0)")
    assert rows(db) == [(1, None)]

    db.execute("DELETE FROM t")
    DeltaTable(folder).alter.add_constraint({"large": "a > 5"})
    with pytest.raises(psycopg.Error, match='constraint "large" was added since'):
        db.execute("SELECT carbonlake.restore('t', 1)")
    DeltaTable(folder).alter.drop_constraint("large")
    retyped = pa.table({"a": [1], "b": [1.5]})
    write_deltalake(folder, retyped, mode="overwrite", schema_mode="overwrite")
    db.execute("SELECT carbonlake.refresh('t')")
    for call in ["changes(NULL::t, 1)", "restore('t', 1)"]:
        with pytest.raises(psycopg.Error, match='type of column "b" has changed'):
            db.execute(f"SELECT carbonlake.{call}")


def test_a_version_that_is_gone_names_the_oldest_left(db, folder):
    for version in range(6):
        mode = "overwrite" if version < 4 else "append"
        write_deltalake(folder, pa.table({"a": [version]}), mode=mode)
        if version == 2:
            DeltaTable(folder).create_checkpoint()
    commits = sorted((folder / "_delta_log").glob("*.json"))
    # Version 4 seems older than version 3, as after a clock's step back.
    for commit, seconds in zip(commits, [100, 200, 300, 400, 350, 600], strict=True):
        os.utime(commit, (seconds, seconds))
    attach(db, folder)
    assert changes(db, "from_time => to_timestamp(399), to_time => to_timestamp(400)") == [
        ("delete", 2),
        ("insert", 3),
    ]
    assert changes(db, "from_time => to_timestamp(400.001)") == [("insert", 5)]

    def refused(arguments, message):
        with pytest.raises(errors.InvalidParameterValue, match=message):
            db.execute(f"SELECT carbonlake.restore('t', {arguments})")

    commits[0].unlink()
    assert db.column("SELECT version FROM carbonlake.history('t')") == [5, 4, 3, 2, 1]
    refused("0", "oldest version left is 2")
    refused("at => to_timestamp(250)", "oldest version left is 2")
    refused("at => '-infinity'", "oldest version left is 2")
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    refused("2", "oldest version left is 3")
    refused("99", "has no version 99")
    refused("-1", "has no version -1")
    refused("at => 'infinity'", "in the future")
    refused("3, now()", "not both")
    with pytest.raises(errors.InvalidParameterValue, match="earlier version"):
        changes(db, "4, 3")


def test_history_tolerates_odd_commits(db, folder):
    write_deltalake(folder, pa.table({"a": [1]}))
    log = folder / "_delta_log"
    txn = '{"txn":{"appId":"a","version":1}}\n'
    (log / f"{1:020}.json").write_text(txn)
    info = r'{"commitInfo":{"operationParameters":{"a":"\\u0000\u0000"},"operationMetrics":7}}'
    (log / f"{2:020}.json").write_text(txn * 1000 + info)
    attach(db, folder)
    query = "SELECT operation, parameters, metrics FROM carbonlake.history('t') LIMIT 2"
    assert db.rows(query) == [(None, {"a": "\\u0000 "}, None), (None, None, None)]


def test_only_delta_tables_have_versions(db, folder):
    write_deltalake(folder, pa.table({"a": [1]}))
    attach(db, next(folder.glob("*.parquet")))
    db.execute("CREATE TABLE heap (a int)")
    for call in [
        "history('t')",
        "history('heap')",
        "changes(NULL::heap, 0)",
        "changes(1, 0)",
        "restore('heap', 0)",
    ]:
        with pytest.raises(errors.WrongObjectType):
            db.execute(f"SELECT carbonlake.{call}")
    with db.transaction():
        db.execute("CREATE TABLE fresh (a int) USING carbonlake")
        assert db.rows("SELECT * FROM carbonlake.history('fresh')") == []


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_privileges_and_row_security_decide(db, folder, kind):
    create(db, folder, kind)
    role = f"reader_{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role} LOGIN")
    user = db.another(user=role)
    metrics = "SELECT count(metrics) FROM carbonlake.history('t')"
    difference = "SELECT count(*) FROM carbonlake.changes(NULL::t, 0, 1)"
    restore = "SELECT carbonlake.restore('t', 1)"

    def denied(*statements):
        for statement in statements:
            with pytest.raises(errors.InsufficientPrivilege):
                user.execute(statement)

    denied(metrics, difference, restore)
    db.execute(f"GRANT SELECT (id, part), INSERT, UPDATE ON t TO {role}")
    denied(difference, restore)
    assert user.value(metrics) == 0
    db.execute(f"GRANT SELECT (amount), DELETE ON t TO {role}")
    assert [user.value(sql) for sql in (metrics, difference, restore)] == [2, 30, 1]
    if kind == "native":
        db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)")
        denied(difference, restore)
        assert user.value(metrics) == 0
    db.execute("SET default_transaction_read_only = on")
    with pytest.raises(errors.ReadOnlySqlTransaction):
        db.execute(restore)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_mapped_table_without_statistics(db, folder, mode):
    def metadata(*names):
        keys = "delta.columnMapping.physicalName", "delta.columnMapping.id"
        fields = [
            {
                "name": name,
                "type": "long",
                "nullable": True,
                "metadata": {keys[0]: f"c{i}", keys[1]: i},
            }
            for i, name in enumerate(names, 1)
        ]
        return {
            "metaData": {
                "id": "mapped",
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": fields}),
                "partitionColumns": [],
                "configuration": {"delta.columnMapping.mode": mode},
            }
        }

    def commit(version, *actions):
        text = "\n".join(map(json.dumps, actions))
        (folder / f"t/_delta_log/{version:020}.json").write_text(text)

    (folder / "t/_delta_log").mkdir(parents=True)
    column = pa.field("c1", pa.int64(), metadata={"PARQUET:field_id": "1"})
    pq.write_table(pa.table([[1, 2, 3]], pa.schema([column])), folder / "t/f.parquet")
    size = (folder / "t/f.parquet").stat().st_size
    add = {"path": "f.parquet", "size": size, "partitionValues": {}, "modificationTime": 1}
    protocol = {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}
    commit(0, protocol, metadata("a"), {"add": {**add, "dataChange": True}})
    commit(1, metadata("renamed", "a"))
    attach(db, folder / "t")
    db.execute("UPDATE t SET a = 9 WHERE renamed = 2")
    assert changes(db, "0") == [("delete", 2, None), ("insert", 2, 9)]
    past = "SELECT count(*), sum(renamed), count(a) FROM carbonlake.as_of(NULL::t, 0)"
    assert db.rows(past) == [(3, 6, 0)]
    assert db.value("SELECT count(*) FROM t") == 3
    if mode == "name":  # delta-rs cannot read the other table, even before we write to it.
        read = read_delta(folder / "t").sort_by("renamed")
        assert read.to_pydict() == {"renamed": [1, 2, 3], "a": [None, 9, None]}
    db.execute("SELECT carbonlake.restore('t', 0)")
    assert rows(db) == [(1, None), (2, None), (3, None)]


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_restore_never_discards_a_commit_that_it_has_not_seen(db, folder, kind):
    create(db, folder, kind)
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t")
    db.another().execute("INSERT INTO t VALUES (31, 'p1', 1)")
    with pytest.raises(errors.SerializationFailure):
        db.execute("SELECT carbonlake.restore('t', 0); COMMIT")
    db.execute("ROLLBACK")
    assert len(rows(db)) == 31
