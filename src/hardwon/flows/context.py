"""What every flow works with."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hardwon.core import project as projects
from hardwon.core.caller import Caller
from hardwon.core.settings import Settings
from hardwon.recall.checkout import Checkout
from hardwon.store import Store, Transaction

if TYPE_CHECKING:
    from hardwon.flows.embedding import Embedding


@dataclass(frozen=True, slots=True)
class Context:
    store: Store
    settings: Settings
    _embedding: "Callable[[], Embedding]"
    caller: Caller
    project: str
    folder: Path
    """Where the caller works."""
    is_in_project: bool
    """That folder is the project's, so records can be checked against its files."""
    is_past: bool = False
    """The folder is only the name that an old log gives, and nothing is read from it."""

    @classmethod
    def open(
        cls,
        store: Store,
        settings: Settings,
        project: str,
        folder: Path,
        *,
        caller: Caller | None = None,
        is_in_project: bool = True,
    ) -> Self:
        """A project that was merged into another is opened as that one."""

        @cache
        def embedding() -> "Embedding":
            from hardwon.flows.embedding import Embedding

            return Embedding(store, settings)

        caller = caller or settings.caller
        with store.read(caller) as transaction:
            project = transaction.merges.current(project)
        return cls(store, settings, embedding, caller, project, folder, is_in_project)

    @property
    def embedding(self) -> "Embedding":
        """Made on first use, since a step hook needs none."""
        return self._embedding()

    @property
    def policy(self) -> Settings:
        """The settings as they are in this project."""
        return self.settings.for_project(self.project)

    @property
    def checkout(self) -> Path:
        return self.folder if self.is_past else projects.checkout_root(self.folder) or self.folder

    def files(self) -> Checkout | None:
        """The project's files as they are at this moment, if they are at hand."""
        return Checkout.of(self.project, self.folder, self.policy.ignores, is_in_project=self.is_in_project)

    def read(self) -> AbstractContextManager[Transaction]:
        return self.store.read(self.caller)

    def write(self) -> AbstractContextManager[Transaction]:
        return self.store.write(self.caller)

    def for_end_user(self, name: str | None) -> Self:
        return self if name is None else replace(self, caller=self.caller.acting_for(name))
