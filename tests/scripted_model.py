"""A scripted model that writes lessons, and some runs for it to write about."""

from contextlib import contextmanager

from hardwon import Memory, Settings
from tests.chat_server import chat_server
from tests.runs import PASSED, call, edit, run, sh

CONDITIONS = {"applies_when": "When a bug report has an example", "not_when": "When nothing can be run"}
REPRODUCE = {
    "title": "Reproduce the bug before changing code",
    "description": "A failing check proves the diagnosis",
    "content": "Write a small script that shows the wrong result. Rerun it after every change.",
    **CONDITIONS,
}
CONFIRM = {
    "title": "Confirm with the customer before you cancel",
    "description": "A cancellation cannot be undone",
    "content": "Read the record back, and wait for a clear yes. Cancel only then.",
    "applies_when": "When a call is final",
    "not_when": "When a call only reads",
}
# Each is known by a field that only its prompt describes.
_ANSWERS = {
    "verdict": ('"succeeded"', {"evidence": "It ended well", "succeeded": True}),
    "workflow": ('"goal"', {"goal": "Correct a wrong total", "actions": ["Edit the sum", "Run tests"]}),
    "summary": ('"task_summary"', {"task_summary": "A total was wrong", "explanation": "Care"}),
    "insights": ('"insights"', {"insights": [REPRODUCE, CONFIRM]}),
    "generalise": ("the working habit behind it", REPRODUCE),
    "insight": ('"title"', REPRODUCE),
    "plan": ('"plan"', {"plan": "Reproduce the bug. Change the code. Run the tests. Check again."}),
    "rerank": ('"best"', {"best": [2]}),
    "rewrite": ('"lesson"', {"lesson": "Try it on the lexer"}),
    "refine": ('"guidance"', {"guidance": "Begin with the lexer"}),
    "account": ('"artifacts"', {"artifacts": []}),
}


_IN_ONE_CALL = ("verdict", "workflow", "summary", "insight")


def purposes(prompt):
    """What a prompt asks for. One may ask for a verdict and several kinds of lesson."""
    found = [name for name, (sign, _) in _ANSWERS.items() if sign in prompt.rpartition("</log>")[2]]
    return found if set(found) <= set(_IN_ONE_CALL) else [name for name in found if name not in _IN_ONE_CALL][:1]


def script(**answers):
    """An answer is a reply, or a function of the prompt."""

    def reply(prompt):
        if "</conversation>" in prompt:  # A reflection, from which there is usually nothing to keep.
            return {"notes": []}
        parts = [answers.get(name, _ANSWERS[name][1]) for name in purposes(prompt)]
        parts = [part(prompt) if callable(part) else part for part in parts]
        whole = [part for part in parts if not isinstance(part, dict)]
        return whole[0] if whole else {name: value for part in parts for name, value in part.items()}

    return reply


def asked(server, name):
    return [prompt for prompt in server.prompts if name in purposes(prompt)]


def opened(server, project="shop", home=None, **settings):
    settings = {"embedding_model": "none", "llm_base_url": server.url, "llm_model": "small", **settings}
    return Memory.open(home, project=project, settings=Settings(**settings))


@contextmanager
def teaching(settings=None, **answers):
    with chat_server(script(**answers)) as server, opened(server, **settings or {}) as memory:
        yield server, memory


def fix(task="The total in compute_total is wrong after a discount", outcome="success", **more):
    steps = edit("cart.py", "price", "price - discount"), sh("pytest tests/test_cart.py", PASSED)
    return run(*steps, task=task, outcome=outcome, **more)


def booking(outcome, number="R1", **more):
    steps = call("get_booking", '{"paid": true}', id=number), call("cancel_booking", id=number, refund="card")
    return run(*steps, task="Cancel my trip", outcome=outcome, instance="trip", **more)


def unchecked(task):
    """Nothing in it tells how it ended."""
    return run(edit("cart.py", "price", "price - discount"), task=task)
