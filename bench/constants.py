"""Replaces the constants of olap and lookup queries with those of randomly sampled rows."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from bench import sales
from bench.inputs import Inputs, quote

SAMPLED_CLASSES = ("olap", "lookup")
SAMPLE_ROWS = 1000
MAX_ATTEMPTS = 10_000

Record = dict[str, Any]

EQUALS = re.compile(r"(\w+) = (?:'[^']*'|\d+)")
IN_LIST = re.compile(r"(\w+) IN \(('[^)]*')\)")
DATE_RANGE = re.compile(r"(\w+) BETWEEN DATE '([^']*)' AND DATE '([^']*)'")


class NullConstant(Exception):
    """The sampled row has no value in a column that the query compares."""


def literal(value: object) -> str:
    if value is None:
        raise NullConstant
    return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"


def substitute(sql: str, row: Record, another_row: Callable[[], Record]) -> str:
    """Rewrite each condition so that `row` meets it. Lists and ranges keep their size."""

    def in_list(match: re.Match[str]) -> str:
        rows = [row, *(another_row() for _ in range(match[2].count(",")))]
        return f"{match[1]} IN ({', '.join(literal(each[match[1]]) for each in rows)})"

    def date_range(match: re.Match[str]) -> str:
        length = date.fromisoformat(match[3]) - date.fromisoformat(match[2])
        start = row[match[1]] - timedelta(days=length.days // 2)
        return f"{match[1]} BETWEEN DATE '{start}' AND DATE '{start + length}'"

    sql = EQUALS.sub(lambda match: f"{match[1]} = {literal(row[match[1]])}", sql)
    return DATE_RANGE.sub(date_range, IN_LIST.sub(in_list, sql))


class Constants:
    """Draws variants of queries, none of them twice."""

    def __init__(self, inputs: Inputs, seed: int) -> None:
        self._random = random.Random(seed)
        self._drawn: defaultdict[str, set[str]] = defaultdict(set)
        positions = self._random.sample(range(inputs.rows), min(SAMPLE_ROWS, inputs.rows))
        with inputs.connect() as connection:
            result = connection.execute(
                f"FROM {quote(inputs.parquet())} WHERE order_id IN (SELECT unnest(?)) ORDER BY 1",
                [[sales.FIRST_ORDER_ID + position for position in positions]],
            )
            names = [column[0] for column in result.description]
            self._rows = [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def draw(self, query: sales.Query) -> str:
        """The query with new constants, or as it is if its class has fixed ones."""
        if query.query_class not in SAMPLED_CLASSES:
            return query.sql
        drawn = self._drawn[query.name]
        for _ in range(MAX_ATTEMPTS):
            try:
                sql = substitute(query.sql, self._any_row(), self._any_row)
            except NullConstant:
                continue
            if sql != query.sql and sql not in drawn:
                drawn.add(sql)
                return sql
        raise LookupError(f"the table has too few rows to draw new constants for {query.name}")

    def _any_row(self) -> Record:
        return self._random.choice(self._rows)
