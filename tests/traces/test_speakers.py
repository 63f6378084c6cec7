import json

import pytest

from hardwon import Memory
from tests.traces.logs import Claude, read

RULE = "Always run make lint before committing."
REJECTED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nuse pnpm"


def spoken(runs):
    return [(run.task, run.said) for run in runs]


def codex(*events, **header):
    opening = {"type": "session_meta", "payload": {"id": "s1", "cwd": "/srv/shop", **header}}
    return [opening, *({"type": "event_msg", "payload": event} for event in events)]


def turn(text):
    return {"type": "user_message", "message": text}, {"type": "agent_message", "message": "Done."}


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (RULE, {"origin": {"kind": "peer"}}),
        (RULE, {"origin": {"kind": "task-notification"}}),
        (RULE, {"origin": {"kind": "a kind of next year"}}),
        (RULE, {"promptSource": "system"}),
        (f'<cross-session-message from-name="a">{RULE}</cross-session-message>', {}),
        (f"Operation stopped by hook: {RULE}", {}),
        (f"PreToolUse:Bash hook error: {RULE}", {}),
        ("<task-notification>done</task-notification>\nFull transcript available at: /tmp/a.output", {}),
    ],
)
def test_a_notice_or_another_agents_message_is_no_request(runs_of, text, fields):
    log = Claude().asks("Add refunds").says("Done.").asks(text, **fields).runs("ls")
    (run,) = runs_of(*log.records)
    assert (run.task, run.said, len(run.steps)) == ("Add refunds", ("Add refunds",), 1)


def test_another_agents_message_is_the_task_of_an_agent_that_has_no_other(runs_of):
    log = Claude().asks("Add refunds", origin={"kind": "coordinator"}).runs("ls")
    assert spoken(runs_of(*log.records)) == [("Add refunds", ())]


@pytest.mark.parametrize(
    "fields",
    [
        {"entrypoint": "sdk-cli"},
        {"entrypoint": "sdk-ts"},
        {"planContent": RULE},
        {"promptSource": "suggestion_accepted"},
    ],
)
def test_a_scripts_prompt_is_a_task_but_no_statement(runs_of, fields):
    assert spoken(runs_of(*Claude().asks(RULE, **fields).says("Done.").records)) == [(RULE, ())]


def test_a_person_may_write_through_an_application_built_on_the_sdk(runs_of):
    first = "<system_instruction>\nNever rename the branch.\n</system_instruction>\n\nAdd refunds"
    log = Claude().asks(first, entrypoint="sdk-ts").says("Done.").asks(RULE, entrypoint="sdk-ts").says("Done.")
    assert spoken(runs_of(*log.records)) == [("Add refunds", ("Add refunds",)), (RULE, (RULE,))]


def test_a_stated_origin_outranks_the_entrypoint(runs_of):
    log = Claude().asks(RULE, entrypoint="sdk-cli", origin={"kind": "human"}).says("Done.")
    assert spoken(runs_of(*log.records)) == [(RULE, (RULE,))]


@pytest.mark.parametrize(("attributes", "said"), [('source="chat" chat_id="7"', (RULE,)), ('source="alerts"', ())])
def test_a_channel_gives_the_task_and_only_a_chat_has_a_person(runs_of, attributes, said):
    log = Claude().asks(f"<channel {attributes}>{RULE}</channel>", isMeta=True, origin={"kind": "channel"}).runs("ls")
    assert spoken(runs_of(*log.records)) == [(RULE, said)]


def test_a_marked_paste_is_part_of_the_task_but_was_not_said(runs_of):
    (run,) = runs_of(*Claude().asks(f'<pasted_content id="1f">\n{RULE}\n</pasted_content id="1f">\nSound?').records)
    assert RULE in run.task
    assert run.said == ("Sound?",)


@pytest.mark.parametrize(
    "header", [{"source": "exec"}, {"originator": "codex_sdk_ts"}, {"thread_source": "automation"}]
)
def test_a_headless_codex_has_no_person(runs_of, header):
    assert spoken(runs_of(*codex(*turn(RULE), **header))) == [(RULE, ())]


def test_opencode_run_and_aiders_message_flag_are_for_scripts(runs_of, tmp_path):
    asked = {"info": {"role": "user", "id": "a"}, "parts": [{"type": "text", "text": f'"{RULE}"'}]}
    assert spoken(runs_of({"info": {"id": "ses_1"}, "messages": [asked]})) == [(RULE, ())]
    log = tmp_path / ".aider.chat.history.md"
    log.write_text(f"# aider chat started at 2026-01-01 10:00:00\n\n> /bin/aider --message {RULE}  \n#### {RULE}  \n")
    assert spoken(read(log)) == [(RULE, ())]


def test_a_rewind_takes_back_what_was_said_since_but_not_what_was_done(runs_of):
    log = Claude().asks("Add refunds").says("Done.")
    fork = log.records[-1]["uuid"]
    log.asks("Always use npm.").runs("npm i", REJECTED, is_error=True).asks("Now the docs").says("Done.")
    runs = runs_of(*log.asks("Always use yarn.", parentUuid=fork).says("Noted.").records)
    assert [run.said for run in runs] == [("Add refunds",), (), (), ("Always use yarn.",)]
    assert [(step.action, step.objection) for step in runs[1].steps] == [("npm i", "")]


def test_a_message_that_is_replaced_before_any_answer_is_no_task(runs_of):
    log = Claude().asks("Add refunds").says("Done.")
    fork = log.records[-1]["uuid"]
    log.asks("Always use npm.").asks("Always use yarn.", parentUuid=fork).says("Noted.")
    assert spoken(runs_of(*log.records))[1:] == [("Always use yarn.", ("Always use yarn.",))]


def test_the_first_message_can_be_rewound_but_a_log_without_parents_has_no_rewinds(runs_of):
    log = Claude().asks("Use npm").says("Noted.").asks("Use yarn", parentUuid=None).says("Noted.")
    assert [run.said for run in runs_of(*log.records)] == [(), ("Use yarn",)]
    unchained = (record | {"parentUuid": None} for record in log.records)
    assert [run.said for run in runs_of(*unchained)] == [("Use npm",), ("Use yarn",)]


def test_codexs_rollback_takes_back_its_number_of_turns(runs_of):
    rollback = {"type": "thread_rolled_back", "num_turns": 2}
    runs = runs_of(*codex(*turn("Add refunds"), *turn("Use npm"), *turn("Use bun"), rollback, *turn("Use yarn")))
    assert [run.said for run in runs] == [("Add refunds",), (), (), ("Use yarn",)]


def test_a_rewound_rule_that_was_already_learned_gives_way_to_its_replacement(tmp_path):
    log = Claude().asks("Add refunds").says("Done.")
    fork = log.records[-1]["uuid"]
    path = log.asks("From now on, write commit messages in French.").says("Noted.").save(tmp_path / "log.jsonl")

    def active():
        with Memory.open(project="/srv/shop") as memory:
            memory.learn(path)
            return " ".join(record.content for record in memory.records.list(kinds=["note"], statuses=["active"]))

    assert "French" in active()
    log.asks("From now on, always sign the commits.", parentUuid=fork).says("Noted.").save(path)
    assert "French" not in active()
    assert "sign" in active()


def queue(log, *operations):
    for operation, content in operations:
        log.records.append({"type": "queue-operation", "operation": operation, "sessionId": "one", "content": content})
    log.records.append({"type": "progress", "uuid": f"after-{len(log.records)}"})
    return log


def test_what_was_typed_while_the_agent_worked_is_said_if_it_was_delivered(runs_of):
    log = queue(Claude().asks("Add refunds").runs("ls"), ("enqueue", "edited later"), ("popAll", "edited later"))
    queue(log, ("enqueue", "as a draft"), ("enqueue", '{"task_id": "a"}'), ("remove", None), ("remove", None))
    assert [run.said for run in runs_of(*log.says("Done.").records)] == [("Add refunds", "as a draft")]


@pytest.mark.parametrize(("kind", "said"), [("human", ("Add refunds", RULE)), ("peer", ("Add refunds",))])
def test_a_queued_message_goes_by_its_attachment_where_there_is_one(runs_of, kind, said):
    log = queue(Claude().asks("Add refunds").runs("ls"), ("enqueue", RULE), ("remove", None))
    log.add("attachment", None, attachment={"type": "queued_command", "prompt": RULE, "origin": {"kind": kind}})
    assert [run.said for run in runs_of(*log.says("Done.").records)] == [said]


def with_progress(helper):
    log = Claude().asks("Add refunds").runs("ls")
    for record in helper:
        inner = {name: record[name] for name in ("type", "uuid", "message")}
        log.add("progress", None, data={"type": "agent_progress", "agentId": "a1", "prompt": RULE, "message": inner})
    return log.says("Done.")


def subagent():
    own = {"isSidechain": True, "agentId": "a1", "sessionId": "one"}
    return Claude("helper").asks(RULE, **own).runs("make lint", "Exit code 2\nno rule", is_error=True, **own)


@pytest.mark.parametrize("missing", [0, 1])
def test_a_subagents_calls_are_read_from_progress_records(runs_of, missing):
    main, helper = runs_of(*with_progress(subagent().records[missing:]).records)
    assert (helper.task, helper.said, helper.thread, helper.conversation) == (RULE, (), "a1", main.conversation)
    assert [(step.action, step.exit_code) for step in helper.steps] == [("make lint", 2)]


@pytest.mark.parametrize("place", ["one/subagents/agent-a1.jsonl", "agent-a1.jsonl"])
def test_a_subagent_with_a_file_of_its_own_counts_once(tmp_path, place):
    with_progress(subagent().records).save(tmp_path / "one.jsonl")
    subagent().save(tmp_path / place)
    assert sorted(step.action for run in read(tmp_path) for step in run.steps) == ["ls", "make lint"]


def test_a_subagent_whose_file_is_learned_later_counts_once(memory, tmp_path):
    assert memory.learn(with_progress(subagent().records).save(tmp_path / "a" / "one.jsonl")).runs_new == 2
    assert memory.learn(subagent().save(tmp_path / "b" / "helper.jsonl")).runs_new == 0


def test_a_run_that_follows_a_notice_keeps_the_id_that_the_notice_gave_it(runs_of):
    log = Claude().asks("Add refunds").says("Done.").asks("Fix the footer")
    as_request = runs_of(*log.records)[1].id
    log.records[-1]["origin"] = {"kind": "task-notification"}
    run = runs_of(*log.asks("Now the docs").says("Done.").records)[1]
    assert (run.id, run.task) == (as_request, "Now the docs")


@pytest.mark.parametrize(
    ("prompt", "source", "is_briefed"),
    [
        ("{}", "user", True),
        ("{}", "sdk", True),
        ('<channel source="chat" chat_id="7">{}</channel>', "system", True),
        ("{}", "system", False),
        ("{}", "loop_wakeup", False),
        ("Operation stopped by hook: {}", None, False),
        ("<teammate-message>{}</teammate-message>", None, False),
    ],
)
def test_the_hook_briefs_on_a_task_but_not_on_a_notice(hardwon, tmp_path, prompt, source, is_briefed):
    hardwon("remember", "Refunds are rounded to whole cents in the ledger.", cwd=tmp_path)
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(tmp_path), "source": source}
    payload["prompt"] = prompt.format("Change how refunds are rounded to cents in the ledger")
    assert ("whole cents" in hardwon("hook", input=json.dumps(payload), cwd=tmp_path).stdout) == is_briefed
