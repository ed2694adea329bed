"""Trino and carbonlake give the same answers on each other's tables."""

import re

import deltalake
import pyarrow as pa
import pytest
from agreement import assert_agree, assert_same_rows, register

from harness.trino import TrinoError

ROWS = 20_000

COLUMNS = """id bigint, region text, small smallint, n integer, price numeric(12, 2),
             wide numeric(30, 4), ratio float8, flag boolean, day date, at timestamptz,
             wall timestamp, note text, blob bytea, tags integer[]"""

# The filters make Trino trust our statistics, of files, row groups and pages.
QUERIES = (
    "SELECT * FROM @",
    "SELECT region, count(*), max(n), sum(price), min(day), max(wall) FROM @ GROUP BY region",
    "SELECT id, n FROM @ WHERE id BETWEEN 4090 AND 4100 OR id BETWEEN 19000 AND 19100",
    "SELECT id FROM @ WHERE price > 130 AND region = 'r1' AND day >= DATE '2024-06-01'",
    "SELECT id FROM @ WHERE wall < TIMESTAMP '2024-01-01 00:00:09.000100' OR small IS NULL",
    "SELECT count(*) FROM @",
)


# Trino 434 cannot apply deletion vectors to a partitioned table.
LAYOUTS = {
    "vectors": "deletion_vectors = on",
    "partitions": "deletion_vectors = off, partition_by = 'region'",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_trino_reads_what_we_loaded_updated_altered_and_compacted(db, trino, lake, name):
    rows = f"""SELECT i, CASE WHEN i % 50 > 0 THEN 'r' || i % 3 END, nullif(i % 100, 7),
                      i * 31 % 977, i / 100.0, i * 1e20 / 8, i / 4.0, i % 2 = 0,
                      DATE '2024-01-01' + i % 400,
                      TIMESTAMPTZ '2024-01-01 00:00+00' + i * INTERVAL '1.001 s',
                      TIMESTAMP '2024-01-01' + i * INTERVAL '1.000001 s', 'né ' || md5(i::text),
                      int4send(i), ARRAY[i, NULL]
               FROM generate_series(1, {ROWS}) i"""
    url = f"{lake.url}/{name}"
    db.execute(f"""CREATE TABLE {name} ({COLUMNS}) USING carbonlake WITH (
                     location = '{url}', server = 'store', sort_columns = 'id', {LAYOUTS[name]},
                     index_columns = 'n, note', column_groups = '*');
                   DROP TABLE IF EXISTS twin;
                   CREATE TABLE twin ({COLUMNS});
                   INSERT INTO twin {rows}""")
    for half in (0, 1):
        db.execute(f"INSERT INTO {name} SELECT * FROM twin WHERE id % 2 = {half}")
    register(trino, name, url)

    def check():
        assert_same_rows(db.rows(f"TABLE {name}"), db.rows("TABLE twin"))
        assert_agree(db, trino, name, *QUERIES)

    def change(*statements):
        for statement in statements:
            for table in (name, "twin"):
                db.execute(statement.replace("@", table))
        check()

    with pytest.raises(TrinoError, match="(?i)writer"):
        trino.rows(f"INSERT INTO delta.lake.{name} (id) VALUES (0)")
    check()
    change(
        "UPDATE @ SET price = price + 1, region = 'r1' WHERE id % 97 = 0",
        "DELETE FROM @ WHERE n < 30",
        "MERGE INTO @ t USING (VALUES (5), (-5)) s(id) ON t.id = s.id"
        " WHEN MATCHED THEN UPDATE SET n = -1 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
    )
    change(
        "ALTER TABLE @ ADD COLUMN extra integer",
        "ALTER TABLE @ RENAME COLUMN note TO remark",
        "ALTER TABLE @ DROP COLUMN ratio",
        "UPDATE @ SET extra = n WHERE id % 11 = 0",
    )
    change(
        "ALTER TABLE @ ADD COLUMN filled text DEFAULT 'yes'",
        "ALTER TABLE @ ALTER COLUMN n TYPE bigint",
        "DELETE FROM @ WHERE n = 500",
    )
    assert any("checkpoint" in key for key in lake.keys(f"{name}/_delta_log"))
    db.execute(f"SELECT carbonlake.compact('{name}', 'major')")
    assert db.value(f"SELECT operation FROM carbonlake.history('{name}') LIMIT 1") == "OPTIMIZE"
    check()


def test_trino_must_not_skip_pages_of_a_file_with_deletions(db, trino, lake):
    """It then loses count of the rows. This is why the catalog has parquet.use-column-index off."""
    db.execute(f"""CREATE TABLE paged USING carbonlake
                   WITH (location = '{lake.url}/paged', server = 'store', sort_columns = 'id') AS
                   SELECT i AS id FROM generate_series(1, {ROWS}) i""")
    db.execute("DELETE FROM paged WHERE id % 7 = 0")
    register(trino, "paged", f"{lake.url}/paged")
    sql = "SELECT id FROM @ WHERE id BETWEEN 15000 AND 15020"
    assert_agree(db, trino, "paged", sql)
    skipping = trino.rows(
        sql.replace("@", "delta.lake.paged"), "delta.parquet_use_column_index=true"
    )
    assert any(id_ % 7 == 0 for (id_,) in skipping)


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_we_read_what_trino_wrote_and_updated(db, trino, lake, mapping):
    name = f"theirs_{mapping}"
    table, url = f"delta.lake.{name}", f"{lake.url}/{name}"
    trino.rows(f"""CREATE TABLE {table} WITH (location = '{url}', partitioned_by = ARRAY['region'],
                     checkpoint_interval = 3, column_mapping_mode = '{mapping}') AS
                   SELECT o_orderkey AS id,
                          CAST(nullif(o_orderstatus, 'P') AS varchar) AS region,
                          CAST(nullif(o_custkey % 100, 7) AS smallint) AS small,
                          CAST(o_custkey AS integer) AS n,
                          CAST(o_totalprice AS decimal(12, 2)) AS price,
                          CAST(o_totalprice AS decimal(30, 4)) AS wide, o_totalprice AS ratio,
                          o_custkey % 2 = 0 AS flag, o_orderdate AS day,
                          from_unixtime(o_orderkey, 'UTC') AS "at",
                          CAST(o_comment AS varchar) AS note,
                          to_utf8(o_clerk) AS blob
                   FROM tpch.tiny.orders""")
    db.execute(f"SELECT carbonlake.attach('{name}', '{url}', server => 'store')")
    queries = (
        "SELECT * FROM @",
        "SELECT region, count(*), sum(price), min(day), max(n) FROM @ GROUP BY region",
        "SELECT id FROM @ WHERE price > 300000 AND day >= DATE '1997-01-01' AND region = 'O'",
    )
    assert_agree(db, trino, name, *queries)

    trino.rows(f"UPDATE {table} SET price = price + 1, region = 'X' WHERE id % 97 = 0")
    trino.rows(f"DELETE FROM {table} WHERE n < 30")
    trino.rows(f"INSERT INTO {table} (id) VALUES (-1)")
    trino.rows(f"""MERGE INTO {table} t USING (VALUES 5, -5) s(id) ON t.id = s.id
                   WHEN MATCHED THEN UPDATE SET n = -1
                   WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)""")
    assert_agree(db, trino, name, *queries)

    trino.rows(f"ALTER TABLE {table} ADD COLUMN extra integer")
    trino.rows(f"ALTER TABLE {table} EXECUTE optimize")
    db.execute(f"SELECT carbonlake.refresh('{name}')")
    assert_agree(db, trino, name, *queries)
    assert any("checkpoint" in key for key in lake.keys(f"{name}/_delta_log"))
    assert_same_rows(db.another().rows(f"TABLE {name}"), trino.rows(f"TABLE {table}"))


def test_writers_in_turn_and_which_commit_conditionally(db, trino, lake, watcher):
    url = f"{lake.url}/shared"
    db.execute(f"""CREATE FOREIGN TABLE shared (id bigint, n bigint) SERVER store
                   OPTIONS (location '{url}', create 'true', deletion_vectors 'off')""")
    db.execute("INSERT INTO shared SELECT i, 0 FROM generate_series(1, 100) i")
    register(trino, "shared", url)

    def last_commit_was_conditional():
        commit = re.compile(r"shared/_delta_log/\d{20}\.json(\?|$)")
        puts = [r for r in watcher.requests if r.method == "PUT" and commit.search(r.path)]
        return puts[-1].headers.get("if-none-match") == "*"

    trino.rows("UPDATE delta.lake.shared SET n = n + 1 WHERE id <= 50")
    assert not last_commit_was_conditional()
    db.execute("UPDATE shared SET n = n + 10 WHERE id > 40")
    options = watcher.endpoint.storage_options()
    row = pa.table({"id": [0], "n": [1000]})
    deltalake.write_deltalake(url, row, mode="append", storage_options=options)
    assert last_commit_was_conditional()
    trino.rows("DELETE FROM delta.lake.shared WHERE id = 45")
    assert db.rows("SELECT count(*), sum(n) FROM shared") == [(100, 50 + 600 + 1000 - 11)]
    assert_agree(db, trino, "shared", "SELECT * FROM @")
