"""Every PostgreSQL type in native tables, and other engines' types in foreign ones."""

import datetime
import json
import random
import uuid
from decimal import Decimal

import deltalake
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.peers import read_delta

DEFINITIONS = """
CREATE TYPE mood AS ENUM ('sad', 'ök', 'a "b", c');
CREATE DOMAIN short_code AS varchar(3) CHECK (VALUE <> '');
CREATE DOMAIN price AS numeric(8, 2);
CREATE DOMAIN numbers AS int[];
CREATE TYPE item AS (id int, tags text[], m mood, cost numeric(30, 3), at timestamptz);
CREATE TYPE parcel AS (label text, content item, extras item[]);
CREATE TYPE twins AS (a date, "A" money, b bytea, r regclass, x text[]);
CREATE TYPE nothing AS ();
CREATE TYPE float_range AS RANGE (subtype = float8);
CREATE TYPE money_range AS RANGE (subtype = money);
CREATE SCHEMA hidden;
CREATE TABLE hidden.target ();
"""
ITEM = '(1,"{a,NULL}",sad,1.500,"2020-01-02 03:04:05+06")'

VALUES = {
    "boolean": ["true", "false"],
    "smallint": ["-32768", "32767"],
    "integer": ["-2147483648", "2147483647"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "real": ["NaN", "-Infinity", "-0", "1e-45", "3.4028235e38", "0.1"],
    "double precision": ["NaN", "Infinity", "-0", "5e-324", "0.30000000000000004"],
    "numeric(38,38)": ["0", "-0." + "9" * 38, "1e-38"],
    "numeric(38,0)": ["9" * 38, "-1e37"],
    "numeric": ["NaN", "Infinity", "-Infinity", "1.500", "1e1000", "-1e-1000", "0.00"],
    "numeric(5,-2)": ["1234500", "NaN"],
    "numeric(2,5)": ["0.00012"],
    "numeric(60,20)": ["1" * 40 + "." + "2" * 20],
    "money": ["-92233720368547758.08", "92233720368547758.07", "0.01"],
    "date": ["4714-11-24 BC", "5874897-12-31", "1970-01-01", "2001-02-03"],
    "timestamp": ["4714-11-24 00:00 BC", "294247-01-10 04:00:54.775807"],
    "timestamptz(3)": ["1969-12-31 23:59:59.999+00"],
    "time": ["24:00", "01:02:03.000004"],
    "timetz": ["01:02:03+15:59:59", "00:00-08"],
    "interval": [
        "0",
        "-1 day +2 hours",
        "-1 year -2 months -3 days -04:05:06.000007",
        "2147483647 months 2147483647 days 9223372036854775807 microseconds",
        "-2147483648 months -2147483648 days -9223372036854775807 microseconds",
        "PT-2562047788H-54.775808S",
    ],
    "interval year": ["3"],
    "interval minute to second(2)": ["1:02.03"],
    "text": ["", " a ", "żółć 🐘"],
    "varchar(3)": ["", "żół", "a  "],
    "char(3)": ["", "ż", "abc"],
    "bpchar": ["a  "],
    '"char"': ["", "a", "\\377"],
    "name": ["n" * 63],
    "bytea": ["", "\\x00ff5c"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1,  "a": 2, "a": 3}', "null", '"\\u0000"'],
    "jsonb": ['{"b": 1.50, "a": ["ż", null]}', "null", '"\\n"'],
    "jsonpath": ["strict $.a[*] ? (@ > 1.0)"],
    "xml": ["a<b/>c", '<?xml version="1.0" encoding="UTF-8"?>\n<a/>', "<!DOCTYPE a><a/>"],
    "bit(3)": ["101"],
    "varbit": ["", "10"],
    "inet": ["::1", "10.0.0.1/8"],
    "cidr": ["10.0.0.0/8"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "point": ["(0.30000000000000004,NaN)"],
    "polygon": ["((0,0),(1e-300,1),(2.0000000000000004,0))"],
    "tsvector": ["a:1A 'b c':2"],
    "tsquery": ["a & !(b | c:*)"],
    "oid": ["4294967295"],
    "tid": ["(1,2)"],
    "xid8": ["18446744073709551615"],
    "pg_lsn": ["16/B374D848"],
    "pg_snapshot": ["10:20:10,14"],
    "int2vector": ["1 2", ""],
    "oidvector": ["1 2"],
    "regclass": ["hidden.target", "-", "123456789"],
    "regproc": ["now", "-"],
    "regoperator": ["+(int,int)", "0"],
    "regtype": ["mood"],
    "regconfig": ["english"],
    "daterange": ["[2001-02-03,infinity]", "empty"],
    "tstzrange": ["[1800-02-03 04:05+00,2020-07-01 00:00+00)"],
    "tstzmultirange": ["{[2001-02-03 04:05+00,)}", "{}"],
    "float_range": ["[0.30000000000000004,1]"],
    "money_range": ["[1.01,1000.02]"],
    "mood": ["ök", 'a "b", c'],
    "short_code": ["abc"],
    "price": ["-1.50"],
    "numbers": ["{1,NULL}"],
    "integer[]": ["{}", "{NULL}", "{1,NULL,3}"],
    "numeric(20,2)[]": ["{1.50,NULL}"],
    "numeric[]": ["{1.50,NaN}"],
    "varchar(2)[]": ['{ab,"",NULL}'],
    "money[]": ["{1.01,NULL}"],
    "interval[]": ['{"-1 day +2 hours"}'],
    "box[]": ["{(1,1),(0,0);(2,2),(0.1,0.1)}"],
    "mood[]": ["{sad,NULL}"],
    "numbers[]": ['{"{1,2}",NULL,"{}"}'],
    "item": [ITEM, "(,,,,)"],
    "item[]": ['{"(1,{},,,)",NULL}', "{}"],
    "parcel": ['(p,"(2,{x},ök,,)","{""(3,,,,)"",NULL}")', "(,,)"],
    "twins": ['(2001-02-03,1.01,"\\\\x00",hidden.target,"{NULL}")'],
    "nothing": ["()"],
}

HOSTILE_WRITER = """
SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kolkata';
SET extra_float_digits = -15; SET bytea_output = escape; SET search_path = hidden;
SET quote_all_identifiers = on; SET xmloption = document; SET array_nulls = off
"""
HOSTILE_READER = """
SET DateStyle = 'German, MDY'; SET IntervalStyle = sql_standard; SET TimeZone = 'America/Adak';
SET search_path = ''; SET xmloption = document; SET array_nulls = off
"""


def column_types(db, table):
    return db.column(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
        [table],
    )


def images(db, table):
    """Each row's text, and whether its bytes are those of the same row of the heap table."""
    return db.rows(
        f"SELECT t.v::text, record_image_eq(ROW(t.v), ROW(h.v))"
        f" FROM {table} t LEFT JOIN heap h USING (n) ORDER BY n"
    )


@pytest.fixture(scope="module")
def typed_db(module_db):
    module_db.execute(DEFINITIONS)
    return module_db


@pytest.mark.parametrize("type_name", VALUES)
def test_value_comes_back_unchanged(typed_db, type_name):
    db = typed_db
    db.execute("RESET ALL; DROP TABLE IF EXISTS heap, lake, pending, committed")
    db.execute("DROP FOREIGN TABLE IF EXISTS attached")
    db.execute(f"CREATE TABLE heap (n serial, v {type_name})")
    for value in [*VALUES[type_name], None]:
        db.execute("INSERT INTO heap (v) VALUES (%s)", [value])

    with db.transaction():
        db.execute(HOSTILE_WRITER)
        db.execute("CREATE TABLE public.lake USING carbonlake AS TABLE public.heap")
        db.execute(HOSTILE_READER)
        db.execute("CREATE TABLE public.pending AS TABLE public.lake")
    db.execute("CREATE TABLE public.committed AS TABLE public.lake")
    db.execute("RESET ALL")
    db.execute("SELECT carbonlake.attach('attached', %s)", [str(db.location("lake"))])

    assert column_types(db, "attached") == column_types(db, "heap")
    for table in ["pending", "committed", "attached"]:
        assert images(db, table) == images(db, "heap"), table


@pytest.mark.parametrize(
    ("type_name", "value", "seen"),
    [
        ("numeric(20,3)", "-1.5", Decimal("-1.500")),
        ("numeric", "1.50", "1.50"),
        ("money", "-1234.5", "-1234.50"),
        ("date", "1969-12-31", datetime.date(1969, 12, 31)),
        ("timestamp", "2001-02-03 04:05:06.7", datetime.datetime(2001, 2, 3, 4, 5, 6, 700000)),
        ("time", "01:02:03.5", "01:02:03.5"),
        ("interval", "-1 day +2 hours", "P-1DT2H"),
        ("char(3)", "a", "a  "),
        ("uuid", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("jsonb", '{"b":1,"a":2}', '{"a": 2, "b": 1}'),
        ("point", "(0.30000000000000004,1)", "(0.30000000000000004,1)"),
        ("regclass", "pg_class", "1259"),
        ("tstzrange", "[2001-02-03 04:05+01,)", '["2001-02-03 03:05:00+00",)'),
        ("mood[]", "{ök,NULL}", ["ök", None]),
        (
            "item[]",
            '{"(1,{a},sad,1.5,)"}',
            [{"id": 1, "tags": ["a"], "m": "sad", "cost": Decimal("1.500"), "at": None}],
        ),
    ],
)
def test_other_engines_see_a_stable_form(typed_db, type_name, value, seen):
    db = typed_db
    db.execute("RESET ALL; DROP TABLE IF EXISTS source, shown")
    db.execute(f"CREATE TABLE source AS SELECT '{value}'::{type_name} AS v")
    db.execute(HOSTILE_WRITER)
    db.execute("CREATE TABLE public.shown USING carbonlake AS TABLE public.source")
    assert db.value("SHOW DateStyle") == "SQL, DMY"
    assert db.value("SELECT date '2001-02-03'::text") == "03/02/2001"
    db.execute("RESET ALL")
    assert read_delta(db.location("shown")).to_pylist() == [{"v": seen}]


def test_decimals_of_every_scale_and_length(db):
    rng = random.Random(1)
    shapes = [(38, scale) for scale in range(39)] + [(18, scale) for scale in range(19)]

    def number(precision, scale):
        length = rng.randint(1, precision)
        digits = "".join(rng.choice(rng.choice(["0", "09", "0123456789"])) for _ in range(length))
        digits = digits[: rng.randint(1, length)].ljust(length, "0")
        return Decimal(f"{rng.choice('+-') if int(digits) else ''}{digits}e-{scale}")

    rows = [(n, *(number(*shape) for shape in shapes)) for n in range(300)]
    columns = ", ".join(f"c{i} numeric{shape}" for i, shape in enumerate(shapes))
    db.execute(f"CREATE TABLE heap (n int, {columns})")
    with db.cursor().copy("COPY heap FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    db.execute("CREATE TABLE lake USING carbonlake AS TABLE heap")

    same = (
        "SELECT count(*) FROM lake l JOIN heap h USING (n) WHERE record_image_eq(l, h::text::lake)"
    )
    assert db.value(same) == len(rows)
    assert sorted(tuple(r.values()) for r in read_delta(db.location("lake")).to_pylist()) == rows


def test_large_and_toasted_values(db):
    db.execute("CREATE TABLE heap (t text, b bytea, j jsonb, a int[])")
    db.execute(
        "INSERT INTO heap SELECT repeat('ż0123456789', 9000000), repeat('x', 3000000)::bytea,"
        " jsonb_agg(i), array_agg(i) FROM generate_series(1, 200000) i"
    )
    db.execute("CREATE TABLE lake USING carbonlake AS TABLE heap")
    digest = "SELECT octet_length(t), md5(t), md5(b), md5(j::text), md5(a::text) FROM "
    assert db.rows(digest + "lake") == db.rows(digest + "heap")


def attach_parquet(db, folder, columns, declared=None):
    path = folder / f"{uuid.uuid4()}.parquet"
    pq.write_table(pa.table(columns), path)
    db.execute("DROP FOREIGN TABLE IF EXISTS f")
    if declared is None:
        db.execute("SELECT carbonlake.attach('f', %s)", [str(path)])
    else:
        db.execute(
            f"CREATE FOREIGN TABLE f ({declared}) SERVER carbonlake OPTIONS (location '{path}')"
        )


def raw_strings(values):
    return pa.array(values, pa.binary()).view(pa.string())


STRUCT = pa.array([{"Skip": [{"x": "y"}], "B": "sad", "a": 1}])


@pytest.mark.parametrize(
    ("data", "declared", "text"),
    [
        (pa.array([-128], pa.int8()), "numeric(5,2)", "-128.00"),
        (pa.array([2**31 - 1], pa.int32()), "double precision", "2147483647"),
        (pa.array([-(2**63)]), "numeric", "-9223372036854775808"),
        (pa.array([2**64 - 1], pa.uint64()), "numeric", "18446744073709551615"),
        (pa.array([Decimal("1.50")]), "numeric", "1.50"),
        (pa.array([Decimal("1.50")]), "numeric(50,4)", "1.5000"),
        (pa.array([datetime.date(2001, 2, 3)]), "timestamp", "2001-02-03 00:00:00"),
        (pa.array(["{" + "A" * 32 + "}"]), "uuid", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        (pa.array(["$1,000.50"]), "money", "$1,000.50"),
        (pa.array(["sad"]), "mood", "sad"),
        (pa.array(["żó"]), "char(3)", "żó "),
        (pa.array(["{1,2}"]), "int[]", "{1,2}"),
        (pa.array([[1, None]], pa.list_(pa.int32())), "bigint[]", "{1,NULL}"),
        (pa.array([[1]], pa.list_(pa.int32())), "float8[]", "{1}"),
        (pa.array([[Decimal("-1.5")]]), "numeric(30,3)[]", "{-1.500}"),
        (pa.array([[datetime.date(2001, 2, 3)]]), "timestamp[]", '{"2001-02-03 00:00:00"}'),
        (pa.array([[[1], None, []]]), "jsonb[]", "{[1],NULL,[]}"),
        (pa.array([[1, None]]), "json", "[1, null]"),
        (STRUCT, "subset", "(1,sad)"),
    ],
)
def test_declared_type_reads_narrower_data(typed_db, module_folder, data, declared, text):
    db = typed_db
    db.execute("RESET ALL; DROP TYPE IF EXISTS subset CASCADE")
    db.execute("CREATE TYPE subset AS (a numeric, b mood)")
    attach_parquet(db, module_folder, {"v": data}, f"v {declared}")
    assert db.value("SELECT format('%s', v) FROM f") == text


@pytest.mark.parametrize(
    ("data", "declared", "stored"),
    [
        (pa.array([1]), "integer", "long"),
        (pa.array([1]), "text", "long"),
        (pa.array([1]), "double precision", "long"),
        (pa.array([1], pa.uint64()), "bigint", "uint64"),
        (pa.array([1.0]), "real", "double"),
        (pa.array([1.0]), "numeric", "double"),
        (pa.array(["1"]), "integer", "string"),
        (pa.array([b"a"]), "text", "binary"),
        (pa.array([Decimal("1.25")]), "numeric(9,1)", "decimal(3,2)"),
        (pa.array([Decimal("1.25")]), "numeric(50,1)", "decimal(3,2)"),
        (pa.array([0], pa.timestamp("us")), "timestamp with time zone", "timestamp_ntz"),
        (pa.array([[1]]), "integer[]", "long"),
        (pa.array([[1]]), "bigint", "array<long>"),
    ],
)
def test_type_that_cannot_hold_the_data(module_db, module_folder, data, declared, stored):
    with pytest.raises(psycopg.errors.DatatypeMismatch) as error:
        attach_parquet(module_db, module_folder, {"amount": data}, f"amount {declared}")
    for part in ["amount", declared.removesuffix("[]"), stored]:
        assert part in error.value.diag.message_primary


@pytest.mark.parametrize(
    ("data", "declared", "sqlstate"),
    [
        (pa.array([0, -(2**31)], pa.date32()), "date", "22008"),
        (pa.array([0, 2**31 - 1], pa.date32()), "date", "22008"),
        (pa.array([0, -(2**63)], pa.timestamp("us")), "timestamp", "22008"),
        (pa.array([0, -(2**60)], pa.timestamp("us", "UTC")), "timestamptz", "22008"),
        (pa.array([1000, 1001], pa.timestamp("us")), "timestamp(3)", "22008"),
        (pa.array([0, -1], pa.time64("us")), "time", "22008"),
        (pa.array([[0], [2**31 - 1]], pa.list_(pa.date32())), "timestamp[]", "22008"),
        (pa.array([[0], [2**31 - 1]], pa.list_(pa.date32())), "jsonb", "22008"),
        (
            pa.array([Decimal(999), Decimal(1000)], pa.decimal128(4)).view(pa.decimal128(3)),
            "numeric(3,0)",
            "22003",
        ),
        (pa.array(["żół", "abcd"]), "varchar(3)", "22001"),
        (pa.array(["żół", "abcd"]), "char(3)", "22001"),
        (pa.array(["a" * 32, "g" * 36]), "uuid", "22P02"),
        (pa.array(["1", "{"]), "jsonb", "22P02"),
        (pa.array(["a", "a\0"]), "text", "22021"),
        (pa.array(["a", "a long string, \0 with a zero"]), "text", "22021"),
        (pa.array([["a"], ["a\0"]]), "jsonb", "22021"),
        (raw_strings([b"a", b"abcdefgh\xff"]), "text", "22021"),
        (raw_strings([b"a", b"\xed\xa0\x80"]), "text", "22021"),
    ],
)
def test_bad_value_fails_only_where_used(module_db, module_folder, data, declared, sqlstate):
    attach_parquet(
        module_db, module_folder, {"n": [1, 2], "odd": data}, f"n bigint, odd {declared}"
    )
    assert len(module_db.rows("SELECT format('%s', odd) FROM f WHERE n = 1")) == 1
    with pytest.raises(psycopg.Error, match='column "odd') as error:
        module_db.rows("SELECT format('%s', odd) FROM f")
    assert error.value.sqlstate == sqlstate


def test_nested_data_as_jsonb_ignores_the_session(db, folder):
    leaves = {
        "f": pa.array([0.1], pa.float32()),
        "d": pa.array([0.30000000000000004]),
        "nan": pa.array([float("nan")]),
        "b": pa.array([b"\0\xff"]),
        "at": pa.array([1], pa.timestamp("us", "UTC")),
        "none": pa.array([None], pa.int32()),
        "names": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "codes": pa.array([[(1, None)]], pa.map_(pa.int8(), pa.string())),
    }
    attach_parquet(db, folder, {"v": pa.StructArray.from_arrays(leaves.values(), list(leaves))})
    db.execute(HOSTILE_WRITER)
    assert db.value("SELECT v FROM public.f") == {
        "f": 0.1,
        "d": 0.30000000000000004,
        "nan": "NaN",
        "b": "\\x00ff",
        "at": "1970-01-01T00:00:00.000001+00:00",
        "none": None,
        "names": {"k": 1},
        "codes": [{"key": 1, "value": None}],
    }


@pytest.mark.parametrize(
    "recorded",
    [
        "no_such_type",
        "int); DROP TABLE keep; --",
        "integer",
        "cstring",
        "setof uuid",
        "a.b.c.d",
        "(",
    ],
)
def test_unusable_recorded_type_is_ignored(db, folder, recorded):
    db.execute("CREATE TABLE keep USING carbonlake AS SELECT 'a'::name AS v")
    field = json.loads(deltalake.DeltaTable(db.location("keep")).schema().to_json())["fields"][0]
    (key,) = [key for key, value in field["metadata"].items() if value == "name"]
    schema = pa.schema([pa.field("v", pa.string(), metadata={key: recorded})])
    deltalake.write_deltalake(folder / "t", pa.table({"v": ["x"]}, schema))

    db.execute("SELECT carbonlake.attach('f', %s)", [str(folder / "t")])
    assert column_types(db, "f") == ["text"]
    assert db.rows("SELECT * FROM f, keep") == [("x", "a")]


def test_latin1_database_converts_both_ways(new_database, folder):
    db = new_database(encoding="LATIN1")
    db.execute("CREATE TYPE é AS ENUM ('ü'); CREATE TYPE pair AS (ñ text)")
    db.execute(
        "CREATE TABLE t USING carbonlake AS SELECT 'café'::varchar(4) AS größe, 'ü'::é AS e,"
        " '\"å\"'::jsonb AS j, ARRAY[ROW('ø')::pair] AS p"
    )
    assert read_delta(db.location("t")).to_pylist() == [
        {"größe": "café", "e": "ü", "j": '"å"', "p": [{"ñ": "ø"}]}
    ]
    db.execute("SELECT carbonlake.attach('a', %s)", [str(db.location("t"))])
    for table in "ta":
        query = f"SELECT octet_length(größe), e, j, (p[1]).ñ FROM {table} WHERE größe = 'café'"
        assert db.rows(query) == [(4, "ü", "å", "ø")]

    attach_parquet(db, folder, {"n": [1, 2], "s": ["é", "ż"], "o": [{"é": "é"}, None]})
    assert db.rows("SELECT s, o FROM f WHERE n = 1") == [("é", {"é": "é"})]
    with pytest.raises(psycopg.errors.UntranslatableCharacter, match='column "s"'):
        db.rows("SELECT s FROM f")


def test_sql_ascii_database_stores_only_utf8(new_database):
    db = new_database(encoding="SQL_ASCII")
    db.execute("CREATE TABLE t (s text) USING carbonlake; INSERT INTO t VALUES ('ż')")
    with pytest.raises(psycopg.errors.CharacterNotInRepertoire, match='column "s"'):
        db.execute(r"INSERT INTO t VALUES (E'\xff')")
    assert db.rows("SELECT s, length(s) FROM t") == [("ż", 2)]
    assert read_delta(db.location("t")).to_pylist() == [{"s": "ż"}]
