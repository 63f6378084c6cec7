"""Decide which of several installed hooks answers: the project's first, then the user's, then the plugin's."""

from hardwon.agents.hook.payload import Payload
from hardwon.agents.hook.settings_entries import hooks_in, parse_settings


def is_overridden(payload: Payload, *, is_plugin: bool) -> bool:
    """Return whether the agent also runs a hardwon hook of higher precedence for this event."""
    own, users = payload.client.loaded_hooks_file(payload.start_folder), payload.client.hooks_file(None)
    # In the home folder, the project's file may be the user's.
    files = {own, users} if is_plugin else {own} - {users}
    return any(_calls_hardwon(file, "" if payload.client.plugin else payload.text("hook_event_name")) for file in files)


def _calls_hardwon(path: str, event: str) -> bool:
    """Return whether a file has a hardwon hook for the event. With no event, any mention of hardwon counts."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False
    return b"hardwon" in data and (not event or bool(hooks_in(parse_settings(data), event)))
