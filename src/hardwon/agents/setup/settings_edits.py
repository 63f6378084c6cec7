"""Edits to settings files that can be previewed before they are written, and later undone without a trace."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hardwon import clients
from hardwon.agents.setup import settings_files, text_block_editing
from hardwon.agents.setup.json_editing import Keys
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.agents.setup.settings_files import SettingsDocument
from hardwon.clients.base import SERVER
from hardwon.core.errors import RefusedError
from hardwon.flows.file_writing import write_user_file
from hardwon.traces.json_fields import Fields, embedded

# The first release did not record which folders it created. These are removed once they are empty.
_UNRECORDED_FOLDERS = (".claude", ".codex", "info")

FOUND_EMPTY: Keys = ("",)
"""The receipt entry for a file or folder that existed and was empty. Other entries name a container in a file."""
CREATED: Keys = ("", "made")
"""The receipt entry for a folder that `init` created."""


class InstallReceipt:
    """A record of the empty files, folders and containers that `init` found, and of the folders that it created.

    `uninstall` uses it to keep the former and remove the latter.
    """

    def __init__(self, home: Path) -> None:
        self._path = home / "found-empty.json"
        # If the receipt is lost or damaged, the worst result is that an empty table is removed or left behind.
        saved = Fields(embedded(settings_files.read(self._path) or "")).raw
        self._saved = {path: places for path, places in saved.items() if isinstance(places, list)}
        self._entries = dict(self._saved)

    def entries(self, path: Path) -> list[Keys]:
        return [tuple(keys) for keys in self._entries.get(str(path), ()) if isinstance(keys, list)]

    def add(self, path: Path, keys: Keys) -> None:
        if keys not in self.entries(path):
            self._entries[str(path)] = [*self._entries.get(str(path), ()), list(keys)]

    def drop(self, path: Path) -> None:
        self._entries.pop(str(path), None)

    def save(self) -> None:
        if self._entries and self._entries != self._saved:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_user_file(self._path, mode=0o600) as file:
                file.write(json.dumps(self._entries, indent=2).encode())
        elif self._saved and not self._entries:
            self._path.unlink(missing_ok=True)
        self._saved = dict(self._entries)


class SettingsEdit(NamedTuple):
    """A planned change to one file."""

    path: Path
    summary: str
    before: str | None
    after: str | None
    """The file's text before and after the edit. None means that the file does not exist."""


class SettingsEdits:
    """A set of planned edits, at most one per file, which `apply` writes."""

    def __init__(self, site: ProjectCheckout, home: Path) -> None:
        self._site, self._home, self._receipt = site, home.absolute(), InstallReceipt(home)
        self._edits: dict[Path, SettingsEdit] = {}
        self._documents: dict[Path, SettingsDocument] = {}
        self._checkouts = site.checkouts()
        self.warnings: list[str] = []
        self.refusals: list[str] = []
        """The reasons why some files cannot be edited."""

    @property
    def edits(self) -> list[SettingsEdit]:
        return list(self._edits.values())

    def apply(self) -> None:
        """Write the edits. Call this right after planning, since a running agent may change its settings."""
        try:
            self._receipt.save()
            for edit in self.edits:
                self._write(edit)
            self._receipt.save()
        except OSError as error:
            raise RefusedError(f"Cannot change {error.filename}: {error.strerror}.") from error

    def _edit_document(
        self,
        path: Path,
        change: Callable[[SettingsDocument], None],
        summary: str,
        read: Callable[[Path], SettingsDocument] = SettingsDocument.at,
    ) -> None:
        """Plan a change to a settings file. If the file cannot be used, record a refusal and leave it alone."""
        try:
            file = self._documents.pop(path, None) or read(path)
            before = file.text
            change(file)
        except RefusedError as error:
            self._refuse(error)
            return
        self._documents[path] = file
        if file.text != before:
            earlier = self._edits.get(path)
            self._edit(path, f"{earlier.summary}, and {summary}" if earlier else summary, file.original, file.text)

    def _refuse(self, error: RefusedError) -> None:
        if str(error) not in self.refusals:
            self.refusals.append(str(error))

    def _locate_in_checkout(self, path: Path) -> tuple[Path, str] | None:
        """Return the worktree and the relative path of an agent's project settings file, or None for other files."""
        names = (
            name for client in clients.all_clients() for name in (client.project_hooks, client.project_servers) if name
        )
        for name in names:
            if path.as_posix().endswith(f"/{name}") and (top := path.parents[name.count("/")]) in self._checkouts:
                return top, name
        return None

    def _escapes_checkout(self, path: Path, checkout: Path, name: str) -> bool:
        """Return whether a path leads out of the checkout through a symlink that may have come with the repository.

        An untracked link is the user's own, such as one to a folder of dotfiles, and is followed.
        """
        if path.resolve().is_relative_to(checkout.resolve()):
            return False
        links = [part.as_posix() for part in (Path(name), *Path(name).parents) if (checkout / part).is_symlink()]
        return not self._site.git_folder or bool(self._site.run_git("ls-files", "--", *links, folder=checkout))

    def _hide_from_git(self, edit: SettingsEdit) -> None:
        """Add a new file to `.git/info/exclude`. For an existing file that git does not ignore, warn instead."""
        if not (self._site.git_folder and (place := self._locate_in_checkout(edit.path))):
            return
        checkout, name = place
        if self._site.run_git("check-ignore", name, folder=checkout):
            return
        if edit.before is None and not self._site.run_git("ls-files", name, folder=checkout):
            self._edit_git_exclude(text_block_editing.add, name, "hide the new files from git: they name your folders")
        else:
            self.warnings.append(f"git sees {edit.path}, which will name your folders. Do not commit that change.")

    def _unhide_from_git(self, path: Path) -> None:
        if place := self._locate_in_checkout(path):
            self._edit_git_exclude(text_block_editing.remove, place[1], "stop hiding those files from git")

    def _edit_git_exclude(self, change: Callable[[str, str], str], name: str, summary: str) -> None:
        if self._site.git_folder:
            file = self._site.git_folder / "info" / "exclude"
            before = settings_files.read(file)
            text = (self._edits[file].after if file in self._edits else before) or ""
            self._edit(file, summary, before, change(text, f"# hardwon init\n/{name}\n"))

    def _edit(self, path: Path, summary: str, before: str | None, after: str) -> None:
        """Plan replacing a file's text. An empty result deletes the file, unless it was found empty or is a link."""
        if after == (before or ""):
            return
        # A symlink that came with the repository must not make `init` write to an arbitrary file.
        if (place := self._locate_in_checkout(path)) and self._escapes_checkout(path, *place):
            self._refuse(RefusedError(f"{path} leads out of the repository by a link, so it is left alone."))
            return
        if before == "":
            self._receipt.add(path, FOUND_EMPTY)
        if before is None and path.parent.is_dir() and not any(path.parent.iterdir()):
            self._receipt.add(path.parent, FOUND_EMPTY)
        keep_file = after or FOUND_EMPTY in self._receipt.entries(path) or path.is_symlink()
        self._edits[path] = SettingsEdit(path, summary, before, after if keep_file else None)

    def _write(self, edit: SettingsEdit) -> None:
        path = edit.path
        if edit.after is not None:
            for folder in path.parents:
                if not folder.exists() and folder != self._home and folder not in self._home.parents:
                    self._receipt.add(folder, CREATED)
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_user_file(path, mode=0o600) as file:
                file.write(edit.after.encode())
        else:
            path.unlink(missing_ok=True)
            for folder in path.parents:
                if not self._remove_if_ours(folder):
                    break
        if SERVER not in (edit.after or ""):
            self._receipt.drop(path)

    def _remove_if_ours(self, folder: Path) -> bool:
        """Remove a folder that `init` created, unless it holds the user's files. Return whether it was removed."""
        entries = self._receipt.entries(folder)
        agents = (client for client in clients.all_clients() if client.project_hooks.startswith(f"{folder.name}/"))
        generated = {name for client in agents for name in client.generated} if CREATED in entries else set()
        if folder.is_symlink() or any(entry.name not in generated for entry in folder.iterdir()):
            return False
        self._receipt.drop(folder)
        if is_ours := CREATED in entries or (folder.name in _UNRECORDED_FOLDERS and FOUND_EMPTY not in entries):
            shutil.rmtree(folder)
        return is_ours
