"""Builds a Delta table of very many tiny files, without the hours that real commits would take.

Each `day` partition holds hard links to the same FILES_PER_DAY files. File n has the ids from
n * ROWS_PER_FILE up, so a day and an id select one file, and one row in it.
"""

from __future__ import annotations

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

FILES_PER_DAY = 100
ROWS_PER_FILE = 10
VERSION = 10
TIMESTAMP_MS = 1_700_000_000_000

COLUMNS = {"id": "long", "amount": "long", "day": "integer"}

STRING, LONG, INTEGER = pyarrow.string(), pyarrow.int64(), pyarrow.int32()
STRING_MAP = pyarrow.map_(STRING, STRING)
CHECKPOINT_ACTIONS = {
    "protocol": {"minReaderVersion": INTEGER, "minWriterVersion": INTEGER},
    "metaData": {
        "id": STRING,
        "format": pyarrow.struct({"provider": STRING, "options": STRING_MAP}),
        "schemaString": STRING,
        "partitionColumns": pyarrow.list_(STRING),
        "configuration": STRING_MAP,
    },
    "add": {
        "path": STRING,
        "partitionValues": STRING_MAP,
        "size": LONG,
        "modificationTime": LONG,
        "dataChange": pyarrow.bool_(),
        "stats": STRING,
    },
    "remove": {"path": STRING, "deletionTimestamp": LONG, "dataChange": pyarrow.bool_()},
}

Action = dict[str, Any]


def amount_of(row_id: int) -> int:
    return row_id * 3


def write_data_file(path: Path, number: int) -> str:
    """Write file `number` of a day. Returns its statistics."""
    ids = list(range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE))
    columns = {"id": ids, "amount": [amount_of(row_id) for row_id in ids]}
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    statistics = {
        "numRecords": len(ids),
        "minValues": {name: min(values) for name, values in columns.items()},
        "maxValues": {name: max(values) for name, values in columns.items()},
        "nullCount": dict.fromkeys(columns, 0),
    }
    return json.dumps(statistics, separators=(",", ":"))


def write_data_files(folder: Path, days: int) -> list[Action]:
    for day in range(days):
        (folder / f"day={day}").mkdir()
    adds = []
    for number in range(FILES_PER_DAY):
        paths = [f"day={day}/part-{number:05}-{uuid.uuid4()}.parquet" for day in range(days)]
        original = folder / paths[0]
        stats = write_data_file(original, number)
        common = {
            "size": original.stat().st_size,
            "modificationTime": TIMESTAMP_MS,
            "dataChange": False,
            "stats": stats,
        }
        for day, path in enumerate(paths):
            if day > 0:
                os.link(original, folder / path)
            adds.append({"add": {"path": path, "partitionValues": {"day": str(day)}, **common}})
    return adds


def table_actions() -> list[Action]:
    fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in COLUMNS.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": ["day"],
        "configuration": {},
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def write_log(log: Path, actions: list[Action]) -> None:
    """A log that was cleaned up to its checkpoint."""
    log.mkdir()
    schema = pyarrow.schema({n: pyarrow.struct(f) for n, f in CHECKPOINT_ACTIONS.items()})
    checkpoint = pyarrow.Table.from_pylist(actions, schema)
    pyarrow.parquet.write_table(checkpoint, log / f"{VERSION:020}.checkpoint.parquet")
    commit = {"commitInfo": {"timestamp": TIMESTAMP_MS, "operation": "WRITE"}}
    (log / f"{VERSION:020}.json").write_text(json.dumps(commit) + "\n")
    (log / "_last_checkpoint").write_text(json.dumps({"version": VERSION, "size": len(actions)}))


def build(folder: Path, days: int) -> None:
    """Create the table in `folder`, which appears only when it is complete."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    write_log(partial / "_delta_log", table_actions() + write_data_files(partial, days))
    partial.rename(folder)
