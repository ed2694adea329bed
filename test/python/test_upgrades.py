"""Released SQL objects change only through upgrade scripts, and those lose nothing."""

import json
import re
from pathlib import Path

import psycopg
import pyarrow.parquet
import pytest

from tools import ROOT

VERSION = re.search(r"default_version = '(.*)'", (ROOT / "extension.control").read_text())[1]
RELEASED = {
    path.stem.removeprefix("carbonlake--"): path.read_text()
    for path in ROOT.glob("upgrades/released/*.sql")
}
SCRIPT = "".join(path.read_text() for path in sorted(ROOT.glob("src/pg/sql/*.sql")))

# Leaves rows in each of the extension's tables.
USE = """
    CREATE TABLE {0} (a int) USING carbonlake WITH (flush_interval = '1 hour');
    SELECT carbonlake.load('{0}', '{1}', options => '{{"max_errors": 1}}');
    SELECT carbonlake.preaggregate('{0}', 'total', measures => '{{sum(a)}}');
    INSERT INTO {0} VALUES (4);"""
TRACES = """
    SELECT (SELECT sum(a) FROM {0}), t.tail_rows, p.name, r.content, l.num_rows
    FROM carbonlake.tables t JOIN carbonlake.preaggregates p USING (table_name)
    JOIN carbonlake.rejected_rows r USING (table_name)
    JOIN carbonlake.maintenance_log l USING (table_name)
    WHERE table_name = '{0}'::regclass AND l.operation = 'load'"""

NEW_VIEW = "CREATE VIEW carbonlake.added AS SELECT 1 AS a;"
NEW_GRANT = "GRANT SELECT ON carbonlake.added TO PUBLIC;"


@pytest.fixture
def install(db):
    """install(versions, sql) gives the server's installation a script, until the test ends."""
    extensions = Path(
        db.value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"), "extension"
    )
    added = []

    def add(versions, sql):
        path = extensions / f"carbonlake--{versions}.sql"
        with path.open("x") as script:
            added.append(path)
            script.write(sql)
        path.chmod(0o644)

    yield add
    for path in added:
        path.unlink()


def definitions(db):
    """The extension's objects, which only a dump for pg_upgrade spells out, without their OIDs."""
    dump = db.cluster.run("pg_dump", "--schema-only", "--binary-upgrade", database=db.database)
    varying = r"binary_upgrade_(set_next|create_empty)|relfrozenxid|oid = '\d+'|^\\(un)?restrict"
    dumped_tables = """SELECT unnest(extconfig)::regclass || ' ' || unnest(extcondition)
                       FROM pg_extension ORDER BY 1"""
    lines = [line for line in dump.splitlines() if not re.search(varying, line)]
    return lines + db.column(dumped_tables)


@pytest.fixture
def upgraded_and_fresh(new_database, folder):
    """upgraded_and_fresh(old, new) returns the definitions that each way to version `new` gives.

    Today's library uses the old objects first, as it does between a restart and the update.
    """
    rows = folder / "rows.csv"
    rows.write_text("1\n2\nthree\n")

    def use(db, table):
        for statement in USE.format(table, rows).split(";"):
            db.execute(statement)

    def compare(old, new):
        upgraded, fresh = new_database(extension=False), new_database(extension=False)
        fresh.execute(f"CREATE EXTENSION carbonlake VERSION '{new}'")
        upgraded.execute(f"CREATE EXTENSION carbonlake VERSION '{old}'")
        use(upgraded, "before")
        upgraded.another().execute(f"ALTER EXTENSION carbonlake UPDATE TO '{new}'")
        use(upgraded, "after")
        for table in ("before", "after"):
            assert upgraded.rows(TRACES.format(table)) == [(7, 1, "total", "three", 2)]
        upgraded.execute("DROP TABLE before, after")
        return definitions(upgraded), definitions(fresh)

    return compare


def without_comments(script):
    return [line for line in script.splitlines() if line and not line.lstrip().startswith("--")]


def test_a_released_version_keeps_its_script():
    assert RELEASED
    assert without_comments(SCRIPT) == without_comments(RELEASED.get(VERSION, SCRIPT)), (
        f"src/pg/sql has changed since {VERSION} was released: see docs/development.md#releasing"
    )


@pytest.mark.parametrize("old", sorted(RELEASED))
def test_a_released_version_upgrades_to_this_one(old, install, upgraded_and_fresh):
    if old != VERSION:
        install(old, RELEASED[old])
    upgraded, fresh = upgraded_and_fresh(old, VERSION)
    assert upgraded == fresh


@pytest.mark.parametrize("forgotten", ["", NEW_GRANT], ids=["complete", "incomplete"])
def test_the_upgrade_to_a_made_up_version_is_judged(forgotten, install, upgraded_and_fresh):
    install("next", SCRIPT + NEW_VIEW + NEW_GRANT)
    install(f"{VERSION}--next", (NEW_VIEW + NEW_GRANT).removesuffix(forgotten))
    upgraded, fresh = upgraded_and_fresh(VERSION, "next")
    assert "CREATE VIEW carbonlake.added AS" in upgraded
    assert (upgraded == fresh) == (not forgotten)


def test_a_version_without_an_upgrade_script_is_found(install, upgraded_and_fresh):
    install("next", SCRIPT + NEW_VIEW)
    with pytest.raises(psycopg.Error, match="has no update path"):
        upgraded_and_fresh(VERSION, "next")


def test_the_version_is_the_same_everywhere(db):
    meta = json.loads((ROOT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["carbonlake"]["version"] == VERSION
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text()
    db.execute("CREATE TABLE t USING carbonlake AS SELECT 1 AS a")
    (file,) = db.location("t").glob("*.parquet")
    assert f"version {VERSION} " in pyarrow.parquet.read_metadata(file).created_by


def test_the_extension_refuses_an_ordinary_roles_schema(new_database):
    db = new_database(extension=False)
    db.execute("CREATE SCHEMA carbonlake AUTHORIZATION pg_monitor")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not a superuser"):
        db.execute("CREATE EXTENSION carbonlake")
    db.execute("ALTER SCHEMA carbonlake OWNER TO CURRENT_USER; CREATE EXTENSION carbonlake")
