"""The benchmark's scaling section: more threads, more rows, and a pre-aggregate."""

from __future__ import annotations

import statistics
from contextlib import ExitStack

from bench import sales
from bench.constants import Constants
from bench.databases import LAKES, Databases
from bench.figures import Figures, race
from bench.inputs import Inputs
from bench.measure import warm
from bench.queries import RUNS
from harness.session import Session

KEY_LOOKUPS = ("lookup-2", "lookup-4")
LOOKUP_RUNS = 50
PREAGGREGATE = """
    SELECT carbonlake.preaggregate('sales', 'by_category', '{prod_category, channel}',
        '{count(*), sum(net_amount), avg(weight_kg), max(unit_price)}')"""


def time_threads(databases: Databases, figures: Figures) -> None:
    with ExitStack() as stack:
        sessions = {
            name: stack.enter_context(
                Session.open(databases.cluster, "lake", options=f"-c carbonlake.max_threads={n}")
            )
            for name, n in (("one thread", 1), ("two threads", 2))
        }
        engines = {name: session.rows for name, session in sessions.items()}
        scans = [query for query in sales.read_queries() if query.query_class == "scan"]
        runs = [race(engines, [query.sql] * (RUNS + 1), min) for query in scans]
    figures.cells["scan class"] = {
        name: statistics.geometric_mean(times[name] for times in runs) for name in engines
    }
    figures.compare("scan class", "two threads", "one thread", 1 / 1.7)


def time_preaggregate(databases: Databases, figures: Figures) -> None:
    statements = [sales.find_query("scan-2").sql] * (RUNS + 1)
    with Session.open(databases.cluster, "lake") as session:
        times = race({"scanned": session.rows}, statements, min)
        session.execute(PREAGGREGATE)
        try:
            times |= race({"pre-aggregated": session.rows}, statements, min)
        finally:
            session.execute("SELECT carbonlake.drop_preaggregate('sales', 'by_category')")
    figures.cells["scan-2"] = times
    figures.compare("scan-2", "pre-aggregated", "scanned", 0.05)


def time_key_lookups(databases: Databases, database: str, inputs: Inputs, seed: int) -> float:
    constants = Constants(inputs, seed)
    medians: list[float] = []
    warm(databases.folder(database))
    with Session.open(databases.cluster, database) as session:
        for query in map(sales.find_query, KEY_LOOKUPS):
            statements = [constants.draw(query) for _ in range(LOOKUP_RUNS + 1)]
            medians += race({database: session.rows}, statements).values()
    return statistics.geometric_mean(medians)


def run(databases: Databases, inputs: Inputs, seed: int) -> Figures:
    figures = Figures("Scaling, ms")
    databases.lake()
    time_threads(databases, figures)
    time_preaggregate(databases, figures)
    tenth = inputs.of_size(inputs.rows // 10)
    databases.ensure_sales("tenth", LAKES["lake"], tenth)
    figures.cells["key lookup"] = {
        "all rows": time_key_lookups(databases, "lake", inputs, seed),
        "a tenth": time_key_lookups(databases, "tenth", tenth, seed),
    }
    figures.compare("key lookup", "all rows", "a tenth", 2.0)
    return figures
