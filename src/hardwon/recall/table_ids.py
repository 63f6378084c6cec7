"""Find the caller's id for a table that SQL named without its schema: `sales.orders` for `orders`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hardwon.core.artifact import Form
from hardwon.signals import artifact_ids, index_anchors
from hardwon.store import Transaction


@dataclass(frozen=True)
class TableIds:
    """A resolver of table names for one query."""

    store: Transaction
    project: str
    given: Sequence[str]
    """The ids of a search's results, best first."""
    _cache: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def qualified(self, table: str) -> str:
        """Return a table's id with its schema, if that can be found.

        Try the search's results, then the only qualified id that other runs used, and then the default schema.
        """
        if table not in self._cache:
            self._cache[table] = self._among_given(table) or self._as_learned(table) or self._default_schema + table
        return self._cache[table]

    def _among_given(self, table: str) -> str:
        same_name = [name for name in self.given if name.rpartition(".")[2].lower() == table.lower()]
        return table if any("." not in name for name in same_name) else next(iter(same_name), "")

    def _as_learned(self, table: str) -> str:
        records = self.store.records.get(self.store.index.anchored(self.project, [index_anchors.table_name(table)]))
        names = {record.topic for record in records if "." in record.topic}
        return names.pop() if len(names) == 1 else ""

    @cached_property
    def _default_schema(self) -> str:
        """The schema and dot shared by all the results that past queries named without a schema, or ""."""
        schemas = set()
        for schema, dot, table in (name.rpartition(".") for name in self.given):
            if self.store.index.anchored(self.project, [index_anchors.artifact(artifact_ids.key(table, Form.TABLE))]):
                schemas.add(schema + dot)
        return schemas.pop() if len(schemas) == 1 else ""
