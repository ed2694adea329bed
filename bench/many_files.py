"""The benchmark's many-files section: opening a Delta table whose log is large."""

from __future__ import annotations

import random
import statistics
from dataclasses import dataclass
from pathlib import Path

import deltalake

from bench import wide_log
from bench.answers import WrongAnswer, require_same
from bench.databases import Databases
from bench.inputs import quote
from bench.measure import private_bytes, timed
from bench.queries import RUNS
from bench.report import MEGABYTE, Ratio, figure, print_table, progress
from harness.session import Session

DATABASE = "many_files"


@dataclass(frozen=True)
class Results:
    files: int
    delta_rs_open_ms: float
    first_query_ms: float
    second_query_ms: float
    private_bytes: int
    ratios: list[Ratio]


def open_with_delta_rs(folder: Path, files: int) -> float:
    milliseconds, table = timed(deltalake.DeltaTable, str(folder))
    if (found := len(table.file_uris())) != files:
        raise WrongAnswer(f"delta-rs sees {found} files in {folder}, expected {files}")
    return milliseconds


def pruned_query(session: Session, day: int, row_id: int) -> float:
    sql = f"SELECT day, id, amount FROM events WHERE day = {day} AND id = {row_id}"
    milliseconds, rows = timed(session.rows, sql)
    require_same("many files", sql, rows, [(day, row_id, wide_log.amount_of(row_id))])
    return milliseconds


def run(databases: Databases, work_dir: Path, files: int, seed: int) -> Results:
    days = max(files // wide_log.FILES_PER_DAY, 1)
    files = days * wide_log.FILES_PER_DAY
    folder = work_dir / f"files-{files}"
    if not folder.exists():
        progress(f"generating a Delta table of {files:,} files")
        wide_log.build(folder, days)
    with databases.create(DATABASE) as session:
        session.execute(f"SELECT carbonlake.attach('events', {quote(folder)})")

    generator = random.Random(seed)
    ids = generator.sample(range(wide_log.FILES_PER_DAY * wide_log.ROWS_PER_FILE), 2 * RUNS)
    opens, firsts, seconds, held_bytes = [], [], [], 0
    for _ in range(RUNS):
        opens.append(open_with_delta_rs(folder, files))
        with Session.open(databases.cluster, DATABASE) as session:
            firsts.append(pruned_query(session, generator.randrange(days), ids.pop()))
            seconds.append(pruned_query(session, generator.randrange(days), ids.pop()))
            held_bytes = max(held_bytes, private_bytes(session.info.backend_pid))

    open_ms, first_ms, second_ms = map(statistics.median, (opens, firsts, seconds))
    ratios = [
        Ratio("many files: first query / delta-rs open", first_ms / open_ms, 1.0),
        Ratio("many files: second query / first", second_ms / first_ms, 0.1),
    ]
    return Results(files, open_ms, first_ms, second_ms, held_bytes, ratios)


def show(results: Results) -> None:
    rows = [
        ["delta-rs opens it, ms", figure(results.delta_rs_open_ms)],
        ["first pruned query of a new connection, ms", figure(results.first_query_ms)],
        ["second pruned query, ms", figure(results.second_query_ms)],
        ["private memory of the backend, MB", figure(results.private_bytes / MEGABYTE)],
    ]
    print_table(f"A Delta table of {results.files:,} files", ["", "figure"], rows)
