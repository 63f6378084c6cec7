"""Hints that explain why a command found nothing."""

from hardwon import Memory
from hardwon.cli.open_memory import current_login
from hardwon.cli.output import warn
from hardwon.core.errors import AccessError, ServerError


def hint_at_projects(memory: Memory) -> None:
    """Warn if the project is not shared or has no runs, which are the usual causes of an empty result."""
    login = current_login()
    if login and not memory.server:
        warn(f"The project {memory.project} is not shared, so {login.url} was not asked. See `hardwon share`.")
        return
    try:
        known = memory.runs.projects()
        if memory.project in known or memory.records.list(limit=1):
            return
    except ServerError:  # The outage has already been reported.
        return
    except AccessError as error:
        warn(str(error))
        return
    name = memory.project.rsplit("/", 1)[-1].lower()
    similar = [project for project in known if name in project.lower()]
    advice = "`hardwon projects` lists those that have some." if known else "Start with `hardwon learn PATH`."
    warn(f"The project {memory.project} has no runs. {f'Did you mean {similar[0]}?' if similar else advice}")
