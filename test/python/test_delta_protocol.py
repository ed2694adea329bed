"""Rules of the Delta protocol that no reader or writer would complain of at once if we broke them."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from foreign_tables import actions, agreed, attach, create
from test_delta_reading import Table, bounds, field, skipped, values


@pytest.fixture
def db(module_db):
    yield module_db
    module_db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def test_loose_bounds_skip_files_and_answer_no_aggregate(db, folder):
    table = Table(folder, features=["deletionVectors"])
    stats = bounds(0, 9, numRecords=4, nullCount={"a": 1}, tightBounds=False)
    vector = table.vector("vector.bin", [0, 1, 3])
    table.commit(table.file("f.parquet", {"a": [0, None, 5, 9]}, stats, deletionVector=vector))
    attach(db, "t", folder)
    assert skipped(db, "a > 9") == 1
    assert values(db, "a IS NULL") == []
    for aggregate, expected in {"count(*)": 1, "count(a)": 1, "min(a)": 5, "max(a)": 5}.items():
        assert db.value(f"SELECT {aggregate} FROM t") == expected


def test_a_compaction_removes_each_file_with_its_vector(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 9) AS a")
    db.execute("DELETE FROM t WHERE a = 2")
    (added,) = actions(db.location("t"), "add")
    db.execute("SELECT carbonlake.compact('t', 'major')")
    (removed,) = actions(db.location("t"), "remove")
    assert removed["deletionVector"] == added["deletionVector"]


def test_we_write_statistics_and_partition_values_under_physical_names(db):
    db.execute("CREATE TABLE t (a int, p int) USING carbonlake WITH (partition_by = 'p')")
    db.execute("ALTER TABLE t RENAME a TO swap; ALTER TABLE t RENAME p TO a")
    db.execute("ALTER TABLE t RENAME swap TO p")
    db.execute("INSERT INTO t (p, a) VALUES (1, 2)")
    (add,) = actions(db.location("t"), "add")
    assert (add["partitionValues"], json.loads(add["stats"])["minValues"]) == ({"p": "2"}, {"a": 1})
    assert db.rows("SELECT p, a FROM t WHERE p = 1 AND a = 2") == [(1, 2)]


def test_a_v2_checkpoint_under_a_classic_name_may_have_sidecars(db, folder):
    table = Table(folder, features=["v2Checkpoint"])
    (table.log / "_sidecars").mkdir()
    add = table.file("f.parquet", {"a": [1]})
    pq.write_table(pa.Table.from_pylist([add]), table.log / "_sidecars/s.parquet")
    del table.metadata["metaData"]["configuration"]
    rows = [table.protocol, table.metadata, {"sidecar": {"path": "s.parquet"}}]
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    pq.write_table(pa.table(columns), table.log / f"{3:020}.checkpoint.parquet")
    attach(db, "t", folder)
    assert values(db) == [1]


def test_a_checkpoint_has_null_for_each_absent_struct(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 9) AS a")
    db.execute("INSERT INTO t VALUES (10)")
    for a in range(1, 10):
        db.execute(f"DELETE FROM t WHERE a = {a}" if a < 9 else "INSERT INTO t VALUES (11)")
    rows = pq.read_table(db.location("t") / f"_delta_log/{10:020}.checkpoint.parquet").to_pylist()
    assert {sum(action is not None for action in row.values()) for row in rows} == {1}
    vectors = [row["add"]["deletionVector"] for row in rows if row["add"]]
    assert sorted(map(bool, vectors)) == [False, False, True]


def test_maintenance_counts_as_writing(db, folder):
    table = Table(folder)
    table.protocol["protocol"]["writerFeatures"] = ["futureWriting"]
    table.commit(table.protocol, *(table.file(f"{a}.parquet", {"a": [a]}) for a in (1, 2)))
    table.file("needed_by_the_feature.parquet", {"a": [3]})
    attach(db, "t", folder)
    before = set(folder.rglob("*"))
    for call in (
        "vacuum('t', '0', force => true)",
        "compact('t')",
        "purge('t')",
        "restore('t', 0)",
    ):
        with pytest.raises(errors.FeatureNotSupported, match="futureWriting"):
            db.execute(f"SELECT carbonlake.{call}")
    assert set(folder.rglob("*")) == before
    assert values(db) == [1, 2]


def test_an_old_protocol_version_implies_its_features(db, folder):
    properties = {"delta.constraints.positive": "a > 0", "delta.enableChangeDataFeed": "true"}
    table = Table(folder, configuration=properties)
    table.commit({"protocol": {"minReaderVersion": 1, "minWriterVersion": 4}})
    attach(db, "t", folder)
    db.execute("INSERT INTO t VALUES (1)")
    with pytest.raises(errors.CheckViolation, match="positive"):
        db.execute("INSERT INTO t VALUES (0)")
    with pytest.raises(errors.FeatureNotSupported, match="changeDataFeed"):
        db.execute("DELETE FROM t")


def test_another_engines_vacuum_would_find_nothing_of_ours_to_delete(db, folder):
    options = {"sort_columns": "a", "index_columns": "b", "column_groups": "*"}
    create(db, "t", "a int, b int", folder, **options)
    db.execute("INSERT INTO t VALUES (1, 1), (2, 2)")
    db.execute("SELECT carbonlake.preaggregate('t', 'sums', '{a}', '{sum(b)}')")
    (add,) = actions(folder, "add")
    assert {path.name for path in folder.iterdir()} == {"_delta_log", add["path"]}


def test_column_names_differ_in_more_than_case(db, folder):
    db.execute("CREATE TABLE t (a int, b int) USING carbonlake")
    db.execute('CREATE TABLE heap (a int, "A" int)')
    for statement in (
        'CREATE TABLE bad ("É" int, é int) USING carbonlake',
        'ALTER TABLE t RENAME b TO "A"',
        "ALTER TABLE heap SET ACCESS METHOD carbonlake",
        f"""CREATE FOREIGN TABLE bad (a int, "A" int) SERVER carbonlake
            OPTIONS (location '{folder}', create 'true')""",
    ):
        with pytest.raises(errors.InvalidParameterValue, match="differ only in case"):
            db.execute(statement)
    assert agreed(db, "t") == []


def test_file_times_count_only_until_commits_have_their_own(db, folder):
    table = Table(folder, field("a", "long"))
    table.commit(table.file("1.parquet", {"a": [1]}))
    table.protocol["protocol"]["writerFeatures"] = ["inCommitTimestamp"]
    table.metadata["metaData"]["configuration"] = {
        "delta.enableInCommitTimestamps": "true",
        "delta.inCommitTimestampEnablementVersion": "2",
        "delta.inCommitTimestampEnablementTimestamp": "300000",
    }
    for a, more in [(2, [table.protocol, table.metadata]), (3, [])]:
        info = {"commitInfo": {"inCommitTimestamp": (a + 1) * 100_000}}
        table.commit(info, *more, table.file(f"{a}.parquet", {"a": [a]}))
    for commit, seconds in zip(sorted(table.log.iterdir()), [100, 200, 9000, 50], strict=True):
        os.utime(commit, (seconds, seconds))
    attach(db, "t", folder)
    query = "SELECT count(*) FROM carbonlake.as_of(NULL::t, at => to_timestamp(%s))"
    assert [db.value(query, [at]) for at in (199, 200, 299, 300, 399, 400)] == [0, 1, 1, 2, 2, 3]
