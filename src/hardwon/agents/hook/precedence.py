"""Which of several set-ups answers. A project's own hooks go before the user's, and those before the plugin's."""

from hardwon.agents.hook.payload import Payload
from hardwon.agents.hook.settings_entries import hooks_in, parse_settings


def is_overridden(payload: Payload, *, is_plugin: bool) -> bool:
    """Whether the agent runs another hook of hardwon's for this event, which then is the one to answer."""
    own, users = payload.client.loaded_hooks_file(payload.began), payload.client.hooks_file(None)
    # In the home folder, the project's file may be the user's.
    files = {own, users} if is_plugin else {own} - {users}
    return any(_calls_hardwon(file, "" if payload.client.plugin else payload.text("hook_event_name")) for file in files)


def _calls_hardwon(path: str, event: str) -> bool:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False
    return b"hardwon" in data and (not event or bool(hooks_in(parse_settings(data), event)))
