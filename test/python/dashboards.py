"""A table to chart, the statements that Apache Superset 4.1 writes for it, and their check."""

import re

from harness.session import plan_nodes
from twins import assert_same, create_twins, failed

SALES = """
    SELECT i::bigint AS order_id, at::date AS order_date, at AS ordered_at,
           at AT TIME ZONE 'UTC' AS paid_at,
           (ARRAY['Brazil', 'India', 'Japan', 'Kenya', 'Norway', 'Peru'])[c] AS country,
           (ARRAY['web', 'app', 'store', NULL])[1 + i % 4]::varchar(10) AS channel,
           abs(hashint4(i)) % 500 AS customer, i % 5 = 0 AS is_gift,
           (c * (20 + i / 700.0 + 6 * sin(i / 1500.0 + c)) + i % 19)::numeric(9, 2) AS amount
    FROM generate_series(1, 20000, {step}) i,
         LATERAL (SELECT timestamp '2024-01-01' + i * interval '3158.25 seconds' AS at,
                         1 + i % 42 / 7 AS c) given"""

MOMENTS = ("order_date", "ordered_at", "paid_at")  # A date, a timestamp and a timestamptz.
GRAINS = {
    "second": "PT1S",
    "minute": "PT1M",
    "hour": "PT1H",
    "day": "P1D",
    "week": "P1W",
    "month": "P1M",
    "quarter": "P3M",
    "year": "P1Y",
}
CUSTOMERS = 'count(DISTINCT customer) AS "COUNT_DISTINCT(customer)"'


def in_range(column):
    bound = "TO_TIMESTAMP('{} 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')"
    if column == "order_date":
        bound = "TO_DATE('{}', 'YYYY-MM-DD')"
    return f"{column} >= {bound.format('2024-02-01')} AND {column} < {bound.format('2025-12-01')}"


TIME_SERIES = [
    f"""SELECT DATE_TRUNC('{grain}', {column}) AS {column}, sum(amount) AS "SUM(amount)"
        FROM public.sales WHERE {in_range(column)}
        GROUP BY DATE_TRUNC('{grain}', {column}) LIMIT 50000"""
    for column in MOMENTS
    for grain in GRAINS
]
TOP_SERIES = [
    f"""SELECT DATE_TRUNC('month', order_date) AS order_date, country AS country,
               sum(amount) AS "SUM(amount)"
        FROM public.sales JOIN (SELECT country AS country__, sum(amount) AS mme_inner__
          FROM public.sales WHERE {in_range("order_date")}
          GROUP BY country ORDER BY mme_inner__ DESC LIMIT 4) AS series_limit ON country = country__
        WHERE {in_range("order_date")}
        GROUP BY DATE_TRUNC('month', order_date), country ORDER BY "SUM(amount)" DESC LIMIT 10000""",
    f"""SELECT DATE_TRUNC('week', ordered_at) AS ordered_at, country AS country,
               is_gift AS is_gift, {CUSTOMERS}
        FROM public.sales JOIN (SELECT country AS country__, is_gift AS is_gift__,
            count(DISTINCT customer) AS mme_inner__
          FROM public.sales WHERE {in_range("ordered_at")}
          GROUP BY country, is_gift ORDER BY sum(amount) DESC LIMIT 3) AS series_limit
          ON country = country__ AND is_gift = is_gift__
        WHERE {in_range("ordered_at")}
        GROUP BY DATE_TRUNC('week', ordered_at), country, is_gift LIMIT 50000""",
    f"""SELECT DATE_TRUNC('week', paid_at) AS paid_at, customer AS customer, {CUSTOMERS}
        FROM public.sales JOIN (SELECT customer AS customer__,
            count(DISTINCT customer) AS mme_inner__
          FROM public.sales WHERE {in_range("paid_at")}
          GROUP BY customer ORDER BY sum(amount) DESC LIMIT 3) AS series_limit
          ON customer = customer__
        WHERE {in_range("paid_at")} GROUP BY DATE_TRUNC('week', paid_at), customer LIMIT 50000""",
]
TABLES = [
    f"""SELECT country AS country, channel AS channel, {CUSTOMERS}, AVG(amount) AS "AVG(amount)",
               min(amount) AS "MIN(amount)", max(amount) AS "MAX(amount)"
        FROM public.sales
        WHERE (channel IS NULL OR channel IN ('web')) AND (country NOT IN ('Peru'))
          AND country ILIKE '%a%' AND is_gift IS true AND amount >= 10.5
        GROUP BY country, channel ORDER BY "COUNT_DISTINCT(customer)" DESC LIMIT 50000""",
    f"SELECT COUNT(*) AS count, {CUSTOMERS} FROM public.sales LIMIT 50000",
    "SELECT country AS country FROM public.sales GROUP BY country ORDER BY country ASC LIMIT 50000",
    """SELECT order_id AS order_id, paid_at AS paid_at, amount AS amount FROM public.sales
       WHERE customer = 7 ORDER BY order_id DESC LIMIT 50000""",
]
FILTERED_COLUMNS = ("country", "channel", "customer", "is_gift", "order_date")
VALUE_LISTS = [
    f"SELECT DISTINCT {column} AS column_values FROM public.sales LIMIT 10000"
    for column in FILTERED_COLUMNS
]
STATEMENTS = TIME_SERIES + TOP_SERIES + TABLES + VALUE_LISTS


def create_sales(db, step):
    """Two years of sales: every `step`th of 20,000."""
    create_twins(db, "sales", SALES.format(step=step), f"blocklet_rows = {2000 // step}")
    db.execute("ANALYZE sales, sales_heap")


def work_left_to_postgres(db, sql):
    """The steps of a plan in which PostgreSQL's executor groups or filters a table's rows."""
    (explained,) = db.value(f"EXPLAIN (VERBOSE, FORMAT JSON) {sql}")
    return [
        (node["Node Type"], node.get("Filter"), node.get("Not Pushed"))
        for node in plan_nodes(explained["Plan"])
        if node["Node Type"] in ("Aggregate", "Group", "Unique")
        or ("Filter" in node and node.get("Custom Plan Provider") != "CarbonlakeAggregate")
    ]


def assert_fast_and_right(db, sql):
    expected = assert_same(db, "sales", re.sub(r"\bpublic\.sales\b", "@", sql))
    assert not failed(expected) and expected[1:], sql
    assert db.lake_nodes(sql, analyze=False), sql
    assert work_left_to_postgres(db, sql) == [], sql
