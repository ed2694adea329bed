"""The options that a table takes through LIKE, or from its partitioned parent."""

import pytest
from psycopg import errors

from foreign_tables import create


def options(db, table):
    stored = db.value("SELECT reloptions FROM pg_class WHERE oid = %s::regclass", [table])
    return dict(option.split("=") for option in stored or [])


def test_like(db, folder):
    layout = {"sort_columns": "b", "partition_by": "a", "retention": "1 day"}
    listed = ", ".join(f"{name} = '{value}'" for name, value in layout.items())
    db.execute(f"""CREATE TABLE t (a int, b text NOT NULL) USING carbonlake
                   WITH ({listed}, location = '{folder}/t', fillfactor = 50)""")
    create(db, "f", "a int, b text", folder / "f", updatable="true", **layout)
    for i, (definition, expected) in enumerate([
        ("(LIKE t INCLUDING ALL) USING carbonlake", layout),
        ("(LIKE f INCLUDING ALL) USING carbonlake", layout),
        ("(c int, LIKE t INCLUDING STORAGE) USING carbonlake WITH (sort_columns = 'c')",
         layout | {"sort_columns": "c"}),
        ("(LIKE t INCLUDING ALL EXCLUDING STORAGE) USING carbonlake", {}),
        ("(LIKE t) USING carbonlake", {}),
        ("(LIKE t INCLUDING ALL)", {}),
    ]):  # fmt: skip
        # Each is the first statement of its session, which no hook sees.
        db.another().execute(f"CREATE TABLE t{i} {definition}")
        assert options(db, f"t{i}") == expected, definition
    db.execute("INSERT INTO t0 VALUES (1, 'x')")
    assert db.location("t0") != db.location("t")
    assert db.rows("SELECT sort_columns, path ~ '/a=1/' FROM carbonlake.files('t0')") == [
        ("b", True)
    ]


def test_partitions_take_their_parents(db, folder):
    db.execute("""
        CREATE TABLE p (a int, b int, c int) PARTITION BY LIST (a)
          WITH (sort_columns = 'b', compression = 'snappy');
        CREATE TABLE heap PARTITION OF p FOR VALUES IN (0);
        CREATE TABLE one PARTITION OF p FOR VALUES IN (1) USING carbonlake;
        CREATE TABLE two PARTITION OF p FOR VALUES IN (2) USING carbonlake WITH (sort_columns = 'c');
        ALTER TABLE p SET (index_columns = 'c'), RESET (compression);
        ALTER TABLE p RENAME b TO d;
        CREATE TABLE middle PARTITION OF p DEFAULT PARTITION BY HASH (c);
        CREATE TABLE deep PARTITION OF middle FOR VALUES WITH (MODULUS 1, REMAINDER 0)
          USING carbonlake;
        INSERT INTO p SELECT i, i, i FROM generate_series(0, 3) i""")
    assert options(db, "heap") == {}
    assert options(db, "one") == {"sort_columns": "d", "compression": "snappy"}
    assert options(db, "two") == {"sort_columns": "c", "compression": "snappy"}
    assert options(db, "deep") == {"sort_columns": "d", "index_columns": "c"}
    assert db.column("SELECT sort_columns FROM carbonlake.files('deep')") == ["d"]

    for option, words in [
        (f"location = '{folder}'", "cannot have option"),
        ("sort_columns = 'z'", "does not exist"),
    ]:
        with pytest.raises(errors.Error, match=words):
            db.execute(f"CREATE TABLE bad (a int) PARTITION BY LIST (a) WITH ({option})")
        with pytest.raises(errors.Error, match=words):
            db.execute(f"ALTER TABLE p SET ({option})")
