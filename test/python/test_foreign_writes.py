"""INSERT, COPY, UPDATE, DELETE and TRUNCATE on foreign Delta tables."""

import json
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake.exceptions import CommitFailedError, DeltaError
from psycopg import errors

from foreign_tables import actions, agreed, append, attach, create, newest_version, theirs
from harness.account import give_to_server
from harness.peers import read_delta
from test_native_model import check_random_transactions


@pytest.fixture
def path(db, folder):
    """A table by delta-rs, with the rows (1, a) to (3, c), attached as `t`."""
    append(folder / "t", id=[1, 2, 3], name=["a", "b", "c"])
    attach(db, "t", folder / "t")
    return folder / "t"


def data_files(path):
    return {file for file in path.rglob("*.parquet") if "_delta_log" not in file.parts}


def test_statements(db, path):
    assert db.rows("INSERT INTO t VALUES (4, 'd') RETURNING tableoid::regclass::text, *") == [
        ("t", 4, "d")
    ]
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("5\te\n6\t\\N\n")
    db.execute("CREATE TABLE fix AS SELECT 2 AS id, 'B' AS name UNION ALL SELECT 5, 'E'")
    updated = db.rows("UPDATE t SET name = f.name FROM fix f WHERE f.id = t.id RETURNING t.*")
    assert sorted(updated) == [(2, "B"), (5, "E")]
    assert actions(path, "commitInfo")[0]["operationMetrics"]["numUpdatedRows"] == "2"
    assert db.rows("DELETE FROM t USING t s WHERE s.id = t.id + 5 RETURNING t.*") == [(1, "a")]
    assert db.execute("DELETE FROM t WHERE name IS NULL").rowcount == 1
    assert agreed(db, "t") == [(2, "B"), (3, "c"), (4, "d"), (5, "E")]

    version = newest_version(path)
    db.execute("UPDATE t SET id = 0 WHERE false; DELETE FROM t WHERE id = 9; EXPLAIN DELETE FROM t")
    assert newest_version(path) == version == 5
    db.execute("TRUNCATE t")
    assert agreed(db, "t") == []
    assert len(theirs(path, version)) == 4


def test_a_row_that_is_matched_twice(db, path):
    twice = "FROM (VALUES (1, 'x'), (1, 'x')) v (id, name) WHERE v.id = t.id"
    with pytest.raises(errors.CardinalityViolation):
        db.execute(f"UPDATE t SET name = v.name {twice}")
    assert newest_version(path) == 0
    db.execute("SET carbonlake.multiple_matches = first")
    assert db.execute(f"UPDATE t SET name = v.name {twice}").rowcount == 1
    assert agreed(db, "t") == [(1, "x"), (2, "b"), (3, "c")]
    assert db.execute(f"DELETE FROM t {twice.replace('FROM', 'USING')}").rowcount == 1


def test_triggers_and_declared_constraints(db, path):
    db.execute("""
        CREATE TABLE seen (what text);
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          NEW.name := upper(NEW.name); RETURN CASE WHEN NEW.id < 100 THEN NEW END; END $$;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO seen VALUES (concat(TG_OP, OLD, NEW, (SELECT count(*) FROM t)));
          RETURN NULL; END $$;
        CREATE TRIGGER a BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION shout();
        CREATE TRIGGER b AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
        INSERT INTO t VALUES (4, 'd'), (100, 'skipped');
        UPDATE t SET id = 10 WHERE id = 1;
        DELETE FROM t WHERE id = 2;
        ALTER FOREIGN TABLE t ALTER name SET NOT NULL, ADD CHECK (id > 0)""")
    assert db.column("TABLE seen") == ["INSERT(4,D)4", "UPDATE(1,a)(10,A)4", "DELETE(2,b)3"]
    with pytest.raises(errors.NotNullViolation):
        db.execute("INSERT INTO t VALUES (5)")
    with pytest.raises(errors.CheckViolation):
        db.execute("UPDATE t SET id = -id")
    assert agreed(db, "t") == [(10, "A"), (3, "c"), (4, "D")]


def test_one_transaction_is_one_version(db, path):
    (path.parent / "link").symlink_to(path)
    attach(db, "alias", f"{path.parent}/link/")
    other, before = db.another(), data_files(path)
    db.execute("BEGIN; INSERT INTO t SELECT i, 'x' FROM generate_series(1, 130000) i")
    assert data_files(path) > before
    db.execute("ROLLBACK")
    assert data_files(path) == before

    db.execute("BEGIN; INSERT INTO t VALUES (4, 'd'); UPDATE alias SET id = id * 10 WHERE id > 2")
    db.execute("DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id")
    db.execute("SAVEPOINT s; DELETE FROM t WHERE id IN (1, 40); INSERT INTO alias VALUES (7, 'g')")
    assert db.column("SELECT id FROM alias ORDER BY id") == [2, 7, 30]
    assert db.column("FETCH ALL c") == [1, 2, 30, 40]
    db.execute("ROLLBACK TO s; INSERT INTO t VALUES (8, 'h')")
    assert db.lake_node("TABLE t", analyze=False)["Plan Rows"] == 5
    assert other.value("SELECT count(*) FROM t") == 3
    db.execute("COMMIT")
    assert newest_version(path) == 1
    assert agreed(other, "t") == [(1, "a"), (2, "b"), (30, "c"), (40, "d"), (8, "h")]

    db.execute("DELETE FROM t WHERE id < 3; SELECT pg_stat_force_next_flush()")
    counters = "pg_stat_get_tuples_updated('alias'::regclass), pg_stat_get_tuples_deleted(oid)"
    assert db.rows(f"SELECT {counters} FROM pg_class WHERE relname = 't'") == [(2, 4)]


def test_the_log_is_written_after_every_other_check(db, path):
    db.execute("CREATE TABLE heap (a int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    with pytest.raises(errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (4, 'd'); INSERT INTO heap VALUES (1), (1)")
    with pytest.raises(errors.FeatureNotSupported, match="PREPARE"):
        db.execute("BEGIN; DELETE FROM t; PREPARE TRANSACTION 'p'")

    db.execute("CREATE TABLE native (a int) USING carbonlake")
    db.execute("BEGIN; INSERT INTO t VALUES (4, 'd'); INSERT INTO native VALUES (1)")
    (db.location("native") / "_delta_log" / f"{1:020}.json").write_text("{}\n")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        db.execute("COMMIT")
    assert newest_version(path) == 0
    assert len(data_files(path)) == 1


def test_conflicts_across_tables(db, path):
    second = path.parent / "second"
    append(second, id=[1], name=["a"])
    attach(db, "second", second)
    db.execute("CREATE TABLE heap (a int)")

    # The change that can conflict goes first, so nothing is left behind.
    db.execute("BEGIN; INSERT INTO second VALUES (2); INSERT INTO heap VALUES (1)")
    db.execute("DELETE FROM t WHERE id = 1")
    deltalake.DeltaTable(path).delete("id = 2")
    with pytest.raises(errors.SerializationFailure):
        db.execute("COMMIT")
    assert (newest_version(second), db.rows("TABLE heap")) == (0, [])

    # Trying this one again would repeat its first half.
    db.execute("BEGIN; DELETE FROM t WHERE id = 1; UPDATE second SET id = id + 1")
    deltalake.DeltaTable(path).delete("id = 3")
    with pytest.raises(errors.StatementCompletionUnknown, match='"second" stays'):
        db.execute("COMMIT")
    assert agreed(db, "second") == [(2, "a")]


def test_a_log_that_may_not_be_written_leaves_no_doubt_and_no_file(db, path):
    before = data_files(path)
    (path / "_delta_log").chmod(0o555)
    with pytest.raises(errors.InsufficientPrivilege, match="_delta_log"):
        db.execute("INSERT INTO t VALUES (4, 'd')")
    assert data_files(path) == before


def test_a_schema_that_changes_under_a_transaction(db, path):
    db.execute("BEGIN; INSERT INTO t VALUES (4, 'd')")
    append(path, id=[5], name=["e"])
    assert db.value("SELECT count(*) FROM t") == 5
    deltalake.DeltaTable(path).alter.add_constraint({"small": "id <> 4"})
    with pytest.raises(errors.SerializationFailure):
        db.execute("DELETE FROM t WHERE id = 1")
    db.execute("ROLLBACK")


def test_routing_through_a_parent(db, folder):
    db.execute("CREATE TABLE p (id int, name text) PARTITION BY RANGE (id)")
    db.execute("CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10)")
    create(db, "high", "name text, id int", folder / "high")
    db.execute("ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (100)")
    db.execute("INSERT INTO p VALUES (1, 'a'), (11, 'b')")
    with db.cursor().copy("COPY p FROM STDIN") as copy:
        copy.write("2\tc\n12\td\n")
    assert sorted(db.column("UPDATE p SET id = id + 20 WHERE id <> 2 RETURNING id")) == [21, 31, 32]
    assert db.rows("DELETE FROM p WHERE name = 'd' RETURNING *") == [(32, "d")]
    for sql in ("INSERT INTO high VALUES ('x', 1)", "UPDATE p SET id = 1 WHERE id = 21"):
        with pytest.raises(errors.CheckViolation, match="partition constraint"):
            db.execute(sql)
    assert agreed(db, "high") == [("a", 21), ("b", 31)]
    assert db.execute("DELETE FROM p").rowcount == 3
    assert agreed(db, "high") == []


def test_create(db, folder):
    path = folder / "deep" / "t"
    db.execute("BEGIN")
    create(db, "t", "id int NOT NULL, u uuid OPTIONS (column_name 'key')", path)
    db.execute("INSERT INTO t VALUES (1); ANALYZE t")
    assert db.rows("TABLE t") == [(1, None)]
    db.execute("ROLLBACK")
    assert not list(folder.rglob("*.*"))

    with db.transaction():
        create(db, "t", "id int NOT NULL, u uuid OPTIONS (column_name 'key')", path)
        db.execute("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 2")
    schema = pa.schema([pa.field("id", pa.int32(), False), ("key", pa.string())])
    deltalake.write_deltalake(path, pa.table([[3], [None]], schema=schema), mode="append")
    create(db, "again", "key uuid, id bigint", path)
    assert db.column("SELECT id FROM again ORDER BY id") == [1, 3]
    with pytest.raises(errors.NotNullViolation):
        db.execute("INSERT INTO again VALUES (NULL, NULL)")

    pq.write_table(pa.table({"id": [1]}), folder / "deep" / "plain.parquet")
    with pytest.raises(errors.DuplicateFile, match="not empty"):
        create(db, "bad", "id int", folder / "deep")
    with pytest.raises(errors.InvalidParameterValue, match="partition_by"):
        create(db, "bad", "id int", path, partition_by="id")
    with pytest.raises(errors.UndefinedColumn):
        create(db, "bad", "id int", folder / "bad", sort_columns="absent")
    assert not (folder / "bad").exists()


def test_refusals(db, path):
    statements = ["INSERT INTO @ VALUES (4)", "UPDATE @ SET id = 1", "DELETE FROM @", "TRUNCATE @"]
    create(db, "frozen", "id bigint", path, updatable="false")
    db.execute("SELECT carbonlake.attach('old', %s, version => 0)", [str(path)])
    attach(db, "plain", next(iter(data_files(path))))
    db.execute("CREATE TABLE native (id int) USING carbonlake")
    attach(db, "managed", db.location("native"))
    for table, error, words in [
        ("frozen", errors.ObjectNotInPrerequisiteState, "does not allow|updatable"),
        ("old", errors.ObjectNotInPrerequisiteState, "does not allow|version"),
        ("plain", errors.FeatureNotSupported, "carbonlake.convert"),
        ("managed", errors.FeatureNotSupported, "carbonlakeManaged"),
    ]:
        for statement in statements:
            with pytest.raises(error, match=words):
                db.execute(statement.replace("@", table))
    with pytest.raises(errors.FeatureNotSupported, match="SERIALIZABLE"):
        db.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO t VALUES (4)")

    deltalake.DeltaTable(path).alter.set_table_properties({"delta.appendOnly": "true"})
    for statement in statements[1:]:
        with pytest.raises(errors.FeatureNotSupported, match="(?i)append.?only"):
            db.execute(statement.replace("@", "t"))
    db.execute("INSERT INTO t VALUES (4)")
    assert len(agreed(db, "t")) == 4


def test_privileges(db, path):
    role = f"writer_{uuid.uuid4().hex}"
    db.execute(f"""
        CREATE ROLE {role} IN ROLE pg_read_server_files;
        GRANT CREATE ON SCHEMA public TO {role};
        GRANT INSERT ON t TO {role};
        SET ROLE {role};
        INSERT INTO t VALUES (4, 'granted')""")
    attach(db, "own", path)
    for sql in ("DELETE FROM t", "INSERT INTO own VALUES (5)", "DELETE FROM own", "TRUNCATE own"):
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(sql)
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        create(db, "new", "a int", path.parent / "new")
    db.execute(f"RESET ROLE; GRANT pg_write_server_files TO {role}; SET ROLE {role}")
    db.execute("DELETE FROM own WHERE id < 4")
    assert agreed(db, "own") == [(4, "granted")]
    assert actions(path, "commitInfo")[0]["userName"] == role


@pytest.mark.parametrize(
    "options",
    [{"partition_by": "grp"}, {"bucket_by": "id", "buckets": 3, "deletion_vectors": "off"}],
    ids=["partitions", "buckets"],
)
def test_random_transactions(db, folder, options):
    db.execute("CREATE TABLE t_heap (id int, grp int, note text)")
    create(db, "t", "id int, grp int, note text", folder / "t", blocklet_rows=16, **options)
    check_random_transactions(db, random.Random(len(options)), merges=False)


def test_delta_rs_writes_at_the_same_time(db, folder):
    """Each side appends rows, and counts in a row of its own that shares a file with the other's."""
    path, rounds = folder / "t", 12
    append(path, id=[-1, -2], n=[0, 0])
    # delta-rs cannot update a table that has deletion vectors.
    create(db, "t", "id bigint, n bigint", path, deletion_vectors="off")

    def retry(action, conflicts):
        for _ in range(500):
            try:
                return action()
            except conflicts:
                continue
        raise AssertionError("a writer never succeeded")

    def write_with_postgres(session, first):
        for i in range(first, first + rounds):
            session.execute("INSERT INTO t VALUES (%s, 0)", [i])
            count = "UPDATE t SET n = n + 1 WHERE id = -1"
            retry(lambda sql=count: session.execute(sql), errors.SerializationFailure)

    def write_with_delta_rs():
        for i in range(rounds):
            retry(lambda i=i: append(path, id=[i], n=[0]), CommitFailedError)
            retry(
                lambda: deltalake.DeltaTable(path).update({"n": "n + 1"}, predicate="id = -2"),
                CommitFailedError,
            )

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write_with_delta_rs)]
        writers += [pool.submit(write_with_postgres, db.another(), k * rounds) for k in (1, 2)]
    for writer in writers:
        writer.result()
    expected = [(-1, 2 * rounds), (-2, rounds), *((i, 0) for i in range(3 * rounds))]
    assert agreed(db, "t") == sorted(expected, key=repr)


def rows_by_delta_rs(path):
    """None if delta-rs cannot read the table."""
    try:
        table = read_delta(path)
        return sorted(map(repr, table.to_pylist()))
    except (DeltaError, pa.ArrowException, OverflowError, ValueError):
        return None
    except BaseException as error:
        # The class of a panic in Rust cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return None


def test_conformance_tables(db, folder, conformance):
    """Updates and then doubles the rows of a copy of each table, or is refused by name."""
    cases = json.loads((conformance / "manifest.json").read_text())
    refused, misread, num_compared = {}, [], 0
    for source in sorted({case["path"] for case in cases if case["kind"] == "delta"}):
        path = give_to_server(shutil.copytree(conformance / source, folder / source))
        for entry in [path, *path.rglob("*")]:
            entry.chmod(0o755)
        db.execute("DROP FOREIGN TABLE IF EXISTS t")
        attach(db, "t", path)
        ours, before = sorted(db.column("SELECT t::text FROM t")), rows_by_delta_rs(path)
        first = db.value(
            "SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = 1"
        )
        try:
            db.execute(f'UPDATE t SET "{first}" = "{first}"; INSERT INTO t TABLE t')
        except psycopg.Error as error:
            refused[path.name] = error.diag.message_primary
            continue
        assert sorted(db.column("SELECT t::text FROM t")) == sorted(ours * 2), source
        if before is not None:
            if rows_by_delta_rs(path) != sorted(before * 2):
                misread.append(path.name)
            num_compared += 1
    assert len(refused) == 4
    assert all('"changeDataFeed"' in message for message in refused.values()), refused
    # In the original files, which hold INT96, delta-rs overflows and reads 9999 as 1816.
    assert misread == ["table_with_edge_timestamps"]
    edges = read_delta(folder / "delta" / misread[0]).column("BIG_DATE").to_pylist()
    assert [edge.year for edge in edges] == [9999] * 4
    assert num_compared > 40
