"""The benchmark's load section: COPY's time and memory, and the table's size."""

from __future__ import annotations

from dataclasses import dataclass

from bench.databases import Databases, Load
from bench.inputs import Inputs
from bench.report import MEGABYTE, Ratio, figure, print_table


@dataclass(frozen=True)
class Results:
    loads: dict[str, Load]
    peer_size_bytes: dict[str, int]
    ratios: list[Ratio]


def run(databases: Databases, inputs: Inputs, load_heap: bool, load_rows: bool) -> Results:
    """Without `load_heap`, the heap's figures come from an earlier run, if there was one."""
    lake = databases.lake()
    plain = databases.lake("unindexed")
    loads = {"lake": lake, "unindexed": plain}
    ratios = [
        Ratio("COPY time: lake / unindexed", lake.seconds / plain.seconds, 1.25),
        Ratio("size: lake / unindexed", lake.size_bytes / plain.size_bytes, 1.25),
    ]
    if load_rows:
        loads["rows"] = databases.lake("rows")
    if heap := databases.heap() if load_heap else databases.kept_heap():
        loads["heap"] = heap
        ratios.append(Ratio("COPY time: unindexed / heap", plain.seconds / heap.seconds, 1.25))
    if lake.memory_limit_bytes:
        used = lake.peak_private_bytes / lake.memory_limit_bytes
        ratios.append(Ratio("COPY memory: peak / memory_limit", used, 1.25))
    sorted_bytes = inputs.sorted_parquet().stat().st_size
    ratios.append(
        Ratio("size: unindexed / sorted zstd Parquet", plain.size_bytes / sorted_bytes, 1.0)
    )
    sizes = {
        "DuckDB's sorted zstd Parquet": sorted_bytes,
        "DuckDB's Snappy Parquet": inputs.parquet().stat().st_size,
        "DuckDB native": inputs.duckdb_native().stat().st_size,
    }
    return Results(loads, sizes, ratios)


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
    rows += [[name, "", "", figure(n / MEGABYTE)] for name, n in results.peer_size_bytes.items()]
    print_table("Loading from CSV", ["", "COPY, s", "peak private memory, MB", "size, MB"], rows)
