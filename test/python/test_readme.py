"""The manual's examples run and print what it shows, its links resolve, and it omits nothing."""

import re

import psycopg
import pytest

from manual import (
    DOCS,
    NOT_RUN,
    PAGES,
    README,
    SETUPS,
    anchors,
    examples,
    localized,
    put_files,
    without_code,
)
from tools import ROOT

TERADATA = "## From Teradata\n"
RUNNABLE = [page for page in PAGES if examples(page.read_text()) and page.name not in NOT_RUN]

PUBLIC_NAMES = """
    WITH members AS (
      SELECT classid, objid FROM pg_depend
      WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'carbonlake')
        AND obj_description(objid, classid::regclass::text) NOT LIKE 'Internal%')
    SELECT 'Functions', proname::text FROM pg_proc JOIN members ON (classid, objid) = (tableoid, oid)
    UNION SELECT 'Views', relname FROM pg_class JOIN members ON (classid, objid) = (tableoid, oid)
    UNION SELECT 'Settings', split_part(name, '.', 2) FROM pg_settings WHERE name LIKE 'carbonlake.%'"""
UNKNOWN_OPTIONS = {
    "CREATE FOREIGN TABLE t (a int) SERVER carbonlake OPTIONS (unknown '1')": "Table options",
    "CREATE FOREIGN TABLE t (a int OPTIONS (unknown '1')) SERVER carbonlake OPTIONS (location '/none')": "Table options",
    "ALTER SERVER carbonlake OPTIONS (unknown '1')": "Server and user mapping options",
    "CREATE USER MAPPING FOR PUBLIC SERVER carbonlake OPTIONS (unknown '1')": "Server and user mapping options",
}


def visible_lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def run_example(db, folder, sql, shown=None):
    script = folder / "_example.sql"
    script.write_text(sql)
    options = ["-Xq", "-v", "ON_ERROR_STOP=1", "-f", str(script)]
    printed = db.cluster.run("psql", *options, database=db.database)
    if shown is not None:
        assert visible_lines(printed) == visible_lines(shown)


def test_examples_print_what_is_shown(new_database, folder):
    db = new_database(extension=False)
    found = examples(README.read_text())
    assert found
    for sql, shown in found:
        assert shown
        run_example(db, folder, sql, shown)


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_of_a_page(page, db, folder, bucket):
    put_files(folder, bucket)
    db.execute(bucket.endpoint.create_server("lake"))
    db.execute(f"ALTER DATABASE {db.database} SET carbonlake.default_server = lake")
    found = examples(page.read_text().partition(TERADATA)[0])
    for sql, shown in [(SETUPS.get(page.name, ""), None), *found]:
        run_example(db, folder, localized(sql, folder, bucket), shown)


def test_teradata_examples_leave_the_rows_shown(db):
    section = (DOCS / "migrating.md").read_text().partition(TERADATA)[2]
    setup, *blocks = [sql for sql, _ in examples(section)]
    statements = [statement for block in blocks for statement in block.split("\n\n")]
    assert len(statements) > 10
    for statement in statements:
        db.execute(setup)
        db.execute(statement)
        pairs = re.findall(r"\((\d+), (\d+)\)", statement.rpartition("-- Leaves")[2])
        expected = [(int(key), int(amount)) for key, amount in pairs]
        assert db.rows("SELECT id, amount FROM sales ORDER BY id") == expected, statement
        db.execute("DROP TABLE sales, fixes, stores")


def test_the_reference_has_exactly_the_public_names(db):
    db.execute("LOAD 'carbonlake'")
    public = set(db.rows(PUBLIC_NAMES))
    # PostgreSQL itself refuses a native table's unknown option, and lists no others.
    parsers = (ROOT / "src/pg/native/options.c").read_text()
    public |= {("Table options", name) for name in re.findall(r'\{"(\w+)", parse_', parsers)}
    for statement, heading in UNKNOWN_OPTIONS.items():
        with pytest.raises(psycopg.Error, match="unknown") as refusal:
            db.execute(statement)
        valid = refusal.value.diag.message_hint.partition(":")[2]
        public |= {(heading, name) for name in re.findall(r"\w+", valid)}

    listed = set()
    for section in (DOCS / "reference.md").read_text().split("\n## ")[1:]:
        first_cells = "".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE))
        listed |= {
            (section.partition("\n")[0], name) for name in re.findall(r"`(\w+)", first_cells)
        }
    assert listed == public


def test_the_libraries_to_install_are_those_of_the_build():
    needed = re.search(
        r"BUILD_PACKAGES=\((.*?)\)", (ROOT / "test/tools/packages.sh").read_text(), re.DOTALL
    )
    listed = re.search(
        r"apt-get install (g\+\+.*?)\nmake", (DOCS / "install.md").read_text(), re.DOTALL
    )
    assert set(re.sub("#.*", "", needed[1]).split()) == set(listed[1].split()) - {
        "\\",
        "postgresql-server-dev-15",
    }


def test_every_page_is_listed():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


@pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name
)
def test_links_resolve(page):
    def resolves(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", without_code(page))
    assert [link for link in links if not resolves(*link)] == []
