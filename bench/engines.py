"""The engines that the benchmark compares, behind one interface."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import sales
from bench.answers import Row
from bench.databases import LAKES, Databases
from bench.inputs import Inputs, quote
from harness.session import Session

# The first of these that a run includes gives the expected answers.
PEERS = ("heap", "btree", "duckdb", "duckdb-parquet")
OURS = ("lake", "rows", "attached")

NO_INDEXES = "-c enable_indexscan=off -c enable_indexonlyscan=off -c enable_bitmapscan=off"
NO_PUSHDOWN = "-c carbonlake.enable_pushdown=off"


@dataclass(frozen=True)
class Connection:
    # Plans and runs a query, and fetches all its rows.
    fetch: Callable[[str], list[Row]]
    # The file or folder that the rows are read from.
    data: Path
    # The server process, for engines that have one.
    backend_pid: int | None = None


# Opens a connection that shares no engine's cache with earlier ones, shared buffers aside.
Engine = Callable[[], AbstractContextManager[Connection]]


@contextmanager
def postgres(databases: Databases, database: str, options: str = "") -> Iterator[Connection]:
    with Session.open(databases.cluster, database, options=options) as session:
        data = databases.inputs.parquet() if database == "attached" else databases.folder(database)
        yield Connection(session.rows, data, session.info.backend_pid)


@contextmanager
def duckdb(inputs: Inputs, parquet: bool) -> Iterator[Connection]:
    with inputs.connect() as connection:
        connection.execute(f"ATTACH {quote(inputs.duckdb_native())} AS native (READ_ONLY)")
        connection.execute("USE native")
        if parquet:
            connection.execute("SET parquet_metadata_cache = true")  # We cache footers too.
            connection.execute(f"CREATE TEMP VIEW sales AS FROM {quote(inputs.parquet())}")
        data = inputs.parquet() if parquet else inputs.duckdb_native()
        yield Connection(lambda sql: connection.execute(sql).fetchall(), data)


def prepare(name: str, databases: Databases, inputs: Inputs, joins: bool) -> Engine:
    """Load whatever the engine lacks."""
    if name in ("duckdb", "duckdb-parquet"):
        inputs.duckdb_native()
        return partial(duckdb, inputs, parquet=name == "duckdb-parquet")
    if name in ("heap", "btree"):
        databases.heap()
        if name == "btree":
            databases.index_heap()
        databases.cluster.psql(sales.PREWARM, "heap")
        return partial(postgres, databases, "heap", NO_INDEXES if name == "heap" else "")
    if name in LAKES:
        databases.lake(name)
    else:
        databases.attach(dimensions=joins)
    return partial(postgres, databases, name)


def without_pushdown(name: str, databases: Databases) -> Engine:
    """One of OURS, already prepared, with PostgreSQL doing all the work."""
    return partial(postgres, databases, name, NO_PUSHDOWN)
