"""UPDATE, DELETE and MERGE on native tables do what they do on heap tables."""

import json
import re

import deltalake
import psycopg
import pytest
from psycopg import errors

from harness.peers import read_delta

# In these scripts a line that is not indented starts a statement. LAKE stands for the options that
# make a table a lake table, or for nothing. Both runs must give the same rows, tags and errors.
TABLES = """
CREATE TABLE t (id int NOT NULL, grp int CHECK (grp < 100), note text, amount numeric(8,2)) LAKE
CREATE TABLE u (id int, note text) LAKE
CREATE TABLE h (grp int PRIMARY KEY, label text)
INSERT INTO t SELECT i, i % 5, nullif('n' || i % 7, 'n0'), i * 1.5 FROM generate_series(1, 30) i
INSERT INTO t SELECT i, i % 5, 'second', i FROM generate_series(31, 40) i
INSERT INTO u SELECT i, 'u' || i FROM generate_series(0, 50, 2) i
INSERT INTO h SELECT i, 'h' || i FROM generate_series(0, 5) i
"""

SCRIPTS = {
    "joins": """
UPDATE t SET note = u.note || h.label, amount = u.id::text::float8 / 3 FROM u, h
  WHERE t.id = u.id AND t.grp = h.grp AND h.label <> 'h1' RETURNING t.*, u.note, h.label
UPDATE t a SET amount = b.amount FROM t b WHERE a.id = b.id + 1
UPDATE t SET (note, grp) = (SELECT max(note), count(*) FROM u WHERE u.id < t.id) WHERE id < 9
UPDATE h SET label = t.note FROM t WHERE t.id = h.grp RETURNING h.*
DELETE FROM t USING u, h WHERE t.id = u.id AND h.grp >= t.grp AND t.id > 30 RETURNING t.id
DELETE FROM t a USING t b WHERE a.grp = b.grp AND a.id > b.id + 20
DELETE FROM t WHERE id IN (SELECT id FROM u WHERE note LIKE 'u1%')
DELETE FROM t WHERE amount = (SELECT max(amount) FROM t)
DELETE FROM t WHERE ctid IN (SELECT ctid FROM t ORDER BY id LIMIT 2)
DELETE FROM t WHERE md5(id::text) < '2'
WITH gone AS (DELETE FROM t WHERE grp = 2 RETURNING *), changed AS (
  UPDATE t SET id = id + 100 WHERE grp = 3 RETURNING id)
  INSERT INTO u SELECT id, note FROM gone UNION ALL SELECT id, 'changed' FROM changed
WITH gone AS (DELETE FROM u RETURNING id) SELECT (SELECT count(*) FROM u), count(*) FROM gone
UPDATE t SET id = id WHERE false
CREATE VIEW v AS SELECT id, grp FROM t WHERE grp = 4 WITH CHECK OPTION
UPDATE v SET id = -id
UPDATE v SET grp = 1
DELETE FROM v WHERE id < -10
""",
    "merge": """
MERGE INTO t USING u ON t.id = u.id WHEN MATCHED AND t.grp = 0 THEN DELETE
  WHEN MATCHED AND t.grp = 1 THEN DO NOTHING WHEN MATCHED THEN UPDATE SET note = t.note || u.note
  WHEN NOT MATCHED THEN INSERT VALUES (u.id, 9, u.note)
MERGE INTO t USING (VALUES (1), (1)) v (id) ON t.id = v.id WHEN MATCHED THEN UPDATE SET grp = 7
MERGE INTO t USING (VALUES (1), (1)) v (id) ON t.id = v.id WHEN MATCHED THEN DELETE
BEGIN
INSERT INTO t VALUES (77, 1)
MERGE INTO t USING (SELECT id + 1 AS id FROM t) s ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET amount = 0 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)
MERGE INTO t USING (VALUES (78), (78)) v (id) ON t.id = v.id WHEN MATCHED THEN DO NOTHING
COMMIT
""",
    "constraints": """
UPDATE t SET grp = id * 3
UPDATE t SET id = NULL WHERE id = 35
UPDATE t SET amount = 1 / (id - 20)
UPDATE t SET amount = 1e7 WHERE id = 2
DELETE FROM t WHERE 1 / (id - 20) = 0
CREATE TABLE g (a int, twice int GENERATED ALWAYS AS (a * 2) STORED, d text DEFAULT 'x',
  tags int[], doc jsonb, big text) LAKE
INSERT INTO g (a, d, tags, doc, big) VALUES (1, 'y', '{1,NULL}', '{"k": 1}', repeat('ab', 50000))
UPDATE g SET a = 4, d = DEFAULT, tags[2] = 5 RETURNING a, twice, d, tags, doc, md5(big)
SELECT a, twice, d, tags, doc, md5(big) FROM g
""",
    "foreign_keys": """
CREATE TABLE c (id int, grp int REFERENCES h ON DELETE CASCADE ON UPDATE CASCADE,
  other int REFERENCES h ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED) LAKE
INSERT INTO c SELECT i, i % 3, 3 + i % 2 FROM generate_series(1, 12) i
UPDATE c SET grp = 9 WHERE id = 1
UPDATE c SET id = -id WHERE id < 3
DELETE FROM h WHERE grp IN (0, 3)
UPDATE h SET grp = 11 WHERE grp = 1
UPDATE h SET grp = 14 WHERE grp = 4
BEGIN
INSERT INTO c VALUES (20, 2, 99)
UPDATE c SET id = 21 WHERE id = 20
COMMIT
BEGIN ISOLATION LEVEL REPEATABLE READ
INSERT INTO c VALUES (22, 2, 99), (23, 11, 99)
UPDATE c SET other = 5 WHERE id = 22
DELETE FROM h WHERE grp = 11
COMMIT
TABLE c
""",
    "triggers": """
CREATE TABLE seen (event text)
CREATE FUNCTION before_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  IF OLD.grp = 0 THEN RETURN NULL; END IF;
  IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
  NEW.note = OLD.note || '!'; RETURN NEW; END $$
CREATE FUNCTION after_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO seen VALUES (concat(TG_NAME, OLD, NEW, (SELECT sum(id) FROM t)));
  UPDATE u SET note = note || '+' WHERE id = OLD.id; RETURN NULL; END $$
CREATE FUNCTION after_all() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO seen SELECT concat('old', o) FROM o;
  IF TG_OP = 'UPDATE' THEN INSERT INTO seen SELECT concat('new', n) FROM n; END IF;
  RETURN NULL; END $$
CREATE TRIGGER deleted AFTER DELETE ON t REFERENCING OLD TABLE o EXECUTE FUNCTION after_all()
DELETE FROM t WHERE id > 30
CREATE TRIGGER updated AFTER UPDATE ON t REFERENCING OLD TABLE o NEW TABLE n
  EXECUTE FUNCTION after_all()
CREATE TRIGGER b BEFORE UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION before_row()
CREATE TRIGGER a AFTER UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION after_row()
CREATE CONSTRAINT TRIGGER late AFTER UPDATE OR DELETE ON t INITIALLY DEFERRED FOR EACH ROW
  EXECUTE FUNCTION after_row()
BEGIN
UPDATE t SET id = id + 100 WHERE id < 12 RETURNING *
UPDATE t SET amount = 0 WHERE id > 105
DELETE FROM t USING h WHERE t.id % 4 = 0
MERGE INTO t USING h ON t.id = h.grp + 12 WHEN MATCHED THEN UPDATE SET amount = 1
COMMIT
TABLE seen
""",
    "functions": """
CREATE FUNCTION stable_sum() RETURNS bigint STABLE LANGUAGE plpgsql AS
  'BEGIN RETURN (SELECT sum(id) FROM t); END'
CREATE FUNCTION volatile_count(g int) RETURNS bigint LANGUAGE plpgsql AS
  'BEGIN RETURN (SELECT count(*) FROM t WHERE grp = g); END'
CREATE FUNCTION remove(i int) RETURNS int LANGUAGE sql AS 'DELETE FROM t WHERE id = i; SELECT i'
CREATE FUNCTION touch(i int) RETURNS int LANGUAGE sql AS
  'UPDATE t SET amount = amount + 1 WHERE id = i; SELECT i'
UPDATE t SET id = id + 1000, amount = stable_sum() WHERE id > 25
WITH changed AS (UPDATE t SET grp = 50 WHERE grp = 1 RETURNING volatile_count(50)) TABLE changed
UPDATE t SET note = remove(id) WHERE id = 3
DELETE FROM t WHERE id <= (SELECT remove(4))
SELECT touch(id), stable_sum(), (SELECT sum(amount) FROM t b WHERE b.id <= t.id) FROM t
DO $$ BEGIN FOR i IN 1..40 LOOP BEGIN
  UPDATE t SET amount = amount + i WHERE id IN (i, 1); DELETE FROM t WHERE id = i + 1020;
  PERFORM 1 / (i % 3); EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$
""",
    "savepoints": """
BEGIN
INSERT INTO t VALUES (50, 1), (51, 1)
SAVEPOINT a
DELETE FROM t WHERE id IN (1, 50)
UPDATE t SET note = 'x' WHERE id IN (2, 51)
DELETE FROM t WHERE id = 3
DELETE FROM t WHERE id > 30
TABLE t
SAVEPOINT b
TRUNCATE t
INSERT INTO t VALUES (60, 1), (61, 1)
UPDATE t SET grp = 2 WHERE id = 60
TABLE t
ROLLBACK TO b
TABLE t
ROLLBACK TO a
TABLE t
DELETE FROM t WHERE id IN (33, 51)
DELETE FROM t WHERE id BETWEEN 31 AND 40
UPDATE t SET grp = 100
ROLLBACK TO a
DELETE FROM t WHERE id IN (4, 34, 50)
DELETE FROM t WHERE id BETWEEN 31 AND 40
COMMIT
""",
    "cursors": """
BEGIN
INSERT INTO t VALUES (50, 1)
DECLARE everything CURSOR FOR SELECT * FROM t
DECLARE plain CURSOR FOR SELECT note FROM t WHERE id = 7
DECLARE locking CURSOR FOR SELECT t.id FROM t, h WHERE t.grp = h.grp AND id IN (8, 50) ORDER BY id
  FOR UPDATE OF t
FETCH plain
UPDATE t SET amount = amount + 1 WHERE CURRENT OF plain RETURNING *
SAVEPOINT a
UPDATE t SET amount = amount + 1 WHERE CURRENT OF plain RETURNING *
ROLLBACK TO a
UPDATE t SET amount = amount + 5 WHERE id = 7
DELETE FROM t WHERE CURRENT OF plain RETURNING *
DELETE FROM t WHERE CURRENT OF plain RETURNING *
FETCH locking
UPDATE t SET note = 'eight' WHERE CURRENT OF locking
FETCH locking
DELETE FROM t WHERE CURRENT OF locking
DELETE FROM t WHERE id > 20
FETCH ALL everything
SELECT * FROM t WHERE id < 9 FOR SHARE
COMMIT
DO $$ DECLARE c CURSOR FOR SELECT * FROM t; BEGIN
  FOR r IN c LOOP UPDATE t SET id = r.id * 2 WHERE CURRENT OF c; END LOOP; END $$
""",
    "partitions": """
CREATE TABLE p (id int, grp int) PARTITION BY LIST (grp)
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0)
CREATE TABLE p1 (grp int, id int) LAKE
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1)
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2) LAKE
INSERT INTO p SELECT i, i % 3 FROM generate_series(1, 40) i
UPDATE p SET grp = id / 2 % 3 RETURNING tableoid::regclass, *
UPDATE p SET grp = 5 WHERE id = 4
MERGE INTO p USING u ON p.id = u.id WHEN MATCHED THEN UPDATE SET grp = (p.grp + 1) % 3
DELETE FROM p WHERE id > 30
DELETE FROM p USING u WHERE p.id = u.id AND u.id < 10
SELECT tableoid::regclass, * FROM p FOR UPDATE
""",
    "row_security": """
GRANT USAGE ON SCHEMA SCHEMA_NAME TO pg_monitor
GRANT SELECT, UPDATE (note), DELETE ON t TO pg_monitor
ALTER TABLE t ENABLE ROW LEVEL SECURITY
CREATE POLICY own ON t USING (grp < 2) WITH CHECK (note <> 'bad')
SET ROLE pg_monitor
UPDATE t SET note = 'mine' RETURNING id
UPDATE t SET note = 'bad'
UPDATE t SET grp = 0
DELETE FROM u
DELETE FROM t WHERE id > 30
RESET ROLE
""",
}


def outcome(db, statement):
    try:
        cursor = db.execute(statement)
    except psycopg.DatabaseError as error:
        return error.sqlstate
    return cursor.statusmessage, sorted(cursor.fetchall() if cursor.description else [], key=repr)


def run_script(db, schema, lake, script):
    db.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
    statements = re.split(r"\n(?=\S)", f"{TABLES}{script}TABLE t\nTABLE u".strip())
    filled = [text.replace("LAKE", lake).replace("SCHEMA_NAME", schema) for text in statements]
    return [(text, outcome(db, sql)) for text, sql in zip(statements, filled, strict=True)]


def delta_rows(location):
    return sorted((tuple(row.values()) for row in read_delta(location).to_pylist()), key=repr)


@pytest.mark.parametrize("name", SCRIPTS)
def test_same_as_heap(module_db, name):
    db = module_db.another()
    expected = run_script(db, f"{name}_heap", "", SCRIPTS[name])
    # A mistake in a script would fail in the same way on both sides.
    states = {result for _, result in expected if isinstance(result, str)}
    assert not {state for state in states if state[:2] in ("42", "0A")} - {"42501"}
    for vectors, pushdown in (("on", "on"), ("off", "off")):
        db.execute(f"SET carbonlake.enable_pushdown = {pushdown}")
        lake = f"USING carbonlake WITH (blocklet_rows = 8, deletion_vectors = {vectors})"
        got = run_script(db, f"{name}_{vectors}", lake, SCRIPTS[name])
        for step, expected_step in zip(got, expected, strict=True):
            assert step == expected_step
        assert delta_rows(db.location("t")) == sorted(db.rows("TABLE t"), key=repr)


@pytest.mark.parametrize("variant", ["plain", "pending", "trigger", "moving", "cte"])
def test_second_match(db, variant):
    db.execute("""
        CREATE TABLE t (id int, n int) PARTITION BY RANGE (n);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10) USING carbonlake;
        CREATE TABLE high PARTITION OF t DEFAULT USING carbonlake;
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'""")
    if variant == "trigger":
        db.execute("CREATE TRIGGER b BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pass()")
    if variant == "pending":
        db.execute("BEGIN")
    db.execute("INSERT INTO t VALUES (1, 0), (2, 0)")
    step = 20 if variant == "moving" else 1
    update = f"UPDATE t SET n = n + {step} FROM (VALUES (2), (1), (1)) v (id) WHERE t.id = v.id"
    if variant == "cte":
        update = f"WITH changed AS ({update} RETURNING 1) TABLE changed"

    with pytest.raises(errors.CardinalityViolation, match="more than once"), db.transaction():
        db.execute(update)
    assert db.column("SELECT n FROM t") == [0, 0]
    db.execute("SET carbonlake.multiple_matches = first")
    assert db.execute(update).rowcount == 2
    assert db.column("SELECT n FROM t") == [step, step]


def live_paths(location):
    return set(deltalake.DeltaTable(location).get_add_actions()["path"].to_pylist())


@pytest.mark.parametrize("vectors", ["on", "off"])
def test_only_touched_files_change(db, vectors):
    db.execute(f"CREATE TABLE t (a int, b text) USING carbonlake WITH (deletion_vectors={vectors})")
    location, files = db.location("t"), []
    for first in (0, 100, 200):
        db.execute(f"INSERT INTO t SELECT i, 'b' FROM generate_series({first}, {first + 99}) i")
        files += live_paths(location) - set(files)

    # A file whose rows all match is not even opened.
    (location / files[0]).write_bytes(b"")
    assert db.another().execute("DELETE FROM t WHERE a < 100").rowcount == 100
    assert live_paths(location) == set(files[1:])
    assert not deltalake.DeltaTable(location).protocol().reader_features

    node = db.lake_node("UPDATE t SET b = 'c' WHERE a = 150")
    assert (node["Files Read"], node["Files Skipped"], node["Columns"]) == (1, 1, ["a"])
    assert files[2] in live_paths(location)
    assert (files[1] in live_paths(location)) == (vectors == "on")
    db.execute("DELETE FROM t WHERE a = 151")
    assert sum("deletionVectors" in notice for notice in db.notices) == (vectors == "on")
    assert db.value("SELECT num_rows FROM carbonlake.tables") == 199
    assert read_delta(location).num_rows == 199

    assert db.lake_node("DELETE FROM t WHERE a > 110")["Actual Rows"] == 188
    db.execute("DELETE FROM t WHERE md5(b) <> ''")
    assert db.rows("SELECT num_rows, num_files, size_bytes FROM carbonlake.tables") == [(0, 0, 0)]


def test_commits_and_statistics_count_rows(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 100) AS a")
    location = db.location("t")

    def commit(sql):
        db.execute(sql)
        info = deltalake.DeltaTable(location).history(1)[0]
        metrics = info["operationMetrics"]
        counts = (int(metrics.get(name, 0)) for name in ("numUpdatedRows", "numDeletedRows"))
        return info["version"], info["operation"], *counts

    twice = "UPDATE t SET a = -a WHERE a <= 10; UPDATE t SET a = -a WHERE a < 0"
    assert commit(twice) == (1, "UPDATE", 10, 0)
    assert commit("UPDATE t SET a = 0 WHERE a > 95; DELETE FROM t WHERE a = 0") == (
        2,
        "DELETE",
        0,
        5,
    )
    assert commit("DELETE FROM t WHERE a > 10") == (3, "DELETE", 0, 85)
    assert commit("INSERT INTO t VALUES (0); DELETE FROM t WHERE a = 0")[0] == 3
    merge = "MERGE INTO t USING (SELECT 11 AS a) s ON t.a = s.a WHEN NOT MATCHED THEN INSERT VALUES"
    assert commit(f"{merge} (11)") == (4, "MERGE", 0, 0)

    assert db.lake_node("TABLE t", analyze=False)["Plan Rows"] == 11
    db.execute("SELECT pg_stat_force_next_flush()")
    counters = "SELECT n_tup_ins, n_tup_upd, n_tup_del, n_live_tup FROM pg_stat_user_tables"
    assert db.rows(f"{counters} WHERE relname = 't'") == [(102, 25, 91, 11)]


def test_large_changes_under_little_memory(db):
    db.execute("""
        SET carbonlake.memory_limit = '4MB';
        CREATE TABLE t (id int, n int, pad text) USING carbonlake
          WITH (sort_columns = 'n', blocklet_rows = 10000);
        CREATE TABLE fixes AS SELECT i AS id FROM generate_series(1, 150000, 7) i ORDER BY random();
        INSERT INTO t SELECT i, i % 1000, md5(i::text) FROM generate_series(1, 150000) i;
        DELETE FROM t WHERE id % 10 = 0;
        UPDATE t SET n = -1 WHERE id % 10 = 1""")
    update = "UPDATE t SET n = -2 FROM fixes f WHERE t.id = f.id"
    assert "Sort Key: t.ctid" in "".join(db.column(f"EXPLAIN {update}"))
    db.execute(update)
    db.execute("MERGE INTO t USING fixes f ON t.id = f.id + 1 WHEN MATCHED THEN DELETE")

    kept = [i for i in range(1, 150001) if i % 10 and i % 7 != 2]
    total = sum(-2 if i % 7 == 1 else -1 if i % 10 == 1 else i % 1000 for i in kept)
    check = "SELECT count(*), sum(n), bool_and(pad = md5(id::text)) FROM t"
    assert db.another().rows(check) == [(len(kept), total, True)]
    assert sum(read_delta(db.location("t")).column("n").to_pylist()) == total


def test_parallel_plan_sees_pending_deletions(db):
    db.execute("""
        CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 10) AS a;
        CREATE FUNCTION rows_of_t() RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql AS
          'BEGIN RETURN (SELECT count(*) FROM t); END';
        CREATE TABLE heap AS SELECT 1 AS a;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    query = "SELECT a FROM heap WHERE rows_of_t() + a = 8"
    assert "Gather" in "".join(db.column(f"EXPLAIN {query}"))
    with db.transaction():
        db.execute("DELETE FROM t WHERE a <= 3")
        assert db.column(query) == [1]


def test_cancelled_update_leaves_earlier_changes(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 10) AS a")
    with db.transaction():
        db.execute("DELETE FROM t WHERE a = 1")
        with pytest.raises(errors.QueryCanceled), db.transaction():
            db.execute("""
                UPDATE t SET a = -a
                WHERE a < 5 OR (pg_cancel_backend(pg_backend_pid()) AND pg_sleep(60) IS NULL)""")
    assert db.another().column("SELECT a FROM t ORDER BY a") == list(range(2, 11))


def test_role_without_privileges_takes_no_writer_lock(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    db.execute("BEGIN; UPDATE t SET a = 2")
    stranger = db.another()
    stranger.execute("SET lock_timeout = '30s'; SET ROLE pg_monitor")
    with pytest.raises(errors.InsufficientPrivilege):
        stranger.execute("DELETE FROM t")


def test_new_backend_starts_from_a_checkpoint(db):
    db.execute("CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 400) AS a")
    db.execute(
        "DO $$ BEGIN FOR i IN 1..330 LOOP DELETE FROM t WHERE a = i; COMMIT; END LOOP; END $$"
    )
    location = db.location("t")
    checkpoint = json.loads((location / "_delta_log" / "_last_checkpoint").read_text())["version"]
    assert db.value("SELECT count(*) FROM carbonlake.native_commits") < 300
    assert db.another().value("SELECT count(*) FROM carbonlake.as_of(NULL::t, 3)") == 397

    db.execute("DELETE FROM t WHERE a = 331")
    for version in range(checkpoint):
        (location / "_delta_log" / f"{version:020}.json").unlink()
    fresh = db.another()
    fresh.execute("UPDATE t SET a = 0 WHERE a = 400")
    expected = [0, *range(332, 400)]
    assert fresh.column("SELECT a FROM t ORDER BY a") == expected
    assert sorted(read_delta(location).column("a").to_pylist()) == expected
