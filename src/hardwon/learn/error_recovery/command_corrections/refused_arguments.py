"""Find an option, field or extra argument that a program rejects, and what was used instead."""

import re
from collections.abc import Sequence

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections.api_routes import route_of
from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries, command_name
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.error_recovery.retry_matching import is_misspelling
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.error_signature import without_numbers
from hardwon.signals.risky_actions import command_risk, swap_risk
from hardwon.signals.toolchains import PLAIN_TOOLS

_REFUSES = re.compile(
    r"\b(unknown|unrecogni[sz]ed|unexpected|invalid|illegal|unsupported|no such|bad) (\w+ )?"
    r"(flag|option|argument|field|switch|parameter|choice|value)|flag provided but not defined",
    re.IGNORECASE,
)
_TOO_MANY = re.compile(r"unexpected argument(?= '[^-])|accepts (at most )?\d+ arg\(s\)|too many arguments")
_MAIN_BRANCH = re.compile(r"(?<![\w-])(?:main|master|trunk|develop)(?![\w/-]|\.\w)")
_NO_REVISION = re.compile(r"unknown revision|bad revision|invalid (upstream|reference)|couldn't find remote ref")
_QUOTED = re.compile(r"""["'`]([\w.-]+)["'`]""")
_ID = re.compile(r"\b\d{3,}\b")
# A shorter flag is the prefix of some word in most messages by chance.
_MIN_FLAG_LENGTH = 3


def find(retries: Retries) -> Mistake | None:
    """Return the mistake of passing an argument that a program rejects, with its correction if one followed."""
    error, failed = retries.error, retries.failed
    # What the project's own program rejects is usually what the task is changing.
    is_under_test = failed.is_own or retries.timeline.is_experiment(failed) or retries.call.script.startswith("/tmp/")
    if (
        is_under_test
        or error.is_diagnostic
        or error.files
        or error.category not in (ErrorCategory.OTHER, ErrorCategory.TRANSIENT)
    ):
        return None
    if retries.call.tool == "git" and (mistake := _main_branch(retries)):
        return mistake
    if _TOO_MANY.search(error.line):
        return _extra_operand(retries)
    return _refused(retries) if _REFUSES.search(error.line) else _unusable_option(retries)


def _main_branch(retries: Retries) -> Mistake | None:
    """Return the mistake of guessing the wrong name for the main branch."""
    guessed = _MAIN_BRANCH.search(retries.error.line)
    if not guessed or not _NO_REVISION.search(retries.error.line):
        return None
    for action, call in retries:
        names = _MAIN_BRANCH.findall(call.command.text) if call.program == retries.call.program else []
        if names and guessed[0] not in names:
            fix = Fix(key=f"use {names[0]}", advice=f"the main branch is `{names[0]}`")
            form = f"git … {guessed[0]}"
            return Mistake(topic=f"no branch {guessed[0]}", form=form, quote="unknown revision", fix=fix, end=action)
    return None


def _extra_operand(retries: Retries) -> Mistake | None:
    """Return the mistake of passing several operands to a command that takes one."""
    name, count = command_name(retries.call), len(retries.call.operands)
    if count < 2:
        return None
    end = next((action for action, call in retries if command_name(call) == name and len(call.operands) == 1), None)
    if retries.failed.purpose is CommandPurpose.TEST:
        form, advice = (
            f"{name} <filter> <filter>",
            "it takes one filter, so run it once for each or use a shared prefix",
        )
    elif "/" in retries.call.operands[-1]:
        form, advice = f"{name} <argument> <path>", "it takes no path, so filter its output instead"
    else:
        form, advice = f"{name} <argument> <argument>", "it takes only one argument"
    match = _TOO_MANY.search(retries.error.line)
    fix = Fix(key="one operand", advice=advice, is_obvious=True) if end else None
    return Mistake(topic=form, form=form, quote=match[0] if match else "", fix=fix, end=end)


def _refused(retries: Retries) -> Mistake | None:
    """Return the mistake for an error that names the rejected flag or value."""
    line, name = retries.error.line, command_name(retries.call)
    for flag, value in _options(retries.call):
        if word := next((word for word in _QUOTED.findall(line) if word in value.split(",")), ""):
            return _find_correction(retries, f"{name} {flag} {word}", flag, word)
    for flag, _ in _options(retries.call):
        if re.search(rf"(?<![\w-])(-{{1,2}}|-- |['`]){re.escape(flag.lstrip('-'))}(?![\w-])", line):
            return _find_correction(retries, f"{name} {flag}", flag, flag)
    return None


def _unusable_option(retries: Retries) -> Mistake | None:
    """Return the mistake for an error that only alludes to an option, as "no library" does to `--lib`."""
    error_words = re.findall("[a-z]+", retries.error.line.lower())
    for flag, value in _options(retries.call):
        stem = flag.lstrip("-").partition("-")[0]
        is_meant = len(stem) >= _MIN_FLAG_LENGTH and any(word.startswith(stem) for word in error_words)
        # If the option's value names the thing to work on, any error about that thing mentions it.
        if is_meant and not _ID.fullmatch(value) and not (value and value in error_words):
            flag = f"--{stem}" if flag.startswith("--") else flag
            mistake = _find_correction(retries, f"{command_name(retries.call)} {flag}", flag, flag, is_stated=False)
            if mistake.fix or retries.failed.purpose is CommandPurpose.LOOK:
                return mistake
    return None


def _find_correction(retries: Retries, form: str, flag: str, word: str, *, is_stated: bool = True) -> Mistake:
    """Search the retries for one without the rejected `word`, and return the mistake with the best fix found.

    `is_stated` means that the error named the word explicitly.
    """
    old, name = retries.call, command_name(retries.call)
    quote = without_numbers(retries.error.line) if _ID.search(retries.error.line) else ""
    found: list[tuple[Fix, AgentAction]] = []
    for action, call in retries:
        if call.tool != old.tool:
            continue
        if command_name(call) != name:
            if fix := _other_subcommand(old, call, word, action):
                found.append((fix, action))
        elif not any(part.startswith(word) and (part == word or not is_stated) for part in _parts(call)):
            if any(is_misspelling(word, part) for part in _parts(call)):
                return Mistake(topic="")
            # A tool that does several jobs may now be doing a different one.
            if is_stated or action.purpose.is_check:
                found.append((_replacement_fix(old, call, flag, word), action))
    fix, end = min(found, key=lambda each: each[0].is_obvious, default=(None, None))
    # The options of `sed` and similar tools differ between systems.
    return Mistake(topic=form, form=form, quote=quote, is_of_machine=old.tool in PLAIN_TOOLS, fix=fix, end=end)


def _other_subcommand(old: Invocation, new: Invocation, wanted: str, action: AgentAction) -> Fix | None:
    """Return the fix if another subcommand of the same tool gets the same information about the same object."""
    ids = set(_ID.findall(old.command.text))
    route = route_of(new)
    # A flag of the same name may mean anything to another subcommand, but a route or field names what it returns.
    is_field = not wanted.startswith("-")
    asks_for_it = (route and route.shape[-1].startswith(wanted.lstrip("-"))) or (
        is_field and wanted in _parts(new, r"\W")
    )
    if not asks_for_it or action.result.error or (ids and not ids & set(_ID.findall(new.command.text))):
        return None
    way = f"{new.program} {route or next(filter(str.isalpha, new.operands[:1]), '')}".strip()
    return Fix(key=f"use {way}", advice=f"use `{way}`", risk=command_risk(new.command.text))


def _replacement_fix(old: Invocation, new: Invocation, flag: str, word: str) -> Fix:
    """Return the fix of using whatever replaced the rejected word, or else of omitting it."""
    before, after = _parts(old), _parts(new)
    added = [part for part in after if part not in before]
    risk = swap_risk(old.command.text, new.command.text) if command_risk(old.command.text) == "" else ""
    if word != flag:
        # In a list of fields, only a similar name counts as the replacement.
        right = next((part for part in added if word.lower() in part.lower()), "")
    else:
        at = next(at for at, part in enumerate(before) if part.startswith(flag))
        options = {part: value for part, value in _options(new) if part in added}
        right = next((part for part in options if after[after.index(part) - 1] == before[at - 1]), "")
        is_one_change = len({part for part in options if part in " ".join(new.settings)} - {right}) == 0
        right = next((text for text in new.options if right and is_one_change and text.startswith(right)), "")
    if right:
        # The error lists the valid fields, and a plain tool's usage message lists its options.
        is_obvious = word != flag or old.tool in PLAIN_TOOLS
        return Fix(
            key=f"use {right}", advice=f"use `{right}`", risk=risk or command_risk(f" {right}"), is_obvious=is_obvious
        )
    return Fix(key="omit", advice=f"run it without `{word}`", risk=risk, is_obvious=True)


def _options(call: Invocation) -> Sequence[tuple[str, str]]:
    """Return each flag with the word that may be its value."""
    words = (*call.command.words[len(call.launcher) :], "")
    flags = ((at, *word.partition("=")) for at, word in enumerate(words) if re.match(r"--?[a-zA-Z]", word))
    return [(flag, value or ("" if words[at + 1].startswith("-") else words[at + 1])) for at, flag, _, value in flags]


def _parts(call: Invocation, separator: str = "[,=]") -> list[str]:
    return [part.strip() for word in call.command.words for part in re.split(separator, word)]
