"""What `init` and `uninstall` do to the agents' settings. Nothing is written before `apply`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from hardwon.agents.hook.settings_entries import command_line_of, hooks_in
from hardwon.agents.setup import settings_files
from hardwon.agents.setup.install_target import InstallTarget, is_our_hook, is_our_plugin, is_our_server
from hardwon.agents.setup.json_editing import Keys
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.agents.setup.settings_edits import SettingsEdits
from hardwon.agents.setup.settings_files import SettingsDocument
from hardwon.clients import Client
from hardwon.clients.base import SERVER
from hardwon.core.errors import RefusedError
from hardwon.core.settings import FILE_NAME, NO_MODEL
from hardwon.traces.json_fields import Fields

_Change = Callable[[SettingsDocument, InstallTarget], None]


class InstallPlan(SettingsEdits):
    @property
    def changes_model(self) -> bool:
        return self._home / FILE_NAME in self._edits

    @classmethod
    def to_install(cls, site: ProjectCheckout, home: Path, targets: Iterable[InstallTarget]) -> Self:
        plan = cls(site, home)
        for target in targets:
            title = target.client.title
            if target.client.plugin:
                plan._set_plugin(target, target.plugin(), f"add {title}'s plugin")
            else:
                plan._change(target.hooks_file, plan._add_hooks, target, f"add {title}'s hooks")
            if target.servers:
                plan._change(target.servers[0], plan._add_server, target, f"add the MCP server to {title}")
        for edit in plan.edits:
            plan._keep_out_of_git(edit)
        return plan

    @classmethod
    def to_uninstall(cls, site: ProjectCheckout, home: Path, agents: Collection[Client], *, is_global: bool) -> Self:
        """A project's set-up is taken from every worktree, since they may share their hooks."""
        plan = cls(site, home)
        for checkout in [None] if is_global else plan._checkouts:
            for target in (InstallTarget(client, checkout, home) for client in agents):
                title = target.client.title
                if target.client.plugin:
                    plan._set_plugin(target, "", f"remove {title}'s plugin")
                else:
                    plan._undo(target.hooks_file, plan._take_hooks, target, f"remove {title}'s hooks")
                if target.servers:
                    plan._undo(target.servers[0], plan._take_server, target, f"remove the MCP server from {title}")
        plan._change_model("", among=[client.name for client in agents] + [NO_MODEL])
        return plan

    def exclude(self, project: str) -> None:
        """Turns the hooks off for a project, in hardwon's own settings."""
        self._set(project, "disable", True, f"leave out {project}")

    @classmethod
    def to_set_model(cls, site: ProjectCheckout, home: Path, name: str) -> Self:
        """Sets the project's `llm_agent` in hardwon's own settings, or with no name removes it."""
        plan = cls(site, home)
        plan._change_model(name)
        return plan

    def _change(self, path: Path, change: _Change, target: InstallTarget, summary: str) -> None:
        self._edit_document(path, lambda file: change(file, target), summary, target.read_settings)

    def _change_model(self, name: str, among: Collection[str] | None = None) -> None:
        summary = f"reflect with {name}" if name else "stop reflecting"
        self._set(self._site.project, "llm_agent", name, summary, among)

    def _set(self, project: str, key: str, value: object, summary: str, among: Collection[str] | None = None) -> None:
        """An empty value removes the setting. With `among`, it is changed only if its present value is one of those."""

        def change(file: SettingsDocument) -> None:
            present = file.get(("projects", project, key))
            if present == value or (among is not None and present not in among):
                return
            if present is not None:
                file.remove(("projects", project, key), ())
            if value:
                file.add(("projects", project), key, value)

        self._edit_document(self._home / FILE_NAME, change, summary)

    def _set_plugin(self, target: InstallTarget, text: str, summary: str) -> None:
        path = target.hooks_file
        try:
            before = settings_files.read(path)
        except RefusedError as error:
            self._refuse(error)
            return
        if not before or is_our_plugin(before):
            self._edit(path, summary, before, text)
        elif text:
            self.remarks.append(f"{path} was written by hand. It stays.")
        if not text:
            self._show_to_git(path)

    def _undo(self, path: Path, change: _Change, target: InstallTarget, summary: str) -> None:
        """A file that never names hardwon need not even be valid."""
        with suppress(RefusedError):
            if SERVER not in (settings_files.read(path) or ""):
                self._show_to_git(path)
                return
        self._change(path, change, target, summary)
        if path in self._documents:
            self._show_to_git(path)

    def _take_hooks(self, file: SettingsDocument, target: InstallTarget) -> None:
        for event in reversed(Fields(file.get(("hooks",))).raw):
            self._remove_hooks(file, event, is_our_hook)
        found = self._receipt.found(file.path)
        if file.get(()) == target.client.hooks_header:
            for key in target.client.hooks_header:
                if (key,) not in found:
                    file.remove((key,), found)

    def _take_server(self, file: SettingsDocument, target: InstallTarget) -> None:
        keys = (*_servers_table(target), SERVER)
        if is_our_server(file.get(keys)):
            file.remove(keys, self._receipt.found(file.path))

    def _add_hooks(self, file: SettingsDocument, target: InstallTarget) -> None:
        header = target.client.hooks_header
        if file.get(()) == header:
            for key in header:
                self._receipt.note(file.path, (key,))
        elif not file.get(()):
            for key, value in header.items():
                self._add(file, (), key, value)
        for event in target.client.events:
            wanted = target.hook(event)
            self._remove_hooks(file, event, _is_other_than(wanted))
            # One that is right stays as it is and where it is, which is what Codex's trust hangs on.
            if not hooks_in(file.get(()), event):
                entry = {"hooks": [wanted]} if target.client.has_hook_groups else wanted
                self._add(file, ("hooks", event), None, entry)

    def _remove_hooks(self, file: SettingsDocument, event: str, is_meant: Callable[[dict[str, Any]], bool]) -> None:
        for keys, hook in reversed(hooks_in(file.get(()), event).items()):
            if is_meant(hook):
                is_alone_in_group = keys[-2] == "hooks" and len(file.get(keys[:-1])) == 1
                file.remove(keys[:-2] if is_alone_in_group else keys, self._receipt.found(file.path))

    def _add_server(self, file: SettingsDocument, target: InstallTarget) -> None:
        table, wanted = _servers_table(target), target.server()
        present = file.get((*table, SERVER))
        if present is None:
            self._add(file, table, SERVER, wanted)
        elif not is_our_server(present):
            self.remarks.append(f"{file.path} has a server named {SERVER} that was set up by hand. It stays.")
        elif (updated := {**present, **wanted, "env": present["env"] | wanted["env"]}) != present:
            file.remove((*table, SERVER), self._receipt.found(file.path))
            self._add(file, table, SERVER, updated)

    def _add(self, file: SettingsDocument, container: Keys, key: str | None, value: Any) -> None:
        deepest = container[: file.depth(container, dict if key else list)]
        if file.text.strip() and not file.get(deepest):
            self._receipt.note(file.path, deepest)
        file.add(container, key, value)


def _servers_table(target: InstallTarget) -> Keys:
    return target.servers[1] if target.servers else ()


def _is_other_than(wanted: dict[str, Any]) -> Callable[[dict[str, Any]], bool]:
    """Tells the hooks that an earlier `init` made for another installation or store."""
    return lambda hook: is_our_hook(hook) and command_line_of(hook) != command_line_of(wanted)
