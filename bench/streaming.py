"""The benchmark's streaming section: single-row inserts from four pgbench clients."""

from __future__ import annotations

import re

from bench import sales
from bench.answers import require_same
from bench.databases import Databases
from bench.figures import Figures
from bench.inputs import Inputs
from bench.report import progress
from harness.session import Session

DATABASE = "streaming"
CLIENTS = 4
SECONDS = 20
# Several handovers fall within each run.
STREAMING = "flush_interval = '5 seconds'"
SAMPLE_ROWS = 20
PROTOCOLS = ("simple", "prepared")

TABLES = {
    "heap": sales.create_sales(lake=False),
    "streaming": sales.create_sales(lake=True, options=f"{sales.INDEX_OPTION}, {STREAMING}"),
    "file each": sales.create_sales(lake=True, options=sales.INDEX_OPTION),
}


def literal(value: object) -> str:
    # pgbench would take a colon for the start of a variable.
    text = str(value).replace("'", "''").replace(":", r"\x3a")
    return "NULL" if value is None else f"E'{text}'"


def write_scripts(databases: Databases, inputs: Inputs) -> list[str]:
    """One script for each of some of the workload's rows, with a random order_id."""
    with inputs.connect() as connection:
        connection.execute(sales.read_sql("sales.duckdb.sql"))
        rows = connection.execute(f"FROM sales_rows({inputs.rows}) LIMIT {SAMPLE_ROWS}").fetchall()
    options = []
    for number, row in enumerate(rows):
        script = databases.cluster.root / f"insert-{number}.sql"
        values = ", ".join(map(literal, row[1:]))
        script.write_text(
            f"\\set id random(1, 1000000000000)\nINSERT INTO sales VALUES (:id, {values});\n"
        )
        options.append(f"--file={script}")
    return options


def inserts_per_second(session: Session, table: str, options: list[str]) -> float:
    progress(f"inserting single rows: {table}, {options[0]}")
    session.execute(TABLES[table])
    session.execute("CHECKPOINT")
    load = ["--no-vacuum", f"--client={CLIENTS}", f"--time={SECONDS}"]
    output = session.cluster.run("pgbench", *load, *options, database=DATABASE)
    count = "SELECT count(*) FROM sales"
    (acknowledged,) = re.findall(r"actually processed: (\d+)", output)
    require_same(table, count, session.rows(count), [(int(acknowledged),)])
    session.execute("DROP TABLE sales")
    (rate,) = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
    return float(rate)


def run(databases: Databases, inputs: Inputs) -> Figures:
    figures = Figures(f"Single-row inserts a second, from {CLIENTS} clients")
    scripts = write_scripts(databases, inputs)
    with databases.create(DATABASE) as session:
        for protocol in PROTOCOLS:
            row = f"{protocol} inserts"
            options = [f"--protocol={protocol}", *scripts]
            figures.cells[row] = {t: inserts_per_second(session, t, options) for t in TABLES}
            figures.compare(row, "heap", "streaming", 2.0)
            figures.compare(row, "heap", "file each")
    databases.drop(DATABASE)
    return figures
