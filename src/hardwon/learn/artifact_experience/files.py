"""Work out how a run used the project's files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from hardwon.core.artifact import Form, Snippet, Use, version_of
from hardwon.core.evidence import Place
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.artifact_experience.experience import (
    ArtifactExperience,
    are_distinctive,
    extent_beyond,
    listed,
    most_relevant_snippets,
)
from hardwon.learn.artifact_experience.file_views import SEARCHERS, file_view
from hardwon.learn.timeline import Timeline
from hardwon.signals import snippets
from hardwon.signals.file_access import AccessKind, FileAccess
from hardwon.signals.snippets import NumberedLine
from hardwon.signals.sql_parsing import is_sql
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.tool_classification import text_of

_PATCH = re.compile(r"^(\+\+\+ |\*\*\* (Add|Update) File: )", re.MULTILINE)
# sed expands these, so the text that it writes differs from the replacement in the command.
_BACK_REFERENCE = re.compile(r"\\|&")
_PATTERN_LENGTH = 40


def experiences(actions: Sequence[AgentAction], timeline: Timeline) -> Iterator[ArtifactExperience]:
    """Return an experience for each project file that the actions read or changed."""
    files: dict[str, _File] = {}
    for action in actions:
        # In a bare SQL query, `>` is a comparison and not a redirection.
        for access in (
            action.file_accesses
            if action.file_accesses and action.took_effect and not is_sql(action.step.action)
            else ()
        ):
            if access.verb in (AccessKind.READ, AccessKind.WRITE, AccessKind.EDIT) and not timeline.is_scratch(
                access.path
            ):
                file = files.setdefault(access.path, _File())
                if access.verb is AccessKind.READ:
                    file.read(action, timeline.step_of(action))
                else:
                    file.change(action, access)
    return (file.experience(path, actions[0].run.request) for path, file in files.items())


@dataclass
class _File:
    """What a run has seen of one file and done to it. Snippets and version describe the file as the run left it."""

    reads: list[Place] = field(default_factory=list)
    changes: list[Place] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)
    """The patterns for which a search of it found nothing."""
    names: list[str] = field(default_factory=list)
    lines: list[NumberedLine] = field(default_factory=list)
    """Every line of it that was shown, at any time."""
    views: list[Sequence[NumberedLine]] = field(default_factory=list)
    """The lines shown by each read since it last changed."""
    written: list[Snippet] = field(default_factory=list)
    whole: str | None = None
    """Its text, if the run has seen all of it."""
    known: str = ""
    """The lines that the run has seen, with its edits applied."""

    def read(self, action: AgentAction, step: Sequence[AgentAction]) -> None:
        self.reads.append(action.place)
        if pattern := _unmatched_pattern(action, step):
            self.misses.append(pattern)
        if sum(len(part.file_accesses) for part in step) == 1:
            self.names += snippets.symbols(action.step.observation)
        seen = file_view(action, step)
        self.lines += seen.lines
        self.views.append(seen.lines)
        text = "\n".join(line.text for line in seen.lines)
        self.known += f"\n{text}"
        if seen.is_whole:
            self.whole = text

    def change(self, action: AgentAction, access: FileAccess) -> None:
        self.changes.append(action.place)
        source = action.step.action or text_of(action.step, "input", "patch", "patchText", "diff")
        self.names += snippets.symbols(
            source if len(action.file_accesses) == 1 and _PATCH.search(source) else access.new
        )
        is_whole = access.verb is AccessKind.WRITE
        replaced = [line.strip() for line in access.old.splitlines() if line.strip()]
        self.written = [] if is_whole else [old for old in self.written if not any(map(old.text.count, replaced))]
        lines, are_fragments = self._new_lines(action, access, source)
        placed = (self._with_line_number(snippet, replaced) for snippet in snippets.blocks(lines))
        self.written += (replace(snippet, is_fragment=are_fragments) for snippet in placed)
        self.views, self.whole = [], (access.new or None) if is_whole else None

    def experience(self, path: str, task: str) -> ArtifactExperience:
        use = Use.CHANGED if self.changes else Use.LACKED if len(self.misses) == len(self.reads) else Use.READ
        shown = [] if self.written else [snippet for lines in self.views for snippet in snippets.blocks(lines)]
        relevant = most_relevant_snippets(self.written or shown, task)
        around = (
            name
            for snippet in relevant
            for name in snippets.symbols(snippet.text) or self._enclosing_definition(snippet)
        )
        # If the run wrote the whole file, all of it matters and the snippets are only a sample.
        is_sample = self.whole and (self.changes or not are_distinctive(relevant, shown, task))
        return ArtifactExperience(
            artifact=path,
            form=Form.FILE,
            use=use,
            places=self.changes or self.reads,
            contribution=listed(self.misses if use is Use.LACKED else around),
            names=self.names,
            snippets=relevant,
            version="" if self.whole is None else version_of(self.whole),
            extent=extent_beyond(relevant, self.whole) if self.whole and is_sample else "",
            sought=self.misses if use is Use.LACKED else (),
        )

    def _new_lines(self, action: AgentAction, access: FileAccess, source: str) -> tuple[list[NumberedLine], bool]:
        """Return the lines that a change wrote, and whether they may be only fragments of lines."""
        known, self.known = self.known, access.new if access.verb is AccessKind.WRITE else ""
        if access.verb is AccessKind.WRITE or _PATCH.search(source):
            return _written_lines(action, access, source), False
        is_literal = action.call is None or not ("\n" in access.old or _BACK_REFERENCE.search(access.new))
        if not (is_literal and access.old and access.old in known):
            return _written_lines(action, access, source), True
        self.known = known.replace(access.old, access.new)
        before, _, after = known.rpartition(access.old)
        before, after = before.rpartition("\n")[2], "" if access.old.endswith("\n") else after.partition("\n")[0]
        # An edit may have several matches, or one in a line that the run has not seen.
        is_repeated = "\n" not in access.old and len(_lines_with(access.old.strip(), known)) > 1
        if access.old in before or is_repeated or not access.new.strip():
            return _written_lines(action, access, source), True
        return snippets.counted(before + access.new + after, None), False

    def _with_line_number(self, snippet: Snippet, replaced: Sequence[str]) -> Snippet:
        """Give a snippet the number of the line that it replaced. Edits seldom state it, but the run usually saw it."""
        numbers = (line.number for line in reversed(self.lines) if replaced and replaced[0] in line.text)
        return snippet if snippet.line else replace(snippet, line=next(numbers, None))

    def _enclosing_definition(self, snippet: Snippet) -> list[str]:
        """Return the name of the definition that contains a snippet, if the run saw all the lines in between."""
        texts = dict(self.lines)
        number = (snippet.line or 0) - 1
        while number in texts and not snippets.symbols(texts[number]):
            number -= 1
        return snippets.symbols(texts.get(number, ""))


def _lines_with(part: str, text: str) -> set[str]:
    return {line for line in text.splitlines() if part in line}


def _written_lines(action: AgentAction, access: FileAccess, source: str) -> list[NumberedLine]:
    if access.verb is AccessKind.WRITE:
        return snippets.counted(access.new, 1)
    if _PATCH.search(source):
        own = set(access.new.splitlines())
        return [line if line.text in own else NumberedLine(None, "") for line in snippets.added(source)]
    if action.call is None:
        return snippets.counted(access.new, None)
    # A command's replacements may not be adjacent in the file, so a blank line is put between them.
    texts = (text for text in access.new.splitlines() if not _BACK_REFERENCE.search(text))
    return [line for text in texts for line in (NumberedLine(None, text), NumberedLine(None, ""))]


def _unmatched_pattern(action: AgentAction, step: Sequence[AgentAction]) -> str:
    """Return the pattern of a step that only searched a file and found nothing, or else ""."""
    last = step[-1].call
    if not (last and last.tool in SEARCHERS and last.operands and action.step.exit_code in (1, None)):
        return ""
    is_one_search = all(part.call and part.call.command.piped for part in step[1:]) and not last.command.target
    is_empty = action.step.finished and not action.step.observation.strip()
    return shorten(last.operands[0], _PATTERN_LENGTH) if is_one_search and is_empty else ""
