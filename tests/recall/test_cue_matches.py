"""A record is given when one of its cues fires, and a person can see and set them."""

import pytest

from hardwon import Memory, Step
from hardwon.core.errors import UsageError
from tests.agents.hook_client import Client
from tests.repository import Repository
from tests.runs import NO_PYTEST, call, recovery, sh

NOTE = "Ask the harbour master first."


def is_told(memory, cue, event):
    memory.remember(NOTE, cues=[cue])
    talk = memory.conversation("one")
    return NOTE in (talk.observe(event) if isinstance(event, Step) else talk.request(event)).text


@pytest.mark.parametrize(
    ("cue", "event", "fires"),
    [
        ("start", "Translate the imprint", True),
        ("request: open a PR", "please push, then open PRs for both", True),
        ("request: open PR", "Open the file. The PR can wait.", False),
        ("request: file issue", "can you file two issues?", True),
        ("request: 发布", "今天先不要发布新版本", True),
        ("request: Änderungen einchecken", "Bitte die Änderungen jetzt einchecken", True),
        ("command: gh pr", sh("cd web && gh pr view 12 --json title | head"), True),
        ("command: gh pr create", sh("gh pr view 12"), False),
        ("command: gh api pulls", sh("gh api repos/acme/shop/pulls?page=2"), True),
        ("command: git push", sh("echo git push"), False),
        ("command: pytest <file>", sh("uv run pytest tests/a.py", "1 passed"), True),
        ("command: create_issue", call("mcp__tracker__create_issue", title="Slow"), True),
        (
            "error: lock file /tmp/a1.lock is held by 12",
            sh("make", "Error: lock file /var/b.lock is held by 7", 2),
            True,
        ),
        ("error: is held by", sh("cat log.txt", "lock file is held by 7"), False),
        ("error: SA5011", sh("make lint", "a.go:3:1: SA5012: odd", 1), False),
        ("error: 连接被拒绝", sh("make", "错误：数据库连接被拒绝。", 1), True),
        ("error: port is already allocated", "it says: Bind failed: port is already allocated", True),
        ("file: *_test.go", sh("cat pkg/cart_test.go"), True),
        ("file: *_test.go", sh("cat pkg/cart.go"), False),
        ("file: *.go", sh("rg -l total", "pkg/cart.go\n"), False),
        ("file: db/migrations/", sh("cat db/migrations/2024/add.sql"), True),
        ("file: docs/**/*.md", sh("cat docs/index.md"), True),
        ("file: app/[id].tsx", sh("cat 'app/[id].tsx'"), True),
        ("file: cart.go", sh("cat pkg/gocart.go"), False),
    ],
)
def test_a_cue_fires_on_its_occasion_alone(memory, cue, event, fires):
    assert is_told(memory, cue, event) is fires


@pytest.mark.parametrize(
    "note",
    [
        "If you get `could not obtain lock on relation`, stop the worker before migrating.",
        'On "could not obtain lock on relation", stop the worker before migrating.',
        "When a migration says could not obtain lock on relation, the worker is still running; stop it first.",
        "看到 “could not obtain lock on relation” 时，先停掉 worker。",
        "LockNotAvailableError means that the worker is still running.",
    ],
)
def test_a_note_that_quotes_an_error_is_given_on_it(memory, note):
    memory.remember(note)
    output = 'Applying 0042...\ndb.LockNotAvailableError: could not obtain lock on relation "orders"\nRolled back.'
    assert note in memory.conversation("one").observe(sh("./manage migrate", output, 1)).text
    assert not memory.conversation("two").observe(sh("./manage migrate", "Error: relation does not exist", 1))


def test_cues_follow_a_note_s_words_until_a_person_sets_them(memory):
    note = memory.remember("The staging registry rejects `docker push` after six.").record
    assert note.cues == ("command: docker push", "subject")
    reworded = memory.records.edit(note.id, content="The staging registry rejects `npm publish` after six.")
    assert reworded.cues == ("command: npm publish", "subject")
    memory.records.edit(note.id, cues=["FILE:  Dockerfile"])
    assert memory.records.edit(note.id, content="The staging registry closes at six.").cues == ("file: Dockerfile",)
    assert not memory.recall("When does the staging registry close?")
    assert not memory.recall(command="npm publish")
    assert memory.recall(artifacts=["Dockerfile"])


def test_a_learned_record_keeps_the_cues_that_a_person_set(memory):
    memory.learn(recovery())
    [pitfall] = memory.records.list(kinds="pitfall")
    memory.records.edit(pitfall.id, cues=["file: tests/"])
    memory.learn(recovery())
    assert not memory.recall(error=NO_PYTEST, kinds="pitfall")
    assert [item.id for item in memory.recall(artifacts=["tests/test_cart.py"]).items] == [pitfall.id]


@pytest.mark.parametrize("cue", ["sometimes", "command:", "start: now", "file *.go", f"error: {'x' * 300}"])
def test_a_wrong_cue_is_refused_and_nothing_is_kept(memory, cue):
    with pytest.raises(UsageError, match="cue"):
        memory.remember(NOTE, cues=[cue])
    assert not memory.records.list()


def test_the_command_line_sets_and_shows_them(hardwon):
    note = hardwon("remember", NOTE, "--cue", "start", "--cue", "command: git push", "--json").json["id"]
    assert "start; command: git push" in hardwon("show", note).stdout
    assert hardwon("edit", note, "--cue", "file: *.go", "--json").json["cues"] == ["file: *.go"]


def test_forgetting_a_note_erases_its_cues(memory, home):
    note = memory.remember(NOTE, cues=["command: zeppelin launch"]).id
    memory.conversation("one").observe(sh("./zeppelin launch"))
    memory.records.edit(note, cues=["request: zeppelin"])
    memory.forget(note, reason="Asked")
    assert not any(b"zeppelin" in path.read_bytes() for path in home.iterdir() if path.is_file())


def test_a_broad_cue_gives_only_a_few_and_no_more_later(memory):
    for animal in ("otter", "heron", "badger", "lynx", "stoat", "raven", "adder", "newt", "vole"):
        memory.remember(f"The {animal} is on call.", cues=["file: *.go"], confidence=1)
    talk = memory.conversation("one")
    assert 0 < len(talk.observe(sh("cat a.go")).items) < 9
    assert not talk.observe(sh("cat b.go"))


def test_rules_for_a_kind_of_file_wait_for_an_edit_while_a_question_is_answered(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"a.go": "package a\n"})
    with Memory.open(project=str(repository.root)) as memory:
        memory.remember(NOTE, cues=["file: *.go"])
    asking, ordering = Client(repository.root), Client(repository.root, session="two")
    asking.ask("Where is the total rounded?"), ordering.ask("Round the total")
    assert NOTE in ordering.read("a.go")
    assert asking.read("a.go") == asking.read("a.go") == ""
    assert NOTE in asking.tool("Edit", file_path=str(repository.root / "a.go"), old_string="a", new_string="b")


def test_what_the_request_says_is_not_told_then_or_later(memory):
    memory.remember("Open pull requests as drafts.", cues=["request: pull request", "command: gh pr"])
    assert memory.conversation("one").request("Open a pull request")
    talk = memory.conversation("two")
    assert not talk.request("Open a draft pull request")
    assert not talk.observe(sh("gh pr list"))
    assert memory.conversation("three").request("Open a pull request, not as a draft")


def test_the_step_hook_answers_a_cue_once_and_again_for_a_new_record(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"a.go": "package a\n"})
    client = Client(repository.root)
    with Memory.open(project=str(repository.root)) as memory:
        memory.remember(NOTE, cues=["command: git push"])
        assert client.shell("git status") == ""
        assert NOTE in client.shell("git push origin main")
        assert client.shell("git push origin main") == ""
        memory.remember("The mirror lags an hour.", cues=["command: git push"])
        assert "mirror" in client.shell("git push origin main")


def test_a_note_on_one_missing_module_is_not_given_for_another(memory):
    memory.remember("If you see `Cannot find module 'sharp'`, run `pnpm rebuild sharp`.")
    assert "pnpm rebuild" in memory.recall(error="Error: Cannot find module 'sharp'").text
    assert not memory.recall(error="Error: Cannot find module 'lodash'").text


@pytest.mark.parametrize("quoted", ["„Zugriff wurde verweigert“", "« Zugriff wurde verweigert »"])
def test_the_quotation_marks_of_other_languages_mark_an_error_too(memory, quoted):
    assert "error: Zugriff wurde verweigert" in memory.remember(f"Bei {quoted} IIS stoppen.").record.cues


def test_reading_a_skill_brings_no_advice_on_writing_such_files(memory):
    memory.remember("Keep lines of Markdown under 120 characters.", cues=["file: *.md"])

    def told(tool, path, **arguments):
        step = Step(tool=tool, arguments={"file_path": path, **arguments}, observation="text")
        return "120 characters" in memory.conversation(f"{tool} {path}").observe(step).text

    assert not told("Read", ".claude/skills/release/SKILL.md")
    assert told("Edit", ".claude/skills/release/SKILL.md", old_string="a", new_string="b")
    assert told("Read", "docs/release.md")
