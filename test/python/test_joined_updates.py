"""Changes through a join to a large table, whose rows are sorted by TID and fetched in batches."""

from twins import assert_same, create_twins


def test_rows_of_files_and_of_the_tail(db):
    rows = "SELECT g AS a, md5(g::text) AS s, 0 AS n FROM generate_series(1, 110000) g"
    create_twins(db, "t", rows, "sort_columns = 's', file_size = '500kB', flush_interval = '1h'")
    db.execute("CREATE TABLE picks AS SELECT generate_series(1, 110400, 20) AS a; ANALYZE picks")
    update = "UPDATE @ x SET n = n + p.a FROM picks p WHERE x.a = p.a"
    assert any("ctid" in line for line in db.column(f"EXPLAIN {update}".replace("@", "t")))
    for change in [
        "INSERT INTO @ SELECT generate_series(110001, 110200), 'tail', 0",
        update,
        "MERGE INTO @ x USING picks p ON x.a = p.a WHEN MATCHED THEN UPDATE SET n = -n"
        " WHEN NOT MATCHED THEN INSERT VALUES (p.a, 'new', 1)",
    ]:
        for name in ("t", "t_heap"):
            db.execute(change.replace("@", name))
    assert len(assert_same(db, "t", "SELECT * FROM @ WHERE n <> 0")) == 1 + 5520
    assert_same(db, "t", "SELECT count(*), sum(a) FROM @")
