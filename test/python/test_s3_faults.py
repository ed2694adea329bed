"""A store that fails, stalls, loses replies or ignores conditions."""

import collections
import contextlib
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import deltalake
import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.proxy import Fault, Reply, error_reply
from s3_tables import (
    NOISE,
    TOTAL,
    append,
    attach,
    create_foreign,
    create_native,
    fails,
    parquet_bytes,
    their_ids,
)

QUICK_FAULTS = [fault for fault in Fault if fault is not Fault.STALL]


def is_commit(request):
    return request.method == "PUT" and request.path.endswith(".json")


def once_each(fault, applies=lambda _: True):
    """Spoils the first try of each distinct request."""
    seen = set()

    def decide(request):
        key = (request.method, request.path, request.headers.get("range"))
        first = key not in seen
        seen.add(key)
        return fault if first and applies(request) else None

    return decide


def open_uploads(bucket):
    return bucket.endpoint.request("GET", f"/{bucket.name}", "uploads=").body.count(b"<UploadId>")


def test_every_request_survives_every_fault(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake"))
    for fault in QUICK_FAULTS:
        proxy.decide = once_each(fault)
        url = f"{bucket.url}/{fault.name}"
        create_foreign(db, fault.name, "id int", url)
        db.execute(f"INSERT INTO {fault.name} VALUES (1), (2), (3)")
        db.execute(f"DELETE FROM {fault.name} WHERE id = 2")
        assert db.another().column(f"TABLE {fault.name}") == [1, 3]
        assert their_ids(bucket.endpoint, url) == [1, 3]


def test_odd_replies(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", timeout="1s", max_attempts=3))
    create_foreign(db, "t", "id int", f"{bucket.url}/t")
    for number, fault in enumerate([Fault.STALL, error_reply(409, "ConditionalRequestConflict")]):
        proxy.decide = once_each(fault, is_commit)
        db.execute("INSERT INTO t VALUES (%s)", [number])
    assert db.column("SELECT version FROM carbonlake.history('t') ORDER BY 1") == [0, 1, 2]
    proxy.decide = once_each(Fault.STALL, is_commit)
    create_native(db, "native", f"{bucket.url}/native")
    assert sum(their_ids(bucket.endpoint, f"{bucket.url}/native")) == TOTAL

    # The wrong bytes, of the right length.
    def misplace(request):
        if request.method != "GET" or not request.path.endswith(".parquet"):
            return None
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        placed = (("content-range", f"bytes {first + 1}-{last + 1}/{last + 2}"),)
        return Reply(206, bytes(last - first + 1), placed)

    proxy.decide = misplace
    with fails(errors.IoError, "(?s)other bytes than those asked for.*tried 3 times"):
        db.another().execute("SELECT sum(id) FROM t")

    for reply, message in [
        (error_reply(403, "AccessDenied"), "access is denied"),
        (error_reply(503, "SlowDown"), "not available"),
        (Fault.STALL, "silent for 1 s"),
        (Reply(200, b"<html>Welcome</html>"), "not a listing"),
    ]:
        proxy.decide = lambda request, reply=reply: reply if "list-type" in request.path else None
        with fails(errors.Error, message):
            db.another().execute("TABLE t")
    proxy.decide = lambda _: None
    assert db.value("SELECT sum(id) FROM t") == 1


def test_a_backend_with_a_cached_table_takes_no_refusal_for_an_answer(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", max_attempts=1))
    append(bucket.endpoint, f"{bucket.url}/t", id=[1])
    attach(db, "t", f"{bucket.url}/t")
    assert db.column("TABLE t") == [1]
    append(bucket.endpoint, f"{bucket.url}/t", id=[2])
    for reply in (error_reply(403, "AccessDenied"), error_reply(500, "InternalError")):
        proxy.decide = lambda _, reply=reply: reply
        with fails(errors.Error, "access is denied|not available"):
            db.execute("TABLE t")


def test_a_store_that_ignores_ranges_gives_no_wrong_bytes(db, proxy, bucket):
    file = parquet_bytes(id=random.Random(1).sample(range(2**62), 200000))
    bucket.put("t.parquet", file)
    db.execute(proxy.endpoint.create_server("lake", max_attempts=1))
    whole = Reply(200, file, (("etag", '"1"'),))
    proxy.decide = lambda request: whole if "range" in request.headers else None
    with fails(errors.IoError, "other bytes than those asked for"):
        attach(db, "t", f"{bucket.url}/t.parquet")


def test_a_listing_with_an_empty_page_and_no_order(db, proxy, bucket):
    for number in range(3):
        bucket.put(f"t/{number}.parquet", parquet_bytes(id=[number]))
    listing = bucket.endpoint.request("GET", f"/{bucket.name}", "list-type=2").body
    backwards = b"".join(re.findall(b"<Contents>.*?</Contents>", listing)[::-1])
    more = b"<IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken>"

    def list_oddly(request):
        if not request.path.endswith("prefix=t%2F"):
            return None
        page = backwards if "continuation-token=2" in request.path else more
        return Reply(200, b"<ListBucketResult>%s</ListBucketResult>" % page)

    proxy.decide = list_oddly
    db.execute(proxy.endpoint.create_server("lake"))
    attach(db, "t", f"{bucket.url}/t")
    assert db.column("TABLE t") == [0, 1, 2]
    assert any("continuation-token=2" in request.path for request in proxy.requests)


def test_a_wait_can_be_cancelled(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", timeout="1h", max_attempts=100))
    create_foreign(db, "f", "id int", f"{bucket.url}/f")
    create_native(db, "t", f"{bucket.url}/t")

    def run_and_cancel(sql, fault, applies):
        reached = threading.Event()
        proxy.decide = lambda request: (reached.set() or fault) if applies(request) else None
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(db.execute, sql)
            assert reached.wait(60)
            db.cancel()
            running.result(60)

    for fault in (Fault.STALL, Fault.ERROR_503):
        with pytest.raises(errors.QueryCanceled):
            run_and_cancel("TABLE f", fault, lambda _: True)

    # This waits after PostgreSQL has committed, when it no longer takes a cancel.
    run_and_cancel("INSERT INTO t VALUES (1)", Fault.STALL, is_commit)
    assert "committed, but not published" in db.notices[-1]
    proxy.decide = lambda _: None
    assert db.value("SELECT sum(id) FROM t") == TOTAL + 1
    assert sum(their_ids(bucket.endpoint, f"{bucket.url}/t")) == TOTAL + 1


def test_a_commit_whose_fate_is_unknown_keeps_its_files(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", max_attempts=2))
    create_foreign(db, "t", "id int", f"{bucket.url}/t")

    def go_down_at_the_commit(request):
        if is_commit(request):
            proxy.decide = lambda other: None if other.method == "DELETE" else Fault.RESET
        return Fault.LOST_REPLY if is_commit(request) else None

    proxy.decide = go_down_at_the_commit
    with fails(errors.StatementCompletionUnknown, "could not complete the commit.*: could not"):
        db.execute("INSERT INTO t VALUES (1)")
    assert their_ids(bucket.endpoint, f"{bucket.url}/t") == [1]


def test_a_table_that_cannot_be_reached_can_be_dropped(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", max_attempts=1))
    db.execute(f"SET carbonlake.default_location = '{bucket.url}'")
    db.execute("CREATE TABLE chosen (id int) USING carbonlake WITH (server = 'lake')")
    create_native(db, "named", f"{bucket.url}/named")
    kept = bucket.keys()
    proxy.decide = lambda _: Fault.RESET
    other = db.another()
    other.execute("DROP TABLE chosen, named")
    assert any("leaving the files" in notice for notice in other.notices)
    assert bucket.keys() == kept


def test_uploads_in_parts(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake", max_attempts=3))
    create_native(db, "t", f"{bucket.url}/t", NOISE.format(0))
    db.execute(f"CREATE TABLE source AS {NOISE.format(700000)}")
    db.execute("SET carbonlake.memory_limit = '64MB'")

    def is_completion(request):
        return request.method == "POST" and "uploadId" in request.path

    # A store sends spaces while it works, and may then break off.
    for reply in (error_reply(200, "InternalError"), Reply(200, b"   ")):
        proxy.decide = lambda request, reply=reply: reply if is_completion(request) else None
        with fails(errors.IoError, "could not write"):
            db.execute("INSERT INTO t SELECT * FROM source LIMIT 350000")
        wait_until(lambda: open_uploads(bucket) == 0, "the upload to be aborted")
        assert not [key for key in bucket.keys("t") if key.endswith(".parquet")]

    proxy.requests.clear()
    proxy.decide = once_each(Fault.LOST_REPLY, lambda request: "uploadId" in request.path)
    db.execute("INSERT INTO t TABLE source")
    parts = {r.path: int(r.headers["content-length"]) for r in proxy.requests if "partN" in r.path}
    assert sorted(parts.values())[1:] == [5 << 20, 5 << 20]
    assert db.another().value("SELECT count(DISTINCT noise) FROM t") == 700000


def test_a_store_that_ignores_conditions_is_only_read(db, proxy, bucket):
    append(bucket.endpoint, f"{bucket.url}/t", id=[1])
    bucket.make_public()  # A signature would cover the header.
    db.execute(proxy.endpoint.create_server("lake", credentials={}))
    proxy.decide = lambda request: request.headers.pop("if-none-match", None) and None
    attach(db, "t", f"{bucket.url}/t")
    for write in (
        lambda: db.execute("INSERT INTO t VALUES (2)"),
        lambda: db.execute("TRUNCATE t"),
        lambda: create_native(db, "bad", f"{bucket.url}/native"),
        lambda: create_foreign(db, "bad", "id int", f"{bucket.url}/foreign"),
        lambda: db.execute(f"SELECT carbonlake.convert('{bucket.url}/plain', 'lake', 'id int')"),
        lambda: db.execute(f"SELECT carbonlake.adopt('bad', '{bucket.url}/t', 'lake')"),
    ):
        with fails(errors.FeatureNotSupported, "ignores If-None-Match"):
            write()
    assert db.column("TABLE t") == [1]
    assert not any(is_commit(request) for request in proxy.requests)


def test_three_writers_through_a_failing_proxy(db, new_cluster, new_database, proxy, bucket):
    """Each acknowledged row, and each acknowledged increment, is there exactly once."""
    url, rounds = f"{bucket.url}/t", 15
    append(bucket.endpoint, url, id=[-1], n=[0])
    sessions = [db, new_database(new_cluster())]
    for session in sessions:
        session.execute(proxy.endpoint.create_server("lake"))
        create_foreign(session, "t", "id bigint, n bigint", url, deletion_vectors="off")

    rng, faults = random.Random(8), collections.Counter()

    def fail_a_tenth(request):
        fault = rng.choice(QUICK_FAULTS) if rng.random() < 0.1 else None
        faults[fault] += 1
        return fault

    def write_with_postgres(session, first):
        increments = 0
        for number in range(first, first + rounds):
            session.execute("INSERT INTO t VALUES (%s, 0)", [number])
            with contextlib.suppress(errors.SerializationFailure):
                session.execute("UPDATE t SET n = n + 1 WHERE id = -1")
                increments += 1
        return increments

    def write_with_delta_rs():
        acknowledged = []
        for number in range(rounds):
            with contextlib.suppress(deltalake.exceptions.DeltaError, OSError):
                append(proxy.endpoint, url, id=[number], n=[0])
                acknowledged.append(number)
        return acknowledged

    proxy.decide = fail_a_tenth
    with ThreadPoolExecutor(3) as pool:
        theirs = pool.submit(write_with_delta_rs)
        increments = sum(pool.map(write_with_postgres, sessions, [rounds, 2 * rounds]))
    proxy.decide = lambda _: None

    assert set(faults) == {None, *QUICK_FAULTS} and theirs.result() and increments
    found = their_ids(bucket.endpoint, url)
    landed = set(found) & set(range(rounds))  # An append that failed may have, too.
    expected = [-1, *sorted(landed.union(theirs.result())), *range(rounds, 3 * rounds)]
    assert found == expected
    for session in sessions:
        assert session.column("SELECT id FROM t ORDER BY 1") == expected
        assert session.value("SELECT sum(n) FROM t") == increments
