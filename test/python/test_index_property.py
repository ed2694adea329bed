"""Random predicates give a heap table's answers, whether indexes are used or not."""

import random

import pytest

from twins import answer, create_twins, settings

# Each column's values, from a random r in [0, 1), the row's number i, and constants to look for
# beside those that occur.
COLUMNS = {
    "id": ("(i * 7919 % 20011)::int8", ["-9223372036854775808", "9223372036854775807", "1.5"]),
    "customer": ("(r * 900)::int4", ["3000000000", "-1"]),
    "tiny": ("(r * r * 9)::int2", ["70000", "2.0"]),
    "flag": ("r < 0.97", []),
    "code": ("""md5(i::text) COLLATE "C" """, ["''", "'8'", "'ffff'"]),
    "word": ("""repeat('é', (r * 4)::int) || repeat('z', (i % 3) * 127) COLLATE "C" """, ["'é'"]),
    "padded": ("(r * 30)::int", ["'7  '", "'7'"]),
    "raw": ("substr(int8send(i::int8 * i), 1 + (r * 8)::int)", ["'\\x00'", "'\\x'"]),
    "real": (
        "CASE WHEN r < 0.1 THEN ('{NaN,-0,0,Infinity,-Infinity}'::float8[])[1 + i % 5]"
        " ELSE round(r * 3000) / 4 - 300 END",
        ["'NaN'", "'-0'", "0", "'Infinity'"],
    ),
    "single": ("(round(r * 40) / 10)::float4", ["0.1", "0.1::float4", "'NaN'"]),
    "price": ("r * 50 - 9", ["1.005", "1e30", "'NaN'"]),
    "huge": ("(r * 2000)::int * 1e25 - 1e28", ["0", "1e40"]),
    "day": ("date '1969-06-01' + (r * 400)::int", ["'infinity'", "timestamp '1970-01-01 12:00'"]),
    "moment": ("timestamptz '2024-01-01' + i / 3 * interval '1.5 s'", ["'-infinity'"]),
}
# CASE would lose these types' modifiers.
CASTS = {"padded": "::char(5)", "price": "::numeric(9, 2)", "huge": "::numeric(38, 3)"}
NAMES = ", ".join(COLUMNS)


def rows(first, last):
    values = ", ".join(
        f"(SELECT CASE WHEN abs(hashint4(i * 37 + {n})) % 11 > 0 THEN {formula} END"
        f" FROM (SELECT abs(hashint4(i * 41 + {n})) / 2147483648::float8) drawn (r))"
        f"{CASTS.get(name, '')} AS {name}"
        for n, (name, (formula, _)) in enumerate(COLUMNS.items())
    )
    return f"SELECT i, {values} FROM generate_series({first}, {last}) i"


@pytest.fixture(scope="module")
def lake(module_db):
    """Files with a whole-row group, with two groups and another order, and with no index."""
    db = module_db
    options = f"blocklet_rows = 4200, index_columns = '{NAMES}', column_groups = '*'"
    create_twins(db, "t", rows(0, 8999), options)
    for change, first, last in [
        ("SET (sort_columns = 'tiny, day', column_groups = 'i, code; real, word')", 9000, 13399),
        ("RESET (index_columns, column_groups)", 13400, 13699),
    ]:
        db.execute(f"ALTER TABLE t {change}")
        db.execute(f"INSERT INTO t_heap {rows(first, last)}")
        db.execute(f"INSERT INTO t SELECT * FROM t_heap WHERE i >= {first}")
    for table in ("t", "t_heap"):
        db.execute(f"DELETE FROM {table} WHERE i % 13 = 5 OR i IN (0, 4096, 8399) OR customer = 7")
    return db


class Predicates:
    def __init__(self, db, seed):
        self.random = random.Random(seed)
        # The first file is in the order of i, so these include the ends of its pages and blocklets.
        literals = ", ".join(f"quote_nullable({name})" for name in COLUMNS)
        self.samples = db.rows(f"""SELECT {literals} FROM ({rows(0, 13699)}) every
            WHERE i % 4200 IN (0, 4095, 4096, 4199) OR i % 499 = 5 OR i = 8999""")

    def constant(self, name):
        others = COLUMNS[name][1]
        if others and self.random.random() < 0.2:
            return self.random.choice(others)
        return self.random.choice(self.samples)[list(COLUMNS).index(name)]

    def comparison(self):
        name = self.random.choice(list(COLUMNS))
        a, b, c = (self.constant(name) for _ in range(3))
        order = self.random.choice(["<", "<=", ">", ">=", "<>"])
        return self.random.choice(
            [f"{name} = {a}"] * 3
            + [f"{name} IN ({a}, {b}, {c})", f"{name} NOT IN ({a}, {b})", f"{name} {order} {a}"]
            + [f"{name} BETWEEN {a} AND {b}", f"{name} >= {a} AND {name} <= {a}"]
            + [f"{name} IS NULL", f"{name} IS NOT NULL"]
        )

    def make(self, depth=2):
        shape = self.random.choice(["{} AND {}", "{} AND {}", "{} OR {}", "NOT {}", "", ""])
        if depth == 0 or not shape:
            return f"({self.comparison()})"
        return f"({shape.format(self.make(depth - 1), self.make(depth - 1))})"


def test_random_predicates_answer_as_on_a_heap(lake):
    predicates = Predicates(lake, seed=1)
    num_selective = 0
    for _ in range(200):
        where = predicates.make()
        count = lake.value(f"SELECT count(*) FROM t_heap WHERE {where}")
        num_selective += 0 < count < 300
        for output in ("count(*)", "*" if count < 300 else "sum(i), max(code)"):
            sql = f"SELECT {output} FROM @ WHERE {where}"
            expected = answer(lake, sql.replace("@", "t_heap"))
            for indexes in ("on", "off"):
                with settings(lake, enable_indexes=indexes):
                    got = answer(lake, sql.replace("@", "t"))
                assert got == expected, f"indexes {indexes}: {sql}"
    assert num_selective > 40
    assert not [notice for notice in lake.notices if "index" in notice]


@pytest.mark.parametrize("name", COLUMNS)
def test_each_type_is_found_through_its_index(lake, name):
    value = lake.value(f"""SELECT quote_literal({name}) FROM t_heap
        WHERE i < 4200 AND {name} IS NOT NULL ORDER BY i DESC LIMIT 1""")
    sql = f"SELECT count(*) FROM t WHERE {name} = {value}"
    assert lake.lake_node(sql)["Index Lookups"] > 0
    with settings(lake, enable_indexes="off"):
        assert lake.lake_node(sql)["Index Lookups"] == 0


def test_verify_passes_every_type(lake):
    assert lake.rows("SELECT * FROM carbonlake.verify('t')") == []
    assert lake.value("SELECT sum(num_rows - num_deleted_rows) FROM carbonlake.files('t')") == (
        lake.value("SELECT count(*) FROM t_heap")
    )
