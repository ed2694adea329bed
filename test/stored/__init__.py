"""Tables that each release wrote, and what both their maker and their test need. See README.md."""

import hashlib
import json
import re
from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(script.parent for script in FOLDER.glob("*/make.sql"))

# For each of the extension's tables, what selects the rows of the lake table %s.
BY_UUID = (
    "table_uuid = (SELECT table_uuid FROM carbonlake.native_tables WHERE relid = %s::regclass)"
)
CATALOGS = {
    "native_commits": BY_UUID,
    "native_tail": BY_UUID,
    "native_tables": "relid = %s::regclass",
    "preaggregate_definitions": "tbl = %s::regclass",
}


def statements(release, folder):
    """Those of make.sql, each with the comments before it."""
    script = (release / "make.sql").read_text(encoding="utf-8")
    return script.replace("$FOLDER", str(folder)).split(";\n")[:-1]


def queries(release):
    """Pairs of a query and the counter of its plan that must not be zero."""
    return re.findall(r"(.*); -- (.*)", (release / "queries.sql").read_text(encoding="utf-8"))


def read_json(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


def digest(db, query):
    """The number of a query's rows, and a hash of their text in any order."""
    rows = sorted(db.column(f"SELECT r::text FROM ({query}) r"))
    return f"{len(rows)} rows, {hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]}"


def describe_indexes(db, table):
    return db.column(f"""
        SELECT DISTINCT concat_ws(' | ', sort_columns, inverted_indexes, key_indexes, column_groups)
        FROM carbonlake.files('{table}') ORDER BY 1""")


def describe_history(db, table):
    return db.column(f"""
        SELECT concat_ws(' ', version, operation, metrics ->> 'numOutputRows')
        FROM carbonlake.history('{table}') ORDER BY version""")
