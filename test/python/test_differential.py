"""Seeded random filters and aggregates give a heap table's answers."""

import random

import pytest

from twins import answer, create_twins, failed, is_pushed, settings

ROWS = """
SELECT i AS id,
  CASE WHEN i % 11 > 0 THEN (i * 7 % 13 - 6)::smallint END AS small,
  CASE WHEN i % 17 > 0 THEN hashint4(i) % 50000 END AS medium,
  CASE WHEN i % 501 = 0 THEN 9223372036854775807 - i WHEN i > 900 THEN i::bigint * i END AS big,
  CASE WHEN i % 7 > 0 THEN (hashint4(i + 1) % 300 / 100.0)::numeric(8, 2) END::numeric(8, 2) AS price,
  (hashint4(i + 2)::numeric * 1234567890123456.789)::numeric(30, 3) AS wide,
  CASE i % 97 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN NULL
    ELSE (i % 400 - 200) / 8.0 END::float8 AS ratio,
  CASE WHEN i < 9000 THEN (i % 31) / 4.0 END::real AS single,
  CASE WHEN i % 13 > 0 THEN (ARRAY['', 'a', 'ab', 'abc', 'b%', 'é', 'éa', 'z_z'])[1 + i / 3 % 8] END AS tag,
  CASE WHEN i % 19 > 0 THEN md5(i::text) END::varchar(40) AS code,
  CASE WHEN i % 23 > 0 THEN date '1969-06-01' + i / 20 END AS day,
  CASE WHEN i % 29 > 0 THEN timestamp '1969-06-01' + i * interval '71 minutes 0.5 seconds' END AS moment,
  CASE WHEN i % 5 > 0 THEN i % 3 = 0 END AS flag
FROM generate_series(1, 13000) i
"""

LEAVES = {
    "integer": (["id", "small", "medium", "big"], ["0", "-1", "3", "4097", "25000", "5000000000"]),
    "numeric": (["price", "wide"], ["0", "1.5", "-0.005", "2.99", "1e25", "'NaN'", "'-Infinity'"]),
    "float8": (["ratio", "single"], ["0", "1.25", "-24.875", "7.5", "'NaN'", "'Infinity'"]),
    "text": (["tag", "code"], ["''", "'a'", "'ab'", "'abd'", "'c4'", "'é'", "'zz'"]),
    "date": (["day"], ["'1970-01-01'", "'1969-12-31'", "'1971-03-13'", "'infinity'"]),
    "timestamp": (
        ["moment"],
        ["'1970-01-01'", "'1969-12-31 12:00'", "'1971-01-01'", "'-infinity'"],
    ),
}
PATTERNS = ["a%", "%a", "%ab%", "_", "_a", "%\\%", "z\\_z", "%c%4_%", "", "%", "c4%", "%00%f"]


class Generator(random.Random):
    def constant(self, kind):
        literal = "NULL" if self.random() < 0.03 else self.choice(LEAVES[kind][1])
        return f"({literal})" if kind == "integer" and literal != "NULL" else f"({literal})::{kind}"

    def value(self, kind, depth):
        if depth == 0 or self.random() < 0.5:
            return self.choice(LEAVES[kind][0])
        inner = self.value(kind, depth - 1)
        other = self.choice([self.constant(kind), self.value(kind, depth - 1)])
        forms = [
            f"coalesce({inner}, {other})",
            f"CASE WHEN {self.condition(depth - 1)} THEN {inner} ELSE {other} END",
        ]
        unit = self.choice(["year", "quarter", "month", "day", "hour", "minute"])
        integer = self.value("integer", 0)
        forms += {
            "integer": [
                f"({inner} {self.choice('+-*/%')} {other})",
                f"(- {inner})",
                f"{inner}::int2",
            ],
            "numeric": [
                f"({inner} {self.choice('+-*')} {other})",
                f"({inner} * {integer})",
                f"extract({unit} FROM moment)",
            ],
            "float8": [f"({inner} {self.choice('+-')} {other})", "small::float8", "(single * 2)"],
            "text": [],
            "date": ["moment::date"],
            "timestamp": [f"date_trunc('{self.choice([unit, 'week', 'second'])}', {inner})"],
        }[kind]
        return self.choice(forms)

    def condition(self, depth):
        if depth > 0 and self.random() < 0.5:
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            test = self.choice(["TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "UNKNOWN"])
            joined = [f"({left} AND {right})", f"({left} OR {right})"] * 2
            return self.choice([*joined, f"(NOT {left})", f"({left} IS {test})"])
        kind = self.choice(list(LEAVES))
        mixed = {"integer": "numeric", "date": "timestamp", "timestamp": "date"}.get(kind, kind)
        value, negation = self.value(kind, depth), self.choice(["", "NOT"])
        operator = self.choice(["=", "<>", "<", "<=", ">", ">="])
        low, high, third = (self.constant(kind) for _ in range(3))
        forms = [
            f"{value} {operator} {low}",
            f"{self.constant(mixed)} {operator} {value}",
            f"{value} {operator} {self.value(kind, 0)}",
            f"{value} {negation} BETWEEN {low} AND {high}",
            f"{value} {negation} IN ({low}, {high}, {third})",
            f"{value} IS {negation} NULL",
            f"{self.value('text', 0)} {negation} LIKE '{self.choice(PATTERNS)}'",
            f"{negation} flag",
        ]
        return f"({self.choice(forms)})"

    def aggregate(self):
        anything = self.value(self.choice(list(LEAVES)), 1)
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
        keys = [self.value(self.choice(list(LEAVES)), 1) for _ in range(self.randrange(4))]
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
    generator = Generator(layout)
    queries = [generator.query() for _ in range(300)]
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
            # A heap may fail on a row that pruning skips. test_pushdown.py compares errors.
            if failed(expected := run(sql.replace("@", "t_heap"))):
                continue
            got = run(sql.replace("@", "t"))
            same = without_zero_signs(got) == without_zero_signs(expected)
            assert same, f"{sql}\n{str(got)[:300]}\n{str(expected)[:300]}"
            compared += 1
            pushed += is_pushed(db, sql.replace("@", "t"))
    assert compared > 200
    assert pushed > compared / 2


def without_zero_signs(result):
    """Which of 0 and -0 stands for both depends on the order of the rows."""
    return sorted(repr(row).replace("b'-0'", "b'0'") for row in result)
