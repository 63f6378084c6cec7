"""Briefing an agent as it works: each record once, within a budget for the whole conversation, and all of it logged."""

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

# Advice on a failure is worth the most, so nothing else may use up this share of a conversation's budget.
_KEPT_FOR_FAILURES = 0.25
_SUBJECT_LENGTH = 200
# An agent needs to be told only once what these notes are, and that there is more to be found.
_SEARCH = "To find what past conversations and commits settled, use hardwon's `search` tool."


class _Lookup(NamedTuple):
    trigger: Trigger
    subject: str
    call: str = ""
    in_hand: Mapping[str, bool] = {}
    """Files, each with whether it was opened; and cues that fired, each with whether it was more than a read."""
    move: StepFingerprint | None = None
    reminder: str = ""
    """A checkpoint, which is given before the records."""


class ReplicaSync(Protocol):
    """Keeps a conversation's store up to date, where that is the replica of a team's."""

    def before_request(self) -> Context:
        """Updates the replica, and returns the context to go on with."""

    def before_step(self) -> Context | None:
        """Returns the context to go on with, or None if it is as it was."""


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
        self._preface = f"{PREFACE}\n{_SEARCH}" if can_search else PREFACE
        self._sync = sync
        self._use(context, printable(thread), printable(agent))

    def check_artifacts(
        self, allowed: Callable[[str], bool] | None, versions: Mapping[str, str | None], judge: "ChatModel | None"
    ) -> None:
        """From now on, checks artifacts as `Memory.refine` does. The `judge` is asked at a request, never at a step."""
        self._allowed, self._versions, self._judge = allowed, versions, judge

    @property
    def is_withheld(self) -> bool:
        """Whether it was drawn for the holdout. What it would have been told is then only logged."""
        return int(digest("holdout", self.id)[:8], 16) / 16**8 < self._settings.holdout

    def request(self, text: str) -> Briefing:
        """The briefing for what the user asks. The first has the standing set; a greeting or a "go on" gets nothing."""
        from hardwon.traces.speakers import request_in
        from hardwon.traces.text_cleanup import is_small_talk

        self._update_replica(is_step=False)
        request = request_in(text)
        if is_small_talk(request):
            return Briefing()
        task = self._as_task(request)
        with self._context.read() as store:
            is_follow_up = store.conversations.told_so_far(self._thread).has_begun
        query = self._query(task=task, is_follow_up=is_follow_up)
        found = briefing.look_up(self._context, query, self._thread.agent, self._judge)
        return self._tell(_Lookup(Trigger.REQUEST, task), found.news, known=found.known)

    def log_search(self, text: str, hits: "Hits") -> None:
        """Logs the notes that came with a refined search, as the answer to a request."""
        matches = {own.id: Match(own, hit.score, freshness=hit.freshness) for hit in hits for own in hit.records}
        said = replace(render([*matches.values()], sys.maxsize), tokens=count_tokens(hits.text) if hits.text else 0)
        lookup = _Lookup(Trigger.REQUEST, self._as_task(text))
        moment = self._moment(lookup, said, [*matches.values()], ToldSoFar(frozenset(), 0, has_begun=False))
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.enter(self._thread, moment.time)
            store.conversations.log(self._thread, moment)

    def begin(self) -> Briefing:
        """For a context that opens without a request, as a subagent's does: what the user's last one would bring."""
        with self._context.read() as store:
            task = store.conversations.last_request(self._thread._replace(name=""))
        return self._tell(_Lookup(Trigger.REQUEST, task), self._find(task=task, is_follow_up=False))

    def before(self, step: Step) -> Briefing:
        """What is known against a command that is about to run, or a tool that is about to be called."""
        self._update_replica(is_step=True)
        subject = redact_query_text(step.action or step.tool)
        if step.action:
            matches = self._find(command=subject)
        else:
            matches = self._find(tool=subject, arguments=step.arguments, task=self._task()) if subject else []
        return self._tell(_Lookup(Trigger.COMMAND, subject, step.id), matches) if matches else Briefing()

    def observe(self, step: Step, *, root: str = "") -> Briefing:
        """After a step: the pitfall if it failed, and the records that its call or its files cue.

        An agent that keeps failing or goes in circles is given lessons too. `root` is the top of the project as the
        step saw it, if that is not as this machine does: in a container, say.
        """
        self._update_replica(is_step=True)
        context = self._context
        folder = step.cwd or root or context.folder.as_posix()
        step = replace(step, observation=normalise_unredacted(step.observation), cwd=folder)
        result, files = read_step(step, root or context.checkout.as_posix())
        if result.state is StepStatus.REFUSED:
            return Briefing()
        has_failed = result.state is StepStatus.FAILED
        this = step_fingerprint(step.action or f"{step.tool} {step.arguments}", step.observation, failed=has_failed)
        subject, advice = self._for_failure(step, result) if has_failed else ("", [])
        lessons = self._for_struggle(step, result, this)
        known, opened = self._known(files), tuple(filter(files.get, files))
        query = self._query(
            ran=call_of(step),
            opened=opened,
            listed=tuple(path for path in known if not known[path]),
            is_only_reading=bool(opened) and not writes(step),
            is_answering=bool(opened) and _is_question(self._task()),
        )
        found = briefing.look_up(context, query, self._thread.agent)
        if has_failed or lessons:
            trigger = Trigger.FAILURE if has_failed else Trigger.STRUGGLE
        else:
            trigger = Trigger.FILES if known or opened else Trigger.COMMAND
        # Redaction is slow to load, so the program alone names a call that passed.
        subject = subject or ", ".join(opened or known) or ", ".join(own.program for own in invocations(query.ran))
        in_hand = known | dict.fromkeys(found.cues, not query.is_only_reading)
        matches = [*advice, *lessons, *self._without_opened_pairs(found.news, opened)]
        return self._tell(_Lookup(trigger, subject, step.id, in_hand, this), matches)

    def resume(
        self, checkpoint: "Checkpoint | None" = None, *, compacted: bool = True, artifacts: Sequence[str] = ()
    ) -> Briefing:
        """The checkpoint, by default that saved under this id, and what its task and `artifacts` still need.

        Unless the context was `compacted`, the agent is taken to have all that it was told before.
        """
        from hardwon.flows.advising.checkpoints import LocalCheckpoints, as_reminder

        self._update_replica(is_step=False)
        if compacted:
            self.clear()
        checkpoint = checkpoint or LocalCheckpoints(self._context).load(self.id)
        task = self._as_task(checkpoint.task) if checkpoint else self._task()
        with self._context.read() as store:
            holding = store.conversations.told_so_far(self._thread)
        matches = self._find(task=task, is_follow_up=holding.has_begun) if task or not holding.has_begun else []
        matches += self._find(opened=tuple(artifacts)) if artifacts else []
        room = self._budget(_Lookup(Trigger.RESUME, task), holding)
        reminder = as_reminder(checkpoint, room) if checkpoint else ""
        return self._tell(_Lookup(Trigger.RESUME, task, reminder=reminder), matches)

    def enter(self) -> None:
        """Records the conversation's project at once, for a log that names none and whose folder may go."""
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.enter(self._thread, now())

    def clear(self) -> None:
        """The agent's context was emptied: whatever applies from now on is told again, within a new budget."""
        with self._context.store.side_write(self._context.caller) as store:
            store.conversations.empty_context(self._thread)

    def moments(self) -> list[Moment]:
        """Each look-up so far, those of subagents included, with what was told and why."""
        with self._context.read() as store:
            return store.conversations.moments(self._context.project, conversation=self.id)

    def _use(self, context: Context, thread: str, agent: str) -> None:
        self._context, self._settings = context, context.policy
        self._thread = Thread(context.project, self.id, thread, agent, digest(context.checkout))

    def _update_replica(self, *, is_step: bool) -> None:
        """Syncs a team's replica. The server may name another caller or project than the conversation began with."""
        if self._sync and (context := self._sync.before_step() if is_step else self._sync.before_request()):
            self._use(context, self._thread.name, self._thread.agent)

    def _known(self, files: Mapping[str, bool]) -> dict[str, bool]:
        with self._context.read() as store:
            known = store.conversations.anchors_among(self._context.project, map(index_anchors.artifact, files))
        return {path: is_opened for path, is_opened in files.items() if index_anchors.artifact(path) in known}

    def _without_opened_pairs(self, matches: Sequence[Match], files: Sequence[str]) -> list[Match]:
        with self._context.read() as store:
            opened = store.conversations.opened(self._thread) | set(files)
        return [
            own for own in matches if own.record.kind is not Kind.PAIR or not opened.issuperset(own.record.artifacts)
        ]

    def _for_failure(self, step: Step, result: StepResult) -> tuple[str, list[Match]]:
        """What to log of a failure, and the advice on it."""
        if result.error is None:
            return redact_query_text(step.action or step.tool), []
        output = "The command timed out." if timed_out(step) else step.observation
        # Redaction is slow to load, and an error that is known as it stands needs none: its pitfall has words for it.
        matches = self._find(error=output, command=step.action)
        for match in matches:
            if match.record.kind is Kind.PITFALL and "error" in match.record.metadata:
                return match.record.metadata["error"], matches
        if (redacted := redact_query_text(output)) != output.strip():
            matches = self._find(error=redacted, command=step.action)
            return next((error.line for error in find_errors(redacted)), redact_query_text(step.action)), matches
        return redact_query_text(result.error.line), matches

    def _for_struggle(self, step: Step, result: StepResult, this: StepFingerprint) -> list[Match]:
        with self._context.read() as store:
            how = detect_struggle([*map(StepFingerprint._make, store.conversations.moves(self._thread)), this])
        if how is None:
            return []
        error = result.error.line if result.error else ""
        matches = self._find(struggle=how, error=error, command=step.action, task=self._task())
        return [match for match in matches if match.record.kind in LESSON_KINDS]

    def _as_task(self, request: str) -> str:
        """Its beginning is logged, so it must not bring back the words of a forgotten note."""
        task = redact_query_text(request)
        with self._context.read() as store:
            if not store.tombstones.exist():
                return task
            from hardwon.flows.curating.scrub_forgotten_text import scrub_arriving  # Slow to load.

            return scrub_arriving(store, Run(task=task, project=self._context.project)).task

    def _task(self) -> str:
        with self._context.read() as store:
            return store.conversations.last_request(self._thread)

    def _query(self, **moment: Any) -> Query:
        project, budget = self._context.project, self._settings.budget
        return Query(project=project, budget=budget, allowed=self._allowed, versions=self._versions, **moment)

    def _find(self, **moment: Any) -> list[Match]:
        return briefing.look_up(self._context, self._query(**moment), self._thread.agent).news

    def _tell(self, lookup: _Lookup, matches: Sequence[Match], known: Sequence[Match] = ()) -> Briefing:
        """Chooses and logs in one transaction, or parallel calls would each say the same thing.

        What the request has made `known` is logged as a repeat, so that no later cue says it either.
        """
        first: dict[str, Match] = {}
        matches = [match for match in matches if first.setdefault(match.record.id, match) is match]
        with self._context.store.side_write(self._context.caller) as store:
            log, thread = store.conversations, self._thread
            holding = log.told_so_far(thread)
            holding = holding._replace(records=holding.records | {match.record.id for match in known})
            news = [match for match in matches if match.record.id not in holding.records]
            preface = "" if holding.tokens else self._preface
            briefed = render(news, self._budget(lookup, holding), preface=preface)
            said = _after(lookup.reminder, briefed)
            moment = self._moment(lookup, said, [*matches, *known], holding)
            log.enter(thread, moment.time)
            log.note_touched(thread, lookup.in_hand, moment.time)
            if lookup.move:
                log.set_moves(thread, [*log.moves(thread), lookup.move][-WINDOW:])
            if said.text or said.omitted or lookup.trigger in (Trigger.REQUEST, Trigger.FAILURE):
                log.log(thread, moment)
        if self.is_withheld:
            return _after(lookup.reminder, Briefing())
        briefing.note_use(self._context, said.items)
        return said

    def _budget(self, lookup: _Lookup, holding: ToldSoFar) -> int:
        share = 1 if lookup.trigger is Trigger.FAILURE else 1 - _KEPT_FOR_FAILURES
        left = int(share * self._settings.conversation_budget) - holding.tokens - count_tokens(lookup.reminder)
        return min(self._settings.budget, left)

    def _moment(self, lookup: _Lookup, said: Briefing, matches: Sequence[Match], holding: ToldSoFar) -> Moment:
        given, told = {item.id for item in said.items}, []
        for match in matches:
            record, is_repeat = match.record, match.record.id in holding.records
            if is_repeat or record.id in given:
                reason = match_explanations.reason(match, lookup.trigger, lookup.in_hand)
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
            tokens=said.tokens,
            omitted=said.omitted,
            holdout=self._settings.holdout,
            is_withheld=self.is_withheld,
            told=told,
        )


def _is_question(request: str) -> bool:
    """Or a slash command, such as /review, which says no more of whether code will be written."""
    return request.startswith("/") or bool(re.search(r"\?(?!\S)|？", request))


def _after(reminder: str, said: Briefing) -> Briefing:
    return replace(said, text=reminder + said.text, tokens=count_tokens(reminder + said.text)) if reminder else said
