"""Plan the changes that `init` and `uninstall` make to agents' settings. Nothing is written before `apply`."""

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
    """The edits that install or remove hooks and the MCP server, or change a project's hardwon settings."""

    @property
    def changes_model(self) -> bool:
        """Whether the plan edits hardwon's own settings. For an uninstall, that means it turns reflection off."""
        return self._home / FILE_NAME in self._edits

    @classmethod
    def to_install(cls, site: ProjectCheckout, home: Path, targets: Iterable[InstallTarget]) -> Self:
        """Plan adding the hooks and the MCP server to each target, and hiding new files from git."""
        plan = cls(site, home)
        for target in targets:
            title = target.client.title
            if target.client.plugin:
                plan._set_plugin(target, target.plugin(), f"add {title}'s plugin")
            else:
                plan._plan_change(target.hooks_file, plan._add_hooks, target, f"add {title}'s hooks")
            if target.servers:
                plan._plan_change(target.servers[0], plan._add_server, target, f"add the MCP server to {title}")
        for edit in plan.edits:
            plan._hide_from_git(edit)
        return plan

    @classmethod
    def to_uninstall(cls, site: ProjectCheckout, home: Path, agents: Collection[Client], *, is_global: bool) -> Self:
        """Plan removing what `init` installed. This covers all of a project's worktrees, as they may share hooks."""
        plan = cls(site, home)
        for checkout in [None] if is_global else plan._checkouts:
            for target in (InstallTarget(client, checkout, home) for client in agents):
                title = target.client.title
                if target.client.plugin:
                    plan._set_plugin(target, "", f"remove {title}'s plugin")
                else:
                    plan._plan_removal(target.hooks_file, plan._remove_our_hooks, target, f"remove {title}'s hooks")
                if target.servers:
                    plan._plan_removal(
                        target.servers[0], plan._remove_our_server, target, f"remove the MCP server from {title}"
                    )
        plan._change_model("", among=[client.name for client in agents] + [NO_MODEL])
        return plan

    def exclude(self, project: str) -> None:
        """Turn the hooks off for a project, in hardwon's own settings."""
        self._set_project_setting(project, "disable", True, f"leave out {project}")

    @classmethod
    def to_set_model(cls, site: ProjectCheckout, home: Path, name: str) -> Self:
        """Plan setting the project's `llm_agent` in hardwon's own settings. An empty name removes it."""
        plan = cls(site, home)
        plan._change_model(name)
        return plan

    def _plan_change(self, path: Path, change: _Change, target: InstallTarget, summary: str) -> None:
        self._edit_document(path, lambda file: change(file, target), summary, target.read_settings)

    def _change_model(self, name: str, among: Collection[str] | None = None) -> None:
        summary = f"reflect with {name}" if name else "stop reflecting"
        self._set_project_setting(self._site.project, "llm_agent", name, summary, among)

    def _set_project_setting(
        self, project: str, key: str, value: object, summary: str, among: Collection[str] | None = None
    ) -> None:
        """Change one of a project's settings in hardwon's own file. An empty value removes it.

        With `among`, the setting is changed only if its current value is one of those.
        """

        def change(file: SettingsDocument) -> None:
            current = file.get(("projects", project, key))
            if current == value or (among is not None and current not in among):
                return
            if current is not None:
                file.remove(("projects", project, key), ())
            if value:
                file.add(("projects", project), key, value)

        self._edit_document(self._home / FILE_NAME, change, summary)

    def _set_plugin(self, target: InstallTarget, text: str, summary: str) -> None:
        """Write the plugin file, or remove it if `text` is empty. A file that was written by hand is left alone."""
        path = target.hooks_file
        try:
            before = settings_files.read(path)
        except RefusedError as error:
            self._refuse(error)
            return
        if not before or is_our_plugin(before):
            self._edit(path, summary, before, text)
        elif text:
            self.warnings.append(f"{path} was written by hand. It stays.")
        if not text:
            self._unhide_from_git(path)

    def _plan_removal(self, path: Path, change: _Change, target: InstallTarget, summary: str) -> None:
        """Plan removing hardwon from a file. One that never mentions hardwon is not parsed, so it may be invalid."""
        with suppress(RefusedError):
            if SERVER not in (settings_files.read(path) or ""):
                self._unhide_from_git(path)
                return
        self._plan_change(path, change, target, summary)
        if path in self._documents:
            self._unhide_from_git(path)

    def _remove_our_hooks(self, file: SettingsDocument, target: InstallTarget) -> None:
        for event in reversed(Fields(file.get(("hooks",))).raw):
            self._remove_hooks(file, event, is_our_hook)
        existing = self._receipt.entries(file.path)
        if file.get(()) == target.client.hooks_header:
            for key in target.client.hooks_header:
                if (key,) not in existing:
                    file.remove((key,), existing)

    def _remove_our_server(self, file: SettingsDocument, target: InstallTarget) -> None:
        keys = (*_servers_table(target), SERVER)
        if is_our_server(file.get(keys)):
            file.remove(keys, self._receipt.entries(file.path))

    def _add_hooks(self, file: SettingsDocument, target: InstallTarget) -> None:
        header = target.client.hooks_header
        if file.get(()) == header:
            for key in header:
                self._receipt.add(file.path, (key,))
        elif not file.get(()):
            for key, value in header.items():
                self._add(file, (), key, value)
        for event in target.client.events:
            wanted = target.hook(event)
            self._remove_hooks(file, event, _outdated_hook_filter(wanted))
            # A correct hook is neither rewritten nor moved, since either would make Codex stop trusting it.
            if not hooks_in(file.get(()), event):
                entry = {"hooks": [wanted]} if target.client.has_hook_groups else wanted
                self._add(file, ("hooks", event), None, entry)

    def _remove_hooks(self, file: SettingsDocument, event: str, matches: Callable[[dict[str, Any]], bool]) -> None:
        for keys, hook in reversed(hooks_in(file.get(()), event).items()):
            if matches(hook):
                is_alone_in_group = keys[-2] == "hooks" and len(file.get(keys[:-1])) == 1
                file.remove(keys[:-2] if is_alone_in_group else keys, self._receipt.entries(file.path))

    def _add_server(self, file: SettingsDocument, target: InstallTarget) -> None:
        table, wanted = _servers_table(target), target.server()
        current = file.get((*table, SERVER))
        if current is None:
            self._add(file, table, SERVER, wanted)
        elif not is_our_server(current):
            self.warnings.append(f"{file.path} has a server named {SERVER} that was set up by hand. It stays.")
        elif (updated := {**current, **wanted, "env": current["env"] | wanted["env"]}) != current:
            file.remove((*table, SERVER), self._receipt.entries(file.path))
            self._add(file, table, SERVER, updated)

    def _add(self, file: SettingsDocument, container: Keys, key: str | None, value: Any) -> None:
        """Add a value. If its container exists and is empty, record that, so that `uninstall` keeps the container."""
        deepest = container[: file.depth(container, dict if key else list)]
        if file.text.strip() and not file.get(deepest):
            self._receipt.add(file.path, deepest)
        file.add(container, key, value)


def _servers_table(target: InstallTarget) -> Keys:
    return target.servers[1] if target.servers else ()


def _outdated_hook_filter(wanted: dict[str, Any]) -> Callable[[dict[str, Any]], bool]:
    """Return a filter for the hooks that an earlier `init` wrote for another installation or store."""
    return lambda hook: is_our_hook(hook) and command_line_of(hook) != command_line_of(wanted)
