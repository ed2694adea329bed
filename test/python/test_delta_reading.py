"""Delta tables that delta-rs wrote, and logs built by hand for what it does not write."""

import datetime as dt
import json
import math
import shutil
import string
import struct
import zlib
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from harness.peers import read_delta

UTC = dt.timezone.utc


def field(name, kind, **metadata):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def mapped(name, kind, physical_name, field_id):
    keys = {"delta.columnMapping.physicalName": physical_name, "delta.columnMapping.id": field_id}
    return field(name, kind, **keys)


def bitmap_of(rows):
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    return header + struct.pack(f"<{len(rows)}H", *rows)


def z85(data):
    digits = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(digits[word // 85**place % 85] for word in words for place in range(4, -1, -1))


class Table:
    """A Delta table whose log the test writes, action by action."""

    def __init__(self, path, *fields, features=(), partition_by=(), configuration=None):
        self.path = path
        self.log = path / "_delta_log"
        self.log.mkdir(parents=True)
        self.version = -1
        lists = {"readerFeatures": list(features), "writerFeatures": list(features)}
        self.protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **lists}}
        schema = {"type": "struct", "fields": fields or [field("a", "long")]}
        self.metadata = {
            "metaData": {
                "id": "test",
                "format": {"provider": "parquet"},
                "schemaString": json.dumps(schema),
                "partitionColumns": list(partition_by),
                "configuration": configuration or {},
            }
        }
        self.commit(self.protocol, self.metadata)

    def write(self, name, *actions):
        (self.log / name).write_text("".join(json.dumps(action) + "\n" for action in actions))

    def commit(self, *actions):
        self.version += 1
        self.write(f"{self.version:020}.json", *actions)

    def file(self, name, data, stats=None, **members):
        """Writes a data file, and returns its add action."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(data), target, row_group_size=4)
        add = {"path": name, "size": target.stat().st_size, "modificationTime": 0, **members}
        if stats:
            add["stats"] = json.dumps(stats)
        return {"add": add}

    def vector(self, name, rows):
        """Writes a deletion vector's file, and returns its descriptor."""
        bitmap = bitmap_of(rows)
        framed = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
        (self.path / name).write_bytes(b"\1" + framed)
        where = {"storageType": "p", "pathOrInlineDv": (self.path / name).as_uri(), "offset": 1}
        return {**where, "sizeInBytes": len(bitmap), "cardinality": len(rows)}


def bounds(low, high, **more):
    return {"minValues": {"a": low}, "maxValues": {"a": high}, **more}


def attach(db, path, name="t", version=None):
    db.execute("SELECT carbonlake.attach(%s, %s, %s)", [name, str(path), version])


def values(db, where="true", table="t"):
    return db.column(f"SELECT a FROM {table} WHERE {where} ORDER BY a")


def skipped(db, where):
    return db.lake_node(f"SELECT * FROM t WHERE {where}")["Files Skipped"]


def append(path, *numbers):
    write_deltalake(path, pa.table({"a": numbers}), mode="append")


def commit_file(path, version):
    return path / "_delta_log" / f"{version:020}.json"


@pytest.fixture
def checkpointed(folder):
    """Versions 0 to 3 add the values 0 to 3, and version 2 has a checkpoint."""
    for number in range(4):
        append(folder, number)
        if number == 2:
            DeltaTable(folder).create_checkpoint()
    return folder


# Replay and checkpoints


def test_only_new_commits_are_replayed(db, folder):
    table = Table(folder)
    table.commit(table.file("1.parquet", {"a": [1]}))
    attach(db, folder)
    assert values(db) == [1]
    commit_file(folder, 0).write_text("unreadable from now on")
    table.commit(table.file("2.parquet", {"a": [2]}))
    assert values(db) == [1, 2]
    with pytest.raises(psycopg.errors.DataCorrupted, match=r"0000\.json"):
        values(db.another())


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_a_recreated_table_is_read_afresh(db, folder, commits):
    append(folder / "t", 1)
    append(folder / "t", 2)
    attach(db, folder / "t")
    attach(db, folder / "t", "first", version=0)
    assert (values(db, "a > 0"), values(db, table="first")) == ([1, 2], [1])
    shutil.rmtree(folder / "t")
    for number in range(commits):
        append(folder / "t", 7 + number)
    assert (values(db, "a > 0"), values(db, table="first")) == ([7, 8, 9][:commits], [7])


def test_a_cleaned_log_starts_at_its_checkpoint(db, checkpointed):
    attach(db, checkpointed, "old", version=0)
    attach(db, checkpointed)
    for version in range(3):
        commit_file(checkpointed, version).unlink()
    assert values(db) == values(db.another()) == [0, 1, 2, 3]
    assert skipped(db, "a = 1") == 3
    attach(db, checkpointed, "two", version=2)
    assert values(db, table="two") == [0, 1, 2]
    with pytest.raises(psycopg.Error, match=r"version 0 .* no longer available"):
        values(db, table="old")


@pytest.mark.parametrize(
    "hint", [None, "", "{", '{"version":1,"size":3}', '{"version":9,"size":3}']
)
def test_last_checkpoint_may_say_anything(db, checkpointed, hint):
    commit_file(checkpointed, 0).unlink()
    (checkpointed / "_delta_log/_last_checkpoint").unlink()
    if hint is not None:
        (checkpointed / "_delta_log/_last_checkpoint").write_text(hint)
    attach(db, checkpointed)
    assert values(db) == [0, 1, 2, 3]


def test_a_multi_part_checkpoint_counts_only_when_whole(db, checkpointed):
    log = checkpointed / "_delta_log"
    classic = log / f"{2:020}.checkpoint.parquet"
    rows = pq.read_table(classic)
    classic.unlink()
    pq.write_table(rows[:2], log / f"{2:020}.checkpoint.{1:010}.{2:010}.parquet")
    attach(db, checkpointed)
    assert values(db) == [0, 1, 2, 3]
    commit_file(checkpointed, 1).unlink()
    with pytest.raises(psycopg.errors.DataCorrupted, match="version 1 is missing"):
        values(db)
    pq.write_table(rows[2:], log / f"{2:020}.checkpoint.{2:010}.{2:010}.parquet")
    assert values(db) == values(db.another()) == [0, 1, 2, 3]


def test_a_v2_checkpoint_keeps_files_in_sidecars(db, folder):
    table = Table(folder, features=["v2Checkpoint"])
    vector = table.vector("vector.bin", [0])
    parsed = {"numRecords": 2, **bounds(2, 3)}
    inline = table.file("1.parquet", {"a": [1]})
    aside = table.file("2.parquet", {"a": [2, 3]}, deletionVector=vector, stats_parsed=parsed)
    sidecar = table.log / "_sidecars/a b.parquet"
    sidecar.parent.mkdir()
    pq.write_table(pa.Table.from_pylist([aside]), sidecar)
    table.write(
        f"{5:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json",
        *[table.protocol, table.metadata, inline, {"sidecar": {"path": "a%20b.parquet"}}],
    )
    attach(db, folder)
    assert values(db) == [1, 3]
    assert skipped(db, "a = 1") == 1
    sidecar.unlink()
    with pytest.raises(psycopg.Error, match=r"a b\.parquet\" is missing"):
        values(db.another())


def test_compacted_logs_and_temporary_files_are_ignored(db, folder):
    table = Table(folder)
    table.commit(table.file("1.parquet", {"a": [1]}))
    stray = table.file("2.parquet", {"a": [2]})
    for name in [f"{0:020}.{1:020}.compacted.json", f"{2:020}.json.tmp", f".{2:020}.json.crc"]:
        table.write(name, stray)
    attach(db, folder)
    assert values(db) == [1]


def test_paths_are_uris(db, folder):
    table = Table(folder / "t")
    table.commit(
        table.file("a+b c%20.parquet", {"a": [1]}, path="a+b%20c%2520.parquet"),
        table.file("../out side.parquet", {"a": [2]}, path=(folder / "out side.parquet").as_uri()),
        table.file("../3.parquet", {"a": [3]}, path=str(folder / "3.parquet")),
        table.file("../4.parquet", {"a": [4]}),
    )
    attach(db, table.path)
    assert values(db) == [1, 2, 3, 4]


# Features


def test_deletion_vectors_apply_even_when_disabled(db, folder):
    off = {"delta.enableDeletionVectors": "false"}
    table = Table(folder, features=["deletionVectors"], configuration=off)
    stats = bounds(0, 9, numRecords=10, nullCount={"a": 0}, tightBounds=False)
    add = table.file("f.parquet", {"a": range(10)}, stats)["add"]
    first = {**add, "deletionVector": table.vector("1.bin", [0, 5])}
    second = {**add, "deletionVector": table.vector("2.bin", [0, 4, 5, 9])}
    table.commit({"add": first})
    attach(db, folder)
    assert values(db) == [1, 2, 3, 4, 6, 7, 8, 9]
    table.commit({"add": second}, {"remove": first})
    for session in [db, db.another()]:
        assert values(session) == [1, 2, 3, 6, 7, 8]
        assert values(session, "a >= 8") == [8]
        assert session.rows("SELECT count(*), min(a), max(a) FROM t") == [(6, 1, 8)]
    (folder / "2.bin").write_bytes((folder / "2.bin").read_bytes()[:-5] + b"wrong")
    with pytest.raises(psycopg.errors.DataCorrupted, match=r"2\.bin\" is damaged"):
        values(db)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_uses_physical_names(db, folder, mode):
    # The logical names are swapped, and so are the columns' positions in the file.
    fields = [mapped("a", "long", "b", 1), mapped("b", "long", "a", 2), mapped("p", "long", "q", 3)]
    table = Table(
        folder,
        *fields,
        features=["columnMapping"],
        partition_by=["p"],
        configuration={"delta.columnMapping.mode": mode},
    )
    names = [("a", "2"), ("b", "1")] if mode == "name" else [("x", "2"), ("y", "1")]
    schema = pa.schema(pa.field(n, pa.int64(), metadata={"PARQUET:field_id": i}) for n, i in names)
    data = pa.table([[20], [10]], schema=schema)
    table.commit(table.file("f.parquet", data, bounds(20, 20), partitionValues={"q": "5"}))
    attach(db, folder)
    assert db.rows("SELECT a, b, p FROM t WHERE a = 10 AND p = 5") == [(10, 20, 5)]
    assert skipped(db, "b = 10") == skipped(db, "p = 6") == 1


def test_a_widened_float_keeps_its_rows(db, folder):
    table = Table(folder, field("a", "double"), features=["typeWidening"])
    table.commit(table.file("f.parquet", {"a": pa.array([1.1], pa.float32())}, bounds(1.1, 1.1)))
    attach(db, folder)
    assert values(db, "a > 1.1") == [1.100000023841858]


def test_variants_read_as_jsonb(db, folder):
    table = Table(folder, field("a", "variant"), features=["variantType"])
    # A dictionary with the key "k", and an object that gives it the 8-bit integer 7.
    variant = {"value": b"\x02\x01\x00\x00\x02\x0c\x07", "metadata": b"\x01\x01\x00\x01k"}
    table.commit(table.file("f.parquet", {"a": [variant, None]}, {"nullCount": {"a": 1}}))
    attach(db, folder)
    assert values(db) == [{"k": 7}, None]


@pytest.mark.parametrize(("kind", "reader_version"), [("timestamptz", 1), ("timestamp", 3)])
def test_delta_rs_reads_a_native_table_and_declines_to_write(db, folder, kind, reader_version):
    options = f"USING carbonlake WITH (location = '{folder}/native')"
    db.execute(f"CREATE TABLE native (a int NOT NULL, at {kind}, id uuid) {options}")
    db.execute("INSERT INTO native VALUES (1); TRUNCATE native")
    db.execute("INSERT INTO native VALUES (2, '2024-01-01', gen_random_uuid())")
    rows = read_delta(folder / "native")
    assert rows["a"].to_pylist() == [2]
    assert DeltaTable(folder / "native").protocol().min_reader_version == reader_version
    with pytest.raises(DeltaError, match=r"(?i)unsupported|unknown"):
        write_deltalake(folder / "native", rows, mode="append")
    attach(db, folder / "native")
    assert db.rows("TABLE t") == db.rows("TABLE native")


def test_an_unsupported_reader_feature_is_named(db, folder):
    table = Table(folder)
    table.protocol["protocol"]["writerFeatures"] = ["futureWriting"]
    table.commit(table.protocol, table.file("f.parquet", {"a": [1]}))
    attach(db, folder)
    assert values(db) == [1]
    table.protocol["protocol"]["readerFeatures"] = ["futureReading"]
    table.commit(table.protocol)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='"futureReading"'):
        values(db)


# Partitions and statistics


@pytest.mark.parametrize(
    ("kind", "pair"),
    [
        (pa.string(), ["a/b=c %20+é", "null"]),
        (pa.int8(), [-128, 127]),
        (pa.int64(), [-(2**63), 2**63 - 1]),
        (pa.bool_(), [False, True]),
        (pa.float64(), [-0.5, 1e20]),
        (pa.decimal128(30, 2), [Decimal("0.05"), Decimal("12345678901234567890.99")]),
        (pa.date32(), [dt.date(1969, 12, 31), dt.date(2024, 2, 29)]),
        (pa.timestamp("us", "UTC"), [dt.datetime(2024, 1, 1, 2, 3, 4, n, UTC) for n in (5, 6)]),
        (pa.timestamp("us"), [dt.datetime(1960, 1, 1, 2, 3, 4, n) for n in (5, 6)]),
        (pa.binary(), [b"\x01a", b"z"]),
    ],
    ids=str,
)
def test_partitions_of_every_type_are_read_and_pruned(db, folder, kind, pair):
    data = pa.table({"a": [1, 2, 3], "p": pa.array([*pair, None], kind)})
    write_deltalake(folder, data, partition_by=["p"])
    db.execute("SET timezone = 'Asia/Tokyo'")
    attach(db, folder)
    assert db.column("SELECT p FROM t ORDER BY a") == [*pair, None]
    literal = db.value("SELECT quote_literal(p) FROM t WHERE a = 2")
    assert values(db, f"p = {literal}") == [2]
    assert skipped(db, f"p = {literal}") == skipped(db, "p IS NULL") == 2


def test_partition_values_come_from_the_log(db, folder):
    table = Table(folder, field("a", "long"), field("p", "integer"), partition_by=["p"])
    table.commit(
        table.file("p=9/1.parquet", {"a": [1], "p": [8]}, partitionValues={"p": "7"}),
        table.file("p=9/2.parquet", {"a": [2]}, partitionValues={"p": ""}),
    )
    attach(db, folder)
    assert db.rows("SELECT * FROM t ORDER BY a") == [(1, 7), (2, None)]
    table.commit(table.file("3.parquet", {"a": [3]}, partitionValues={"p": "seven"}))
    assert values(db) == [1, 2, 3]
    with pytest.raises(psycopg.Error, match='"seven" of column "p" is not a valid integer'):
        db.rows("SELECT * FROM t")


def test_skipped_files_are_not_opened(db, folder):
    for number in range(3):
        data = {"a": [number], "n": pa.array([number or None], "int8")}
        write_deltalake(folder, pa.table(data), mode="append")
        if number == 0:
            (first,) = folder.glob("*.parquet")
    attach(db, folder)
    first.unlink()
    for where in ["a > 0", "a IN (1, 2)", "n IS NOT NULL", "a = 1 OR n = 2"]:
        assert values(db, where) == [1, 2]
        assert skipped(db, where) == 1


LATE = dt.datetime(2024, 1, 1, 0, 0, 0, 999, UTC)
CUT = "2024-01-01T00:00:00.000Z"
FINE = Decimal("1.000000000000000001")


@pytest.mark.parametrize(
    ("kind", "data", "stats", "where", "count"),
    [
        ("long", [1, None], None, "a = 1", 1),
        ("long", [1, None], {"numRecords": 2}, "a IS NULL", 1),
        ("long", [1, None], bounds(1, 1, numRecords=2), "a = 1", 1),
        ("long", [2**53 + 1], bounds(2**53 + 1, 2**53 + 1), f"a > {2**53}", 1),
        ("double", [1.0, math.nan], bounds(1.0, 1.0, nullCount={"a": 0}), "a > 5", 1),
        ("double", [1.0, math.nan], bounds(1.0, 1.0, nullCount={"a": 0}), "a < 5", 1),
        ("timestamp", [LATE], bounds(CUT, CUT), f"a > '{CUT}'", 1),
        ("timestamp", [LATE], bounds(CUT, CUT, nullCount={"a": 0}), f"a <= '{CUT}'", 0),
        ("string", ["abcdef"], bounds("abc", "abc"), "a = 'abcdef'", 1),
        ("string", ["abcdef"], bounds("abc", "abc", nullCount={"a": 0}), "a = 'abc'", 0),
        ("string", ["abc😈"], bounds("abc", "abc\ufffd"), "a = 'abc😈'", 1),
        ("decimal(38,18)", [FINE], bounds(1.0, 1.0), "a > 1", 1),
    ],
)
def test_loose_statistics_change_no_answer(db, folder, kind, data, stats, where, count):
    table = Table(folder, field("a", kind))
    table.commit(table.file("f.parquet", {"a": data}, stats))
    attach(db, folder)
    assert db.value(f"SELECT count(*) FROM t WHERE {where}") == len(values(db, where)) == count


# Bad input


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("_delta_log/*3.json", cut_in_half, "is damaged at line"),
        ("_delta_log/*3.json", lambda path: path.write_text(""), "is empty"),
        ("_delta_log/*3.json", lambda path: path.rename(path.with_stem(f"{4:020}")), "gap"),
        ("_delta_log/*.parquet", cut_in_half, "truncated"),
        (
            "_delta_log/*.parquet",
            lambda path: pq.write_table(pa.table({"a": [1]}), path),
            "damaged",
        ),
        ("*.parquet", cut_in_half, "truncated"),
        ("*.parquet", lambda path: path.unlink(), "is missing"),
        ("_delta_log", lambda path: [file.unlink() for file in path.iterdir()], "is empty"),
    ],
)
def test_damage_is_an_error_with_the_path(db, checkpointed, pattern, damage, cause):
    attach(db, checkpointed)
    damage(next(checkpointed.glob(pattern)))
    with pytest.raises(psycopg.Error, match=cause) as raised:
        values(db.another())
    assert str(checkpointed) in raised.value.diag.message_primary


@pytest.mark.parametrize(
    ("kind", "zone"), [("timestamp_nanos", UTC), ("timestamp_nanos_ntz", None)]
)
def test_nanosecond_timestamps(db, folder, kind, zone):
    features = ["timestampNanos", "timestampNtz"]
    table = Table(folder, field("a", kind), field("p", kind), features=features, partition_by="p")
    text = "1970-01-01T00:00:00.000001999"
    data = {"a": pa.array([1999], pa.timestamp("ns", zone))}
    table.commit(table.file("f", data, bounds(text, text), partitionValues={"p": text}))
    attach(db, folder)
    moment = dt.datetime(1970, 1, 1, microsecond=1, tzinfo=zone)
    assert values(db, f"a = '{moment}' AND p = '{moment}'") == [moment]
    assert skipped(db, "a > '1970-01-02'") == 1


@pytest.mark.parametrize("kind", ["geometry(OGC:CRS84)", "geography(OGC:CRS84, spherical)"])
def test_geospatial_types_are_well_known_binary(db, folder, kind):
    point = struct.pack("<BIdd", 1, 1, 3.0, 4.0)
    table = Table(folder, field("a", kind), features=["geospatial"])
    table.commit(table.file("f", {"a": [point]}, bounds("POINT(3 4)", "POINT(3 4)")))
    attach(db, folder)
    assert values(db, f"a = '\\x{point.hex()}'") == [point]


@pytest.mark.parametrize(
    "encode_tail",
    [lambda tail: z85(tail + b"\0\0"), lambda tail: "##" + z85(b"\0\0" + tail)[2:]],
    ids=["spark", "rust"],
)
def test_an_inline_vector_may_end_within_a_word(db, folder, encode_tail):
    bitmap = bitmap_of([3])
    text = z85(bitmap[:-2]) + encode_tail(bitmap[-2:])
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 34, "cardinality": 1}
    table = Table(folder, features=["deletionVectors"])
    table.commit(table.file("f", {"a": range(5)}, deletionVector=vector))
    attach(db, folder)
    assert values(db) == [0, 1, 2, 4]


def test_a_version_without_a_schema_says_so(db, folder):
    table = Table(folder)
    table.commit({"metaData": {"id": "test"}})
    with pytest.raises(psycopg.Error, match=r"cannot read the schema .*: the log has none"):
        attach(db, folder)


def test_a_version_must_exist(db, checkpointed):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no version 4") as raised:
        attach(db, checkpointed, version=4)
    assert raised.value.diag.message_detail == "The newest version is 3."


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([field("a", "interval day")], 'type "interval day" of column "a"'),
        ([field("a", "decimal(39,0)")], 'of column "a" is not supported'),
        ([field("a", "long"), field("a", "long")], "appears twice"),
        ([{"name": "a"}], '"type" is missing'),
    ],
)
def test_a_bad_schema_is_an_error(db, folder, fields, cause):
    Table(folder, *fields)
    with pytest.raises(psycopg.Error, match=cause):
        attach(db, folder)
