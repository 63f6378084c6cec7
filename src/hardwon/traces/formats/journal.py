"""The journal that hardwon's hook keeps for an agent whose own logs hold no results of tools."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.calls import Call
from hardwon.traces.conversation import Conversation
from hardwon.traces.fields import Fields
from hardwon.traces.origin import Origin
from hardwon.traces.results import Result
from hardwon.traces.setting import Setting

_AGENT = "hardwon_journal"


def recognises(record: Fields) -> bool:
    return record.has(_AGENT)


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    talk = Conversation(setting := Setting(format=""), origin)
    for record in filter(recognises, records):
        setting.format = setting.agent = record.text(_AGENT)
        setting.session = setting.conversation = record.text("conversation")
        setting.cwd, setting.model = record.text("cwd") or setting.cwd, record.text("model") or setting.model
        talk.at(record.time("time"))
        if step := record.child("step"):
            call = talk.issue(Call.of(step.text("tool"), step.get("arguments"), step.text("id")))
            call.cwd, call.result = step.text("cwd") if call.action else "", _result(step)
        talk.ask(record.text("request"), str(record.get("time")))
        talk.say(record.text("reply"))
    yield from talk.close()


def _result(step: Fields) -> Result:
    flags = {name: step.get(name) is True for name in ("error", "refused", "finished")}
    return Result(step.text("observation"), step.integer("exit_code"), **flags)  # type: ignore[arg-type]
