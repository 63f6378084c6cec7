"""Split a Markdown document into rules and facts, each of which can be understood without the rest."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from hardwon.core.lazy_regex import any_case
from hardwon.signals.statements.junk_filter import is_output
from hardwon.signals.statements.phrase_patterns import length

_PROMOTED = re.compile(r"<!--\s*hardwon:begin.*?(?:<!--\s*hardwon:end.*?-->|\Z)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SKILL_FIELD = re.compile(r"^(name|description):[ \t]*[>|]?[+-]?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_IMAGE = re.compile(r"\[!\[[^\]]*\][(\[][^)\]]*[)\]]\][(\[][^)\]]*[)\]]|!\[[^\]]*\]\([^)]*\)")
_LINK = re.compile(r"\[[^\]]*\]\([^)]*\)|<?https?://\S+|^@\S+$")
_DECORATION = re.compile(r"(`[^`]*`)|\*\*|</?(?:b|i|em|strong|br|kbd|sub|sup) ?/?>|^\[!\w+\]|^\[[ xX]\] ")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) +(?=[A-Z`])|(?<=[。！？])")
_REFERS_BACK = re.compile(r"(?:It|Its|They|This(?! (?:repo|project))|These|That|Otherwise|Then|Instead|So)\b|[它这否]")

# Sections about the document itself or about one occurrence of a bug, rather than about the project.
_SKIPPED_SECTION = any_case(
    r"^(?:(?:table of )?contents|toc|licen[sc]e|acknowledge?ments|contributors|(?:steps )?to reproduce|reproduction"
    r"|(?:actual|expected|current) (?:behaviou?r|results?)|screenshots?|stack ?trace|目录|复现步骤|许可证)$"
)
_ABOUT_THE_DOCUMENT = any_case(
    r"^this (?:file|document|guide|page) (?:provides|contains|describes|gives|explains|is)\b|^_no response_$",
    r"^(?:guidance|instructions|guidelines) for\b|^本(?:文件|文档)",
)
# Headings so general that they add nothing to the rules under them.
_GENERIC_HEADING = any_case(
    r"^(?:(?:general|important|project|repository|agent|key|other|core|development|coding|code|and|&) ?)*"
    r"(?:rules|notes?|guidelines|instructions|overview|conventions|tips|summary|description|context|about|style"
    r"|misc)?$",
    r"\.md$|^(?:项目|开发)?(?:规则|规范|约定|说明|注意事项|概述)$",
)
# Headings that change what the lines under them mean.
_QUALIFYING_HEADING = any_case(
    r"\b(?:don'?ts?|do not|never|avoid|forbidden|deprecated|anti-?patterns?|ask first|when|before|after|if|only|on)\b",
    r"\b(?:windows|macos|linux|staging|production|frontend|backend)\b|[`/]|禁止|不要|避免|[前后时]$",
)
_OUTPUT_LANGUAGES = ("log", "output", "diff", "json", "mermaid", "pytb", "traceback")
_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "powershell")

# A statement goes into a briefing whole, so it has to be short.
_MAX_CHARS = 600
_MAX_COMMANDS = 6
_MAX_COMMAND_CHARS = 200
# A line with fewer words seldom says what it is about.
_SELF_CONTAINED_WORDS = 6


class _Context(NamedTuple):
    """The heading and introductory line under which a block appears."""

    heading: str = ""
    lead_in: str = ""

    def around(self, text: str, *, is_fragment: bool = False) -> str:
        """Return the text prefixed with its lead-in, and with its heading if it needs that to be understood."""
        opening = f"{self.lead_in} {text}".lstrip()
        is_fragment |= (
            length(opening) < _SELF_CONTAINED_WORDS or opening.startswith("`") or bool(_REFERS_BACK.match(opening))
        )
        is_needed = (is_fragment and self.heading.lower() not in opening.lower()) or _QUALIFYING_HEADING.search(
            self.heading
        )
        labels = [self.heading if is_needed else "", self.lead_in]
        return ": ".join([*(label.rstrip(":：. ") for label in labels if label), text])

    def under(self, lead_in: str) -> "_Context":
        """Return the context with one more lead-in added, unless that lead-in is generic."""
        if _GENERIC_HEADING.search(lead_in.rstrip(":：")):
            return self
        return self._replace(lead_in=f"{self.lead_in.rstrip(':：')}: {lead_in}" if self.lead_in else lead_in)


def statements(text: str) -> list[str]:
    """Return a document's statements, in order and in its own words. Text that hardwon promoted into it is skipped."""
    text = _PROMOTED.sub("\n", text.removeprefix("\ufeff").replace("\r\n", "\n"))
    found: list[str] = []
    skill = ""
    if front_matter := _FRONT_MATTER.match(text):
        fields = {name: " ".join(value.split()).strip("\"'") for name, value in _SKILL_FIELD.findall(front_matter[1])}
        skill, text = fields.get("name", ""), text[front_matter.end() :]
        if skill and fields.get("description"):
            found.append(f"{skill}: {fields['description']}")
    root = Node(MarkdownIt("commonmark").enable("table").parse(text))
    for heading, blocks in _sections(root.children, skill):
        found += _read_blocks(blocks, _Context(heading))
    return list(dict.fromkeys(found))


def _sections(nodes: Sequence[Node], skill: str) -> Iterator[tuple[str, list[Node]]]:
    """Yield each section's blocks, with a label made from its most specific headings."""
    sections: list[tuple[dict[str, str], list[Node]]] = [({}, [])]
    for node in nodes:
        if node.type == "heading":
            above = {level: title for level, title in sections[-1][0].items() if level < node.tag}
            sections.append((above | {node.tag: re.sub(r"^(?:[^\w`]|\d+[.)] )+", "", _text(node)).rstrip(":：")}, []))
        else:
            sections[-1][1].append(node)
    for path, blocks in sections:
        if not any(map(_SKIPPED_SECTION.search, path.values())):
            # The document's title says little, unless the document is a skill.
            titles = [title for level, title in path.items() if level != "h1" or _QUALIFYING_HEADING.search(title)]
            specific = [title for title in titles if not _GENERIC_HEADING.search(title)]
            yield ", ".join([skill, *specific][-2:]).removeprefix(", "), blocks


def _read_blocks(blocks: Sequence[Node], context: _Context) -> Iterator[str]:
    lead_in = ""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        inner, lead_in = context.under(lead_in), ""
        if block.type == "paragraph":
            parts = _split_paragraph(_text(block))
            if parts and following and _introduces(parts[-1], following):
                lead_in = parts.pop()
            yield from (context.around(part) for part in parts if _is_statement(part))
        else:
            yield from _read_structure(block, inner)


def _read_structure(block: Node, context: _Context) -> Iterator[str]:
    match block.type:
        case "ordered_list" if procedure := _procedure(block, context):
            yield context.around(procedure, is_fragment=True)
        case "ordered_list" | "bullet_list":
            yield from _items(block, context)
        case "blockquote":
            yield from _read_blocks(block.children, context)
        case "table":
            yield from (context.around(row, is_fragment=True) for row in _rows(block))
        case "fence" | "code_block":
            yield from _read_commands(block, context)


def _introduces(text: str, following: Node) -> bool:
    """Return whether a paragraph introduces the code block, list or table that follows it."""
    if following.type in ("fence", "code_block"):
        return text.endswith((":", "：")) or length(text) < _SELF_CONTAINED_WORDS or not text.endswith((".", "。"))
    is_label = length(text) < _SELF_CONTAINED_WORDS and not text.endswith((".", "。"))
    return following.type.endswith(("list", "table")) and (text.endswith((":", "：")) or is_label)


def _items(block: Node, context: _Context) -> Iterator[str]:
    texts = [_flatten(item) for item in block.children]
    # Bare names are meaningful only together: "Supported databases: PostgreSQL; MySQL".
    if all(0 < length(text) < 3 and not _LINK.search(text) for text in texts):
        if (context.lead_in or context.heading or " " in texts[0]) and len(joined := "; ".join(texts)) <= _MAX_CHARS:
            yield context.around(joined, is_fragment=True)
    else:
        for item in block.children:
            yield from _read_blocks(item.children, context)


def _procedure(block: Node, context: _Context) -> str:
    """Return a numbered list as one statement, or "" if it is too long or is a list of rules rather than steps."""
    steps = [_flatten(item) for item in block.children]
    text = " ".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    are_rules = sum(
        bool(re.match(r"(?i)always|never|don't|do not|prefer|avoid|use\b|不要|禁止", step)) for step in steps
    )
    is_rule_list = 2 * are_rules >= len(steps) or re.search(r"(?i)rules|principles", context.lead_in or context.heading)
    return text if len(text) <= _MAX_CHARS and all(map(_has_words, steps)) and not is_rule_list else ""


def _rows(table: Node) -> Iterator[str]:
    header, *rows = ([_text(cell) for cell in row.children] for part in table.children for row in part.children)
    for row in rows:
        cells = [
            f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=False) if _has_words(cell)
        ]
        if len(cells) > 1 and len(text := "; ".join(cells)) <= _MAX_CHARS:
            yield text


def _read_commands(block: Node, context: _Context) -> Iterator[str]:
    commands = _commands(block)
    is_shell = block.type == "fence" and block.info.strip() in _SHELL_LANGUAGES
    if is_shell and len(commands) > _MAX_COMMANDS:
        # A long block is a list to choose from, and a command's comment says what it is for.
        yield from (context.around(command, is_fragment=True) for command in commands if command.endswith(")"))
    elif 0 < len(commands) <= _MAX_COMMANDS and (context.lead_in or (is_shell and context.heading)):
        yield context.around(", ".join(commands))


def _commands(block: Node) -> list[str]:
    """Return the lines of a code block as inline code, each with its comment; [] for output or source code."""
    lines = [line.strip() for line in re.sub(r" ?\\\n\s*", " ", block.content).splitlines() if line.strip()]
    if any(line.startswith("$ ") for line in lines):
        lines = [line.removeprefix("$ ") for line in lines if line.startswith(("$ ", "# "))]
    language = block.info.strip() if block.type == "fence" else ""
    if language in _OUTPUT_LANGUAGES or (language not in _SHELL_LANGUAGES and len(lines) > 2):
        return []
    if any(
        is_output(line) or len(line) > _MAX_COMMAND_CHARS or re.search(r"[│├└]|[{:]$", line.partition("#")[0])
        for line in lines
    ):
        return []
    commands, purpose = [], ""
    for line in lines:
        command, _, comment = f" {line}".partition(" # ")
        purpose = comment.strip() or purpose
        if command.strip():
            commands.append(f"`{command.strip()}` ({purpose})" if purpose else f"`{command.strip()}`")
            purpose = ""
    return commands


def _text(node: Node) -> str:
    source = _COMMENT.sub("", "".join(child.content for child in node.children))
    if any(map(is_output, source.splitlines())):
        return ""
    return " ".join(_DECORATION.sub(r"\1", _IMAGE.sub("", source)).split())


def _flatten(node: Node) -> str:
    if node.type == "paragraph":
        return _text(node)
    if node.type in ("fence", "code_block"):
        return ", ".join(_commands(node))
    return ("; " if node.type.endswith("list") else " ").join(filter(None, map(_flatten, node.children)))


def _split_paragraph(paragraph: str) -> list[str]:
    """Split a long paragraph into sentences, joining each to any that depend on it. A short one stays whole."""
    if len(paragraph) <= _MAX_CHARS // 2:
        return [paragraph] if paragraph else []
    parts: list[str] = []
    for sentence in filter(None, _SENTENCE_END.split(paragraph)):
        if parts and (_REFERS_BACK.match(sentence) or length(sentence) < _SELF_CONTAINED_WORDS):
            parts[-1] += f" {sentence}"
        else:
            parts.append(sentence)
    return parts


def _has_words(text: str) -> bool:
    return bool(re.search(r"\w", _LINK.sub("", text)))


def _is_statement(text: str) -> bool:
    is_announcement = text.endswith((":", "：")) or _ABOUT_THE_DOCUMENT.search(text)
    return not is_announcement and (length(_LINK.sub("", text)) > 1 or text.startswith("`"))
