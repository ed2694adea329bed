"""The workload's table and queries, as the files in workload/ define them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent / "workload"
CLASSES = ("scan", "olap", "lookup", "join")
SORT_COLUMNS = "cust_country, cust_city, product_name"
INDEX_OPTION = "index_columns = 'order_id, cust_id, tracking_code, promo_code, prod_color'"
FIRST_ORDER_ID = 1_000_000
BTREES = (SORT_COLUMNS, "order_id", "cust_id", "tracking_code", "promo_code, prod_color")
# Scans of large tables bypass shared buffers, so they would never warm them.
PREWARM = (
    "CREATE EXTENSION IF NOT EXISTS pg_prewarm;"
    "SELECT pg_prewarm(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
)


@dataclass(frozen=True)
class Query:
    name: str
    sql: str

    @property
    def query_class(self) -> str:
        return self.name.partition("-")[0]


def read_sql(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


def read_queries(name: str = "queries.sql") -> list[Query]:
    found = re.findall(r"^-- (\w+-\d+)\n(.*);$", read_sql(name), re.MULTILINE)
    return [Query(name, sql) for name, sql in found]


def find_query(name: str) -> Query:
    return next(query for query in read_queries() if query.name == name)


def create_sales(lake: bool, options: str = "") -> str:
    """CREATE TABLE for the sales table. `options` are further ones for a lake table."""
    heap = read_sql("sales.sql").rstrip().removesuffix(";")
    all_options = ", ".join(filter(None, [f"sort_columns = '{SORT_COLUMNS}'", options]))
    return f"{heap} USING carbonlake WITH ({all_options})" if lake else heap


def create_dimensions(lake: bool) -> str:
    """Statements that create `stores`, always a heap table, and `customers`."""
    sql = read_sql("dimensions.sql")
    return sql.replace("TABLE customers AS", "TABLE customers USING carbonlake AS") if lake else sql
