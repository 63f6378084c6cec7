"""What a run did with the advice that it had, or in a replay would have had.

`alignment` places each piece of advice among the run's steps, `fix_comparison` compares it with what got past an error,
and `effects` says what came of it.
"""

from hardwon.learn.advice_outcomes.alignment import GivenAdvice, align_advice
from hardwon.learn.advice_outcomes.effects import AgentBehaviour
from hardwon.learn.advice_outcomes.fix_comparison import has_recovered, is_as_advised

__all__ = ["AgentBehaviour", "GivenAdvice", "align_advice", "has_recovered", "is_as_advised"]
