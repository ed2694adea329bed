"""With any byte of any of a table's files changed, a query gives the right answer or an error."""

import random

import psycopg
import pytest

from harness.cluster import Cluster
from harness.session import Session
from tools import LONG
from twins import answer

pytestmark = pytest.mark.stress

POSITIONS = 1500 if LONG else 30
NUM_VERSIONS = 44  # So many that a new connection starts from a checkpoint.
QUERIES = [
    "SELECT * FROM t",
    "SELECT count(*), min(id), max(id), max(amount) FROM t",
    "SELECT city, sum(amount), count(note) FROM t GROUP BY 1",
    "SELECT * FROM t WHERE id = 77",
    "SELECT id FROM t WHERE id BETWEEN 1010 AND 1040",
    "SELECT count(*) FROM t WHERE kind = 3",
    "SELECT id, tags FROM t WHERE city = 'city 4' AND kind > 2",
    "SELECT id FROM t ORDER BY city DESC, id LIMIT 5",
    "SELECT kind, sum(amount) FROM t GROUP BY 1",
]
FOREIGN_QUERY = "SELECT * FROM f"
FILES = {
    "data": "*.parquet",
    "vector": "*.bin",
    "commit": f"_delta_log/{NUM_VERSIONS - 2:020}.json",
    "checkpoint": f"_delta_log/{NUM_VERSIONS // 10 * 10:020}.checkpoint.parquet",
    "last checkpoint": "_delta_log/_last_checkpoint",
    "pre-aggregate": "../pgsql_tmp_preaggregates/*/*",
}


@pytest.fixture(scope="module")
def session():
    # Preloading only makes new connections cheap.
    settings = {"shared_preload_libraries": "carbonlake", "carbonlake.maintenance": "off"}
    with Cluster(settings | {"fsync": "off"}) as cluster, Session.open(cluster) as db:
        db.execute("CREATE EXTENSION carbonlake")
        yield db


@pytest.fixture(scope="module")
def table(session):
    db = session
    db.execute(
        """CREATE TABLE t USING carbonlake
           WITH (sort_columns = 'city', index_columns = 'id, kind', column_groups = 'id, note',
                 blocklet_rows = 200, auto_maintenance = off)
           AS SELECT i AS id, 'city ' || i % 7 AS city, i % 5 AS kind, (i * 1.25)::numeric(9, 2) AS amount,
                     CASE WHEN i % 4 > 0 THEN 'note ' || i END AS note, ARRAY[i, i % 3] AS tags
              FROM generate_series(1, 500) i"""
    )
    db.execute("DELETE FROM t WHERE id % 9 = 0")
    db.execute("SELECT carbonlake.preaggregate('t', 'by_kind', '{kind}', '{sum(amount)}')")
    for version in range(2, NUM_VERSIONS + 1):
        # Few files stay, as each query opens them all.
        if version % 2 == 1 and version < NUM_VERSIONS - 8:
            db.execute("DELETE FROM t WHERE id > 1000")
        else:
            db.execute(f"INSERT INTO t VALUES ({1000 + version}, 'city 4', 3, {version})")
    db.execute("SELECT carbonlake.attach('f', %s)", [str(db.location("t"))])
    return db


def answers(db, queries):
    """On a new connection, so that nothing is cached. None stands for an error."""
    results = {}
    with db.another() as reader:
        for sql in queries:
            try:
                result = answer(reader, sql)
            except psycopg.Error as error:
                assert error.sqlstate not in (None, "XX000"), error
                result = None
            results[sql] = result if isinstance(result, list) else None
    return results


@pytest.mark.parametrize("kind", FILES)
def test_no_answer_is_wrong(table, kind):
    # A commit's JSON has no checksum, so only a native table is safe from its damage.
    queries = QUERIES if kind == "commit" else [*QUERIES, FOREIGN_QUERY]
    expected = answers(table, queries)
    assert None not in expected.values()
    path = max(table.location("t").glob(FILES[kind]), key=lambda path: path.stat().st_size)
    original = path.read_bytes()
    generator = random.Random(kind)
    # No byte of a commit is read, so a few stand for all.
    count = min(POSITIONS // 10 if kind == "commit" else POSITIONS, len(original))
    noticed = 0
    try:
        for position in generator.sample(range(len(original)), count):
            damaged = bytearray(original)
            damaged[position] ^= generator.choice([1, 1, 2, 4, 8, 16, 32, 64, 128, 255])
            path.write_bytes(damaged)
            got = answers(table, queries)
            wrong = [sql for sql in queries if got[sql] not in (expected[sql], None)]
            assert wrong == [], f"byte {position} of {len(original)}"
            noticed += any(got[sql] is None for sql in QUERIES)
    finally:
        path.write_bytes(original)
    print(f"{kind}: {count} of {len(original)} bytes changed, {noticed} gave errors")
    # The catalog stands in for the log, and a pre-aggregate is made again.
    assert noticed > 0 if kind in ("data", "vector") else noticed == 0
