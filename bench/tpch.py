"""The benchmark's tpch section: queries that we did not choose, beside an indexed heap."""

from __future__ import annotations

import statistics
from functools import partial
from pathlib import Path

from bench import sales, tpch_data
from bench.databases import Databases, Load, copy_statement, measure_load
from bench.figures import Figures, race
from bench.inputs import Inputs
from bench.report import Ratio, figure, progress
from harness.session import Session

TPCH_RUNS = 3
MEAN = "TPC-H (geometric mean)"


def fill(folder: Path, lake: bool, session: Session) -> Load:
    statements = []
    for table in tpch_data.read_tables():
        storage = f" USING carbonlake WITH ({table.lake_options()})" if lake else ""
        statements += [table.create + storage]
        statements += [copy_statement(table.name, folder / f"{table.name}.csv")]
        statements += [] if lake else [table.create_btrees()]
    load = measure_load(session, ";".join(statements))
    session.execute("VACUUM (ANALYZE)")
    return load


def run(databases: Databases, inputs: Inputs, work_dir: Path, scale: float) -> Figures:
    folder = tpch_data.generate(work_dir / "tpch", scale)
    databases.ensure("tpch_heap", str(scale), partial(fill, folder, False), extension=False)
    databases.ensure("tpch_lake", str(scale), partial(fill, folder, True))
    figures = Figures(f"TPC-H at scale factor {scale:g}, ms")
    with (
        Session.open(databases.cluster, "tpch_heap") as heap,
        Session.open(databases.cluster, "tpch_lake") as lake,
        inputs.connect(folder / "tpch.duckdb") as duckdb,
    ):
        heap.execute(sales.PREWARM)
        for query in sales.read_queries("tpch_queries.sql"):
            statements = [query.sql] * (TPCH_RUNS + 1)
            times = race({"btree": heap.rows, "lake": lake.rows}, statements, min)
            # Its answers differ in form: it neither pads char(n) nor divides decimals exactly.
            times |= race({"duckdb": lambda sql: duckdb.execute(sql).fetchall()}, statements, min)
            figures.cells[query.name] = times
            progress(f"{query.name}: " + ", ".join(f"{k} {figure(v)}" for k, v in times.items()))
    runs = list(figures.cells.values())
    worst = max(times["lake"] / times["btree"] for times in runs)
    figures.cells[MEAN] = {
        name: statistics.geometric_mean(t[name] for t in runs) for name in runs[0]
    }
    figures.compare(MEAN, "lake", "btree", 1 / 3)
    figures.compare(MEAN, "lake", "duckdb")
    figures.ratios.append(Ratio("worst TPC-H query: lake / btree", worst, 2.0))
    return figures
