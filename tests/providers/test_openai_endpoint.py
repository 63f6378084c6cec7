"""How endpoints differ: in their addresses, their limits and the ways in which they refuse."""

import time

import pytest

from hardwon.core.errors import ModelError
from hardwon.providers.chat import AnswerError, ChatRequest, PromptTooLongError, ask, retry_with_shorter_prompt
from hardwon.providers.openai_endpoint import OpenAIChat, OpenAIEmbedder
from tests.chat_server import chat_server, completion
from tests.providers.test_chat import Count, counted, refusal


def say(server, prompt="Say.", **options):
    return OpenAIChat("small", server.url, retries=0, **options).complete(ChatRequest(prompt, {}, "say", bool))


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": {"type": "x" * 400, "message": "The tank is dry"}}),
        (400, [{"error": {"code": 400, "message": "The tank is dry", "status": "INVALID_ARGUMENT"}}]),
        (400, {"error": "The tank is dry"}),
        (422, {"detail": [{"msg": "The tank is dry", "loc": ["body", "model"]}]}),
        (400, {"error": {"message": "Provider returned error", "metadata": {"raw": "The tank is dry"}}}),
        (200, {"error": {"code": 502, "message": "The tank is dry"}}),
        (200, {"choices": [{"finish_reason": "error", "error": {"message": "The tank is dry"}}]}),
        (200, {"message": "The tank is dry"}),
        (502, "<html><body><h1>The tank is dry</h1></body></html>"),
    ],
)
def test_the_cause_of_a_refusal_is_named_and_the_prompt_is_not_blamed(reply):
    with chat_server(reply) as server, pytest.raises(ModelError, match="The tank is dry") as raised:
        say(server)
    assert not isinstance(raised.value, AnswerError)


@pytest.mark.parametrize(
    ("message", "advice"),
    [("Your credit balance is too low", "out of credit"), ("API key not valid", "HARDWON_LLM_API_KEY")],
)
def test_trouble_with_the_account_is_told_as_such_whatever_its_status(message, advice):
    with chat_server(refusal(message)) as server, pytest.raises(ModelError, match=advice):
        say(server)


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": {"message": "The response was filtered", "code": "content_filter"}}),
        completion("", finish_reason="content_filter"),
        (200, {"choices": [{"message": {"content": None, "refusal": "I cannot help"}}]}),
    ],
)
def test_a_prompt_that_is_not_allowed_is_asked_only_once(reply):
    with chat_server(reply) as server, pytest.raises(AnswerError, match="does not allow this prompt"):
        counted(server)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        refusal("This model's maximum context length is 4096 tokens. However, you requested 9000."),
        refusal("The input token count (9000) exceeds the maximum number of tokens allowed (4096)."),
        refusal("the request exceeds the available context size", 500),
        refusal("Request too large for small on tokens per min (TPM)", 429),
        (413, "<h1>413</h1>"),
    ],
)
def test_a_prompt_that_is_too_long_is_known_in_any_wording(reply):
    with chat_server(reply) as server, pytest.raises(PromptTooLongError):
        say(server)


def test_a_size_that_was_refused_is_not_sent_again():
    with chat_server(lambda prompt: refusal("prompt is too long") if len(prompt) > 9000 else {"number": 3}) as server:
        model = OpenAIChat("small", server.url)
        for _ in range(2):
            retry_with_shorter_prompt(4000, lambda tokens: ask(model, "abc" * tokens, Count))
    assert [len(prompt) > 9000 for prompt in server.prompts] == [True, False, False]


@pytest.mark.parametrize("read", [2050, 4096])
def test_an_answer_to_a_prompt_that_ollama_trimmed_is_not_used(read):
    trimmed = 200, {**completion("Hm.", prompt_tokens=read)[1], "system_fingerprint": "fp_ollama"}
    with chat_server(trimmed) as server:
        with pytest.raises(PromptTooLongError, match="only a part"):
            say(server, "word " * 3500)
        assert say(server, "word " * 2000).text == "Hm."


def test_a_local_model_that_is_too_slow_for_a_long_prompt_gets_a_short_one():
    with chat_server(lambda _: time.sleep(1)) as server, pytest.raises(PromptTooLongError) as raised:
        say(server, "word " * 9000, timeout=0.1)
    assert raised.value.tokens == 3000


@pytest.mark.parametrize("thought", ["", "<think>" + "Hm. " * 4000])
def test_a_model_that_thinks_through_its_cap_gets_more_room(thought):
    cut = completion(thought, "length", completion_tokens=4000)
    with chat_server(cut, {"number": 3}) as server:
        model = OpenAIChat("reasoner", server.url)
        assert ask(model, "Count.", Count) == ask(model, "Again.", Count) == Count(3)
    assert [request["max_tokens"] for request in server.requests] == [4000, 32_000, 32_000]


def test_a_model_that_runs_on_gets_no_more_room():
    with chat_server(completion("again " * 3000, "length")) as server, pytest.raises(AnswerError, match="cut short"):
        counted(server)
    assert [request["max_tokens"] for request in server.requests] == [4000, 4000]


def test_a_cap_that_is_too_high_is_lowered():
    with chat_server(refusal("max_tokens is too large: at most 2048"), "Yes.") as server:
        assert say(server).text == "Yes."
    assert [request["max_tokens"] for request in server.requests] == [4000, 2000]


def test_the_query_of_an_azure_address_stays_at_its_end():
    with chat_server("Yes.") as server:
        server.url += "/deployments/mini?api-version=2025-01-01"
        say(server, api_key="hunter2")
    assert server.paths == ["/v1/deployments/mini/chat/completions?api-version=2025-01-01"]
    assert server.requests[0]["headers"]["api-key"] == "hunter2"


def test_no_header_that_is_meant_for_openai_is_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: theirs\nAuthorization: Bearer theirs")
    with chat_server("Yes.") as server:
        say(server, api_key="ours")
    headers = server.requests[0]["headers"]
    assert headers["Authorization"] == "Bearer ours"
    assert not [name for name in headers if name.lower().startswith(("x-", "openai-"))]


@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5")])
def test_a_model_on_this_machine_is_not_asked_through_a_proxy(monkeypatch, variable, scheme):
    with chat_server("Direct.") as server, chat_server("Proxied.") as proxy:
        for name in ("NO_PROXY", "no_proxy", variable.lower()):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert say(server).text == "Direct."


def test_a_batch_that_is_too_large_is_split_and_the_size_is_remembered():
    def embed(texts):
        vectors = [{"index": index, "embedding": [float(text), 1]} for index, text in enumerate(texts)]
        return refusal("at most 3 texts", 422) if len(texts) > 3 else (200, {"data": vectors})

    with chat_server(embed) as server:
        embedder = OpenAIEmbedder("small", server.url)
        vectors = embedder.embed([str(number) for number in range(8)]).vectors
        embedder.embed(["1", "2", "3", "4"])
    assert [round(vector[0] / vector[1]) for vector in vectors] == list(range(8))
    assert [len(request["input"]) for request in server.requests] == [8, 4, 2, 2, 2, 2, 2, 2]
