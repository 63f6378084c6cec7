"""A caller's ids, found by the artifacts that they name."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from hardwon.core.artifact import Form
from hardwon.signals import ids


class Spellings:
    def __init__(self, given: Iterable[str], plain: Callable[[str], str]) -> None:
        self._plain = plain
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for spelling in given:
            for key in ids.keys(plain(spelling)):
                self._by_key[key].append(spelling)

    def of(self, artifact: str, form: Form) -> list[str]:
        """In the order in which they were given."""
        return self._by_key.get(ids.key(self._plain(artifact), form), [])
