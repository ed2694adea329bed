"""The benchmark's main section: checks each engine's answers, then times its queries."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from bench.answers import Row, require_same
from bench.constants import SAMPLED_CLASSES, Constants
from bench.engines import OURS, Connection, Engine
from bench.measure import PeakMemory, private_bytes, timed, warm
from bench.report import MEGABYTE, Ratio, figure, print_table, progress
from bench.sales import CLASSES, Query

RUNS = 7
QUERY_SAMPLE_SECONDS = 0.002

# Each of our engines, and the peers that its figures are divided by.
COMPARISONS = {
    "lake": ("duckdb", "duckdb-parquet", "heap", "btree"),
    "rows": ("duckdb", "duckdb-parquet", "btree"),
    "attached": ("duckdb-parquet",),
}
TARGETS = {
    ("lake", "duckdb", "scan"): 1 / 2,
    ("lake", "duckdb", "olap"): 1 / 4,
    ("lake", "duckdb", "lookup"): 1 / 10,
    ("lake", "duckdb", "join"): 1.0,
    ("lake", "duckdb-parquet", "olap"): 1 / 20,
    ("lake", "duckdb-parquet", "lookup"): 1 / 50,
    ("rows", "duckdb", "lookup"): 1 / 25,
    ("rows", "duckdb-parquet", "lookup"): 1 / 150,
    ("attached", "duckdb-parquet", "scan"): 1.0,
    ("attached", "duckdb-parquet", "olap"): 1.0,
}


@dataclass(frozen=True)
class Timing:
    """One engine's figures for one query."""

    warm_ms: float
    runs_ms: list[float]
    first_ms: float
    peak_private_bytes: int | None


@dataclass(frozen=True)
class Results:
    # By query, then by engine.
    timings: dict[str, dict[str, Timing]]
    # By engine: what its warm backend holds after all queries.
    final_private_bytes: dict[str, int]
    ratios: list[Ratio]


def require_agreement(query: Query, sql: str, answers: Mapping[str, list[Row]]) -> None:
    """Compare all answers with the first."""
    (reference, expected), *others = answers.items()
    for name, rows in others:
        require_same(f"{query.name}: {name} against {reference}", sql, rows, expected)


def check_answers(
    engines: Mapping[str, Engine], queries: Sequence[Query], constants: Constants
) -> None:
    """Compare answers for the fixed constants, and for sampled ones, which always find rows."""
    progress(f"comparing the answers of {', '.join(engines)}")
    with ExitStack() as stack:
        connections = {name: stack.enter_context(engine()) for name, engine in engines.items()}
        for query in queries:
            for sql in dict.fromkeys([query.sql, constants.draw(query)]):
                answers = {name: each.fetch(sql) for name, each in connections.items()}
                require_agreement(query, sql, answers)


def on_new_connection(engine: Engine, first_sql: str, second_sql: str) -> tuple[float, int | None]:
    """The first query's milliseconds, and the peak memory of a second, as sampling costs time."""
    with engine() as connection:
        first_ms, _ = timed(connection.fetch, first_sql)
        if connection.backend_pid is None:
            return first_ms, None
        with PeakMemory(connection.backend_pid, QUERY_SAMPLE_SECONDS) as memory:
            connection.fetch(second_sql)
        return first_ms, memory.peak_bytes


def time_query(
    query: Query,
    constants: Constants,
    engines: Mapping[str, Engine],
    connections: Mapping[str, Connection],
) -> dict[str, Timing]:
    warm_up, first, second, *variants = (constants.draw(query) for _ in range(3 + RUNS))
    summarize = statistics.median if query.query_class in SAMPLED_CLASSES else min
    timings, answers = {}, {}
    for name, connection in connections.items():
        # A query with new constants reads parts of the files that no earlier one has.
        warm(connection.data)
        connection.fetch(warm_up)
        runs = [timed(connection.fetch, sql) for sql in variants]
        runs_ms, answers[name] = [ms for ms, _ in runs], [rows for _, rows in runs]
        first_ms, peak_bytes = on_new_connection(engines[name], first, second)
        timings[name] = Timing(summarize(runs_ms), runs_ms, first_ms, peak_bytes)
    for run, sql in enumerate(variants):
        require_agreement(query, sql, {name: rows[run] for name, rows in answers.items()})
    times = ", ".join(f"{name} {figure(timing.warm_ms)}" for name, timing in timings.items())
    progress(f"{query.name}: {times} ms")
    return timings


def class_means(timings: Mapping[str, Mapping[str, Timing]]) -> dict[str, dict[str, float]]:
    """The geometric mean of warm milliseconds, by class and then by engine."""
    means = {}
    for query_class in CLASSES:
        if members := [row for name, row in timings.items() if name.startswith(query_class)]:
            means[query_class] = {
                engine: statistics.geometric_mean(row[engine].warm_ms for row in members)
                for engine in members[0]
            }
    return means


def class_ratios(means: Mapping[str, Mapping[str, float]]) -> list[Ratio]:
    # A ratio of geometric means equals the geometric mean of the ratios.
    return [
        Ratio(f"{name}: {ours} / {peer}", row[ours] / row[peer], TARGETS.get((ours, peer, name)))
        for ours, peers in COMPARISONS.items()
        for peer in peers
        for name, row in means.items()
        if ours in row and peer in row
    ]


def query_ratios(timings: Mapping[str, Mapping[str, Timing]]) -> list[Ratio]:
    """The targets that a class's warm mean does not show."""

    def rows(query_class: str, peer: str) -> list[tuple[Timing, Timing]]:
        return [
            (row["lake"], row[peer])
            for name, row in timings.items()
            if name.startswith(query_class) and "lake" in row and peer in row
        ]

    ratios = []
    if scans := [ours.warm_ms / peer.warm_ms for ours, peer in rows("scan", "duckdb")]:
        ratios.append(Ratio("worst scan: lake / duckdb", max(scans), 1.0))
    if firsts := [ours.first_ms / peer.warm_ms for ours, peer in rows("lookup", "duckdb-parquet")]:
        mean = statistics.geometric_mean(firsts)
        ratios.append(Ratio("first lookup: lake / warm duckdb-parquet", mean, 0.25))
    return ratios


def run(engines: Mapping[str, Engine], queries: Sequence[Query], constants: Constants) -> Results:
    with ExitStack() as stack:
        connections = {name: stack.enter_context(engine()) for name, engine in engines.items()}
        timings = {q.name: time_query(q, constants, engines, connections) for q in queries}
        pids = {name: connection.backend_pid for name, connection in connections.items()}
        memory = {name: private_bytes(pid) for name, pid in pids.items() if pid}
    return Results(timings, memory, class_ratios(class_means(timings)) + query_ratios(timings))


def show(results: Results) -> None:
    engines = sorted(next(iter(results.timings.values())), key=lambda name: name not in OURS)

    def rows(names: Sequence[str], value: Callable[[Timing], float | None]) -> list[list[str]]:
        return [
            [query, *(figure(value(row[name])) for name in names)]
            for query, row in results.timings.items()
        ]

    means = [
        [f"{query_class} (geometric mean)", *(figure(row[name]) for name in engines)]
        for query_class, row in class_means(results.timings).items()
    ]
    print_table("Warm queries, ms", ["", *engines], rows(engines, lambda t: t.warm_ms) + means)
    first = rows(engines, lambda t: t.first_ms)
    print_table("First query of a new connection, ms", ["", *engines], first)

    if servers := [name for name in engines if name in results.final_private_bytes]:
        peaks = rows(servers, lambda t: (t.peak_private_bytes or 0) / MEGABYTE)
        final = [figure(results.final_private_bytes[name] / MEGABYTE) for name in servers]
        peaks.append(["held after all queries", *final])
        print_table("Peak private memory of the backend, MB", ["", *servers], peaks)
