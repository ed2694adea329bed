"""What a Delta table's schema and constraints let a foreign table store."""

import itertools
import json

import pytest
from psycopg import errors

from foreign_tables import attach, create
from harness.peers import read_delta
from test_delta_reading import Table, field, mapped

numbers = itertools.count()

COLUMNS = {
    "i": "integer",
    "big": "long",
    "d": "decimal(10,2)",
    "f": "double",
    "r": "float",
    "s": "string",
    "day": "date",
    "ts": "timestamp",
    "Odd Name": "boolean",
}


def make_table(db, folder, *fields, features=(), configuration=None):
    """Attaches a new, empty table as `t`, and returns its folder."""
    path = folder / f"t{next(numbers)}"
    table = Table(path, *fields, configuration=configuration)
    readers = [name for name in features if name in ("columnMapping", "variantType")]
    table.protocol["protocol"].update(readerFeatures=readers, writerFeatures=list(features))
    table.metadata["metaData"]["format"]["options"] = {}
    table.write(f"{0:020}.json", table.protocol, table.metadata)
    db.execute("DROP FOREIGN TABLE IF EXISTS t")
    attach(db, "t", path)
    return path


def constrain(db, folder, expression):
    fields = [field(name, kind) for name, kind in COLUMNS.items()]
    rule = {"delta.constraints.rule": expression}
    make_table(db, folder, *fields, features=["checkConstraints"], configuration=rule)


# An expression, a column, values that pass, and values that do not.
CONSTRAINTS = [
    ("i > 0", "i", ["1"], ["0", "NULL"]),
    ("I IS NULL OR NOT i = 2 AND i >= -1", "i", ["NULL", "-1", "3"], ["2", "-2"]),
    ("i NOT IN (1, 2.0, 3000000000)", "i", ["3"], ["1", "2", "NULL"]),
    ("i IN (1, NULL)", "i", ["1"], ["2"]),
    ("i NOT IN (1, NULL)", "i", [], ["1", "2"]),
    ("1 + i * 2 - 1 BETWEEN 4 AND 6", "i", ["2", "3"], ["1", "4"]),
    ("i % 3 = -1 OR -i == -9", "i", ["-4", "9"], ["2"]),
    ("abs(coalesce(i, 0)) < 2", "i", ["NULL", "-1"], ["-2"]),
    ("i <=> NULL OR i IS NOT DISTINCT FROM 4", "i", ["NULL", "4"], ["5"]),
    ("big != 9007199254740993", "big", ["9007199254740992"], ["9007199254740993"]),
    ("d * 2 + 0.001 > 0.021", "d", ["0.02"], ["0.01"]),
    ("f > 0.1 AND f * 2 <> 1e3", "f", ["'NaN'", "0.11"], ["0.1", "500"]),
    ("r > 0.1 AND r <> 2", "r", ["0.1"], ["2"]),
    ("s < 'a' AND s <> ''", "s", ["'Z'"], ["'b'", "'é'", "''"]),
    ("s LIKE 'a_%' AND length(s) <= 2", "s", ["'aé'"], ["'a'", "'abc'", "'Ab'"]),
    ("day >= '2020-01-01' AND day < DATE '2021-01-01'", "day", ["'2020-01-01'"], ["'2021-01-01'"]),
    ("year(day) = 2020 AND day <> '2020-02-29'::date", "day", ["'2020-03-01'"], ["'2020-02-29'"]),
    (
        "ts > TIMESTAMP '2020-01-01 00:00:00+01:00'",
        "ts",
        ["'2019-12-31 23:30Z'"],
        ["'2019-12-31Z'"],
    ),
    ("`odd name`", '"Odd Name"', ["true"], ["false"]),
]

UNSURE = [
    "i / 2 > 0",
    "s = 1",
    "i = '1'",
    's = "a"',
    r"s = 'a\n'",
    "s = 'it''s'",
    "upper(s) = s",
    "ts > '2020-01-01'",
    "CAST(ts AS DATE) = day",
    "day < current_date",
    "r > 16777217",
    "i > 1L",
    "i",
    "absent > 0",
    "i > 0 -- note",
    "i > (SELECT 1)",
    "i > 0); SELECT pg_sleep(1",
    "",
    "(" * 5000 + "true" + ")" * 5000,
    "NOT " * 5000 + "true",
    "i" + " + 1" * 5000 + " > 0",
    "(" * 40 + "true" + " IN (true, false))" * 40,
]


def test_check_constraints(db, folder):
    for expression, column, good, bad in CONSTRAINTS:
        constrain(db, folder, expression)
        for value in good:
            db.execute(f"INSERT INTO t ({column}) VALUES ({value})")
        for value in bad:
            with pytest.raises(errors.CheckViolation, match='"rule"'):
                db.execute(f"INSERT INTO t ({column}) VALUES ({value})")
        assert db.value("SELECT count(*) FROM t") == len(good), expression

    constrain(db, folder, "i + 1 <> 0")
    db.execute("INSERT INTO t (i) VALUES (1)")
    with pytest.raises(errors.CheckViolation):
        db.execute("UPDATE t SET i = -1")
    with pytest.raises(errors.NumericValueOutOfRange):
        db.execute("UPDATE t SET i = 2147483647")


def test_constraints_of_unsure_meaning_are_refused(db, folder):
    for expression in UNSURE:
        constrain(db, folder, expression)
        with pytest.raises(errors.FeatureNotSupported, match='"checkConstraints".*"rule"'):
            db.execute("INSERT INTO t (i) VALUES (1)")
        db.execute("DELETE FROM t")


def test_invariants_and_generated_columns(db, folder):
    invariant = {"delta.invariants": json.dumps({"expression": {"expression": "a < 10"}})}
    fields = (
        field("a", "long", **invariant),
        field("b", "long", **{"delta.generationExpression": "a * 2"}),
    )
    make_table(db, folder, *fields, features=["invariants", "generatedColumns"])
    with pytest.raises(errors.CheckViolation, match='invariant of column "a"'):
        db.execute("INSERT INTO t VALUES (10, 20)")
    with pytest.raises(errors.CheckViolation, match='generated column "b"'):
        db.execute("INSERT INTO t VALUES (1, 3)")
    assert db.execute("INSERT INTO t VALUES (1, 2)").rowcount == 1


def struct(*fields):
    return {"type": "struct", "fields": fields}


def array(element, nulls=True):
    return {"type": "array", "elementType": element, "containsNull": nulls}


def mapping(key, value):
    return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}


LEAVES = ["boolean", "byte", "float", "double", "decimal(30,2)", "binary", "date", "timestamp"]
ALL_LEAVES = struct(*(field(f"f{i}", kind) for i, kind in enumerate(LEAVES)))
LEAF_VALUES = [True, -128, 0.1, "NaN", 1.25, "\\x00ff", "2020-02-29", "2020-01-01T00:00:00.5+00:00"]

# A stored type, a declared one, values that it holds, and values that it does not.
TYPES = [
    ("byte", "smallint", ["-128", "127"], ["128", "-129"]),
    ("short", "real", ["-32768"], ["0.5", "32768", "NaN"]),
    ("integer", "bigint", ["2147483647"], ["2147483648"]),
    ("integer", "float8", ["7"], ["1e300", "Infinity"]),
    ("long", "numeric", ["-9223372036854775808"], ["9223372036854775808", "1.5", "NaN"]),
    ("integer", "numeric(20,2)", ["3"], ["3.01"]),
    ("decimal(5,2)", "numeric(30,4)", ["999.99"], ["1000", "0.001"]),
    ("decimal(30,2)", "numeric", ["1e27"], ["1e28", "0.001"]),
    ("float", "float8", ["0.5", "NaN", "-Infinity"], ["0.1", "1e300"]),
    ("date", "timestamp", ["1969-12-31"], ["2020-01-01 00:00:01", "infinity"]),
    ("string", "bytea", ["\\x6100c3a9"], ["\\xff", "\\x00c3"]),
    ("string", "interval", ["1 day"], []),
    (array("byte", nulls=False), "int[]", ["{1,2}", "{}"], ["{300}", "{NULL}"]),
    (
        array(array("long")),
        "jsonb",
        ["[[1, null], null, []]"],
        ["[1]", "{}", "1", "null", '[["1"]]'],
    ),
    (mapping("string", "long"), "jsonb", ['{"a": 1, "": null}'], ["[]", '{"a": 1.5}']),
    (
        mapping("integer", "string"),
        "jsonb",
        ['[{"key": 1, "value": "a"}, {"key": 2, "value": null}]'],
        ['[{"value": "a"}]', '[{"key": 1}, {"key": 1}]', '[{"key": 1, "other": 2}]'],
    ),
    (
        ALL_LEAVES,
        "jsonb",
        [json.dumps({f"f{i}": value for i, value in enumerate(LEAF_VALUES)})],
        ['{"f0": 1}', '{"f1": 128}', '{"f4": 0.001}', '{"f6": "x"}', '{"absent": 1}'],
    ),
    (array(struct(field("a", "long"))), "json", ['[{"a": 1}]'], ['[{"a": true}]']),
]


def test_types_are_written_exactly_or_not_at_all(db, folder):
    for stored, declared, good, bad in TYPES:
        path = make_table(db, folder, field("v", stored))
        db.execute(f"ALTER FOREIGN TABLE t ALTER v TYPE {declared}")
        for value in good:
            db.execute(f"INSERT INTO t VALUES ('{value}')")
            same = "v::text = '{}'::json::text" if declared == "json" else "v = '{}'"
            assert db.value(f"SELECT count(*) FROM t WHERE {same.format(value)}") == 1, value
        for value in bad:
            kinds = errors.DataError, errors.DatatypeMismatch, errors.NotNullViolation
            with pytest.raises(kinds, match='column "v'):
                db.execute(f"INSERT INTO t VALUES ('{value}')")
        assert read_delta(path).num_rows == len(good)

    make_table(db, folder, field("v", "variant"), features=["variantType"])
    with pytest.raises(errors.FeatureNotSupported, match="variant"):
        db.execute("INSERT INTO t VALUES ('1')")


def test_an_update_keeps_what_the_table_does_not_show(db, folder):
    point = struct(mapped("x", "long", "col-x", 4), mapped("y", "long", "col-y", 5))
    kinds = {"id": "long", "hidden": "string", "point": point, "doc": "string"}
    fields = [
        mapped(name, kind, f"col-{name}", 10 + i) for i, (name, kind) in enumerate(kinds.items())
    ]
    mode = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "20"}
    path = make_table(db, folder, *fields, features=["columnMapping"], configuration=mode)
    db.execute("""INSERT INTO t VALUES (1, 'kept', '{"x": 1, "y": 2}', '{"b":1,  "a":2}')""")
    db.execute("CREATE TYPE only_x AS (x bigint)")
    create(db, "part", "doc jsonb, point only_x, id bigint", path)

    db.execute("UPDATE part SET id = 2; UPDATE part SET id = 3")
    db.execute("INSERT INTO part VALUES ('[ ]', ROW(7), 4)")
    with pytest.raises(errors.FeatureNotSupported, match="lacks some fields"):
        db.execute("UPDATE part SET point.x = 5")
    assert read_delta(path).sort_by("id").to_pylist() == [
        {"id": 3, "hidden": "kept", "point": {"x": 1, "y": 2}, "doc": '{"b":1,  "a":2}'},
        {"id": 4, "hidden": None, "point": {"x": 7, "y": None}, "doc": "[]"},
    ]
    create(db, "twice", "id bigint, copy bigint OPTIONS (column_name 'id')", path)
    with pytest.raises(errors.DuplicateColumn):
        db.execute("INSERT INTO twice VALUES (1, 2)")
