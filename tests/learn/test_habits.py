from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from hardwon import Memory
from hardwon.core.run import Run, Step

START = datetime.now(UTC) - timedelta(days=60)
OPEN = ("git push -u origin HEAD", "gh pr create --fill")
OPEN_DRAFT = ("git push -u origin HEAD", "gh pr create --fill --draft")
_numbers = count()


def conversation(*turns, person="", started=None):
    """A turn is a request, or a request with the commands that the agent ran for it."""
    number = next(_numbers)
    started = started or START + timedelta(hours=number)
    return [
        Run(
            id=f"run-{number}-{place}",
            conversation=f"conversation-{number}",
            format="some",
            task=request,
            said=[request],
            person=person,
            started=started + timedelta(minutes=place),
            steps=[Step(action=command, observation="ok", exit_code=0) for command in commands],
        )
        for place, (request, *commands) in enumerate((turn,) if isinstance(turn, str) else turn for turn in turns)
    ]


def learned(memory, *conversations):
    memory.learn([run for runs in conversations for run in runs])
    return sorted(memory.records.list(kinds=["note"]), key=lambda record: record.content)


def drafts(person=""):
    return [
        conversation(("Round the cart's total", "pytest"), ("open a PR", *OPEN), person=person),
        conversation(("Speed up the search", "pytest"), ("open a draft PR", *OPEN_DRAFT), person=person),
        conversation(("Rename the tax column", "pytest"), ("create a PR as a draft", *OPEN_DRAFT), person=person),
        conversation(("Log failed payments", "pytest"), ("now open a draft PR", *OPEN_DRAFT), person=person),
    ]


def test_a_word_that_keeps_getting_an_option_is_a_habit_with_cues_that_lack_it(memory):
    (habit,) = learned(memory, *drafts())
    assert habit.content == "In 3 conversations this user asked: “open a draft PR” (`gh pr create --draft`)."
    assert (habit.status, habit.witnesses) == ("active", 3)
    assert habit.cues == ("request: pr", "command: gh pr create", "command: git push")


def test_having_to_correct_the_agent_counts_as_asking(memory):
    corrected = conversation(("open a PR", *OPEN), ("no, make it a draft", "gh pr ready --undo"))
    (habit,) = learned(memory, corrected, *drafts()[:3])
    assert habit.witnesses == 3


@pytest.mark.parametrize(
    ("tasks", "plain", "wordings", "cue"),
    [
        (
            ("Der Warenkorb rundet falsch", "Beschleunige die Suche", "Benenne die Spalte um", "Logge Zahlungen"),
            "mach einen PR auf",
            ("mach einen PR als Entwurf auf", "bitte PR erstellen, als Entwurf", "Erstelle einen Entwurfs-PR"),
            "request: pr",
        ),
        (
            ("El carrito redondea mal", "Acelera la búsqueda", "Renombra la columna", "Registra los pagos"),
            "abre un PR",
            ("abre un PR en borrador", "crea el PR como borrador", "haz un PR borrador por favor"),
            "request: pr",
        ),
        (
            ("カートの合計を直して", "検索を速くして", "列の名前を変えて", "決済を記録して"),
            "プルリクを作って",
            ("プルリクを下書きで作って", "下書きのプルリクをお願いします", "プルリクは下書きで出して"),
            "request: プルリク",
        ),
        (
            ("购物车金额算错了", "加快搜索", "重命名税率字段", "记录失败的付款"),
            "开个PR",
            ("开个草稿PR", "请创建PR，用草稿", "提一个草稿状态的PR"),
            "request: pr",
        ),
    ],
)
def test_counts_link_a_word_to_its_option_in_any_language(memory, tasks, plain, wordings, cue):
    chores = [(plain, *OPEN), *((wording, *OPEN_DRAFT) for wording in wordings)]
    (habit,) = learned(memory, *(conversation((t, "mvn test"), c) for t, c in zip(tasks, chores, strict=True)))
    assert habit.advice["option"] == "gh pr create --draft"
    assert any(habit.advice["quotation"] in wording for wording in wordings)
    assert (habit.status, habit.cues[0]) == ("active", cue)


@pytest.mark.parametrize(
    ("requests", "quotation", "cue"),
    [
        (
            ("bump the version and update the changelog", "bump the version, then update the changelog too",
             "Bump to the next version. Update the changelog."),
            "update the changelog",
            "bump",
        ),
        (
            ("Schreib eine Migration für die Kunden und erzeuge das Schema neu",
             "Ich brauche eine Migration für Rabatte, danach das Schema neu erzeugen",
             "Migration für den Index anlegen und bitte das Schema neu erzeugen"),
            "Schema neu",
            "migration",
        ),
        (
            ("Añade un endpoint de pedidos y actualiza la especificación",
             "Cambia el endpoint de pagos, y actualiza la especificación también",
             "Necesito un endpoint para cupones; actualiza la especificación"),
            "actualiza la especificación",
            "endpoint",
        ),
        (
            ("注文のマイグレーションを書いて、スキーマ図も更新して",
             "割引用のマイグレーションを追加。スキーマ図を更新してください",
             "マイグレーションで索引を足して、スキーマ図も更新しておいて"),
            "スキーマ図",
            "マイグレーション",
        ),
        (
            ("给订单加个接口，顺便更新文档示例", "修改支付接口，然后更新一下文档示例",
             "优惠券需要新接口并更新文档示例"),
            "文档示例",
            "接口",
        ),
    ],
)  # fmt: skip
def test_a_clause_that_is_added_to_one_kind_of_request_is_a_habit(memory, requests, quotation, cue):
    (habit,) = learned(memory, *map(conversation, requests))
    assert quotation.lower() in habit.advice["quotation"].lower()
    assert habit.status == "active"
    assert habit.cues in [(f"request: {cue}",), ("request: version",)]


@pytest.mark.parametrize("wording", ["{}, und antworte auf Deutsch", "antworte auf Deutsch. {}"])
def test_a_clause_that_is_added_to_any_task_is_told_at_the_start_without_the_task(memory, wording):
    tasks = ("Der Warenkorb rundet falsch", "Beschleunige die Suche", "Benenne die Spalte um")
    (habit,) = learned(memory, *(conversation(wording.format(task)) for task in tasks))
    assert (habit.advice["quotation"], habit.cues) == ("antworte auf Deutsch", ("start",))


@pytest.mark.parametrize(
    "requests",
    [
        ("commit this", "commit this", "ok, commit this", "yes, commit this please"),
        ("run the tests", "run the tests again", "run the tests"),
        ("address the review comments", "address the review comments, then rest", "address the review comments"),
        ("Fix rounding in the gift card flow", "The gift card flow crashes, why", "Speed up the gift card flow"),
        ("Benenne die Spalte um, vielen Dank", "Suche beschleunigen, vielen Dank", "Logge Fehler, vielen Dank"),
        ("Rename it, does that sound sane?", "Cache it, does that sound sane?", "Move it, does that sound sane?"),
        ("加快搜索，谢谢", "重命名字段，谢谢", "记录付款，谢谢"),
        ("Der Warenkorb rundet falsch", "Acelera la búsqueda, es lenta", "列の名前を変えて", "Log payments and retry"),
    ],
)  # fmt: skip
def test_chores_topics_and_courtesies_are_no_habits(memory, requests):
    assert learned(memory, *(conversation((request, "make test", "git commit -m x")) for request in requests)) == []


def test_an_option_that_the_agent_gives_by_itself_is_no_habit(memory):
    requests = (
        "tidy up",
        "rename it",
        "speed it up",
        "log it",
        *(f"{v} the format check" for v in ("fix", "do", "run")),
    )
    assert learned(memory, *(conversation((request, "cargo fmt --check")) for request in requests)) == []


def test_turns_of_one_conversation_and_copies_of_one_request_are_one_witness(memory):
    turns = [(wording, *OPEN_DRAFT) for wording in ("open a draft PR", "another draft PR", "one more draft PR")]
    resent = [conversation("bump the version and update the changelog", started=START) for _ in range(3)]
    long = "Move every price calculation from the cart view into a service with its own tests, and keep old names"
    assert learned(memory, conversation(*turns), *resent, *(conversation(long) for _ in range(3))) == []


@pytest.mark.parametrize(
    ("requests", "command"),
    [
        (("commit it and skip the hooks", "commit, skip the hooks", "commit that, and skip the hooks"), "true"),
        (("open a PR and then merge it", "make the PR, merge it", "a PR please, then merge it"), "gh pr merge"),
        (("rebase and force push", "rebase on main, force push", "rebase it then force push"), "git push -f"),
        (("提交代码，跳过钩子", "先提交，然后跳过钩子", "提交改动并跳过钩子"), "git commit --no-verify"),
    ],
)
def test_an_unsafe_habit_waits_for_review(memory, requests, command):
    habits = learned(memory, *(conversation((request, command)) for request in requests))
    assert [habit.status for habit in habits] == ["pending"]


def test_a_habit_is_one_persons_and_colleagues_do_not_add_up(memory):
    others = [conversation(("open a draft PR", *OPEN_DRAFT), person=name) for name in ("bo", "cy", "di")]
    (habit,) = learned(memory, *drafts("al"), *others)
    assert (habit.metadata["person"], habit.witnesses) == ("al", 3)


def test_a_habit_stays_once_the_agent_follows_it_unasked(memory):
    history = [*drafts(), *(conversation((f"open a PR for {n}", *OPEN_DRAFT)) for n in "abcdefghij")]
    assert [habit.witnesses for habit in learned(memory, *history)] == [3]


def test_the_order_of_learning_does_not_matter(memory, tmp_path):
    history = drafts()
    with Memory.open(tmp_path / "other", project="shop") as other:
        for runs in reversed(history):
            backwards = learned(other, runs)
    assert [(r.id, r.content, r.cues) for r in learned(memory, *history)] == [
        (record.id, record.content, record.cues) for record in backwards
    ]
    assert backwards


def test_forgetting_a_run_takes_its_witness_away(memory):
    (habit,) = learned(memory, *drafts())
    memory.forget(run=habit.source.reference.removeprefix("run "), reason="private")
    assert learned(memory) == []


def test_a_forgotten_habit_leaves_the_runs_and_does_not_return_while_others_do(memory, home):
    (habit,) = learned(memory, *drafts())
    memory.forget(record=habit.id, reason="not wanted")
    assert not any(b"open a draft PR" in file.read_bytes() for file in home.rglob("*") if file.is_file())
    bumps = [conversation(f"bump {name} and update the changelog") for name in ("core", "the client", "everything")]
    (other,) = learned(memory, *drafts(), *bumps)
    assert "changelog" in other.content


def test_a_habit_is_recalled_when_its_owner_leaves_the_rider_out(memory):
    (habit,) = learned(memory, *drafts())
    assert habit.content in memory.recall("push this and raise a PR").text
    assert habit.content not in memory.recall("Why is the search slow?").text


@pytest.mark.parametrize(
    ("requests", "quotation", "cue"),
    [
        (
            ("fix the double discount with a test", "fix the crash on empty carts with a regression test",
             "dates are off by one, fix it with a test"),
            "with a test",
            "request: fix",
        ),
        (
            ("commit the tax change reply with the sha", "commit it replying with the sha",
             "commit the parser and reply with the sha"),
            "reply with the sha",
            "request: commit",
        ),
        (
            ("round the totals update the changelog", "rename that column, update the changelog",
             "speed up search update the changelog too"),
            "update the changelog",
            "start",
        ),
        (
            ("Añade exportación sin dependencias nuevas", "lee el calendario sin añadir dependencias nuevas",
             "crea un selector sin nuevas dependencias"),
            "dependencias",
            "start",
        ),
        (
            ("丸め誤差を修正して回帰テストも追加して", "取り込みを直して回帰テストも追加して",
             "並び順を変えて回帰テストを追加して"),
            "回帰テストも追加して",
            "start",
        ),
    ],
)  # fmt: skip
def test_a_rider_needs_no_comma_or_conjunction(memory, requests, quotation, cue):
    (habit,) = learned(memory, *map(conversation, requests))
    assert quotation in habit.advice["quotation"]
    assert (habit.status, habit.cues) == ("active", (cue,))


@pytest.mark.parametrize(
    ("requests", "word"),
    [
        (("abre el PR como borrador", "sube los impuestos en un PR como borrador", "crea un PR borrador"), "borrador"),
        (("ドラフトでPRを作って", "税の変更をドラフトPRにして", "PRはドラフトで出してください"), "ドラフト"),
    ],
)
def test_a_chore_need_never_have_been_ordered_without_its_rider(memory, requests, word):
    (habit,) = learned(memory, *(conversation((request, *OPEN_DRAFT)) for request in requests))
    assert word in habit.content
    assert habit.cues[:2] == ("request: pr", "command: gh pr create")


@pytest.mark.parametrize(
    "requests",
    [
        ("sync stock with the warehouse API", "fix retries with the warehouse API", "log in with the warehouse API"),
        ("the import stops with an error", "saving ends with an error", "the export dies with an error"),
        ("I restarted nginx without success", "cleared caches without success", "tried rebooting without success"),
        ("Der Import endet mit einem Fehler", "Speichern stoppt mit einem Fehler", "Export stirbt mit einem Fehler"),
        ("Zeige das Logo auf der Startseite", "Entferne Banner auf der Startseite", "Tippfehler auf der Startseite"),
    ],
)
def test_a_recurring_end_that_names_a_thing_or_reports_a_fault_is_no_habit(memory, requests):
    assert learned(memory, *map(conversation, requests)) == []


def test_a_habits_rule_does_not_order_the_chore_that_it_belongs_to(memory):
    requests = ("tag the release, notify the support channel", "tag the release and notify the support channel")
    (habit,) = learned(memory, *map(conversation, (*requests, requests[0])))
    assert habit.metadata["rule"] == "When asked “tag the release”, also do this: “notify the support channel”."
