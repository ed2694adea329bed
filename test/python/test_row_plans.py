"""How the planner reads a lake table's rows: by probes, under a LIMIT, and in parallel workers."""

import contextlib

import pytest

from harness.cluster import wait_until
from twins import assert_same, create_twins

ROWS = 60_000
PARALLEL = {
    "parallel_setup_cost": 0,
    "parallel_tuple_cost": 0,
    "min_parallel_table_scan_size": 0,
    "parallel_leader_participation": "off",
}
# md5 keeps the filter, and so the aggregate, in PostgreSQL.
UNPUSHED = "SELECT count(*), sum(id) FROM @ WHERE md5(label) < '8' AND id >= 10000"


@pytest.fixture(scope="module")
def db(module_db):
    create_twins(
        module_db,
        "t",
        f"""SELECT i AS id, i * 7919 % {ROWS} AS code, 'label ' || i % 100 AS label,
                   CASE WHEN i % 1000 = 0 THEN NULL WHEN i % 1000 = 1 THEN 'NaN'
                        ELSE sin(i) END::float8 AS score,
                   (CASE i % 3 WHEN 0 THEN E'a\\t' WHEN 1 THEN 'a' ELSE 'b' END)::char(3) AS fixed
            FROM generate_series(0, {ROWS - 1}) i""",
        "sort_columns = 'id', index_columns = 'code', blocklet_rows = 5000",
    )
    module_db.execute("CREATE TABLE keys AS SELECT unnest(ARRAY[5, 31337, NULL, -1, 5]) AS k")
    module_db.execute("ANALYZE")
    return module_db


@contextlib.contextmanager
def parallel(db):
    db.execute(";".join(f"SET {name} = {value}" for name, value in PARALLEL.items()))
    try:
        yield
    finally:
        db.execute("RESET ALL")


@pytest.mark.parametrize("column", ["id", "code"])
def test_a_nested_loop_probes_by_key(db, column):
    session = db.another(options="-c enable_hashjoin=off -c enable_memoize=off")
    for join in ("JOIN", "LEFT JOIN"):
        sql = f"SELECT k, t.* FROM keys {join} @ t ON t.{column} = k"
        assert_same(session, "t", sql)
        node = session.lake_node(sql.replace("@", "t"))
        assert node["Actual Loops"] == 5
        assert node["Pushed Filter"] in (f"({column} = keys.k)", f"(keys.k = {column})")
        assert node["Blocklets Read"] == 3
    assert_same(
        session, "t", f"SELECT k FROM keys WHERE NOT EXISTS (SELECT FROM @ WHERE {column} = k)"
    )


def test_indexes_lower_the_estimated_cost(db):
    def cost(condition):
        return db.lake_node(f"SELECT * FROM t WHERE {condition}", analyze=False)["Total Cost"]

    assert cost("code = 7") * 2 < cost("score = 0.5")
    assert cost("id BETWEEN 7 AND 9") * 2 < cost("score = 0.5")


def test_a_generic_plan_uses_the_index(db):
    session = db.another(options="-c plan_cache_mode=force_generic_plan")
    session.execute("PREPARE find(int) AS SELECT id FROM t WHERE code = $1")
    for row in (3, 40_000):
        sql = f"EXECUTE find({row * 7919 % ROWS})"
        assert session.rows(sql) == [(row,)]
        node = session.lake_node(sql)
        assert (node["Pushed Filter"], node["Blocklets Read"]) == ("(code = $1)", 1)


def test_a_limit_skips_blocklets(db):
    node = db.lake_node("SELECT * FROM t ORDER BY id DESC LIMIT 3 OFFSET 2")
    assert node["Pushed Top-N"] == "3 + 2 by id DESC"
    assert node["Blocklets Read"] <= 3


@pytest.mark.parametrize(
    "tail",
    [
        "ORDER BY id DESC LIMIT 3 OFFSET 5001",
        "ORDER BY score DESC, id LIMIT 130",
        "ORDER BY score NULLS FIRST, id DESC LIMIT 70",
        "ORDER BY score DESC NULLS LAST, id LIMIT 70",
        "ORDER BY label DESC, md5(id::text) LIMIT 10",
        "ORDER BY fixed, id LIMIT 10",
        "WHERE code < 100 ORDER BY id DESC LIMIT 10",
        "WHERE md5(label) < '1' ORDER BY id LIMIT 10",
        "WHERE label = 'label 7' ORDER BY label, id LIMIT 10",
        "ORDER BY id LIMIT 0",
        "WHERE id < 9 ORDER BY id LIMIT NULL OFFSET 3",
        "ORDER BY id LIMIT -1",
    ],
)
def test_limits_give_a_heap_tables_rows(db, tail):
    assert_same(db, "t", f"SELECT * FROM @ {tail}", ordered=True)


def test_limits_keep_ties_and_see_parameters(db):
    assert (
        len(assert_same(db, "t", "SELECT id FROM @ ORDER BY label FETCH FIRST ROW WITH TIES")) > 2
    )
    assert_same(db, "t", "SELECT id, count(*) OVER () FROM @ ORDER BY id LIMIT 2")
    assert_same(db, "t", "SELECT id FROM @ JOIN keys ON code = k ORDER BY id DESC LIMIT 2")
    session = db.another(options="-c plan_cache_mode=force_generic_plan")
    session.execute("PREPARE top(int) AS SELECT id FROM t ORDER BY id DESC LIMIT $1")
    assert [len(session.rows(f"EXECUTE top({n})")) for n in (1, 7000, "NULL")] == [1, 7000, ROWS]
    assert session.lake_node("EXECUTE top(1)")["Blocklets Read"] <= 3


def test_workers_share_a_scan(db):
    with parallel(db):
        assert_same(db, "t", UNPUSHED)
        node = db.lake_node(UNPUSHED.replace("@", "t"))
    assert node["Parallel Aware"]
    assert node["Actual Loops"] == 2
    assert node["Blocklets Read"] == 10


def test_workers_share_a_foreign_table(db):
    db.execute("SELECT carbonlake.attach('f', %s)", [str(db.location("t"))])
    with parallel(db):
        assert db.rows(UNPUSHED.replace("@", "f")) == db.rows(UNPUSHED.replace("@", "t_heap"))
        assert db.lake_node(UNPUSHED.replace("@", "f"))["Actual Loops"] == 2


def test_a_parallel_scan_starts_again(db):
    with parallel(db):
        db.execute("SET enable_material = off")
        assert_same(db, "t", f"SELECT * FROM keys LEFT JOIN ({UNPUSHED}) s ON true")


def test_a_parallel_plan_sees_pending_changes(db):
    with parallel(db), db.transaction(force_rollback=True):
        for table in ("t", "t_heap"):
            db.execute(f"DELETE FROM {table} WHERE id % 7 = 0")
        assert_same(db, "t", UNPUSHED)
        for table in ("t", "t_heap"):
            db.execute(f"INSERT INTO {table} SELECT * FROM {table} WHERE id > 59000")
        assert_same(db, "t", UNPUSHED)


def test_explain_says_what_stayed_and_the_rest_prunes(db):
    sql = "SELECT id FROM t WHERE (id < 10 AND md5(label) < '8') OR id = 20"
    (explained,) = db.value(f"EXPLAIN (VERBOSE, ANALYZE, FORMAT JSON) {sql}")
    assert explained["Plan"]["Not Pushed"] == ["function md5(text) is not supported"]
    assert explained["Plan"]["Blocklets Read"] == 1
    assert_same(db, "t", sql.replace("FROM t", "FROM @"))


def test_a_preloaded_server_caps_threads(new_cluster, new_database):
    settings = {"shared_preload_libraries": "carbonlake", "carbonlake.max_threads": 4}
    cluster = new_cluster(settings)
    db = new_database(cluster)

    def threads_after_a_scan(limit):
        db.execute(f"ALTER SYSTEM SET carbonlake.max_server_threads = {limit}")
        db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: db.value("SHOW carbonlake.max_server_threads") == str(limit), "a reload")
        session = db.another()
        assert session.value("SELECT sum(i) FROM t") == 200_010_000
        with open(f"/proc/{session.info.backend_pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("Threads:"))

    db.execute(
        "CREATE TABLE t USING carbonlake WITH (blocklet_rows = 1024)"
        " AS SELECT generate_series(1, 20000) AS i"
    )
    assert threads_after_a_scan(1) == 1
    assert threads_after_a_scan(4) > 1
