"""Loads a lake table and a heap table in a throwaway cluster, and times queries on both."""

from __future__ import annotations

import argparse
import re
import secrets
import signal
import subprocess
import sys
from pathlib import Path

from bench.report import figure, print_table, progress
from harness.cluster import Cluster, ClusterError
from harness.servers import HOST, free_port

RUNS = 3
LAKE, HEAP = "sales", "sales_heap"
LOADS = {
    LAKE: f"CREATE TABLE {LAKE} USING carbonlake WITH (sort_columns = 'country, city')",
    HEAP: f"CREATE TABLE {HEAP}",
}
QUERIES = {
    "totals by channel": "SELECT channel, count(*), sum(amount) FROM {} GROUP BY 1 ORDER BY 1",
    "best products": "SELECT product, sum(amount) FROM {} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3",
    "distinct cities": "SELECT count(DISTINCT city) FROM {}",
    "one city": "SELECT sum(quantity) FROM {} WHERE country = 'Country 7' AND city = 'City 7-3'",
}


def best_of(runs: int, cluster: Cluster, sql: str) -> tuple[float, str]:
    """The least milliseconds that a statement takes, and psql's rendering of its result."""
    output = cluster.run("psql", "-Xq", "-c", r"\timing on", *["-c", sql] * runs)
    parts = re.split(r"^Time: (\d+)[.,](\d+) ms.*\n", output, flags=re.MULTILINE)
    times = [float(f"{a}.{b}") for a, b in zip(parts[1::3], parts[2::3], strict=True)]
    return min(times), parts[0].rstrip()


def comparison(what: str, lake: float, heap: float) -> list[str]:
    return [what, figure(lake), figure(heap), f"{heap / lake:.1f}x"]


def load(cluster: Cluster) -> list[list[str]]:
    cluster.psql("CREATE EXTENSION carbonlake")
    cluster.psql(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
    times = []
    for table, create in LOADS.items():
        statement = f"{create} AS SELECT * FROM generated_sales"
        progress(statement)
        times.append(best_of(1, cluster, statement)[0])
        cluster.psql(f"ANALYZE {table}")
    cluster.psql(f"VACUUM {HEAP}")
    lake_mb = cluster.psql("SELECT size_bytes / 1e6 FROM carbonlake.tables")
    heap_mb = cluster.psql(f"SELECT pg_table_size('{HEAP}') / 1e6")
    return [comparison("load, ms", *times), comparison("size, MB", float(lake_mb), float(heap_mb))]


def query(cluster: Cluster, name: str, template: str) -> list[str]:
    lake_ms, answer = best_of(RUNS, cluster, template.format(LAKE))
    heap_ms, expected = best_of(RUNS, cluster, template.format(HEAP))
    print(f"\n=> {template.format(LAKE)};\n{answer}", flush=True)
    if answer != expected:
        sys.exit(f"error: the heap table answers differently:\n{expected}")
    return comparison(f"{name}, ms", lake_ms, heap_ms)


def open_psql(cluster: Cluster) -> None:
    password = secrets.token_hex(8)
    cluster.psql(f"ALTER ROLE postgres PASSWORD '{password}'")
    print(f"\nThe tables are {LAKE} and {HEAP}. Leaving psql removes the cluster.")
    print(
        f"For a BI tool: postgresql://postgres:{password}@{HOST}:{cluster.port}/postgres",
        flush=True,
    )
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for psql.
    subprocess.run([cluster.bindir / "psql"], env=cluster.environment(), check=False)


def main() -> None:
    parser = argparse.ArgumentParser("./dev demo", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to load (%(default)s)")
    parser.add_argument("--psql", action="store_true", help="open psql on the cluster afterwards")
    options = parser.parse_args()
    settings = {"demo.rows": options.rows, "shared_buffers": "256MB"}
    with Cluster(settings, tcp_port=free_port() if options.psql else None) as cluster:
        rows = load(cluster)
        rows += [query(cluster, name, template) for name, template in QUERIES.items()]
        print_table(f"{options.rows:,} rows", ["", "carbonlake", "heap", "gain"], rows)
        if options.psql:
            open_psql(cluster)


if __name__ == "__main__":
    try:
        main()
    except ClusterError as error:
        sys.exit(f"error: {error}")
