"""The order of a briefing, and the thresholds (floors) that a record must reach to be in it.

Records that are found exactly, by an error, a command, a file or a cue, have no floor here. Every record's confidence
must also reach the setting `threshold`.
"""


class Priority:
    """The score of each kind of match. The highest comes first, and the lowest is dropped first to fit the budget.

    Advice that prevents an error ranks above where to look, and what a person said above what was only observed. A pair
    of numbers is a range, within which a closer match scores higher.
    """

    ERROR = 1.0
    """A record that matches the current error."""
    REQUEST_CUE = 0.92
    COMMAND = 0.9
    """One of the project's commands, or a record whose cue is the current call."""
    RELATED_NOTE = 0.83, 0.89
    FILE_CUE = 0.85
    TOOL_PITFALL = 0.85
    """A fix for an error in an earlier call of the tool that is about to be called."""
    STANDING_NOTE = 0.82
    ARTIFACT = 0.8
    """A record on an artifact that the caller gave or the agent opened."""
    PITFALL = 0.7
    """A common pitfall, one of the current program, or one whose error the task quotes."""
    MIDWAY_LESSON = 0.6, 0.8
    WORKED_QUERY = 0.65
    NAMED_FILE = 0.6
    """A note on a file that the task mentions."""
    PLACE = 0.6
    """An artifact that similar tasks needed."""
    SIMILAR_PITFALL = 0.0, 0.6
    """A pitfall that similar tasks met."""
    TABLE = 0.58
    """A table or a join of the worked query."""
    PARTNER = 0.5
    """A file that changes with one that the agent opened."""
    INCONCLUSIVE = 0.5
    """An artifact that the caller gave, and that is not known to be relevant to the task."""
    OPENING_LESSON = 0.25, 0.45
    FURTHER_NOTE = 0.2
    """Standing notes beyond the first few fill what is left of the budget."""

    STEP = 0.001
    """Subtracted for each position in a ranked list, so that the list keeps its order."""
    PAIR_FACTOR = 0.9
    """A pair's score, as a share of the score of the artifact that led to it."""


class Floor:
    """The minimum scores for giving a record. Each is on the scale of the module that is named above it."""

    # `conversation_start`
    USUAL_PITFALL_SHARE = 0.2
    """A pitfall that a smaller share of conversations met is given at the start only for a while after it occurs."""

    # `notes`. A note is one sentence and a task is longer, so they are never as similar as two tasks can be.
    NOTE_COSINE, NOTE_OVERLAP = 0.4, 0.2
    """Either is enough alone, and so is half of each."""
    NOTE_OVERLAP_WITH_ERROR = 0.5
    """An error is matched by words alone, so the overlap must be higher."""

    # `similar_task_pitfalls`
    PITFALL_SUPPORT, PITFALL_SHARE_OF_BEST = 0.45, 0.6
    """The combined similarity of the tasks that met a pitfall: in absolute terms, and as a share of the best one's."""

    # `where_to_look`
    TASK_TERMS, LATER_TASK_TERMS = 2, 8
    """A request with fewer terms describes no task. Follow-ups need more, since most rely on earlier context."""
    PLACE_VOTE, LATER_PLACE_VOTE = 0.2, 0.35
    """The share of the request that is explained by past tasks which used the artifact.

    At this floor, half of the suggested artifacts are right.
    """
    REPORT_TERMS, PLACE_SCORE_FOR_REPORT = 15, -1.5
    """A request with this many terms, such as a bug report, may also qualify by its score from `refining.scoring`.

    At this score, the right file is among those suggested for seven tasks in ten.
    """
    PARTNER_TASKS, PARTNER_STRENGTH = 3, 0.6
    """A file's partner is given unasked, so the pair needs this many tasks, and this share of the file's tasks."""

    # `worked_queries`
    QUERY = 0.5
    """The similarity between two questions at which one's query is given for the other.

    Below it they share a subject at most, and the query misleads. Above it, on BIRD, the query has exactly the needed
    tables half of the time, and nearly always some of them.
    """
    CORRECTED_QUERY = 0.3
    """A shared subject is enough if the user's correction of the query mentions a word of the new question."""

    # `lessons`
    INSIGHT = 0.18
    """Nine in ten unrelated tasks score under 0.15, even against dozens of lessons."""
    CONCRETE_LESSON = 0.7
    """A workflow or a summary is given unasked only for nearly the same task, and then only one."""
    INSIGHT_ON_TOOL = 0.22
    """Higher than `INSIGHT`, since a tool's name is a word or two that any text may happen to contain."""


def within(bounds: tuple[float, float], closeness: float) -> float:
    """Map a closeness from 0 to 1 to a score in a range of priorities."""
    low, high = bounds
    return low + (high - low) * closeness
