"""Generates the benchmark's rows with DuckDB, in each form that an engine starts from."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import duckdb

from bench import sales
from bench.report import progress


def quote(path: Path) -> str:
    """A path as an SQL string literal."""
    return "'" + str(path).replace("'", "''") + "'"


class Inputs:
    """Files in `folder`. Each is made when first asked for, and reused if it is there."""

    def __init__(self, folder: Path, rows: int, threads: int) -> None:
        self.folder = folder
        self.rows = rows
        self.threads = threads

    def of_size(self, rows: int) -> Inputs:
        """The inputs for another number of rows, in a folder beside this one."""
        folder = self.folder.with_name(str(rows))
        folder.mkdir(exist_ok=True)
        return Inputs(folder, rows, self.threads)

    def connect(self, database: Path | str = ":memory:") -> duckdb.DuckDBPyConnection:
        """A new DuckDB instance, with nothing cached."""
        spill = str(self.folder / "duckdb.tmp")
        connection = duckdb.connect(
            database, config={"threads": self.threads, "temp_directory": spill}
        )
        connection.execute("SET enable_progress_bar = false")
        return connection

    def parquet(self) -> Path:
        """One Snappy file in arrival order."""
        return self.file(
            "sales.parquet",
            lambda out: (
                f"{sales.read_sql('sales.duckdb.sql')}"
                f"COPY (FROM sales_rows({self.rows})) TO {out} (FORMAT parquet, COMPRESSION snappy)"
            ),
        )

    def csv(self) -> Path:
        """The same rows in the same order, with a header."""
        return self.file(
            "sales.csv",
            lambda out: f"COPY (FROM {quote(self.parquet())}) TO {out} (FORMAT csv, HEADER)",
        )

    def duckdb_native(self) -> Path:
        """DuckDB's own storage, sorted on our sort columns, with the dimension tables."""
        return self.file(
            "sales.duckdb",
            lambda out: (
                f"ATTACH {out} AS native (TYPE duckdb); USE native;"
                f"CREATE TABLE sales AS FROM read_parquet({quote(self.parquet())})"
                f" ORDER BY {sales.SORT_COLUMNS};"
                f"{sales.create_dimensions(lake=False)} CHECKPOINT"
            ),
        )

    def sorted_parquet(self) -> Path:
        """One zstd file in the order of our sort columns."""
        return self.file(
            "sorted.parquet",
            lambda out: (
                f"ATTACH {quote(self.duckdb_native())} AS native (READ_ONLY);"
                f"COPY native.sales TO {out} (FORMAT parquet, COMPRESSION zstd)"
            ),
        )

    def file(self, name: str, script_for: Callable[[str], str]) -> Path:
        """`script_for` takes a quoted path, and returns the DuckDB statements that write it."""
        path = self.folder / name
        if path.exists():
            return path
        # An interrupted run must not leave a short file under the final name.
        partial = self.folder / f"{name}.partial"
        for leftover in self.folder.glob(f"{partial.name}*"):
            leftover.unlink()
        script = script_for(quote(partial))
        progress(f"generating {name}")
        with self.connect() as connection:
            connection.execute(script)
        partial.chmod(0o644)
        return partial.rename(path)
