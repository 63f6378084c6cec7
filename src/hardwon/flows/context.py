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
    """The caller's working directory."""
    is_in_project: bool
    """Whether `folder` belongs to the project, so that records can be checked against its files."""
    is_past: bool = False
    """Whether `folder` is only a path named in an old log. If so, nothing is read from it."""
    is_served: bool = False
    """Whether the caller is on another machine. If so, no local file or folder is theirs."""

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
        """Return the context for a caller on this machine. A merged project resolves to the one it was merged into."""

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
        """Return the context for a request to a server. `project` is empty if the request names none."""
        if project:
            with store.read(caller) as transaction:
                project = transaction.project_merges.current(project_elsewhere(project))
            caller.require(Role.READER, project)
        # No file can exist under this path.
        nowhere = Path(os.devnull)
        return cls(store, settings, lambda: embedding, caller, project, nowhere, is_in_project=False, is_served=True)

    @property
    def embedding(self) -> "Embedding":
        """The embedding model. It is created on first use, since the step hook does not need it."""
        return self._embedding()

    @property
    def policy(self) -> Settings:
        """The settings with this project's overrides applied."""
        return self.settings.for_project(self.project)

    @property
    def checkout(self) -> Path:
        """The root of the checkout that holds the folder, or else the folder itself."""
        return self.folder if self.is_past or self.is_served else projects.checkout_root(self.folder) or self.folder

    def project_named(self, name: str) -> str:
        """Return the id of the project that the caller means by an id, a git remote or a folder."""
        return project_elsewhere(name) if self.is_served else projects.from_name(name)

    def files(self) -> Checkout | None:
        """Return the project's current files, or None if they are not on this machine."""
        if self.is_served:
            return None
        return Checkout.of(self.project, self.folder, self.policy.ignores, is_in_project=self.is_in_project)

    def read(self) -> AbstractContextManager[Transaction]:
        return self.store.read(self.caller)

    def write(self) -> AbstractContextManager[Transaction]:
        return self.store.write(self.caller)

    def for_end_user(self, name: str | None) -> Self:
        """Return a context whose caller acts for an application's end user, or this one if `name` is None."""
        return self if name is None else replace(self, caller=self.caller.acting_for(name))


class ProjectLocation(NamedTuple):
    """The project that a `Memory` is opened on, and the folder in which its caller works."""

    project: str
    folder: Path
    is_in_project: bool

    @classmethod
    def of(cls, project: str | None, checkout: str | os.PathLike[str] | None) -> Self:
        """Resolve the `project` and `checkout` arguments of `Memory.open`. Both default to the current folder."""
        project_id = projects.from_folder(Path.cwd()) if project is None else projects.from_name(project)
        folder = user_path(checkout or (project and projects.named_folder(project)) or Path.cwd()).absolute()
        if checkout is not None and not folder.is_dir():
            raise UsageError(f"The checkout {folder} is no folder.")
        is_in_project = project is None or checkout is not None or projects.from_folder(folder) == project_id
        return cls(project_id, folder, is_in_project)


def project_elsewhere(name: str) -> str:
    """Return the id of a project that was named on another machine. A path is used as it is, and never opened."""
    name = name.strip()
    if not name.isprintable():
        raise UsageError("A project's id cannot hold control characters.")
    return name if name.startswith((".", "~")) or Path(name).is_absolute() else projects.from_name(name)
