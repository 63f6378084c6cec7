"""Readings of a statement in English or Chinese: is it worth keeping, what is it, and how does it bear on another."""

from hardwon.signals.statements.claim import gist
from hardwon.signals.statements.classification import applies_to_every_task, type_of
from hardwon.signals.statements.comparison import StatementRelation, relate
from hardwon.signals.statements.junk_filter import reason_to_reject

__all__ = ["StatementRelation", "applies_to_every_task", "gist", "reason_to_reject", "relate", "type_of"]
