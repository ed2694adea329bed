"""Native and foreign tables on MinIO: locations, servers and the functions that take them."""

import gzip
import importlib.machinery
import importlib.util
import json

import deltalake
import pytest
from psycopg import errors

from harness.minio import Bucket
from on_s3 import S3Path
from s3_tables import (
    NOISE,
    NUMBERS,
    TOTAL,
    append,
    attach,
    create_foreign,
    create_native,
    fails,
    parquet_bytes,
    their_ids,
)

LOCATION = "SELECT location FROM carbonlake.tables WHERE table_name = %s::regclass"


@pytest.fixture
def db(db, minio):
    db.execute(minio.create_server("lake"))
    return db


def test_a_native_table_from_creation_to_release(db, minio, bucket):
    url = f"{bucket.url}/a b+c=é/t"
    columns = "(id int, part text)"
    options = f"location = '{url.replace('s3:', 's3a:')}/', server = 'lake', partition_by = 'part'"
    db.execute(f"CREATE TABLE t {columns} USING carbonlake WITH ({options})")
    db.execute("INSERT INTO t SELECT i, 'p %+/&' || i % 2 FROM generate_series(1, 6) i")
    db.execute("UPDATE t SET id = 10 WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert db.another().column("SELECT id FROM t ORDER BY 1") == [3, 4, 5, 6, 10]
    assert db.value(LOCATION, ["t"]) == url
    paths = db.column("SELECT path FROM carbonlake.files('t')")
    assert {path.removeprefix(f"{bucket.url}/") for path in paths} < set(bucket.keys())
    assert db.rows("SELECT * FROM carbonlake.verify('t')") == []

    with fails(errors.DuplicateFile, "in use by another lake table"):
        create_native(db, "bad", f"{url}/inner")
    with fails(errors.DependentObjectsStillExist, "table t depends on server lake"):
        db.execute("DROP SERVER lake")
    with fails(errors.ObjectInUse, "which a native lake table uses"):
        db.execute("ALTER SERVER lake RENAME TO other")

    db.execute("SELECT carbonlake.release('t')")
    db.execute("DELETE FROM t WHERE id = 3; DROP FOREIGN TABLE t")
    with fails(errors.DuplicateFile, "already holds a Delta table"):
        create_native(db, "bad", url)
    db.execute("SELECT carbonlake.adopt('t', %s, 'lake')", [url])
    db.execute("INSERT INTO t VALUES (11, 'q')")
    assert db.another().column("SELECT id FROM t ORDER BY 1") == [4, 5, 6, 10, 11]
    kept = bucket.keys()
    db.execute("DROP SERVER lake CASCADE")
    assert bucket.keys() == kept


def test_default_locations_are_removed(db, minio, bucket):
    db.execute(f"SET carbonlake.default_location = '{bucket.url}/lake/'")
    with fails(errors.InvalidParameterValue, "needs a server"):
        db.execute("CREATE TABLE t (id int) USING carbonlake")
    db.execute("SET carbonlake.default_server = 'lake'")
    with db.transaction(force_rollback=True):
        db.execute(f"CREATE TABLE t USING carbonlake AS {NUMBERS}")
    assert bucket.keys() == []

    db.execute(f"CREATE TABLE t USING carbonlake AS {NUMBERS}")
    url = db.value(LOCATION, ["t"])
    assert url.startswith(f"{bucket.url}/lake/")
    assert sum(their_ids(minio, url)) == TOTAL
    db.execute("SELECT carbonlake.attach('f', %s)", [url])
    assert db.value("SELECT sum(id) FROM f") == TOTAL
    db.execute("DROP TABLE t")
    assert bucket.keys() == []


def test_loading_altering_and_streaming(db, minio, bucket):
    bucket.put("in/a.csv.gz", gzip.compress(b"id,part\n1,1\n2,1\n"))
    bucket.put("in/b.csv", b"3,2\n")
    bucket.put("in/c.parquet", parquet_bytes(id=[4], part=[2]))
    url = f"{bucket.url}/t"
    options = f"location = '{url}', server = 'lake', partition_by = 'part', flush_interval = '1h'"
    db.execute("CREATE TABLE t (id int, part int); INSERT INTO t VALUES (0, 0)")
    db.execute(f"ALTER TABLE t SET ACCESS METHOD carbonlake, SET ({options})")
    load = """SELECT carbonlake.load('t', %s, options => '{"server": "lake"}')"""
    assert [db.value(load, [f"{bucket.url}/in/{name}"]) for name in ("*.csv*", "c.parquet")] == [
        3,
        1,
    ]
    db.execute("SELECT carbonlake.overwrite('t', 'VALUES (5, 0)', dynamic => true)")
    db.execute("INSERT INTO t VALUES (6, 3)")
    assert db.value("SELECT carbonlake.flush('t')") == 1
    db.execute("SELECT carbonlake.preaggregate('t', 'sums', '{part}', '{sum(id)}')")
    assert db.rows("SELECT part, sum(id) FROM t GROUP BY 1 ORDER BY 1")[1:3] == [(1, 3), (2, 7)]
    db.execute("SELECT carbonlake.drop_preaggregate('t', 'sums')")
    db.execute("ALTER TABLE t ADD note text DEFAULT 'x', ALTER id TYPE bigint")
    assert their_ids(minio, url) == [1, 2, 3, 4, 5, 6]

    db.execute("CREATE TABLE similar_one (LIKE t INCLUDING ALL) USING carbonlake")
    db.execute("ALTER TABLE t SET ACCESS METHOD heap; DROP SERVER lake CASCADE")
    assert db.value("SELECT sum(id) FROM t") == 21


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_maintenance(db, minio, bucket, kind):
    url = f"{bucket.url}/t"
    if kind == "native":
        create_native(db, "t", url, "SELECT 1 AS id WHERE false")
    else:
        create_foreign(db, "t", "id int", url)
    bucket.put("t2/neighbour.parquet", b"")

    def data_files():
        return [f"{bucket.url}/{key}" for key in bucket.keys("t") if "/_" not in key]

    for number in range(4):
        db.execute("INSERT INTO t VALUES (%s), (-1)", [number])
    db.execute("DELETE FROM t WHERE id < 0")
    db.execute("SELECT carbonlake.compact('t', 'major')")
    before = data_files()
    deleted = db.column("SELECT carbonlake.vacuum('t', '0s', force => true)")
    assert sorted(path for path in deleted if "/_" not in path) == sorted(
        {*before} - {*data_files()}
    )
    assert data_files() == db.column("SELECT path FROM carbonlake.files('t')")
    db.execute("DELETE FROM t WHERE id = 0")
    db.execute("SELECT carbonlake.purge('t')")
    assert data_files() == db.column("SELECT path FROM carbonlake.files('t')")
    assert db.another().column("TABLE t ORDER BY 1") == their_ids(minio, url) == [1, 2, 3]
    assert bucket.keys("t2") == ["t2/neighbour.parquet"]


def test_dumps_and_parallel_workers(db, new_database, minio, bucket):
    create_native(db, "t", f"{bucket.url}/t", NOISE.format(30000))
    attach(db, "f", f"{bucket.url}/t")
    db.execute("""
        SET carbonlake.enable_pushdown = off; SET parallel_setup_cost = 0;
        SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
        SET parallel_leader_participation = off""")
    for table in "tf":
        query = f"SELECT sum(id) FROM {table} WHERE md5(noise) <> ''"
        assert "Workers Launched: 0" not in "".join(db.column(f"EXPLAIN ANALYZE {query}"))
        assert "Gather" in "".join(db.column(f"EXPLAIN {query}"))
        assert db.value(query) == 30000 * 30001 // 2

    dump = db.cluster.run("pg_dump", "--inserts", "--rows-per-insert=30000", database=db.database)
    script = "\n".join(line for line in dump.splitlines() if not line.startswith("\\"))
    restored = new_database(extension=False)
    restored.execute(script.replace(f"{bucket.url}/t", f"{bucket.url}/copy"))
    assert restored.another().value("SELECT count(DISTINCT id) FROM f") == 30000


def test_parquet_folders_globs_convert_and_import(db, minio, bucket):
    for key, ids in {
        "plain/day=1/a.parquet": [1, 2],
        "plain/day=2/no_extension": [3],
        "plain/_temporary/b.parquet": [99],
        "single.parquet": [7],
    }.items():
        bucket.put(key, parquet_bytes(id=ids))
    bucket.put("plain/_SUCCESS", b"")
    minio.request("PUT", f"/{bucket.name}/plain/day=3/")
    append(minio, f"{bucket.url}/delta", id=[5])

    db.execute(f'IMPORT FOREIGN SCHEMA "{bucket.url}" FROM SERVER lake INTO public')
    assert db.rows("TABLE plain ORDER BY id") == [(1, 1), (2, 1), (3, 2)]
    assert db.column("TABLE single UNION ALL TABLE delta") == [7, 5]
    attach(db, "glob", f"{bucket.url}/pl*/day=?/*.parquet")
    assert db.column("SELECT id FROM glob ORDER BY 1") == [1, 2]
    bucket.put("single.parquet", parquet_bytes(id=[8]))
    assert db.value("TABLE single") == 8

    assert db.value("SELECT carbonlake.convert(%s, 'lake')", [f"{bucket.url}/plain"]) == 2
    db.execute("INSERT INTO plain VALUES (4, 4)")
    assert their_ids(minio, f"{bucket.url}/plain") == [1, 2, 3, 4]
    assert db.value("SELECT carbonlake.convert(%s, 'lake', 'id int')", [f"{bucket.url}/new"]) == 0
    assert their_ids(minio, f"{bucket.url}/new") == []
    for missing in ("plai", "none/*.parquet"):
        with fails(errors.UndefinedFile, f"{bucket.url}/{missing[:4]}"):
            attach(db, "bad", f"{bucket.url}/{missing}")
    bucket.put("taken/file.txt", b"text")
    with fails(errors.DuplicateFile, "is not empty"):
        create_foreign(db, "bad", "id int", f"{bucket.url}/taken")


@pytest.fixture
def short_pages(db, proxy, bucket):
    """Makes the server `public`, which lists two keys at a time."""

    def shorten(request):
        request.path += "&max-keys=2" if "list-type" in request.path else ""

    bucket.make_public()
    proxy.decide = shorten
    db.execute(proxy.endpoint.create_server("public", credentials={}))


def test_listings_come_in_pages(db, proxy, bucket, short_pages):
    for number in range(7):
        append(bucket.endpoint, f"{bucket.url}/t", id=[number])
        bucket.put(f"plain/k={number} +%25/f.parquet", parquet_bytes(id=[number]))
    for name in ("t", "plain"):
        attach(db, name, f"{bucket.url}/{name}", "public")
        assert db.column(f"SELECT id FROM {name} ORDER BY 1") == list(range(7))
    assert any("continuation-token" in request.path for request in proxy.requests)
    assert not any("authorization" in request.headers for request in proxy.requests)
    assert proxy.connections < len(proxy.requests) / 2


def test_a_long_logs_last_checkpoint_may_say_anything(db, bucket, short_pages):
    url = f"{bucket.url}/t"
    for number in range(5):
        append(bucket.endpoint, url, id=[number])
        if number in (1, 3):
            deltalake.DeltaTable(url, storage_options=bucket.storage_options()).create_checkpoint()
    attach(db, "t", url, "public")
    for hint in [b"{", *(b'{"version":%d,"size":3}' % version for version in (1, 2, 4, 9))]:
        bucket.put("t/_delta_log/_last_checkpoint", hint)
        assert db.another().column("SELECT id FROM t ORDER BY 1") == list(range(5)), hint


def test_virtual_host_style(db, proxy, bucket):
    endpoint = f"http://localhost:{proxy.endpoint.port}"
    db.execute(proxy.endpoint.create_server("hosts", endpoint=endpoint, url_style="virtual_host"))
    create_native(db, "t", f"{bucket.url}/t", server="hosts")
    assert db.another().value("SELECT sum(id) FROM t") == TOTAL
    hosts = {request.headers["host"] for request in proxy.requests}
    assert hosts == {f"{bucket.name}.localhost:{proxy.endpoint.port}"}


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://key:hunter2@bucket/t", "valid bucket name"),
        ("s3://lake.1@bucket/t", "valid bucket name"),
        ("s3:///t", "valid bucket name"),
        ("s3://bucket/a/../t", r'holds "/\.\./"'),
        ("gs://key:hunter2@bucket/t", 'start with "gs://" are not supported'),
    ],
)
def test_bad_urls(module_db, minio, url, message):
    log_start = len(module_db.cluster.log())
    for create in (
        lambda: create_native(module_db, "t", url),
        lambda: create_foreign(module_db, "t", "id int", url),
        lambda: attach(module_db, "t", url),
    ):
        with fails(errors.Error, message), module_db.transaction():
            module_db.execute(minio.create_server("lake"))
            create()
    assert "hunter2" not in module_db.cluster.log()[log_start:]


@pytest.mark.parametrize(
    "option",
    [
        {"region": "r.example/"},
        {"endpoint": "http://host/path"},
        {"url_style": "other"},
        {"server_side_encryption": "rot13"},
        {"kms_key_id": "without encryption"},
        {"timeout": "0"},
        {"max_attempts": "many"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_bad_server_options(module_db, minio, option):
    with fails(errors.InvalidParameterValue, next(iter(option))):
        module_db.execute(minio.create_server("bad", **option))


def test_the_conformance_corpus(db, minio, conformance, monkeypatch, pytestconfig):
    loader = importlib.machinery.SourceFileLoader("corpus", str(conformance / "run"))
    runner = importlib.util.module_from_spec(importlib.util.spec_from_loader("corpus", loader))
    loader.exec_module(runner)
    cases = json.loads((conformance / "manifest.json").read_bytes())
    cases = cases if pytestconfig.getoption("--all-on-s3") else cases[::8]

    bucket = Bucket.create(minio)
    for path in {case["path"] for case in cases}:
        if (conformance / path).is_dir():
            bucket.upload(conformance / path, path)
        else:
            bucket.put(path, (conformance / path).read_bytes())
    db.execute(f"ALTER DATABASE {db.database} SET carbonlake.default_server = 'lake'")
    for name, value in db.cluster.environment(db.database).items():
        monkeypatch.setenv(name, value)
    failures = {}
    for case in cases:
        expected = runner.load_expected(conformance, case["case"])
        try:
            runner.check(case, expected, S3Path(bucket, bucket.url))
        except runner.Failure as failure:
            failures[case["case"]] = str(failure)
    assert failures == {}
