"""A procedure as an Agent Skill of its own: a description that says when to use it, and its steps."""

import json
import re
from typing import NamedTuple, Self

from hardwon.core.advice.reflection import Category
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome
from hardwon.signals.text_cleaning import shorten

_MARK = "<!-- hardwon:skill {id} (written by `hardwon promote`, which replaces the whole file) -->"
_MARKED = re.compile(r"^<!-- hardwon:skill (\w+) ", re.MULTILINE)
# The most that the format allows.
_DESCRIPTION_LENGTH = 1024
_NUMBER = re.compile(r"(?:^|\s)\d{1,2}[.)]\s+")
_STEP = re.compile(r"(?:`[^`]*`|(?!,? (?:and )?then )[^;.。；]|\.(?=\S))+")
_THEN = re.compile(r"^(?:and )?then ")


class Procedure(NamedTuple):
    record: str
    goal: str
    when: str
    steps: tuple[str, ...]

    @classmethod
    def of(cls, record: Record) -> Self | None:
        """From a workflow that succeeded, a note with numbered steps, or a note that a model called a procedure."""
        words = record.metadata
        # The steps of a note are in the prose that a person or a model wrote, which has no fields for them.
        is_rendered = record.advice and "content" not in record.curated
        text = record.advice.get("statement", "") if is_rendered else record.content
        opening, *numbered = _NUMBER.split(text)
        if record.kind is Kind.WORKFLOW and words.get("outcome") != Outcome.SUCCESS:
            return None
        if record.kind is Kind.WORKFLOW and "content" not in record.curated:
            return cls(record.id, words["goal"], words.get("applies_when", ""), tuple(words["actions"]))
        if record.kind in (Kind.NOTE, Kind.WORKFLOW) and len(numbered) > 1:
            return cls(record.id, opening.strip(" :\n") or numbered[0], "", tuple(numbered))
        if record.advice.get("category") == Category.PROCEDURE:
            steps = (_THEN.sub("", step.strip(" ,")) for step in _STEP.findall(text))
            return cls(record.id, text, "", tuple(filter(None, steps)))
        return None

    def skill(self, name: str) -> str:
        """The text of its SKILL.md."""
        description = f"{self.goal.rstrip('.')}. {self.when}".strip()
        # Clients refuse a description with tags. A JSON string is also one of YAML.
        quoted = json.dumps(shorten(re.sub(r"[<>]", "", description), _DESCRIPTION_LENGTH), ensure_ascii=False)
        steps = (f"{number}. {' '.join(step.split())}" for number, step in enumerate(self.steps, 1))
        head = ("---", f"name: {json.dumps(name)}", f"description: {quoted}", "---", "")
        return "\n".join(
            (*head, f"# {name.replace('-', ' ').capitalize()}", "", *steps, "", _MARK.format(id=self.record), "")
        )


def record_of(skill: str) -> str | None:
    """The id of the procedure from which a skill's text was written, if any."""
    found = _MARKED.search(skill)
    return found[1] if found else None
