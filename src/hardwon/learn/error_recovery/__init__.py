"""Find what fixed each error in a run.

`error_episodes` follows each failure forward. `retry_matching` decides whether a later command retries the same thing,
and once one succeeds, `fix_attribution` decides what made the difference. Tool calls, SQL and the agent's own scripts
have their own rules.
"""

from hardwon.learn.error_recovery.error_episodes import Episode, find_episodes
from hardwon.learn.error_recovery.fix import Fix

__all__ = ["Episode", "Fix", "find_episodes"]
