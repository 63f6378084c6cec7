import pytest

from hardwon import Run, Settings, Step
from hardwon.core.model_spending import Spending, Usage
from hardwon.core.times import now
from hardwon.flows.effectiveness.holdout_comparison import ENOUGH
from tests.runs import NO_PYTEST, PASSED, edit, recovery, run, sh, traceback
from tests.server.pages.visitor import Visitor
from tests.team import PROJECT, serving

HOSTILE = """"'></title></textarea></text></pre><evil onx=1>{{7*7}}"""


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("/", "hardwon learn"),
        ("/records", "hardwon remember"),
        ("/runs", "No runs yet"),
        ("/review", "Nothing waits"),
        ("/promotion", "No record is ready"),
        ("/map", "Nothing to map"),
        ("/briefing", "Try a task"),
        ("/search", "Ask about the past"),
    ],
)
def test_an_empty_page_says_what_would_fill_it(firm, address, advice):
    assert advice in firm.visitor().open_project(address).text


def test_the_overview_puts_the_mistake_that_cost_most_steps_first(firm):
    no_yaml = sh("./serve.py", "ModuleNotFoundError: No module named 'yaml'", 1)
    costly = [no_yaml] * 4 + [sh("pip install pyyaml", "Successfully installed pyyaml"), sh("./serve.py", "ready")]
    firm.memory.learn(recovery(), recovery(), recovery(), run(*costly), run(*costly))
    with firm.team.service.store.write(firm.memory.caller) as store:
        store.spending.add(Spending(now().date(), "ann", PROJECT, "small", "insight", Usage(2, 0, 1200, 34, 0.5)))
    firm.memory.conversation("one").observe(no_yaml)
    text = firm.visitor().open("/").text
    assert text.index("No module named 'yaml'") < text.index("pytest: command not found")
    assert "Failed steps that got advice 100%" in text
    assert "Insight 2 1,234 0.5000" in text


def test_the_overview_compares_a_holdout_once_it_has_enough(tmp_path):
    with serving(tmp_path, settings=Settings(embedding_model="none", holdout=0.5)) as team:
        memory, visitor, runs = team.memory(), Visitor(team.url, team.token()), []
        for name in map(str, range(3 * ENOUGH)):
            conversation = memory.conversation(name)
            steps, outcome = (5, "failure") if conversation.is_withheld else (2, "success")
            measures = {"tokens": 100 * steps, "outcome": outcome}
            runs.append(run(*[sh("ls", "cart.py")] * steps, conversation=name, id=name, **measures))
            conversation.request(runs[-1].task)
        memory.learn(runs[:2])
        assert "Not enough data yet" in visitor.open("/").text
        memory.learn(runs)
        with team.service.store.write(memory.caller) as store:
            store.spending.add(Spending(now().date(), "ann", PROJECT, "tiny", "reflection", Usage(3, 0, 900, 50, 0.25)))
        text = visitor.open("/").text
        assert "Steps 2.0 5.0 lower when briefed" in text
        assert "Failed steps 0.00 0.00" in text
        assert "Tokens 200 500 lower when briefed" in text
        assert "Success 100% 0% higher when briefed" in text
        assert "Reflection 3 950 0.2500 Total 3 950 0.2500" in text


def test_a_search_is_paged_and_keeps_its_filters(firm):
    firm.memory.learn(Run(task="Revenue", used={f"table_{number}": "id" for number in range(60)}, outcome="success"))
    visitor = firm.visitor()
    first = visitor.open_project("/records", q="table_", kind="artifact")
    second = visitor.open(next(link for link in first.links if "page=2" in link))
    found = [{link for link in page.links if link.startswith("/records/")} for page in (first, second)]
    assert [len(links) for links in (*found, found[0] | found[1])] == [50, 10, 60]
    assert "No record matches" in visitor.open("/records", q="table_", kind="note").text


def test_a_records_evidence_leads_to_the_step(firm):
    firm.memory.learn(run(sh("ls"), sh("pytest tests", NO_PYTEST, 127), sh("bin/test tests", PASSED)))
    [pitfall], visitor = firm.memory.records.list(kinds=["pitfall"]), firm.visitor("bob", "reader")
    page = visitor.open(f"/records/{pitfall.id}")
    address, _, anchor = next(link for link in page.links if "#step" in link).partition("#")
    steps = visitor.open(address)
    assert anchor == "step-2"
    assert anchor in steps.values("article", "id")
    assert f"pytest tests {NO_PYTEST} Step 3" in steps.text


def test_a_reader_of_public_records_is_shown_nothing_of_their_runs(firm):
    firm.memory.learn(recovery(task="Prepare the secret launch"))
    [pitfall] = firm.memory.records.list(kinds=["pitfall"])
    firm.memory.records.edit(pitfall.id, sensitivity="public")
    page = firm.visitor("guest", "reader", ceiling="public").open(f"/records/{pitfall.id}")
    assert "bin/test" in page.text
    assert "secret launch" not in page.text
    guest = firm.visitor("guest", "reader", ceiling="public")
    assert "Runs learned \N{EN DASH}" in guest.open("/").text
    assert "Runs 0" in guest.open("/runs").text
    assert not firm.memory_of("guest", "reader", ceiling="public").runs.projects()


def test_a_reader_of_public_records_is_not_told_that_nothing_was_learned(firm):
    firm.memory.learn(recovery())
    page = firm.visitor("guest", "reader", ceiling="public").open("/")
    assert "Nothing here is open to you" in page.text
    assert "hardwon init" not in page.text


def test_the_briefing_is_an_agents_and_leaves_no_trace(firm):
    firm.memory.learn(recovery(), recovery())
    before, visitor = firm.memory.records.list(), firm.visitor("bob", "reader")
    form = visitor.open("/briefing")
    page = visitor.send(form, form.url, error=NO_PYTEST)
    assert firm.memory.records.list() == before
    assert firm.memory.stats().conversations == 0
    told = firm.memory.recall(error=NO_PYTEST).text
    assert "bin/test" in told
    assert " ".join(told.split()) in page.text
    assert firm.memory.records.list() != before


def test_promotion_lists_what_enough_runs_confirm(firm):
    firm.memory.learn(recovery() for _ in range(firm.memory.settings.promotion_witnesses))
    firm.memory.remember("Deploys go through staging.")
    text = firm.visitor().open("/promotion").text
    assert "Test with bin/test" in text
    assert "staging" not in text


def test_the_map_links_artifacts_and_pairs_and_opens_a_folder(firm):
    used = {"src/cart.py": "cart", "tests/test_cart.py": "test", "srcery/x.py": "x"}
    firm.memory.learn(Run(task="Fix the cart", used=used), Run(task="Round the totals", used=used))
    drawn = {record.topic: f"/records/{record.id}" for record in firm.memory.records.list(kinds=["artifact", "pair"])}

    def shown(**query):
        links = {link.partition("?")[0] for link in firm.visitor().open_project("/map", **query).links}
        return {topic for topic, link in drawn.items() if link in links}

    assert shown() == set(drawn) > {"src/cart.py + tests/test_cart.py"}
    assert shown(folder="src/") == {topic for topic in drawn if "src/cart.py" in topic}


def test_hostile_text_in_any_field_is_only_text_on_every_page(firm):
    user, project = HOSTILE.replace("/", ""), f"/{HOSTILE}"
    memory = firm.memory_of(user, "admin", projects=None, project=project)
    steps = [
        sh(f"pytest tests # {HOSTILE}", f"ModuleNotFoundError: No module named {HOSTILE}", 1, reasoning=HOSTILE),
        sh("pip install pyyaml", HOSTILE, heard=HOSTILE),
        sh(f"pytest tests # {HOSTILE}", PASSED),
        Step(tool=HOSTILE, arguments={HOSTILE: HOSTILE}, observation=HOSTILE, refused=True, objection=HOSTILE),
    ]
    labels = dict.fromkeys(("agent", "model", "answer", "environment"), HOSTILE)
    used = {f"{HOSTILE}/<evil>": HOSTILE, f"{HOSTILE}/`<evil>`": HOSTILE}
    memory.learn(run(*steps, task=f"{HOSTILE} {n}", instance=f"{HOSTILE}{n}", used=used, **labels) for n in range(3))
    note = memory.remember(f"Use {HOSTILE} for builds.", artifacts=[HOSTILE]).record
    held = memory.remember(f"Do not use {HOSTILE} for builds.", source="document").record
    memory.records.give_feedback(note.id, helped=False, reason=HOSTILE)
    memory.records.edit(note.id, content=f"Use `{HOSTILE}` for builds.", reason=HOSTILE)
    memory.conversation(HOSTILE).request(f"{HOSTILE} 1")
    assert held.metadata["contradicts"]
    assert {"pitfall", "artifact", "pair", "trajectory"} <= {record.kind for record in memory.records.list()}

    visitor = firm.visitor(user, "admin", projects=None)
    asked = {"project": project}
    addresses = ["/", "/records", "/runs", "/review", "/promotion", "/map", "/briefing", "/search", "/records/<evil>"]
    for record in memory.records.list():
        addresses += [f"/records/{record.id}{action}" for action in ("", "/edit", "/forget")]
        addresses += [f"/runs/{record.topic}"] if record.kind == "trajectory" else []
    pages = [visitor.open(address, **asked) for address in addresses]
    pages += [visitor.open("/"), visitor.open("/records", q=HOSTILE), visitor.open("/map", folder=f"{HOSTILE}/")]
    fields = dict.fromkeys(("task", "error", "command", "artifacts", "content", "expires", "reason"), HOSTILE)
    for form in (visitor.open("/briefing", **asked), visitor.open(f"/records/{note.id}/edit")):
        pages.append(visitor.send(form, form.url, **fields))
    for page in pages:
        assert page.status < 500
        assert page.text.count("<evil") > 1, page.url  # Once is the user's name.
        assert not [tag for tag, attributes in page.elements if tag == "evil" or "onx" in attributes], page.url
        assert all(link.startswith(("/", "#")) and not link.startswith("//") for link in page.links), page.url


def test_the_overview_says_whose_figures_it_shows(firm):
    firm.memory.learn(recovery())
    firm.memory_of("bob").conversation("his").request("Fix the cart")
    assert "None of your agents has been briefed yet" in firm.visitor().open("/").text
    everybody_s = firm.visitor("root", "admin").open("/").text
    assert "In 1 briefed conversation" in everybody_s
    assert "on your agents" not in everybody_s


def test_a_fence_in_a_task_is_not_taken_for_a_quotation(firm):
    firm.memory.learn(recovery(task="It fails: ```py total(cart) ``` since Monday"))
    assert "```py total(cart) ```" in firm.visitor().open("/records?kind=trajectory").text


def test_the_overview_shows_what_agents_reported_of_a_record(firm):
    firm.memory.records.give_feedback(firm.memory.remember("Prices are kept in cents.").id, helped=True)
    assert "0 0 0 0 +1 \N{MINUS SIGN}0" in firm.visitor().open("/").text


def test_a_search_shows_the_passage_with_a_link_to_its_run(firm):
    firm.memory.learn(Run(task="Why are lookups stale?", answer="Two <b>compactors</b> corrupted the index."))
    visitor = firm.visitor()
    page = visitor.open_project("/search", q="What corrupted the index?")
    assert "Two <b>compactors</b> corrupted the index." in page.text
    [link] = [link for link in page.links if link.startswith("/runs/")]
    assert "Why are lookups stale?" in visitor.open(link).text
    assert "No passage matches" in visitor.open_project("/search", q="zeppelin").text


def evidence_of(firm, kind):
    [record] = firm.memory.records.list(kinds=[kind])
    return firm.visitor().open(f"/records/{record.id}").text.partition("Evidence")[2]


def test_evidence_shows_the_error_of_a_piped_failure_and_the_step_that_was_the_fix(firm):
    error = "ModuleNotFoundError: No module named 'yaml'"
    failed = sh("./serve.py 2>&1 | tail", traceback(error, "serve.py"))
    firm.memory.learn(run(failed, sh("ls"), sh("pip install pyyaml"), sh("./serve.py", "ready")))
    assert f"| tail {error} Step 3 pip install pyyaml Step 4" in evidence_of(firm, "pitfall")


def test_a_lint_rules_evidence_shows_its_own_message_and_the_edit(firm):
    report = "cart.py:9:5: B904 Within an `except` clause, raise exceptions with `raise ... from err`"
    steps = sh("ruff check | head", report), edit("cart.py", "raise Bad()", "raise Bad() from err"), sh("ruff check")
    firm.memory.learn(run(*steps), run(*steps))
    assert "(B904) Step 2 Edit cart.py Step 3" in evidence_of(firm, "pitfall")


def test_a_habits_evidence_is_the_requests_that_asked_for_it(firm):
    for number, task in enumerate(["Round totals", "Speed up search", "Rename a column", "Log payments"]):
        request, flag = ("open a draft PR", "--draft") if number else ("open a PR", "")
        firm.memory.learn(
            run(sh(command, "ok"), task=said, said=[said], conversation=task, id=f"{task} {said}")
            for said, command in [(task, "pytest"), (request, f"gh pr create --fill {flag}")]
        )
    evidence = evidence_of(firm, "note")
    assert evidence.startswith(" 3 open a draft PR")
    assert "Rename a column" not in evidence
    assert "habitIn 3 conversations" in firm.visitor().open("/").text


def test_pasted_output_that_no_pitfall_knows_is_an_empty_result(firm):
    page = firm.visitor().open("/records", q=" ".join(f"line{number}" for number in range(100)))
    assert (page.status, "No record matches" in page.text) == (200, True)


def test_every_run_is_in_the_list_of_runs(firm):
    firm.memory.learn(run(task=f"Question {number}") for number in range(55))
    visitor = firm.visitor()
    pages = [visitor.open("/runs", page=number) for number in (1, 2)]
    assert len({link for page in pages for link in page.links if link.startswith("/runs/")}) == 55
    assert "Question 54" in pages[0].text


def test_an_end_users_runs_are_neither_listed_nor_counted_for_a_colleague(firm):
    firm.memory_of("shop", is_application=True).learn(recovery(task="My own affairs"), end_user="eve")
    assert "Runs 0" in firm.visitor().open("/runs").text
    assert "Runs 1" in firm.visitor("root", "admin").open("/runs").text


def test_a_project_with_only_notes_is_in_the_menu(firm):
    firm.memory_of("ann", "reviewer", projects=None, project="acme/wiki").remember("Pages are in Markdown.")
    assert "/?project=acme%2Fwiki" in firm.visitor(projects=None).open("/").links


def test_every_artifact_is_reached_by_the_maps_folders(firm):
    used = {f"pkg{number % 70}/sub {number % 3}/file{number}.py": "text" for number in range(140)}
    firm.memory.learn(Run(task="Rename it all", used=used))
    visitor, seen, ahead = firm.visitor(), set(), {"/map?project=acme%2Fshop"}
    while ahead:
        seen.add(address := ahead.pop())
        links = {link.partition("#")[0] for link in visitor.open(address).links}
        seen |= {link for link in links if link.startswith("/records/")}
        ahead |= {link for link in links if link.startswith("/map?project") and "sub" not in link} - seen
    assert sum(link.startswith("/records/") for link in seen) >= len(used)


def test_the_briefing_says_what_it_cannot_know_and_takes_a_budget(firm):
    firm.memory.remember("Always keep prices in cents.", artifacts=["cart.py"])
    visitor = firm.visitor()
    form = visitor.open("/briefing")
    page = visitor.send(form, form.url, task="Change prices. TOKEN=ghp_" + "aB3" * 12, artifacts="cart.py", budget="90")
    assert "of 90 tokens" in page.text
    assert "could not be checked" in page.text
    assert "may have another budget" in page.text
    assert "aB3" not in str(page.url)


def test_the_overview_and_the_command_name_their_figures_alike(memory, hardwon, home):
    memory.learn(recovery(), recovery())
    memory.conversation("one").request("Fix the cart")
    printed = hardwon("stats", "--project", "shop").stdout
    with serving(home) as team:
        page = Visitor(team.url, team.token("local", "admin", organization="local", projects=None)).open("/").text
    assert "2 runs learned" in printed
    assert "Runs learned 2" in page
    labels = [line.partition("  ")[0] for line in printed.split("\n\n")[1].splitlines()[1:]]
    assert len(labels) == 8
    assert all(label in page for label in labels)
