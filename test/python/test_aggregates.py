"""Aggregates run in the core, and give a heap table's answers."""

import random

import psycopg
import pytest

from twins import answer, assert_same, create_twins, failed, is_pushed, settings

# Floats are multiples of an eighth, so that their sums are exact in any order.
ROWS = """
SELECT i AS id,
  CASE WHEN i % 11 > 0 THEN (i * 7 % 13 - 6)::smallint END AS small,
  CASE WHEN i % 17 > 0 THEN hashint4(i) % 3000 END AS medium,
  CASE WHEN i % 101 = 0 THEN 9223372036854775807 - i WHEN i > 900 THEN -i::bigint * i END AS big,
  (CASE WHEN i % 7 > 0 THEN hashint4(i + 1) % 300 / 100.0 END)::numeric(8, 2) AS price,
  (hashint4(i + 2)::numeric * 123456789012.789)::numeric(24, 3) AS wide,
  (CASE WHEN i % 3 > 0 THEN (1 - i / 5000 * 2) * (1e36 - i - 0.25) END)::numeric(38, 2) AS widest,
  (CASE i % 997 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN NULL
    ELSE (i % 400 - 200) / 8.0 END)::float8 AS ratio,
  (CASE WHEN i < 5000 THEN (i % 31) / 4.0 END)::real AS single,
  CASE WHEN i % 13 > 0 THEN (ARRAY['', 'a', 'B', 'abc', 'é', 'z'])[1 + i / 3 % 6] END AS tag,
  (CASE WHEN i % 19 > 0 THEN md5((i % 6000)::text) END)::varchar(40) AS code,
  CASE WHEN i % 23 > 0 THEN date '1969-06-01' + i / 200 END AS day,
  CASE WHEN i % 5 > 0 THEN i % 3 = 0 END AS flag
FROM generate_series(1, 7000) i
"""

KEYS = ["small", "tag", "day", "flag", "single", "price", "id % 3", "medium", "code", "widest"]
EXACT = ["id", "small", "medium", "big", "price", "wide", "widest", "price * small"]
FLOATS = ["ratio", "single"]
CONDITIONS = ["flag", "small > 0", "tag = 'a'", "id < 0", "id > 6990", "price IS NULL"]
SPREADS = ["variance", "var_pop", "var_samp", "stddev", "stddev_pop", "stddev_samp"]


class Generator(random.Random):
    def aggregate(self):
        function, inputs = self.choice(
            [
                ("count", ["*", *KEYS, *FLOATS]),
                (self.choice(["sum", "avg"]), EXACT + FLOATS),
                (self.choice(["min", "max"]), [*EXACT, *FLOATS, "tag", "code", "day"]),
                (self.choice(["bool_and", "bool_or", "every"]), ["flag", "small > -6"]),
                (self.choice(SPREADS), EXACT),
            ]
        )
        argument = self.choice(inputs)
        if self.random() < 0.02:
            function, argument = "sum", "big + id * 2"
        distinct = "DISTINCT " if argument != "*" and self.random() < 0.25 else ""
        call = f"{function}({distinct}{argument})"
        return call + self.maybe(0.25, f" FILTER (WHERE {self.choice(CONDITIONS)})")

    def maybe(self, chance, text):
        return text if self.random() < chance else ""

    def having(self):
        left = self.choice(["count(*)", "sum(small)", "avg(price)", "sum(widest)", "avg(ratio)"])
        return f"{left} {self.choice(['<', '<=', '=', '>=', '>', '<>'])} {self.choice('0125')}"

    def query(self):
        keys = self.sample(KEYS, self.choice([0, 1, 1, 2, 2, 3]))
        results = keys + [self.aggregate() for _ in range(self.randint(1, 3))]
        listed = ", ".join(keys)
        grouping = listed or "()"
        if keys and self.random() < 0.35:
            sets = f"GROUPING SETS (({listed}), ({keys[-1]}), (), ())"
            grouping = self.choice([f"ROLLUP ({listed})", f"CUBE ({listed})", sets])
            results.append(f"GROUPING({listed})")
        sql = f"SELECT {', '.join(results)} FROM @"
        sql += self.maybe(0.3, f" WHERE {self.choice(CONDITIONS)}")
        sql += f" GROUP BY {grouping}" + self.maybe(0.3, f" HAVING {self.having()}")
        order = self.sample(range(1, len(results) + 1), len(results))
        directions = ["", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
        order_by = ", ".join(f"{column}{self.choice(directions)}" for column in order)
        return sql + self.maybe(0.4, f" ORDER BY {order_by} LIMIT {self.randint(1, 9)}")


@pytest.fixture(scope="module")
def twins(module_db):
    create_twins(module_db, "t", ROWS, "blocklet_rows = 1500")
    return module_db


def check(db, template, name="t", ordered=False):
    """The query is pushed, and answers as on the heap. Returns the lake's node."""
    sql = template.replace("@", name)
    assert is_pushed(db, sql), sql
    same = answer(db, sql, ordered) == answer(db, template.replace("@", f"{name}_heap"), ordered)
    assert same, sql
    return db.lake_node(sql, analyze=False)


def rows_returned(db, template, name="t"):
    return db.lake_node(template.replace("@", name))["Actual Rows"]


@pytest.mark.parametrize("seed", range(3))
def test_random_aggregates(twins, seed):
    generator = Generator(seed)
    with settings(twins, max_threads=(1, 2, 5)[seed], memory_limit=("1GB", "4MB", "1GB")[seed]):
        for _ in range(60):
            check(twins, generator.query())


def test_overflow_is_an_error(twins):
    for aggregate in [
        "sum(big + id * 2)",
        "variance(id * 1e300::float8)",
        "sum(id * 1e304::float8)",
    ]:
        check(twins, f"SELECT {aggregate} FROM @")
        assert failed(answer(twins, f"SELECT {aggregate} FROM t"))


def test_sums_of_numerics_that_are_too_wide_or_vary_in_scale(twins):
    for number in ["wide * widest", "CASE WHEN flag THEN price ELSE 0 END", "price / 7"]:
        calls = f"sum({number}), avg({number}) FILTER (WHERE id > 6990)"
        check(twins, f"SELECT tag, {calls} FROM @ GROUP BY ROLLUP (tag) ORDER BY 2, 1 LIMIT 5")


def test_padded_text(twins):
    create_twins(twins, "padded", "SELECT id, tag::char(5) FROM t_heap")
    check(twins, "SELECT tag, max(tag), count(DISTINCT tag) FROM @ GROUP BY 1", "padded")


def test_float_variance_is_stable(twins):
    calls = ", ".join(
        f"{f}({x})" for f in SPREADS for x in ["ratio", "single", "single + 1e9::float8"]
    )
    for key in ["small", "id / 6999"]:
        sql = f"SELECT {calls} FROM @ GROUP BY ROLLUP ({key}) ORDER BY GROUPING({key}), {key}"
        assert is_pushed(twins, sql.replace("@", "t"))
        got, expected = (twins.rows(sql.replace("@", table)) for table in ("t", "t_heap"))
        assert got == [pytest.approx(row, rel=1e-5, nan_ok=True) for row in expected]


def test_select_distinct(twins):
    check(twins, "SELECT DISTINCT tag, small + 1, 7 FROM @ WHERE id > 5")
    check(twins, "SELECT DISTINCT 7 FROM @ WHERE id < 0")
    top = "SELECT DISTINCT medium, flag FROM @ ORDER BY 1 DESC, 2 LIMIT 4"
    check(twins, top, ordered=True)
    assert rows_returned(twins, top) == 4
    assert_same(twins, "t", "SELECT DISTINCT ON (tag) tag, id FROM @ ORDER BY tag, id")
    assert_same(twins, "t", "SELECT DISTINCT generate_series(1, small) FROM @")
    assert_same(twins, "t", "SELECT DISTINCT count(*) FROM @ GROUP BY small ORDER BY 1 LIMIT 2")


def test_grouping_sets(twins):
    node = check(twins, "SELECT tag, flag, GROUPING(flag), count(*) FROM @ GROUP BY ROLLUP (1, 2)")
    assert sorted(node["Pushed Grouping Sets"]) == ["()", "(tag)", "(tag, flag)"]
    for sql in [
        "SELECT tag, sum(id), count(DISTINCT small) FROM @ WHERE id < 0 GROUP BY ROLLUP (tag)",
        "SELECT count(*) FROM @ GROUP BY GROUPING SETS ((), ())",
        "SELECT tag, flag FROM @ GROUP BY DISTINCT ROLLUP (tag), ROLLUP (tag, flag)",
        "SELECT small, small + 1, (small + 1) * 2 FROM @ GROUP BY GROUPING SETS (small, small + 1)",
        "SELECT tag, count(*) FROM @ GROUP BY CUBE (tag) HAVING tag IS NULL AND GROUPING(tag) = 0",
        "SELECT k, c, sum(k) FROM (SELECT id % 4 k, 5 c FROM @) s GROUP BY CUBE (k, c)",
    ]:
        check(twins, sql)
    assert_same(twins, "t", "SELECT tag a, tag b, count(*) FROM @ GROUP BY GROUPING SETS (1, 2)")


@pytest.mark.parametrize("key", ["'foo'::text", "current_schema::text", "coalesce(tag, 'foo')"])
def test_a_key_is_null_in_other_sets_though_its_expression_is_not(twins, key):
    source = f"(SELECT tag, {key} AS x FROM @) s"
    for sql in [
        f"SELECT tag, x FROM {source} GROUP BY GROUPING SETS (tag, x) HAVING x > 'a'",
        f"SELECT tag, x FROM {source} GROUP BY GROUPING SETS (tag, x) ORDER BY x, tag LIMIT 1",
        f"SELECT tag, x FROM {source} GROUP BY CUBE (tag, x) HAVING x IS DISTINCT FROM {key}",
    ]:
        assert len(assert_same(twins, "t", sql)) > 1


def test_having_drops_groups_in_the_core(twins):
    for having in [
        "count(*) > 3",
        "sum(price) - min(price) > 5 AND count(*) > 1",
        "count(DISTINCT tag) = 3 OR medium = 7",
        "avg(price) >= 2.9",
        "-2.9 > avg(price)",
        "avg(single) = 7.5",
        "sum(widest) > 2.5e36",
    ]:
        sql = f"SELECT medium FROM @ GROUP BY 1 HAVING {having}"
        assert "Pushed Having" in check(twins, sql)
        node = twins.lake_node(sql.replace("@", "t"))
        assert node["Actual Rows"] > 0
        assert node.get("Rows Removed by Filter", 0) < 20

    # The first clause stays in PostgreSQL, and guards the second.
    guarded = "HAVING variance(id) > 0 AND 10 / (count(*) - 1) > 4"
    assert "Pushed Having" not in check(twins, f"SELECT medium FROM @ GROUP BY 1 {guarded}")
    inner = "SELECT count(*) FROM (SELECT FROM @ GROUP BY medium HAVING count(*) > n) s"
    assert_same(twins, "t", f"SELECT n, ({inner}) FROM generate_series(1, 4) n")


def test_top_groups(twins):
    for rest in [
        "HAVING count(*) > 1 ORDER BY sum(id) DESC, 1",
        "ORDER BY max(id) - min(id) DESC, 1",
        "ORDER BY avg(id) DESC, 1",
        "ORDER BY sum(wide * small) DESC NULLS LAST, 1",
    ]:
        sql = f"SELECT medium, count(*) FROM @ GROUP BY 1 {rest} LIMIT 4 OFFSET 1"
        check(twins, sql, ordered=True)
        assert rows_returned(twins, sql) < 10

    # Doubles cannot tell these averages apart.
    check(twins, "SELECT medium FROM @ GROUP BY 1 ORDER BY avg(widest), 1 LIMIT 3", ordered=True)


def test_limit_may_be_a_parameter(twins):
    db = twins.another()
    db.execute("SET plan_cache_mode = force_generic_plan")
    for table in ("t", "t_heap"):
        db.execute(
            f"PREPARE {table} (int, int) AS SELECT medium, sum(id) FROM {table}"
            " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $1 OFFSET $2"
        )
    for counts in ["3, 0", "2, 5", "4, NULL", "NULL, 2", "0, 0", "-1, 0"]:
        got, expected = (answer(db, f"EXECUTE {t}({counts})", True) for t in ("t", "t_heap"))
        assert got == expected
    assert db.lake_node("EXECUTE t(2, 5)")["Actual Rows"] == 7
    top = "SELECT sum(id) FROM @ GROUP BY medium ORDER BY 1 DESC LIMIT n"
    assert_same(db, "t", f"SELECT n, ARRAY({top}) FROM generate_series(0, 3) n")


def test_collations(twins):
    twins.execute(
        "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
    )
    check(twins, 'SELECT min(tag COLLATE "C"), count(DISTINCT tag COLLATE "en-x-icu") FROM @')
    for sql in [
        'SELECT max(tag COLLATE "en-x-icu") FROM @',
        "SELECT count(DISTINCT tag COLLATE loose) FROM @",
        'SELECT tag FROM @ GROUP BY 1 ORDER BY tag COLLATE "en-x-icu" LIMIT 3',
    ]:
        assert_same(twins, "t", sql)


def test_explain_says_why_a_grouping_stays_in_postgresql(twins):
    for sql, reason in [
        ("SELECT array_agg(id) FROM t", "aggregate array_agg(anynonarray) is not supported"),
        ("SELECT sum(id ORDER BY small) FROM t", "with ORDER BY is not supported"),
        ('SELECT min(tag COLLATE "en-x-icu") FROM t', "a collation of the C library"),
    ]:
        assert reason in "".join(twins.column(f"EXPLAIN VERBOSE {sql}"))


def test_codes_agree_across_files_and_queries(twins):
    rows = "SELECT i, nullif('w' || (i * {} % 701 + {}), 'w600') AS word FROM generate_series(1, 9000) i"
    create_twins(twins, "words", rows.format(3, 0), "blocklet_rows = 4096")
    for step in range(3):
        for _ in range(2):
            check(twins, f"SELECT word, sum(i) FROM @ WHERE i > {step * 2000} GROUP BY 1", "words")
            check(twins, "SELECT i % 2, count(DISTINCT word) FROM @ GROUP BY 1", "words")
        for table in ("words", "words_heap"):
            twins.execute(f"INSERT INTO {table} {rows.format(step + 5, step * 200)}")


def test_columns_that_a_joined_primary_key_determines(twins):
    twins.execute("CREATE TABLE names (small smallint PRIMARY KEY, name text)")
    twins.execute("INSERT INTO names SELECT i, 'n' || i / 2 FROM generate_series(-3, 3) i")
    twins.execute("ANALYZE names")
    sql = "SELECT name, sum(id) FROM @ t JOIN names n ON n.small = t.small GROUP BY n.small"
    assert_same(twins, "t", sql)
    nodes = twins.lake_nodes(sql.replace("@", "t"))
    assert len(nodes[0]["Pushed Group Key"]) == 2


def from_statistics(db, aggregates, name="t"):
    check(db, f"SELECT {aggregates} FROM @", name)
    node = db.lake_node(f"SELECT {aggregates} FROM {name}")
    assert node["Files From Statistics"] == 0 or node["Pages Read"] == 0
    return node["Files From Statistics"]


def test_answers_from_statistics(twins):
    db = twins
    assert from_statistics(db, "count(*), count(tag), min(id), max(big), min(price), max(day)") == 1
    for aggregates in ["max(widest)", "bool_and(flag)", "max(tag)", "max(single)"]:
        assert from_statistics(db, aggregates) == 1, aggregates
    for aggregates in ["max(ratio)", "min(single)", "count(DISTINCT id)", "max(id + 1)"]:
        assert from_statistics(db, aggregates) == 0  # The floats end in NaN, and start at zero.

    rows = "SELECT i AS id, nullif(i, 5) AS gap, repeat('x', 5000) || i AS long"
    create_twins(db, "s", f"{rows} FROM generate_series(1, 9) i")
    assert from_statistics(db, "max(long)", "s") == 0
    with db.transaction():
        for table in ("s", "s_heap"):
            db.execute(f"INSERT INTO {table} VALUES (-1), (100)")
        assert from_statistics(db, "count(*), min(id), max(id), count(gap)", "s") == 1
        for table in ("s", "s_heap"):
            db.execute(f"DELETE FROM {table} WHERE id IN (-1, 100, 5, 9)")
        assert from_statistics(db, "max(id)", "s") == 0
    assert from_statistics(db, "count(*), count(id)", "s") == 1
    assert from_statistics(db, "max(id)", "s") == from_statistics(db, "count(gap)", "s") == 0


@pytest.fixture(scope="module")
def many(module_db):
    rows = "SELECT i AS id, i % 3 AS g, i * 7919 % 50021 AS k, md5((i % 70000)::text) AS word"
    create_twins(
        module_db, "many", f"{rows} FROM generate_series(1, 100000) i", "blocklet_rows = 9000"
    )
    return module_db


def digest(sql):
    return f"SELECT count(*), sum(hashtext(s::text)) FROM ({sql}) s"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT word, count(*), sum(id), max(word), var_pop(k) FROM @ GROUP BY 1",
        "SELECT k, g, word, min(id) FROM @ GROUP BY 1, 2, 3 HAVING count(*) = 1",
        "SELECT count(DISTINCT word), sum(DISTINCT k), count(*) FROM @",
        "SELECT g, k, count(DISTINCT word), sum(id) FROM @ GROUP BY CUBE (g, k)",
        "SELECT id, max(word) FROM @ GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    ],
)
def test_many_groups_merge_and_spill(many, sql):
    expected = many.rows(digest(sql.replace("@", "many_heap")))
    sql = digest(sql.replace("@", "many"))
    for threads, limit in [(3, "1GB"), (8, "1GB"), (2, "4MB")]:
        with settings(many, max_threads=threads, memory_limit=limit):
            assert many.rows(sql) == expected


def temporary_files(db):
    return db.value("SELECT count(*) FROM pg_ls_tmpdir()")


def test_spilling_reads_once_and_cleans_up(many):
    db = many.another()
    sql = "SELECT word, count(*) FROM many GROUP BY 1"
    assert db.lake_node(sql).get("Spilled Bytes", 0) == 0
    db.execute("SET carbonlake.memory_limit = '4MB'")
    node = db.lake_node(sql)
    assert node["Files Read"] == 1
    assert node["Spilled Bytes"] > 1 << 20

    with db.transaction():
        db.execute(f"DECLARE c CURSOR FOR {sql}; FETCH 1 FROM c")
        assert temporary_files(db) > 0
    assert temporary_files(db) == 0

    db.execute("SET temp_file_limit = '500kB'")
    for _ in range(2):
        with pytest.raises(psycopg.errors.ConfigurationLimitExceeded, match="temp_file_limit"):
            db.execute(sql)
        assert temporary_files(db) == 0
    db.execute("SET temp_file_limit = '20MB'")
    for _ in range(5):
        assert db.value(f"SELECT count(*) FROM ({sql}) s") == 70000


def test_a_crash_leaves_no_temporary_file(new_cluster, new_database):
    cluster = new_cluster()
    db = new_database(cluster)
    db.execute(
        "CREATE TABLE t USING carbonlake AS SELECT md5(i::text) FROM generate_series(1, 80000) i"
    )
    db.execute("SET carbonlake.memory_limit = '4MB'")
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT md5, count(*) FROM t GROUP BY 1; FETCH 1 FROM c")
    assert temporary_files(db) > 0
    cluster.kill()
    cluster.start()
    assert temporary_files(db.another()) == 0
