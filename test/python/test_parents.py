"""Lake tables as partitions, as children and in UNION ALL."""

import contextlib

import pytest
from psycopg import errors

from twins import answer, assert_same, failed

COLUMNS = """id bigint, day date, city text, code char(4), small int2, qty int, price numeric(12,2),
             ratio float8, flag bool"""
ROWS = """
SELECT i, date '2025-01-01' + i % 120, nullif('city ' || i % 7, 'city 0'), 'c' || i % 3, i % 5,
       nullif(i % 11, 3), (i % 1000) / 7.0, 1e6 + (i % 64) / 8.0, nullif(i % 3, 0) = 1
FROM generate_series(1, 24000) i"""
LAKE = "USING carbonlake WITH (blocklet_rows = 2000)"

# The number of lake tables under each. All have the rows of `<name>_heap`.
PARENTS = {"ranged": 3, "listed": 2, "hashed": 3, "inherited": 2, "united": 2}


@pytest.fixture(scope="module")
def parents(module_db, module_folder):
    module_db.execute(f"""
        CREATE TABLE everything ({COLUMNS});
        INSERT INTO everything {ROWS};

        CREATE TABLE ranged ({COLUMNS}) PARTITION BY RANGE (day);
        CREATE TABLE jan PARTITION OF ranged FOR VALUES FROM (MINVALUE) TO ('2025-02-01') {LAKE};
        CREATE TABLE feb (flag bool, ratio float8, price numeric(12,2), qty int, small int2,
                          code char(4), city text, day date, id bigint) {LAKE};
        ALTER TABLE ranged ATTACH PARTITION feb FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
        CREATE TABLE spring PARTITION OF ranged DEFAULT PARTITION BY RANGE (day);
        CREATE FOREIGN TABLE mar PARTITION OF spring FOR VALUES FROM (MINVALUE) TO ('2025-04-25')
          SERVER carbonlake OPTIONS (location '{module_folder}/mar', create 'true');
        CREATE TABLE hot PARTITION OF spring DEFAULT;

        CREATE TABLE listed ({COLUMNS}) PARTITION BY LIST (small);
        CREATE TABLE list_a PARTITION OF listed FOR VALUES IN (0, 1) {LAKE};
        CREATE TABLE list_b PARTITION OF listed FOR VALUES IN (2, 3, 4) {LAKE};
        CREATE TABLE list_empty PARTITION OF listed DEFAULT;

        CREATE TABLE hashed ({COLUMNS}) PARTITION BY HASH (id);
        CREATE TABLE hash_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 3, REMAINDER 0) {LAKE};
        CREATE TABLE hash_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 3, REMAINDER 1) {LAKE};
        CREATE TABLE hash_2 PARTITION OF hashed FOR VALUES WITH (MODULUS 3, REMAINDER 2) {LAKE};

        CREATE TABLE inherited ({COLUMNS}) {LAKE};
        CREATE TABLE heir (extra int) INHERITS (inherited) {LAKE};
        INSERT INTO inherited SELECT * FROM everything WHERE id % 2 = 0;
        INSERT INTO heir SELECT * FROM everything WHERE id % 2 = 1;

        CREATE VIEW united AS TABLE list_a UNION ALL TABLE list_b;

        INSERT INTO ranged TABLE everything;
        INSERT INTO listed TABLE everything;
        INSERT INTO hashed TABLE everything;
        CREATE TABLE cities (city text PRIMARY KEY, region text, founded date, tax numeric(4,2));
        INSERT INTO cities SELECT 'city ' || i, 'region ' || i % 2, date '1900-01-01' + i, i / 10.0
          FROM generate_series(2, 8) i;
        CREATE TABLE kinds USING carbonlake AS
          SELECT i::int2 AS small, 'kind ' || i % 2 AS kind FROM generate_series(1, 9) i;
        ANALYZE""")
    for name in PARENTS:
        module_db.execute(f"CREATE VIEW {name}_heap AS TABLE everything")
    return module_db


def providers(db, sql):
    return [node["Custom Plan Provider"] for node in db.lake_nodes(sql, analyze=False)]


@contextlib.contextmanager
def all_groups_are_many(db):
    db.execute("SET cpu_tuple_cost = 100")
    try:
        yield
    finally:
        db.execute("RESET cpu_tuple_cost")


GROUPINGS = [
    "SELECT count(*), count(qty), sum(qty), sum(id), sum(price), sum(ratio) FROM @",
    "SELECT city, avg(qty), avg(id), avg(price), avg(ratio), avg(small) FROM @ GROUP BY 1",
    "SELECT code, min(city), max(day), max(code), bool_or(flag), every(flag) FROM @ GROUP BY 1",
    "SELECT small, variance(qty), var_pop(id), stddev(price), stddev_pop(small) FROM @ GROUP BY 1",
    """SELECT flag, round(stddev(ratio)::numeric, 6), round(var_pop(ratio)::numeric, 6)
       FROM @ GROUP BY 1""",
    """SELECT qty, count(*) FILTER (WHERE flag), avg(price) FILTER (WHERE id < 3),
              var_samp(qty) FILTER (WHERE id < 9), stddev(ratio) FILTER (WHERE id = 1)
       FROM @ GROUP BY qty""",
    "SELECT count(DISTINCT city), sum(DISTINCT qty) FILTER (WHERE qty > 4), sum(qty) FROM @",
    "SELECT city, count(DISTINCT city), avg(DISTINCT small), count(*) FROM @ GROUP BY 1",
    "SELECT date_trunc('month', day::timestamp), qty % 2 + 1, sum(price * qty) FROM @ GROUP BY 1, qty % 2",
    "SELECT city, sum(qty) / count(*) FROM @ GROUP BY 1 HAVING avg(price) > 71.3 AND count(*) > 0",
    "SELECT id, day, small, sum(qty) FROM @ GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1 LIMIT 5 OFFSET 2",
    "SELECT city, small, grouping(city, small), avg(qty), count(*) FROM @ GROUP BY CUBE (1, 2)",
    "SELECT city, count(DISTINCT qty) FROM @ GROUP BY ROLLUP (1)",
    "SELECT DISTINCT city, flag FROM @",
    "SELECT 7, count(*) FROM @ WHERE qty = 4 GROUP BY 1, qty",
    "SELECT count(*), sum(qty), avg(price), stddev(qty), stddev(ratio) FROM @ WHERE qty < 0",
    "SELECT city, count(*) FROM @ WHERE qty < 0 GROUP BY ROLLUP (1)",
    "SELECT city, sum(sum(qty)) OVER (ORDER BY city) FROM @ WHERE now() IS NOT NULL GROUP BY 1",
    "SELECT n, (SELECT avg(price) FROM @ WHERE qty = n) FROM generate_series(0, 40) n",
    "SELECT n, (SELECT count(DISTINCT city) FROM @ WHERE qty = n) FROM generate_series(0, 40) n",
    "SELECT sum(10 / (qty - 4)) FROM @",
]


@pytest.mark.parametrize("name", PARENTS)
def test_every_lake_table_aggregates_its_own_rows(parents, name):
    for sql in GROUPINGS:
        expected = assert_same(parents, name, sql)
        assert failed(expected) == ("10 /" in sql)
        first, *others = providers(parents, sql.replace("@", name))
        assert (first, len(others)) == ("CarbonlakeAggregate", PARENTS[name] - 1), sql
        assert set(others) <= {"CarbonlakeAggregate", "CarbonlakePart"}, sql


@pytest.mark.parametrize("name", ["ranged", "united"])
def test_lake_tables_can_share_their_groups(parents, name):
    for sql in GROUPINGS + JOINS[3:5]:
        expected = answer(parents, sql.replace("@", "everything"))
        with all_groups_are_many(parents):
            assert answer(parents, sql.replace("@", name)) == expected, sql
            assert providers(parents, sql.replace("@", name)).count("CarbonlakePart") == (
                PARENTS[name] - 1
            ), sql


def test_many_groups_stay_in_the_core(parents):
    sql = "SELECT id / 2, sum(price) FROM @ GROUP BY 1 HAVING count(*) > 1 ORDER BY 2, 1 LIMIT 3"
    assert_same(parents, "hashed", sql, ordered=True)
    whole, *parts = parents.lake_nodes(sql.replace("@", "hashed"))
    assert whole["Actual Rows"] < 20
    assert [part["Files Read"] for part in parts] == [1, 1]
    few = "SELECT city, sum(price) FROM hashed GROUP BY 1"
    assert providers(parents, few) == ["CarbonlakeAggregate"] * 3


JOINS = [
    "SELECT region, count(*), avg(price) FROM @ JOIN cities USING (city) GROUP BY 1",
    "SELECT c.city, region, sum(price * tax) FROM @ t JOIN cities c ON c.city = t.city GROUP BY 1",
    """SELECT region, kind, max(founded), count(DISTINCT qty)
       FROM @ LEFT JOIN cities USING (city) JOIN kinds USING (small) GROUP BY 1, 2""",
    "SELECT count(*) FROM @ t WHERE EXISTS (SELECT FROM cities c WHERE c.city = t.city AND tax > .3)",
    "SELECT sum(qty) FROM @ t WHERE NOT EXISTS (SELECT FROM kinds k WHERE k.small = t.small)",
    "SELECT id, region FROM @ JOIN cities USING (city) WHERE tax > .5 AND qty = 1",
    "SELECT id FROM @ t JOIN cities c USING (city) WHERE founded < day - 45700 AND qty = 1",
]


@pytest.mark.parametrize("name", ["ranged", "hashed", "united"])
def test_every_lake_table_joins_its_own_rows(parents, name):
    for sql in JOINS:
        assert len(assert_same(parents, name, sql)) > 1
        plan = providers(parents, sql.replace("@", name))
        wanted = "CarbonlakeJoin" if sql.startswith("SELECT id") else "CarbonlakeAggregate"
        assert plan.count(wanted) == PARENTS[name], sql
    for sql in [
        "SELECT region, count(id) FROM @ RIGHT JOIN cities USING (city) GROUP BY 1",
        "SELECT count(*), count(id), count(region) FROM @ FULL JOIN cities USING (city)",
        "SELECT city FROM cities WHERE city IN (SELECT city FROM @)",
        """WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL
             SELECT n + 1 FROM r JOIN @ t ON t.id = r.n WHERE n < 5) TABLE r""",
        "SELECT count(*) FROM @ a JOIN @ b USING (id) WHERE a.qty = 1",
        "SELECT count(*) FROM @ JOIN (SELECT city FROM cities LIMIT 99) c USING (city)",
        "SELECT count(t), count(*) FROM @ t JOIN cities USING (city) WHERE md5(region || id) < '8'",
    ]:
        assert_same(parents, name, sql)


def test_each_partition_can_fall_back(parents):
    with parents.transaction(force_rollback=True):
        parents.execute("UPDATE cities SET founded = 'infinity', tax = 'NaN' WHERE city = 'city 2'")
        for sql in JOINS[1:3] + JOINS[-1:]:
            assert_same(parents, "ranged", sql)
            nodes = parents.lake_nodes(sql.replace("@", "ranged"))
            assert sum("Fell Back" in node for node in nodes) == PARENTS["ranged"]


def test_values_that_only_a_heap_holds(parents):
    with parents.transaction(force_rollback=True):
        for table in ("ranged", "everything"):
            parents.execute(f"INSERT INTO {table} (day, price) VALUES ('infinity', 'NaN')")
        assert_same(parents, "ranged", "SELECT max(day), avg(price), stddev(price) FROM @")


def test_a_group_within_one_partition_is_finished_there(parents):
    for name, sql, count in [
        ("hashed", "SELECT id, sum(qty) FROM @ GROUP BY id", 3),
        ("ranged", "SELECT id, sum(qty) FROM @ WHERE day < '2025-01-09' GROUP BY id", 1),
    ]:
        sql += " HAVING sum(qty) > 2 ORDER BY 2 DESC, 1 LIMIT 3"
        assert_same(parents, name, sql, ordered=True)
        nodes = parents.lake_nodes(sql.replace("@", name))
        assert [node["Pushed Top-N"][:4] for node in nodes] == ["3 by"] * count
        assert all("Pushed Having" in node for node in nodes)


def test_top_rows(parents):
    sql = "SELECT id, price FROM @ WHERE qty > 1 ORDER BY id DESC LIMIT 4"
    for name, count in PARENTS.items():
        assert_same(parents, name, sql, ordered=True)
        nodes = parents.lake_nodes(sql.replace("@", name))
        assert [node["Pushed Top-N"] for node in nodes] == ["4 by id DESC"] * count
        assert all(
            node["Blocklets Skipped"] > 0 for node in nodes if node["Relation Name"] != "mar"
        )


def test_partitions_are_pruned_at_execution(parents):
    sql = "SELECT count(*), avg(qty) FROM @ JOIN cities USING (city) WHERE day = "
    with parents.transaction():
        parents.execute("SET LOCAL plan_cache_mode = force_generic_plan")
        parents.execute(f"PREPARE one_day (date) AS {sql.replace('@', 'ranged')} $1")
        for day, read in [("'2025-02-03'", ["feb"]), ("'2025-04-29'", []), ("NULL", [])]:
            expected = answer(parents, sql.replace("@", "everything") + day)
            assert answer(parents, f"EXECUTE one_day({day})") == expected
            nodes = parents.lake_nodes(f"EXECUTE one_day({day})")
            assert [node["Relation Name"] for node in nodes] == read
        parents.execute("DEALLOCATE one_day")


def test_union_all_with_values_of_its_own(parents):
    source = """(SELECT 'a' AS part, city, qty + 1 AS n FROM {0}
       UNION ALL SELECT 'b', 'city 2', qty FROM {1}
       UNION ALL SELECT md5(city), city, qty FROM {0}
       UNION ALL SELECT 'c', city, max(qty) FROM {1} GROUP BY city) u"""
    lake = source.format("list_a", "list_b")
    heap = source.format(
        *(f"(SELECT * FROM everything WHERE small {op} 2) e" for op in ("<", ">="))
    )
    for sql, count in [
        ("SELECT part, count(*), avg(n) FROM @ GROUP BY 1", 3),
        ("SELECT part, city, min(n) FROM @ GROUP BY ROLLUP (1, 2)", None),
        ("SELECT region, part, sum(n) FROM @ JOIN cities USING (city) GROUP BY 1, 2", None),
    ]:
        assert answer(parents, sql.replace("@", lake)) == answer(parents, sql.replace("@", heap))
        if count:
            assert providers(parents, sql.replace("@", lake)).count("CarbonlakeAggregate") == count


def test_explain_says_what_stays_in_postgresql(parents):
    for sql, words in [
        ("SELECT string_agg(city, '') FROM hashed", "aggregate string_agg"),
        ("SELECT count(*) FROM hashed GROUP BY md5(city)", "function md5"),
        ("SELECT count(*) FROM hashed WHERE md5(city) < '8'", "a condition has to run first"),
        ("SELECT max(md5(region)) FROM hashed JOIN cities USING (city)", "function md5"),
        ("SELECT id, tax FROM hashed FULL JOIN cities USING (city)", "all partitions at once"),
    ]:
        assert "".join(parents.column(f"EXPLAIN VERBOSE {sql}")).count(words) == 3


def test_other_settings_and_a_new_session(parents):
    for setting in [
        "enable_hashagg = off",
        "enable_partitionwise_aggregate = on; SET enable_partitionwise_join = on",
        "parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0",
    ]:
        with parents.another() as session:
            session.execute(f"SET {setting}")
            for sql in (GROUPINGS[1], GROUPINGS[7], GROUPINGS[11], JOINS[0]):
                expected = answer(parents, sql.replace("@", "everything"))
                assert answer(session, sql.replace("@", "ranged")) == expected


def test_partitions_use_their_preaggregates(parents):
    sql = "SELECT city, avg(qty) FROM @ GROUP BY 1"
    parents.execute("SELECT carbonlake.preaggregate('feb', 'p', '{city}', '{sum(qty)}')")
    assert_same(parents, "ranged", sql)
    nodes = parents.lake_nodes(sql.replace("@", "ranged"))
    assert [node["Files From Pre-aggregate"] for node in nodes] == [0, 1, 0]
    with all_groups_are_many(parents):
        assert_same(parents, "ranged", sql)
        nodes = parents.lake_nodes(sql.replace("@", "ranged"))
    assert [node.get("Files From Pre-aggregate", 0) for node in nodes] == [0, 1, 0]
    parents.execute("SELECT carbonlake.drop_preaggregate('feb', 'p')")


def test_rows_move_between_heap_and_lake(parents):
    with parents.transaction(force_rollback=True):
        for change in [
            "UPDATE @ SET day = day - 100 WHERE day > '2025-04-27'",
            "UPDATE @ SET day = '2026-01-01' WHERE day = '2025-01-05'",
            "UPDATE @ t SET day = day + 40 FROM cities c WHERE c.city = t.city AND day = '2025-02-09'",
            "DELETE FROM @ t USING kinds k WHERE k.small = t.small AND qty = 1",
        ]:
            counts = [
                parents.execute(change.replace("@", t)).rowcount for t in ("ranged", "everything")
            ]
            assert counts[0] == counts[1] > 0
            assert_same(parents, "ranged", "SELECT day, count(*), sum(id) FROM @ GROUP BY 1")
        assert parents.value("SELECT count(*) FROM hot WHERE day = '2026-01-01'") > 0
        with pytest.raises(errors.CheckViolation):
            parents.execute("UPDATE jan SET day = '2026-01-01'")
