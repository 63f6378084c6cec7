"""The options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Log files or folders; - reads standard input.")]
Project = Annotated[
    str | None,
    typer.Option(metavar="P", help="A project's id, git remote or folder. Default: that of the current folder."),
]
RecordId = Annotated[str, typer.Argument(metavar="ID", help="A record's id, or its beginning.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept in the audit.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Expires = Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 30d, 2027-03-01 or never.")]
EndUser = Annotated[str | None, typer.Option(metavar="U", help="The person whom an application is serving.")]
Cues = Annotated[
    list[str] | None,
    typer.Option(
        "--cue",
        metavar="CUE",
        help='When to give it: start, subject, "request: WORDS", "command: CMD", "error: TEXT" or "file: GLOB". '
        "Repeatable.",
    ),
]
