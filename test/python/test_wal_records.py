"""The resource manager of our WAL records. test/t has what the records do."""

import pytest

from harness.cluster import ClusterError

SETTING = "carbonlake.wal_resource_manager_id"
OURS = "SELECT rm_id FROM pg_get_wal_resource_managers() WHERE rm_name = 'carbonlake'"


def test_the_id_can_change_after_a_clean_shutdown(new_cluster, new_database):
    cluster = new_cluster(
        {"shared_preload_libraries": "carbonlake", "carbonlake.maintenance": "off"}
    )
    db = new_database(cluster)
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    assert db.value(OURS) == 128
    location = db.location("t")
    old_files = set(location.glob("*.parquet"))

    cluster.restart({SETTING: 201})
    db = db.another()
    assert db.value(OURS) == 201
    db.execute("INSERT INTO t VALUES (2)")
    cluster.kill()
    (new_file,) = set(location.glob("*.parquet")) - old_files
    new_file.unlink()

    with pytest.raises(ClusterError, match="resource manager with ID 201 not registered"):
        cluster.start({SETTING: 128})
    cluster.start({SETTING: 201})
    assert db.another().value("SELECT sum(a) FROM t") == 3
