"""The agent of the `mini` command, with memory: `mini --agent-class hardwon.agents.mini.Agent`."""

from hardwon.agents.mini_unattended import UnattendedAgent

# isort: split
from minisweagent.agents.interactive import InteractiveAgent


class Agent(UnattendedAgent, InteractiveAgent):
    """An agent with memory that asks before it runs a command, as `mini` does, and displays each briefing."""
