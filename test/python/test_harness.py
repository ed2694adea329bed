"""The harness must really crash, replicate and share, or the tests built on it prove nothing."""

import psycopg
import pytest

from harness.session import Session


def test_kill_forces_recovery_and_keeps_committed_rows(new_cluster, new_database):
    cluster = new_cluster()
    db = new_database(cluster, extension=False)
    db.execute("CREATE TABLE t AS SELECT 1 AS a")
    cluster.kill()
    with pytest.raises(psycopg.OperationalError):
        db.execute("SELECT 1")
    cluster.start({"work_mem": "5MB"})
    assert "automatic recovery in progress" in cluster.log()
    assert db.another().rows("SELECT a, current_setting('work_mem') FROM t") == [(1, "5MB")]


def test_standby_follows_its_primary(new_cluster):
    primary = new_cluster()
    standby = new_cluster(standby_of=primary)
    primary.psql("CREATE TABLE t AS SELECT 7 AS a")
    standby.wait_for_replay(primary)
    with Session.open(standby) as session:
        assert session.rows("SELECT a, pg_is_in_recovery() FROM t") == [(7, True)]
        standby.promote()
        assert session.value("SELECT pg_is_in_recovery()") is False


def test_server_and_test_share_the_folder(new_database, folder):
    db = new_database(encoding="LATIN1", extension=False)
    (folder / "ours").mkdir()
    db.execute(f"COPY (SELECT 'é') TO '{folder}/ours/theirs'")
    assert (folder / "ours/theirs").read_text(encoding="utf-8") == "é\n"
    assert db.value("SELECT octet_length('é')") == 1
