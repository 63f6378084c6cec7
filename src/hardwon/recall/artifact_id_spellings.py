"""Match an artifact to the ids that a caller gave, which may spell it differently."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from hardwon.core.artifact import Form
from hardwon.signals import artifact_ids


class Spellings:
    """An index of a caller's artifact ids by their normalised keys. `normalise` turns an id into its standard form."""

    def __init__(self, given: Iterable[str], normalise: Callable[[str], str]) -> None:
        self._normalise = normalise
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._by_table: dict[str, list[str]] = defaultdict(list)
        for spelling in given:
            self._by_table[spelling.rpartition(".")[2].lower()].append(spelling)
            for key in artifact_ids.keys(normalise(spelling)):
                self._by_key[key].append(spelling)

    def of(self, artifact: str, form: Form) -> list[str]:
        """Return the caller's ids for an artifact, in the order in which they were given."""
        return self._by_key.get(artifact_ids.key(self._normalise(artifact), form), [])

    def of_any_schema(self, artifact: str, form: Form) -> list[str]:
        """Return the caller's ids for an artifact, allowing a table's schema to be missing on either side.

        `orders` matches `sales.orders` only if that is the caller's only table of that name.
        """
        if not self._by_key:
            return []
        qualified = self._by_table.get(artifact.lower(), []) if form is Form.TABLE else []
        return self.of(artifact, form) or self.without_schema(artifact, form) or qualified * (len(qualified) == 1)

    def without_schema(self, artifact: str, form: Form) -> list[str]:
        """Return the caller's ids that name a table without its schema: `orders` for `public.orders`."""
        return self.of(artifact.rpartition(".")[2], form) if form is Form.TABLE and "." in artifact else []
