"""The learner for lint rules that agents keep violating. Each is a pitfall with a topic of its own.

`violations` follows each diagnostic to the edit that resolved it. Across conversations, `messages` finds the general
form of the rule's message, and `common_fixes` what the edits have in common.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from hardwon.core.advice.lint_rule import LintRuleAdvice
from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.learn import evidence_counts
from hardwon.learn.lint_rule import common_fixes, messages
from hardwon.learn.lint_rule.violations import CodeChange, Violation, find_violations
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.lint_diagnostics import short_name
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.toolchains import TEST_FILE

_TOPIC_PREFIX = "lint:"
_MAX_TEXT_LENGTH = 400
_MAX_CHANGES = 3
# A rule is cued by test files if this share of its conversations hit it only there.
_TEST_SHARE = 0.8
# A file type with a smaller share of the rule's occurrences gets no cue.
_FILE_SHARE = 0.2
_TEST_NAME = re.compile(r"^(test_).*(\.\w+)$|((?:_test|_spec|\.test|\.spec|Tests?)\.\w+)$")
# A rule on commit messages is given while a commit is being prepared.
_COMMIT_CUES = (Cue(CueTrigger.COMMAND, "git add"), Cue(CueTrigger.COMMAND, "git commit"))


@dataclass(frozen=True, slots=True, kw_only=True)
class _LintCase:
    """A violation, as it is stored in a finding."""

    message: str
    path: str
    line: int
    source: str
    is_satisfied: bool
    changes: tuple[CodeChange, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Detail:
    rule: str
    cases: tuple[_LintCase, ...]
    steps_lost: int


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each lint rule that the thread violated."""
    by_topic: dict[str, list[Violation]] = defaultdict(list)
    for violation in find_violations(analysis.timeline):
        found = violation.diagnostic
        by_topic[f"{_TOPIC_PREFIX}{found.rule} {messages.banned(found.message)}".rstrip()].append(violation)
    for topic, violations in by_topic.items():
        shown = {
            action
            for violation in violations
            for action in (violation.seen, *violation.edits, violation.passed)
            if action
        }
        actions = sorted(shown, key=lambda action: action.index)
        detail = _Detail(
            rule=violations[0].diagnostic.rule,
            cases=tuple(map(_case, violations)),
            # One edit for each violation, plus each check that had to be run again.
            steps_lost=sum(bool(violation.passed) for violation in violations)
            + len({violation.passed for violation in violations} - {None}),
        )
        yield Finding(
            kind=Kind.PITFALL,
            topic=topic,
            run=actions[-1].run.id,
            places=tuple(dict.fromkeys(action.place for action in actions)),
            detail=msgspec.to_builtins(detail),
        )


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one lint rule, if the evidence is enough."""
    details = [(item, msgspec.convert(item.detail, _Detail)) for item in evidence]
    by_witness = _with_commonest_message(_distinct(details))
    conversations = list(by_witness.values())
    cases = [case for own in conversations for case in own]
    rule = details[0][1].rule
    is_repeated = len(conversations) > 1 and any(case.is_satisfied for case in cases)
    advice = _shared_advice(rule, conversations) if is_repeated else _advice_from_one_conversation(rule, cases)
    if advice is None or not advice.message:
        return
    # After the error the agent has seen the linter's message, so the record only helps if it has a fix.
    on_error = [Cue(CueTrigger.ERROR, short_name(rule))] if advice.remedy else []
    support = [item for item in evidence if item.witness in by_witness]
    times = [item.time.timestamp() for item in support if item.time]
    yield Candidate(
        kind=Kind.PITFALL,
        type=Type.PROCEDURAL,
        topic=evidence[0].topic,
        advice=advice,
        cues=[*_cues_before(conversations), *on_error],
        support=support,
        keys=IndexKeys(),
        metadata={
            "error": f"{rule}: {advice.message}",
            "fix": advice.remedy or "Do as the message says.",
            "runs": evidence_counts.runs(support),
            "steps_lost": sum(detail.steps_lost for item, detail in details if item.witness in by_witness),
            "cost": len(conversations),
            **({"last_paid": max(times)} if times else {}),
        },
    )


def _case(violation: Violation) -> _LintCase:
    found = violation.diagnostic
    changes = [change for change in violation.changes if max(map(len, change)) <= _MAX_TEXT_LENGTH]
    return _LintCase(
        message=shorten(found.message, _MAX_TEXT_LENGTH),
        path=found.path,
        line=found.line,
        source=found.source[:_MAX_TEXT_LENGTH],
        is_satisfied=violation.passed is not None,
        changes=tuple(changes[:_MAX_CHANGES]),
    )


def _distinct(details: Sequence[tuple[Evidence, _Detail]]) -> dict[str, list[_LintCase]]:
    """Return each witness's cases. A diagnostic that one left unfixed and another hit again counts once."""
    pairs = [(item.witness, case) for item, detail in details for case in detail.cases]
    by_witness: dict[str, list[_LintCase]] = defaultdict(list)
    known: set[tuple[str, int, str]] = set()
    for witness, case in sorted(
        pairs, key=lambda pair: (not pair[1].is_satisfied, pair[0], pair[1].path, pair[1].line)
    ):
        place = (case.path, case.line, case.message)
        if case.is_satisfied or place not in known:
            by_witness[witness].append(case)
        known.add(place)
    return by_witness


def _with_commonest_message(by_witness: dict[str, list[_LintCase]]) -> dict[str, list[_LintCase]]:
    """Keep the cases with the message that most conversations hit, since one rule id may cover several messages."""
    words = {case.message: messages.plain_words(case.message) for own in by_witness.values() for case in own}
    shapes = {witness: {words[case.message] for case in own} for witness, own in by_witness.items()}

    def conversations_with(shape: frozenset[str]) -> int:
        return sum(any(messages.is_same_message(shape, other) for other in own) for own in shapes.values())

    usual = max(set(words.values()), key=lambda shape: (conversations_with(shape), len(shape), sorted(shape)))
    matching = {
        witness: [case for case in own if messages.is_same_message(usual, words[case.message])]
        for witness, own in by_witness.items()
    }
    return {witness: own for witness, own in matching.items() if own}


def _shared_advice(rule: str, conversations: Sequence[Sequence[_LintCase]]) -> LintRuleAdvice:
    message = messages.generalise([text for own in conversations for text in {case.message for case in own}])
    changes = [found for own in conversations if (found := [change for case in own for change in case.changes])]
    avoid, write = common_fixes.replacement(changes) or ("", common_fixes.addition(changes))
    if re.search(rf"(?<!\w){re.escape(write.partition('(')[0])}(?!\w)", message):
        avoid = write = ""  # The message says it already.
    trigger = common_fixes.trigger([[case.source for case in own] for own in conversations])
    return LintRuleAdvice(
        rule_id=rule,
        message=message,
        trigger="" if trigger in message or trigger == avoid else trigger,
        avoid=avoid,
        write=write,
        suppression=common_fixes.suppression(changes, rule),
    )


def _advice_from_one_conversation(rule: str, cases: Sequence[_LintCase]) -> LintRuleAdvice | None:
    """Return advice if the message names a call to avoid and one to make, and an edit made exactly that swap."""
    for case in cases:
        for change in case.changes:
            removed, added = common_fixes.calls(change.old), common_fixes.calls(change.new)
            named = [{call for call in calls if call in case.message} for calls in (removed - added, added - removed)]
            if all(named):
                calls = named[0] | named[1]
                local = {word for word in messages.code_words(case.message) if not any(c in word for c in calls)}
                return LintRuleAdvice(rule_id=rule, message=messages.generalise([case.message], local=frozenset(local)))
    return None


def _cues_before(conversations: Sequence[Sequence[_LintCase]]) -> Sequence[Cue]:
    """Return cues for the types of file in which the rule is violated, or for a commit if it names no file."""
    paths = [{case.path for case in own if case.path} for own in conversations]
    if not any(paths):
        return _COMMIT_CUES
    in_tests = [own for own in paths if all(map(TEST_FILE.search, own))]
    is_of_tests = len(in_tests) >= _TEST_SHARE * len(paths)
    pattern = _test_pattern if is_of_tests else _pattern
    counts = Counter(each for own in (in_tests if is_of_tests else paths) for each in set(map(pattern, own)))
    return [Cue(CueTrigger.FILE, each) for each in sorted(counts) if counts[each] >= _FILE_SHARE * counts.total()]


def _pattern(path: str) -> str:
    """Return a pattern for files with the same extension or, for a script that has none, in the same top folder."""
    if extension := posixpath.splitext(path)[1]:
        return f"*{extension}"
    folder, slash, _ = path.partition("/")
    return f"{folder}/" if folder and slash else posixpath.basename(path)


def _test_pattern(path: str) -> str:
    name = _TEST_NAME.search(posixpath.basename(path))
    return f"{name[1] or ''}*{name[2] or name[3]}" if name else _pattern(path)
