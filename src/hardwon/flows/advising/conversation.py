"""Brief an agent as it works.

Each record is given once, all briefings share one budget for the conversation, and they are logged.
"""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from hardwon.core.briefing import Briefing, Query
from hardwon.core.briefing_log import LONGEST_NAME, Moment, Told, Trigger
from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.lesson import LESSON_KINDS
from hardwon.core.record import Kind
from hardwon.core.run import Run, Step
from hardwon.core.times import now
from hardwon.flows.advising import briefing
from hardwon.flows.advising.briefing import redact_query_text
from hardwon.flows.context import Context
from hardwon.recall import match_explanations
from hardwon.recall.record_finder import Match
from hardwon.recall.rendering import PREFACE, render
from hardwon.signals import index_anchors
from hardwon.signals.command_classification import invocations
from hardwon.signals.cue_matching import call_of
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.finished_step import read_step, writes
from hardwon.signals.step_result import StepResult, StepStatus, timed_out
from hardwon.signals.stuck_detection import WINDOW, StepFingerprint, detect_struggle, step_fingerprint
from hardwon.signals.text_cleaning import normalise_unredacted, printable, shorten
from hardwon.signals.token_count import count_tokens
from hardwon.store.conversations import Thread, ToldSoFar

if TYPE_CHECKING:
    from hardwon.core.checkpoint import Checkpoint
    from hardwon.core.refined_results import Hits
    from hardwon.providers.chat import ChatModel

# Advice on a failure is the most valuable, so this share of a conversation's budget is reserved for it.
_FAILURE_RESERVE = 0.25
_SUBJECT_LENGTH = 200
# Part of the preface, which is given only with the first briefing.
_SEARCH_HINT = "To find what past conversations and commits settled, use hardwon's `search` tool."


class _Lookup(NamedTuple):
    """The event that caused a look-up, and what to log about it."""

    trigger: Trigger
    subject: str
    call: str = ""
    touched: Mapping[str, bool] = {}
    """The step's files, each with whether it was opened, and its cues, each with whether it did more than read."""
    fingerprint: StepFingerprint | None = None
    reminder: str = ""
    """A rendered checkpoint, which is given before the records."""


class ReplicaSync(Protocol):
    """Keeps a conversation's store up to date, when that store is a replica of a team's."""

    def before_request(self) -> Context:
        """Update the replica, and return the context to use from now on."""

    def before_step(self) -> Context | None:
        """Return the context to use from now on, or None if it has not changed."""


class Conversation:
    """One context window of an agent. All its state is in the store, so threads and processes may share it."""

    _allowed: Callable[[str], bool] | None = None
    _versions: Mapping[str, str | None] = MappingProxyType({})
    _judge: "ChatModel | None" = None

    def __init__(
        self,
        context: Context,
        name: str,
        *,
        agent: str = "",
        thread: str = "",
        can_search: bool = False,
        sync: ReplicaSync | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError("A conversation needs an id: any text that no other conversation has.")
        if max(len(name), len(agent), len(thread)) > LONGEST_NAME:
            raise UsageError(f"A conversation's id, agent and thread may each have {LONGEST_NAME} characters.")
        self.id = printable(name)
        self._preface = f"{PREFACE}\n{_SEARCH_HINT}" if can_search else PREFACE
        self._sync = sync
        self._set_context(context, printable(thread), printable(agent))

    def check_artifacts(
        self, allowed: Callable[[str], bool] | None, versions: Mapping[str, str | None], judge: "ChatModel | None"
    ) -> None:
        """Check artifacts from now on as `Memory.refine` does. The `judge` is asked for requests, never for steps."""
        self._allowed, self._versions, self._judge = allowed, versions, judge

    @property
    def is_withheld(self) -> bool:
        """Whether this conversation is in the holdout group. If so, its briefings are logged but not given."""
        return int(digest("holdout", self.id)[:8], 16) / 16**8 < self._settings.holdout

    def request(self, text: str) -> Briefing:
        """Return the briefing for a user's request.

        The first one includes the records that apply to every task. Small talk, such as a greeting or "go on", gets an
        empty briefing.
        """
        from hardwon.traces.speakers import request_in
        from hardwon.traces.text_cleanup import is_small_talk

        self._update_replica(is_step=False)
        request = request_in(text)
        if is_small_talk(request):
            return Briefing()
        task = self._redact_request(request)
        with self._context.read() as store:
            is_follow_up = store.conversations.told_so_far(self._thread).has_begun
        query = self._query(task=task, is_follow_up=is_follow_up)
        found = briefing.look_up(self._context, query, self._thread.agent, self._judge)
        return self._deliver(_Lookup(Trigger.REQUEST, task), found.new, known=found.known)

    def log_search(self, text: str, hits: "Hits") -> None:
        """Log the records that came with a refined search, as if they were the briefing for a request."""
        matches = {
            record.id: Match(record, hit.score, freshness=hit.freshness) for hit in hits for record in hit.records
        }
        rendered = replace(render([*matches.values()], sys.maxsize), tokens=count_tokens(hits.text) if hits.text else 0)
        lookup = _Lookup(Trigger.REQUEST, self._redact_request(text))
        moment = self._log_entry(lookup, rendered, [*matches.values()], ToldSoFar(frozenset(), 0, has_begun=False))
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.enter(self._thread, moment.time)
            store.conversations.log(self._thread, moment)

    def begin(self) -> Briefing:
        """Return the briefing for the user's last request, for a thread that starts without one, such as a subagent."""
        with self._context.read() as store:
            task = store.conversations.last_request(self._thread._replace(name=""))
        return self._deliver(_Lookup(Trigger.REQUEST, task), self._find(task=task, is_follow_up=False))

    def before(self, step: Step) -> Briefing:
        """Return any warnings about a command that is about to run, or a tool that is about to be called."""
        self._update_replica(is_step=True)
        subject = redact_query_text(step.action or step.tool)
        if step.action:
            matches = self._find(command=subject)
        else:
            matches = self._find(tool=subject, arguments=step.arguments, task=self._last_request()) if subject else []
        return self._deliver(_Lookup(Trigger.COMMAND, subject, step.id), matches) if matches else Briefing()

    def observe(self, step: Step, *, root: str = "") -> Briefing:
        """Return the briefing for a finished step: a pitfall if it failed, and records cued by its call or files.

        An agent that keeps failing or repeating itself is also given lessons. `root` is the project's root as the step
        saw it, if that differs from the path on this machine, as it does in a container.
        """
        self._update_replica(is_step=True)
        context = self._context
        folder = step.cwd or root or context.folder.as_posix()
        step = replace(step, observation=normalise_unredacted(step.observation), cwd=folder)
        result, files = read_step(step, root or context.checkout.as_posix())
        if result.status is StepStatus.REFUSED:
            return Briefing()
        has_failed = result.status is StepStatus.FAILED
        fingerprint = step_fingerprint(
            step.action or f"{step.tool} {step.arguments}", step.observation, failed=has_failed
        )
        subject, advice = self._match_failure(step, result) if has_failed else ("", [])
        lessons = self._match_lessons_if_stuck(step, result, fingerprint)
        known, opened = self._files_with_records(files), tuple(filter(files.get, files))
        query = self._query(
            ran=call_of(step),
            opened=opened,
            listed=tuple(path for path in known if not known[path]),
            is_only_reading=bool(opened) and not writes(step),
            is_answering=bool(opened) and _is_question(self._last_request()),
        )
        found = briefing.look_up(context, query, self._thread.agent)
        if has_failed or lessons:
            trigger = Trigger.FAILURE if has_failed else Trigger.STRUGGLE
        else:
            trigger = Trigger.FILES if known or opened else Trigger.COMMAND
        # Log a successful call by its programs' names only, which avoids the slow import of redaction.
        subject = (
            subject
            or ", ".join(opened or known)
            or ", ".join(invocation.program for invocation in invocations(query.ran))
        )
        touched = known | dict.fromkeys(found.cues, not query.is_only_reading)
        matches = [*advice, *lessons, *self._without_opened_pairs(found.new, opened)]
        return self._deliver(_Lookup(trigger, subject, step.id, touched, fingerprint), matches)

    def resume(
        self, checkpoint: "Checkpoint | None" = None, *, compacted: bool = True, artifacts: Sequence[str] = ()
    ) -> Briefing:
        """Return a briefing with a checkpoint and the records for its task and `artifacts`.

        The checkpoint defaults to the one saved under this conversation's id. If `compacted` is false, the agent is
        assumed to still have everything that it was told before.
        """
        from hardwon.flows.advising.checkpoints import LocalCheckpoints, as_reminder

        self._update_replica(is_step=False)
        if compacted:
            self.clear()
        checkpoint = checkpoint or LocalCheckpoints(self._context).load(self.id)
        task = self._redact_request(checkpoint.task) if checkpoint else self._last_request()
        with self._context.read() as store:
            so_far = store.conversations.told_so_far(self._thread)
        matches = self._find(task=task, is_follow_up=so_far.has_begun) if task or not so_far.has_begun else []
        matches += self._find(opened=tuple(artifacts)) if artifacts else []
        budget_left = self._budget(_Lookup(Trigger.RESUME, task), so_far)
        reminder = as_reminder(checkpoint, budget_left) if checkpoint else ""
        return self._deliver(_Lookup(Trigger.RESUME, task, reminder=reminder), matches)

    def enter(self) -> None:
        """Record the conversation's project now, in case its log names none and its folder is later deleted."""
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.enter(self._thread, now())

    def clear(self) -> None:
        """Record that the agent's context was emptied. Records may then be given again, and the budget starts over."""
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.empty_context(self._thread)

    def moments(self) -> list[Moment]:
        """Return the look-ups so far, including those of subagents, with what was given and why."""
        with self._context.read() as store:
            return store.conversations.moments(self._context.project, conversation=self.id)

    def _set_context(self, context: Context, thread: str, agent: str) -> None:
        self._context, self._settings = context, context.policy
        self._thread = Thread(context.project, self.id, thread, agent, digest(context.checkout))

    def _update_replica(self, *, is_step: bool) -> None:
        """Sync a team's replica, if there is one. The server may report a different caller or project than before."""
        if self._sync and (context := self._sync.before_step() if is_step else self._sync.before_request()):
            self._set_context(context, self._thread.name, self._thread.agent)

    def _files_with_records(self, files: Mapping[str, bool]) -> dict[str, bool]:
        """Return the entries of `files` that some record is about."""
        with self._context.read() as store:
            known = store.conversations.anchors_among(self._context.project, map(index_anchors.artifact, files))
        return {path: is_opened for path, is_opened in files.items() if index_anchors.artifact(path) in known}

    def _without_opened_pairs(self, matches: Sequence[Match], files: Sequence[str]) -> list[Match]:
        """Drop the pair records whose artifacts the agent has all opened already."""
        with self._context.read() as store:
            opened = store.conversations.opened(self._thread) | set(files)
        return [
            match
            for match in matches
            if match.record.kind is not Kind.PAIR or not opened.issuperset(match.record.artifacts)
        ]

    def _match_failure(self, step: Step, result: StepResult) -> tuple[str, list[Match]]:
        """Return the subject to log for a failed step, and the records that match its error."""
        if result.error is None:
            return redact_query_text(step.action or step.tool), []
        output = "The command timed out." if timed_out(step) else step.observation
        # Try the raw output first, since redaction is slow to import. If a pitfall matches, its own error text is safe
        # to log.
        matches = self._find(error=output, command=step.action)
        for match in matches:
            if match.record.kind is Kind.PITFALL and "error" in match.record.metadata:
                return match.record.metadata["error"], matches
        if (redacted := redact_query_text(output)) != output.strip():
            matches = self._find(error=redacted, command=step.action)
            return next((error.line for error in find_errors(redacted)), redact_query_text(step.action)), matches
        return redact_query_text(result.error.line), matches

    def _match_lessons_if_stuck(self, step: Step, result: StepResult, fingerprint: StepFingerprint) -> list[Match]:
        """Return the matching lessons if the recent steps show that the agent is stuck."""
        with self._context.read() as store:
            struggle = detect_struggle(
                [*map(StepFingerprint._make, store.conversations.moves(self._thread)), fingerprint]
            )
        if struggle is None:
            return []
        error = result.error.line if result.error else ""
        matches = self._find(struggle=struggle, error=error, command=step.action, task=self._last_request())
        return [match for match in matches if match.record.kind in LESSON_KINDS]

    def _redact_request(self, request: str) -> str:
        """Redact a request and remove the text of forgotten notes from it, since its beginning is logged."""
        task = redact_query_text(request)
        with self._context.read() as store:
            if not store.tombstones.exist():
                return task
            from hardwon.flows.curating.scrub_forgotten_text import scrub_arriving  # Slow to import.

            return scrub_arriving(store, Run(task=task, project=self._context.project)).task

    def _last_request(self) -> str:
        with self._context.read() as store:
            return store.conversations.last_request(self._thread)

    def _query(self, **fields: Any) -> Query:
        project, budget = self._context.project, self._settings.budget
        return Query(project=project, budget=budget, allowed=self._allowed, versions=self._versions, **fields)

    def _find(self, **fields: Any) -> list[Match]:
        return briefing.look_up(self._context, self._query(**fields), self._thread.agent).new

    def _deliver(self, lookup: _Lookup, matches: Sequence[Match], known: Sequence[Match] = ()) -> Briefing:
        """Render the matches that the agent has not been given yet, log the look-up, and return the briefing.

        Choosing and logging share one transaction, so that parallel calls do not give the same record twice. The
        `known` matches are logged as repeats, so that no later cue gives them either.
        """
        first: dict[str, Match] = {}
        matches = [match for match in matches if first.setdefault(match.record.id, match) is match]
        with self._context.store.side_write(self._context.caller) as store:
            log, thread = store.conversations, self._thread
            so_far = log.told_so_far(thread)
            so_far = so_far._replace(records=so_far.records | {match.record.id for match in known})
            new = [match for match in matches if match.record.id not in so_far.records]
            preface = "" if so_far.tokens else self._preface
            rendered = render(new, self._budget(lookup, so_far), preface=preface)
            result = _prepend_reminder(lookup.reminder, rendered)
            moment = self._log_entry(lookup, result, [*matches, *known], so_far)
            log.enter(thread, moment.time)
            log.note_touched(thread, lookup.touched, moment.time)
            if lookup.fingerprint:
                log.set_moves(thread, [*log.moves(thread), lookup.fingerprint][-WINDOW:])
            if result.text or result.omitted or lookup.trigger in (Trigger.REQUEST, Trigger.FAILURE):
                log.log(thread, moment)
        if self.is_withheld:
            return _prepend_reminder(lookup.reminder, Briefing())
        briefing.note_use(self._context, result.items)
        return result

    def _budget(self, lookup: _Lookup, so_far: ToldSoFar) -> int:
        """Return how many tokens of records this look-up may give."""
        share = 1 if lookup.trigger is Trigger.FAILURE else 1 - _FAILURE_RESERVE
        left = int(share * self._settings.conversation_budget) - so_far.tokens - count_tokens(lookup.reminder)
        return min(self._settings.budget, left)

    def _log_entry(self, lookup: _Lookup, result: Briefing, matches: Sequence[Match], so_far: ToldSoFar) -> Moment:
        """Build the briefing log's entry for a look-up."""
        given, told = {item.id for item in result.items}, []
        for match in matches:
            record, is_repeat = match.record, match.record.id in so_far.records
            if is_repeat or record.id in given:
                reason = match_explanations.reason(match, lookup.trigger, lookup.touched)
                text = "" if is_repeat else record.content
                told.append(Told(record.id, record.kind, reason, match.freshness, text, is_repeat))
        return Moment(
            time=now(),
            user=self._context.caller.user,
            project=self._context.project,
            conversation=self.id,
            thread=self._thread.name,
            agent=self._thread.agent,
            trigger=lookup.trigger,
            subject=shorten(lookup.subject, _SUBJECT_LENGTH),
            call=printable(lookup.call)[:LONGEST_NAME],
            tokens=result.tokens,
            omitted=result.omitted,
            holdout=self._settings.holdout,
            is_withheld=self.is_withheld,
            told=told,
        )


def _is_question(request: str) -> bool:
    """Return whether a request is a question.

    A slash command such as /review counts as one, since it does not show that code will be written either.
    """
    return request.startswith("/") or bool(re.search(r"\?(?!\S)|？", request))


def _prepend_reminder(reminder: str, rendered: Briefing) -> Briefing:
    """Return the briefing with a rendered checkpoint put before its text."""
    return (
        replace(rendered, text=reminder + rendered.text, tokens=count_tokens(reminder + rendered.text))
        if reminder
        else rendered
    )
