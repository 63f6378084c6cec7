"""Write a procedure as an Agent Skill: a description that says when to use it, and its steps."""

import json
import re
from typing import NamedTuple, Self

from hardwon.core.advice.reflection import Category
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome
from hardwon.signals.text_cleaning import shorten

_MARKER = "<!-- hardwon:skill {id} (written by `hardwon promote`, which replaces the whole file) -->"
_MARKER_PATTERN = re.compile(r"^<!-- hardwon:skill (\w+) ", re.MULTILINE)
# The longest description that the Agent Skills format allows.
_DESCRIPTION_LENGTH = 1024
_NUMBER = re.compile(r"(?:^|\s)\d{1,2}[.)]\s+")
_STEP = re.compile(r"(?:`[^`]*`|(?!,? (?:and )?then )[^;.。；]|\.(?=\S))+")
_THEN = re.compile(r"^(?:and )?then ")


class Procedure(NamedTuple):
    """A record's goal and steps, from which a skill is written."""

    record: str
    goal: str
    when: str
    steps: tuple[str, ...]

    @classmethod
    def of(cls, record: Record) -> Self | None:
        """Return the procedure in a record, or None if it has none.

        The record must be a workflow that succeeded, a note with numbered steps, or a note that a model classed as a
        procedure.
        """
        metadata = record.metadata
        # A note has no field for steps, so they are parsed from its text.
        is_rendered = record.advice and "content" not in record.curated
        text = record.advice.get("statement", "") if is_rendered else record.content
        opening, *numbered = _NUMBER.split(text)
        if record.kind is Kind.WORKFLOW and metadata.get("outcome") != Outcome.SUCCESS:
            return None
        if record.kind is Kind.WORKFLOW and "content" not in record.curated:
            return cls(record.id, metadata["goal"], metadata.get("applies_when", ""), tuple(metadata["actions"]))
        if record.kind in (Kind.NOTE, Kind.WORKFLOW) and len(numbered) > 1:
            return cls(record.id, opening.strip(" :\n") or numbered[0], "", tuple(numbered))
        if record.advice.get("category") == Category.PROCEDURE:
            steps = (_THEN.sub("", step.strip(" ,")) for step in _STEP.findall(text))
            return cls(record.id, text, "", tuple(filter(None, steps)))
        return None

    def skill(self, name: str) -> str:
        """Return the text of the procedure's SKILL.md."""
        description = f"{self.goal.rstrip('.')}. {self.when}".strip()
        # Clients reject a description that contains tags. A JSON string is also a valid YAML string.
        quoted = json.dumps(shorten(re.sub(r"[<>]", "", description), _DESCRIPTION_LENGTH), ensure_ascii=False)
        steps = (f"{number}. {' '.join(step.split())}" for number, step in enumerate(self.steps, 1))
        head = ("---", f"name: {json.dumps(name)}", f"description: {quoted}", "---", "")
        return "\n".join(
            (*head, f"# {name.replace('-', ' ').capitalize()}", "", *steps, "", _MARKER.format(id=self.record), "")
        )


def record_of(skill: str) -> str | None:
    """Return the id of the record that a skill's text was written from, or None if it has no marker."""
    found = _MARKER_PATTERN.search(skill)
    return found[1] if found else None
