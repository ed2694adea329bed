"""Superset charts a lake table, with statements that run in the core and answer as a heap does."""

import dataclasses
import json
import secrets
import subprocess
from pathlib import Path

import pytest

from bench.programs import program_folder
from dashboards import (
    FILTERED_COLUMNS,
    GRAINS,
    MOMENTS,
    STATEMENTS,
    assert_fast_and_right,
    create_sales,
)
from harness.cluster import Cluster
from harness.servers import HOST, free_port
from harness.session import Session
from harness.superset import run_superset
from tools import ROOT

PASSWORD = secrets.token_hex()
SCREENSHOT = ROOT / "build/superset.png"
LOGGING = {"logging_collector": "on", "log_destination": "jsonlog"}
RANGE = "2024-02-01 : 2025-12-01"


def metric(aggregate, column):
    form = {"expressionType": "SIMPLE", "aggregate": aggregate, "column": {"column_name": column}}
    return form | {"label": f"{aggregate}({column})"}


def axis(column, grain):
    form = {"expressionType": "SQL", "columnType": "BASE_AXIS", "timeGrain": grain}
    return form | {"sqlExpression": column, "label": column}


def where(column, operator, value=None):
    return {"col": column, "op": operator, "val": value}


REVENUE, CUSTOMERS = metric("SUM", "amount"), metric("COUNT_DISTINCT", "customer")
CHART = {
    "datasource": "1__table",
    "viz_type": "echarts_timeseries_line",
    "x_axis": "order_date",
    "time_grain_sqla": "P1M",
    "metrics": [REVENUE],
    "groupby": ["country"],
    "limit": 4,
    "adhoc_filters": [
        {
            "expressionType": "SIMPLE",
            "clause": "WHERE",
            "subject": "order_date",
            "operator": "TEMPORAL_RANGE",
            "comparator": RANGE,
        }
    ],
}
# Asked through the API that the charts use, since drawing each would take minutes.
QUERIES = [
    *(
        {
            "columns": [axis(column, grain)],
            "metrics": [REVENUE],
            "filters": [where(column, "TEMPORAL_RANGE", RANGE)],
        }
        for column in MOMENTS
        for grain in GRAINS.values()
    ),
    *(
        {
            "columns": [axis(column, "P1W"), *series],
            "metrics": [CUSTOMERS],
            "filters": [where(column, "TEMPORAL_RANGE", RANGE)],
            "series_columns": series,
            "series_limit": 3,
            "series_limit_metric": REVENUE,
        }
        for column, series in [("ordered_at", ["country", "is_gift"]), ("paid_at", ["customer"])]
    ),
    {
        "columns": ["country", "channel"],
        "metrics": [CUSTOMERS, *(metric(name, "amount") for name in ("AVG", "MIN", "MAX"))],
        "orderby": [[CUSTOMERS, False]],
        "filters": [
            where("channel", "IN", ["web", "<NULL>"]),
            where("country", "NOT IN", ["Peru"]),
            where("country", "ILIKE", "%a%"),
            where("is_gift", "IS TRUE"),
            where("amount", ">=", 10.5),
        ],
    },
    {"metrics": ["count", CUSTOMERS]},
    {"columns": ["country"], "metrics": [], "orderby": [["country", True]]},
    {
        "columns": ["order_id", "paid_at", "amount"],
        "orderby": [["order_id", False]],
        "filters": [where("customer", "==", 7)],
    },
]


def data_request(query):
    context = {"datasource": {"id": 1, "type": "table"}, "queries": [query | {"row_limit": 50000}]}
    return "/api/v1/chart/data", context


def values_request(column):
    return f"/api/v1/datasource/table/1/column/{column}/values/", None


@pytest.fixture(scope="module")
def db():
    with Cluster(LOGGING, tcp_port=free_port()) as cluster, Session.open(cluster) as session:
        session.execute("CREATE EXTENSION carbonlake")
        create_sales(session, step=1)
        session.execute(
            f"""CREATE ROLE dashboards LOGIN PASSWORD '{PASSWORD}';
                GRANT SELECT ON sales TO dashboards;
                ALTER ROLE dashboards SET log_statement = 'all'"""
        )
        yield session


@pytest.fixture(scope="module")
def replies(db, tmp_path_factory):
    """Superset's replies to QUERIES and for lists of values, once a user has drawn CHART."""
    prefix = program_folder("superset")
    login = {"database": "postgres", "username": "dashboards", "password": PASSWORD}
    orders = {
        "database": {"host": HOST, "port": db.cluster.port, **login},
        "table": "sales",
        "chart": CHART,
        "screenshot": str(SCREENSHOT),
        "requests": [*map(data_request, QUERIES), *map(values_request, FILTERED_COLUMNS)],
    }
    with run_superset(prefix, tmp_path_factory.mktemp("superset")) as superset:
        command = [prefix / "bin/python", "-I", Path(__file__).with_name("browser.py")]
        orders |= dataclasses.asdict(superset)
        return json.loads(subprocess.check_output(command, input=json.dumps(orders), text=True))


@pytest.fixture(scope="module")
def statements(db, replies):
    """What Superset sent to read the table, each on one line."""
    (log,) = db.cluster.data_dir.glob("log/*.json")
    messages = [" ".join(json.loads(line)["message"].split()) for line in log.open()]
    return {text.removeprefix("statement: ") for text in messages if "FROM public.sales" in text}


def test_superset_gets_rows(db, replies):
    assert [reply for reply in replies if "result" not in reply] == []
    for reply in replies[: len(QUERIES)]:
        (result,) = reply["result"]
        assert result["rowcount"] == len(db.rows(result["query"].replace("sales", "sales_heap")))
    countries = replies[len(QUERIES)]["result"]
    assert sorted(countries) == db.column("SELECT DISTINCT country FROM sales_heap ORDER BY 1")


def test_its_statements_are_fast_and_right(db, statements):
    assert len(statements) == 1 + len(QUERIES) + len(FILTERED_COLUMNS)
    for sql in statements:
        assert_fast_and_right(db, sql)


def test_the_default_suite_has_the_same_statements(statements):
    assert statements == {" ".join(sql.split()) for sql in STATEMENTS}
