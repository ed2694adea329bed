"""Functions in the core give PostgreSQL's values and errors, at the edges of their types."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from expressions import COLLATIONS, DAY_FIELDS, DAY_UNITS, FORMATS, ZONES
from twins import answer, assert_same, create_twins, failed, is_pushed


def check(db, name, sql, fails=False):
    """The core runs all of `sql`, and answers as the heap does."""
    expected, got = (answer(db, sql.replace("@", table)) for table in (f"{name}_heap", name))
    assert failed(expected) == fails, (sql, expected[:2])
    assert (
        next((pair for pair in zip(got, expected, strict=True) if pair[0] != pair[1]), None) is None
    ), sql
    assert is_pushed(db, sql.replace("@", name)), sql
    return got


def check_values(db, name, expressions, where="true"):
    """Groups of one row show the values that the core computed."""
    places = ", ".join(str(i + 1) for i in range(len(expressions) + 1))
    check(
        db,
        name,
        f"SELECT id, {', '.join(expressions)}, count(*) FROM @ WHERE {where} GROUP BY {places}",
    )


NUMBERS = """
WITH n(x) AS (SELECT s * v FROM unnest(ARRAY[0, 0.01, 0.5, 1, 2.5, 3, 9999, 9999.99, 10000, 12345678.9,
  9999999999999.99]) v, unnest(ARRAY[1, -1]) s)
SELECT row_number() OVER ()::int AS id, a.x::numeric(15, 2) AS a, b.x::numeric(15, 2) AS b,
  (a.x * 9999999999999999999999999)::numeric(38) AS huge
FROM (TABLE n UNION ALL VALUES (NULL::numeric)) a, n b
"""


@pytest.fixture(scope="module")
def numbers(module_db):
    create_twins(module_db, "numbers", NUMBERS)
    return module_db


@pytest.mark.parametrize(
    "value",
    [
        "a * (1 - b) * (1 + a)",
        "a * b * a * b * a",
        "huge * a * b",
        "huge + 0.000001",
        "a / nullif(b, 0)",
        "a / 3 / 7.0",
        "100.0 * a / nullif(a + b, 0) + 0.5",
        "huge / 7",
        "huge * a % nullif(b * 1e20, 0)",
        "CASE WHEN b > 0 THEN a * b ELSE 0 END",
        "CASE WHEN id < 0 THEN a ELSE 1 END / 3",
        "coalesce(a, 7) * greatest(b, 1, 2.500)",
        "round(a / nullif(b, 0), 3) + floor(a * b / 1000.0 % 1000)",
        "round(huge * b, -30) + ceil(a) + trunc(b, -2)",
    ],
)
def test_wide_and_mixed_numerics(numbers, value):
    check(numbers, "numbers", f"SELECT id, sum({value}) FROM @ GROUP BY id")
    totals = f"sum({value}), avg({value}), sum({value}) FILTER (WHERE b < 0), count({value})"
    check(numbers, "numbers", f"SELECT a > 0, {totals} FROM @ GROUP BY 1")
    check(numbers, "numbers", f"SELECT {totals} FROM @ WHERE id < 0")
    check_values(numbers, "numbers", [f"({value})::float8", f"{value} > 2.5", f"sign({value})"])


@pytest.fixture(scope="module")
def edges(module_db):
    rows = """
    SELECT 1 AS id, 0::numeric(5, 2) AS zero, 99.95::numeric(5, 2) AS price, 'abc' AS word, -1 AS minus,
      (-2147483648)::int AS least, 1e300::float8 AS big, 'NaN'::float8 AS nan, date '5874897-12-31' AS last,
      timestamp '4714-11-25 BC' AS first, timestamptz '290000-01-01 0:00Z' AS late
    """
    create_twins(module_db, "edges", rows)
    return module_db


@pytest.mark.parametrize(
    "value",
    [
        *("price / zero", "price % zero", "price::numeric(3, 1)", "price::numeric(2, 2)"),
        *("(price * 1e18)::int8", "(price * 1000)::int2", "abs(least)", "big::real", "nan::int"),
        *(
            "(1 / big)::real",
            "big::int8",
            "substr(word, 1, minus)",
            "split_part(word, 'b', id - 1)",
        ),
        *("last + 1", "last + interval '1 day'", "last::timestamptz", "first - interval '2 days'"),
        *(
            "word::int",
            "(least || '0')::int",
            "left(word, 0)::int8",
            "first + least * interval '1 year'",
        ),
        *(
            "least - 1 > 0",
            "least * 2 IN (2, 4)",
            "last + 1 < '2000-01-01'",
            "last::timestamp < '2000-01-01'",
        ),
        *("first - interval '1 month'", "late + interval '10000 years'"),
    ],
)
def test_errors(edges, value):
    check(edges, "edges", f"SELECT count({value}) FROM @", fails=True)
    check(edges, "edges", f"SELECT count(CASE WHEN id = 0 THEN {value} END) FROM @")


@pytest.mark.parametrize(
    "value", ["date_trunc('year', first)", "date_bin('900 days', first, '2000-01-01')"]
)
def test_a_result_before_the_first_timestamp_is_an_error(edges, value):
    for table in ("edges", "edges_heap"):
        assert answer(edges, f"SELECT min({value}) FROM {table}")[0] == "22008"


def test_a_date_beyond_all_timestamps_compares_without_failing(edges):
    check_values(edges, "edges", ["last > first", "last < late", "last > now()", "late <= last"])


# Every quarter of an hour around changes of the clocks, and scattered times in far years.
MOMENTS = """
SELECT row_number() OVER ()::int AS id, m AS moment, m AT TIME ZONE 'UTC' AS zoned, m::date AS day
FROM (
  SELECT d + i * interval '15 minutes' FROM generate_series(-40, 110) i, unnest(ARRAY['2024-03-10',
    '2024-11-03', '2011-12-30', '2010-11-07', '2017-10-15', '2018-02-18', '2024-04-06', '2024-10-05',
    '1883-11-18', '1985-12-31', '2503-03-11', '9024-03-14', '200024-11-03']::timestamp[]) d
  UNION ALL
  SELECT timestamp '2000-01-01' + (i * abs(i) * 3 % 900000) * interval '1 day 00:07:01.003001'
  FROM generate_series(-500, 500) i
  UNION ALL
  SELECT timestamp '2100-01-01' + i * interval '1 year 5 months 3 days' FROM generate_series(1, 600) i
  UNION ALL
  SELECT timestamp '0002-12-20 BC' + i * interval '6 days' FROM generate_series(1, 140) i
) s(m)
"""


@pytest.fixture(scope="module")
def moments(module_db):
    create_twins(module_db, "moments", MOMENTS)
    yield module_db
    module_db.execute("RESET TimeZone")


@pytest.mark.parametrize("zone", [*ZONES, "Africa/Casablanca", "ABC3DEF,M3.2.0,M11.1.0", "-05:45"])
def test_time_zones(moments, zone):
    moments.execute(f"SET TimeZone = '{zone}'")
    values = ["zoned::timestamp", "moment::timestamptz", "day::timestamptz", "zoned::date"]
    values += [f"date_trunc('{unit}', zoned)" for unit in ("minute", "hour", "day", "month")]
    values += [f"zoned + interval '{step}'" for step in ("1 day", "-1 month 1 day 1 hour")]
    values += ["moment < zoned", "day = zoned", "extract(hour FROM zoned)"]
    check_values(moments, "moments", values)


def test_calendar(moments):
    values = [f"extract({field} FROM day)" for field in DAY_FIELDS]
    values += [f"date_trunc('{unit}', moment)" for unit in DAY_UNITS]
    values += [f"date_part('{field}', moment)" for field in ("epoch", "second", "milliseconds")]
    values += [f"to_char(moment, '{pattern}')" for pattern in FORMATS]
    values += ["moment + interval '1 month'", "date_bin('11 days', moment, '0500-01-01 BC')"]
    check_values(moments, "moments", values, "moment < '100000-01-01'")


def test_a_cached_plan_follows_the_time_zone(moments):
    db = moments.another()
    db.execute("SET plan_cache_mode = force_generic_plan")
    for table in ("moments", "moments_heap"):
        db.execute(
            f"PREPARE of_{table}(date) AS SELECT count(*), max(date_trunc('day', zoned)) FROM {table} WHERE zoned::date = $1"
        )
    answers = set()
    for zone in ZONES:
        db.execute(f"SET TimeZone = '{zone}'")
        got = answer(db, "EXECUTE of_moments('2024-03-10')")
        assert got == answer(db, "EXECUTE of_moments_heap('2024-03-10')")
        answers.add(repr(got))
    assert len(answers) == len(ZONES)


def test_the_present_is_an_operand(moments):
    with moments.transaction():
        check_values(
            moments, "moments", ["current_date - day", "now() - zoned > interval '1 year'"]
        )


@pytest.fixture(scope="module")
def events(module_db):
    rows = """
    SELECT i AS id, m AS moment, m AT TIME ZONE 'UTC' AS zoned, m::date AS day, (i / 100.0)::numeric(9, 2) AS price,
      to_char(i / 100, 'FM000')::char(6) AS padded
    FROM generate_series(1, 20000) i, LATERAL (SELECT timestamp '2020-01-01' + i * interval '2 hours') s(m)
    """
    create_twins(module_db, "events", rows, "blocklet_rows = 1000")
    return module_db


@pytest.mark.parametrize(
    "condition",
    [
        "date_trunc('month', moment) = '2021-03-01'",
        "date_trunc('day', zoned) = '2021-11-07'",
        "date_trunc('hour', zoned) BETWEEN '2021-11-07 00:00' AND '2021-11-07 03:00'",
        "date_trunc('month', day) IN ('2021-03-01', '2021-05-01')",
        "extract(year FROM day) = 2022",
        "date_part('year', zoned) > 2023.5",
        "NOT extract(epoch FROM moment) > 1600000000",
        "moment < to_timestamp('2020-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')",
        "day >= to_date('2024-05-01', 'YYYY-MM-DD')",
        "moment::date = '2022-02-02'",
        "zoned::date = '2022-02-02'",
        "zoned AT TIME ZONE 'Asia/Tokyo' < '2020-03-01'",
        "day > timestamptz '2024-01-01 12:00'",
        "moment + interval '1 month' < '2020-03-31 12:00'",
        "day + 30 < '2020-06-01'",
        "id / 1000 = 7",
        "id::numeric = 77",
        "round(price) * 2 = 10",
        "price::float8 < 3.33",
        "padded = '077'",
        "padded BETWEEN '010' AND '020  '",
        "padded LIKE '07%'",
        "starts_with(padded::text, '07') AND id > 7000 AND id < 9000",
        "id IS NOT DISTINCT FROM 77",
    ],
)
def test_functions_that_keep_order_skip_data(events, condition):
    events.execute("SET TimeZone = 'America/New_York'")
    sql = f"SELECT id FROM @ WHERE {condition}"
    assert len(check(events, "events", sql)) > 1
    assert events.lake_node(sql.replace("@", "events"))["Blocklets Skipped"] >= 14


@pytest.fixture(scope="module")
def letters(module_db):
    rows = """
    SELECT i / 64 AS id, string_agg(chr(i), '' ORDER BY i) AS word FROM generate_series(1, 130000) i
    WHERE i NOT BETWEEN 55296 AND 57343 AND (i < 12000 OR i > 42000) GROUP BY 1
    UNION ALL VALUES (-1, 'ΟΔΟΣ ΟΔΟΣ.'), (-2, 'ISPARTA istanbul'), (-3, 'Straße ŉ ǅ'), (-4, 'άέΐ'), (-5, NULL)
    """
    create_twins(module_db, "letters", rows)
    return module_db


@pytest.mark.parametrize("collation", [*COLLATIONS, "lt-x-icu"])
def test_case_of_every_letter(letters, collation):
    word = f'word COLLATE "{collation}"'
    values = [f"lower({word})", f"upper({word})"]
    values += [f"{word} ILIKE '{pattern}'" for pattern in ("%οδος", "%οδοσ %", "isparta%", "%SS_%")]
    check_values(letters, "letters", values)


@pytest.mark.parametrize(
    ("encoding", "options", "pushed"),
    [
        ("UTF8", "LOCALE 'C.UTF-8'", True),
        ("UTF8", "LOCALE_PROVIDER icu ICU_LOCALE 'tr'", True),
        ("LATIN1", "", True),
        ("SQL_ASCII", "", False),
    ],
)
def test_text_follows_the_database(new_database, encoding, options, pushed):
    db = new_database(encoding=encoding, options=options)
    db.execute("SET client_encoding = 'UTF8'")
    create_twins(db, "t", "SELECT unnest(ARRAY['Iÿé', 'éA', 'ii', '']) AS word")
    sql = "SELECT lower(word), upper(word), length(word), word ILIKE '_a', count(*) FROM @ GROUP BY 1, 2, 3, 4"
    assert not failed(assert_same(db, "t", sql))
    assert is_pushed(db, sql.replace("@", "t")) == pushed


def test_char_columns_that_another_engine_did_not_pad(db, folder):
    write_deltalake(folder / "t", pa.table({"mode": ["AIR", "AIR  ", "AIR ", "A", "", None]}))
    db.execute(
        f"CREATE FOREIGN TABLE t (mode char(5)) SERVER carbonlake OPTIONS (location '{folder}/t')"
    )
    db.execute("CREATE TABLE t_heap AS TABLE t")
    assert (b"AIR  ", b"3") in check(db, "t", "SELECT mode, count(*) FROM @ GROUP BY mode")
    for condition in (
        "= 'AIR'",
        "IN ('A', '')",
        "> 'A'",
        "LIKE 'AIR__'",
        "LIKE 'AIR'",
        "LIKE 'A %'",
    ):
        check(
            db,
            "t",
            f"SELECT count(*), count(DISTINCT mode), max(mode) FROM @ WHERE mode {condition}",
        )


def test_one_unsupported_leaf_costs_only_itself(events):
    sql = "SELECT id FROM @ WHERE (id < 900 AND md5(padded) > '8') OR id = 19990"
    assert len(assert_same(events, "events", sql)) > 100
    assert events.lake_node(sql.replace("@", "events"))["Blocklets Skipped"] == 18
    guarded = "SELECT id FROM @ WHERE (id # 5 <> 0 AND 10 / (id - 5) = 1 AND id < 99) OR id = 5000"
    assert not failed(assert_same(events, "events", guarded))


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("md5(padded) = ''", "function md5(text) is not supported"),
        ("id & 1 = 0", "operator &(integer,integer) is not supported"),
        (
            "padded < 'a' COLLATE \"en-x-icu\"",
            'collation "en-x-icu" does not sort in the order of UTF-8 bytes',
        ),
        ("price / id / id / id / id > 1", "a numeric result could have over 75 digits"),
        ("padded LIKE padded::text", "a pattern varies by row"),
        ("extract(julian FROM day) = 1", 'unit "julian" is not supported'),
    ],
)
def test_explain_says_why(events, condition, reason):
    plan = events.column(f"EXPLAIN VERBOSE SELECT id FROM events WHERE {condition}")
    assert any("Not Pushed" in line and reason in line for line in plan), plan
