"""A caller's ids, found by the artifacts that they name."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from hardwon.core.artifact import Form
from hardwon.signals import artifact_ids


class Spellings:
    def __init__(self, given: Iterable[str], plain: Callable[[str], str]) -> None:
        self._plain = plain
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._by_table: dict[str, list[str]] = defaultdict(list)
        for spelling in given:
            self._by_table[spelling.rpartition(".")[2].lower()].append(spelling)
            for key in artifact_ids.keys(plain(spelling)):
                self._by_key[key].append(spelling)

    def of(self, artifact: str, form: Form) -> list[str]:
        """In the order in which they were given."""
        return self._by_key.get(artifact_ids.key(self._plain(artifact), form), [])

    def of_any_schema(self, artifact: str, form: Form) -> list[str]:
        """Like `of`; but a table with no schema in its id is also the only one of that name that has a schema."""
        if not self._by_key:
            return []
        qualified = self._by_table.get(artifact.lower(), []) if form is Form.TABLE else []
        return self.of(artifact, form) or self.without_schema(artifact, form) or qualified * (len(qualified) == 1)

    def without_schema(self, artifact: str, form: Form) -> list[str]:
        """Those that name a table by less than SQL did: `orders` for `public.orders`."""
        return self.of(artifact.rpartition(".")[2], form) if form is Form.TABLE and "." in artifact else []
