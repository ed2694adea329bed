"""Runs DDL on a lake table and on its heap twin, and compares them with each other and delta-rs."""

import json

from harness.peers import read_delta
from twins import assert_same

ROWS = "SELECT i AS id, 'k' || i % 7 AS kind, i * 10 AS amount FROM generate_series(1, 300) i"


def both(db, *templates):
    """Runs each statement, with @ for the table, on t_heap and on t."""
    for template in templates:
        for name in ("t_heap", "t"):
            db.execute(template.replace("@", name))


def same(db):
    assert_same(db, "t", "TABLE @")


def check(db, table="t"):
    """Also asks a new session, and delta-rs, which must know the values' types."""
    same(db)
    with db.another() as other:
        same(other)
    result = db.execute("TABLE t_heap")
    theirs = read_delta(db.location(table))
    assert theirs.column_names == [column.name for column in result.description]
    rows = [tuple(row.values()) for row in theirs.to_pylist()]
    assert sorted(rows, key=str_key) == sorted(result.fetchall(), key=str_key)


def str_key(row):
    return [str(value) for value in row]


def data_files(db, table="t"):
    return sorted(db.location(table).rglob("part-*.parquet"))


def last_actions(db, kind, table="t"):
    """The actions of that kind in the newest commit."""
    commit = max((db.location(table) / "_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    return [action[kind] for action in actions if kind in action]


def options(db, table="t"):
    stored = db.value("SELECT reloptions FROM pg_class WHERE oid = %s::regclass", [table])
    return dict(option.split("=", 1) for option in stored or [])


def operations(db, table="t"):
    return db.column("SELECT operation FROM carbonlake.history(%s) ORDER BY version", [table])
