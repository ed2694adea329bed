"""Fills a new release's folder, which has only make.sql and queries.sql so far."""

import json
import re
import shutil
import sys

from harness.cluster import Cluster
from harness.session import Session
from stored import (
    CATALOGS,
    FOLDER,
    describe_history,
    describe_indexes,
    digest,
    queries,
    statements,
)

# These say where a table is and who owns it, so the test takes them from its own server.
LOCAL_COLUMNS = ["relid", "tbl", "location", "owner_system", "owner_database", "owner_timeline"]


def for_heap(statement):
    """What does the same to heap tables. A comment "-- Heap: SQL" says so where it is not plain."""
    if given := re.search(r"^-- Heap:(.*)", statement, re.MULTILINE):
        return given[1]
    if "SELECT carbonlake." in statement:
        return ""
    return re.sub(r"(?s)(USING|SERVER) carbonlake.*", "", statement).replace("FOREIGN ", "")


def run_script(release, lake, heap):
    """Returns the heap's digest for each version of each table."""
    versions = {}
    for statement in statements(release, lake.cluster.root):
        lake.execute(statement)
        heap.execute(for_heap(statement))
        settled = """SELECT table_name::text, version FROM carbonlake.tables
                     WHERE coalesce(tail_rows, 0) = 0"""
        for table, version in lake.rows(settled):
            if version not in versions.setdefault(table, {}):
                versions[table][version] = digest(heap, f"TABLE {table}")
    return versions


def describe_table(lake, heap, table, versions):
    kept = lake.column(f"SELECT version FROM carbonlake.history('{table}')")
    return {
        "rows": digest(heap, f"TABLE {table}"),
        "versions": {version: versions[version] for version in sorted(kept)},
        "history": describe_history(lake, table),
        "indexes": describe_indexes(lake, table),
    }


def catalog_rows(lake, table):
    select = "SELECT to_jsonb(c) - %s::text[] FROM carbonlake.{} c WHERE {}"
    rows = {
        catalog: lake.column(select.format(catalog, where), [LOCAL_COLUMNS, table])
        for catalog, where in CATALOGS.items()
    }
    for commit in rows["native_commits"]:
        commit["actions"] = bytes.fromhex(commit["actions"].removeprefix("\\x")).decode()
    return rows


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def make(release):
    (release / "tables").mkdir()  # Fails for a release that has its tables.
    with Cluster({"timezone": "UTC", "autovacuum": "off"}) as cluster:
        cluster.psql("CREATE DATABASE heap")
        cluster.psql("CREATE EXTENSION carbonlake")
        with Session.open(cluster) as lake, Session.open(cluster, "heap") as heap:
            versions = run_script(release, lake, heap)
            answers = {
                "tables": {t: describe_table(lake, heap, t, versions[t]) for t in versions},
                "queries": {query: digest(heap, query) for query, _ in queries(release)},
            }
            write_json(release / "answers.json", answers)
            write_json(release / "catalog.json", {t: catalog_rows(lake, t) for t in versions})
            for table in versions:
                shutil.copytree(lake.location(table), release / "tables" / table)
    for path in filter(lambda path: path.is_file(), release.rglob("*")):
        if bytes(cluster.root) in path.read_bytes():
            sys.exit(f"{path} holds a path of this machine")


if __name__ == "__main__":
    make(FOLDER / sys.argv[1])
