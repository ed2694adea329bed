"""carbonlake.as_of is planned as a scan of its table, and obeys that table's privileges."""

import psycopg
import pytest

from twins import answer, settings

FIRST = "carbonlake.as_of(NULL::t, 1)"


@pytest.fixture(scope="module")
def db(module_db):
    """Version 1 of `t` has the rows of `was`. `f` is a foreign table over it."""
    module_db.execute(
        "CREATE TABLE was AS SELECT i AS id, 'r' || i % 5 AS r FROM generate_series(1, 20000) i;"
        "CREATE TABLE t (LIKE was) USING carbonlake WITH (sort_columns = 'id', blocklet_rows = 5000)"
    )
    module_db.execute("INSERT INTO t TABLE was")
    module_db.execute("UPDATE t SET r = 'new' WHERE id <= 10")
    module_db.execute("DELETE FROM t WHERE id > 100")
    module_db.execute("SELECT carbonlake.attach('f', %s)", [str(module_db.location("t"))])
    return module_db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM @ a WHERE id < 20",
        "SELECT a, r FROM @ a WHERE id = 3",
        "SELECT x FROM @ a(x, y) WHERE y = 'r1'",
        "SELECT count(*) FROM @ a",
        "SELECT r, sum(id) FROM @ a GROUP BY r",
        "SELECT * FROM @ a ORDER BY id DESC LIMIT 2",
        "SELECT j FROM (@ a JOIN t USING (id)) j",
        "SELECT id, a.r, t.r FROM @ a FULL JOIN t USING (id) WHERE id < 200",
        "SELECT t.r, count(*) FROM @ a JOIN t USING (id) GROUP BY 1",
        "SELECT a.r, count(*) FROM t LEFT JOIN @ a ON a.id = t.id + 19950 GROUP BY 1",
        "SELECT count(a.r) FROM @ a RIGHT JOIN t ON a.id > t.id + 19950",
        "SELECT count(*), count(b.r) FROM t LEFT JOIN (@ a JOIN @ b USING (id)) ON a.id = t.id * 300",
        "SELECT count(*) FROM t WHERE id * 300 IN (SELECT id FROM @ a)",
        "SELECT count(*) FROM t WHERE EXISTS (SELECT FROM @ a WHERE a.id = t.id * 300)",
        "SELECT id FROM t WHERE NOT EXISTS (SELECT FROM @ a WHERE a.id = t.id AND a.r = t.r)",
        "SELECT (SELECT a.r FROM @ a WHERE a.id = t.id) FROM t",
        "WITH c AS MATERIALIZED (SELECT * FROM @ a) SELECT max(id) FROM c",
        "SELECT * FROM (SELECT * FROM @ a UNION ALL TABLE t) u WHERE id = 5",
    ],
)
def test_a_version_answers_as_its_rows_did(db, sql):
    expected = answer(db, sql.replace("@", "was"))[1:]
    for table in ("t", "f"):
        for pushdown in ("on", "off"):
            with settings(db, enable_pushdown=pushdown):
                call = f"carbonlake.as_of(NULL::{table}, version => 1)"
                assert answer(db, sql.replace("@", call))[1:] == expected


def test_the_first_query_of_a_session_prunes_and_aggregates(db):
    node = db.another().lake_node(f"SELECT r, count(*) FROM {FIRST} WHERE id > 19000 GROUP BY r")
    assert node["Custom Plan Provider"] == "CarbonlakeAggregate"
    assert (node["Blocklets Read"], node["Blocklets Skipped"]) == (1, 3)


def test_the_version_may_vary(db):
    counts = [(0, 0), (1, 20000), (2, 20000), (3, 100)]
    each = "FROM generate_series(0, 3) v"
    call = "carbonlake.as_of(NULL::t, v)"
    assert db.rows(f"SELECT v, (SELECT count(*) FROM {call}) {each}") == counts
    assert (
        db.rows(f"SELECT v, count(id) {each} LEFT JOIN {call} ON true GROUP BY 1 ORDER BY 1")
        == counts
    )
    assert db.column(f"SELECT r {each}, LATERAL (SELECT * FROM {call}) s WHERE id = 1") == [
        "r1",
        "new",
        "new",
    ]
    assert db.value("SELECT count(*) FROM carbonlake.as_of(NULL::t, (SELECT 3))") == 100
    assert db.value("SELECT count(*) FROM carbonlake.as_of(NULL::t, at => now())") == 100
    session = db.another(options="-c plan_cache_mode=force_generic_plan")
    session.execute("PREPARE p(int) AS SELECT $1, count(*) FROM carbonlake.as_of(NULL::t, $1)")
    assert [session.rows(f"EXECUTE p({version})")[0] for version in range(4)] == counts


def test_calls_that_are_no_plain_table(db):
    assert db.value(f"SELECT max(ordinality) FROM {FIRST} WITH ORDINALITY") == 20000
    assert db.value(f"SELECT sum((a).id) FROM (SELECT {FIRST} AS a) s") == 200_010_000


def test_old_rows_repair_new_ones(db):
    with db.transaction(force_rollback=True):
        db.execute(f"UPDATE t SET r = a.r FROM {FIRST} a WHERE a.id = t.id AND a.r <> t.r")
        assert db.rows("TABLE t EXCEPT TABLE was") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("as_of(NULL::was, 1)", "was is not a lake table"),
        ("as_of(1, 1)", "integer is not a lake table"),
        ("as_of(NULL::t)", "version"),
        ("as_of(NULL::t, 99)", "99"),
        ("at_version(1, NULL, NULL)", "internal|does not exist"),
    ],
)
def test_bad_calls(db, call, message):
    with pytest.raises(psycopg.Error, match=message):
        db.execute(f"SELECT * FROM carbonlake.{call}")


def test_privileges_and_row_security_hold(db):
    def refuses(sql):
        with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
            db.execute(sql)

    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE as_of_reader; GRANT SELECT ON was TO as_of_reader")
        db.execute("SET LOCAL ROLE as_of_reader")
        refuses(f"SELECT count(*) FROM {FIRST}")
        db.execute("RESET ROLE; GRANT SELECT (id) ON t TO as_of_reader")
        db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
        db.execute("CREATE POLICY p ON t USING (r = (SELECT min(r) FROM was))")
        db.execute("SET LOCAL ROLE as_of_reader")
        assert db.value(f"SELECT count(id) FROM {FIRST}") == 4000
        refuses(f"SELECT r FROM {FIRST}")
        refuses(f"SELECT a FROM {FIRST} a")
        refuses(f"SELECT id FROM {FIRST} WHERE r = 'r0'")
        refuses(f"SELECT j FROM ({FIRST} a JOIN was USING (id)) j")
        refuses(f"SELECT id FROM {FIRST} WITH ORDINALITY")
