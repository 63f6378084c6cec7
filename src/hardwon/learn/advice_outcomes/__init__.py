"""Work out what a run did with the advice that it was given, or in a replay would have been given.

`alignment` locates each piece of advice among the run's steps, `fix_comparison` compares it with the fix that the run
used, and `effects` classifies the result.
"""

from hardwon.learn.advice_outcomes.alignment import GivenAdvice, align_advice
from hardwon.learn.advice_outcomes.effects import AgentBehaviour
from hardwon.learn.advice_outcomes.fix_comparison import has_recovered, is_as_advised

__all__ = ["AgentBehaviour", "GivenAdvice", "align_advice", "has_recovered", "is_as_advised"]
