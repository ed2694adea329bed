"""What is past a limit is refused in little memory, and what is just inside it is read."""

import contextlib
import gzip
import json
import os
import re
import struct
import zlib
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crafted_parquet as craft
from crafted_parquet import BYTE_ARRAY, CODES, INT64, data_page, deltas, leaf, run, sized
from foreign_tables import attach
from harness.carbon_index import GROUP_ROWS, CarbonIndex, frame
from harness.thrift import BINARY, STRUCT
from loading import load, save

MB = 1 << 20
LIMIT, CORRUPT = "54000", "XX001"
EXPANDS = (LIMIT, "expands to more than")
PAGE_VALUES = 1 << 27

# Any file may take 64 MB beyond memory_limit.
CAP_MB = 110


@pytest.fixture
def db(module_db):
    """A new backend with the least memory, whose work is rolled back."""
    with module_db.another() as session, session.transaction(force_rollback=True):
        session.execute("LOAD 'carbonlake'; SET carbonlake.memory_limit = '4MB'")
        yield session


def peak_mb(db):
    status = Path(f"/proc/{db.info.backend_pid}/status").read_text()
    return int(re.search(r"^VmHWM:\s+(\d+)", status, re.MULTILINE)[1]) // 1024


@contextlib.contextmanager
def capped(db, cap_mb=CAP_MB):
    before = peak_mb(db)
    yield
    assert peak_mb(db) - before < cap_mb


@contextlib.contextmanager
def refused(db, sqlstate, *texts, cap_mb=CAP_MB):
    with capped(db, cap_mb), pytest.raises(psycopg.Error) as error, db.transaction():
        yield
    message = str(error.value)
    assert error.value.sqlstate == sqlstate, message
    assert [text for text in texts if text not in message] == [], message
    assert db.value("SELECT 1") == 1


def first_row(db, path):
    attach(db, "t", path)
    return db.rows("TABLE t LIMIT 1")[0]


def save_sparse(path, start, size, end=b""):
    """The middle takes no disk space."""
    path.write_bytes(start)
    os.truncate(path, size - len(end))
    with path.open("ab") as file:
        file.write(end)
    return path


# Parquet


def compress(codec, data):
    level = None if codec == "snappy" else 1
    return pa.Codec(codec, level).compress(data, asbytes=True)


def column(kind, num_rows, pages, repetition=craft.REQUIRED, **options):
    return craft.columns_file([leaf(kind, repetition)], num_rows, pages, **options)


def zeros(codec, size, claimed=None):
    claimed = claimed or size
    page = data_page(claimed // 8, compress(codec, bytes(size)), size=claimed)
    return column(INT64, claimed // 8, page, codec=codec)


def long_strings(num_rows, size, codec="zstd"):
    """A page that has this many bytes in its last row."""
    body = sized(b"x") * (num_rows - 1) + sized(bytes(size))
    return data_page(num_rows, compress(codec, body) if codec else body, size=len(body))


def columns(count, size, codec=None):
    leaves = [leaf(BYTE_ARRAY, name=f"c{i}") for i in range(count)]
    return craft.columns_file(leaves, 2, long_strings(2, size, codec), codec)


def one_list(kind, count, entry):
    levels = sized(run(1, 0) + run(count - 1, 1)) + sized(run(count, 1))
    pages = craft.dictionary_page(1, entry) + data_page(count, levels + b"\0", CODES)
    return column(kind, 1, pages, craft.REPEATED, num_values=count)


def variant(value, key=b""):
    metadata = b"\xc1" + struct.pack("<3I", 1, 0, len(key)) + key
    first, second = data_page(1, sized(metadata)), data_page(1, sized(value))
    chunks = [
        craft.chunk(BYTE_ARRAY, first, 1),
        craft.chunk(BYTE_ARRAY, second, 1, offset=4 + len(first)),
    ]
    parts = [leaf(BYTE_ARRAY, name="metadata"), leaf(BYTE_ARRAY, name="value")]
    schema = [craft.group("root", 1), craft.group("a", 2) | {10: {16: {}}}, *parts]
    return craft.file(first + second, craft.footer(schema, [craft.row_group(chunks, 1)]))


def variant_arrays(depth, width):
    """The elements of each array share their bytes."""
    value = b"\0"
    for _ in range(depth):
        value = bytes([7, width]) + struct.pack(f"<{width + 1}H", *[0] * width, len(value)) + value
    return variant(value)


def variant_keys(count, key):
    offsets = bytes(range(count + 1))
    return variant(bytes([2, count]) + bytes(count) + offsets + bytes(count), key)


SEVEN = data_page(1, struct.pack("<q", 7))


def seven(depth=0, fields=None, chunk=None, extra=b""):
    """A value within `depth` structs, with changes to the footer and bytes after its page."""
    schema = [*[craft.group("a", 1)] * (depth + 1), leaf(INT64)]
    row_groups = [craft.row_group([chunk or craft.chunk(INT64, SEVEN, 1)], 1)]
    return craft.file(SEVEN + extra, craft.footer(schema, row_groups) | (fields or {}))


def unknown_field(depth):
    return seven(fields={99: craft.Encoded(STRUCT, b"\x1c" * (depth - 1) + bytes(depth))})


def structs(count, each):
    return craft.thrift_list(STRUCT, count, each * count)


def false_offset_index():
    index = craft.encode({1: craft.thrift_list(STRUCT, 1 << 31, bytes(100))}).data
    return seven(
        chunk=craft.chunk(INT64, SEVEN, 1) | {4: 4 + len(SEVEN), 5: len(index)}, extra=index
    )


def nulls(num_rows):
    counts = [min(PAGE_VALUES, num_rows - first) for first in range(0, num_rows, PAGE_VALUES)]
    pages = b"".join(data_page(count, sized(run(count, 0))) for count in counts)
    return column(INT64, num_rows, pages, craft.OPTIONAL)


def full_page(kind, body, encoding, repetition=craft.REQUIRED, before=b""):
    return column(kind, PAGE_VALUES, before + data_page(PAGE_VALUES, body, encoding), repetition)


def long_decimals(count):
    decimal = leaf(BYTE_ARRAY) | {6: 5, 7: 1000, 8: 1000}
    page = data_page(count, deltas(count, 0, 0), craft.DELTA_LENGTHS)
    return craft.columns_file([decimal], count, page)


def dictionary(count, body, size=None, codec=None):
    codes = data_page(1, compress(codec, b"\0") if codec else b"\0", CODES, size=1)
    return column(BYTE_ARRAY, 1, craft.dictionary_page(count, body, size) + codes, codec=codec)


TWO_RUNS = run(1, 1) + run(PAGE_VALUES - 1, 0)
ALIKE = deltas(PAGE_VALUES, 0, 0)
FALSE_SIZE = (CORRUPT, f"cannot decompress to {600 * MB}")

# Snappy shrinks nothing enough to make a bomb.
BAD_FILES = {
    **{
        f"{codec} bomb": (lambda codec=codec: zeros(codec, 120 * MB), *EXPANDS)
        for codec in ["gzip", "brotli", "zstd", "lz4_raw"]
    },
    **{
        f"false {codec} size": (lambda codec=codec: zeros(codec, 8, 600 * MB), *FALSE_SIZE)
        for codec in ["snappy", "gzip", "zstd", "lz4_raw"]
    },
    "false brotli size": (lambda: zeros("brotli", 4000, 120 * MB), *EXPANDS),
    "many pages": (
        lambda: column(BYTE_ARRAY, 300, long_strings(1, MB) * 300, codec="zstd"),
        *EXPANDS,
    ),
    "many columns": (lambda: columns(300, MB, "zstd"), *EXPANDS),
    "shared bytes": (lambda: columns(900, MB // 4), *EXPANDS),
    "levels": (lambda: full_page(INT64, sized(TWO_RUNS) + bytes(8), 0, craft.OPTIONAL), *EXPANDS),
    "booleans": (lambda: full_page(craft.BOOLEAN, sized(TWO_RUNS), craft.RLE), *EXPANDS),
    "codes": (
        lambda: full_page(
            INT64, b"\1" + TWO_RUNS, CODES, before=craft.dictionary_page(2, bytes(16))
        ),
        *EXPANDS,
    ),
    "deltas": (lambda: full_page(INT64, ALIKE, craft.DELTAS), *EXPANDS),
    "delta lengths": (lambda: full_page(BYTE_ARRAY, ALIKE, craft.DELTA_LENGTHS), *EXPANDS),
    "delta prefixes": (
        lambda: column(
            BYTE_ARRAY,
            50_000,
            data_page(
                50_000,
                deltas(50_000, 0, 1) + deltas(50_000, 1, 0) + bytes(50_000),
                craft.DELTA_PREFIXES,
            ),
        ),
        *EXPANDS,
    ),
    "long decimals": (lambda: long_decimals(4_500_000), *EXPANDS),
    "dictionary bomb": (
        lambda: dictionary(5 * MB, compress("zstd", bytes(20 * MB)), 20 * MB, "zstd"),
        *EXPANDS,
    ),
    "false dictionary count": (lambda: dictionary(PAGE_VALUES, bytes(8)), CORRUPT, "ends"),
    "long list": (lambda: one_list(INT64, PAGE_VALUES, bytes(8)), *EXPANDS),
    "list of one long entry": (lambda: one_list(BYTE_ARRAY, 9000, sized(bytes(99_000))), *EXPANDS),
    "variant that repeats a key": (lambda: variant_keys(250, bytes(MB // 4)), *EXPANDS),
    "variant that overlaps": (lambda: variant_arrays(60, 2), CORRUPT, "overlap"),
    "deep variant": (lambda: variant_arrays(501, 1), LIMIT, "500 levels"),
    "page values": (
        lambda: column(INT64, 1, data_page(PAGE_VALUES + 1, b"")),
        LIMIT,
        "134217728 values in a page",
    ),
    "false page length": (
        lambda: column(
            INT64, 1, craft.encode({1: 0, 2: 8, 3: 2**31 - 1, 5: {1: 1, 2: 0, 3: 3, 4: 3}}).data
        ),
        CORRUPT,
        "outside the file",
    ),
    "false offset index": (false_offset_index, CORRUPT, "ends"),
    "row group rows": (lambda: nulls(1 << 31), LIMIT, "2147483647 rows in a row group"),
    "rows of an empty file": (lambda: column(INT64, 2**31 - 1, b""), LIMIT, "rows in a file of"),
    "false footer length": (
        lambda: b"PAR1" + bytes(9) + craft.trailer(2**32 - 1),
        CORRUPT,
        "longer",
    ),
    "footer bomb": (
        lambda: seven(fields={4: [craft.row_group(structs(MB, b"\x26\0\0"), 1)]}),
        *EXPANDS,
    ),
    "wide schema": (
        lambda: seven(fields={2: structs(250_001, b"\x48\0\0")}),
        LIMIT,
        "250000 columns and groups",
    ),
    "deep schema": (lambda: seven(depth=200), LIMIT, "200 levels of nesting in the schema"),
    "deep thrift": (lambda: unknown_field(65), LIMIT, "64 levels of nesting in metadata"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_parquet_past_a_limit(db, folder, name):
    make, sqlstate, text = BAD_FILES[name]
    path = save(folder, make(), ".parquet")
    with refused(db, sqlstate, text, str(path)):
        first_row(db, path)


def within(depth, value, wrap):
    for _ in range(depth):
        value = wrap(value)
    return value


GOOD_FILES = {
    "expansion": (lambda: zeros("zstd", 64 * MB), 0),
    "page values": (lambda: nulls(PAGE_VALUES), None),
    "deltas beyond the page's": (lambda: column(INT64, 1, data_page(1, ALIKE, craft.DELTAS)), 0),
    "deep schema": (lambda: seven(depth=199), within(199, 7, lambda value: {"a": value})),
    "deep thrift": (lambda: unknown_field(64), 7),
    "deep variant": (lambda: variant_arrays(500, 1), within(500, None, lambda value: [value])),
}


@pytest.mark.parametrize("name", GOOD_FILES)
def test_parquet_just_inside_a_limit(db, folder, name):
    make, value = GOOD_FILES[name]
    with capped(db):
        assert first_row(db, save(folder, make(), ".parquet")) == (value,)


def test_memory_limit_admits_more(db, folder):
    attach(db, "t", save(folder, zeros("zstd", 80 * MB), ".parquet"))
    with refused(db, *EXPANDS, "raise carbonlake.memory_limit"):
        db.execute("TABLE t LIMIT 1")
    db.execute("SET carbonlake.memory_limit = '20MB'")
    assert db.rows("TABLE t LIMIT 1") == [(0,)]


def test_row_groups_are_judged_apart(db, folder):
    page = long_strings(1, 20 * MB)
    row_groups = [craft.row_group([craft.chunk(BYTE_ARRAY, page, 1, "zstd")], 1)] * 8
    content = craft.file(page, craft.footer([craft.group("root", 1), leaf(BYTE_ARRAY)], row_groups))
    attach(db, "t", save(folder, content, ".parquet"))
    db.execute("SET carbonlake.max_threads = 4")
    assert db.value("SELECT count(*) FROM t WHERE a <> 'x'") == 8


def test_a_footer_has_a_limit(db, folder):
    path = save_sparse(folder / "t.parquet", b"PAR1", 300 * MB, craft.trailer(256 * MB + 1))
    with refused(db, LIMIT, f"{256 * MB} bytes in the footer", cap_mb=20):
        attach(db, "t", path)


def test_a_page_header_has_a_limit(db, folder):
    header = craft.encode({99: craft.Encoded(BINARY, craft.varint(299 * MB))}).data
    end = column(INT64, 1, header)[4 + len(header) :]
    path = save_sparse(folder / "t.parquet", b"PAR1" + header, 300 * MB, end)
    with refused(db, LIMIT, f"{256 * MB} bytes in a page header", cap_mb=280):
        first_row(db, path)


def test_a_table_has_1600_columns(db, folder):
    with refused(db, "54011", "1601 columns"):
        attach(db, "t", save(folder, columns(1601, 0), ".parquet"))
    assert first_row(db, save(folder, columns(1600, 0), ".parquet")) == (b"x",) * 1600


def test_a_false_bloom_filter_is_ignored(db, folder):
    header = craft.encode({1: 2**31 - 32, 2: {1: {}}, 3: {1: {}}, 4: {1: {}}}).data
    chunk = craft.chunk(INT64, SEVEN, 1)
    chunk[3][14] = 4 + len(SEVEN)
    attach(db, "t", save(folder, seven(chunk=chunk, extra=header + bytes(64)), ".parquet"))
    with capped(db, 20):
        assert db.column("SELECT a FROM t WHERE a = 7") == [7]


def test_a_false_column_group_is_ignored(module_db, db):
    module_db.execute(
        """CREATE TABLE grouped USING carbonlake WITH (index_columns = 'a', column_groups = '*')
           AS SELECT i AS a, i AS b, i AS c, i AS d FROM generate_series(1, 9000) i"""
    )
    (path,) = module_db.location("grouped").glob("*.parquet")
    index = CarbonIndex(path)
    rows, extent = bytearray(index.sections[GROUP_ROWS, 0]), index.extents[GROUP_ROWS, 0]
    first_block, size = int.from_bytes(rows[:8], "little"), craft.varint(4000 * MB)
    rows[first_block : first_block + len(size)] = size
    path.write_bytes(index.file[: extent.start] + frame(bytes(rows)) + index.file[extent.stop :])
    with capped(db, 20):
        assert db.rows("SELECT * FROM grouped WHERE a = 2") == [(2, 2, 2, 2)]
    assert db.notices == [f'ignoring the damaged index of file "{path}"']


# Delta


def metadata(type_="long", configuration=None):
    field = {"name": "a", "type": type_, "nullable": True, "metadata": {}}
    schema = json.dumps({"type": "struct", "fields": [field]})
    return {"id": "t", "schemaString": schema, "configuration": configuration or {}}


def delta_table(folder, line="", data=None, vector=None, **definition):
    """One commit, with a file and perhaps another line."""
    data = data or seven()
    (folder / "a.parquet").write_bytes(data)
    protocol = {"minReaderVersion": 1, "minWriterVersion": 3}
    if vector:
        features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    add = {"path": "a.parquet", "size": len(data), "deletionVector": vector}
    actions = [{"protocol": protocol}, {"metaData": metadata(**definition)}, {"add": add}]
    log_file(folder, 0).write_text("\n".join([*map(json.dumps, actions), line]))
    return folder


def log_file(folder, version, suffix="json"):
    (folder / "_delta_log").mkdir(exist_ok=True)
    return folder / "_delta_log" / f"{version:020}.{suffix}"


# Each makes a line with so much of what the limit counts.
LINES = {
    "bytes of JSON": (64 * MB, lambda n: '{"x":"' + "x" * (n - 8) + '"}'),
    "JSON values": (1 << 21, lambda n: '{"x":[' + "0," * (n - 2) + "0]}"),
    "levels of JSON nesting": (320, lambda n: '{"x":' + "[" * n + "]" * n + "}"),
}


@pytest.mark.parametrize("unit", LINES)
def test_a_log_line_has_limits(db, folder, unit):
    limit, make = LINES[unit]
    with refused(db, LIMIT, f"{limit} {unit}", "line 4", "0.json", cap_mb=250):
        first_row(db, delta_table(folder, make(limit + 1)))
    assert first_row(db, delta_table(folder, make(limit))) == (7,)


def test_a_log_file_has_a_limit(db, folder):
    save_sparse(log_file(delta_table(folder), 1), b"{}", 2048 * MB + 1)
    with refused(db, LIMIT, "1.json", "2 GB", cap_mb=20):
        first_row(db, folder)


def test_a_schema_string_has_a_limit(db, folder):
    def arrays(depth):
        return within(depth, "long", lambda inner: {"type": "array", "elementType": inner})

    with refused(db, LIMIT, "schema", "320 levels"):
        attach(db, "t", delta_table(folder, type_=arrays(318)))
    attach(db, "t", delta_table(folder, type_=arrays(317)))
    assert db.value("SELECT count(*) FROM t") == 1


@pytest.mark.parametrize("size", [None, 1000 * MB], ids=["false", "huge"])
def test_the_checkpoint_hint_is_only_a_hint(db, folder, size):
    hint = json.dumps({"version": 2**62, "size": 2**62, "parts": 2**31}).encode()
    save_sparse(delta_table(folder) / "_delta_log/_last_checkpoint", hint, size or len(hint))
    with capped(db, 20):
        assert first_row(db, folder) == (7,)
        db.execute("INSERT INTO t VALUES (8)")


@pytest.mark.parametrize(
    ("action", "count", "size"), [("add", 400_000, 1), ("add", 4000, MB), ("sidecar", 4000, MB)]
)
def test_a_checkpoint_may_not_expand_at_will(db, folder, action, count, size):
    paths = pa.DictionaryArray.from_arrays(pa.repeat(0, count), ["p" * size])
    actions = pa.StructArray.from_arrays([paths, pa.repeat(1, count)], ["path", "size"])
    path = log_file(folder, 0, "checkpoint.parquet")
    pq.write_table(
        pa.table({action: actions}), path, store_schema=False, dictionary_pagesize_limit=9 * MB
    )
    with refused(db, *EXPANDS, str(path)):
        attach(db, "t", folder)


def deleting(folder, position):
    """Writes a deletion vector, and returns its descriptor."""
    bitmap = struct.pack(
        "<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, position >> 16, 0, 16, position % 65536
    )
    path = folder / "vector.bin"
    path.write_bytes(struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap)))
    place = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    return place | {"sizeInBytes": len(bitmap), "cardinality": 1}


def test_a_deletion_vector_may_not_expand_at_will(db, folder):
    # Bytes before the footer make so many rows plausible.
    data = nulls(2**31 - 1)
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    data = data[:footer] + bytes(70_000) + data[footer:]
    with refused(db, *EXPANDS, "vector.bin"):
        first_row(db, delta_table(folder, data=data, vector=deleting(folder, 2**31 - 2)))
    assert first_row(db, delta_table(folder, data=data, vector=deleting(folder, 2**28))) == (None,)


def test_a_deletion_vector_is_no_larger_than_its_rows_need(db, folder):
    vector = deleting(folder, 0) | {"sizeInBytes": 1000 * MB}
    os.truncate(folder / "vector.bin", 1001 * MB)
    with refused(db, CORRUPT, "vector.bin", "too large", cap_mb=20):
        first_row(db, delta_table(folder, vector=vector))


# Each has a true condition just inside the limit, and one past it.
CONSTRAINTS = {
    "64 kB": ["a > 0".ljust(size) for size in (65536, 65537)],
    "64 levels": ["(" * depth + "a > 0" + ")" * depth for depth in (63, 64)],
    "100000 terms": [f"({'a > 0 OR ' * 249}true) IN ({'true,' * n}true)" for n in (99, 100)],
}


@pytest.mark.parametrize("limit", CONSTRAINTS)
def test_a_constraint_has_limits(db, folder, limit):
    for name, condition in zip(["inside", "past"], CONSTRAINTS[limit], strict=True):
        (folder / name).mkdir()
        attach(
            db, name, delta_table(folder / name, configuration={"delta.constraints.c": condition})
        )
    with refused(db, "0A000", f"more than {limit}"):
        db.execute("INSERT INTO past VALUES (1)")
    assert db.execute("INSERT INTO inside VALUES (1)").rowcount == 1


def test_a_constraint_does_not_copy_what_it_repeats(db, folder):
    condition = f"'{'x' * 30_000}' NOT IN (" + "''," * 10_000 + "'')"
    attach(db, "t", delta_table(folder, configuration={"delta.constraints.c": condition}))
    with capped(db, 40):
        assert db.execute("INSERT INTO t VALUES (1)").rowcount == 1


# CSV


@pytest.fixture
def csv_db(db):
    db.execute("CREATE TABLE t (id int, body text) USING carbonlake")
    return db


@pytest.mark.parametrize(
    ("codec", "start"), [("gzip", b'1,a\n2,"\n'), ("zstd", b"1,a\n2,")], ids=["quote", "line"]
)
def test_a_csv_row_that_never_ends(csv_db, folder, codec, start):
    content = compress(codec, start) + compress(codec, b"x" * MB) * 1000
    with refused(csv_db, LIMIT, f"row is longer than {16 * MB} bytes", "line 2", "never closed"):
        load(csv_db, "t", save(folder, content))


def test_a_csv_row_just_inside_the_limit(csv_db, folder):
    size = 16 * MB - 3
    assert load(csv_db, "t", save(folder, f"1,{'x' * size}\n2,y\n")) == 2
    assert csv_db.column("SELECT length(body) FROM t ORDER BY id") == [size, 1]


def test_short_csv_rows_are_not_parsed_with_a_long_one(csv_db, folder):
    content = gzip.compress(b"x" * 11 * MB + b"\n" + b"1\n" * 2 * MB, 1)
    with refused(csv_db, "22P02", "1 field instead of 2", "line 1", cap_mb=60):
        load(csv_db, "t", save(folder, content))


def test_a_csv_row_has_16384_fields(csv_db, folder):
    def wide(count):
        return save(folder, f"id{',x' * (count - 2)},body\n1{',' * (count - 2)},last\n")

    with refused(csv_db, LIMIT, "more than 16384 fields"):
        load(csv_db, "t", wide(16385), ignore_extra_columns=True)
    with refused(csv_db, "22P02", "more than 16384 fields instead of 2", "line 2"):
        load(csv_db, "t", save(folder, "1,a\n2" + "," * 5 * MB))
    load(csv_db, "t", wide(16384), ignore_extra_columns=True)
    assert csv_db.rows("TABLE t") == [(1, "last")]


def test_a_zstd_window_has_a_limit(csv_db, folder):
    def framed(window_log):
        return save(
            folder, b"\x28\xb5\x2f\xfd\0" + bytes([(window_log - 10) << 3]) + b"\x21\0\0" + b"1,a\n"
        )

    with refused(csv_db, LIMIT, "window is larger than 128 MB"):
        load(csv_db, "t", framed(28))
    assert load(csv_db, "t", framed(27)) == 1
