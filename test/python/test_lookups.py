"""Indexes, column groups and tops spare a scan its pages, and change no answer."""

import random

import pytest

from twins import assert_same, create_twins, settings

PAGE = 4096
ROWS = 18 * PAGE


@pytest.fixture(scope="module")
def db(module_db):
    """Three blocklets of six pages. Only `id` is in any order."""
    rows = f"""SELECT i AS id, i * 7919 % {ROWS} AS key, left(md5(i::text), 10) AS code,
                      i % 1000 AS rare, 'c' || i % 7 AS colour, i % 11 AS plain,
                      CASE i % 5000 WHEN 1 THEN NULL WHEN 2 THEN 'NaN' WHEN 3 THEN '-0'
                           ELSE (i * 31 % 977)::float8 END AS real,
                      repeat('x', 300) || i % 13 AS long, (i % 3001)::numeric(30, 2) AS wide
               FROM generate_series(0, {ROWS - 1}) i"""
    options = f"""sort_columns = 'id', index_columns = 'key, code, rare, colour',
                  column_groups = 'id, key, code, plain', blocklet_rows = {6 * PAGE}"""
    create_twins(module_db, "t", rows, options)
    return module_db


def node_of(db, sql, ordered=False):
    assert_same(db, "t", sql, ordered)
    return db.lake_node(sql.replace("@", "t"))


@pytest.mark.parametrize(
    ("condition", "lookups"),
    [
        ("rare = 5", 1),
        ("colour = 'c3'", 1),
        ("rare IN (5, 6, 2000)", 1),
        ("rare BETWEEN 10 AND 12", 1),
        ("rare = 5 AND colour = 'c3'", 2),
        ("rare = 5 OR key = 77", 2),
        ("rare = 5 AND colour = 'c3' OR key < 40", 3),
    ],
)
def test_postings_count_without_a_page(db, condition, lookups):
    node = node_of(db, f"SELECT count(*) FROM @ WHERE {condition}")
    assert (node["Index Lookups"], node["Pages Read"]) == (lookups, 0)
    assert node["Index Rows"] == db.value(f"SELECT count(*) FROM t_heap WHERE {condition}")


def test_a_key_leads_to_one_page(db):
    sql = "SELECT real FROM @ WHERE key = 4242"
    node = node_of(db, sql)
    assert (node["Blocklets Read"], node["Index Rows"], node["Pages Read"]) == (1, 1, 1)
    with settings(db, enable_indexes="off"):
        node = node_of(db, sql)
    assert (node["Index Lookups"], node["Pages Read"]) == (0, 18 + 1)


def test_a_union_with_an_unindexed_column_is_scanned(db):
    assert node_of(db, "SELECT id FROM @ WHERE rare = 5 OR plain = 3")["Index Lookups"] == 0


def test_long_postings_are_left_alone_when_the_sort_key_leaves_one_page(db):
    node = node_of(db, "SELECT plain FROM @ WHERE id BETWEEN 10 AND 20 AND colour = 'c3'")
    assert (node["Index Rows"], node["Pages Read"]) == (0, 3)


def test_few_rows_come_from_their_group_and_many_from_columns(db):
    few = node_of(db, "SELECT id, code, plain FROM @ WHERE key IN (1, 2, 3)")
    assert (few["Column Group Rows"], few["Pages Read"]) == (3, 0)
    assert (
        node_of(db, "SELECT id, code, plain FROM @ WHERE colour = 'c1'")["Column Group Rows"] == 0
    )


def test_column_groups_make_no_more_files_to_search(db):
    searches = []
    for name, groups in (("bare", ""), ("copied", "*")):
        db.execute(f"""CREATE TABLE {name} USING carbonlake
                       WITH (index_columns = key, column_groups = '{groups}',
                             blocklet_rows = {PAGE}, file_size = '1MB')
                       AS SELECT key, sha256(code::bytea) AS noise FROM t_heap""")
        searches.append(db.lake_node(f"SELECT * FROM {name} WHERE key = 4242")["Index Lookups"])
    assert searches == [3, 3]


def test_bounds_still_judge_the_blocklets_that_an_index_leaves(db):
    node = node_of(db, f"SELECT real FROM @ WHERE colour = 'c3' AND id = {7 * PAGE + 3}")
    assert (node["Actual Rows"], node["Blocklets Read"], node["Blocklets Skipped"]) == (1, 1, 2)


def test_one_entry_of_a_large_dictionary_is_found_wherever_it_lies(db):
    """Entries ascend, and the lengths of `early` mislead a guess at where one ends."""
    rows = """SELECT i AS id, 'name ' || 10000 + i % 5000 AS even, i % 5000 / 8::float8 AS real,
                     10000 + i % 5000 || repeat('x', (5000 - i % 5000) / 50) AS early
              FROM generate_series(0, 39999) i"""
    create_twins(db, "entries", rows, "index_columns = id")
    for row in (0, 1, 700, 2500, 4374, 4375, 4999):
        assert_same(db.another(), "entries", f"SELECT * FROM @ WHERE id = {row}")


def test_the_logs_keys_skip_a_file_that_its_bounds_cannot(db):
    db.execute("CREATE TABLE loads (a int, b int) USING carbonlake WITH (sort_columns = 'a, b')")
    db.execute("INSERT INTO loads VALUES (1, 8), (2, 1)")
    db.execute("INSERT INTO loads VALUES (1, 1), (1, 5)")
    node = db.lake_node("SELECT * FROM loads WHERE a = 1 AND b = 5")
    assert (node["Actual Rows"], node["Files Read"], node["Files Skipped"]) == (1, 1, 1)


def test_every_key_is_found_at_the_edges_of_pages_and_blocklets(db):
    rows = """SELECT nullif(i / 5000, 4) AS a, nullif(i % 5000 / 2, 2499) AS b
              FROM generate_series(0, 24999) i"""
    create_twins(db, "keyed", rows, f"sort_columns = 'a, b', blocklet_rows = {2 * PAGE}")
    for row in (0, PAGE - 1, PAGE, 2 * PAGE - 1, 2 * PAGE, 4 * PAGE, 19997):
        a, b = row // 5000, row % 5000 // 2
        for test in (f"b = {b}", f"b >= {b}", f"b < {b}", f"b IN ({b}, 7)", "b IS NULL"):
            assert_same(db, "keyed", f"SELECT count(*), sum(b) FROM @ WHERE a = {a} AND {test}")
    # The later column alone.
    assert db.lake_node("SELECT a FROM keyed WHERE b = 2300")["Pages Skipped"] >= 2


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_a_top_reads_only_the_best_page(db, direction):
    node = node_of(db, f"SELECT id, real FROM @ ORDER BY id {direction} LIMIT 5", ordered=True)
    assert (node["Actual Rows"], node["Blocklets Read"], node["Blocklets Skipped"]) == (5, 1, 2)
    assert node["Pages Read"] <= 3


def test_tops_agree_with_a_sort(db):
    rng = random.Random(5)
    for first in ("real", "wide", 'long COLLATE "C"', 'colour COLLATE "C"', "key"):
        for order in ("", "DESC", "NULLS FIRST", "DESC NULLS LAST"):
            where = rng.choice(["true", "plain = 3", "rare < 20"])
            limit = rng.choice([1, 20, 5000])
            sql = f"SELECT id FROM @ WHERE {where} ORDER BY {first} {order}, id DESC LIMIT {limit}"
            assert_same(db, "t", sql, ordered=True)


def test_a_top_keeps_more_ties_than_memory_holds(db):
    with settings(db, memory_limit="16MB"):
        assert_same(db, "t", "SELECT id FROM @ ORDER BY plain FETCH FIRST 3 ROWS WITH TIES")


def test_deleted_rows_are_left_out_on_every_path(db):
    create_twins(db, "d", "SELECT id, key, colour, code FROM t_heap", "index_columns = 'key'")
    for table in ("d", "d_heap"):
        db.execute(f"DELETE FROM {table} WHERE key % 97 = 0 OR id BETWEEN 4000 AND 9000")
    for sql in (
        "SELECT colour, count(*), sum(id) FROM @ GROUP BY 1",
        "SELECT count(*), sum(key) FROM @ WHERE code LIKE '%a%' AND colour <> 'c1'",
        "SELECT count(*) FROM @ WHERE 1000 / (key % 97) > 20",
        "SELECT count(*) FROM @ WHERE key < 300",
        "SELECT * FROM @ WHERE key IN (96, 97, 98)",
        "SELECT key FROM @ ORDER BY key LIMIT 3",
    ):
        assert isinstance(assert_same(db, "d", sql), list)


def test_parallel_workers_share_large_and_small_files(db):
    rows = "SELECT i AS id, sha512(i::text::bytea) AS filler FROM generate_series(1, 80000) i"
    create_twins(db, "p", rows)
    for table in ("p", "p_heap"):
        for load in range(3):
            db.execute(f"INSERT INTO {table} SELECT -i - {load}, '' FROM generate_series(1, 9) i")
    session = db.another()
    for name in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        session.execute(f"SET {name} = 0")
    sql = "SELECT id FROM @ WHERE hashint4(id) % 9 = 0"
    assert_same(session, "p", sql)
    node = session.lake_node(sql.replace("@", "p"))
    assert node["Parallel Aware"]
    assert (node["Files Read"], node["Blocklets Read"]) == (4, 16 + 3)
