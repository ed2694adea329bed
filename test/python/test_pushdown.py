"""What runs in the core keeps PostgreSQL's results and errors."""

import concurrent.futures
import time

import psycopg
import pytest

from twins import assert_same, create_twins, failed, is_pushed

EDGES = """
SELECT id, i2::int2, i4::int4, i8::int8, f8, f4, word, padded::char(3), n38::numeric(38), moment,
  zoned, bytes, day
FROM (VALUES
  (1, 32767::int2, 2147483647, 9223372036854775807, 1e308::float8, 3e38::real, 'a ', 'a '::char(3),
   99999999999999999999999999999999999999::numeric(38), '0044-03-15 10:00 BC'::timestamp,
   '2024-03-31 00:30+00'::timestamptz, '\\x00ff'::bytea, '5000000-01-01'::date),
  (2, -32768, -2147483648, -9223372036854775808, 1e308, 3e38, 'a', 'a',
   99999999999999999999999999999999999999::numeric(38), '1969-12-31 23:59:59.999999',
   '2024-03-30 23:30+00', '\\x', '4713-01-01 BC'),
  (3, 0, 0, 9223372036854775807, '-0', 0, 'B', 'B', -1::numeric(38), '2000-02-29', NULL, '\\x80',
   '1970-01-01'),
  (4, NULL, NULL, NULL, 1e-300, 'NaN', NULL, NULL, NULL::numeric(38), NULL, NULL, NULL, NULL),
  (5, 1, -1, 5, 0, '-Infinity', 'é', 'é', 0::numeric(38), '2024-12-30', '2024-10-27 00:30+00', 'a',
   '2024-12-30')
) v(id, i2, i4, i8, f8, f4, word, padded, n38, moment, zoned, bytes, day)
"""


@pytest.fixture(scope="module")
def edges(module_db):
    create_twins(module_db, "edges", EDGES)
    module_db.execute("SET TimeZone = 'Europe/Berlin'")
    return module_db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(i2), sum(i4), sum(i8), avg(i8), sum(n38), avg(n38), sum(-i8::numeric) FROM @",
        "SELECT sum(i4), avg(i4), min(word), count(i4), count(DISTINCT i4), count(*) FROM @ WHERE id > 9",
        "SELECT id, count(*) FROM @ WHERE id > 9 GROUP BY id",
        "SELECT min(f4), max(f4), bool_and(bytes > 'a') FROM @",
        "SELECT sum(f8), avg(f8) FROM @ WHERE id = 3",
        "SELECT id, f8, count(*) FROM @ GROUP BY id, f8",
        "SELECT count(DISTINCT f8), count(padded) FROM @",
        "SELECT id FROM @ WHERE f8 = 0 OR f4 > 'Infinity'",
        "SELECT id FROM @ WHERE i2 < 100000 AND i4 > -5000000000 AND i8 < 1e19",
        "SELECT id FROM @ WHERE i4 NOT IN (0, NULL) OR i4 = ANY ('{}') OR i4 <> ALL ('{0, -1}')",
        "SELECT id FROM @ WHERE word = 'a'",
        "SELECT id FROM @ WHERE padded = 'a'",
        "SELECT padded::text, count(*) FROM @ GROUP BY padded",
        "SELECT id FROM @ WHERE word::bpchar = 'a'::bpchar",
        "SELECT id FROM @ WHERE moment < timestamptz '2000-02-28 23:30+00'",
        "SELECT id FROM @ WHERE zoned >= date '2024-03-31' AND zoned < timestamp '2024-10-27 02:31'",
        "SELECT id FROM @ WHERE day > timestamp '1969-12-31 23:00' AND day < timestamp 'infinity'",
        "SELECT date_trunc('week', moment), extract(year FROM day), date_part('year', moment), count(*) FROM @ GROUP BY 1, 2, 3",
        "SELECT id FROM @ WHERE i4 <> 0 AND 10 / i4 = -10",
        "SELECT id FROM @ WHERE i4 = 0 OR 10 / i4 = -10",
        "SELECT sum(CASE i4 WHEN 0 THEN 0 ELSE 10 / i4 END), sum(10 / i4) FILTER (WHERE i4 <> 0) FROM @",
        "SELECT sum(i4 + 1), max(i8 % -1) FROM @ WHERE id > 1",
        "SELECT word, count(*) FROM @ GROUP BY word HAVING sum(id) > 2 AND length(max(word)) = 1",
        "SELECT count(*) + 1 FROM @ HAVING count(*) > 9",
        "SELECT id FROM @ WHERE word LIKE 'é\\'",
    ],
)
def test_edge_values(edges, sql):
    assert not failed(assert_same(edges, "edges", sql))
    assert is_pushed(edges, sql.replace("@", "edges"))


@pytest.mark.parametrize(
    "expression",
    [
        *("i2 + 1::int2", "i4 * 2", "i8 - 1", "-i4", "i4 / -1", "i8 / -1", "i8::int4"),
        *("id / i4", "id % i4", "1 / f8", "f8 * 10", "f8 * f8", "f4 + f4", "day::timestamp"),
        "(word LIKE 'a\\')",
    ],
)
def test_errors(edges, expression):
    sql = f"SELECT count({expression}) FROM @"
    assert failed(assert_same(edges, "edges", sql))
    assert is_pushed(edges, sql.replace("@", "edges"))


@pytest.mark.parametrize("column", ["f8", "f4"])
def test_float_sums_overflow(edges, column):
    assert assert_same(edges, "edges", f"SELECT sum({column}) FROM @ WHERE id < 3")[0] == "22003"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM @ WHERE word < 'b' COLLATE \"en-x-icu\"",
        'SELECT max(word COLLATE "en-x-icu") FROM @ WHERE id < 4',
        "SELECT min(CASE WHEN id = 9 THEN 1.50 ELSE 0 END) FROM @",
        "SELECT coalesce(padded, 'abcdef'), count(*) FROM @ GROUP BY 1",
        "SELECT id FROM @ WHERE zoned AT TIME ZONE 'CET' > '2024-03-31 01:00'",
        "SELECT id FROM @ WHERE to_char(moment, 'SSSS') = '0'",
        "SELECT sum(n38 * n38) FROM @",
        "SELECT id FROM @ WHERE id # 3 <> 0 AND 10 / i4 + 0 + 0 = -10",
    ],
)
def test_inexact_work_stays_in_postgresql(edges, sql):
    assert not failed(assert_same(edges, "edges", sql))
    assert not is_pushed(edges, sql.replace("@", "edges"))


@pytest.mark.parametrize(
    ("options", "pushed"),
    [("LOCALE 'C.UTF-8'", True), ("LOCALE 'C.UTF-8' LOCALE_PROVIDER icu ICU_LOCALE 'en'", False)],
)
def test_text_order_follows_the_database(new_database, options, pushed):
    db = new_database(options=options)
    create_twins(db, "t", "SELECT unnest(ARRAY['a', 'B', 'é', 'z', '\uffff', '😀']) AS word")
    sql = "SELECT min(word), max(word), count(*) FROM @ WHERE word > 'B'"
    assert_same(db, "t", sql)
    assert is_pushed(db, sql.replace("@", "t")) == pushed


@pytest.mark.parametrize("form", ["coalesce({}, false)", "({}) IS NOT FALSE"])
def test_nesting_that_doubles_the_work_stays_in_postgresql(edges, form):
    condition = "i4 > id"
    for _ in range(40):
        condition = form.format(condition)
    assert not failed(assert_same(edges, "edges", f"SELECT count(*) FROM @ WHERE {condition}"))


def test_nondeterministic_collation(db):
    db.execute(
        "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    create_twins(db, "t", "SELECT unnest(ARRAY['a', 'A', 'b']) COLLATE nocase AS word")
    sql = "SELECT count(*), count(DISTINCT word) FROM @ WHERE word IN ('a', 'c')"
    assert assert_same(db, "t", sql)[1] == (b"2", b"1")
    assert len(assert_same(db, "t", "SELECT count(*) FROM @ GROUP BY word")) == 3


def test_user_operators_are_not_taken_for_ours(db):
    create_twins(db, "t", "SELECT generate_series(1, 9) AS a")
    db.execute(
        "CREATE FUNCTION differs(int, int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1 <> $2; END'"
    )
    db.execute("CREATE OPERATOR public.= (leftarg = int, rightarg = int, function = differs)")
    db.execute("CREATE AGGREGATE public.sum(int) (sfunc = int4mul, stype = int)")
    sql = "SELECT public.sum(a) FROM @ WHERE a OPERATOR(public.=) 9"
    assert assert_same(db, "t", sql)[1] == (b"40320",)


def test_a_dictionary_entry_that_no_row_uses_raises_nothing(db):
    create_twins(db, "t", "SELECT i % 4 AS a, i % 4 AS b FROM generate_series(1, 9000) i")
    assert not failed(
        assert_same(db, "t", "SELECT 12 / a, sum(12 / a) FROM @ WHERE b > 0 GROUP BY 1")
    )


@pytest.fixture(scope="module")
def numbers(module_db):
    rows = "SELECT i AS id, i % 7 AS g, (i % 100)::text AS word FROM generate_series(1, 20000) i"
    create_twins(module_db, "numbers", rows)
    return module_db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k, (SELECT sum(id) FROM @ WHERE g = k) FROM generate_series(0, 8) k",
        "SELECT k, (SELECT sum(id * k) FROM @) FROM generate_series(0, 3) k",
        "SELECT * FROM generate_series(1, 3) k, LATERAL (SELECT g + k, count(*) FROM @ GROUP BY 1) s",
        "SELECT * FROM generate_series(1, 3) k, LATERAL (SELECT k AS j, count(*) FROM @ GROUP BY 1) s",
        "SELECT * FROM generate_series(1, 3) k, LATERAL (SELECT id FROM @ WHERE id < k OFFSET 0) s",
        "SELECT * FROM generate_series(1, 3) k LEFT JOIN LATERAL (SELECT id, k + 1 FROM @ WHERE id < k) s ON true",
        "SELECT k, (SELECT sum(id + 6 / k) FROM @ WHERE id < k) FROM generate_series(0, 3) k",
        "SELECT sum(id + (SELECT generate_series(1, 2))) FROM @ WHERE id < 0",
        "SELECT count(*) FROM @ WHERE id > 0 OR g = (SELECT generate_series(1, 2))",
        "SELECT count(*) FROM @ WHERE id > (SELECT avg(id)::int FROM @)",
        "SELECT g > 3, count(*) FROM @ WHERE g > 3 OR id = 1 GROUP BY 1",
        "SELECT g, rank() OVER (ORDER BY sum(id)) FROM @ GROUP BY g ORDER BY g LIMIT 2",
        "SELECT g, count(*) FROM @ GROUP BY g ORDER BY 2 DESC FETCH FIRST 1 ROW WITH TIES",
        "SELECT g, sum(id) FROM @ GROUP BY g HAVING g IN (SELECT 1 UNION SELECT 5) ORDER BY 2 LIMIT 1",
        "SELECT g, count(*) FROM @ GROUP BY g ORDER BY 2 LIMIT 0",
        "SELECT t::text FROM @ t WHERE id = 5",
        "SELECT count(*), sum(id) FROM (TABLE @ UNION ALL TABLE @) u WHERE g = 1",
        "SELECT count(*) FROM @ WHERE current_user = 'nobody' AND id > 1",
    ],
)
def test_plan_shapes(numbers, sql):
    assert not failed(assert_same(numbers, "numbers", sql))


def test_generic_plans_take_each_parameter_and_see_new_rows(db):
    create_twins(
        db, "t", "SELECT i AS id, (i / 10.0)::numeric(9, 1) AS n FROM generate_series(1, 20000) i"
    )
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE q(int[], numeric) AS SELECT count(*) FROM t WHERE id = ANY ($1) AND n < $2")
    db.execute("PREPARE guarded(int) AS SELECT count(*) FROM t WHERE $1 = 0 OR id > 100 / $1")
    assert db.lake_node("EXECUTE q('{1, 2}', 9)")["Blocklets Skipped"] == 3
    cases = {"'{1,2,3}', 0.25": 2, "'{7}', 'NaN'": 1, "NULL, 1": 0, "'{1}', NULL": 0, "'{}', 1": 0}
    assert {given: db.value(f"EXECUTE q({given})") for given in cases} == cases
    assert db.value("EXECUTE guarded(0)") == 20000
    db.execute("PREPARE gated(int) AS SELECT count(*) FROM t WHERE $1 <> 0 AND id > 100 / $1")
    assert [db.value(f"EXECUTE gated({divisor})") for divisor in (0, 1)] == [0, 19900]
    db.execute("INSERT INTO t VALUES (7, 0)")
    assert db.value("EXECUTE q('{7}', 1)") == 2


def test_row_security_and_column_privileges(db):
    create_twins(
        db, "t", "SELECT i AS id, i % 2 AS open, i AS secret FROM generate_series(1, 10) i"
    )
    role = f"{db.database}_reader"
    db.execute(f"CREATE ROLE {role}; GRANT SELECT (id, open) ON t TO {role}")
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    for policy in ("open = 1", "open & 1 = 1"):
        db.execute(f"DROP POLICY IF EXISTS p ON t; CREATE POLICY p ON t USING ({policy})")
        db.execute(f"SET ROLE {role}")
        assert db.rows("SELECT count(*), sum(id) FROM t WHERE 1 / open = 1") == [(5, 25)]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute("SELECT sum(secret) FROM t")
        db.execute("RESET ROLE")


def test_rescans_compile_nothing(numbers):
    db = numbers.another()
    db.execute("SET jit_above_cost = 0")

    def compiled(rescans):
        inner = "SELECT count(*) FROM numbers WHERE id = k + 1"
        sql = f"SELECT sum(({inner})) FROM generate_series(1, {rescans}) k"
        (explained,) = db.value(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}")
        return explained["JIT"]["Functions"]

    if not db.value("SELECT pg_jit_available()"):
        pytest.skip("this PostgreSQL has no JIT")
    assert compiled(20) == compiled(2)


def test_scroll_cursor(numbers):
    with numbers.transaction():
        numbers.execute("DECLARE c SCROLL CURSOR FOR SELECT id FROM numbers WHERE id < 4")
        assert numbers.column("FETCH ALL FROM c") == [1, 2, 3]
        assert numbers.column("FETCH BACKWARD 2 FROM c") == [3, 2]


@pytest.fixture(scope="module")
def slow_query(module_db):
    """Spends minutes in one call of the core."""
    module_db.execute(
        "CREATE TABLE slow USING carbonlake AS SELECT i AS a, -i AS b FROM generate_series(1, 1000000) i"
    )
    terms = " OR ".join(f"a / (b - {i}) > 5" for i in range(3000))
    return f"FROM slow WHERE {terms}"


@pytest.mark.parametrize("output", ["count(*)", "a"])
def test_timeout_and_cancel_stop_the_core(module_db, slow_query, output):
    db = module_db.another()
    db.execute("SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        db.execute(f"SELECT {output} {slow_query}")
    db.execute("RESET statement_timeout")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(db.execute, f"SELECT {output} {slow_query}")
        while not running.done():
            time.sleep(0.3)
            db.cancel_safe()
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            running.result()
    assert db.value("SELECT count(*) FROM slow") == 1000000
