"""Other sessions, old snapshots and time travel, across changes of columns and rewrites."""

import pytest
from psycopg import errors

from altering import ROWS, both, check, last_actions, operations, same
from twins import create_twins


def old_snapshot(db):
    other = db.another()
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    return other


def test_cached_plans_notice(db):
    create_twins(db, "t", ROWS)
    other = db.another()
    other.execute("PREPARE total AS SELECT sum(amount) FROM t WHERE id <= 2")
    other.execute("PREPARE put AS INSERT INTO t (id, amount) VALUES (0, 1)")
    for change, total in [
        ("DROP kind", 31),
        ("DROP amount, ADD amount int", 1),
        ("ALTER amount TYPE int USING 5", 21),
        ("SET ACCESS METHOD heap", 22),
        ("SET ACCESS METHOD carbonlake", 23),
    ]:
        db.execute(f"ALTER TABLE t {change}")
        other.execute("EXECUTE put")
        assert other.value("EXECUTE total") == total


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_rollback_lets_another_session_alter(db, level):
    create_twins(db, "t", ROWS)
    db.execute(f"BEGIN ISOLATION LEVEL {level}; SAVEPOINT s")
    both(db, "UPDATE @ SET amount = 0 WHERE id = 1")
    db.execute("ROLLBACK TO s")
    both(db.another(), "ALTER TABLE @ DROP kind, ADD a text, ADD b int")
    both(db, "UPDATE @ SET a = 'x' WHERE id = 2", "INSERT INTO @ VALUES (0, 1, 'y', 2)")
    db.execute("COMMIT")
    check(db)


@pytest.mark.parametrize("change", ["ADD c int", "ADD c int DEFAULT 1", "ALTER id TYPE bigint"])
def test_rows_that_came_after_our_first_write_are_kept(db, change):
    create_twins(db, "t", ROWS)
    with db.transaction():
        both(db, "UPDATE @ SET amount = 0 WHERE id = 1")
        both(db.another(), "INSERT INTO @ VALUES (301, 'late', 1)")
        both(db, f"ALTER TABLE @ {change}")
        same(db)
    check(db)


@pytest.mark.parametrize(
    "storing",
    [
        "CREATE TABLE t (p pair[]) USING carbonlake",
        "ALTER TABLE lake ADD p pair",
        "ALTER TABLE heap SET ACCESS METHOD carbonlake",
    ],
)
def test_a_type_and_a_table_that_starts_to_store_it_take_turns(db, storing):
    db.execute("""
        CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE moods AS RANGE (subtype = mood);
        CREATE TYPE pair AS (x int, m moods);
        CREATE TABLE lake (a int) USING carbonlake; CREATE TABLE heap (p pair)""")
    changes = ["ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "ALTER TYPE pair ADD ATTRIBUTE y int"]
    other = db.another(options="-c lock_timeout=20")
    for change in changes:
        for first, second in [(storing, change), (change, storing)]:
            with db.transaction(force_rollback=True):
                db.execute(first)
                with pytest.raises(errors.LockNotAvailable):
                    other.execute(second)
    db.execute(storing)
    for change in changes:
        with pytest.raises(errors.FeatureNotSupported, match="stores it"):
            other.execute(change)


def test_old_snapshots(db):
    create_twins(db, "t", ROWS)
    reader, late_reader = old_snapshot(db), old_snapshot(db)
    both(db, "ALTER TABLE @ RENAME amount TO total", "ALTER TABLE @ DROP kind, ADD kind text")
    both(db, "UPDATE @ SET kind = 'new', total = 0")
    db.execute("VACUUM FULL t")
    same(reader)
    assert reader.rows("SELECT max(total), count(kind) FROM t") == [(3000, 0)]
    both(reader, "ALTER TABLE @ ADD own int")
    same(reader)
    reader.execute("COMMIT")
    check(db)

    for change, snapshot, named in [
        ("ALTER total TYPE bigint", late_reader, "total"),
        ("ADD filled int DEFAULT 1", None, "filled"),
    ]:
        snapshot = snapshot or old_snapshot(db)
        db.execute(f"ALTER TABLE t {change}")
        with pytest.raises(errors.SerializationFailure, match=f'"{named}"'):
            snapshot.execute("TABLE t")
        snapshot.execute("ROLLBACK")

    snapshot = old_snapshot(db)
    db.execute("ALTER TABLE t_heap SET ACCESS METHOD carbonlake")
    with pytest.raises(errors.SerializationFailure):
        snapshot.execute("TABLE t_heap")


def test_time_travel_crosses_changes(db):
    db.execute("CREATE TABLE t (id int, a text, b text) USING carbonlake")
    db.execute("INSERT INTO t VALUES (1, 'a1', 'b1'), (2, NULL, 'b2')")
    db.execute("ALTER TABLE t RENAME a TO c; ALTER TABLE t DROP b, ADD b text")
    db.execute("UPDATE t SET b = 'new' WHERE id = 1")
    db.execute("VACUUM FULL t")
    assert {action["dataChange"] for action in last_actions(db, "add")} == {False}
    assert operations(db)[2:] == ["UPDATE SCHEMA", "UPDATE", "OPTIMIZE"]
    first = [(1, "a1", None), (2, None, None)]
    assert db.rows("SELECT * FROM carbonlake.as_of(NULL::t, 1) ORDER BY 1") == first
    assert db.rows("SELECT change, (data).* FROM carbonlake.changes(NULL::t, 1, 4) ORDER BY 1") == [
        ("delete", 1, "a1", None),
        ("insert", 1, "a1", "new"),
    ]

    with db.transaction():
        db.execute("ALTER TABLE t RENAME c TO d; SELECT carbonlake.restore('t', 1)")
        db.execute("DELETE FROM t WHERE id = 2; ALTER TABLE t DROP b, ADD e int")
        db.execute("ALTER TABLE t RENAME d TO f; UPDATE t SET e = 9")
        assert db.rows("SELECT f, e FROM carbonlake.as_of(NULL::t, 4) WHERE id = 1") == [
            ("a1", None)
        ]
    assert db.another().rows("TABLE t") == [(1, "a1", 9)]

    db.execute("ALTER TABLE t ADD g int GENERATED ALWAYS AS (id + 1) STORED")
    with pytest.raises(errors.FeatureNotSupported, match='generated column "g"'):
        db.execute("SELECT carbonlake.restore('t', 1)")
    db.execute("ALTER TABLE t ALTER id TYPE int USING id, DROP g")
    db.execute("ALTER TABLE t ALTER id TYPE bigint")
    for call in ["as_of(NULL::t, 1)", "changes(NULL::t, 1)", "restore('t', 1)"]:
        with pytest.raises(errors.DatatypeMismatch, match='column "id"'):
            db.execute(f"SELECT * FROM carbonlake.{call}")


def test_old_rows_need_not_obey_new_constraints(db):
    db.execute("CREATE TABLE t (id int, a int) USING carbonlake")
    db.execute("INSERT INTO t VALUES (1, 1)")
    db.execute("INSERT INTO t VALUES (2, NULL), (-3, 3)")
    db.execute("DELETE FROM t WHERE id <> 1")
    db.execute("ALTER TABLE t ALTER a SET NOT NULL, ADD CHECK (id > 0)")
    db.execute("SET constraint_exclusion = on")
    past = "carbonlake.as_of(NULL::t, 2)"
    assert db.column(f"SELECT id FROM {past} WHERE a IS NULL") == [2]
    assert db.rows(f"SELECT count(*), count(a) FROM {past} WHERE id < 0") == [(1, 1)]
    assert db.rows(f"SELECT count(*), count(a) FROM {past}") == [(3, 2)]
    assert db.rows(f"SELECT id FROM {past} WHERE id < 0 AND id > 5 AND false") == []
    with pytest.raises(errors.NotNullViolation):
        db.execute("SELECT carbonlake.restore('t', 2)")
    assert db.value("SELECT carbonlake.restore('t', 1)") == 1
