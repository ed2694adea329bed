"""A psycopg connection to a throwaway cluster, with shortcuts for common questions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psycopg

from harness.cluster import Cluster

Row = tuple[Any, ...]
Params = Sequence[Any] | Mapping[str, Any] | None
PlanNode = dict[str, Any]

LAKE_PROVIDERS = (
    "CarbonlakeScan",
    "CarbonlakeAggregate",
    "CarbonlakeJoin",
    "CarbonlakeBuild",
    "CarbonlakePart",
)


class Session(psycopg.Connection[Row]):
    """An autocommit connection that never prepares statements by itself.

    `notices` collects the primary message of each NOTICE and WARNING.
    """

    cluster: Cluster
    database: str
    notices: list[str]
    _others: list[Session]

    @classmethod
    def open(cls, cluster: Cluster, database: str = "postgres", **options: Any) -> Session:
        """Connect as the superuser. `options` are libpq's, such as `user`."""
        options = {"client_encoding": "UTF8", **options}
        session = cls.connect(
            cluster.conninfo(database), autocommit=True, prepare_threshold=None, **options
        )
        notices: list[str] = []
        session.cluster, session.database = cluster, database
        session.notices, session._others = notices, []
        session.add_notice_handler(lambda notice: notices.append(notice.message_primary or ""))
        return session

    def another(self, **options: Any) -> Session:
        """A new connection to the same database, closed with this one. Works after a crash too."""
        self._others.append(Session.open(self.cluster, self.database, **options))
        return self._others[-1]

    def close(self) -> None:
        for other in self._others:
            other.close()
        super().close()

    def rows(self, sql: str, params: Params = None) -> list[Row]:
        """All rows of a query."""
        return self.execute(sql, params).fetchall()

    def column(self, sql: str, params: Params = None) -> list[Any]:
        """The values of a query that returns one column."""
        return [value for (value,) in self.rows(sql, params)]

    def value(self, sql: str, params: Params = None) -> Any:
        """The value of a query that returns one row of one column."""
        (value,) = self.column(sql, params)
        return value

    def lake_nodes(self, sql: str, params: Params = None, analyze: bool = True) -> list[PlanNode]:
        """Carbonlake's nodes in a query's EXPLAIN, outermost first."""
        (explained,) = self.value(f"EXPLAIN (ANALYZE {analyze}, FORMAT JSON) {sql}", params)
        nodes = plan_nodes(explained["Plan"])
        return [node for node in nodes if node.get("Custom Plan Provider") in LAKE_PROVIDERS]

    def lake_node(self, sql: str, params: Params = None, analyze: bool = True) -> PlanNode:
        """The only carbonlake node in a query's EXPLAIN, with keys such as "Files Skipped"."""
        nodes = self.lake_nodes(sql, params, analyze)
        if len(nodes) != 1:
            raise LookupError(f"the plan has {len(nodes)} carbonlake nodes: {sql}")
        return nodes[0]

    def location(self, table: str) -> Path:
        """The folder of a lake table."""
        query = "SELECT location FROM carbonlake.tables WHERE table_name = %s::regclass"
        return Path(self.value(query, [table]))


def plan_nodes(node: PlanNode) -> Iterator[PlanNode]:
    """A node of EXPLAIN's JSON, and all below it."""
    yield node
    for child in node.get("Plans", []):
        yield from plan_nodes(child)
