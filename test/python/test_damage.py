"""With any byte of any of a table's files changed, a query gives the right answer or an error."""

import random

import psycopg
import pytest

from tools import LONG
from twins import answer

pytestmark = pytest.mark.stress

POSITIONS = 4000 if LONG else 50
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
]
FILES = {
    "data": lambda folder: max(folder.glob("*.parquet"), key=lambda path: path.stat().st_size),
    "vector": lambda folder: next(folder.glob("*.bin")),
    "commit": lambda folder: sorted(folder.glob("_delta_log/*.json"))[-3],
    "checkpoint": lambda folder: max(folder.glob("_delta_log/*.checkpoint.parquet")),
}


@pytest.fixture(scope="module")
def table(module_db):
    db = module_db
    db.execute(
        """CREATE TABLE t USING carbonlake
           WITH (sort_columns = 'city', index_columns = 'id, kind', column_groups = 'id, note',
                 blocklet_rows = 200, auto_maintenance = off)
           AS SELECT i AS id, 'city ' || i % 7 AS city, i % 5 AS kind, (i * 1.25)::numeric(9, 2) AS amount,
                     CASE WHEN i % 4 > 0 THEN 'note ' || i END AS note, ARRAY[i, i % 3] AS tags
              FROM generate_series(1, 500) i"""
    )
    db.execute("DELETE FROM t WHERE id % 9 = 0")
    for version in range(2, NUM_VERSIONS + 1):
        db.execute(f"INSERT INTO t VALUES ({1000 + version}, 'city 4', 3, {version})")
    return db


def answers(db):
    """On a new connection, so that nothing is cached. None stands for an error."""
    results = []
    with db.another() as reader:
        for sql in QUERIES:
            try:
                result = answer(reader, sql)
            except psycopg.Error as error:
                assert error.sqlstate not in (None, "XX000"), error
                result = None
            results.append(result if isinstance(result, list) else None)
    return results


@pytest.mark.parametrize("kind", FILES)
def test_no_answer_is_wrong(table, kind):
    expected = answers(table)
    assert None not in expected
    path = FILES[kind](table.location("t"))
    original = path.read_bytes()
    generator = random.Random(kind)
    noticed = 0
    try:
        for position in generator.sample(range(len(original)), min(POSITIONS, len(original))):
            damaged = bytearray(original)
            damaged[position] ^= generator.choice([1, 1, 2, 4, 8, 16, 32, 64, 128, 255])
            path.write_bytes(damaged)
            got = answers(table)
            wrong = [
                sql for sql, a, b in zip(QUERIES, got, expected, strict=True) if a not in (b, None)
            ]
            assert wrong == [], f"byte {position} of {len(original)}"
            noticed += None in got
    finally:
        path.write_bytes(original)
    # The catalog stands in for the log.
    assert noticed > 0 if kind in ("data", "vector") else noticed == 0
