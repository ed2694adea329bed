"""Makes foreign tables that can be written, and checks them against delta-rs."""

import json

import deltalake
import pyarrow as pa

from harness.peers import read_delta


def create(db, name, columns, path, **options):
    options = {"location": path, "create": "true", **options}
    listed = ", ".join(f"{key} '{value}'" for key, value in options.items())
    db.execute(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER carbonlake OPTIONS ({listed})")


def attach(db, name, path):
    db.execute("SELECT carbonlake.attach(%s, %s)", [name, str(path)])


def append(path, **columns):
    deltalake.write_deltalake(path, pa.table(columns), mode="append")


def theirs(path, version=None):
    """The rows that delta-rs reads, sorted."""
    table = read_delta(path, version)
    return sorted(zip(*(column.to_pylist() for column in table.columns), strict=True), key=repr)


def agreed(db, name):
    """The table's rows, sorted, which delta-rs must read too."""
    rows = sorted(db.rows(f"TABLE {name}"), key=repr)
    assert theirs(db.location(name)) == rows
    return rows


def newest_version(path):
    return max(int(file.name[:20]) for file in (path / "_delta_log").glob("[0-9]*.json"))


def actions(path, kind, version=None):
    """The actions of one kind in a version, by default the newest."""
    version = newest_version(path) if version is None else version
    lines = (path / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]
