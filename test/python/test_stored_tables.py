"""What earlier releases stored can still be used. See test/stored/README.md."""

import json
import shutil
import struct

import pyarrow.parquet as pq
import pytest

from harness.account import give_to_server
from harness.carbon_index import CarbonIndex
from harness.carbon_lookup import value_indexes
from harness.peers import read_delta
from stored import (
    CATALOGS,
    RELEASES,
    describe_history,
    describe_indexes,
    digest,
    queries,
    read_json,
    statements,
)
from twins import settings

WAL_PAGE_BYTES = 8192

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def replace_catalog_rows(db, table, stored):
    """A stored row takes the columns that it lacks from the row that it replaces."""
    replaced = {}
    for catalog, where in CATALOGS.items():
        delete = f"DELETE FROM carbonlake.{catalog} c WHERE {where} RETURNING to_jsonb(c)"
        replaced[catalog] = next(iter(db.column(delete, [table])), {})
    for commit in stored["native_commits"]:
        commit["actions"] = "\\x" + commit["actions"].encode().hex()
    for catalog, rows in stored.items():
        db.execute(
            f"""INSERT INTO carbonlake.{catalog}
                SELECT * FROM jsonb_populate_recordset(NULL::carbonlake.{catalog}, %s)""",
            [json.dumps([replaced[catalog] | row for row in rows])],
        )


def install(db, release, folder):
    """Makes the release's tables anew, and then puts what it stored in place of their contents."""
    for statement in statements(release, folder):
        db.execute(statement)
    for table, stored in read_json(release, "catalog").items():
        location = db.location(table)
        shutil.rmtree(location)
        shutil.copytree(release / "tables" / table, location)
        give_to_server(location)
        replace_catalog_rows(db, table, stored)

    # Positions in the tail come from transaction IDs, which no upgrade sets back.
    while db.value("""SELECT pg_current_xact_id()::text::bigint <= max(position) >> 14
                      FROM carbonlake.native_tail"""):
        pass
    return db.another()


def check_table(db, table, answers):
    for pushdown in ("on", "off"):
        with settings(db, enable_pushdown=pushdown):
            assert digest(db, f"TABLE {table}") == answers["rows"], table
    assert describe_history(db, table) == answers["history"]
    assert describe_indexes(db, table) == answers["indexes"]
    assert db.rows("SELECT * FROM carbonlake.verify(%s)", [table]) == []
    for version, expected in answers["versions"].items():
        with db.transaction(force_rollback=True):
            location = str(db.location(table))
            db.execute("SELECT carbonlake.attach('past', %s, %s)", [location, int(version)])
            assert digest(db, "TABLE past") == expected, f"{table} at {version}"
    # as_of() gives the present columns, which only the newest version is sure to have.
    newest, expected = list(answers["versions"].items())[-1]
    assert digest(db, f"SELECT * FROM carbonlake.as_of(NULL::{table}, {newest})") == expected


def change_table(db, table):
    db.execute(f"CREATE TABLE {table}_heap AS TABLE {table}")
    for name in (table, f"{table}_heap"):
        db.execute(f"INSERT INTO {name} SELECT * FROM {name} WHERE id < 3")
        db.execute(f"UPDATE {name} SET id = -id WHERE id = 2")
        db.execute(f"DELETE FROM {name} WHERE id IN (3, 4, 12)")
    expected = digest(db, f"TABLE {table}_heap")
    assert digest(db, f"TABLE {table}") == expected, table
    if db.value(f"SELECT tail_rows FROM carbonlake.tables WHERE table_name = '{table}'::regclass"):
        db.execute("SELECT carbonlake.flush(%s)", [table])
    db.execute("SELECT carbonlake.compact(%s, 'major')", [table])
    db.execute("SELECT carbonlake.vacuum(%s, '0', force => true)", [table])
    assert digest(db, f"TABLE {table}") == expected, table
    assert db.rows("SELECT * FROM carbonlake.verify(%s)", [table]) == []
    theirs = read_delta(db.location(table))["id"].to_pylist()
    assert sorted(theirs) == db.column(f"SELECT id FROM {table}_heap ORDER BY id")


@each_release
def test_they_are_read_and_then_changed(db, folder, release):
    db = install(db, release, folder)
    answers = read_json(release, "answers")
    for table, expected in answers["tables"].items():
        check_table(db, table, expected)
    for query, counter in queries(release):
        assert digest(db, query) == answers["queries"][query], query
        assert db.another().lake_node(query)[counter] > 0, query
    assert db.notices == []

    for table in answers["tables"]:
        change_table(db, table)


def test_they_hold_all_that_the_format_has():
    found = set()
    for path in (path for release in RELEASES for path in release.rglob("*.parquet")):
        group = pq.read_metadata(path).row_group(0)
        for chunk in map(group.column, range(group.num_columns)):
            found |= {chunk.compression, *chunk.encodings}
        index = CarbonIndex(path)
        found |= {f"section {kind}" for kind, _ in index.sections}
        for tree in value_indexes(index):
            found |= {f"index {tree.kind}", f"{tree.levels} levels"}
            found |= {f"posting {code}" for code in tree.posting_codes}
            found |= {"cut key" for entry in tree.entries if entry.cut}
    assert found == {
        *("ZSTD", "SNAPPY", "UNCOMPRESSED", "PLAIN", "RLE", "RLE_DICTIONARY"),
        *("DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"),
        *(f"section {kind}" for kind in range(1, 11)),
        *("index 1", "index 2", "1 levels", "2 levels", "cut key"),
        *("posting 0", "posting 1", "posting 2"),
    }


def read_wal(cluster):
    """All segments, without the headers of their pages."""
    records = []
    for segment in sorted((cluster.data_dir / "pg_wal").glob("0*")):
        data = segment.read_bytes()
        for start in range(0, len(data), WAL_PAGE_BYTES):
            records.append(data[start + (24 if start else 40) : start + WAL_PAGE_BYTES])
    return b"".join(records)


def test_wal_records_keep_their_layout(new_cluster, new_database):
    """An archive outlives the release that wrote it, and the standbys' tests replay this layout."""
    cluster = new_cluster({"shared_preload_libraries": "carbonlake"})
    db = new_database(cluster)
    db.execute("CREATE TABLE t USING carbonlake WITH (auto_maintenance = off) AS SELECT 1 AS a")
    folder = db.location("t")
    (file,) = folder.glob("*.parquet")
    times = divmod(file.stat().st_mtime_ns, 10**9)
    contents = struct.pack("<QQqq", 0, file.stat().st_size, *times) + file.read_bytes()
    db.execute("DELETE FROM t")
    db.execute("SELECT carbonlake.purge('t')")
    db.execute("DROP TABLE t")
    db.execute("CHECKPOINT")
    wal = read_wal(cluster)

    for kind, path, rest in [
        (0x00, file, contents),
        (0x10, file, b""),
        (0x20, folder, b""),
        (0x30, folder, b""),
    ]:
        data = bytes(path.relative_to(cluster.data_dir)) + b"\0" + rest
        size = bytes([255, len(data)]) if len(data) < 256 else struct.pack("<BI", 254, len(data))
        # A record's header ends with its kind, its resource manager, padding and a checksum.
        headers = [before[-8:-6] for before in wal.split(size + data)[:-1]]
        assert bytes([kind, 128]) in headers, kind
