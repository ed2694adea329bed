"""The benchmark's remote section: the lake tables on MinIO, with 20 ms added to each request."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow.fs

from bench import sales
from bench.answers import Row, require_same
from bench.constants import Constants
from bench.databases import Databases
from bench.figures import Fetch, Figures, race
from bench.inputs import Inputs
from bench.measure import timed, warm
from bench.programs import program_folder
from bench.report import Ratio, progress
from harness.disk_cache import empty_cache
from harness.minio import Bucket, run_minio
from harness.proxy import Proxy, run_proxy
from harness.session import Session

DELAY_MS = 20
COLD_RUNS = 3
WARM_RUNS = 5
KEY_LOOKUPS = ("lookup-2", "lookup-3", "lookup-4")
MAX_ROUND_TRIPS = 6


def _amount() -> pl.Expr:
    """As floats, since Polars rounds a product of decimals."""
    price, discount = (pl.col(name).cast(pl.Float64) for name in ("unit_price", "discount"))
    return price * pl.col("str_ord_qty") * (1 - discount)


# The scan class, in Polars's own terms.
POLARS_SCANS: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
    "scan-1": lambda t: t.group_by("prod_brand_name").agg(pl.sum("str_ord_qty")),
    "scan-2": lambda t: t.group_by("prod_category", "channel").agg(
        pl.len(), pl.sum("net_amount"), pl.mean("weight_kg"), pl.max("unit_price")
    ),
    "scan-3": lambda t: t.group_by("prod_category").agg(pl.n_unique("cust_city")),
    "scan-4": lambda t: (
        t.filter(pl.col("status") != "cancelled")
        .group_by(pl.col("order_ts").dt.truncate("1mo"))
        .agg(_amount().sum())
    ),
    "scan-5": lambda t: (
        t.group_by("cust_id")
        .agg(pl.sum("net_amount"))
        .sort("net_amount", "cust_id", descending=[True, False])
        .head(10)
    ),
    "scan-6": lambda t: (
        t.filter(pl.col("note").str.contains("garden gate", literal=True))
        .group_by("channel")
        .agg(pl.len())
    ),
}


def upload(bucket: Bucket, name: str, source: Path) -> None:
    """Copies a table's files, unless an earlier run did."""
    files = sorted(str(path.relative_to(source)) for path in source.rglob("*") if path.is_file())
    if bucket.keys(name) == [f"{name}/{file}" for file in files]:
        return
    progress(f"uploading the table of {name}")
    store, target = bucket.endpoint.filesystem(), f"{bucket.name}/{name}"
    store.delete_dir_contents(target, missing_dir_ok=True)
    pyarrow.fs.copy_files(str(source), target, destination_filesystem=store)


class RemoteTables:
    """Copies of the lake tables, each attached as `sales` in a schema of its database's name."""

    def __init__(self, databases: Databases, bucket: Bucket, proxy: Proxy) -> None:
        self.proxy = proxy
        self._cluster = databases.cluster
        self._bucket = bucket
        with databases.create("remote") as session:
            session.execute(proxy.endpoint.create_server("store"))
            for name in ("lake", "rows"):
                databases.lake(name)
                with Session.open(self._cluster, name) as local:
                    upload(bucket, name, local.location("sales"))
                session.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
                url = f"{bucket.url}/{name}"
                session.execute("SELECT carbonlake.attach('sales', %s, server => 'store')", [url])

    def connect(self, name: str) -> Session:
        return Session.open(self._cluster, "remote", options=f"-c search_path={name}")

    def local(self, name: str) -> Session:
        return Session.open(self._cluster, name)

    @contextmanager
    def cold(self, name: str) -> Iterator[Fetch]:
        empty_cache(self._cluster)
        with self.connect(name) as session:
            yield session.rows

    def polars(self, query: str, _sql: str) -> list[Row]:
        options = self.proxy.endpoint.storage_options()
        table = pl.scan_delta(
            f"{self._bucket.url}/lake", storage_options=options, credential_provider=None
        )
        return POLARS_SCANS[query](table).collect().rows()

    def measure(self, fetch: Fetch, sql: str, expected: list[Row]) -> tuple[float, int, int]:
        """A statement's milliseconds, its requests, and the most of these in sequence."""
        self.proxy.requests.clear()
        milliseconds, rows = timed(fetch, sql)
        require_same("from the store", sql, rows, expected)
        return milliseconds, len(self.proxy.requests), self.proxy.round_trips()


def add_cold_run(
    tables: RemoteTables, name: str, sql: str, expected: list[Row], cells: dict[str, float]
) -> None:
    """Keeps the least of each figure."""
    with tables.cold(name) as fetch:
        measured = tables.measure(fetch, sql, expected)
    for column, value in zip(("cold", "requests", "in sequence"), measured, strict=True):
        cells[column] = min(value, cells.get(column, value))


def time_cold_scans(tables: RemoteTables, figures: Figures) -> None:
    with tables.local("lake") as local:
        for name in POLARS_SCANS:
            sql = sales.find_query(name).sql
            expected = local.rows(sql)
            cells = figures.cells.setdefault(name, {})
            peer_ms = []
            for _ in range(COLD_RUNS):
                add_cold_run(tables, "lake", sql, expected, cells)
                peer_ms.append(tables.measure(partial(tables.polars, name), sql, expected)[0])
            cells["Polars"] = min(peer_ms)
    ratios = [figures.cells[name]["cold"] / figures.cells[name]["Polars"] for name in POLARS_SCANS]
    figures.ratios.append(Ratio("worst cold scan: lake / Polars", max(ratios), 1.0))


def time_cold_lookups(tables: RemoteTables, constants: Constants, figures: Figures) -> None:
    with tables.local("rows") as local:
        for name in KEY_LOOKUPS:
            sql = constants.draw(sales.find_query(name))
            cells = figures.cells.setdefault(name, {})
            for _ in range(COLD_RUNS):
                add_cold_run(tables, "rows", sql, local.rows(sql), cells)
    depth = max(figures.cells[name]["in sequence"] for name in KEY_LOOKUPS)
    figures.ratios.append(Ratio("cold key lookup: round trips in sequence", depth, MAX_ROUND_TRIPS))


def time_warm(tables: RemoteTables, constants: Constants, figures: Figures) -> None:
    """A round trip is what it takes to ask for nothing but the log's newest version."""
    with ExitStack() as stack:
        engines = {
            name: {
                "local": stack.enter_context(tables.local(name)).rows,
                "warm": stack.enter_context(tables.connect(name)).rows,
            }
            for name in ("lake", "rows")
        }
        idle = race(engines["lake"], ["SELECT 1 FROM sales WHERE order_id < 0"] * 20)
        trip_ms = idle["warm"] - idle["local"]
        ratios = []
        for query in sales.read_queries():
            if query.query_class == "join":
                continue
            pair = engines["rows" if query.query_class == "lookup" else "lake"]
            times = race(pair, [constants.draw(query)] * (WARM_RUNS + 1), statistics.median)
            figures.cells.setdefault(query.name, {}).update(times)
            ratios.append(times["warm"] / (1.2 * times["local"] + trip_ms))
    figures.cells["a round trip"] = {"warm": trip_ms}
    figures.ratios.append(
        Ratio("worst warm query: remote / (1.2 local + a trip)", max(ratios), 1.0)
    )


def run(databases: Databases, inputs: Inputs, seed: int) -> Figures:
    root = inputs.folder / "minio"
    root.mkdir(exist_ok=True)
    figures = Figures(f"Tables on MinIO, with {DELAY_MS} ms added to each request; times in ms")
    constants = Constants(inputs, seed)
    program = Path(os.environ.get("CARBONLAKE_MINIO") or program_folder("minio") / "bin/minio")
    with run_minio(program, root) as store, run_proxy(store) as proxy:
        bucket = Bucket(store, "bench")
        store.filesystem().create_dir(bucket.name)
        tables = RemoteTables(databases, bucket, proxy)
        warm(root)
        proxy.delay_seconds = DELAY_MS / 1000
        time_cold_scans(tables, figures)
        time_cold_lookups(tables, constants, figures)
        time_warm(tables, constants, figures)
    return figures
