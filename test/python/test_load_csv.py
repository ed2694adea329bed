"""CSV as people save it: each file gives the clean file's rows, or an error with the remedy."""

import csv
import gzip
import io
import random

import pyarrow as pa
import pytest

from loading import load, loaded, refusal, save

HEADER = "id,full_name,price,day\n"
BODY = '1,Zoë,1234.50,2024-01-02\n2,"a,b;""c""",-7.25,2024-11-25\n3,,,\n'
CLEAN = HEADER + BODY
ROWS = ["(1,Zoë,1234.50,2024-01-02)", '(2,"a,b;""c""",-7.25,2024-11-25)', "(3,,,)"]


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(
        "CREATE TABLE t (id int, full_name text, price numeric(10,2), day date) USING carbonlake"
    )
    return module_db


@pytest.fixture
def folder(module_folder):
    return module_folder


def resaved(text, change=lambda row: row, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(row) for row in csv.reader(io.StringIO(text)))
    return out.getvalue()


def zstd(data):
    return pa.compress(data, codec="zstd", asbytes=True)


def dated(first, second):
    return CLEAN.replace("2024-01-02", first).replace("2024-11-25", second)


SEMICOLONS = resaved(CLEAN, delimiter=";")
GERMAN = SEMICOLONS.replace("1234.50", "1.234,50").replace("-7.25", "-7,25")

SAME = {
    "clean": (CLEAN, {}),
    "no header": (BODY, {}),
    "no final newline": (CLEAN.rstrip(), {}),
    "bom": ("\ufeff" + CLEAN, {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "ctrl-z": (CLEAN + "\x1a", {}),
    "utf-16": (CLEAN.encode("utf-16"), {}),
    "utf-16be unmarked": (CLEAN.encode("utf-16-be"), {}),
    "utf-32": (CLEAN.encode("utf-32"), {}),
    "windows": (CLEAN.encode("cp1252"), {"encoding": "WIN1252"}),
    "semicolons": (SEMICOLONS, {}),
    "tabs": (resaved(CLEAN, delimiter="\t"), {}),
    "tabs, no header": (resaved(BODY, delimiter="\t"), {}),
    "tildes": (resaved(CLEAN, delimiter="~"), {"delimiter": "~"}),
    "sep line": ("sep=~\n" + resaved(CLEAN, delimiter="~"), {}),
    "all quoted": (resaved(CLEAN, quoting=csv.QUOTE_ALL), {"quoted_nulls": True}),
    "backslashes": (CLEAN.replace('""c""', r"\"c\""), {"escape": "\\"}),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n  \n"), {}),
    "empty rows": (CLEAN + ",,,\n,,,\n", {}),
    "title": ('"Sales, 2024",,,\nMade on,2024-12-01\n\n' + CLEAN, {}),
    "title, no header": ("Sales\n" + BODY, {"skip_lines": 1}),
    "header spelling": (" ID ,Full Name,PRICE,Day\n" + BODY, {}),
    "header order": (resaved(CLEAN, lambda row: row[::-1]), {}),
    "foreign header": ("a,b,c,d\n" + BODY, {"header": True}),
    "columns": (
        resaved(BODY, lambda row: ["x", *row[::-1]]),
        {"columns": [None, "day", "price", "full_name", "id"]},
    ),
    "extra column": (resaved(CLEAN, lambda row: ["x", *row]), {"ignore_extra_columns": True}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), {}),
    "trailing delimiter in rows": (HEADER + BODY.replace("\n", ",\n"), {}),
    "spaces": (CLEAN.replace(",", ", ").replace("a, b", "a,b"), {}),
    "null words": (CLEAN.replace("3,,,", "3,NULL,NA,NULL"), {"null": ["NULL", "NA"]}),
    "german numbers": (GERMAN, {"decimal_comma": True, "thousands": "."}),
    "french numbers": (GERMAN.replace(".", "\u202f"), {"decimal_comma": True, "thousands": " "}),
    "day first": (dated("02/01/2024", "25.11.24"), {"date_format": "DD/MM/YYYY"}),
    "month first": (dated("1/2/2024", "2024-11-25"), {"date_format": "%m/%d/%Y %H:%M"}),
    "compact dates": (dated("02012024", "251124"), {"date_format": "DDMMYYYY"}),
    "compact, year first": (dated("20240102", "241125"), {"date_format": "YYYYMMDD"}),
    "year first": (dated("24-Jan-02", "24/11/25"), {"date_format": "YMD"}),
    "dates with one reading": (dated("2 Jan 2024", "25/11/2024"), {}),
    "gzip members": (gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode("utf-8")), {}),
    "zstd frames of utf-16": (zstd(HEADER.encode("utf-16")) + zstd(BODY.encode("utf-16-le")), {}),
}


@pytest.mark.parametrize("name", SAME)
def test_ordinary_files_give_the_clean_rows(db, folder, name):
    content, options = SAME[name]
    assert loaded(db, "t", save(folder, content), **options) == ROWS


REFUSED = {
    "ambiguous date": (
        dated("01/02/2024", "25/11/2024"),
        {"max_errors": 9},
        ["is ambiguous", "date_format", "line 2, column day"],
    ),
    "short year": (dated("2024-01-02", "25/11/24"), {}, ["is ambiguous", "line 3"]),
    "wrong order": (dated("1/2/2024", "11/25/2024"), {"date_format": "DMY"}, ["date_format"]),
    "two months": (dated("Jan Feb 2024", ""), {"date_format": "DMY"}, ["line 2, column day"]),
    "decimal comma": (GERMAN, {}, ["decimal_comma", 'line 2, column price: "1.234,50"']),
    "thousands": (GERMAN, {"decimal_comma": True}, ['"thousands"', "line 2, column price"]),
    "bad grouping": (SEMICOLONS, {"decimal_comma": True, "thousands": "."}, ['"1234.50"']),
    "encoding": (CLEAN.encode("latin-1"), {}, ['"encoding"', "line 2, column full_name"]),
    "not in the encoding": (CLEAN, {"encoding": "ASCII"}, ["line 2, column full_name"]),
    "half a character": (CLEAN.encode("utf-16") + b"4", {}, ["line 5"]),
    "zero byte": (CLEAN.replace("Zo", "Z\0"), {}, ["zero byte", "line 2"]),
    "null word": (CLEAN + "4,x,N/A,\n", {}, ['option "null"', "line 5, column price"]),
    "short row": (HEADER + '1,"a\r\nb\nc",,\n\n2,x\n', {}, ["2 fields instead of 4", "line 6"]),
    "long row": (CLEAN + "4,a,1,2024-01-01,\n", {}, ["5 fields instead of 4", "line 5"]),
    "unclosed quote": (CLEAN + '4,"x,,\n5,y,,\n', {"max_errors": 9}, ["never closed", "line 5"]),
    "runaway quote": (CLEAN + '4,"x,,\n5,"y",,\n', {"max_errors": 9}, ["closing quote", "line 5"]),
    "unknown name": (CLEAN.replace("price", "cost"), {}, ['"cost"', "ignore_extra_columns"]),
    "name twice": (CLEAN.replace("price", "ID"), {}, ['"id" twice']),
    "unnamed values": (resaved(CLEAN, lambda r: [r[0].strip("id"), *r]), {}, ["field 1", "line 2"]),
    "foreign header": ("a,b,c,d\n" + BODY, {}, ['"header"', "line 1"]),
    "row above the header": (BODY + CLEAN, {}, ['"skip_lines" to 3']),
    "two delimiters": ("1,a;b;c;d,2,\n", {}, ['"delimiter"']),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-4], {}, ["cut short"]),
    "cut zstd": (zstd(CLEAN.encode())[:-4], {}, ["cut short"]),
    "spreadsheet": (b"PK\3\4....", {}, ["spreadsheet"]),
    "unknown option": (CLEAN, {"delim": ";"}, ['"delim"', "delimiter"]),
    "long delimiter": (CLEAN, {"delimiter": "||"}, ["one ASCII character"]),
    "negative limit": (CLEAN, {"max_errors": -1}, ["whole number"]),
    "unknown encoding": (CLEAN, {"encoding": "klingon"}, ["klingon"]),
    "bad date format": (CLEAN, {"date_format": "YYYY-DD-MM"}, ["date_format"]),
    "unknown column": (BODY, {"columns": ["id", "nope"]}, ['"nope"']),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(db, folder, name):
    content, options, parts = REFUSED[name]
    message = refusal(db, "t", save(folder, content), **options)
    assert [part for part in parts if part not in message] == [], message
    assert db.value("SELECT count(*) FROM t") == 0


def test_datestyle_never_decides(db, folder):
    db.execute("CREATE TABLE days (d date, ts timestamp, a date[], r daterange) USING carbonlake")
    row = '01/02/2024;01/02/2024 3:04 PM;{01/02/2024};"[01.02.2024,02.02.2024)"\n'
    expected = '(2024-02-01,"2024-02-01 15:04:00",{2024-02-01},"[2024-02-01,2024-02-02)")'
    for order in ["DMY", "YMD", "MDY"]:
        db.execute(f"SET DateStyle = 'ISO, {order}'")
        assert loaded(db, "days", save(folder, row), date_format="DMY") == [expected]
        for column, text in zip(["d", "ts", "a", "r"], row.split(";"), strict=True):
            assert "is ambiguous" in refusal(db, "days", save(folder, f"{column};\n{text}"))


def test_a_compact_time_is_no_second_date(db, folder):
    db.execute("CREATE TABLE stamps (ts timestamp) USING carbonlake")
    path = save(folder, "02012024 103000\n")
    assert loaded(db, "stamps", path, date_format="DDMMYYYY") == ['("2024-01-02 10:30:00")']


def test_empty_things(db, folder):
    assert loaded(db, "t", save(folder, "")) == []
    assert loaded(db, "t", save(folder, HEADER)) == []
    assert loaded(db, "t", save(folder, '1,"","",""\n2,5" disk,,\n')) == [
        '(1,"",,)',
        '(2,"5"" disk",,)',
    ]
    assert loaded(db, "t", save(folder, "1,,,\n2,\\N,,\n"), null="\\N") == ['(1,"",,)', "(2,,,)"]
    assert loaded(db, "t", save(folder, ",,,\n\n"), keep_empty_rows=True) == ["(,,,)"]
    assert loaded(db, "t", save(folder, "id\n\n1\n"), keep_empty_rows=True) == ["(,,,)", "(1,,,)"]
    assert loaded(db, "t", save(folder, ",,,\n")) == []
    assert db.notices[-1] == "left out 1 empty row"


@pytest.mark.parametrize("threads", [1, 4])
def test_pieces_end_between_rows(db, folder, threads):
    """Quoted line ends lie everywhere, and some rows are longer than a piece."""
    generator = random.Random(threads)
    texts = [
        "".join(generator.choices('ab,"\r\n é', k=300_000 if i % 9000 == 1 else i % 40 + 1))
        for i in range(20_000)
    ]
    out = io.StringIO()
    csv.writer(out).writerows([("id", "full_name"), *enumerate(texts)])
    content = out.getvalue()
    with db.transaction(force_rollback=True):
        db.execute(f"SET LOCAL carbonlake.max_threads = {threads}")
        load(db, "t", save(folder, gzip.compress(content.encode("utf-16"), 1)))
        assert db.column("SELECT full_name FROM t ORDER BY id") == texts
    line = len(content.splitlines()) + 1
    assert f"line {line}, column id" in refusal(db, "t", save(folder, content + "x,y\n"))


def test_another_server_encoding(new_database, folder):
    latin = new_database(encoding="LATIN1")
    latin.execute('CREATE TABLE t ("größe" text, c char(2)) USING carbonlake')
    assert loaded(latin, "t", save(folder, "GRÖßE,c\né,ü\n")) == ['(é,"ü ")']
    assert "line 2, column größe" in refusal(latin, "t", save(folder, "a,b\n€,c\n"))
