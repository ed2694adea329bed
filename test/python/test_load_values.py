"""A load reads each spelling of a value as the type's input function does, or refuses it too."""

import csv
import io
import random

import pytest

from loading import load, save

words = str.split

EDGES = [0, 7, 2**15, 2**31, 2**63, 10**8, 10**16, 10**18, 10**19, 2**64, 10**38]
NUMBERS = [
    *(f"{sign}{edge + step}" for edge in EDGES for step in (-1, 0, 1) for sign in ("", "-")),
    *words(
        ". - -. .5 5. -.5 -0 -0.0 +1 --1 1- 1.2.3 1..2 1/2 1:2 00012 0.000 1e3 1E-3 1e 0x1F 1_0"
    ),
    *words("0.005 0.004999 -0.005 999.994 999.995 0.99995 1e400 1e-400 1e-310 1e39 1e-46 1e-40"),
    *words("inf -Infinity １ 0.1 16777217 1.00000005960464477539062500001 9007199254740993"),
    " 12 ",
    "1 2",
]
DAYS = [
    *words("2024-02-29 2023-02-29 1900-02-29 2000-02-29 2024-04-31 2024-13-01 2024-00-10"),
    *words("0001-01-01 0000-01-01 9999-12-31 10000-01-01 1969-12-31 2024-1-2 20240102 epoch"),
    *["2024/01/02", "2024-01-0x", "Jan 2, 2024", "0044-03-15 BC", "2024-03-10", "2024-11-03"],
]
TIMES = [
    *["", " 02:30", "T01:30:00", " 23:59:59.999999", " 23:59:60", " 24:00:00", " 24:00:01"],
    *[" 12:60", " 12:00:00.", " 12:00:00.5", " 12:00:00.1234565", " 1:2:3", " 12:30.5", " 12"],
    *[f" 12:00:00{zone}" for zone in words("Z +02 -0330 +05:45 +15:59 +16 +2 -03: +01:02:03")],
    *[" 12:00:00 Europe/Oslo", " 3:04 PM", " 12:00Z"],
]
STAMPS = [day + time for day in DAYS for time in TIMES]
WORDS = words("t T true TRUE tRuE f False 0 1 2 yes no on off tr truee 4 \x11 ab abc abcd äöü äöüß")
WORDS += ["abc  ", " t", r"\x00ff", "{1,2}", '{"a": 1}', "a0eebc999c0b4ef8bb6d6bb9bd380a11"]


def random_numbers():
    generator = random.Random(1)

    def digits():
        return "".join(generator.choices("0123456789", k=generator.choice([0, 1, 2, 3, 4, 7, 17])))

    return [f"{generator.choice(['', '-'])}{digits()}.{digits()}" for _ in range(400)]


TYPES = {
    **dict.fromkeys(["int2", "int4", "int8", "numeric"], NUMBERS),
    **dict.fromkeys(
        ["float4", "float8", "numeric(5,2)", "numeric(4,4)", "numeric(18,0)", "numeric(18,17)"]
        + ["numeric(38,0)", "numeric(38,20)"],
        NUMBERS + random_numbers(),
    ),
    **dict.fromkeys(["date", "timestamp", "timestamp(0)", "timestamptz", "timestamptz(3)"], STAMPS),
    **dict.fromkeys(["bool", "varchar(3)", "char(3)", "bytea", "int[]", "jsonb", "uuid"], WORDS),
}

# Assigning text to a variable of a table's row type would cast, so this calls the input function.
EXPECTED = """
CREATE FUNCTION parsed(spelling text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN (ROW(0, spelling)::text::t).v::text;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $$
"""


@pytest.mark.parametrize("type_name", TYPES)
def test_values_parse_as_in_postgresql(module_db, module_folder, type_name):
    db, spellings = module_db, TYPES[type_name]
    out = io.StringIO()
    csv.writer(out).writerows(enumerate(spellings))
    path = save(module_folder, out.getvalue())
    for zone in ["UTC", "-03:30", "America/New_York"] if "tz" in type_name else ["UTC"]:
        with db.transaction(force_rollback=True):
            db.execute(f"SET LOCAL TimeZone = '{zone}'")
            db.execute(f"CREATE TABLE t (id int, v {type_name}) USING carbonlake; {EXPECTED}")
            expected = db.rows("SELECT s, parsed(s) FROM unnest(%s::text[]) s", [spellings])
            load(db, "t", path, max_errors=len(spellings), header=False, delimiter=",")
            found = dict(db.rows("SELECT id, v::text FROM t"))
            assert found
            assert [(s, found.get(i)) for i, s in enumerate(spellings)] == expected
