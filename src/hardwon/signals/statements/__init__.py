"""Analyse statements in English or Chinese: filter out junk, classify them, and compare them with each other."""

from hardwon.signals.statements.claim import gist
from hardwon.signals.statements.classification import applies_to_every_task, type_of
from hardwon.signals.statements.comparison import StatementRelation, relate
from hardwon.signals.statements.junk_filter import reason_to_reject

__all__ = ["StatementRelation", "applies_to_every_task", "gist", "reason_to_reject", "relate", "type_of"]
