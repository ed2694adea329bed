"""Seeded random expressions and whole queries give a heap table's answers.

CARBONLAKE_SEED picks other tables and queries.
"""

import collections
import os
import re

import psycopg
import pytest
from psycopg.pq import DiagnosticField, ExecStatus

from expressions import LEAVES, ROWS, ZONES, Expressions
from random_queries import Queries
from random_tables import Tables
from tools import LONG
from twins import answer, create_twins, failed, is_pushed

SEED = os.environ.get("CARBONLAKE_SEED", "")
SKIPS_OPERANDS = (" AND ", " OR ", "NULL")

# Each round makes several sets of tables, and runs so many queries on each. The last set is large.
ROUNDS, SETS, QUERIES, LARGE_QUERIES = (20, 21, 248, 40) if LONG else (1, 7, 100, 8)
QUERIES_PER_SETTINGS = 20
QUERIES_PER_EXPLAIN = 5
# The least share of the plans that has each of these.
PUSHED = {"Carbonlake": 0.85, "Pushed Filter": 0.35, "CarbonlakeAggregate": 0.35}
PUSHED |= {"Pushed Join": 0.12, "Pushed Top-N": 0.08, "Pushed Having": 0.02}
# Which of 0 and -0 stands for both depends on the order of the rows.
NEGATIVE_ZERO = re.compile(rb"(?<=[(,])-0(?=[,)])")
TOP = re.compile(r" LIMIT \d\b")


class Comparison:
    """Runs queries on both schemas, with one round trip for each, and collects what differs."""

    def __init__(self, db):
        self.db = db
        self.counts = collections.Counter()
        self.failures = []

    def run(self, schema, query, parameters, prefix=""):
        """The sorted rows as text, or the SQLSTATE and message of an error."""
        sql = query.replace("@", schema)
        sql = f"WITH q AS MATERIALIZED ({sql}) SELECT string_agg(q::text, E'\\n') FROM q"
        if parameters:
            # A parameter that the query came not to use needs a type too.
            types = ", ".join(value.partition(")::")[2] or "int8" for value in parameters)
            prefix = f"DEALLOCATE ALL; PREPARE p ({types}) AS {sql}; {prefix}"
            sql = f"EXECUTE p ({', '.join(parameters)})"
        result = self.db.pgconn.exec_((prefix + sql).encode())
        if result.status == ExecStatus.TUPLES_OK:
            text = b"\n".join(result.get_value(row, 0) or b"" for row in range(result.ntuples))
            return sorted(NEGATIVE_ZERO.sub(b"0", text).split(b"\n"))
        assert not self.db.closed, f"the backend crashed on: {prefix}{sql}"
        if self.db.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            self.db.execute("ROLLBACK TO query")
        fields = DiagnosticField.SQLSTATE, DiagnosticField.MESSAGE_PRIMARY
        return tuple(result.error_field(field).decode() for field in fields)

    def check(self, query, parameters):
        """Returns what is wrong, if anything."""
        expected, got = (self.run(schema, query, parameters) for schema in ("heap", "lake"))
        self.counts["run"] += 1
        if failed(got) and not failed(expected):
            # A plan that sorts before it groups stops at the LIMIT, short of a group that fails.
            unlimited = self.run("heap", TOP.sub("", query), parameters)
            expected = unlimited if failed(unlimited) else expected
        if failed(expected):
            # A heap may fail on a row that a lake table skips, or that it comes to later.
            excused = not failed(got) or got[0] == expected[0] or got[0].startswith("22")
            return None if excused else describe(query, got, expected)
        self.counts["compared"] += 1
        self.counts["with rows"] += expected != [b""]
        if self.counts["compared"] % QUERIES_PER_EXPLAIN == 0:
            plan = str(self.run("lake", query, parameters, "EXPLAIN (COSTS OFF) "))
            self.counts.update(["explained", *(word for word in PUSHED if word in plan)])
        return None if got == expected else describe(query, got, expected)

    def run_set(self, seed, folder, large):
        tables, queries = Tables(seed, folder, large), Queries(seed, large)
        for statement in tables.script:
            self.db.execute(statement)
        found = []
        for number in range(LARGE_QUERIES if large else QUERIES):
            if number % (QUERIES_PER_SETTINGS // 4 if large else QUERIES_PER_SETTINGS) == 0:
                settings = tables.settings()
                self.db.execute(settings + "; SAVEPOINT query" * tables.pending)
            query, parameters = queries.query()
            if wrong := self.check(query, parameters):
                found.append(f"-- query {number}, parameters {parameters}\n{settings};\n{wrong}")
        if found:
            self.failures.append("\n".join([f"-- seed {seed}", ";\n".join(tables.script), *found]))
        if tables.pending:
            self.db.execute("ROLLBACK")
        self.db.execute("RESET ALL; DROP SCHEMA heap, lake CASCADE")


@pytest.mark.stress
@pytest.mark.parametrize("number", range(ROUNDS))
def test_random_queries(db, folder, number):
    comparison = Comparison(db)
    for index in range(SETS):
        comparison.run_set(f"{SEED}{number}.{index}", folder / str(index), large=index == SETS - 1)
    counts = comparison.counts
    print(dict(counts))
    if comparison.failures:
        pytest.fail("\n\n".join(comparison.failures), pytrace=False)
    assert counts["compared"] > counts["run"] * 0.8
    assert counts["with rows"] > counts["compared"] * 0.6
    for word, share in PUSHED.items():
        assert counts[word] > counts["explained"] * share, word


def without_zero_signs(result):
    """Which of 0 and -0 stands for both depends on the order of the rows."""
    return sorted(repr(row).replace("b'-0'", "b'0'") for row in result)


def describe(sql, got, expected):
    if not failed(got) and not failed(expected):
        got, expected = (
            sorted(set(map(repr, got)) - set(map(repr, expected))),
            sorted(set(map(repr, expected)) - set(map(repr, got))),
        )
    return f"{sql}\ngot {str(got)[:300]}\nnot {str(expected)[:300]}"


@pytest.fixture(scope="module")
def twins(module_db):
    create_twins(module_db, "t", ROWS)
    return module_db


@pytest.mark.stress
@pytest.mark.parametrize("kind", [*LEAVES, "condition"])
def test_each_row_has_the_same_value(twins, kind):
    generator = Expressions(kind + SEED)
    count = (120 if kind in ("numeric", "text") else 60) * (10 if LONG else 1)
    compared = pushed = 0
    for _ in range(count):
        twins.execute(f"SET TimeZone = '{generator.choice(ZONES)}'")
        value = generator.condition(2) if kind == "condition" else generator.value(kind, 3)
        step = generator.choice([23, 41, 499])
        rows = f"FROM @ WHERE id % {step} = {generator.randrange(step)}"
        # Groups of one row show the value that the core computed, with its scale.
        sql = f"SELECT id, {value}, count(*) {rows} GROUP BY 1, 2"
        if kind == "numeric":
            sql = f"SELECT id, sum({value}) {rows} GROUP BY 1"
        expected, got = (answer(twins, sql.replace("@", name)) for name in ("t_heap", "t"))
        # PostgreSQL goes on past a NULL operand of AND or OR, and so may fail where the core does not.
        if failed(expected) and (failed(got) or any(word in value for word in SKIPS_OPERANDS)):
            continue
        same = got == expected
        assert same, describe(sql, got, expected)
        compared += 1
        pushed += is_pushed(twins, sql.replace("@", "t"))
    assert compared > count * 0.5
    assert pushed > compared * 0.85


@pytest.fixture(scope="module")
def attached(twins):
    twins.execute(f"SELECT carbonlake.attach('f', '{twins.location('t')}')")
    twins.execute("SET plan_cache_mode = force_generic_plan")
    return twins


# Each ends with the query whose answer counts. @ is the native table or the foreign one.
CONTEXTS = {
    "view": [
        "CREATE VIEW v AS SELECT id, {value} AS x FROM @ WHERE {where}",
        "SELECT x, sum(id) FROM v GROUP BY x",
    ],
    "subquery": ["SELECT * FROM ({groups}) s WHERE total <> 0"],
    "cte": ["WITH c AS MATERIALIZED ({groups}) SELECT * FROM c"],
    "prepared": [
        "PREPARE p(int) AS SELECT {value}, sum(id + $1) FROM @ WHERE {where} AND id > $1 GROUP BY 1",
        "EXECUTE p(99)",
    ],
    "insert": [
        "CREATE TABLE copied AS {groups} WITH NO DATA",
        "INSERT INTO copied {groups} RETURNING *",
    ],
}


@pytest.mark.parametrize("context", CONTEXTS)
def test_other_kinds_of_statement(attached, context):
    db = attached
    generator = Queries(context + SEED)
    count = 16
    pushed = 0

    def run(table, **parts):
        *steps, last = (step.format(**parts).replace("@", table) for step in CONTEXTS[context])
        db.execute("DEALLOCATE ALL; BEGIN")
        try:
            for step in steps:
                db.execute(step)
            plan = str(db.value(f"EXPLAIN (FORMAT JSON) {last}"))
            return answer(db, last), "CarbonlakeAggregate" in plan
        except psycopg.DataError as error:
            return (error.sqlstate, ""), False
        finally:
            db.execute("ROLLBACK")

    for i in range(count):
        value, where = generator.key(generator.kind()), generator.condition(1)
        groups = f"SELECT {value} AS x, sum(id) AS total FROM @ WHERE {where} GROUP BY 1"
        expected, _ = run("t_heap", value=value, where=where, groups=groups)
        got, in_core = run("tf"[i % 2], value=value, where=where, groups=groups)
        if not failed(expected):
            same = without_zero_signs(got) == without_zero_signs(expected)
            assert same, describe(groups, got, expected)
            pushed += in_core
    assert pushed > count / 2
