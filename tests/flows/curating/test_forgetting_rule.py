"""The rule of forgetting, over random sequences of all that people do with a team's memory.

Each lesson has two made-up words of its own, so whatever holds one of them got it from that lesson.
"""

import sqlite3
from contextlib import ExitStack, chdir, closing, suppress
from itertools import count

import pytest
import zstandard
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from hardwon import Memory, Settings
from hardwon.core.errors import RefusedError
from hardwon.core.login import Login
from hardwon.remote.team_client import sync_replica
from tests.runs import PASSED, run, sh
from tests.team import PROJECT, serving

WORDS = {
    "pitfall": ("zebrafrost", "quillmoth"),
    "held pitfall": ("umberlynx", "jadewren"),
    "command": ("opalnewt", "ochrevole"),
    "habit": ("cobaltibis", "russetgnu"),
    "note": ("saffronelk", "indigoyak"),
}
_NUMBERS = count()


def lesson_run(lesson, number):
    first, second = WORDS[lesson]
    task = f"Mend part {number} of the {lesson}"
    if lesson == "note":
        task = f"Fix the cart total {number}. Always run make {first} with {second} before committing."
        return run(sh("sed -i s/a/b/ cart.py"), task=task, id=f"{lesson}{number}")
    if lesson == "habit":
        subject = ("Fix the parser", "Speed up the export", "Rename the tax module", "Add a login page")[number % 4]
        task = f"{subject}, and update the {first} {second} sheet"
        return run(sh("sed -i s/a/b/ tax.py"), task=task, said=[task], format="some", id=f"{lesson}{number}")
    if lesson == "command":
        return run(sh(f"{first.upper()}={second} pytest", PASSED), task=task, id=f"{lesson}{number}")
    serve, fix = f"./serve-{len(lesson)}.py", f"{'sudo ' * (lesson != 'pitfall')}make {second}"
    steps = sh(serve, f"Error: the {first} queue is absent", 1), sh(fix), sh(serve, "up")
    return run(*steps, task=task, id=f"{lesson}{number}")


def contents(home):
    """The bytes of every file, and all that is compressed in the databases among them."""
    found = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    for path in home.rglob("hardwon.db"):
        with closing(sqlite3.connect(path)) as database:
            packed = database.execute("SELECT body FROM run_bodies UNION ALL SELECT passages FROM run_passages")
            found += (zstandard.decompress(body) for (body,) in packed)
    return b"".join(found).lower()


class World:
    """A server's store, a checkout, and a colleague's replica."""

    def __init__(self, memory, colleague, folder):
        self.memory, self.colleague, self.folder = memory, colleague, folder
        self.runs = {lesson: [] for lesson in WORDS}
        self.records = {}
        self.forgotten = set()

    def learn(self, lesson):
        if lesson not in self.forgotten:
            new = [lesson_run(lesson, len(self.runs[lesson]) + more) for more in range(3)]
            self.runs[lesson] += new
            self.memory.learn(new)
            for record in self.memory.records.list(kinds=[lesson.replace("habit", "note").split()[-1]]):
                if WORDS[lesson][1] in record.content:
                    self.records.setdefault(lesson, record.id)
            assert lesson in self.records

    def edit(self, lesson):
        self._change(lesson, lambda own: self.memory.records.edit(own, content=f"Ask the owner of the {lesson} first."))

    def quote(self, lesson):
        # A person's own words for a note are a source of their own, and outlive its runs.
        if lesson != "note":
            self._change(lesson, lambda own: self.memory.records.edit(own, content=f"Try {WORDS[lesson][1]} first."))

    def approve(self, lesson):
        self._change(lesson, self.memory.records.approve)

    def promote(self, lesson):
        self._change(lesson, lambda own: self.memory.promotion.apply(self.memory.promotion.plan([own])))

    def share(self, _):
        self.sync()
        self.colleague.recall("Mend the cart")

    def sync(self):
        sync_replica(Login.load(str(self.folder / "laptop")), Settings(embedding_model="none"))

    def rebuild(self, _):
        self.memory.rebuild()

    def forget_record(self, lesson):
        if record := self.records.pop(lesson, None):
            self.memory.forget(record, reason="Private")
            self.forgotten.add(lesson)

    def forget_runs(self, lesson):
        if self.records.pop(lesson, None):
            for own in self.runs[lesson]:
                self.memory.forget(run=own.id, reason="Private")
            self.forgotten.add(lesson)

    def _change(self, lesson, change):
        if lesson in self.records:
            with suppress(RefusedError):  # What is held cannot be promoted.
                change(self.records[lesson])


LESSONS = st.sampled_from(list(WORDS))
CHANGES = st.sampled_from(["learn", "edit", "quote", "approve", "promote", "share", "rebuild"])
FORGETTING = st.sampled_from(["forget_record", "forget_runs"])
# What is done to one lesson, ending in its being forgotten.
LIVES = st.builds(
    lambda lesson, changes, end: [(step, lesson) for step in ("learn", *changes, end)],
    LESSONS,
    st.lists(CHANGES, max_size=4),
    FORGETTING,
)
STEPS = st.tuples(st.lists(st.tuples(CHANGES | FORGETTING, LESSONS), max_size=4), LIVES).map(
    lambda two: two[0] + two[1]
)


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDWON_SERVER_TIMEOUT", "60")

    def made(stack):
        folder = tmp_path / str(next(_NUMBERS))
        (folder / "checkout").mkdir(parents=True)
        stack.enter_context(chdir(folder / "checkout"))
        team = stack.enter_context(serving(folder / "server", settings=Settings(embedding_model="none")))
        memory = stack.enter_context(
            Memory.open(folder / "server", project=PROJECT, caller=team.caller("ann", "admin", projects=None))
        )
        Login(str(folder / "laptop"), team.url, team.token("bob", "reader"), (PROJECT,)).save()
        monkeypatch.setenv("HARDWON_HOME", str(folder / "laptop"))
        return World(memory, stack.enter_context(Memory.open(project=PROJECT)), folder)

    return made


@settings(max_examples=14, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(steps=STEPS)
@example(steps=[("learn", "note"), ("share", "note"), ("forget_record", "note")])
@example(steps=[("learn", "pitfall"), ("edit", "pitfall"), ("share", "pitfall"), ("forget_record", "pitfall")])
@example(steps=[("learn", "habit"), ("edit", "habit"), ("share", "habit"), ("forget_record", "habit")])
def test_what_is_forgotten_is_nowhere_and_stays_so_and_the_rest_is_whole(world, steps):
    with ExitStack() as stack:
        here = world(stack)
        memory = here.memory
        for step, lesson in steps:
            getattr(here, step)(lesson)
        gone = [word.encode() for lesson in here.forgotten for word in WORDS[lesson]]
        assert [word for word in gone if word in contents(here.folder / "server")] == []

        memory.learn(own for runs in here.runs.values() for own in runs)
        memory.rebuild()
        memory.promotion.apply(memory.promotion.plan())
        here.sync()
        for place in ("server", "checkout"):
            assert [word for word in gone if word in contents(here.folder / place)] == []
        assert [word for word in gone if word in contents(here.folder / "laptop")] == []

        for lesson, record in here.records.items():
            assert memory.records.get([record])
            assert all(
                word in repr(memory.runs.get(own.id)).lower() for own in here.runs[lesson] for word in WORDS[lesson]
            )
