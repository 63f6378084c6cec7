"""Every route in the OpenAPI document is called with the names and ids of what another tenant holds."""

import re
from datetime import date

import httpx2
import pytest

from hardwon import Checkpoint, Run, Step
from hardwon.core.model_spending import Spending, Usage
from tests.runs import NO_PYTEST, recovery
from tests.team import PROJECT

SECRET = "zanzibar"
TASK = "Monthly revenue by region"
OPEN_TO_ALL = {"/healthz", "/readyz", "/metrics"}
# In this order the routes that destroy come last, so that the others have something to give away.
_LAST = ("approve_record", "finish_task", "merge_projects", "forget")


def fill(team):
    """Gives the values that name what was stored, under the names that requests have for them."""
    ann = team.memory("ann", "admin", teams=("web",))
    used = {"orders": f"orders(id, {SECRET})", "regions": "regions(id, name)"}
    ann.learn(*(recovery(f"bin/{SECRET}", id=f"run-{number}") for number in range(3)))
    ann.learn(Run(task=f"{TASK} for {SECRET}", outcome="success", used=used))
    for scope in ("user", "project", "team", "organization"):
        # A colleague is rightly given what is the whole organization's, unless it is above their ceiling.
        level = "confidential" if scope == "organization" else "internal"
        note = ann.remember(f"Always ask the {scope} desk of {SECRET} about revenue.", scope=scope, sensitivity=level)
    ann.checkpoints.save(Checkpoint(task_id="task-1", task=SECRET, constraints=(f"The {SECRET} port is 5433.",)))
    talk = ann.conversation("talk-1")
    talk.request(f"{TASK} for {SECRET}")
    talk.observe(Step(action="pytest", observation=NO_PYTEST, exit_code=127))
    [pitfall] = ann.records.list(kinds=["pitfall"])
    ann.records.give_feedback(pitfall.id, helped=True, reason=SECRET)
    with team.service.store.write(ann.caller) as store:
        store.spending.add(Spending(date.today(), "ann", PROJECT, SECRET, "lessons", Usage(1)))
    run = {"task": f"Upload for {SECRET}", "project": PROJECT}
    upload = team.client("ann", "admin").post("/v1/runs", json={"runs": [run]}).raise_for_status().json()
    team.client("ann", "admin").get(f"/v1/uploads/{upload['id']}", params={"wait": 30}).raise_for_status()
    return {
        **dict.fromkeys(("record_id", "record", "ids", "added", "removed"), pitfall.id),
        **dict.fromkeys(("name", "run"), ann.runs.get("run-0").run.id),
        **dict.fromkeys(("project", "projects", "old", "scope_id"), PROJECT),
        **dict.fromkeys(("task", "text", "content"), TASK),
        **dict.fromkeys(("error", "observation"), NO_PYTEST),
        **dict.fromkeys(("artifacts", "results"), "orders"),
        "pending": note.id,
        "id": upload["id"],
        "new": "acme/blog",
        "user": "ann",
        "task_id": "task-1",
        "conversation": "talk-1",
        "action": "pytest",
        "all_projects": True,
    }


class Requests:
    """For each operation: one request with what it requires, and one more for each other value that names something."""

    def __init__(self, document, values):
        self._document, self._values = document, values

    def __iter__(self):
        paths = self._document["paths"]
        operations = [(method, path, spec) for path in paths for method, spec in paths[path].items()]
        operations.sort(key=lambda own: [name == own[2]["operationId"] for name in reversed(_LAST)])
        for method, path, spec in operations:
            if path not in OPEN_TO_ALL:
                yield from self._of(method, path, spec)

    def _of(self, method, path, spec):
        query = {own["name"]: own for own in spec.get("parameters", ()) if own["in"] == "query"}
        needed = {name: self._value(name, own["schema"]) for name, own in query.items() if own["required"]}
        needed["project"] = PROJECT
        queries = [needed, *({**needed, name: self._values[name]} for name in query if name in self._values)]
        schema = spec.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        bodies = self._bodies(self._resolved(schema)) if schema else [None]
        urls = {path.format(**self._values), path.format(**self._values | {"record_id": self._values["pending"]})}
        for url in sorted(urls):
            for params, body in [*((own, bodies[0]) for own in queries), *((needed, own) for own in bodies[1:])]:
                yield spec["operationId"], {"method": method, "url": url, "params": params, "json": body}

    def _bodies(self, schema):
        fields = schema["properties"]
        least = {name: self._value(name, fields[name]) for name in schema.get("required", ())}
        others = [name for name in fields if name in self._values and name not in least]
        return [least, *({**least, name: self._value(name, fields[name])} for name in others)]

    def _value(self, name, schema):
        schema = self._resolved(schema)
        if schema.get("type") == "array":
            return [self._value(name, schema["items"])] if "items" in schema else []
        if "properties" in schema:
            return self._bodies(schema)[0]
        if "enum" in schema:
            return "document" if "document" in schema["enum"] else schema["enum"][0]
        plain = {"string": "some", "boolean": True, "integer": 0, "number": 0, "object": {}}
        return self._values.get(name, plain[schema["type"]])

    def _resolved(self, schema):
        schema = schema.get("anyOf", [schema])[0]
        return self._document["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema


@pytest.fixture(scope="module")
def requests(server):
    return list(Requests(server.app.openapi(), fill(server)))


def holdings(team):
    return team.client("ann", "admin", projects=None).get("/v1/export").raise_for_status().text


def test_no_route_answers_without_a_valid_token(server, requests):
    revoked = server.token("ann", "admin")
    server.service.tokens.revoke(revoked)
    with httpx2.Client(base_url=server.url) as client:
        for headers in ({}, {"Authorization": f"Bearer {revoked}"}):
            answers = [client.request(**request, headers=headers) for request in dict(requests).values()]
            assert {(answer.status_code, answer.json()["error"]) for answer in answers} == {(401, "unauthenticated")}


def test_no_route_takes_a_project_that_is_not_the_token_s(server, requests):
    client = server.client("ann", "admin", projects=("acme/blog",))
    assert {name for name, request in dict(requests).items() if client.request(**request).status_code != 403} == set()


@pytest.mark.parametrize(
    ("who", "project"),
    [
        ({"user": "ann", "role": "admin", "organization": "rival", "projects": None, "teams": ("web",)}, PROJECT),
        # Naming their own project gets them past the check on the project, and to the look-ups by id.
        ({"user": "bob", "role": "writer", "projects": ("acme/blog",)}, "acme/blog"),
    ],
    ids=["a namesake in another organization", "a colleague on another project"],
)
def test_an_outsider_reads_and_changes_nothing_by_any_route(server, requests, who, project):
    before, client = holdings(server), server.client(**who)
    ids = set(re.findall(r'"(?:id|run)":"([0-9a-f]{16})"', before))
    for name, request in requests:
        answer = client.request(**request | {"params": request["params"] | {"project": project}})
        assert answer.status_code < 500, (name, answer.text)
        assert SECRET not in answer.text, name
        assert not [own for own in ids if own in answer.text and own not in str(request)], name
    # The colleague has written things of their own.
    assert set(before.splitlines()) <= set(holdings(server).splitlines())
    assert before.count(PROJECT) == holdings(server).count(PROJECT)


def test_a_reader_changes_no_record_or_run_by_any_route(server, requests):
    def records_and_runs():
        lines = (line for line in holdings(server).splitlines() if re.search('"line":"(record|run|forgotten)"', line))
        return [re.sub('"(last_accessed|expires)":[^,]*', "", line) for line in lines]

    before, client = records_and_runs(), server.client("cat", "reader")
    for name, request in requests:
        assert client.request(**request).status_code < 500, name
    assert records_and_runs() == before


def test_the_same_requests_are_well_formed_and_do_reach_the_owner_s_memory(server, requests):
    """Last, since it ends by forgetting."""
    client, answers = server.client("ann", "admin", projects=None, teams=("web",)), {}
    for name, request in requests:
        answers.setdefault(name, []).append(client.request(**request))
    unanswered = {name for name, own in answers.items() if not any(answer.is_success for answer in own)}
    assert unanswered == {"import_export", "distill_lessons", "audit_artifacts"}  # They need a file, or a chat model.
    telling = {name for name, own in answers.items() if any(SECRET in answer.text for answer in own)}
    assert "search_history" in telling
    assert telling >= {"recall", "refine", "show_record", "show_run", "list_moments", "list_spending", "export"}
