"""Find the files that a step reads and changes, through tools or through the shell."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.lazy_regex import regex
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.tool_classification import ToolPurpose, path_of, purpose_of, text_in, text_of
from hardwon.signals.toolchains import READERS, SCANNERS

if TYPE_CHECKING:
    from hardwon.core.run import Step


class AccessKind(Enum):
    READ = auto()
    WRITE = auto()
    """Sets the file's whole content, whether or not the file existed."""
    EDIT = auto()
    MAKE_FOLDER = auto()
    DELETE = auto()


class FileAccess(NamedTuple):
    """One operation on one file."""

    verb: AccessKind
    path: str
    old: str = ""
    """The text that was replaced, if the step shows it."""
    new: str = ""


_PATCH_HEADER = regex(r"^(?:\*\*\* (Add|Update|Delete) File: (.+)|\+\+\+ (?:b/)?(\S+).*)$", re.MULTILINE)
_SUBSTITUTION = regex(r"(?:^|[\d/;$ ])s([/|#,@])((?:\\.|(?!\1).)*)\1((?:\\.|(?!\1).)*)\1", re.DOTALL)
_INSERTION = regex(r"(?:\d+|\$|/(?:\\.|[^/])*/) ?[aic][\\ ]\s*(.+)", re.DOTALL)
_DELETION = regex(r"/((?:\\.|[^/])*)/d")
_FILE_NAME = regex(r"\.[A-Za-z]\w*$|(^|/)([A-Z]\w*file|LICENSE|README)$")
_CONFIG = regex(
    r"\.(toml|ini|cfg|conf|ya?ml|json|xml|gradle|kts|properties|mod|cmake|mk|lock)$|(^|/)(\.env[\w.]*|\.\w+rc[\w.]*"
    r"|[A-Z]\w*file|CMakeLists\.txt|requirements[\w-]*\.txt|[\w.]+\.config\.\w+|setup\.py|conftest\.py)$"
)
_OLD_KEYS = ("old_string", "old_str", "oldString", "oldText", "old_text")
_NEW_KEYS = (
    "new_string",
    "new_str",
    "newString",
    "newText",
    "new_text",
    "new_source",
    "content",
    "file_text",
)


def tool_file_accesses(step: "Step") -> Iterator[FileAccess]:
    """Yield the file accesses of a call to one of the agent's file tools."""
    purpose, path = purpose_of(step), path_of(step)
    if purpose is ToolPurpose.READ:
        yield FileAccess(AccessKind.READ, path)
    elif purpose is ToolPurpose.WRITE:
        yield FileAccess(AccessKind.WRITE, path, new=text_of(step, *_NEW_KEYS))
    elif purpose is ToolPurpose.PATCH:
        yield from patch_file_accesses(text_of(step, "input", "patch", "patchText", "diff"))
    elif purpose is ToolPurpose.EDIT:
        edits = step.arguments.get("edits")
        parts = [edit for edit in edits if isinstance(edit, Mapping)] if isinstance(edits, list) else []
        for part in parts or [step.arguments]:
            yield FileAccess(AccessKind.EDIT, path, text_in(part, *_OLD_KEYS), text_in(part, *_NEW_KEYS))


def command_file_accesses(call: Invocation) -> Iterator[FileAccess]:
    """Yield the file accesses of a shell command. Paths are as typed, relative to the command's folder."""
    command, tool, operands = call.command, call.tool, call.operands
    if command.target:
        printed = " ".join(operands).replace("\\n", "\n") if tool in ("echo", "printf") else command.stdin
        yield FileAccess(AccessKind.EDIT if command.appends else AccessKind.WRITE, command.target, new=printed)
    if tool in READERS:
        yield from (FileAccess(AccessKind.READ, path) for path in operands)
    elif tool in ("sed", "perl") and call.purpose is CommandPurpose.FILE and not command.target:
        yield from _in_place_edits(call)
    elif tool in SCANNERS:
        yield from (FileAccess(AccessKind.READ, path) for path in operands[1:] if _FILE_NAME.search(path))
    elif tool in ("patch", "apply_patch") or call.program == "git apply":
        yield from patch_file_accesses(command.stdin or "\n".join(operands))
    elif call.purpose is CommandPurpose.FILE:
        yield from _file_operations(call)


def patch_file_accesses(patch: str) -> Iterator[FileAccess]:
    """Yield the file accesses of a unified diff, or of a patch in the `*** Update File:` format."""
    headers = list(_PATCH_HEADER.finditer(patch))
    for header, end in zip(headers, [*(later.start() for later in headers[1:]), len(patch)], strict=False):
        lines = patch[header.end() : end].splitlines()
        old = "\n".join(line[1:] for line in lines if line.startswith("-") and not line.startswith("--- "))
        new = "\n".join(line[1:] for line in lines if line.startswith("+"))
        verb = {"Add": AccessKind.WRITE, "Delete": AccessKind.DELETE}.get(header[1], AccessKind.EDIT)
        if patch.endswith("--- /dev/null\n", 0, header.start()):
            verb = AccessKind.WRITE
        yield FileAccess(verb, (header[2] or header[3]).strip(), old, new)


def is_config(path: str) -> bool:
    return bool(_CONFIG.search(path))


def _in_place_edits(call: Invocation) -> Iterator[FileAccess]:
    words = call.command.words
    operands = [operand for operand in call.operands if operand]
    scripts = [word for flag, word in pairwise(words) if re.fullmatch(r"-[a-zA-Z]*e", flag)] or operands[:1]
    pairs = [pair for script in scripts for pair in _replacements(script)]
    old, new = ("\n".join(_unescaped(pair[side]) for pair in pairs) for side in (0, 1))
    yield from (FileAccess(AccessKind.EDIT, path, old, new) for path in operands if path not in scripts)


def _replacements(script: str) -> list[tuple[str, str]]:
    if inserted := _INSERTION.match(script):
        return [("", inserted[1])]
    if deleted := _DELETION.match(script):
        return [(deleted[1], "")]
    return [(match[2], match[3]) for match in _SUBSTITUTION.finditer(script)]


def _unescaped(pattern: str) -> str:
    return re.sub(r"\\([^\w])", r"\1", pattern.replace("\\n", "\n")).removeprefix("^").removesuffix("$")


def _file_operations(call: Invocation) -> Iterator[FileAccess]:
    name, paths = call.subcommand[0] if call.subcommand else call.tool, call.operands
    if name in ("rm", "rmdir", "unlink"):
        yield from (FileAccess(AccessKind.DELETE, path) for path in paths)
    elif name == "mkdir":
        yield from (FileAccess(AccessKind.MAKE_FOLDER, path) for path in paths)
    elif name in ("touch", "tee"):
        verb = AccessKind.EDIT if "-a" in call.options else AccessKind.WRITE
        yield from (FileAccess(verb, path, new=call.command.stdin) for path in paths)
    elif name in ("cp", "mv", "ln") and len(paths) == 2:
        into_folder = paths[1].endswith(("/", "."))
        yield FileAccess(
            AccessKind.WRITE, posixpath.join(paths[1], posixpath.basename(paths[0])) if into_folder else paths[1]
        )
        if name == "mv":
            yield FileAccess(AccessKind.DELETE, paths[0])
