"""Seeded random expressions, filters and aggregates give a heap table's answers.

CARBONLAKE_SEED picks other queries, and CARBONLAKE_ROUNDS multiplies their number.
"""

import os

import psycopg
import pytest

from expressions import LEAVES, ROWS, ZONES, Expressions
from twins import answer, create_twins, failed, is_pushed, settings

SEED = os.environ.get("CARBONLAKE_SEED", "")
ROUNDS = int(os.environ.get("CARBONLAKE_ROUNDS", "1"))
SKIPS_OPERANDS = (" AND ", " OR ", "NULL")


class Generator(Expressions):
    def key(self):
        """A value that prints in one way, whichever row of a group it is taken from."""
        kind = self.kind()
        value = self.value(kind, 1)
        return f"round({value}, 3)" if kind == "numeric" else value

    def aggregate(self):
        anything = self.key()
        exact = self.value(self.choice(["integer", "numeric"]), 2)
        # Eighths add up exactly, in any order.
        number = self.choice([exact, exact, "ratio", "single"])
        forms = ["count(*)", f"count({anything})", f"count(DISTINCT {anything})", "bool_or(flag)"]
        forms += [f"min({anything})", f"max({anything})", f"sum({number})", f"avg({number})"]
        only = f" FILTER (WHERE {self.condition(0)})" if self.random() < 0.2 else ""
        return self.choice(forms) + only

    def query(self):
        where = " AND ".join(self.condition(2) for _ in range(self.randrange(3))) or "true"
        if self.random() < 0.3:
            return f"SELECT id, tag, price FROM @ WHERE {where} AND {self.condition(1)}"
        keys = [self.key() for _ in range(self.randrange(4))]
        outputs = keys + [self.aggregate() for _ in range(self.randint(1, 3))]
        sql = f"SELECT {', '.join(outputs)} FROM @ WHERE {where}"
        if keys:
            sql += " GROUP BY " + ", ".join(str(i + 1) for i in range(len(keys)))
        if keys and self.random() < 0.5:
            places = self.sample(range(1, len(outputs) + 1), len(outputs))
            directions = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]
            order = ", ".join(f"{place} {self.choice(directions)}" for place in places)
            sql += f" ORDER BY {order} LIMIT {self.randint(1, 9)} OFFSET {self.randrange(3)}"
        return sql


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


@pytest.mark.parametrize("kind", [*LEAVES, "condition"])
def test_each_row_has_the_same_value(twins, kind):
    generator = Generator(kind + SEED)
    count = (120 if kind in ("numeric", "text") else 60) * ROUNDS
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


LAYOUTS = {
    "sorted": ("sort_columns = 'tag, small, day', blocklet_rows = 9000", {"max_threads": 3}),
    "tiny": ("sort_columns = 'ratio, medium', blocklet_rows = 300", {"max_threads": 1}),
    "portable": ("sort_scope = 'none'", {"enable_simd": "off"}),
    "pending": ("blocklet_rows = 5000", {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_queries(db, layout):
    options, values = LAYOUTS[layout]
    create_twins(db, "t", ROWS, options)
    if layout == "pending":
        db.execute("BEGIN")
        for table in ("t", "t_heap"):
            db.execute(f"INSERT INTO {table} SELECT * FROM {table} WHERE id % 3 = 0")
    generator = Generator(layout + SEED)
    queries = [generator.query() for _ in range(100 * ROUNDS)]
    compared = pushed = 0

    def run(sql):
        if layout != "pending":
            return answer(db, sql)
        db.execute("SAVEPOINT query")
        result = answer(db, sql)
        db.execute("ROLLBACK TO query")
        return result

    with settings(db, **values):
        for sql in queries:
            db.execute(f"SET TimeZone = '{generator.choice(ZONES)}'")
            # A heap may fail on a row that pruning skips. test_pushdown.py compares errors.
            if failed(expected := run(sql.replace("@", "t_heap"))):
                continue
            got = run(sql.replace("@", "t"))
            same = without_zero_signs(got) == without_zero_signs(expected)
            assert same, describe(sql, got, expected)
            compared += 1
            pushed += is_pushed(db, sql.replace("@", "t"))
    assert compared > len(queries) / 2
    assert pushed > compared * 0.8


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
    generator = Generator(context + SEED)
    count = 16 * ROUNDS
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
        value, where = generator.key(), generator.condition(1)
        groups = f"SELECT {value} AS x, sum(id) AS total FROM @ WHERE {where} GROUP BY 1"
        expected, _ = run("t_heap", value=value, where=where, groups=groups)
        got, in_core = run("tf"[i % 2], value=value, where=where, groups=groups)
        if not failed(expected):
            same = without_zero_signs(got) == without_zero_signs(expected)
            assert same, describe(groups, got, expected)
            pushed += in_core
    assert pushed > count / 2
