"""The benchmark's wide section: a table of 300 columns, with a tenth of the sales table's rows."""

from __future__ import annotations

import random
from contextlib import ExitStack
from functools import partial

from bench.databases import Databases, Load, measure_load
from bench.figures import Figures, race
from bench.inputs import Inputs, quote
from bench.measure import warm
from bench.queries import RUNS
from harness.session import Session

COLUMNS = 300
FIRST_ID = 1_000_000
LOOKUP_RUNS = 25
# In DuckDB's dialect, of a hash `h`.
KINDS = (
    "'Label ' || h % 40",
    "(h % 100000 / 100)::DECIMAL(10, 2)",
    "(h % 1000)::INTEGER",
    "DATE '2020-01-01' + (h % 2000)::INTEGER",
    "h % 2 = 0",
    "CASE WHEN h % 5 > 0 THEN (h % 30)::INTEGER END",
)
NARROW_COLUMNS = "c1, c2, c3"
THREE_COLUMNS = "SELECT c1, sum(c2) FROM t WHERE c3 < 500 GROUP BY c1"
# Each database, with its table's columns and options.
TABLES = {
    "narrow": (NARROW_COLUMNS, ""),
    "wide": ("*", "WITH (index_columns = 'id')"),
    "wide_rows": ("*", "WITH (index_columns = 'id', column_groups = '*')"),
}


def select_rows(rows: int) -> str:
    """The ids are in no order, so that only an index finds one."""
    columns = [
        f"{KINDS[(n - 1) % len(KINDS)].replace('h %', f'hash(i * {COLUMNS} + {n}) %')} AS c{n}"
        for n in range(1, COLUMNS)
    ]
    ids = f"SELECT i FROM range({rows}) r(i) ORDER BY hash(i)"
    return f"SELECT {FIRST_ID} + i AS id, {', '.join(columns)} FROM ({ids})"


def fill(parquet: str, columns: str, options: str, session: Session) -> Load:
    session.execute(f"SELECT carbonlake.attach('source', {parquet})")
    create = f"CREATE TABLE t USING carbonlake {options} AS SELECT {columns} FROM source"
    return measure_load(session, create)


def run(databases: Databases, inputs: Inputs, seed: int) -> Figures:
    rows = inputs.rows // 10
    parquet = quote(
        inputs.file(
            "wide.parquet", lambda out: f"COPY ({select_rows(rows)}) TO {out} (FORMAT parquet)"
        )
    )
    native = inputs.file(
        "wide.duckdb",
        lambda out: f"ATTACH {out} AS w (TYPE duckdb); CREATE TABLE w.t AS FROM {parquet}",
    )
    figures = Figures(f"A table of {COLUMNS} columns and {rows:,} rows, ms")
    with ExitStack() as stack:
        connection = stack.enter_context(inputs.connect(native))
        peer = {"duckdb": lambda sql: connection.execute(sql).fetchall()}
        ours = {}
        for name, (columns, options) in TABLES.items():
            databases.ensure(name, options, partial(fill, parquet, columns, options))
            ours[name] = stack.enter_context(Session.open(databases.cluster, name)).rows
        for path in (native, *map(databases.folder, TABLES)):
            warm(path)
        figures.cells["three columns"] = race(peer | ours, [THREE_COLUMNS] * (RUNS + 1), min)
        del ours["narrow"]
        ids = random.Random(seed).sample(range(FIRST_ID, FIRST_ID + rows), LOOKUP_RUNS + 1)
        lookups = [f"SELECT * FROM t WHERE id = {each}" for each in ids]
        figures.cells["whole row"] = race(peer | ours, lookups)
    figures.compare("three columns", "wide", "narrow", 1.5)
    figures.compare("whole row", "wide", "duckdb", 0.1)
    figures.compare("whole row", "wide_rows", "duckdb", 0.1)
    return figures
