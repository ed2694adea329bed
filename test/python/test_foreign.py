"""Foreign tables over what delta-rs and pyarrow write."""

import shutil
import subprocess
import threading
import time
import uuid

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from harness.peers import read_delta


def write(path, mode="append", schema_mode=None, **columns):
    deltalake.write_deltalake(path, pa.table(columns), mode=mode, schema_mode=schema_mode)


def attach(db, name, path):
    return db.value("SELECT carbonlake.attach(%s, %s)::text", [name, str(path)])


def declare(db, columns, path):
    db.execute(f"CREATE FOREIGN TABLE t ({columns}) SERVER carbonlake OPTIONS (location '{path}')")


def columns_of(db, table):
    return db.rows(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [table],
    )


def foreign_tables(db):
    return db.column("SELECT relname FROM pg_class WHERE relkind = 'f' ORDER BY 1")


@pytest.fixture
def events(db, folder):
    """The location of a Delta table of two rows, attached as `t`."""
    write(folder / "events", id=pa.array([1, 2], pa.int32()), name=["a", "b"])
    attach(db, "t", folder / "events")
    return folder / "events"


def append_event(path):
    write(path, id=pa.array([3], pa.int32()), name=["c"])


@pytest.fixture
def role(db):
    """The name of an ordinary role that may create tables."""
    name = f"user_{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON SCHEMA public TO {name}")
    return name


def test_attach_takes_names_and_paths_as_text(db, folder):
    path = folder / "it's \\ a; table.parquet"
    pq.write_table(pa.table({'a "b"; --': [1], "select": [2]}), path)
    db.execute('CREATE SCHEMA "My Schema"; SET standard_conforming_strings = off')
    db.execute("SET search_path = ''")
    assert attach(db, '"My Schema"."a.b"', path) == '"My Schema"."a.b"'
    assert db.rows('SELECT "a ""b""; --", "select" FROM "My Schema"."a.b"') == [(1, 2)]


def test_attach_renames_columns_that_postgres_cannot_name(db, folder):
    long = "ż" * 31
    names = [long + "żą", long + "żę", "xmin", "xmin_1", "ctid", "", "a", "A"]
    pq.write_table(pa.table({name: [i] for i, name in enumerate(names)}), folder / "f.parquet")
    attach(db, "t", folder / "f.parquet")
    expected = [long, "ż" * 30 + "_1", "xmin_2", "xmin_1", "ctid_1", "_1", "a", "A"]
    assert [name for name, _ in columns_of(db, "t")] == expected
    assert 'column "xmin" will be called "xmin_2"' in db.notices

    db.execute("SELECT carbonlake.refresh('t')")
    assert [name for name, _ in columns_of(db, "t")] == expected
    assert db.rows("TABLE t") == [tuple(range(len(names)))]


def test_attach_at_a_version(db, events):
    append_event(events)
    db.execute("SELECT carbonlake.attach('old', %s, version => 0)", [str(events)])
    assert db.rows("SELECT (SELECT count(*) FROM old), count(*) FROM t") == [(2, 3)]
    db.execute("ALTER FOREIGN TABLE old OPTIONS (SET version '1')")
    assert db.value("SELECT count(*) FROM old") == 3


def test_columns_match_by_name(db, folder):
    path = folder / "f.parquet"
    pq.write_table(pa.table({"Id": [1], "Ab": [2], "aB": [3], "other": [4]}), path)
    with pytest.raises(errors.AmbiguousColumn, match='"ab"'):
        declare(db, "ab bigint", path)
    with pytest.raises(errors.UndefinedColumn, match='"nope"'):
        declare(db, "nope bigint", path)
    declare(db, "\"aB\" bigint, x bigint OPTIONS (column_name 'other'), id numeric", path)
    assert db.rows("TABLE t") == [(3, 4, 1)]


def test_mistyped_location_is_an_error(db, folder):
    with pytest.raises(psycopg.Error, match="nowhere"):
        declare(db, "a int", folder / "nowhere")
    with pytest.raises(psycopg.Error, match=str(folder)):
        attach(db, "t", folder)
    assert foreign_tables(db) == []


def test_prepared_statement_sees_each_commit(db, events):
    db.execute("PREPARE q AS SELECT count(*) FROM t")
    with db.transaction():
        for expected in [2, 3, 4]:
            assert db.value("EXECUTE q") == expected
            append_event(events)


def test_replaced_table_is_not_served_from_a_cache(db, events):
    assert db.value("SELECT max(name) FROM t") == "b"
    shutil.rmtree(events)
    with pytest.raises(psycopg.Error, match=str(events)):
        db.value("SELECT count(*) FROM t")
    append_event(events)
    assert db.rows("TABLE t") == [(3, "c")]


def test_repeatable_read_keeps_one_version(db, events):
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with db.transaction(force_rollback=True):
            assert db.value("SELECT count(*) FROM t") == 2
        append_event(events)
        assert db.value("SELECT count(*) FROM t") == 2
    assert db.value("SELECT count(*) FROM t") == 3


def test_cursor_keeps_one_version_while_other_statements_move_on(db, events):
    attach(db, "same", events)
    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT id FROM t UNION ALL SELECT id FROM same")
        assert db.column("FETCH 1 FROM c") == [1]
        append_event(events)
        assert db.value("SELECT count(*) FROM t") == 3
        assert db.column("FETCH ALL FROM c") == [2, 1, 2]


def test_statement_keeps_one_version_through_rescans(db, events):
    holder = db.another()
    holder.execute("SELECT pg_advisory_lock(1)")
    db.execute(
        "CREATE FUNCTION pause(n int) RETURNS int LANGUAGE plpgsql AS"
        " 'BEGIN IF n = 2 THEN PERFORM pg_advisory_lock(1); END IF; RETURN n; END'"
    )

    def commit_during_pause():
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if holder.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
                append_event(events)
                break
            time.sleep(0.02)
        holder.execute("SELECT pg_advisory_unlock(1)")

    thread = threading.Thread(target=commit_during_pause)
    thread.start()
    counts = db.column(
        "SELECT (SELECT count(*) FROM t WHERE id > -n)"
        " FROM (SELECT pause(i) AS n FROM generate_series(1, 3) i OFFSET 0) s"
        " UNION ALL SELECT count(*) FROM t"
    )
    thread.join()
    assert counts == [2, 2, 2, 2]
    assert db.value("SELECT count(*) FROM t") == 3


def test_refresh_adds_columns_and_keeps_views_and_grants(db, events, role):
    db.execute(f"CREATE VIEW v AS TABLE t; GRANT SELECT ON t TO {role}")
    write(events, schema_mode="merge", id=pa.array([3], pa.int32()), name=["c"], score=[1.5])
    assert db.rows("TABLE t ORDER BY id") == [(1, "a"), (2, "b"), (3, "c")]

    db.execute("SELECT carbonlake.refresh('t')")
    assert db.another(user=role).column("SELECT score FROM t ORDER BY id") == [None, None, 1.5]
    assert db.value("SELECT count(*) FROM v") == 3


def test_schema_change_is_reported_until_refresh(db, events):
    db.execute("PREPARE q AS SELECT id FROM t")
    assert db.column("EXECUTE q") == [1, 2]
    write(events, "overwrite", "overwrite", title=["x"], id=[2**40])
    for query, what in [
        ("EXECUTE q", '"id".*integer.*long'),
        ("SELECT count(*) FROM t WHERE id > 0", '"id".*integer.*long'),
        ("SELECT sum(id) FROM t", '"id".*integer.*long'),
        ("SELECT name FROM t", '"name"'),
        ("SELECT count(*) FROM t WHERE name IS NULL", '"name"'),
    ]:
        with pytest.raises(psycopg.Error, match=what) as error:
            db.rows(query)
        assert "carbonlake.refresh" in error.value.diag.message_hint
    assert db.value("SELECT count(*) FROM t") == 1

    db.execute("SELECT carbonlake.refresh('t')")
    assert columns_of(db, "t") == [("id", "bigint"), ("title", "text")]
    assert db.rows("TABLE t") == [(2**40, "x")]


def test_refresh_keeps_a_declared_type_that_still_fits(db, folder):
    write(folder / "t", id=[1], doc=["{}"])
    declare(db, "id numeric, doc jsonb", folder / "t")
    db.execute("SELECT carbonlake.refresh('t')")
    assert columns_of(db, "t") == [("id", "numeric"), ("doc", "jsonb")]


def test_refresh_never_drops_a_view(db, events):
    db.execute("CREATE VIEW names AS SELECT name FROM t")
    write(events, "overwrite", "overwrite", id=[1])
    with pytest.raises(errors.DependentObjectsStillExist, match="view names"):
        db.execute("SELECT carbonlake.refresh('t')")
    assert columns_of(db, "t") == [("id", "integer"), ("name", "text")]


@pytest.mark.parametrize(
    ("clause", "imported"),
    [
        ("EXCEPT (broken)", ["Files", "delta", "single"]),
        ('LIMIT TO (single, "Files")', ["Files", "single"]),
    ],
)
def test_import_foreign_schema(db, folder, clause, imported):
    write(folder / "delta", a=[1])
    (folder / "Files").mkdir()
    pq.write_table(pa.table({"a": [1]}), folder / "Files" / "0.parquet")
    pq.write_table(pa.table({"a": [1]}), folder / "single.parquet")
    (folder / "broken.parquet").write_text("not Parquet")
    (folder / "notes.txt").write_text("no table")

    with pytest.raises(psycopg.Error, match="broken.parquet"):
        db.execute(f'IMPORT FOREIGN SCHEMA "{folder}" FROM SERVER carbonlake INTO public')
    db.execute(f'IMPORT FOREIGN SCHEMA "{folder}" {clause} FROM SERVER carbonlake INTO public')
    assert foreign_tables(db) == imported
    assert [db.value(f'SELECT a FROM "{name}"') for name in imported] == [1] * len(imported)


def test_import_from_a_long_path(db, folder):
    deep = folder / ("x" * 70)
    write(deep / "t", a=[1])
    with pytest.raises(errors.NameTooLong, match="location"):
        db.execute(f'IMPORT FOREIGN SCHEMA "{deep}" FROM SERVER carbonlake INTO public')
    db.execute(
        f"IMPORT FOREIGN SCHEMA lake FROM SERVER carbonlake INTO public OPTIONS (location '{deep}')"
    )
    assert db.rows("TABLE t") == [(1,)]


def test_estimates_and_analyze(db, folder):
    rows = 100_000
    write(folder / "t", id=range(rows), kind=[None if i % 4 == 0 else i % 3 for i in range(rows)])
    attach(db, "t", folder / "t")
    assert db.lake_node("TABLE t", analyze=False)["Plan Rows"] == rows

    db.execute("SET default_statistics_target = 10; ANALYZE t")
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == rows
    statistics = "SELECT {} FROM pg_stats WHERE tablename = 't' AND attname = '{}'"
    assert db.value(statistics.format("n_distinct", "kind")) == 3
    assert db.value(statistics.format("null_frac", "kind")) == pytest.approx(0.25, abs=0.05)
    assert db.value(statistics.format("correlation", "id")) == pytest.approx(1)
    middle = db.value(statistics.format("(histogram_bounds::text::int[])[6]", "id"))
    assert middle == pytest.approx(rows / 2, rel=0.15)


def test_convert_gives_a_parquet_folder_a_log(db, folder):
    pq.write_to_dataset(pa.table({"day": ["a", "b"], "n": [1, 2]}), folder, partition_cols=["day"])
    before = {path: path.read_bytes() for path in folder.rglob("*.parquet")}
    assert db.value("SELECT carbonlake.convert(%s)", [str(folder)]) == 2
    assert {path: path.read_bytes() for path in folder.rglob("*.parquet")} == before
    assert read_delta(folder).sort_by("n").to_pydict() == {"n": [1, 2], "day": ["a", "b"]}
    with pytest.raises(psycopg.Error, match=str(folder)):
        db.execute("SELECT carbonlake.convert(%s)", [str(folder)])


def test_convert_gives_an_empty_folder_its_columns(db, folder):
    convert = "SELECT carbonlake.convert(%s, columns => %s)"
    for bad in [None, "", "a", "a nope", "a int); CREATE TABLE x (b int", "a int, a int", "a void"]:
        with pytest.raises(psycopg.Error) as error:
            db.execute(convert, [str(folder), bad])
        assert not isinstance(error.value, errors.InternalError), bad
    assert list(folder.iterdir()) == []

    assert db.value(convert, [str(folder), 'id bigint, "Key" uuid, n numeric(9, 2)']) == 0
    attach(db, "t", folder)
    assert columns_of(db, "t") == [("id", "bigint"), ("Key", "uuid"), ("n", "numeric(9,2)")]
    assert db.rows("TABLE t") == []
    assert read_delta(folder).column_names == ["id", "Key", "n"]


def test_naming_a_path_needs_a_role(db, events, role):
    user = db.another(user=role)
    db.execute(f"ALTER FOREIGN TABLE t OWNER TO {role}")
    statements = [
        f"SELECT carbonlake.attach('a', '{events}')",
        f"CREATE FOREIGN TABLE b (id int) SERVER carbonlake OPTIONS (location '{events}')",
        f"ALTER FOREIGN TABLE t OPTIONS (SET location '{events}/')",
        f'IMPORT FOREIGN SCHEMA "{events.parent}" FROM SERVER carbonlake INTO public',
    ]
    for statement in [*statements, "SELECT carbonlake.attach('a', '" + f"{events}/absent')"]:
        with pytest.raises(errors.InsufficientPrivilege, match="pg_read_server_files"):
            user.execute(statement)
    user.execute("SELECT carbonlake.refresh('t')")
    assert user.value("SELECT count(*) FROM t") == 2

    db.execute(f"GRANT pg_read_server_files TO {role}")
    for statement in statements:
        user.execute(statement)
    assert foreign_tables(db) == ["a", "b", "events", "t"]

    convert = f"SELECT carbonlake.convert('{events.parent}/new', columns => 'a int')"
    (events.parent / "new").mkdir()
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        user.execute(convert)
    db.execute(f"GRANT pg_write_server_files TO {role}")
    assert user.value(convert) == 0


def test_naming_a_server_needs_usage(db, events, role):
    user = db.another(user=role)
    db.execute("CREATE SERVER private FOREIGN DATA WRAPPER carbonlake")
    db.execute(f"GRANT pg_read_server_files, pg_write_server_files TO {role}")
    for call in [f"attach('a', '{events}'", f"convert('{events}'"]:
        with pytest.raises(errors.InsufficientPrivilege, match="server private"):
            user.execute(f"SELECT carbonlake.{call}, server => 'private')")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER private TO {role}")
    user.execute(f"SELECT carbonlake.attach('a', '{events}', server => 'private')")
    assert user.value("SELECT count(*) FROM a") == 2


def test_table_privileges_decide_reads(db, events, role):
    user = db.another(user=role)
    for statement in ["SELECT count(*) FROM t", "SELECT carbonlake.refresh('t')"]:
        with pytest.raises(errors.InsufficientPrivilege):
            user.execute(statement)
    db.execute(f"GRANT SELECT (id) ON t TO {role}")
    assert user.value("SELECT sum(id) FROM t") == 3
    with pytest.raises(errors.InsufficientPrivilege):
        user.execute("SELECT count(*) FROM t WHERE name = 'a'")


def test_foreign_table_as_a_partition(db, events):
    db.execute("CREATE TABLE parent (name text, id int) PARTITION BY RANGE (id)")
    db.execute("ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (10)")
    db.execute("CREATE TABLE recent PARTITION OF parent DEFAULT")
    db.execute("INSERT INTO parent VALUES ('z', 10); ANALYZE parent")
    assert db.rows("SELECT p::text FROM parent p ORDER BY id") == [
        ("(a,1)",),
        ("(b,2)",),
        ("(z,10)",),
    ]
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = 'parent'::regclass") == 3


def test_dump_restores_before_the_files_arrive(db, new_database, folder):
    pq.write_table(pa.table({"xmin": [1]}), folder / "f.parquet")
    attach(db, "t", folder / "f.parquet")
    (folder / "f.parquet").rename(folder / "away")
    restored = new_database(extension=False)
    dump = subprocess.check_output(
        [db.cluster.bindir / "pg_dump", db.cluster.conninfo(db.database)]
    )
    psql = [
        db.cluster.bindir / "psql",
        "-Xq",
        "-vON_ERROR_STOP=1",
        db.cluster.conninfo(restored.database),
    ]
    subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
    (folder / "away").rename(folder / "f.parquet")
    assert restored.rows("TABLE t") == [(1,)]


def test_drop_leaves_the_files(db, events):
    db.execute("DROP FOREIGN TABLE t")
    assert read_delta(events).num_rows == 2
