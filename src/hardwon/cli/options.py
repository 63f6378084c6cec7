"""The options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Log files or folders; - reads standard input.")]
Project = Annotated[
    str | None,
    typer.Option(metavar="P", help="A project's id, git remote or folder. Default: that of the current folder."),
]
