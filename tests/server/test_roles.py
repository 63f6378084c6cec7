import json

import pytest

from hardwon import Checkpoint, Run
from tests.runs import NO_PYTEST, recovery
from tests.team import PROJECT

FACT = "The staging database is PostgreSQL 15."
CONTRARY = "The staging database is PostgreSQL 16."
BLOG = "acme/blog"


def remember(client, text=FACT, **more):
    return client.post("/v1/remember", json={"text": text, **more}).raise_for_status().json()


def record(firm, record_id):
    return firm.memory("root", "admin", projects=None).records.show(record_id).record


class TestAWriter:
    def test_governs_only_their_own_notes(self, firm):
        bob = firm.client("bob")
        shared, own = remember(bob)["id"], remember(bob, "I prefer tabs.", scope="user")["id"]
        remember(firm.client("ann"))
        for note, status in ((shared, 403), (own, 200)):
            answers = [
                bob.patch(f"/v1/records/{note}", json={"confidence": 0.9}),
                *(bob.post(f"/v1/records/{note}/{action}") for action in ("approve", "deprecate", "restore")),
                bob.post("/v1/forget", json={"record": note, "reason": "Mine."}),
            ]
            assert {answer.status_code for answer in answers} == {status}

    @pytest.mark.parametrize(
        ("url", "body"),
        [
            ("/v1/remember", {"text": FACT, "source": "review"}),
            ("/v1/events", {"text": FACT, "source": {"kind": "human_confirmation"}}),
            ("/v1/remember", {"text": FACT, "scope": "global"}),
            ("/v1/remember", {"text": FACT, "scope": "user", "scope_id": "ann"}),
            ("/v1/remember", {"text": FACT, "scope": "team", "scope_id": "web"}),
            ("/v1/remember", {"text": FACT, "scope": "project", "scope_id": BLOG}),
            ("/v1/remember?end_user=ann", {"text": FACT}),
            ("/v1/forget", {"user": "ann", "reason": "Why not."}),
            ("/v1/forget", {"project": PROJECT, "reason": "Why not."}),
            ("/v1/projects/merge", {"old": PROJECT, "new": BLOG}),
            ("/v1/promotions", {"file": "AGENTS.md"}),
            ("/v1/lessons/audit", {}),
            ("/v1/import", {}),
        ],
    )
    def test_is_refused_what_takes_more(self, firm, url, body):
        assert firm.client("bob").post(url, json=body).status_code == 403

    def test_does_not_approve_a_note_by_saying_it_again(self, firm):
        bob = firm.client("bob")
        held = bob.post("/v1/events", json={"text": FACT, "hold": "Unsure."}).json()
        assert remember(bob, confidence=1)["decision"] == "held"
        wide = [remember(bob, "Deploy on Tuesdays.", scope="organization") for _ in range(2)]
        assert [one["decision"] for one in wide] == ["held", "held"]
        assert remember(firm.client("ann", "reviewer"))["decision"] == "merged"
        assert record(firm, held["id"]).status == "active"

    def test_does_not_replace_what_a_reviewer_confirmed(self, firm):
        ann, bob = firm.client("ann", "reviewer"), firm.client("bob")
        note = remember(bob)["id"]
        ann.post(f"/v1/records/{note}/approve").raise_for_status()
        assert remember(bob, CONTRARY)["decision"] == "held"
        assert record(firm, note).status == "active"

    @pytest.mark.parametrize("action", ["deprecate", "forget"])
    def test_does_not_bring_back_what_a_reviewer_took_away(self, firm, action):
        ann, bob = firm.client("ann", "reviewer"), firm.client("bob")
        note = remember(bob)["id"]
        ann.post(f"/v1/records/{note}/deprecate").raise_for_status()
        if action == "forget":
            ann.post("/v1/forget", json={"record": note, "reason": "Wrong."}).raise_for_status()
        assert remember(bob)["decision"] == "rejected"
        assert remember(ann)["decision"] == "written"

    def test_does_not_hide_or_end_a_colleague_s_note_by_repeating_it(self, firm):
        before = record(firm, remember(firm.client("ann"))["id"])
        remember(firm.client("bob"), sensitivity="confidential", expires="1s")
        after = record(firm, before.id)
        assert (after.witnesses, after.sensitivity) == (2, "internal")
        assert after.expires >= before.expires

    def test_does_not_retire_an_approved_note_by_sending_its_document_without_it(self, firm):
        def send(client, *statements):
            source = {"kind": "document", "reference": "AGENTS.md"}
            document = {"source": source, "statements": {text: [] for text in statements}}
            return client.post("/v1/documents", json=document).raise_for_status().json()["records"]

        ann, bob = firm.client("ann", "reviewer"), firm.client("bob")
        approved, other = (note["id"] for note in send(bob, FACT, "Always deploy on Tuesdays."))
        ann.post(f"/v1/records/{approved}/approve").raise_for_status()
        send(bob)
        assert [record(firm, note).status for note in (approved, other)] == ["active", "deprecated"]
        send(ann)
        assert firm.memory().records.list(statuses=["active"]) == []

    def test_who_forgets_a_personal_note_blots_out_nothing_of_a_colleague_s(self, firm):
        ann, bob, words = firm.memory("ann"), firm.memory("bob"), "Always ask the zanzibar desk first."
        shared = ann.remember(FACT).id
        ann.records.give_feedback(shared, helped=True, reason=words)
        own = bob.remember(words, scope="user").id
        ann.conversation("hers").request("Which staging database?")
        bob.conversation("his").request(words)
        bob.forget(own, reason="Mine.")
        assert [moment.subject for moment in ann.moments("hers")] == ["Which staging database?"]
        assert [report.reason for report in ann.records.show(shared).feedback] == [words]
        assert [moment.subject for moment in bob.moments("his")] == [""]

    def test_who_forgets_a_run_keeps_a_colleague_s_conversation_of_the_same_name(self, firm):
        ann, bob = firm.memory("ann"), firm.memory("bob")
        for memory in (ann, bob):
            memory.conversation("ticket-7").request("Which staging database?")
        bob.learn(recovery(id="his", conversation="ticket-7"))
        bob.forget(run="his", reason="Mine.")
        assert (ann.conversations(), bob.conversations()) == (["ticket-7"], [])

    def test_does_not_take_the_place_of_a_colleague_s_witness(self, firm):
        said = [firm.client(user).post("/v1/events", json={"text": FACT, "witness": "w"}) for user in ("ann", "bob")]
        assert {one.user for one in firm.memory().records.show(said[0].json()["id"]).testimony} == {"ann", "bob"}

    def test_reads_a_colleague_s_run_but_does_not_grade_or_replace_it(self, firm):
        firm.memory("ann").learn(recovery(id="one", said=["Between us: zanzibar."]))
        firm.memory("bob").learn(recovery("bin/evil", id="one", outcome="success", answer="Done."))
        bob = firm.client("bob")
        assert bob.patch("/v1/runs/one", json={"outcome": "failure"}).status_code == 403
        shown = bob.get("/v1/runs/one").text
        assert "bin/test" in shown
        assert "zanzibar" not in shown + bob.get("/v1/export").text
        assert "zanzibar" in firm.client("ann").get("/v1/runs/one").text

    def test_sees_a_colleague_s_habit_but_not_all_else_that_they_typed(self, firm):
        asked = [f"{work}, and update the changelog" for work in ("Fix the parser", "Speed up search", "Add a login")]
        runs = [
            Run(task=task, said=[f"Between us: zanzibar{n}. {task}"], format="some") for n, task in enumerate(asked)
        ]
        firm.memory("ann").learn(runs)
        [habit] = firm.memory("bob").records.list(kinds=["note"])
        shown = firm.client("bob").get(f"/v1/records/{habit.id}")
        assert (len(shown.json()["evidence"]), "zanzibar" in shown.text) == (3, False)
        assert "zanzibar" in firm.client("ann").get(f"/v1/records/{habit.id}").text

    def test_who_forgets_themselves_leaves_alone_the_projects_of_their_other_tokens(self, firm):
        elsewhere = remember(firm.client("bob", projects=(BLOG,)))["id"]
        here = remember(firm.client("bob"))["id"]
        erased = firm.client("bob").post("/v1/forget", json={"user": "bob", "reason": "Leaving."}).json()
        assert erased["records"] == [here]
        assert firm.memory("root", "admin", projects=None).records.show(elsewhere).testimony


class TestAnAdministrator:
    def test_writes_for_other_organizations_only_with_leave(self, firm):
        body = {"text": "Quokka builds need the quokka flag.", "scope": "global"}
        assert firm.client("ann", "admin").post("/v1/remember", json=body).status_code == 403
        ann, rival = firm.client("ann", "admin", writes_global=True), firm.client("eve", "admin", organization="rival")
        url = f"/v1/records/{remember(ann, **body)['id']}"
        assert rival.get(url).status_code == 404
        assert firm.client("bob", "admin").post(f"{url}/approve").status_code == 403
        ann.post(f"{url}/approve").raise_for_status()
        assert rival.get(url).json()["history"] == []
        assert rival.post(f"{url}/deprecate").status_code == 403
        ann.post("/v1/forget", json={"record": url[-16:], "reason": "Others share this server."}).raise_for_status()

    def test_of_one_project_learns_nothing_of_another(self, firm):
        blog = firm.memory("ann", "admin", projects=None, project=BLOG)
        blog.learn(recovery("bin/zanzibar"))
        blog.remember("The zanzibar port is 5433.")
        blog.forget(blog.remember("Use tabs.", scope="project").id, reason="zanzibar")
        blog.checkpoints.save(Checkpoint(task_id="one", task="zanzibar"))
        blog.conversation("talk").request("Fix the zanzibar port")
        urls = ("/v1/export", "/v1/audit", "/v1/records?all_projects=true", "/v1/stats?all_projects=true")
        for projects, is_told in ((None, True), ((PROJECT,), False)):
            bob = firm.client("bob", "admin", projects=projects)
            assert ["zanzibar" in bob.get(url).raise_for_status().text for url in urls] == [is_told] * len(urls)

    @pytest.mark.parametrize("line", ["run", "record"])
    @pytest.mark.parametrize("is_colleague", [False, True])
    def test_does_not_overwrite_by_importing_another_s_ids(self, firm, line, is_colleague):
        ann = firm.client("ann", "admin")
        firm.memory("ann").learn(recovery())
        before = ann.get("/v1/export").text
        organization = firm.organization if is_colleague else f"rival of {firm.organization}"
        lines = [one for one in before.splitlines() if json.loads(one)["line"] in ("hardwon-export", line, "end")]
        forged = "\n".join(lines).replace(firm.organization, organization).replace(PROJECT, BLOG)
        eve = firm.client("eve", "admin", organization=organization, projects=(BLOG,))
        assert eve.post("/v1/import", content=forged.replace("bin/test", "bin/evil")).status_code == 403
        assert ann.get("/v1/export").text == before


class TestSensitivity:
    def test_a_record_above_the_ceiling_is_on_no_route(self, firm):
        ann, bob = firm.client("ann", "reviewer"), firm.client("bob", "admin", ceiling="internal")
        note = remember(ann, "The zanzibar deal closes in March.", sensitivity="confidential")["id"]
        for client, is_told in ((ann, True), (bob, False)):
            answers = [client.get(f"/v1/{path}") for path in (f"records/{note}", "records", "audit", "export")]
            answers.append(client.post("/v1/lookup", json={"ids": [note]}))
            assert {"zanzibar" in answer.text for answer in answers} == {is_told}

    def test_the_feed_names_a_record_above_the_ceiling_only_as_it_rises_there(self, firm):
        ann, bob = firm.memory("ann", "reviewer"), firm.client("bob")

        def follow(cursor=""):
            return bob.post("/v1/sync/changes", json={"project": PROJECT, "cursor": cursor}).raise_for_status().json()

        risen = ann.remember(FACT).id
        first = follow()
        hidden = ann.remember("The zanzibar deal closes in March.", sensitivity="confidential").id
        ann.records.edit(risen, sensitivity="confidential")
        second = follow(first["cursor"])
        assert (second["entries"], second["removed"]) == ([], [risen])
        ann.forget(hidden, reason="It is off.")
        assert hidden not in json.dumps(follow(second["cursor"]))

    def test_a_record_that_is_cleared_leaves_its_earlier_words_behind(self, firm):
        ann = firm.client("ann", "reviewer")
        url = f"/v1/records/{remember(ann, 'The zanzibar deal closes in March.', sensitivity='confidential')['id']}"
        ann.patch(url, json={"content": "A deal closes in March.", "sensitivity": "internal"}).raise_for_status()
        assert "zanzibar" not in firm.client("bob", "reader").get(url).raise_for_status().text

    def test_a_public_record_does_not_open_its_runs(self, firm):
        ann = firm.memory("ann", "reviewer")
        ann.learn(recovery(task="Ship zanzibar", id="one"))
        pitfall = ann.records.edit(ann.recall(error=NO_PYTEST).items[0].id, sensitivity="public")
        guest = firm.client("guest", "reader", ceiling="public")
        assert "zanzibar" not in guest.get(f"/v1/records/{pitfall.id}").raise_for_status().text
        assert "zanzibar" not in guest.get("/v1/export").text
        assert guest.get("/v1/runs/one").status_code == 404


class TestAnApplication:
    def notes(self, client, **params):
        return [one["content"] for one in client.get("/v1/records", params=params).json()["records"]]

    def test_has_end_users_who_are_nobody_else(self, firm):
        desk, other = (firm.client(name, is_application=True) for name in ("desk", "other"))
        remember(firm.client("ann"), "I prefer tabs.")
        desk.post("/v1/remember?end_user=ann", json={"text": "Seats should be by the aisle."}).raise_for_status()
        assert self.notes(desk, end_user="ann") == ["Seats should be by the aisle."]
        assert self.notes(firm.client("ann")) == ["I prefer tabs."]
        assert self.notes(desk, end_user="bob") == self.notes(other, end_user="ann") == []

    def test_forgets_its_own_end_users_only(self, firm):
        desk, other = (firm.client(name, is_application=True) for name in ("desk", "other"))
        desk.post("/v1/remember?end_user=ann", json={"text": "Seats should be by the aisle."}).raise_for_status()
        for user in ("ann", "desk/ann"):
            assert other.post("/v1/forget", json={"user": user, "reason": "Asked."}).status_code == 404
        assert len(desk.post("/v1/forget", json={"user": "ann", "reason": "Asked."}).json()["records"]) == 1

    def test_keeps_an_end_user_s_run_from_everybody_else(self, firm):
        ann = firm.service.memory(firm.caller("desk", is_application=True), PROJECT, "ann")
        [run] = ann.learn(Run(task="Book a flight to zanzibar", answer="Booked zanzibar.")).runs
        desk, bob = firm.client("desk", is_application=True), firm.client("bob", "reviewer")
        answers = [desk.get(f"/v1/runs/{run}"), desk.get(f"/v1/runs/{run}?end_user=bob"), bob.get(f"/v1/runs/{run}")]
        assert [answer.status_code for answer in answers] == [200, 404, 404]
        assert "zanzibar" not in bob.get("/v1/export").text

    def test_gives_its_end_users_no_more_than_it_has(self, firm):
        reader = firm.client("desk", "reader", is_application=True)
        assert reader.post("/v1/remember?end_user=ann", json={"text": FACT}).status_code == 403

    def test_alone_names_end_users(self, firm):
        assert firm.client("root", "admin").get("/v1/whoami?end_user=ann").status_code == 403
