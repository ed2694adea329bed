"""The benchmark's changes section: UPDATE and DELETE, and scans after a DELETE."""

from __future__ import annotations

import random
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from bench import sales
from bench.answers import require_same
from bench.databases import Databases
from bench.figures import Figures, race
from bench.inputs import Inputs
from bench.measure import timed, warm
from bench.queries import RUNS
from bench.report import progress
from harness.session import Session

CHANGE_RUNS = 3
VERSION = "SELECT version FROM carbonlake.tables WHERE table_name::text = 'sales'"
DELETE = "DELETE FROM sales WHERE store_id <= 5"
# Each statement, and the most that it should take of a heap table's time.
CHANGES = {
    "update one customer": ("UPDATE sales SET status = 'held' WHERE cust_id = {customer}", 0.05),
    "update 1%": ("UPDATE sales SET str_ord_qty = str_ord_qty + 1 WHERE store_id <= 5", 1.0),
    "update 1% by a join": (
        "UPDATE sales SET str_ord_qty = str_ord_qty + 1 FROM stores"
        " WHERE sales.store_id = stores.store_id"
        " AND store_name IN ('Store 1', 'Store 2', 'Store 3', 'Store 4', 'Store 5')",
        1.0,
    ),
    "delete 1%": (DELETE, 0.05),
}

# Runs a statement, undoes it, and returns its milliseconds and its number of rows.
Changer = Callable[[str], tuple[float, int]]


@contextmanager
def restoring(session: Session) -> Iterator[None]:
    version = session.value(VERSION)
    try:
        yield
    finally:
        session.execute("SELECT carbonlake.restore('sales', version => %s)", [version])


@contextmanager
def lake(databases: Databases) -> Iterator[Changer]:
    databases.lake()
    warm(databases.folder("lake"))
    with Session.open(databases.cluster, "lake") as session:

        def change(sql: str) -> tuple[float, int]:
            with restoring(session):
                milliseconds, cursor = timed(session.execute, sql)
                return milliseconds, cursor.rowcount

        yield change


@contextmanager
def heap(databases: Databases) -> Iterator[Changer]:
    """The heap rolls back, so its time leaves out the commit's flush."""
    databases.heap()
    with Session.open(databases.cluster, "heap") as session:
        session.execute(sales.PREWARM)

        def change(sql: str) -> tuple[float, int]:
            with session.transaction(force_rollback=True):
                for number in range(len(sales.BTREES)):
                    session.execute(f"DROP INDEX IF EXISTS btree_{number}")
                milliseconds, cursor = timed(session.execute, sql)
                return milliseconds, cursor.rowcount

        yield change
        session.execute("VACUUM (FREEZE) sales")


@contextmanager
def duckdb(inputs: Inputs) -> Iterator[Changer]:
    """DuckDB rolls back too, in a copy of its file."""
    copy = inputs.folder / "changed.duckdb"
    shutil.copy(inputs.duckdb_native(), copy)
    with inputs.connect(copy) as connection:

        def change(sql: str) -> tuple[float, int]:
            connection.execute("BEGIN")
            milliseconds, result = timed(connection.execute, sql)
            ((count,),) = result.fetchall()
            connection.execute("ROLLBACK")
            return milliseconds, count

        yield change
    copy.unlink()


def time_scans_around_delete(databases: Databases) -> dict[str, float]:
    """The scan class before and after a DELETE, and through as_of."""
    scans = [query.sql for query in sales.read_queries() if query.query_class == "scan"]
    runs: dict[str, list[float]] = {"before": [], "after": [], "as_of": []}
    with Session.open(databases.cluster, "lake") as session:
        past = f"FROM carbonlake.as_of(NULL::sales, {session.value(VERSION)})"
        for sql in scans:
            engines = {
                "before": session.rows,
                "as_of": lambda text: session.rows(text.replace("FROM sales", past)),
            }
            times = race(engines, [sql] * (RUNS + 1), min)
            with restoring(session):
                session.execute(DELETE)
                times |= race({"after": session.rows}, [sql] * (RUNS + 1), min)
            for name, milliseconds in times.items():
                runs[name].append(milliseconds)
    return {name: statistics.geometric_mean(times) for name, times in runs.items()}


def run(databases: Databases, inputs: Inputs, engines: Sequence[str], seed: int) -> Figures:
    figures = Figures("Changes, ms")
    customers = random.Random(seed).sample(range(1, inputs.rows // 10), CHANGE_RUNS)
    with ExitStack() as stack:
        changers = {"lake": stack.enter_context(lake(databases))}
        if "heap" in engines:
            changers["heap"] = stack.enter_context(heap(databases))
        if "duckdb" in engines:
            changers["duckdb"] = stack.enter_context(duckdb(inputs))
        for what, (sql, target) in CHANGES.items():
            progress(what)
            statements = [sql.format(customer=customer) for customer in customers]
            runs = {name: list(map(change, statements)) for name, change in changers.items()}
            counts = {name: [(count,) for _, count in each] for name, each in runs.items()}
            for name in changers:
                require_same(f"rows changed by {name}", sql, counts[name], counts["lake"])
            figures.cells[what] = {
                name: statistics.median(ms for ms, _ in each) for name, each in runs.items()
            }
            figures.compare(what, "lake", "heap", target)
            figures.compare(what, "lake", "duckdb")
    figures.cells["scan class"] = time_scans_around_delete(databases)
    figures.compare("scan class", "after", "before", 1.2)
    figures.compare("scan class", "as_of", "before")
    return figures
