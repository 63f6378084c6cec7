"""Edits to settings files that can be shown before they are written, and undone without a trace."""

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

# The first release kept no receipt for the folders that it made. These are removed once they are empty.
_SETTINGS_FOLDERS = (".claude", ".codex", "info")

ITSELF: Keys = ("",)
"""Stands for the file or folder, as other keys do for a container in it."""
MADE: Keys = ("", "made")
"""Stands for a folder that `init` created."""


class InstallReceipt:
    def __init__(self, home: Path) -> None:
        self._path = home / "found-empty.json"
        # A lost or damaged receipt costs no more than an empty table.
        saved = Fields(embedded(settings_files.read(self._path) or "")).raw
        self._saved = {path: places for path, places in saved.items() if isinstance(places, list)}
        self._found = dict(self._saved)

    def found(self, path: Path) -> list[Keys]:
        return [tuple(keys) for keys in self._found.get(str(path), ()) if isinstance(keys, list)]

    def note(self, path: Path, keys: Keys) -> None:
        if keys not in self.found(path):
            self._found[str(path)] = [*self._found.get(str(path), ()), list(keys)]

    def drop(self, path: Path) -> None:
        self._found.pop(str(path), None)

    def save(self) -> None:
        if self._found and self._found != self._saved:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_user_file(self._path, mode=0o600) as file:
                file.write(json.dumps(self._found, indent=2).encode())
        elif self._saved and not self._found:
            self._path.unlink(missing_ok=True)
        self._saved = dict(self._found)


class SettingsEdit(NamedTuple):
    path: Path
    summary: str
    before: str | None
    after: str | None
    """None for no file."""


class SettingsEdits:
    def __init__(self, site: ProjectCheckout, home: Path) -> None:
        self._site, self._home, self._receipt = site, home.absolute(), InstallReceipt(home)
        self._edits: dict[Path, SettingsEdit] = {}
        self._documents: dict[Path, SettingsDocument] = {}
        self._checkouts = site.checkouts()
        self.remarks: list[str] = []
        self.refusals: list[str] = []
        """Why some files are left alone."""

    @property
    def edits(self) -> list[SettingsEdit]:
        return list(self._edits.values())

    def apply(self) -> None:
        """An agent that is running may write its settings at any time, so a plan is applied as soon as it is made."""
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
        """A file that cannot be used is left alone, and stops no other."""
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

    def _in_checkout(self, path: Path) -> tuple[Path, str] | None:
        """The worktree that holds one of the agents' files for a project, and its name there."""
        names = (
            name for client in clients.all_clients() for name in (client.project_hooks, client.project_servers) if name
        )
        for name in names:
            if path.as_posix().endswith(f"/{name}") and (top := path.parents[name.count("/")]) in self._checkouts:
                return top, name
        return None

    def _leads_out(self, path: Path, checkout: Path, name: str) -> bool:
        """A link that the user made, as to a folder of dotfiles, is followed."""
        if path.resolve().is_relative_to(checkout.resolve()):
            return False
        links = [part.as_posix() for part in (Path(name), *Path(name).parents) if (checkout / part).is_symlink()]
        return not self._site.git_folder or bool(self._site.ask_git("ls-files", "--", *links, folder=checkout))

    def _keep_out_of_git(self, edit: SettingsEdit) -> None:
        if not (self._site.git_folder and (place := self._in_checkout(edit.path))):
            return
        checkout, name = place
        if self._site.ask_git("check-ignore", name, folder=checkout):
            return
        if edit.before is None and not self._site.ask_git("ls-files", name, folder=checkout):
            self._edit_exclusions(text_block_editing.add, name, "hide the new files from git: they name your folders")
        else:
            self.remarks.append(f"git sees {edit.path}, which will name your folders. Do not commit that change.")

    def _show_to_git(self, path: Path) -> None:
        if place := self._in_checkout(path):
            self._edit_exclusions(text_block_editing.remove, place[1], "stop hiding those files from git")

    def _edit_exclusions(self, change: Callable[[str, str], str], name: str, summary: str) -> None:
        if self._site.git_folder:
            file = self._site.git_folder / "info" / "exclude"
            before = settings_files.read(file)
            text = (self._edits[file].after if file in self._edits else before) or ""
            self._edit(file, summary, before, change(text, f"# hardwon init\n/{name}\n"))

    def _edit(self, path: Path, summary: str, before: str | None, after: str) -> None:
        if after == (before or ""):
            return
        # A repository can bring a link along, which must not make `init` write to a file of its choice.
        if (place := self._in_checkout(path)) and self._leads_out(path, *place):
            self._refuse(RefusedError(f"{path} leads out of the repository by a link, so it is left alone."))
            return
        if before == "":
            self._receipt.note(path, ITSELF)
        if before is None and path.parent.is_dir() and not any(path.parent.iterdir()):
            self._receipt.note(path.parent, ITSELF)
        stays = after or ITSELF in self._receipt.found(path) or path.is_symlink()
        self._edits[path] = SettingsEdit(path, summary, before, after if stays else None)

    def _write(self, edit: SettingsEdit) -> None:
        path = edit.path
        if edit.after is not None:
            for folder in path.parents:
                if not folder.exists() and folder != self._home and folder not in self._home.parents:
                    self._receipt.note(folder, MADE)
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
        """Removes a folder that `init` made, if nothing of the user's has come into it."""
        found = self._receipt.found(folder)
        agents = (client for client in clients.all_clients() if client.project_hooks.startswith(f"{folder.name}/"))
        generated = {name for client in agents for name in client.generated} if MADE in found else set()
        if folder.is_symlink() or any(entry.name not in generated for entry in folder.iterdir()):
            return False
        self._receipt.drop(folder)
        if is_ours := MADE in found or (folder.name in _SETTINGS_FOLDERS and ITSELF not in found):
            shutil.rmtree(folder)
        return is_ours
