"""Value indexes and column groups as stored: their bytes, damage to them, and their options."""

import contextlib
import json
import os
from pathlib import Path

import deltalake
import duckdb
import psycopg
import pyarrow
import pyarrow.parquet
import pytest

from harness import carbon_index as ci
from harness import carbon_lookup
from harness.peers import read_delta
from twins import answer, create_twins

ROWS = """
    SELECT i * 7919 % 12007 - 99 AS id, md5(i::text) AS code, i / 1000 AS batch,
           CASE WHEN i % 3 > 0 THEN 'colour ' || i % 5 END AS colour, (i % 60)::int2 AS shop,
           (i % 700 - 5) / 8::float8 AS weight, (i - 50)::numeric(30, 0) AS big,
           repeat('x', 250 + i % 10) AS long
    FROM generate_series(1, 12000) i"""
OPTIONS = """blocklet_rows = 5000, sort_columns = 'batch', column_groups = '*',
             index_columns = 'id, code, batch, colour, shop, weight, big, long'"""
LOOKUPS = [
    "SELECT * FROM @ WHERE id = 4000",
    "SELECT * FROM @ WHERE batch = 3 AND id < -80",
    "SELECT count(*), sum(id) FROM @ WHERE shop = 7 AND colour = 'colour 2'",
]


@pytest.fixture(scope="module")
def lake(module_db):
    create_twins(module_db, "t", ROWS, OPTIONS)
    return module_db


def only_file(db, table="t"):
    return Path(db.value("SELECT path FROM carbonlake.files(%s)", [table]))


def faults(db, table="t"):
    return db.column("SELECT fault FROM carbonlake.verify(%s)", [table])


def stored_columns(path):
    """By physical name, in the forms that the second reader gives."""

    def plain(value):
        if isinstance(value, str):
            return value.encode()
        return value if value is None or isinstance(value, float) else int(value)

    columns = pyarrow.parquet.read_table(path).to_pydict()
    return {name: [plain(value) for value in values] for name, values in columns.items()}


@contextlib.contextmanager
def replaced(path, offset, new):
    """Overwrites bytes in place, and keeps the file's time, as a failing disk would."""
    before, status = path.read_bytes(), path.stat()

    def write(contents):
        path.write_bytes(contents)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    write(before[:offset] + new + before[offset + len(new) :])
    try:
        yield
    finally:
        write(before)


def flipped(path, extent):
    """Damages every frame of a section."""
    stored = bytearray(path.read_bytes()[extent.start : extent.stop])
    for at in range(0, len(stored), 1000):
        stored[at] ^= 4
    return replaced(path, extent.start, bytes(stored))


def check_lookups(db):
    """Runs them in a backend that has nothing cached, and returns its warnings."""
    with contextlib.closing(db.another()) as fresh:
        for sql in LOOKUPS:
            assert answer(fresh, sql.replace("@", "t")) == answer(db, sql.replace("@", "t_heap"))
        return fresh.notices


def test_a_second_reader_finds_each_row_under_its_value(lake):
    path = only_file(lake)
    columns = stored_columns(path)
    indexes = {index.name: index for index in carbon_lookup.value_indexes(ci.CarbonIndex(path))}
    assert indexes.keys() == columns.keys()
    for name, index in indexes.items():
        keys = [entry.key for entry in index.entries]
        assert keys == sorted(set(keys))
        assert sorted(row for e in index.entries for row in e.positions) == list(range(12000))
        for entry in index.entries:
            value = index.value(entry)
            found = {columns[name][row] for row in entry.positions}
            assert {v[: len(value)] if entry.cut else v for v in found} == {value}, name
    inverted = {name for name, index in indexes.items() if index.kind == carbon_lookup.INVERTED}
    assert inverted == {"batch", "colour", "shop", "long"}
    assert {name for name, index in indexes.items() if any(e.cut for e in index.entries)} == {
        "code",
        "long",
    }
    assert indexes["code"].levels == 2
    assert set.union(*(index.posting_codes for index in indexes.values())) == {0, 1, 2}


@pytest.mark.parametrize("compression", ["zstd", "snappy", "none"])
def test_a_second_reader_rebuilds_rows_from_column_groups(lake, compression):
    lake.execute(f"""CREATE TABLE g_{compression} USING carbonlake WITH (blocklet_rows = 4500,
        compression = {compression}, column_groups = 'code, id, big, long; weight, colour')
        AS SELECT * FROM t_heap LIMIT 5000""")
    path = only_file(lake, f"g_{compression}")
    columns, index = stored_columns(path), ci.CarbonIndex(path)
    assert carbon_lookup.column_groups(index) == [
        {name: columns[name] for name in names}
        for names in (["code", "id", "big", "long"], ["weight", "colour"])
    ]
    assert ((ci.GROUP_DICTIONARY, 0) in index.sections) == (compression == "zstd")


def test_other_engines_pass_over_indexes_and_groups(lake):
    expected = lake.rows("SELECT id, code FROM t_heap ORDER BY id")
    table = read_delta(lake.location("t")).sort_by("id")
    assert list(zip(table["id"].to_pylist(), table["code"].to_pylist(), strict=True)) == expected
    assert (
        duckdb.sql(f"SELECT id, code FROM '{only_file(lake)}' ORDER BY id").fetchall() == expected
    )


def test_files_lists_what_a_file_holds(lake):
    ((path, size, *counts, index_bytes, group_bytes),) = lake.rows(
        "SELECT * FROM carbonlake.files('t')"
    )
    assert counts == [
        12000,
        0,
        3,
        "batch",
        "batch, colour, shop, long",
        "id, code, weight, big",
        "id, code, batch, colour, shop, weight, big, long",
    ]
    extents = ci.CarbonIndex(Path(path)).extents

    def total(*kinds):
        return sum(len(extent) for (kind, _), extent in extents.items() if kind in kinds)

    assert size == Path(path).stat().st_size
    assert index_bytes == total(ci.VALUE_TREE)
    assert group_bytes == total(ci.GROUP_DICTIONARY, ci.GROUP_ROWS)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (ci.SORT_COLUMNS, "ignoring the damaged index"),
        (ci.BLOCKLET_KEYS, "the sort key is damaged"),
        (ci.PAGE_KEYS, "the sort key is damaged"),
        (ci.CHECKSUMS, "ignoring the damaged index"),
        (ci.VALUE_INDEXES, "ignoring the damaged index"),
        (ci.VALUE_TREE, 'the index on column "id" is damaged'),
        (ci.COLUMN_GROUPS, "ignoring the damaged index"),
        (ci.GROUP_DICTIONARY, "column group 1 is damaged"),
        (ci.GROUP_ROWS, "column group 1 is damaged"),
    ],
)
def test_a_damaged_section_changes_no_answer_and_is_found(lake, kind, fault):
    path = only_file(lake)
    with flipped(path, ci.CarbonIndex(path).extents[kind, 0]):
        warnings = check_lookups(lake)
        (found,) = faults(lake)
    assert found.startswith(fault)
    # These lookups have no use for sort keys.
    if kind not in (ci.BLOCKLET_KEYS, ci.PAGE_KEYS):
        assert set(warnings) == {f'ignoring the damaged index of file "{path}"'}


def test_damaged_postings_are_met_only_after_the_search(lake):
    path = only_file(lake)
    shop_index = ci.CarbonIndex(path).extents[ci.VALUE_TREE, 4]
    with flipped(path, shop_index[:4000]):
        assert "ignoring the damaged index" in check_lookups(lake)[0]
        assert faults(lake) == ['the index on column "shop" is damaged']


def test_a_newer_index_is_passed_over(lake):
    path = only_file(lake)
    with replaced(path, ci.CarbonIndex(path).offset + 8, b"\x09"):
        assert "unsupported version 9" in check_lookups(lake)[0]
        assert "unsupported version 9" in faults(lake)[0]
    assert faults(lake) == []


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(ci.VALUE_TREE, 'the index on column "s"'), (ci.GROUP_ROWS, "column group 1")],
)
def test_verify_finds_a_lie_under_good_checksums(db, kind, fault):
    db.execute("""CREATE TABLE t USING carbonlake
        WITH (index_columns = s, column_groups = '*', compression = none)
        AS SELECT unnest('{apple,mango,pear}'::text[]) AS s""")
    path = only_file(db)
    index = ci.CarbonIndex(path)
    lie = ci.frame(index.sections[kind, 0].replace(b"mango", b"melon"))
    with replaced(path, index.extents[kind, 0].start, lie):
        assert faults(db) == [f"{fault} disagrees with the data"]


@pytest.mark.parametrize("kind", [ci.VALUE_TREE, ci.GROUP_ROWS])
def test_any_wrong_byte_under_good_checksums_is_found_or_harmless(db, kind):
    """The tree has lone rows, short lists and each kind of posting."""
    rows = """SELECT CASE WHEN i < 3 THEN i WHEN i < 9 THEN 3 WHEN i < 200 THEN 4 + i % 2
                     WHEN i < 400 THEN 6 WHEN i < 600 THEN 4 + i % 2 END AS a
              FROM generate_series(0, 609) i"""
    if kind == ci.GROUP_ROWS:
        rows = "SELECT i AS a, repeat('x', i), nullif(i, 2)::float8 FROM generate_series(0, 4) i"
    options = "index_columns = a, column_groups = '*', compression = none, blocklet_rows = 450"
    create_twins(db, "t", rows, options)
    sql = "SELECT * FROM @ WHERE a IN (1, 3, 4, 6)"
    expected = answer(db, sql.replace("@", "t_heap"))
    path = only_file(db)
    index = ci.CarbonIndex(path)
    contents = index.sections[kind, 0]
    num_found = 0
    for at, byte in enumerate(contents):
        wrong = contents[:at] + bytes([byte ^ 1 << at % 8]) + contents[at + 1 :]
        with replaced(path, index.extents[kind, 0].start, ci.frame(wrong)):
            found = faults(db)
            got = answer(db, sql.replace("@", "t"))
        assert found or got == expected, at
        num_found += bool(found)
    assert num_found > 0.8 * len(contents)


def test_verify_gives_a_row_for_each_fault_of_either_kind_of_table(db, folder):
    db.execute(f"CREATE TABLE t (a int, b text) USING carbonlake WITH (location = '{folder}/t')")
    for _ in range(5):
        db.execute("INSERT INTO t SELECT i, 'b' || i FROM generate_series(1, 100) i")
    db.execute(f"SELECT carbonlake.attach('f', '{folder}/t')")
    assert db.value("SELECT count(*) FROM (TABLE t UNION ALL TABLE f) both_cached") == 1000
    assert faults(db) == faults(db, "f") == []

    missing, longer, rotten, _, _ = map(Path, db.column("SELECT path FROM carbonlake.files('t')"))
    missing.unlink()
    longer.write_bytes(longer.read_bytes() + b"PAR1")
    page = pyarrow.parquet.read_metadata(rotten).row_group(0).column(1)
    with replaced(rotten, page.data_page_offset + page.total_compressed_size - 2, b"??"):
        for table in ("t", "f"):
            found = db.rows("SELECT * FROM carbonlake.verify(%s)", [table])
            assert sorted(path for path, _ in found) == sorted(map(str, (missing, longer, rotten)))
            assert "checksum" in dict(found)[str(rotten)]


def test_verify_compares_another_writers_file_with_its_log(db, folder):
    deltalake.write_deltalake(folder, pyarrow.table({"a": [1, 5], "l": [[1], None]}))
    commit = folder / "_delta_log" / f"{0:020}.json"
    db.execute(f"SELECT carbonlake.attach('f', '{folder}')")
    assert faults(db, "f") == []
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    (add,) = (action["add"] for action in actions if "add" in action)
    add["stats"] = json.dumps({"numRecords": 3, "minValues": {"a": 1}, "maxValues": {"a": 4}})
    commit.write_text("\n".join(map(json.dumps, actions)))
    assert faults(db.another(), "f") == [
        "the file has 2 rows, but the log says 3",
        'column "a" disagrees with its statistics in the log',
    ]


def test_inspecting_needs_the_right_to_read_every_row(db):
    db.execute("""CREATE TABLE t USING carbonlake AS SELECT 1 AS a, 2 AS b; CREATE TABLE h ();
        CREATE ROLE inspector; GRANT SELECT (a) ON t TO inspector""")

    def check(error, table="t"):
        for function in ("files", "verify"):
            with pytest.raises(error):
                db.execute(f"SET ROLE inspector; SELECT * FROM carbonlake.{function}('{table}')")

    check(psycopg.errors.InsufficientPrivilege)
    db.execute("GRANT SELECT ON t, h TO inspector; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    check(psycopg.errors.InsufficientPrivilege)
    check(psycopg.errors.WrongObjectType, "h")
    db.execute("ALTER TABLE t DISABLE ROW LEVEL SECURITY; SET ROLE inspector")
    assert only_file(db).exists() and faults(db) == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("ALTER TABLE t SET (index_columns = a)")
    db.execute("RESET ROLE; DROP OWNED BY inspector; DROP ROLE inspector")


def test_changed_options_shape_new_files_only(db):
    db.execute(
        'CREATE TABLE t (a int, "B;c" text, l int[]) USING carbonlake WITH (sort_columns = a)'
    )
    insert = "INSERT INTO t SELECT i, i % 2, ARRAY[i] FROM generate_series(1, 900) i"
    db.execute(insert)
    # As a session's first statement, beside PostgreSQL's own options and subcommands.
    db.another().execute("""ALTER TABLE t SET (index_columns = 'a, "B;c"', fillfactor = 50),
        ALTER a SET STATISTICS 9, SET (column_groups = '"B;c"; a'), RESET (sort_columns)""")
    db.execute(insert)
    # From a cached statement, which must stay as it was.
    db.execute("""DO $$ BEGIN FOR i IN 1..2 LOOP
        ALTER TABLE t SET (index_columns = '', sort_columns = '', column_groups = ' * ');
        IF i = 1 THEN ALTER TABLE t SET (index_columns = a); END IF; END LOOP; END $$""")
    db.execute("ALTER TABLE t RESET (fillfactor, sort_columns)")
    db.execute(insert)

    listed = "SELECT sort_columns, inverted_indexes, key_indexes, column_groups FROM carbonlake.files('t')"
    assert sorted(db.rows(listed)) == [
        ("", "", "", 'a, "B;c"'),
        ("", '"B;c"', "a", '"B;c"; a'),
        ("a", "", "", ""),
    ]
    assert db.value("SELECT reloptions FROM pg_class WHERE relname = 't'") == [
        "index_columns=",
        "column_groups= * ",
    ]
    assert db.rows("SELECT * FROM t WHERE a = 7") == [(7, "1", [7])] * 3
    assert faults(db) == []


def test_a_foreign_table_writes_indexes_and_groups(db, folder):
    deltalake.write_deltalake(
        folder, pyarrow.table({"day": [0], "a": [0], "b": ["old"]}), partition_by=["day"]
    )
    db.execute(f"""SELECT carbonlake.attach('f', '{folder}');
        ALTER FOREIGN TABLE f OPTIONS (ADD index_columns 'a', ADD column_groups '*');
        INSERT INTO f (day, a, b) SELECT 1, i, 'new' FROM generate_series(1, 900) i""")
    listed = "SELECT num_rows, key_indexes, column_groups FROM carbonlake.files('f') ORDER BY 1"
    assert db.rows(listed) == [(1, "", ""), (900, "a", "a, b")]
    assert db.rows("SELECT day, a, b FROM f WHERE a IN (0, 7) ORDER BY a") == [
        (0, 0, "old"),
        (1, 7, "new"),
    ]
    assert faults(db, "f") == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("SET (location = '/elsewhere')", 'cannot change option "location"'),
        ("SET (partition_by = shop)", 'cannot change option "partition_by"'),
        ("SET (index_columns = 'id, nope')", 'column "nope" named in option "index_columns"'),
        ("SET (index_columns = 'id, id')", "named twice"),
        ("SET (column_groups = 'id, code; id')", "named twice"),
        ("SET (column_groups = '*; id')", 'invalid value for option "column_groups"'),
        ("SET (deletion_vectors = maybe)", 'invalid value for option "deletion_vectors"'),
        ("SET (index_columns)", "needs a value"),
        ("SET (fillfactor = 1)", "out of bounds"),
        ("SET (nonsense = 1)", 'unrecognized parameter "nonsense"'),
    ],
)
def test_a_bad_change_of_options_changes_nothing(lake, change, message):
    stored = "SELECT reloptions FROM pg_class WHERE relname = 't'"
    before = lake.value(stored)
    with pytest.raises(psycopg.Error, match=message):
        lake.execute(f"ALTER TABLE t SET (compression = none), {change}")
    assert lake.value(stored) == before
