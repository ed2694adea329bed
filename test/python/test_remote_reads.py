"""Reading from an object store takes few requests, and few of them in sequence."""

import hashlib
import json

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.disk_cache import empty_cache
from harness.minio import Bucket
from harness.proxy import Reply, run_proxy
from twins import answer, assert_same

FILES = 3
FILE_ROWS = 130_000  # Enough for trees of three levels, of which a file's tail has no part.
ROWS = FILES * FILE_ROWS
BLOCKLETS = FILES * 4

# Long beside what a backend does between two requests, so that the proxy sees which overlap.
DELAY_SECONDS = 0.1

TRUNCATED_PAGE = Reply(
    200,
    b"<ListBucketResult><IsTruncated>true</IsTruncated>"
    b"<NextContinuationToken>more</NextContinuationToken></ListBucketResult>",
)


@pytest.fixture(scope="module")
def store(minio):
    with run_proxy(minio) as running:
        yield running


@pytest.fixture(scope="module")
def lake(minio):
    return Bucket.create(minio)


@pytest.fixture(scope="module")
def db(module_db, store, lake):
    """The native table `t` and the foreign table `f` over it. Each file has keys from everywhere."""
    module_db.execute(store.endpoint.create_server("lake"))
    module_db.execute(
        f"""CREATE TABLE t_heap AS
            SELECT i AS id, i::bigint * 7919 % {ROWS} AS key, md5(i::text) AS code,
                   'c' || i % 7 AS colour, hashint4(i) AS a, hashint4(-i) AS b, ARRAY[i % 9] AS list
            FROM generate_series(0, {ROWS - 1}) i;
            CREATE TABLE t (LIKE t_heap) USING carbonlake WITH (
              location = '{lake.url}/t', server = 'lake', sort_columns = 'id', blocklet_rows = 32768,
              index_columns = 'key, code, colour', column_groups = 'id, key, code, colour, a')"""
    )
    for file in range(FILES):
        module_db.execute(f"INSERT INTO t SELECT * FROM t_heap WHERE id / {FILE_ROWS} = {file}")
    module_db.execute("DELETE FROM t WHERE id % 50000 = 1; DELETE FROM t_heap WHERE id % 50000 = 1")
    module_db.execute(f"SELECT carbonlake.attach('f', '{lake.url}/t', server => 'lake')")
    return module_db


def requests_of(store, session, sql):
    store.requests.clear()
    session.execute(sql)
    return list(store.requests)


def cold(db):
    empty_cache(db.cluster)
    session = db.another()
    session.execute("SET carbonlake.max_threads = 2")
    return session


def assert_depth(db, store, table, template, most, heap="t_heap"):
    """A cold query is right, and takes at most so many round trips in sequence."""
    expected = answer(db, template.replace("@", heap))
    depths = []
    # A busy machine can only make the chain longer.
    while len(depths) < 3 and min(depths, default=most + 1) > most:
        session = cold(db)
        store.requests.clear()
        store.delay_seconds = DELAY_SECONDS * 3 ** len(depths)
        try:
            assert answer(session, template.replace("@", table)) == expected
        finally:
            store.delay_seconds = 0
        depths.append(store.round_trips())
    assert 0 < min(depths) <= most, "\n".join(
        f"{r.started:.2f} {r.method} {r.path} {r.headers.get('range')}" for r in store.requests
    )
    assert all("_delta_log" in r.path for r in store.requests if r.method == "HEAD")


def fetched_bytes(store):
    ranges = (r.headers["range"][6:].split("-") for r in store.requests if "range" in r.headers)
    return sum(int(last) - int(first) + 1 for first, last in ranges)


def table_bytes(db):
    return db.value("SELECT size_bytes FROM carbonlake.tables WHERE table_name = 't'::regclass")


@pytest.mark.parametrize(
    ("table", "condition", "most"),
    [
        ("t", "key = 123456", 5),
        ("f", "key = 123456", 6),
        ("f", f"code = '{hashlib.md5(b'200000').hexdigest()}'", 6),
        ("t", "key IN (5, 70001, 150002, 230003, 310004, 389005)", 5),
    ],
)
def test_a_cold_lookup_with_column_groups(db, store, table, condition, most):
    sql = f"SELECT id, key, code, colour, a FROM @ WHERE {condition}"
    assert_depth(db, store, table, sql, most)
    assert fetched_bytes(store) < table_bytes(db) / 7


@pytest.mark.parametrize(
    ("template", "most"),
    [
        ("SELECT colour, sum(b) FROM @ GROUP BY 1", 3),
        ("SELECT sum(b), max(list[1]) FROM @ WHERE id BETWEEN 100000 AND 140000", 4),
        ("SELECT b, list FROM @ WHERE key = 123456", 5),
        ("SELECT id, b FROM @ WHERE a % 100000 = 7", 6),
        ("SELECT colour, sum(b) FROM @ WHERE colour IN ('c1', 'c2') GROUP BY 1", 6),
    ],
)
def test_other_cold_queries_fetch_their_blocklets_together(db, store, template, most):
    assert_depth(db, store, "t", template, most)
    assert fetched_bytes(store) < table_bytes(db) / 4


def test_a_limit_fetches_little(db, store):
    requests_of(store, cold(db), "SELECT * FROM t LIMIT 1")
    assert 0 < fetched_bytes(store) < table_bytes(db) / FILES / 3


def test_warm_statements_ask_only_a_foreign_log(db, store):
    session = cold(db)
    for table, expected in (("t", []), ("f", ["list-type=2"])):
        for sql in (f"SELECT sum(b) FROM {table}", f"SELECT * FROM {table} WHERE key = 77"):
            session.execute(sql)
            asked = requests_of(store, session, sql)
            assert len(asked) == len(expected)
            assert all(text in request.path for text, request in zip(expected, asked, strict=True))


def test_explain_counts_requests_and_hits(db, store):
    sql = "SELECT sum(b) FROM t"
    session = cold(db)
    session.execute("SELECT FROM t WHERE id < 0")
    store.requests.clear()
    first = session.lake_node(sql)
    assert (first["Store Requests"], first["Store Hits"]) == (len(store.requests), 0)
    assert first["Store Bytes"] == fetched_bytes(store)
    second = db.another().lake_node(sql)
    assert (second["Store Requests"], second["Store Bytes"]) == (0, 0)
    assert second["Store Hits"] >= ROWS * 4 / 16384


def test_connections_are_kept(db, store):
    session = cold(db)
    session.execute("SELECT sum(a), sum(b) FROM t")
    before = store.connections
    assert requests_of(store, session, "SELECT code FROM t WHERE key = 4242")
    assert store.connections == before


@pytest.mark.parametrize(
    "template",
    [
        "SELECT sum(hashtext(code)), sum(a), max(list[1]) FROM @",
        "SELECT * FROM @ ORDER BY a DESC, id LIMIT 5",
        "SELECT count(*), sum(y.b) FROM @ x JOIN @ y ON x.key = y.id WHERE x.id < 100",
        "SELECT id FROM @ WHERE key BETWEEN 1000 AND 1500 AND colour = 'c3'",
    ],
)
def test_answers_within_little_memory(db, store, template):
    session = cold(db)
    session.execute(
        "SELECT set_config('carbonlake.memory_limit', min_val || unit, false)"
        " FROM pg_settings WHERE name = 'carbonlake.memory_limit'"
    )
    store.requests.clear()
    assert_same(session, "t", template)
    assert fetched_bytes(store) < table_bytes(db)


def test_an_update_fetches_its_rows_together(db, store):
    session = cold(db)
    session.execute("BEGIN")
    asked = requests_of(store, session, "UPDATE t SET b = 0 WHERE id % 1000 = 3")
    session.execute("ROLLBACK")
    assert len(asked) < 10 * BLOCKLETS


def test_a_file_without_page_indexes(db, store, lake):
    db.execute("CREATE TABLE plain_heap AS SELECT id, b FROM t_heap WHERE id < 100000")
    ids, values = zip(*db.rows("TABLE plain_heap"), strict=True)
    rows = pa.table({"id": pa.array(ids, pa.int32()), "b": pa.array(values, pa.int32())})
    deltalake.write_deltalake(
        f"{lake.url}/plain", rows.slice(0, 0), storage_options=lake.storage_options()
    )
    out = pa.BufferOutputStream()
    pq.write_table(rows, out, row_group_size=25000, data_page_size=4096, write_page_index=False)
    lake.put("plain/a.parquet", out.getvalue().to_pybytes())
    add = {"path": "a.parquet", "size": out.getvalue().size, "modificationTime": 0}
    add |= {"dataChange": True, "partitionValues": {}, "stats": '{"numRecords":100000}'}
    lake.put(f"plain/_delta_log/{1:020}.json", json.dumps({"add": add}).encode())
    db.execute(f"SELECT carbonlake.attach('plain', '{lake.url}/plain', server => 'lake')")
    assert_depth(db, store, "plain", "SELECT sum(id) FROM @ WHERE b % 1000 = 1", 4, "plain_heap")


def test_a_log_is_followed_and_a_long_one_is_listed_from_its_checkpoint(db, store, lake):
    url, options = f"{lake.url}/log", lake.storage_options()

    def append(value):
        deltalake.write_deltalake(
            url, pa.table({"a": [value]}), mode="append", storage_options=options
        )

    append(1)
    db.execute(f"SELECT carbonlake.attach('log', '{url}', server => 'lake')")
    assert db.value("SELECT sum(a) FROM log") == 1
    append(2)
    append(4)
    asked = requests_of(store, db, "SELECT sum(a) FROM log")
    assert sum("_delta_log" in request.path for request in asked) == 3
    deltalake.DeltaTable(url, storage_options=options).create_checkpoint()
    append(8)

    def shorten_pages(request):
        """The store's first page of the whole log is not its last."""
        if "list-type" in request.path and "start-after" not in request.path:
            return TRUNCATED_PAGE
        return None

    store.decide = shorten_pages
    try:
        assert cold(db).value("SELECT sum(a) FROM log") == 15
    finally:
        store.decide = lambda _: None


def test_a_function_sees_each_new_commit(db, folder):
    """The planner's look at a log serves only the query that it plans."""
    deltalake.write_deltalake(folder / "t", pa.table({"a": [1]}))
    deltalake.write_deltalake(folder / "t", pa.table({"a": [2]}), mode="append")
    commit = folder / f"t/_delta_log/{1:020}.json"
    hidden = commit.rename(folder / "hidden")
    db.execute(f"""SELECT carbonlake.attach('polled', '{folder}/t');
                   CREATE FUNCTION poll(OUT before int, OUT after int) LANGUAGE plpgsql AS $$ BEGIN
                     before := (SELECT sum(a) FROM polled);
                     EXECUTE 'EXPLAIN TABLE polled';
                     RAISE NOTICE 'looked';
                     WHILE (pg_stat_file('{commit}', true)).size IS NULL LOOP END LOOP;
                     after := (SELECT sum(a) FROM polled);
                   END $$""")
    session = db.another()
    session.add_notice_handler(lambda _: hidden.rename(commit))
    assert session.rows("SELECT * FROM poll()") == [(1, 3)]
