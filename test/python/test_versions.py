"""What PostgreSQL's major versions do differently. A server that lacks a feature must refuse it."""

import psycopg
import pytest

from twins import assert_same, create_twins, is_pushed


def since(db, major, statement):
    """Run a statement that is new in `major`. Returns whether the server has it."""
    if db.info.server_version >= major * 10000:
        db.execute(statement)
        return True
    with pytest.raises(psycopg.DatabaseError):
        db.execute(statement)
    return False


@pytest.fixture(scope="module")
def numbers(module_db):
    query = "SELECT nullif(i % 7, 3) AS a, i % 5 AS b, i AS c FROM generate_series(1, 1000) i"
    create_twins(module_db, "t", query)
    return module_db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a, count(*) FROM @ WHERE a = 1 GROUP BY a",
        "SELECT a, count(*) FROM @ WHERE a = 99 GROUP BY a",
        "SELECT a FROM @ WHERE a = 1 GROUP BY a",
        "SELECT a, b, sum(c) FROM @ WHERE a = b GROUP BY a, b ORDER BY b DESC LIMIT 2",
        "SELECT a, b, sum(c) FROM @ WHERE a = 2 GROUP BY a, b ORDER BY a, b LIMIT 2",
        "SELECT 5, a + 1, count(*) FROM @ WHERE a + 1 = 3 GROUP BY 1, 2",
        "SELECT b, count(DISTINCT a), count(DISTINCT c) FROM @ GROUP BY b"
        " HAVING count(DISTINCT a) > 1",
    ],
)
def test_redundant_keys_and_presorted_aggregates(numbers, sql):
    assert_same(numbers, "t", sql)
    assert is_pushed(numbers, sql.replace("@", "t"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT x.a, y.b, count(y.c) FROM @ x LEFT JOIN @ y ON y.c = x.c + 990 GROUP BY 1, 2",
        "SELECT x.c, g.n FROM @ x FULL JOIN (SELECT a, count(*) AS n FROM @ GROUP BY a) g"
        " ON g.a = x.c",
        "SELECT x.c, l.* FROM @ x LEFT JOIN @ y ON y.c = x.c + 995 LEFT JOIN LATERAL"
        " (SELECT z.c, y.b FROM @ z WHERE z.c = y.a) l ON true WHERE x.c < 9",
        "SELECT x.a, sum(x.c) FROM @ x LEFT JOIN (SELECT DISTINCT b FROM @) y ON y.b = x.b"
        " GROUP BY 1",
    ],
)
def test_columns_that_outer_joins_make_null(numbers, sql):
    assert len(assert_same(numbers, "t", sql)) > 1


def test_analyze_follows_a_columns_statistics_target(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 100000) AS a")
    db.execute("ALTER TABLE t ALTER COLUMN a SET STATISTICS 200")
    db.execute("SET default_statistics_target = 1")
    db.execute("ANALYZE VERBOSE t")
    assert "60000 rows in sample, 100000 estimated total rows" in "".join(db.notices)


def test_partitions_take_their_parents_access_method(db):
    db.execute("CREATE TABLE p (a int, b int) PARTITION BY LIST (a)")
    inherits = since(db, 17, "ALTER TABLE p SET ACCESS METHOD carbonlake")

    # The parent is no lake table itself.
    db.execute("ALTER TABLE p ADD COLUMN c int")
    db.execute("CREATE INDEX i ON p (a)")
    db.execute("DROP INDEX i")

    using = "" if inherits else "USING carbonlake"
    db.another().execute(
        f"CREATE TABLE cold PARTITION OF p FOR VALUES IN (1) {using} WITH (sort_columns = 'b')"
    )
    db.execute("INSERT INTO p VALUES (1, 2, 3)")
    assert db.rows("SELECT table_name::text, num_rows FROM carbonlake.tables") == [("cold", 1)]


def test_a_heap_partition_does_not_swallow_our_options(db):
    db.execute("CREATE TABLE p (a int) PARTITION BY LIST (a)")
    using = "" if since(db, 17, "ALTER TABLE p SET ACCESS METHOD heap") else "USING heap"
    db.execute("SET default_table_access_method = carbonlake")
    with pytest.raises(psycopg.DataError, match='unrecognized parameter "sort_columns"'):
        db.execute(f"CREATE TABLE hot PARTITION OF p DEFAULT {using} WITH (sort_columns = 'a')")


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE @ ALTER COLUMN b SET EXPRESSION AS (a * 3)",
        "ALTER TABLE @ SET ACCESS METHOD DEFAULT",
        "MERGE INTO @ t USING (SELECT 5 AS a) s ON t.a = s.a WHEN NOT MATCHED BY SOURCE THEN DELETE",
        "WITH m AS (MERGE INTO @ t USING (SELECT 1 AS a) s ON t.a = s.a WHEN MATCHED THEN DELETE"
        " RETURNING t.a) TABLE m",
    ],
)
def test_changes_that_are_new_in_17(db, statement):
    columns = "(a int, b int GENERATED ALWAYS AS (a * 2) STORED)"
    for table, method in [("t", "carbonlake"), ("t_heap", "heap")]:
        db.execute(f"CREATE TABLE {table} {columns} USING {method}")
        db.execute(f"INSERT INTO {table} VALUES (1)")
        since(db.another(), 17, statement.replace("@", table))
        db.execute(f"INSERT INTO {table} VALUES (2)")
    assert_same(db, "t", "TABLE @")


def test_the_builtin_collation_provider_sorts_by_byte(db):
    if not since(db, 17, "CREATE COLLATION bytes (provider = builtin, locale = 'C.UTF-8')"):
        db.execute('CREATE COLLATION bytes FROM "C"')
    create_twins(db, "t", "SELECT unnest('{a,B,é,z,𝄞,ﬁ}'::text[]) COLLATE bytes AS s")
    sql = "SELECT min(s), max(s), count(*) FROM @ WHERE s > 'B'"
    assert assert_same(db, "t", sql)[1] == (b"a", "𝄞".encode(), b"5")
    assert is_pushed(db, sql.replace("@", "t"))


def test_a_loaded_library_guards_tables_without_event_triggers(db):
    db.execute("LOAD 'carbonlake'")
    since(db, 17, "SET event_triggers = off")
    db.execute("CREATE TABLE t (a int, b int) USING carbonlake WITH (sort_columns = 'a')")
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        db.execute("CREATE INDEX ON t (a)")
    db.execute("INSERT INTO t VALUES (0, 0); ALTER TABLE t DROP b, ADD b int DEFAULT 5")
    assert db.another().rows("TABLE t") == [(0, 5)]
    db.execute("ALTER TABLE t RESET (sort_columns), SET (index_columns = 'b')")
    assert db.value("SELECT reloptions FROM pg_class WHERE relname = 't'") == ["index_columns=b"]
    assert db.rows("INSERT INTO t VALUES (1, 2) RETURNING *") == [(1, 2)]
