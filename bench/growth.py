"""The benchmark's growth section: a narrow table, and the same with ten times the rows."""

from __future__ import annotations

import random
import statistics
from functools import partial
from pathlib import Path

from bench.answers import Row, require_same
from bench.databases import Databases, Load, measure_lake, measure_load
from bench.figures import Figures
from bench.inputs import Inputs, quote
from bench.measure import PeakMemory, timed, warm
from bench.report import MEGABYTE, Ratio, progress
from harness.session import Session

FACTOR = 10
# Sorting and searching add a logarithm to what is otherwise linear, or constant.
LINEAR, CONSTANT = 1.2 * FACTOR, 2.0
MAX_MEMORY_SHARE = 1.25
SCAN_RUNS = 2
PICK_RUNS = 25
SAMPLE_SECONDS = 0.01
INPUT_PARTS = 8

COLUMNS = "id bigint, store integer, day date, customer integer, tag text, amount numeric(10, 2)"
OPTIONS = "sort_columns = 'store, day', index_columns = 'id, tag'"
STORE_ROWS, CUSTOMER_ROWS, TAGS = 10_000, 10, 200
# Row i has the id i * ID_STEP % ID_MODULUS, so ids are unique and in no order.
ID_STEP, ID_MODULUS = 2_654_435_761, 1 << 32

SCANS = {
    "totals by tag": "SELECT tag, count(*), sum(amount) FROM sales GROUP BY tag",
    "one tag": "SELECT count(*), sum(amount) FROM sales WHERE tag = 'tag 7'",
    "every column": (
        "SELECT count(*), sum(amount), sum(id), sum(customer), sum(store) FROM sales"
        " WHERE tag <> 'tag 7' AND day > DATE '2020-02-01'"
    ),
    "best customers": (
        "SELECT customer, sum(amount) FROM sales GROUP BY customer ORDER BY 2 DESC, 1 LIMIT 10"
    ),
}
# Each finds as many rows in either table.
PICKS = {
    "a store": "SELECT tag, sum(amount) FROM sales WHERE store = {store} GROUP BY tag",
    "a store and a tag": "SELECT * FROM sales WHERE store = {store} AND tag = 'tag {tag}'",
    "an id": "SELECT * FROM sales WHERE id = {id}",
}


def count_stores(rows: int) -> int:
    return max(rows // STORE_ROWS, 1)


def write_rows(rows: int, out: str) -> str:
    """DuckDB's statements. Each column takes other bits of a hash."""
    # One range would be one thread's work.
    parts = (f"FROM range({first}, {rows}, {INPUT_PARTS}) r(i)" for first in range(INPUT_PARTS))
    return f"""
        SET preserve_insertion_order = false;
        COPY (SELECT i * {ID_STEP} % {ID_MODULUS} AS id,
                ((a >> 32) % {count_stores(rows)})::INTEGER AS store,
                DATE '2020-01-01' + (a & 1023)::INTEGER AS day,
                (b % {rows // CUSTOMER_ROWS})::INTEGER AS customer,
                'tag ' || (a >> 10) % {TAGS} AS tag,
                (((b >> 32) & 65535)::INTEGER * 0.01)::DECIMAL(10, 2) AS amount
            FROM (SELECT i, (hash(i) >> 1)::BIGINT AS a, (hash(-i) >> 1)::BIGINT AS b
                FROM ({" UNION ALL ".join(parts)})))
        TO {out} (FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 256)"""


def fill(parquet: Path, options: str, session: Session) -> Load:
    session.execute(f"CREATE TABLE sales ({COLUMNS}) USING carbonlake WITH ({options})")
    warm(parquet)
    load = measure_load(session, f"SELECT carbonlake.load('sales', {quote(parquet)})")
    session.execute("ANALYZE sales")
    measure_lake(session, load)
    return load


def draw_constants(rows: int, seed: int) -> list[dict[str, int]]:
    generator = random.Random(seed)
    return [
        {
            "id": generator.randrange(rows) * ID_STEP % ID_MODULUS,
            "store": generator.randrange(count_stores(rows)),
            "tag": generator.randrange(TAGS),
        }
        for _ in range(len(PICKS) * (PICK_RUNS + 1))
    ]


def draw_picks(constants: list[dict[str, int]]) -> dict[str, list[str]]:
    return {
        name: [sql.format(**each) for each in constants[number :: len(PICKS)]]
        for number, (name, sql) in enumerate(PICKS.items())
    }


def ask_duckdb(
    inputs: Inputs, parquet: Path, constants: list[dict[str, int]]
) -> dict[str, list[Row]]:
    """Every statement's answer. One pass sets aside the rows that the picks may find."""
    progress(f"asking DuckDB about {parquet.name}")
    ids, stores = (", ".join(str(each[name]) for each in constants) for name in ("id", "store"))
    with inputs.connect() as connection:
        connection.execute(f"CREATE VIEW sales AS FROM {quote(parquet)}")
        answers = {sql: connection.execute(sql).fetchall() for sql in SCANS.values()}
        connection.execute(
            f"DROP VIEW sales; CREATE TABLE sales AS FROM {quote(parquet)}"
            f" WHERE id IN ({ids}) OR store IN ({stores})"
        )
        for statements in draw_picks(constants).values():
            answers |= {sql: connection.execute(sql).fetchall() for sql in statements}
    return answers


def time_checked(session: Session, sql: str, answers: dict[str, list[Row]]) -> float:
    milliseconds, rows = timed(session.rows, sql)
    require_same(session.database, sql, rows, answers[sql])
    return milliseconds


def time_queries(
    session: Session, picks: dict[str, list[str]], answers: dict[str, list[Row]]
) -> dict[str, float]:
    """Each scan starts with an empty cache. The picks share one, after a scan has filled it."""
    cells: dict[str, float] = {}
    peak_bytes = 0
    for name, sql in SCANS.items():
        with (
            session.another() as fresh,
            PeakMemory(fresh.info.backend_pid, SAMPLE_SECONDS) as memory,
        ):
            first, *later = (time_checked(fresh, sql, answers) for _ in range(1 + SCAN_RUNS))
        cells |= {f"{name}, first run, ms": first, f"{name}, again, ms": min(later)}
        peak_bytes = max(peak_bytes, memory.peak_bytes)
    time_checked(session, SCANS["every column"], answers)
    for name, statements in picks.items():
        times = [time_checked(session, sql, answers) for sql in statements]
        cells[f"{name}, ms"] = statistics.median(times[1:])
    return cells | {"queries' peak memory, MB": peak_bytes / MEGABYTE}


def measure(databases: Databases, inputs: Inputs, rows: int, seed: int) -> dict[str, float]:
    database = "growth" if rows == inputs.rows else "grown"
    parquet = inputs.file(f"narrow-{rows}.parquet", partial(write_rows, rows))
    load = databases.ensure_lake(database, OPTIONS, partial(fill, parquet))
    constants = draw_constants(rows, seed)
    answers = ask_duckdb(inputs, parquet, constants)
    warm(databases.folder(database))
    progress(f"querying {rows:,} rows")
    with Session.open(databases.cluster, database) as session:
        return {
            "files": session.value("SELECT num_files FROM carbonlake.tables"),
            "size, MB": load.size_bytes / MEGABYTE,
            "load, s": load.seconds,
            "load's peak memory, MB": load.peak_private_bytes / MEGABYTE,
            **time_queries(session, draw_picks(constants), answers),
            "memory_limit, MB": (load.memory_limit_bytes or 0) / MEGABYTE,
        }


def run(databases: Databases, inputs: Inputs, seed: int) -> Figures:
    figures = Figures(f"A narrow table of {inputs.rows:,} rows, and of {FACTOR} times as many")
    base = measure(databases, inputs, inputs.rows, seed)
    grown = measure(databases, inputs, FACTOR * inputs.rows, seed)
    figures.cells = {row: {"base": base[row], "grown": grown[row]} for row in base}
    figures.compare("load, s", "grown", "base", LINEAR)
    for name in SCANS:
        figures.compare(f"{name}, first run, ms", "grown", "base", LINEAR)
        figures.compare(f"{name}, again, ms", "grown", "base", LINEAR)
    for name in PICKS:
        figures.compare(f"{name}, ms", "grown", "base", CONSTANT)
    figures.compare("load's peak memory, MB", "grown", "base", MAX_MEMORY_SHARE)
    for row in ("load's peak memory, MB", "queries' peak memory, MB"):
        share = grown[row] / grown["memory_limit, MB"]
        figures.ratios.append(Ratio(f"{row}: grown / memory_limit", share, MAX_MEMORY_SHARE))
    return figures
