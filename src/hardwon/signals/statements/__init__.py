"""Readings of a statement in English or Chinese: is it worth keeping, what is it, and how does it bear on another."""

from hardwon.signals.statements.claim import gist
from hardwon.signals.statements.nature import is_standing, type_of
from hardwon.signals.statements.objections import objection
from hardwon.signals.statements.relation import Relation, relate

__all__ = ["Relation", "gist", "is_standing", "objection", "relate", "type_of"]
