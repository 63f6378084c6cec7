"""How much a request says about the work, as against a chore or a word on how to go on."""

from hardwon.core.patterns import regex
from hardwon.signals.terms import terms

_URL = regex(r"\[[^\]\s]*\]\(\S+\)|\w+://\S+|(?<!\S)/[\w:-]+(?![\w/.])")
# The routine around any change. Most of these words are the same in every developer's language.
_ROUTINE = frozenset(
    terms(
        "git commit push pull pr prs mr merge rebase branch main master origin stage stash squash amend cherry pick "
        "conflict draft open create review comment feedback address reply resolve ci check fail lint format run test "
        "ok okay yes go ahead next continue 提交 推送 合并 分支 继续"
    )
)


def subject_of(request: str) -> list[str]:
    """The terms of a request that tell which work is meant. A link or a slash command tells nothing by its words."""
    return [term for term in terms(_URL.sub(" ", request)) if term not in _ROUTINE]
