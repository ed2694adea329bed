"""The checkpoints that we write, as we and delta-rs read them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import (
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    Transaction,
    write_deltalake,
)

from harness.peers import read_delta


def checkpoints(table):
    return sorted(int(path.name[:20]) for path in table.glob("_delta_log/*.checkpoint.parquet"))


def actions(table, version, name):
    checkpoint = pq.read_table(table / f"_delta_log/{version:020}.checkpoint.parquet")
    return checkpoint[name].drop_null().to_pylist()


def keep_only(table, version):
    for path in table.glob("_delta_log/0*"):
        if int(path.name[:20]) < version:
            path.unlink()


def test_a_native_table_gets_one_every_ten_versions(db):
    db.execute("CREATE TABLE t (a int NOT NULL, b timestamp) USING carbonlake")
    for i in range(10):
        db.execute(f"INSERT INTO t VALUES ({i}, '2020-01-01'), ({i + 100}, NULL)")
        db.execute(f"DELETE FROM t WHERE a = {i + 100}")
    db.execute("DELETE FROM t WHERE a = 0")
    table = db.location("t")
    assert checkpoints(table) == [10, 20]
    hint = json.loads((table / "_delta_log/_last_checkpoint").read_text())
    assert (hint["version"], hint["size"], hint["numOfAddFiles"]) == (20, 22, 10)
    assert db.another().value("SELECT count(*) FROM carbonlake.changes(NULL::t, 1, 3)") == 3

    keep_only(table, 20)
    assert sorted(read_delta(table)["a"].to_pylist()) == list(range(1, 10))
    fresh = db.another()
    fresh.execute("INSERT INTO t VALUES (10)")
    assert fresh.column("SELECT a FROM t ORDER BY a") == list(range(1, 11))


def test_a_long_history_leaves_the_catalog_and_stays_readable(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (auto_maintenance = off)")
    db.execute(
        "DO $$ BEGIN FOR i IN 1..235 LOOP INSERT INTO t VALUES (i); COMMIT; END LOOP; END $$"
    )
    kept = "SELECT min(version), max(version) FROM carbonlake.native_commits"
    assert db.rows(kept) == [(30, 235)]
    assert checkpoints(db.location("t")) == list(range(10, 235, 10))
    for version in (1, 29, 30, 31, 215, 235):
        past = f"SELECT count(*), max(a) FROM carbonlake.as_of(NULL::t, {version})"
        assert db.another().rows(past) == [(version, version)]


def test_a_foreign_table_keeps_what_other_engines_need(db, folder):
    def append(a, part, version):
        write_deltalake(
            folder,
            pa.table({"a": [a], "part": pa.array([part], pa.string())}),
            mode="append",
            partition_by=["part"],
            configuration={"delta.checkpointInterval": "3"},
            commit_properties=CommitProperties(app_transactions=[Transaction("stream", version)]),
            post_commithook_properties=PostCommitHookProperties(create_checkpoint=False),
        )

    append(1, "a b%", 7)
    append(2, None, 8)
    DeltaTable(folder).delete("a = 1")
    DeltaTable(folder).create_checkpoint()
    keep_only(folder, 2)
    db.execute("SELECT carbonlake.attach('t', %s)", [str(folder)])
    for a in range(3, 6):
        db.execute(f"INSERT INTO t VALUES ({a}, 'x/y')")
    db.execute("DELETE FROM t WHERE a = 3")
    assert checkpoints(folder) == [2, 3, 6]

    keep_only(folder, 6)
    expected = [(2, None), (4, "x/y"), (5, "x/y")]
    assert db.another().rows("SELECT a, part FROM t ORDER BY a") == expected
    assert sorted((row["a"], row["part"]) for row in read_delta(folder).to_pylist()) == expected
    table = DeltaTable(folder)
    assert table.transaction_version("stream") == 8
    assert len(table.vacuum(0, enforce_retention_duration=False)) == 2
    assert [add["dataChange"] for add in actions(folder, 6, "add")] == [False] * 3
    removed = actions(folder, 6, "remove")
    assert [each["partitionValues"] for each in removed] == [[("part", "a b%")], [("part", "x/y")]]
    assert all(each["size"] > 0 and each["extendedFileMetadata"] for each in removed)
    append(6, "z", 9)
    assert db.value("SELECT sum(a) FROM t") == 17


def test_a_v2_table_gets_a_v2_checkpoint(db, folder):
    write_deltalake(folder, pa.table({"a": [1]}), configuration={"delta.checkpointInterval": "2"})
    features = {"readerFeatures": ["v2Checkpoint"], "writerFeatures": ["v2Checkpoint"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    (folder / f"_delta_log/{1:020}.json").write_text(json.dumps(protocol))
    db.execute("SELECT carbonlake.attach('t', %s)", [str(folder)])
    db.execute("INSERT INTO t VALUES (2)")
    keep_only(folder, 2)
    assert actions(folder, 2, "checkpointMetadata") == [{"version": 2, "tags": None}]
    assert db.another().value("SELECT sum(a) FROM t") == 3
    assert len(DeltaTable(folder).file_uris()) == 2
