"""No sequence of operations gives an agent a record that it should not have."""

import tempfile
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hardwon import Caller, Memory, Settings
from hardwon.core import times
from hardwon.core.errors import AccessError, NotFoundError, RefusedError
from tests.runs import NO_PYTEST, recovery

CALLERS = [
    Caller(user="a", organization="one", teams=("web",)),
    Caller(user="b", organization="one", teams=("api",), role="writer"),
    Caller(user="a", organization="two", teams=("web",)),
]
SEATS = [(caller, project) for caller in CALLERS for project in ("shop", "blog")]
TEXTS = [
    "Always use pnpm, not npm.",
    "Always use npm, not pnpm.",
    "The database port is 5432.",
    "The database port is 5433.",
]
QUERY = "Use pnpm or npm, and set the database port"
seats = st.sampled_from(range(len(SEATS)))


class Operations(RuleBasedStateMachine):
    """Keeps its own account of each record's audience and fate, and checks recall against it."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.home = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.offset = timedelta()
        self.stack.enter_context(mock.patch.object(times, "_clock", lambda zone: datetime.now(zone) + self.offset))
        self.memories = [
            self.stack.enter_context(
                Memory.open(self.home, project=project, caller=caller, settings=Settings(embedding_model="none"))
            )
            for caller, project in SEATS
        ]
        self.audience, self.ends = {}, {}
        self.withheld, self.forgotten = set(), set()
        self.exports = {}

    def teardown(self):
        self.stack.close()

    @rule(
        seat=seats,
        text=st.sampled_from(TEXTS),
        scope=st.sampled_from(["user", "project", "team", "organization", "global"]),
        source=st.sampled_from(["user", "agent", "CI build 1"]),
        days=st.none() | st.integers(1, 20),
    )
    def remember(self, seat, text, scope, source, days):
        caller, project = SEATS[seat]
        decision = self.memories[seat].remember(text, scope=scope, source=source, expires=days and f"{days}d")
        if decision.id is None:
            return
        shares = {
            "user": lambda other, _: other.user == caller.user,
            "project": lambda _, other_project: other_project == project,
            "team": lambda other, _: other.teams == caller.teams,
        }.get(scope, lambda *_: True)
        readers = {seat for seat in SEATS if scope == "global" or seat[0].organization == caller.organization}
        self.audience.setdefault(decision.id, {seat for seat in readers if shares(*seat)})
        if days and decision.decision != "merged" and decision.id not in self.withheld:
            self.ends[decision.id] = times.now() + timedelta(days=days)
        elif days:
            self.ends.pop(decision.id, None)
        (self.withheld.add if decision.decision == "held" else self.withheld.discard)(decision.id)

    @rule(seat=seats, task=st.integers(0, 2))
    def learn(self, seat, task):
        caller, project = SEATS[seat]
        self.memories[seat].learn(recovery(task=f"Set the database port, part {task}"))
        for record in self.memories[seat].records.list(kinds=["pitfall", "command", "trajectory"]):
            colleagues = {seat for seat in SEATS if (seat[0].organization, seat[1]) == (caller.organization, project)}
            self.audience.setdefault(record.id, colleagues)

    @precondition(lambda self: self.audience)
    @rule(
        seat=seats,
        pick=st.integers(0, 99),
        action=st.sampled_from(["approve", "reject", "deprecate", "archive", "restore", "forget"]),
    )
    def curate(self, seat, pick, action):
        memory, record_id = self.memories[seat], list(self.audience)[pick % len(self.audience)]
        with suppress(AccessError, NotFoundError, RefusedError):
            if action == "forget":
                memory.forget(record_id, reason="Asked")
                self.forgotten.add(record_id)
                return
            record = getattr(memory.records, action)(record_id)
            (self.withheld.discard if record.status == "active" else self.withheld.add)(record_id)
            if action == "restore" and self.ends.get(record_id, times.NEVER) <= times.now():
                del self.ends[record_id]

    @rule(days=st.integers(1, 400))
    def wait(self, days):
        self.offset += timedelta(days=days)

    @rule(seat=st.sampled_from([0, 4]))
    def export(self, seat):
        self.exports[seat] = self.home / f"{seat}.jsonl"
        self.memories[seat].export(self.exports[seat])

    @precondition(lambda self: self.exports)
    @rule()
    def import_older_exports(self):
        for seat, path in self.exports.items():
            self.memories[seat].import_(path)

    @invariant()
    def recall_gives_only_what_it_may(self):
        for seat, memory in zip(SEATS, self.memories, strict=True):
            kinds = ["note", "pitfall", "command", "trajectory"]
            for item in memory.recall(QUERY, error=NO_PYTEST, kinds=kinds, budget=9999).items:
                assert seat in self.audience[item.id]
                assert item.id not in self.withheld | self.forgotten
                assert self.ends.get(item.id, times.NEVER) > times.now()
                assert (item.status, item.has_expired(times.now())) == ("active", False)
                assert item.confidence >= 0.5


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=40, stateful_step_count=25)
