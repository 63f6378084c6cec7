"""The caller's id for a table that SQL named without its schema: `sales.orders` for `orders`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hardwon.core.artifact import Form
from hardwon.signals import artifact_ids, index_anchors
from hardwon.store import Transaction


@dataclass(frozen=True)
class TableIds:
    store: Transaction
    project: str
    given: Sequence[str]
    """A search's results, best first."""
    _found: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def qualified(self, table: str) -> str:
        """The id among the results; else the one id that other runs gave it; else in the schema of its neighbours."""
        if table not in self._found:
            self._found[table] = self._among_given(table) or self._as_learned(table) or self._default_schema + table
        return self._found[table]

    def _among_given(self, table: str) -> str:
        namesakes = [name for name in self.given if name.rpartition(".")[2].lower() == table.lower()]
        return table if any("." not in name for name in namesakes) else next(iter(namesakes), "")

    def _as_learned(self, table: str) -> str:
        records = self.store.records.get(self.store.index.anchored(self.project, [index_anchors.table_name(table)]))
        names = {record.topic for record in records if "." in record.topic}
        return names.pop() if len(names) == 1 else ""

    @cached_property
    def _default_schema(self) -> str:
        """With its dot: the one schema of all the results that past queries named without any."""
        schemas = set()
        for schema, dot, table in (name.rpartition(".") for name in self.given):
            if self.store.index.anchored(self.project, [index_anchors.artifact(artifact_ids.key(table, Form.TABLE))]):
                schemas.add(schema + dot)
        return schemas.pop() if len(schemas) == 1 else ""
