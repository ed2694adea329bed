"""carbonlake.load: its files, its commit, what PostgreSQL applies to its rows, and bad rows."""

import datetime
import gzip
import threading
import time
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness.peers import read_delta
from loading import load, loaded, refusal, save

REJECTED = "SELECT line, column_name, content FROM carbonlake.rejected_rows ORDER BY line"


def create(db, folder, kind, columns, name="t"):
    if kind == "native":
        options = f"USING carbonlake WITH (location = '{folder}/{name}', sort_columns = 'id')"
        db.execute(f"CREATE TABLE {name} ({columns}) {options}")
    else:
        options = f"SERVER carbonlake OPTIONS (location '{folder}/{name}', \"create\" 'true')"
        db.execute(f"CREATE FOREIGN TABLE {name} ({columns}) {options}")


def versions(db):
    return db.value("SELECT count(*) FROM carbonlake.history('t')")


@pytest.mark.parametrize("kind", ["native", "foreign"])
def test_files_make_one_commit(db, folder, kind):
    create(db, folder, kind, "id int NOT NULL, name text DEFAULT 'none'")
    files = folder / "in (copy)"
    (files / "sub").mkdir(parents=True)
    (files / "a.CSV").write_text("id,name\n1,a\n")
    (files / "b.tsv.gz").write_bytes(gzip.compress(b"name\tid\nb\t2\n"))
    (files / "sub/c.csv").write_text("id\n3\n")
    (files / "notes.md").write_text("no data")
    (files / "_SUCCESS").write_text("done")

    before = versions(db)
    assert load(db, "t", files) == 3
    assert "notes.md" in db.notices[-1]
    assert versions(db) == before + 1
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "a"), (2, "b"), (3, "none")]

    (files / "z.csv").write_text("id,name\n4,d\n,e\n")
    message = refusal(db, "t", files, overwrite=True)
    assert f'file "{files}/z.csv", line 3, column id' in message
    assert "not-null" in message
    assert db.value("SELECT count(*) FROM t") == 3

    with db.transaction():
        assert load(db, "t", files / "*.gz", overwrite=True) == 1
        assert db.column("SELECT id FROM t") == [2]
        assert db.another().value("SELECT count(*) FROM t") == 3
    assert versions(db) == before + 2
    newest = (
        "SELECT parameters ->> 'mode' FROM carbonlake.history('t') ORDER BY version DESC LIMIT 1"
    )
    assert db.value(newest) == "Overwrite"
    assert read_delta(folder / "t").to_pylist() == [{"id": 2, "name": "b"}]

    pq.write_table(pa.table({"id": [9]}), files / "d.parquet")
    assert "together" in refusal(db, "t", files)
    assert load(db, "t", files, format="parquet") == 1
    assert "does not exist" in refusal(db, "t", files / "missing.csv")
    assert "matches" in refusal(db, "t", files / "*.json")
    (folder / "empty").mkdir()
    assert "no file to load" in refusal(db, "t", folder / "empty", overwrite=True)


def test_files_come_from_s3(db, bucket):
    db.execute(bucket.endpoint.create_server("lake"))
    db.execute("CREATE TABLE t (id int, name text) USING carbonlake")
    rows = "".join(f"{i},{i:0100}\n" for i in range(100_000))
    parquet = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": [-2]}), parquet)
    bucket.put("in/a b.csv", rows.encode())
    bucket.put("in/c.csv.gz", gzip.compress(b"id\n-1\n"))
    bucket.put("other/d.parquet", parquet.getvalue().to_pybytes())
    bucket.put("other/e.csv", b"id\nx\n")

    assert load(db, "t", f"{bucket.url}/in", server="lake") == 100_001
    assert load(db, "t", f"{bucket.url}/*/*.parquet", server="lake") == 1
    assert db.rows("SELECT min(id), count(*) FILTER (WHERE name::int = id) FROM t") == [
        (-2, 100_000)
    ]
    url = f"{bucket.url}/other/e.csv"
    assert f'file "{url}", line 2' in refusal(db, "t", url, server="lake")


def test_a_load_that_spills_equals_copy(db, folder):
    columns = "id int, city text, amount numeric(9,2), at timestamptz, weight float8, tag uuid"
    db.execute(
        f"CREATE TABLE heap ({columns});"
        "INSERT INTO heap SELECT i, nullif('city ' || i * 7 % 101, 'city 5'), i / 7.0,"
        " '2024-01-01'::timestamptz + i * interval '1.5 s', sqrt(i), md5(i::text)::uuid"
        " FROM generate_series(1, 130000) i;"
        f"COPY heap TO '{folder}/heap.csv' (FORMAT csv);"
        f"CREATE TABLE t ({columns}) USING carbonlake"
        " WITH (sort_columns = 'city', index_columns = 'id', blocklet_rows = 10000);"
        "SET carbonlake.memory_limit = '16MB'"
    )
    assert load(db, "t", folder / "heap.csv") == 130_000
    assert (
        db.rows("(TABLE t EXCEPT ALL TABLE heap) UNION ALL (TABLE heap EXCEPT ALL TABLE t)") == []
    )
    assert db.rows("SELECT * FROM carbonlake.verify('t')") == []
    assert db.lake_node("SELECT * FROM t WHERE city = 'city 7'")["Blocklets Read"] <= 2


RULED = """
CREATE TABLE {t} (
  id int GENERATED ALWAYS AS IDENTITY, gone int, store int REFERENCES stores, qty positive,
  note text DEFAULT 'none', twice int GENERATED ALWAYS AS (qty * 2) STORED, CHECK (twice < 100)
) {using};
ALTER TABLE {t} DROP gone;
CREATE TRIGGER a BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION mend();
CREATE TRIGGER b AFTER INSERT ON {t} REFERENCING NEW TABLE AS added EXECUTE FUNCTION tally();
"""


def test_constraints_defaults_and_triggers_apply_as_in_copy(db, folder):
    db.execute("""
        CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
        CREATE TABLE stores (id int PRIMARY KEY);
        INSERT INTO stores VALUES (1);
        CREATE TABLE tallies (name name, total bigint);
        CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          NEW.note = upper(NEW.note);
          RETURN CASE WHEN NEW.qty <> 13 THEN NEW END;
        END $$;
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO tallies SELECT TG_TABLE_NAME, sum(twice) FROM added;
          RETURN NULL;
        END $$""")
    db.execute(RULED.format(t="t", using="USING carbonlake") + RULED.format(t="heap", using=""))
    for columns, body in [
        ("qty,store", "1,1\n13,1\n2,\n"),
        ("id,qty,note", "70,3,x\n"),
        ("qty", ""),
    ]:
        path = save(folder, f"{columns}\n{body}")
        copied = db.execute(f"COPY heap ({columns}) FROM '{path}' (FORMAT csv, HEADER)").rowcount
        assert load(db, "t", path) == copied
    assert db.rows("TABLE t ORDER BY id") == db.rows("TABLE heap ORDER BY id")
    assert db.column("SELECT total FROM tallies") == [6, 6, 6, 6, None, None]

    for content, parts in [
        ("qty\n1\n50\n", ["t_twice_check", "line 3"]),
        ("qty\n0\n", ["domain positive", "line 2, column qty"]),
        ("qty,note\n,x\n", ["domain positive", "line 2, column qty"]),
        ("qty,store\n1,2\n", ["foreign key"]),
        ("qty,twice\n1,2\n", ["generated column"]),
    ]:
        message = refusal(db, "t", save(folder, content))
        assert all(part in message for part in parts), message
    assert db.value("SELECT count(*) FROM t") == 3


def test_partitions_are_routed(db, folder):
    db.execute("""
        CREATE TABLE t (id int, name text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10) USING carbonlake;
        CREATE TABLE high (name text, id int) USING carbonlake;
        ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
        INSERT INTO t VALUES (5, 'old')""")
    path = save(folder, "1,a\n11,b\n")
    assert load(db, "t", path, overwrite=True) == 2
    assert (db.rows("TABLE low"), db.rows("TABLE high")) == ([(1, "a")], [("b", 11)])
    assert "partition constraint" in refusal(db, "low", path)
    assert "line 2" in refusal(db, "t", save(folder, "1,a\n21,b\n"))


@pytest.mark.parametrize("kind", ["native", "foreign"])
@pytest.mark.parametrize("check", ["", "CHECK (id <> 7)"])
def test_bad_rows_are_skipped_up_to_a_limit(db, folder, kind, check):
    create(db, folder, kind, f"id int NOT NULL {check}, day date")
    path = save(folder, b"id,day\n1,\nx,\n2\n,2024-01-01\n3,infinity\n4,\xff\n7,\n8,2 Jan 2024\n")
    bad = [(3, "id", "x,"), (4, "day", "2"), (5, None if check else "id", ",2024-01-01")]
    bad += [(6, "day", "3,infinity"), (7, "day", "4,?")] + ([(8, None, "7,")] if check else [])

    assert "max_errors" in refusal(db, "t", path, max_errors=len(bad) - 1)
    assert db.rows(REJECTED) == []
    assert load(db, "t", path, max_errors=len(bad)) == 8 - len(bad)
    assert db.notices[-1] == f"skipped {len(bad)} bad rows"
    assert db.column("SELECT id FROM t ORDER BY id") == ([1, 8] if check else [1, 7, 8])
    assert db.rows(REJECTED) == bad
    first = "SELECT table_name::text, file, error FROM carbonlake.rejected_rows WHERE line = 3"
    assert db.rows(first) == [("t", str(path), 'invalid input syntax for type integer: "x"')]
    db.execute("DROP TABLE t" if kind == "native" else "DROP FOREIGN TABLE t")
    assert db.rows(REJECTED) == []


def test_a_delta_log_s_rules_and_types_hold(db, folder):
    write_deltalake(folder / "t", pa.table({"id": pa.array([1], pa.int16()), "other": ["a"]}))
    DeltaTable(folder / "t").alter.add_constraint({"positive": "id > 0"})
    for name, id_type in [("same", "int2"), ("wider", "int8")]:
        options = f"SERVER carbonlake OPTIONS (location '{folder}/t')"
        db.execute(f"CREATE FOREIGN TABLE {name} (id {id_type}) {options}")
        message = refusal(db, name, save(folder, "2\n-3\n"))
        assert '"positive"' in message
        assert "line 2" in message
        assert "line 1" in refusal(db, name, save(folder, "40000\n"))
    assert load(db, "same", save(folder, "2\n-3\n"), max_errors=1) == 1
    assert load(db, "wider", save(folder, "4\n")) == 1
    assert sorted(read_delta(folder / "t")["id"].to_pylist()) == [1, 2, 4]


def test_a_load_follows_the_table_s_state(db, folder):
    db.execute("CREATE TABLE t (id int, gone int) USING carbonlake WITH (flush_interval = '1h')")
    assert load(db, "t", save(folder, "1,1\n")) == 1
    assert read_delta(db.location("t")).num_rows == 1
    db.execute("INSERT INTO t VALUES (2)")
    assert load(db, "t", save(folder, "3,3\n"), overwrite=True) == 1
    with db.transaction():
        db.execute("ALTER TABLE t DROP gone, ADD name text DEFAULT 'new'")
        assert load(db, "t", save(folder, "4,d\n")) == 1
        assert loaded(db, "t", save(folder, "9,z\n"), overwrite=True) == ["(9,z)"]
        assert load(db, "t", save(folder, "id\n5\n")) == 1
    assert db.rows("TABLE t ORDER BY id") == [(3, "new"), (4, "d"), (5, "new")]


def test_privileges(db, folder):
    loader, owner = f"{db.database}_loader", f"{db.database}_owner"
    db.execute(f"""
        CREATE ROLE {loader} LOGIN; CREATE ROLE {owner} LOGIN IN ROLE pg_read_all_data;
        CREATE TABLE t (id int, secret text) USING carbonlake;
        CREATE TABLE heap (id int);
        ALTER TABLE t OWNER TO {owner}""")
    user, path = db.another(user=loader), save(folder, "id\n1\nx\n")
    assert "permission denied for table t" in refusal(user, "t", path)
    db.execute(f"GRANT INSERT (id) ON t TO {loader}")
    assert "pg_read_server_files" in refusal(user, "t", path)
    db.execute(f"GRANT pg_read_server_files TO {loader}")
    assert 'column "secret"' in refusal(user, "t", save(folder, "1,a\n"))
    assert "permission denied for table t" in refusal(user, "t", path, overwrite=True)
    assert load(user, "t", path, max_errors=1) == 1

    other = db.another(user=owner)
    assert other.rows(REJECTED) == []
    assert other.execute("DELETE FROM carbonlake.rejected_rows").rowcount == 0
    assert user.rows(REJECTED) == [(3, "id", "x")]
    assert user.execute("DELETE FROM carbonlake.rejected_rows").rowcount == 1

    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert "row-level security" in refusal(user, "t", path)
    assert "not a lake table" in refusal(db, "heap", path)
    db.execute("SET default_transaction_read_only = on")
    assert "read-only" in refusal(db, "t", path)


def test_parquet_is_cast_as_insert_would(db, folder):
    db.execute("""
        CREATE DOMAIN small AS int CHECK (VALUE < 100);
        CREATE TABLE t (id int2, code varchar(3), price numeric(6,1), at timestamp(0), day date,
                        tags small[], region text, fixed int DEFAULT 5) USING carbonlake""")
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 600_000)
    data = pa.table(
        {
            "ID": [1, 40_000, 3, 4, 5],
            "code": ["äöü", "a", "abcd", "a", "a\0"],
            "price": [Decimal("1.25")] * 5,
            "at": [moment] * 5,
            "day": [moment.date()] * 5,
            "tags": pa.array([[1, None], [], [], [100], []], pa.list_(pa.int32())),
        }
    )
    (folder / "in/region=north").mkdir(parents=True)
    pq.write_table(data, folder / "in/region=north/a.parquet")
    assert 'a.parquet", row 2, column id' in refusal(db, "t", folder / "in")
    assert load(db, "t", folder / "in", max_errors=4) == 1
    row = '(1,äöü,1.3,"2024-01-02 03:04:06",2024-01-02,"{1,NULL}",north,5)'
    assert db.value("SELECT t::text FROM t") == row
    assert [r[:2] for r in db.rows(REJECTED)] == [(2, "id"), (3, "code"), (4, "tags"), (5, "code")]

    db.execute("CREATE TABLE narrow (id bigint CHECK (id > 0), day date) USING carbonlake")
    assert "ignore_extra_columns" in refusal(db, "narrow", folder / "in")
    assert len(loaded(db, "narrow", db.location("t"), ignore_extra_columns=True)) == 1
    assert "is for CSV" in refusal(db, "t", folder / "in", delimiter=";")
    pq.write_table(pa.table({"day": ["01/02/2024"]}), folder / "text.parquet")
    assert "of type text" in refusal(db, "narrow", folder / "text.parquet")


def test_progress_is_reported_and_a_cancel_loads_nothing(db, folder):
    db.execute("""
        CREATE FUNCTION pause(id int) RETURNS bool LANGUAGE sql AS
          'SELECT pg_sleep(CASE id WHEN 3 THEN 60 ELSE 0 END) IS NOT NULL';
        CREATE TABLE t (id int CHECK (pause(id))) USING carbonlake""")
    path, watcher, seen = save(folder, "1\nx\n2\n3\n"), db.another(), []
    query = (
        "SELECT table_name::text, operation, files_total, bytes_total, rows_done, rows_skipped"
        " FROM carbonlake.progress WHERE rows_done = 2"
    )

    def watch():
        deadline = time.monotonic() + 30
        while not seen and time.monotonic() < deadline:
            time.sleep(0.02)
            seen.extend(watcher.rows(query))
        db.cancel()

    thread = threading.Thread(target=watch)
    thread.start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        load(db, "t", path, max_errors=5)
    thread.join()
    assert seen == [("t", "load", 1, 8, 2, 1)]
    assert db.rows("TABLE carbonlake.progress") == db.rows("TABLE t") == []
