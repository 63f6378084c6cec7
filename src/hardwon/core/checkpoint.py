"""A running task's short-term state. It is never recalled for another task."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkpoint:
    """A running task's plan and progress, saved so that the task can be resumed."""

    task_id: str
    """The caller's name for the running task."""
    task: str = ""
    plan: tuple[str, ...] = ()
    finished: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """The confirmed constraints. Only these are offered to long-term memory when the task ends."""
    expires: datetime | None = None

    @property
    def text(self) -> str:
        """The checkpoint as text, for an agent that resumes the task."""
        sections = {
            "Plan": self.plan,
            "Finished": self.finished,
            "Recent results": self.results,
            "Assumptions": self.assumptions,
            "Open questions": self.questions,
            "Confirmed constraints": self.constraints,
        }
        lines = [f"Task: {self.task or self.task_id}"]
        for heading, entries in sections.items():
            lines += [f"{heading}:", *(f"- {entry}" for entry in entries)] if entries else []
        return "\n".join(lines)
