import pytest

from hardwon import Run, Settings, Step
from hardwon.core.spending import Spending, Usage
from hardwon.core.times import now
from hardwon.flows.effect.holdout import ENOUGH
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh
from tests.server.pages.visitor import Visitor
from tests.team import PROJECT, serving

HOSTILE = """"'></title></textarea></text></pre><evil onx=1>{{7*7}}"""


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("/", "hardwon learn"),
        ("/records", "hardwon remember"),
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
            runs.append(
                run(*[sh("ls", "cart.py")] * (5 if conversation.is_withheld else 2), conversation=name, id=name)
            )
            conversation.request(runs[-1].task)
        memory.learn(runs[:2])
        assert "Not enough data yet" in visitor.open("/").text
        memory.learn(runs)
        assert "Steps 2.0 5.0 lower when briefed" in visitor.open("/").text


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
    memory.records.report(note.id, helped=False, reason=HOSTILE)
    memory.records.edit(note.id, content=f"Use `{HOSTILE}` for builds.", reason=HOSTILE)
    memory.conversation(HOSTILE).request(f"{HOSTILE} 1")
    assert held.metadata["contradicts"]
    assert {"pitfall", "artifact", "pair", "trajectory"} <= {record.kind for record in memory.records.list()}

    visitor = firm.visitor(user, "admin", projects=None)
    asked = {"project": project}
    addresses = ["/", "/records", "/review", "/promotion", "/map", "/briefing", "/search", "/records/<evil>"]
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
    firm.memory.records.report(firm.memory.remember("Prices are kept in cents.").id, helped=True)
    assert "0 0 0 0 +1 \N{MINUS SIGN}0" in firm.visitor().open("/").text


def test_a_search_shows_the_passage_with_a_link_to_its_run(firm):
    firm.memory.learn(Run(task="Why are lookups stale?", answer="Two <b>compactors</b> corrupted the index."))
    visitor = firm.visitor()
    page = visitor.open_project("/search", q="What corrupted the index?")
    assert "Two <b>compactors</b> corrupted the index." in page.text
    [link] = [link for link in page.links if link.startswith("/runs/")]
    assert "Why are lookups stale?" in visitor.open(link).text
    assert "No passage matches" in visitor.open_project("/search", q="zeppelin").text
