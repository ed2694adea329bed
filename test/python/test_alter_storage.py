"""Access methods, VACUUM FULL, temporary and unlogged tables, materialized views, and dbt."""

import re
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from altering import ROWS, both, check, data_files, last_actions, operations, options, same
from harness.cluster import wait_until
from harness.peers import read_delta
from twins import assert_same, create_twins

BIG = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000) i)"


def num_entries(db):
    return db.value("SELECT count(*) FROM carbonlake.native_tables")


def test_a_heap_moves_into_the_lake_and_back(db):
    both(db, f"CREATE TABLE @ WITH (autovacuum_enabled = off) AS {ROWS}")
    both(db, "ALTER TABLE @ DROP amount, ADD c int DEFAULT 5", f"INSERT INTO @ VALUES (0, {BIG})")
    db.execute("ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX by_kind ON t (c)")
    move = "SET ACCESS METHOD carbonlake, SET (sort_columns = 'kind, id')"
    with pytest.raises(errors.FeatureNotSupported, match='"t_pkey", "by_kind"'):
        db.execute(f"ALTER TABLE t {move}")
    db.execute("DROP INDEX by_kind; CREATE VIEW v AS SELECT count(*) FROM t")
    with pytest.raises(errors.FeatureNotSupported, match='publication "p"'):
        db.execute(
            f"CREATE PUBLICATION p FOR TABLE t; ALTER TABLE t DROP CONSTRAINT t_pkey, {move}"
        )
    with pytest.raises(errors.UndefinedColumn):
        db.execute(f"ALTER TABLE t DROP CONSTRAINT t_pkey, {move}, SET (index_columns = 'no')")
    assert options(db) == {"autovacuum_enabled": "off"}

    db.another().execute(f"ALTER TABLE t DROP CONSTRAINT t_pkey, {move}")
    check(db)
    (file,) = data_files(db)
    kinds = pq.read_table(file)["kind"].to_pylist()
    assert kinds == sorted(kinds)
    assert db.value("TABLE v") == 301

    location = db.location("t")
    with db.transaction(force_rollback=True):
        db.execute("ALTER TABLE t SET ACCESS METHOD heap")
    check(db)
    db.execute("SELECT carbonlake.preaggregate('t', 'n', '{kind}', '{count(*)}')")
    with db.transaction():
        both(db, "DELETE FROM @ WHERE id = 1", "INSERT INTO @ VALUES (1, 'pending')")
        db.execute("ALTER TABLE t SET ACCESS METHOD heap, ALTER id TYPE bigint")
    db.execute("ALTER TABLE t_heap ALTER id TYPE bigint; CREATE UNIQUE INDEX ON t (id)")
    same(db)
    assert options(db) == {"autovacuum_enabled": "off"}
    assert not location.exists()
    assert num_entries(db) == 0
    assert db.rows("TABLE carbonlake.preaggregate_definitions") == []


def test_the_manual_moves_a_table_in_batches(db):
    manual = (Path(__file__).parents[2] / "docs/altering.md").read_text()
    (script,) = re.findall(r"```sql\n(CREATE TABLE sales_lake.*?)```", manual, re.DOTALL)
    db.execute("""CREATE TABLE sales AS SELECT i * 40000 AS order_id, 'a' AS country, 'b' AS city
        FROM generate_series(1, 600) i""")
    for step in script.split("\n\n"):
        db.execute(step)
    assert_same(db, "sales", "TABLE @")
    assert operations(db, "sales") == ["CREATE TABLE", *["WRITE"] * 4]


def test_an_owner_needs_no_other_privilege(db, folder):
    db.execute("GRANT CREATE ON SCHEMA public TO pg_signal_backend; SET ROLE pg_signal_backend")
    both(db, f"CREATE TABLE @ AS {ROWS}")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute(f"ALTER TABLE t SET ACCESS METHOD carbonlake, SET (location = '{folder}/t')")
    db.execute("ALTER TABLE t SET ACCESS METHOD carbonlake")
    both(db, "ALTER TABLE @ DROP kind, ADD c int DEFAULT 1", "VACUUM FULL @")
    check(db)
    db.execute("SET ROLE pg_monitor")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("ALTER TABLE t_heap SET ACCESS METHOD carbonlake, SET (sort_columns = 'id')")


def test_an_altered_table_survives_a_checkpoint_and_a_dump(db, new_database, folder):
    create_twins(db, "t", ROWS, "partition_by = 'kind', sort_columns = 'amount'")
    both(db, "ALTER TABLE @ DROP id, ADD id int", "ALTER TABLE @ RENAME kind TO k")
    db.execute("CREATE MATERIALIZED VIEW m USING carbonlake WITH (sort_columns = k) AS TABLE t")
    while not list(db.location("t").glob("_delta_log/*.checkpoint.parquet")):
        both(db, "INSERT INTO @ VALUES ('k1', 1, 1)")
    check(db)
    copy = new_database(extension=False)
    db.cluster.run("pg_dump", "-Fc", "-f", f"{folder}/dump", database=db.database)
    db.cluster.run("pg_restore", "-1", "-d", copy.database, f"{folder}/dump")
    check(copy)
    assert options(copy) == options(db)
    assert copy.value("SELECT count(*) FROM m") == db.value("SELECT count(*) FROM t")


def test_on_an_object_store(db, bucket):
    db.execute(bucket.endpoint.create_server("lake"))
    both(db, f"CREATE TABLE @ AS {ROWS}")
    place = f"location = '{bucket.url}/t', server = 'lake'"
    db.execute(f"ALTER TABLE t SET ACCESS METHOD carbonlake, SET ({place})")
    both(db, "ALTER TABLE @ DROP kind", "ALTER TABLE @ ADD c int DEFAULT 1, ALTER id TYPE bigint")
    both(db, "VACUUM FULL @")
    db.execute(f"SELECT carbonlake.attach('seen', '{bucket.url}/t', server => 'lake')")
    same(db)
    db.execute("ALTER TABLE t SET ACCESS METHOD heap")
    assert sorted(db.rows("TABLE seen")) == sorted(db.rows("TABLE t"))


def test_moves_within_one_transaction(db):
    create_twins(db, "t", ROWS)
    first = db.location("t")
    for keep in (False, True):
        with db.transaction():
            with db.transaction(force_rollback=not keep):
                db.execute("ALTER TABLE t SET ACCESS METHOD heap")
                both(db, "UPDATE @ SET amount = amount + 1")
                db.execute("ALTER TABLE t SET ACCESS METHOD carbonlake")
                both(db, "DELETE FROM @ WHERE id > 100")
            both(db, "UPDATE @ SET amount = 0 WHERE id = 5")
        check(db)
        assert first.exists() != keep
    assert num_entries(db) == 1


def test_vacuum_full_sorts_and_drops_deleted_rows(db):
    create_twins(db, "t", ROWS)
    both(db, "INSERT INTO @ VALUES (0, 'k3', 0)", "DELETE FROM @ WHERE id % 2 = 1")
    db.execute("ALTER TABLE t SET (sort_columns = 'kind')")
    db.another().execute("VACUUM FULL t")
    check(db)
    (added,) = last_actions(db, "add")
    kinds = pq.read_table(db.location("t") / added["path"])["kind"].to_pylist()
    assert (len(kinds), kinds) == (151, sorted(kinds))
    assert db.value("SELECT count(*) FROM carbonlake.as_of(NULL::t, 1)") == 301
    assert db.rows("SELECT * FROM carbonlake.changes(NULL::t, 2)") == []


def test_tablespaces_and_persistence(db):
    create_twins(db, "t", ROWS)
    db.execute("SET allow_in_place_tablespaces = on")
    db.execute(f"CREATE TABLESPACE {db.database} LOCATION ''")
    db.execute(f"""
        ALTER TABLE t SET TABLESPACE {db.database}; ALTER TABLE t SET TABLESPACE pg_default;
        ALTER TABLE t OWNER TO pg_monitor, ADD CHECK (id > 0), ALTER kind SET DEFAULT 'x';
        COMMENT ON TABLE t IS 'sales'; ANALYZE t""")
    assert len(operations(db)) == 1
    for persistence in ("UNLOGGED", "LOGGED"):
        db.execute(f"ALTER TABLE t SET {persistence}")
        both(db, "INSERT INTO @ VALUES (1, 'a', 1)")
        check(db)
    db.execute("CHECKPOINT")
    db.execute(f"DROP TABLESPACE {db.database}")


def test_temporary_tables(db):
    session = db.another()
    session.execute(f"CREATE TEMP TABLE t USING carbonlake WITH (sort_columns = 'kind') AS {ROWS}")
    session.execute(f"CREATE TEMP TABLE t_heap AS {ROWS}")
    both(session, "UPDATE @ SET amount = 0 WHERE id < 9", "ALTER TABLE @ ALTER id TYPE bigint")
    same(session)
    with pytest.raises(errors.FeatureNotSupported, match="other sessions"):
        db.execute(f"TABLE {session.value('SELECT pg_my_temp_schema()::regnamespace::text')}.t")
    with pytest.raises(errors.InvalidTableDefinition, match="location"):
        session.execute("CREATE TEMP TABLE u (a int) USING carbonlake WITH (location = '/x')")
    location = session.location("t")

    session.execute("CREATE TEMP TABLE emptied (a int) USING carbonlake ON COMMIT DELETE ROWS")
    session.execute("CREATE TEMP TABLE moved (a int) ON COMMIT DELETE ROWS")
    session.execute("ALTER TABLE moved SET ACCESS METHOD carbonlake")
    for table in ("emptied", "moved"):
        with session.transaction():
            session.execute(f"INSERT INTO {table} SELECT generate_series(1, 20000)")
            session.execute(f"ALTER TABLE {table} ADD b int")
            assert session.value(f"SELECT count(*) FROM {table}") == 20000
        assert session.rows(f"SELECT a, b FROM {table}") == []
        assert data_files(session, table) == []

    with session.transaction():
        session.execute(f"CREATE TEMP TABLE dropped USING carbonlake ON COMMIT DROP AS {ROWS}")
        session.execute("CREATE TEMP TABLE parent (a int) ON COMMIT DROP")
        session.execute("CREATE TEMP TABLE child () INHERITS (parent) USING carbonlake")
        session.execute("INSERT INTO child SELECT id FROM dropped")
        assert session.value("SELECT count(*) FROM parent") == 300
        gone = [session.location("dropped"), session.location("child")]
    assert not any(path.exists() for path in gone)
    assert num_entries(db) == 3

    db.execute("CREATE TABLE kept USING carbonlake AS SELECT 1 AS a")
    session.execute("CREATE DOMAIN pg_temp.fleeting AS int; ALTER TABLE kept ADD b fleeting")
    session.close()
    wait_until(lambda: not location.exists(), "the folder to go")
    assert db.rows("TABLE kept") == [(1,)]
    assert (
        num_entries(db),
        db.value("SELECT count(DISTINCT table_uuid) FROM carbonlake.native_commits"),
    ) == (1, 1)


def test_a_crash_takes_temporary_tables_and_spares_unlogged_ones(new_cluster, new_database):
    cluster = new_cluster()
    db = new_database(cluster)
    db.execute(f"CREATE TEMP TABLE t USING carbonlake AS {ROWS}")
    db.execute(f"CREATE UNLOGGED TABLE u USING carbonlake AS {ROWS}")
    location = db.location("t")
    cluster.kill()
    cluster.start()
    assert not location.exists()
    db = db.another()
    db.execute("CREATE TEMP TABLE t (a int) USING carbonlake; ANALYZE u")
    assert db.value("SELECT count(*) FROM u") == 300


def test_materialized_views(db):
    create_twins(db, "source", ROWS)
    query = "SELECT kind, sum(amount) AS total FROM source GROUP BY 1"
    db.execute(f"CREATE MATERIALIZED VIEW t_heap AS {query}")
    db.execute(f"CREATE MATERIALIZED VIEW t USING carbonlake WITH (sort_columns = kind) AS {query}")
    check(db)
    db.execute("DELETE FROM source WHERE kind = 'k1'")
    with db.transaction(force_rollback=True):
        db.execute("REFRESH MATERIALIZED VIEW t")
    check(db)
    both(db, "REFRESH MATERIALIZED VIEW @", "ALTER MATERIALIZED VIEW @ RENAME kind TO k")
    check(db)
    assert_same(db, "t", "SELECT count(*), max(total) FROM @ WHERE k > 'k2'")
    assert db.value("SELECT count(*) FROM carbonlake.as_of(NULL::t, 0)") == 7
    with pytest.raises(errors.WrongObjectType):
        db.execute("SELECT carbonlake.restore('t', 0)")
    with pytest.raises(psycopg.Error, match="concurrently"):
        db.execute("REFRESH MATERIALIZED VIEW CONCURRENTLY t")

    db.execute("REFRESH MATERIALIZED VIEW t WITH NO DATA")
    assert read_delta(db.location("t")).num_rows == 0
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        db.execute("TABLE t")
    db.execute("REFRESH MATERIALIZED VIEW t; ALTER MATERIALIZED VIEW t SET ACCESS METHOD heap")
    db.execute("CREATE UNIQUE INDEX ON t (k); SET default_table_access_method = carbonlake")
    db.execute("DELETE FROM source WHERE id < 50")
    db.execute("REFRESH MATERIALIZED VIEW CONCURRENTLY t; REFRESH MATERIALIZED VIEW t_heap")
    same(db)


def test_dbt_patterns(db):
    """The statements of dbt-postgres for a table, and for each incremental strategy."""
    db.execute("SET default_table_access_method = carbonlake")
    db.execute(f"CREATE TABLE t_heap USING heap AS {ROWS}")
    db.execute(f"CREATE TABLE t AS {ROWS}; CREATE VIEW report AS SELECT count(*) FROM t")
    old = db.location("t")
    with db.transaction():
        db.execute("""
            CREATE TABLE t__dbt_tmp AS (TABLE t_heap);
            ALTER TABLE t RENAME TO t__dbt_backup; ALTER TABLE t__dbt_tmp RENAME TO t;
            COMMENT ON TABLE t IS 'model'; COMMENT ON COLUMN t.id IS 'key'""")
    assert db.value("TABLE report") == 300
    db.execute("DROP TABLE IF EXISTS t__dbt_backup CASCADE")
    assert not old.exists()

    db.execute("""CREATE TEMPORARY TABLE batch AS
        SELECT i AS id, 'b'::varchar(40) AS kind, -i AS amount, i AS extra
        FROM generate_series(290, 310) i""")
    with db.transaction():
        # It widens a column by way of a copy, and appends new ones.
        both(
            db,
            "ALTER TABLE @ ADD COLUMN kind__dbt_alter varchar(40)",
            "UPDATE @ SET kind__dbt_alter = kind",
            "ALTER TABLE @ DROP COLUMN kind CASCADE",
            "ALTER TABLE @ RENAME COLUMN kind__dbt_alter TO kind",
            "ALTER TABLE @ ADD COLUMN extra int",
            "DELETE FROM @ WHERE (id) IN (SELECT DISTINCT id FROM batch)",
            "INSERT INTO @ (id, kind, amount, extra) (TABLE batch)",
        )
    check(db)
    both(
        db,
        "MERGE INTO @ d USING batch s ON d.id = s.id + 5"
        " WHEN MATCHED THEN UPDATE SET extra = 0 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
    )
    check(db)
