from importlib import import_module

import pytest

from hardwon.core.kinds import KINDS, Kind


@pytest.mark.parametrize("kind", Kind)
def test_a_kind_s_learners_name_code_that_exists(kind):
    for learner in KINDS[kind].learners:
        rules = import_module(f"hardwon.learn.{learner.module}")
        advice = getattr(import_module(f"hardwon.core.advice.{learner.module}"), learner.advice)
        assert all(map(callable, (rules.extract, rules.summarise, advice.text, advice.rule, advice.quotes)))
