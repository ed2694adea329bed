"""The benchmark's commits section: a table with a long history, beside one with a short one."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench.answers import Row, require_same
from bench.figures import Figures
from bench.inputs import quote
from bench.measure import timed
from bench.report import progress
from harness.cluster import Cluster
from harness.session import Session

FACTOR = 100
# Together they span the longest interval between checkpoints.
ROUNDS, COMMITS_PER_ROUND = 20, 5
MAX_SLOWDOWN = 1.5
# The writers compact, so the number of files does not depend on a worker's timing.
SETTINGS = {"shared_preload_libraries": "", "fsync": "off"}
KINDS = ("native", "foreign")
TOTALS = "SELECT count(*), sum(id) FROM {}"

# For each figure: how its samples are summarized, and its target.
FIGURES: dict[str, tuple[Callable[[list[float]], float], float | None]] = {
    "median commit": (statistics.median, MAX_SLOWDOWN),
    "mean commit": (statistics.mean, MAX_SLOWDOWN),
    "first query": (statistics.median, MAX_SLOWDOWN),
    "warm query": (statistics.median, MAX_SLOWDOWN),
    "as_of a version": (statistics.median, MAX_SLOWDOWN),
    "as_of a time": (statistics.median, None),
    "history": (statistics.median, None),
}


def totals(rows: int) -> list[Row]:
    return [(rows, rows * (rows - 1) // 2)]


class Table:
    """A table of the ids from 0 up, and the session that writes it."""

    def __init__(self, session: Session, name: str, folder: Path | None) -> None:
        """It is foreign if it has a `folder`."""
        self.session, self.name, self.rows = session, name, 0
        self.past_rows = self.past_version = 0
        self.samples: defaultdict[str, list[float]] = defaultdict(list)
        columns = "(id bigint, note text)"
        if folder is None:
            session.execute(f"CREATE TABLE {name} {columns} USING carbonlake")
        else:
            session.execute(
                f"CREATE FOREIGN TABLE {name} {columns} SERVER carbonlake"
                f" OPTIONS (location {quote(folder)}, create 'true', auto_maintenance 'on')"
            )

    def append(self, rows: int) -> float:
        """Commit some rows. Returns the milliseconds."""
        ids = f"generate_series({self.rows}, {self.rows + rows - 1}) id"
        self.rows += rows
        return timed(self.session.execute, f"INSERT INTO {self.name} SELECT id, 'n' FROM {ids}")[0]

    def fill(self, commits: int, rows_each: int) -> None:
        """Also notes the version that is half way, which the rounds then travel to."""
        for done in range(1, commits + 1):
            self.append(rows_each)
            if done == (commits + 1) // 2:
                self.past_rows, self.past_version = self.rows, self.state("version")

    def state(self, column: str) -> int:
        query = f"SELECT {column} FROM carbonlake.tables WHERE table_name = %s::regclass"
        return int(self.session.value(query, [self.name]))

    def sample(self, figure: str, session: Session, sql: str, expected: list[Row]) -> None:
        milliseconds, rows = timed(session.rows, sql)
        require_same(self.name, sql, rows, expected)
        self.samples[figure].append(milliseconds)

    def run_round(self) -> None:
        commits = [self.append(1) for _ in range(COMMITS_PER_ROUND)]
        self.samples["median commit"] += commits
        self.samples["mean commit"] += commits
        as_of = TOTALS.format(f"carbonlake.as_of(NULL::{self.name}, {{}})")
        with self.session.another() as fresh:
            fresh.execute("LOAD 'carbonlake'")
            for figure in ("first query", "warm query"):
                self.sample(figure, fresh, TOTALS.format(self.name), totals(self.rows))
            past = totals(self.past_rows)
            self.sample("as_of a version", fresh, as_of.format(self.past_version), past)
            self.sample("as_of a time", fresh, as_of.format("at => now()"), totals(self.rows))

    def read_history(self) -> None:
        sql = f"SELECT count(*) FROM carbonlake.history('{self.name}')"
        self.sample("history", self.session, sql, [(self.state("version") + 1,)])


def report(kind: str, tables: Mapping[str, Table], figures: Figures) -> None:
    for column in ("version", "num_files"):
        figures.cells[f"{kind}: {column}"] = {n: table.state(column) for n, table in tables.items()}
    for name, (summarize, target) in FIGURES.items():
        row = f"{kind}: {name}, ms"
        figures.cells[row] = {n: summarize(table.samples[name]) for n, table in tables.items()}
        figures.compare(row, "long", "short", target)


def run(settings: Mapping[str, object], commits: int) -> Figures:
    """Starts a server of its own, with `settings`."""
    few = max(commits // FACTOR, 1)
    figures = Figures(f"The same rows after {few:,} commits and after {few * FACTOR:,}")
    with Cluster({**settings, **SETTINGS}) as cluster, ExitStack() as stack:
        cluster.psql("CREATE EXTENSION carbonlake")

        def create(kind: str, length: str) -> Table:
            folder = cluster.root / length if kind == "foreign" else None
            return Table(stack.enter_context(Session.open(cluster)), f"{kind}_{length}", folder)

        def fill(tables: Mapping[str, Table]) -> None:
            tables["short"].fill(few, FACTOR)
            tables["long"].fill(few * FACTOR, 1)

        pairs = {kind: {n: create(kind, n) for n in ("short", "long")} for kind in KINDS}
        progress(f"making {few * FACTOR:,} commits to a native and a foreign table")
        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, pairs.values()))
        for kind, tables in pairs.items():
            for _ in range(ROUNDS):
                for table in tables.values():
                    table.run_round()
            for table in tables.values():
                table.read_history()
            report(kind, tables, figures)
    return figures
