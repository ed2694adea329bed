"""ALTER TABLE on the columns of native tables."""

import random

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from psycopg import errors

from altering import ROWS, both, check, data_files, last_actions, operations, options, same
from harness.peers import read_delta
from twins import assert_same, create_twins

MAPPING = 'lake table "t" now needs the Delta reader feature "columnMapping"'


def reader_features(db):
    return DeltaTable(db.location("t")).protocol().reader_features or []


def test_add_drop_and_rename_change_no_file(db):
    create_twins(db, "t", ROWS, "sort_columns = 'kind, id', index_columns = 'amount'")
    files = data_files(db)
    both(db, "ALTER TABLE @ ADD note text, ADD tags int[] DEFAULT NULL")
    check(db)
    assert (reader_features(db), db.notices) == ([], [])

    both(db, "ALTER TABLE @ RENAME kind TO swap", "ALTER TABLE @ RENAME amount TO kind")
    both(db, 'ALTER TABLE @ RENAME swap TO "Amount, €"')
    check(db)
    assert db.notices == [MAPPING]
    assert options(db) == {"sort_columns": '"Amount, €", id', "index_columns": "kind"}
    assert db.lake_node("SELECT id FROM t WHERE kind = 70")["Index Lookups"] == 1
    assert db.lake_node("SELECT id FROM t WHERE kind > 3000")["Files Skipped"] == 1

    both(db, "ALTER TABLE @ DROP kind", "ALTER TABLE @ ADD kind int")
    check(db)
    for query in ["count(kind), max(kind) FROM @", "id FROM @ WHERE kind = 70 OR kind IS NULL"]:
        assert_same(db, "t", f"SELECT {query}")
    assert data_files(db) == files
    assert operations(db)[1:] == [
        "ADD COLUMNS", *["RENAME COLUMN"] * 3, "DROP COLUMNS", "ADD COLUMNS"
    ]  # fmt: skip

    both(
        db,
        "INSERT INTO @ VALUES (301, 'new', 'n', '{1,2}', 70)",
        "UPDATE @ SET kind = id, note = 'u' WHERE id % 50 = 0",
        "DELETE FROM @ WHERE id < 5",
        "ALTER TABLE @ DROP id, ADD id bigint",
    )
    check(db)
    assert db.rows("SELECT * FROM carbonlake.verify('t')") == []


def test_defaults_reach_other_engines(db):
    create_twins(db, "t", ROWS)
    both(db, "DELETE FROM @ WHERE id < 10")
    db.execute("CREATE DOMAIN seven AS int DEFAULT 7")
    for column in [
        "a text NOT NULL DEFAULT 'old' CHECK (a <> '')",
        "b numeric(6,2) DEFAULT 1.5, ADD c date DEFAULT '2020-02-29', DROP kind",
        "d seven",
        "e bigint GENERATED ALWAYS AS (amount + 1) STORED",
        "f int GENERATED ALWAYS AS IDENTITY, ADD g int[] DEFAULT '{1,NULL}'",
        "h serial",
    ]:
        both(db, f"ALTER TABLE @ ADD {column}")
        check(db)
    both(db, "ALTER TABLE @ ALTER a SET DEFAULT 'new'", "INSERT INTO @ (id, amount) VALUES (0, 0)")
    check(db)
    with pytest.raises(errors.CheckViolation):
        db.execute("ALTER TABLE t ADD z int DEFAULT 0 CHECK (z > 0)")
    with pytest.raises(errors.NotNullViolation):
        db.execute("ALTER TABLE t ADD z int NOT NULL")
    with pytest.raises(errors.NotNullViolation), db.transaction():
        db.execute("INSERT INTO t (id) VALUES (0); ALTER TABLE t ADD z int NOT NULL")
    with pytest.raises(errors.InvalidParameterValue, match="differ only in case"):
        db.execute('ALTER TABLE t ADD "ID" int')
    check(db)


def test_types_change(db):
    create_twins(
        db,
        "t",
        "SELECT i AS id, ('v' || i)::varchar(8) AS name, (i / 4.0)::numeric(6,2) AS price,"
        " '2020-01-01'::timestamp + i * interval '1 hour' AS at, -i AS n"
        " FROM generate_series(1, 50) i",
        "sort_columns = 'id', index_columns = 'price'",
    )
    files = data_files(db)
    both(db, "ALTER TABLE @ ALTER name TYPE varchar(20)", "ALTER TABLE @ ALTER name TYPE text")
    assert data_files(db) == files
    assert db.value("SELECT min(name) FROM carbonlake.as_of(NULL::t, 0)") == "v1"

    # PostgreSQL leaves a heap's rows as they are for the first two.
    for change in [
        "price TYPE numeric(30,2)",
        "at TYPE timestamptz",
        "id TYPE bigint",
        "n TYPE int USING n * 2",
        "name TYPE int USING substr(name, 2)::int + n, DROP n, ADD m int DEFAULT 3",
    ]:
        both(db, f"ALTER TABLE @ ALTER {change}")
        check(db)
    assert db.lake_node("SELECT id FROM t WHERE price = 1.25")["Index Lookups"] == 1
    both(db, "ALTER TABLE @ ALTER price TYPE numeric, ALTER name TYPE oid")
    same(db)

    with pytest.raises(errors.DivisionByZero):
        db.execute("ALTER TABLE t ALTER m TYPE bigint USING 1 / (id - 40)")
    with pytest.raises(errors.DatatypeMismatch, match="sort_columns"):
        db.execute("ALTER TABLE t ALTER id TYPE bigint[] USING ARRAY[id]")
    db.execute("""CREATE FUNCTION meddle() RETURNS int LANGUAGE sql
        AS 'INSERT INTO t (id) VALUES (1) RETURNING 1'""")
    with pytest.raises(errors.ObjectInUse, match="being rewritten"):
        db.execute("ALTER TABLE t ALTER m TYPE bigint USING meddle()")
    same(db)
    assert db.value("SELECT relfrozenxid::text FROM pg_class WHERE relname = 't'") == "0"


def test_not_null_follows_the_rows(db):
    create_twins(db, "t", ROWS)
    both(db, "INSERT INTO @ VALUES (301, NULL, 1)")
    with pytest.raises(errors.NotNullViolation):
        db.execute("ALTER TABLE t ALTER kind SET NOT NULL")
    with db.transaction():
        both(db, "DELETE FROM @ WHERE kind IS NULL", "ALTER TABLE @ ALTER kind SET NOT NULL")
    assert not DeltaTable(db.location("t")).schema().fields[1].nullable
    check(db)
    with db.transaction():
        both(db, "INSERT INTO @ VALUES (302, 'x', 1)", "ALTER TABLE @ ALTER kind DROP NOT NULL")
        both(db, "INSERT INTO @ VALUES (303, NULL, 1)")
    check(db)


def test_options_and_preaggregates_follow_columns(db):
    create_twins(
        db,
        "t",
        f"SELECT *, id % 2 AS part, id AS x, id AS y FROM ({ROWS}) r",
        "partition_by = 'part', sort_columns = 'x, id', index_columns = 'x',"
        " column_groups = 'x; y, amount', bucket_by = 'x, id', buckets = 2",
    )
    db.execute("SELECT carbonlake.preaggregate('t', 'sums', '{kind}', '{sum(amount)}')")
    db.execute("SELECT carbonlake.preaggregate('t', 'xs', '{kind}', '{sum(x)}')")
    both(db, "ALTER TABLE @ DROP x", "ALTER TABLE @ RENAME part TO p")
    both(db, "ALTER TABLE @ RENAME amount TO x", "ALTER TABLE @ RENAME y TO amount")
    assert options(db) == {"partition_by": "p", "sort_columns": "id", "column_groups": "amount, x"}
    assert 'resetting option "bucket_by" of table "t", which uses column "x"' in db.notices
    assert db.rows("SELECT name, measures FROM carbonlake.preaggregates") == [("sums", ["sum(x)"])]
    both(db, "INSERT INTO @ VALUES (301, 'k1', 5, 1, 6), (302, 'k1', 5, 9, 6)")
    check(db)
    for measure in ("x", "amount"):
        assert_same(db, "t", f"SELECT kind, sum({measure}) FROM @ GROUP BY 1")
    assert db.lake_node("SELECT id FROM t WHERE p = 9")["Files Read"] == 1

    with pytest.raises(errors.InvalidTableDefinition, match="partition_by"):
        db.execute("ALTER TABLE t DROP p")
    with pytest.raises(errors.InvalidParameterValue, match="must remain"):
        db.execute("ALTER TABLE t DROP id, DROP kind, DROP x, DROP amount")
    with pytest.raises(errors.UndefinedColumn):
        db.execute("ALTER TABLE t ADD z int, SET (index_columns = 'nope')")
    db.execute("ALTER TABLE t ADD z int DEFAULT 1, SET (index_columns = 'z')")
    db.execute("ALTER TABLE t_heap ADD z int DEFAULT 1")
    both(db, "ALTER TABLE @ ALTER p TYPE text, ALTER x TYPE numeric(9,1)")
    check(db)
    assert db.rows("TABLE carbonlake.preaggregates") == []


def test_a_new_table_needs_no_mapping(db):
    with db.transaction():
        create_twins(db, "t", ROWS, "partition_by = 'kind'")
        both(db, "ALTER TABLE @ RENAME kind TO k", "ALTER TABLE @ DROP id, ADD id int")
        both(db, "UPDATE @ SET id = 1 WHERE amount = 50")
    with db.transaction():
        both(db, "ALTER TABLE @ ADD a int, ADD b int", "INSERT INTO @ VALUES ('k', 1, 2, 3, 4)")
        both(db, "ALTER TABLE @ DROP a", "ALTER TABLE @ RENAME b TO a")
    check(db)
    assert "columnMapping" not in reader_features(db)
    assert len(operations(db)) == 2


def test_changes_arrive_through_parents_and_cascades(db):
    db.execute("""
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE t (id int, kind text, amount int, m mood) PARTITION BY RANGE (id)
          WITH (sort_columns = 'kind');
        CREATE TABLE hot PARTITION OF t FOR VALUES FROM (200) TO (999);
        CREATE TABLE cold PARTITION OF t DEFAULT USING carbonlake;
        CREATE TABLE t_heap (LIKE t)""")
    both(db, f"INSERT INTO @ {ROWS}")
    for statement in [
        "ALTER TABLE @ ADD c int NOT NULL DEFAULT 4",
        "ALTER TABLE @ RENAME kind TO k",
        "ALTER TABLE @ ALTER amount TYPE bigint",
        "DROP TYPE IF EXISTS mood CASCADE",
    ]:
        with db.another() as first_statement:
            first_statement.execute(statement.replace("@", "t"))
        db.execute(statement.replace("@", "t_heap"))
        same(db)
    assert options(db) == options(db, "cold") == {"sort_columns": "k"}
    assert read_delta(db.location("cold")).column_names == ["id", "k", "amount", "c"]


def test_a_renamed_type_is_no_change_of_type(db):
    db.execute("CREATE TYPE mood AS ENUM ('ok', 'bad'); CREATE TYPE pair AS (x int, m mood)")
    create_twins(db, "t", "SELECT 1 AS id, 'ok'::mood AS m, (1, 'bad')::pair AS p, ARRAY['x'] AS a")
    db.execute("ALTER TYPE mood RENAME TO feeling; ALTER TYPE pair RENAME TO couple")
    both(db, "ALTER TABLE @ RENAME p TO q", "ALTER TABLE @ ADD r couple DEFAULT '(2,ok)'")
    same(db)
    assert read_delta(db.location("t"))["r"].to_pylist() == [{"x": 2, "m": "ok"}]
    assert db.rows("SELECT m, q, r FROM carbonlake.as_of(NULL::t, 0)") == [("ok", "(1,bad)", None)]
    db.execute("ALTER TABLE t ALTER a TYPE feeling[] USING '{ok}'")
    with pytest.raises(errors.DatatypeMismatch, match='column "a"'):
        db.execute("SELECT * FROM carbonlake.as_of(NULL::t, 0)")


def test_an_adopted_table_keeps_its_metadata(db, folder):
    schema = pa.schema(
        [pa.field("a", pa.int8(), metadata={"comment": "tiny"}), ("b", pa.int64()), ("c", "str")]
    )
    write_deltalake(folder / "t", pa.table([[1], [2], ["x"]], schema=schema))
    DeltaTable(folder / "t").alter.add_constraint({"positive": "b > 0"})
    db.execute("SELECT carbonlake.adopt('t', %s)", [str(folder / "t")])
    db.execute("ALTER TABLE t RENAME a TO tiny; ALTER TABLE t DROP c, ADD d int DEFAULT 5")
    field = DeltaTable(folder / "t").schema().fields[0]
    assert (field.type.type, field.metadata["comment"]) == ("byte", "tiny")
    assert read_delta(folder / "t").to_pylist() == [{"tiny": 1, "b": 2, "d": 5}]
    with pytest.raises(errors.FeatureNotSupported, match='constraint "positive"'):
        db.execute("ALTER TABLE t RENAME b TO z")
    with pytest.raises(errors.CheckViolation):
        db.execute("ALTER TABLE t ADD e int; INSERT INTO t VALUES (1, -1)")
    with pytest.raises(errors.ObjectInUse):
        db.execute("ALTER TABLE t ADD e int; SELECT carbonlake.release('t')")


def test_loads_and_overwrites_between_changes(db, folder):
    create_twins(db, "t", ROWS, "partition_by = 'kind'")
    (folder / "rows.csv").write_text("k,total,id\nk1,5,6\nk9,7,8\n")
    with db.transaction():
        both(db, "ALTER TABLE @ DROP id, ADD id int", "ALTER TABLE @ RENAME kind TO k")
        both(db, "ALTER TABLE @ RENAME amount TO total")
        db.execute("SELECT carbonlake.overwrite('t', $$VALUES ('k2', 1, 2)$$, dynamic => true)")
        db.execute("DELETE FROM t_heap WHERE k = 'k2'; INSERT INTO t_heap VALUES ('k2', 1, 2)")
        db.execute(f"SELECT carbonlake.load('t', '{folder}/rows.csv')")
        db.execute(f"COPY t_heap FROM '{folder}/rows.csv' (FORMAT csv, HEADER)")
        both(db, "ALTER TABLE @ ADD c int")
        same(db)
    check(db)


def test_maintenance_between_changes(db):
    create_twins(db, "t", ROWS, "sort_columns = 'kind'")
    for change in ["RENAME kind TO k", "DROP amount, ADD amount int", "ALTER id TYPE bigint"]:
        both(db, "INSERT INTO @ VALUES (0, 'x', 1)", "DELETE FROM @ WHERE id < 9 AND id > 0")
        with db.transaction():
            db.execute("SELECT carbonlake.compact('t', 'major')")
            both(db, f"ALTER TABLE @ {change}")
        check(db)
        both(db, "INSERT INTO @ VALUES (0, 'y', 2)")
        db.execute("SELECT carbonlake.compact('t', 'major')")
        assert len(last_actions(db, "add")) == 1
        check(db)


def test_cursors_and_parallel_workers(db):
    create_twins(db, "t", ROWS)
    db.execute("CREATE DOMAIN doomed AS int; ALTER TABLE t ADD d doomed")
    with db.transaction(force_rollback=True):
        db.execute("DECLARE c CURSOR FOR SELECT id FROM t FOR UPDATE; FETCH c")
        db.execute("ALTER TABLE t RENAME kind TO k")
        assert db.execute("UPDATE t SET k = 'x' WHERE CURRENT OF c").rowcount == 1
        with pytest.raises(errors.ObjectInUse):
            db.execute("DROP DOMAIN doomed CASCADE")
    db.execute("DROP DOMAIN doomed CASCADE")
    with db.transaction():
        db.execute("SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0")
        db.execute("SET LOCAL min_parallel_table_scan_size = 0")
        both(db, "ALTER TABLE @ DROP kind, ADD kind int")
        assert_same(db, "t", "SELECT md5(amount::text), kind FROM @")
    assert last_actions(db, "add") == []


def test_a_new_empty_table_is_kept_from_parallel_workers(db):
    forced = "debug_parallel_query" if db.info.server_version >= 160000 else "force_parallel_mode"
    with db.transaction():
        db.execute(f"CREATE TABLE t (a int) USING carbonlake; SET LOCAL {forced} = on")
        assert db.rows("TABLE t") == []


class Workload:
    """Random DDL, DML and savepoints over integer columns."""

    def __init__(self, db, seed):
        self.db, self.random = db, random.Random(seed)

    def statement(self):
        columns = [column.name for column in self.db.execute("TABLE t LIMIT 0").description][1:]
        new = self.random.choice([name for name in "abcdefgh" if name not in columns])
        old = self.random.choice(columns)
        n = self.random.randrange(2, 9)
        values = ", ".join(f"i + {n}" for _ in columns)
        choices = [
            f"INSERT INTO @ SELECT i, {values} FROM generate_series({n}, {n * 5}) i",
            f"UPDATE @ SET {old} = id + {n} WHERE id % {n} = 0",
            f"DELETE FROM @ WHERE id % {n * 2} = 1",
        ] * 2
        choices += [
            f"ALTER TABLE @ RENAME {old} TO {new}",
            f"ALTER TABLE @ ALTER {old} TYPE {self.random.choice(['int', 'bigint'])}",
            "TRUNCATE @" if n == 2 else "SELECT ctid FROM @",
        ]
        if len(columns) < 6:
            choices += [f"ALTER TABLE @ ADD {new} int", f"ALTER TABLE @ ADD {new} int DEFAULT {n}"]
        if len(columns) > 1:
            choices += [f"ALTER TABLE @ DROP {old}"] * 2
        return self.random.choice(choices)

    def run(self, depth=0):
        with self.db.transaction(force_rollback=self.random.random() < 0.3):
            for _ in range(self.random.randrange(1, 6)):
                if depth < 3 and self.random.random() < 0.25:
                    self.run(depth + 1)
                else:
                    both(self.db, self.statement())
                same(self.db)


@pytest.mark.parametrize(
    "option", ["index_columns = 'b'", "deletion_vectors = off", "flush_interval = '1 hour'"]
)
def test_ddl_mixes_with_dml_and_savepoints(db, option):
    rows = "SELECT i AS id, i AS a, -i AS b FROM generate_series(1, 60) i"
    create_twins(db, "t", rows, f"sort_columns = 'a', {option}")
    workload = Workload(db, seed=option)
    for _ in range(25):
        workload.run()
        both(db, "INSERT INTO @ (id) VALUES (0)")
        same(db)
    db.execute("ALTER TABLE t RESET (flush_interval)")
    check(db)
    log = "".join(path.read_text() for path in db.location("t").glob("_delta_log/*.json"))
    assert all(path.name in log for path in data_files(db))


def test_not_null_constraints_and_virtual_columns(db):
    """PostgreSQL 18's forms work or are refused. Earlier versions have no such syntax."""
    db.execute("CREATE TABLE t (a int) USING carbonlake")
    refusal = errors.FeatureNotSupported if db.info.server_version >= 180000 else errors.SyntaxError
    for change in ("b int GENERATED ALWAYS AS (a) VIRTUAL", "CONSTRAINT c NOT NULL a NOT VALID"):
        with pytest.raises(refusal):
            db.execute(f"ALTER TABLE t ADD {change}")
    if db.info.server_version >= 180000:
        for change, nullable in [
            ("ADD CONSTRAINT c NOT NULL a", False),
            ("DROP CONSTRAINT c", True),
        ]:
            db.execute(f"ALTER TABLE t {change}")
            assert DeltaTable(db.location("t")).schema().fields[0].nullable == nullable
