"""TPC-H's tables: their definitions, and their rows, which Trino generates."""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench import sales
from bench.inputs import quote
from bench.programs import program_folder
from bench.report import progress
from harness.trino import run_trino

# The primary key, and then the foreign keys that it does not begin with.
KEYS = {
    "region": ("r_regionkey",),
    "nation": ("n_nationkey", "n_regionkey"),
    "part": ("p_partkey",),
    "supplier": ("s_suppkey", "s_nationkey"),
    "partsupp": ("ps_partkey, ps_suppkey", "ps_suppkey"),
    "customer": ("c_custkey", "c_nationkey"),
    "orders": ("o_orderkey", "o_custkey"),
    "lineitem": ("l_orderkey, l_linenumber", "l_partkey, l_suppkey", "l_suppkey"),
}


@dataclass(frozen=True)
class Table:
    name: str
    create: str

    @property
    def primary_key(self) -> str:
        return KEYS[self.name][0]

    def lake_options(self) -> str:
        """Sorted by the primary key, as the heap is, with each key's first column indexed."""
        indexed = ", ".join(key.partition(",")[0] for key in KEYS[self.name])
        return f"sort_columns = '{self.primary_key}', index_columns = '{indexed}'"

    def create_btrees(self) -> str:
        statements = [f"ALTER TABLE {self.name} ADD PRIMARY KEY ({self.primary_key})"]
        statements += [f"CREATE INDEX ON {self.name} ({key})" for key in KEYS[self.name][1:]]
        return ";".join(statements)


def read_tables() -> list[Table]:
    found = re.findall(r"^(CREATE TABLE (\w+) .*);$", sales.read_sql("tpch_tables.sql"), re.M)
    return [Table(name, create) for create, name in found]


def generate(folder: Path, scale: float) -> Path:
    """Returns a folder with a CSV file for each table, and `tpch.duckdb`. Reuses a finished one."""
    target = folder / f"sf{scale:g}"
    if target.exists():
        return target
    progress(f"generating TPC-H at scale factor {scale:g}")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        root = Path(temporary)
        with run_trino(program_folder("trino"), root) as trino:
            trino.rows("CREATE SCHEMA hive.made")
            for name in KEYS:
                trino.rows(f'CREATE TABLE hive.made.{name} AS TABLE tpch."{target.name}".{name}')
        made = root / "made"
        made.mkdir()
        with duckdb.connect(made / "tpch.duckdb") as connection:
            connection.execute("SET enable_progress_bar = false")
            for table in read_tables():
                files = quote(root / "metastore/made" / table.name / "2*")
                connection.execute(
                    f"{table.create};"
                    f"INSERT INTO {table.name} FROM read_parquet({files})"
                    f" ORDER BY {table.primary_key};"
                    f"COPY {table.name} TO {quote(made / f'{table.name}.csv')} (FORMAT csv, HEADER)"
                )
        return made.rename(target)
