"""Does what a BI tool does through ODBC, and prints one "name=value" line for each finding."""

import datetime
import decimal
import sys

import pyodbc


def show(name, values):
    print(f"{name}=[{', '.join(map(str, values))}]")


db = pyodbc.connect(sys.argv[1], readonly=True)
cursor = db.cursor()
show("tables", [row.table_name for row in cursor.tables(schema="public")])
show("types", [row.type_name for row in cursor.columns("sales", schema="public")])

TOTAL = "SELECT sum(amount) FROM sales WHERE city = ? AND day >= ? AND amount < ?"
limit = decimal.Decimal("9000.5")
days = [datetime.date(2025, 1, 1 + i) for i in range(12)]
show(
    "totals", [cursor.execute(TOTAL, f"city {i % 4}", days[i], limit).fetchval() for i in range(12)]
)

cursor.execute("SELECT id FROM attached WHERE id % 2 = 0")
print(f"fetched={len({row.id for row in cursor})}")
db.commit()
