"""Setting hardwon up in Claude Code and Codex, taking it out again, and checking that it works.

`clients` says what each agent needs and where. `installation` works out the edits for one checkout, through
`documents`, which changes a settings file without rewriting it. `checks` and `trust` serve `doctor`.
"""

from enum import Enum


class Agent(Enum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
