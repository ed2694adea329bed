"""Streaming, ALTER, loads, time travel and maintenance, mixed at random, lose and double no row.

MIXED_SEEDS=1-50 runs other seeds, and MIXED_TRANSACTIONS=500 longer ones.
"""

import os

import pytest

from mixing import COLUMNS, Mixer
from tools import LONG

pytestmark = pytest.mark.stress

FIRST_SEED, LAST_SEED = map(int, os.environ.get("MIXED_SEEDS", "1-3" if LONG else "1-1").split("-"))
NUM_TRANSACTIONS = int(os.environ.get("MIXED_TRANSACTIONS", "100" if LONG else "25"))

STREAMING = "sort_columns = 'id', blocklet_rows = 8, flush_interval = '1 hour'"
PARTITIONED = f"{STREAMING}, partition_by = 'grp', bucket_by = 'id', buckets = 2"
ALTERS = ["add_column", "drop_column", "rename_column", "retype_column", "constrain", "set_option"]


@pytest.fixture(params=range(FIRST_SEED, LAST_SEED + 1))
def seed(request):
    """Another for each test."""
    return request.node.name


def mix(db, seed, folder, **options):
    mixer = Mixer(db, seed, folder, **options)
    mixer.run(NUM_TRANSACTIONS)
    assert len(mixer.done) > 5, mixer.done


def create(db, options, kind=""):
    db.execute(f"CREATE TABLE t_heap ({COLUMNS})")
    db.execute(f"CREATE {kind} TABLE t ({COLUMNS}) USING carbonlake WITH ({options})")


def test_streaming_table(db, seed, folder):
    create(db, STREAMING)
    mix(db, seed, folder, without=["overwrite_dynamic"])


def test_partitions_and_buckets(db, seed, folder):
    create(db, PARTITIONED)
    mix(db, seed, folder)


def test_temporary_table(db, seed, folder):
    create(db, "deletion_vectors = off, retention = '0'", kind="TEMP")
    mix(db, seed, folder, without=["overwrite_dynamic", "preaggregate", "other_sessions"])


def test_partitioned_parent(db, seed, folder):
    db.execute(f"""
        CREATE TABLE t_heap ({COLUMNS});
        CREATE TABLE t ({COLUMNS}) PARTITION BY LIST (grp) WITH ({STREAMING});
        CREATE TABLE low PARTITION OF t FOR VALUES IN (0, 1) USING carbonlake;
        CREATE TABLE high PARTITION OF t FOR VALUES IN (2) USING carbonlake;
        CREATE TABLE hot PARTITION OF t DEFAULT""")
    # A heap partition does not keep its rows for old snapshots.
    without = ["overwrite", "overwrite_dynamic", "restore", "other_sessions"]
    mix(db, seed, folder, without=without, leaves=["low", "high"])


def test_foreign_table(db, seed, folder):
    db.execute(f"""
        CREATE TABLE t_heap ({COLUMNS});
        CREATE FOREIGN TABLE t ({COLUMNS}) SERVER carbonlake OPTIONS (location '{folder}/t',
          create 'true', partition_by 'grp', auto_maintenance 'on')""")
    without = [*ALTERS, "merge", "lock_rows", "flush", "sample", "isolation", "other_sessions"]
    mix(db, seed, folder, without=without)


def test_on_s3(db, seed, folder, bucket):
    db.execute(bucket.endpoint.create_server("lake"))
    create(db, f"{STREAMING}, location = '{bucket.url}/t', server = 'lake'")
    options = bucket.endpoint.storage_options()
    mix(db, seed, folder, without=["overwrite_dynamic"], storage_options=options)


def test_beside_the_worker(new_cluster, new_database, seed, folder):
    settings = {"shared_preload_libraries": "carbonlake", "carbonlake.maintenance_naptime": "1s"}
    db = new_database(new_cluster(settings))
    create(db, "flush_interval = '20 ms', retention = '0'")
    mix(db, seed, folder, without=["overwrite_dynamic", "isolation"])
