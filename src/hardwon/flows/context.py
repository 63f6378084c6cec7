"""What every flow works with."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hardwon.core import project as projects
from hardwon.core.caller import Caller
from hardwon.core.settings import Settings
from hardwon.flows.embedding import Embedding
from hardwon.recall.checkout import Checkout
from hardwon.store import Store, Transaction


@dataclass(frozen=True, slots=True)
class Context:
    store: Store
    settings: Settings
    embedding: Embedding
    caller: Caller
    project: str
    folder: Path
    """Where the caller works."""
    is_in_project: bool
    """That folder is the project's, so records can be checked against its files."""

    @property
    def policy(self) -> Settings:
        """The settings as they are in this project."""
        return self.settings.for_project(self.project)

    @property
    def checkout(self) -> Path:
        return projects.checkout_root(self.folder) or self.folder

    def files(self) -> Checkout | None:
        """The project's files as they are at this moment, if they are at hand."""
        return Checkout(self.checkout, self.policy.ignores) if self.is_in_project else None

    def read(self) -> AbstractContextManager[Transaction]:
        return self.store.read(self.caller)

    def write(self) -> AbstractContextManager[Transaction]:
        return self.store.write(self.caller)

    def for_end_user(self, name: str | None) -> Self:
        return self if name is None else replace(self, caller=self.caller.acting_for(name))
