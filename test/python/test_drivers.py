"""JDBC, ODBC and psycopg find lake tables, get right answers, and keep the pushdown."""

import datetime
import decimal
import json
import re
import secrets
import subprocess
from pathlib import Path

import psycopg
import pytest

from harness.cluster import Cluster
from harness.servers import HOST, free_port
from harness.session import Session

CLIENTS = Path(__file__).with_name("clients")
NUM_ROWS = 10_000
PASSWORD = secrets.token_hex()
TOTAL = "SELECT sum(amount) FROM {} WHERE city = %s AND day >= %s AND amount < %s"
PARAMETERS = [
    (f"city {i % 4}", datetime.date(2025, 1, 1 + i), decimal.Decimal("9000.5")) for i in range(12)
]
EXPLAINING = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": 0,
    "auto_explain.log_format": "json",
    "fsync": "off",
}


@pytest.fixture(scope="module")
def db():
    # JDBC cannot reach a Unix socket.
    with Cluster(EXPLAINING, tcp_port=free_port()) as cluster, Session.open(cluster) as session:
        session.execute(
            f"""CREATE EXTENSION carbonlake; ALTER ROLE postgres PASSWORD '{PASSWORD}';
                CREATE TABLE sales USING carbonlake WITH (sort_columns = 'city') AS
                SELECT i::bigint AS id, 'city ' || i % 4 AS city, date '2025-01-01' + i % 30 AS day,
                       (i * 1.25)::numeric(9, 2) AS amount
                FROM generate_series(1, {NUM_ROWS}) i;
                CREATE SCHEMA twin; CREATE TABLE twin.sales AS TABLE sales"""
        )
        session.execute(
            "SELECT carbonlake.attach('attached', %s)", [str(session.location("sales"))]
        )
        yield session


@pytest.fixture
def totals(db):
    return [db.value(TOTAL.format("twin.sales"), parameters) for parameters in PARAMETERS]


@pytest.fixture
def plans(db, totals):
    """Afterwards, checks the plans that the server really ran for the client."""
    log_start = len(db.cluster.log())
    yield
    logged = re.findall(r"plan:\n(\t\{.*?\n\t\})", db.cluster.log()[log_start:], re.DOTALL)
    ran = [(entry["Query Text"], entry["Plan"]) for entry in map(json.loads, logged)]
    sums = [plan.get("Custom Plan Provider") for text, plan in ran if "sum(amount)" in text]
    assert sums == ["CarbonlakeAggregate"] * len(PARAMETERS)
    (scan,) = [plan for text, plan in ran if "FROM attached" in text]
    assert scan["Custom Plan Provider"] == "CarbonlakeScan"
    assert "Filter" not in scan


def findings_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return dict(line.split("=", 1) for line in result.stdout.splitlines())


def expected_findings(totals):
    return {
        "tables": "[attached, sales]",
        "types": "[int8, text, date, numeric]",
        "totals": f"[{', '.join(map(str, totals))}]",
        "fetched": str(NUM_ROWS // 2),
    }


def test_jdbc(db, totals, plans):
    url = f"jdbc:postgresql://{HOST}:{db.cluster.port}/postgres?user=postgres&password={PASSWORD}"
    driver = "/usr/share/java/postgresql.jar"
    found = findings_of("java", "-cp", driver, str(CLIENTS / "JdbcClient.java"), url)
    assert found == expected_findings(totals) | {"prepared": "[1]"}


def test_odbc(db, totals, plans):
    source = f"Driver=PostgreSQL Unicode;Server={HOST};Port={db.cluster.port};Database=postgres;Uid=postgres;Pwd={PASSWORD};UseServerSidePrepare=1;UseDeclareFetch=1;Fetch=100"
    found = findings_of("/usr/bin/python3", str(CLIENTS / "odbc_client.py"), source)
    assert found == expected_findings(totals)


def test_psycopg(db, totals, plans):
    with psycopg.connect(db.cluster.conninfo(), prepare_threshold=0) as client:
        client.read_only = True
        listed = "SELECT DISTINCT table_name::text FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'amount' ORDER BY 1"
        assert client.execute(listed).fetchall() == [("attached",), ("sales",)]
        query = TOTAL.format("sales")
        assert [
            client.execute(query, each, binary=True).fetchone()[0] for each in PARAMETERS
        ] == totals
        with client.cursor("rows", binary=True) as cursor:
            cursor.itersize = 100
            cursor.execute("SELECT id FROM attached WHERE id % 2 = 0")
            assert sorted(row[0] for row in cursor) == list(range(2, NUM_ROWS + 1, 2))
