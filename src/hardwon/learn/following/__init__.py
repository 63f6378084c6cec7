"""What a run did with the advice that it had, or in a replay would have had.

`hearing` places each piece of advice among the run's steps, `fixes` compares it with what got past an error, and
`effects` says what came of it.
"""

from hardwon.learn.following.effects import Conduct
from hardwon.learn.following.fixes import has_recovered, is_as_advised
from hardwon.learn.following.hearing import Given, heard

__all__ = ["Conduct", "Given", "has_recovered", "heard", "is_as_advised"]
