"""Who wrote a message that stands in the user's role, and which of its words were typed.

A reader that finds the sender in its log's fields says so. This module judges by the text, for logs and hooks
that have no such field.
"""

import re
from enum import Enum, auto

from hardwon.core.lazy_regex import regex
from hardwon.traces.text_cleanup import OBSERVATION_CHARS, is_benchmark_prompt, shorten, without_blocks, without_context


class Speaker(Enum):
    PERSON = auto()
    SCRIPT = auto()
    """A program that gives the agent a task. That is a request, but nobody's statement."""
    AGENT = auto()
    """Another agent or a scheduler. Its message is the task only of an agent that has been given no other."""
    HARNESS = auto()
    """The client or a hook, whose notices ask for nothing."""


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
    # A tool's output in the user's role, or what a client made of a command or of an approved plan.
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
# Programs name their blocks in snake or kebab case. What they put inside, nobody typed here.
_BLOCK = regex(r"^<([A-Za-z]+(?:[_-][A-Za-z]+)+)(?: [^<>\n]*)?>", re.MULTILINE)
_CHANNEL = regex(r"<channel (?P<attributes>[^<>]*)>(?P<text>.*)</channel>", re.DOTALL)
# A channel may also carry a service's alerts, which come from no user and no chat.
_CHAT = regex(r"\b(?:user|chat_id)=")
_PASTE = regex(r"<pasted_content\b[^<>\n]*>.*?(?:</pasted_content\b[^<>\n]*>|\Z)", re.DOTALL)


def speaker_of(message: str) -> Speaker:
    """Who wrote the message, as far as its text can tell."""
    text = without_context(message)
    if not text:
        return Speaker.HARNESS
    if channel := _CHANNEL.match(text):
        return Speaker.PERSON if _CHAT.search(channel["attributes"]) else Speaker.SCRIPT
    text = without_wrapper(text)
    speaker = next((speaker for speaker, opening in _OPENINGS.items() if opening.match(text)), Speaker.PERSON)
    return Speaker.SCRIPT if speaker is Speaker.PERSON and is_benchmark_prompt(message) else speaker


def request_in(message: str) -> str:
    """What a person or a script asks for in a message, or "" for a notice or another agent's message."""
    is_request = speaker_of(message) in (Speaker.PERSON, Speaker.SCRIPT)
    return without_wrapper(without_context(message)) if is_request else ""


def typed_in(message: str) -> str:
    """The part of a message that a person typed: without what the client marks as pasted or a program added."""
    if speaker_of(message) is not Speaker.PERSON:
        return ""
    text = _PASTE.sub("\n", without_wrapper(without_context(message)))
    return shorten(without_blocks(text, _BLOCK).strip(), OBSERVATION_CHARS)


def without_wrapper(text: str) -> str:
    """The text without a chat channel's envelope, or the preamble of a program that runs the client."""
    channel = _CHANNEL.match(text)
    return without_blocks(channel["text"] if channel else text, _PREAMBLE).strip()
