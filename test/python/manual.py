"""Reads the manual's pages, and gives their examples what they take for granted."""

import gzip
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq

from tools import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = sorted(DOCS.glob("*.md"))

# Its SQL is Trino's, or needs two servers. The suite `interop` does what it describes.
NOT_RUN = {"scaling-out.md"}

SALES = """CREATE TABLE sales USING carbonlake WITH (partition_by = 'day') AS
    SELECT date '2024-03-01' AS day, 'Peru' AS country, 'Lima' AS city, 9.5::numeric(8,2) AS price,
           42 AS order_id;"""
EVENTS = """CREATE FOREIGN TABLE made (user_id bigint, event_time timestamptz, kind text)
    SERVER {server} OPTIONS (location '{root}/events', create 'true');
    INSERT INTO made VALUES (1, now(), 'click');"""
LOCAL_EVENTS = EVENTS.format(server="carbonlake", root="/data")

SETUPS = {
    "aggregates.md": """CREATE TABLE sales (order_ts timestamp, channel text,
        net_amount numeric(9,2), unit_price numeric(9,2)) USING carbonlake;
        INSERT INTO sales VALUES ('2025-03-01', 'shop', 2, 1);""",
    "altering.md": """CREATE TYPE mood AS ENUM ('ok', 'bad');
        CREATE TABLE notes USING carbonlake AS SELECT 'ok'::mood;
        CREATE TABLE sales (order_id bigint PRIMARY KEY, country text, city text);
        INSERT INTO sales VALUES (1, 'Peru', 'Lima');""",
    "backups.md": """CREATE TABLE orders AS SELECT 1 AS id, 'paid' AS status, now() AS updated_at;
        CREATE TABLE orders_lake (LIKE orders) USING carbonlake;""",
    "background.md": SALES,
    "bi-tools.md": SALES,
    "expressions.md": """CREATE TABLE orders (net numeric(9,2), quantity int, price numeric(9,2),
        discount numeric(3,2), tax numeric(3,2)) USING carbonlake;""",
    "foreign-tables.md": LOCAL_EVENTS + "CREATE SCHEMA lake;",
    "foreign-writes.md": "CREATE TABLE fixes AS SELECT date '2025-03-01' AS day, '/' AS page, 1 AS n;",
    "indexes.md": LOCAL_EVENTS + "SELECT carbonlake.attach('events', '/data/events');",
    "loading.md": "CREATE TABLE sales (day date, country text, city text, amount numeric(12,2)) USING carbonlake;",
    "maintenance.md": SALES
    + "CREATE TABLE customers USING carbonlake AS SELECT 'ada@example.com' AS email;",
    "ownership.md": LOCAL_EVENTS + "DROP FOREIGN TABLE made;",
    "partitioning.md": "CREATE TABLE staged AS SELECT date '2025-03-01' AS day, 1 AS customer, 2 AS total;",
    "s3.md": EVENTS.format(server="lake", root="s3://bucket") + "CREATE SCHEMA raw;",
    "time-travel.md": SALES + "UPDATE sales SET price = price + 1;" * 7,
}

# A test's tables are new, and psql has no variables.
STAND_INS = {
    "interval '1 hour'": "interval '0'",
    "'2030-05-01 09:00'": "now()",
    ":last_merge": "'2025-01-01'",
}


def examples(text):
    """Each block of SQL, with the output that follows it directly, or None."""
    block = r"^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?"
    return [found.groups() for found in re.finditer(block, text, re.DOTALL | re.MULTILINE)]


def without_code(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def put_files(folder, bucket):
    """The files that examples name, in what stands for /data, /tmp and s3://bucket."""
    sale = b"2025-03-01,Peru,Lima,9.50\n"
    (folder / "sales.csv").write_bytes(sale)
    bucket.put("exports/2025-03.csv.gz", gzip.compress(sale))
    for name in ("export", "clicks", "new"):
        (folder / name).mkdir()
    (folder / "export/march.csv").write_text("01.03.2025;Peru;Lima;9,50\n")
    pq.write_table(pa.table({"page": ["/"]}), folder / "clicks/part.parquet")
    bucket.upload(folder / "clicks", "raw/clicks")
    shutil.copytree(folder / "clicks", folder / "2025/march")
    (orders,) = re.findall(r"```csv\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    (folder / "orders.csv").write_text(orders)


def localized(sql, folder, bucket):
    """An example that reaches only the test's own folder and store."""
    sql = re.sub(r"CREATE (SERVER|USER MAPPING)[^;]*;", "", sql)
    sql = re.sub(r"""(?<=['"])/(data|tmp)\b""", str(folder), sql)
    for text, stand_in in (STAND_INS | {"s3://bucket": bucket.url}).items():
        sql = sql.replace(text, stand_in)
    return sql
