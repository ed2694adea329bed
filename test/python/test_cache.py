"""What a backend's cache keeps of scans that outgrow it."""

import pytest

ROWS = 1_000_000
# Each value takes eight bytes in the cache.
SPREAD = "i * 1000000000039"
SUM = 1000000000039 * ROWS * (ROWS + 1) // 2


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(a), sum(b) FROM t",
        "SELECT sum(a), sum(b) FROM (SELECT * FROM t OFFSET 0) t",
    ],
    ids=["aggregate", "rows"],
)
def test_the_next_scan_finds_a_part(db, sql, threads):
    db.execute(
        "CREATE TABLE t USING carbonlake WITH (blocklet_rows = 8192) AS"
        f" SELECT {SPREAD} AS a, {SPREAD} AS b FROM generate_series(1::bigint, {ROWS}) i"
    )
    db.execute(
        f"SET carbonlake.memory_limit = '12MB'; SET carbonlake.max_threads = {threads};"
        "SET max_parallel_workers_per_gather = 0"
    )
    assert db.rows(sql) == [(SUM, SUM)]
    nodes = [db.lake_node(sql) for _ in range(10)]
    shares = [node["Pages Cached"] / node["Pages Read"] for node in nodes]
    # The cache has 9 MB, and the pages take 16. Threads share the work anew in each scan.
    assert 0.3 < (min if threads == 1 else max)(shares) < 0.6
    assert db.rows(sql) == [(SUM, SUM)]
