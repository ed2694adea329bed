"""The benchmark's load section: the time and memory of load() and COPY, and the table's size."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bench import sales
from bench.databases import (
    LAKES,
    Databases,
    Load,
    copy_statement,
    load_statement,
    measure_lake,
    measure_load,
)
from bench.inputs import Inputs, quote
from bench.measure import timed, warm
from bench.report import MEGABYTE, Ratio, figure, print_table, progress

SMALL_MEMORY_BYTES = 256 << 20


@dataclass(frozen=True)
class Results:
    loads: dict[str, Load]
    duckdb_seconds: float
    peer_size_bytes: dict[str, int]
    ratios: list[Ratio]


def run(databases: Databases, inputs: Inputs, load_heap: bool, load_rows: bool) -> Results:
    """Without `load_heap`, the heap's figures come from an earlier run, if there was one."""
    lake = databases.lake()
    plain = databases.lake("unindexed")
    duckdb_seconds = _time_duckdb(inputs)
    small = _load_once(databases, "lake", load_statement("sales", inputs.csv()), SMALL_MEMORY_BYTES)
    copied = _load_once(databases, "lake", copy_statement("sales", inputs.csv()))
    copied_plain = _load_once(databases, "unindexed", copy_statement("sales", inputs.csv()))
    loads = {
        "load(), lake": lake,
        "load(), lake, memory_limit = 256MB": small,
        "load(), unindexed": plain,
        "COPY, lake": copied,
        "COPY, unindexed": copied_plain,
    }
    ratios = [
        Ratio("load() time: lake / DuckDB", lake.seconds / duckdb_seconds, 1.0),
        Ratio("COPY time: lake / unindexed", copied.seconds / copied_plain.seconds, 1.25),
        Ratio("size: lake / unindexed", lake.size_bytes / plain.size_bytes, 1.25),
    ]
    if load_rows:
        loads["load(), rows"] = databases.lake("rows")
    if heap := databases.heap() if load_heap else databases.kept_heap():
        loads["COPY, heap"] = heap
        ratios.append(
            Ratio("COPY time: unindexed / heap", copied_plain.seconds / heap.seconds, 1.25)
        )
    for name, load in [("load()", lake), ("load() with 256MB", small), ("COPY", copied)]:
        if load.memory_limit_bytes:
            used = load.peak_private_bytes / load.memory_limit_bytes
            ratios.append(Ratio(f"{name} memory: peak / memory_limit", used, 1.25))
    sorted_bytes = inputs.sorted_parquet().stat().st_size
    ratios.append(
        Ratio("size: unindexed / sorted zstd Parquet", plain.size_bytes / sorted_bytes, 1.0)
    )
    sizes = {
        "DuckDB's sorted zstd Parquet": sorted_bytes,
        "DuckDB's Snappy Parquet": inputs.parquet().stat().st_size,
        "DuckDB native": inputs.duckdb_native().stat().st_size,
    }
    return Results(loads, duckdb_seconds, sizes, ratios)


def _load_once(
    databases: Databases, lake: str, statement: str, memory_limit_bytes: int | None = None
) -> Load:
    """Fill a table with the options of one of LAKES, in a database that is then dropped."""
    with databases.create("scratch") as session:
        if memory_limit_bytes:
            session.execute(f"SET carbonlake.memory_limit = '{memory_limit_bytes}B'")
        session.execute(sales.create_sales(lake=True, options=LAKES[lake]))
        warm(databases.inputs.csv())
        load = measure_load(session, statement)
        measure_lake(session, load)
    databases.drop("scratch")
    return load


def _time_duckdb(inputs: Inputs) -> float:
    """Seconds from the CSV to sorted zstd Parquet, given the table's types."""
    types = dict(re.findall(r"^  (\w+) (.+?),?$", sales.read_sql("sales.sql"), re.MULTILINE))
    out = inputs.folder / "loaded.parquet"
    statement = (
        f"COPY (FROM read_csv({quote(inputs.csv())}, header = true, columns = {types})"
        f" ORDER BY {sales.SORT_COLUMNS}) TO {quote(out)} (FORMAT parquet, COMPRESSION zstd)"
    )
    warm(inputs.csv())
    progress("converting the CSV with DuckDB")
    with inputs.connect() as connection:
        milliseconds, _ = timed(connection.execute, statement)
    out.unlink()
    return milliseconds / 1000


def show(results: Results) -> None:
    rows = [
        [
            f"{name} (from an earlier run)" if load.kept else name,
            figure(load.seconds),
            figure(load.peak_private_bytes / MEGABYTE),
            figure(load.size_bytes / MEGABYTE),
        ]
        for name, load in results.loads.items()
    ]
    rows.append(["DuckDB, to sorted zstd Parquet", figure(results.duckdb_seconds), "", ""])
    rows += [[name, "", "", figure(n / MEGABYTE)] for name, n in results.peer_size_bytes.items()]
    print_table("Loading from CSV", ["", "time, s", "peak private memory, MB", "size, MB"], rows)
