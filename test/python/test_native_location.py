"""Where a native table's files go, who may touch them, and what copies of the server may do."""

import shutil

import deltalake
import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.peers import read_delta
from harness.session import Session


def create_at(db, name, location):
    options = f"WITH (location = '{location}')"
    db.execute(f"CREATE TABLE {name} USING carbonlake {options} AS SELECT 1 AS a")


def default_folders(db):
    database = db.value("SELECT oid FROM pg_database WHERE datname = current_database()")
    return sorted((db.cluster.data_dir / "carbonlake" / str(database)).glob("*"))


@pytest.fixture
def user(db):
    """A session of an ordinary role that may create tables."""
    role = f"user_of_{db.database}"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
    return db.another(user=role)


def test_drop_removes_a_default_location_at_commit(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    location = db.location("t")
    assert default_folders(db) == [location]
    dropper = db.another()
    dropper.execute("BEGIN; DROP TABLE t")
    assert read_delta(location).num_rows == 1
    dropper.execute("COMMIT")
    assert default_folders(db) == []


def test_drop_extension_removes_default_locations(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    db.another().execute("DROP EXTENSION carbonlake CASCADE")
    assert default_folders(db) == []
    db.execute("CREATE TABLE heap (a int); ALTER TABLE heap ADD b int; DROP TABLE heap")


def test_drop_keeps_a_named_location(db, folder):
    create_at(db, "t", folder / "t")
    db.execute("DROP TABLE t")
    assert read_delta(folder / "t").to_pylist() == [{"a": 1}]


@pytest.mark.parametrize("ending", ["ROLLBACK", "ROLLBACK TO s; COMMIT", "DROP TABLE t, u; COMMIT"])
def test_uncommitted_table_leaves_nothing(db, folder, ending):
    db.execute("BEGIN; SAVEPOINT s")
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 300000) AS a")
    create_at(db, "u", folder / "deep" / "down")
    db.execute("INSERT INTO u TABLE t")
    db.execute(ending)
    assert default_folders(db) == []
    assert list(folder.iterdir()) == []


def test_default_location_setting(db, folder):
    db.execute(f"SET carbonlake.default_location = '{folder}'")
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    db.execute("SET carbonlake.default_location = 'relative'")
    location = db.location("t")
    assert location.is_relative_to(folder)
    assert read_delta(location).num_rows == 1
    with pytest.raises(errors.InvalidParameterValue, match="absolute"):
        db.execute("CREATE TABLE u (a int) USING carbonlake")
    db.execute("DROP TABLE t")
    assert not location.exists()


@pytest.mark.parametrize(("parent", "expected"), [(0o750, 0o640), (0o755, 0o644), (0o777, 0o600)])
def test_files_are_as_readable_as_the_parent_folder(db, folder, parent, expected):
    folder.chmod(parent)
    create_at(db, "t", folder / "deep" / "t")
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert [path.stat().st_mode & 0o777 for path in files] == [expected, expected]


def test_occupied_locations_are_refused(db, new_database, folder):
    create_at(db, "t", folder / "a" / "t")
    (folder / "link").symlink_to(folder / "a")
    for spelling in ["a/t", "a/t/", "a/../a/t", "link/t", "a/t/inside", "a"]:
        with pytest.raises(errors.DuplicateFile, match="in use by another lake table"):
            create_at(db, "u", f"{folder}/{spelling}")
    assert not (folder / "a" / "t" / "inside").exists()
    with pytest.raises(errors.DuplicateFile, match="already holds a Delta table"):
        create_at(new_database(), "u", folder / "a" / "t")

    (folder / "files").mkdir()
    (folder / "files" / "x.parquet").touch()
    with pytest.raises(errors.DuplicateFile, match="not empty"):
        create_at(db, "u", folder / "files")
    with pytest.raises(errors.WrongObjectType, match="not a directory"):
        create_at(db, "u", folder / "files" / "x.parquet")
    with pytest.raises(errors.InvalidParameterValue, match="contains the data directory"):
        create_at(db, "u", db.cluster.data_dir)
    assert read_delta(folder / "a" / "t").num_rows == 1


def test_default_locations_are_in_no_other_table(db, folder):
    for kept in ["carbonlake", "carbonlake/1"]:
        with pytest.raises(errors.InvalidParameterValue, match="kept for tables that name none"):
            create_at(db, "t", db.cluster.data_dir / kept)
    create_at(db, "t", folder / "t")
    for root in [folder / "t", folder / "t" / "deeper"]:
        db.execute(f"SET carbonlake.default_location = '{root}'")
        with pytest.raises(errors.DuplicateFile, match="in use by another lake table"):
            db.execute("CREATE TABLE u (a int) USING carbonlake")
    db.execute(f"SET carbonlake.default_location = '{folder}'")
    db.execute("CREATE TABLE u (a int) USING carbonlake; CREATE TABLE v (a int) USING carbonlake")


def test_creators_of_one_location_queue(db, new_database, folder):
    db.execute("BEGIN")
    create_at(db, "t", folder)
    other = new_database()
    other.execute("SET lock_timeout = '100ms'")
    with pytest.raises(errors.LockNotAvailable):
        create_at(other, "t", folder)
    db.execute("ROLLBACK")
    other.execute("RESET lock_timeout")
    create_at(other, "t", folder)
    assert read_delta(folder).num_rows == 1


def test_missing_folder_is_an_error_but_can_be_dropped(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    shutil.rmtree(db.location("t"))
    for statement in ["SELECT count(*) FROM t", "INSERT INTO t VALUES (2)"]:
        with pytest.raises(errors.UndefinedFile, match="pg_upgrade"):
            db.another().execute(statement)
    assert db.value("SELECT num_rows FROM carbonlake.tables") == 1
    db.execute("DROP TABLE t")


def test_names_in_another_encoding(new_database, folder):
    db = new_database(encoding="LATIN1")
    location = folder / "é 100%"
    options = f"WITH (sort_columns = 'ñ', location = '{location}')"
    db.execute(f"CREATE TABLE t USING carbonlake {options} AS SELECT 'ü' AS ñ")
    assert db.location("t") == location
    assert db.another().column("SELECT ñ FROM t") == ["ü"]


def test_ordinary_role(db, user, folder):
    user.execute("CREATE TABLE t (a int) USING carbonlake WITH (sort_columns = 'a')")
    user.execute("SET search_path = ''; INSERT INTO public.t VALUES (1); RESET search_path")
    assert user.column("SELECT a FROM t") == [1]
    assert deltalake.DeltaTable(user.location("t")).history()[0]["userName"] == user.info.user
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        create_at(user, "u", folder / "u")
    assert list(folder.iterdir()) == []
    db.execute(f"GRANT pg_write_server_files TO {user.info.user}")
    create_at(user, "u", folder / "u")
    user.execute("DROP TABLE t, u")


def test_catalog_is_closed_to_ordinary_roles(db, user):
    user.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    catalogs = ["carbonlake.native_tables", "carbonlake.native_commits"]
    for catalog in catalogs:
        with pytest.raises(errors.InsufficientPrivilege):
            user.execute(f"TABLE {catalog}")
    db.execute(f"GRANT pg_read_all_data, pg_write_all_data TO {user.info.user}")
    for catalog in catalogs:
        assert user.rows(f"DELETE FROM {catalog} RETURNING *") == []
    assert user.column("SELECT a FROM t") == [1]


def test_view_lists_what_the_user_may_use(db, user, folder):
    for name in ["granted", "one_column", "hidden"]:
        db.execute(f"CREATE TABLE {name} USING carbonlake AS SELECT 1 AS a")
    for name in ["attached", "broken"]:
        create_at(db, "source", folder / name)
        db.execute(f"DROP TABLE source; SELECT carbonlake.attach('{name}', '{folder / name}')")
    shutil.rmtree(folder / "broken")
    db.execute(f"GRANT INSERT ON granted TO {user.info.user}")
    db.execute(f"GRANT SELECT ON attached, broken TO {user.info.user}")
    db.execute(f"GRANT SELECT (a) ON one_column TO {user.info.user}")

    assert user.rows("SELECT table_name::text, num_rows FROM carbonlake.tables ORDER BY 1") == [
        ("attached", 1),
        ("broken", None),
        ("granted", None),
        ("one_column", 1),
    ]
    assert user.rows("SELECT * FROM carbonlake.describe('hidden')") == []


def test_archiving_refuses_the_data_directory(new_cluster, new_database, folder):
    cluster = new_cluster()
    db = new_database(cluster)
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    cluster.restart({"archive_mode": "on", "archive_command": "true"})
    db = db.another()
    inside = f"CREATE TABLE u (a int) USING carbonlake WITH (location = '{cluster.data_dir}/u')"
    default = "CREATE TABLE u (a int) USING carbonlake"
    for statement in ["INSERT INTO t VALUES (2)", "TRUNCATE t", default, inside]:
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="WAL archiving is on"):
            db.execute(statement)
    assert db.column("SELECT a FROM t") == [1]
    create_at(db, "u", folder)
    db.execute("DROP TABLE t")
    assert default_folders(db) == []


def test_replication_refuses_the_data_directory(new_cluster, new_database):
    primary = new_cluster({"wal_level": "logical"})
    db = new_database(primary)
    db.execute("SELECT pg_create_logical_replication_slot('logical', 'pgoutput')")
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")

    db.execute("BEGIN; INSERT INTO t VALUES (2)")
    primary.psql("SELECT pg_create_physical_replication_slot('physical')")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="physical replication slot"):
        db.execute("COMMIT")
    primary.psql("SELECT pg_drop_replication_slot('physical')")
    db.execute("INSERT INTO t VALUES (3)")

    standby = new_cluster(standby_of=primary)
    wait_until(lambda: db.rows("TABLE pg_stat_replication"), "the standby to connect")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="a standby or a base backup"):
        db.execute("INSERT INTO t VALUES (4)")

    # The base backup gave the standby files of its own.
    standby.promote()
    assert standby.psql("INSERT INTO t VALUES (5); SELECT sum(a) FROM t", db.database) == "9"
    assert db.column("SELECT a FROM t ORDER BY a") == [1, 3]


def test_standby_reads_an_outside_location_and_never_writes(new_cluster, new_database, folder):
    primary = new_cluster({"carbonlake.default_location": folder})
    db = new_database(primary)
    standby = new_cluster(standby_of=primary)
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    db.execute("INSERT INTO t VALUES (2)")
    location = db.location("t")
    properties = deltalake.DeltaTable(location).metadata().configuration
    system = db.value("SELECT system_identifier::text FROM pg_control_system()")
    assert properties["carbonlake.owner.systemIdentifier"] == system
    assert properties["carbonlake.owner.timeline"] == "1"
    standby.wait_for_replay(primary)
    (location / "_delta_log" / f"{1:020}.json").unlink()

    with Session.open(standby, db.database) as copy:
        assert copy.value("SELECT sum(a) FROM t") == 3
        standby.promote()
        assert copy.value("SELECT sum(a) FROM t") == 3
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="another server owns"):
            copy.execute("INSERT INTO t VALUES (3)")
        copy.execute("DROP TABLE t")
    assert read_delta(location).num_rows == 1
    db.execute("INSERT INTO t VALUES (4)")
    assert read_delta(location).num_rows == 3
