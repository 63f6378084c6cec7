import pytest

from hardwon.learn.pasted_text import own_sentences, split_message

RULE = "Always run ./deploy.sh before merging."
BOT = "The retry helper ignores the deadline of its context, so a cancelled request keeps a worker busy. " * 4


@pytest.mark.parametrize(
    "message",
    [
        "commit and open a draft PR",
        "does this mean we can drop the shim?\n\ncommit please and push",
        "Fix the cart.\n\nAlways run make lint before committing.",
        "two things:\n1. rebase on main\n2. reply with the sha",
        "Q: why is the footer cached?",
        "log an issue for it (Project: Atlas), then write a test first",
        "Remember this:\nThe staging database is on port 5433.",
        "#3 is fine\n#4 needs a test",
        "commit, but let's debug afterwards;",
        "zwei Dinge:\n- erst testen\n- dann als Entwurf öffnen",
        "i wonder whether the cache is to blame here, since it only happens on the second load. " * 5 + "have a look",
    ],
)
def test_typed_text_is_all_the_persons_own(message):
    assert split_message(message) == (message, "")


@pytest.mark.parametrize(
    ("message", "own"),
    [
        (f"Is this safe?\n\nDeploy tool\n\n{RULE}", "Is this safe?"),
        (f"have a look at this\n\n{RULE}", "have a look at this"),
        (f"{RULE}\n\nIs that right?", "Is that right?"),
        (f"¿Es seguro?\n\n{RULE}", "¿Es seguro?"),
        (f"これは安全ですか？\n{RULE}", "これは安全ですか？"),
        (f"Ein Kollege meint:\n\n{RULE}", "Ein Kollege meint:"),
        (f"коллега пишет:\n- {RULE}", "коллега пишет:"),
        (f"corrige ça:   {RULE}", "corrige ça:"),
        (f"The bot said: {RULE}", "The bot said:"),
        (f"fix it\n\n## Setup\n{RULE}", "fix it"),
        (f"{BOT}{RULE} can we handle it", ""),
        (f'got "{BOT}{RULE}" so fix it', "got\n\nso fix it"),
        (f"❯ git push\n{RULE}\nfatal: no upstream\n\nnever push without asking", "never push without asking"),
        (f"it stops:\n```\n{RULE}\n```\nuse the other port", "it stops:\n\n\nuse the other port"),
        (f"still broken\n{'x' * 2000} {RULE}", "still broken"),
    ],
)
def test_what_may_be_pasted_is_set_apart_in_any_language(message, own):
    parts = split_message(message)
    assert parts.own.split() == own.split()
    assert RULE in parts.pasted


@pytest.mark.parametrize(
    "message",
    [
        f"Operation stopped by hook: Another session is open.\n\n{RULE}",
        f'Another Claude session sent a message:\n<teammate-message teammate_id="a">{RULE}</teammate-message>',
        f"<heartbeat>\n<instructions>{RULE}</instructions>\n</heartbeat>",
        f"PLEASE IMPLEMENT THIS PLAN:\n{RULE}",
    ],
)
def test_what_an_old_release_kept_as_said_but_nobody_typed_has_no_parts(message):
    assert split_message(message) == ("", "")


def test_sentences_lose_their_bullets_and_keep_their_code():
    assert own_sentences("two things:\n- run `a. b` first. Then push\n2) 先测试。再提交") == [
        "two things:",
        "run `a. b` first.",
        "Then push",
        "先测试。",
        "再提交",
    ]
