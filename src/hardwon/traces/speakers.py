"""Work out who wrote a message in the user role, and which part of it a person typed.

A format's reader reports the sender if its log has a field for that. This module judges by the text, for logs and hooks
that have no such field.
"""

import re
from enum import Enum, auto

from hardwon.core.lazy_regex import regex
from hardwon.traces.text_cleanup import OBSERVATION_CHARS, is_benchmark_prompt, shorten, without_blocks, without_context


class Speaker(Enum):
    """The sender of a message in the user role."""

    PERSON = auto()
    SCRIPT = auto()
    """A program that gives the agent a task. Its message is a request, but is not treated as a person's words."""
    AGENT = auto()
    """Another agent or a scheduler. Its message becomes the task only if the agent has no other."""
    HARNESS = auto()
    """The client or a hook. Its messages are notices, not requests."""


_WORDINGS = {
    Speaker.HARNESS: r"""Operation[ ]stopped[ ]by[ ]hook\b
        |[A-Z][A-Za-z]+(?::\S+)?[ ](?:hook[ ](?:feedback|error|blocking[ ]error|success|additional[ ]context)
            |operation[ ]blocked[ ]by[ ]hook)[^\n:]{0,80}:
        |Unknown[ ](?:skill|slash[ ]command):[ ]\S+\Z
        |\[SYSTEM[ ]NOTIFICATION\b | A[ ]background[ ]agent[ ]completed[ ]a[ ]task:
        |(?:Read[ ]the[ ]output[ ]file[ ]to[ ]retrieve[ ]the[ ]result
            |Full[ ]transcript[ ]available[ ]at):[ ]\S+\Z
        |<(?:[\w-]+[_-]notification|codex_internal_context|goal_context)[ >]""",
    Speaker.AGENT: r"""(?:Another[ ]Claude[ ]session|A[ ]peer[ ]session|The[ ]coordinator)[ ]sent[ ]a[ ]message\b
        |<(?:(?:teammate|cross-session|agent)-message|codex_delegation|heartbeat|scheduled-task)[ >]""",
    # A tool's output in the user role, or the client's expansion of a slash command or an approved plan.
    Speaker.SCRIPT: r"""(?i:
        (?:observation|tool[ ](?:output|result|response)|execution[ ]result|(?:command[ ])?output)\b[^\n:]{0,40}:
        |<(?:returncode|output|observation|tool_\w+|function_results?)\b
        |\[\w[^\]\n]*\][ ]Result:
        |Base[ ]directory[ ]for[ ]this[ ]skill: | Implement[ ]the[ ]following[ ]plan:
        |Generate[ ]a[ ]file[ ]named[ ]AGENTS\.md
        |Please[ ]analyze[ ]this[ ]codebase[ ]and[ ]create[ ]an?[ ]\w+\.md)
        |PLEASE[ ]IMPLEMENT[ ]THIS[ ]PLAN: | A[ ]previous[ ]agent[ ]produced[ ]the[ ]plan[ ]below""",
}
_OPENINGS = {speaker: regex(wording, re.VERBOSE) for speaker, wording in _WORDINGS.items()}
_PREAMBLE = regex(r"^<(system(?:[_-](?:instructions?|prompt|message|context))?)(?: [^<>\n]*)?>", re.MULTILINE)
# Programs name their tags in snake or kebab case, so the user did not type such a block.
_BLOCK = regex(r"^<([A-Za-z]+(?:[_-][A-Za-z]+)+)(?: [^<>\n]*)?>", re.MULTILINE)
_CHANNEL = regex(r"<channel (?P<attributes>[^<>]*)>(?P<text>.*)</channel>", re.DOTALL)
# A channel may also carry a service's alerts, which have neither a user nor a chat id.
_CHAT = regex(r"\b(?:user|chat_id)=")
_PASTE = regex(r"<pasted_content\b[^<>\n]*>.*?(?:</pasted_content\b[^<>\n]*>|\Z)", re.DOTALL)


def speaker_of(message: str) -> Speaker:
    """Return who wrote a message, judging by its text alone."""
    text = without_context(message)
    if not text:
        return Speaker.HARNESS
    if channel := _CHANNEL.match(text):
        return Speaker.PERSON if _CHAT.search(channel["attributes"]) else Speaker.SCRIPT
    text = without_wrapper(text)
    speaker = next((speaker for speaker, opening in _OPENINGS.items() if opening.match(text)), Speaker.PERSON)
    return Speaker.SCRIPT if speaker is Speaker.PERSON and is_benchmark_prompt(message) else speaker


def request_in(message: str) -> str:
    """Return the request in a person's or a script's message, or "" for a notice or another agent's message."""
    is_request = speaker_of(message) in (Speaker.PERSON, Speaker.SCRIPT)
    return without_wrapper(without_context(message)) if is_request else ""


def typed_in(message: str) -> str:
    """Return the part of a message that a person typed, without marked pastes or blocks that a program added."""
    if speaker_of(message) is not Speaker.PERSON:
        return ""
    text = _PASTE.sub("\n", without_wrapper(without_context(message)))
    return shorten(without_blocks(text, _BLOCK).strip(), OBSERVATION_CHARS)


def without_wrapper(text: str) -> str:
    """Strip a chat channel's envelope, and the preamble added by a program that runs the client."""
    channel = _CHANNEL.match(text)
    return without_blocks(channel["text"] if channel else text, _PREAMBLE).strip()
