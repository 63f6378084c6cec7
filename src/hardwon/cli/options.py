"""The options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Log files or folders. Give - to read standard input.")
]
Project = Annotated[
    str | None,
    typer.Option(metavar="P", help="The project, as an id, git remote or folder. Default: the current folder's."),
]
RecordId = Annotated[str, typer.Argument(metavar="ID", help="The record's id, or a prefix of it.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="The reason, which is kept in the audit log.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Expires = Annotated[str | None, typer.Option(metavar="WHEN", help="When it expires, such as 30d, 2027-03-01 or never.")]
EndUser = Annotated[str | None, typer.Option(metavar="U", help="The end user whom an application is serving.")]
Cues = Annotated[
    list[str] | None,
    typer.Option(
        "--cue",
        metavar="CUE",
        help='When to recall it: start, subject, "request: WORDS", "command: CMD", "error: TEXT" or "file: GLOB". '
        "Repeatable.",
    ),
]
