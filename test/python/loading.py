"""What the tests of carbonlake.load share."""

import itertools
import json

import psycopg
import pytest

file_numbers = itertools.count()


def save(folder, content, suffix=".csv"):
    """A new file with this text or these bytes."""
    path = folder / f"file{next(file_numbers)}{suffix}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(db, table, path, overwrite=False, **options):
    query = "SELECT carbonlake.load(%s, %s, %s, %s)"
    return db.value(query, [table, str(path), overwrite, json.dumps(options)])


def loaded(db, table, path, **options):
    """The rows, as sorted text, that a load gives an empty table. It stays empty."""
    with db.transaction(force_rollback=True):
        count = load(db, table, path, **options)
        rows = sorted(db.column(f"SELECT t::text FROM {table} t"))
    assert count == len(rows)
    return rows


def refusal(db, table, path, **options):
    """The message, detail, hint and context of the error that a load must raise."""
    with pytest.raises(psycopg.Error) as error:
        load(db, table, path, **options)
    assert error.value.sqlstate not in (None, "XX000")
    return str(error.value)
