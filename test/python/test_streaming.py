"""Tables with flush_interval: the row tail, and its handover to files."""

import time

import psycopg
import pytest

from harness.peers import read_delta
from twins import assert_same, is_pushed, settings

STREAMS = "USING carbonlake WITH (flush_interval = '1 hour')"
FLUSH_ROWS = 32768


def waiting(db):
    return db.value("SELECT count(*) FROM carbonlake.native_tail WHERE position >= 0")


def operations(db, table="t"):
    return db.column(f"SELECT operation FROM carbonlake.history('{table}') ORDER BY version")


def ours(db, table="t"):
    return db.column(f"SELECT a FROM {table} ORDER BY a")


def theirs(db, table="t"):
    return sorted(read_delta(db.location(table))["a"].to_pylist())


def insert(db, first, last, table="t"):
    db.execute(f"INSERT INTO {table} (a) SELECT generate_series({first}, {last})")


def on_twins(db, template):
    counts = [db.execute(template.replace("@", name)).rowcount for name in ("t", "t_heap")]
    assert counts[0] == counts[1], template


ROWS = """
    SELECT g AS a, g %% 7 AS k, CASE WHEN g %% 5 > 0 THEN 'name ' || g %% 100 END AS s,
           (g * 1.25 - 9000)::numeric(10,2) AS n, (g * -1e25)::numeric(38,2) AS wide,
           (CASE g %% 50 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' ELSE g - 99 || '' END)::float8 AS f,
           date '1969-12-01' + g %% 90 AS d, g %% 3 = 0 AS b, ARRAY[g, NULL, -g] AS list,
           jsonb_build_object('g', g) AS j, (g * 1000003::int8 - 2 ^ 31)::int8 AS big,
           CASE WHEN g %% 1500 = 0 THEN (SELECT string_agg(md5(g || '.' || i), '')
                                         FROM generate_series(1, 600) i) ELSE '' END AS long
    FROM generate_series(%s::int, %s::int) g"""

QUERIES = [
    "SELECT * FROM @",
    "SELECT count(*), min(a), max(a), count(s) FROM @",
    "SELECT k, count(*), sum(n), sum(wide), max(s), count(DISTINCT d) FROM @ GROUP BY k",
    "SELECT * FROM @ WHERE a IN (7, 4100, 6001, 99999)",
    "SELECT a FROM @ WHERE s = 'name 42' AND f > 0",
    "SELECT a FROM @ WHERE s IS NULL AND k = 3",
    "SELECT x.k, count(*) FROM @ x JOIN @ y ON x.a = y.a + 2000 GROUP BY 1",
    "SELECT a, s FROM @ ORDER BY a DESC LIMIT 5",
]


@pytest.fixture
def twins(db):
    """4,000 rows in files, and 2,102 in the tail."""
    options = "flush_interval = '1 hour', sort_columns = 'k', index_columns = 'a, s'"
    db.execute(f"CREATE TABLE t_heap AS {ROWS % (1, 4000)}")
    db.execute(f"CREATE TABLE t USING carbonlake WITH ({options}) AS TABLE t_heap")
    for first, last in [(4001, 4001), (4002, 5300), (5301, 5301), (5302, 6102)]:
        on_twins(db, f"INSERT INTO @ {ROWS % (first, last)}")
    assert waiting(db) == 2102
    return db


def assert_twins_agree(db):
    for query in QUERIES:
        assert_same(db, "t", query)


def test_every_query_sees_the_tail(twins):
    db = twins
    assert all(is_pushed(db, query.replace("@", "t")) for query in QUERIES[1:5])
    assert_twins_agree(db)
    assert theirs(db) == list(range(1, 4001))

    db.execute("SELECT carbonlake.preaggregate('t', 'by_k', '{k}', '{sum(n)}')")
    on_twins(db, f"INSERT INTO @ {ROWS % (6103, 6200)}")
    rollup = "SELECT k, sum(n), count(*) FROM @ GROUP BY k"
    assert_same(db, "t", rollup)
    assert db.lake_node(rollup.replace("@", "t"))["Files From Pre-aggregate"] == 1

    db.execute("ANALYZE t")
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 't'") == 6200
    bounds = "SELECT histogram_bounds::text FROM pg_stats WHERE tablename = 't' AND attname = 'a'"
    assert db.value(bounds).endswith(",6200}")
    dump = db.cluster.run("pg_dump", "--data-only", "--table=t", database=db.database)
    assert sum(line[:1].isdigit() for line in dump.splitlines()) == 6200

    # The tail takes more than its share of this limit, and spills.
    for first in range(10_000, 16_000, 3000):
        on_twins(db, f"INSERT INTO @ {ROWS % (first, first + 2999)}")
    other = db.another()
    with settings(other, memory_limit="4MB"):
        assert_twins_agree(other)

    assert db.value("SELECT carbonlake.flush('t')") == 8200
    assert waiting(db) == 0
    assert_twins_agree(db)
    assert theirs(db) == ours(db)
    assert operations(db)[-1] == "STREAMING UPDATE"
    assert db.lake_node("SELECT * FROM t WHERE a = 5000")["Index Rows"] == 1
    log = "SELECT num_rows, files_added FROM carbonlake.maintenance_log WHERE operation = 'flush'"
    assert db.rows(log) == [(8200, 1)]


def test_parallel_workers_share_the_tail(twins):
    db = twins
    # The leader has a cache, which its workers lack.
    assert_same(db, "t", "SELECT count(*) FROM @")
    for name in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        db.execute(f"SET {name} = 0")
    query = "SELECT count(*), sum(a), sum(length(md5(s))) FROM @"
    with settings(db, enable_pushdown="off"):
        assert db.lake_node(query.replace("@", "t"))["Parallel Aware"]
    assert_same(db, "t", query)
    db.execute("SET parallel_leader_participation = off")
    with db.transaction():
        on_twins(db, "DELETE FROM @ WHERE a BETWEEN 4500 AND 5000")
        assert_same(db, "t", query)


def test_changes_reach_the_tail(twins):
    db = twins
    reader = db.another()
    assert_same(reader, "t", QUERIES[0])
    versions = operations(db)
    for change in [
        "UPDATE @ SET s = 'new', n = n + 1 WHERE a BETWEEN 4490 AND 4510",
        "DELETE FROM @ WHERE a > 4000 AND k = 2",
        "DELETE FROM @ WHERE a = 4600 RETURNING *",
        "MERGE INTO @ x USING generate_series(6090, 6110) g ON a = g WHEN MATCHED AND k = 1 "
        "THEN DELETE WHEN MATCHED THEN UPDATE SET k = 9 WHEN NOT MATCHED THEN INSERT VALUES (g)",
    ]:
        on_twins(db, change)
        assert_same(reader, "t", QUERIES[0])
    assert operations(db) == versions

    # Once a file changes too, all rows go to files.
    on_twins(db, "UPDATE @ SET a = -a WHERE a IN (1, 5001)")
    assert (theirs(db), waiting(db)) == (ours(db), 0)
    metrics = db.value("SELECT metrics FROM carbonlake.history('t') ORDER BY version DESC LIMIT 1")
    assert (int(metrics["numUpdatedRows"]), int(metrics["numDeletedRows"])) == (1, 0)

    on_twins(db, f"INSERT INTO @ {ROWS % (7001, 8000)}")
    with db.transaction():
        on_twins(db, "UPDATE @ SET k = k + 1 WHERE a > 3000")
        with db.transaction(force_rollback=True):
            db.execute("DELETE FROM t")
            assert ours(db) == []
        on_twins(db, "UPDATE @ SET k = k + 1 WHERE a > 5000")
        assert_twins_agree(db)
    assert_twins_agree(reader)
    assert theirs(db) == ours(db)


def test_single_rows_of_the_tail(db):
    db.execute("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3)")
    db.execute(f"CREATE TABLE t (a int REFERENCES parent ON UPDATE CASCADE, b text) {STREAMS}")
    db.execute(f"CREATE TABLE other (a int) {STREAMS}")
    db.execute("INSERT INTO t VALUES (1, 'one'), (2, 'two')")

    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db.execute("DELETE FROM parent WHERE id = 1")
    db.execute("UPDATE parent SET id = 5 WHERE id = 2")
    assert db.rows("SELECT * FROM t ORDER BY a FOR UPDATE") == [(1, "one"), (5, "two")]
    with pytest.raises(psycopg.errors.CardinalityViolation):
        db.execute("UPDATE t SET b = g FROM generate_series(1, 2) g")
    assert db.execute("DELETE FROM t USING generate_series(1, 2) g WHERE a = 5").rowcount == 1

    tid = db.value("SELECT ctid FROM t")
    assert db.rows("SELECT * FROM t WHERE ctid = %s::tid", [tid]) == [(1, "one")]
    assert db.rows("SELECT * FROM other WHERE ctid = %s::tid", [tid]) == []
    assert db.rows("SELECT * FROM t WHERE ctid = '(3300000000,7)'") == []

    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT * FROM t; DECLARE old CURSOR FOR SELECT b FROM t")
        db.execute("FETCH c")
        db.execute("UPDATE t SET b = b || '!' WHERE CURRENT OF c")
        db.execute("UPDATE t SET b = b || '?' WHERE CURRENT OF c")
        assert db.column("FETCH ALL old") == ["one"]
    assert db.column("SELECT b FROM t") == ["one!?"]
    assert operations(db) == ["CREATE TABLE"]


def test_what_goes_to_the_tail(db):
    db.execute(f"CREATE TABLE t (a int, b text) {STREAMS}")
    with db.transaction():
        insert(db, 1, 3)
        with db.transaction(force_rollback=True):
            insert(db, 4, 5)
        db.execute("DELETE FROM t WHERE a = 2")
        with db.cursor().copy("COPY t (a) FROM STDIN") as copy:
            copy.write("6\n")
    with db.transaction(force_rollback=True):
        insert(db, 7, 8)
    assert (ours(db), waiting(db), theirs(db)) == ([1, 3, 6], 3, [])
    assert db.rows("SELECT * FROM carbonlake.as_of(NULL::t, version => 0)") == []

    insert(db, 10, 10_009)
    db.execute("INSERT INTO t VALUES (0, repeat('x', 9000000))")
    assert (waiting(db), len(theirs(db))) == (3, 10_001)

    # A deleted row that no version had leaves no trace.
    db.execute("DELETE FROM t WHERE a = 3; SELECT carbonlake.flush('t')")
    changes = "SELECT change, (data).a FROM carbonlake.changes(NULL::t, 2, 3) ORDER BY 2"
    assert [a for _, a in db.rows(changes) if a] == [1, 6]
    assert db.value("SELECT carbonlake.flush('t')") == 0
    assert len(operations(db)) == 4


def test_writers_flush_by_age_and_size(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 second')")
    db.execute(f"CREATE TABLE u (a int) {STREAMS}")
    db.execute("CREATE TABLE plain (a int) USING carbonlake")
    insert(db, 1, 1)
    started = time.monotonic()
    for first in range(0, FLUSH_ROWS, FLUSH_ROWS // 4):
        assert theirs(db, "u") == []
        insert(db, first, first + FLUSH_ROWS // 4 - 1, "u")
    assert theirs(db, "u") == list(range(FLUSH_ROWS))

    # The lock is only tried.
    time.sleep(max(0, started + 1 - time.monotonic()))
    holder = db.another()
    with holder.transaction():
        holder.execute("LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
        insert(db, 2, 2)
    assert theirs(db) == []
    with holder.transaction():
        holder.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        insert(holder, 3, 3)
        insert(holder, 3, 3, "plain")
    assert (theirs(db), theirs(db, "plain"), waiting(db)) == ([1, 2, 3], [3], 0)


@pytest.mark.parametrize("obstacle", ["full disk", "outside writer"])
def test_a_failed_flush_keeps_the_insert(db, obstacle):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 microsecond')")
    location = db.location("t")
    intruder = location / "_delta_log" / f"{1:020}.json"
    if obstacle == "full disk":
        location.chmod(0o500)
    else:
        intruder.write_text('{"commitInfo":{}}\n')
    for a in (1, 2):
        writer = db.another()
        insert(writer, a, a)
        assert [n for n in writer.notices if n == 'flush of lake table "t" failed']
    assert (ours(db), list(location.glob("*.parquet"))) == ([1, 2], [])
    assert db.value("SELECT count(error) FROM carbonlake.maintenance_log") == 2

    location.chmod(0o700)
    intruder.unlink(missing_ok=True)
    insert(db, 3, 3)
    assert ours(db) == theirs(db) == [1, 2, 3]


def test_snapshots_keep_their_rows(db):
    db.execute(f"CREATE TABLE t (a int) {STREAMS}")
    readers = []
    for step in [
        "INSERT INTO t SELECT generate_series(1, 1500)",
        "INSERT INTO t SELECT generate_series(1501, 3000)",
        "DELETE FROM t WHERE a = 700",
        "SELECT carbonlake.flush('t')",
        "INSERT INTO t SELECT generate_series(3001, 4000)",
        "TRUNCATE t",
        "INSERT INTO t VALUES (1)",
    ]:
        db.execute(step)
        reader = db.another()
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        readers.append((reader, ours(db)))
    db.execute("VACUUM FULL carbonlake.native_tail")
    assert [len(rows) for _, rows in readers] == [1500, 3000, 2999, 2999, 3999, 0, 1]
    for reader, rows in readers:
        assert ours(reader) == ours(reader) == rows


def test_a_backend_reads_only_new_rows(db):
    db.execute(f"CREATE TABLE t (a int) {STREAMS}")
    slow = db.another()

    def tuples_fetched():
        counter = "SELECT pg_stat_get_xact_tuples_fetched('carbonlake.native_tail_pkey'::regclass)"
        with db.transaction():
            before = db.value(counter)
            assert db.value("SELECT count(*) FROM t") > 0
            return db.value(counter) - before

    insert(db, 1, 9000)
    assert tuples_fetched() >= 9000
    assert tuples_fetched() < 600

    # An earlier transaction commits rows that come before the ones that were read since.
    slow.execute("BEGIN; INSERT INTO t VALUES (0)")
    insert(db, 9001, 11_000)
    assert len(ours(db)) == 11_000
    slow.execute("COMMIT")
    assert ours(db) == list(range(11_001))

    # A rewrite of the heap moves the rows that were cached.
    db.execute("DELETE FROM t WHERE a = 1")
    ours(db)
    db.execute("VACUUM FULL carbonlake.native_tail")
    assert db.column("DELETE FROM t WHERE a = 5000 RETURNING a") == [5000]

    db.execute("SELECT carbonlake.flush('t')")
    assert tuples_fetched() < 20


def test_flush_is_transactional(db):
    db.execute(f"CREATE TABLE t (a int) {STREAMS}")
    insert(db, 1, 2)
    with db.transaction():
        with db.transaction(force_rollback=True):
            assert db.value("SELECT carbonlake.flush('t')") == 2
            assert ours(db) == [1, 2]
        assert ours(db) == [1, 2]
    assert (waiting(db), theirs(db)) == (2, [])

    # It takes only what its snapshot sees, and no other flush has taken.
    other = db.another()
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    other.execute("SELECT carbonlake.flush('t')")
    insert(other, 3, 3)
    assert db.value("SELECT carbonlake.flush('t')") == 0
    assert ours(db) == [1, 2]
    db.execute("COMMIT")

    # Its commit takes along what has come since.
    db.execute("BEGIN; INSERT INTO t VALUES (4); SELECT carbonlake.flush('t')")
    insert(other, 5, 5)
    db.execute("COMMIT")
    assert ours(db) == theirs(db) == [1, 2, 3, 4, 5]
    log = "SELECT num_rows, automatic FROM carbonlake.maintenance_log ORDER BY finished_at"
    assert db.rows(log) == [(2, False), (2, False)]


def test_a_row_of_a_later_format_is_refused(db):
    db.execute(f"CREATE TABLE t (a int) {STREAMS}")
    insert(db, 1, 1)
    assert db.value("SELECT content FROM carbonlake.native_tail") == bytes([1, 2, 1])
    db.execute("UPDATE carbonlake.native_tail SET content = set_byte(content, 0, 2)")
    for sql in ("TABLE t", "SELECT carbonlake.flush('t')"):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="format 2"):
            db.execute(sql)


def test_commands_that_end_the_tail(db, folder):
    options = f"flush_interval = '1 hour', location = '{folder}/t'"
    db.execute(f"CREATE TABLE t (a int, b int) USING carbonlake WITH ({options})")
    insert(db, 1, 1)
    db.execute("BEGIN; TRUNCATE t; ROLLBACK; BEGIN; DROP TABLE t; ROLLBACK")
    db.execute("SELECT carbonlake.flush('t')")
    insert(db, 2, 2)
    db.execute("SELECT carbonlake.restore('t', 1)")
    assert (ours(db), waiting(db)) == ([1], 0)

    insert(db, 3, 3)
    db.execute("SELECT carbonlake.release('t')")
    assert ours(db) == theirs(db) == [1, 3]

    db.execute(f"CREATE TABLE u (a int) {STREAMS}")
    insert(db, 1, 2, "u")
    db.execute("DELETE FROM u WHERE a = 1")
    db.execute("DROP TABLE u")
    assert db.rows("TABLE carbonlake.native_tail") == []

    for ending in [
        "SELECT carbonlake.release('u'); DROP FOREIGN TABLE u",
        "ALTER TABLE u SET ACCESS METHOD heap; ALTER TABLE u SET ACCESS METHOD carbonlake",
    ]:
        db.execute(f"CREATE TABLE u (a int) {STREAMS}")
        insert(db, 1, 2, "u")
        db.execute(f"SELECT carbonlake.flush('u'); DELETE FROM u; {ending}")
        db.execute("DROP TABLE IF EXISTS u")

    db.execute(f"CREATE TABLE u (a int) {STREAMS}")
    insert(db, 1, 2, "u")
    db.execute("DROP EXTENSION carbonlake CASCADE")


def test_refusals(db, folder):
    db.execute(f"CREATE TABLE t (a int) {STREAMS}; CREATE TABLE h (a int)")
    insert(db, 1, 1)
    with pytest.raises(psycopg.errors.WrongObjectType, match="not a native lake table"):
        db.execute("SELECT carbonlake.flush('h')")
    with pytest.raises(psycopg.errors.UndefinedTable):
        db.execute("SELECT carbonlake.flush(0)")
    with pytest.raises(psycopg.errors.ObjectInUse):
        db.execute("SELECT carbonlake.flush('t') FROM t")
    with pytest.raises(psycopg.Error, match='cannot have option "flush_interval"'):
        db.execute(
            "CREATE FOREIGN TABLE f (a int) SERVER carbonlake"
            f" OPTIONS (location '{folder}/f', \"create\" 'true', flush_interval '1s')"
        )

    role = f"{db.database}_user"
    with db.transaction(force_rollback=True):
        db.execute(f"CREATE ROLE {role} IN ROLE pg_read_all_data; SET ROLE {role}")
        assert db.rows("TABLE carbonlake.native_tail") == []
        db.execute(f"RESET ROLE; GRANT INSERT ON t TO {role}; SET ROLE {role}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
            db.execute("SELECT carbonlake.flush('t')")
        db.execute(f"RESET ROLE; GRANT UPDATE ON t TO {role}; SET ROLE {role}")
        assert db.value("SELECT carbonlake.flush('t')") == 1


def test_alter_flushes_first(db):
    db.execute(f"CREATE TABLE t (a int, gone text, n numeric(6,2)) {STREAMS}")
    db.execute("CREATE TABLE t_heap (LIKE t)")
    changes = [
        "ALTER TABLE @ ADD added text",
        "ALTER TABLE @ DROP gone",
        "ALTER TABLE @ RENAME added TO renamed",
        "ALTER TABLE @ ADD filled int DEFAULT 7",
        "ALTER TABLE @ ALTER n TYPE numeric(9,4)",
        "VACUUM FULL @",
    ]
    for a, change in enumerate(changes):
        on_twins(db, f"INSERT INTO @ (a, n) VALUES ({a}, 1.25)")
        assert waiting(db) == 1
        old = db.another()
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        on_twins(db, change)
        assert theirs(db) == list(range(a + 1)), change
        if "DEFAULT" in change or "TYPE" in change:
            with pytest.raises(psycopg.errors.SerializationFailure):
                old.execute("TABLE t")
        else:
            assert old.rows("TABLE t ORDER BY a") == db.rows("TABLE t_heap ORDER BY a"), change
        old.close()
        assert_same(db, "t", "TABLE @")

    insert(db, 6, 6)
    with pytest.raises(psycopg.errors.NotNullViolation):
        db.execute("ALTER TABLE t ALTER n SET NOT NULL")
    db.execute("SELECT carbonlake.overwrite('t', 'SELECT * FROM t WHERE a = 0', 'a = 0')")
    assert theirs(db) == list(range(7))

    insert(db, 7, 7)
    db.execute("ALTER TABLE t RESET (flush_interval)")
    insert(db, 8, 8)
    assert theirs(db) == list(range(9))

    db.execute("ALTER TABLE t SET (flush_interval = '1 hour')")
    insert(db, 9, 9)
    db.execute("ALTER TABLE t SET ACCESS METHOD heap")
    assert (ours(db), db.rows("TABLE carbonlake.native_tail")) == (list(range(10)), [])


def test_a_backend_notices_new_definitions(db):
    """It keeps what it has worked out for writing to a table."""
    db.execute("CREATE TYPE mood AS ENUM ('calm')")
    db.execute(f"CREATE TABLE t (a int, m mood) {STREAMS}")
    other = db.another()
    db.execute("INSERT INTO t VALUES (1, 'calm')")
    other.execute("ALTER TABLE t ADD b text; ALTER TYPE mood ADD VALUE 'wild'")
    db.execute("INSERT INTO t VALUES (2, 'wild', 'x')")
    db.execute("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (0); ROLLBACK TO s")
    other.execute("ALTER TABLE t DROP m")
    db.execute("INSERT INTO t VALUES (3, 'y'); COMMIT")
    db.execute("BEGIN; ALTER TABLE t RESET (flush_interval); INSERT INTO t VALUES (0); ROLLBACK")
    db.execute("INSERT INTO t VALUES (4, 'z')")
    assert db.rows("TABLE t ORDER BY a") == [(1, None), (2, "x"), (3, "y"), (4, "z")]
    assert waiting(db) == 2


def test_writers_merge_what_they_flush(db):
    db.execute("CREATE TABLE t (a int) USING carbonlake WITH (flush_interval = '1 microsecond')")
    for a in range(50):
        insert(db, a, a)
    assert operations(db).count("STREAMING UPDATE") == 50
    assert db.value("SELECT num_files FROM carbonlake.tables") < 30
    assert ours(db) == theirs(db) == list(range(50))
