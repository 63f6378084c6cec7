"""Finding what got past an error.

`episodes` follows each failure forward. `attempts` says whether a later command tries the same thing again, and
once one gets through, `credit` decides what made the difference. Tool calls, SQL and the agent's own scripts have their
own rules.
"""

from hardwon.learn.recovery.episodes import Episode, find_episodes
from hardwon.learn.recovery.fix import Fix

__all__ = ["Episode", "Fix", "find_episodes"]
