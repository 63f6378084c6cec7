"""Classify an agent's tool calls by their names and arguments."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.core.run import Step


class ToolPurpose(Enum):
    SHELL = auto()
    READ = auto()
    WRITE = auto()
    EDIT = auto()
    PATCH = auto()
    HARNESS = auto()
    """The agent's built-in tools for planning, searching, running subagents and finishing."""
    SERVICE = auto()
    """Anything else: a database, an API, an MCP server."""


_NAMES = {
    ToolPurpose.READ: "read readfile readtextfile view viewfile open openfile notebookread readmanyfiles",
    ToolPurpose.WRITE: "write writefile writetofile create createfile",
    ToolPurpose.EDIT: "edit editfile multiedit replace strreplace replaceinfile insert notebookedit searchreplace",
    ToolPurpose.PATCH: "applypatch patch",
    ToolPurpose.HARNESS: """
        grep glob ls list listdirectory listdir listfiles grepsearch searchfilecontent findfile searchdir searchfile
        goto scrolldown scrollup think finish submit todowrite todoread writetodos updateplan tasktracker task agent
        taskcreate taskupdate tasklist taskget taskoutput taskstop bashoutput killshell killbash writestdin skill
        askuserquestion exitplanmode enterplanmode marktaskcomplete toolsearch spawnagent waitagent closeagent wait
        webfetch websearch googlewebsearch bash shell exec execcommand terminal bashcommand runshellcommand
        runipython viewimage sendmessage rg reportintent readbash writebash stopbash listbash updatetodo askuser
        readlints semanticsearch
    """,
}
_PURPOSE_OF = {name: purpose for purpose, names in _NAMES.items() for name in names.split()}
_SEARCHES = {"grep", "rg", "glob", "grepsearch", "searchfilecontent", "findfile", "searchdir"}
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor", "texteditor"}
_EDITOR_PURPOSES = {"view": ToolPurpose.READ, "create": ToolPurpose.WRITE}
# Clients join a server's name to its tool's in several ways.
_OWN_TOOL = r"(?:mcp_{1,2}|MCP:)?(?:plugin_hardwon_)?hardwon(?:_{1,2}|[./:-])\w+"
_PATH_KEYS = (
    "file_path",
    "filePath",
    "path",
    "absolute_path",
    "notebook_path",
    "target_file",
    "filename",
    "file",
)


def purpose_of(step: "Step") -> ToolPurpose:
    if step.action:
        return ToolPurpose.SHELL
    name = _normalised_name(step.tool)
    if name in _EDITORS:
        return _EDITOR_PURPOSES.get(str(step.arguments.get("command")), ToolPurpose.EDIT)
    purpose = _PURPOSE_OF.get(name, ToolPurpose.SERVICE if name else ToolPurpose.HARNESS)
    is_file_tool = purpose in (ToolPurpose.READ, ToolPurpose.WRITE, ToolPurpose.EDIT, ToolPurpose.PATCH) and bool(
        path_of(step)
    )
    if "__" in step.tool and not is_file_tool:
        return ToolPurpose.SERVICE  # An MCP server's `list` or `create` is not the agent's own.
    return (
        ToolPurpose.HARNESS
        if purpose in (ToolPurpose.READ, ToolPurpose.WRITE, ToolPurpose.EDIT) and not path_of(step)
        else purpose
    )


def is_own_tool(tool: str) -> bool:
    """Return whether a tool belongs to hardwon's MCP server."""
    return "hardwon" in tool and bool(re.fullmatch(_OWN_TOOL, tool))


def is_search(tool: str) -> bool:
    """Return whether a tool lists the files that match a pattern."""
    return _normalised_name(tool) in _SEARCHES


def path_of(step: "Step") -> str:
    """Return the file path in a tool call's arguments, or ""."""
    return text_of(step, *_PATH_KEYS)


def text_of(step: "Step", *keys: str) -> str:
    """Return the first of the named arguments that is a string, or ""."""
    return text_in(step.arguments, *keys)


def text_in(fields: Mapping[str, object], *keys: str) -> str:
    return next((value for key in keys if isinstance(value := fields.get(key), str)), "")


def _normalised_name(tool: str) -> str:
    return re.sub(r"[^a-z]", "", tool.rsplit("__", 1)[-1].lower())
