"""Queries read only the files, blocklets, pages and columns that they need."""

import pytest

from twins import assert_same, create_twins

PAGE = 4096


@pytest.fixture(scope="module")
def db(module_db):
    """Two files of two blocklets of three pages."""
    rows = f"""SELECT i AS id, i / {PAGE} AS page, 'k' || lpad(i::text, 6, '0') AS key,
                      CASE WHEN i >= {PAGE} THEN i % 5 * 2 END AS even, md5(i::text) AS filler
               FROM generate_series(0, {6 * PAGE - 1}) i"""
    create_twins(module_db, "t", rows, f"sort_columns = 'id', blocklet_rows = {3 * PAGE}")
    more = f"SELECT id + {6 * PAGE}, page + 6, 'l' || key, 0, filler FROM t_heap"
    module_db.execute(f"INSERT INTO t {more}; INSERT INTO t_heap {more}")
    return module_db


@pytest.mark.parametrize(
    ("condition", "files", "blocklets", "pages"),
    [
        ("id = 5000", 1, 1, 1),
        ("id = -1", 0, 0, 0),
        ("id = 0.5", 0, 0, 0),
        (f"id BETWEEN {PAGE - 1} AND {PAGE}", 1, 1, 2),
        ("id IN (1, 30000)", 2, 2, 2),
        ("id = 1 OR id = 2", 1, 1, 1),
        ("NOT (id > 1)", 1, 1, 1),
        ("key LIKE 'k00500%'", 1, 1, 1),
        ("even IS NULL", 1, 1, 0),
        ("page >= 5", 2, 3, 0),
        ("id > 5 AND id < 3", 0, 0, 0),
    ],
)
def test_bounds(db, condition, files, blocklets, pages):
    sql = f"SELECT count(*) FROM @ WHERE {condition}"
    assert_same(db, "t", sql)
    node = db.lake_node(sql.replace("@", "t"))
    assert node["Files Read"] <= files
    assert node["Files Read"] + node["Files Skipped"] == 2
    assert (node["Blocklets Read"], node["Pages Read"]) == (blocklets, pages)


def test_a_dictionary_rules_out_its_blocklet(db):
    node = db.lake_node("SELECT id FROM t WHERE even = 3")
    assert (node["Blocklets Read"], node["Pages Read"]) == (2, 2)


def test_only_pages_with_surviving_rows_are_read(db):
    node = db.lake_node("SELECT key FROM t WHERE filler = md5('77')")
    assert node["Columns"] == ["key", "filler"]
    assert (node["Pages Read"], node["Pages Skipped"]) == (12 + 2, 10)


def test_a_second_query_reads_nothing_from_storage(db):
    fresh = db.another()
    cold, warm = (fresh.lake_node("SELECT count(DISTINCT filler) FROM t") for _ in range(2))
    assert cold["Bytes Read"] > 6 * PAGE * 16
    assert (cold["Pages Cached"], warm["Pages Cached"], warm["Bytes Read"]) == (0, 12, 0)


def test_limit_stops_early(db):
    assert db.lake_node("SELECT filler FROM t LIMIT 1")["Pages Read"] == 1


def test_sort_keys_skip_what_bounds_cannot(db):
    # The second page runs from (0, 4096) to (1, 2191), so its bounds allow (0, 7).
    rows = "SELECT i / 6000 AS a, i % 6000 AS b FROM generate_series(0, 11999) i"
    create_twins(db, "keyed", rows, "sort_columns = 'a, b'")
    node = db.lake_node("SELECT b FROM keyed WHERE a = 0 AND b = 7")
    assert (node["Actual Rows"], node["Pages Read"]) == (1, 1)


@pytest.mark.parametrize("foreign", [False, True])
def test_one_field_of_a_struct(db, foreign):
    name = f"nested_{foreign}".lower()
    db.execute(f"CREATE TYPE {name}_pair AS (small int, large text)")
    rows = f"""SELECT CASE WHEN i > 1 THEN ROW(i % 3, md5(i::text))::{name}_pair END AS s
               FROM generate_series(1, 9000) i"""
    create_twins(db, name, rows)
    table, field = name, "(s).small"
    if foreign:
        table, field = f"{name}_jsonb", "(s ->> 'small')::int"
        options = f"OPTIONS (location '{db.location(name)}')"
        db.execute(f"CREATE FOREIGN TABLE {table} (s jsonb) SERVER carbonlake {options}")
    sql = f"SELECT sum({field}), count({field}) FROM {table}"
    assert db.rows(sql) == [(8999, 8999)]
    one = db.another().lake_node(sql)["Bytes Read"]
    whole = db.another().lake_node(f"SELECT {field}, s FROM {table}")["Bytes Read"]
    assert one * 4 < whole
    assert_same(
        db, name, "SELECT (s).small, (SELECT (s).large), t::text FROM @ t WHERE (s).small = 1"
    )
    assert_same(db, name, "SELECT (s).small, x FROM @, LATERAL (SELECT (s).large x OFFSET 0) l")
