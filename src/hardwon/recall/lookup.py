"""Finding by exact anchors. Nothing here needs a model."""

from collections.abc import Iterator, Sequence

from hardwon.core.artifact import Relation
from hardwon.core.record import Kind, Record
from hardwon.recall.finder import Finder, Match
from hardwon.recall.partners import partners
from hardwon.signals import anchors
from hardwon.signals.mentions import Mentions
from hardwon.signals.programs import Role

# The scores only order a briefing: what answers the moment, then what prevents errors, then where to look.
_COMMAND, _ARTIFACT, _USUAL_PITFALL, _NAMED_FILE = 0.9, 0.8, 0.7, 0.6
_MAX_PITFALLS = 3
_MAX_NAMED_FILES = 3
_MAX_PARTNERS = 3
_BEHIND = 0.9
# Every task pays for a warning, which spares those that would err about one step. A pitfall that a smaller share
# of a project's tasks met is therefore left until its error appears.
_USUAL_SHARE = 0.2


def for_artifacts(finder: Finder) -> Iterator[Match]:
    # Pairs come by way of their artifacts, which leaves out those that go with everything.
    unasked = {Kind.PAIR} if not finder.query.kinds or Kind.ARTIFACT in finder.query.kinds else set()
    found = finder.whole(finder.about(finder.query.artifacts)).values()
    matches = [Match(record, _ARTIFACT) for record in found if record.kind not in unasked]
    yield from (*matches, *partners_of(finder, matches))


def partners_of(finder: Finder, matches: Sequence[Match]) -> Iterator[Match]:
    """The pairs of the artifacts among some matches, each just behind its artifact.

    A file's test is of no use before the file is in hand, so it does not come with the guesses for a task.
    """
    own = {match.record.id: match for match in matches if match.record.kind is Kind.ARTIFACT}
    found = {
        partner.pair.id: partner
        for partner in partners(finder, (match.record for match in own.values()))
        if finder.query.artifacts or partner.pair.metadata["relation"] != Relation.TEST
    }
    for partner in list(found.values())[:_MAX_PARTNERS]:
        yield Match(partner.pair, _BEHIND * own[partner.of.id].score)


def at_start(finder: Finder) -> Iterator[Match]:
    """What any task of the project should know: its commands, and the pitfalls that many runs meet."""
    for record in sorted(finder.commands(), key=lambda record: Role(record.topic).rank):
        yield Match(record, _COMMAND)
    if not (pitfalls := finder.at_start(Kind.PITFALL)):
        return
    # Only a task that has a trajectory could have met a pitfall; a commit could not. Beyond so many, none is usual.
    too_many = int(max(entry.witnesses for entry in pitfalls) / _USUAL_SHARE) + 2
    floor = _USUAL_SHARE * finder.store.runs.witnesses(finder.query.project, with_steps=True, enough=too_many)
    met, said = finder.records(entry.id for entry in pitfalls if entry.witnesses >= floor), warned_of(finder)
    usual = [record for record in met if record.topic not in said]
    yield from (Match(record, _USUAL_PITFALL) for record in usual[:_MAX_PITFALLS])


def warned_of(finder: Finder) -> set[str]:
    """The errors of which the project's commands already warn at a task's start."""
    return {topic for record in finder.commands() for topic in record.metadata.get("warns_of", ())}


def named_in_task(finder: Finder) -> Iterator[Match]:
    """The files that a task itself mentions."""
    mentions = Mentions(finder.query.task)
    named = [record for record in by_file_name(finder) if any(map(mentions.names, record.artifacts))]
    changed = [
        record for record in finder.whole(named).values() if record.metadata.get("changed") or record.kind is Kind.NOTE
    ]
    yield from (Match(record, _NAMED_FILE) for record in changed[:_MAX_NAMED_FILES])


def by_file_name(finder: Finder) -> list[Record]:
    """The records on the files, in any folder, whose names the task mentions."""
    return finder.anchored(map(anchors.file_name, Mentions(finder.query.task).paths))
