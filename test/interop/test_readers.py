"""The table of readers and features in docs/scaling-out.md is true."""

import re

import deltalake
import polars
import pytest
from agreement import find_difference, register

from harness.peers import read_delta
from harness.trino import TrinoError
from tools import ROOT

APPENDS = "INSERT INTO @ (id) VALUES (0);" * 11  # More than lie between two checkpoints.

# Each feature's columns and options beyond the usual ones, and what is then done to the table.
FEATURES = {
    "A new native table": ("", "", ""),
    "Indexes and column groups": ("", "index_columns = 's', column_groups = '*'", ""),
    "Partitions and buckets": ("", "partition_by = 'p', bucket_by = 'id', buckets = 2", ""),
    "Arrays": (", ARRAY[i, NULL] AS a", "", ""),
    "A checkpoint": ("", "", APPENDS),
    "`timestampNtz`": (", TIMESTAMP '2024-01-01' + i * INTERVAL '1.000001 s' AS t", "", ""),
    "`deletionVectors`": ("", "", "DELETE FROM @ WHERE id % 7 = 0"),
    "The same, in a checkpoint": ("", "", "DELETE FROM @ WHERE id % 7 = 0;" + APPENDS),
    "The same, with partitions": ("", "partition_by = 'p'", "DELETE FROM @ WHERE id % 7 = 0"),
    "`columnMapping`": ("", "", "ALTER TABLE @ RENAME s TO z; ALTER TABLE @ DROP p"),
}

REFUSALS = (TrinoError, deltalake.exceptions.DeltaError)


def documented(feature):
    text = (ROOT / "docs/scaling-out.md").read_text()
    (cells,) = re.findall(rf"^\| {re.escape(feature)}[^|]*\|(.*)\|$", text, re.MULTILINE)
    return [cell.strip(" *").lower().split(" or ") for cell in cells.split("|")]


@pytest.mark.parametrize("feature", FEATURES)
def test_who_reads(db, trino, lake, feature):
    columns, options, script = FEATURES[feature]
    name = f"feature_{list(FEATURES).index(feature)}"
    url, storage = f"{lake.url}/{name}", lake.storage_options()
    listed = ", ".join(filter(None, [f"location = '{url}', server = 'store'", options]))
    db.execute(f"""CREATE TABLE {name} USING carbonlake WITH ({listed}) AS
                   SELECT i AS id, i % 3 AS p, md5(i::text) AS s {columns}
                   FROM generate_series(1, 5000) i""")
    for statement in filter(None, script.split(";")):
        db.execute(statement.replace("@", name))

    def by_trino():
        register(trino, name, url)
        return trino.rows(f"TABLE delta.lake.{name}")

    def by_pyarrow():
        return deltalake.DeltaTable(url, storage_options=storage).to_pyarrow_table().to_pylist()

    def by_polars():
        return polars.read_delta(url, storage_options=storage, credential_provider=None).rows()

    def verdict(read):
        try:
            rows = read()
        except REFUSALS:
            return "fails"
        return "reads" if find_difference(rows, db.rows(f"TABLE {name}")) is None else "misreads"

    readers = (
        by_trino,
        lambda: read_delta(url, storage_options=storage).to_pylist(),
        by_pyarrow,
        by_polars,
    )
    verdicts = [verdict(read) for read in readers]
    pairs = zip(verdicts, documented(feature), strict=True)
    assert all(found in allowed for found, allowed in pairs), verdicts
