"""What `init` and `uninstall` do to the agents' settings. Nothing is written before `apply`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from hardwon.agents.setup import Agent, documents, plain_text
from hardwon.agents.setup.clients import SERVER, Client, hooks_in, is_our_hook, is_our_server
from hardwon.agents.setup.documents import Document
from hardwon.agents.setup.json_text import Keys
from hardwon.agents.setup.receipt import ITSELF, Receipt
from hardwon.agents.setup.site import Site
from hardwon.core.errors import RefusedError
from hardwon.core.settings import FILE_NAME, NO_MODEL
from hardwon.flows.files import replacing
from hardwon.traces.fields import Fields

# The only folders that are removed once they are empty.
_SETTINGS_FOLDERS = (".claude", ".codex", "info")


class Edit(NamedTuple):
    path: Path
    summary: str
    before: str | None
    after: str | None
    """None for no file."""


class Plan:
    def __init__(self, site: Site, home: Path) -> None:
        self._site, self._home, self._receipt = site, home.absolute(), Receipt(home)
        self._edits: dict[Path, Edit] = {}
        self.remarks: list[str] = []
        self.refusals: list[str] = []
        """Why some files are left alone."""

    @property
    def edits(self) -> list[Edit]:
        return list(self._edits.values())

    @property
    def changes_model(self) -> bool:
        return self._home / FILE_NAME in self._edits

    @classmethod
    def to_install(cls, site: Site, home: Path, agents: Iterable[Agent]) -> Self:
        plan = cls(site, home)
        for client in site.clients(agents):
            plan._change(client.hooks_file, plan._add_hooks, client, f"add {client.title}'s hooks")
            plan._change(client.servers_file, plan._add_server, client, f"add the MCP server to {client.title}")
        for edit in plan.edits:
            plan._keep_out_of_git(edit)
        return plan

    @classmethod
    def to_uninstall(cls, site: Site, home: Path, agents: Collection[Agent]) -> Self:
        """From every worktree, since they share their hooks."""
        plan = cls(site, home)
        for client in (client for checkout in site.checkouts() for client in site.clients(agents, checkout)):
            plan._undo(client.hooks_file, plan._take_hooks, client, f"remove {client.title}'s hooks")
            plan._undo(client.servers_file, plan._take_server, client, f"remove the MCP server from {client.title}")
        plan._change_model("", among=[agent.value for agent in agents] + [NO_MODEL])
        return plan

    @classmethod
    def to_set_model(cls, site: Site, home: Path, name: str) -> Self:
        """Sets the project's `llm_agent` in hardwon's own settings, or with no name removes it."""
        plan = cls(site, home)
        plan._change_model(name)
        return plan

    def apply(self) -> None:
        """An agent that is running may write its settings at any time, so a plan is applied as soon as it is made."""
        try:
            self._receipt.save()
            for edit in self.edits:
                self._write(edit)
            self._receipt.save()
        except OSError as error:
            raise RefusedError(f"Cannot change {error.filename}: {error.strerror}.") from error

    def _change(self, path: Path, change: Callable[[Document, Client], None], client: Client, summary: str) -> None:
        """A file that cannot be used is left alone, and stops no other."""
        try:
            file = Document.at(path)
            change(file, client)
        except RefusedError as error:
            if str(error) not in self.refusals:
                self.refusals.append(str(error))
        else:
            self._edit(path, summary, file.original, file.text)

    def _change_model(self, name: str, among: Collection[str] | None = None) -> None:
        """With `among`, only if the present value is one of those."""
        path, table = self._home / FILE_NAME, ("projects", self._site.project)
        try:
            file = Document.at(path)
            present = file.get((*table, "llm_agent"))
            if present == name or (among is not None and present not in among):
                return
            if present is not None:
                file.remove((*table, "llm_agent"), ())
            if name:
                file.add(table, "llm_agent", name)
        except RefusedError as error:
            self.refusals.append(str(error))
        else:
            self._edit(path, f"reflect with {name}" if name else "stop reflecting", file.original, file.text)

    def _undo(self, path: Path, change: Callable[[Document, Client], None], client: Client, summary: str) -> None:
        """A file that never names hardwon need not even be valid."""
        with suppress(RefusedError):
            if SERVER not in (documents.read(path) or ""):
                self._show_to_git(path)
                return
        self._change(path, change, client, summary)

    def _take_hooks(self, file: Document, _: Client) -> None:
        for event in reversed(Fields(file.get(("hooks",))).raw):
            self._remove_hooks(file, event, is_our_hook)
        self._show_to_git(file.path)

    def _take_server(self, file: Document, client: Client) -> None:
        keys = (*client.servers_table, SERVER)
        if is_our_server(file.get(keys)):
            file.remove(keys, self._receipt.found(file.path))
        self._show_to_git(file.path)

    def _add_hooks(self, file: Document, client: Client) -> None:
        for event in client.events:
            wanted = client.hook(event, self._home)
            self._remove_hooks(file, event, _is_other_than(wanted))
            # One that is right stays as it is and where it is, which is what Codex's trust hangs on.
            if not hooks_in(file, event):
                self._add(file, ("hooks", event), None, {"hooks": [wanted]})

    def _remove_hooks(self, file: Document, event: str, is_meant: Callable[[dict[str, Any]], bool]) -> None:
        for keys, hook in reversed(hooks_in(file, event).items()):
            if is_meant(hook):
                is_alone_in_group = len(file.get(keys[:-1])) == 1
                file.remove(keys[:-2] if is_alone_in_group else keys, self._receipt.found(file.path))

    def _add_server(self, file: Document, client: Client) -> None:
        keys, wanted = (*client.servers_table, SERVER), client.server(self._home)
        present = file.get(keys)
        if present is None:
            self._add(file, client.servers_table, SERVER, wanted)
        elif not is_our_server(present):
            self.remarks.append(f"{file.path} has a server named {SERVER} that was set up by hand. It stays.")
        elif (updated := {**present, **wanted, "env": present["env"] | wanted["env"]}) != present:
            file.remove(keys, self._receipt.found(file.path))
            self._add(file, client.servers_table, SERVER, updated)

    def _add(self, file: Document, container: Keys, key: str | None, value: Any) -> None:
        deepest = container[: file.depth(container, dict if key else list)]
        if file.text.strip() and not file.get(deepest):
            self._receipt.note(file.path, deepest)
        file.add(container, key, value)

    def _keep_out_of_git(self, edit: Edit) -> None:
        site, checkout = self._site, edit.path.parent.parent
        if not site.git_folder or checkout not in (site.checkout, site.main_checkout):
            return
        name = edit.path.relative_to(checkout).as_posix()
        if site.ask_git("check-ignore", name, folder=checkout):
            return
        if edit.before is None and not site.ask_git("ls-files", name, folder=checkout):
            self._edit_exclusions(plain_text.add, edit.path, "hide the new files from git: they name your folders")
        else:
            self.remarks.append(f"git sees {edit.path}, which will name your folders. Do not commit that change.")

    def _show_to_git(self, path: Path) -> None:
        self._edit_exclusions(plain_text.remove, path, "stop hiding those files from git")

    def _edit_exclusions(self, change: Callable[[str, str], str], path: Path, summary: str) -> None:
        if self._site.git_folder:
            file = self._site.git_folder / "info" / "exclude"
            before = documents.read(file)
            text = (self._edits[file].after if file in self._edits else before) or ""
            self._edit(file, summary, before, change(text, f"# hardwon init\n/{path.parent.name}/{path.name}\n"))

    def _edit(self, path: Path, summary: str, before: str | None, after: str) -> None:
        if after == (before or ""):
            return
        if before == "":
            self._receipt.note(path, ITSELF)
        if before is None and path.parent.is_dir() and not any(path.parent.iterdir()):
            self._receipt.note(path.parent, ITSELF)
        stays = after or ITSELF in self._receipt.found(path) or path.is_symlink()
        self._edits[path] = Edit(path, summary, before, after if stays else None)

    def _write(self, edit: Edit) -> None:
        path, folder = edit.path, edit.path.parent
        if edit.after is not None:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(path, mode=0o600) as file:
                file.write(edit.after.encode())
        else:
            path.unlink(missing_ok=True)
            if folder.name in _SETTINGS_FOLDERS and not any(folder.iterdir()) and not folder.is_symlink():
                if ITSELF not in self._receipt.found(folder):
                    folder.rmdir()
                self._receipt.drop(folder)
        if "hardwon" not in (edit.after or ""):
            self._receipt.drop(path)


def _is_other_than(wanted: dict[str, Any]) -> Callable[[dict[str, Any]], bool]:
    """Tells the hooks that an earlier `init` made for another installation or store."""
    return lambda hook: is_our_hook(hook) and hook["command"] != wanted["command"]
