"""Reads our tables with other engines."""

from __future__ import annotations

from pathlib import Path

import deltalake
import pyarrow


def read_delta(
    location: Path | str, version: int | None = None, storage_options: dict[str, str] | None = None
) -> pyarrow.Table:
    """All rows of a Delta table as delta-rs reads them, in no particular order."""
    table = deltalake.DeltaTable(str(location), version=version, storage_options=storage_options)
    # Unlike to_pyarrow_table, this reads column mapping and deletion vectors.
    engine = deltalake.QueryBuilder()
    # With more, delta-rs 1.5 applies a deletion vector to a large file's batches out of order.
    engine.execute("SET datafusion.execution.target_partitions = 1").read_all()
    result = engine.register("t", table).execute("SELECT * FROM t")
    rows = pyarrow.table(result.read_all())
    # pyarrow can neither sort nor filter the view types that delta-rs returns.
    return rows.cast(pyarrow.schema(table.schema().to_arrow()))
