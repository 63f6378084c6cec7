"""Read logs into runs and prepare them for storage: add their grades and machine, and redact them."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hardwon.core import project_id
from hardwon.core.errors import LogError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.home_directory import user_path
from hardwon.core.machine_name import CONTAINER, machine_of, this_machine
from hardwon.core.run import Outcome, OutcomeSource, Run, Step
from hardwon.signals.redaction import redact_value, sanitise_and_redact
from hardwon.signals.text_cleaning import head_and_tail, printable, without_briefings
from hardwon.traces import Grades, Log, Skipped
from hardwon.traces.incremental_reading import IncrementalReader

logger = logging.getLogger("hardwon")
# Longer output keeps only its head and tail, where errors and summaries appear.
_MAX_OBSERVATION_CHARS = 20_000
_HOME_FOLDER = re.compile(r"(?:/home|(?:[A-Za-z]:)?/Users)/(?P<account>[^/]+)")


@dataclass
class LogReader:
    """Reads logs with their grades, and keeps a list of what it could not read."""

    skipped: list[Skipped] = field(default_factory=list)
    _grades: Grades = field(default_factory=Grades)
    _last: tuple[Log, str, Outcome | None] | None = None
    """The last grade lookup. Each grade is needed twice: for the run, and for its log's stamp."""

    def runs(self, log: Log, incremental: IncrementalReader | None = None) -> Iterator[Run]:
        """Yield a log's runs with their grades. A log that cannot be read is added to `skipped`."""
        try:
            for run in log.runs(lambda warning: logger.warning("%s: %s", log.name, warning), incremental):
                grade = self.grade(log, run.instance)
                yield replace(run, outcome=grade, outcome_source=OutcomeSource.HARNESS) if grade else run
        except LogError as error:
            self.skipped.append(Skipped(log.name, str(error)))

    def grade(self, log: Log, instance: str) -> Outcome | None:
        """Return the harness's grade for an instance, or None. A damaged report is noted in `skipped`."""
        if self._last and self._last[:2] == (log, instance):
            return self._last[2]
        try:
            self._last = log, instance, self._grades.find(log, instance)
            return self._last[2]
        except LogError as error:
            failure = Skipped(log.name, f"its grade is unknown: {error}")
            if failure not in self.skipped:
                self.skipped.append(failure)
            return None


def validate_run(run: Run) -> Run:
    """Convert a caller's run to the plain types that a log would give. Raises UsageError if it is invalid."""
    try:
        plain = _printable_value(msgspec.to_builtins(run, enc_hook=str, str_keys=True))
        return msgspec.convert(plain, Run)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"This is no valid Run: {error}") from error
    except RecursionError as error:
        raise UsageError("This is no valid Run: the arguments of a step are nested too deeply.") from error


def with_machine_and_person(run: Run) -> Run:
    """Fill in a run's machine and person. They are this machine and its user, unless the run shows otherwise."""
    if run.machine or run.is_commit:
        return run
    if run.environment or run.instance:
        return replace(run, machine=run.environment or CONTAINER)
    home = _HOME_FOLDER.match(run.cwd)
    if not home or os.path.isdir(home[0]):  # noqa: PTH112  Unlike `Path`, it takes any name that a log may hold.
        return replace(run, machine=this_machine())
    # The log was written under a home folder that this machine lacks: a colleague's, or the user's on another.
    is_own = home["account"].casefold() == user_path("~").name.casefold()
    return replace(run, machine=machine_of(home["account"]), person=run.person or ("" if is_own else home["account"]))


def relocate_and_redact(run: Run) -> Run:
    """Make a local run's paths relative to the root of its checkout, and redact it."""
    root = project_id.checkout_root(Path(run.cwd)) if run.cwd else None
    return redact_run(with_paths_relative_to(root, run) if root else run)


def redact_run(run: Run) -> Run:
    """Remove secrets, personal data and hardwon's briefings from a run, and give it an id if it has none.

    This does not touch the file system.
    """
    # Redact every text field, so that a field that is added later cannot be overlooked.
    texts: dict[str, Any] = {name: _redact_text(text) for name in _text_fields(Run) if (text := getattr(run, name))}
    texts.update(task=texts.get("task", "").strip())
    run = replace(
        run,
        **texts,
        steps=[_redact_step(step) for step in run.steps],
        used={_redact_text(artifact): _redact_text(text) for artifact, text in run.used.items()},
        said=[_redact_text(message) for message in run.said],
    )
    if run.id:
        return run
    content = msgspec.json.encode([run.instance, run.task, run.steps, run.used, run.said, run.started])
    return replace(run, id=digest(content.decode()))


def with_paths_relative_to(top: Path, run: Run) -> Run:
    """Make `top` the run's folder, so that its files are named from there wherever the agent was started."""
    if top.as_posix() == run.cwd:
        return run
    return replace(run, cwd=top.as_posix(), steps=[replace(step, cwd=step.cwd or run.cwd) for step in run.steps])


def _redact_step(step: Step) -> Step:
    changes: dict[str, Any] = {
        name: redacted
        for name in _text_fields(Step)
        if (text := getattr(step, name)) and (redacted := _redact_field(name, text)) != text
    }
    if step.arguments:
        changes["arguments"] = redact_value(_printable_value(step.arguments))
    return replace(step, **changes) if changes else step


def _redact_field(name: str, text: str) -> str:
    return head_and_tail(_redact_text(text), _MAX_OBSERVATION_CHARS) if name == "observation" else _redact_text(text)


@cache
def _text_fields(kind: type[Run] | type[Step]) -> list[str]:
    """Return the names of the string fields to redact. Ids are left out, since they are only ever compared."""
    return [
        field.name
        for field in fields(kind)
        if field.type is str and field.name not in ("id", "conversation", "project")
    ]


def _printable_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {printable(name): _printable_value(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_printable_value(member) for member in value]
    return printable(value) if isinstance(value, str) else value


def _redact_text(text: str) -> str:
    return sanitise_and_redact(without_briefings(text)) if text else text
