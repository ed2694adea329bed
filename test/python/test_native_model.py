"""Random changes to a native table agree with a heap table, and survive crashes."""

import contextlib
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.cluster import wait_until
from harness.peers import read_delta
from twins import answer, assert_same


def random_condition(rng):
    low = rng.randrange(400)
    return rng.choice(
        [
            f"t.id BETWEEN {low} AND {low + rng.randrange(60)}",
            f"t.id % {rng.randrange(5, 20)} = {rng.randrange(5)}",
            f"t.grp = {rng.randrange(10)}",
            f"t.note IS NULL AND t.id > {low}",
            f"t.id IN (SELECT id + 1 FROM @ WHERE grp = {rng.randrange(10)})",
            f"md5(t.id::text) < '{rng.randrange(3)}'",
        ]
    )


def random_change(rng, merges):
    """A statement, with @ for the table, whose effect does not depend on the order of rows."""
    where, first, n = random_condition(rng), rng.randrange(400), rng.randrange(1, 9)
    series = f"generate_series({first}, {first + rng.randrange(80)})"
    changes = {
        f"INSERT INTO @ SELECT i, i % 10, nullif('n' || i % {n}, 'n0') FROM {series} i": 6,
        f"UPDATE @ t SET grp = (grp + {n}) % 10, note = left(note, 5) || {n} WHERE {where}": 5,
        f"UPDATE @ t SET id = (id * {n}) % 400 WHERE {where} RETURNING *": 2,
        f"UPDATE @ t SET grp = 9 / (id - {first}) WHERE {where}": 1,
        f"UPDATE @ t SET note = s.note FROM (SELECT grp, max(note) AS note FROM @ GROUP BY 1) s"
        f" WHERE t.grp = s.grp + 1 AND {where}": 2,
        f"DELETE FROM @ t WHERE {where}": 4,
        "DELETE FROM @ t USING @ s WHERE t.id = s.id AND t.grp > s.grp RETURNING t.*": 1,
        f"WITH gone AS (DELETE FROM @ t WHERE {where} RETURNING *)"
        " INSERT INTO @ SELECT id, 0, note FROM gone WHERE id % 2 = 0": 1,
        f"MERGE INTO @ t USING {series} i ON t.id = i WHEN MATCHED AND grp < {n} THEN DELETE"
        " WHEN MATCHED THEN UPDATE SET note = 'merged'"
        " WHEN NOT MATCHED THEN INSERT VALUES (i, 1)": 3 if merges else 0,
        "DELETE FROM @": 0.2,
        "TRUNCATE @": 0.3,
    }
    return rng.choices(list(changes), list(changes.values()))[0]


def apply_to_both(db, template):
    """Each side runs in a savepoint, which is kept unless the statement fails."""
    results = []
    for table in ("t_heap", "t"):
        db.execute("SAVEPOINT attempt")
        try:
            cursor = db.execute(template.replace("@", table))
            rows = cursor.fetchall() if cursor.description else []
            results.append((cursor.statusmessage, sorted(rows, key=repr)))
        except psycopg.DataError as error:
            results.append((error.sqlstate, []))
            db.execute("ROLLBACK TO attempt")
        db.execute("RELEASE attempt")
    assert results[0] == results[1], template


def run_transaction(db, rng, merges):
    db.execute("BEGIN")
    depth = 0
    for _ in range(rng.randrange(1, 12)):
        choice = rng.random()
        if choice < 0.15:
            depth += 1
            db.execute(f"SAVEPOINT s{depth}")
        elif choice < 0.3 and depth > 0:
            depth = rng.randint(1, depth)
            db.execute(f"ROLLBACK TO s{depth}")
        elif choice < 0.35 and depth > 0:
            db.execute(f"RELEASE s{depth}")
            depth -= 1
        else:
            apply_to_both(db, random_change(rng, merges))
        assert answer(db, "TABLE t") == answer(db, "TABLE t_heap")
    db.execute("COMMIT" if rng.random() < 0.8 else "ROLLBACK")


@pytest.mark.parametrize(("seed", "vectors"), [(1, "on"), (2, "off")])
def test_random_transactions(db, seed, vectors):
    db.execute(f"""
        CREATE TABLE t_heap (id int, grp int, note text);
        CREATE TABLE t (LIKE t_heap) USING carbonlake
          WITH (sort_columns = 'id', blocklet_rows = 16, deletion_vectors = {vectors})""")
    check_random_transactions(db, random.Random(seed), merges=True)


def check_random_transactions(db, rng, merges):
    """For the empty twins `t` and `t_heap`."""
    reader, versions = db.another(), {}
    for _ in range(30):
        run_transaction(db, rng, merges)
        assert_same(reader, "t", "SELECT grp, count(*), min(id), max(note) FROM @ GROUP BY 1")
        rows = sorted(reader.rows("TABLE t_heap"), key=repr)
        assert sorted(reader.rows("TABLE t"), key=repr) == rows
        version, num_rows = reader.rows("SELECT version, num_rows FROM carbonlake.tables")[0]
        assert num_rows == len(rows)
        assert versions.setdefault(version, rows) == rows

    assert len(versions) > 12
    for version, rows in versions.items():
        theirs = read_delta(db.location("t"), version).to_pylist()
        assert sorted((tuple(row.values()) for row in theirs), key=repr) == rows, version


NUM_ACCOUNTS = 20
OPENING_BALANCE = 1000


def transfer_until_killed(session, numbers, acknowledged):
    with contextlib.suppress(psycopg.OperationalError):
        for number in numbers:
            rng = random.Random(number)
            source, target = rng.sample(range(NUM_ACCOUNTS), 2)
            amount = rng.randrange(1, 50)
            session.execute(f"""
                UPDATE accounts SET balance = balance - {amount} WHERE id = {source};
                INSERT INTO transfers VALUES ({number}, {source}, {target}, {amount});
                UPDATE accounts SET balance = balance + {amount} WHERE id = {target};
                INSERT INTO receipts VALUES ({number})""")
            acknowledged.append(number)


def check_books(db, acknowledged):
    """Checks that the transfers explain the balances, and returns their numbers."""
    transfers = db.rows("SELECT * FROM transfers ORDER BY number")
    numbers = [transfer[0] for transfer in transfers]
    assert numbers == db.column("SELECT number FROM receipts ORDER BY 1")
    assert set(acknowledged) <= set(numbers)
    balances = [OPENING_BALANCE] * NUM_ACCOUNTS
    for _, source, target, amount in transfers:
        balances[source] -= amount
        balances[target] += amount
    assert db.column("SELECT balance FROM accounts ORDER BY id") == balances
    accounts = read_delta(db.location("accounts")).sort_by("id")
    assert accounts.column("balance").to_pylist() == balances
    return numbers


def test_transfers_survive_kills(new_cluster, new_database):
    cluster = new_cluster({"synchronous_commit": "off", "shared_buffers": "2MB"})
    db = new_database(cluster)
    db.execute(f"""
        CREATE TABLE accounts USING carbonlake AS
          SELECT id, {OPENING_BALANCE} AS balance FROM generate_series(0, {NUM_ACCOUNTS - 1}) id;
        CREATE TABLE transfers (number int, source int, target int, amount int) USING carbonlake;
        CREATE TABLE receipts (number int);
        CHECKPOINT""")
    location = db.location("transfers")
    numbers, acknowledged, rng = itertools.count(), [], random.Random(0)

    for _ in range(50):
        goal = len(acknowledged) + rng.randrange(1, 4)
        sessions = [db.another() for _ in range(8)]
        with ThreadPoolExecutor(len(sessions)) as pool:
            clients = [
                pool.submit(transfer_until_killed, session, numbers, acknowledged)
                for session in sessions
            ]
            try:
                wait_until(lambda goal=goal: len(acknowledged) >= goal, "some transfers")
            finally:
                cluster.kill()
        for client, session in zip(clients, sessions, strict=True):
            client.result()
            session.close()
        cluster.start()
        recorded = check_books(db.another(), acknowledged)
    assert sorted(read_delta(location).column("number").to_pylist()) == recorded
