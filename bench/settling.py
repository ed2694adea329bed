"""The benchmark's settling section: many small loads and updates, and no manual maintenance."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Mapping

from bench import sales
from bench.constants import SAMPLED_CLASSES, Constants
from bench.figures import Figures, race
from bench.inputs import Inputs, quote
from bench.measure import timed
from bench.queries import RUNS
from bench.report import Ratio, progress
from harness.cluster import Cluster
from harness.session import Session

LOADS = 2000
MAX_ROWS = 1_000_000
MIN_LOAD_ROWS = 500
UPDATED_ROWS = 5
MAX_FILES = 29
MAX_SLOWDOWN = 1.5
# Longer than the worker waits before it takes a table for idle.
QUIET_SECONDS = 15

SERVERS: dict[str, dict[str, str]] = {
    "worker": {
        "shared_preload_libraries": "carbonlake",
        "carbonlake.maintenance": "on",
        "carbonlake.maintenance_naptime": "2s",
    },
    "writers": {"shared_preload_libraries": ""},
}
STATE = (
    "SELECT version, num_files, size_bytes, (SELECT count(*) FROM carbonlake.progress)"
    " FROM carbonlake.tables WHERE table_name = 'sales'::regclass"
)
UPDATE = "UPDATE sales SET status = 'cancelled', str_ord_qty = 0 WHERE order_id = ANY(%s::int8[])"


def open_schema(cluster: Cluster, name: str) -> Session:
    """A session whose `sales` is a new, empty table."""
    session = Session.open(cluster, options=f"-c search_path={name},public")
    session.execute(f"CREATE SCHEMA {name}")
    session.execute(sales.create_sales(lake=True, options=sales.INDEX_OPTION))
    return session


def trickle(session: Session, rows: int, loads: int, seed: int) -> tuple[list[float], list[int]]:
    """Returns the milliseconds of each load with its update, and the keys that were updated."""
    generator = random.Random(seed)
    bounds = [sales.FIRST_ORDER_ID + rows * step // loads for step in range(loads + 1)]
    times, updated = [], []
    for first, end in zip(bounds, bounds[1:], strict=False):
        load = (
            f"INSERT INTO sales SELECT * FROM source WHERE order_id BETWEEN {first} AND {end - 1}"
        )
        keys = generator.sample(range(sales.FIRST_ORDER_ID, end), UPDATED_ROWS)
        times.append(timed(session.execute, load)[0] + timed(session.execute, UPDATE, [keys])[0])
        updated += keys
    return times, updated


def wait_until_quiet(session: Session) -> None:
    seen, since = None, time.monotonic()
    while time.monotonic() - since < QUIET_SECONDS:
        (state,) = session.rows(STATE)
        if state != seen or state[-1] > 0:
            seen, since = state, time.monotonic()
        time.sleep(0.5)


def load_at_once(cluster: Cluster, updated: list[int]) -> Session:
    """The same rows, by another way."""
    with open_schema(cluster, "staging") as staging:
        staging.execute("ALTER TABLE sales SET (auto_maintenance = off)")
        staging.execute("INSERT INTO sales TABLE source")
        staging.execute(UPDATE, [updated])
    fresh = open_schema(cluster, "fresh")
    fresh.execute("INSERT INTO sales TABLE staging.sales")
    return fresh


def time_class(
    sessions: Mapping[str, Session], name: str, constants: Constants
) -> dict[str, float]:
    fetches = {table: session.rows for table, session in sessions.items()}
    summarize = statistics.median if name in SAMPLED_CLASSES else min
    rows = [
        race(fetches, [constants.draw(query) for _ in range(1 + RUNS)], summarize)
        for query in sales.read_queries()
        if query.query_class == name
    ]
    return {table: statistics.geometric_mean(row[table] for row in rows) for table in sessions}


def measure(server: str, cluster: Cluster, inputs: Inputs, seed: int, figures: Figures) -> None:
    loads = min(LOADS, inputs.rows // MIN_LOAD_ROWS)
    progress(f"{loads:,} loads and updates, maintained by the {server}")
    cluster.psql("CREATE EXTENSION carbonlake")
    cluster.psql(f"SELECT carbonlake.attach('source', {quote(inputs.parquet())})")
    with open_schema(cluster, "settled") as settled:
        times, updated = trickle(settled, inputs.rows, loads, seed)
        with load_at_once(cluster, updated) as fresh:
            sessions = {"settled": settled, "fresh": fresh}
            for session in sessions.values():
                session.execute("ANALYZE sales")
            if server == "worker":
                wait_until_quiet(settled)
            files = {table: session.rows(STATE)[0][1] for table, session in sessions.items()}
            rewritten = settled.value(
                "SELECT sum((metrics ->> 'numOutputRows')::float8)"
                " FROM carbonlake.history('sales') WHERE operation = 'OPTIMIZE'"
            )
            figures.cells |= {
                f"{server}: median load and update, ms": {"settled": statistics.median(times)},
                f"{server}: slowest load and update, ms": {"settled": max(times)},
                f"{server}: rewrites of each row": {"settled": (rewritten or 0) / inputs.rows},
                f"{server}: files": files,
            }
            figures.ratios.append(Ratio(f"{server}: files", files["settled"], MAX_FILES))
            constants = Constants(inputs, seed)
            for name in ("scan", "olap"):
                figures.cells[f"{server}: {name}, ms"] = time_class(sessions, name, constants)
                figures.compare(f"{server}: {name}, ms", "settled", "fresh", MAX_SLOWDOWN)


def run(settings: Mapping[str, object], inputs: Inputs, seed: int) -> Figures:
    """Starts servers of its own, with `settings`, as only one of them is to preload carbonlake."""
    inputs = inputs.of_size(min(inputs.rows, MAX_ROWS))
    figures = Figures(f"{inputs.rows:,} rows in small loads, with updates between them")
    for server, own_settings in SERVERS.items():
        with Cluster({**settings, **own_settings}) as cluster:
            measure(server, cluster, inputs, seed, figures)
    return figures
