"""The `Context` that every flow is given: a store, the settings, the caller and their project."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from hardwon.core import project_id as projects
from hardwon.core.caller import Caller, Role
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.settings import Settings
from hardwon.recall.checkout_files import Checkout
from hardwon.store import Store, Transaction

if TYPE_CHECKING:
    from hardwon.flows.models.embedding import Embedding


@dataclass(frozen=True, slots=True)
class Context:
    """One caller's access to a store, from one project."""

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
    is_served: bool = False
    """The caller works on another machine, so none of this one's files and folders are theirs."""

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
        """Returns the context of a caller on this machine. A project that was merged is opened as its successor."""

        @cache
        def embedding() -> "Embedding":
            from hardwon.flows.models.embedding import Embedding

            return Embedding(store, settings)

        caller = caller or settings.caller
        with store.read(caller) as transaction:
            project = transaction.project_merges.current(project)
        return cls(store, settings, embedding, caller, project, folder, is_in_project)

    @classmethod
    def served(cls, store: Store, settings: Settings, embedding: "Embedding", caller: Caller, project: str) -> Self:
        """Returns the context of a request to a server. The project is empty if the request names none."""
        if project:
            with store.read(caller) as transaction:
                project = transaction.project_merges.current(project_elsewhere(project))
            caller.require(Role.READER, project)
        # Nothing can lie under this path.
        nowhere = Path(os.devnull)
        return cls(store, settings, lambda: embedding, caller, project, nowhere, is_in_project=False, is_served=True)

    @property
    def embedding(self) -> "Embedding":
        """The embedding model. It is made on first use, since a step hook needs none."""
        return self._embedding()

    @property
    def policy(self) -> Settings:
        """The settings as they are in this project."""
        return self.settings.for_project(self.project)

    @property
    def checkout(self) -> Path:
        """The root of the checkout that holds the folder, or else the folder itself."""
        return self.folder if self.is_past or self.is_served else projects.checkout_root(self.folder) or self.folder

    def project_named(self, name: str) -> str:
        return project_elsewhere(name) if self.is_served else projects.from_name(name)

    def files(self) -> Checkout | None:
        """Returns the project's files as they are now, or None if they are not on this machine."""
        if self.is_served:
            return None
        return Checkout.of(self.project, self.folder, self.policy.ignores, is_in_project=self.is_in_project)

    def read(self) -> AbstractContextManager[Transaction]:
        return self.store.read(self.caller)

    def write(self) -> AbstractContextManager[Transaction]:
        return self.store.write(self.caller)

    def for_end_user(self, name: str | None) -> Self:
        return self if name is None else replace(self, caller=self.caller.acting_for(name))


class ProjectLocation(NamedTuple):
    """The project that a `Memory` is opened on, and the folder in which its caller works."""

    project: str
    folder: Path
    is_in_project: bool

    @classmethod
    def of(cls, project: str | None, checkout: str | os.PathLike[str] | None) -> Self:
        """Works it out from the arguments of `Memory.open`, by default from the current folder."""
        project_id = projects.from_folder(Path.cwd()) if project is None else projects.from_name(project)
        folder = user_path(checkout or (project and projects.named_folder(project)) or Path.cwd()).absolute()
        if checkout is not None and not folder.is_dir():
            raise UsageError(f"The checkout {folder} is no folder.")
        is_in_project = project is None or checkout is not None or projects.from_folder(folder) == project_id
        return cls(project_id, folder, is_in_project)


def project_elsewhere(name: str) -> str:
    """Returns the id of a project that was named on another machine. A path is taken as it is, and never opened."""
    name = name.strip()
    if not name.isprintable():
        raise UsageError("A project's id cannot hold control characters.")
    return name if name.startswith((".", "~")) or Path(name).is_absolute() else projects.from_name(name)
