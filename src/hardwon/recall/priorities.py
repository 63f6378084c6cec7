"""The order of a briefing, and the floors that a record must reach to be in it.

Records that are found exactly, by an error, a command, a file or a cue, have no floor here. Every record must also
have the confidence of the setting `threshold`.
"""


class Priority:
    """A match's score. The highest comes first, and the lowest is the first to be cut by the budget.

    What prevents an error comes before where to look, and what a person said before what was merely seen.
    A pair of numbers is a range, in which the closer match stands higher.
    """

    ERROR = 1.0
    """The answer to the error at hand."""
    REQUEST_CUE = 0.92
    COMMAND = 0.9
    """One of the project's commands, or a record whose cue is the call at hand."""
    RELATED_NOTE = 0.83, 0.89
    FILE_CUE = 0.85
    TOOL_PITFALL = 0.85
    """What got an earlier call of the tool at hand past an error."""
    STANDING_NOTE = 0.82
    ARTIFACT = 0.8
    """A record on an artifact that the caller gave or the agent opened."""
    PITFALL = 0.7
    """A usual one, one of the program at hand, or one whose error the task quotes."""
    MIDWAY_LESSON = 0.6, 0.8
    WORKED_QUERY = 0.65
    NAMED_FILE = 0.6
    """A note on a file that the task mentions."""
    PLACE = 0.6
    """An artifact that similar tasks needed."""
    SIMILAR_PITFALL = 0.0, 0.6
    """One that similar tasks met."""
    TABLE = 0.58
    """A table or a join of the worked query."""
    PARTNER = 0.5
    """A file that changes with one that the agent opened."""
    INCONCLUSIVE = 0.5
    """An artifact that the caller gave, and that has no bearing on the task."""
    OPENING_LESSON = 0.25, 0.45
    FURTHER_NOTE = 0.2
    """Standing notes beyond the first few fill what is left of the budget."""

    STEP = 0.001
    """Subtracted for each place in a ranked list, so that the list keeps its order."""
    PAIR_FACTOR = 0.9
    """A pair has this share of the score of the given artifact that brought it up."""


class Floor:
    """The least evidence on which a record is given. Each is in the unit of the module that is named above it."""

    # `conversation_start`
    USUAL_PITFALL_SHARE = 0.2
    """A pitfall that fewer of the conversations met is told at the start only for a while after it has bitten."""

    # `notes`. A note is a sentence and a task is not, so they are never as alike as two tasks are.
    NOTE_COSINE, NOTE_OVERLAP = 0.4, 0.2
    """Either is enough alone, and half of each will do as well."""
    NOTE_OVERLAP_WITH_ERROR = 0.5
    """An error is matched by words alone, which must then say more."""

    # `similar_task_pitfalls`
    PITFALL_SUPPORT, PITFALL_SHARE_OF_BEST = 0.45, 0.6
    """The similarity of the tasks that met it, by itself and next to that of the best pitfall."""

    # `where_to_look`
    TASK_TERMS, LATER_TASK_TERMS = 2, 8
    """A request with fewer terms describes no task. Later in a conversation, most requests lean on what was said."""
    PLACE_VOTE, LATER_PLACE_VOTE = 0.2, 0.35
    """The share of the request that past tasks which used the artifact make up. Here, half of the offers are right."""
    REPORT_TERMS, PLACE_SCORE_FOR_REPORT = 15, -1.5
    """So long a request, such as a bug report, says enough to go by the score of `refining.scoring` instead. At this
    one, the right file is among those offered for seven tasks in ten."""
    PARTNER_TASKS, PARTNER_STRENGTH = 3, 0.6
    """Nobody asked for a file's partner, so it takes this many tasks, and this share of the file's own."""

    # `worked_queries`
    QUERY = 0.5
    """Below this similarity, two questions are on one subject at most, and the one's query misleads on the other. Above
    it, on BIRD, the query has exactly the needed tables half of the time, and nearly always some of them."""
    CORRECTED_QUERY = 0.3
    """One subject is enough where the user's correction is about a word of the new question."""

    # `lessons`
    INSIGHT = 0.18
    """Nine in ten tasks of another kind of work stay under 0.15, against even dozens of lessons."""
    CONCRETE_LESSON = 0.7
    """A workflow or a summary comes unasked only for nearly the same task, and then just one."""
    INSIGHT_ON_TOOL = 0.22
    """A tool's name is a word or two, which any text may happen to hold."""


def within(bounds: tuple[float, float], closeness: float) -> float:
    """The score in a range of priorities, for a closeness from 0 to 1."""
    low, high = bounds
    return low + (high - low) * closeness
