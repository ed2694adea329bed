"""Random mixes of every kind of operation on lake table `t`, with `t_heap` as the oracle."""

import csv
import json
import random
from collections import Counter

import psycopg

from harness.peers import read_delta
from twins import answer, assert_same

COLUMNS = "id int, grp int, note text"
TYPES = ["int", "bigint", "text", "varchar(40)"]

# What the manual says may be refused, by a part of the message.
REFUSALS = [
    "which this transaction has changed",
    "has already purged",
    "both change and purge",
    "being used by active queries",
    "from which this transaction has removed rows",
]
LOST_VERSION = ["oldest", "type"]


def bag(rows):
    return Counter(tuple(None if value is None else str(value) for value in row) for row in rows)


def says(error, parts):
    return error.sqlstate[:2] != "XX" and any(part in str(error) for part in parts)


class Mixer:
    """Runs random steps on the empty twins, which have COLUMNS. `script` lists what it has run.

    The first two columns may be renamed, and the others may change in any way. Rows of the past
    are kept as dictionaries by column number, so that they can be read in later columns.
    """

    def __init__(self, db, seed, folder, without=(), leaves=("t",), storage_options=None):
        self.db, self.rng, self.folder = db, random.Random(seed), folder
        self.leaves, self.storage_options = leaves, storage_options
        self.weights = {name: weight for name, weight in STEPS.items() if name not in without}
        self.reader = db if "other_sessions" in without else db.another()
        self.old_reader = None if "other_sessions" in without else db.another()
        self.old_rows = self.done_at_snapshot = None
        self.versions, self.script, self.done = {}, [], Counter()
        self.num_names = 0

    def run(self, num_transactions):
        try:
            for _ in range(num_transactions):
                self.transaction()
                self.check_committed()
        except (AssertionError, psycopg.Error) as error:
            error.add_note(";\n".join(self.script[-40:]))
            raise

    def execute(self, sql):
        self.script.append(sql)
        return self.db.execute(sql)

    def columns(self):
        """The names by column number."""
        query = """SELECT attnum, attname FROM pg_attribute
            WHERE attrelid = 't_heap'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY 1"""
        return dict(self.db.rows(query))

    def in_present_columns(self, rows):
        numbers = self.columns()
        return [[row.get(number) for number in numbers] for row in rows]

    def transaction(self):
        if self.rng.random() < 0.08:
            self.execute(self.rng.choice(["VACUUM t", "VACUUM ANALYZE t", "VACUUM FULL t"]))
            return
        level = self.rng.choice(["READ COMMITTED"] * 3 + ["REPEATABLE READ", "SERIALIZABLE"])
        self.execute(
            "BEGIN" if "isolation" not in self.weights else f"BEGIN ISOLATION LEVEL {level}"
        )
        depth, has_cursor = 0, False
        for _ in range(self.rng.choice([1, 1, 1, 2, 3, 5, 9])):
            choice = self.rng.random()
            if choice < 0.1:
                depth += 1
                self.execute(f"SAVEPOINT s{depth}")
            elif choice < 0.3 and depth > 0:
                depth = self.rng.randint(1, depth)
                self.execute(f"ROLLBACK TO s{depth}")
            elif choice > 0.94 and depth == 0 and not has_cursor:
                has_cursor = True
                self.both("DECLARE @_cursor CURSOR FOR TABLE @")
            self.step()
            assert answer(self.db, "TABLE t") == answer(self.db, "TABLE t_heap")
        if has_cursor:
            self.both("FETCH ALL @_cursor")
        if self.rng.random() < 0.3:
            self.check_queries(self.db)
        try:
            self.execute("COMMIT" if self.rng.random() < 0.9 else "ROLLBACK")
        except psycopg.Error as error:
            if not says(error, REFUSALS):
                raise

    def step(self):
        """Runs one step on both tables, or on neither if it is refused."""
        (name,) = self.rng.choices(list(self.weights), list(self.weights.values()))
        self.id, self.grp, *self.extras = self.columns().values()
        self.execute("SAVEPOINT attempt")
        try:
            getattr(self, name)()
            self.done[name] += 1
        except psycopg.Error as error:
            if not says(error, REFUSALS + (LOST_VERSION if name == "restore" else [])):
                raise
            self.execute("ROLLBACK TO attempt")
        self.execute("RELEASE attempt")

    def both(self, template):
        results = []
        for cursor in (
            self.db.execute(template.replace("@", "t_heap")),
            self.execute(template.replace("@", "t")),
        ):
            results.append((cursor.statusmessage, bag(cursor if cursor.description else [])))
        assert results[0] == results[1]

    def new_name(self):
        """Often one that a column had before."""
        free = [name for name in ("note", "a", "b", "c") if name not in self.columns().values()]
        self.num_names += 1
        return self.rng.choice([*free, f"c{self.num_names}"])

    def new_rows(self, grp="i % 4"):
        first = self.rng.randrange(200)
        last = first + self.rng.choice([0, 2, 10, 30])
        extras = "".join(f", nullif(i % {self.rng.randrange(2, 9)}, 1)" for _ in self.extras)
        return f"SELECT i, {grp}{extras} FROM generate_series({first}, {last}) i"

    def condition(self):
        low = self.rng.randrange(200)
        return self.rng.choice(
            [
                f"{self.id} BETWEEN {low} AND {low + self.rng.randrange(40)}",
                f"{self.id} % {self.rng.randrange(3, 12)} = 1",
                f"{self.grp} = {low % 4}",
                f"{self.id} IN (SELECT {self.id} + 1 FROM @ WHERE {self.grp} = {low % 4})",
            ]
        )

    def leaf(self):
        return self.rng.choice(self.leaves)

    def insert(self):
        self.both(f"INSERT INTO @ {self.new_rows()}")

    def update(self):
        changes = [f"{self.id} = ({self.id} + 7) % 200", *(f"{c} = '5'" for c in self.extras)]
        if "move" in self.weights:
            changes.append(f"{self.grp} = ({self.grp} + 1) % 4")
        self.both(f"UPDATE @ SET {self.rng.choice(changes)} WHERE {self.condition()} RETURNING *")

    def delete(self):
        self.both(f"DELETE FROM @ WHERE {self.condition()}")

    def merge(self):
        first = self.rng.randrange(200)
        self.both(
            f"MERGE INTO @ USING generate_series({first}, {first + 9}) i ON {self.id} = i"
            f" WHEN MATCHED AND i % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET {self.id} = 3"
            " WHEN NOT MATCHED THEN INSERT VALUES (i, 1)"
        )

    def lock_rows(self):
        self.both(f"SELECT * FROM @ WHERE {self.condition()} FOR UPDATE")

    def truncate(self):
        self.both("TRUNCATE @")

    def load(self):
        rows, replaces = self.new_rows(), self.rng.random() < 0.15
        path = self.folder / f"{len(self.script)}.csv"
        with path.open("w") as file:
            csv.writer(file).writerows([self.columns().values(), *self.db.rows(rows)])
        self.execute(f"SELECT carbonlake.load('t', '{path}', overwrite => {replaces})")
        self.replace_in_heap(replaces, rows)

    def replace_in_heap(self, condition, rows):
        self.db.execute(f"DELETE FROM t_heap WHERE {condition}; INSERT INTO t_heap {rows}")

    def overwrite(self):
        value = self.rng.randrange(4)
        rows, condition = self.new_rows(value), f"{self.grp} = {value}"
        arguments = self.rng.choice(["", *[f", '{condition}'"] * 3])
        self.execute(f"SELECT carbonlake.overwrite('t', '{rows}'{arguments})")
        self.replace_in_heap(condition if arguments else True, rows)

    def overwrite_dynamic(self):
        value = self.rng.randrange(4)
        rows = self.new_rows(value)
        self.execute(f"SELECT carbonlake.overwrite('t', '{rows}', dynamic => true)")
        self.replace_in_heap(f"{self.grp} = {value}", rows)

    def restore(self):
        if not self.versions:
            return
        version = self.rng.choice(list(self.versions)[-6:])
        self.execute(f"SELECT carbonlake.restore('t', {version})")
        names = self.columns().values()
        rows = [
            dict(zip(names, row, strict=True))
            for row in self.in_present_columns(self.versions[version])
        ]
        self.replace_in_heap(
            True, f"SELECT * FROM json_populate_recordset(NULL::t_heap, '{json.dumps(rows)}')"
        )

    def add_column(self):
        default = self.rng.choice(["", "", "DEFAULT '7'"])
        name = self.new_name()
        self.both(f"ALTER TABLE @ ADD {name} {self.rng.choice(TYPES)} {default}")

    def drop_column(self):
        if self.extras:
            self.both(f"ALTER TABLE @ DROP {self.rng.choice(self.extras)}")

    def rename_column(self):
        column = self.rng.choice([self.id, self.grp, *self.extras])
        self.both(f"ALTER TABLE @ RENAME {column} TO {self.new_name()}")

    def retype_column(self):
        if self.extras:
            column, kind = self.rng.choice(self.extras), self.rng.choice(TYPES)
            self.both(f"ALTER TABLE @ ALTER {column} DROP DEFAULT")
            self.both(f"ALTER TABLE @ ALTER {column} TYPE {kind} USING {column}::{kind}")

    def constrain(self):
        self.both(f"ALTER TABLE @ ALTER {self.id} {self.rng.choice(['SET', 'DROP'])} NOT NULL")

    def set_option(self):
        column = self.rng.choice([self.id, *self.extras])
        option = self.rng.choice(
            [
                f"sort_columns = '{column}'",
                f"index_columns = '{column}'",
                f"bucket_by = '{column}', buckets = {self.rng.randrange(1, 4)}",
                f"deletion_vectors = {self.rng.choice(['on', 'off'])}",
                f"flush_interval = '{self.rng.choice(['off', '1 ms', '1 hour', '1 hour'])}'",
            ]
        )
        self.execute(f"ALTER TABLE {self.leaf()} SET ({option})")

    def preaggregate(self):
        leaf = self.leaf()
        if self.db.rows(
            f"SELECT FROM carbonlake.preaggregates WHERE table_name = '{leaf}'::regclass"
        ):
            self.execute(f"SELECT carbonlake.drop_preaggregate('{leaf}', 'p')")
        self.execute(
            f"SELECT carbonlake.preaggregate('{leaf}', 'p', group_by => ARRAY['{self.grp}'],"
            f" measures => ARRAY['sum({self.id})', 'count(*)'])"
        )

    def flush(self):
        self.execute(f"SELECT carbonlake.flush('{self.leaf()}')")

    def compact(self):
        self.execute(f"SELECT carbonlake.compact('t', '{self.rng.choice(['minor', 'major'])}')")

    def vacuum(self):
        self.execute("SELECT carbonlake.vacuum('t', retain => '0', force => true)")

    def purge(self):
        self.execute("SELECT carbonlake.purge('t')")

    def analyze(self):
        self.execute("ANALYZE t")

    def check_queries(self, db):
        self.id, self.grp, *self.extras = self.columns().values()
        column = self.rng.choice([self.id, *self.extras])
        for query in self.rng.sample(
            [
                f"SELECT {self.grp}, sum({self.id}), count(*) FROM @ GROUP BY 1",
                f"SELECT count(*), count({column}), min({column}), max({column}) FROM @",
                f"SELECT * FROM @ WHERE {column} IN ('3', '5', '7', '{self.rng.randrange(200)}')",
                f"SELECT * FROM @ WHERE {column} IS NULL",
                f"SELECT * FROM @ WHERE {self.condition()}",
                f"SELECT {column} FROM @ ORDER BY 1 DESC LIMIT 3",
                f"SELECT * FROM @ x JOIN @ y ON x.{self.id} = y.{self.grp}",
                *(["SELECT * FROM @ TABLESAMPLE SYSTEM (100)"] if "sample" in self.weights else []),
            ],
            3,
        ):
            assert_same(db, "t", query)

    def check_committed(self):
        names, rows = self.columns(), self.db.rows("TABLE t_heap")
        assert bag(self.reader.rows("TABLE t")) == bag(rows)
        self.check_queries(self.reader)
        by_number = [dict(zip(names, row, strict=True)) for row in rows]
        self.check_old_snapshot(by_number)
        self.check_old_version()
        for leaf in self.leaves:
            self.check_files(leaf, by_number)

    def check_files(self, leaf, rows):
        query = f"""SELECT location, version, num_rows, tail_rows FROM carbonlake.tables
            WHERE table_name = '{leaf}'::regclass"""
        location, version, num_rows, tail_rows = self.db.rows(query)[0]
        ours = self.db.rows(f"TABLE {leaf}")
        assert num_rows == len(ours)
        if leaf == "t" and not tail_rows:
            self.versions.setdefault(version, rows)
        if self.rng.random() < 0.7:
            return
        theirs = read_delta(location, version, self.storage_options)
        assert theirs.column_names == list(self.columns().values())
        assert theirs.num_rows == num_rows - (tail_rows or 0)
        assert bag(row.values() for row in theirs.to_pylist()) <= bag(ours)

    def check_old_version(self):
        if not self.versions:
            return
        recent = list(self.versions)[-4:]
        first, last = sorted(self.rng.choices(recent, k=2))
        before, after = (bag(self.in_present_columns(self.versions[v])) for v in (first, last))
        changes = (
            f"SELECT (data).* FROM carbonlake.changes(NULL::t, {first}, {last}) WHERE change ="
        )
        try:
            assert bag(self.execute(f"SELECT * FROM carbonlake.as_of(NULL::t, {first})")) == before
            assert bag(self.execute(f"{changes} 'delete'")) == before - after
            assert bag(self.execute(f"{changes} 'insert'")) == after - before
            self.done["as_of"] += 1
        except psycopg.Error as error:
            if not says(error, LOST_VERSION):
                raise

    def check_old_snapshot(self, rows):
        """The snapshot holds no lock until it reads, so that anything can happen before."""
        if self.old_reader is None or self.rng.random() < 0.7:
            return
        if self.old_rows is not None:
            self.script.append("-- The old snapshot reads")
            try:
                assert bag(self.old_reader.rows("TABLE t")) == bag(
                    self.in_present_columns(self.old_rows)
                )
                self.done["old_snapshot"] += 1
            except psycopg.Error as error:
                since = self.done - self.done_at_snapshot
                excuses = (
                    ["could not serialize"] if since["add_column"] or since["retype_column"] else []
                )
                if not says(error, excuses + ["concurrent purge"] * since["purge"]):
                    raise
            self.old_reader.execute("ROLLBACK")
        self.script.append("-- Another session takes a snapshot")
        self.old_reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.old_rows, self.done_at_snapshot = rows, self.done.copy()


# Those without weight are not steps, but can be left out like them.
STEPS = {
    "insert": 16,
    "update": 5,
    "delete": 4,
    "merge": 2,
    "lock_rows": 1,
    "truncate": 0.4,
    "load": 2,
    "overwrite": 2,
    "overwrite_dynamic": 1,
    "restore": 2,
    "add_column": 2,
    "drop_column": 1.5,
    "rename_column": 1.5,
    "retype_column": 1,
    "constrain": 0.5,
    "set_option": 2,
    "preaggregate": 1,
    "flush": 2,
    "compact": 4,
    "vacuum": 1.5,
    "purge": 1,
    "analyze": 0.5,
    "move": 0,
    "sample": 0,
    "isolation": 0,
}
