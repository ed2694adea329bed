"""TABLESAMPLE, and cursors that scroll."""

import pytest
from psycopg import errors

from twins import answer, create_twins, settings

NUM_ROWS = 100_000


@pytest.fixture(scope="module")
def sampled(module_db):
    rows = f"SELECT i AS id, i % 10 AS g FROM generate_series(1, {NUM_ROWS}) i"
    create_twins(module_db, "t", rows, "blocklet_rows = 30000, index_columns = 'g'")
    for table in ("t", "t_heap"):
        module_db.execute(f"DELETE FROM {table} WHERE id <= 1000")
    return module_db


@pytest.mark.parametrize(("method", "tolerance"), [("SYSTEM", 0.5), ("BERNOULLI", 0.05)])
def test_a_repeatable_sample_is_the_same_under_any_query(sampled, method, tolerance):
    source = f"t TABLESAMPLE {method} (20) REPEATABLE (7)"
    ids = sampled.column(f"SELECT id FROM {source} ORDER BY id")
    assert len(ids) == pytest.approx(NUM_ROWS / 5, rel=tolerance)
    assert ids == sorted(set(ids))
    assert ids[0] > 1000
    sampled.execute(f"CREATE TEMP TABLE drawn AS SELECT * FROM t_heap WHERE id IN {tuple(ids)}")
    for sql in [
        "SELECT count(*), min(id), max(id) FROM @",
        "SELECT count(*) FROM @ WHERE g = 3",
        "SELECT g, sum(id) FROM @ WHERE id BETWEEN 31234 AND 77777 GROUP BY g",
        "SELECT id FROM @ ORDER BY id DESC LIMIT 5",
        "SELECT count(*) FROM @ JOIN t_heap h USING (id) WHERE h.g = 1",
        "SELECT count(*) FROM t a JOIN (SELECT id FROM @) s USING (id)",
        "SELECT n, (SELECT count(*) FROM @ WHERE g = n) FROM generate_series(0, 12) n",
    ]:
        expected = answer(sampled, sql.replace("@", "drawn"))
        for pushdown in ("on", "off"):
            with settings(sampled, enable_pushdown=pushdown):
                assert answer(sampled, sql.replace("@", source)) == expected, sql
    sampled.execute("DROP TABLE drawn")

    node = sampled.lake_node(f"SELECT sum(id) FROM {source}")
    assert node["Custom Plan Provider"] == "CarbonlakeAggregate"
    assert node["Sampling"] == f"{method.lower()} ('20'::real) REPEATABLE ('7'::double precision)"
    others = [f"t TABLESAMPLE {method} (20) {seed}" for seed in ("REPEATABLE (8)", "", "")]
    sums = {
        sampled.value(f"SELECT sum(id::bigint * id) FROM {other}") for other in [source, *others]
    }
    assert len(sums) == 4


def test_system_reads_few_pages(sampled):
    pages = [
        sampled.lake_node(f"SELECT sum(id) FROM t TABLESAMPLE {method} (1) REPEATABLE (1)")
        for method in ("SYSTEM", "BERNOULLI")
    ]
    few, many = (node["Pages Read"] + node["Pages Cached"] for node in pages)
    assert few < many / 2


def test_arguments(sampled):
    for clause in [
        "SYSTEM (0)",
        "SYSTEM (100)",
        "BERNOULLI (0)",
        "BERNOULLI ((SELECT 100))",
        "BERNOULLI (101)",
        "SYSTEM (-1)",
        "SYSTEM ('NaN')",
        "SYSTEM (NULL)",
        "SYSTEM (5) REPEATABLE (NULL)",
    ]:
        sql = f"SELECT count(*), sum(id) FROM @ TABLESAMPLE {clause}"
        assert answer(sampled, sql.replace("@", "t")) == answer(sampled, sql.replace("@", "t_heap"))
    assert sampled.rows("""
        SELECT p, count(id) FROM (VALUES (0), (100)) v (p)
        LEFT JOIN LATERAL (SELECT id FROM t TABLESAMPLE BERNOULLI (p)) s ON true
        GROUP BY p ORDER BY p""") == [(0, 0), (100, NUM_ROWS - 1000)]
    sampled.execute("CREATE EXTENSION tsm_system_rows")
    with pytest.raises(errors.FeatureNotSupported, match="method system_rows"):
        sampled.execute("SELECT * FROM t TABLESAMPLE system_rows (5)")


def test_pending_rows_and_partitions(sampled):
    with sampled.transaction(force_rollback=True):
        sampled.execute("""
            CREATE TABLE p (a int) PARTITION BY RANGE (a);
            CREATE TABLE cold PARTITION OF p FOR VALUES FROM (0) TO (5000) USING carbonlake;
            CREATE TABLE hot PARTITION OF p DEFAULT;
            INSERT INTO p SELECT generate_series(0, 5999)""")
        for method in ("SYSTEM", "BERNOULLI"):
            sql = f"SELECT count(*) FROM p TABLESAMPLE {method} (50) REPEATABLE (3) WHERE a < 5000"
            assert sampled.value(sql) == sampled.value(sql) == pytest.approx(2500, rel=0.2)


MOVES = ["FETCH 3", "FETCH BACKWARD 2", "FETCH LAST", "FETCH PRIOR", "FETCH ABSOLUTE 5"]
MOVES += [
    "FETCH RELATIVE -2",
    "FETCH FIRST",
    "MOVE FORWARD ALL",
    "FETCH BACKWARD ALL",
    "FETCH NEXT",
]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM @ WHERE id % 9000 = 0",
        "SELECT g, count(*) FROM @ GROUP BY g ORDER BY g",
        "SELECT id FROM @ WHERE id % 30000 = 0 UNION ALL SELECT id FROM @ WHERE id > 99996",
    ],
)
def test_scrolling(sampled, sql):
    def fetch_all(table):
        session = sampled.another()
        query = sql.replace("@", table)
        session.execute(f"BEGIN; DECLARE c SCROLL CURSOR WITH HOLD FOR {query}")
        session.execute(f"SAVEPOINT s; DELETE FROM {table} WHERE id > 50000")
        results = [answer(session, f"{move} FROM c") for move in MOVES]
        session.execute("ROLLBACK TO s; COMMIT")
        return results + [answer(session, f"{move} FROM c") for move in MOVES]

    assert fetch_all("t") == fetch_all("t_heap")


def test_arguments_from_a_table_that_is_partitioned_alike(db):
    db.execute("""
        CREATE TABLE p (a int, percent int) PARTITION BY LIST (a);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) USING carbonlake;
        CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2) USING carbonlake;
        INSERT INTO p VALUES (1, 0), (2, 100);
        ANALYZE p;
        SET enable_partitionwise_join = on""")
    sample = "SELECT a FROM p TABLESAMPLE BERNOULLI (x.percent)"
    assert db.column(f"SELECT a FROM p x JOIN LATERAL ({sample}) y USING (a)") == [2]
