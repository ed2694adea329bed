"""What the tests of tables on S3 share."""

import contextlib
import io

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.minio import ACCESS_KEY, SECRET_KEY

NUMBERS = "SELECT i AS id FROM generate_series(1, 1000) i"
TOTAL = 500500

# Takes 16 bytes a row in a file.
NOISE = "SELECT i AS id, decode(md5(i::text), 'hex') AS noise FROM generate_series(1, {}) i"


def create_native(db, name, url, query=NUMBERS, server="lake"):
    options = f"location = '{url}', server = '{server}'"
    db.execute(f"CREATE TABLE {name} USING carbonlake WITH ({options}) AS {query}")


def create_foreign(db, name, columns, url, server="lake", **options):
    options = {"location": url, "create": "true", **options}
    listed = ", ".join(f"{key} '{value}'" for key, value in options.items())
    db.execute(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER {server} OPTIONS ({listed})")


def attach(db, name, url, server="lake"):
    db.execute("SELECT carbonlake.attach(%s, %s, server => %s)", [name, url, server])


def append(endpoint, url, **columns):
    options = endpoint.storage_options()
    deltalake.write_deltalake(url, pa.table(columns), mode="append", storage_options=options)


def their_ids(endpoint, url):
    """Column "id" as delta-rs reads it, sorted."""
    table = deltalake.DeltaTable(url, storage_options=endpoint.storage_options())
    result = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t")
    return sorted(pa.table(result.read_all())["id"].to_pylist())


def parquet_bytes(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


@contextlib.contextmanager
def fails(kind, message):
    """As pytest.raises(), but also checks that the error has no secret and no internal key."""
    with pytest.raises(kind, match=message) as caught:
        yield
    assert isinstance(caught.value, psycopg.Error)
    for hidden in (ACCESS_KEY, SECRET_KEY, "@", "/.//."):
        assert hidden not in str(caught.value)
