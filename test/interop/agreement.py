"""Compares PostgreSQL's rows with another engine's."""

import base64
import datetime
import decimal
import itertools


def register(trino, name, url):
    trino.rows(f"CALL delta.system.register_table('lake', '{name}', '{url}')")


def plain(value):
    """A value as Trino's protocol gives it."""
    if isinstance(value, datetime.datetime) and value.tzinfo:
        in_utc = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
        return f"{in_utc.isoformat(' ', 'milliseconds')} UTC"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "microseconds")
    if isinstance(value, datetime.date | decimal.Decimal):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, dict):
        return plain(list(value.values()))
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value


def find_difference(got, expected):
    """The first pair of rows that differ, since pytest takes minutes to compare long lists."""
    pairs = itertools.zip_longest(*(sorted(plain(rows), key=repr) for rows in (got, expected)))
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def assert_same_rows(got, expected):
    difference = find_difference(got, expected)
    assert expected and difference is None, difference


def assert_agree(db, trino, name, *templates):
    """Runs queries, with @ for the table, in both engines."""
    for template in templates:
        theirs = trino.rows(template.replace("@", f"delta.lake.{name}"))
        assert_same_rows(db.rows(template.replace("@", name)), theirs)
