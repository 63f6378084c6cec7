import time
from dataclasses import dataclass

import pytest

from hardwon import Settings
from hardwon.core.errors import ModelError
from hardwon.providers.chat import AnswerError, ChatRequest, ask, retry_with_shorter_prompt
from hardwon.providers.openai_endpoint import OpenAIChat
from tests.chat_server import chat_server, completion


@dataclass
class Count:
    number: int


def counted(server, **options):
    return ask(OpenAIChat("small", server.url, **options), "Count.", Count).number


def refusal(message, status=400):
    return status, {"error": {"message": message}}


@pytest.mark.parametrize(
    "reply",
    [
        '{"number": 3}',
        'Sure! {as asked}\n```json\n{"number": 3,}\n```\nAnything else?',
        '<think>{"number": 2}? No.</think>{"number": "3"}',
        'It is {"number": 2}, no.</think>\n{"number": 3}',
        '{"number": 3, "why": "<think> is a tag"}',
        '{"answer": {"number": 3, "why": "one\ntwo"}}',
        "Here: {'number': 3, 'sure': True}.",
        '{number: 3, // it\'s so\n "link": "http://a.b/{c: d,}", // and\n}',
        '{"Number": 3}',
    ],
)
def test_json_is_read_leniently(reply):
    with chat_server(reply) as server:
        assert counted(server) == 3
    [request] = server.requests
    assert request["response_format"]["json_schema"]["schema"]["required"] == ["number"]
    assert request["response_format"]["json_schema"]["name"] == "count"


@pytest.mark.parametrize("bad", ["", "Three.", '{"number": "many"}', '{"number": ', '<think>{"number": 2}'])
def test_a_bad_answer_is_asked_for_once_more(bad):
    with chat_server(bad, {"number": 3}) as server:
        assert counted(server) == 3
    assert "cannot be used" in server.requests[1]["messages"][-1]["content"]
    with chat_server(bad) as server, pytest.raises(AnswerError):
        counted(server)
    assert len(server.requests) == 2


def test_a_reply_that_ran_out_of_tokens_is_said_to_be_cut_short():
    with (
        chat_server(completion('{"numb', finish_reason="length")) as server,
        pytest.raises(AnswerError, match="cut short"),
    ):
        counted(server)


def test_every_field_is_asked_for_in_its_declared_order():
    @dataclass(kw_only=True)
    class Reasoned:
        why: str = ""
        number: int

    with chat_server({"number": 3}) as server:
        assert ask(OpenAIChat("small", server.url), "Count.", Reasoned).number == 3
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]) == schema["required"] == ["why", "number"]


def test_an_option_that_is_refused_is_not_sent_again():
    refusals = map(refusal, ["Use max_completion_tokens, not max_tokens", "temperature must be 1", "response_format?"])
    with chat_server(*refusals, {"number": 3}) as server:
        model = OpenAIChat("reasoner", server.url)
        assert ask(model, "Count.", Count) == ask(model, "Again.", Count) == Count(3)
    assert len(server.requests) == 5
    assert set(server.requests[-1]) == {"model", "messages", "max_completion_tokens", "headers"}


@pytest.mark.parametrize(
    ("settings", "tokens"),
    [
        ({"llm_command": "my-model"}, 24_000),
        ({"llm_base_url": "https://models.example/v1", "llm_model": "large"}, 24_000),
        ({"llm_base_url": "http://localhost:11434/v1", "llm_model": "small"}, 3000),
        ({"llm_base_url": "http://localhost:11434/v1", "llm_model": "large", "llm_context_tokens": 9000}, 9000),
        ({"llm_command": "my-model", "llm_context_tokens": 700}, 700),
        ({"llm_command": "my-model", "llm_context_tokens": 3000}, 3000),
    ],
)
def test_a_prompt_has_the_room_that_suits_the_model(settings, tokens):
    assert Settings(**settings).prompt_tokens == Settings(**settings).for_project("shop").prompt_tokens == tokens


def test_the_setting_reads_as_the_number_that_it_was_in_the_first_release():
    assert Settings().llm_context_tokens == 3000


def test_a_prompt_that_is_too_long_is_shortened_until_it_fits():
    with chat_server(lambda prompt: refusal("prompt is too long") if len(prompt) > 9000 else {"number": 3}) as server:
        model = OpenAIChat("small", server.url)
        assert retry_with_shorter_prompt(8000, lambda tokens: ask(model, "abc" * tokens, Count)) == Count(3)
    assert len(server.requests) == 3


def test_a_busy_server_is_tried_again():
    with chat_server(refusal("busy", 503), refusal("slow down", 429), {"number": 3}) as server:
        assert counted(server) == 3


def test_retry_after_is_honoured():
    with chat_server((429, {}, {"Retry-After": "1"}), {"number": 3}) as server:
        assert counted(server) == 3
    assert server.times[1] - server.times[0] >= 1


def test_a_server_that_hangs_is_given_up():
    with chat_server(lambda _: time.sleep(1)) as server, pytest.raises(ModelError, match="HARDWON_LLM_TIMEOUT"):
        counted(server, timeout=0.1, retries=0)


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (refusal("wrong key hunter2", 401), "HARDWON_LLM_API_KEY"),
        (refusal("no such model", 404), "HARDWON_LLM_MODEL"),
        (refusal("the prompt is too long"), "HARDWON_LLM_CONTEXT_TOKENS"),
        (refusal("broken", 500), "answered 500"),
        ((200, "<html>Welcome</html>"), "not a chat completion"),
        ((200, {"choices": []}), "not a chat completion"),
    ],
)
def test_a_failure_says_what_to_check_and_never_the_key(reply, advice):
    with chat_server(reply) as server, pytest.raises(ModelError, match=advice) as raised:
        counted(server, api_key="hunter2")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("key", "text"), [("a-real-key-0123", "Try …"), ("test", "Try test")])
def test_a_key_is_taken_out_of_a_reply_and_a_placeholder_is_not(key, text):
    with chat_server(f"Try {key}") as server:
        assert OpenAIChat("small", server.url, key).complete(ChatRequest("Say.", {}, "say", bool)).text == text


def test_an_openai_account_in_the_environment_is_not_sent(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "somebody-s-own")
    with chat_server({"number": 3}) as server:
        counted(server)
    assert "somebody-s-own" not in str(server.requests[0]["headers"])
