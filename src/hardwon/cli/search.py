"""The `search` command."""

from textwrap import indent
from typing import Annotated

import typer

from hardwon import Memory
from hardwon.cli.empty_result_hints import hint_at_projects
from hardwon.cli.options import EndUser, Json, Project
from hardwon.cli.output import read_stdin, say, say_json, warn
from hardwon.core.search_results import DEFAULT_HITS


def search(
    text: Annotated[
        list[str],
        typer.Argument(metavar="TEXT", help="A question, keywords or an error. Give - to read standard input."),
    ],
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="Show at most this many passages.")] = DEFAULT_HITS,
    project: Project = None,
    end_user: EndUser = None,
    as_json: Json = False,
) -> None:
    """Search past conversations, commit messages and records.

    It prints the passages that best answer the question.
    """
    with Memory.open(project=project) as memory:
        results = memory.search(read_stdin() if text == ["-"] else " ".join(text), limit=limit, end_user=end_user)
        if limit and not results:
            warn("No passage matches.")
            hint_at_projects(memory)
    if as_json:
        say_json(results)
    elif results:
        say("\n\n".join(f"{hit.heading}\n{indent(hit.text, '    ')}" for hit in results))
