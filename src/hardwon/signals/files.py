"""The files that a step reads and changes, through tools or through the shell."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.patterns import regex
from hardwon.signals.programs import Invocation, Role
from hardwon.signals.toolchains import READERS, SCANNERS
from hardwon.signals.tools import Use, path_of, text_in, text_of, use_of

if TYPE_CHECKING:
    from hardwon.core.run import Step


class Verb(Enum):
    READ = auto()
    WRITE = auto()
    """Gives the file its whole content, whether or not it existed."""
    EDIT = auto()
    MAKE_FOLDER = auto()
    DELETE = auto()


class Touch(NamedTuple):
    verb: Verb
    path: str
    old: str = ""
    """The text that was replaced, where the step shows it."""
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


def tool_touches(step: "Step") -> Iterator[Touch]:
    use, path = use_of(step), path_of(step)
    if use is Use.READ:
        yield Touch(Verb.READ, path)
    elif use is Use.WRITE:
        yield Touch(Verb.WRITE, path, new=text_of(step, *_NEW_KEYS))
    elif use is Use.PATCH:
        yield from patch_touches(text_of(step, "input", "patch", "patchText", "diff"))
    elif use is Use.EDIT:
        edits = step.arguments.get("edits")
        parts = [edit for edit in edits if isinstance(edit, Mapping)] if isinstance(edits, list) else []
        for part in parts or [step.arguments]:
            yield Touch(Verb.EDIT, path, text_in(part, *_OLD_KEYS), text_in(part, *_NEW_KEYS))


def command_touches(call: Invocation) -> Iterator[Touch]:
    """Paths are as the command gives them, relative to its own folder."""
    command, tool, operands = call.command, call.tool, call.operands
    if command.target:
        printed = " ".join(operands).replace("\\n", "\n") if tool in ("echo", "printf") else command.stdin
        yield Touch(Verb.EDIT if command.appends else Verb.WRITE, command.target, new=printed)
    if tool in READERS:
        yield from (Touch(Verb.READ, path) for path in operands)
    elif tool in ("sed", "perl") and call.role is Role.FILE and not command.target:
        yield from _in_place_edits(call)
    elif tool in SCANNERS:
        yield from (Touch(Verb.READ, path) for path in operands[1:] if _FILE_NAME.search(path))
    elif tool in ("patch", "apply_patch") or call.program == "git apply":
        yield from patch_touches(command.stdin or "\n".join(operands))
    elif call.role is Role.FILE:
        yield from _file_operations(call)


def patch_touches(patch: str) -> Iterator[Touch]:
    """From a unified diff, or from a patch in the `*** Update File:` form."""
    headers = list(_PATCH_HEADER.finditer(patch))
    for header, end in zip(headers, [*(later.start() for later in headers[1:]), len(patch)], strict=False):
        lines = patch[header.end() : end].splitlines()
        old = "\n".join(line[1:] for line in lines if line.startswith("-") and not line.startswith("--- "))
        new = "\n".join(line[1:] for line in lines if line.startswith("+"))
        verb = {"Add": Verb.WRITE, "Delete": Verb.DELETE}.get(header[1], Verb.EDIT)
        if patch.endswith("--- /dev/null\n", 0, header.start()):
            verb = Verb.WRITE
        yield Touch(verb, (header[2] or header[3]).strip(), old, new)


def is_config(path: str) -> bool:
    return bool(_CONFIG.search(path))


def _in_place_edits(call: Invocation) -> Iterator[Touch]:
    words = call.command.words
    operands = [operand for operand in call.operands if operand]
    scripts = [word for flag, word in pairwise(words) if re.fullmatch(r"-[a-zA-Z]*e", flag)] or operands[:1]
    pairs = [pair for script in scripts for pair in _replacements(script)]
    old, new = ("\n".join(_unescaped(pair[side]) for pair in pairs) for side in (0, 1))
    yield from (Touch(Verb.EDIT, path, old, new) for path in operands if path not in scripts)


def _replacements(script: str) -> list[tuple[str, str]]:
    if inserted := _INSERTION.match(script):
        return [("", inserted[1])]
    if deleted := _DELETION.match(script):
        return [(deleted[1], "")]
    return [(match[2], match[3]) for match in _SUBSTITUTION.finditer(script)]


def _unescaped(pattern: str) -> str:
    return re.sub(r"\\([^\w])", r"\1", pattern.replace("\\n", "\n")).removeprefix("^").removesuffix("$")


def _file_operations(call: Invocation) -> Iterator[Touch]:
    name, paths = call.subcommand[0] if call.subcommand else call.tool, call.operands
    if name in ("rm", "rmdir", "unlink"):
        yield from (Touch(Verb.DELETE, path) for path in paths)
    elif name == "mkdir":
        yield from (Touch(Verb.MAKE_FOLDER, path) for path in paths)
    elif name in ("touch", "tee"):
        verb = Verb.EDIT if "-a" in call.options else Verb.WRITE
        yield from (Touch(verb, path, new=call.command.stdin) for path in paths)
    elif name in ("cp", "mv", "ln") and len(paths) == 2:
        into_folder = paths[1].endswith(("/", "."))
        yield Touch(Verb.WRITE, posixpath.join(paths[1], posixpath.basename(paths[0])) if into_folder else paths[1])
        if name == "mv":
            yield Touch(Verb.DELETE, paths[0])
