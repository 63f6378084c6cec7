"""What to tell a person who got an empty answer."""

from hardwon import Memory
from hardwon.cli.open_memory import current_login
from hardwon.cli.output import warn
from hardwon.core.errors import AccessError, ServerError


def hint_at_projects(memory: Memory) -> None:
    """It is often a wrong project, or one that is not shared."""
    login = current_login()
    if login and not memory.server:
        warn(f"The project {memory.project} is not shared, so {login.url} was not asked. See `hardwon share`.")
        return
    try:
        known = memory.runs.projects()
        if memory.project in known or memory.records.list(limit=1):
            return
    except ServerError:  # That it is down has been said.
        return
    except AccessError as error:
        warn(str(error))
        return
    name = memory.project.rsplit("/", 1)[-1].lower()
    alike = [project for project in known if name in project.lower()]
    advice = "`hardwon projects` lists those that have some." if known else "Start with `hardwon learn PATH`."
    warn(f"The project {memory.project} has no runs. {f'Did you mean {alike[0]}?' if alike else advice}")
