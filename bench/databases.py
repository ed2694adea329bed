"""Loads the benchmark's tables into PostgreSQL, each form in a database of its own."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from bench import sales
from bench.inputs import Inputs, quote
from bench.measure import PeakMemory, timed, warm
from bench.report import progress
from harness.cluster import Cluster
from harness.session import Session

LOAD_SAMPLE_SECONDS = 0.02

# The databases that hold the sales table as a lake table, and its options in each.
LAKES = {
    "lake": sales.INDEX_OPTION,
    "rows": f"{sales.INDEX_OPTION}, column_groups = '*'",
    "unindexed": "",
}


@dataclass
class Load:
    """What it cost to fill a table."""

    seconds: float
    peak_private_bytes: int
    size_bytes: int = 0
    memory_limit_bytes: int | None = None
    # Whether an earlier run measured this.
    kept: bool = False


def measure_load(session: Session, statement: str) -> Load:
    progress(f"loading the database {session.database}")
    with PeakMemory(session.info.backend_pid, LOAD_SAMPLE_SECONDS) as memory:
        milliseconds, _ = timed(session.execute, statement)
    return Load(milliseconds / 1000, memory.peak_bytes)


def copy_statement(table: str, csv: Path) -> str:
    return f"COPY {table} FROM {quote(csv)} (FORMAT csv, HEADER)"


def load_statement(table: str, csv: Path) -> str:
    return f"SELECT carbonlake.load('{table}', {quote(csv)})"


def measure_lake(session: Session, load: Load) -> None:
    """Add the size of the lake table `sales`, and the session's memory limit."""
    files = (path for path in session.location("sales").rglob("*") if path.is_file())
    load.size_bytes = sum(path.stat().st_size for path in files)
    limit = "SELECT pg_size_bytes(current_setting('carbonlake.memory_limit'))"
    load.memory_limit_bytes = session.value(limit)


def script_digest(script: str) -> str:
    """The same for SQL scripts that differ only in comments, COMMENT statements and spacing."""
    ignored = r"--.*|^COMMENT ON (?:[^';]|'[^']*')*;"
    kept = re.sub(rf"('[^']*')|{ignored}", lambda found: found[1] or "", script, flags=re.M)
    return hashlib.sha256(" ".join(kept.split()).encode()).hexdigest()


class Databases:
    """Creates databases on demand.

    A finished load leaves its figures in the database's comment. A later run reuses the database
    if they are there, and if the options and the extension's SQL, comments aside, are unchanged.
    Those in `keep` are reused whatever has changed.
    """

    def __init__(
        self, cluster: Cluster, inputs: Inputs, lake_options: str = "", keep: Sequence[str] = ()
    ) -> None:
        self.cluster = cluster
        self.inputs = inputs
        self._lake_options = lake_options
        self._keep = keep
        self._loads: dict[str, Load] = {}

    def heap(self) -> Load:
        return self.ensure("heap", "", self._load_heap, extension=False)

    def lake(self, name: str = "lake") -> Load:
        """One of LAKES."""
        return self.ensure_sales(name, LAKES[name], self.inputs)

    def ensure_sales(self, name: str, options: str, inputs: Inputs) -> Load:
        return self.ensure_lake(name, options, partial(_load_lake, inputs))

    def ensure_lake(self, name: str, options: str, fill: Callable[[str, Session], Load]) -> Load:
        """`fill` gets the table's options, with those of the command line."""
        options = ", ".join(filter(None, [options, self._lake_options]))
        return self.ensure(name, options, partial(fill, options))

    def kept_heap(self) -> Load | None:
        """The heap's figures, if they can be had without loading it."""
        return self._loads.get("heap") or self._recorded("heap", "")

    def index_heap(self) -> None:
        self.heap()
        with Session.open(self.cluster, "heap") as session:
            for number, columns in enumerate(sales.BTREES):
                if session.value("SELECT to_regclass(%s)", [f"btree_{number}"]) is None:
                    progress(f"building a B-tree on ({columns})")
                    session.execute(f"CREATE INDEX btree_{number} ON sales ({columns})")
                    session.execute("CHECKPOINT")

    def attach(self, dimensions: bool) -> None:
        """Attach DuckDB's Parquet file. The dimension tables take a scan, so they are optional."""
        with self.create("attached") as session:
            session.execute(f"SELECT carbonlake.attach('sales', {quote(self.inputs.parquet())})")
            if dimensions:
                session.execute(sales.create_dimensions(lake=True))
                session.execute("ANALYZE sales, stores, customers")

    def create(self, name: str, extension: bool = True) -> Session:
        """Replace a database with an empty one, and connect to it."""
        self.drop(name)
        self.cluster.psql(f"CREATE DATABASE {name}")
        if extension:
            self.cluster.psql("CREATE EXTENSION carbonlake", name)
        return Session.open(self.cluster, name)

    def drop(self, name: str) -> None:
        folder = self.folder(name)
        self.cluster.psql(f"DROP DATABASE IF EXISTS {name}")
        shutil.rmtree(folder, ignore_errors=True)

    def folder(self, name: str) -> Path:
        """Where a database's lake tables are. It does not exist unless the database does."""
        oid = self.cluster.psql(f"SELECT oid FROM pg_database WHERE datname = '{name}'")
        return self.cluster.data_dir / "carbonlake" / (oid or "none")

    def ensure(
        self, name: str, recipe: str, fill: Callable[[Session], Load], extension: bool = True
    ) -> Load:
        """Create a database and `fill` it, unless it was made from the same recipe before."""
        recipe += self._extension_digest() if extension else ""
        if name not in self._loads:
            if (load := self._recorded(name, recipe)) is None:
                with self.create(name, extension) as session:
                    load = fill(session)
                self._record(name, recipe, load)
            self._loads[name] = load
        return self._loads[name]

    def _recorded(self, name: str, recipe: str) -> Load | None:
        comment = self.cluster.psql(
            "SELECT shobj_description(oid, 'pg_database') FROM pg_database"
            f" WHERE datname = '{name}'"
        )
        record = json.loads(comment or "{}")
        usable = record and (record["recipe"] == recipe or name in self._keep)
        return Load(**record["load"] | {"kept": True}) if usable else None

    def _record(self, name: str, recipe: str, load: Load) -> None:
        record = json.dumps({"recipe": recipe, "load": asdict(load)})
        self.cluster.psql(f"COMMENT ON DATABASE {name} IS $record${record}$record$")
        # Otherwise the load's dirty pages would be written during what is timed next.
        self.cluster.psql("CHECKPOINT")

    def _extension_digest(self) -> str:
        folder = Path(self.cluster.psql("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"))
        scripts = sorted(folder.glob("extension/carbonlake--*.sql"))
        return script_digest("".join(script.read_text() for script in scripts))

    def _load_heap(self, session: Session) -> Load:
        session.execute(sales.create_sales(lake=False))
        warm(self.inputs.csv())
        load = measure_load(session, copy_statement("sales", self.inputs.csv()))
        session.execute("VACUUM (FREEZE) sales")
        session.execute(sales.create_dimensions(lake=False))
        session.execute("VACUUM (ANALYZE) sales, stores, customers")
        load.size_bytes = session.value("SELECT pg_table_size('sales')")
        return load


def _load_lake(inputs: Inputs, options: str, session: Session) -> Load:
    session.execute(sales.create_sales(lake=True, options=options))
    warm(inputs.csv())
    load = measure_load(session, load_statement("sales", inputs.csv()))
    session.execute(sales.create_dimensions(lake=True))
    session.execute("ANALYZE sales, stores, customers")
    measure_lake(session, load)
    return load
