"""A lake table and a heap table with the same rows, and checks that they answer alike."""

import contextlib
import itertools

import psycopg


def create_twins(db, name, query, options="blocklet_rows = 5000"):
    db.execute(f"CREATE TABLE {name}_heap AS {query}")
    db.execute(f"CREATE TABLE {name} USING carbonlake WITH ({options}) AS TABLE {name}_heap")


def answer(db, sql, ordered=False):
    """The rows as PostgreSQL prints them, so that types and scales count; or the error."""
    try:
        result = db.execute(sql).pgresult
    except psycopg.DataError as error:
        return error.sqlstate, error.diag.message_primary
    columns = range(result.nfields)
    rows = [tuple(result.get_value(row, c) for c in columns) for row in range(result.ntuples)]
    return [[result.ftype(c) for c in columns], *(rows if ordered else sorted(rows, key=repr))]


def failed(result):
    return isinstance(result, tuple)


@contextlib.contextmanager
def settings(db, **values):
    for name, value in values.items():
        db.execute(f"SET carbonlake.{name} = '{value}'")
    try:
        yield
    finally:
        for name in values:
            db.execute(f"RESET carbonlake.{name}")


def assert_same(db, name, template, ordered=False):
    """Run `template`, with @ for the table, on both twins. Returns their answer."""
    expected = answer(db, template.replace("@", f"{name}_heap"), ordered)
    for pushdown in ("on", "off"):
        with settings(db, enable_pushdown=pushdown):
            got = answer(db, template.replace("@", name), ordered)
        # pytest takes minutes to show the difference of long lists.
        difference = next((p for p in itertools.zip_longest(got, expected) if p[0] != p[1]), None)
        assert difference is None, f"pushdown {pushdown}: {template}"
    return expected


def is_pushed(db, sql):
    """Whether the core runs all of a query's filter, and its aggregates if it has any."""
    (explained,) = db.value(f"EXPLAIN (FORMAT JSON) {sql}")
    node = explained["Plan"]
    while "Custom Plan Provider" not in node:
        if node["Node Type"] in ("Aggregate", "Group") or "Plans" not in node:
            return False
        node = node["Plans"][-1]
    return node["Custom Plan Provider"] == "CarbonlakeAggregate" or "Filter" not in node
