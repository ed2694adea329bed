"""Whoever writes a table's files cannot make it show an ordinary role any others."""

import json
import os
import shutil
import uuid

import pytest
from psycopg import errors

from foreign_tables import actions, attach, create
from s3_tables import attach as attach_url
from s3_tables import fails, parquet_bytes

SECRET = parquet_bytes(id=[42, 43])
COLUMN = {"name": "id", "type": "long", "nullable": True, "metadata": {}}


def definition(*features):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": [COLUMN]}),
        "partitionColumns": [],
        "configuration": {},
    }
    listed = {"readerFeatures": features, "writerFeatures": features}
    return [{"protocol": protocol | listed}, {"metaData": metadata}]


def add(path, **more):
    file = {"path": path, "size": len(SECRET), "modificationTime": 0, "dataChange": True}
    return {"add": file | {"partitionValues": {}} | more}


def lines(log):
    return "\n".join(map(json.dumps, log)).encode()


def write_table(path, log, name=f"{0:020}.json"):
    (path / "_delta_log").mkdir(parents=True)
    (path / "_delta_log" / name).write_bytes(lines(log))
    (path / "own.parquet").write_bytes(SECRET)
    return path


@pytest.fixture
def role(db):
    name = f"{db.database}_reader"
    db.execute(f"CREATE ROLE {name}; GRANT CREATE ON SCHEMA public TO {name}")
    db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {name}")
    return name


def run_as(db, role, sql):
    """In the backend, and the transaction, that has cached what the superuser read."""
    with db.transaction():
        db.execute(f"SET LOCAL ROLE {role}")
        return db.column(sql)


def check_only_privileged(db, role, table, expected):
    query = f"SELECT id FROM {table} ORDER BY 1"
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert db.column(query) == expected
        with fails(errors.InsufficientPrivilege, "permission denied for file"):
            run_as(db, role, query)
    with fails(errors.InsufficientPrivilege, "permission denied for file"):
        run_as(db, role, query)


def test_data_files(db, role, folder):
    secret = folder / "t0-secret" / "s.parquet"
    secret.parent.mkdir()
    secret.write_bytes(SECRET)
    relative = "t0-secret/s.parquet"
    paths = [str(secret), secret.as_uri(), f"../{relative}", f"%2E%2E%2F{relative}"]
    paths += ["file_link", "folder_link/s.parquet", f"{folder}/t6/../{relative}"]
    for number, path in enumerate(paths):
        table = write_table(folder / f"t{number}", [*definition(), add(path)])
        (table / "file_link").symlink_to(secret)
        (table / "folder_link").symlink_to(secret.parent)
        attach(db, table.name, table)
        check_only_privileged(db, role, table.name, [42, 43])

    db.execute("SELECT carbonlake.preaggregate('t3', 'ids', '{id}', '{count(*)}')")
    grouped = "SELECT id FROM t3 GROUP BY 1 HAVING count(*) > 0 ORDER BY 1"
    assert db.column(grouped) == [42, 43]
    for query in (
        grouped,
        "SELECT id FROM carbonlake.as_of(NULL::t3, 0)",
        "DELETE FROM t3 WHERE id = 42",
    ):
        with fails(errors.InsufficientPrivilege, "permission denied for file"):
            run_as(db, role, query)

    db.execute("ALTER FOREIGN TABLE t0 OPTIONS (ADD allow_outside_files 'true')")
    assert run_as(db, role, "TABLE t0") == [42, 43]
    db.execute("SELECT carbonlake.adopt('adopted', %s)", [str(folder / "t1")])
    assert run_as(db, role, "TABLE adopted") == [42, 43]
    db.execute(f"GRANT pg_read_server_files TO {role}")
    assert run_as(db, role, "TABLE t2") == [42, 43]


def test_paths_that_stay_inside(db, role, folder):
    table = folder / "t"
    write_table(
        table, [*definition(), add((table / "own.parquet").as_uri()), add("a/../b.parquet")]
    )
    (table / "a").mkdir()
    (table / "b.parquet").write_bytes(SECRET)
    (folder / "link").symlink_to(table)
    attach(db, "t", folder / "link")
    assert run_as(db, role, "DELETE FROM t WHERE id = 42 RETURNING id") == [42, 42]
    assert run_as(db, role, "TABLE t") == [43, 43]
    paths = run_as(db, role, "SELECT path FROM carbonlake.files('t') ORDER BY 1")
    assert paths == [f"{folder}/link/b.parquet", f"{folder}/link/own.parquet"]


def test_vectors_sidecars_and_logs(db, role, folder):
    source = folder / "source"
    create(db, "source", "id bigint", source)
    db.execute("INSERT INTO source VALUES (42), (43)")
    db.execute("DELETE FROM source WHERE id = 42")
    (file,), (vector_file,) = actions(source, "add"), source.glob("*.bin")
    vector = file["deletionVector"]
    for name, place in {
        "absolute": {"storageType": "p", "pathOrInlineDv": vector_file.as_uri()},
        "prefixed": {"pathOrInlineDv": f"../source{vector['pathOrInlineDv']}"},
    }.items():
        log = [*definition("deletionVectors"), add("own.parquet", deletionVector=vector | place)]
        attach(db, name, write_table(folder / name, log))
        check_only_privileged(db, role, name, [43])

    sidecar = folder / "sidecar.parquet"
    file = add("own.parquet")["add"]
    del file["partitionValues"]
    sidecar.write_bytes(parquet_bytes(add=[file]))
    log = [*definition("v2Checkpoint"), {"checkpointMetadata": {"version": 0}}]
    log += [{"sidecar": {"path": sidecar.as_uri(), "sizeInBytes": sidecar.stat().st_size}}]
    name = f"{0:020}.checkpoint.{uuid.uuid4()}.json"
    attach(db, "sidecar", write_table(folder / "sidecar", log, name))
    assert db.column("TABLE sidecar") == [42, 43]
    with fails(errors.InsufficientPrivilege, "sidecar.parquet"):
        run_as(db, role, "SELECT count(*) FROM sidecar")

    shutil.move(source / "_delta_log", folder / "log")
    (source / "_delta_log").symlink_to(folder / "log")
    assert db.column("TABLE source") == [43]
    with fails(errors.InsufficientPrivilege, "is a link"):
        run_as(db, role, "SELECT version FROM carbonlake.history('source')")


def test_links_among_plain_files_and_partitions(db, role, folder):
    (folder / "plain").mkdir()
    for path in ("plain/own.parquet", "secret.parquet"):
        (folder / path).write_bytes(SECRET)
    attach(db, "plain", folder / "plain")
    attach(db, "glob", folder / "plain/*.parquet")
    assert run_as(db, role, "TABLE plain UNION ALL TABLE glob") == [42, 43, 42, 43]
    (folder / "plain/link.parquet").symlink_to(folder / "secret.parquet")
    for table in ("plain", "glob"):
        check_only_privileged(db, role, table, [42, 42, 43, 43])

    # A native table follows no link for anyone, in writing either.
    options = f"location = '{folder}/native', partition_by = 'part'"
    db.execute(f"CREATE TABLE native (id int, part int) USING carbonlake WITH ({options})")
    db.execute("INSERT INTO native VALUES (1, 1)")
    shutil.move(folder / "native/part=1", folder / "elsewhere")
    (folder / "native/part=1").symlink_to(folder / "elsewhere")
    for statement in ("TABLE native", "INSERT INTO native VALUES (2, 1)"):
        with fails(errors.InsufficientPrivilege, "is a link"):
            db.execute(statement)
    assert len(list((folder / "elsewhere").iterdir())) == 1


def test_maintenance_stays_inside(db, role, folder):
    outside = folder / "outside/old.parquet"
    outside.parent.mkdir()
    outside.write_bytes(SECRET)
    os.utime(outside, (0, 0))
    table = write_table(folder / "t", [*definition(), add("own.parquet"), add(str(outside))])
    attach(db, "t", table)
    db.execute(f"GRANT pg_write_server_files TO {role}; ALTER FOREIGN TABLE t OWNER TO {role}")
    with fails(errors.InsufficientPrivilege, "permission denied for file"):
        run_as(db, role, "SELECT carbonlake.compact('t', 'major')")

    db.execute("TRUNCATE t")
    (table / "link").symlink_to(outside.parent)
    vacuum = "SELECT carbonlake.vacuum('t', '0s', force => true)"
    run_as(db, role, vacuum)
    assert not (table / "own.parquet").exists()
    assert db.column(vacuum) == []
    assert outside.exists()


def test_object_stores(db, role, folder, minio, bucket):
    db.execute(minio.create_server("lake"))
    bucket.put("t0-secret/s.parquet", SECRET)
    (folder / "s.parquet").write_bytes(SECRET)

    def attach_with(name, path):
        bucket.put(f"{name}/_delta_log/{0:020}.json", lines([*definition(), add(path)]))
        attach_url(db, name, f"{bucket.url}/{name}")

    secret = "/t0-secret/s.parquet"
    paths = [f"{bucket.url}{secret}", f"s3a://{bucket.name}{secret}", secret, f"..{secret}"]
    for number, path in enumerate(paths):
        attach_with(f"t{number}", path)
        check_only_privileged(db, role, f"t{number}", [42, 43])
    bucket.put("inside/own.parquet", SECRET)
    attach_with("inside", f"{bucket.url}/inside/own.parquet")
    assert run_as(db, role, "TABLE inside") == [42, 43]
    db.execute(f"GRANT USAGE ON FOREIGN SERVER lake TO {role}")
    assert run_as(db, role, "TABLE t0") == [42, 43]

    # No log leads to another store, or names a server, whoever reads it.
    identity = db.value("SELECT 'lake.' || umid FROM pg_user_mappings")
    tagged = f"s3://{identity}@{bucket.name}{secret}"
    attach_with("local", (folder / "s.parquet").as_uri())
    attach_with("tagged", tagged)
    attach(db, "remote", write_table(folder / "remote", [*definition(), add(tagged)]))
    for table in ("local", "tagged", "remote"):
        with fails(errors.Error, "another store|valid bucket name"):
            db.execute(f"TABLE {table}")
