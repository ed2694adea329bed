"""The disk cache is bounded, survives crashes and damage, and never serves a replaced object."""

import json

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.disk_cache import cache_files, empty_cache

ROWS = 200_000
SUM = "SELECT sum(a) FROM t"


def parquet_of(value):
    """Of one size whatever the value, and far longer than what opening it fetches."""
    out = pa.BufferOutputStream()
    rows = pa.table({"a": [value] * ROWS, "b": [value] * ROWS})
    pq.write_table(rows, out, compression="none", use_dictionary=False)
    return out.getvalue().to_pybytes()


def put_table(bucket, table_id, value):
    """A Delta table, whose log differs from another's only in the id."""
    data = parquet_of(value)
    fields = [{"name": name, "type": "long", "nullable": True, "metadata": {}} for name in "ab"]
    metadata = {"id": table_id, "format": {"provider": "parquet", "options": {}}}
    metadata |= {"schemaString": json.dumps({"type": "struct", "fields": fields})}
    metadata |= {"partitionColumns": [], "configuration": {}}
    add = {"path": "a.parquet", "size": len(data), "modificationTime": 0, "dataChange": True}
    actions = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}},
        {"metaData": metadata},
        {"add": add | {"partitionValues": {}}},
    ]
    bucket.put("t/a.parquet", data)
    bucket.put(f"t/_delta_log/{0:020}.json", "\n".join(map(json.dumps, actions)).encode())


def attach(db, bucket, path="t"):
    db.execute(bucket.endpoint.create_server("lake"))
    db.execute(f"SELECT carbonlake.attach('t', '{bucket.url}/{path}', server => 'lake')")


def test_a_replaced_parquet_file_is_read_afresh(db, bucket):
    bucket.put("a.parquet", parquet_of(1))
    attach(db, bucket, "a.parquet")
    assert db.value(SUM) == ROWS
    bucket.put("a.parquet", parquet_of(2))
    assert db.value(SUM) == db.another().value(SUM) == 2 * ROWS


def test_a_replaced_table_is_read_afresh(db, bucket):
    put_table(bucket, "first", 1)
    attach(db, bucket)
    assert db.value(SUM) == ROWS
    put_table(bucket, "second", 2)
    assert db.value(SUM) == db.another().value(SUM) == 2 * ROWS


@pytest.mark.parametrize("same_backend", [True, False])
def test_two_versions_of_a_data_file_are_never_mixed(db, bucket, same_backend):
    put_table(bucket, "first", 1)
    attach(db, bucket)
    assert db.value(SUM) == ROWS
    bucket.put("t/a.parquet", parquet_of(2))
    reader = db if same_backend else db.another()
    both = "SELECT sum(a), sum(b) FROM t"
    with pytest.raises(psycopg.errors.SerializationFailure, match=r'a\.parquet" was replaced'):
        reader.execute(both)
    assert reader.rows(both) == [(2 * ROWS, 2 * ROWS)]


def test_a_data_file_that_is_not_as_the_log_says(db, bucket):
    put_table(bucket, "first", 1)
    attach(db, bucket)
    empty_cache(db.cluster)
    data = parquet_of(1)
    for other in (data + b"x", data[:-1], data[:100]):
        bucket.put("t/a.parquet", other)
        with pytest.raises(psycopg.Error, match=r'a\.parquet" is truncated or was replaced'):
            db.another().execute(SUM)
    bucket.endpoint.filesystem().delete_file(f"{bucket.name}/t/a.parquet")
    with pytest.raises(psycopg.Error, match=r'a\.parquet" is missing'):
        db.another().execute(SUM)


def test_crashes_damage_and_the_limit(new_cluster, new_database, bucket):
    cluster = new_cluster({"carbonlake.cache_size": "64MB"})
    db = new_database(cluster)
    put_table(bucket, "first", 1)
    attach(db, bucket)
    assert db.value(SUM) == ROWS

    def requests():
        node = db.another().lake_node(SUM)
        assert db.another().value(SUM) == ROWS
        return node["Store Requests"]

    cluster.kill()
    cluster.start()
    assert requests() == 0

    # The file's pages have no checksums of their own.
    for file in cache_files(cluster):
        file.write_bytes(file.read_bytes().replace(b"\1" + bytes(7), b"\3" + bytes(7)))
    assert db.another().value(SUM) == ROWS
    assert requests() == 0

    cluster.restart({"carbonlake.cache_size": "1MB"})
    for _ in range(2):
        assert db.another().rows("SELECT sum(a), sum(b) FROM t") == [(ROWS, ROWS)]
        assert 0 < sum(file.stat().st_blocks * 512 for file in cache_files(cluster)) <= 1 << 20

    empty_cache(cluster)
    cluster.restart({"carbonlake.cache_size": 0})
    session = db.another()
    assert session.lake_node(SUM)["Store Requests"] > 0
    assert session.lake_node(SUM)["Store Requests"] == 0
    assert cache_files(cluster) == []


def test_purge_removes_only_its_own_tables_blocks(db, bucket):
    db.execute(bucket.endpoint.create_server("lake"))
    empty_cache(db.cluster)
    for name in ("t", "t2"):
        db.execute(f"""CREATE TABLE {name} (a text) USING carbonlake
                       WITH (location = '{bucket.url}/{name}', server = 'lake',
                             compression = 'none')""")
        db.execute(f"INSERT INTO {name} VALUES ('secret of {name}.'), ('other')")
        assert len(db.rows(f"TABLE {name}")) == 2

    def is_cached(text):
        return any(text in file.read_bytes() for file in cache_files(db.cluster))

    assert is_cached(b"secret of t.")
    db.execute("DELETE FROM t WHERE a LIKE 'secret%'")
    db.execute("SELECT carbonlake.purge('t')")
    assert not is_cached(b"secret of t.")
    assert is_cached(b"secret of t2.")
