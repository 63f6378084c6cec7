"""Parse a shell script into the flat list of simple commands that it runs."""

import posixpath
import re
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.lazy_regex import regex

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SHELL_CALL = regex(r"(\S*/)?(ba|z|da)?sh -\w*c|(?i:.*\b(powershell|pwsh)(\.exe)?( -\w+)* -(Command|c))")
_NESTED = {"command_substitution", "process_substitution", "function_definition", "comment"}
# Hand-written scripts nest a few levels. This limit keeps generated ones from overflowing the stack.
_MAX_DEPTH = 200
# The parser's error recovery is quadratic in the number of tokens. Real scripts are long only because of quoted text,
# which counts as one token.
_MAX_TOKENS = 3000
_TOKEN = r"""(?ms)<<-?[ ]*['"\\]?(\w++).*?(?:^\t*\1$|\Z)|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\w++|\S"""
# The grammar's scanner passes the character after the `{` of a range to C's `isdigit`, which crashes on a high code
# point. So an ASCII control character is inserted before such a character, and removed from the parsed words.
_UNSAFE_BRACE = r"(\{[0-9.]*+)(?=[^\x00-\xff])"
_PADDING = "\x01"


class Command(NamedTuple):
    """One simple command, with the context that the rest of its script gives it."""

    words: tuple[str, ...]
    """The program and its arguments, unquoted."""
    spelled: tuple[str, ...]
    """The same words as they were typed."""
    env: tuple[str, ...] = ()
    """The `NAME=value` words before the program."""
    folder: str = ""
    """The working directory that the script's earlier `cd` commands lead to."""
    prelude: tuple[str, ...] = ()
    """The earlier `export` and `source` commands of the script."""
    stdin: str = ""
    """The text of its here-document."""
    source: str = ""
    """The file that it reads with `<`."""
    target: str = ""
    """The file that it writes with `>` or `>>`."""
    appends: bool = False
    piped: bool = False
    """Whether it reads the output of the previous command through a pipe."""
    masked: bool = False
    """Whether its exit status is hidden by a pipe or a later command."""
    is_background: bool = False
    is_fallback: bool = False
    """Whether it comes after `||`, and so may never have run."""

    @property
    def text(self) -> str:
        redirects = [f"< {self.source}"] if self.source else []
        if self.target:
            redirects.append(f"{'>>' if self.appends else '>'} {self.target}")
        return " ".join((*self.env, *self.spelled, *redirects))


@lru_cache(maxsize=512)
def parse(script: str) -> tuple[Command, ...]:
    """Return a script's commands in order. A `cd` is not listed, but sets the `folder` of the commands after it."""
    from tree_sitter import Parser

    script = _truncate(script)
    if not script.isascii():
        script = re.sub(_UNSAFE_BRACE, rf"\1{_PADDING}", script)
    walk = _ScriptWalk()
    walk.visit(Parser(_bash()).parse(script.encode("utf-8", "replace")).root_node, masked=False, depth=0)
    return tuple(walk.commands)


def _truncate(script: str) -> str:
    """Truncate a script after `_MAX_TOKENS` tokens."""
    excess = islice(re.finditer(_TOKEN, script), _MAX_TOKENS, None) if len(script) > _MAX_TOKENS else ()
    return next((script[: token.start()] for token in excess), script)


@cache
def _bash() -> "Language":
    from importlib.machinery import ExtensionFileLoader, PathFinder

    from tree_sitter import Language

    # Load the extension directly. Its package imports `importlib.resources`, which takes longer than all of a step
    # hook's own work.
    package = PathFinder.find_spec("tree_sitter_bash")
    binding = package and PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    if binding and isinstance(binding.loader, ExtensionFileLoader):
        grammar = binding.loader.create_module(binding)
        binding.loader.exec_module(grammar)
    else:
        import tree_sitter_bash as grammar
    return Language(grammar.language())


class _ScriptWalk:
    """Walks a script's syntax tree and collects its commands."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.folder = ""
        self.prelude: tuple[str, ...] = ()

    def visit(self, node: "Node", *, masked: bool, depth: int) -> None:
        if depth > _MAX_DEPTH or node.type in _NESTED:
            return
        if node.type in ("command", "declaration_command", "unset_command"):
            self._command(node, masked)
        elif node.type == "redirected_statement":
            self._redirected(node, masked, depth)
        elif node.type == "subshell":
            outside = self.folder, self.prelude
            self._sequence(node, masked, depth)
            self.folder, self.prelude = outside
        else:
            self._sequence(node, masked, depth)

    def _sequence(self, node: "Node", masked: bool, depth: int) -> None:
        children = [child for child in node.children if child.type != "comment"]
        last = max((i for i, child in enumerate(children) if child.is_named), default=-1)
        for i, child in enumerate(children[: last + 1]):
            if not child.is_named:
                continue
            first = len(self.commands)
            self.visit(child, masked=masked or (i < last and children[i + 1].type != "&&"), depth=depth + 1)
            separator = children[i - 1].type if i else ""
            is_background = i + 1 < len(children) and children[i + 1].type == "&"
            if separator in ("|", "|&") and self.commands[first:]:
                self.commands[first] = self.commands[first]._replace(piped=True)
            if separator == "||":
                self.commands[first:] = [command._replace(is_fallback=True) for command in self.commands[first:]]
            if is_background:
                self.commands[first:] = [command._replace(is_background=True) for command in self.commands[first:]]

    def _command(self, node: "Node", masked: bool) -> None:
        parts = [part for part in node.children if not part.type.endswith("redirect")]
        assigned = 0
        while node.type == "command" and assigned < len(parts) and parts[assigned].type == "variable_assignment":
            assigned += 1
        env, spelled = tuple(map(_text, parts[:assigned])), tuple(map(_text, parts[assigned:]))
        words = tuple(map(_unquoted, parts[assigned:]))
        if not words or not words[0]:
            return
        if words[0] in ("cd", "pushd"):
            self.folder = posixpath.normpath(posixpath.join(self.folder, words[-1] if words[1:] else "~"))
            return
        if len(words) > 2 and _SHELL_CALL.fullmatch(" ".join(words[:-1])):
            for inner in parse(words[-1]):
                folder = posixpath.join(self.folder, inner.folder) if inner.folder else self.folder
                self.commands.append(inner._replace(folder=folder, masked=masked or inner.masked))
            return
        self.commands.append(Command(words, spelled, env, self.folder, self.prelude, masked=masked))
        if (
            words[0] in ("export", "source", ".")
            or words[0].startswith("$env:")
            or words[1:2] in (("activate",), ("use",))
        ):
            self.prelude += (" ".join(spelled),)

    def _redirected(self, node: "Node", masked: bool, depth: int) -> None:
        first = len(self.commands)
        if body := node.child_by_field_name("body"):
            self.visit(body, masked=masked, depth=depth + 1)
        # The grammar attaches a redirect to a whole list, but the shell applies it to the last command.
        last = len(self.commands) - 1
        command = self.commands[last] if last >= first else Command((), ())
        for redirect in node.named_children:
            if redirect.type.endswith("redirect"):
                command = self._redirect(redirect, command, masked, depth)
        if last >= first:
            self.commands[last] = command

    def _redirect(self, node: "Node", command: Command, masked: bool, depth: int) -> Command:
        if node.type == "file_redirect":
            return _with_file_redirect(node, command)
        # The rest of a here-document's first line is parsed as part of its redirect.
        for child in node.named_children:
            if child.type == "heredoc_body" or node.type == "herestring_redirect":
                command = command._replace(stdin=_unquoted(child))
            elif child.type == "file_redirect":
                command = _with_file_redirect(child, command)
            elif not child.type.startswith("heredoc"):
                command = command._replace(masked=command.masked or child.type == "pipeline")
                self.visit(child, masked=masked, depth=depth + 1)
        return command


def _with_file_redirect(node: "Node", command: Command) -> Command:
    operator = next((child.type for child in node.children if not child.is_named), "")
    descriptor = node.child_by_field_name("descriptor")
    destinations = node.children_by_field_name("destination")
    if not destinations:
        return command
    # Words after the file's name are the command's own arguments.
    words, spelled = tuple(map(_unquoted, destinations[1:])), tuple(map(_text, destinations[1:]))
    command = command._replace(words=command.words + words, spelled=command.spelled + spelled)
    path = _unquoted(destinations[0])
    if path.startswith("/dev/") or (descriptor and _text(descriptor) != "1"):
        return command
    if operator in (">", ">>", "&>", "&>>", ">|"):
        return command._replace(target=path, appends=operator.endswith(">>"))
    return command._replace(source=path) if operator == "<" else command


def _text(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace").replace(_PADDING, "")


def _unquoted(node: "Node") -> str:
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    text = _text(node)
    if node.type == "raw_string":
        return text[1:-1]
    return re.sub(r'\\(["\\$`])', r"\1", text[1:-1]) if node.type == "string" else text
